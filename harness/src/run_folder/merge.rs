//! Merging the shards of a campaign into one folder, which is then reported like any run.

use super::{CASES, Event, FINDINGS, Manifest, Row, RunFolder, StoredRun, Task, Totals, Work};
use crate::finding::{Finding, load_patterns, save_patterns};
use assay_oracle::{
    host::{files, stored::Stored},
    verdict::Verdict,
};
use assay_triage::recognise::BugPatterns;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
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
    merge_rows(shards, out)?;
    merge_findings(shards, &out.run.path)?;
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

fn merge_rows(shards: &[StoredRun], out: &RunFolder) -> anyhow::Result<()> {
    // Every shard replays every repro. One failure shows that a bug is still there.
    let mut replays: BTreeMap<Task, Row> = BTreeMap::new();
    let weight = |row: &Row| (row.is_failure(), row.verdict == Verdict::Pass);
    for shard in shards {
        shard.rows(|row| {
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
fn merge_findings(shards: &[StoredRun], out: &Path) -> anyhow::Result<()> {
    let size = |finding: &Finding| finding.reduction.map_or(usize::MAX, |r| r.instructions_after);
    let mut best: BTreeMap<FindingName, (&StoredRun, Finding)> = BTreeMap::new();
    let mut patterns: BTreeMap<FindingName, BugPatterns> = BTreeMap::new();
    for shard in shards {
        for finding in shard.findings()? {
            let name = FindingName { id: finding.id.clone(), label: finding.target.label.clone() };
            let learned = load_patterns(&shard.path.join(FINDINGS).join(&finding.folder))?;
            patterns.entry(name.clone()).or_default().absorb(learned);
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
