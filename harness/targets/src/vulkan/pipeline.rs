//! A compiled module, with the descriptor sets of its run.

use super::{
    capture::{self, Kept},
    images::{self, Images},
};
use crate::worker::{Capture, DriverJob};
use ash::vk;
use assay_ir::{Bindings, Descriptor, DescriptorKind};
use assay_oracle::needs::admit;
use std::{collections::BTreeMap, ffi::CString, slice};

const STAGE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;

pub(super) struct Pipeline {
    device: ash::Device,
    /// The job that it was made for.
    job: DriverJob,
    set_layouts: Vec<vk::DescriptorSetLayout>,
    layout: vk::PipelineLayout,
    pool: vk::DescriptorPool,
    sets: Vec<vk::DescriptorSet>,
    module: vk::ShaderModule,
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
            module: Default::default(),
            pipeline: Default::default(),
            kept,
        };
        new.lay_out()?;
        match new.build(&CString::new(&*job.run.stage().entry)?, optimise) {
            Ok(()) => Ok(Ok(new)),
            Err((_, lost @ vk::Result::ERROR_DEVICE_LOST)) => Err(lost.into()),
            Err((call, error)) => Ok(Err(format!("{call} returned VK_{error:?}"))),
        }
    }

    pub fn serves(&self, job: &DriverJob) -> bool {
        self.job.words == job.words
            && self.job.run.is_set_up_like(&job.run)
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
                        .stage_flags(STAGE)
                });
            let entries: Vec<_> = entries.collect();
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&entries);
            // SAFETY: the bindings are distinct, and within the device's limits.
            self.set_layouts
                .push(unsafe { self.device.create_descriptor_set_layout(&info, None) }?);
        }
        let size = pushed_length(&self.job) as u32;
        let ranges = Vec::from_iter((size > 0).then_some(vk::PushConstantRange {
            stage_flags: STAGE,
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

    fn build(&mut self, entry: &CString, optimise: bool) -> Result<(), (&'static str, vk::Result)> {
        use vk::PipelineShaderStageCreateFlags as Flags;
        let DriverJob { words, run, plan, .. } = &self.job;
        let info = vk::ShaderModuleCreateInfo::default().code(words);
        // SAFETY: the module has been checked, and uses only what the device offers.
        self.module = unsafe { self.device.create_shader_module(&info, None) }
            .map_err(|error| ("vkCreateShaderModule", error))?;
        let (mut entries, mut data) = (Vec::new(), Vec::new());
        for constant in &plan.constants {
            // Some drivers read a value in place, so each is aligned.
            data.resize(data.len().next_multiple_of(8), 0);
            let (offset, size) = (data.len() as u32, constant.bytes.len());
            entries.push(vk::SpecializationMapEntry { constant_id: constant.id, offset, size });
            data.extend(&constant.bytes);
        }
        let constants = vk::SpecializationInfo::default().map_entries(&entries).data(&data);
        let mut required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(STAGE)
            .module(self.module)
            .name(entry);
        if !entries.is_empty() {
            stage = stage.specialization_info(&constants);
        }
        if let Some(size) = plan.subgroup_size {
            required.required_subgroup_size = size;
            stage = stage.push_next(&mut required);
        }
        if run.stage().subgroups.full {
            stage.flags |= Flags::REQUIRE_FULL_SUBGROUPS;
        }
        if run.stage().subgroups.varying {
            stage.flags |= Flags::ALLOW_VARYING_SUBGROUP_SIZE;
        }
        let mut info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(self.layout);
        if !optimise {
            info.flags = vk::PipelineCreateFlags::DISABLE_OPTIMIZATION;
        }
        let (flags, wide) = self.kept.flags(info.flags);
        let mut wide = wide.map(|it| vk::PipelineCreateFlags2CreateInfoKHR::default().flags(it));
        info.flags = flags;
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
        let (device, point) = (&self.device, vk::PipelineBindPoint::COMPUTE);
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
                device.cmd_push_constants(commands, self.layout, STAGE, 0, &pushed);
            }
        }
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // SAFETY: the queue is idle or lost, and a null handle is ignored.
        unsafe {
            self.device.destroy_pipeline(self.pipeline, None);
            self.device.destroy_shader_module(self.module, None);
            self.device.destroy_descriptor_pool(self.pool, None);
            self.device.destroy_pipeline_layout(self.layout, None);
            for &layout in &self.set_layouts {
                self.device.destroy_descriptor_set_layout(layout, None);
            }
        }
    }
}
