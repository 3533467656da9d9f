//! Running one task on its target, and giving it the time and the tries that it deserves.

use super::{
    Attempt, engine::Engine, pace::BRIEF_TIME_LIMIT, replay, target_state::locked,
    task::without_panic, watch::DeviceGone,
};
use crate::run_folder::{Command, Remark, Row, Task, Work};
use assay_oracle::{interruption::Interrupted, verdict::Verdict};
use assay_triage::{Registry, recognise::Fingerprint};
use std::{
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

/// A slow case that must wait for its full time.
#[derive(Debug, thiserror::Error)]
#[error("it was slow, and the run ended before it got its full time")]
pub struct PutOff;

impl Engine<'_> {
    /// The error is [`PutOff`] for a case that may hang, and that has no time now to show it.
    pub(super) fn first_attempt(&self, row: &mut Row) -> anyhow::Result<Attempt> {
        let task = row.task.clone();
        let is_its_turn = locked(&self.states[task.target].pace).is_turn_of(&task);
        if !is_its_turn && let Some(attempt) = self.attempt_briefly(&task)? {
            return Ok(attempt);
        }
        let began = Instant::now();
        self.attempt_twice(row).map_err(|error| {
            let is_slow = is_its_turn || began.elapsed() >= BRIEF_TIME_LIMIT;
            let was_cut_short = error.is::<Interrupted>() && self.is_out_of_time();
            if is_slow && was_cut_short { PutOff.into() } else { error }
        })
    }

    /// A timeout or an error may be the machine's doing. If a second try has neither, it was a flake.
    fn attempt_twice(&self, row: &mut Row) -> anyhow::Result<Attempt> {
        let first = self.attempt(&row.task, None);
        // Once the time is up, the long try of a reduction stands for the second.
        let is_tried_later = self.manifest.reduce && self.is_late();
        let deserves_another = match &first {
            Ok(attempt) => attempt.judgement.verdict == Verdict::Timeout && !is_tried_later,
            Err(error) => !error.is::<Interrupted>() && !error.is::<DeviceGone>(),
        };
        if !deserves_another {
            return first;
        }
        match (first, self.attempt(&row.task, None)) {
            (first, Ok(second)) if !second.judgement.verdict.is_finding() => {
                row.remark = Some(Remark::Flake);
                row.notes.extend(
                    first.as_ref().err().map(|error| format!("the first try failed: {error:#}")),
                );
                first.map(|timed_out| Attempt { keep: true, ..timed_out }).or(Ok(second))
            }
            (Ok(first), Err(error)) if error.is::<Interrupted>() && self.is_late() => Ok(first),
            (_, second) => second,
        }
    }

    pub(super) fn is_generated(&self, task: &Task) -> bool {
        self.manifest.origin.command == Command::Fuzz && matches!(task.work, Work::Case(_))
    }

    /// Telling a slow compile from a hang takes minutes, in which a thousand other cases could run.
    pub(super) fn is_hurried(&self, task: &Task) -> bool {
        let state = &self.states[task.target];
        self.is_generated(task)
            && self.is_timed()
            && !state.factory.has_timeout()
            && state.is_red.load(Relaxed)
            && locked(&state.pace).is_hurried()
    }

    /// A known hang would cost twice the time limit at each sighting, so a generated case is first
    /// given less, as is a hurried one. `None` if that settles nothing.
    fn attempt_briefly(&self, task: &Task) -> Result<Option<Attempt>, PutOff> {
        let (record, is_hurried) = (&self.manifest.targets[task.target], self.is_hurried(task));
        let registries = [&self.registry, &self.preexisting];
        let knows_a_hang = self.is_generated(task)
            && registries.iter().any(|registry| registry.knows_a_hang(&record.info.label));
        if !is_hurried && !knows_a_hang {
            return Ok(None);
        }
        let Ok(attempt) = self.attempt(task, Some(BRIEF_TIME_LIMIT)) else { return Ok(None) };
        let is_known = |case| {
            let has_passed =
                record.earlier_failures(Fingerprint::of_case(case)).is_some_and(<[_]>::is_empty);
            let explains =
                |registry: &Registry<_>| registry.explains(case, &attempt.judgement, &record.info);
            // A case that is only slow must not pass for a regression.
            !has_passed
                && (explains(&self.registry)
                    || explains(&self.preexisting) && self.is_slow_on_last_good(task, case))
        };
        if attempt.judgement.verdict != Verdict::Timeout
            || attempt.case.as_ref().is_some_and(is_known)
        {
            return Ok(Some(attempt));
        }
        if is_hurried { Err(PutOff) } else { Ok(None) }
    }

    /// No limit stands for the target's own.
    fn attempt(&self, task: &Task, limit: Option<Duration>) -> anyhow::Result<Attempt> {
        self.states[task.target].with_connection(|target| {
            target.set_time_limit(limit);
            let attempt = without_panic(|| match &task.work {
                Work::Case(index) => self.source.attempt(*index, target, &self.options),
                Work::Replay(id) => {
                    replay::attempt(&self.manifest.targets[task.target], id, target, &self.options)
                }
            });
            target.set_time_limit(None);
            attempt
        })
    }
}
