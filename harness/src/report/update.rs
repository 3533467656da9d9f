//! Rewriting baselines and their repros to match a run.

use super::{
    digest::Digest,
    ledger::{Item, Standing},
};
use crate::{
    baseline::{Baseline, Repro, ReproNote},
    files,
    finding::Patterns,
    run_folder::FINDINGS,
};
use anyhow::Context;
use std::{collections::BTreeMap, path::Path};

/// Adds what is new and drops what is fixed. Entries that were not seen, and those of other
/// targets, stay.
pub fn update_baselines(digest: &mut Digest) -> anyhow::Result<()> {
    let mut by_file: BTreeMap<&Path, Vec<&Item>> = BTreeMap::new();
    for (target, record) in digest.run.manifest.targets.iter().enumerate() {
        let file = record.expected.file.as_deref().with_context(|| {
            format!("{} has no baseline to update: give --baseline FILE", record.info.label)
        })?;
        let items = digest.ledger.items().filter(|item| item.target == target);
        by_file.entry(file).or_default().extend(items);
    }
    for (file, items) in &by_file {
        update(digest, file, items)?;
    }
    digest.updated = by_file.into_keys().map(Path::to_owned).collect();
    Ok(())
}

/// An entry is written after its repro and dropped before it, so that none is ever left without.
fn update(digest: &Digest, file: &Path, items: &[&Item]) -> anyhow::Result<()> {
    let repro_of = |item: &Item| Repro::of(file, digest.run.manifest.label(item.target), &item.id);
    let mut changes = BTreeMap::new();
    for item in items {
        match (item.standing, item.verdict) {
            (Standing::New | Standing::Known, Some(verdict)) => {
                if let Some(repro) = repro_of(item) {
                    save_repro(digest, item, &repro)?;
                }
                changes.insert(item.name.clone(), Some(verdict.into()));
            }
            (Standing::Fixed, _) => drop(changes.insert(item.name.clone(), None)),
            _ => {}
        }
    }
    Baseline::load_or_start(file)?.rewrite(changes)?;
    let fixed = items.iter().filter(|item| item.standing == Standing::Fixed);
    fixed.filter_map(|item| repro_of(item)).try_for_each(|repro| repro.remove())
}

fn save_repro(digest: &Digest, item: &Item, repro: &Repro) -> anyhow::Result<()> {
    let Some(finding) = &item.finding else { return Ok(()) };
    // A repro that still fails stays as it is, so that the baseline changes only when the bugs do.
    if item.standing == Standing::Known && item.was_replayed && repro.case.exists() {
        return Ok(());
    }
    let folder = digest.run.path.join(FINDINGS).join(&finding.folder);
    let note = ReproNote {
        format: files::FORMAT,
        verdict: Some(finding.verdict),
        summary: finding.summary.clone(),
        family: finding.family.clone(),
        listing: finding.listing.clone(),
        failed: finding.repeats.failed,
        tried: finding.repeats.tried,
        patterns: serde_json::to_value(Patterns::load(&folder)?)?,
    };
    repro.save(&folder.join("reduced.case"), &note)
}
