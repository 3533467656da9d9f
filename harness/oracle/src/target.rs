//! A compiler under test, as the judge sees it.

mod behaviour;
mod info;

pub use behaviour::{Behaviour, PassLists, ReproCommand, Role};
pub use info::{TargetInfo, TargetKind};

use crate::case::{Case, CaseModule};
use assay_ir::{Region, Resources, Run};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// One thread's connection to a compiler. It restarts its worker by itself after a crash or a hang.
pub trait Target: Send {
    fn info(&self) -> &TargetInfo;

    /// Gives the compiler one run of a case. `Err` is a failure of the machine or of ours, which
    /// says nothing of the case.
    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply>;

    /// Changes the time that later jobs have. `None` goes back to the configured limit.
    fn set_time_limit(&mut self, _limit: Option<Duration>) {}

    /// The modules of one of the case's runs as each pass leaves them, if the compiler can show them.
    fn dump_passes(&mut self, _case: &Case, _run: &Run) -> Option<PassDumps> {
        None
    }
}

/// A look between the passes of one compilation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PassDumps {
    /// In order, each pass's name and the module of the first stage after it.
    pub after: Vec<(String, Vec<u32>)>,
    /// Names the rest of the compiler, which is to blame if all those modules are right.
    pub rest: String,
    /// For each of `after`, the modules of the other stages.
    later: Vec<Vec<Vec<u32>>>,
}

impl PassDumps {
    pub fn new(after: Vec<(String, Vec<u32>)>, rest: &str) -> Self {
        Self { after, rest: rest.to_owned(), later: Vec::new() }
    }

    /// For a pipeline: each pass's name, and the module of every stage after it.
    pub fn of_stages(after: impl IntoIterator<Item = (String, Vec<Vec<u32>>)>, rest: &str) -> Self {
        let mut dumps = Self::new(Vec::new(), rest);
        for (pass, stages) in after {
            let mut stages = stages.into_iter();
            dumps.after.push((pass, stages.next().unwrap_or_default()));
            dumps.later.push(stages.collect());
        }
        dumps
    }

    /// The module of a stage after the pass at this place in `after`, if the compiler shows it.
    pub fn module(&self, pass: usize, stage: usize) -> Option<&[u32]> {
        Some(match stage.checked_sub(1) {
            None => &self.after.get(pass)?.1,
            Some(later) => self.later.get(pass)?.get(later)?,
        })
    }
}

/// A run, with all that it names. The judge gives a target only runs whose indices are in range.
/// A tool gets a draw one stage at a time, as a run whose pipeline has that stage alone.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Job<'a> {
    /// For what it requires, its passes and its schedule.
    pub case: &'a Case,
    pub run: &'a Run,
    /// What the stages index: the case's modules, unless the judge has a question of its own.
    pub modules: &'a [CaseModule],
    /// As they are before this run.
    pub resources: &'a Resources,
}

impl<'a> Job<'a> {
    /// A run of the case's own modules.
    pub fn new(case: &'a Case, run: &'a Run, resources: &'a Resources) -> Self {
        Self { case, run, modules: &case.modules, resources }
    }

    /// The module of the run's first stage, which for a dispatch or a tool is its only one.
    #[doc(hidden)]
    pub fn words(&self) -> &'a [u32] {
        self.stage_words().next().unwrap_or_default()
    }

    /// The libraries of the first stage. Only a target with `Feature::Libraries` is given any.
    #[doc(hidden)]
    pub fn library_words(&self) -> impl Iterator<Item = &'a [u32]> + use<'a> {
        let (modules, libraries) = (self.modules, self.run.stage().libraries.iter());
        libraries.map(|&index| modules.get(index).map_or(&[][..], |module| &module.words))
    }

    /// The first stage as the oracle links it, or no words.
    #[doc(hidden)]
    pub fn program_words(&self) -> Vec<u32> {
        crate::linking::program_words(self.modules, self.run.stage()).unwrap_or_default().into()
    }

    /// The module of each stage. An index out of range gives no words, which no reader takes.
    #[doc(hidden)]
    pub fn stage_words(&self) -> impl Iterator<Item = &'a [u32]> + use<'a> {
        let (modules, stages) = (self.modules, self.run.pipeline.stages());
        stages.map(|stage| modules.get(stage.module).map_or(&[][..], |module| &module.words))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reply {
    pub response: Response,
    /// What the compiler printed during this job.
    pub stderr: String,
    /// CPU time that the compiler spent, its threads and children included.
    pub cpu: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Response {
    /// A driver ran it: the resources afterwards.
    Ran(Resources),
    /// A tool wrote these bytes, which ought to be a module.
    Translated(#[serde(with = "serde_bytes")] Vec<u8>),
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
    /// It compiled, and an interpreter ran the compiler's own form of the program.
    #[doc(hidden)]
    Interpreted(Interpreted),
    /// It compiled, and for this reason the results cannot be had.
    Inconclusive(String),
}

/// A run in which an interpreter stood in for the device. It may not know all that the device would do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Interpreted {
    pub resources: Resources,
    /// The bytes that could hold anything on the device, in order.
    unknown: Vec<Region>,
    /// Why the device could take another way through the program.
    pub doubt: Option<String>,
}

impl Interpreted {
    /// The regions do not overlap.
    pub fn new(resources: Resources, mut unknown: Vec<Region>, doubt: Option<String>) -> Self {
        unknown.sort_by_key(|region| (region.buffer, region.offset));
        Self { resources, unknown, doubt }
    }

    pub fn is_certain(&self) -> bool {
        self.unknown.is_empty() && self.doubt.is_none()
    }

    /// Whether any of these bytes is unknown.
    pub fn hides(&self, Region { buffer, offset, length }: Region) -> bool {
        let before_end = |it: &Region| (it.buffer, it.offset) < (buffer, offset + length);
        let last = self.unknown[..self.unknown.partition_point(before_end)].last();
        last.is_some_and(|it| it.buffer == buffer && it.offset + it.length > offset)
    }
}

impl Reply {
    pub fn new(response: Response, stderr: String, cpu: Duration) -> Self {
        Self { response, stderr, cpu }
    }
}

impl From<Response> for Reply {
    /// A reply for which no compiler ran.
    fn from(response: Response) -> Self {
        Self { response, stderr: String::new(), cpu: Duration::ZERO }
    }
}
