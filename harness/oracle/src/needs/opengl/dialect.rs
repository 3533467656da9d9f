//! The edits that make OpenGL's module of Vulkan's. They touch only declarations, so the code stays
//! as it is, with its ids.

use super::{Gl, Shader, Source, blocks::Slots};
use crate::{
    needs::admit::{self, Lack, require},
    specialize::with_defaults,
    words::{Instruction, joined, split},
};
use assay_ir::{
    ExecutionMode, PipelineStage, Stage,
    spirv::{BuiltIn, Decoration, ExecutionMode as Mode, Op, StorageClass},
};
use std::collections::{BTreeMap, BTreeSet};

/// Vulkan takes these from either stage of tessellation, and GLSL has them in the second.
const OF_EVALUATION: [Mode; 9] = [
    Mode::Triangles,
    Mode::Quads,
    Mode::Isolines,
    Mode::SpacingEqual,
    Mode::SpacingFractionalEven,
    Mode::SpacingFractionalOdd,
    Mode::VertexOrderCw,
    Mode::VertexOrderCcw,
    Mode::PointMode,
];

/// OpenGL allows these only on the inputs of a fragment shader, where alone they count.
const OF_INTERPOLATION: [Decoration; 4] =
    [Decoration::Flat, Decoration::NoPerspective, Decoration::Centroid, Decoration::Sample];

pub(super) fn lower(source: &Source, pipeline: &[Source], slots: &Slots) -> Result<Shader, Lack> {
    let stage = source.entry.stage;
    let kind = match stage {
        PipelineStage::Vertex => Gl::VERTEX_SHADER,
        PipelineStage::TessellationControl => Gl::TESS_CONTROL_SHADER,
        PipelineStage::TessellationEvaluation => Gl::TESS_EVALUATION_SHADER,
        PipelineStage::Geometry => Gl::GEOMETRY_SHADER,
        PipelineStage::Fragment => Gl::FRAGMENT_SHADER,
        PipelineStage::Compute => Gl::COMPUTE_SHADER,
        _ => return Err(format!("the {stage:?} stage on OpenGL")),
    };
    let (mut constants, wide) = constants(source);
    let words = alone(source, with_defaults(source.words, &wide), slots)?;
    let mut all = instructions(&words);
    require(!has_idle_binding(&all, slots), || {
        "a binding that is no block in use, on OpenGL".into()
    })?;
    set_modes(&mut all, stage, pipeline);
    set_decorations(&mut all, stage, slots);
    set_buffer_blocks(&mut all)?;
    // To specialize a constant that is not there is an error.
    let declared = numbers(&all, Decoration::SpecId);
    constants.retain(|id, _| declared.values().any(|it| it == id));
    Ok(Shader {
        stage,
        kind,
        words: joined(&words, &all),
        entry: source.entry.name.clone(),
        constants,
    })
}

/// Those of 32 bits, and the wider ones, which `glSpecializeShader` cannot pass.
fn constants(source: &Source) -> (BTreeMap<u32, u32>, BTreeMap<u32, u64>) {
    let mut stage = Stage::new(0, "");
    stage.specializations.clone_from(source.specializations);
    let (mut narrow, mut wide) = (BTreeMap::new(), BTreeMap::new());
    for admit::Constant { id, bytes } in admit::constants(source.module, &stage) {
        match bytes.try_into() {
            Ok(bytes) => narrow.extend([(id, u32::from_le_bytes(bytes))]),
            Err(_) => wide.extend([(id, source.specializations[&id])]),
        }
    }
    (narrow, wide)
}

fn has_idle_binding(all: &[Instruction], slots: &Slots) -> bool {
    numbers(all, Decoration::Binding).keys().any(|id| !slots.contains_key(id))
}

/// Without other entry points, for which the edits would be wrong, and resources that have no slot.
fn alone(source: &Source, words: Vec<u32>, slots: &Slots) -> Result<Vec<u32>, Lack> {
    let mut all = instructions(&words);
    if all.iter().filter(|it| it.0 == Op::EntryPoint as u32).count() == 1
        && !has_idle_binding(&all, slots)
    {
        return Ok(words);
    }
    let is_own = |(opcode, operands): &Instruction| {
        let name = operands.iter().skip(2).flat_map(|word| word.to_le_bytes());
        *opcode == Op::EntryPoint as u32
            && operands[0] == source.entry.stage.model() as u32
            && name.take_while(|&byte| byte != 0).eq(source.entry.name.bytes())
    };
    let function = all.iter().find(|it| is_own(it)).map(|it| it.1[1]);
    all.retain(|it| match Op::from_u32(it.0) {
        Some(Op::EntryPoint) => is_own(it),
        Some(Op::ExecutionMode) => Some(it.1[0]) == function,
        _ => true,
    });
    assay_ir::without_unused(&joined(&words, &all)).map_err(|error| error.to_string())
}

/// Our frame's first row is what OpenGL calls its lowest, and its domain of tessellation is Vulkan's
/// seen in a mirror.
fn set_modes(all: &mut Vec<Instruction>, stage: PipelineStage, pipeline: &[Source]) {
    let Some(entry) = all.iter().position(|it| it.0 == Op::EntryPoint as u32) else { return };
    let belongs_to = |mode| match mode {
        Mode::OutputVertices => Some(PipelineStage::TessellationControl),
        _ => OF_EVALUATION.contains(&mode).then_some(PipelineStage::TessellationEvaluation),
    };
    let tessellates = |stage| {
        matches!(stage, PipelineStage::TessellationControl | PipelineStage::TessellationEvaluation)
    };
    let mode_of =
        |it: &Instruction| (it.0 == Op::ExecutionMode as u32).then(|| Mode::from_u32(it.1[1]))?;
    if tessellates(stage) {
        all.retain(|it| mode_of(it).and_then(belongs_to).is_none());
        let both = pipeline.iter().filter(|it| tessellates(it.entry.stage));
        let own = both.flat_map(|it| &it.entry.modes).filter_map(|mode| match mode {
            ExecutionMode::Plain(mode, literals) if belongs_to(*mode) == Some(stage) => {
                Some((*mode as u32, literals))
            }
            _ => None,
        });
        let function = all[entry].1[1];
        let declared = BTreeMap::from_iter(own).into_iter().map(|(mode, literals)| {
            (Op::ExecutionMode as u32, [&[function, mode], &literals[..]].concat())
        });
        all.splice(entry + 1..entry + 1, declared);
    }
    for instruction in all {
        instruction.1[1] = match mode_of(instruction) {
            Some(Mode::OriginUpperLeft) => Mode::OriginLowerLeft,
            Some(Mode::VertexOrderCw) => Mode::VertexOrderCcw,
            Some(Mode::VertexOrderCcw) => Mode::VertexOrderCw,
            _ => continue,
        } as u32;
    }
}

fn set_decorations(all: &mut Vec<Instruction>, stage: PipelineStage, slots: &Slots) {
    all.retain_mut(|(opcode, operands)| {
        let (target, kind, rest) = match (Op::from_u32(*opcode), &mut operands[..]) {
            (Some(Op::Decorate), [target, kind, rest @ ..])
            | (Some(Op::MemberDecorate), [target, _, kind, rest @ ..]) => {
                (*target, Decoration::from_u32(*kind), rest)
            }
            _ => return true,
        };
        match (kind, rest) {
            (Some(Decoration::DescriptorSet), [set]) => *set = 0,
            (Some(Decoration::Binding), [binding]) => {
                *binding = slots.get(&target).copied().unwrap_or(0)
            }
            (Some(Decoration::BuiltIn), [which]) => match BuiltIn::from_u32(*which) {
                Some(BuiltIn::VertexIndex) => *which = BuiltIn::VertexId as u32,
                Some(BuiltIn::InstanceIndex) => *which = BuiltIn::InstanceId as u32,
                _ => {}
            },
            (Some(kind), _) if OF_INTERPOLATION.contains(&kind) => {
                return stage == PipelineStage::Fragment;
            }
            _ => {}
        }
        true
    });
}

/// A driver need not have the `StorageBuffer` class, whose extension is the only one that we offer.
fn set_buffer_blocks(all: &mut Vec<Instruction>) -> Result<(), Lack> {
    let [storage, uniform] =
        [StorageClass::StorageBuffer, StorageClass::Uniform].map(|it| it as u32);
    let (mut elements, mut stored, mut read) = (BTreeMap::new(), BTreeSet::new(), BTreeSet::new());
    all.retain(|it| it.0 != Op::Extension as u32);
    for (opcode, operands) in all.iter_mut() {
        match (Op::from_u32(*opcode), &mut operands[..]) {
            (Some(Op::TypeArray), [array, element, _]) => _ = elements.insert(*array, *element),
            (Some(Op::TypePointer), [_, class, ty]) if [storage, uniform].contains(class) => {
                let types = if *class == storage { &mut stored } else { &mut read };
                types.insert(*elements.get(ty).unwrap_or(ty));
                *class = uniform;
            }
            (Some(Op::Variable), [_, _, class, ..]) if *class == storage => *class = uniform,
            _ => {}
        }
    }
    for (opcode, operands) in all {
        if let [ty, kind] = &mut operands[..]
            && [*opcode, *kind] == [Op::Decorate as u32, Decoration::Block as u32]
            && stored.contains(ty)
        {
            require(!read.contains(ty), || {
                "one type for a uniform block and a storage block, on OpenGL".into()
            })?;
            *kind = Decoration::BufferBlock as u32;
        }
    }
    Ok(())
}

/// By id, the literal of each such decoration.
fn numbers(all: &[Instruction], wanted: Decoration) -> BTreeMap<u32, u32> {
    let number = |(opcode, operands): &Instruction| match operands[..] {
        [target, kind, number] if [*opcode, kind] == [Op::Decorate as u32, wanted as u32] => {
            Some((target, number))
        }
        _ => None,
    };
    all.iter().filter_map(number).collect()
}

/// Of a module that has been read, so that each has the operands that its opcode requires.
fn instructions(words: &[u32]) -> Vec<Instruction> {
    split(words).unwrap_or_default()
}
