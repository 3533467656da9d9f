//! One task, from its first line in the journal to its row.

use super::{
    Attempt,
    attempt::PutOff,
    engine::Engine,
    is_out_of_room, replay,
    target_state::locked,
    watch::{DeviceGone, Unusable},
};
use crate::{
    baseline::{Cases, row_name},
    run_folder::{CASES, Command, Event, Remark, Row, Task, Work},
};
use anyhow::anyhow;
use assay_oracle::{
    case::Case,
    host::files,
    interruption::Interrupted,
    verdict::{Judgement, Verdict},
};
use assay_triage::recognise::{BugPatterns, Fingerprint};
use std::{
    panic::{self, AssertUnwindSafe},
    sync::atomic::Ordering::Relaxed,
    time::Instant,
};

/// So many errors on generated cases mean that the target or the machine is broken.
const MOST_ERRORS_IN_A_ROW: u32 = 25;

const DEADLY: &str = "it was in flight at two deaths of the run, so it may be what takes the machine down, \
    and it was not run again";

impl Engine<'_> {
    /// `Err` ends the run.
    pub fn perform(&self, task: &Task) -> anyhow::Result<()> {
        let mut row = self.blank_row(task);
        // They would swell the journal, and no report needs them.
        let patterns = row.repro_note.as_mut().map(|note| std::mem::take(&mut note.patterns));
        match self.fill(&mut row, &patterns.unwrap_or_default()) {
            Ok(()) => self.states[task.target].errors_in_a_row.store(0, Relaxed),
            Err(error) if is_out_of_room(&error) => return Err(error),
            Err(error) if error.is::<Interrupted>() => {
                self.has_leftovers.store(true, Relaxed);
                return self.folder.journal.append(&Event::Leave(task.clone()));
            }
            Err(error) if error.is::<PutOff>() => {
                locked(&self.states[task.target].pace).put_off(task.clone());
                return self.folder.journal.append(&Event::Leave(task.clone()));
            }
            Err(error) if error.is::<Unusable>() => {
                self.give_up_on(task.target, &error.to_string());
                return self.folder.journal.append(&Event::Leave(task.clone()));
            }
            // The task stays in flight, as at a death.
            Err(error) if error.is::<DeviceGone>() => {
                self.give_up_on(task.target, &DeviceGone.to_string());
                return Ok(());
            }
            Err(error) => self.record_error(&mut row, &error),
        }
        self.journal(row)
    }

    /// Gives a row to each slow case whose turn never came.
    pub(super) fn record_waiting_cases(&self) -> anyhow::Result<()> {
        for task in self.states.iter().flat_map(|state| locked(&state.pace).take_waiting()) {
            let mut row = self.blank_row(&task);
            (row.remark, row.reason) = (Some(Remark::PutOff), Some(PutOff.to_string()));
            if let Some(case) = self.case_alone(&task) {
                self.keep(&mut row, &case)?;
            }
            self.journal(row)?;
        }
        Ok(())
    }

    fn blank_row(&self, task: &Task) -> Row {
        let record = &self.manifest.targets[task.target];
        let (name, repro_note) = match &task.work {
            Work::Case(index) => (self.source.name(&record.info, *index), None),
            Work::Replay(id) => (id.clone(), replay::note(record, id)),
        };
        Row { repro_note, ..Row::new(task.clone(), name, Verdict::Inconclusive) }
    }

    fn journal(&self, mut row: Row) -> anyhow::Result<()> {
        row.at = self.elapsed().as_secs_f32();
        self.progress.rows.fetch_add(u64::from(matches!(row.task.work, Work::Case(_))), Relaxed);
        self.folder.journal.append(&Event::Done(Box::new(row)))
    }

    fn fill(&self, row: &mut Row, patterns: &BugPatterns) -> anyhow::Result<()> {
        let task = row.task.clone();
        if self.manifest.skips.matches(&row_name(self.manifest.label(task.target), &row.name)) {
            (row.verdict, row.remark) = (Verdict::Unsupported, Some(Remark::Skipped));
            row.reason = Some("the skip list names it".to_owned());
            return Ok(());
        }
        let deaths = self.history.suspects.get(&task).copied().unwrap_or_default();
        if deaths.forbid_running() {
            (row.verdict, row.reason) = (Verdict::Crash, Some(DEADLY.to_owned()));
            self.count_new(row, &row.name, DEADLY);
            return self.case_alone(&task).map_or(Ok(()), |case| self.keep(row, &case));
        }
        self.note(&Event::Begin(task.clone()))?;
        let (began, state) = (Instant::now(), &self.states[task.target]);
        let deciding = state.begin_deciding();
        let Attempt { mut judgement, case, detail, mut keep } = self.first_attempt(row)?;
        let _deciding = (judgement.verdict == Verdict::Timeout).then_some(deciding);
        let running = began.elapsed();
        state.has_answered.store(true, Relaxed);
        row.seconds = running.as_secs_f32();
        row.detail = detail;
        self.transcribe(row, &judgement);
        if let Some(case) = &case {
            self.note_taken(&task, case, &judgement);
            let is_early = matches!(task.work, Work::Case(index) if index < Cases::MOST);
            row.fingerprint = is_early.then(|| Fingerprint::of_case(case));
            if row.is_failure() && deaths.forbid_examining() {
                row.notes.push(
                    "the run kept dying while it was reduced, so it is kept as it is".to_owned(),
                );
            } else if row.is_failure() {
                keep |= self.examine(row, case, &judgement, patterns)?;
            }
            if keep || row.is_failure() && row.sightings.is_empty() {
                self.keep(row, case)?;
            }
            if !deaths.forbid_examining() {
                judgement = self.retry(row, case, &judgement)?.unwrap_or(judgement);
            }
        }
        if row.is_red() && (case.is_none() || !row.is_failure()) {
            self.compare_whole(row, &judgement)?;
        }
        if let Work::Case(_) = task.work {
            state.count_coverage(&judgement);
            locked(&state.pace).count(
                running,
                began.elapsed(),
                row.verdict == Verdict::Timeout && row.is_failure(),
            );
        }
        Ok(())
    }

    /// A run that has died once may die with the machine, so its lines are made to outlast that.
    pub(super) fn note(&self, event: &Event) -> anyhow::Result<()> {
        self.folder.journal.append(event)?;
        if self.folder.is_resumed { self.folder.journal.sync() } else { Ok(()) }
    }

    fn case_alone(&self, task: &Task) -> Option<Case> {
        let Work::Case(index) = task.work else { return None };
        self.source.case(&self.manifest.targets[task.target].info, index)
    }

    pub(super) fn transcribe(&self, row: &mut Row, judgement: &Judgement) {
        row.verdict = judgement.verdict;
        (row.outputs, row.float_outputs) = (judgement.outputs, judgement.float_outputs);
        // A night has millions of rows, and nobody reads the notes on generated cases.
        if self.manifest.origin.command == Command::Run {
            row.would_check = judgement.would_check.iter().copied().collect();
            row.notes.extend(judgement.notes.iter().cloned());
            row.executed = judgement.executed;
        }
        row.reason = judgement.reason.clone();
        let required = self.manifest.require.iter().copied();
        row.meets =
            required.filter(|requirement| judgement.checked.contains(requirement)).collect();
    }

    pub(super) fn count_new(&self, row: &Row, id: &str, summary: &str) {
        self.states[row.task.target].is_red.store(true, Relaxed);
        let name = row_name(self.manifest.label(row.task.target), id);
        self.progress.found(&name, summary);
    }

    /// Saves a case that no finding holds.
    pub(super) fn keep(&self, row: &mut Row, case: &Case) -> anyhow::Result<()> {
        const LONGEST_STEM: usize = 200;
        let mut stem = row.name.replace(|character| !files::is_plain(character), "_");
        if let Work::Case(index) = row.task.work
            && (stem != row.name || stem.len() > LONGEST_STEM)
        {
            stem.truncate(LONGEST_STEM);
            stem += &format!("-{index}");
        }
        let folder = format!("{CASES}/{}", self.manifest.label(row.task.target));
        files::create_folder(&self.folder.run.path.join(&folder))?;
        let saved = format!("{folder}/{stem}.case");
        case.save(&self.folder.run.path.join(&saved))?;
        row.saved = Some(saved);
        Ok(())
    }

    fn record_error(&self, row: &mut Row, error: &anyhow::Error) {
        (row.remark, row.reason) = (Some(Remark::Error), Some(format!("{error:#}")));
        let errors = self.states[row.task.target].errors_in_a_row.fetch_add(1, Relaxed) + 1;
        if errors == MOST_ERRORS_IN_A_ROW && self.manifest.origin.command != Command::Run {
            self.give_up_on(
                row.task.target,
                &format!("{errors} cases in a row could not be judged"),
            );
        }
    }
}

/// A bug of ours costs one case, and not the night.
pub(super) fn without_panic<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str);
        let message = message.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Err(anyhow!("this is a bug in spirv-assay; please report it ({message})"))
    })
}
