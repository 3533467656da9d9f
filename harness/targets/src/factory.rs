//! A resolved target, from which each thread gets a connection of its own.

use super::{
    Inventory, Trace,
    chain::Chain,
    config::Execute,
    nir::{self, Ask, Inspection, PassBlame, Spot},
    probe::LeftOut,
    remote::Remote,
    worker::{Backend, Pool, Recipe},
};
use assay_oracle::{
    case::{Case, Run},
    target::{Job, PassDumps, Reply, Response, Target, TargetInfo},
};
use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

type Connector = dyn Fn() -> anyhow::Result<Box<dyn Target>> + Send + Sync;

#[derive(Clone)]
pub struct TargetFactory {
    pub(super) info: Arc<TargetInfo>,
    pub(super) settings: Settings,
    pub(super) digest: Option<String>,
    pub(super) is_cpu: bool,
    /// What it takes of itself, whatever the config switches on or off.
    inventory: Arc<Inventory>,
    route: Route,
    unoptimised: Option<Route>,
    optimiser_switch: Option<&'static str>,
    /// Present if it is Mesa, whose passes a build with assertions can print and skip.
    pub(super) passes: Option<Arc<nir::Passes>>,
    /// Present if the driver can show its work: how to start a worker that asks it to.
    pub(super) capturer: Option<(Recipe, Arc<Pool>)>,
    /// Present if the driver's NIR is interpreted.
    pub(super) nir: Option<nir::Driver>,
    /// Present if it is a chain: how to start a worker that runs its steps.
    pub(super) tracer: Option<(Recipe, Arc<Pool>)>,
    pub(super) left_out: LeftOut,
    last_good: Option<Arc<Self>>,
}

#[derive(Clone, Default)]
pub(super) struct Settings {
    pub timeout: Option<Duration>,
    pub jobs: Option<NonZeroUsize>,
    pub baseline: Option<PathBuf>,
    pub compile_only: bool,
    pub enabled: Vec<String>,
    pub folder: PathBuf,
    /// As a run records it.
    pub launcher: Vec<String>,
    /// Likewise.
    pub chain: Option<Chain>,
}

/// What a report must say of a target, besides its selector and variables, for a reader to get it again.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Setup {
    pub timeout: Option<Duration>,
    pub compile_only: bool,
    /// The features that its config switches on.
    pub enabled: Vec<String>,
    /// Where its worker runs.
    #[serde(with = "crate::secrets::optional_path")]
    pub folder: Option<PathBuf>,
    /// It is a driver that compiles for this machine's processor.
    pub is_cpu: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub launcher: Vec<String>,
    pub execute: Execute,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chain: Option<Chain>,
}

/// How a connection reaches the compiler.
#[derive(Clone)]
enum Route {
    InProcess(Arc<Connector>),
    Worker { recipe: Recipe, pool: Arc<Pool> },
}

impl TargetFactory {
    /// A target that runs in this process.
    pub fn new(
        info: TargetInfo,
        connect: impl Fn() -> anyhow::Result<Box<dyn Target>> + Send + Sync + 'static,
    ) -> Self {
        Self::with_route(info, Route::InProcess(Arc::new(connect)))
    }

    pub(super) fn remote(info: TargetInfo, recipe: Recipe, pool: Arc<Pool>) -> Self {
        Self::with_route(info, Route::Worker { recipe, pool })
    }

    fn with_route(info: TargetInfo, route: Route) -> Self {
        let inventory = Arc::new(Inventory::of(&info.features));
        let (info, settings) = (Arc::new(info), Settings::default());
        let (optimiser_switch, passes) = Default::default();
        let (digest, is_cpu, unoptimised, capturer, nir, last_good) = Default::default();
        Self {
            info,
            settings,
            digest,
            is_cpu,
            inventory,
            route,
            unoptimised,
            optimiser_switch,
            passes,
            capturer,
            nir,
            tracer: None,
            left_out: LeftOut::new(),
            last_good,
        }
    }

    /// Names what [`Self::without_optimiser`] connects to.
    pub(crate) fn or_unoptimised(self, (other, switch): (Self, &'static str)) -> Self {
        Self { unoptimised: Some(other.route), optimiser_switch: Some(switch), ..self }
    }

    /// What [`Self::without_optimiser`] sets, in Markdown.
    pub fn optimiser_switch(&self) -> Option<&'static str> {
        self.optimiser_switch
    }

    /// The same compiler with its optimiser off, if it has such a switch.
    pub fn without_optimiser(&self) -> Option<Self> {
        Some(Self { route: self.unoptimised.clone()?, unoptimised: None, ..self.clone() })
    }

    /// The same target, to be held against an earlier build.
    pub fn against(self, last_good: Self) -> Self {
        Self { last_good: Some(Arc::new(last_good)), ..self }
    }

    pub fn last_good(&self) -> Option<&Self> {
        self.last_good.as_deref()
    }

    /// The same target, with each connection passed through `wrap`.
    pub fn wrapped(
        &self,
        wrap: impl Fn(Box<dyn Target>) -> Box<dyn Target> + Clone + Send + Sync + 'static,
    ) -> Self {
        let route = |inner: Self| {
            let wrap = wrap.clone();
            Route::InProcess(Arc::new(move || inner.connect().map(&wrap)))
        };
        Self {
            route: route(self.clone()),
            unoptimised: self.without_optimiser().map(route),
            ..self.clone()
        }
    }

    pub fn info(&self) -> &TargetInfo {
        &self.info
    }

    /// Of a tool's program and scripts.
    pub fn digest(&self) -> Option<&str> {
        self.digest.as_deref()
    }

    pub fn inventory(&self) -> &Inventory {
        &self.inventory
    }

    /// The most connections that should be busy at once.
    pub fn jobs(&self) -> Option<usize> {
        self.settings.jobs.map(NonZeroUsize::get)
    }

    /// Whether the user has said how long a job may take.
    pub fn has_timeout(&self) -> bool {
        self.settings.timeout.is_some()
    }

    pub fn baseline(&self) -> Option<&Path> {
        self.settings.baseline.as_deref()
    }

    pub fn compile_only(&self) -> bool {
        self.settings.compile_only
    }

    pub fn setup(&self) -> Setup {
        let Settings { timeout, compile_only, enabled, folder, launcher, chain, .. } =
            self.settings.clone();
        let execute = if self.nir.is_some() { Execute::Nir } else { Execute::Device };
        Setup {
            timeout,
            compile_only,
            enabled,
            folder: Some(folder),
            is_cpu: self.is_cpu,
            launcher,
            execute,
            chain,
        }
    }

    /// What probing switched off, each with what the chain said of it. Empty for any other target.
    pub fn left_out(&self) -> &[(String, String)] {
        &self.left_out
    }

    /// What each step makes of a job of one stage, if the target is a chain. Each file's name starts with `prefix`.
    pub fn trace(&self, job: &Job, prefix: &str) -> Option<Trace> {
        let (recipe, pool) = self.tracer.clone()?;
        let Backend::Chain(chain) = &recipe.backend else { return None };
        let mut remote =
            Remote::new(self.info.clone(), recipe.clone(), pool, self.settings.timeout);
        Trace::of([chain, self.settings.chain.as_ref()?], job, prefix, &mut remote).ok()
    }

    /// What the driver shows of its work on a job, which it compiles again and does not run.
    pub fn inspect(&self, job: &Job, spot: Spot) -> Option<Inspection> {
        let (recipe, pool) = self.capturer.clone()?;
        let mut remote = Remote::new(self.info.clone(), recipe, pool, self.settings.timeout);
        let capture = remote.capture(job).ok()??;
        Some(Inspection::of(capture, self.nir, job, &self.info, spot))
    }

    /// The NIR pass behind a job's wrong results, if the target is Mesa and was built with assertions.
    pub fn blame_pass(&self, job: &Job, ask: Ask) -> Option<PassBlame> {
        self.passes.as_ref()?.blame(self, job, ask)
    }

    /// A worker starts with its first job, so a connection that is never used costs nothing.
    pub fn connect(&self) -> anyhow::Result<Box<dyn Target>> {
        let inner = match &self.route {
            Route::InProcess(connect) => connect()?,
            Route::Worker { recipe, pool } => {
                let (info, recipe) = (self.info.clone(), recipe.clone());
                let remote = Remote::new(info, recipe, pool.clone(), self.settings.timeout);
                Box::new(remote.interpreting(self.nir))
            }
        };
        let (info, compile_only) = (self.info.clone(), self.settings.compile_only);
        Ok(Box::new(Configured { info, compile_only, inner }))
    }
}

/// A target as the config and the flags have changed it.
struct Configured {
    info: Arc<TargetInfo>,
    compile_only: bool,
    inner: Box<dyn Target>,
}

impl Target for Configured {
    fn info(&self) -> &TargetInfo {
        &self.info
    }

    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply> {
        let mut reply = self.inner.submit(job)?;
        if self.compile_only && matches!(reply.response, Response::Ran(_) | Response::Translated(_))
        {
            reply.response = Response::Compiled;
        }
        Ok(reply)
    }

    fn set_time_limit(&mut self, limit: Option<Duration>) {
        self.inner.set_time_limit(limit);
    }

    fn dump_passes(&mut self, case: &Case, run: &Run) -> Option<PassDumps> {
        self.inner.dump_passes(case, run)
    }
}
