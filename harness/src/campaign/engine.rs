//! The threads of a run, and when they stop.

use super::{
    Campaign, CaseSource,
    args::MOST_JOBS,
    history::History,
    progress::Progress,
    replay,
    schedule::{Schedule, Tasks},
    signals::Signals,
    target_state::{TargetState, locked},
    watch::Pause,
};
use crate::{
    finding::{self, FindingFolders},
    report::{Standing, counted},
    run_folder::{FINDINGS, Manifest, RunFolder, Shard, Task, Totals, Work},
};
use anyhow::Context;
use assay_oracle::judge::JudgeOptions;
use assay_triage::Registry;
use std::{
    num::NonZeroUsize,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

const TICK: Duration = Duration::from_millis(50);
const BETWEEN_SAVES: Duration = Duration::from_secs(2);
/// How long the jobs in flight may go on once the time is up.
const GRACE: Duration = Duration::from_secs(3);
/// How much of that a reduction may use. The rest is for its last compile.
pub const REDUCTION_GRACE: Duration = Duration::from_secs(2);
/// How long a case that may be hanging can go on, if the verdict rests on it: a driver's time limit,
/// and the long try that tells a slow compile from a hang.
const OVERTIME: Duration = Duration::from_secs(120);
/// A hang must also be put to the last good build.
const OVERTIME_ON_BOTH_BUILDS: Duration = Duration::from_secs(180);
/// How long after one Ctrl-C another ends the process.
const PATIENCE: Duration = Duration::from_secs(1);
const STACK_BYTES: usize = 16 << 20;

pub struct Engine<'a> {
    pub source: &'a dyn CaseSource,
    pub folder: &'a RunFolder,
    pub manifest: &'a Manifest,
    pub history: &'a History,
    pub states: Vec<TargetState>,
    pub registry: Registry<FindingFolders>,
    /// The findings that a last good build has too, which are kept apart so that they hide no regression.
    pub preexisting: Registry<FindingFolders>,
    pub schedule: Schedule<'a>,
    pub options: JudgeOptions,
    pub progress: Progress,
    pub deadline: Option<Instant>,
    /// A signal or a fatal error has asked every thread to stop.
    pub is_halting: AtomicBool,
    /// Some task was put aside, or never begun.
    pub has_leftovers: AtomicBool,
    max_findings: Option<NonZeroUsize>,
    /// Those of the earlier sittings.
    earlier: Totals,
    began: Instant,
    cpu_at_start: Duration,
    problems: Mutex<Vec<String>>,
    fatal_error: Mutex<Option<anyhow::Error>>,
}

pub fn run(campaign: &Campaign, source: &dyn CaseSource, folder: &RunFolder) -> anyhow::Result<()> {
    let cores = thread::available_parallelism();
    let jobs = campaign.args.jobs.or(cores.ok()).map_or(1, NonZeroUsize::get).min(MOST_JOBS);
    // Workers die with the thread that started them, so the pool outlives the engine.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs).stack_size(STACK_BYTES).build();
    let pool =
        pool.with_context(|| format!("cannot start {jobs} threads: give a smaller --jobs"))?;
    let history = History::of(folder)?;
    let engine = Engine::new(campaign, source, folder, &history, jobs)?;
    engine.greet(jobs);
    engine.save_totals(false)?;
    thread::scope(|scope| {
        let (working, ended) = mpsc::channel::<()>();
        let engine = &engine;
        scope.spawn(move || engine.supervise(campaign.signals(), &ended));
        // Alone, so that a second death points at one case.
        pool.install(|| history.suspects.keys().for_each(|task| engine.take_on(task)));
        pool.broadcast(|_| engine.work());
        drop(working);
    });
    engine.finish()
}

impl<'a> Engine<'a> {
    fn new(
        campaign: &Campaign,
        source: &'a dyn CaseSource,
        folder: &'a RunFolder,
        history: &'a History,
        jobs: usize,
    ) -> anyhow::Result<Self> {
        let (args, manifest) = (&campaign.args, &folder.run.manifest);
        let shard = args.shard.unwrap_or(Shard::WHOLE);
        let mut earlier = Totals { problems: Vec::new(), ..folder.run.totals()? };
        earlier.seconds = earlier.seconds.max(history.seconds);
        let time_left =
            args.time.map(|time| time.saturating_sub(Duration::from_secs_f64(earlier.seconds)));

        let pause = Pause::default();
        let states: Vec<_> = (campaign.targets.iter().zip(&manifest.targets))
            .map(|(target, record)| TargetState::new(target, record.known_bugs(), &pause))
            .collect();
        let factories: Vec<_> = states.iter().map(|state| state.factory.clone()).collect();
        let lanes = factories.iter().enumerate().map(|(target, factory)| {
            (tasks(manifest, target, shard, history), factory.jobs().unwrap_or(usize::MAX))
        });
        let shares =
            manifest.targets.iter().map(|record| record.cases.map(|cases| shard.share_of(cases)));
        let expected_rows = shares.reduce(|sum, share| Some(sum?.saturating_add(share?))).flatten();
        let progress = Progress::new(campaign.is_quiet, expected_rows, args.time);
        progress.rows.store(history.done.cases(), Relaxed);

        let mut options = args.fuel.map_or_else(JudgeOptions::default, JudgeOptions::with_fuel);
        // The jobs that no case would keep busy.
        options.threads =
            expected_rows.map_or(1, |rows| (jobs as u64 / rows.max(1)).max(1) as usize);
        let findings = folder.run.path.join(FINDINGS);
        let registry_options = assay_triage::Options {
            reduce: manifest.reduce,
            fuel: options.fuel,
            // The registry counts every finding, and only the new ones count here.
            max_findings: args
                .max_findings
                .filter(|_| !manifest.excuses_anything())
                .map(NonZeroUsize::get),
        };
        for finding in folder.run.findings()? {
            let Some(target) = manifest.position(&finding.target.label) else { continue };
            states[target].last_good.iter().for_each(|old| old.remember(&finding));
            if Standing::of_finding(manifest, &finding) == Standing::New {
                progress.findings.fetch_add(1, Relaxed);
                states[target].is_red.store(true, Relaxed);
            }
        }
        let [registry, preexisting] = finding::open_sides(&findings, &factories, registry_options)?;
        Ok(Self {
            source,
            folder,
            manifest,
            history,
            registry,
            preexisting,
            schedule: Schedule::new(lanes),
            states,
            options,
            progress,
            deadline: time_left.and_then(|left| campaign.began.checked_add(left)),
            is_halting: AtomicBool::new(false),
            has_leftovers: AtomicBool::new(false),
            max_findings: args.max_findings,
            earlier,
            began: campaign.began,
            cpu_at_start: assay_targets::own_cpu_time(),
            problems: Mutex::default(),
            fatal_error: Mutex::default(),
        })
    }

    fn greet(&self, jobs: usize) {
        for record in &self.manifest.targets {
            let info = &record.info;
            self.progress.announce(&format!("{}: {} {}", info.label, info.name, info.version));
            if let Some(old) = record.against.as_ref().map(|old| &old.info) {
                self.progress.announce(&format!("  against {} {}", old.name, old.version));
            }
        }
        let verb = if self.folder.is_resumed { "Resuming" } else { "Starting" };
        let mut parts = vec![format!("{verb} {}", self.folder.run.path.display())];
        parts.extend(
            self.manifest.origin.settings.iter().map(|(name, value)| format!("{name} {value}")),
        );
        parts.extend(
            self.manifest.time.map(|time| format!("for {}", humantime::format_duration(time))),
        );
        parts.push(counted(jobs as u64, "job"));
        self.progress.announce(&parts.join(", "));
    }

    fn work(&self) {
        while let Some(turn) = self.schedule.next() {
            if self.is_over() {
                self.schedule.retire(turn.task.target);
            }
            self.take_on(&turn.task);
            self.resume_slow_cases(turn.task.target);
        }
    }

    fn resume_slow_cases(&self, target: usize) {
        let (Some(deadline), pace) = (self.deadline, &self.states[target].pace) else { return };
        while !self.is_over() {
            let time_left = deadline.saturating_duration_since(Instant::now());
            let Some(task) = locked(pace).next_turn(time_left) else { return };
            self.perform(&task).unwrap_or_else(|error| self.halt(error));
            locked(pace).end_turn();
        }
    }

    /// Whether the end of its time is the end that it was asked for.
    pub fn is_timed(&self) -> bool {
        self.manifest.targets.iter().any(|record| record.cases.is_none())
    }

    /// Whether a case in flight may be a hang of a target that would else be found sound.
    fn awaits_verdict(&self) -> bool {
        let awaits = |state: &TargetState| {
            state.deciding.load(Relaxed) > 0
                && state.has_answered.load(Relaxed)
                && !state.is_red.load(Relaxed)
        };
        self.is_timed() && self.states.iter().any(awaits)
    }

    fn take_on(&self, task: &Task) {
        if self.is_over() {
            self.has_leftovers.store(true, Relaxed);
        } else if let Err(error) = self.perform(task) {
            self.halt(error);
        }
    }

    pub fn is_over(&self) -> bool {
        self.is_halting.load(Relaxed) || self.is_late() || self.has_enough_findings()
    }

    pub fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Whether it was asked to end by the clock, and has reached that end.
    pub fn is_out_of_time(&self) -> bool {
        self.is_timed() && self.is_late()
    }

    pub fn has_enough_findings(&self) -> bool {
        self.max_findings
            .is_some_and(|most| self.progress.findings.load(Relaxed) >= most.get() as u64)
    }

    /// Over every sitting.
    pub fn elapsed(&self) -> Duration {
        Duration::from_secs_f64(self.earlier.seconds) + self.began.elapsed()
    }

    /// Gives a target no more work. The others go on, and the run ends with exit status 2.
    pub fn give_up_on(&self, target: usize, why: &str) {
        self.schedule.retire(target);
        self.has_leftovers.store(true, Relaxed);
        let problem = format!("{}: {why}", self.manifest.label(target));
        let mut problems = locked(&self.problems);
        if !problems.contains(&problem) {
            self.progress.announce(&problem);
            problems.push(problem);
        }
    }

    fn halt(&self, error: anyhow::Error) {
        locked(&self.fatal_error).get_or_insert(error);
        self.is_halting.store(true, Relaxed);
    }

    /// Watches the clock and the signals until the other end of the channel is dropped.
    fn supervise(&self, signals: Option<&Signals>, ended: &mpsc::Receiver<()>) {
        let unheard = Signals::default();
        let signals = signals.unwrap_or(&unheard);
        let (mut saved, mut signalled) = (Instant::now(), None);
        while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
            if signals.were_received() && signalled.is_none() {
                signalled = Some(Instant::now());
                self.is_halting.store(true, Relaxed);
                assay_oracle::interruption::interrupt();
                self.progress.announce("Stopping, and writing the report");
            }
            if signalled.is_some_and(|when| when.elapsed() > PATIENCE) {
                signals.allow_force();
            }
            let has_last_good = self.states.iter().any(|state| state.last_good.is_some());
            let overtime = if has_last_good { OVERTIME_ON_BOTH_BUILDS } else { OVERTIME };
            let grace = if self.awaits_verdict() { overtime } else { GRACE };
            if self.deadline.is_some_and(|deadline| deadline.max(self.began).elapsed() > grace) {
                assay_oracle::interruption::interrupt();
            }
            if saved.elapsed() > BETWEEN_SAVES {
                self.save_totals(false).unwrap_or_else(|error| self.halt(error));
                saved = Instant::now();
            }
            self.progress.show(self.elapsed());
        }
        if !signals.were_received() {
            assay_oracle::interruption::end_interrupt();
        }
    }

    fn finish(self) -> anyhow::Result<()> {
        let is_out_of_time = self.is_out_of_time();
        if is_out_of_time {
            self.record_waiting_cases().unwrap_or_else(|error| self.halt(error));
        }
        let met_its_end = is_out_of_time || self.has_enough_findings();
        let is_whole = met_its_end || !self.has_leftovers.load(Relaxed);
        let fatal_error = locked(&self.fatal_error).take();
        if let Some(error) = &fatal_error {
            locked(&self.problems).push(format!("the run could not go on: {error:#}"));
        }
        let is_sound = locked(&self.problems).is_empty();
        let saved = self.save_totals(is_whole && is_sound);
        fatal_error.map_or(saved, Err)
    }

    fn save_totals(&self, finished: bool) -> anyhow::Result<()> {
        let problems = locked(&self.problems).clone();
        let mut totals = Totals {
            finished,
            problems,
            seconds: self.elapsed().as_secs_f64(),
            ..self.earlier.clone()
        };
        let mut own_cpu = assay_targets::own_cpu_time().saturating_sub(self.cpu_at_start);
        for state in &self.states {
            let info = state.factory.info();
            state.add_to(totals.targets.entry(info.label.clone()).or_default());
            for build in state.last_good.iter().map(|old| &old.state).chain([state]) {
                if build.factory.info().behaviour.is_in_process {
                    own_cpu = own_cpu.saturating_sub(build.watch.cpu());
                }
            }
        }
        totals.harness_cpu += own_cpu.as_secs_f64();
        self.folder.save_totals(&totals)
    }
}

/// What a target has left to do: the baseline's repros first, then its share of the cases.
fn tasks<'a>(
    manifest: &'a Manifest,
    target: usize,
    shard: Shard,
    history: &'a History,
) -> Tasks<'a> {
    let record = &manifest.targets[target];
    let indices =
        (shard.first_index()..record.cases.unwrap_or(u64::MAX)).step_by(shard.count as usize);
    let works = replay::ids(record).map(Work::Replay).chain(indices.map(Work::Case));
    let tasks = works.map(move |work| Task { target, work });
    Box::new(
        tasks.filter(|task| !history.done.contains(task) && !history.suspects.contains_key(task)),
    )
}
