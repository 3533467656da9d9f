//! Names the first pass after which a module is wrong, for the compilers that let us look between passes.

use crate::{FailingCase, reduce::judge_as_output};
use assay_oracle::{
    case::Step,
    judge::{JudgeOptions, judge},
    target::{Job, PassLists, Target},
    verdict::Verdict,
};

pub fn blame(
    repro: &FailingCase,
    target: &mut dyn Target,
    options: &JudgeOptions,
) -> Option<String> {
    match target.info().behaviour.pass_lists {
        Some(lists) => by_prefixes(repro, lists, target, options),
        None => by_dumps(repro, target, options),
    }
}

/// Interprets the module as each pass leaves it.
fn by_dumps(
    repro: &FailingCase,
    target: &mut dyn Target,
    options: &JudgeOptions,
) -> Option<String> {
    let Step::Run(run) = repro.case.steps.get(repro.failure().step)? else { return None };
    // The message of a crash or a refusal names its pass.
    if repro.failure().symptom.verdict() != Verdict::Mismatch {
        return None;
    }
    let source = &repro.case.modules[run.stage().module].words;
    let dumps = target.dump_passes(&repro.case, run)?;
    let verdict = |words: &Vec<u32>| {
        let output =
            |job: &Job| if job.words() == source { words.clone() } else { job.words().to_vec() };
        judge_as_output(&repro.case, target.info(), options, output)
            .ok()
            .map(|judgement| judgement.verdict)
    };
    let verdicts: Vec<_> = dumps.after.iter().map(|(_, words)| verdict(words)).collect();
    // A pass that leaves a checked result undefined has lost it, even where no one reading calls that wrong.
    let lost = || verdicts.iter().position(|&verdict| verdict == Some(Verdict::Inconclusive));
    let wrong =
        verdicts.iter().position(|verdict| verdict.is_some_and(Verdict::is_finding)).or_else(lost);
    Some(wrong.map_or(&dumps.rest, |pass| &dumps.after[pass].0).clone())
}

/// Runs ever longer prefixes of the passes. A later pass can hide a fault, so no bisection would do.
fn by_prefixes(
    repro: &FailingCase,
    lists: &dyn PassLists,
    target: &mut dyn Target,
    options: &JudgeOptions,
) -> Option<String> {
    let passes = lists.expand(target.info(), &repro.case.passes).ok()?;
    let last = (0..passes.len()).find(|&last| {
        let mut case = repro.case.clone();
        case.passes = passes[..=last].to_vec();
        judge(&case, target, options).is_ok_and(|judgement| judgement.verdict.is_finding())
    })?;
    Some(passes[last].clone())
}
