//! `PIPELINE` and `DERIVE_PIPELINE`.

use super::Parser;
use crate::import::{quote, shader::Shader, tools};
use anyhow::{bail, ensure};
use assay_ir::{Descriptor, DescriptorKind, Run, SubgroupSize};
use assay_oracle::unsupported::unsupported;

#[derive(Clone)]
pub(super) struct Pipeline {
    pub shader: Option<usize>,
    /// With no module and no workgroups yet.
    pub run: Run,
}

impl<'a> Parser<'a> {
    pub(super) fn pipeline(&mut self) -> anyhow::Result<()> {
        match self.words.required("compute")? {
            "compute" => {}
            kind @ ("graphics" | "raytracing") => {
                return Err(unsupported(format_args!("{kind} pipelines")));
            }
            other => bail!("{} is not a kind of pipeline", quote(other)),
        }
        let name = self.words.required("a name")?;
        self.pipeline_body(name, Pipeline { shader: None, run: Run::compute(0, "main", [0; 3]) })
    }

    pub(super) fn derived_pipeline(&mut self) -> anyhow::Result<()> {
        let name = self.words.required("a name")?;
        self.words.keyword("FROM")?;
        let parent = self.pipelines.next(&mut self.words)?.clone();
        self.pipeline_body(name, parent)
    }

    fn pipeline_body(&mut self, name: &'a str, mut pipeline: Pipeline) -> anyhow::Result<()> {
        self.words.end_of_line()?;
        while let Some(command) = self.words.in_block()? {
            match command {
                "ATTACH" => self.attach(&mut pipeline)?,
                "BIND" => self.bind(&mut pipeline.run)?,
                "SUBGROUP" => self.subgroup(&mut pipeline.run)?,
                "SHADER_OPTIMIZATION" => pipeline.shader = Some(self.optimized()?),
                "COMPILE_OPTIONS" | "SET" => return Err(unsupported("OpenCL C")),
                "FRAMEBUFFER_SIZE" | "VERTEX_DATA" | "INDEX_DATA" => {
                    return Err(unsupported("graphics pipelines"));
                }
                other => bail!("{} is not a command of a compute pipeline", quote(other)),
            }
            self.words.end_of_line()?;
        }
        self.pipelines.define(name, pipeline)
    }

    fn attach(&mut self, pipeline: &mut Pipeline) -> anyhow::Result<()> {
        pipeline.shader = Some(*self.shaders.next(&mut self.words)?);
        let run = &mut pipeline.run;
        run.stage_mut().specializations.clear();
        if self.words.takes("TYPE") {
            self.words.keyword("compute")?;
        }
        run.stage_mut().entry =
            if self.words.takes("ENTRY_POINT") { self.words.required("a name")? } else { "main" }
                .to_owned();
        while self.words.takes("SPECIALIZE") {
            let id = self.words.integer("the id of a constant")?;
            self.words.keyword("AS")?;
            let bits = match self.words.required("a type")? {
                "uint32" | "int32" => self.words.number()?.bits()? as u32,
                "float" => (self.words.number()?.real() as f32).to_bits(),
                other => bail!("expected uint32, int32 or float, but found {}", quote(other)),
            };
            run.stage_mut().specializations.insert(id, bits.into());
        }
        Ok(())
    }

    fn bind(&mut self, run: &mut Run) -> anyhow::Result<()> {
        match self.words.required("BUFFER")? {
            "BUFFER" | "BUFFER_ARRAY" => {}
            "SAMPLER" | "SAMPLER_ARRAY" => return self.bind_samplers(run),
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
                run.bindings.push_constants = Some(buffers[0]);
                return Ok(());
            }
            "storage_image"
            | "sampled_image"
            | "combined_image_sampler"
            | "uniform_texel_buffer"
            | "storage_texel_buffer" => return self.bind_images(run, &buffers, usage),
            _ if ["color", "depth", "resolve"].iter().any(|word| usage.contains(word)) => {
                return Err(unsupported(format_args!("{} buffers", quote(usage))));
            }
            _ => bail!("expected storage, uniform or push_constant, but found {}", quote(usage)),
        };
        let (set, binding) = self.place_in(run)?;
        let describe = |(element, buffer)| Descriptor {
            set,
            element,
            kind,
            ..Descriptor::storage(binding, buffer)
        };
        let mut array: Vec<_> = (0..).zip(buffers).map(describe).collect();
        self.ranges(&mut array, usage.ends_with("_dynamic"))?;
        run.bindings.descriptors.extend(array);
        Ok(())
    }

    /// Reads a set and a binding, and unbinds what was there.
    pub(super) fn place_in(&mut self, run: &mut Run) -> anyhow::Result<(u32, u32)> {
        self.words.keyword("DESCRIPTOR_SET")?;
        let set = self.words.integer("a set")?;
        self.words.keyword("BINDING")?;
        let place = (set, self.words.integer("a binding")?);
        run.bindings.descriptors.retain(|earlier| (earlier.set, earlier.binding) != place);
        run.bindings.images.retain(|earlier| (earlier.set, earlier.binding) != place);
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

    fn subgroup(&mut self, run: &mut Run) -> anyhow::Result<()> {
        self.shaders.next(&mut self.words)?;
        let request = &mut run.stage_mut().subgroups;
        while let Some(setting) = self.words.in_block()? {
            let mut switch = || match self.words.required("on or off")? {
                "on" => Ok(true),
                "off" => Ok(false),
                other => bail!("expected on or off, but found {}", quote(other)),
            };
            match setting {
                "FULLY_POPULATED" => request.full = switch()?,
                "VARYING_SIZE" => request.varying = switch()?,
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
        Ok(())
    }

    fn optimized(&mut self) -> anyhow::Result<usize> {
        let original = *self.shaders.next(&mut self.words)?;
        let mut flags = Vec::new();
        while let Some(flag) = self.words.in_block()? {
            flags.push(flag);
        }
        let original = &self.script.shaders[original];
        let optimized = Shader::from_words(
            &format!("{}, optimized", original.name),
            tools::optimize(&original.words, &flags)?,
        )?;
        self.script.add_shader(optimized)
    }
}
