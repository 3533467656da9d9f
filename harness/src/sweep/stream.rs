//! Sends one part of a sweep through a target, batch by batch, and judges what comes back.

use super::{
    checker::Checker,
    program::{self, WORKGROUP},
    variant::Variant,
    wrong::{InputClass, Wrong, WrongRange},
};
use crate::campaign::Attempt;
use anyhow::Context;
use assay_ir::{Class, Resources};
use assay_oracle::{
    case::{Case, CaseModule, Check, Region},
    judge::{JudgeOptions, judge},
    target::{Job, Reply, Response, Target, TargetInfo},
    verdict::{Judgement, Outputs, Symptom, Verdict},
};
use std::time::Duration;

/// The inputs of one dispatch: few enough to stay in the processor's cache.
pub const BATCH: usize = 1 << 18;

pub struct Stream<'a> {
    variant: &'a Variant,
    words: &'a [u32],
    checker: &'a Checker,
    /// A job names a case, though all that it needs of ours is the environment and the module.
    header: Case,
    resources: Resources,
    outputs: Outputs,
    cpu: Duration,
    wrong: Wrong,
    /// The first batch that went wrong, or that did not run.
    suspect: Option<Vec<u64>>,
    /// What came back for it, unless the judge has seen that.
    evidence: Option<Reply>,
    /// What came back in place of results.
    stop: Option<Response>,
}

/// Answers as a target once did.
struct Recording<'a> {
    info: &'a TargetInfo,
    reply: Reply,
}

impl Target for Recording<'_> {
    fn info(&self) -> &TargetInfo {
        self.info
    }

    fn submit(&mut self, _: &Job) -> anyhow::Result<Reply> {
        Ok(self.reply.clone())
    }
}

impl<'a> Stream<'a> {
    pub fn new(variant: &'a Variant, words: &'a [u32], checker: &'a Checker) -> Self {
        let mut header = Case::new(variant.to_string(), variant.environment);
        header.modules.push(CaseModule::new("sweep", words.to_vec()));
        Self {
            variant,
            words,
            checker,
            header,
            resources: Resources::default(),
            outputs: Outputs::default(),
            cpu: Duration::ZERO,
            wrong: Wrong::new(variant),
            suspect: None,
            evidence: None,
            stop: None,
        }
    }

    /// Converts and checks sorted inputs. It does nothing once the target has failed to run a batch.
    pub fn send(&mut self, inputs: &[u64], target: &mut dyn Target) -> anyhow::Result<()> {
        if self.stop.is_some() {
            return Ok(());
        }
        let run = program::fill(self.variant, inputs, &mut self.resources);
        let reply = target.submit(&Job::new(&self.header, &run, &self.resources))?;
        self.cpu += reply.cpu;
        match &reply.response {
            Response::Ran(Resources { buffers, .. }) => {
                let results = buffers
                    .get(1)
                    .filter(|results| results.len() == self.resources.buffers[1].len());
                self.check(
                    inputs,
                    results.context("the target returned other buffers than it was given")?,
                );
            }
            other => self.stop = Some(other.clone()),
        }
        if self.suspect.is_none() && (self.stop.is_some() || !self.wrong.is_empty()) {
            (self.suspect, self.evidence) = (Some(inputs.to_vec()), Some(reply));
        }
        Ok(())
    }

    fn check(&mut self, inputs: &[u64], results: &[u8]) {
        let (checker, variant) = (self.checker, self.variant);
        self.outputs += checker.check(inputs, results, |index, actual| {
            let input = inputs[index];
            let before =
                index.checked_sub(1).map_or(input.wrapping_sub(1), |before| inputs[before]);
            self.wrong.add(InputClass::of(variant, input), input, before, || {
                WrongRange::of(variant, input, actual, checker.allowed(input))
            });
        });
    }

    /// A tool's output runs in the interpreter, so the judge gets all of a small sample.
    pub fn translate(
        mut self,
        inputs: &[u64],
        target: &mut dyn Target,
        options: &JudgeOptions,
    ) -> anyhow::Result<Attempt> {
        let whole =
            Attempt::judged(program::case(self.variant, self.words, inputs), target, options)?;
        let judgement = &whole.judgement;

        let has_values = judgement
            .failures
            .iter()
            .any(|failure| matches!(failure.symptom, Symptom::WrongValues(_)));
        if let Some(results) = judgement.resources.buffers.get(1).filter(|_| has_values) {
            self.check(inputs, results);
        }
        if self.wrong.is_empty() {
            return Ok(whole);
        }
        (self.cpu, self.suspect) = (judgement.target_cpu, Some(inputs.to_vec()));
        let again = self.conclude(target, options)?;
        Ok(if again.judgement.verdict.is_finding() {
            again
        } else {
            Attempt { detail: again.detail, ..whole }
        })
    }

    /// Has the judge confirm whatever went wrong, on as small a case as shows it.
    pub fn conclude(
        self,
        target: &mut dyn Target,
        options: &JudgeOptions,
    ) -> anyhow::Result<Attempt> {
        let mut attempt = Attempt::from(Judgement::new(Verdict::Pass, None));
        let mut cpu = self.cpu;
        if let Some(suspect) = &self.suspect {
            for case in [self.small_case(suspect), program::case(self.variant, self.words, suspect)]
            {
                attempt.judgement = judge(&case, target, options)?;
                attempt.case = Some(case);
                cpu += attempt.judgement.target_cpu;
                if attempt.judgement.verdict != Verdict::Pass
                    || self.stop == Some(Response::Compiled)
                {
                    break;
                }
            }
            // A failure that does not come back has still happened.
            if let (Verdict::Pass, Some(case), Some(reply)) =
                (attempt.judgement.verdict, &attempt.case, self.evidence)
                && reply.response != Response::Compiled
            {
                attempt.judgement =
                    judge(case, &mut Recording { info: target.info(), reply }, options)?;
            }
        }
        let judgement = &mut attempt.judgement;
        let trouble = match &self.stop {
            Some(Response::Compiled) => None,
            Some(stop) => {
                Some(format!("a batch ended in {stop:?}, but not when it was sent again"))
            }
            None if !self.wrong.is_empty() => Some(format!(
                "{} inputs were wrong, but not when they were sent again",
                self.wrong.count()
            )),
            None => (self.outputs.checked() == 0)
                .then(|| "none of these inputs has a result that can be checked".into()),
        };
        if judgement.verdict == Verdict::Pass && trouble.is_some() {
            (judgement.verdict, judgement.reason) = (Verdict::Inconclusive, trouble);
        }
        let to = self.variant.stored()[1];
        (judgement.outputs, judgement.target_cpu) = (self.outputs, cpu);
        judgement.float_outputs =
            if to.class() == Class::Float { self.outputs } else { Outputs::default() };
        judgement.coverage.clear();
        judgement.usages.clear();
        judgement.credit(self.variant.usage(), self.outputs);
        judgement.checked = if self.outputs.checked() > 0 {
            self.checker.meets.clone()
        } else {
            Default::default()
        };
        attempt.detail =
            (!self.wrong.is_empty()).then(|| serde_json::to_value(&self.wrong)).transpose()?;
        Ok(attempt)
    }

    /// One workgroup and one check for each kind of wrong input.
    fn small_case(&self, suspect: &[u64]) -> Case {
        let (mut inputs, mut checks) = (Vec::new(), Vec::new());
        let bytes = self.variant.stored()[1].bytes();
        for (kind, ranges) in self.wrong.kinds() {
            let outputs =
                vec![Region { buffer: 1, offset: inputs.len() * bytes, length: WORKGROUP * bytes }];
            checks.push(Check::new(kind.name(), outputs));
            inputs.extend(
                ranges.iter().flat_map(|range| [range.first, range.last]).cycle().take(WORKGROUP),
            );
        }
        if inputs.is_empty() {
            inputs.extend(suspect.iter().take(WORKGROUP));
        }
        let mut case = program::case(self.variant, self.words, &inputs);
        case.checks = checks;
        case
    }
}
