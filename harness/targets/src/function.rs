//! A translator that is a function of this process.

use crate::{
    overrides::{self, Switch},
    panics,
    probe::{self, Manner},
};
use anyhow::{Context, ensure};
use assay_ir::{Environment, Features, binary::bytes_from_words};
use assay_oracle::{
    needs::admit,
    specialize,
    target::{Behaviour, Job, Reply, Response, Role, Target, TargetInfo, TargetKind},
};
use std::{any::type_name, env, fmt::Display};

/// The kind of such a target. Its selector is this, a colon, and the function's path if it has one.
pub(crate) const KIND: &str = "function";
const ENVIRONMENTS: &[Environment] = &[Environment::Vulkan, Environment::OpenCl];
const ADMISSION: &str = "the function does not support";

/// The error with which a [`function()`] turns down a module that it does not claim to handle. The
/// verdict is then `unsupported`, and no finding. It may be boxed, wrapped or made a string.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{ADMISSION} {0}")]
pub struct Unsupported(String);

impl Unsupported {
    /// `what` is a noun, such as "images".
    pub fn new(what: impl Display) -> Self {
        Self(what.to_string())
    }
}

/// Makes a target of a function from SPIR-V to SPIR-V, for a project's own tests.
///
/// The function is first called on some probes, and what it refuses of them is left out of the
/// target's features. After that an error is a refusal, unless it is an [`Unsupported`], and a panic
/// is a crash. It gets the values of specialization constants as their defaults.
pub fn function<E: Display>(
    name: &str,
    translate: impl FnMut(&[u32]) -> Result<Vec<u32>, E> + Send + 'static,
) -> Box<dyn Target> {
    probed(name, ENVIRONMENTS.iter().copied().map(Features::everything).collect(), translate)
}

/// Like [`function()`], for one that is known not to support these things: `vulkan` or `opencl` modules,
/// or what a config can `disable`, such as `Float64`, `OpSMod` or `spv1.4`. An unknown name is an error.
pub fn function_without<E: Display>(
    name: &str,
    unsupported: &[&str],
    translate: impl FnMut(&[u32]) -> Result<Vec<u32>, E> + Send + 'static,
) -> anyhow::Result<Box<dyn Target>> {
    let mut most: Vec<_> = ENVIRONMENTS.iter().copied().map(Features::everything).collect();
    for &thing in unsupported {
        if let Some(environment) = ENVIRONMENTS.iter().find(|each| each.to_string() == thing) {
            most.retain(|features| features.environment != *environment);
        } else {
            let switch = Switch::parse(thing).with_context(|| format!("target `{name}`"))?;
            most.iter_mut().for_each(|features| switch.set(features, false));
        }
    }
    ensure!(!most.is_empty(), "target `{name}` must support either vulkan or opencl");
    most.iter_mut().for_each(overrides::drop_dependents);
    Ok(probed(name, most, translate))
}

fn probed<E: Display, F: FnMut(&[u32]) -> Result<Vec<u32>, E> + Send + 'static>(
    name: &str,
    most: Vec<Features>,
    mut translate: F,
) -> Box<dyn Target> {
    let mut respond = move |words: &[u32]| match translate(words) {
        Ok(output) => Response::Translated(bytes_from_words(&output)),
        // The alternate form of an `anyhow::Error` has its causes too.
        Err(error) => match format!("{error:#}") {
            message if message.contains(ADMISSION) => Response::Unsupported(message),
            message => Response::Refused(message),
        },
    };
    let mut send = |words: &[u32]| Ok(reply(&mut respond, words).response);
    let features = probe::within(most, Manner::Function, &mut send)
        .expect("the probes assemble, and a call cannot fail");
    let mut info = TargetInfo::new(name, Role::Tool, features);
    (info.kind, info.behaviour) = (TargetKind::new(KIND), behaviour());
    info.selector = format!("{KIND}:{}", path_of::<F>().unwrap_or_default());
    Function::boxed(info, respond)
}

pub(crate) fn behaviour() -> Behaviour {
    let mut behaviour = Behaviour::new(Role::Tool);
    (behaviour.probed, behaviour.is_in_process) = (ENVIRONMENTS, true);
    behaviour
}

/// How the code of the running test would name the function. A closure has no name.
fn path_of<F>() -> Option<String> {
    let (owner, rest) =
        type_name::<F>().split_once("::").filter(|(_, rest)| !rest.contains('{'))?;
    // Cargo names a test's program after its crate, with a hyphen and a hash.
    let program = env::current_exe().unwrap_or_default();
    let program = program.file_name().unwrap_or_default().to_string_lossy();
    let is_own = program.rsplit_once('-').is_some_and(|(name, _)| name == owner);
    Some(format!("{}::{rest}", if is_own { "crate" } else { owner }))
}

pub(crate) fn reply(respond: &mut impl FnMut(&[u32]) -> Response, words: &[u32]) -> Reply {
    panics::catch(|| respond(words)).map_or_else(Reply::from, Reply::from)
}

pub(crate) struct Function<F> {
    info: TargetInfo,
    respond: F,
}

impl<F: FnMut(&[u32]) -> Response + Send + 'static> Function<F> {
    pub fn boxed(info: TargetInfo, respond: F) -> Box<dyn Target> {
        Box::new(Self { info, respond })
    }
}

impl<F: FnMut(&[u32]) -> Response + Send> Target for Function<F> {
    fn info(&self) -> &TargetInfo {
        &self.info
    }

    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply> {
        // The judge has held the module to all the features but these.
        if let Some(features) = self.info.features(job.case.environment)
            && !features.refused.is_empty()
            && let Ok(module) = assay_ir::read(job.words())
            && let Err(lack) = admit::module(features, &module, &job.case.requires)
        {
            return Ok(Response::Unsupported(lack).into());
        }
        let words = specialize::with_defaults(job.words(), &job.run.stage().specializations);
        Ok(reply(&mut self.respond, &words))
    }
}
