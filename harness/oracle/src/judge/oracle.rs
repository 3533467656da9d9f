//! Asks the interpreter what one run may compute.

use super::Halt;
use crate::{
    case::{Case, Run},
    linking::{Programs, program_words},
    verdict::{Mapping, Symptom, Verdict},
};
use assay_ir::{Checked, Features, Resources};
use assay_reference::{Atomics, Completion, Lane, Lanes, Memory, Settings, Stop};

#[derive(Clone, Copy)]
pub struct Oracle<'a> {
    /// That of the last stage, which for a dispatch is the only one.
    pub module: &'a Checked,
    /// Those of the stages before it.
    pub earlier: &'a [&'a Checked],
    pub run: &'a Run,
    pub settings: Settings<'a>,
}

pub struct Allowed {
    pub memory: Memory,
    pub completion: Completion,
}

impl<'a> Oracle<'a> {
    pub fn new(module: &'a Checked, run: &'a Run, rules: &'a Features, fuel: u64) -> Self {
        let interrupt = Some(&crate::interruption::INTERRUPT);
        Self {
            module,
            earlier: &[],
            run,
            settings: Settings { fuel, interrupt, ..Settings::robust(rules) },
        }
    }

    /// With a module for each stage of the run, which has at least one.
    pub fn of_stages(
        stages: &'a [&'a Checked],
        run: &'a Run,
        rules: &'a Features,
        fuel: u64,
    ) -> Self {
        let (module, earlier) = stages.split_last().expect("a pipeline has a stage");
        Self { earlier, ..Self::new(module, run, rules, fuel) }
    }

    /// The module of each stage, in order.
    pub fn stages(&self) -> impl Iterator<Item = &'a Checked> + use<'a> {
        self.earlier.iter().copied().chain([self.module])
    }

    pub fn stage(&self, index: usize) -> &'a Checked {
        self.earlier.get(index).copied().unwrap_or(self.module)
    }

    /// Runs with nothing known of what a target decided.
    pub fn foresee(&self, memory: Memory) -> Result<Allowed, Stop> {
        // A program that records its atomics may branch on them, which only a concrete order allows.
        let atomics =
            if self.run.atomic_records.is_empty() { Atomics::Open } else { Atomics::Scheduled };
        self.run(memory, &Settings { atomics, ..self.settings })
    }

    /// Whether a target's run can change what is allowed.
    pub fn needs_replay(&self, mapping: &Mapping) -> bool {
        self.run.lane_record.is_some()
            || !self.run.atomic_records.is_empty()
            || *mapping != Mapping::Usual
    }

    /// Runs with the lanes and atomic results that a target left in `after`.
    pub fn replay(
        &self,
        before: &Resources,
        after: &Resources,
        mapping: &Mapping,
    ) -> Result<Allowed, Stop> {
        let recorded = self.recorded_lanes(after);
        let lanes = self.lanes(&recorded, mapping);
        let atomics = match &self.run.atomic_records[..] {
            [] => Atomics::Open,
            records => Atomics::Observed { buffers: &after.buffers, records },
        };
        self.run(Memory::new(before), &Settings { lanes, atomics, ..self.settings })
    }

    pub(super) fn recorded_lanes(&self, after: &Resources) -> Option<Vec<Lane>> {
        let record = self.run.lane_record?;
        let bytes = after.buffers.get(record.buffer)?.get(record.offset..)?.get(..record.length)?;
        Some(Lane::read_record(bytes))
    }

    pub(super) fn lanes<'l>(
        &'l self,
        recorded: &'l Option<Vec<Lane>>,
        mapping: &'l Mapping,
    ) -> Lanes<'l> {
        match (recorded, mapping) {
            (Some(lanes), _) | (None, Mapping::Probed(lanes)) => Lanes::Recorded(lanes),
            (None, Mapping::Size(size)) => Lanes::Assumed(*size),
            (None, Mapping::Usual) => self.settings.lanes,
        }
    }

    pub fn run(&self, mut memory: Memory, settings: &Settings) -> Result<Allowed, Stop> {
        let stages = Vec::from_iter(self.stages());
        let completion = assay_reference::run_stages(&stages, self.run, &mut memory, settings)?;
        Ok(Allowed { memory, completion })
    }
}

/// Of all the programs of a case, that of each stage of a run.
pub fn stage_modules<'a>(modules: &'a Programs, run: &Run) -> Vec<&'a Checked> {
    run.pipeline.stages().map(|stage| modules.of(stage)).collect()
}

/// The module of each stage of one of the case's runs.
pub(super) fn read_stages(case: &Case, run: &Run) -> anyhow::Result<Vec<Checked>> {
    let read = |stage| Ok(assay_ir::read(&program_words(&case.modules, stage)?)?);
    run.pipeline.stages().map(read).collect()
}

impl Allowed {
    /// How each stage ended, in order.
    pub(super) fn stages(&self) -> impl Iterator<Item = &Completion> {
        self.completion.earlier.iter().chain([&self.completion])
    }

    /// A crash or a hang proves nothing if some allowed run is undefined.
    pub(super) fn excuse(&self, symptom: Symptom) -> Halt {
        match &self.completion.doubt {
            Some(doubt) => Halt::Verdict(
                Verdict::Inconclusive,
                format!("the target did not finish, but {doubt}"),
            ),
            None => Halt::Failure(symptom),
        }
    }
}
