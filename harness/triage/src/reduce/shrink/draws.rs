//! Passes over the stages of a draw, what goes between them, and its fixed-function state.

use super::{Edit, Subject, edit, steps::without_unused_modules};
use crate::reduce::{draft::instructions, search::Search};
use assay_ir::{Draw, Pipeline, PipelineStage, Provoking, Topology, Vertices};
use assay_oracle::case::{Case, Run, Step};
use std::collections::BTreeSet;

impl Search<'_> {
    fn failing_run(&self) -> Option<&Run> {
        self.best.case.steps.get(self.best.failure().step)?.as_run()
    }

    pub(in crate::reduce) fn failing_draw(&self) -> Option<&Draw> {
        self.failing_run()?.draw()
    }

    pub(in crate::reduce) fn stages_from_the_last(&self) -> impl Iterator<Item = usize> + use<> {
        (0..self.failing_run().map_or(0, |run| run.pipeline.stages().count())).rev()
    }

    /// Whether any went.
    pub(super) fn drop_stages(&mut self) -> bool {
        use PipelineStage::*;
        let optional =
            [&[Geometry][..], &[TessellationControl, TessellationEvaluation], &[Task], &[Fragment]];
        let mut has_dropped = false;
        for dropped in optional {
            has_dropped |= self.without_stages(dropped).is_some_and(|case| self.offer(&case));
        }
        has_dropped
    }

    fn without_stages(&self, dropped: &[PipelineStage]) -> Option<Case> {
        let (mut case, mut run) = (self.best.case.clone(), self.failing_run()?.clone());
        let mut kept = self.failing_run()?.pipeline.stages().filter(|stage| {
            let module = assay_ir::read(&case.modules[stage.module].words);
            !module.is_ok_and(|it| {
                it.entry_point(&stage.entry).is_some_and(|entry| dropped.contains(&entry.stage))
            })
        });
        run.pipeline = Pipeline::new(kept.next()?.clone());
        kept.for_each(|stage| run.pipeline.push(stage.clone()));
        if let Some(vertices) = run.draw_mut()?.vertices_mut()
            && dropped.contains(&PipelineStage::TessellationControl)
            && let Topology::Patches(points) = vertices.topology
        {
            vertices.topology =
                if points == 3 { Topology::Triangles } else { Topology::TriangleStrip };
        }
        case.steps[self.best.failure().step] = Step::Run(run);
        Some(without_unused_modules(case))
    }
}

/// Drops the inputs and outputs that no instruction names.
pub fn drop_varyings<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let module = subject.observed.module();
    let named = BTreeSet::from_iter(
        instructions(module).into_iter().flat_map(|it| module[it].def.operands()),
    );
    let unused = module.varyings.values().flatten().filter(|variable| !named.contains(variable));
    let drop = |variable| {
        edit(move |draft| {
            draft.module.varyings.values_mut().for_each(|listed| listed.retain(|it| it != variable))
        })
    };
    unused.map(drop).collect()
}

/// Fewer attachments, attributes, instances and vertices, and the usual settings.
pub fn plain_state<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let Some(draw) = subject.draft.run.draw().filter(|_| subject.observed.stage == 0) else {
        return Vec::new();
    };
    let mut edits = vec![
        of_draw(|draw| draw.depth = None),
        of_draw(|draw| draw.clamps_depth = false),
        of_draw(|draw| draw.provoking = Provoking::First),
        of_draw(|draw| draw.viewport.depth = [0.0, 1.0]),
        of_vertices(|it| it.instances = it.instances.min(1)),
        of_vertices(|it| it.first_instance = 0),
        of_vertices(|it| it.indices = None),
    ];
    let colours = draw.colours.iter().map(|it| it.location);
    edits
        .extend(colours.map(|location| {
            of_draw(move |draw| draw.colours.retain(|it| it.location != location))
        }));
    let Some(vertices) = draw.vertices() else { return edits };
    let attributes = vertices.attributes.iter().map(|it| it.location);
    edits.extend(attributes.map(|location| {
        of_vertices(move |all| all.attributes.retain(|it| it.location != location))
    }));
    let corners = match vertices.topology {
        Topology::Points => 1,
        Topology::Patches(points) => points.max(1),
        Topology::TrianglesWithAdjacency | Topology::TriangleStripWithAdjacency => 6,
        _ => 3,
    };
    for _ in 0..vertices.count.div_ceil(corners).next_power_of_two().trailing_zeros() {
        let half = move |it: &Vertices| ((it.count / corners).div_ceil(2) * corners).min(it.count);
        edits.push(of_vertices(move |it| it.count = half(it)));
        edits.push(of_vertices(move |it| {
            let skipped = Some(half(it)).filter(|&half| half + corners <= it.count).unwrap_or(0);
            (it.first, it.count) = (it.first + skipped, it.count - skipped);
        }));
    }
    edits
}

fn of_draw<'a>(change: impl Fn(&mut Draw) + 'a) -> Edit<'a> {
    edit(move |draft| draft.run.draw_mut().into_iter().for_each(&change))
}

fn of_vertices<'a>(change: impl Fn(&mut Vertices) + 'a) -> Edit<'a> {
    of_draw(move |draw| draw.vertices_mut().into_iter().for_each(&change))
}
