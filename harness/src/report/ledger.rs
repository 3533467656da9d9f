//! What failed in a run, set against the baseline: what is new, what is known and what is fixed.

use crate::{
    baseline::{ReproNote, Status, encode, row_name},
    finding::Finding,
    run_folder::{Command, Manifest, Remark, Row, Work},
    verdict::Verdict,
};
use serde::Serialize;
use std::collections::BTreeMap;

/// In order of urgency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    New,
    Known,
    /// On the flake list, or a timeout that never came back.
    Flaky,
    /// On the skip list.
    Skipped,
    /// In the baseline, and its repro passes.
    Fixed,
    /// In the baseline, and the run shows neither that it fails nor that it is fixed.
    NotSeen,
}

/// A finding, a file or other case that fails under its own name, or an entry of the baseline.
#[derive(Clone, Debug)]
pub struct Item {
    pub target: usize,
    /// `LABEL/ID`.
    pub name: String,
    /// As rows spell it.
    pub id: String,
    pub standing: Standing,
    /// `None` where nothing failed.
    pub verdict: Option<Verdict>,
    /// In how many cases it showed.
    pub count: u64,
    /// Seconds into the run.
    pub first_seen: Option<f32>,
    /// The baseline's repro of it was run, and failed.
    pub was_replayed: bool,
    pub finding: Option<Finding>,
    /// It is a failing file whose failures have ids.
    led_to_findings: bool,
    pub reason: Option<String>,
    pub saved: Option<String>,
    pub repro_note: Option<ReproNote>,
}

/// By target and id.
#[derive(Default)]
pub struct Ledger(BTreeMap<(usize, String), Item>);

/// Gathers what the rows say, for [`Self::settle`] to weigh once all are in.
pub struct LedgerDraft<'a> {
    manifest: &'a Manifest,
    ledger: Ledger,
    /// The rows that stand under their own names.
    named: Vec<Row>,
    replays: Vec<Row>,
    /// For each target, the first failure that time left without an id.
    unfinished: BTreeMap<usize, Row>,
}

impl Standing {
    pub fn is_failing(self) -> bool {
        self < Self::Fixed
    }

    pub fn status(self, verdict: Verdict) -> Status {
        match self {
            Self::New => verdict.into(),
            Self::Known => Status::ExpectedFail,
            Self::Flaky => Status::Flake,
            Self::Skipped | Self::NotSeen => Status::Skip,
            Self::Fixed => Status::Fixed,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Known => "known",
            Self::Flaky => "flaky",
            Self::Skipped => "skipped",
            Self::Fixed => "fixed",
            Self::NotSeen => "not seen",
        }
    }

    pub fn of_finding(manifest: &Manifest, finding: &Finding) -> Self {
        let by_name = |target| Self::by_name(manifest, target, &finding.id, finding.verdict);
        match manifest.position(&finding.target.label).map_or(Self::New, by_name) {
            Self::New if finding.is_flake() => Self::Flaky,
            own => own,
        }
    }

    /// That of a failure with this id or name, by the baseline and the lists alone.
    pub fn by_name(manifest: &Manifest, target: usize, id: &str, verdict: Verdict) -> Self {
        let name = row_name(manifest.label(target), id);
        if manifest.skips.matches(&name) {
            Self::Skipped
        } else if manifest.targets[target].expected.status(id).is_some_and(|s| s.covers(verdict)) {
            Self::Known
        } else if manifest.flakes.matches(&name) {
            Self::Flaky
        } else {
            Self::New
        }
    }
}

impl Item {
    pub fn summary(&self) -> &str {
        (self.finding.as_ref().map(|finding| &finding.summary))
            .or(self.repro_note.as_ref().map(|note| &note.summary))
            .or(self.reason.as_ref())
            .map_or("", |summary| summary.lines().next().unwrap_or_default())
    }

    /// A file that only leads to findings is not one more.
    pub fn is_headline(&self) -> bool {
        !self.led_to_findings
    }
}

impl<'a> LedgerDraft<'a> {
    pub fn new(manifest: &'a Manifest) -> Self {
        let (named, replays, unfinished) = Default::default();
        Self { manifest, ledger: Ledger::default(), named, replays, unfinished }
    }

    pub fn take(&mut self, row: &Row) {
        let target = row.task.target;
        let is_case = matches!(row.task.work, Work::Case(_));
        let ids = row.ids();
        // A finding is excused if each case that shows it is.
        let excuse = if is_case {
            Standing::by_name(self.manifest, target, &row.name, row.verdict)
        } else {
            Standing::New
        };
        for id in &ids {
            let item = self.item(target, &encode(id));
            item.standing = item.standing.min(excuse);
            item.verdict.get_or_insert(row.verdict);
            item.count += u64::from(is_case);
            item.first_seen = Some(item.first_seen.map_or(row.at, |at| at.min(row.at)));
        }
        let is_file = self.manifest.origin.command == Command::Run;
        let is_listed = self.manifest.targets[target].expected.status(&row.name).is_some();
        if !is_case {
            self.replays.push(row.clone());
        } else if row.remark == Some(Remark::Unfinished) && ids.is_empty() && !is_file {
            self.unfinished.entry(target).or_insert_with(|| row.clone());
        } else if row.is_failure() && (is_file || is_listed || ids.is_empty())
            || row.verdict == Verdict::Pass && is_file && is_listed
        {
            self.named.push(row.clone());
        }
    }

    pub fn settle(mut self, findings: Vec<Finding>) -> Ledger {
        self.settle_findings(findings);
        for row in std::mem::take(&mut self.replays) {
            self.settle_replay(row);
        }
        for row in std::mem::take(&mut self.named) {
            self.settle_named(row);
        }
        for (target, row) in std::mem::take(&mut self.unfinished) {
            if !self.ledger.items().any(|item| item.target == target && item.standing.is_failing())
            {
                self.settle_named(row);
            }
        }
        for (target, record) in self.manifest.targets.iter().enumerate() {
            for id in record.expected.failures.keys() {
                self.item(target, id);
            }
        }
        self.ledger
    }

    fn settle_findings(&mut self, findings: Vec<Finding>) {
        let manifest = self.manifest;
        for finding in findings {
            let Some(target) = manifest.position(&finding.target.label) else { continue };
            let own = Standing::of_finding(manifest, &finding);
            let item = self.item(target, &encode(&finding.id));
            // A finding with no row is one whose case was in flight when the run died.
            if own != Standing::New || item.verdict.is_none() {
                item.standing = own;
            }
            item.verdict = Some(finding.verdict);
            item.finding = Some(finding);
        }
    }

    fn settle_replay(&mut self, row: Row) {
        let target = row.task.target;
        let own = Standing::by_name(self.manifest, target, &row.name, row.verdict);
        let fails_as_before = own != Standing::New && row.is_failure();
        // A repro that still fails under a new id, as after a change of driver, is the same bug.
        if fails_as_before && row.sightings.iter().all(|sighting| sighting.id != row.name) {
            for sighting in &row.sightings {
                let renamed = self.item(target, &encode(&sighting.id));
                renamed.standing = renamed.standing.max(own);
            }
        }
        let item = self.item(target, &encode(&row.name));
        item.was_replayed = fails_as_before;
        if item.standing.is_failing() {
            return;
        }
        if row.verdict == Verdict::Pass {
            item.standing = Standing::Fixed;
        } else if fails_as_before || row.is_failure() && row.sightings.is_empty() {
            (item.standing, item.verdict) = (own, Some(row.verdict));
        }
        item.reason = row.reason.map(|reason| format!("Its repro: {}: {reason}", row.verdict));
        (item.saved, item.repro_note) = (row.saved, row.repro_note);
    }

    fn settle_named(&mut self, row: Row) {
        let standing = match row.verdict {
            Verdict::Pass => Standing::Fixed,
            _ => self.ledger.standing_of(self.manifest, &row),
        };
        let item = self.item(row.task.target, &encode(&row.name));
        item.standing = standing;
        item.verdict = row.verdict.is_finding().then_some(row.verdict);
        item.count = u64::from(row.verdict.is_finding());
        item.first_seen = item.verdict.map(|_| row.at);
        // A repro is named after its finding, and the two are then one item.
        item.led_to_findings = !row.sightings.is_empty() && item.finding.is_none();
        (item.reason, item.saved) = (row.reason, row.saved);
    }

    fn item(&mut self, target: usize, id: &str) -> &mut Item {
        self.ledger.0.entry((target, id.to_owned())).or_insert_with(|| Item {
            target,
            name: row_name(self.manifest.label(target), "") + id,
            id: id.to_owned(),
            standing: Standing::NotSeen,
            verdict: None,
            count: 0,
            first_seen: None,
            was_replayed: false,
            finding: None,
            led_to_findings: false,
            reason: None,
            saved: None,
            repro_note: None,
        })
    }
}

impl Ledger {
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.0.values()
    }

    /// The most urgent first.
    pub fn headlines(&self) -> Vec<&Item> {
        let mut items: Vec<_> = self.items().filter(|item| item.is_headline()).collect();
        items.sort_by_key(|item| item.standing);
        items
    }

    pub fn headlines_with(&self, standing: Standing) -> impl Iterator<Item = &Item> {
        self.items().filter(move |item| item.is_headline() && item.standing == standing)
    }

    /// That of a failing row: its own if its name is listed, else that of its most urgent finding.
    fn standing_of(&self, manifest: &Manifest, row: &Row) -> Standing {
        let target = row.task.target;
        match Standing::by_name(manifest, target, &row.name, row.verdict) {
            Standing::New => (row.sightings.iter())
                .filter_map(|sighting| self.0.get(&(target, encode(&sighting.id))))
                .map(|item| item.standing)
                .min()
                .unwrap_or(Standing::New),
            own => own,
        }
    }

    pub fn status_of(&self, manifest: &Manifest, row: &Row) -> Status {
        let target = row.task.target;
        let own_item = || self.0.get(&(target, encode(&row.name)));
        if !row.is_failure() {
            return match row.remark {
                _ if own_item().is_some_and(|item| item.standing == Standing::Fixed) => {
                    Status::Fixed
                }
                Some(Remark::Flake) => Status::Flake,
                _ => row.verdict.into(),
            };
        }
        let is_unnamed = row.remark == Some(Remark::Unfinished) && row.sightings.is_empty();
        if is_unnamed
            && own_item().is_none()
            && !manifest.targets[target].expected.failures.is_empty()
        {
            // It may well be a known bug, and there was no time to tell.
            return Status::Warn;
        }
        self.standing_of(manifest, row).status(row.verdict)
    }
}
