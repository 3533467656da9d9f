//! Names the first pass after which a module is wrong, for the compilers that let us look between passes.

use crate::{FailingCase, reduce::judge_as_output};
use assay_ir::binary;
use assay_oracle::{
    case::{Case, Step},
    judge::{JudgeOptions, judge},
    target::{Job, PassLists, Reply, Response, Target, TargetInfo},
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

/// Interprets the stages as each pass leaves them.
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
    let dumps = target.dump_passes(&repro.case, run)?;
    let (case, first) = with_own_modules(&repro.case, repro.failure().step)?;
    let verdict = |pass: usize| {
        let output = |job: &Job| {
            let stage = job.run.stage().module.checked_sub(first);
            let dumped = stage.and_then(|stage| dumps.module(pass, stage));
            dumped.map_or_else(|| job.program_words(), Vec::from)
        };
        judge_as_output(&case, target.info(), options, output).ok().map(|it| it.verdict)
    };
    let mut lost = None;
    let wrong = (0..dumps.after.len()).find(|&pass| {
        let verdict = verdict(pass);
        // A pass that leaves a checked result undefined has lost it, even where no one reading calls that wrong.
        lost = lost.or((verdict == Some(Verdict::Inconclusive)).then_some(pass));
        verdict.is_some_and(Verdict::is_finding)
    });
    Some(wrong.or(lost).map_or(&dumps.rest, |pass| &dumps.after[pass].0).clone())
}

/// Gives each stage of one step a copy of its module, since what the passes make of that serves
/// this stage of this pipeline alone. With the case comes the index of the first copy.
fn with_own_modules(original: &Case, step: usize) -> Option<(Case, usize)> {
    let mut case = original.clone();
    let Step::Run(run) = case.steps.get_mut(step)? else { return None };
    for stage in run.pipeline.stages_mut() {
        case.modules.push(original.modules.get(stage.module)?.clone());
        stage.module = case.modules.len() - 1;
    }
    Some((case, original.modules.len()))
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
    Some(passes[leaver_of_state(repro, &passes[..=last], target, options).unwrap_or(last)].clone())
}

/// If the failure goes away when the passes run in two processes, the module between them is right,
/// and a pass left something stale in memory. That is the first after which a fresh process cures it.
fn leaver_of_state(
    repro: &FailingCase,
    passes: &[String],
    target: &mut dyn Target,
    options: &JudgeOptions,
) -> Option<usize> {
    // Any change seems to cure a failure that comes and goes, so it must do so each time.
    const TRIES: usize = 3;
    (0..passes.len() - 1).find(|&last| {
        let mut split = TwoProcesses { inner: target, lists: passes.split_at(last + 1) };
        (0..TRIES).all(|_| {
            judge(&repro.case, &mut split, options).is_ok_and(|it| it.verdict == Verdict::Pass)
        })
    })
}

/// A tool that is run twice, the second time on its own output.
struct TwoProcesses<'a> {
    inner: &'a mut dyn Target,
    lists: (&'a [String], &'a [String]),
}

impl Target for TwoProcesses<'_> {
    fn info(&self) -> &TargetInfo {
        self.inner.info()
    }

    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply> {
        let mut case = job.case.clone();
        (case.modules, case.passes) = (job.modules.to_vec(), self.lists.0.to_vec());
        let first = self.inner.submit(&Job::new(&case, job.run, job.resources))?;
        let Response::Translated(bytes) = &first.response else { return Ok(first) };
        case.modules[job.run.stage().module].words = binary::words_from_bytes(bytes)?;
        case.passes = self.lists.1.to_vec();
        self.inner.submit(&Job::new(&case, job.run, job.resources))
    }
}
