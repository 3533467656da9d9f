//! Takes a module through the steps of a chain. Each is a task of its own for the worker, with its
//! own time limit and log, so that a failure is known to be that step's.

use super::{Chain, MODULE_EXTENSION, OWN_PROGRAM, Step, Subject, fill, interface::Listing};
use crate::{
    command::Tool,
    remote::Remote,
    worker::{Task, messages},
};
use anyhow::Context;
use assay_ir::{PipelineStage, binary};
use assay_oracle::target::{Job, PassDumps, Reply, Response, Target};
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::path::Path;

/// One command of a chain, as a worker gets it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StepJob {
    command: String,
    /// Of the file that it reads, and of the one that it writes.
    extensions: [String; 2],
    pub input: Vec<u8>,
    subject: Subject,
}

/// How far a module got.
pub(super) struct Passage {
    /// What each step wrote, up to the first that failed.
    pub outputs: Vec<Vec<u8>>,
    pub reply: Reply,
}

impl Subject {
    pub(super) fn new(entry: &str, stage: PipelineStage) -> Self {
        let stage = match stage {
            PipelineStage::Vertex => "vert",
            PipelineStage::TessellationControl => "tesc",
            PipelineStage::TessellationEvaluation => "tese",
            PipelineStage::Geometry => "geom",
            PipelineStage::Task => "task",
            PipelineStage::Mesh => "mesh",
            PipelineStage::Fragment => "frag",
            _ => "comp",
        };
        Self { entry: entry.into(), stage: stage.into() }
    }
}

/// The worker's side.
pub(crate) fn perform(
    job: &StepJob,
    scratch: &Path,
    prints_stack: bool,
) -> anyhow::Result<Response> {
    let [reads, writes] = &job.extensions;
    let files = [format!("in.{reads}"), format!("out.{writes}")].map(|name| scratch.join(name));
    let [input, output] = files.each_ref().map(|path| path.to_string_lossy());
    let mut words = fill(&job.command, [&input, &output], &job.subject);
    if let Some(program) = words.first_mut().filter(|program| *program == OWN_PROGRAM) {
        *program = "/proc/self/exe".into();
    }
    Tool::with_files(words, files).convert(&job.input, &[], prints_stack)
}

pub(super) fn command(
    command: &str,
    (input, extensions): (&[u8], [&str; 2]),
    subject: &Subject,
    remote: &mut Remote,
) -> anyhow::Result<Reply> {
    let (command, extensions) = (command.to_owned(), extensions.map(String::from));
    let job = StepJob { command, extensions, input: input.to_vec(), subject: subject.clone() };
    remote.run_program(|prints_stack| Task::Step { job: job.clone(), prints_stack })
}

/// What the first step is given for a job, and what all are told.
pub(super) fn start(chain: &Chain, job: &Job) -> anyhow::Result<(Vec<u32>, Subject)> {
    let stage = job.run.stage();
    let module = assay_ir::read(job.words())?;
    let entry = module.entry_point(&stage.entry).context("the module has no such entry point")?;
    Ok((
        chain.prepare(job.words(), &stage.specializations),
        Subject::new(&stage.entry, entry.stage),
    ))
}

pub(crate) fn submit(chain: &Chain, job: &Job, remote: &mut Remote) -> anyhow::Result<Reply> {
    let features =
        remote.info().features(job.case.environment).context("it takes no such module")?;
    let lack =
        if job.run.bindings.push_constants.is_some() && features.limits.push_constant_bytes == 0 {
            Some("push constants")
        } else if !job.run.stage().libraries.is_empty() {
            Some("linking")
        } else {
            chain.loses_order_of(job, features)?.then_some("atomics that order other accesses")
        };
    if let Some(lack) = lack {
        return Ok(Response::Unsupported(lack.into()).into());
    }
    let (input, subject) = start(chain, job)?;
    Ok(pass(chain, &input, &subject, remote)?.reply)
}

pub(super) fn pass(
    chain: &Chain,
    module: &[u32],
    subject: &Subject,
    remote: &mut Remote,
) -> anyhow::Result<Passage> {
    let (mut bytes, mut reads) = (binary::bytes_from_words(module), MODULE_EXTENSION);
    let mut passage = Passage { outputs: Vec::new(), reply: Response::Compiled.into() };
    for step in &chain.steps {
        let reply = command(&step.run, (&bytes, [reads, &step.writes]), subject, remote)?;
        passage.reply.cpu += reply.cpu;
        passage.reply.stderr += &reply.stderr;
        let is_last = passage.outputs.len() + 1 == chain.steps.len();
        match reply.response {
            Response::Translated(output) if is_last || !output.is_empty() => bytes = output,
            failure => {
                passage.reply.response = step.named(failure, &reply.stderr);
                return Ok(passage);
            }
        }
        passage.outputs.push(bytes.clone());
        reads = &step.writes;
    }
    passage.reply.response = finish(chain, module, bytes, &subject.entry);
    Ok(passage)
}

/// What cannot be read goes to the judge as it is.
fn finish(chain: &Chain, input: &[u32], bytes: Vec<u8>, entry: &str) -> Response {
    let output = binary::words_from_bytes(&bytes).ok().and_then(|words| Listing::of(&words));
    let Some((input, mut output)) = Listing::of(input).zip(output) else {
        return Response::Translated(bytes);
    };
    if let Some(name) = output.imports().difference(&input.imports()).next() {
        return Response::Refused(format!("it leaves a call that nothing defines, to {name}"));
    }
    match chain.restore(&mut output, entry) {
        Ok(()) => Response::Translated(binary::bytes_from_words(&output.words())),
        Err(why) => Response::Inconclusive(why),
    }
}

impl Step {
    /// Its failure as the whole chain's.
    fn named(&self, failure: Response, printed: &str) -> Response {
        let named = |what: &str| format!("{}: {what}", self.name);
        let admits = |pattern: &str| {
            Regex::new(pattern).is_ok_and(|it| it.is_match(messages::end_of(printed)))
        };
        match failure {
            Response::Refused(why) if self.unsupported.as_deref().is_some_and(admits) => {
                Response::Unsupported(named(&why))
            }
            Response::Refused(why) => Response::Refused(named(&why)),
            Response::Crashed(how) => Response::Crashed(named(&how)),
            Response::Translated(_) => Response::Refused(named("it wrote nothing")),
            other => other,
        }
    }
}

/// The modules between its steps, each with the tools that made it from the one before.
pub(crate) fn dumps(chain: &Chain, job: &Job, remote: &mut Remote) -> Option<PassDumps> {
    let mut legs = Vec::from_iter(chain.steps.split_inclusive(|it| it.writes == MODULE_EXTENSION));
    let rest = legs.pop().filter(|_| !legs.is_empty())?;
    let (input, subject) = start(chain, job).ok()?;
    let mut outputs = pass(chain, &input, &subject, remote).ok()?.outputs.into_iter();
    let tools = |leg: &[Step]| Vec::from_iter(leg.iter().map(|it| &it.name[..])).join(" or ");
    let mut after = Vec::new();
    for leg in legs {
        let output = outputs.nth(leg.len() - 1)?;
        let Response::Translated(bytes) = finish(chain, &input, output, &subject.entry) else {
            return None;
        };
        after.push((tools(leg), binary::words_from_bytes(&bytes).ok()?));
    }
    Some(PassDumps::new(after, &tools(rest)))
}
