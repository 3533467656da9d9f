//! A connection to a compiler that runs in a worker.

use super::{
    NoWorker, chain,
    command::{PRELOAD, STACK_PRINTER},
    health,
    kind::KnownKind,
    mishap::{Mishap, tells_of_reset, tells_of_shortage},
    nir, spirv_link, spirv_opt,
    worker::{
        Backend, Capture, DriverJob, Owner, Pool, Recipe, Shader, Task, messages, note_reset, os,
        stack_printer,
    },
};
use crate::console;
use anyhow::Context;
use assay_ir::{Checked, Feature};
use assay_oracle::{
    case::{Case, Run},
    interruption::Interrupted,
    needs::admit,
    specialize,
    target::{Job, PassDumps, Reply, Response, Target, TargetInfo},
};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::{env, sync::Arc, thread, time::Duration};

const DRIVER_TIME_LIMIT: Duration = Duration::from_secs(20);
const TOOL_TIME_LIMIT: Duration = Duration::from_secs(10);
/// A probe that runs out of time tells nothing, so it has this long however little the cases have.
const LEAST_PROBE_TIME: Duration = Duration::from_secs(2);

/// How long to wait before each further try of a job that met a failure of the machine.
const WAITS: [Duration; 3] =
    [Duration::ZERO, Duration::from_millis(100), Duration::from_millis(500)];
/// A shortage is the compiler's once it has come so often in a row, each time in a fresh worker that
/// had just done well with the known-good shader.
const WITNESSES: u32 = 2;

pub(super) struct Remote {
    info: Arc<TargetInfo>,
    recipe: Recipe,
    pool: Arc<Pool>,
    owner: Owner,
    configured_limit: Option<Duration>,
    limit: Option<Duration>,
    /// Sweeps and scripts run one pipeline many times.
    last_modules: Vec<(Vec<u32>, Checked)>,
    /// The job is the known-good shader, which gets one try.
    is_checking: bool,
    /// Present if the driver only compiles, and its NIR is interpreted.
    nir: Option<nir::Driver>,
    /// A module, and NIR to interpret for it in place of its final one.
    pub earlier_nir: Option<(Vec<u32>, String)>,
    /// Of the last job.
    capture: Option<Capture>,
}

impl Remote {
    pub fn new(
        info: Arc<TargetInfo>,
        recipe: Recipe,
        pool: Arc<Pool>,
        limit: Option<Duration>,
    ) -> Self {
        let (owner, configured_limit) = (pool.new_owner(), limit);
        let (last_modules, is_checking, nir, earlier_nir, capture) = Default::default();
        Self {
            info,
            recipe,
            pool,
            owner,
            configured_limit,
            limit,
            last_modules,
            is_checking,
            nir,
            earlier_nir,
            capture,
        }
    }

    pub fn interpreting(mut self, nir: Option<nir::Driver>) -> Self {
        self.nir = nir;
        self
    }

    /// What the driver shows of a job's pipeline, if it compiles it.
    pub fn capture(&mut self, job: &Job) -> anyhow::Result<Option<Capture>> {
        let Ok(Some(shaders)) = self.admit(job)? else { return Ok(None) };
        self.drive(job, shaders, true)?;
        Ok(self.capture.take())
    }

    /// Gives the pool, in which this connection's worker waits for the next.
    pub fn into_pool(self) -> Arc<Pool> {
        self.pool.disown(self.owner);
        self.pool.clone()
    }

    /// Gives a tool a module, whatever its features. `spirv-opt` only reads and validates it.
    pub fn probe(&mut self, words: &[u32]) -> anyhow::Result<Response> {
        Ok(self.patiently(|remote| remote.translate(words, Vec::new()))?.response)
    }

    /// Gives the work the time that a probe has.
    pub fn patiently<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let limit = self.limit;
        self.limit = limit.map(|limit| limit.max(LEAST_PROBE_TIME));
        let outcome = work(self);
        self.limit = limit;
        outcome
    }

    fn is_driver(&self) -> bool {
        self.info.behaviour.is_device
    }

    /// What a driver is given for each stage, or what the target lacks.
    fn admit(&mut self, job: &Job) -> anyhow::Result<Result<Option<Vec<Shader>>, admit::Lack>> {
        let linked = job.library_words().next().map(|_| job.program_words());
        let programs = || job.stage_words().map(|words| linked.as_deref().unwrap_or(words));
        if !programs().eq(self.last_modules.iter().map(|(words, _)| &words[..])) {
            let read = |words: &[u32]| Ok((words.to_vec(), assay_ir::read(words)?));
            self.last_modules = match programs().map(read).collect::<Result<_, assay_ir::Error>>() {
                Ok(modules) => modules,
                Err(error) if error.is_unsupported() => return Ok(Err(error.to_string())),
                Err(error) => return Err(error).context("the module is invalid"),
            };
        }
        Ok(self.admit_last_modules(job))
    }

    fn admit_last_modules(&self, job: &Job) -> Result<Option<Vec<Shader>>, admit::Lack> {
        let modules = Vec::from_iter(self.last_modules.iter().map(|(_, module)| module));
        let environment = modules[0].environment();
        let features =
            self.info.features(environment).ok_or_else(|| format!("{environment} modules"))?;
        modules
            .iter()
            .try_for_each(|module| admit::module(features, module, &job.case.requires))?;
        if !self.is_driver() {
            return Ok(None);
        }
        let plans = admit::stages(features, &modules, job.run, &job.resources.buffer_lengths())?;
        // A program is told only of the constants that its own module has.
        let constants = |words| {
            assay_ir::read(words)
                .map(|it| admit::constants(&it, job.run.stage()))
                .unwrap_or_default()
        };
        let shader = |(words, mut plan): (_, admit::Plan)| {
            let libraries =
                Vec::from_iter(job.library_words().map(|it| (it.to_vec(), constants(it))));
            if !libraries.is_empty() {
                plan.constants = constants(words);
            }
            Shader { words: words.to_vec(), plan, libraries }
        };
        Ok(Some(job.stage_words().zip(plans).map(shader).collect()))
    }

    fn drive(&mut self, job: &Job, shaders: Vec<Shader>, capture: bool) -> anyhow::Result<Reply> {
        let task = Task::Run(Box::new(DriverJob {
            shaders,
            run: job.run.clone(),
            lengths: job.resources.buffer_lengths(),
            robustness: Feature::ROBUSTNESS
                .into_iter()
                .filter(|it| job.case.requires.contains(it))
                .collect(),
            capture,
        }));
        let mut reply = self.perform(&task, &job.resources.buffers)?;
        if let Response::Refused(ending) = &reply.response {
            // The device's name would tie the finding's id to one machine.
            let printed = reply.stderr.replace(&format!("{} ", self.info.name), "");
            reply.response = messages::failure_of_program(ending, &printed);
        }
        Ok(reply)
    }

    fn interpret(
        &mut self,
        job: &Job,
        shaders: Vec<Shader>,
        driver: nir::Driver,
    ) -> anyhow::Result<Reply> {
        let mut reply = self.drive(job, shaders.clone(), true)?;
        if let Some(mut capture) = self.capture.take() {
            if let Some((_, text)) = self.earlier_nir.as_ref().filter(|it| it.0 == job.words()) {
                capture.texts.retain(|(name, _)| name != driver.representation());
                capture.texts.push((driver.representation().into(), text.clone()));
            }
            reply.response = nir::respond(driver, &capture, job, &self.info)?;
        } else if let Response::Crashed(how) | Response::Refused(how) = &reply.response {
            // The failure may be in a printer, which an application never runs.
            let mut plain = self.drive(job, shaders, false)?;
            if plain.response == Response::Compiled {
                let why = format!("the driver compiles it, and fails to show its NIR: {how}");
                plain.response = Response::Inconclusive(why);
            }
            plain.cpu += reply.cpu;
            return Ok(plain);
        }
        Ok(reply)
    }

    fn translate(&mut self, words: &[u32], arguments: Vec<String>) -> anyhow::Result<Reply> {
        self.translate_linked(words, &[], arguments)
    }

    fn link(&mut self, job: &Job) -> anyhow::Result<Reply> {
        let libraries = Vec::from_iter(job.library_words().map(Vec::from));
        let mut reply = self.translate_linked(job.words(), &libraries, Vec::new())?;
        reply.response = spirv_link::excuse(job, reply.response);
        Ok(reply)
    }

    fn translate_linked(
        &mut self,
        words: &[u32],
        libraries: &[Vec<u32>],
        arguments: Vec<String>,
    ) -> anyhow::Result<Reply> {
        self.run_program(|prints_stack| Task::Translate {
            words: words.to_vec(),
            libraries: libraries.to_vec(),
            arguments: arguments.clone(),
            prints_stack,
        })
    }

    /// `task` is told whether the program should print its stack if it crashes.
    pub fn run_program(&mut self, task: impl Fn(bool) -> Task) -> anyhow::Result<Reply> {
        let mut reply = self.perform(&task(false), &[])?;
        if KnownKind::of(&self.info) == Some(KnownKind::Naga) {
            return Ok(reply);
        }
        match &reply.response {
            Response::Refused(ending) => {
                reply.response = messages::failure_of_program(ending, &reply.stderr);
            }
            // A preloaded library can change what a tool does, so the verdict is never that run's.
            Response::Crashed(how)
                if stack_printer::FATAL_SIGNALS.map(os::killed_by).contains(how) =>
            {
                if let Ok(again) = self.perform_once(&task(true), &[])
                    && again.response == reply.response
                    && again.stderr.contains(&format!("{STACK_PRINTER}("))
                {
                    reply.stderr = again.stderr;
                }
            }
            _ => {}
        }
        Ok(reply)
    }

    /// `spirv-opt` validates its input first, and an old validator refuses what is newer than it.
    fn optimise(&mut self, job: &Job) -> anyhow::Result<Reply> {
        let mut reply = self.translate(job.words(), spirv_opt::flags(&job.case.passes)?)?;
        if let Response::Refused(message) = &reply.response {
            let is_unread = matches!(self.probe(job.words())?, Response::Refused(_));
            if is_unread || spirv_opt::is_precondition(message) {
                reply.response = Response::Unsupported(message.clone());
            }
        }
        Ok(reply)
    }

    /// Tries a job again while the machine may be to blame for how it ends.
    fn perform(&mut self, task: &Task, buffers: &[Vec<u8>]) -> anyhow::Result<Reply> {
        let (mut waits, mut witnesses, mut earlier) = (WAITS.into_iter(), 0, None);
        loop {
            let outcome = self.perform_unstopped(task, buffers);
            let Some(mishap) = self.mishap_behind(&outcome, task) else {
                if let (Some(cause), Ok(_)) = (earlier, &outcome) {
                    console::complain(format!(
                        "{}: a job was tried again: {cause:#}",
                        self.info.label
                    ));
                }
                return outcome;
            };
            let may_be_its_own =
                matches!(mishap, Mishap::Shortage(_)) && outcome.is_ok() && task.is_small();
            if may_be_its_own && witnesses == WITNESSES {
                return outcome;
            }
            let Some(wait) = waits.next().filter(|_| !self.is_checking) else {
                return Err(mishap.into_error());
            };
            earlier = Some(mishap.into_error());
            thread::sleep(wait);
            witnesses = if may_be_its_own && self.has_resources() { witnesses + 1 } else { 0 };
        }
    }

    fn mishap_behind(&self, outcome: &anyhow::Result<Reply>, task: &Task) -> Option<Mishap> {
        if outcome.as_ref().is_err_and(|error| error.is::<Interrupted>() || error.is::<NoWorker>())
        {
            return None;
        }
        let preloaded = self.recipe.variables.get(PRELOAD).cloned().or(env::var(PRELOAD).ok());
        let module_bytes = task.word_count() * size_of::<u32>();
        Mishap::behind(outcome, &self.info, &preloaded.unwrap_or_default(), module_bytes)
    }

    /// Whether the known-good shader gets through.
    fn has_resources(&mut self) -> bool {
        let limit = self.limit.take();
        self.is_checking = true;
        let is_healthy = health::is_healthy(self);
        (self.limit, self.is_checking) = (limit, false);
        is_healthy
    }

    fn perform_unstopped(&mut self, task: &Task, buffers: &[Vec<u8>]) -> anyhow::Result<Reply> {
        let reply = self.perform_once(task, buffers)?;
        // A scheduler stops a job by signalling all its processes, which says nothing of the case.
        let stop_requests = [SIGINT, SIGTERM, SIGHUP].map(os::killed_by);
        match &reply.response {
            Response::Crashed(how) if stop_requests.iter().any(|stop| how.starts_with(stop)) => {
                self.perform_once(task, buffers)
            }
            _ => Ok(reply),
        }
    }

    fn perform_once(&mut self, task: &Task, buffers: &[Vec<u8>]) -> anyhow::Result<Reply> {
        let usual = if self.is_driver() { DRIVER_TIME_LIMIT } else { TOOL_TIME_LIMIT };
        self.pool.lend(&self.info.label, self.owner, &self.recipe, |worker| {
            let reply = worker.perform(task, buffers, self.limit.unwrap_or(usual))?;
            self.capture = worker.capture.take();
            if tells_of_reset(&reply) {
                note_reset();
            }
            if tells_of_reset(&reply) || tells_of_shortage(&reply) {
                worker.end();
            }
            Ok(reply)
        })
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.pool.dismiss(self.owner);
    }
}

impl Target for Remote {
    fn info(&self) -> &TargetInfo {
        &self.info
    }

    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply> {
        match (self.admit(job)?, KnownKind::of(&self.info)) {
            (Err(lack), _) => Ok(Response::Unsupported(lack).into()),
            (Ok(Some(shaders)), _) => match self.nir {
                Some(driver) => self.interpret(job, shaders, driver),
                None => self.drive(job, shaders, false),
            },
            (Ok(None), Some(KnownKind::SpirvOpt)) => self.optimise(job),
            (Ok(None), Some(KnownKind::SpirvLink)) => self.link(job),
            // naga folds specialization constants away, so it gets their values as the defaults.
            (Ok(None), Some(KnownKind::Naga)) => self.translate(
                &specialize::with_defaults(job.words(), &job.run.stage().specializations),
                Vec::new(),
            ),
            (Ok(None), _) => match self.recipe.backend.clone() {
                Backend::Chain(steps) => chain::submit(&steps, job, self),
                _ => self.translate(job.words(), Vec::new()),
            },
        }
    }

    fn dump_passes(&mut self, case: &Case, run: &Run) -> Option<PassDumps> {
        let Backend::Chain(steps) = self.recipe.backend.clone() else { return None };
        let resources = run.draw().is_none().then(|| case.resources())?;
        chain::dumps(&steps, &Job::new(case, run, &resources), self)
    }

    fn set_time_limit(&mut self, limit: Option<Duration>) {
        self.limit = limit.or(self.configured_limit);
    }
}
