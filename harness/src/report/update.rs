//! Rewriting baselines and their repros to match a run.

use super::{
    digest::Digest,
    ledger::{Item, Standing},
    snapshot::retake,
};
use crate::{
    baseline::{Baseline, FIXED, Repro, ReproNote, Snapshot, encode, row_name},
    finding::{Finding, load_patterns},
    run_folder::{FINDINGS, Row},
};
use anyhow::Context;
use assay_oracle::host::stored::Stored;
use std::{collections::BTreeMap, path::Path};

/// Adds what is new or pre-existing, and drops what is fixed, whose repros stay as tests. Entries that
/// were not seen, and those of other targets, stay.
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

/// A fixed repro must pass from then on, so there must be no doubt that it is fixed.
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
    for item in kept.iter().filter(|item| item.can_be_listed()) {
        if let (Standing::New | Standing::Preexisting | Standing::Known, Some(verdict)) =
            (item.standing, item.verdict)
        {
            if let Some(repro) = repro_of(item) {
                save_repro(digest, item, &repro)?;
            }
            changes.insert(item.name.clone(), Some(verdict.into()));
        }
    }
    for row in digest.ledger.relapses.iter().filter(|row| targets.contains(&row.task.target)) {
        let label = digest.run.manifest.label(row.task.target);
        let id = row.name.strip_prefix(FIXED).unwrap_or(&row.name);
        // It is a known failure again, under its own id unless a finding has taken it over.
        match (Repro::of(file, label, &row.name), vacancy(file, label, &encode(id))) {
            (Some(fixed), _) if !fixed.case.exists() => {}
            (Some(fixed), _) if is_taken_over(digest, row, id) => fixed.remove()?,
            (Some(fixed), Some((id, place))) => {
                fixed.move_to(&place, None)?;
                changes.insert(row_name(label, "") + &id, Some(row.verdict.into()));
            }
            _ => {}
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
    for item in dropped {
        let label = digest.run.manifest.label(item.target);
        let repro = repro_of(item).filter(|repro| repro.case.exists());
        if let Some((repro, (_, place))) =
            repro.zip(vacancy(file, label, &format!("{FIXED}{}", item.id)))
        {
            repro.move_to(&place, item.url.as_ref())?;
        }
    }
    Ok(())
}

/// Whether the repro of a finding that is being added is this very case.
fn is_taken_over(digest: &Digest, row: &Row, id: &str) -> bool {
    let item = digest.ledger.get(row.task.target, id);
    row.ids().contains(id) && item.is_some_and(|item| item.standing <= Standing::Preexisting)
}

/// The id, numbered if another repro has it, and its place.
fn vacancy(file: &Path, label: &str, id: &str) -> Option<(String, Repro)> {
    let ids = std::iter::once(id.to_owned()).chain((2..).map(|number| format!("{id}-{number}")));
    let mut places = ids.map_while(|id| Repro::of(file, label, &id).map(|place| (id, place)));
    places.find(|(_, place)| !place.case.exists())
}

fn save_repro(digest: &Digest, item: &Item, repro: &Repro) -> anyhow::Result<()> {
    let Some(finding) = &item.finding else { return Ok(()) };
    let folder = digest.run.path.join(FINDINGS).join(&finding.folder);
    // A repro that still fails stays as it is, so that the baseline changes only when the bugs do.
    if !(item.standing == Standing::Known && item.was_replayed && repro.note()?.is_some()) {
        let note = ReproNote { url: item.url.clone(), ..note_of(finding, &folder)? };
        repro.save(&folder.join("reduced.case"), &note)?;
    }
    for variant in &finding.variants {
        let (kept, folder) = (repro.variant(&variant.id), folder.join(&variant.folder));
        if !kept.case.exists() {
            kept.save(&folder.join("reduced.case"), &note_of(&Finding::load(&folder)?, &folder)?)?;
        }
    }
    Ok(())
}

fn note_of(finding: &Finding, folder: &Path) -> anyhow::Result<ReproNote> {
    Ok(ReproNote {
        format: ReproNote::FORMAT,
        verdict: Some(finding.verdict),
        summary: finding.summary.clone(),
        family: finding.family.clone(),
        listing: finding.listing.clone(),
        failed: finding.repeats.failed,
        tried: finding.repeats.tried,
        patterns: load_patterns(folder)?,
        url: None,
    })
}
