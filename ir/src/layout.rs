//! Sizes, alignments and offsets in bytes.
//!
//! `Offset`, `ArrayStride` and `MatrixStride` decide where they are given. Without them a kernel's
//! types are laid out as in OpenCL C, and a shader's are packed, each scalar at its own alignment.

use crate::{
    Decorations, Def, Environment, Length, Member, Module, ScalarType, Type, TypeId, ValueId,
};
use spirv::Decoration;

pub const POINTER_BYTES: u64 = 8;

/// The layout of every type of a module. Sizes saturate, and a runtime array has none.
pub struct Layouts {
    environment: Environment,
    layouts: Vec<Layout>,
}

#[derive(Default)]
struct Layout {
    size: u64,
    alignment: u64,
    stride: u64,
    offsets: Vec<u64>,
}

/// How the matrices in a member of a struct are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixLayout {
    /// From one column to the next, or from one row to the next if `row_major`.
    pub stride: u32,
    pub row_major: bool,
}

impl MatrixLayout {
    pub fn of(member: &Member) -> Option<Self> {
        let stride = member.decorations.number(Decoration::MatrixStride)?;
        Some(Self { stride, row_major: member.decorations.has(Decoration::RowMajor) })
    }
}

impl Layouts {
    /// `specialized` gives the value of a constant that is the length of an array.
    pub fn new(module: &Module, specialized: impl Fn(ValueId) -> u64) -> Self {
        let mut layouts = Self { environment: module.environment(), layouts: Vec::new() };
        for (_, ty) in module.types.iter() {
            let layout = layouts.lay_out(module, ty, &specialized);
            layouts.layouts.push(layout);
        }
        layouts
    }

    /// With specialization constants at their defaults, and operations on them taken as 1.
    pub fn unspecialized(module: &Module) -> Self {
        Self::new(module, |length| match module[length].def {
            Def::SpecConstant(default) | Def::Constant(default) => default,
            _ => 1,
        })
    }

    pub fn size(&self, ty: TypeId) -> u64 {
        self.layouts[ty.index()].size
    }

    pub fn alignment(&self, ty: TypeId) -> u64 {
        self.layouts[ty.index()].alignment
    }

    /// From one element of an array, column of a matrix or component of a vector to the next.
    pub fn stride(&self, ty: TypeId) -> u64 {
        self.layouts[ty.index()].stride
    }

    /// Where each member of a struct starts.
    pub fn offsets(&self, ty: TypeId) -> &[u64] {
        &self.layouts[ty.index()].offsets
    }

    /// The size of a member, which for a matrix depends on the member's decorations.
    pub fn member_size(&self, module: &Module, member: &Member) -> u64 {
        match (&module.types[member.ty], MatrixLayout::of(member)) {
            (&Type::Matrix { component, rows, columns }, Some(layout)) => {
                let (lines, length) =
                    if layout.row_major { (rows, columns) } else { (columns, rows) };
                u64::from(lines.saturating_sub(1)) * u64::from(layout.stride)
                    + self.vector(component, length).size
            }
            _ => self.size(member.ty),
        }
    }

    fn lay_out(&self, module: &Module, ty: &Type, specialized: impl Fn(ValueId) -> u64) -> Layout {
        let repeat = |alignment, stride: u64, count| Layout {
            size: stride.saturating_mul(count),
            alignment,
            stride,
            offsets: Vec::new(),
        };
        match *ty {
            Type::Void | Type::Opaque(_) | Type::CooperativeMatrix { .. } => repeat(1, 0, 0),
            Type::Image(_) | Type::Sampler | Type::SampledImage(_) => repeat(1, 0, 0),
            Type::Pointer { .. } => repeat(POINTER_BYTES, POINTER_BYTES, 1),
            Type::Scalar(scalar) => self.vector(scalar, 1),
            Type::Vector { component, count } => self.vector(component, count),
            Type::Matrix { component, rows, columns } => {
                let column = self.vector(component, rows);
                repeat(column.alignment, column.size, columns.into())
            }
            Type::Array { element, length, stride } => {
                let count = match length {
                    Length::Fixed(count) => count,
                    Length::Specialized(constant) => specialized(constant),
                    Length::Runtime => 0,
                };
                let natural = round_up(self.size(element), self.alignment(element));
                repeat(self.alignment(element), stride.map_or(natural, u64::from), count)
            }
            Type::Struct { ref members, ref decorations } => {
                self.structure(module, members, decorations.has(Decoration::CPacked))
            }
        }
    }

    fn vector(&self, component: ScalarType, count: u32) -> Layout {
        let stride = match (self.environment, component) {
            (Environment::Vulkan, ScalarType::Bool) => 4,
            _ => component.bytes() as u64,
        };
        let padded = stride * u64::from(count).next_power_of_two();
        let (size, alignment) = match self.environment {
            Environment::Vulkan => (stride * u64::from(count), stride),
            Environment::OpenCl => (padded, padded),
        };
        Layout { size, alignment, stride, offsets: Vec::new() }
    }

    fn structure(&self, module: &Module, members: &[Member], packed: bool) -> Layout {
        let mut layout = Layout { alignment: 1, ..Layout::default() };
        for member in members {
            let alignment = if packed { 1 } else { self.alignment(member.ty) };
            let offset = member.offset.map_or(round_up(layout.size, alignment), u64::from);
            layout.size = layout.size.max(offset.saturating_add(self.member_size(module, member)));
            layout.alignment = layout.alignment.max(alignment);
            layout.offsets.push(offset);
        }
        if members.iter().all(|member| member.offset.is_none()) {
            layout.size = round_up(layout.size, layout.alignment);
        }
        layout
    }
}

/// Whether every offset and stride is one that Vulkan takes without `scalarBlockLayout`.
pub(crate) fn is_relaxed_std430(module: &Module) -> bool {
    let vector =
        |component: ScalarType, count: u32| component.bytes() as u32 * count.next_power_of_two();
    let mut alignments: Vec<u32> = Vec::new();
    let mut holds = true;
    for (_, ty) in module.types.iter() {
        let mut member = |member: &Member| {
            let offset = member.offset.unwrap_or(0);
            let alignment = match (&module.types[member.ty], MatrixLayout::of(member)) {
                // A vector needs only its component's alignment, if it straddles no 16 bytes.
                (&Type::Vector { component, count }, _) => {
                    let size = component.bytes() as u32 * count;
                    holds &= offset.is_multiple_of(16) || offset % 16 + size <= 16;
                    return vector(component, count);
                }
                (&Type::Matrix { component, rows, columns }, Some(layout)) => {
                    let alignment =
                        vector(component, if layout.row_major { columns } else { rows });
                    holds &= layout.stride % alignment == 0;
                    alignment
                }
                _ => alignments[member.ty.index()],
            };
            holds &= offset.is_multiple_of(alignment);
            alignment
        };
        let alignment = match *ty {
            Type::Struct { ref members, .. } => members.iter().map(&mut member).max().unwrap_or(1),
            Type::Array { element, stride, .. } => {
                holds &= stride.unwrap_or(0) % alignments[element.index()] == 0;
                alignments[element.index()]
            }
            Type::Vector { component, count } => vector(component, count),
            // Which way a matrix lies is for the member to say.
            Type::Scalar(component) | Type::Matrix { component, .. } => vector(component, 1),
            Type::Pointer { .. } => POINTER_BYTES as u32,
            _ => 1,
        };
        alignments.push(alignment);
    }
    holds
}

pub(crate) fn round_up(size: u64, alignment: u64) -> u64 {
    size.checked_next_multiple_of(alignment).unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Version;

    /// `struct { uchar; float3; ushort; }`
    fn mixed_struct(module: &mut Module, decorations: Vec<crate::Decoration>) -> TypeId {
        let shapes =
            [(ScalarType::unsigned(8), 1), (ScalarType::F32, 3), (ScalarType::unsigned(16), 1)];
        let members = shapes.map(|(component, count)| Member {
            ty: module.types.vector(component, count),
            offset: None,
            decorations: Vec::new(),
        });
        module.types.intern(Type::Struct { members: members.into(), decorations })
    }

    #[test]
    fn a_kernel_pads_three_components_to_four() {
        let mut module = Module::new(Environment::OpenCl, Version::v1(0));
        let plain = mixed_struct(&mut module, Vec::new());
        let packed = mixed_struct(&mut module, vec![crate::Decoration::Flag(Decoration::CPacked)]);
        let layouts = Layouts::unspecialized(&module);
        assert_eq!((layouts.offsets(plain), layouts.size(plain)), (&[0, 16, 32][..], 48));
        assert_eq!((layouts.offsets(packed), layouts.size(packed)), (&[0, 1, 17][..], 19));
    }
}
