//! A compiler under test, as the judge sees it.

use crate::case::Case;
use assay_ir::{Environment, Features, Launch};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, time::Duration};

/// One thread's connection to a compiler. It restarts its worker by itself after a crash or a hang.
pub trait Target: Send {
    fn info(&self) -> &TargetInfo;

    /// Gives the compiler one dispatch of a case. `Err` is a failure of the machine or of ours, which
    /// says nothing of the case.
    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply>;

    /// Changes the time that later jobs have. `None` goes back to the configured limit.
    fn set_time_limit(&mut self, _limit: Option<Duration>) {}
}

#[derive(Clone, Copy, Debug)]
pub struct Job<'a> {
    /// For what it requires, its passes and its schedule.
    pub case: &'a Case,
    pub words: &'a [u32],
    pub launch: &'a Launch,
    /// The buffers as they are before this dispatch.
    pub buffers: &'a [Vec<u8>],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub response: Response,
    /// What the compiler printed during this job.
    pub stderr: String,
    /// CPU time that the compiler spent, its threads and children included.
    pub cpu: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Response {
    /// A driver ran it: the buffers afterwards.
    Ran(Vec<serde_bytes::ByteBuf>),
    /// A tool wrote these bytes, which ought to be a module.
    Translated(serde_bytes::ByteBuf),
    /// Compile-only mode: it compiled, and nothing ran.
    Compiled,
    /// A clean refusal, with the compiler's message.
    Refused(String),
    /// The job needs this, which the target does not claim.
    Unsupported(String),
    /// A signal, an abort or a panic: how it ended, and the assertion if there was one.
    Crashed(String),
    TimedOut,
    DeviceLost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TargetKind {
    Builtin,
    Naga,
    SpirvOpt,
    Cmd,
    Vulkan,
    #[serde(rename = "opencl")]
    OpenCl,
    Reference,
}

/// What a run records of a target. In its selector, library and environment, `$HOME` and `${NAME}`
/// stand for the values of those variables.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TargetInfo {
    /// Names its rows: never a path or a version.
    pub label: String,
    pub kind: TargetKind,
    /// What to give `--target` to get it again.
    pub selector: String,
    /// The device or the tool.
    pub name: String,
    pub version: String,
    /// The library or program that was loaded.
    pub library: Option<String>,
    /// The variables that steer the driver.
    pub environment: BTreeMap<String, String>,
    /// One for each kind of module that it takes.
    pub features: Vec<Features>,
}

impl From<Response> for Reply {
    /// A reply for which no compiler ran.
    fn from(response: Response) -> Self {
        Self { response, stderr: String::new(), cpu: Duration::ZERO }
    }
}

impl TargetInfo {
    pub fn features(&self, environment: Environment) -> Option<&Features> {
        self.features.iter().find(|features| features.environment == environment)
    }
}
