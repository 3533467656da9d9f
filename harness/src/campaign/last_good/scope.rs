//! Keeps a reduction on its side: a regression fails here and passes there, and an old bug fails on both.

use super::{
    LastGood, Question,
    split::{Split, fails_beside},
};
use crate::finding::Side;
use assay_oracle::{
    case::Case,
    judge::JudgeOptions,
    verdict::{Judgement, Verdict},
};
use assay_triage::{Scope, Sieve};
use std::time::Duration;

/// How often the last good build is asked about a candidate, if the failure comes and goes.
const ASKS_WHEN_UNSTEADY: u32 = 8;
/// What the reducer counts as a hang.
const HANG: Duration = Duration::from_secs(2);

pub struct OneSide<'a> {
    pub last_good: &'a LastGood,
    pub side: Side,
    pub options: &'a JudgeOptions,
    pub is_unsteady: bool,
}

impl LastGood {
    pub(super) fn ask_of_candidate(
        &self,
        case: &Case,
        failed: &Judgement,
        options: &JudgeOptions,
    ) -> anyhow::Result<Judgement> {
        let limit = (failed.verdict == Verdict::Timeout).then_some(HANG);
        self.ask(Question { limit, ..Question::about(failed, options) }, case, failed)
    }
}

impl Scope for OneSide<'_> {
    fn sieve(&self) -> Box<Sieve<'_>> {
        // At first the old build may fail elsewhere in the case. Once it has passed, it must go on passing.
        let mut must_pass = false;
        Box::new(move |case, judgement| {
            let (mut split, mut passes) = (Split::of(&judgement), true);
            for _ in 0..if self.is_unsteady { ASKS_WHEN_UNSTEADY } else { 1 } {
                let old = self.last_good.ask_of_candidate(case, &judgement, self.options)?;
                passes &= old.verdict == Verdict::Pass;
                split.share_with(&old);
                split.share_if(|_, failure| self.is_unsteady && fails_beside(failure, &old));
                if split.unshared.is_empty() {
                    break;
                }
            }
            // Several checks are a batch of candidates, each of which is then tried alone.
            if self.side == Side::Regression && case.checks.len() <= 1 {
                split.share_if(|_, _| must_pass && !passes);
                must_pass |= passes;
            }
            Ok(split.narrow(judgement, self.side))
        })
    }

    fn id_for(&self, id: &str) -> String {
        self.last_good.claim(id, self.side)
    }
}
