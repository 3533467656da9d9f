//! What failed in a run, set against the baseline: what is new, what is known and what is fixed.
//!
//! Each failing row ends in an item: the findings that it showed, or else one under its own name.

use super::alarms::{Alarm, Alarms};
use crate::{
    baseline::{Rate, ReproNote, Status, encode, row_name, url_in},
    finding::Finding,
    run_folder::{CASES, Command, Manifest, Past, Remark, Row, Task, Work},
};
use assay_oracle::verdict::Verdict;
use assay_triage::recognise::Sighting;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// Stands for the pre-existing failures that there was no time to reduce.
const UNREDUCED: &str = "unreduced-failures";

/// In order of urgency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    New,
    /// Not in the baseline, but the last good build fails in the same way.
    Preexisting,
    Known,
    /// On the flake list, or a timeout that never came back, or too rare to be held against the last good build.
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
    /// The baseline has a repro of it.
    pub has_repro: bool,
    /// The baseline's repro of it was run, and failed.
    pub was_replayed: bool,
    pub finding: Option<Finding>,
    role: Role,
    is_fixed_repro: bool,
    pub reason: Option<String>,
    pub saved: Option<String>,
    pub repro_note: Option<ReproNote>,
    /// Its page in a tracker, from the baseline. It starts with `http://` or `https://`.
    pub url: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Plain,
    /// A failing file whose failures have ids.
    LeadToFindings,
    /// A case that ran past its time limit once, or that is only slow.
    Hiccup,
    Alarm,
    Unreduced,
}

#[derive(Default)]
pub struct Ledger {
    /// By target and id.
    items: BTreeMap<(usize, String), Item>,
    /// For each target, how many of its checked cases failed.
    rates: Vec<Rate>,
    /// The cases that show a new alarm.
    alarming: BTreeSet<Task>,
    /// The rows of the fixed repros that fail again.
    pub relapses: Vec<Row>,
}

/// Gathers what the rows say, for [`Self::settle`] to weigh once all are in.
pub struct LedgerDraft<'a> {
    manifest: &'a Manifest,
    ledger: Ledger,
    alarms: Alarms<'a>,
    /// The rows that may stand under their own names.
    named: Vec<Row>,
    replays: Vec<Row>,
}

impl Standing {
    pub fn is_failing(self) -> bool {
        self < Self::Fixed
    }

    pub fn status(self, verdict: Verdict) -> Status {
        match self {
            Self::New => verdict.into(),
            Self::Preexisting | Self::Known => Status::ExpectedFail,
            Self::Flaky => Status::Flake,
            Self::Skipped | Self::NotSeen => Status::Skip,
            Self::Fixed => Status::Fixed,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Preexisting => "pre-existing",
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
            Self::New if finding.is_preexisting => Self::Preexisting,
            own => own,
        }
    }

    /// What a row's own name makes of its failures. An entry for a file that failed in the last good
    /// build is about those failures, and so covers no regression beside them.
    fn of_name(manifest: &Manifest, row: &Row) -> Self {
        match Self::by_name(manifest, row.task.target, &row.name, row.verdict) {
            Self::Known if row.past == Some(Past::PartlyShared) => Self::New,
            own => own,
        }
    }

    /// That of a row's failures which have no id.
    fn of_untold(row: &Row) -> Self {
        if row.past == Some(Past::Shared) { Self::Preexisting } else { Self::New }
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
    /// Notes that its repro or its file passed.
    fn pass(&mut self, doubt_of_fix: Option<String>) {
        self.standing = if doubt_of_fix.is_some() { Standing::NotSeen } else { Standing::Fixed };
        self.reason = doubt_of_fix;
    }

    pub fn summary(&self) -> &str {
        (self.finding.as_ref().map(|finding| &finding.summary))
            .or(self.reason.as_ref().filter(|_| self.standing != Standing::Fixed))
            .or(self.repro_note.as_ref().map(|note| &note.summary))
            .map_or("", |summary| summary.lines().next().unwrap_or_default())
    }

    /// A file that only leads to findings is not one more.
    pub fn is_headline(&self) -> bool {
        self.role != Role::LeadToFindings
    }

    pub fn is_finding(&self) -> bool {
        self.standing.is_failing()
            && matches!(self.role, Role::Plain | Role::Alarm)
            && self.verdict != Some(Verdict::Unmet)
    }

    /// Whether a baseline can have an entry for it.
    pub fn can_be_listed(&self) -> bool {
        !matches!(self.role, Role::Alarm | Role::Unreduced) && !self.is_fixed_repro
    }

    /// It stands for no failure of its own.
    pub fn is_alarm(&self) -> bool {
        self.role == Role::Alarm
    }
}

impl<'a> LedgerDraft<'a> {
    pub fn new(manifest: &'a Manifest) -> Self {
        let (ledger, named, replays) = Default::default();
        Self { manifest, ledger, alarms: Alarms::new(manifest), named, replays }
    }

    pub fn take(&mut self, row: &Row) {
        let target = row.task.target;
        let is_case = matches!(row.task.work, Work::Case(_));
        let ids = row.ids();
        // A finding is excused if each case that shows it is.
        let excuse = if is_case { Standing::of_name(self.manifest, row) } else { Standing::New };
        for id in &ids {
            let item = self.item(target, &encode(id));
            item.standing = item.standing.min(excuse);
            item.verdict.get_or_insert(row.verdict);
            item.count += u64::from(is_case);
            item.first_seen = Some(item.first_seen.map_or(row.at, |at| at.min(row.at)));
        }
        self.alarms.take(row);
        let is_file = self.manifest.origin.command == Command::Run;
        let is_listed = self.manifest.targets[target].expected.status(&row.name).is_some();
        let has_untold = ids.is_empty() || row.remark == Some(Remark::Unfinished);
        if !is_case {
            self.replays.push(row.clone());
        } else if row.is_red() && (is_file || is_listed || has_untold)
            || row.verdict == Verdict::Pass && is_file && is_listed
            || is_hiccup(row)
        {
            self.named.push(row.clone());
        }
    }

    pub fn settle(mut self, findings: Vec<Finding>) -> Ledger {
        self.settle_findings(findings);
        for row in std::mem::take(&mut self.replays) {
            match self.manifest.targets[row.task.target].expected.fixed.contains(&row.name) {
                true => self.settle_fixed_repro(row),
                false => self.settle_replay(row),
            }
        }
        for row in std::mem::take(&mut self.named) {
            self.settle_named(row);
        }
        for alarm in self.alarms.raise(&self.ledger) {
            self.settle_alarm(alarm);
        }
        for (target, record) in self.manifest.targets.iter().enumerate() {
            for id in record.expected.failures.keys() {
                self.item(target, id);
            }
        }
        Ledger { rates: self.alarms.rates, ..self.ledger }
    }

    fn settle_findings(&mut self, findings: Vec<Finding>) {
        let manifest = self.manifest;
        for finding in findings {
            let Some(target) = manifest.position(&finding.target.label) else { continue };
            let own = Standing::of_finding(manifest, &finding);
            let item = self.item(target, &encode(&finding.id));
            // A finding with no row is one whose case was in flight when the run died.
            if own > Standing::Preexisting || own > item.standing || item.verdict.is_none() {
                item.standing = own;
            }
            item.verdict = Some(finding.verdict);
            item.finding = Some(finding);
        }
    }

    /// One that passes is no news. One that fails is excused by no entry for its id.
    fn settle_fixed_repro(&mut self, row: Row) {
        if row.verdict == Verdict::Pass || row.remark == Some(Remark::Skipped) {
            return;
        }
        let (target, standing) = (row.task.target, self.ledger.standing_of(self.manifest, &row));
        let url = row.repro_note.as_ref().and_then(|note| url_in(note.url.as_ref()?));
        for id in row.ids() {
            let item = self.item(target, &encode(id));
            item.url = item.url.take().or(url.clone());
        }
        if !row.is_red() || !self.ledger.standings_in(&row).any(|shown| shown <= standing) {
            let item = self.item(target, &encode(&row.name));
            if row.is_red() {
                (item.standing, item.verdict) = (standing, Some(row.verdict));
            }
            let reason = row.reason.as_deref().unwrap_or_default();
            item.reason = Some(format!("This fixed repro must pass: {}: {reason}", row.verdict));
            (item.saved, item.repro_note) = (row.saved.clone(), row.repro_note.clone());
            (item.url, item.is_fixed_repro) = (url, true);
        }
        if row.is_red() && standing <= Standing::Preexisting {
            self.ledger.relapses.push(row);
        }
    }

    fn settle_replay(&mut self, row: Row) {
        let target = row.task.target;
        let own = Standing::by_name(self.manifest, target, &row.name, row.verdict);
        let has_own_id = row.ids().contains(row.name.as_str());
        let is_unfinished = row.remark == Some(Remark::Unfinished);
        let is_unlike = is_unfinished || row.remark == Some(Remark::OtherSymptom);
        let fails_as_before = own != Standing::New && row.is_red() && (has_own_id || !is_unlike);
        // Nothing says how a repro that was added by hand should fail, so it vouches for itself alone.
        if fails_as_before && !has_own_id {
            for sighting in &row.sightings {
                let reduced = self.item(target, &encode(&sighting.id));
                if reduced.count == 0 {
                    reduced.standing = reduced.standing.max(own);
                }
            }
        }
        let has_untold = row.is_red()
            && !fails_as_before
            && (is_unfinished || row.sightings.is_empty())
            && !self.ledger.has_new_finding(&row);
        let untold = Standing::of_untold(&row);
        let doubt = self.manifest.targets[target].doubt_of_fix(&encode(&row.name));
        let item = self.item(target, &encode(&row.name));
        (item.has_repro, item.was_replayed) = (true, fails_as_before);
        if item.standing.is_failing() && !has_untold {
            return;
        }
        item.reason = row.reason.map(|reason| format!("Its repro: {}: {reason}", row.verdict));
        if row.verdict == Verdict::Pass {
            item.pass(doubt);
        } else if fails_as_before || has_untold {
            item.standing = if has_untold { untold } else { own };
            item.verdict = Some(row.verdict);
        }
        (item.saved, item.repro_note) = (row.saved, row.repro_note);
    }

    fn settle_named(&mut self, row: Row) {
        let (manifest, target, id) = (self.manifest, row.task.target, encode(&row.name));
        let standing = self.ledger.standing_of(manifest, &row);
        let is_told = !row.sightings.is_empty()
            && (row.remark != Some(Remark::Unfinished) || self.ledger.has_new_finding(&row));
        let record = &manifest.targets[target];
        let is_file = manifest.origin.command == Command::Run;
        if is_told && !is_file && record.expected.status(&row.name).is_none() {
            return;
        }
        // A night can have thousands, and none is news.
        if standing == Standing::Preexisting && !is_file {
            let item = self.item(target, UNREDUCED);
            (item.standing, item.role) = (standing, Role::Unreduced);
            (item.verdict, item.count) = (Some(row.verdict), item.count + 1);
            item.saved = item.saved.take().or(row.saved);
            item.reason = Some(format!(
                "The last good build fails too, and there was no time to reduce them. They are in {CASES}/."
            ));
            return;
        }
        let item = self.item(target, &id);
        (item.reason, item.saved) = (row.reason.clone(), row.saved.clone());
        if row.verdict == Verdict::Pass {
            return item.pass(record.doubt_of_fix(&id));
        }
        (item.standing, item.verdict) = (standing, Some(row.verdict));
        (item.count, item.first_seen) = (1, Some(row.at));
        // A repro is named after its finding, and the two are then one item.
        if item.finding.is_none() && is_hiccup(&row) {
            (item.standing, item.role) = (Standing::Flaky, Role::Hiccup);
        } else if item.finding.is_none() && is_told {
            item.role = Role::LeadToFindings;
        }
    }

    fn settle_alarm(&mut self, Alarm { target, id, reason, saved, cases }: Alarm) {
        let standing = match Standing::by_name(self.manifest, target, &id, Verdict::Mismatch) {
            Standing::Known => Standing::New,
            other => other,
        };
        let item = self.item(target, &id);
        (item.standing, item.role, item.verdict) = (standing, Role::Alarm, Some(Verdict::Mismatch));
        (item.reason, item.saved, item.count) = (Some(reason), saved, cases.len() as u64);
        if standing == Standing::New {
            self.ledger.alarming.extend(cases);
        }
    }

    fn item(&mut self, target: usize, id: &str) -> &mut Item {
        self.ledger.items.entry((target, id.to_owned())).or_insert_with(|| Item {
            target,
            name: row_name(self.manifest.label(target), "") + id,
            id: id.to_owned(),
            standing: Standing::NotSeen,
            verdict: None,
            count: 0,
            first_seen: None,
            has_repro: false,
            was_replayed: false,
            finding: None,
            role: Role::Plain,
            is_fixed_repro: false,
            reason: None,
            saved: None,
            repro_note: None,
            url: self.manifest.targets[target].expected.urls.get(id).cloned(),
        })
    }
}

impl Ledger {
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.items.values()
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

    pub fn get(&self, target: usize, id: &str) -> Option<&Item> {
        self.items.get(&(target, encode(id)))
    }

    pub fn rate(&self, target: usize) -> Rate {
        self.rates[target]
    }

    fn standings_in(&self, row: &Row) -> impl Iterator<Item = Standing> {
        let item = |sighting: &Sighting| self.get(row.task.target, &sighting.id);
        row.sightings.iter().filter_map(item).map(|item| item.standing)
    }

    fn has_new_finding(&self, row: &Row) -> bool {
        self.standings_in(row).any(|standing| standing == Standing::New)
    }

    /// That of a failing row: its own if its name is listed, else that of its most urgent finding.
    /// A failure that has no id is new.
    fn standing_of(&self, manifest: &Manifest, row: &Row) -> Standing {
        let is_replay = matches!(row.task.work, Work::Replay(_));
        let is_unlike = matches!(row.remark, Some(Remark::Unfinished | Remark::OtherSymptom));
        let is_fixed_repro =
            is_replay && manifest.targets[row.task.target].expected.fixed.contains(&row.name);
        let untold = Standing::of_untold(row);
        match Standing::of_name(manifest, row) {
            own if own != Standing::New && !(is_replay && is_unlike) => own,
            _ if row.remark == Some(Remark::Unfinished) => untold,
            _ if self.alarming.contains(&row.task) => Standing::New,
            _ => match self.standings_in(row).min().unwrap_or(untold) {
                Standing::Known if is_fixed_repro => untold,
                shown => shown,
            },
        }
    }

    pub fn status_of(&self, manifest: &Manifest, row: &Row) -> Status {
        let own_item = self.get(row.task.target, &row.name);
        match row.remark {
            _ if row.is_red() => self.standing_of(manifest, row).status(row.verdict),
            _ if own_item.is_some_and(|item| item.standing == Standing::Fixed) => Status::Fixed,
            Some(Remark::Flake) => Status::Flake,
            _ => row.verdict.into(),
        }
    }
}

/// A failure of the machine that did not repeat has its second try's verdict, and is no such thing.
fn is_hiccup(row: &Row) -> bool {
    row.remark == Some(Remark::Flake) && row.saved.is_some() && row.verdict != Verdict::Pass
}
