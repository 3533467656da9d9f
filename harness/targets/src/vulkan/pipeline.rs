//! The compiled stages of a run, with the descriptor sets.

use super::{
    capture::{self, Kept},
    graphics,
    images::{self, Images},
};
use crate::worker::{Capture, DriverJob, Shader};
use ash::vk;
use assay_ir::{Bindings, Descriptor, DescriptorKind, Stage, spirv::ExecutionModel};
use assay_oracle::needs::{admit, draws};
use std::{collections::BTreeMap, ffi::CString, slice};

pub(super) struct Pipeline {
    device: ash::Device,
    /// The job that it was made for.
    job: DriverJob,
    set_layouts: Vec<vk::DescriptorSetLayout>,
    layout: vk::PipelineLayout,
    pool: vk::DescriptorPool,
    sets: Vec<vk::DescriptorSet>,
    modules: Vec<vk::ShaderModule>,
    /// Null for a dispatch.
    pub pass: vk::RenderPass,
    pipeline: vk::Pipeline,
    kept: Kept,
}

fn descriptor_type(descriptor: &Descriptor) -> vk::DescriptorType {
    match (descriptor.kind, descriptor.dynamic_offset) {
        (DescriptorKind::Storage, None) => vk::DescriptorType::STORAGE_BUFFER,
        (DescriptorKind::Storage, Some(_)) => vk::DescriptorType::STORAGE_BUFFER_DYNAMIC,
        (DescriptorKind::Uniform, None) => vk::DescriptorType::UNIFORM_BUFFER,
        (DescriptorKind::Uniform, Some(_)) => vk::DescriptorType::UNIFORM_BUFFER_DYNAMIC,
    }
}

/// The type and the number of the descriptors at each set and binding.
fn slots(bindings: &Bindings) -> BTreeMap<(u32, u32), vk::DescriptorPoolSize> {
    let buffers = bindings.descriptors.iter().map(|it| ((it.set, it.binding), descriptor_type(it)));
    let images = bindings.images.iter();
    let images = images.map(|it| ((it.set, it.binding), images::descriptor_type(&it.bound)));
    let mut slots = BTreeMap::new();
    for (place, ty) in buffers.chain(images) {
        let empty = vk::DescriptorPoolSize { ty, descriptor_count: 0 };
        slots.entry(place).or_insert(empty).descriptor_count += 1;
    }
    slots
}

fn pushed_length(job: &DriverJob) -> usize {
    job.run.bindings.push_constants.map_or(0, |buffer| job.lengths[buffer].next_multiple_of(4))
}

fn stage_flag(model: ExecutionModel) -> vk::ShaderStageFlags {
    vk::ShaderStageFlags::from_raw(draws::stage_bit(model))
}

/// Every stage of the run sees every descriptor.
fn stage_flags(job: &DriverJob) -> vk::ShaderStageFlags {
    job.shaders.iter().fold(Default::default(), |all, shader| all | stage_flag(shader.plan.model))
}

/// What the description of one stage points to.
struct StageParts<'a> {
    stage: &'a Stage,
    shader: &'a Shader,
    entry: CString,
    entries: Vec<vk::SpecializationMapEntry>,
    data: Vec<u8>,
}

impl<'a> StageParts<'a> {
    fn new(stage: &'a Stage, shader: &'a Shader) -> anyhow::Result<Self> {
        let (mut entries, mut data) = (Vec::new(), Vec::new());
        for constant in &shader.plan.constants {
            // Some drivers read a value in place, so each is aligned.
            data.resize(data.len().next_multiple_of(8), 0);
            let (offset, size) = (data.len() as u32, constant.bytes.len());
            entries.push(vk::SpecializationMapEntry { constant_id: constant.id, offset, size });
            data.extend(&constant.bytes);
        }
        Ok(Self { stage, shader, entry: CString::new(&*stage.entry)?, entries, data })
    }

    fn constants(&self) -> vk::SpecializationInfo<'_> {
        vk::SpecializationInfo::default().map_entries(&self.entries).data(&self.data)
    }

    /// All but a required size of subgroups.
    fn info<'b>(
        &'b self,
        module: vk::ShaderModule,
        constants: &'b vk::SpecializationInfo,
    ) -> vk::PipelineShaderStageCreateInfo<'b> {
        use vk::PipelineShaderStageCreateFlags as Flags;
        let mut info = vk::PipelineShaderStageCreateInfo::default()
            .stage(stage_flag(self.shader.plan.model))
            .module(module)
            .name(&self.entry);
        if !self.entries.is_empty() {
            info = info.specialization_info(constants);
        }
        if self.stage.subgroups.full {
            info.flags |= Flags::REQUIRE_FULL_SUBGROUPS;
        }
        if self.stage.subgroups.varying {
            info.flags |= Flags::ALLOW_VARYING_SUBGROUP_SIZE;
        }
        info
    }
}

impl Pipeline {
    /// The inner error is the compiler's refusal. The device was opened to show what is `kept`.
    pub fn compile(
        device: &ash::Device,
        job: &DriverJob,
        optimise: bool,
        kept: Kept,
    ) -> anyhow::Result<Result<Self, String>> {
        let mut new = Self {
            device: device.clone(),
            job: job.clone(),
            set_layouts: Vec::new(),
            layout: Default::default(),
            pool: Default::default(),
            sets: Vec::new(),
            modules: Vec::new(),
            pass: Default::default(),
            pipeline: Default::default(),
            kept,
        };
        new.lay_out()?;
        if let Some(draw) = job.run.draw() {
            // SAFETY: the draw was admitted.
            new.pass = unsafe { graphics::render_pass(device, draw) }?;
        }
        let stages = job.run.pipeline.stages().zip(&job.shaders);
        let stages = stages
            .map(|(stage, shader)| StageParts::new(stage, shader))
            .collect::<anyhow::Result<Vec<_>>>()?;
        match new.build(&stages, optimise) {
            Ok(()) => Ok(Ok(new)),
            Err((_, lost @ vk::Result::ERROR_DEVICE_LOST)) => Err(lost.into()),
            Err((call, error)) => Ok(Err(format!("{call} returned VK_{error:?}"))),
        }
    }

    /// Other buffers at the same bindings need no other compile.
    pub fn serves(&self, job: &DriverJob) -> bool {
        let layout = |job: &DriverJob| {
            let slots = slots(&job.run.bindings).into_iter();
            Vec::from_iter(slots.map(|(place, slot)| (place, slot.ty, slot.descriptor_count)))
        };
        self.job.shaders == job.shaders
            && self.job.run.draw() == job.run.draw()
            && self.job.run.pipeline == job.run.pipeline
            && layout(&self.job) == layout(job)
            && pushed_length(&self.job) == pushed_length(job)
            && self.job.capture == job.capture
    }

    pub fn executables(&self, instance: &ash::Instance) -> anyhow::Result<Capture> {
        anyhow::ensure!(self.kept.texts, "the pipeline has kept no texts");
        // SAFETY: it has kept them.
        unsafe { capture::executables(instance, &self.device, self.pipeline) }
    }

    /// Empty if it was not kept.
    pub fn binary(&self, instance: &ash::Instance) -> anyhow::Result<Vec<u8>> {
        match self.kept.binary {
            // SAFETY: it was kept.
            true => unsafe { capture::binary(instance, self.device.handle(), self.pipeline) },
            false => Ok(Vec::new()),
        }
    }

    fn lay_out(&mut self) -> ash::prelude::VkResult<()> {
        let bindings = slots(&self.job.run.bindings);
        let set_count = bindings.keys().next_back().map_or(0, |&(set, _)| set + 1);
        for set in 0..set_count {
            let entries =
                bindings.range((set, 0)..=(set, u32::MAX)).map(|(&(_, binding), slot)| {
                    vk::DescriptorSetLayoutBinding::default()
                        .binding(binding)
                        .descriptor_type(slot.ty)
                        .descriptor_count(slot.descriptor_count)
                        .stage_flags(stage_flags(&self.job))
                });
            let entries: Vec<_> = entries.collect();
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&entries);
            // SAFETY: the bindings are distinct, and within the device's limits.
            self.set_layouts
                .push(unsafe { self.device.create_descriptor_set_layout(&info, None) }?);
        }
        let size = pushed_length(&self.job) as u32;
        let ranges = Vec::from_iter((size > 0).then_some(vk::PushConstantRange {
            stage_flags: stage_flags(&self.job),
            offset: 0,
            size,
        }));
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&self.set_layouts)
            .push_constant_ranges(&ranges);
        // SAFETY: the set layouts are live.
        self.layout = unsafe { self.device.create_pipeline_layout(&info, None) }?;
        Ok(())
    }

    /// A device that only compiles has no memory for descriptors, so they are made for the first dispatch.
    pub fn allocate_sets(&mut self) -> ash::prelude::VkResult<()> {
        if self.sets.len() == self.set_layouts.len() {
            return Ok(());
        }
        let sizes = Vec::from_iter(slots(&self.job.run.bindings).into_values());
        let info = vk::DescriptorPoolCreateInfo::default()
            .max_sets(self.set_layouts.len() as u32)
            .pool_sizes(&sizes);
        // SAFETY: the pool has room for exactly these sets.
        unsafe {
            self.pool = self.device.create_descriptor_pool(&info, None)?;
            let info = vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(self.pool)
                .set_layouts(&self.set_layouts);
            self.sets = self.device.allocate_descriptor_sets(&info)?;
        }
        Ok(())
    }

    fn build(
        &mut self,
        stages: &[StageParts],
        optimise: bool,
    ) -> Result<(), (&'static str, vk::Result)> {
        for stage in stages {
            let info = vk::ShaderModuleCreateInfo::default().code(&stage.shader.words);
            // SAFETY: the module has been checked, and uses only what the device offers.
            let module = unsafe { self.device.create_shader_module(&info, None) };
            self.modules.push(module.map_err(|error| ("vkCreateShaderModule", error))?);
        }
        let constants = Vec::from_iter(stages.iter().map(StageParts::constants));
        let infos = (stages.iter().zip(&self.modules).zip(&constants))
            .map(|((stage, &module), constants)| stage.info(module, constants));
        let infos = Vec::from_iter(infos);
        let (flags, wide) = self.kept.flags(match optimise {
            true => Default::default(),
            false => vk::PipelineCreateFlags::DISABLE_OPTIMIZATION,
        });
        let mut wide = wide.map(|it| vk::PipelineCreateFlags2CreateInfoKHR::default().flags(it));
        if let Some(draw) = self.job.run.draw() {
            let mut info = vk::GraphicsPipelineCreateInfo::default()
                .flags(flags)
                .stages(&infos)
                .layout(self.layout)
                .render_pass(self.pass);
            if let Some(wide) = &mut wide {
                info = info.push_next(wide);
            }
            // SAFETY: the draw was admitted, and the interpreter has found that its stages fit together.
            self.pipeline = unsafe { graphics::pipeline(&self.device, draw, info) }
                .map_err(|error| ("vkCreateGraphicsPipelines", error))?;
            return Ok(());
        }
        let mut required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        let mut stage = infos[0];
        if let Some(size) = stages[0].shader.plan.subgroup_size {
            required.required_subgroup_size = size;
            stage = stage.push_next(&mut required);
        }
        let mut info =
            vk::ComputePipelineCreateInfo::default().flags(flags).stage(stage).layout(self.layout);
        if let Some(wide) = &mut wide {
            info = info.push_next(wide);
        }
        // SAFETY: all that `info` points to outlives the call.
        self.pipeline =
            unsafe { self.device.create_compute_pipelines(Default::default(), &[info], None) }
                .map_err(|(_, error)| ("vkCreateComputePipelines", error))?[0];
        Ok(())
    }

    /// # Safety
    /// `commands` is recording, the sets are allocated and not in use, and `buffers` holds a live
    /// buffer for each descriptor. `images` are the job's.
    pub unsafe fn bind(
        &self,
        commands: vk::CommandBuffer,
        job: &DriverJob,
        buffers: &[vk::Buffer],
        images: &Images,
        mut pushed: Vec<u8>,
    ) {
        let (device, point) = (
            &self.device,
            job.run
                .draw()
                .map_or(vk::PipelineBindPoint::COMPUTE, |_| vk::PipelineBindPoint::GRAPHICS),
        );
        let mut dynamic_offsets = Vec::new();
        for each in job.run.bindings.descriptor_arrays().into_values().flatten() {
            let range = admit::range(each, job.lengths[each.buffer]).unwrap_or(vk::WHOLE_SIZE);
            let info = vk::DescriptorBufferInfo {
                buffer: buffers[each.buffer],
                offset: each.offset,
                range,
            };
            let write = vk::WriteDescriptorSet::default()
                .dst_set(self.sets[each.set as usize])
                .dst_binding(each.binding)
                .dst_array_element(each.element)
                .descriptor_type(descriptor_type(each))
                .buffer_info(slice::from_ref(&info));
            // SAFETY: as the caller promises.
            unsafe { device.update_descriptor_sets(&[write], &[]) };
            dynamic_offsets.extend(each.dynamic_offset);
        }
        pushed.resize(pushed_length(job), 0);
        // SAFETY: as the caller promises.
        unsafe {
            images.describe(&job.run.bindings.images, &self.sets);
            device.cmd_bind_pipeline(commands, point, self.pipeline);
            if !self.sets.is_empty() {
                device.cmd_bind_descriptor_sets(
                    commands,
                    point,
                    self.layout,
                    0,
                    &self.sets,
                    &dynamic_offsets,
                );
            }
            if !pushed.is_empty() {
                device.cmd_push_constants(commands, self.layout, stage_flags(job), 0, &pushed);
            }
        }
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // SAFETY: the queue is idle or lost, and a null handle is ignored.
        unsafe {
            self.device.destroy_pipeline(self.pipeline, None);
            for &module in &self.modules {
                self.device.destroy_shader_module(module, None);
            }
            self.device.destroy_render_pass(self.pass, None);
            self.device.destroy_descriptor_pool(self.pool, None);
            self.device.destroy_pipeline_layout(self.layout, None);
            for &layout in &self.set_layouts {
                self.device.destroy_descriptor_set_layout(layout, None);
            }
        }
    }
}
