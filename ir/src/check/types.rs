//! Types, and the layouts that buffers must spell out.

use crate::{
    Decorations, Environment, Error, Length, Member, Module, ScalarType, Type, TypeId,
    error::{invalid, require},
    layout::{Layouts, MatrixLayout},
};
use spirv::{Decoration, StorageClass};

/// SPIR-V's universal limits on structs (2.17). We hold arrays and pointers to the same depth.
const MOST_MEMBERS: usize = 16_383;
const DEEPEST_NESTING: u32 = 255;

/// The rules for one declaration.
pub(crate) fn declared_type(module: &Module, ty: TypeId) -> Result<(), Error> {
    let types = &module.types;
    let is_vulkan = module.environment() == Environment::Vulkan;
    let is_runtime = |ty| matches!(types[ty], Type::Array { length: Length::Runtime, .. });
    match types[ty] {
        Type::Scalar(ScalarType::Int { signed, .. }) => {
            require!(is_vulkan || !signed, "a kernel's integer types have no sign")
        }
        Type::Matrix { component, rows, columns } => {
            require!(matches!(component, ScalarType::Float(_)), "a matrix must be of floats");
            require!(
                rows <= 4 && (2..=4).contains(&columns),
                "a matrix has 2 to 4 rows and columns"
            );
        }
        Type::CooperativeMatrix { component, .. } => {
            require!(component != ScalarType::Bool, "the components must be numbers");
            require!(
                !is_vulkan || module.memory_model == spirv::MemoryModel::Vulkan,
                "a cooperative matrix needs the Vulkan memory model"
            );
        }
        Type::Array { element, stride, .. } => {
            require!(
                types[element] != Type::Void && !is_runtime(element),
                "the elements have no size"
            );
            require!(stride != Some(0), "its stride is 0");
        }
        Type::Struct { ref members, ref decorations } => {
            require!(
                members.len() <= MOST_MEMBERS,
                "it is past SPIR-V's limit of {MOST_MEMBERS} members"
            );
            require!(
                members.iter().all(|member| types[member.ty] != Type::Void),
                "a member is void"
            );
            require!(
                !members.iter().rev().skip(1).any(|member| is_runtime(member.ty)),
                "only the last member may be a runtime array"
            );
            require!(
                !(decorations.has(Decoration::Block) && decorations.has(Decoration::BufferBlock)),
                "it is both a Block and a BufferBlock"
            );
        }
        Type::Pointer { class, .. } => {
            use StorageClass::*;
            let is_known = match class {
                Function | Workgroup | Input | UniformConstant => true,
                Private
                | Uniform
                | StorageBuffer
                | PushConstant
                | PhysicalStorageBuffer
                | Image
                | Output => is_vulkan,
                TaskPayloadWorkgroupEXT
                    if module.capabilities.contains(&spirv::Capability::MeshShadingEXT) =>
                {
                    is_vulkan
                }
                CrossWorkgroup | Generic => !is_vulkan,
                _ => return Err(Error::unsupported(format_args!("the {class:?} storage class"))),
            };
            require!(is_known, "{} has no {class:?} storage", module.environment());
        }
        ref handle if handle.is_handle() => super::images::declared_type(module, handle)?,
        _ => {}
    }
    Ok(())
}

impl Type {
    pub(crate) fn is_block(&self) -> bool {
        matches!(self, Self::Struct { decorations, .. }
            if decorations.has(Decoration::Block) || decorations.has(Decoration::BufferBlock))
    }
}

pub(super) fn is_block(module: &Module, ty: TypeId) -> bool {
    module.types[ty].is_block()
}

/// By type: whether it is one that is `sought`, or has one among its elements and members.
pub(super) fn holders(module: &Module, sought: impl Fn(&Type) -> bool) -> Vec<bool> {
    let mut holds: Vec<bool> = Vec::new();
    for (_, ty) in module.types.iter() {
        holds.push(
            sought(ty)
                || match ty {
                    Type::Array { element, .. } => holds[element.index()],
                    Type::Struct { members, .. } => {
                        members.iter().any(|member| holds[member.ty.index()])
                    }
                    _ => false,
                },
        );
    }
    holds
}

/// What a type holds, not counting what is behind a pointer.
#[derive(Clone, Default)]
pub(crate) struct Fact {
    pub is_unsized: bool,
    pub has_logical_pointer: bool,
    /// Why it cannot be in a buffer, if it cannot.
    pub layout_fault: Option<&'static str>,
    /// The bytes of its widest scalar.
    pub alignment: u64,
    /// For a struct: where its last member ends.
    end: u64,
    depth: u32,
    /// The matrix that it is, or is an array of.
    matrix: Option<TypeId>,
}

pub(crate) struct Facts(Vec<Fact>);

impl std::ops::Index<TypeId> for Facts {
    type Output = Fact;

    fn index(&self, ty: TypeId) -> &Fact {
        &self.0[ty.index()]
    }
}

impl Facts {
    pub fn of(module: &Module) -> Result<Self, Error> {
        let layouts = Layouts::unspecialized(module);
        let mut facts = Self(Vec::new());
        for (ty, _) in module.types.iter() {
            let fact = facts.fact(module, &layouts, ty);
            if fact.depth > DEEPEST_NESTING {
                return Err(invalid!("types are nested past the limit of {DEEPEST_NESTING}"));
            }
            facts.0.push(Fact { alignment: layouts.alignment(ty), ..fact });
        }
        Ok(facts)
    }

    fn fact(&self, module: &Module, layouts: &Layouts, ty: TypeId) -> Fact {
        let faulty = |fault| Fact { layout_fault: Some(fault), ..Fact::default() };
        match module.types[ty] {
            Type::Void | Type::Opaque(_) => {
                Fact { is_unsized: true, ..faulty("it holds a type with no size") }
            }
            Type::Scalar(ScalarType::Bool) | Type::Vector { component: ScalarType::Bool, .. } => {
                faulty("it holds a Boolean")
            }
            Type::Image(_) | Type::Sampler | Type::SampledImage(_) => {
                faulty("it holds an image or a sampler")
            }
            Type::CooperativeMatrix { .. } => faulty("it holds a cooperative matrix"),
            Type::Scalar(_) | Type::Vector { .. } => Fact::default(),
            Type::Matrix { .. } => Fact { matrix: Some(ty), ..Fact::default() },
            Type::Pointer { class, pointee, .. } => {
                let depth = pointee
                    .filter(|_| !module.types.points_forward(ty))
                    .map_or(0, |pointee| self[pointee].depth);
                let is_logical = module.environment() == Environment::Vulkan
                    && class != StorageClass::PhysicalStorageBuffer;
                let fact = if is_logical {
                    Fact { has_logical_pointer: true, ..faulty("it holds a pointer") }
                } else {
                    Fact::default()
                };
                Fact {
                    depth: depth
                        + u32::from(pointee.is_some_and(|to| module.types.pointee(to).is_some())),
                    ..fact
                }
            }
            Type::Array { element, length, stride } => {
                let inner = &self[element];
                let fault = match stride.map(u64::from) {
                    None => Some("an array has no ArrayStride"),
                    Some(stride) if stride % layouts.alignment(element) != 0 => {
                        Some("an array's stride is not aligned")
                    }
                    Some(stride) if stride < layouts.size(element) => {
                        Some("the elements of an array overlap")
                    }
                    Some(_) => None,
                };
                let is_unsized = inner.is_unsized || length == Length::Runtime;
                Fact {
                    is_unsized,
                    layout_fault: inner.layout_fault.or(fault),
                    depth: inner.depth + 1,
                    ..*inner
                }
            }
            Type::Struct { ref members, .. } => {
                let inner = || members.iter().map(|member| &self[member.ty]);
                Fact {
                    is_unsized: inner().any(|fact| fact.is_unsized),
                    has_logical_pointer: inner().any(|fact| fact.has_logical_pointer),
                    layout_fault: inner()
                        .find_map(|fact| fact.layout_fault)
                        .or_else(|| self.members_fault(module, layouts, members)),
                    depth: inner().map(|fact| fact.depth).max().unwrap_or(0) + 1,
                    end: (members.iter().map(|member| self.member_end(module, layouts, member)))
                        .max()
                        .unwrap_or(0),
                    ..Fact::default()
                }
            }
        }
    }

    fn members_fault(
        &self,
        module: &Module,
        layouts: &Layouts,
        members: &[Member],
    ) -> Option<&'static str> {
        let mut sorted = Vec::from_iter(members);
        sorted.sort_by_key(|member| member.offset);
        let mut end = 0u64;
        for member in sorted {
            let Some(offset) = member.offset.map(u64::from) else {
                return Some("a member has no Offset");
            };
            match (self[member.ty].matrix, MatrixLayout::of(member)) {
                (Some(_), None) => return Some("a matrix has no MatrixStride"),
                (Some(matrix), Some(layout))
                    if layout.stride == 0
                        || u64::from(layout.stride) % layouts.alignment(matrix) != 0 =>
                {
                    return Some("a matrix's stride is not aligned");
                }
                (Some(matrix), Some(layout)) if overlaps_itself(module, matrix, layout) => {
                    return Some("the rows or columns of a matrix overlap");
                }
                _ if offset % layouts.alignment(member.ty) != 0 => {
                    return Some("a member's offset is not aligned");
                }
                _ if offset < end => return Some("two members overlap"),
                _ => {}
            }
            end = self.member_end(module, layouts, member);
        }
        members.iter().find_map(|member| self.matrices_fault(module, layouts, member))
    }

    /// What only the member can say of the matrices in it.
    fn matrices_fault(
        &self,
        module: &Module,
        layouts: &Layouts,
        member: &Member,
    ) -> Option<&'static str> {
        self[member.ty].matrix?;
        if !member.decorations.has(Decoration::RowMajor)
            && !member.decorations.has(Decoration::ColMajor)
        {
            return Some("a matrix is neither RowMajor nor ColMajor");
        }
        let mut ty = member.ty;
        while let Type::Array { element, .. } = module.types[ty] {
            if layouts.stride(ty) < self.extent(module, layouts, element, MatrixLayout::of(member))
            {
                return Some("the elements of an array overlap");
            }
            ty = element;
        }
        None
    }

    fn member_end(&self, module: &Module, layouts: &Layouts, member: &Member) -> u64 {
        let extent = self.extent(module, layouts, member.ty, MatrixLayout::of(member));
        extent.saturating_add(member.offset.unwrap_or(0).into())
    }

    /// The bytes that nothing else may start in.
    fn extent(
        &self,
        module: &Module,
        layouts: &Layouts,
        ty: TypeId,
        matrix: Option<MatrixLayout>,
    ) -> u64 {
        match (&module.types[ty], matrix) {
            (Type::Array { length: Length::Runtime, .. }, _) => u64::MAX,
            // The last element need not fill its stride, and a specialized length may be 1.
            (&Type::Array { element, length, .. }, _) => {
                let before_last = if let Length::Fixed(count) = length { count - 1 } else { 0 };
                (layouts.stride(ty).saturating_mul(before_last))
                    .saturating_add(self.extent(module, layouts, element, matrix))
            }
            (Type::Struct { .. }, _) => self[ty].end,
            (
                &Type::Matrix { component, rows, columns },
                Some(MatrixLayout { stride, row_major }),
            ) => {
                let (stride, row) =
                    (u64::from(stride), component.bytes() as u64 * u64::from(columns));
                if row_major {
                    u64::from(rows - 1) * stride + row
                } else {
                    u64::from(columns) * stride
                }
            }
            _ => layouts.size(ty),
        }
    }
}

fn overlaps_itself(module: &Module, matrix: TypeId, layout: MatrixLayout) -> bool {
    let Type::Matrix { component, rows, columns } = module.types[matrix] else { return false };
    layout.stride < component.bytes() as u32 * if layout.row_major { columns } else { rows }
}
