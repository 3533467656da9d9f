//! Asks the interpreter what one dispatch may compute.

use super::Halt;
use crate::{
    case::Dispatch,
    verdict::{Mapping, Symptom, Verdict},
};
use assay_ir::{Checked, Feature, Features};
use assay_reference::{Atomics, Completion, Lane, Lanes, Memory, Settings, Stop};

#[derive(Clone, Copy)]
pub struct Oracle<'a> {
    pub module: &'a Checked,
    pub dispatch: &'a Dispatch,
    pub settings: Settings<'a>,
}

pub struct Allowed {
    pub memory: Memory,
    pub run: Completion,
}

impl<'a> Oracle<'a> {
    pub fn new(
        module: &'a Checked,
        dispatch: &'a Dispatch,
        rules: &'a Features,
        fuel: u64,
    ) -> Self {
        let robust_buffers = rules.has(Feature::RobustBufferAccess);
        let interrupt = Some(&crate::interruption::INTERRUPT);
        Self {
            module,
            dispatch,
            settings: Settings { fuel, robust_buffers, interrupt, ..Settings::new(rules) },
        }
    }

    /// Runs with nothing known of what a target decided.
    pub fn foresee(&self, memory: Memory) -> Result<Allowed, Stop> {
        // A program that records its atomics may branch on them, which only a concrete order allows.
        let atomics = if self.dispatch.atomic_records.is_empty() {
            Atomics::Open
        } else {
            Atomics::Scheduled
        };
        self.run(memory, &Settings { atomics, ..self.settings })
    }

    /// Whether a target's run can change what is allowed.
    pub fn needs_replay(&self, mapping: &Mapping) -> bool {
        self.dispatch.lane_record.is_some()
            || !self.dispatch.atomic_records.is_empty()
            || *mapping != Mapping::Usual
    }

    /// Runs with the lanes and atomic results that a target left in `after`.
    pub fn replay(
        &self,
        before: &[Vec<u8>],
        after: &[Vec<u8>],
        mapping: &Mapping,
    ) -> Result<Allowed, Stop> {
        let recorded = self.dispatch.lane_record.and_then(|record| {
            Some(Lane::read_record(
                after.get(record.buffer)?.get(record.offset..)?.get(..record.length)?,
            ))
        });
        let lanes = match (&recorded, mapping) {
            (Some(lanes), _) | (None, Mapping::Probed(lanes)) => Lanes::Recorded(lanes),
            (None, Mapping::Size(size)) => Lanes::Assumed(*size),
            (None, Mapping::Usual) => self.settings.lanes,
        };
        let atomics = match &self.dispatch.atomic_records[..] {
            [] => Atomics::Open,
            records => Atomics::Observed { buffers: after, records },
        };
        self.run(Memory::new(before), &Settings { lanes, atomics, ..self.settings })
    }

    pub fn run(&self, mut memory: Memory, settings: &Settings) -> Result<Allowed, Stop> {
        let run = assay_reference::run(self.module, &self.dispatch.launch, &mut memory, settings)?;
        Ok(Allowed { memory, run })
    }
}

impl Allowed {
    /// A crash or a hang proves nothing if some allowed run is undefined.
    pub(super) fn excuse(&self, symptom: Symptom) -> Halt {
        match &self.run.doubt {
            Some(doubt) => Halt::Verdict(
                Verdict::Inconclusive,
                format!("the target did not finish, but {doubt}"),
            ),
            None => Halt::Failure(symptom),
        }
    }
}
