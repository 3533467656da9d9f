//! One task, from its first line in the journal to its row.

use super::{
    Attempt,
    engine::Engine,
    is_out_of_room,
    pace::BRIEF_TIME_LIMIT,
    replay,
    station::locked,
    watch::{DeviceGone, Unusable},
};
use crate::{
    baseline::row_name,
    case::Case,
    files,
    reduce::Stop,
    report::Standing,
    run_folder::{CASES, Command, Event, Remark, Row, Task, Work},
    target::Interrupted,
    verdict::{Judgement, Verdict},
};
use anyhow::anyhow;
use std::{
    panic::{self, AssertUnwindSafe},
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

/// So many errors on generated cases mean that the target or the machine is broken.
const MOST_ERRORS_IN_A_ROW: u32 = 25;

const DROPPED: &str =
    "it was slow, and the run had no time to spare for it: --timeout makes every case wait";
const SLOW: &str = "it ran past the time limit, but is only slow: it ends if it is given longer";
const DEADLY: &str = "it was in flight at two deaths of the run, so it may be what takes the machine down, \
    and it was not run again";

impl Engine<'_> {
    /// `Err` ends the run.
    pub fn perform(&self, task: &Task) -> anyhow::Result<()> {
        let record = &self.manifest.targets[task.target];
        let name = match &task.work {
            Work::Case(index) => self.source.name(&record.info, *index),
            Work::Replay(id) => id.clone(),
        };
        let mut row = Row::new(task.clone(), name, Verdict::Inconclusive);
        if let Work::Replay(id) = &task.work {
            row.repro_note = replay::note(record, id);
        }
        match self.fill(&mut row) {
            Ok(()) => self.stations[task.target].errors_in_a_row.store(0, Relaxed),
            Err(error) if is_out_of_room(&error) => return Err(error),
            Err(error) if error.is::<Interrupted>() => {
                self.has_leftovers.store(true, Relaxed);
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
        row.at = self.elapsed().as_secs_f32();
        self.progress.rows.fetch_add(u64::from(matches!(task.work, Work::Case(_))), Relaxed);
        self.folder.journal.append(&Event::Done(Box::new(row)))
    }

    fn fill(&self, row: &mut Row) -> anyhow::Result<()> {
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
        let began = Instant::now();
        let is_hurried = self.is_hurried(&task);
        let brief = self.attempt_briefly(&task, is_hurried);
        let Attempt { judgement, case, detail, keep } =
            brief.map_or_else(|| self.attempt_twice(row), Ok)?;
        let running = began.elapsed();
        row.seconds = running.as_secs_f32();
        row.detail = detail;
        self.transcribe(row, &judgement);
        if let Some(case) = &case {
            if row.is_failure() && deaths.forbid_examining() {
                row.notes.push(
                    "the run kept dying while it was reduced, so it is kept as it is".to_owned(),
                );
            } else if row.is_failure() {
                self.examine(row, case, &judgement)?;
                self.recall_patterns(row)?;
            }
            let is_in_no_finding = row.is_failure() && row.sightings.is_empty();
            if keep || is_in_no_finding && !self.has_enough_findings() {
                self.keep(row, case)?;
            }
        }
        if let Work::Case(_) = task.work {
            let station = &self.stations[task.target];
            station.count_coverage(&judgement);
            locked(&station.pace).count(running, began.elapsed(), is_hurried);
        }
        Ok(())
    }

    /// A run that has died once may die with the machine, so its lines are made to outlast that.
    fn note(&self, event: &Event) -> anyhow::Result<()> {
        self.folder.journal.append(event)?;
        if self.folder.is_resumed { self.folder.journal.sync() } else { Ok(()) }
    }

    /// A timeout or an error may be the machine's doing. If a second try has neither, it was a flake.
    fn attempt_twice(&self, row: &mut Row) -> anyhow::Result<Attempt> {
        let first = self.attempt(&row.task, None);
        let deserves_another = match &first {
            Ok(attempt) => attempt.judgement.verdict == Verdict::Timeout,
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
                first.or(Ok(second))
            }
            (Ok(first), Err(error)) if error.is::<Interrupted>() && self.is_late() => Ok(first),
            (_, second) => second,
        }
    }

    fn is_generated(&self, task: &Task) -> bool {
        self.manifest.origin.command == Command::Fuzz && matches!(task.work, Work::Case(_))
    }

    /// Telling a slow compile from a hang takes minutes, in which a thousand other cases could run.
    fn is_hurried(&self, task: &Task) -> bool {
        let station = &self.stations[task.target];
        self.is_generated(task)
            && self.manifest.targets[task.target].cases.is_none()
            && !station.factory.has_timeout()
            && self.registry.has_finding_of(self.manifest.label(task.target))
            && locked(&station.pace).is_hurried()
    }

    /// A known hang would cost twice the time limit at each sighting, so a generated case is first
    /// given less, as is a hurried one. `None` if that settles nothing.
    fn attempt_briefly(&self, task: &Task, is_hurried: bool) -> Option<Attempt> {
        let target = &self.manifest.targets[task.target].info;
        let knows_a_hang = self.is_generated(task) && self.registry.knows_a_hang(&target.label);
        if !is_hurried && !knows_a_hang {
            return None;
        }
        let mut attempt = self.attempt(task, Some(BRIEF_TIME_LIMIT)).ok()?;
        let is_known = |case| self.registry.explains(case, &attempt.judgement, target);
        if attempt.judgement.verdict != Verdict::Timeout
            || attempt.case.as_ref().is_some_and(is_known)
        {
            return Some(attempt);
        }
        attempt.judgement.verdict = Verdict::Inconclusive;
        attempt.judgement.reason = Some(DROPPED.to_owned());
        is_hurried.then_some(attempt)
    }

    /// No limit stands for the target's own.
    fn attempt(&self, task: &Task, limit: Option<Duration>) -> anyhow::Result<Attempt> {
        self.stations[task.target].with_connection(|target| {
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

    fn case_alone(&self, task: &Task) -> Option<Case> {
        let Work::Case(index) = task.work else { return None };
        self.source.case(&self.manifest.targets[task.target].info, index)
    }

    fn transcribe(&self, row: &mut Row, judgement: &Judgement) {
        row.verdict = judgement.verdict;
        (row.outputs, row.float_outputs) = (judgement.outputs, judgement.float_outputs);
        // A night has millions of rows, and nobody reads the notes on generated cases.
        if self.manifest.origin.command == Command::Run {
            row.notes.extend(judgement.notes.iter().cloned());
        }
        row.reason = judgement.reason.clone();
        let required = self.manifest.require.iter().copied();
        row.meets =
            required.filter(|requirement| judgement.checked.contains(requirement)).collect();
    }

    fn examine(&self, row: &mut Row, case: &Case, judgement: &Judgement) -> anyhow::Result<()> {
        let target = row.task.target;
        self.note(&Event::Examine(row.task.clone()))?;
        // A list of cases is resumed to the very same ids, and so keeps no half-reduced finding.
        // A single case has nothing else to show for its time.
        let keep_unfinished = self.manifest.targets[target].cases.is_none_or(|cases| cases == 1);
        let stop = Stop { deadline: self.deadline, interrupt: &self.is_halting, keep_unfinished };
        self.progress.examining.fetch_add(1, Relaxed);
        let examined = self.stations[target].with_connection_to_examine(judgement, |target| {
            without_panic(|| self.registry.examine(case, judgement, target, &stop))
        });
        self.progress.examining.fetch_sub(1, Relaxed);
        let is_unfinished = match examined {
            Ok(examination) => {
                for finding in &examination.new {
                    if Standing::of_finding(self.manifest, finding) == Standing::New {
                        self.count_new(row, &finding.id, &finding.summary);
                    }
                }
                row.sightings = examination.sightings;
                if examination.is_slow {
                    (row.verdict, row.reason) = (Verdict::Inconclusive, Some(SLOW.to_owned()));
                }
                examination.unfinished
            }
            Err(error) if error.is::<Interrupted>() => true,
            Err(error) if error.is::<DeviceGone>() => {
                self.give_up_on(target, &DeviceGone.to_string());
                row.notes.push("the device was lost before it could be reduced".to_owned());
                false
            }
            Err(error) => return Err(error),
        };
        if is_unfinished && stop.is_interrupted() && !keep_unfinished {
            return Err(Interrupted.into());
        }
        row.remark = is_unfinished.then_some(Remark::Unfinished);
        Ok(())
    }

    /// Once a baseline's repro has failed again, whatever was put down to its bug before still is.
    fn recall_patterns(&self, row: &mut Row) -> anyhow::Result<()> {
        let patterns = row.repro_note.as_mut().map(|note| note.patterns.take());
        let ids = row.ids();
        let id = ids.get(row.name.as_str()).or(ids.first());
        match (id, patterns.and_then(|patterns| serde_json::from_value(patterns).ok())) {
            (Some(id), Some(patterns)) => {
                self.registry.teach(self.manifest.label(row.task.target), id, patterns)
            }
            _ => Ok(()),
        }
    }

    fn count_new(&self, row: &Row, id: &str, summary: &str) {
        self.progress.findings.fetch_add(1, Relaxed);
        let name = row_name(self.manifest.label(row.task.target), id);
        self.progress
            .announce(&format!("found {name}: {}", summary.lines().next().unwrap_or_default()));
    }

    /// Saves a case that no finding holds.
    fn keep(&self, row: &mut Row, case: &Case) -> anyhow::Result<()> {
        const LONGEST_STEM: usize = 200;
        let is_plain =
            |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
        let mut stem = row.name.replace(|character| !is_plain(character), "_");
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
        let errors = self.stations[row.task.target].errors_in_a_row.fetch_add(1, Relaxed) + 1;
        if errors == MOST_ERRORS_IN_A_ROW && self.manifest.origin.command != Command::Run {
            self.give_up_on(
                row.task.target,
                &format!("{errors} cases in a row could not be judged"),
            );
        }
    }
}

/// A bug of ours costs one case, and not the night.
fn without_panic<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str);
        let message = message.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Err(anyhow!("this is a bug in spirv-assay; please report it ({message})"))
    })
}
