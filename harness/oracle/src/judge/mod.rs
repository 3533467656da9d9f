//! Judging: runs a case's steps on a target, and holds what comes back to what the oracle allows.
//!
//! On a compiler, each dispatch starts the oracle from the buffers as the compiler left them, so
//! that a loose result of one dispatch does not blur the next.

mod assumptions;
mod blind_spot;
mod compare;
mod coverage;
mod driver;
mod expectation;
mod explain;
mod footprint;
mod lanes;
mod oracle;
mod orders;
mod picture;
mod printing;
mod signedness;
#[cfg(test)]
mod tests;
mod tool;
mod unmet;
mod validator;
mod validity;

pub use assumptions::assumptions_behind;
pub use compare::is_padding;
pub use coverage::Flow;
pub use explain::{
    Explanation, RULE_OF_ATOMICS, RULE_OF_FLOW, RULE_OF_STORES, Replay, explain, explain_within,
    is_boolean_as_integer, replay,
};
pub use lanes::Probe as LaneProbe;
pub use oracle::{Oracle, stage_modules};
pub use picture::{Picture, channel_value};
pub use signedness::shown_type;
pub use validator::{opengl_validator_command, validator_command};

use crate::{
    case::{Case, Expectation, Run, Step},
    executed::{Entered, Executed},
    host::room,
    linking::Programs,
    stack::Stack,
    target::{Job, Response, Role, Target},
    verdict::{Failure, Judgement, Outputs, Symptom, Verdict},
};
use assay_ir::{Checked, Environment, Feature, Features, Resources};
use assay_reference::{Doubt, Memory, Settings, Stop, Tightness};
use blind_spot::{BlindSpot, BlindSpots};
use compare::Comparison;
use footprint::Footprint;
use oracle::Allowed;
use unmet::Blame;
use validity::Scrutiny;

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct JudgeOptions {
    /// Bounds the instructions interpreted for one case.
    pub fuel: u64,
    /// How many may share a long dispatch.
    #[doc(hidden)]
    pub threads: usize,
}

impl JudgeOptions {
    /// The defaults, but for the fuel.
    pub const fn with_fuel(fuel: u64) -> Self {
        Self { fuel, threads: 1 }
    }
}

impl Default for JudgeOptions {
    fn default() -> Self {
        Self::with_fuel(Settings::DEFAULT_FUEL)
    }
}

/// `Err` is an invalid module, an index out of range, or a failure of the machine or of ours. A case
/// that is invalid or undefined never reaches the target. If `spirv-val` is on the `PATH`, it is shown
/// the modules of a case that fails, and each output of a tool.
pub fn judge(
    case: &Case,
    target: &mut dyn Target,
    options: &JudgeOptions,
) -> anyhow::Result<Judgement> {
    judge_with(Scrutiny::Every, case, target, options)
}

/// Like [`judge`], for cases that come in thousands: `spirv-val` is shown only a share of a tool's outputs.
pub fn judge_sampling(
    case: &Case,
    target: &mut dyn Target,
    options: &JudgeOptions,
) -> anyhow::Result<Judgement> {
    judge_with(Scrutiny::Share, case, target, options)
}

fn judge_with(
    scrutiny: Scrutiny,
    case: &Case,
    target: &mut dyn Target,
    options: &JudgeOptions,
) -> anyhow::Result<Judgement> {
    let info = target.info();
    let Some(features) = info.features(case.environment).cloned() else {
        let reason = format!("{} takes no {} modules", info.label, case.environment);
        return Ok(Judgement::new(Verdict::Unsupported, Some(reason)));
    };
    let role = info.behaviour.role;
    let compiler = (role != Role::Interpreter).then_some(target);
    let trial = Trial { scrutiny, ..Trial::new(case, &features, role, options) };
    let (mut judgement, modules) = trial.hold(&features, compiler)?;
    validity::confirm(case, &modules, &mut judgement)?;
    if features.has(Feature::Opengl) && judgement.verdict.is_finding() {
        validity::confirm_for_opengl(case)?;
    }
    Ok(judgement)
}

/// Judges a case with the interpreter alone, as a device with these features.
pub fn reference(
    case: &Case,
    features: &Features,
    options: &JudgeOptions,
) -> anyhow::Result<Judgement> {
    Ok(Trial::new(case, features, Role::Interpreter, options).hold(features, None)?.0)
}

/// The features whose rules the oracle follows for a case on a device.
pub fn rules_of(case: &Case, device: &Features) -> Features {
    let mut features = device.clone();
    // An application gets these only by asking.
    for optional in
        Feature::ROBUSTNESS.into_iter().chain([Feature::Maintenance8, Feature::DepthClampZeroOne])
    {
        features.features.remove(&optional);
    }
    features.features.extend(&case.requires);
    features.assumed.clone_from(&case.assumes);
    features
}

/// Why the steps of a case ended before the last.
enum Halt {
    Verdict(Verdict, String),
    Failure(Symptom),
    Error(anyhow::Error),
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Undefined(_) => Self::Verdict(Verdict::Undefined, stop.to_string()),
            Stop::Unsupported(_) => Self::Verdict(Verdict::Unsupported, stop.to_string()),
            Stop::OutOfFuel(_) => Self::Verdict(Verdict::Inconclusive, stop.to_string()),
            Stop::IllegalRecord(record) => Self::Failure(Symptom::IllegalRecord {
                about: record.about,
                kind: record.kind,
                explanation: record.explanation,
            }),
            Stop::Interrupted => Self::Error(crate::interruption::Interrupted.into()),
            Stop::BadRun(_) | Stop::Internal(_) => Self::Error(stop.into()),
        }
    }
}

/// One case on its way through one target.
struct Trial<'a> {
    case: &'a Case,
    role: Role,
    rules: Features,
    options: JudgeOptions,
    scrutiny: Scrutiny,
    fuel_left: u64,
    shadow_bytes: usize,
    step: usize,
    judgement: Judgement,
    /// What the oracle allows after the steps so far. With no compiler, it holds the only copy of the buffers.
    allowed: Option<Memory>,
    entered: Entered,
    /// Why `allowed` cannot be trusted.
    doubt: Option<Doubt>,
    /// Why outputs went unchecked, in any step so far.
    blind_spots: BlindSpots,
    /// Whether a compiler's buffers may hold unchecked values that `allowed` takes for exact.
    has_inherited_blind_spot: bool,
    /// Whether an interpreter that stood in for the device has had to make up some of the buffers.
    has_unknown_bytes: bool,
    checked_anything: bool,
    /// Whether the target builds modules and runs none, so that the buffers are the oracle's own.
    is_compile_only: bool,
    /// The first expectation that a compiler did not meet, with what we know of who is wrong.
    unmet: Option<String>,
    /// Why it is not known whether any order of the atomics gives the results.
    unexplained: Option<String>,
    /// What the last dispatch leaves in some other orders of its atomics.
    other_orders: Vec<Resources>,
}

impl<'a> Trial<'a> {
    fn new(case: &'a Case, features: &Features, role: Role, options: &JudgeOptions) -> Self {
        let rules = if role == Role::Tool {
            // A tool cannot know the device, so it must be right for one that offers everything.
            let mut device = Features::everything(case.environment);
            device.subgroups = features.subgroups.clone();
            rules_of(case, &device)
        } else {
            rules_of(case, features)
        };
        Self {
            case,
            role,
            rules,
            options: *options,
            scrutiny: Scrutiny::Every,
            fuel_left: options.fuel,
            shadow_bytes: Settings::DEFAULT_SHADOW_BYTES,
            step: 0,
            judgement: Judgement::new(Verdict::Pass, None),
            allowed: None,
            entered: Entered::new(),
            doubt: None,
            blind_spots: BlindSpots::default(),
            has_inherited_blind_spot: false,
            has_unknown_bytes: false,
            checked_anything: false,
            is_compile_only: false,
            unmet: None,
            unexplained: None,
            other_orders: Vec::new(),
        }
    }

    /// The judgement, and the case's modules as they were read.
    fn hold(
        mut self,
        offered: &Features,
        compiler: Option<&mut dyn Target>,
    ) -> anyhow::Result<(Judgement, Programs)> {
        let read = validity::read_modules(self.case, compiler.is_some().then_some(offered));
        let (ending, modules) = match read {
            Ok(modules) => {
                let footprint = Footprint::of(self.case, self.role);
                let ending = room::with(footprint.bytes, || {
                    self.shadow_bytes = footprint.shadow_bytes();
                    Ok(self.run_steps(&modules, compiler))
                })?;
                (ending, modules)
            }
            Err(halt) => (Err(halt), Programs::default()),
        };
        if let Some(allowed) = self.allowed.take().filter(|_| self.role == Role::Interpreter) {
            self.judgement.resources = allowed.into_concrete();
        }
        if !self.entered.is_empty() {
            self.judgement.executed = Executed::count(&modules, self.case.runs(), &self.entered);
        }
        match ending {
            Ok(()) => {}
            Err(Halt::Failure(symptom)) => self.fail(symptom),
            // Whatever ended the case, it does not undo what went wrong before.
            Err(Halt::Verdict(_, reason)) if self.unmet.is_some() => {
                self.note(format!("the steps ended early: {reason}"))
            }
            Err(Halt::Verdict(verdict, reason)) => {
                self.judgement.verdict = verdict;
                self.judgement.reason = Some(reason);
                return Ok((self.judgement, modules));
            }
            Err(Halt::Error(error)) => return Err(error),
        }
        Ok((self.conclude(), modules))
    }

    fn run_steps(
        &mut self,
        modules: &Programs,
        mut compiler: Option<&mut dyn Target>,
    ) -> Result<(), Halt> {
        self.judgement.resources = self.case.resources();
        for (index, step) in self.case.steps.iter().enumerate() {
            self.step = index;
            // Many short dispatches make a long case too.
            let is_long = self.options.fuel - self.fuel_left > Settings::SHORT_RUN;
            if step.as_run().is_some_and(|run| is_long || run.draw().is_some())
                && crate::interruption::is_interrupted()
            {
                return Err(Stop::Interrupted.into());
            }
            if !matches!(step, Step::Expect(_)) {
                self.other_orders.clear();
            }
            match (step, &mut compiler) {
                // What follows a wrong dispatch would only show the same fault again.
                (Step::Run(_), Some(_)) if !self.judgement.failures.is_empty() => break,
                (Step::Run(run), Some(target)) => {
                    self.compile(run, &stage_modules(modules, run), *target)?
                }
                (Step::Run(run), None) => self.interpret(run, &stage_modules(modules, run))?,
                (&Step::Copy { from, to }, _) => {
                    if self.only_copy().is_none() {
                        let buffers = &mut self.judgement.resources.buffers;
                        buffers[to] = buffers[from].clone();
                    }
                    self.allowed.iter_mut().for_each(|memory| memory.copy(from, to));
                }
                (Step::Expect(_), _) if self.is_compile_only => {}
                (Step::Expect(expectation), _) => {
                    self.expect(expectation, modules, compiler.is_some())
                }
            }
        }
        Ok(())
    }

    /// The oracle's memory, if it has taken over the judgement's buffers.
    fn only_copy(&self) -> Option<&Memory> {
        self.allowed.as_ref().filter(|_| self.role == Role::Interpreter)
    }

    fn oracle<'b>(
        &self,
        stages: &'b [&'b Checked],
        run: &'b Run,
        rules: &'b Features,
    ) -> Oracle<'b> {
        let mut oracle = Oracle::of_stages(stages, run, rules, self.fuel_left);
        oracle.settings.shadow_bytes = self.shadow_bytes;
        oracle.settings.threads = self.options.threads;
        oracle
    }

    fn interpret(&mut self, run: &Run, stages: &[&Checked]) -> Result<(), Halt> {
        let rules = self.rules.clone();
        let oracle = self.oracle(stages, run, &rules);
        let memory = self
            .allowed
            .take()
            .unwrap_or_else(|| Memory::owning(std::mem::take(&mut self.judgement.resources)));
        let before =
            (run.atomic_records.is_empty() && uses_atomics(oracle.module)).then(|| memory.clone());
        let mut allowed = oracle.foresee(memory).map_err(|stop| self.halt(stop))?;
        if let Some(before) = before {
            allowed = self.sample(&oracle, &allowed, &before)?.unwrap_or(allowed);
        }
        // Half a run's results must not be held to a script's expectations.
        if let (true, Some(doubt)) = (allowed.completion.cut_short, &allowed.completion.doubt) {
            let why = format!("the run met undefined behaviour after a doubt: {doubt}");
            return Err(Halt::Verdict(Verdict::Inconclusive, why));
        }
        let mut comparison = Comparison::tally(&oracle, &allowed);
        comparison.hold_text(&allowed, allowed.text());
        self.record(allowed, comparison);
        Ok(())
    }

    fn compile(
        &mut self,
        run: &Run,
        stages: &[&Checked],
        target: &mut dyn Target,
    ) -> Result<(), Halt> {
        self.has_inherited_blind_spot = !self.blind_spots.list.is_empty();
        let rules = self.rules.clone();
        let oracle = self.oracle(stages, run, &rules);
        self.allowed = None;
        let before = std::mem::take(&mut self.judgement.resources);
        let foreseen = oracle.foresee(Memory::new(&before)).map_err(|stop| self.halt(stop))?;
        let sample = match oracle.needs_order(&foreseen) {
            true => self.sample(&oracle, &foreseen, &Memory::new(&before))?,
            false => None,
        };
        let (mut outputs, response) =
            self.submit_stages(target, &Job::new(self.case, run, &before))?;
        match response {
            Response::Ran(after) => {
                self.judgement.resources = after;
                self.judge_run(&oracle, before, foreseen, None, target)
            }
            Response::Interpreted(mut stand_in) => {
                self.judgement.resources = std::mem::take(&mut stand_in.resources);
                self.judge_run(&oracle, before, foreseen, Some(&stand_in), target)
            }
            Response::Inconclusive(why) => Err(Halt::Verdict(Verdict::Inconclusive, why)),
            Response::Translated(bytes) => {
                outputs.push(bytes);
                let written = (&outputs[..], &target.info().behaviour);
                let judged = self.judge_translation(&oracle, before, (foreseen, sample), written);
                let mut shown = outputs
                    .into_iter()
                    .take(self.judgement.faulty_stage.map_or(usize::MAX, |it| it + 1));
                self.judgement.translation = shown.next_back().unwrap_or_default();
                judged
            }
            Response::Compiled => {
                // The later dispatches have modules to compile too.
                self.is_compile_only = true;
                self.spend(&foreseen);
                self.judgement.resources = foreseen.memory.into_concrete();
                Ok(())
            }
            Response::Unsupported(what) => Err(Halt::Verdict(Verdict::Unsupported, what)),
            Response::Refused(message) => Err(refusal(message, oracle.module, target)),
            Response::Crashed(how) => Err(foreseen.excuse(self.crash(how))),
            Response::TimedOut => Err(foreseen.excuse(Symptom::Timeout)),
            Response::DeviceLost => Err(foreseen.excuse(self.crash("the device was lost".into()))),
        }
    }

    fn submit(&mut self, target: &mut dyn Target, job: &Job) -> Result<Response, Halt> {
        let reply = target.submit(job).map_err(Halt::Error)?;
        self.judgement.translation.clear();
        self.judgement.stderr += &reply.stderr;
        self.judgement.target_cpu += reply.cpu;
        self.judgement.device_lost |= reply.response == Response::DeviceLost;
        Ok(reply.response)
    }

    fn crash(&self, message: String) -> Symptom {
        Symptom::Crash { message, stack: Stack::within(&self.judgement.stderr) }
    }

    /// What a stop of the interpreter means for the case as a whole.
    fn halt(&self, stop: Stop) -> Halt {
        match stop {
            Stop::OutOfFuel(_) => Stop::OutOfFuel(self.options.fuel).into(),
            stop => stop.into(),
        }
    }

    /// A draw brings some fuel of its own.
    fn spend(&mut self, allowed: &Allowed) {
        let draw = self.case.steps[self.step].as_run().and_then(Run::draw);
        let pixels = draw.map_or(0, |draw| draw.frame.map(u64::from).iter().product());
        let spent = allowed.completion.executed.saturating_sub(pixels * Settings::FUEL_FOR_A_PIXEL);
        self.fuel_left = self.fuel_left.saturating_sub(spent);
    }

    fn record(&mut self, allowed: Allowed, comparison: Comparison) {
        self.note_search(&allowed);
        self.spend(&allowed);
        if let Some(run) = self.case.steps[self.step].as_run() {
            for (stage, completion) in run.pipeline.stages().zip(allowed.stages()) {
                self.entered
                    .entry(stage.modules().collect())
                    .or_default()
                    .extend(&completion.reached);
            }
        }
        self.checked_anything |= comparison.outputs.checked() > 0;
        comparison.blind_spots.list.into_iter().for_each(|spot| self.blind_spots.push(spot));
        if let (None, Some(doubt)) = (&self.doubt, allowed.completion.doubt) {
            self.blind_spots.list.insert(0, BlindSpot::Doubt(doubt.clone()));
            self.doubt = Some(doubt);
        }
        self.allowed = Some(allowed.memory);
        let judgement = &mut self.judgement;
        judgement.outputs += comparison.outputs;
        judgement.float_outputs += comparison.float_outputs;
        judgement.checked.extend(comparison.checked);
        for (usage, outputs) in comparison.coverage {
            judgement.credit(usage, outputs);
        }
        for (check, wrong) in comparison.wrong {
            judgement.failures.push(Failure {
                step: self.step,
                check,
                symptom: Symptom::WrongValues(wrong),
            });
        }
        comparison.wrong_text.into_iter().for_each(|wrong| self.fail(Symptom::WrongText(wrong)));
    }

    fn expect(&mut self, expectation: &Expectation, modules: &Programs, on_compiler: bool) {
        let mut looseness = match (&self.doubt, &self.allowed) {
            (None, Some(allowed)) => expectation::looseness(self.case, expectation, allowed)
                .or_else(|| self.breach_in_another_order(expectation)),
            _ => None,
        };
        let bytes_of = |buffer: usize| match self.only_copy() {
            Some(memory) => memory.bytes(buffer),
            None => &self.judgement.resources.buffers[buffer][..],
        };
        match expectation::breach(self.case, expectation, bytes_of) {
            // Before the first dispatch, it says nothing of a compiler.
            None => self.checked_anything |= !on_compiler || self.allowed.is_some(),
            Some(breach) if self.has_unknown_bytes => {
                self.note(format!("{}, but {}", breach.what, compare::LEFT_OPEN))
            }
            Some(breach) => {
                self.judgement.breach.get_or_insert_with(|| breach.what.clone());
                let is_first = self.unmet.is_none() && self.judgement.failures.is_empty();
                let blame = is_first.then(|| self.who_is_wrong(expectation, &breach, modules));
                let is_source = matches!(blame, Some(Blame::Source));
                let told = blame.map(|blame| format!("{}. {blame}", breach.what));
                match told {
                    told if !on_compiler => {
                        let told = told.filter(|_| is_source).unwrap_or(breach.what);
                        return self.fail(Symptom::Expectation(told));
                    }
                    Some(told) => self.unmet = Some(told),
                    None => self.note(breach.what),
                }
                looseness = looseness.filter(|_| !is_source);
            }
        }
        looseness.into_iter().for_each(|looseness| self.note(looseness));
    }

    fn fail(&mut self, symptom: Symptom) {
        self.judgement.failures.push(Failure { step: self.step, check: None, symptom });
    }

    fn note(&mut self, note: String) {
        const MOST_NOTES: usize = 16;
        let notes = &mut self.judgement.notes;
        if notes.len() < MOST_NOTES && !notes.contains(&note) {
            notes.push(note);
        }
    }

    fn conclude(mut self) -> Judgement {
        let assumptions = self.blind_spots.list.iter().filter_map(BlindSpot::assumption);
        self.judgement.would_check.extend(assumptions);
        let mut unchecked = std::mem::take(&mut self.blind_spots.list).into_iter();
        if let Some(failure) = self.judgement.failures.first() {
            self.judgement.verdict = failure.symptom.verdict();
            self.judgement.reason = Some(failure.symptom.describe(self.case));
        } else if self.unmet.is_some() {
            (self.judgement.verdict, self.judgement.reason) = (Verdict::Unmet, self.unmet);
        } else if self.is_compile_only {
            self.judgement.reason = Some("it compiled, and nothing ran".into());
            self.judgement.resources = Resources::default();
        } else if self.unexplained.is_some() {
            (self.judgement.verdict, self.judgement.reason) =
                (Verdict::Inconclusive, self.unexplained);
            let counts = [&mut self.judgement.outputs, &mut self.judgement.float_outputs];
            counts.into_iter().for_each(|it| *it = Outputs::many(Tightness::Unchecked, it.total()));
        } else if self.checked_anything {
            unchecked.for_each(|why| self.note(format!("not all outputs were checked: {why}")));
        } else {
            let idle = match self.case.runs().next() {
                Some(_) => "the program stored nothing",
                None => "it has no dispatch and no draw",
            };
            let why = unchecked.next().map_or(idle.into(), |it| it.to_string());
            unchecked.for_each(|why| self.note(format!("besides, {why}")));
            self.judgement.verdict = Verdict::Inconclusive;
            self.judgement.reason = Some(format!("nothing was checked: {why}"));
        }
        self.judgement
    }
}

fn uses_atomics(module: &Checked) -> bool {
    let mut ops = module.values.iter().filter_map(|(_, value)| value.op());
    ops.any(|op| op.row().family == assay_ir::Family::Atomic)
}

/// An extension that a later SPIR-V took in is worth trying on OpenCL, but only Vulkan promises to know its name.
fn refusal(message: String, module: &Checked, target: &dyn Target) -> Halt {
    let offered = target.info().features(module.environment());
    let unlisted = offered
        .filter(|features| features.environment == Environment::OpenCl)
        .and_then(|features| module.extensions.difference(&features.extensions).next());
    match unlisted {
        Some(name) => Halt::Verdict(Verdict::Unsupported, format!("the target lacks {name}")),
        None => Halt::Failure(Symptom::Refusal(message)),
    }
}
