//! Holds the best case so far, and puts candidates to the interpreter and then to the target.

use super::{
    FailingCase, Goal, Observed, Predicate, Reduced, Reduction, Slow, Stop, instructions,
    judge_as_output,
    unrolling::{TOO_LONG, without_unrolling},
    validity::is_strictly_valid,
};
use anyhow::{Context, ensure};
use assay_ir::{Features, ScalarType};
use assay_oracle::{
    case::{Case, Run},
    judge::{self, JudgeOptions},
    target::{Job, PassDumps, Reply, Target, TargetInfo},
    verdict::{Judgement, Verdict},
};
use assay_reference::decode_float;
use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
    time::{Duration, Instant},
};

/// An edit can make a loop endless, so a candidate may run only this many times as long as the best.
const FUEL_GROWTH: u64 = 4;
const LEAST_FUEL: u64 = 300_000;
/// How often the best case is run again to see whether its failure comes and goes.
const CONFIRMATIONS: u32 = 2;
/// How often each candidate is run once it is known that it does.
const ATTEMPTS_WHEN_FLAKY: u32 = 8;
/// What counts as a hang while candidates are tried. The result must then outlast the full limit.
const HANG: Duration = Duration::from_secs(2);
/// A compiler can hang on a candidate too, so one may take only this many times as long as the best.
const TIME_GROWTH: u32 = 4;
const LEAST_TIME: Duration = Duration::from_secs(4);
/// A case that ends within this time, and has no part that hangs, is only slow.
const PATIENCE: Duration = Duration::from_secs(90);

pub struct Search<'a> {
    pub best: FailingCase,
    pub goal: Goal,
    pub features: Features,
    /// While it is set, a candidate must be wrong in the same kinds of number as the best case.
    pub keeps_kinds: bool,
    /// The stage of a draw that is being edited.
    pub stage: Option<usize>,
    /// How long it may try candidates.
    pub longest: Option<Duration>,
    start: FailingCase,
    target: Monitored<'a>,
    predicate: &'a mut Predicate<'a>,
    began: Instant,
    options: JudgeOptions,
    fuel_limit: u64,
    stop: &'a Stop<'a>,
    /// Whether the first case passes on `reference`, as all then must.
    is_checked: bool,
    /// Likewise for the rules that only `spirv-val` holds a module to.
    is_strict: bool,
    attempts: u32,
    compiles: u32,
    tried: HashSet<u64>,
}

impl<'a> Search<'a> {
    pub fn new(
        mut start: FailingCase,
        target: &'a mut dyn Target,
        predicate: &'a mut Predicate<'a>,
        options: &JudgeOptions,
        stop: &'a Stop<'a>,
    ) -> anyhow::Result<Self> {
        let features = target
            .info()
            .features(start.case.environment)
            .context("the target takes no such module")?
            .clone();
        let goal = start.goal();
        let own = start.failure().check.map(|check| start.case.checks[check].clone());
        start.case.checks = own.into_iter().collect();
        start.judgement.failures[start.failure].check =
            (!start.case.checks.is_empty()).then_some(0);
        ensure!(
            predicate(&goal, &start.case, start.judgement.clone())?.is_some(),
            "{} does not have the failure that is to be reduced",
            start.case.name
        );
        if goal == Goal::Timeout {
            target.set_time_limit(Some(HANG));
        }
        Ok(Self {
            is_strict: is_strictly_valid(&start.case),
            is_checked: passes_on_reference(&start.case, options),
            best: start.clone(),
            start,
            goal,
            features,
            keeps_kinds: false,
            stage: None,
            longest: None,
            target: Monitored { inner: target, has_failed: false },
            predicate,
            began: Instant::now(),
            options: *options,
            fuel_limit: options.fuel,
            stop,
            attempts: 1,
            compiles: 0,
            tried: HashSet::new(),
        })
    }

    pub fn takes_passes(&self) -> bool {
        self.target.info().behaviour.pass_lists.is_some()
    }

    /// The single passes that the best case runs, if the target takes a list. Not for a hang, where
    /// each candidate costs seconds.
    pub fn expanded_passes(&self) -> Option<Vec<String>> {
        let info = self.target.info();
        let lists = info.behaviour.pass_lists.filter(|_| self.goal != Goal::Timeout)?;
        lists.expand(info, &self.best.case.passes).ok()
    }

    pub fn is_due(&self) -> bool {
        let has_run_long = self.longest.is_some_and(|longest| self.began.elapsed() >= longest);
        has_run_long || self.stop.is_due() || self.target.has_failed
    }

    /// Traces the run at which the best case fails.
    pub fn observe(&mut self) -> Option<Observed> {
        if self.is_due() {
            return None;
        }
        let FailingCase { case, judgement, .. } = &self.best;
        let (step, focus) = (self.best.failure().step, self.best.invocation());
        let stages =
            Observed::stages(case, judgement, step, focus, &self.features, &self.options).ok()?;
        if case.runs().count() == 1 {
            let executed = stages.last()?.replay.completion.executed;
            self.options.fuel =
                executed.saturating_mul(FUEL_GROWTH).max(LEAST_FUEL).min(self.fuel_limit);
        }
        stages.into_iter().nth(self.stage.unwrap_or(0))
    }

    /// The interpreter's own judgement, unless the case is invalid.
    pub fn interpret(&self, case: &Case) -> Option<Judgement> {
        judge::reference(case, &self.features, &self.options).ok()
    }

    /// The target's judgement, tried again while it passes if the failure comes and goes. A case that is
    /// invalid or undefined never reaches the target.
    pub fn run(&mut self, case: &Case) -> Option<Judgement> {
        let mut last = None;
        let judge = match self.goal {
            Goal::InvalidOutput(_) => judge::judge,
            _ => judge::judge_sampling,
        };
        for _ in 0..self.attempts {
            if self.is_due() {
                return None;
            }
            let judgement = judge(case, &mut self.target, &self.options).ok()?;
            let verdict = last.insert(judgement).verdict;
            self.compiles += u32::from(verdict == Verdict::Pass || verdict.is_finding());
            if verdict != Verdict::Pass {
                break;
            }
        }
        last
    }

    /// Whether a case is new, and no less valid than the first.
    pub fn is_eligible(&self, case: &Case) -> bool {
        !self.tried.contains(&fingerprint(case)) && (!self.is_strict || is_strictly_valid(case))
    }

    /// Makes the case the best one if the predicate holds of it.
    pub fn offer(&mut self, case: &Case) -> bool {
        if self.is_due() || *case == self.best.case || !self.is_eligible(case) {
            return false;
        }
        self.tried.insert(fingerprint(case));
        if self.is_checked && !passes_on_reference(case, &self.options) {
            return false;
        }
        let began = Instant::now();
        let judged = self.run(case);
        let took = began.elapsed();
        let found = judged.and_then(|judgement| self.wanted_failure(case, judgement));
        match found.filter(|_| self.records_truly(case)) {
            Some(failing) => self.best = failing,
            None => return false,
        }
        if self.goal != Goal::Timeout {
            self.target.set_time_limit(Some(LEAST_TIME.max(took * TIME_GROWTH)));
        }
        true
    }

    pub fn wanted_failure(&mut self, case: &Case, judgement: Judgement) -> Option<FailingCase> {
        let found = (self.predicate)(&self.goal, case, judgement);
        // A predicate that errs is as little to steer by as a target that does.
        self.target.has_failed |= found.is_err();
        found.ok()?.filter(|failing| !self.keeps_kinds || kinds(failing) == kinds(&self.best))
    }

    /// An edit that breaks a program's record of its lanes or atomics makes it fail on any compiler,
    /// even on one that changes nothing.
    fn records_truly(&self, case: &Case) -> bool {
        if case.runs().all(|run| run.lane_record.is_none() && run.atomic_records.is_empty()) {
            return true;
        }
        judge_as_output(case, self.target.info(), &self.options, |job| job.program_words())
            .is_ok_and(|judgement| !judgement.verdict.is_finding())
    }

    /// Whether the best case has just turned out to fail only now and then. Candidates that passed
    /// before that was known get another chance.
    pub fn notice_flakiness(&mut self) -> bool {
        let case = self.best.case.clone();
        let is_known = self.attempts > 1 || matches!(self.goal, Goal::Timeout | Goal::Refusal(_));
        if is_known || (0..CONFIRMATIONS).all(|_| self.fails(&case)) || self.is_due() {
            return false;
        }
        self.attempts = ATTEMPTS_WHEN_FLAKY;
        self.tried.clear();
        // A failure that never comes back gives nothing to steer by.
        if !(0..CONFIRMATIONS).any(|_| self.fails(&case)) {
            self.attempts = 0;
        }
        self.attempts > 0
    }

    fn fails(&mut self, case: &Case) -> bool {
        self.run(case).is_some_and(|judgement| self.wanted_failure(case, judgement).is_some())
    }

    pub fn finish(mut self) -> Reduced {
        let was_due = self.is_due();
        let slow = if self.goal == Goal::Timeout { self.doubt_hang(was_due) } else { None };
        self.target.set_time_limit(None);
        let reduction = Reduction {
            instructions_before: instructions(&self.start.case),
            instructions_after: instructions(&self.best.case),
            compiles: self.compiles,
            seconds: self.began.elapsed().as_secs_f64(),
            finished: !was_due && !self.target.has_failed,
        };
        slow.map_or(Reduced::To(Box::new(self.best), reduction), Reduced::Slow)
    }

    /// Goes on past the deadline, since the run's verdict may rest on it.
    fn doubt_hang(&mut self, is_partly_reduced: bool) -> Option<Slow> {
        if self.stop.is_interrupted() || self.stop.is_due() && !self.stop.keep_unfinished {
            return Some(Slow::Untested);
        }
        // A part that is still large may be as slow as the whole, so then the whole goes first.
        if !is_partly_reduced && self.has_part_that_hangs() {
            return None;
        }
        let start = self.start.case.clone();
        let mut ended = self.end_within(&start, Some(PATIENCE));
        if ended.is_none() && is_partly_reduced && self.has_part_that_hangs() {
            return None;
        }
        if ended.is_none() && self.best.case != start {
            ended = self.excuse_unrolling(&start);
        }
        self.best = self.start.clone();
        let was_cut_short = self.target.has_failed && self.stop.is_due();
        ended.map(Box::new).map(Slow::Ends).or(was_cut_short.then_some(Slow::Untested))
    }

    fn has_part_that_hangs(&mut self) -> bool {
        let best = self.best.case.clone();
        best != self.start.case && self.end_within(&best, None).is_none() && !self.target.has_failed
    }

    /// For a case of which a part is slow and ends. An unroller that hangs would hang on a part too.
    fn excuse_unrolling(&mut self, case: &Case) -> Option<Judgement> {
        let plain = without_unrolling(case)?;
        let mut judgement =
            self.end_within(&plain, None).filter(|it| it.verdict == Verdict::Pass)?;
        (judgement.verdict, judgement.reason) = (Verdict::Inconclusive, Some(TOO_LONG.into()));
        // What was checked is another module.
        (judgement.outputs, judgement.float_outputs, judgement.checked) = Default::default();
        judgement.executed = Default::default();
        Some(judgement)
    }

    /// What a case gives, unless it overruns the limit. No limit stands for the target's own.
    fn end_within(&mut self, case: &Case, limit: Option<Duration>) -> Option<Judgement> {
        if self.target.has_failed {
            return None;
        }
        self.target.set_time_limit(limit);
        let judged = judge::judge(case, &mut self.target, &self.options);
        judged.ok().filter(|judgement| judgement.verdict != Verdict::Timeout)
    }
}

/// Notices an error of the target's, after which a candidate that does not fail would prove nothing.
struct Monitored<'a> {
    inner: &'a mut dyn Target,
    has_failed: bool,
}

impl Target for Monitored<'_> {
    fn info(&self) -> &TargetInfo {
        self.inner.info()
    }

    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply> {
        self.inner.submit(job).inspect_err(|_| self.has_failed = true)
    }

    fn set_time_limit(&mut self, limit: Option<Duration>) {
        self.inner.set_time_limit(limit);
    }

    fn dump_passes(&mut self, case: &Case, run: &Run) -> Option<PassDumps> {
        self.inner.dump_passes(case, run)
    }
}

/// Whether a float is NaN and whether it is infinite, for the right value and for the wrong one.
fn kinds(failing: &FailingCase) -> Option<[(bool, bool); 2]> {
    let wrong = failing.wrong_value()?;
    let ScalarType::Float(format) = wrong.ty else { return None };
    let numbers = [wrong.allowed.bits(), wrong.actual?].map(|bits| decode_float(format, bits));
    Some(numbers.map(|number| (number.is_nan(), number.is_infinite())))
}

/// As `run --target reference` would judge it, whose subgroups may be of another size than the target's.
fn passes_on_reference(case: &Case, options: &JudgeOptions) -> bool {
    judge::reference(case, &Features::everything(case.environment), options)
        .is_ok_and(|judgement| judgement.verdict == Verdict::Pass)
}

fn fingerprint(case: &Case) -> u64 {
    let mut hasher = DefaultHasher::new();
    case.modules.iter().for_each(|module| module.words.hash(&mut hasher));
    case.buffers.iter().for_each(|buffer| buffer.bytes.hash(&mut hasher));
    format!("{:?}", (&case.steps, &case.passes, &case.requires, &case.assumes, case.schedule))
        .hash(&mut hasher);
    hasher.finish()
}
