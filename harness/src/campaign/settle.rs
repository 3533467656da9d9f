//! The last change to a run's findings, once its cases have ended or its shards are merged.

use crate::{
    finding::{Finding, load_patterns},
    report::{Digest, Standing},
    run_folder::{FINDINGS, RunFolder, StoredRun},
};
use anyhow::Context;
use assay_oracle::host::files::DRAFT_PREFIX;
use assay_triage::{
    group::{Candidate, group},
    recognise::Scrutiny,
};
use std::{fs, path::PathBuf};

/// Leaves one finding for each cause, with its count. Gives what the reports are written from.
pub fn settle(folder: &RunFolder) -> anyhow::Result<Digest> {
    // Without reduction the patterns say little, and the ids depend on no order.
    if folder.run.manifest.reduce {
        fold_into_causes(&folder.run)?;
    }
    let digest = Digest::of(&folder.run)?;
    recount(&digest)?;
    Ok(digest)
}

fn fold_into_causes(run: &StoredRun) -> anyhow::Result<()> {
    let (findings, mut folds) = (run.findings()?, run.folds()?);
    for (target, record) in run.manifest.targets.iter().enumerate() {
        let own = || findings.iter().filter(|finding| finding.target.label == record.info.label);
        let candidate = |finding: &Finding| {
            anyhow::Ok(Candidate {
                id: finding.id.clone(),
                verdict: finding.verdict,
                patterns: load_patterns(&folder_of(run, finding))?,
                is_listed: record.expected.status(&finding.id).is_some(),
                would_hide: record.scrutiny() == Scrutiny::Strict
                    && Standing::of_finding(&run.manifest, finding) != Standing::New,
            })
        };
        let candidates: Vec<_> = own().map(candidate).collect::<Result<_, _>>()?;
        let earlier = folds.of(target);
        // A regression and an old bug are two causes, however alike they look.
        let is_old = |it: &Candidate| own().any(|own| own.id == it.id && own.is_preexisting);
        let (old, new): (Vec<_>, Vec<_>) = candidates.into_iter().partition(is_old);
        let mut folded = group(&old, &group(&new, &earlier));
        folded.retain(|id, cause| id != cause);
        // The rows are pointed to the cause first, so that none is ever left without a finding.
        if folded != earlier {
            folds.set(target, folded.clone());
            run.save_folds(&folds)?;
        }
        own().filter(|it| folded.contains_key(&it.id)).try_for_each(|it| remove(run, it))?;
    }
    Ok(())
}

/// It goes in one step, so that no reader sees half a finding.
fn remove(run: &StoredRun, finding: &Finding) -> anyhow::Result<()> {
    let folder = folder_of(run, finding);
    let doomed = folder.with_file_name(format!("{DRAFT_PREFIX}{}", finding.folder));
    let removed = fs::rename(&folder, &doomed).and_then(|()| fs::remove_dir_all(&doomed));
    removed.with_context(|| format!("cannot remove {}", folder.display()))
}

/// Only the journal knows in how many cases a finding showed, over all sittings and shards.
fn recount(digest: &Digest) -> anyhow::Result<()> {
    for item in digest.ledger.items() {
        let count = item.count.max(1);
        if let Some(finding) = item.finding.as_ref().filter(|finding| finding.count != count) {
            Finding { count, ..finding.clone() }.save(&folder_of(&digest.run, finding))?;
        }
    }
    Ok(())
}

fn folder_of(run: &StoredRun, finding: &Finding) -> PathBuf {
    run.path.join(FINDINGS).join(&finding.folder)
}
