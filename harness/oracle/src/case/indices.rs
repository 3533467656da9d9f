//! A case that was built in code may name what is not there. Past these checks, indexing is safe.

use super::{Case, Claim, Region, Run, Step};
use anyhow::{Context, bail, ensure};
use assay_ir::Environment;

impl Case {
    /// Whether every module and buffer that is named is there.
    pub(crate) fn check_indices(&self) -> anyhow::Result<()> {
        for (step, number) in self.steps.iter().zip(1..) {
            self.check_step(step).with_context(|| format!("in step {number} of {}", self.name))?;
        }
        for check in &self.checks {
            (check.outputs.iter().try_for_each(|&region| self.check_region(region)))
                .with_context(|| format!("in the check `{}` of {}", check.name, self.name))?;
        }
        Ok(())
    }

    /// Why a run of the case can be neither executed nor written down.
    pub(crate) fn unsupported(&self) -> Option<String> {
        let links_shaders = self.environment != Environment::OpenCl && self.has_libraries();
        let what = (self.runs().find_map(Run::unsupported))
            .or(links_shaders.then_some("a shader of several modules"))?;
        Some(format!("spirv-assay does not support {what}"))
    }

    pub(crate) fn has_libraries(&self) -> bool {
        self.runs().flat_map(|run| run.pipeline.stages()).any(|stage| !stage.libraries.is_empty())
    }

    /// For the writers of files, which have no verdict to give.
    #[doc(hidden)]
    pub fn check_supported(&self) -> anyhow::Result<()> {
        self.check_indices()?;
        match self.unsupported() {
            Some(reason) => bail!(reason),
            None => Ok(()),
        }
    }

    fn check_step(&self, step: &Step) -> anyhow::Result<()> {
        let pair = match step {
            Step::Run(run) => return self.check_run(run),
            Step::Copy { from, to } => [*from, *to],
            Step::Expect(expectation) => match expectation.claim {
                Claim::Values { .. } => [expectation.buffer; 2],
                Claim::Pixels(ref probe) => {
                    self.check_buffer(expectation.buffer)?;
                    return probe.check(self.buffers[expectation.buffer].bytes.len());
                }
                Claim::SameBytes { other } | Claim::CloseTo { other, .. } => {
                    [expectation.buffer, other]
                }
            },
        };
        pair.into_iter().try_for_each(|buffer| self.check_buffer(buffer))
    }

    fn check_run(&self, run: &Run) -> anyhow::Result<()> {
        for module in run.pipeline.modules() {
            ensure!(module < self.modules.len(), "there is no module {module}");
        }
        run.buffers().try_for_each(|buffer| self.check_buffer(buffer))?;
        super::addresses::check(&run.bindings.addresses, self.environment, &self.buffers)?;
        super::images::check(&run.bindings, self.environment, &self.buffers)?;
        if let Some(draw) = run.draw() {
            super::draws::check(draw, self.environment, &self.buffers)?;
        }
        run.records().try_for_each(|region| self.check_region(region))
    }

    fn check_region(&self, Region { buffer, offset, length }: Region) -> anyhow::Result<()> {
        ensure!(offset.checked_add(length).is_some(), "no buffer has {length} bytes at {offset}");
        self.check_buffer(buffer)
    }

    fn check_buffer(&self, buffer: usize) -> anyhow::Result<()> {
        ensure!(buffer < self.buffers.len(), "there is no buffer {buffer}");
        Ok(())
    }
}
