//! What a draw needs of a driver, besides what its modules declare.

use super::admit::{Lack, require};
use assay_ir::{
    Decorations, Def, Draw, EntryPoint, Family, Feature, Features, ImageUse, Length, Module,
    Provoking, ScalarType, Stage, TexelFormat, Type, TypeId, ValueId,
    spirv::{self, BuiltIn, Capability, Decoration, ExecutionModel, StorageClass},
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// The sizes of a stage that a device has limits on. Each is 0 where the stage has no such thing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    /// One more than the highest location in use.
    pub input_locations: u32,
    pub output_locations: u32,
    /// What its execution modes say of its outputs.
    pub vertices: u32,
    pub primitives: u32,
    pub invocations: u32,
}

impl Shape {
    pub(super) fn of(module: &Module, entry: &EntryPoint, globals: &BTreeSet<ValueId>) -> Self {
        let literal = |mode| entry.literals(mode).and_then(<[_]>::first).copied().unwrap_or(0);
        let end = |class| {
            let own = globals
                .iter()
                .filter(|&&it| module.types.storage_class(module[it].ty) == Some(class));
            own.filter_map(|&variable| end_of(module, entry, variable)).max().unwrap_or(0)
        };
        Self {
            input_locations: end(StorageClass::Input),
            output_locations: end(StorageClass::Output),
            vertices: literal(spirv::ExecutionMode::OutputVertices),
            primitives: literal(spirv::ExecutionMode::OutputPrimitivesEXT),
            invocations: literal(spirv::ExecutionMode::Invocations),
        }
    }
}

/// The location after the last one of a variable. Vulkan, "Location and Component Assignment".
fn end_of(module: &Module, entry: &EntryPoint, variable: ValueId) -> Option<u32> {
    let (own, types) = (&module[variable], &module.types);
    let Def::Variable { data: Some(mut ty), .. } = own.def else { return None };
    let is_arrayed = module.is_arrayed(entry.stage, variable);
    if let (true, Type::Array { element, .. }) = (is_arrayed, &types[ty]) {
        ty = *element;
    }
    let start = own.decorations.number(Decoration::Location);
    let Type::Struct { members, .. } = &types[ty] else {
        return Some(start?.saturating_add(span(module, ty)));
    };
    let ends = members.iter().scan(start, |next, member| {
        let start = member.decorations.number(Decoration::Location).or(*next);
        *next = start.map(|start| start.saturating_add(span(module, member.ty)));
        Some(*next)
    });
    ends.flatten().max()
}

/// An array whose length is specialized counts as one element.
fn span(module: &Module, ty: TypeId) -> u32 {
    let of_vector =
        |(scalar, count): (ScalarType, u32)| (scalar.bits().max(32) * count).div_ceil(128);
    match &module.types[ty] {
        &Type::Array { element, length: Length::Fixed(count), .. } => {
            span(module, element).saturating_mul(count.try_into().unwrap_or(u32::MAX))
        }
        &Type::Array { element, .. } => span(module, element),
        &Type::Matrix { component, rows, columns } => of_vector((component, rows)) * columns,
        Type::Struct { members, .. } => {
            members.iter().map(|it| span(module, it.ty)).fold(0, u32::saturating_add)
        }
        _ => module.types.shape(ty).map_or(0, of_vector),
    }
}

/// The `VkShaderStageFlagBits` of a stage.
pub fn stage_bit(model: ExecutionModel) -> u32 {
    1 << match model {
        ExecutionModel::Vertex => 0,
        ExecutionModel::TessellationControl => 1,
        ExecutionModel::TessellationEvaluation => 2,
        ExecutionModel::Geometry => 3,
        ExecutionModel::Fragment => 4,
        ExecutionModel::TaskEXT => 6,
        ExecutionModel::MeshEXT => 7,
        _ => 5,
    }
}

/// What the fixed-function state needs.
pub fn features(draw: &Draw) -> impl Iterator<Item = Feature> {
    let has_byte_indices =
        draw.vertices().and_then(|it| it.indices).is_some_and(|indices| indices.bytes == 1);
    let wanted = [
        (true, Feature::Draws),
        (draw.provoking == Provoking::Last, Feature::ProvokingVertexLast),
        (draw.clamps_depth, Feature::DepthClamp),
        (has_byte_indices, Feature::ByteIndices),
    ];
    wanted.into_iter().filter_map(|(is_wanted, feature)| is_wanted.then_some(feature))
}

/// What an entry point needs for being in its stage. A compute shader needs none of it.
pub fn features_of_stage(module: &Module, entry: &EntryPoint) -> Vec<Feature> {
    use ExecutionModel::*;
    let model = entry.stage.model();
    let stores = match model {
        GLCompute | Kernel => return Vec::new(),
        Fragment => Some(Feature::FragmentStores),
        TaskEXT | MeshEXT => None,
        _ => Some(Feature::VertexStores),
    };
    let globals = module.interface(entry);
    let may_store = globals.iter().any(|&variable| is_storage(module, variable));
    let is_subgroup_op =
        |value| module[value].op().is_some_and(|op| op.row().family == Family::Subgroup);
    let has_subgroups = module.reachable_values().into_iter().any(is_subgroup_op)
        || globals.iter().filter_map(|&it| module[it].decorations.built_in()).any(is_of_subgroups);
    let has_quads = module.capabilities.contains(&Capability::GroupNonUniformQuad);
    (stores.filter(|_| may_store).into_iter())
        .chain(has_subgroups.then_some(Feature::SubgroupsIn(model)))
        .chain(
            (has_subgroups && has_quads && model != Fragment).then_some(Feature::QuadsInAllStages),
        )
        .collect()
}

fn is_of_subgroups(built_in: BuiltIn) -> bool {
    format!("{built_in:?}").contains("Subgroup")
}

/// Without the feature, Vulkan wants every such variable `NonWritable`, whatever the code does.
fn is_storage(module: &Module, variable: ValueId) -> bool {
    let Def::Variable { data: Some(mut ty), .. } = module[variable].def else { return false };
    if let Type::Array { element, .. } = module.types[ty] {
        ty = element;
    }
    let class = module.types.storage_class(module[variable].ty);
    !module[variable].decorations.has(Decoration::NonWritable)
        && match &module.types[ty] {
            Type::Image(image) => image.is_storage,
            Type::Struct { decorations, members } => {
                (class == Some(StorageClass::StorageBuffer)
                    || decorations.has(Decoration::BufferBlock))
                    && !members.iter().all(|it| it.decorations.has(Decoration::NonWritable))
            }
            _ => false,
        }
}

/// The formats of the attachments and the attributes, each with its use.
pub fn formats(draw: &Draw) -> impl Iterator<Item = (ImageUse, TexelFormat)> {
    let colours = draw.colours.iter().map(|it| (ImageUse::ColourAttachment, it.image.format));
    let depth = draw.depth.map(|it| (ImageUse::DepthAttachment, it.image.format));
    let attributes = draw.vertices().into_iter().flat_map(|it| &it.attributes);
    colours.chain(depth).chain(attributes.map(|it| (ImageUse::VertexAttribute, it.format)))
}

pub(super) fn check(offered: &Features, draw: &Draw) -> Result<(), Lack> {
    features(draw).try_for_each(|it| require(offered.has(it), || it.to_string()))?;
    for (wanted, format) in formats(draw) {
        require(offered.images.allows(format, wanted), || format!("{wanted} of {format}"))?;
    }
    for attribute in draw.vertices().into_iter().flat_map(|it| &it.attributes) {
        // Vulkan, "Vertex Input Address Calculation".
        let alignment = attribute.format.element().bytes() as u32;
        require((attribute.offset | attribute.stride).is_multiple_of(alignment), || {
            format!(
                "vertex data at location {} that is not aligned to its format",
                attribute.location
            )
        })?;
    }
    Ok(())
}

pub(super) fn check_stage(
    offered: &Features,
    module: &Module,
    entry: &EntryPoint,
    stage: &Stage,
) -> Result<(), Lack> {
    require(stage.subgroups == Default::default(), || "a request for subgroups in a draw".into())?;
    require(!module.capabilities.contains(&Capability::CooperativeMatrixKHR), || {
        "cooperative matrices in a draw".into()
    })?;
    (features_of_stage(module, entry).into_iter())
        .try_for_each(|it| require(offered.has(it), || it.to_string()))
}
