//! A compiler under test, as the judge sees it.

mod behaviour;
mod info;

pub use behaviour::{Behaviour, PassLists, ReproCommand, Role};
pub use info::{TargetInfo, TargetKind};

use crate::case::{Case, Dispatch};
use assay_ir::Launch;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// One thread's connection to a compiler. It restarts its worker by itself after a crash or a hang.
pub trait Target: Send {
    fn info(&self) -> &TargetInfo;

    /// Gives the compiler one dispatch of a case. `Err` is a failure of the machine or of ours, which
    /// says nothing of the case.
    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply>;

    /// Changes the time that later jobs have. `None` goes back to the configured limit.
    fn set_time_limit(&mut self, _limit: Option<Duration>) {}

    /// The module of one of the case's dispatches as each pass leaves it, if the compiler can show it.
    fn stages(&mut self, _case: &Case, _dispatch: &Dispatch) -> Option<Stages> {
        None
    }
}

/// A look between the passes of one compilation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stages {
    /// In order, each pass's name and the module after it.
    pub after: Vec<(String, Vec<u32>)>,
    /// Names the rest of the compiler, which is to blame if all those modules are right.
    pub rest: String,
}

impl Stages {
    pub fn new(after: Vec<(String, Vec<u32>)>, rest: &str) -> Self {
        Self { after, rest: rest.to_owned() }
    }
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

impl From<Response> for Reply {
    /// A reply for which no compiler ran.
    fn from(response: Response) -> Self {
        Self { response, stderr: String::new(), cpu: Duration::ZERO }
    }
}
