//! What is new though every failure has a known id: a bug that reaches further, or a feature lost.

use super::ledger::{Ledger, Standing};
use crate::{
    baseline::{Rate, encode},
    report::counted,
    run_folder::{Command, Manifest, Row, Task, Work},
};
use assay_oracle::verdict::Verdict;
use assay_triage::recognise::Change;
use std::collections::{BTreeMap, BTreeSet};

const LOST_FEATURES: &str = "lost-features";
/// A bug's rise is put down to a shift between ids unless this part of it shows in the overall rate.
const LEAST_OVERALL_PART: f64 = 0.5;

/// No entry of a baseline covers one. `--update-baseline` clears it, by taking a new snapshot.
pub struct Alarm {
    pub target: usize,
    pub id: String,
    pub reason: String,
    pub saved: Option<String>,
    /// The cases that show it.
    pub cases: BTreeSet<Task>,
}

pub struct Alarms<'a> {
    manifest: &'a Manifest,
    /// For each target, how many of its checked cases failed.
    pub rates: Vec<Rate>,
    worse: Vec<WorseFailure>,
}

struct WorseFailure {
    task: Task,
    name: String,
    saved: Option<String>,
    ids: BTreeSet<String>,
    earlier_ids: BTreeSet<String>,
}

impl<'a> Alarms<'a> {
    pub fn new(manifest: &'a Manifest) -> Self {
        Self { manifest, rates: vec![Rate::default(); manifest.targets.len()], worse: Vec::new() }
    }

    pub fn take(&mut self, row: &Row) {
        let (target, Work::Case(_)) = (row.task.target, &row.task.work) else { return };
        self.rates[target].cases += u64::from(row.verdict == Verdict::Pass || row.is_failure());
        self.rates[target].failed += u64::from(row.is_failure() || !row.sightings.is_empty());
        for imprint in row.imprints.iter().filter(|imprint| !imprint.is_unsteady) {
            let change = self.manifest.targets[target].change(row.fingerprint, imprint);
            if let Change::Worse(earlier_ids) = change
                && Standing::by_name(self.manifest, target, &row.name, row.verdict) == Standing::New
            {
                self.worse.push(WorseFailure {
                    task: row.task.clone(),
                    name: row.name.clone(),
                    saved: row.saved.clone(),
                    ids: imprint.ids.clone(),
                    earlier_ids,
                });
            }
        }
    }

    pub fn raise(&self, ledger: &Ledger) -> Vec<Alarm> {
        let mut alarms = self.worse_cases(ledger);
        for target in 0..self.manifest.targets.len() {
            for alarm in self.rises(target, ledger).chain(self.lost_features(target)) {
                alarms.entry((target, alarm.id.clone())).or_insert(alarm);
            }
        }
        alarms.into_values().collect()
    }

    fn worse_cases(&self, ledger: &Ledger) -> BTreeMap<(usize, String), Alarm> {
        let mut alarms = BTreeMap::new();
        for failure in &self.worse {
            let target = failure.task.target;
            let item = |id: &String| ledger.get(target, id);
            let is_known_and_steady = |id| {
                item(id).is_some_and(|item| {
                    let repeats =
                        item.finding.as_ref().map(|found| found.repeats).unwrap_or_default();
                    item.standing == Standing::Known && repeats.failed == repeats.tried
                })
            };
            let still_fails = |id| item(id).is_some_and(|item| item.standing.is_failing());
            if let Some(id) = failure.ids.first()
                && failure.ids.iter().all(is_known_and_steady)
                && failure.earlier_ids.iter().all(still_fails)
            {
                let alarm = alarms.entry((target, spread_of(id))).or_insert_with(|| Alarm {
                    target,
                    id: spread_of(id),
                    reason: format!(
                        "Results that were right in the baseline are wrong now, in a way that looks like {id}.\n\
                         That bug has spread, or another hides behind it. The first such case is {}.",
                        failure.name
                    ),
                    saved: failure.saved.clone(),
                    cases: BTreeSet::new(),
                });
                alarm.cases.insert(failure.task.clone());
            }
        }
        alarms
    }

    fn rises(&self, target: usize, ledger: &Ledger) -> impl Iterator<Item = Alarm> {
        let (record, origin) = (&self.manifest.targets[target], &self.manifest.origin);
        let then = record.snapshot().map(|snapshot| &snapshot.rates).filter(|rates| {
            origin.command == Command::Fuzz
                && rates.settings == origin.settings_but_seed()
                && record.may_have_changed()
                && record.against.is_none()
        });
        let overall = self.rates[target];
        let known =
            ledger.headlines_with(Standing::Known).filter(move |item| item.target == target);
        known.filter_map(move |item| {
            let (then, now) = (then?, Rate { failed: item.count, cases: overall.cases });
            let earlier = *then.by_id.get(&item.id)?;
            let (rise, overall_rise) =
                (now.share() - earlier.share(), overall.share() - then.overall.share());
            (now.is_sharply_above(earlier) && overall_rise >= LEAST_OVERALL_PART * rise).then(|| Alarm {
                target,
                id: spread_of(&item.id),
                reason: format!(
                    "What looks like {} shows in {now}, and in the baseline it showed in {earlier}.\n\
                     That bug has spread, or another hides behind it.",
                    item.id
                ),
                saved: None,
                cases: BTreeSet::new(),
            })
        })
    }

    fn lost_features(&self, target: usize) -> Option<Alarm> {
        let record = &self.manifest.targets[target];
        let lost = record.lost_features();
        let since = if record.against.is_some() { "its last good build" } else { "the baseline" };
        (!lost.is_empty()).then(|| Alarm {
            target,
            id: LOST_FEATURES.to_owned(),
            reason: format!(
                "It has lost {} since {since}: {}",
                counted(lost.len() as u64, "feature"),
                lost.join(", ")
            ),
            saved: None,
            cases: BTreeSet::new(),
        })
    }
}

fn spread_of(id: &str) -> String {
    format!("{}-has-spread", encode(id))
}
