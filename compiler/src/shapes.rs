//! How many scalars each type comes apart into, and where they lie in memory.

use crate::{Error, machine::Field};
use assay_ir::{
    Length, Module, ScalarType, Type, TypeId,
    layout::{Layouts, MatrixLayout},
};

/// A value with more scalars than this is not kept in registers.
const MOST_LEAVES: u64 = 1 << 14;

/// The bytes that a variable takes for each of a lane's elements of a cooperative matrix.
const MATRIX_SLOT: u64 = 8;

pub struct Shapes {
    layouts: Layouts,
    rows: Vec<Row>,
}

#[derive(Clone, Copy)]
struct Row {
    leaves: u64,
    /// Set for what holds a cooperative matrix, whose size only this compiler knows.
    own_size: Option<u64>,
}

/// A type in memory, with the layout that the enclosing struct gives its matrices.
#[derive(Clone, Copy)]
pub struct Stored {
    pub ty: TypeId,
    pub matrix: Option<MatrixLayout>,
}

/// The count that a length stands for, once the module is specialised.
pub fn length(module: &Module, length: Length) -> u64 {
    match length {
        Length::Fixed(count) => count,
        Length::Specialized(constant) => module.constant_bits(constant).unwrap_or(1),
        Length::Runtime => 0,
    }
}

/// The type of each component, column, element or member.
pub fn part_types(module: &Module, ty: TypeId) -> Vec<TypeId> {
    let count = match module.types[ty] {
        Type::Vector { count, .. } | Type::Matrix { columns: count, .. } => count.into(),
        Type::Array { length: count, .. } => length(module, count),
        Type::Struct { ref members, .. } => members.len() as u64,
        _ => 0,
    };
    (0..count).filter_map(|index| module.types.part(ty, index)).collect()
}

impl Shapes {
    /// The elements of a cooperative matrix are dealt out to `width` lanes.
    pub fn new(module: &Module, width: u32) -> Self {
        let layouts =
            Layouts::new(module, |constant| length(module, Length::Specialized(constant)));
        let mut shapes = Self { layouts, rows: Vec::with_capacity(module.types.len()) };
        for (_, ty) in module.types.iter() {
            shapes.rows.push(shapes.row(module, ty, width));
        }
        shapes
    }

    fn row(&self, module: &Module, ty: &Type, width: u32) -> Row {
        let plain = |leaves| Row { leaves, own_size: None };
        match *ty {
            Type::Void | Type::Opaque(_) => plain(0),
            Type::Image(_) | Type::Sampler | Type::SampledImage(_) => plain(1),
            Type::Scalar(_) | Type::Pointer { .. } => plain(1),
            Type::Vector { count, .. } => plain(count.into()),
            Type::Matrix { rows, columns, .. } => plain((rows * columns).into()),
            Type::CooperativeMatrix { rows, columns, .. } => {
                let elements = length(module, rows).saturating_mul(length(module, columns));
                let leaves = elements.div_ceil(width.into());
                Row { leaves, own_size: Some(leaves.saturating_mul(MATRIX_SLOT)) }
            }
            Type::Array { element, length: count, .. } => {
                let (element, count) = (self.rows[element.index()], length(module, count));
                Row {
                    leaves: element.leaves.max(1).saturating_mul(count),
                    own_size: element.own_size.map(|size| size.saturating_mul(count)),
                }
            }
            Type::Struct { ref members, .. } => {
                let rows = || members.iter().map(|member| self.rows[member.ty.index()]);
                let sizes = members.iter().map(|member| self.size(member.ty));
                Row {
                    leaves: rows().map(|row| row.leaves).fold(0, u64::saturating_add),
                    own_size: (rows().any(|row| row.own_size.is_some()))
                        .then(|| sizes.fold(0, u64::saturating_add)),
                }
            }
        }
    }

    pub fn leaves(&self, ty: TypeId) -> Result<usize, Error> {
        match self.rows[ty.index()].leaves {
            leaves @ ..=MOST_LEAVES => Ok(leaves as usize),
            _ => Err(Error::too_large("a composite value")),
        }
    }

    pub fn holds_cooperative_matrix(&self, ty: TypeId) -> bool {
        self.rows[ty.index()].own_size.is_some()
    }

    pub fn size(&self, ty: TypeId) -> u64 {
        self.rows[ty.index()].own_size.unwrap_or_else(|| self.layouts.size(ty))
    }

    /// The size with no padding at the end.
    pub fn unpadded_size(&self, module: &Module, ty: TypeId) -> u64 {
        match &module.types[ty] {
            &Type::Vector { count, .. } => self.layouts.stride(ty) * u64::from(count),
            Type::Struct { members, .. } => (members.iter().zip(self.layouts.offsets(ty)))
                .map(|(member, offset)| offset.saturating_add(self.size(member.ty)))
                .fold(0, u64::max),
            _ => self.size(ty),
        }
    }

    pub fn aligned_size(&self, ty: TypeId) -> u64 {
        self.size(ty).checked_next_multiple_of(self.layouts.alignment(ty)).unwrap_or(u64::MAX)
    }

    /// The offset of a struct's member, and the member.
    pub fn member(&self, module: &Module, ty: TypeId, index: usize) -> Option<(u64, Stored)> {
        let Type::Struct { members, .. } = &module.types[ty] else { return None };
        let member = members.get(index)?;
        let offset = match self.holds_cooperative_matrix(ty) {
            true => members[..index].iter().map(|m| self.size(m.ty)).fold(0, u64::saturating_add),
            false => self.layouts.offsets(ty)[index],
        };
        Some((offset, Stored { ty: member.ty, matrix: MatrixLayout::of(member) }))
    }

    /// Of an array, the bytes from one element to the next.
    pub fn stride(&self, ty: TypeId, element: TypeId) -> u64 {
        self.rows[element.index()].own_size.unwrap_or_else(|| self.layouts.stride(ty))
    }

    /// Of a vector or a matrix of either kind, the bytes between columns and between components.
    pub fn strides(&self, module: &Module, stored: Stored) -> [u64; 2] {
        let natural = self.layouts.stride(stored.ty);
        let bytes = module.types.component(stored.ty).map_or(0, ScalarType::bytes) as u64;
        match (&module.types[stored.ty], stored.matrix) {
            (Type::CooperativeMatrix { .. }, _) => [0, MATRIX_SLOT],
            (_, Some(MatrixLayout { stride, row_major: true })) => [bytes, stride.into()],
            (Type::Matrix { .. }, layout) => [layout.map_or(natural, |l| l.stride.into()), bytes],
            _ => [0, natural],
        }
    }

    /// Where each leaf lies.
    pub fn fields(&self, module: &Module, stored: Stored) -> Result<Vec<Field>, Error> {
        let mut fields = Vec::with_capacity(self.leaves(stored.ty)?);
        let mut stack = vec![(0u64, stored)];
        while let Some((start, stored)) = stack.pop() {
            let ty = stored.ty;
            match module.types[ty] {
                Type::Struct { ref members, .. } => {
                    let members = (0..members.len()).filter_map(|i| self.member(module, ty, i));
                    stack
                        .extend(members.rev().map(|(at, member)| (start.wrapping_add(at), member)));
                }
                Type::Array { element, length: count, .. } => {
                    let at = |i: u64| start.wrapping_add(i.wrapping_mul(self.stride(ty, element)));
                    let element = Stored { ty: element, ..stored };
                    stack.extend((0..length(module, count)).rev().map(|i| (at(i), element)));
                }
                ref leaf => {
                    let leaves = self.rows[ty.index()].leaves;
                    let rows =
                        if let Type::Matrix { rows, .. } = *leaf { rows.into() } else { leaves };
                    let [across, down] = self.strides(module, stored);
                    let bytes = scalar_of(module, ty).bytes() as u8;
                    let offsets = (0..leaves).map(|i| i / rows * across + i % rows * down);
                    fields
                        .extend(offsets.map(|at| Field { offset: start.wrapping_add(at), bytes }));
                }
            }
        }
        Ok(fields)
    }

    /// The first leaf of the part that a path of indices names.
    pub fn first_leaf(&self, module: &Module, mut ty: TypeId, path: &[u32]) -> Option<usize> {
        let mut first = 0;
        for (depth, &index) in path.iter().enumerate() {
            let index = index as usize;
            match module.types[ty] {
                Type::Struct { ref members, .. } => {
                    for member in members.get(..index)? {
                        first += self.leaves(member.ty).ok()?;
                    }
                    ty = members.get(index)?.ty;
                }
                Type::Array { element, .. } => {
                    first += index * self.leaves(element).ok()?;
                    ty = element;
                }
                Type::Matrix { rows, .. } => {
                    let row = path.get(depth + 1).copied().unwrap_or(0);
                    return Some(first + index * rows as usize + row as usize);
                }
                _ => return Some(first + index),
            }
        }
        Some(first)
    }
}

/// What a register holds of a type that is not an aggregate. Pointers are 64-bit integers.
pub fn scalar_of(module: &Module, ty: TypeId) -> ScalarType {
    module.types.component(ty).unwrap_or(ScalarType::unsigned(64))
}
