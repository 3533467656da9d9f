//! What a tool refuses: what is left of a case without it, and which refusals have one cause.

use crate::{
    group::Causes,
    reduce::{Observed, Slicer},
};
use assay_ir::{ExecutionMode, Module, ValueId};
use assay_oracle::{
    case::{Case, Step},
    judge::JudgeOptions,
    specialize::HEADER_WORDS,
    target::{Job, Response, Target},
    verdict::Judgement,
};
use std::{
    collections::{BTreeSet, VecDeque},
    ops::Not,
};

/// How many sets of outputs the tool is shown. This tries each eighth of a case, and goes finer if
/// few of them are refused.
const MOST_TRIES: usize = 14;

/// Whether the tool gets as far as translating the case, crashing or hanging. Nothing is interpreted.
pub fn takes(tool: &mut dyn Target, case: &Case) -> anyhow::Result<bool> {
    let resources = case.resources();
    for run in case.runs() {
        let reply = tool.submit(&Job::new(case, run, &resources))?;
        if matches!(reply.response, Response::Refused(_) | Response::Unsupported(_)) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The case with those of its outputs that the tool takes, if it takes any. It is valid, and may be undefined.
///
/// The tool itself is asked, so the cause may be any instruction or mixture, and the answer does not
/// depend on what a run has found so far.
pub fn part_taken(
    tool: &mut dyn Target,
    case: &Case,
    judgement: &Judgement,
    options: &JudgeOptions,
) -> anyhow::Result<Option<Case>> {
    let is_run = |step: &Step| matches!(step, Step::Run(_));
    let step = judgement.failures.first().map(|failure| failure.step);
    let Some(step) = step.or(case.steps.iter().position(is_run)) else { return Ok(None) };
    let run = case.steps.get(step).and_then(Step::as_run);
    let Some(run) = run.filter(|run| run.draw().is_none() && run.stage().libraries.is_empty())
    else {
        return Ok(None);
    };
    let index = run.stage().module;
    let Ok(module) = assay_ir::read(&case.modules[index].words) else { return Ok(None) };
    let mut recorders = BTreeSet::new();
    if run.lane_record.is_some() {
        let observe = |features| Observed::new(case, judgement, step, [0; 3], features, options);
        let Some(Ok(observed)) = tool.info().features(case.environment).map(observe) else {
            return Ok(None);
        };
        recorders = observed.lane_recorders();
    }
    let slicer = Slicer::new(&module);
    let part = |outputs: &[ValueId], is_plain: bool| {
        let mut module = slicer.cut_to(&slicer.slice(outputs.iter().chain(&recorders).copied()));
        if is_plain {
            make_plain(&mut module);
        }
        module.declare_requirements();
        let mut part = case.clone();
        part.modules[index].words = assay_ir::write(&module);
        // A slice is a guess, and may have lost what a branch needs.
        assay_ir::read(&part.modules[index].words).is_ok().then_some(part)
    };
    let mut refuses_frame =
        |is_plain| part(&[], is_plain).map_or(Ok(false), |frame| takes(tool, &frame).map(Not::not));
    let must_be_plain = refuses_frame(false)?;
    if must_be_plain && refuses_frame(true)? {
        return Ok(None);
    }
    let outputs: Vec<_> = slicer.outputs().filter(|output| !recorders.contains(output)).collect();
    let (mut kept, mut best) = (Vec::new(), None);
    // The cause may be in code that no output needs, so the first try keeps them all.
    let mut pieces = VecDeque::from([&outputs[..]]);
    for _ in 0..=MOST_TRIES {
        let Some(piece) = pieces.pop_front().filter(|piece| !piece.is_empty()) else { break };
        let wanted = [&kept, piece].concat();
        if let Some(candidate) = part(&wanted, must_be_plain)
            && takes(tool, &candidate)?
        {
            (kept, best) = (wanted, Some(candidate));
        } else if piece.len() > 1 {
            pieces.extend(<[_; 2]>::from(piece.split_at(piece.len() / 2)));
        }
    }
    Ok(best)
}

/// Drops what belongs to no output.
fn make_plain(module: &mut Module) {
    module.has_debug_info = false;
    for entry in &mut module.entry_points {
        entry.modes.retain(|mode| !matches!(mode, ExecutionMode::FastMathDefault(..)));
    }
}

pub type Opcodes = BTreeSet<u16>;

pub fn opcodes(case: &Case) -> Opcodes {
    let mut found = Opcodes::new();
    for words in case.modules.iter().map(|module| &module.words) {
        let mut at = HEADER_WORDS;
        while let Some(&first) = words.get(at) {
            found.insert(first as u16);
            at += (first >> 16).max(1) as usize;
        }
    }
    found
}

/// Joins refusals in the same words, which may be none at all, whose repros share an instruction that
/// was in no module that the tool has `taken`. Each is given by its id and its repro's instructions.
pub fn by_untaken_instruction(mut refusals: Vec<(&str, Opcodes)>, taken: &Opcodes) -> Causes {
    refusals.sort_by_key(|&(id, _)| (id.len(), id));
    let (mut causes, mut folds) = (Vec::<(&str, Opcodes)>::new(), Causes::new());
    for (id, opcodes) in refusals.into_iter().filter(|_| !taken.is_empty()) {
        let untaken = &opcodes - taken;
        match causes.iter_mut().find(|(_, suspects)| !suspects.is_disjoint(&untaken)) {
            Some((cause, suspects)) => {
                *suspects = &*suspects & &untaken;
                folds.insert(id.to_owned(), (*cause).to_owned());
            }
            None => causes.push((id, untaken)),
        }
    }
    folds
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refusals_are_joined_only_by_an_instruction_that_was_never_taken() {
        let refusals = [("loop", [1, 7]), ("switch", [1, 8]), ("branch", [2, 7]), ("size", [1, 2])];
        let refusals = Vec::from(refusals.map(|(id, opcodes)| (id, Opcodes::from(opcodes))));
        let folds = by_untaken_instruction(refusals.clone(), &[1, 2].into());
        assert_eq!(folds, [("branch".to_owned(), "loop".to_owned())].into());
        assert!(by_untaken_instruction(refusals, &Opcodes::new()).is_empty());
    }
}
