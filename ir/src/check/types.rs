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
                | Output => is_vulkan,
                CrossWorkgroup | Generic => !is_vulkan,
                _ => return Err(Error::unsupported(format_args!("the {class:?} storage class"))),
            };
            require!(is_known, "{} has no {class:?} storage", module.environment());
        }
        _ => {}
    }
    Ok(())
}

/// What a type holds, not counting what is behind a pointer.
#[derive(Clone, Default)]
pub(super) struct Fact {
    pub is_unsized: bool,
    pub has_logical_pointer: bool,
    /// Why it cannot be in a buffer, if it cannot.
    pub layout_fault: Option<&'static str>,
    depth: u32,
    /// The matrix that it is, or is an array of.
    matrix: Option<TypeId>,
}

pub(super) struct Facts(Vec<Fact>);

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
            facts.0.push(fact);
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
                    matrix: None,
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
            let size = match module.types[member.ty] {
                // The last element need not fill its stride, and a specialized length may be 1.
                Type::Array { element, length, .. } => {
                    let before_last = if let Length::Fixed(count) = length { count - 1 } else { 0 };
                    layouts
                        .stride(member.ty)
                        .saturating_mul(before_last)
                        .saturating_add(layouts.alignment(element))
                }
                Type::Struct { .. } => {
                    layouts.offsets(member.ty).iter().max().map_or(0, |last| last.saturating_add(1))
                }
                _ => layouts.member_size(module, member),
            };
            end = offset.saturating_add(size);
        }
        None
    }
}

fn overlaps_itself(module: &Module, matrix: TypeId, layout: MatrixLayout) -> bool {
    let Type::Matrix { component, rows, columns } = module.types[matrix] else { return false };
    layout.stride < component.bytes() as u32 * if layout.row_major { columns } else { rows }
}
