//! Our own compiler, which runs in this process.

use super::{TargetFactory, kind::KnownKind, worker::os::thread_cpu_time};
use assay_compiler::{Budget, Error, Faults, STEP_BUDGET};
use assay_ir::{Checked, Environment, Module, Resources};
use assay_oracle::{
    case::{Case, Run},
    interruption::{INTERRUPT, Interrupted},
    needs::admit,
    target::{Job, PassDumps, Reply, Response, Target, TargetInfo},
};
use std::{
    panic::{self, AssertUnwindSafe},
    time::Duration,
};

/// About what the whole budget of steps takes. Time is counted in steps, so that a verdict repeats.
const TIME_FOR_BUDGET: Duration = Duration::from_secs(20);

/// `faults` are ids with commas between them, or the empty string.
pub fn factory(label: &str, faults: &str) -> anyhow::Result<TargetFactory> {
    let switches: Faults = faults.parse()?;
    let mut info = KnownKind::Builtin.info();
    info.label = label.into();
    if !faults.is_empty() {
        info.selector = format!("builtin:{faults}");
    }
    info.name = "built-in compiler".into();
    info.version = env!("CARGO_PKG_VERSION").into();
    info.features = [Environment::Vulkan, Environment::OpenCl].map(assay_compiler::features).into();
    Ok(TargetFactory::new(info.clone(), move || {
        Ok(Box::new(Builtin { info: info.clone(), faults: switches, steps: STEP_BUDGET }))
    }))
}

/// Our own compiler. `faults` are the ids of those to switch on, with commas between them.
pub fn builtin(faults: &str) -> anyhow::Result<Box<dyn Target>> {
    factory(&KnownKind::Builtin.to_string(), faults)?.connect()
}

struct Builtin {
    info: TargetInfo,
    faults: Faults,
    steps: u64,
}

impl Builtin {
    /// The program of each stage. A kernel's is linked with its libraries.
    fn programs(&self, job: &Job) -> Result<Vec<Checked>, Error> {
        let modules = job.stage_words().chain(job.library_words()).map(assay_ir::read);
        let modules = modules.collect::<Result<Vec<_>, _>>();
        let modules = modules.map_err(|error| Error::Unsupported(error.to_string()))?;
        if job.run.stage().libraries.is_empty() {
            return Ok(modules);
        }
        Ok(vec![assay_compiler::link(&plain(&modules), self.faults)?])
    }

    fn run(&self, job: &Job) -> Result<Response, Error> {
        let modules = self.programs(job)?;
        if let Some(features) = self.info.features(modules[0].environment()) {
            let lengths = job.resources.buffer_lengths();
            for module in &modules {
                admit::module(features, module, &job.case.requires).map_err(Error::Unsupported)?;
            }
            admit::stages(features, &Vec::from_iter(&modules), job.run, &lengths)
                .map_err(Error::Unsupported)?;
        }
        let (mut resources, schedule) = (job.resources.clone(), job.case.schedule);
        let budget = Budget { steps: self.steps, interrupt: &INTERRUPT };
        match job.run.draw() {
            Some(_) => assay_compiler::compile_draw(&plain(&modules), job.run, self.faults)?.run(
                &mut resources,
                schedule,
                budget,
            )?,
            None => assay_compiler::compile(&modules[0], job.run, self.faults)?.run(
                &mut resources,
                schedule,
                budget,
            )?,
        }
        Ok(Response::Ran(resources))
    }
}

impl Target for Builtin {
    fn info(&self) -> &TargetInfo {
        &self.info
    }

    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply> {
        let start = thread_cpu_time();
        let response = match panic::catch_unwind(AssertUnwindSafe(|| self.run(job))) {
            Ok(Ok(response)) => response,
            Ok(Err(Error::Unsupported(lack))) => Response::Unsupported(lack),
            Ok(Err(Error::Rejected(why))) => Response::Refused(why),
            Ok(Err(Error::Crashed(why))) => Response::Crashed(why),
            Ok(Err(Error::Hung)) => Response::TimedOut,
            Ok(Err(Error::Interrupted)) => return Err(Interrupted.into()),
            Err(_) => Response::Crashed("the compiler panicked".into()),
        };
        Ok(Reply::new(response, String::new(), thread_cpu_time().saturating_sub(start)))
    }

    fn set_time_limit(&mut self, limit: Option<Duration>) {
        let share = limit.map_or(1.0, |limit| limit.div_duration_f64(TIME_FOR_BUDGET));
        self.steps = (STEP_BUDGET as f64 * share) as u64;
    }

    fn dump_passes(&mut self, case: &Case, run: &Run) -> Option<PassDumps> {
        let modules = self.programs(&Job::new(case, run, &Resources::default())).ok()?;
        let linked = (!run.stage().libraries.is_empty())
            .then(|| (assay_compiler::LINKING.to_owned(), vec![assay_ir::write(&modules[0])]));
        let dumps = assay_compiler::after_each_pass(&plain(&modules), run, self.faults).into_iter();
        let after = linked.into_iter().chain(dumps.map(|dump| (dump.pass.to_owned(), dump.stages)));
        Some(PassDumps::of_stages(after, assay_compiler::BACK_END))
    }
}

fn plain(modules: &[Checked]) -> Vec<&Module> {
    modules.iter().map(|module| &**module).collect()
}
