//! Makes sure that what seems a regression is one, and not chance or a failure that the old build hid.

use super::{
    LastGood, Question,
    split::{Split, fails_beside, had_its_say},
};
use crate::campaign::target_state::TargetState;
use anyhow::bail;
use assay_oracle::{
    case::Case,
    goal::Goal,
    target::{Role, Target},
    verdict::{Failure, Judgement},
};
use assay_triage::{
    FailingCase,
    recognise::Imprint,
    reduce::{Stop, reduce},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

/// The builds take turns until the target has failed so often, and the old build never. At one rate
/// on both, that happens less than once in 60,000 times.
const FAILURES_FOR_PROOF: u32 = 16;
const MOST_ROUNDS: u32 = 64;
/// Fewer failures than that are as good a proof if the old build passes many times as many runs.
const FEWEST_FAILURES: u32 = 5;
const FURTHER_RUNS_FOR_EACH_ROUND: u32 = 8;
/// A slow case gets only a few rounds after this time.
const LONGEST_TRIAL: Duration = Duration::from_secs(20);
const FEWEST_ROUNDS: u32 = 3;

pub struct Trial<'a> {
    pub target: &'a TargetState,
    pub last_good: &'a LastGood,
    pub question: Question<'a>,
    pub case: &'a Case,
    pub judgement: &'a Judgement,
    pub split: Split,
    /// Some run of the case on one build differed from another on the same build.
    pub is_unsteady: bool,
    /// A failure was left out of the split, since neither build shows it often enough to tell.
    pub has_rare: bool,
}

impl Trial<'_> {
    /// Runs the case on both builds in turn, each on a new connection. `first` is the old build's first answer.
    pub fn repeat(&mut self, first: &Judgement) -> anyhow::Result<()> {
        let mut new = self.target.factory.connect()?;
        let mut old = self.last_good.state.factory.connect()?;
        let (began, mut rounds) = (Instant::now(), 0);
        let mut failures: BTreeMap<usize, u32> =
            self.split.unshared.iter().map(|&(index, _)| (index, 0)).collect();
        let mut answers = vec![first.clone()];
        let has_time = |rounds| rounds < FEWEST_ROUNDS || began.elapsed() < LONGEST_TRIAL;
        while rounds < MOST_ROUNDS
            && has_time(rounds)
            && self.split.unshared.iter().any(|(index, _)| failures[index] < FAILURES_FOR_PROOF)
        {
            rounds += 1;
            let again = self.question.put(self.case, &mut *new)?;
            self.is_unsteady |= differ(&again, self.judgement);
            for (index, failure) in &self.split.unshared {
                *failures.entry(*index).or_default() += u32::from(fails_beside(failure, &again));
            }
            self.hear(&mut *old, &mut answers)?;
        }
        let is_proven = |index: &usize| failures[index] >= FAILURES_FOR_PROOF.min(rounds);
        let is_rare = |index: &usize| !is_proven(index) && failures[index] < FEWEST_FAILURES;
        for _ in 0..rounds * FURTHER_RUNS_FOR_EACH_ROUND {
            if self.split.unshared.iter().all(|(index, _)| is_proven(index) || is_rare(index)) {
                break;
            }
            self.hear(&mut *old, &mut answers)?;
        }
        self.has_rare = self.split.unshared.iter().any(|(index, _)| is_rare(index));
        self.split.unshared.retain(|(index, _)| !is_rare(index));
        Ok(())
    }

    /// For a hang or a lost device, which costs the target too much to repeat. A pass is cheap.
    pub fn repeat_on_last_good(
        &mut self,
        ask: impl Fn() -> anyhow::Result<Judgement>,
    ) -> anyhow::Result<()> {
        let began = Instant::now();
        for _ in 0..MOST_ROUNDS {
            self.split.share_with(&ask()?);
            if self.split.unshared.is_empty() || began.elapsed() > LONGEST_TRIAL {
                break;
            }
        }
        Ok(())
    }

    /// Asks the old build once more. `answers` are its first and its latest.
    fn hear(&mut self, old: &mut dyn Target, answers: &mut Vec<Judgement>) -> anyhow::Result<()> {
        let answer = self.question.put(self.case, old)?;
        self.is_unsteady |= differ(&answer, &answers[0]);
        self.split.share_with(&answer);
        answers.truncate(1);
        answers.push(answer);
        // Where a race picks the values that go wrong, only whole checks can be compared.
        let fails_there = |failure: &Failure| answers.iter().any(|it| fails_beside(failure, it));
        self.split.share_if(|_, failure| self.is_unsteady && fails_there(failure));
        Ok(())
    }

    /// The old build may have crashed on another check, or lacked a feature of one. So each failure
    /// on which it had no say is cut down until it has.
    pub fn uncover(&mut self, old: &Judgement, stop: &Stop) -> anyhow::Result<()> {
        let info = self.last_good.state.factory.info();
        if info.features(self.case.environment).is_none() {
            return Ok(());
        }
        // A tool's output is run in several ways, but only until one gives a wrong value.
        let may_be_hidden = |failure: &Failure| {
            !had_its_say(failure, old)
                || info.behaviour.role == Role::Tool
                    && !old.failures.is_empty()
                    && failure.check.is_some()
                    && !fails_beside(failure, old)
        };
        let mut shared = BTreeSet::new();
        for (index, _) in self.split.unshared.iter().filter(|(_, failure)| may_be_hidden(failure)) {
            if self.is_shared_by_a_part(*index, stop)? {
                shared.insert(*index);
            }
        }
        self.split.share_if(|index, _| shared.contains(&index));
        Ok(())
    }

    fn is_shared_by_a_part(&self, failure: usize, stop: &Stop) -> anyhow::Result<bool> {
        let (case, judgement) = (self.case.clone(), self.judgement.clone());
        let start = FailingCase { case, judgement, failure, example: 0 };
        let (options, mut is_start, mut is_shared) = (self.question.options, true, false);
        let mut predicate = |goal: &Goal, case: &Case, judgement: Judgement| {
            let is_part = !std::mem::take(&mut is_start);
            let failing = FailingCase::find(goal, case, judgement);
            let Some(part) = failing.as_ref().filter(|_| is_part && case.checks.len() <= 1) else {
                return Ok(failing);
            };
            let old = self.last_good.ask_of_candidate(case, &part.judgement, options)?;
            let mut split = Split::of(&part.judgement);
            split.share_with(&old);
            is_shared = split.unshared.iter().all(|&(index, _)| index != part.failure);
            // Further steps would change the types of a wrong value, and with them what it needs.
            let lacks_a_feature = goal.is_in_values() && old.failures.is_empty();
            if is_shared || had_its_say(part.failure(), &old) || lacks_a_feature {
                bail!("the last good build has had its say");
            }
            Ok(failing)
        };
        self.target.with_connection_to_examine(self.judgement, |target| {
            reduce(&start, target, &mut predicate, options, stop).map(drop)
        })?;
        Ok(is_shared)
    }
}

fn differ(one: &Judgement, other: &Judgement) -> bool {
    Imprint::all_of(one) != Imprint::all_of(other)
}
