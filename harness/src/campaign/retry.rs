//! Running a generated case again without what a tool refused, so that a refusal costs no case.

use super::{engine::Engine, pace::BRIEF_TIME_LIMIT, target_state::locked, task::without_panic};
use crate::run_folder::{Row, Task, Work};
use assay_oracle::{
    case::Case,
    interruption::Interrupted,
    judge::judge_sampling,
    target::{Role, Target},
    verdict::{Judgement, Verdict},
};
use assay_triage::{recognise::BugPatterns, refusal};
use std::sync::atomic::Ordering::Relaxed;

/// How many other cases are drawn for one of which the tool takes nothing. With half of all cases
/// refused, this leaves one in a hundred.
const MOST_SPARES: u32 = 6;

impl Engine<'_> {
    pub(super) fn retries_refusals(&self, task: &Task) -> bool {
        let role = self.manifest.targets[task.target].info.behaviour.role;
        role == Role::Tool && self.is_generated(task)
    }

    pub(super) fn note_taken(&self, task: &Task, case: &Case, judgement: &Judgement) {
        if !judgement.translation.is_empty() && self.is_generated(task) {
            locked(&self.states[task.target].taken).extend(refusal::opcodes(case));
        }
    }

    /// The row keeps its sightings of the refusal, and takes the verdict of the second run, whose
    /// judgement is given. `None` leaves the row as it was.
    pub(super) fn retry(
        &self,
        row: &mut Row,
        case: &Case,
        judgement: &Judgement,
    ) -> anyhow::Result<Option<Judgement>> {
        // A refusal that has no id can only be told by its row.
        let is_told = match row.verdict {
            Verdict::Rejected => !row.sightings.is_empty() && row.saved.is_none(),
            verdict => verdict == Verdict::Unsupported,
        };
        if !(is_told && row.remark.is_none() && self.retries_refusals(&row.task)) || self.is_over()
        {
            return Ok(None);
        }
        let (second, judgement) = match self.second_row(row, case, judgement) {
            Ok(Some(second)) => second,
            Ok(None) => return Ok(None),
            Err(error) if error.is::<Interrupted>() && !self.is_halting.load(Relaxed) => {
                return Ok(None);
            }
            Err(error) => return Err(error),
        };
        let first = std::mem::replace(row, second);
        row.sightings.extend(first.sightings);
        row.sightings.sort();
        row.sightings.dedup();
        row.past = if row.is_failure() { row.past } else { first.past };
        // A snapshot knows the case as it was drawn, and must not think that it passed.
        row.fingerprint = first.fingerprint.filter(|_| !first.imprints.is_empty());
        row.imprints = first.imprints;
        (row.seconds, row.is_retried) = (first.seconds, true);
        Ok(Some(judgement))
    }

    fn second_row(
        &self,
        first: &Row,
        case: &Case,
        judgement: &Judgement,
    ) -> anyhow::Result<Option<(Row, Judgement)>> {
        let found = self.states[first.task.target].with_connection(|tool| {
            tool.set_time_limit(Some(BRIEF_TIME_LIMIT));
            let found = without_panic(|| self.second_case(&first.task, case, judgement, tool));
            tool.set_time_limit(None);
            found
        })?;
        let Some((case, judgement)) = found else { return Ok(None) };
        self.note_taken(&first.task, &case, &judgement);
        let mut row = Row::new(first.task.clone(), first.name.clone(), judgement.verdict);
        self.transcribe(&mut row, &judgement);
        if row.is_failure() {
            let must_keep = self.examine(&mut row, &case, &judgement, &BugPatterns::default())?;
            // The refusal's id must not stand for a failure that has none.
            if row.sightings.is_empty() && row.remark.is_none() {
                return Ok(None);
            } else if must_keep || row.sightings.is_empty() {
                self.keep(&mut row, &case)?;
            }
        }
        Ok(Some((row, judgement)))
    }

    fn second_case(
        &self,
        task: &Task,
        case: &Case,
        judgement: &Judgement,
        tool: &mut dyn Target,
    ) -> anyhow::Result<Option<(Case, Judgement)>> {
        let Work::Case(index) = task.work else { return Ok(None) };
        // Then it is we who cannot read what the tool wrote.
        if judgement.verdict == Verdict::Unsupported && !judgement.translation.is_empty() {
            return Ok(None);
        }
        for number in 0..=MOST_SPARES {
            let candidate = match number {
                0 => refusal::part_taken(tool, case, judgement, &self.options)?,
                _ => match self.source.spare(tool.info(), index, number) {
                    Some(spare) if refusal::takes(tool, &spare)? => Some(spare),
                    _ => None,
                },
            };
            let Some(mut candidate) = candidate else { continue };
            candidate.name = format!("{}-retried", case.name);
            let judgement = judge_sampling(&candidate, tool, &self.options)?;
            match judgement.verdict {
                Verdict::Pass | Verdict::Mismatch | Verdict::Crash => {
                    return Ok(Some((candidate, judgement)));
                }
                // A hang needs its full time and a second try, and other cases will show it.
                Verdict::Timeout => break,
                _ => {}
            }
        }
        Ok(None)
    }
}
