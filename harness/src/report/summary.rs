//! `summary.json`.

use super::{
    aim::Reach,
    coverage::{self, Cell},
    digest::Digest,
    ledger::Standing,
    tally::{Reasons, Tally},
};
use crate::run_folder::{Origin, Shards};
use assay_oracle::{
    host::{files, stored::Stored},
    target::TargetKind,
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const FILE: &str = "summary.json";

/// The part of a summary that a trend needs, so that an earlier night need keep no other file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Night {
    pub format: u32,
    pub cases: u64,
    pub findings: usize,
    pub started: String,
    pub new: Vec<String>,
    #[serde(default)]
    pub preexisting: Vec<String>,
    pub known: Vec<String>,
    pub fixed: Vec<String>,
    pub not_seen: Vec<String>,
    pub flaky: Vec<String>,
    /// A summary writes these two in full by itself.
    #[serde(default, skip_serializing)]
    pub settings: BTreeMap<String, String>,
    #[serde(default, skip_serializing)]
    pub targets: Vec<NightTarget>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct NightTarget {
    pub label: String,
    pub version: String,
    pub cases: u64,
}

impl Stored for Night {
    const FORMAT: u32 = 1;
}

#[derive(Serialize)]
struct Summary<'a> {
    #[serde(flatten)]
    night: Night,
    #[serde(flatten)]
    tally: &'a Tally,
    cpu_seconds: CpuSeconds,
    seconds: f64,
    finished: bool,
    problems: Vec<String>,
    version: &'a str,
    #[serde(flatten)]
    origin: &'a Origin,
    shards: &'a Shards,
    targets: Vec<TargetSummary<'a>>,
}

#[derive(Serialize)]
struct CpuSeconds {
    harness: f64,
    target: f64,
}

#[derive(Serialize)]
struct TargetSummary<'a> {
    name: &'a str,
    version: &'a str,
    label: &'a str,
    kind: &'a TargetKind,
    selector: &'a str,
    library: Option<&'a str>,
    environment: &'a BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    against: Option<LastGood<'a>>,
    cases: u64,
    findings: usize,
    #[serde(flatten)]
    tally: &'a Tally,
    cpu_seconds: f64,
    untestable: &'a [String],
    switched_off: Vec<String>,
    reasons: &'a Reasons,
    /// By operation, then by type.
    #[serde(skip_serializing_if = "Option::is_none")]
    aim: Option<Reach>,
    coverage: BTreeMap<String, BTreeMap<String, Cell>>,
}

#[derive(Serialize)]
struct LastGood<'a> {
    name: &'a str,
    version: &'a str,
    selector: &'a str,
}

impl Night {
    pub fn of(digest: &Digest) -> Self {
        let names = |standing| {
            digest.ledger.headlines_with(standing).map(|item| item.name.clone()).collect()
        };
        let targets = digest.run.manifest.targets.iter().zip(&digest.targets);
        let targets = targets.map(|(record, target)| NightTarget {
            label: record.info.label.clone(),
            version: record.info.version.clone(),
            cases: target.tally.verdicts.total(),
        });
        Self {
            format: Self::FORMAT,
            cases: digest.cases,
            findings: (0..digest.targets.len()).map(|target| findings_on(digest, target)).sum(),
            started: digest.run.manifest.started.clone(),
            new: names(Standing::New),
            preexisting: names(Standing::Preexisting),
            known: names(Standing::Known),
            fixed: names(Standing::Fixed),
            not_seen: names(Standing::NotSeen),
            flaky: names(Standing::Flaky),
            settings: digest.run.manifest.origin.settings.clone(),
            targets: targets.collect(),
        }
    }

    /// Adds another shard of the same campaign.
    pub fn merge(&mut self, other: Self) {
        self.cases += other.cases;
        for (ours, theirs) in self.targets.iter_mut().zip(other.targets) {
            ours.cases += theirs.cases;
        }
        for (ours, theirs) in [
            (&mut self.new, other.new),
            (&mut self.preexisting, other.preexisting),
            (&mut self.known, other.known),
            (&mut self.fixed, other.fixed),
        ] {
            ours.extend(theirs);
            ours.sort();
            ours.dedup();
        }
    }
}

pub fn findings_on(digest: &Digest, target: usize) -> usize {
    digest.ledger.items().filter(|item| item.is_finding() && item.target == target).count()
}

pub fn write(digest: &Digest) -> anyhow::Result<()> {
    let manifest = &digest.run.manifest;
    let summary = Summary {
        night: Night::of(digest),
        tally: &digest.tally,
        cpu_seconds: CpuSeconds {
            harness: to_milliseconds(digest.totals.harness_cpu),
            target: to_milliseconds(digest.targets.iter().map(|target| target.totals.cpu).sum()),
        },
        seconds: to_milliseconds(digest.totals.seconds),
        finished: digest.totals.finished,
        problems: digest.problems(),
        version: &manifest.version,
        origin: &manifest.origin,
        shards: &manifest.shards,
        targets: (0..digest.targets.len()).map(|target| target_summary(digest, target)).collect(),
    };
    files::write_json(&digest.run.path.join(FILE), &summary)
}

fn target_summary(digest: &Digest, index: usize) -> TargetSummary<'_> {
    let (record, target) = (&digest.run.manifest.targets[index], &digest.targets[index]);
    let info = &record.info;
    TargetSummary {
        name: &info.name,
        version: &info.version,
        label: &info.label,
        kind: &info.kind,
        selector: &info.selector,
        library: info.library.as_deref(),
        environment: &info.environment,
        against: record.against.as_ref().map(|old| LastGood {
            name: &old.info.name,
            version: &old.info.version,
            selector: &old.info.selector,
        }),
        cases: target.tally.verdicts.total(),
        findings: findings_on(digest, index),
        tally: &target.tally,
        cpu_seconds: to_milliseconds(target.totals.cpu),
        untestable: &record.untestable,
        switched_off: record.switched_off(),
        reasons: &target.reasons,
        aim: Reach::of(digest, index),
        coverage: coverage::by_name(info, &target.totals.coverage),
    }
}

fn to_milliseconds(seconds: f64) -> f64 {
    (seconds * 1000.0).round() / 1000.0
}
