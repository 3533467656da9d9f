//! Names the first pass after which a module is wrong, for the compilers that let us look between passes.

use assay_compiler::Stage;
use assay_oracle::{
    case::{Case, Step},
    judge::{JudgeOptions, judge},
    target::{Job, Target, TargetKind},
    verdict::Verdict,
};
use assay_targets::{builtin, spirv_opt};
use assay_triage::reduce::{Specimen, judge_as_output};

pub fn blame(repro: &Specimen, target: &mut dyn Target, options: &JudgeOptions) -> Option<String> {
    match target.info().kind {
        TargetKind::Builtin => blame_builtin(repro, target, options),
        TargetKind::SpirvOpt => blame_optimiser(repro, target, options),
        _ => None,
    }
}

/// Interprets the module as each pass leaves it.
fn blame_builtin(repro: &Specimen, target: &dyn Target, options: &JudgeOptions) -> Option<String> {
    let Step::Dispatch(dispatch) = repro.case.steps.get(repro.failure().step)? else { return None };
    // The message of a crash or a refusal names its pass.
    if repro.failure().symptom.verdict() != Verdict::Mismatch {
        return None;
    }
    let source = &repro.case.modules[dispatch.module].words;
    let stages = assay_compiler::stages(
        &*assay_ir::read(source).ok()?,
        &dispatch.launch,
        builtin::faults_of(target.info())?,
    );
    let verdict = |stage: &Stage| {
        let words = assay_ir::write(&stage.module);
        let output =
            |job: &Job| if job.words == source { words.clone() } else { job.words.to_vec() };
        judge_as_output(&repro.case, target.info(), options, output)
            .ok()
            .map(|judgement| judgement.verdict)
    };
    let verdicts: Vec<_> = stages.iter().map(verdict).collect();
    // A pass that leaves a checked result undefined has lost it, even where no one reading calls that wrong.
    let lost = || verdicts.iter().position(|&verdict| verdict == Some(Verdict::Inconclusive));
    let wrong =
        verdicts.iter().position(|verdict| verdict.is_some_and(Verdict::is_finding)).or_else(lost);
    Some(wrong.map_or(assay_compiler::BACK_END, |stage| stages[stage].pass).to_owned())
}

/// Runs ever longer prefixes of the passes. A later pass can hide a fault, so no bisection would do.
fn blame_optimiser(
    repro: &Specimen,
    target: &mut dyn Target,
    options: &JudgeOptions,
) -> Option<String> {
    let passes = spirv_opt::expand(target.info(), &repro.case.passes).ok()?;
    let last = (0..passes.len()).find(|&last| {
        let case = Case { passes: passes[..=last].to_vec(), ..repro.case.clone() };
        judge(&case, target, options).is_ok_and(|judgement| judgement.verdict.is_finding())
    })?;
    Some(passes[last].clone())
}
