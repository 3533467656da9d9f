//! Folding a finding into another that explains it.
//!
//! A narrow form of a bug gets an id of its own only if it happens to be found before the broad form.
//! Folding it afterwards keeps the order of the cases, and so the threads and shards, out of the ids.

use super::Standing;
use crate::{
    finding::{Finding, load_patterns},
    run_folder::{FINDINGS, Run},
};
use anyhow::Context;
use assay_oracle::host::files::DRAFT_PREFIX;
use assay_triage::recognise::Scrutiny;
use std::fs;

/// Only whoever holds the run's lock may call this.
pub fn fold_findings(run: &Run) -> anyhow::Result<()> {
    // Without reduction the patterns say little, and the ids depend on no order.
    if !run.manifest.reduce {
        return Ok(());
    }
    let folder = |finding: &Finding| run.path.join(FINDINGS).join(&finding.folder);
    let mut all = Vec::new();
    for finding in run.findings()? {
        all.push((load_patterns(&folder(&finding))?, finding));
    }
    // Of two that explain each other, the one with the plainer id stays.
    all.sort_by_key(|(_, finding)| finding.id.len());
    let mut folds = run.folds()?;
    for index in (0..all.len()).rev() {
        let (patterns, narrow) = &all[index];
        let Some(target) = run.manifest.position(&narrow.target.label) else { continue };
        // A known bug keeps its entry, and a new one is not hidden behind it.
        let record = &run.manifest.targets[target];
        let is_listed = record.expected.status(&narrow.id).is_some();
        let may_hide = |broad| {
            record.scrutiny() == Scrutiny::Strict
                && Standing::of_finding(&run.manifest, broad) != Standing::New
        };
        let broad = all.iter().find(|(others, broad)| {
            let is_sibling = broad.target.label == narrow.target.label && broad.id != narrow.id;
            is_sibling
                && !folds.has(target, &broad.id)
                && broad.verdict == narrow.verdict
                && !may_hide(broad)
                && others.cover(patterns)
        });
        if let Some((_, broad)) = broad.filter(|_| !is_listed) {
            folds.add(target, &narrow.id, &broad.id);
            run.save_folds(&folds)?;
        }
        if folds.has(target, &narrow.id) {
            // It goes in one step, so that no reader sees half a finding.
            let doomed = run.path.join(FINDINGS).join(format!("{DRAFT_PREFIX}{}", narrow.folder));
            let removed =
                fs::rename(folder(narrow), &doomed).and_then(|()| fs::remove_dir_all(&doomed));
            removed.with_context(|| format!("cannot remove {}", folder(narrow).display()))?;
            all.remove(index);
        }
    }
    Ok(())
}
