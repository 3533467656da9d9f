//! A connection to a compiler that runs in a worker.

use super::{
    Interrupted, Job, Reply, Response, Target, TargetInfo, TargetKind, admit, specialize,
    spirv_opt,
    worker::{Dispatch, Recipe, Task, Worker, messages, os},
};
use anyhow::Context;
use assay_ir::{Checked, Feature};
use std::{sync::Arc, time::Duration};

const DRIVER_TIME_LIMIT: Duration = Duration::from_secs(20);
const TOOL_TIME_LIMIT: Duration = Duration::from_secs(10);

/// A fresh worker now and then bounds whatever a driver leaks.
const JOBS_PER_WORKER: u64 = 5_000;

pub(super) struct Remote {
    info: Arc<TargetInfo>,
    recipe: Recipe,
    worker: Option<Worker>,
    configured_limit: Option<Duration>,
    limit: Option<Duration>,
    /// Sweeps and scripts dispatch one module many times.
    last_module: Option<(Vec<u32>, Checked)>,
}

impl Remote {
    pub fn new(
        info: Arc<TargetInfo>,
        recipe: Recipe,
        worker: Option<Worker>,
        limit: Option<Duration>,
    ) -> Self {
        Self { info, recipe, worker, configured_limit: limit, limit, last_module: None }
    }

    pub fn into_worker(self) -> Option<Worker> {
        self.worker
    }

    /// Gives a tool a module, whatever its features. `spirv-opt` only reads and validates it.
    pub fn probe(&mut self, words: &[u32]) -> anyhow::Result<Response> {
        Ok(self.translate(words, Vec::new())?.response)
    }

    fn is_driver(&self) -> bool {
        matches!(self.info.kind, TargetKind::Vulkan | TargetKind::OpenCl)
    }

    /// The plan of a driver's dispatch, or what the target lacks.
    fn admit(&mut self, job: &Job) -> anyhow::Result<Result<Option<admit::Plan>, admit::Lack>> {
        let is_driver = self.is_driver();
        let module = match &mut self.last_module {
            Some((words, module)) if words == job.words => module,
            last => match assay_ir::read(job.words) {
                Ok(module) => &mut last.insert((job.words.to_vec(), module)).1,
                Err(error) if error.is_unsupported() => return Ok(Err(error.to_string())),
                Err(error) => return Err(error).context("the module is invalid"),
            },
        };
        let Some(features) = self.info.features(module.environment()) else {
            return Ok(Err(format!("{} modules", module.environment())));
        };
        Ok(admit::module(features, module, &job.case.requires).and_then(|()| {
            is_driver
                .then(|| admit::launch(features, module, job.launch, &lengths(job)))
                .transpose()
        }))
    }

    fn translate(&mut self, words: &[u32], arguments: Vec<String>) -> anyhow::Result<Reply> {
        let mut reply = self.perform(&Task::Translate { words: words.to_vec(), arguments }, &[])?;
        if let (Response::Refused(ending), false) =
            (&reply.response, self.info.kind == TargetKind::Naga)
        {
            reply.response = messages::failure_of_program(ending, &reply.stderr);
        }
        Ok(reply)
    }

    /// `spirv-opt` validates its input first, and an old validator refuses what is newer than it.
    fn optimise(&mut self, job: &Job) -> anyhow::Result<Reply> {
        let mut reply = self.translate(job.words, spirv_opt::flags(&job.case.passes)?)?;
        if let Response::Refused(message) = &reply.response {
            let is_unread = matches!(self.probe(job.words)?, Response::Refused(_));
            if is_unread || spirv_opt::is_precondition(message) {
                reply.response = Response::Unsupported(message.clone());
            }
        }
        Ok(reply)
    }

    fn perform(&mut self, task: &Task, buffers: &[Vec<u8>]) -> anyhow::Result<Reply> {
        let reply = self.perform_once(task, buffers)?;
        // A scheduler stops a job by signalling all its processes, which says nothing of the case.
        let stop_requests = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].map(os::killed_by);
        match &reply.response {
            Response::Crashed(how) if stop_requests.iter().any(|stop| how.starts_with(stop)) => {
                self.perform_once(task, buffers)
            }
            _ => Ok(reply),
        }
    }

    fn perform_once(&mut self, task: &Task, buffers: &[Vec<u8>]) -> anyhow::Result<Reply> {
        let usable =
            self.worker.take().filter(|old| old.is_alive() && old.jobs() < JOBS_PER_WORKER);
        let started = usable.map_or_else(|| Worker::start(&self.recipe).map(|new| new.0), Ok);
        let mut worker = match started {
            Ok(worker) => worker,
            // It opened when the target was resolved, so the device has gone since.
            Err(error) if self.is_driver() && !error.is::<Interrupted>() => {
                return Ok(Reply { stderr: format!("{error:#}"), ..Response::DeviceLost.into() });
            }
            Err(error) => return Err(error),
        };
        let usual = if self.is_driver() { DRIVER_TIME_LIMIT } else { TOOL_TIME_LIMIT };
        let reply = worker.perform(task, buffers, self.limit.unwrap_or(usual))?;
        self.worker = (reply.response != Response::DeviceLost).then_some(worker);
        Ok(reply)
    }
}

fn lengths(job: &Job) -> Vec<usize> {
    job.buffers.iter().map(Vec::len).collect()
}

impl Target for Remote {
    fn info(&self) -> &TargetInfo {
        &self.info
    }

    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply> {
        match (self.admit(job)?, self.info.kind) {
            (Err(lack), _) => Ok(Response::Unsupported(lack).into()),
            (Ok(Some(plan)), _) => {
                let task = Task::Dispatch(Box::new(Dispatch {
                    words: job.words.to_vec(),
                    launch: job.launch.clone(),
                    plan,
                    lengths: lengths(job),
                    robust: job.case.requires.contains(&Feature::RobustBufferAccess),
                }));
                let mut reply = self.perform(&task, job.buffers)?;
                if let Response::Refused(ending) = &reply.response {
                    // The device's name would tie the finding's id to one machine.
                    let printed = reply.stderr.replace(&format!("{} ", self.info.name), "");
                    reply.response = messages::refusal(ending, &printed);
                }
                Ok(reply)
            }
            (Ok(None), TargetKind::SpirvOpt) => self.optimise(job),
            // naga folds specialization constants away, so it gets their values as the defaults.
            (Ok(None), TargetKind::Naga) => self.translate(
                &specialize::with_defaults(job.words, &job.launch.specializations),
                Vec::new(),
            ),
            (Ok(None), _) => self.translate(job.words, Vec::new()),
        }
    }

    fn set_time_limit(&mut self, limit: Option<Duration>) {
        self.limit = limit.or(self.configured_limit);
    }
}
