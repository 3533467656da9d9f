//! The geometry stage (Vulkan, "Geometry Shading").

use super::{
    assembly::assemble,
    primitives::Primitives,
    stage::{Pass, Stage, next_id},
};
use crate::{Stop, machine::Member};
use assay_ir::{
    EntryPoint, Op, PipelineStage, Topology,
    spirv::{BuiltIn, ExecutionMode as Mode},
};

/// Each mode, with the number of vertices that it takes.
const INPUTS: [(Mode, usize); 3] =
    [(Mode::InputPoints, 1), (Mode::Triangles, 3), (Mode::InputTrianglesAdjacency, 6)];

/// Such a stage may be given a triangle's vertices from any of them on, in their winding order.
pub fn takes_triangles(entry: &EntryPoint) -> bool {
    entry.stage == PipelineStage::Geometry && INPUTS[1..].iter().any(|it| entry.has_mode(it.0, &[]))
}

impl Pass<'_> {
    pub fn shade_primitives(
        &mut self,
        stage: &Stage,
        given: &Primitives,
    ) -> Result<Primitives, Stop> {
        let taken = INPUTS.iter().find(|input| stage.has(input.0)).map(|input| input.1);
        let (Some(taken), false) = (taken, stage.has(Mode::OutputLineStrip)) else {
            return Err(Stop::Unsupported("lines".into()));
        };
        if given.list.iter().any(|primitive| primitive.corners.len() != taken) {
            return Err(Stop::BadRun("the Geometry stage takes another kind of primitive".into()));
        }
        let topology =
            if stage.has(Mode::OutputPoints) { Topology::Points } else { Topology::TriangleStrip };
        let most = stage.number(Mode::OutputVertices).unwrap_or(0) as usize;
        let (turn, provoking) = (self.layout.turn * (taken / 3), self.draw.provoking);
        let (mut primitives, link, mut count) = (Primitives::of(stage)?, given.link(stage)?, 0);
        self.with_machine(stage, |machine| {
            for mut primitive in given.list.iter().cloned() {
                primitive.corners.rotate_left(turn);
                for index in 0..stage.number(Mode::Invocations).unwrap_or(1) {
                    machine.batch.clear();
                    machine.batch.members.push(Member::new(next_id(&mut count, 1)?));
                    let own = |which, _| (which == BuiltIn::InvocationId).then_some(index);
                    given.feed((stage, &link), &primitive, own, &mut machine.batch.inputs);
                    machine.run_batch(&stage.ports)?;
                    let signals = &machine.batch.signals;
                    if signals.iter().filter(|signal| signal.op == Op::EmitVertex).count() > most {
                        return Err(
                            stage.undefined("it emits more vertices than OutputVertices says")
                        );
                    }
                    for strip in signals.split(|signal| signal.op == Op::EndPrimitive) {
                        let vertices = strip.iter().map(|signal| primitives.vertex(&signal.values));
                        let vertices = vertices.collect::<Result<Vec<_>, _>>()?;
                        primitives.list.extend(assemble(
                            topology,
                            provoking,
                            &vertices,
                            Some(primitive.id),
                        ));
                    }
                }
            }
            Ok(primitives)
        })
    }
}
