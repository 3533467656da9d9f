//! Passes over the stages of a draw, what goes between them, and its fixed-function state.

use super::{Edit, Subject, edit, steps::without_unused_modules};
use crate::reduce::{
    Draft, Port,
    draft::{instructions, remove},
    search::Search,
};
use assay_ir::{
    Decoration, Draw, EntryPoint, Module, Op, Pipeline, PipelineStage, Provoking, Stage, Topology,
    Vertices,
    spirv::{Decoration as Kind, StorageClass},
};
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
            [&[Fragment][..], &[Geometry], &[TessellationControl, TessellationEvaluation], &[Task]];
        let mut has_dropped = false;
        for dropped in optional {
            let Some((case, gap)) = self.without_stages(dropped) else { continue };
            let step = self.best.failure().step;
            let mut joined =
                [false, true].into_iter().filter_map(|it| rejoined(&case, step, gap, it));
            has_dropped |= joined.any(|case| self.offer(&case));
        }
        has_dropped
    }

    /// With the case comes the place in the pipeline where they were.
    fn without_stages(&self, dropped: &[PipelineStage]) -> Option<(Case, usize)> {
        let (mut case, mut run) = (self.best.case.clone(), self.failing_run()?.clone());
        let is_dropped = |stage: &Stage| {
            read_stage(&case, stage).is_some_and(|(_, entry)| dropped.contains(&entry.stage))
        };
        let gap = run.pipeline.stages().position(is_dropped)?;
        let mut kept = self.failing_run()?.pipeline.stages().filter(|it| !is_dropped(it));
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
        Some((without_unused_modules(case), gap))
    }
}

fn read_stage(case: &Case, stage: &Stage) -> Option<(Module, EntryPoint)> {
    let module = assay_ir::read(&case.modules[stage.module].words).ok()?;
    Some((Module::clone(&module), module.entry_point(&stage.entry)?.clone()))
}

/// Moves each input of the stage after a gap to an output of its type in the stage before, since
/// those between may have handed it on at another location. `from_the_last` says which of several.
fn rejoined(case: &Case, step: usize, gap: usize, from_the_last: bool) -> Option<Case> {
    let (mut joined, stages) =
        (case.clone(), Vec::from_iter(case.steps[step].as_run()?.pipeline.stages()));
    let (Some(before), Some(after)) = (gap.checked_sub(1).map(|it| stages[it]), stages.get(gap))
    else {
        return Some(joined);
    };
    let ((producer, giving), (mut consumer, taking)) =
        (read_stage(case, before)?, read_stage(case, after)?);
    let mut outputs = Port::all(&producer, &giving, StorageClass::Output);
    if from_the_last {
        outputs.reverse();
    }
    let mut locations = BTreeSet::new();
    for input in Port::all(&consumer, &taking, StorageClass::Input) {
        let fits = |it: &Port| it.signature(&producer) == input.signature(&consumer);
        if let Some(same) = outputs.iter().position(|it| fits(it) && it.spot == input.spot) {
            outputs.remove(same);
            locations.insert(input.spot.0);
            continue;
        }
        // Inputs that came to share a location would have to be interpolated alike.
        let is_free =
            |it: &Port| it.member.or(input.member).is_none() && !locations.contains(&it.spot.0);
        let (location, component) =
            outputs.remove(outputs.iter().position(|it| fits(it) && is_free(it))?).spot;
        outputs.retain(|it| it.spot.0 != location);
        let decorations = &mut consumer[input.variable].decorations;
        decorations.retain(|it| !matches!(it.kind(), Kind::Location | Kind::Component));
        decorations.push(Decoration::Number(Kind::Location, location));
        decorations
            .extend((component > 0).then_some(Decoration::Number(Kind::Component, component)));
        joined.modules[after.module].words = assay_ir::write(&consumer);
    }
    Some(joined)
}

/// Drops the stores to each output that the next stage does not load.
pub fn drop_unread_outputs<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let (observed, draft) = (subject.observed, subject.draft);
    let next = draft.run.pipeline.stages().nth(observed.stage + 1);
    let mut read = BTreeSet::new();
    if let Some((module, entry)) = next.and_then(|it| read_stage(&draft.case, it)) {
        let inputs = Port::all(&module, &entry, StorageClass::Input).into_iter();
        read.extend(
            inputs.filter(|it| !it.accesses(&module, Op::Load).is_empty()).map(|it| it.spot),
        );
    }
    let drop = |port: Port| {
        let stores = port.accesses(observed.module(), Op::Store);
        (!stores.is_empty()).then(|| {
            edit(move |draft| stores.iter().for_each(|it| remove(&mut draft.module, it.0)))
        })
    };
    let outputs = observed.ports(StorageClass::Output).into_iter();
    outputs.filter(|it| !read.contains(&it.spot)).filter_map(drop).collect()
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
    let Some(vertices) = draw.vertices() else {
        let halve =
            |draft: &mut Draft| draft.run.set_groups(draft.run.groups().map(|it| it.div_ceil(2)));
        let most = subject.draft.run.groups().into_iter().max().unwrap_or(1).max(1);
        edits.extend((0..=most.ilog2()).map(|_| edit(halve)));
        return edits;
    };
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
