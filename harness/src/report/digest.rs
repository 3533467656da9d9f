//! One pass over a run's journal, from which each report is written.

use super::{
    ledger::{Ledger, LedgerDraft, Standing},
    tally::{Reasons, Tally, counted},
};
use crate::{
    baseline::row_name,
    run_folder::{
        CASES, Command, IndexSet, Remark, Row, StoredRun, TargetTotals, Task, Totals, Work,
    },
};
use assay_oracle::{requirement::Requirement, verdict::Verdict};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

pub struct Digest {
    pub run: StoredRun,
    pub totals: Totals,
    /// Each counts once, however many targets it ran on.
    pub cases: u64,
    pub tally: Tally,
    /// In the order of the manifest.
    pub targets: Vec<TargetDigest>,
    pub ledger: Ledger,
    /// Every row of a user's files, by target and name. Other runs have too many to keep.
    pub files: Vec<Row>,
    /// The baselines that were rewritten to match the run.
    pub updated: Vec<PathBuf>,
    /// The fixed entries that were left in them all the same.
    pub spared: Vec<String>,
    /// The first few, by the name of their case and their message, each with the targets that met it.
    errors: BTreeMap<(String, String), BTreeSet<usize>>,
    further_errors: u64,
    met: BTreeSet<Requirement>,
}

#[derive(Clone, Default)]
pub struct TargetDigest {
    pub tally: Tally,
    pub reasons: Reasons,
    pub totals: TargetTotals,
    /// The cases and repros that said something of the compiler.
    pub checked: u64,
    /// The slow cases whose turn never came.
    pub put_off: u64,
    skipped: u64,
    errors: u64,
}

const ERRORS_KEPT: usize = 20;

impl Digest {
    pub fn of(run: &StoredRun) -> anyhow::Result<Self> {
        let mut digest = Self {
            run: run.clone(),
            totals: run.totals()?,
            cases: 0,
            tally: Tally::default(),
            targets: vec![TargetDigest::default(); run.manifest.targets.len()],
            ledger: Ledger::default(),
            files: Vec::new(),
            updated: Vec::new(),
            spared: Vec::new(),
            errors: BTreeMap::new(),
            further_errors: 0,
            met: BTreeSet::new(),
        };
        let mut ledger = LedgerDraft::new(&run.manifest);
        let mut indices = IndexSet::default();
        run.rows(|row| {
            if let Work::Case(index) = row.task.work {
                indices.insert(index);
            }
            ledger.take(&row);
            digest.take(row);
            Ok(())
        })?;
        for (target, record) in digest.targets.iter_mut().zip(&run.manifest.targets) {
            target.totals = digest.totals.targets.remove(&record.info.label).unwrap_or_default();
        }
        digest.cases = indices.count();
        digest.ledger = ledger.settle(run.findings()?);
        digest.files.sort_by(|a, b| (a.task.target, &a.name).cmp(&(b.task.target, &b.name)));
        Ok(digest)
    }

    fn take(&mut self, row: Row) {
        let target = &mut self.targets[row.task.target];
        let reason = row.reason.as_deref().unwrap_or_default();
        let is_error = row.remark == Some(Remark::Error);
        let is_checked = row.verdict == Verdict::Pass || row.is_red();
        target.checked += u64::from(is_checked);
        target.skipped += u64::from(row.remark == Some(Remark::Skipped));
        target.put_off += u64::from(row.remark == Some(Remark::PutOff));
        self.met.extend(row.meets.iter().copied());
        if is_error {
            let error = (row.name.clone(), reason.to_owned());
            if self.errors.len() < ERRORS_KEPT || self.errors.contains_key(&error) {
                self.errors.entry(error).or_default().insert(row.task.target);
            } else {
                self.further_errors += 1;
            }
            target.errors += u64::from(matches!(row.task.work, Work::Case(_)));
        }
        if let Work::Case(_) = row.task.work {
            self.tally.count(&row);
            target.tally.count(&row);
            if !is_checked {
                target.reasons.count(row.verdict, reason);
            }
            if self.run.manifest.origin.command == Command::Run {
                self.files.push(row);
            }
        }
    }

    pub fn count(&self, standing: Standing) -> u64 {
        self.ledger.headlines_with(standing).count() as u64
    }

    /// Why the run cannot be trusted to have tested what it was asked to.
    pub fn problems(&self) -> Vec<String> {
        let mut problems = self.totals.problems.clone();
        problems.extend(self.errors.iter().map(|((name, reason), targets)| {
            let rows = targets.iter().map(|&it| row_name(self.run.manifest.label(it), name));
            format!("{}: {reason}", Vec::from_iter(rows).join(", "))
        }));
        if let more @ 1.. = self.further_errors {
            problems.push(format!("{} could not be judged", counted(more, "more case")));
        }
        problems.extend(self.unchecked());
        problems.extend(super::aim::missed(self));
        problems.extend(self.left_undone());
        let unmet = self.run.manifest.require.iter().filter(|&name| !self.met.contains(name));
        problems.extend(unmet.map(|name| {
            format!(
                "{name} is required, and nothing of it was checked: try another target or profile"
            )
        }));
        problems
    }

    /// The target and the name of each of a user's files that has no row.
    pub fn files_not_run(&self) -> Vec<(usize, &str)> {
        let manifest = &self.run.manifest;
        let done: BTreeSet<_> = self.files.iter().map(|row| &row.task).collect();
        let share = (0..).zip(&manifest.names).filter(|&(index, _)| manifest.shards.hold(index));
        let all = (0..manifest.targets.len())
            .flat_map(|target| share.clone().map(move |(index, name)| (target, index, name)));
        all.filter(|&(target, index, _)| !done.contains(&Task { target, work: Work::Case(index) }))
            .map(|(target, _, name)| (target, name.as_str()))
            .collect()
    }

    /// A run that has found something new is red whatever the rest would have shown, but a user's
    /// files are each owed a verdict.
    fn left_undone(&self) -> Option<String> {
        let (manifest, is_red) = (&self.run.manifest, self.count(Standing::New) > 0);
        let not_run = self.files_not_run().len() as u64;
        let put_off: u64 = self.targets.iter().map(|target| target.put_off).sum();
        // A sweep spreads its time over all conversions, so `--time` is one way to ask for its end.
        let had_its_time = manifest.origin.command == Command::Sweep
            && manifest.time.is_some_and(|time| self.totals.seconds >= time.as_secs_f64());
        let is_cut_short = !self.totals.finished && !had_its_time;
        if not_run > 0 && (is_cut_short || !is_red) {
            Some(format!(
                "the run ended with {} not run: go on with --resume",
                counted(not_run, "file")
            ))
        } else if is_red || !self.totals.problems.is_empty() {
            None
        } else if is_cut_short {
            Some("the run was stopped before its end: go on with --resume".to_owned())
        } else {
            (put_off > 0).then(|| {
                format!(
                    "{} may hang, and time ran out: run those in {CASES}/",
                    counted(put_off, "slow case")
                )
            })
        }
    }

    fn unchecked(&self) -> Vec<String> {
        let why = |target: &TargetDigest| match target.reasons.commonest_first().first() {
            // An error has been told already.
            Some(_) if target.errors == target.tally.verdicts.total() => "see above".to_owned(),
            Some((reason, _)) => (*reason).to_owned(),
            None => "no case was run".to_owned(),
        };
        let is_barren = self.targets.iter().all(|target| target.checked == 0);
        // A user's files may suit only some of the targets, but generated cases are made to fit.
        let is_generated = self.run.manifest.origin.command == Command::Fuzz;
        (self.targets.iter().zip(&self.run.manifest.targets))
            .filter(|(target, _)| {
                let was_tried = target.tally.verdicts.total() > target.skipped;
                is_barren || is_generated && was_tried && target.checked == 0
            })
            .map(|(target, record)| {
                format!("nothing could be checked on {} ({})", record.info.label, why(target))
            })
            .collect()
    }

    /// Such as `2 new findings, 5 known, 1 fixed`.
    pub fn headline(&self) -> String {
        use Standing::*;
        let others =
            [Preexisting, Known, Flaky, Skipped, Fixed, NotSeen].map(|s| (self.count(s), s.word()));
        let others = others.into_iter().filter(|(count, _)| *count > 0);
        let others: String = others.map(|(count, word)| format!(", {count} {word}")).collect();
        match self.count(New) {
            0 => format!("No new findings{others}"),
            new => counted(new, "new finding") + &others,
        }
    }
}
