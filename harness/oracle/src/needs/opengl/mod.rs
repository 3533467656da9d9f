//! A run as OpenGL is given it, through `GL_ARB_gl_spirv`.
//!
//! OpenGL's SPIR-V is a dialect of Vulkan's. A driver offers a part of Vulkan's features, the oracle
//! judges the Vulkan module, and a few exact edits make the one that the driver gets. The frame is
//! laid out as Vulkan's is, with row 0 at y = -1, which OpenGL calls the bottom.

mod blocks;
mod dialect;
mod drawing;
mod enums;
mod formats;
mod limits;
mod offers;
mod rules;
mod source;
#[cfg(test)]
mod tests;

pub use blocks::{BLOCK_PADDING, Block};
pub use drawing::{Attachment, Drawing, Input};
pub use enums::Gl;
pub use limits::Need;
pub use offers::{extensions, features};

use super::admit::{Lack, require};
use crate::case::{Case, Run};
use assay_ir::PipelineStage;
use source::Source;
use std::collections::BTreeMap;

#[derive(Clone, Debug)]
pub struct Launch {
    pub shaders: Vec<Shader>,
    pub blocks: Vec<Block>,
    /// `None` for a dispatch.
    pub drawing: Option<Drawing>,
    pub needs: Vec<Need>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Shader {
    pub stage: PipelineStage,
    pub kind: Gl,
    /// In OpenGL's dialect.
    pub words: Vec<u32>,
    pub entry: String,
    /// Values by `SpecId`.
    pub constants: BTreeMap<u32, u32>,
}

impl Launch {
    /// For a run that has been admitted to a driver's [`features`], with the module of each stage
    /// and the length of each buffer.
    pub fn new(modules: &[&[u32]], run: &Run, lengths: &[usize]) -> Result<Self, Lack> {
        let bindings = &run.bindings;
        require(bindings.images.is_empty(), || "images on OpenGL".into())?;
        require(bindings.push_constants.is_none(), || "push constants on OpenGL".into())?;
        let read = modules.iter().map(|words| assay_ir::read(words).map_err(|it| it.to_string()));
        let checked = read.collect::<Result<Vec<_>, _>>()?;
        let mut sources = Vec::new();
        for ((&words, module), stage) in modules.iter().zip(&checked).zip(run.pipeline.stages()) {
            let entry = (module.entry_point(&stage.entry))
                .ok_or_else(|| format!("an entry point named {:?}", stage.entry))?;
            sources.push(Source { words, module, entry, specializations: &stage.specializations });
        }
        let (blocks, slots) = blocks::bind(&sources, run, lengths)?;
        rules::check(&sources, run)?;
        let shaders =
            sources.iter().zip(&slots).map(|(it, slots)| dialect::lower(it, &sources, slots));
        Ok(Self {
            shaders: shaders.collect::<Result<_, _>>()?,
            drawing: run.draw().map(Drawing::new).transpose()?,
            needs: limits::needs(&sources, run, &blocks),
            blocks,
        })
    }

    /// For a run of a case's own modules.
    pub fn of_case(case: &Case, run: &Run) -> Result<Self, Lack> {
        let modules = run.pipeline.stages().map(|stage| &case.modules[stage.module].words[..]);
        let lengths = Vec::from_iter(case.buffers.iter().map(|buffer| buffer.bytes.len()));
        Self::new(&Vec::from_iter(modules), run, &lengths)
    }
}
