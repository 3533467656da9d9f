//! Merging the shards of a campaign into one folder, which is then reported like any run.

use super::{CASES, Event, FINDINGS, Manifest, Row, RunFolder, StoredRun, Task, Totals, Work};
use crate::finding::{Finding, Side, VARIANTS, load_patterns, save_patterns};
use assay_oracle::{
    host::{files, stored::Stored},
    verdict::Verdict,
};
use assay_triage::recognise::BugPatterns;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

/// The manifest of all the shards together. There must be one at least.
pub fn merged_manifest(shards: &[StoredRun]) -> Manifest {
    let mut merged = shards[0].manifest.clone();
    merged.is_merged = true;
    for StoredRun { manifest, .. } in &shards[1..] {
        merged.shards.held.extend(&manifest.shards.held);
        merged.started = merged.started.min(manifest.started.clone());
    }
    merged
}

pub fn merge(shards: &[StoredRun], problems: Vec<String>, out: &RunFolder) -> anyhow::Result<()> {
    let renames = renames(shards, &out.run.manifest)?;
    merge_rows(shards, &renames, out)?;
    merge_findings(shards, &renames, &out.run.path)?;
    let mut totals =
        Totals { format: Totals::FORMAT, finished: true, problems, ..Totals::default() };
    for shard in shards {
        copy_tree(&shard.path.join(CASES), &out.run.path.join(CASES))?;
        totals.merge(shard.totals()?);
    }
    let mut seen = BTreeSet::new();
    totals.problems.retain(|problem| seen.insert(problem.clone()));
    out.save_totals(&totals)
}

/// A finding is one id on one target.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct FindingName {
    id: String,
    label: String,
}

/// The new ids of one shard's findings.
type Renames = BTreeMap<FindingName, String>;

impl FindingName {
    fn of(finding: &Finding) -> Self {
        Self { id: finding.id.clone(), label: finding.target.label.clone() }
    }
}

/// A regression must not merge with an old bug that has its id in another shard, or in a baseline
/// which its own shard was not given. Nor must a crash merge with one at another site.
fn renames(shards: &[StoredRun], merged: &Manifest) -> anyhow::Result<Vec<Renames>> {
    let findings: Vec<_> = shards.iter().map(StoredRun::findings).collect::<Result<_, _>>()?;
    let old = findings.iter().flatten().filter(|finding| finding.is_preexisting);
    let old: BTreeSet<_> = old.map(FindingName::of).collect();
    let rename = |shard: &StoredRun, finding: &Finding| {
        let (name, target) = (FindingName::of(finding), merged.position(&finding.target.label)?);
        let lists =
            |manifest: &Manifest| manifest.targets[target].expected.status(&name.id).is_some();
        let is_old = |id: &str| old.contains(&FindingName { id: id.to_owned(), ..name.clone() });
        let is_regression = merged.targets[target].against.is_some() && !finding.is_preexisting;
        let is_listed_now =
            lists(merged) && !lists(&shard.manifest) && !Side::Regression.has_marked(&name.id);
        let id = Side::Regression.ids(&name.id).skip(1).find(|id| !is_old(id))?;
        (is_regression && (is_old(&name.id) || is_listed_now)).then(|| (name.clone(), id))
    };
    let by_site = |finding: &Finding| {
        let (name, site) = (FindingName::of(finding), finding.site()?);
        let is_listed =
            merged.targets[merged.position(&name.label)?].expected.status(&name.id).is_some();
        let namesakes = findings.iter().flatten().filter(|it| FindingName::of(it) == name);
        let first = namesakes.filter_map(Finding::site).min()?;
        (site != first && !is_listed).then(|| (name.clone(), site.mark(&name.id)))
    };
    let of_shard = |(shard, own): (&StoredRun, &Vec<Finding>)| {
        own.iter()
            .filter_map(|finding| rename(shard, finding).or_else(|| by_site(finding)))
            .collect()
    };
    Ok(shards.iter().zip(&findings).map(of_shard).collect())
}

fn rename_in(row: &mut Row, label: &str, renames: &Renames) {
    let renamed = |id: &String| {
        renames.get(&FindingName { id: id.clone(), label: label.to_owned() }).unwrap_or(id).clone()
    };
    row.sightings.iter_mut().for_each(|sighting| sighting.id = renamed(&sighting.id));
    row.imprints.iter_mut().for_each(|each| each.ids = each.ids.iter().map(renamed).collect());
}

fn merge_rows(shards: &[StoredRun], renames: &[Renames], out: &RunFolder) -> anyhow::Result<()> {
    // Every shard replays every repro. One failure shows that a bug is still there.
    let mut replays: BTreeMap<Task, Row> = BTreeMap::new();
    let weight = |row: &Row| (row.is_failure(), row.verdict == Verdict::Pass);
    for (shard, renames) in shards.iter().zip(renames) {
        shard.rows(|mut row| {
            let label = shard.manifest.label(row.task.target);
            rename_in(&mut row, label, renames);
            if let Work::Replay(_) = row.task.work {
                if replays.get(&row.task).is_none_or(|kept| weight(kept) < weight(&row)) {
                    replays.insert(row.task.clone(), row);
                }
                return Ok(());
            }
            out.journal.append(&Event::Done(Box::new(row)))
        })?;
    }
    for row in replays.into_values() {
        out.journal.append(&Event::Done(Box::new(row)))?;
    }
    Ok(())
}

/// Keeps the smallest repro of each finding, and all that the shards learned of it.
fn merge_findings(shards: &[StoredRun], renames: &[Renames], out: &Path) -> anyhow::Result<()> {
    let size = |finding: &Finding| finding.reduction.map_or(usize::MAX, |r| r.instructions_after);
    let mut best: BTreeMap<FindingName, (&StoredRun, Finding)> = BTreeMap::new();
    let mut patterns: BTreeMap<FindingName, BugPatterns> = BTreeMap::new();
    let mut variants: BTreeMap<FindingName, Vec<PathBuf>> = BTreeMap::new();
    for (shard, renames) in shards.iter().zip(renames) {
        for mut finding in shard.findings()? {
            if let Some(id) = renames.get(&FindingName::of(&finding)) {
                finding.id.clone_from(id);
            }
            let name = FindingName::of(&finding);
            let learned = load_patterns(&shard.path.join(FINDINGS).join(&finding.folder))?;
            patterns.entry(name.clone()).or_default().absorb(learned);
            let folder = shard.path.join(FINDINGS).join(&finding.folder);
            variants
                .entry(name.clone())
                .or_default()
                .extend(Finding::folders(&folder.join(VARIANTS))?);
            if best.get(&name).is_none_or(|(_, kept)| size(&finding) < size(kept)) {
                best.insert(name, (shard, finding));
            }
        }
    }
    let mut taken = BTreeSet::new();
    for (name, (shard, mut finding)) in best {
        let from = shard.path.join(FINDINGS).join(&finding.folder);
        finding.folder =
            Finding::folder_name(&name.id, &name.label, |folder| taken.contains(folder));
        let to = out.join(FINDINGS).join(&finding.folder);
        copy_tree(&from, &to)?;
        for variant in &variants[&name] {
            let copy = to.join(VARIANTS).join(variant.file_name().unwrap_or_default());
            if !copy.exists() {
                copy_tree(variant, &copy)?;
            }
        }
        finding.save(&to)?;
        save_patterns(&to, &patterns[&name])?;
        taken.insert(finding.folder);
    }
    Ok(())
}

fn copy_tree(from: &Path, to: &Path) -> anyhow::Result<()> {
    if from.exists() {
        for entry in walkdir::WalkDir::new(from) {
            let entry = entry?;
            if entry.file_type().is_file() {
                files::copy(entry.path(), &to.join(entry.path().strip_prefix(from)?))?;
            }
        }
    }
    Ok(())
}
