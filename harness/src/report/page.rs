//! `index.html`: one file, with its style and script inside it.

mod command;
mod finding;
mod operations;
mod overview;
mod trend;

use super::{
    chart::{self, Timeline},
    coverage,
    digest::Digest,
    heat_map::{HeatMap, heat_map},
    ledger::Standing,
    summary::{Night, findings_on},
    tally::describe_outputs,
};
use crate::run_folder::Row;
use assay_oracle::{
    host::files,
    verdict::{Outputs, Verdict},
};
use assay_targets::console::printable;
use finding::FindingView;
use minijinja::{Environment, value::Serde};
use overview::Overview;
use serde::Serialize;
use std::{collections::BTreeSet, fmt::Write};
use trend::Trend;

/// The page stays under this however long the run. What is left out of it is in the other files.
const MOST_BYTES: usize = 4_500_000;
/// Of a listing or a message.
const MOST_TEXT: usize = 12_000;

/// How much of each list the page shows.
#[derive(Clone, Copy)]
struct Allowance {
    findings: usize,
    listings: usize,
    files: usize,
    heat_maps: usize,
    nights: usize,
}

#[derive(Serialize)]
struct Page<'a> {
    headline: String,
    about: String,
    is_red: bool,
    finished: bool,
    problems: Vec<String>,
    overview: Overview,
    cases: u64,
    outputs: String,
    verdicts: BTreeSet<Verdict>,
    families: BTreeSet<&'a str>,
    operations: BTreeSet<String>,
    findings: Vec<FindingView<'a>>,
    findings_left_out: usize,
    has_triage: bool,
    files: Vec<FileView<'a>>,
    files_left_out: usize,
    timeline: Option<Timeline>,
    trends: Vec<Trend>,
    types: Vec<String>,
    heat_maps: Vec<HeatMap>,
    targets: Vec<TargetView<'a>>,
}

#[derive(Serialize)]
struct FileView<'a> {
    name: &'a str,
    target: usize,
    label: &'a str,
    verdict: Verdict,
    details: String,
}

#[derive(Serialize)]
struct TargetView<'a> {
    info: Compiler<'a>,
    findings: usize,
    verdicts: String,
    outputs: Outputs,
    checked: String,
    untestable: &'a [String],
    reasons: Vec<String>,
}

#[derive(Serialize)]
struct Compiler<'a> {
    label: &'a str,
    name: &'a str,
    version: &'a str,
    library: Option<&'a str>,
    environment: Vec<String>,
}

pub fn write(digest: &Digest, history: &[Night]) -> anyhow::Result<()> {
    command::write_configs(digest)?;
    let mut templates = Environment::new();
    for (name, source) in [
        ("page.html", include_str!("page/page.html")),
        ("findings.html", include_str!("page/findings.html")),
        ("trend.html", include_str!("page/trend.html")),
        ("coverage.html", include_str!("page/coverage.html")),
        ("page.css", include_str!("page/page.css")),
        ("page.script", include_str!("page/page.js")),
    ] {
        templates.add_template(name, source)?;
    }
    let template = templates.get_template("page.html")?;
    let mut allowance =
        Allowance { findings: 2000, listings: 500, files: 4000, heat_maps: 16, nights: 60 };
    loop {
        let html = printable(&template.render(Serde(page(digest, history, allowance)))?);
        if html.len() <= MOST_BYTES || allowance.findings == 0 {
            return files::write(&digest.run.path.join("index.html"), html);
        }
        allowance = Allowance {
            findings: allowance.findings * 2 / 3,
            listings: allowance.listings / 2,
            files: allowance.files / 2,
            heat_maps: allowance.heat_maps * 3 / 4,
            nights: (allowance.nights * 7 / 8).max(2),
        };
    }
}

fn page<'a>(digest: &'a Digest, history: &[Night], allowance: Allowance) -> Page<'a> {
    let items = digest.ledger.headlines();
    let findings: Vec<_> = (items.iter().take(allowance.findings).enumerate())
        .map(|(place, item)| FindingView::of(digest, item, place < allowance.listings))
        .collect();
    let mut rows: Vec<_> = digest.files.iter().collect();
    rows.sort_by_key(|row| (!row.verdict.is_finding(), row.verdict == Verdict::Pass));
    rows.truncate(allowance.files);
    let verdicts = findings.iter().filter_map(|finding| finding.verdict);
    let targets = 0..digest.targets.len();
    Page {
        headline: digest.headline(),
        about: about(digest),
        is_red: digest.count(Standing::New) > 0,
        finished: digest.totals.finished,
        problems: digest.problems().iter().map(|problem| clipped(problem)).collect(),
        overview: Overview::of(digest),
        cases: digest.cases,
        outputs: describe_outputs(digest.tally.outputs),
        verdicts: verdicts.chain(rows.iter().map(|row| row.verdict)).collect(),
        families: findings.iter().map(|finding| finding.family).collect(),
        operations: findings.iter().flat_map(|finding| finding.operations.clone()).collect(),
        findings_left_out: items.len() - findings.len(),
        has_triage: items.iter().any(|item| item.finding.is_some()),
        findings,
        files: rows.iter().map(|row| file_view(digest, row)).collect(),
        files_left_out: digest.files.len() - rows.len(),
        timeline: chart::timeline(digest),
        trends: trend::trends(&Night::of(digest), history, allowance.nights),
        types: coverage::columns().map(|ty| ty.to_string()).collect(),
        heat_maps: targets.clone().take(allowance.heat_maps).map(|t| heat_map(digest, t)).collect(),
        targets: targets.map(|target| target_view(digest, target)).collect(),
    }
}

fn about(digest: &Digest) -> String {
    let manifest = &digest.run.manifest;
    let mut parts = vec![format!("spirv-assay {} {}", manifest.version, manifest.origin.command)];
    parts.extend(manifest.origin.settings.iter().map(|(name, value)| format!("{name} {value}")));
    match &manifest.shards {
        shards if shards.count == 1 => {}
        shards if manifest.is_merged => {
            parts.push(format!("{} of {} shards", shards.held.len(), shards.count))
        }
        shard => parts.push(format!("shard {shard}")),
    }
    parts.push(format!("{} UTC", chart::date(&manifest.started)));
    parts.push(chart::duration(digest.totals.seconds));
    parts.join(" · ")
}

fn href(path: &str) -> String {
    path.bytes().fold(String::new(), |mut href, byte| {
        if byte.is_ascii_alphanumeric() || b"/-_.".contains(&byte) {
            href.push(byte.into());
        } else {
            let _ = write!(href, "%{byte:02X}");
        }
        href
    })
}

fn file_view<'a>(digest: &'a Digest, row: &'a Row) -> FileView<'a> {
    let ids = row.ids().into_iter().map(|id| format!("Finding: {id}"));
    let told = row.reason.iter().chain(&row.notes).cloned();
    let details: Vec<_> = told.chain(super::depth::lines(row)).chain(ids).collect();
    FileView {
        name: &row.name,
        target: row.task.target,
        label: digest.run.manifest.label(row.task.target),
        verdict: row.verdict,
        details: clipped(&details.join("\n")),
    }
}

fn target_view(digest: &Digest, index: usize) -> TargetView<'_> {
    const MOST_REASONS: usize = 10;
    let (record, target) = (&digest.run.manifest.targets[index], &digest.targets[index]);
    let reasons = target.reasons.commonest_first().into_iter().take(MOST_REASONS);
    let environment = record.info.environment.iter();
    TargetView {
        info: Compiler {
            label: &record.info.label,
            name: &record.info.name,
            version: &record.info.version,
            library: record.info.library.as_deref(),
            environment: environment.map(|(name, value)| format!("{name}={value}")).collect(),
        },
        findings: findings_on(digest, index),
        verdicts: target.tally.verdicts.to_string(),
        outputs: target.tally.outputs,
        checked: describe_outputs(target.tally.outputs),
        untestable: &record.untestable,
        reasons: reasons.map(|(reason, count)| format!("{count} × {}", clipped(reason))).collect(),
    }
}

fn clipped(text: &str) -> String {
    match text.floor_char_boundary(MOST_TEXT) {
        end if end < text.len() => format!("{}\n…", &text[..end]),
        _ => text.to_owned(),
    }
}
