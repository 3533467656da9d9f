//! Graphics stages: their instructions, modes, built-ins, inputs and outputs.

use super::{
    at_value,
    modes::called_by,
    site::{Site, fits},
};
use crate::{
    Class::{self, Bool, Float, Int},
    Decoration, Decorations, Def, EntryPoint, Error, Family, Module, Op,
    PipelineStage::{self, *},
    ScalarType, Type, TypeId, ValueId,
    error::{invalid, require},
};
use spirv::{BuiltIn, Decoration as Kind, ExecutionMode as Mode, StorageClass};

impl Site<'_> {
    pub fn stage_operation(&self) -> Result<(), Error> {
        use Op::*;
        match self.inst.op {
            IsHelperInvocationEXT => self.scalar(self.result, Bool).map(drop),
            SetMeshOutputsEXT | EmitMeshTasksEXT => {
                self.types().take(3).try_for_each(|count| self.sized(count, Int, 32, 1))
            }
            GlslInterpolateAtCentroid | GlslInterpolateAtSample | GlslInterpolateAtOffset => {
                self.shape(self.result, Float)?;
                fits(self.pointer(self.arg(0)?)? == (StorageClass::Input, Some(self.result)))
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn check(module: &Module, entry: &EntryPoint) -> Result<(), Error> {
    modes(entry)?;
    for value in called_by(module, [entry]).flat_map(|function| function.instructions()) {
        if module[value].op().is_some_and(|op| !has_operation(entry.stage, op)) {
            let error = invalid!("the {:?} stage does not have it", entry.stage);
            return Err(at_value(module, value, error));
        }
    }
    module.interface(entry).into_iter().try_for_each(|id| {
        variable(module, entry.stage, id).map_err(|error| at_value(module, id, error))
    })
}

fn has_operation(stage: PipelineStage, op: Op) -> bool {
    match op {
        Op::EmitVertex | Op::EndPrimitive => stage == Geometry,
        Op::SetMeshOutputsEXT => stage == Mesh,
        Op::EmitMeshTasksEXT => stage == Task,
        _ if op == Op::ImageSampleImplicitLod || op.row().family == Family::Derivative => {
            stage == Fragment || stage.has_workgroups()
        }
        _ => op.row().family != Family::Stage || stage == Fragment,
    }
}

/// SPIR-V 3.2.5, and VUID-StandaloneSpirv-OriginLowerLeft-04653 and PixelCenterInteger-04654.
fn modes(entry: &EntryPoint) -> Result<(), Error> {
    use Mode::*;
    let count = |among: &[Mode]| among.iter().filter(|&&it| entry.literals(it).is_some()).count();
    let needs_one = |among: &[Mode]| {
        require!(count(among) == 1, "it needs exactly one of the modes {among:?}");
        Ok(())
    };
    require!(count(&[OriginLowerLeft, PixelCenterInteger]) == 0, "Vulkan has no such origin");
    match entry.stage {
        Fragment => needs_one(&[OriginUpperLeft]),
        Geometry => {
            needs_one(&[
                InputPoints,
                InputLines,
                InputLinesAdjacency,
                Triangles,
                InputTrianglesAdjacency,
            ])?;
            needs_one(&[OutputPoints, OutputLineStrip, OutputTriangleStrip])?;
            needs_one(&[OutputVertices])
        }
        Mesh => {
            needs_one(&[OutputPoints, OutputLinesEXT, OutputTrianglesEXT])?;
            needs_one(&[OutputVertices]).and(needs_one(&[OutputPrimitivesEXT]))
        }
        _ => Ok(()),
    }
}

fn variable(module: &Module, stage: PipelineStage, id: ValueId) -> Result<(), Error> {
    let (types, decorations) = (&module.types, &module[id].decorations[..]);
    let Def::Variable { data: Some(mut data), .. } = module[id].def else { return Ok(()) };
    match types.storage_class(module[id].ty) {
        Some(StorageClass::Input | StorageClass::Output) => {}
        Some(class @ (StorageClass::Workgroup | StorageClass::TaskPayloadWorkgroupEXT)) => {
            require!(stage.has_workgroups(), "the {stage:?} stage has no {class:?} storage");
            return Ok(());
        }
        _ => return Ok(()),
    }
    if module.is_arrayed(stage, id) {
        let Type::Array { element, .. } = types[data] else {
            return Err(invalid!("it must be an array, with an element for each vertex"));
        };
        data = element;
    }
    let is_fragment_input =
        stage == Fragment && types.storage_class(module[id].ty) == Some(StorageClass::Input);
    let part = |ty: TypeId, own: &[Decoration]| {
        let has = |kind| own.has(kind) || decorations.has(kind);
        if let Some(which) = own.built_in() {
            return built_in(module, which, ty);
        }
        // VUID-StandaloneSpirv-Location-04916 to 04919, and Flat-04744.
        require!(
            own.number(Kind::Location).or(decorations.number(Kind::Location)).is_some(),
            "it needs a Location"
        );
        let is_moved = has(Kind::Flat) || has(Kind::PerVertexKHR) || has(Kind::PerPrimitiveEXT);
        let is_exact = |scalar: ScalarType| scalar.class() != Float || scalar.bits() == 64;
        require!(
            !is_fragment_input
                || is_moved
                || !innermost(module, ty).is_some_and(|it| is_exact(it.0)),
            "integers and doubles cannot be interpolated, so it must be Flat"
        );
        require!(
            innermost(module, ty).is_none_or(|it| it.0 != ScalarType::Bool),
            "it holds a Boolean"
        );
        Ok(())
    };
    match &types[data] {
        Type::Struct { members, .. } => {
            members.iter().try_for_each(|member| part(member.ty, &member.decorations))
        }
        _ => part(data, decorations),
    }
}

/// The scalar or vector that a type is, or is made of by arrays.
fn innermost(module: &Module, mut ty: TypeId) -> Option<(ScalarType, u32)> {
    while let Type::Array { element, .. } = module.types[ty] {
        ty = element;
    }
    module.types.shape(ty)
}

/// Vulkan, "Built-In Variables".
fn built_in(module: &Module, which: BuiltIn, ty: TypeId) -> Result<(), Error> {
    let (class, count, is_array) = shape_of(which)
        .ok_or_else(|| Error::unsupported(format_args!("the {which:?} built-in")))?;
    let held = match module.types[ty] {
        Type::Array { element, .. } if is_array => module.types.shape(element),
        _ => module.types.shape(ty).filter(|_| !is_array),
    };
    let is_typed = |(scalar, found): (ScalarType, u32)| {
        found == count && scalar.class() == class && (class == Bool || scalar.bits() == 32)
    };
    require!(held.is_some_and(is_typed), "the {which:?} built-in has another type");
    Ok(())
}

/// The kind and number of its components, and whether it is an array of such.
fn shape_of(which: BuiltIn) -> Option<(Class, u32, bool)> {
    use BuiltIn::*;
    Some(match which {
        Position | FragCoord => (Float, 4, false),
        TessCoord | BaryCoordKHR | BaryCoordNoPerspKHR => (Float, 3, false),
        PointCoord | SamplePosition => (Float, 2, false),
        PointSize | FragDepth => (Float, 1, false),
        ClipDistance | CullDistance | TessLevelOuter | TessLevelInner => (Float, 1, true),
        FrontFacing | HelperInvocation | CullPrimitiveEXT => (Bool, 1, false),
        SampleMask => (Int, 1, true),
        VertexIndex
        | InstanceIndex
        | BaseVertex
        | BaseInstance
        | DrawIndex
        | PrimitiveId
        | InvocationId
        | PatchVertices
        | SampleId
        | Layer
        | ViewportIndex
        | DeviceIndex
        | LocalInvocationIndex
        | SubgroupSize
        | SubgroupLocalInvocationId
        | NumSubgroups
        | SubgroupId
        | PrimitivePointIndicesEXT => (Int, 1, false),
        PrimitiveLineIndicesEXT => (Int, 2, false),
        PrimitiveTriangleIndicesEXT
        | NumWorkgroups
        | WorkgroupId
        | LocalInvocationId
        | GlobalInvocationId => (Int, 3, false),
        SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask => {
            (Int, 4, false)
        }
        _ => return None,
    })
}
