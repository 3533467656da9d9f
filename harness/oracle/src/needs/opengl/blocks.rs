//! Uniform and storage blocks: their bindings, and their layouts.

use super::{Gl, Source};
use crate::{
    case::Run,
    needs::admit::{self, Lack, require},
};
use assay_ir::{
    Decorations, Length, Member, Module, ScalarType, Type, TypeId, ValueId,
    layout::{Layouts, MatrixLayout},
    spirv::{Decoration, StorageClass},
};
use std::collections::BTreeMap;

/// A uniform block may be taken to end at a multiple of this, and so is bound with the bytes up to there.
pub const BLOCK_PADDING: u64 = 16;

/// What std140 rounds the alignment of an array or a struct up to.
const STD140: u32 = 16;

/// As `glBindBufferRange`.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub target: Gl,
    pub slot: u32,
    pub buffer: usize,
    pub offset: u64,
    pub size: u64,
}

/// A variable that holds one block, or an array of them.
pub(super) struct Holder {
    pub target: Gl,
    pub count: u64,
    variable: ValueId,
    /// The set and the binding.
    place: (u32, u32),
    ty: TypeId,
}

/// For one stage: by the id of each holder, the slot of its first block.
pub(super) type Slots = BTreeMap<u32, u32>;

impl Block {
    /// The limit of which its offset must be a multiple.
    pub fn alignment(&self) -> Gl {
        match self.target {
            Gl::UNIFORM_BUFFER => Gl::UNIFORM_BUFFER_OFFSET_ALIGNMENT,
            _ => Gl::SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT,
        }
    }
}

pub(super) fn holders(source: &Source) -> Vec<Holder> {
    let holders = source.variables().filter_map(|(variable, class, data)| {
        let number = |kind| source.module[variable].decorations.number(kind);
        let place = (number(Decoration::DescriptorSet).unwrap_or(0), number(Decoration::Binding)?);
        let (ty, count) = source.array(data).unwrap_or((data, 1));
        let Type::Struct { decorations, .. } = &source.module.types[ty] else { return None };
        let is_uniform = class == StorageClass::Uniform && decorations.has(Decoration::Block);
        let target = if is_uniform { Gl::UNIFORM_BUFFER } else { Gl::SHADER_STORAGE_BUFFER };
        Some(Holder { target, count, variable, place, ty })
    });
    holders.collect()
}

/// OpenGL has no sets. It numbers uniform and storage blocks apart, and each element of an array takes
/// a number. The blocks at one number are one block to its linker, so a buffer is bound again for each
/// other way in which it is declared.
pub(super) fn bind(
    sources: &[Source],
    run: &Run,
    lengths: &[usize],
) -> Result<(Vec<Block>, Vec<Slots>), Lack> {
    let arrays = run.bindings.descriptor_arrays();
    let (mut blocks, mut stages, mut known) = (Vec::<Block>::new(), Vec::new(), BTreeMap::new());
    for source in sources {
        let (module, mut slots) = (source.module, Slots::new());
        let layouts = Layouts::new(module, |constant| source.length(constant));
        for Holder { target, count, variable, place, ty } in holders(source) {
            let (least, name) =
                if target == Gl::UNIFORM_BUFFER { (STD140, "std140") } else { (1, "std430") };
            require(Aligning { module, layouts: &layouts, least }.of(ty, None).is_some(), || {
                format!("a block that is not aligned as {name}, on OpenGL")
            })?;
            let next =
                blocks.iter().rfind(|it| it.target == target).map_or(0, |last| last.slot + 1);
            let declaration = format!(
                "{target} {count} {:?} {}",
                module[variable].decorations,
                definition(source, ty)
            );
            let is_new = !known.contains_key(&declaration);
            let first = *known.entry(declaration).or_insert(next);
            slots.extend(module[variable].origin.and_then(|it| Some((it.result_id?, first))));
            let bound = arrays.get(&place).into_iter().flatten().take(count as usize);
            for (slot, each) in (first..).zip(bound).filter(|_| is_new) {
                let range = lengths.get(each.buffer).and_then(|&length| admit::range(each, length));
                let padding = if target == Gl::UNIFORM_BUFFER { BLOCK_PADDING } else { 1 };
                let size = range.unwrap_or(0).next_multiple_of(padding);
                // Vulkan asks only that what is accessed be bound (OpenGL 4.6, 7.6.3 and 7.8).
                require(layouts.size(ty).max(1) <= size, || {
                    "a block that is larger than its buffer, on OpenGL".into()
                })?;
                let offset = each.offset + u64::from(each.dynamic_offset.unwrap_or(0));
                blocks.push(Block { target, slot, buffer: each.buffer, offset, size });
            }
        }
        stages.push(slots);
    }
    Ok((blocks, stages))
}

/// A type with its layout, in words that do not depend on its module.
fn definition(source: &Source, ty: TypeId) -> String {
    match &source.module.types[ty] {
        &Type::Array { element, length, stride } => {
            let count = source.array(ty).filter(|_| length != Length::Runtime).map(|it| it.1);
            format!("[{}; {count:?} {stride:?}]", definition(source, element))
        }
        Type::Struct { members, decorations } => {
            let member = |it: &Member| {
                format!("{:?} {:?} {};", it.offset, it.decorations, definition(source, it.ty))
            };
            format!("{decorations:?} {{{}}}", String::from_iter(members.iter().map(member)))
        }
        other => format!("{other:?}"),
    }
}

/// `GL_ARB_gl_spirv`, 7.6.2.spv. Vulkan has since relaxed these rules.
struct Aligning<'a> {
    module: &'a Module,
    layouts: &'a Layouts,
    /// Of an array or a struct.
    least: u32,
}

impl Aligning<'_> {
    /// The base alignment. `None` if an offset or a stride inside breaks the rules.
    fn of(&self, ty: TypeId, matrix: Option<MatrixLayout>) -> Option<u32> {
        let vector = |of: ScalarType, count: u32| of.bytes() as u32 * count.next_power_of_two();
        let repeated = |alignment: u32, stride: u32| {
            Some(alignment.max(self.least)).filter(|&it| stride.is_multiple_of(it))
        };
        match self.module.types[ty] {
            Type::Scalar(scalar) => Some(vector(scalar, 1)),
            Type::Vector { component, count } => Some(vector(component, count)),
            Type::Matrix { component, rows, columns } => {
                let MatrixLayout { stride, row_major } = matrix?;
                repeated(vector(component, if row_major { columns } else { rows }), stride)
            }
            Type::Array { element, stride, .. } => repeated(self.of(element, matrix)?, stride?),
            Type::Struct { ref members, .. } => self.of_struct(members),
            _ => None,
        }
    }

    fn of_struct(&self, members: &[Member]) -> Option<u32> {
        let mut in_order = Vec::from_iter(members);
        in_order.sort_by_key(|member| member.offset);
        let (mut greatest, mut free) = (self.least, 0);
        for member in in_order {
            let (offset, alignment) =
                (member.offset?, self.of(member.ty, MatrixLayout::of(member))?);
            if !offset.is_multiple_of(alignment) || u64::from(offset) < free {
                return None;
            }
            // Nothing may sit in the padding after an array or a struct.
            let is_padded = self.module.types.shape(member.ty).is_none();
            let end = self.layouts.member_size(self.module, member).saturating_add(offset.into());
            free = end.checked_next_multiple_of(if is_padded { alignment.into() } else { 1 })?;
            greatest = greatest.max(alignment);
        }
        Some(greatest)
    }
}
