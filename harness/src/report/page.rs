//! `index.html`: one file, with its style and script inside it.

use super::{
    chart::{self, Timeline, Trend},
    coverage,
    digest::Digest,
    heat_map::{HeatMap, heat_map},
    ledger::{Item, Standing},
    summary::{Night, findings_on},
    tally::{counted, describe_outputs},
};
use crate::{
    finding::Finding,
    run_folder::{FINDINGS, Row},
};
use assay_oracle::{
    host::files,
    verdict::{Outputs, Verdict},
};
use assay_targets::console::printable;
use minijinja::{Environment, value::Serde};
use serde::Serialize;
use std::{collections::BTreeSet, fmt::Write};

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
}

#[derive(Serialize)]
struct Page<'a> {
    headline: String,
    about: String,
    finished: bool,
    problems: Vec<String>,
    counts: Vec<Count>,
    cases: u64,
    outputs: String,
    families: BTreeSet<&'a str>,
    findings: Vec<FindingView<'a>>,
    findings_left_out: usize,
    has_triage: bool,
    files: Vec<FileView<'a>>,
    files_left_out: usize,
    timeline: Option<Timeline>,
    trend: Option<Trend>,
    types: Vec<String>,
    heat_maps: Vec<HeatMap>,
    targets: Vec<TargetView<'a>>,
}

#[derive(Serialize)]
struct Count {
    standing: Standing,
    word: &'static str,
    count: u64,
}

#[derive(Serialize)]
struct FindingView<'a> {
    standing: Standing,
    word: &'static str,
    id: &'a str,
    target: usize,
    label: &'a str,
    family: &'a str,
    summary: String,
    facts: Vec<String>,
    explanation: Option<String>,
    listing: Option<String>,
    links: Vec<Link>,
    /// The repro's verdict on each target of the run, where it was tried.
    verdicts: Vec<Option<Verdict>>,
    without_optimiser: Option<Verdict>,
}

#[derive(Serialize)]
struct Link {
    name: String,
    href: String,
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
    let mut templates = Environment::new();
    templates.add_template("page.html", include_str!("page/page.html"))?;
    templates.add_template("page.css", include_str!("page/page.css"))?;
    templates.add_template("page.script", include_str!("page/page.js"))?;
    let template = templates.get_template("page.html")?;
    let mut allowance = Allowance { findings: 2000, listings: 500, files: 4000, heat_maps: 16 };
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
        };
    }
}

fn page<'a>(digest: &'a Digest, history: &[Night], allowance: Allowance) -> Page<'a> {
    use Standing::*;
    let items = digest.ledger.headlines();
    let findings: Vec<_> = (items.iter().take(allowance.findings).enumerate())
        .map(|(place, item)| finding_view(digest, item, place < allowance.listings))
        .collect();
    let mut rows: Vec<_> = digest.files.iter().collect();
    rows.sort_by_key(|row| (!row.verdict.is_finding(), row.verdict == Verdict::Pass));
    let counts = [New, Known, Fixed, Flaky, Skipped, NotSeen].map(|standing| Count {
        standing,
        word: standing.word(),
        count: digest.count(standing),
    });
    let targets = 0..digest.targets.len();
    Page {
        headline: digest.headline(),
        about: about(digest),
        finished: digest.totals.finished,
        problems: digest.problems().iter().map(|problem| clipped(problem)).collect(),
        counts: counts.into(),
        cases: digest.cases,
        outputs: describe_outputs(digest.tally.outputs),
        families: findings.iter().map(|finding| finding.family).collect(),
        findings_left_out: items.len() - findings.len(),
        has_triage: items.iter().any(|item| item.finding.is_some()),
        findings,
        files: rows.iter().take(allowance.files).map(|row| file_view(digest, row)).collect(),
        files_left_out: rows.len().saturating_sub(allowance.files),
        timeline: chart::timeline(digest),
        trend: chart::trend(&Night::of(digest), history),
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

fn finding_view<'a>(digest: &'a Digest, item: &'a Item, in_full: bool) -> FindingView<'a> {
    let manifest = &digest.run.manifest;
    let (finding, note) = (item.finding.as_ref(), item.repro_note.as_ref());
    let text = |text: Option<&String>| {
        text.filter(|text| in_full && !text.is_empty()).map(|text| clipped(text))
    };
    let triage = |label: &str, optimiser_off| {
        let mut all = finding.iter().flat_map(|finding| &finding.triage);
        Some(all.find(|t| t.label == label && t.optimiser_off == optimiser_off)?.verdict)
    };
    let verdict_on = |target| match finding {
        Some(finding) if target == item.target => Some(finding.verdict),
        _ => triage(manifest.label(target), false),
    };
    FindingView {
        standing: item.standing,
        word: item.standing.word(),
        id: &item.id,
        target: item.target,
        label: manifest.label(item.target),
        family: finding
            .map(|f| &f.family)
            .or(note.map(|n| &n.family))
            .map_or("other", |family| family),
        summary: clipped(item.summary()),
        facts: facts(item),
        explanation: text(finding.map(|f| &f.explanation).or(item.reason.as_ref())),
        listing: text(finding.map(|f| &f.listing).or(note.map(|n| &n.listing))),
        links: links(digest, item),
        verdicts: (0..digest.targets.len()).map(verdict_on).collect(),
        without_optimiser: triage(manifest.label(item.target), true),
    }
}

fn facts(item: &Item) -> Vec<String> {
    let mut facts: Vec<_> = item.verdict.iter().map(Verdict::to_string).collect();
    match item.standing {
        Standing::Fixed => facts.push("the baseline's repro now passes".to_owned()),
        Standing::NotSeen => {
            facts.push("in the baseline, with no repro that shows it fixed or broken".to_owned())
        }
        _ if item.was_replayed => facts.push("the baseline's repro still fails".to_owned()),
        _ => {}
    }
    facts.extend((item.count > 0).then(|| format!("seen in {}", counted(item.count, "case"))));
    if let Some(Finding { repeats, blame, reduction, .. }) = &item.finding {
        facts.push(repeats.to_string());
        facts.extend(blame.iter().map(|pass| format!("first wrong after {pass}")));
        facts.extend(reduction.map(|reduction| {
            let (before, after) = (reduction.instructions_before, reduction.instructions_after);
            format!("reduced from {before} to {after} instructions")
        }));
    }
    facts
}

fn links(digest: &Digest, item: &Item) -> Vec<Link> {
    const FILES: [&str; 8] = [
        "report.md",
        "reduced.case",
        "reduced.spvasm",
        "reduced.spv",
        "repro.c",
        "repro.amber",
        "original.case",
        "finding.json",
    ];
    let folder = item.finding.iter().map(|finding| format!("{FINDINGS}/{}", finding.folder));
    let paths = folder.flat_map(|folder| FILES.map(|name| format!("{folder}/{name}")));
    (paths.chain(item.saved.clone()))
        .filter(|path| digest.run.path.join(path).exists())
        .map(|path| Link {
            name: path.rsplit('/').next().unwrap_or_default().to_owned(),
            href: href(&path),
        })
        .collect()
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
    let details: Vec<_> = row.reason.iter().chain(&row.notes).cloned().chain(ids).collect();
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
