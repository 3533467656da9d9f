//! A finding, or an entry of the baseline, as the page shows it.

use super::{clipped, command, href, operations};
use crate::{
    baseline::row_name,
    finding::{Finding, PICTURES, VARIANTS},
    report::{
        digest::Digest,
        ledger::{Item, Standing},
        tally::counted,
    },
    run_folder::FINDINGS,
};
use assay_oracle::verdict::Verdict;
use serde::Serialize;
use std::{collections::BTreeSet, path::PathBuf};

#[derive(Serialize)]
pub struct FindingView<'a> {
    /// `LABEL/ID`, so that a link means the same bug on every night's page.
    anchor: String,
    standing: Standing,
    word: &'static str,
    id: &'a str,
    target: usize,
    label: &'a str,
    /// How it fails, or failed before it was fixed.
    pub verdict: Option<Verdict>,
    pub family: &'a str,
    pub operations: BTreeSet<String>,
    summary: String,
    facts: Vec<String>,
    tracker: Option<&'a str>,
    command: Option<String>,
    explanation: Option<String>,
    listing: Option<String>,
    pictures: Vec<Link>,
    links: Vec<Link>,
    variants: Vec<VariantView>,
    /// The repro's verdict on each target of the run, where it was tried.
    verdicts: Vec<Option<Verdict>>,
    without_optimiser: Option<Verdict>,
}

/// Another repro of the same cause. On another night it may be the one that gives the finding its id.
#[derive(Serialize)]
struct VariantView {
    anchor: String,
    id: String,
    summary: String,
    command: String,
    links: Vec<Link>,
}

#[derive(Serialize)]
struct Link {
    name: String,
    href: String,
}

impl<'a> FindingView<'a> {
    pub fn of(digest: &'a Digest, item: &'a Item, in_full: bool) -> Self {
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
        let listing = finding.map(|f| &f.listing).or(note.map(|n| &n.listing));
        let variants = finding.map(|finding| variants(digest, finding)).unwrap_or_default();
        let mut operations = operations::of(item.summary(), listing.map_or("", |listing| listing));
        for (_, variant) in &variants {
            operations.extend(operations::of(&variant.summary, &variant.listing));
        }
        let record = &manifest.targets[item.target];
        let variant_view = |(folder, variant): (String, Finding)| VariantView {
            anchor: href(&row_name(&record.info.label, &variant.id)),
            summary: clipped(&variant.summary),
            id: variant.id,
            command: command::of_case(record, &format!("{folder}/reduced.case")),
            links: links(digest, Some(folder), None),
        };
        let folder = finding.map(|finding| format!("{FINDINGS}/{}", finding.folder));
        Self {
            anchor: href(&item.name),
            standing: item.standing,
            word: item.standing.word(),
            id: &item.id,
            target: item.target,
            label: manifest.label(item.target),
            verdict: item.verdict.or(note.and_then(|note| note.verdict)),
            family: (finding.map(|f| &f.family).or(note.map(|n| &n.family)))
                .map_or("other", |family| family),
            operations,
            summary: clipped(item.summary()),
            facts: facts(item),
            tracker: item.url.as_deref().filter(|url| is_web_address(url)),
            command: command::of_item(digest, item),
            explanation: text(finding.map(|f| &f.explanation).or(item.reason.as_ref())),
            listing: text(listing),
            pictures: folder
                .iter()
                .filter(|_| in_full)
                .flat_map(|it| pictures(digest, it))
                .collect(),
            links: links(digest, folder, item.saved.clone()),
            variants: variants.into_iter().map(variant_view).collect(),
            verdicts: (0..digest.targets.len()).map(verdict_on).collect(),
            without_optimiser: triage(manifest.label(item.target), true),
        }
    }
}

/// Each with its folder, from the page's. One that cannot be read takes nothing from its finding.
fn variants(digest: &Digest, finding: &Finding) -> Vec<(String, Finding)> {
    let parent = format!("{FINDINGS}/{}/{VARIANTS}", finding.folder);
    let folders = Finding::folders(&digest.run.path.join(&parent)).unwrap_or_default();
    let load = |folder: &PathBuf| {
        Some((format!("{parent}/{}", folder.file_name()?.to_str()?), Finding::load(folder).ok()?))
    };
    folders.iter().filter_map(load).collect()
}

/// A run's folder may come from anywhere, and a link of another scheme can run a script.
fn is_web_address(url: &str) -> bool {
    url.starts_with("https://") || url.starts_with("http://")
}

fn facts(item: &Item) -> Vec<String> {
    let mut facts = Vec::new();
    match item.standing {
        Standing::Fixed => facts.push("the baseline's repro now passes".to_owned()),
        Standing::NotSeen => {
            facts.push("in the baseline, with no repro that shows it fixed or broken".to_owned())
        }
        _ if item.was_replayed => facts.push("the baseline's repro still fails".to_owned()),
        _ => {}
    }
    facts.extend((item.count > 0).then(|| format!("seen in {}", counted(item.count, "case"))));
    if let Some(Finding { repeats, blame, shared_with, reduction, .. }) = &item.finding {
        facts.push(repeats.to_string());
        facts.extend(blame.iter().map(|pass| format!("first wrong after {pass}")));
        facts.extend(shared_with.iter().map(|tool| format!("fails alike in {tool}")));
        facts.extend(reduction.map(|reduction| {
            let (before, after) = (reduction.instructions_before, reduction.instructions_after);
            format!("reduced from {before} to {after} instructions")
        }));
    }
    facts
}

fn pictures(digest: &Digest, folder: &str) -> Vec<Link> {
    let paths = PICTURES.iter().map(|(title, file)| (title, format!("{folder}/{file}")));
    (paths.filter(|(_, path)| digest.run.path.join(path).exists()))
        .map(|(&title, path)| Link { name: title.into(), href: href(&path) })
        .collect()
}

fn links(digest: &Digest, folder: Option<String>, saved: Option<String>) -> Vec<Link> {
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
    let paths = folder.iter().flat_map(|folder| FILES.map(|name| format!("{folder}/{name}")));
    (paths.chain(saved))
        .filter(|path| digest.run.path.join(path).exists())
        .map(|path| Link {
            name: path.rsplit('/').next().unwrap_or_default().to_owned(),
            href: href(&path),
        })
        .collect()
}
