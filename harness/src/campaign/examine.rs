//! Putting a failing case to the registry, with what the baseline knows of it.

use super::{
    attempt::PutOff,
    engine::{Engine, REDUCTION_GRACE},
    task::without_panic,
    watch::DeviceGone,
};
use crate::{
    baseline::FIXED,
    finding::{Finding, FindingFolders},
    report::Standing,
    run_folder::{Event, Remark, Row},
};
use assay_oracle::{
    case::Case,
    interruption::Interrupted,
    judge::judge,
    verdict::{Judgement, Verdict},
};
use assay_triage::{
    Examination, Registry, Untold,
    recognise::{BugPatterns, Change, Imprint, Prior},
    reduce::{Slow, Stop},
};
use std::sync::atomic::Ordering::Relaxed;

/// How often a case that has got worse is run again, to see that it was not chance.
const CONFIRMATIONS: u32 = 2;

const SLOW: &str =
    "it ran past the time limit, but is only slow: it ends if it is given longer, as by --timeout";

fn rare(row: &Row) -> String {
    let what = row.reason.as_deref().unwrap_or_default();
    format!("it fails too seldom to tell whether the last good build does: {what}")
}

impl Engine<'_> {
    /// Fills in the row's sightings. `patterns` are those of the bug whose repro the case is. Gives
    /// whether the findings fall short of showing what happened, so that the case must be kept.
    pub(super) fn examine(
        &self,
        row: &mut Row,
        case: &Case,
        judgement: &Judgement,
        patterns: &BugPatterns,
    ) -> anyhow::Result<bool> {
        let (target, whole_name) = (row.task.target, row.name.clone());
        let name = whole_name.strip_prefix(FIXED).unwrap_or(&whole_name);
        let record = &self.manifest.targets[target];
        self.note(&Event::Examine(row.task.clone()))?;
        // A list of cases is resumed to the very same ids, and so keeps no half-reduced finding.
        // A single case has nothing else to show for its time.
        let keep_unfinished = record.cases.is_none_or(|cases| cases == 1);
        let deadline = self.deadline.and_then(|end| end.checked_add(REDUCTION_GRACE));
        let stop = Stop { deadline, interrupt: &self.is_halting, keep_unfinished };
        let mut imprints = Imprint::all_of(judgement);
        let changes: Vec<_> =
            imprints.iter().map(|each| record.change(row.fingerprint, each)).collect();
        let prior = Prior {
            known: Some(&self.states[target].known),
            repro_of: (!patterns.is_empty()).then_some((name, patterns)),
            changes: &changes,
            is_hurried: self.is_hurried(&row.task),
            retries_refusals: self.retries_refusals(&row.task),
            scope: None,
        };
        let (examination, must_keep) = match &self.states[target].last_good {
            Some(old) => self.inquire_against(old, row, (case, judgement), &stop, prior)?,
            None => (self.inquire(&self.registry, row, case, judgement, &stop, prior)?, false),
        };
        for finding in &examination.new {
            if Standing::of_finding(self.manifest, finding) == Standing::New {
                self.count_new(row, &finding.id, &finding.summary);
            }
        }
        match &examination.slow {
            Some(Slow::Ends(ended)) => {
                self.transcribe(row, ended);
                if ended.verdict.is_finding() {
                    return self.examine(row, case, ended, patterns);
                }
                (row.verdict, row.remark) = (Verdict::Inconclusive, Some(Remark::Flake));
                row.reason.get_or_insert_with(|| SLOW.to_owned());
                return Ok(true);
            }
            Some(Slow::Untested) if self.is_out_of_time() => return Err(PutOff.into()),
            Some(Slow::Untested) => return Err(Interrupted.into()),
            None => {}
        }
        let is_left_for_later = match examination.untold {
            Some(Untold::NoRoom) => examination.new.is_empty(),
            Some(Untold::NoTime) => stop.is_interrupted() && !keep_unfinished,
            None => false,
        };
        if is_left_for_later {
            return Err(Interrupted.into());
        }
        if must_keep && row.past.is_none() {
            (row.remark, row.reason) = (Some(Remark::Flake), Some(rare(row)));
            return Ok(true);
        }
        row.sightings = examination.sightings.into_iter().collect();
        row.remark = match examination.untold {
            Some(_) => Some(Remark::Unfinished),
            None if prior.repro_of.is_some() && !row.ids().contains(name) => {
                Some(Remark::OtherSymptom)
            }
            None => None,
        };
        for (failure, ids) in examination.ids {
            imprints[failure].ids = ids;
        }
        let has_spread = imprints.iter().zip(&changes).any(|(imprint, change)| {
            let is_listed = |id: &String| record.expected.status(id).is_some();
            matches!(change, Change::Worse(_)) && imprint.ids.iter().all(is_listed)
        });
        if has_spread {
            self.confirm(target, case, &mut imprints);
        }
        if row.fingerprint.is_some() {
            row.imprints = imprints;
        }
        Ok(must_keep || has_spread || examination.untold == Some(Untold::NoTime))
    }

    pub(super) fn inquire(
        &self,
        registry: &Registry<FindingFolders>,
        row: &mut Row,
        case: &Case,
        judgement: &Judgement,
        stop: &Stop,
        prior: Prior,
    ) -> anyhow::Result<Examination<Finding>> {
        self.progress.examining.fetch_add(1, Relaxed);
        let examined = self.states[row.task.target]
            .with_connection_to_examine(judgement, |target| {
                without_panic(|| registry.examine(case, judgement, target, stop, prior))
            });
        self.progress.examining.fetch_sub(1, Relaxed);
        match examined {
            Err(error) if error.is::<DeviceGone>() => {
                self.give_up_on(row.task.target, &error.to_string());
                row.notes.push("the device was lost before it could be reduced".to_owned());
                Ok(Examination::default())
            }
            Err(error) if error.is::<Interrupted>() => {
                Ok(Examination { untold: Some(Untold::NoTime), ..Examination::default() })
            }
            examined => examined,
        }
    }

    /// Marks the failures that do not repeat exactly. A new worker has other leftovers in its memory.
    fn confirm(&self, target: usize, case: &Case, imprints: &mut [Imprint]) {
        let hangs = imprints.iter().any(Imprint::is_of_hang);
        for _ in 0..if hangs { 0 } else { CONFIRMATIONS } {
            let connected = self.states[target].factory.connect();
            let judged = connected.and_then(|mut target| judge(case, &mut *target, &self.options));
            let Ok(again) = judged.as_ref().map(Imprint::all_of) else { return };
            for imprint in &mut *imprints {
                imprint.is_unsteady |= !again.iter().any(|other| other.is_repeat_of(imprint));
            }
        }
    }
}
