//! The dispatches of one entry point: on what the user gave, with the rest drawn.

use super::{
    Device, Inputs, chosen,
    given::Given,
    interface,
    search::{Effort, Found, search},
    subject::{Draw, Subject, bytes_of, rehearse},
};
use assay_ir::{Checked, EntryPoint, Run};
use assay_oracle::{case::Buffer, executed, host::room};
use assay_reference::Activity;

/// Where drawn buffers cannot reach as far as the chosen workgroups do, those are chosen again
/// among a part this much smaller.
const NARROWING: u64 = 8;

pub(super) struct Plan {
    pub draws: Vec<Draw>,
    /// 0 if the first draw is not defined.
    pub quality: f64,
    /// The module that the draws run in place of the user's, and the ids that it stands for.
    pub narrowed: Option<(Vec<u32>, Vec<[u32; 3]>)>,
}

pub(super) struct Planner<'a> {
    pub module: &'a Checked,
    pub entry: &'a EntryPoint,
    pub inputs: &'a Inputs,
    pub device: &'a Device<'a>,
    pub effort: Effort,
}

/// Some workgroups of the user's dispatch.
struct Sample {
    words: Vec<u32>,
    module: Checked,
    run: Run,
    chosen: Vec<[u32; 3]>,
}

impl Planner<'_> {
    pub fn plan(&self, given: Given) -> anyhow::Result<Plan> {
        let groups = given.run.groups().map(u64::from).into_iter().fold(1, u64::saturating_mul);
        if self.inputs.has_data() && given.is_whole(self.module) {
            return self.as_given(given, groups);
        }
        let sample =
            (groups > chosen::COUNT).then(|| self.sample(&given.run, groups, chosen::COUNT));
        let Some(mut sample) = sample.flatten() else {
            let Found { draws, quality, .. } =
                self.search(self.module, &given.run, &given, groups)?;
            return Ok(Plan { draws, quality, narrowed: None });
        };
        let mut reach = groups;
        let Found { mut draws, quality, .. } = loop {
            let found = self.search(&sample.module, &sample.run, &given, reach)?;
            reach /= NARROWING;
            let is_stuck = found.is_cramped && !found.is_spread && reach >= chosen::COUNT;
            match is_stuck.then(|| self.sample(&given.run, reach, chosen::COUNT)).flatten() {
                Some(nearer) => sample = nearer,
                None => break found,
            }
        };
        let (mut whole, buffers) = (draws[0].run.clone(), &draws[0].buffers);
        whole.set_groups(given.run.groups());
        if quality == 0.0
            || self.excessive_cost(&whole, buffers, groups)?.is_none()
                && self.rehearse(self.module, &whole, buffers)?.0
        {
            draws.truncate(1);
            draws[0].run = whole;
            return Ok(Plan { draws, quality, narrowed: None });
        }
        Ok(Plan { draws, quality, narrowed: Some((sample.words, sample.chosen)) })
    }

    fn as_given(&self, given: Given, groups: u64) -> anyhow::Result<Plan> {
        let Given { mut run, buffers, .. } = given;
        let mut narrowed = None;
        if groups > chosen::COUNT
            && let Some(cost) = self.excessive_cost(&run, &buffers, groups)?
            && let count @ 1.. = (self.device.fuel / 2 / cost.max(1)).min(chosen::COUNT)
            && let Some(sample) = self.sample(&run, groups, count)
        {
            (run, narrowed) = (sample.run, Some((sample.words, sample.chosen)));
        }
        Ok(Plan { draws: vec![Draw { run, buffers }], quality: 1.0, narrowed })
    }

    /// What a workgroup of a sample costs, if by a few of them the whole dispatch needs more than the fuel.
    fn excessive_cost(
        &self,
        run: &Run,
        buffers: &[Buffer],
        groups: u64,
    ) -> anyhow::Result<Option<u64>> {
        // So few add little to the time of a dispatch that does fit.
        let count = if groups < 4 * chosen::COUNT { 1 } else { 2 };
        let chosen = chosen::choose(run.groups(), groups, count);
        let narrowed = chosen::narrow(self.module, self.entry, run.groups(), &chosen);
        let Some(module) = narrowed.and_then(|it| Checked::to_interpret(it).ok()) else {
            return Ok(None);
        };
        let (_, activity) = self.rehearse(&module, &in_a_row(run, &chosen), buffers)?;
        // The whole dispatch would not spend this on working out its ids.
        let added = activity
            .entries
            .iter()
            .filter(|((id, _), _)| id.index() >= self.module.functions.len());
        let added = added.map(|&((id, block), count)| {
            count * (executed::length(&module.functions[id].blocks[block]) + 2)
        });
        let own = activity.executed.saturating_sub(added.sum()) / count;
        Ok((own.saturating_mul(groups) > self.device.fuel).then_some(activity.executed / count))
    }

    /// Whether a run comes to its end with nothing in doubt, and what it did.
    fn rehearse(
        &self,
        module: &Checked,
        run: &Run,
        buffers: &[Buffer],
    ) -> anyhow::Result<(bool, Activity)> {
        room::with(buffers.iter().map(|buffer| buffer.bytes.len()).sum(), || {
            let (ending, memory) =
                rehearse(module, run, bytes_of(buffers), self.device.rules, self.device.fuel);
            Ok((ending.is_ok_and(|it| it.doubt.is_none()), memory.activity().clone()))
        })
    }

    /// So many of the first `reach` workgroups.
    fn sample(&self, run: &Run, reach: u64, count: u64) -> Option<Sample> {
        let groups = run.groups();
        let chosen = chosen::choose(groups, reach, count);
        let words = assay_ir::write(&chosen::narrow(self.module, self.entry, groups, &chosen)?);
        Some(Sample {
            module: assay_ir::read(&words).ok()?,
            words,
            run: in_a_row(run, &chosen),
            chosen,
        })
    }

    fn search(
        &self,
        module: &Checked,
        run: &Run,
        given: &Given,
        groups: u64,
    ) -> anyhow::Result<Found> {
        let entry = module.entry_point(&self.entry.name).unwrap_or(self.entry);
        let mut missing = interface::inputs(module, entry);
        let bound = missing.iter().filter_map(|it| Some((it.buffer(&run.bindings)?, it.clone())));
        let mut bound: Vec<_> = bound.collect();
        bound.dedup_by_key(|(buffer, _)| *buffer);
        missing.retain(|input| !input.is_bound(&run.bindings));
        let subject = Subject {
            module,
            entry,
            variables: module.interface(entry),
            inputs: self.inputs,
            rules: self.device.rules,
            run: run.clone(),
            given: &given.buffers,
            missing,
            bound,
            groups,
            fuel: self.device.fuel,
        };
        room::with(given.buffers.iter().map(|it| it.bytes.len()).sum(), || {
            search(&subject, self.effort)
        })
    }
}

fn in_a_row(run: &Run, chosen: &[[u32; 3]]) -> Run {
    let mut run = run.clone();
    run.set_groups([chosen.len() as u32, 1, 1]);
    run
}
