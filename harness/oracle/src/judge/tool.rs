//! Judges a SPIR-V to SPIR-V tool: each run of its output must be an allowed run of its input.

use super::{Allowed, Comparison, Halt, Oracle, Trial, compare::Actual, uses_atomics};
use crate::{
    linking::Symbol,
    specialize::{self, HEADER_WORDS},
    target::{Behaviour, Job, Response, Role, Target},
    verdict::{FailedDispatch, Mapping, Symptom, Verdict},
};
use anyhow::anyhow;
use assay_ir::{Checked, Decorations, Pipeline, Resources, Stage, binary, spirv::LinkageType};
use assay_reference::{Atomics, Choices, Memory, Settings, Stop};

/// Unrolling and lowering may lengthen a run, so only one far longer than the input's counts as endless.
const FUEL_GROWTH: u64 = 100;
const LEAST_FUEL: u64 = 1_000_000;

impl Trial<'_> {
    /// Gives a tool each stage alone, and anything else the whole run. The response is the first that
    /// ends the run, or else the last. With it come the modules written before it.
    pub(super) fn submit_stages(
        &mut self,
        target: &mut dyn Target,
        job: &Job,
    ) -> Result<(Vec<Vec<u8>>, Response), Halt> {
        let (mut outputs, last) = (Vec::new(), job.run.pipeline.stages().count() - 1);
        if self.role != Role::Tool || last == 0 {
            return Ok((outputs, self.submit(target, job)?));
        }
        let (mut alone, mut index) = (job.run.clone(), 0);
        loop {
            alone.pipeline = Pipeline::new(job.run.pipeline.stage(index).clone());
            match self.submit(target, &Job { run: &alone, ..*job })? {
                Response::Translated(bytes) if index < last => outputs.push(bytes),
                Response::Compiled if index < last => {}
                response => {
                    let is_done = matches!(response, Response::Translated(_) | Response::Compiled);
                    self.judgement.faulty_stage = (!is_done).then_some(index);
                    return Ok((outputs, response));
                }
            }
            index += 1;
        }
    }

    /// There is an output for each stage.
    pub(super) fn judge_translation(
        &mut self,
        oracle: &Oracle,
        before: Resources,
        foreseen: (Allowed, Option<Allowed>),
        (outputs, tool): (&[Vec<u8>], &Behaviour),
    ) -> Result<(), Halt> {
        let (case, stages) = (self.case, Vec::from_iter(oracle.run.pipeline.stages()));
        if outputs.len() != stages.len() {
            return Err(Halt::Error(anyhow!(
                "a target that translates a draw must have the role of a tool"
            )));
        }
        let words = outputs
            .iter()
            .enumerate()
            .map(|(index, bytes)| self.in_stage(index, read_words(bytes)));
        let words = words.collect::<Result<Vec<_>, _>>()?;
        // A user's pass leaves most modules as they are, and their test should not wait for those.
        // A program that copies its input is how the oracle is held to its own choices.
        let is_unchanged = |(stage, words): (&&Stage, &Vec<u32>)| {
            let given = specialize::with_defaults(
                &case.modules[stage.module].words,
                &stage.specializations,
            );
            given.get(HEADER_WORDS..) == words.get(HEADER_WORDS..)
        };
        let is_unchanged = tool.is_in_process && stages.iter().zip(&words).all(is_unchanged);
        let most_runs = if is_unchanged { 1 } else { usize::MAX };
        let mut modules = Vec::new();
        let ending = (0..stages.len())
            .try_for_each(|index| {
                let module = read_output(oracle.stage(index), stages[index], &words[index]);
                modules.push(self.in_stage(index, module)?);
                Ok(())
            })
            .and_then(|()| {
                let kept = (stages.len() > 1).then(|| before.clone());
                let outputs = Vec::from_iter(&modules);
                let ending = self.run_output(oracle, before, foreseen, &outputs, most_runs);
                if matches!(ending, Err(Halt::Failure(_))) || !self.judgement.failures.is_empty() {
                    self.judgement.faulty_stage =
                        kept.and_then(|before| self.faulty_stage(oracle, &before, &outputs));
                }
                ending
            });
        // Last, so that a tool that always breaks some rule still shows its wrong values.
        if self.judgement.failures.is_empty() && matches!(ending, Ok(()) | Err(Halt::Verdict(..))) {
            for (index, stage) in stages.iter().enumerate() {
                let input = (oracle.stage(index), &case.modules[stage.module].words[..]);
                let held = self.hold_output_to_input(input, (modules.get(index), &words[index]));
                self.in_stage(index, held)?;
            }
        }
        ending
    }

    /// Puts a failure down to this stage.
    fn in_stage<T>(&mut self, index: usize, outcome: Result<T, Halt>) -> Result<T, Halt> {
        outcome.inspect_err(|_| self.judgement.faulty_stage = Some(index))
    }

    /// The first stage whose output goes wrong among the inputs of the others.
    fn faulty_stage(
        &self,
        oracle: &Oracle,
        before: &Resources,
        outputs: &[&Checked],
    ) -> Option<usize> {
        let allowed = oracle.foresee(Memory::new(before)).ok()?;
        (0..outputs.len()).find(|&index| {
            let mut stages = Vec::from_iter(oracle.stages());
            stages[index] = outputs[index];
            stand_in(oracle, &stages, &allowed).foresee(Memory::new(before)).map_or(true, |ran| {
                let after = ran.memory.concrete();
                let actual = Actual {
                    before: &before.buffers,
                    after: &after.buffers,
                    shadow: Some(&ran.memory),
                    stand_in: None,
                };
                !Comparison::against(self.case, oracle, &allowed, &actual).wrong.is_empty()
            })
        })
    }

    /// A `sample` is there if the input's results depend on the order of its atomics.
    fn run_output(
        &mut self,
        oracle: &Oracle,
        before: Resources,
        (foreseen, sample): (Allowed, Option<Allowed>),
        outputs: &[&Checked],
        most_runs: usize,
    ) -> Result<(), Halt> {
        let stand_in = stand_in(oracle, outputs, sample.as_ref().unwrap_or(&foreseen));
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
            comparison.hold_text(replayed.as_ref().unwrap_or(&foreseen), ran.text());
            if sample.is_some() && comparison.is_right() {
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
                comparison.hold_text(&foreseen, ran.text());
                self.note_search(&sought);
                replayed = Some(sought);
            }
            if !comparison.is_right() {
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

/// Runs the outputs in place of the inputs, which gave `input`.
fn stand_in<'a>(oracle: &Oracle<'a>, outputs: &'a [&'a Checked], input: &Allowed) -> Oracle<'a> {
    let fuel = input.completion.executed.saturating_mul(FUEL_GROWTH).max(LEAST_FUEL);
    let settings = Settings { fuel, ..oracle.settings };
    Oracle { settings, ..Oracle::of_stages(outputs, oracle.run, settings.features, fuel) }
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

fn read_output(input: &Checked, stage: &Stage, words: &[u32]) -> Result<Checked, Halt> {
    let (output, entry) = (assay_ir::read(words).map_err(unreadable)?, &stage.entry);
    if !stage.libraries.is_empty() && has_imports(&output) {
        return Err(invalid("an import is left unresolved".into()));
    }
    if let Some(refusal) = output.refusal_of(entry) {
        return Err(unreadable(refusal.clone()));
    }
    let stage = |module: &Checked| module.entry_point(entry).map(|it| it.stage);
    if output.environment() != input.environment()
        || stage(&output).is_none()
        || stage(&output) != stage(input)
    {
        return Err(invalid(format!("the entry point `{entry}` is gone")));
    }
    Ok(output)
}

fn has_imports(module: &Checked) -> bool {
    let is_import =
        |it: &Symbol| matches!(it.decorations(module).linkage(), Some((_, LinkageType::Import)));
    Symbol::all_in(module).iter().any(is_import)
}

/// One setting for each way that a device might run the output, as far as the output leaves a choice.
fn open_choices<'a>(output: &Oracle<'a>, is_sampled: bool) -> Vec<Settings<'a>> {
    let has_floats = |module: &Checked| {
        module.types.iter().any(|(ty, _)| {
            matches!(module.types.component(ty), Some(assay_ir::ScalarType::Float(_)))
        })
    };
    let choices = match (output.stages().any(has_floats), output.stages().any(uses_atomics)) {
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
        // The input fitted the same run, so its stages have lost what joins them.
        Stop::BadRun(why) if !input.completion.earlier.is_empty() => invalid(why),
        stop => stop.into(),
    }
}
