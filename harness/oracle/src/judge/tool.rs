//! Judges a SPIR-V to SPIR-V tool: each run of its output must be an allowed run of its input.

use super::{Allowed, Comparison, Halt, Oracle, Trial, compare::Actual, uses_atomics};
use crate::{
    specialize::{self, HEADER_WORDS},
    target::Behaviour,
    verdict::{FailedDispatch, Mapping, Symptom, Verdict},
};
use assay_ir::{Checked, Resources, binary};
use assay_reference::{Atomics, Choices, Memory, Settings, Stop};

/// Unrolling and lowering may lengthen a run, so only one far longer than the input's counts as endless.
const FUEL_GROWTH: u64 = 100;
const LEAST_FUEL: u64 = 1_000_000;

impl Trial<'_> {
    pub(super) fn judge_translation(
        &mut self,
        oracle: &Oracle,
        before: Resources,
        foreseen: (Allowed, Option<Allowed>),
        (bytes, tool): (&[u8], &Behaviour),
    ) -> Result<(), Halt> {
        let words = read_words(bytes)?;
        // A user's pass leaves most modules as they are, and their test should not wait for those.
        // A program that copies its input is how the oracle is held to its own choices.
        let stage = oracle.run.stage();
        let given = || {
            specialize::with_defaults(
                &self.case.modules[stage.module].words,
                &stage.specializations,
            )
        };
        let is_unchanged =
            tool.is_in_process && given().get(HEADER_WORDS..) == words.get(HEADER_WORDS..);
        let most_runs = if is_unchanged { 1 } else { usize::MAX };
        let (ending, output) = match read_output(oracle, &words) {
            Ok(output) => {
                (self.run_output(oracle, before, foreseen, &output, most_runs), Some(output))
            }
            Err(halt) => (Err(halt), None),
        };
        // Last, so that a tool that always breaks some rule still shows its wrong values.
        if self.judgement.failures.is_empty() && matches!(ending, Ok(()) | Err(Halt::Verdict(..))) {
            let input = &self.case.modules[oracle.run.stage().module].words;
            self.hold_output_to_input((oracle.module, input), (output.as_ref(), &words))?;
        }
        ending
    }

    /// A `sample` is there if the input's results depend on the order of its atomics.
    fn run_output(
        &mut self,
        oracle: &Oracle,
        before: Resources,
        (foreseen, sample): (Allowed, Option<Allowed>),
        output: &Checked,
        most_runs: usize,
    ) -> Result<(), Halt> {
        let executed = sample.as_ref().unwrap_or(&foreseen).completion.executed;
        let fuel = executed.saturating_mul(FUEL_GROWTH).max(LEAST_FUEL);
        let stand_in =
            Oracle { module: output, settings: Settings { fuel, ..oracle.settings }, ..*oracle };
        let mut first = None;
        for settings in open_choices(&stand_in, sample.is_some()).into_iter().take(most_runs) {
            let ran = stand_in
                .run(Memory::new(&before), &settings)
                .map_err(|stop| blame(stop, sample.as_ref().unwrap_or(&foreseen)))?;
            if let (true, Some(doubt)) = (ran.completion.cut_short, &ran.completion.doubt) {
                return Err(Halt::Verdict(
                    Verdict::Inconclusive,
                    format!("in the tool's output, {doubt}"),
                ));
            }
            let after = ran.memory.concrete();
            let replayed = oracle
                .needs_replay(&Mapping::Usual)
                .then(|| oracle.replay(&before, &after, &Mapping::Usual));
            let mut replayed = match replayed.transpose() {
                Ok(replayed) => replayed,
                Err(stop) => {
                    self.keep_failed_dispatch(before, after);
                    return Err(self.halt(stop));
                }
            };
            let actual = Actual {
                before: &before.buffers,
                after: &after.buffers,
                shadow: Some(&ran.memory),
                stand_in: None,
            };
            let mut comparison = Comparison::against(
                self.case,
                oracle,
                replayed.as_ref().unwrap_or(&foreseen),
                &actual,
            );
            if sample.is_some() && comparison.wrong.is_empty() {
                let sought = match oracle.seek(&before, &after, &Mapping::Usual, settings.schedule)
                {
                    Ok(sought) => sought,
                    Err(stop) => {
                        self.judgement.resources = after.clone();
                        self.keep_failed_dispatch(before, after);
                        return Err(self.halt(stop));
                    }
                };
                comparison = Comparison::against(self.case, oracle, &sought, &actual);
                self.note_search(&sought);
                replayed = Some(sought);
            }
            if !comparison.wrong.is_empty() {
                drop(ran);
                self.keep_failed_dispatch(before, after.clone());
                first = Some((after, replayed, comparison));
                break;
            }
            if let Some(why) = comparison.arguable_poison {
                return Err(Halt::Verdict(Verdict::Inconclusive, why));
            }
            first.get_or_insert((after, replayed, comparison));
            if sample.is_some() && self.unexplained.is_some() {
                break;
            }
        }
        if let Some((after, replayed, comparison)) = first {
            self.judgement.resources = after;
            self.record(replayed.unwrap_or(foreseen), comparison);
        }
        Ok(())
    }

    fn keep_failed_dispatch(&mut self, before: Resources, after: Resources) {
        let (step, rules) = (self.step, self.rules.clone());
        self.judgement.failed_dispatch =
            Some(FailedDispatch { step, rules, before, after, mapping: Mapping::Usual });
    }
}

fn invalid(why: String) -> Halt {
    Halt::Failure(Symptom::InvalidOutput(why))
}

fn unreadable(error: assay_ir::Error) -> Halt {
    match error.is_unsupported() {
        true => Halt::Verdict(Verdict::Unsupported, format!("in the tool's output: {error}")),
        false => invalid(error.to_string()),
    }
}

fn read_words(bytes: &[u8]) -> Result<Vec<u32>, Halt> {
    if bytes.is_empty() {
        return Err(invalid("the tool wrote nothing".into()));
    }
    binary::words_from_bytes(bytes).map_err(unreadable)
}

fn read_output(oracle: &Oracle, words: &[u32]) -> Result<Checked, Halt> {
    let output = assay_ir::read(words).map_err(unreadable)?;
    let entry = &oracle.run.stage().entry;
    if let Some(refusal) = output.refusal_of(entry) {
        return Err(unreadable(refusal.clone()));
    }
    if output.environment() != oracle.module.environment() || output.entry_point(entry).is_none() {
        return Err(invalid(format!("the entry point `{entry}` is gone")));
    }
    Ok(output)
}

/// One setting for each way that a device might run the output, as far as the output leaves a choice.
fn open_choices<'a>(output: &Oracle<'a>, is_sampled: bool) -> Vec<Settings<'a>> {
    let module = output.module;
    let has_floats = module
        .types
        .iter()
        .any(|(ty, _)| matches!(module.types.component(ty), Some(assay_ir::ScalarType::Float(_))));
    let choices = match (has_floats, uses_atomics(module)) {
        (true, _) => Choices::ALL.to_vec(),
        (false, true) => vec![Choices::default(); 2],
        (false, false) => vec![Choices::default()],
    };
    let (atomics, runs) = match is_sampled {
        true => (Atomics::Sampled, Settings::SAMPLES),
        false => (Atomics::Scheduled, choices.len() as u32),
    };
    let settings = |(choices, schedule)| Settings { choices, schedule, atomics, ..output.settings };
    choices.into_iter().cycle().zip(0..runs).map(settings).collect()
}

/// What it means that the output stopped where the input did not.
fn blame(stop: Stop, input: &Allowed) -> Halt {
    match stop {
        Stop::Undefined(behaviour) if behaviour.ambiguous => Halt::Verdict(
            Verdict::Inconclusive,
            format!(
                "the tool's output is undefined under one reading of the specifications: {behaviour}"
            ),
        ),
        Stop::Undefined(behaviour) => input.excuse(Symptom::NewUndefinedBehaviour(behaviour)),
        Stop::OutOfFuel(instructions) => input.excuse(Symptom::EndlessOutput { instructions }),
        stop => stop.into(),
    }
}
