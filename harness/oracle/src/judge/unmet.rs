//! Who is wrong when an expectation of the case's own fails.

use super::{Trial, expectation, expectation::Breach};
use crate::{
    case::{Expectation, Step},
    linking::Programs,
};
use assay_reference::{Lanes, Memory};
use std::fmt;

const LARGEST_SUBGROUP: u32 = 128;

/// For a breach in which the oracle saw no rule broken.
pub enum Blame<'a> {
    /// No allowed result meets the expectation.
    Source,
    /// Some allowed results meet it, and some do not.
    Script,
    Unknown(&'a super::BlindSpot),
}

impl Trial<'_> {
    pub(super) fn who_is_wrong(
        &self,
        expectation: &Expectation,
        breach: &Breach,
        modules: &Programs,
    ) -> Blame<'_> {
        if self.is_out_of_reach(expectation, modules) {
            return Blame::Source;
        }
        let was_checked = self.doubt.is_none()
            && !self.has_inherited_blind_spot
            && self.allowed.iter().all(|allowed| breach.was_checked(expectation, allowed));
        self.blind_spots.list.first().filter(|_| !was_checked).map_or(Blame::Script, Blame::Unknown)
    }

    /// What was allowed so far rests on the target's subgroups, atomics and earlier results, so the
    /// steps are run again with none of those.
    fn is_out_of_reach(&self, expectation: &Expectation, modules: &Programs) -> bool {
        let is_missed =
            |memory: &Memory| expectation::is_out_of_reach(self.case, expectation, memory);
        if !self.allowed.as_ref().is_some_and(is_missed) {
            return false;
        }
        match self.foresee_so_far(modules, None) {
            Some((memory, false)) => is_missed(&memory),
            Some((memory, true)) => {
                let sizes = (0..=LARGEST_SUBGROUP.ilog2()).map(|power| Some(1 << power));
                let mut others = sizes.filter_map(|size| self.foresee_so_far(modules, size));
                is_missed(&memory) && others.all(|(memory, _)| is_missed(&memory))
            }
            None => false,
        }
    }

    /// With whether the lanes mattered. `None` if the results are open.
    fn foresee_so_far(&self, modules: &Programs, lanes: Option<u32>) -> Option<(Memory, bool)> {
        let (mut memory, mut used_lanes) = (Memory::owning(self.case.resources()), false);
        let mut rules = self.rules.clone();
        if let Some(size) = lanes {
            let subgroups = &mut rules.subgroups;
            (subgroups.usual, subgroups.min, subgroups.max) = (Some(size), size, size);
        }
        for step in &self.case.steps[..self.step] {
            match step {
                Step::Run(run) => {
                    let stages = super::stage_modules(modules, run);
                    let mut oracle = self.oracle(&stages, run, &rules);
                    oracle.settings.fuel = self.options.fuel;
                    oracle.settings.lanes = lanes.map_or(oracle.settings.lanes, Lanes::Assumed);
                    let allowed = oracle.run(memory, &oracle.settings).ok()?;
                    if allowed.completion.doubt.is_some() {
                        return None;
                    }
                    used_lanes |= allowed.completion.used_lanes;
                    memory = allowed.memory;
                }
                &Step::Copy { from, to } => memory.copy(from, to),
                Step::Expect(_) => {}
            }
        }
        Some((memory, used_lanes))
    }
}

impl fmt::Display for Blame<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Source => f.write_str(
                "No allowed result of the SPIR-V meets that, so the source or its front end is wrong",
            ),
            Self::Script => {
                f.write_str("The script asks too much: the specifications allow this result")
            }
            Self::Unknown(why) => {
                write!(f, "We cannot tell whether the script or the compiler is wrong: {why}")
            }
        }
    }
}
