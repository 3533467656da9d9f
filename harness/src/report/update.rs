//! Rewriting baselines and their repros to match a run.

use super::{
    digest::Digest,
    ledger::{Item, Standing},
    snapshot::retake,
};
use crate::{
    baseline::{Baseline, Repro, ReproNote, Snapshot},
    finding::load_patterns,
    run_folder::FINDINGS,
};
use anyhow::Context;
use assay_oracle::host::stored::Stored;
use std::{collections::BTreeMap, path::Path};

/// Adds what is new and drops what is fixed. Entries that were not seen, and those of other
/// targets, stay.
pub fn update_baselines(digest: &mut Digest) -> anyhow::Result<()> {
    let mut by_file: BTreeMap<&Path, Vec<usize>> = BTreeMap::new();
    for (target, record) in digest.run.manifest.targets.iter().enumerate() {
        let file = record.expected.file.as_deref().with_context(|| {
            format!("{} has no baseline to update: give --baseline FILE", record.info.label)
        })?;
        by_file.entry(file).or_default().push(target);
    }
    for (file, targets) in &by_file {
        update(digest, file, targets)?;
    }
    let fixed = digest.ledger.headlines_with(Standing::Fixed);
    digest.spared =
        fixed.filter(|item| !is_dropped(digest, item)).map(|item| item.name.clone()).collect();
    digest.updated = by_file.into_keys().map(Path::to_owned).collect();
    Ok(())
}

/// A repro that is deleted cannot be had again, so there must be no doubt that it is fixed.
fn is_dropped(digest: &Digest, item: &Item) -> bool {
    let record = &digest.run.manifest.targets[item.target];
    item.standing == Standing::Fixed
        && !(item.has_repro && record.may_be_of_another_driver(&item.id))
}

/// An entry is written after its repro and dropped before it, so that none is ever left without.
fn update(digest: &Digest, file: &Path, targets: &[usize]) -> anyhow::Result<()> {
    let repro_of = |item: &Item| Repro::of(file, digest.run.manifest.label(item.target), &item.id);
    let items = digest.ledger.items().filter(|item| targets.contains(&item.target));
    let (dropped, kept): (Vec<_>, Vec<_>) = items.partition(|item| is_dropped(digest, item));
    let mut changes: BTreeMap<_, _> =
        dropped.iter().map(|item| (item.name.clone(), None)).collect();
    for item in kept.iter().filter(|item| !item.is_alarm()) {
        if let (Standing::New | Standing::Known, Some(verdict)) = (item.standing, item.verdict) {
            if let Some(repro) = repro_of(item) {
                save_repro(digest, item, &repro)?;
            }
            changes.insert(item.name.clone(), Some(verdict.into()));
        }
    }
    Baseline::load_or_start(file)?.rewrite(changes)?;
    for &target in targets {
        let label = digest.run.manifest.label(target);
        let own: Vec<_> = kept.iter().copied().filter(|item| item.target == target).collect();
        if let Some(snapshot) = retake(digest, target, &own, Snapshot::load(file, label)?.as_ref())?
        {
            snapshot.save(file, label)?;
        }
    }
    dropped.into_iter().filter_map(repro_of).try_for_each(|repro| repro.remove())
}

fn save_repro(digest: &Digest, item: &Item, repro: &Repro) -> anyhow::Result<()> {
    let Some(finding) = &item.finding else { return Ok(()) };
    // A repro that still fails stays as it is, so that the baseline changes only when the bugs do.
    if item.standing == Standing::Known && item.was_replayed && repro.note()?.is_some() {
        return Ok(());
    }
    let folder = digest.run.path.join(FINDINGS).join(&finding.folder);
    let note = ReproNote {
        format: ReproNote::FORMAT,
        verdict: Some(finding.verdict),
        summary: finding.summary.clone(),
        family: finding.family.clone(),
        listing: finding.listing.clone(),
        failed: finding.repeats.failed,
        tried: finding.repeats.tried,
        patterns: load_patterns(&folder)?,
    };
    repro.save(&folder.join("reduced.case"), &note)
}
