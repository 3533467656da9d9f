//! Running a baseline's repros, which alone can show that a finding is fixed.

use super::Attempt;
use crate::{
    baseline::{Repro, ReproNote},
    run_folder::TargetRecord,
};
use assay_oracle::{
    case::Case,
    judge::{JudgeOptions, judge},
    target::Target,
    verdict::Verdict,
};

/// The entries of a target's baseline that have a repro, and its fixed repros.
pub fn ids(record: &TargetRecord) -> impl Iterator<Item = String> + Send {
    let has_repro = |id: &&String| repro(record, id).is_some_and(|repro| repro.case.exists());
    record.expected.failures.keys().filter(has_repro).chain(&record.expected.fixed).cloned()
}

fn repro(record: &TargetRecord, id: &str) -> Option<Repro> {
    Repro::of(record.expected.file.as_deref()?, &record.info.label, id)
}

/// With the patterns of its variants. A note that cannot be read is left for [`attempt`] to report.
pub fn note(record: &TargetRecord, id: &str) -> Option<ReproNote> {
    let repro = repro(record, id)?;
    let mut note = repro.note().ok()??;
    for variant in repro.variants().ok()? {
        note.patterns.absorb(variant.note().ok()?.unwrap_or_default().patterns);
    }
    Some(note)
}

/// The verdict is a pass only if the repro and its variants passed often enough to show that the fault is gone.
pub fn attempt(
    record: &TargetRecord,
    id: &str,
    target: &mut dyn Target,
    options: &JudgeOptions,
) -> anyhow::Result<Attempt> {
    let repro =
        repro(record, id).ok_or_else(|| anyhow::anyhow!("the baseline has no repro of it"))?;
    let own = attempt_one(&repro, target, options)?;
    if own.judgement.verdict == Verdict::Pass {
        for variant in repro.variants()? {
            let attempt = attempt_one(&variant, target, options)?;
            if attempt.judgement.verdict != Verdict::Pass {
                return Ok(attempt);
            }
        }
    }
    let keep = own.judgement.verdict == Verdict::Pass && !record.expected.fixed.contains(id);
    Ok(Attempt { keep, ..own })
}

fn attempt_one(
    repro: &Repro,
    target: &mut dyn Target,
    options: &JudgeOptions,
) -> anyhow::Result<Attempt> {
    let (case, note) = (Case::load(&repro.case)?, repro.note()?.unwrap_or_default());
    let needed = note.passes_needed();
    let mut judgement = judge(&case, target, options)?;
    for _ in 1..needed.unwrap_or(note.tried) {
        if judgement.verdict == Verdict::Pass {
            judgement = judge(&case, target, options)?;
        }
    }
    if judgement.verdict == Verdict::Pass && needed.is_none() {
        let doubt = "it passed, but it failed too seldom for that to show a fix";
        (judgement.verdict, judgement.reason) = (Verdict::Inconclusive, Some(doubt.to_owned()));
    }
    Ok(Attempt { case: Some(case), ..judgement.into() })
}
