//! A translator that is a function of this process.

use crate::{
    specialize,
    target::{Job, Reply, Response, Role, Target, TargetInfo, TargetKind},
};
use assay_ir::{Environment, Features, binary::bytes_from_words};
use std::fmt::Display;

/// Makes a target of a function from SPIR-V to SPIR-V, for a project's own tests. An error counts as
/// a refusal. The function gets the values of specialization constants as their defaults.
pub fn function<E: Display>(
    name: &str,
    mut translate: impl FnMut(&[u32]) -> Result<Vec<u32>, E> + Send + 'static,
) -> Box<dyn Target> {
    let features = [Environment::Vulkan, Environment::OpenCl].map(Features::everything).into();
    let respond = move |words: &[u32]| match translate(words) {
        Ok(output) => Response::Translated(bytes_from_words(&output)),
        Err(error) => Response::Refused(error.to_string()),
    };
    let mut info = TargetInfo::new(name, Role::Tool, features);
    info.kind = TargetKind::new("cmd");
    Function::boxed(info, respond)
}

pub struct Function<F> {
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
        Ok((self.respond)(&specialize::with_defaults(
            job.words(),
            &job.run.stage().specializations,
        ))
        .into())
    }
}
