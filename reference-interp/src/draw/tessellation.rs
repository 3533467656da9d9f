//! The two stages of tessellation, for patches that are not subdivided (Vulkan, "Tessellation").

use super::{
    primitives::{Primitive, Primitives},
    stage::{Pass, Stage, next_id},
};
use crate::{
    DoubtKind, Scalar, Stop,
    arith::texel::Interval,
    decode_float,
    machine::{Machine, Member},
    program::Manner,
};
use assay_ir::{
    EntryPoint,
    FloatFormat::F32,
    PipelineStage,
    spirv::{BuiltIn, ExecutionMode as Mode},
};

/// `TessCoord` at the corners of each domain. They run clockwise, since the origin is at the upper left.
const TRIANGLE: &[[f32; 3]] = &[[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
const SQUARE: &[[f32; 3]] = &[[0.0; 3], [1.0, 0.0, 0.0], [1.0, 1.0, 0.0], [0.0, 1.0, 0.0]];

pub fn is_its_stage(entry: &EntryPoint) -> bool {
    matches!(
        entry.stage,
        PipelineStage::TessellationControl | PipelineStage::TessellationEvaluation
    )
}

pub fn cuts_squares(stages: &[Stage]) -> bool {
    stages.iter().any(|stage| is_its_stage(stage.entry) && stage.has(Mode::Quads))
}

impl Pass<'_> {
    pub fn control_patches(
        &mut self,
        stage: &Stage,
        given: &Primitives,
    ) -> Result<Primitives, Stop> {
        let (mut patches, link) = (Primitives::of(stage)?, given.link(stage)?);
        let (size, mut count) = (stage.program.grid.group_size, 0);
        self.with_machine(stage, |machine| {
            for patch in &given.list {
                let first = next_id(&mut count, size)?;
                machine.batch.clear();
                for index in 0..size {
                    machine.batch.members.push(Member::new(first + index));
                    let own = |which, _| (which == BuiltIn::InvocationId).then_some(index);
                    given.feed((stage, &link), patch, own, &mut machine.batch.inputs);
                }
                machine.run_batch(&stage.ports)?;
                let outputs = &machine.batch.outputs;
                let corners = patches.vertices(outputs, size as usize)?;
                let own = patches
                    .record(outputs, 1, |pin| (pin.manner == Manner::PerPrimitive).then_some(0))?
                    [0];
                patches.list.push(Primitive { own, ..Primitive::new(corners, patch.id, None) });
            }
            Ok(patches)
        })
    }

    /// Either of the two stages may have each mode.
    pub fn tessellate(
        &mut self,
        stages: [&Stage; 2],
        patches: &Primitives,
    ) -> Result<Primitives, Stop> {
        let (stage, has) = (stages[1], |mode| stages.iter().any(|stage| stage.has(mode)));
        let domain = match [Mode::Triangles, Mode::Quads, Mode::Isolines].map(has) {
            [true, false, false] => TRIANGLE,
            [false, true, false] => SQUARE,
            [false, false, true] => return Err(Stop::Unsupported("lines".into())),
            _ => {
                return Err(Stop::BadRun(
                    "tessellation needs one of Triangles, Quads and Isolines".into(),
                ));
            }
        };
        let shapes: &[&[usize]] = match (has(Mode::PointMode), domain.len()) {
            (true, count) => &[&[0][..], &[1], &[2], &[3]][..count],
            (false, 3) => &[&[0, 1, 2]],
            (false, _) if self.layout.has_other_diagonal => &[&[0, 1, 3], &[1, 2, 3]],
            (false, _) => &[&[0, 1, 2], &[0, 2, 3]],
        };
        let (mut primitives, link, mut count) = (Primitives::of(stage)?, patches.link(stage)?, 0);
        self.with_machine(stage, |machine| {
            for patch in &patches.list {
                let levels = |which, count| {
                    let column = move |index| patches.built_in(which, index);
                    (0..count as u32).map(move |index| {
                        column(index).map_or(Scalar::POISON, |it| patches.read(patch, 0, it))
                    })
                };
                let outer = Vec::from_iter(levels(BuiltIn::TessLevelOuter, domain.len()));
                let inner = Vec::from_iter(levels(BuiltIn::TessLevelInner, domain.len() - 2));
                if !is_drawn(machine, stage, [&outer, &inner], has(Mode::SpacingFractionalEven))? {
                    continue;
                }
                let mut corners = Vec::new();
                for coordinates in domain {
                    machine.batch.clear();
                    machine.batch.members.push(Member::new(next_id(&mut count, 1)?));
                    let own = |which, index: u32| {
                        (which == BuiltIn::TessCoord).then(|| coordinates[index as usize].to_bits())
                    };
                    patches.feed((stage, &link), patch, own, &mut machine.batch.inputs);
                    machine.run_batch(&stage.ports)?;
                    corners.push(primitives.vertex(&machine.batch.outputs)?);
                }
                for shape in shapes {
                    let mut primitive =
                        Primitive::new(shape.iter().map(|&at| corners[at]), patch.id, None);
                    if has(Mode::VertexOrderCcw) {
                        primitive.corners.reverse();
                    }
                    primitives.list.push(primitive);
                }
            }
            Ok(primitives)
        })
    }
}

/// An outer level that is not above 0 discards the patch. Any level up to 1 counts as 1.
fn is_drawn(
    machine: &mut Machine,
    stage: &Stage,
    [outer, inner]: [&[Scalar]; 2],
    is_at_least_two: bool,
) -> Result<bool, Stop> {
    let concrete = |level: &Scalar| decode_float(F32, level.bits());
    let all = |levels: &[Scalar], holds: fn(Interval) -> bool| {
        levels.iter().all(|&level| Interval::of(level, F32).is_some_and(holds))
    };
    let is_kept = outer.iter().all(|level| concrete(level) > 0.0);
    if is_kept && (is_at_least_two || outer.iter().chain(inner).any(|level| concrete(level) > 1.0))
    {
        return Err(Stop::Unsupported("patches that are subdivided".into()));
    }
    let is_sure = match is_kept {
        true => {
            all(outer, |it| it.lo >= f32::MIN_POSITIVE.into() && it.hi <= 1.0)
                && all(inner, |it| it.hi <= 1.0)
        }
        false => outer.chunks(1).any(|level| all(level, |it| it.hi <= 0.0)),
    };
    if !is_sure {
        machine.doubt_in_draw(stage.site(None), DoubtKind::Drawing("a level of tessellation"));
    }
    Ok(is_kept)
}
