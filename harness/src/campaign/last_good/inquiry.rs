//! The way of a failing case in a run that has a last good build.

use super::{LastGood, Question, scope::OneSide, split::Split, trial::Trial};
use crate::{
    baseline::FIXED,
    campaign::{
        engine::Engine, pace::BRIEF_TIME_LIMIT, resets::ResetsSpent, target_state::locked,
        task::without_panic,
    },
    finding::{Finding, Side},
    run_folder::{Past, Row, Task, Work},
};
use assay_oracle::{
    case::Case,
    interruption::Interrupted,
    target::Target,
    verdict::{Judgement, Verdict},
};
use assay_triage::{
    Examination, Untold,
    recognise::Prior,
    reduce::{Slow, Stop},
};
use std::time::{Duration, Instant};

/// How many parts that a crash hid are looked at in one case.
const MOST_PARTS: usize = 3;
/// How often the last good build is given a file that cannot be taken apart.
const ASKS_OF_A_FILE: usize = 4;
/// The least time that the last good build has for a case on which the target hangs.
const LEAST_TIME: Duration = Duration::from_secs(2);

/// What the failures of one case have come to.
#[derive(Default)]
struct Account {
    examination: Examination<Finding>,
    has_regression: bool,
    has_shared: bool,
    has_rare: bool,
    /// A pre-existing failure has no id.
    has_unreduced: bool,
}

impl Engine<'_> {
    /// Sets the row's past, unless all its failures are too rare to have one. Gives too whether some
    /// failure is in no finding, so that the case must be kept.
    pub(in crate::campaign) fn inquire_against(
        &self,
        last_good: &LastGood,
        row: &mut Row,
        whole: (&Case, &Judgement),
        stop: &Stop,
        prior: Prior,
    ) -> anyhow::Result<(Examination<Finding>, bool)> {
        let mut account = Account::default();
        self.inquire_of_sides(last_good, row, whole, stop, prior, &mut account)?;
        // The indices of failures mean nothing in a part.
        let (ids, slow) = (account.examination.ids.clone(), account.examination.slow.take());
        for _ in 0..MOST_PARTS {
            let Some((part, judgement)) = account.examination.behind.pop() else { break };
            let prior = Prior { repro_of: None, changes: &[], ..prior };
            self.inquire_of_sides(last_good, row, (&part, &judgement), stop, prior, &mut account)?;
        }
        let Account { mut examination, has_regression, has_shared, has_rare, has_unreduced } =
            account;
        (examination.ids, examination.slow) = (ids, slow);
        row.past = match (has_regression, has_shared) {
            (true, true) => Some(Past::PartlyShared),
            (true, false) => Some(Past::NotShared),
            (false, true) => Some(Past::Shared),
            (false, false) => None,
        };
        if has_unreduced && !has_regression {
            examination.untold = Some(Untold::NoTime);
        }
        Ok((examination, has_rare || has_unreduced))
    }

    fn inquire_of_sides(
        &self,
        last_good: &LastGood,
        row: &mut Row,
        (case, judgement): (&Case, &Judgement),
        stop: &Stop,
        prior: Prior,
        account: &mut Account,
    ) -> anyhow::Result<()> {
        let Trial { mut split, is_unsteady, has_rare, .. } =
            self.compare(last_good, row, case, judgement, stop)?;
        // A repro that is known to fail seldom still vouches for its entry.
        if has_rare && prior.repro_of.is_some() && split.unshared.is_empty() {
            split.shared = Split::of(judgement).unshared;
        }
        account.has_rare |= has_rare;
        for side in [Side::Regression, Side::Preexisting] {
            let failures = split.side(side);
            if failures.is_empty() {
                continue;
            }
            let (judgement, began) = (split.narrow(judgement.clone(), side), Instant::now());
            let scope = OneSide { last_good, side, options: &self.options, is_unsteady };
            let changes =
                failures.iter().filter_map(|&(index, _)| prior.changes.get(index).cloned());
            let changes: Vec<_> = changes.collect();
            // An entry, or the other side, may have taken the id of a repro that was fixed.
            let relapse = prior.repro_of.filter(|_| row.name.starts_with(FIXED));
            let relapse = relapse.map(|(id, patterns)| (last_good.claim(id, side), patterns));
            let repro_of =
                relapse.as_ref().map(|(id, patterns)| (&**id, *patterns)).or(prior.repro_of);
            let prior = Prior { scope: Some(&scope), changes: &changes, repro_of, ..prior };
            let mut found = if side == Side::Regression {
                // An entry's id goes to a regression only if its repro shows nothing older.
                let repro_of = prior.repro_of.filter(|_| split.shared.is_empty());
                let prior = Prior { repro_of, changes: &[], ..prior };
                let found = self.inquire(&self.registry, row, case, &judgement, stop, prior)?;
                account.examination.untold = account.examination.untold.or(found.untold);
                // What is only slow is no regression.
                account.has_regression |= found.slow.is_none();
                found
            } else {
                let has_time = !self.is_timed()
                    || matches!(row.task.work, Work::Replay(_))
                    || last_good.has_time_for_old_bugs();
                let deadline = if has_time { stop.deadline } else { Some(began) };
                let stop = Stop { deadline, keep_unfinished: false, ..*stop };
                let prior = Prior { known: Some(&last_good.trusted), ..prior };
                let mut found =
                    self.inquire(&self.preexisting, row, case, &judgement, &stop, prior)?;
                if has_time {
                    *locked(&last_good.spent) += began.elapsed();
                }
                account.has_shared = true;
                // Hang or not, the last good build has it too.
                let untested = found.slow.take_if(|slow| matches!(slow, Slow::Untested));
                account.has_unreduced |= found.untold.is_some() || untested.is_some();
                found
            };
            found.new.iter().for_each(|finding| last_good.remember(finding));
            let all = &mut account.examination;
            all.sightings.append(&mut found.sightings);
            all.new.append(&mut found.new);
            all.behind.append(&mut found.behind);
            all.slow = all.slow.take().or(found.slow);
            for (place, ids) in found.ids {
                let index = failures.get(place).map_or(0, |&(index, _)| index);
                all.ids.entry(index).or_default().extend(ids);
            }
        }
        Ok(())
    }

    /// What could not be put to the last good build before the end stays unshared.
    fn compare<'a>(
        &'a self,
        last_good: &'a LastGood,
        row: &Row,
        case: &'a Case,
        judgement: &'a Judgement,
        stop: &Stop,
    ) -> anyhow::Result<Trial<'a>> {
        let target = &self.states[row.task.target];
        let mut trial = Trial {
            target,
            last_good,
            question: Question::about(judgement, &self.options),
            case,
            judgement,
            split: Split::of(judgement),
            is_unsteady: false,
            has_rare: false,
        };
        // The verdict rests on this, so it may go on after the time is up.
        let _deciding = target.begin_deciding();
        let held = without_panic(|| self.hold(&mut trial, row, &Stop { deadline: None, ..*stop }));
        match held {
            Err(error) if error.is::<ResetsSpent>() => Ok(trial),
            Err(error)
                if error.is::<Interrupted>() && !stop.is_interrupted() && self.is_timed() =>
            {
                Ok(trial)
            }
            held => held.map(|()| trial),
        }
    }

    fn hold(&self, trial: &mut Trial, row: &Row, stop: &Stop) -> anyhow::Result<()> {
        let (last_good, case, judgement) = (trial.last_good, trial.case, trial.judgement);
        let hangs = judgement.verdict == Verdict::Timeout;
        // The row's time is that of two tries. A build that needs half the limit was no better.
        let half_the_limit = Duration::try_from_secs_f32(row.seconds / 4.0).unwrap_or_default();
        let limit = hangs.then_some(half_the_limit.max(LEAST_TIME));
        let question = Question { limit, ..trial.question };
        let ask = || last_good.ask(question, case, judgement);
        let old =
            ask().or_else(|error| if error.is::<Interrupted>() { Err(error) } else { ask() })?;
        trial.split.share_with(&old);
        if trial.split.unshared.is_empty() {
            return Ok(());
        }
        let info = trial.target.factory.info();
        let rest = trial.split.narrow(judgement.clone(), Side::Regression);
        // One more sighting of a regression that has stood its trial changes no verdict.
        if self.registry.explains(case, &rest, info) {
            return Ok(());
        }
        trial.uncover(&old, stop)?;
        if trial.split.unshared.is_empty() {
            Ok(())
        } else if hangs || judgement.device_lost {
            trial.repeat_on_last_good(ask)
        } else {
            trial.repeat(&old)
        }
    }

    /// Whether a case that overran the brief time limit does so on the last good build too.
    pub(in crate::campaign) fn is_slow_on_last_good(&self, task: &Task, case: &Case) -> bool {
        let Some(last_good) = &self.states[task.target].last_good else { return false };
        let limit = Some(BRIEF_TIME_LIMIT / 2);
        let question = Question { options: &self.options, validates: false, limit };
        let answer = last_good.state.with_connection(|target| question.put(case, target));
        answer.is_ok_and(|answer| answer.verdict == Verdict::Timeout)
    }

    /// For a file that fails and gives no finding: it is too large, or its own expectation is unmet.
    pub(in crate::campaign) fn compare_whole(
        &self,
        row: &mut Row,
        judgement: &Judgement,
    ) -> anyhow::Result<()> {
        let (Some(last_good), &Work::Case(index)) =
            (&self.states[row.task.target].last_good, &row.task.work)
        else {
            return Ok(());
        };
        let (mut split, mut breaches) = (Split::of(judgement), Vec::new());
        row.past = Some(Past::NotShared);
        for _ in 0..ASKS_OF_A_FILE {
            let attempt =
                |target: &mut dyn Target| self.source.attempt(index, target, &self.options);
            let old = last_good.state.with_connection(attempt)?.judgement;
            split.share_with(&old);
            breaches.extend(old.breach);
            // A breach names the value, which need not be the same in two runs.
            let is_alike = |breach: &String| {
                judgement.breach.as_ref() == Some(breach) || *breach != breaches[0]
            };
            if split.unshared.is_empty()
                && (judgement.verdict != Verdict::Unmet || breaches.iter().any(is_alike))
            {
                row.past = Some(Past::Shared);
                break;
            }
        }
        Ok(())
    }
}
