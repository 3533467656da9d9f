//! A translator that is a function of this process.

use crate::{
    specialize,
    target::{Job, Reply, Response, Target, TargetInfo, TargetKind},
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
        Ok(output) => Response::Translated(bytes_from_words(&output).into()),
        Err(error) => Response::Refused(error.to_string()),
    };
    Function::boxed(TargetKind::Cmd, name, "version unknown", features, respond)
}

pub struct Function<F> {
    info: TargetInfo,
    respond: F,
}

impl<F: FnMut(&[u32]) -> Response + Send + 'static> Function<F> {
    pub fn boxed(
        kind: TargetKind,
        name: &str,
        version: &str,
        features: Vec<Features>,
        respond: F,
    ) -> Box<dyn Target> {
        let [label, selector, name] = [name; 3].map(String::from);
        let (version, environment) = (version.into(), Default::default());
        let info = TargetInfo {
            label,
            kind,
            selector,
            name,
            version,
            library: None,
            environment,
            features,
        };
        Box::new(Self { info, respond })
    }
}

impl<F: FnMut(&[u32]) -> Response + Send> Target for Function<F> {
    fn info(&self) -> &TargetInfo {
        &self.info
    }

    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply> {
        Ok((self.respond)(&specialize::with_defaults(job.words, &job.launch.specializations))
            .into())
    }
}
