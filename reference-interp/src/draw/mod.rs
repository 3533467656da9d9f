//! Draws. Each stage runs to its end before the next starts, and hands on its primitives.
//!
//! A device may turn a triangle before a geometry shader sees it, cut a square patch either way, and
//! start its quads at odd pixels. Where a pipeline could tell, it is run in each way, and a result
//! of any is allowed.

mod assembly;
mod attachments;
mod chance;
mod fragments;
mod geometry;
mod interpolation;
mod mesh;
mod primitives;
mod setup;
mod shape;
mod stage;
mod tessellation;

use crate::{Atomics, Completion, DoubtKind, Lanes, Memory, Settings, Stop, Traced, limits};
use assay_ir::{Checked, Draw, PipelineStage, Primitives, Run};
use stage::{Pass, Stage};

/// One way to settle what a device is free in.
#[derive(Clone, Copy, Default, PartialEq)]
struct Layout {
    /// By how many corners a triangle is turned.
    turn: usize,
    has_other_diagonal: bool,
    quad_origin: [u32; 2],
}

/// Which parts of a [`Layout`] a pipeline can tell.
#[derive(Default)]
struct Freedom {
    turn: bool,
    diagonal: bool,
    quads: bool,
}

impl Freedom {
    /// All but the default.
    fn other_layouts(&self) -> Vec<Layout> {
        let choices = |is_free, count| 0..if is_free { count } else { 1 };
        let mut layouts = Vec::new();
        for turn in choices(self.turn, 3) {
            for diagonal in choices(self.diagonal, 2) {
                layouts.extend(choices(self.quads, 4).map(|origin| Layout {
                    turn: turn as usize,
                    has_other_diagonal: diagonal == 1,
                    quad_origin: [origin % 2, origin / 2],
                }));
            }
        }
        layouts.split_off(1)
    }
}

pub fn run(
    modules: &[&Checked],
    (run, draw): (&Run, &Draw),
    memory: &mut Memory,
    settings: &Settings,
) -> Result<Completion, Stop> {
    let pixels = u64::from(draw.frame[0]) * u64::from(draw.frame[1]);
    if pixels > limits::PIXELS {
        return Err(Stop::limit("pixels in a frame", limits::PIXELS));
    }
    if let Some(fault) = draw.fault(&memory.concrete()) {
        return Err(Stop::BadRun(fault));
    }
    let subgroups = &settings.features.subgroups;
    let settings = Settings {
        fuel: settings.fuel.saturating_add(pixels * Settings::FUEL_FOR_A_PIXEL),
        atomics: Atomics::Open,
        lanes: Lanes::Assumed(subgroups.usual.unwrap_or(subgroups.max)),
        ..*settings
    };
    let stages = Stage::decode_all(modules, (run, draw), memory, &settings)?;
    check_order(&stages, draw)?;
    memory.stages = stages.iter().map(|stage| (stage.kind(), stage.program.grid)).collect();
    let freedom = Freedom {
        turn: stages.iter().any(|stage| geometry::takes_triangles(stage.entry)),
        diagonal: tessellation::cuts_squares(&stages),
        quads: stages.iter().any(|stage| stage.ports.tells_quads_apart),
    };
    let others = freedom.other_layouts();
    let before = (!others.is_empty()).then(|| memory.clone());
    let mut completion = Pass::new(draw, Layout::default(), memory, &settings).draw(&stages)?;
    let untraced = Settings { trace: Traced::Off, ..settings };
    for layout in others {
        let Some(mut other) = before.clone().filter(|_| completion.doubt.is_none()) else { break };
        completion.doubt = match Pass::new(draw, layout, &mut other, &untraced).draw(&stages) {
            Ok(also) => also.doubt,
            Err(Stop::Undefined(behaviour)) => Some(crate::Doubt {
                site: behaviour.site,
                kind: DoubtKind::PossiblyUndefined(behaviour.rule),
                cause: None,
            }),
            Err(stop) => return Err(stop),
        };
        for buffer in run.writable_buffers() {
            memory.buffers[buffer]
                .join(&other.buffers[buffer], |own, other, ty| own.join(other, ty));
        }
    }
    Ok(completion)
}

/// VUID-VkGraphicsPipelineCreateInfo-pStages-00729 to 00737, 02095 and 08888.
fn check_order(stages: &[Stage], draw: &Draw) -> Result<(), Stop> {
    use PipelineStage::*;
    let kinds = Vec::from_iter(stages.iter().map(Stage::kind));
    let has_patches =
        draw.vertices().is_some_and(|it| matches!(it.topology, assay_ir::Topology::Patches(_)));
    let before_fragments = kinds.strip_suffix(&[Fragment]).unwrap_or(&kinds);
    let fits = match (&draw.primitives, before_fragments) {
        (Primitives::Mesh(_), [Mesh] | [Task, Mesh]) => true,
        (Primitives::Vertices(_), [Vertex] | [Vertex, Geometry]) => !has_patches,
        (
            Primitives::Vertices(_),
            [Vertex, TessellationControl, TessellationEvaluation, rest @ ..],
        ) => has_patches && matches!(rest, [] | [Geometry]),
        _ => false,
    };
    match fits {
        true => Ok(()),
        false => Err(Stop::BadRun(format!("the stages {kinds:?} cannot draw these primitives"))),
    }
}
