//! The last change to a run's findings, once its cases have ended or its shards are merged.

use crate::{
    finding::{Finding, list_variants, load_patterns, load_variants, make_variant},
    report::{Digest, Standing},
    run_folder::{FINDINGS, RunFolder, StoredRun},
};
use assay_oracle::{case::Case, goal::Goal};
use assay_triage::{
    group::{Candidate, Causes, group},
    name::is_told_by_message,
    recognise::Scrutiny,
    refusal,
};
use std::{collections::BTreeMap, path::PathBuf};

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
            let standing = Standing::of_finding(&run.manifest, finding);
            let variants = load_variants(&folder_of(run, finding))?;
            anyhow::Ok(Candidate {
                clues: variants.iter().chain([finding]).filter_map(|it| it.clues.clone()).collect(),
                is_excused: standing != Standing::New,
                is_of_same_build: standing == Standing::Known && !record.may_have_changed(),
                id: finding.id.clone(),
                verdict: finding.verdict,
                patterns: load_patterns(&folder_of(run, finding))?,
                is_listed: record.expected.status(&finding.id).is_some(),
                would_hide: record.scrutiny() == Scrutiny::Strict && standing != Standing::New,
            })
        };
        let candidates: Vec<_> = own().map(candidate).collect::<Result<_, _>>()?;
        let mut earlier = Causes::new();
        // A shard's variants come with no folds, and another shard may have one as a finding.
        for finding in own() {
            let mut variants = load_variants(&folder_of(run, finding))?;
            // What is new in one shard is not excused by another.
            let standing = |it| Standing::of_finding(&run.manifest, it);
            variants.retain(|variant| {
                !own().any(|it| it.id == variant.id && standing(it) != standing(finding))
            });
            earlier.extend(variants.into_iter().map(|it| (it.id, finding.id.clone())));
        }
        earlier.extend(folds.of(target));
        for (id, cause) in silent_refusals(run, &record.info.label, own())? {
            earlier.entry(id).or_insert(cause);
        }
        // A regression and an old bug are two causes, however alike they look.
        let is_old = |it: &Candidate| own().any(|own| own.id == it.id && own.is_preexisting);
        let (old, new): (Vec<_>, Vec<_>) = candidates.into_iter().partition(is_old);
        let mut folded = group(&old, &group(&new, &earlier));
        folded.retain(|id, cause| id != cause);
        // The rows are pointed to the cause first, so that none is ever left without a finding.
        if folded != folds.of(target) {
            folds.set(target, folded.clone());
            run.save_folds(&folds)?;
        }
        for finding in own() {
            if let Some(cause) = own().find(|it| folded.get(&finding.id) == Some(&it.id)) {
                make_variant(&folder_of(run, finding), &folder_of(run, cause))?;
            }
        }
        let mut causes = own().filter(|finding| !folded.contains_key(&finding.id));
        causes.try_for_each(|cause| list_variants(&folder_of(run, cause)))?;
    }
    Ok(())
}

/// A tool that gives no reason has its refusals named by their code, which one cause gives many ids.
/// Only new ones are joined, so that none is excused by it.
fn silent_refusals<'a>(
    run: &StoredRun,
    label: &str,
    findings: impl Iterator<Item = &'a Finding>,
) -> anyhow::Result<Causes> {
    let mut by_words: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for finding in findings.filter(|it| Standing::of_finding(&run.manifest, it) == Standing::New) {
        if let Some(goal @ Goal::Refusal(_)) = finding.clues.as_ref().map(|clues| &clues.goal)
            && !is_told_by_message(goal)
            && let Ok(repro) = Case::load(&folder_of(run, finding).join("reduced.case"))
        {
            by_words.entry(goal).or_default().push((&*finding.id, refusal::opcodes(&repro)));
        }
    }
    let taken = run.totals()?.targets.remove(label).unwrap_or_default().taken;
    let folds = by_words.into_values().map(|alike| refusal::by_untaken_instruction(alike, &taken));
    Ok(folds.flatten().collect())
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
