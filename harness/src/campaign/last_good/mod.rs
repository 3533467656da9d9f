//! Holding a target against its last good build: only what that build does not share is a regression.
//!
//! Each failing case is split in two, value by value ([`split`]). What seems a regression must then
//! stand a [`trial`]. The two sides have a registry each, and are reduced within their [`scope`], so
//! neither can be taken for the other or slide into it.

mod inquiry;
mod scope;
mod split;
mod trial;

use super::{
    target_state::{TargetState, locked},
    watch::Pause,
};
use crate::finding::{Finding, Side};
use assay_oracle::{
    case::Case,
    judge::{JudgeOptions, judge, judge_sampling},
    target::Target,
    verdict::{Failure, Judgement, Symptom},
};
use assay_targets::TargetFactory;
use assay_triage::recognise::{KnownBugs, Scrutiny};
use std::{
    collections::BTreeMap,
    sync::Mutex,
    time::{Duration, Instant},
};

/// In a run with a time limit, old bugs may take this long, and one part in so many of the cases' time.
const ALLOWANCE: (Duration, u32) = (Duration::from_secs(15), 3);

pub struct LastGood {
    pub state: TargetState,
    /// The baseline's bugs, to be believed: the last good build tells what hides behind them.
    trusted: KnownBugs,
    /// The side that has each id.
    owners: Mutex<BTreeMap<String, Side>>,
    began: Instant,
    /// On examining pre-existing failures, by all threads.
    spent: Mutex<Duration>,
}

impl LastGood {
    pub fn new(factory: &TargetFactory, known: &KnownBugs, pause: &Pause) -> Self {
        // An entry is of an old bug, unless its id says otherwise or its repro turns out to.
        let owner = |id: &String| match Side::Regression.has_marked(id) {
            true => (id.clone(), Side::Regression),
            false => (id.clone(), Side::Preexisting),
        };
        Self {
            state: TargetState::new(factory, KnownBugs::default(), pause),
            trusted: KnownBugs { scrutiny: Scrutiny::Trusting, ..known.clone() },
            owners: Mutex::new(known.ids.iter().map(owner).collect()),
            began: Instant::now(),
            spent: Mutex::default(),
        }
    }

    /// Notes a finding that the run has, from this sitting or an earlier one.
    pub fn remember(&self, finding: &Finding) {
        let side = if finding.is_preexisting { Side::Preexisting } else { Side::Regression };
        locked(&self.owners).insert(finding.id.clone(), side);
    }

    fn claim(&self, id: &str, side: Side) -> String {
        let mut owners = locked(&self.owners);
        let own = side.ids(id).find(|id| *owners.entry(id.clone()).or_insert(side) == side);
        own.expect("the ids never run out")
    }

    fn has_time_for_old_bugs(&self) -> bool {
        let threads = rayon::current_num_threads() as u32;
        *locked(&self.spent) <= ALLOWANCE.0 + self.began.elapsed() * threads / ALLOWANCE.1
    }

    /// What it makes of a case that has failed so on the target.
    fn ask(
        &self,
        question: Question,
        case: &Case,
        failed: &Judgement,
    ) -> anyhow::Result<Judgement> {
        self.state.with_connection_to_examine(failed, |target| question.put(case, target))
    }
}

/// How a case is put to either build, so that each has the same chance to show a failure.
#[derive(Clone, Copy)]
struct Question<'a> {
    options: &'a JudgeOptions,
    /// Only a sample of a tool's outputs is validated otherwise.
    validates: bool,
    /// `None` stands for the build's own.
    limit: Option<Duration>,
}

impl<'a> Question<'a> {
    fn about(failed: &Judgement, options: &'a JudgeOptions) -> Self {
        let is_invalid = |failure: &Failure| matches!(failure.symptom, Symptom::InvalidOutput(_));
        Self { options, validates: failed.failures.iter().any(is_invalid), limit: None }
    }

    fn put(self, case: &Case, target: &mut dyn Target) -> anyhow::Result<Judgement> {
        target.set_time_limit(self.limit);
        let judged =
            (if self.validates { judge } else { judge_sampling })(case, target, self.options);
        target.set_time_limit(None);
        judged
    }
}
