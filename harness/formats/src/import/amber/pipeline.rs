//! `PIPELINE` and `DERIVE_PIPELINE`.

use super::Parser;
use crate::import::{
    graphics::{Attached, Graphics, Stages},
    quote,
    shader::Shader,
    tools,
};
use anyhow::{Context, bail, ensure};
use assay_ir::{Bindings, Descriptor, DescriptorKind, PipelineStage, Stage, SubgroupSize};
use assay_oracle::unsupported::unsupported;
use std::collections::BTreeMap;

#[derive(Clone)]
pub(super) struct Pipeline {
    pub is_graphics: bool,
    pub stages: Stages,
    /// By stage: the shader that was attached, before it was optimized.
    attached: BTreeMap<PipelineStage, usize>,
    pub bindings: Bindings,
    pub graphics: Graphics,
    /// By buffer: the level that is attached.
    pub levels: BTreeMap<usize, u32>,
    /// The colour attachment of a pipeline that binds none.
    pub unnamed: Option<Attached>,
}

impl Pipeline {
    /// Its fixed state, with a colour attachment.
    pub fn state(&self) -> Graphics {
        let mut graphics = self.graphics.clone();
        graphics.colours.extend(self.unnamed.map(|colour| (0, colour)));
        graphics
    }

    /// The stages that have this shader.
    fn stages_of(&mut self, shader: usize) -> anyhow::Result<Vec<&mut Stage>> {
        let stages = self.stages.iter_mut().filter(|(kind, _)| self.attached[kind] == shader);
        let stages = Vec::from_iter(stages.map(|(_, stage)| stage));
        ensure!(!stages.is_empty(), "the shader is not attached to the pipeline");
        Ok(stages)
    }
}

impl<'a> Parser<'a> {
    pub(super) fn pipeline(&mut self) -> anyhow::Result<()> {
        let is_graphics = match self.words.required("compute or graphics")? {
            "compute" => false,
            "graphics" => true,
            "raytracing" | "ray_tracing" => return Err(unsupported("raytracing pipelines")),
            other => bail!("{} is not a kind of pipeline", quote(other)),
        };
        let name = self.words.required("a name")?;
        let pipeline = Pipeline {
            is_graphics,
            stages: Stages::new(),
            attached: BTreeMap::new(),
            bindings: Bindings::default(),
            graphics: Graphics::new(),
            levels: BTreeMap::new(),
            unnamed: None,
        };
        self.pipeline_body(name, pipeline)
    }

    pub(super) fn derived_pipeline(&mut self) -> anyhow::Result<()> {
        let name = self.words.required("a name")?;
        self.words.keyword("FROM")?;
        let mut parent = self.pipelines.next(&mut self.words)?.clone();
        // What a clear writes is no part of what is derived.
        let fresh = Graphics::new();
        (parent.graphics.clear_colour, parent.graphics.clear_depth) =
            (fresh.clear_colour, fresh.clear_depth);
        parent.unnamed = None;
        self.pipeline_body(name, parent)
    }

    fn pipeline_body(&mut self, name: &'a str, mut pipeline: Pipeline) -> anyhow::Result<()> {
        self.words.end_of_line()?;
        while let Some(command) = self.words.in_block()? {
            match command {
                "ATTACH" => self.attach(&mut pipeline)?,
                "BIND" => self.bind(&mut pipeline)?,
                "SUBGROUP" => self.subgroup(&mut pipeline)?,
                "SHADER_OPTIMIZATION" => self.optimize(&mut pipeline)?,
                "COMPILE_OPTIONS" | "SET" => return Err(unsupported("OpenCL C")),
                other => self.fixed_state(other, &mut pipeline.graphics)?,
            }
            self.words.end_of_line()?;
        }
        self.size_attachments(&pipeline)?;
        self.pipelines.define(name, pipeline)
    }

    fn attach(&mut self, pipeline: &mut Pipeline) -> anyhow::Result<()> {
        let (shader, declared) = *self.shaders.next(&mut self.words)?;
        let kind = if self.words.takes("TYPE") { Some(self.stage()?) } else { declared };
        let kind = (kind.or((!pipeline.is_graphics).then_some(PipelineStage::Compute)))
            .context("a `multi` shader needs a TYPE")?;
        ensure!(
            kind.is_graphics() == pipeline.is_graphics,
            "the shader is for another kind of pipeline"
        );
        let entry =
            if self.words.takes("ENTRY_POINT") { self.words.required("a name")? } else { "main" };
        let mut stage = Stage::new(shader, entry);
        stage.subgroups = pipeline.stages.get(&kind).map(|it| it.subgroups).unwrap_or_default();
        while self.words.takes("SPECIALIZE") {
            let id = self.words.integer("the id of a constant")?;
            self.words.keyword("AS")?;
            let bits = match self.words.required("a type")? {
                "uint32" | "int32" => self.words.number()?.bits()? as u32,
                "float" => (self.words.number()?.real() as f32).to_bits(),
                other => bail!("expected uint32, int32 or float, but found {}", quote(other)),
            };
            stage.specializations.insert(id, bits.into());
        }
        pipeline.attached.insert(kind, shader);
        pipeline.stages.insert(kind, stage);
        Ok(())
    }

    fn bind(&mut self, pipeline: &mut Pipeline) -> anyhow::Result<()> {
        let bindings = &mut pipeline.bindings;
        match self.words.required("BUFFER")? {
            "BUFFER" | "BUFFER_ARRAY" => {}
            "SAMPLER" | "SAMPLER_ARRAY" => return self.bind_samplers(bindings),
            "ACCELERATION_STRUCTURE" => return Err(unsupported("ray tracing")),
            other => bail!("expected BUFFER or BUFFER_ARRAY, but found {}", quote(other)),
        }
        let mut buffers = vec![*self.buffers.next(&mut self.words)?];
        while !self.words.takes("AS") {
            ensure!(
                self.words.peek().is_some_and(|next| self.buffers.get(next).is_ok()),
                "expected AS, or the name of a buffer"
            );
            buffers.push(*self.buffers.next(&mut self.words)?);
        }
        let usage = self.words.required("storage, uniform or push_constant")?;
        let kind = match usage.strip_suffix("_dynamic").unwrap_or(usage) {
            "storage" => DescriptorKind::Storage,
            "uniform" => DescriptorKind::Uniform,
            "push_constant" => {
                bindings.push_constants = Some(buffers[0]);
                return Ok(());
            }
            "storage_image"
            | "sampled_image"
            | "combined_image_sampler"
            | "uniform_texel_buffer"
            | "storage_texel_buffer" => return self.bind_images(bindings, &buffers, usage),
            "color" | "depth_stencil" => {
                return self.bind_attachment(pipeline, buffers[0], usage == "color");
            }
            "resolve" => return Err(unsupported("multisampled images")),
            _ => bail!("expected storage, uniform or push_constant, but found {}", quote(usage)),
        };
        let (set, binding) = self.place_in(bindings)?;
        let describe = |(element, buffer)| Descriptor {
            set,
            element,
            kind,
            ..Descriptor::storage(binding, buffer)
        };
        let mut array: Vec<_> = (0..).zip(buffers).map(describe).collect();
        self.ranges(&mut array, usage.ends_with("_dynamic"))?;
        bindings.descriptors.extend(array);
        Ok(())
    }

    /// Reads a set and a binding, and unbinds what was there.
    pub(super) fn place_in(&mut self, bindings: &mut Bindings) -> anyhow::Result<(u32, u32)> {
        self.words.keyword("DESCRIPTOR_SET")?;
        let set = self.words.integer("a set")?;
        self.words.keyword("BINDING")?;
        let place = (set, self.words.integer("a binding")?);
        bindings.descriptors.retain(|earlier| (earlier.set, earlier.binding) != place);
        bindings.images.retain(|earlier| (earlier.set, earlier.binding) != place);
        Ok(place)
    }

    /// Each keyword takes one number for each buffer.
    fn ranges(&mut self, array: &mut [Descriptor], is_dynamic: bool) -> anyhow::Result<()> {
        if is_dynamic {
            self.words.keyword("OFFSET")?;
            for descriptor in &mut *array {
                descriptor.dynamic_offset = Some(self.words.integer("an offset")?);
            }
        }
        while let Some(keyword) = self.words.word() {
            for descriptor in &mut *array {
                match keyword {
                    "DESCRIPTOR_OFFSET" => descriptor.offset = self.words.integer("an offset")?,
                    "DESCRIPTOR_RANGE" if self.words.takes("-1") => descriptor.range = None,
                    "DESCRIPTOR_RANGE" => {
                        descriptor.range = Some(self.words.integer("a number of bytes")?)
                            .filter(|&range| range != u64::MAX)
                    }
                    other => bail!(
                        "expected DESCRIPTOR_OFFSET or DESCRIPTOR_RANGE, but found {}",
                        quote(other)
                    ),
                }
            }
        }
        Ok(())
    }

    fn subgroup(&mut self, pipeline: &mut Pipeline) -> anyhow::Result<()> {
        let mut stages = pipeline.stages_of(self.shaders.next(&mut self.words)?.0)?;
        let mut request = stages[0].subgroups;
        while let Some(setting) = self.words.in_block()? {
            match setting {
                "FULLY_POPULATED" => request.full = self.words.switch()?,
                "VARYING_SIZE" => request.varying = self.words.switch()?,
                "REQUIRED_SIZE" if self.words.takes("MIN") => {
                    request.size = Some(SubgroupSize::Smallest)
                }
                "REQUIRED_SIZE" if self.words.takes("MAX") => {
                    request.size = Some(SubgroupSize::Largest)
                }
                "REQUIRED_SIZE" => {
                    let size: u32 = self.words.integer("a size, MIN or MAX")?;
                    ensure!(
                        size.is_power_of_two() && size <= 128,
                        "a subgroup size is a power of two up to 128"
                    );
                    request.size = Some(SubgroupSize::Exactly(size));
                }
                other => bail!(
                    "expected FULLY_POPULATED, VARYING_SIZE or REQUIRED_SIZE, but found {}",
                    quote(other)
                ),
            }
        }
        stages.iter_mut().for_each(|stage| stage.subgroups = request);
        Ok(())
    }

    fn optimize(&mut self, pipeline: &mut Pipeline) -> anyhow::Result<()> {
        let original = self.shaders.next(&mut self.words)?.0;
        let stages = pipeline.stages_of(original)?;
        let mut flags = Vec::new();
        while let Some(flag) = self.words.in_block()? {
            flags.push(flag);
        }
        let original = &self.script.shaders[original];
        let optimized = Shader::from_words(
            &format!("{}, optimized", original.name),
            tools::optimize(&original.words, &flags)?,
        )?;
        let module = self.script.add_shader(optimized)?;
        stages.into_iter().for_each(|stage| stage.module = module);
        Ok(())
    }
}
