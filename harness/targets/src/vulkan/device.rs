//! A logical device, and one dispatch or draw on it.

use super::{
    capture::Kept,
    frame::Frame,
    images::Images,
    memory::{self, Buffer},
    pipeline::Pipeline,
    survey::{Block, Survey},
};
use crate::worker::{Capture, DriverJob, DriverOptions, Exchange, os};
use anyhow::{Context, anyhow};
use ash::{prelude::VkResult, vk};
use assay_ir::{DeviceAddress, Draw, Numeric, ScalarType};
use assay_oracle::{
    case::put_bits,
    needs::{
        admit::{Lack, require},
        vulkan::Structure,
    },
    target::Response,
};
use std::{collections::BTreeSet, ffi::CString, slice};

const ADDRESS: ScalarType = ScalarType::unsigned(64);
/// The oracle holds an access to its alignment by its offset in its buffer.
const ADDRESS_ALIGNMENT: u64 = 16;

pub(super) struct Device {
    instance: ash::Instance,
    device: ash::Device,
    family: u32,
    memory: vk::PhysicalDeviceMemoryProperties,
    /// Made by the first dispatch: a device that only compiles may have no queue that works.
    commands: Option<(vk::CommandPool, vk::CommandBuffer)>,
    /// Kept between jobs, and replaced when too short.
    buffers: Vec<Option<Buffer>>,
    /// Sweeps and scripts dispatch one pipeline many times.
    pipeline: Option<Pipeline>,
    /// What it was opened to show of its pipelines.
    shows: Kept,
}

impl Device {
    /// Enables every feature of the catalogue that the device has.
    pub fn open(
        instance: &ash::Instance,
        survey: &Survey,
        options: &DriverOptions,
        robustness: &[assay_ir::Feature],
    ) -> anyhow::Result<Self> {
        let (mut blocks, mut extensions) = (Vec::new(), Vec::new());
        let shows = if options.captures { survey.can_show } else { Kept::default() };
        let for_showing = shows.groups().map(|group| (group, Vec::from_iter(group.members)));
        for (group, members) in survey.groups.iter().cloned().chain(for_showing) {
            if let (false, Some(name)) = (survey.is_core(group), group.extension) {
                extensions.push(CString::new(name)?);
            }
            if let Structure::Features(_) = group.structure {
                let mut block = Block::of(group);
                for member in members {
                    block.words[member.word] =
                        member.is_enabled(|feature| robustness.contains(&feature)).into();
                }
                blocks.push(block);
            }
        }
        // SAFETY: the physical device is this instance's.
        let memory = unsafe { instance.get_physical_device_memory_properties(survey.device) };
        let (family, _) = survey.queue.context("the device has no compute queue")?;
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(family)
            .queue_priorities(&[1.0])];
        let names: Vec<_> = extensions.iter().map(|name| name.as_ptr()).collect();
        let mut info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&names);
        info.p_next = Block::chain(blocks.iter_mut()).cast();
        // SAFETY: all that `info` points to outlives the call, and it asks only for what was offered.
        let device = unsafe { instance.create_device(survey.device, &info, None) }
            .map_err(|error| anyhow!("vkCreateDevice returned VK_{error:?}"))?;
        let (commands, buffers, pipeline) = Default::default();
        Ok(Self {
            instance: instance.clone(),
            device,
            family,
            memory,
            commands,
            buffers,
            pipeline,
            shows,
        })
    }

    pub fn close(self) {
        let Self { device, commands, buffers, pipeline, .. } = self;
        drop((pipeline, buffers));
        // SAFETY: the queue is idle, nothing else was made from the device, and a null pool is ignored.
        unsafe {
            device.destroy_command_pool(commands.unwrap_or_default().0, None);
            device.destroy_device(None);
        }
    }

    pub fn library(&self) -> Option<String> {
        os::library_at(self.device.fp_v1_0().create_compute_pipelines as *const _)
    }

    /// Of the pipeline that this job has just left.
    pub fn capture(
        &self,
        job: &DriverJob,
        options: &DriverOptions,
    ) -> anyhow::Result<Option<Capture>> {
        let instance = &self.instance;
        let Some(pipeline) = &self.pipeline else { return Ok(None) };
        let mut capture = pipeline.executables(instance)?;
        capture.binary = pipeline.binary(instance).or_else(|_| {
            // NVK cannot serialise a shader that has kept its texts.
            let kept = Kept { texts: false, ..self.shows };
            let twin = Pipeline::compile(&self.device, job, options.optimise, kept)?;
            twin.map_err(anyhow::Error::msg)?.binary(instance)
        })?;
        Ok(Some(capture))
    }

    pub fn run(
        &mut self,
        job: &DriverJob,
        exchange: &Exchange,
        options: &DriverOptions,
    ) -> anyhow::Result<Response> {
        let kept = if job.capture { self.shows } else { Kept::default() };
        let mut pipeline = match self.pipeline.take().filter(|last| last.serves(job)) {
            Some(last) => last,
            None => match Pipeline::compile(&self.device, job, options.optimise, kept)? {
                Ok(pipeline) => pipeline,
                Err(refusal) => return Ok(Response::Refused(refusal)),
            },
        };
        if options.compile_only || options.captures {
            self.pipeline = Some(pipeline).filter(|_| job.capture);
            return Ok(Response::Compiled);
        }
        let mut bound: BTreeSet<_> =
            job.run.bindings.descriptors.iter().map(|each| each.buffer).collect();
        bound.extend(job.run.bindings.addresses.iter().map(|it| it.buffer));
        bound.extend(job.run.bindings.bound_images().map(|image| image.buffer));
        bound.extend(job.run.attachments().map(|image| image.buffer));
        bound.extend(job.run.draw().into_iter().flat_map(Draw::inputs));
        self.buffers.resize_with(job.lengths.len().max(self.buffers.len()), || None);
        let mut handles = vec![vk::Buffer::null(); job.lengths.len()];
        for &index in &bound {
            let (slot, length) = (&mut self.buffers[index], job.lengths[index]);
            let usage = memory::usage(&job.run.bindings, index);
            let buffer = match slot.take().filter(|buffer| buffer.serves(length, usage)) {
                Some(buffer) => slot.insert(buffer),
                None => slot.insert(Buffer::new(&self.device, &self.memory, length, usage)?),
            };
            exchange.read(index, &mut buffer.bytes()[..length])?;
            handles[index] = buffer.handle();
        }
        pipeline.allocate_sets()?;
        let pushed = job
            .run
            .bindings
            .push_constants
            .map(|index| exchange.read_to_vec(index, job.lengths[index]));
        let mut pushed = pushed.transpose()?.unwrap_or_default();
        if let Err(lack) =
            self.write_addresses(job, &bound, &mut pushed).and_then(|()| self.check_depths(job))
        {
            return Ok(Response::Unsupported(lack));
        }
        match self.submit(&pipeline, job, &handles, pushed) {
            // Some drivers compile only now. The worker gets no further job.
            Err(
                error @ (vk::Result::ERROR_OUT_OF_HOST_MEMORY
                | vk::Result::ERROR_OUT_OF_DEVICE_MEMORY),
            ) => {
                self.pipeline = Some(pipeline);
                let work = job.run.draw().map_or("dispatch", |_| "draw");
                return Ok(Response::Refused(format!("the {work} ended with VK_{error:?}")));
            }
            ended => ended?,
        }
        if let (Numeric::Unorm, depths) = self.depths(job) {
            // A copy leaves that byte undefined.
            depths.iter_mut().for_each(|word| word[3] = 0);
        }
        for index in bound {
            if let Some(buffer) = &mut self.buffers[index] {
                exchange.write(index, &buffer.bytes()[..job.lengths[index]])?;
            }
        }
        self.pipeline = Some(pipeline);
        Ok(Response::Ran(Default::default()))
    }

    /// The words of a depth attachment that has them.
    fn depths(&mut self, job: &DriverJob) -> (Numeric, &mut [[u8; 4]]) {
        let image = job.run.attachments().find(|it| it.format.is_depth() && it.format.bytes() == 4);
        match image.and_then(|image| Some((image, self.buffers[image.buffer].as_mut()?))) {
            Some((image, buffer)) => {
                (image.format.numeric(), buffer.bytes()[..image.bytes()].as_chunks_mut().0)
            }
            None => (Numeric::Unorm, &mut []),
        }
    }

    /// Vulkan copies only depths from 0 to 1 into an image, and not the byte above one of 24 bits.
    fn check_depths(&mut self, job: &DriverJob) -> Result<(), Lack> {
        let (numeric, depths) = self.depths(job);
        let is_kept = |&word: &[u8; 4]| match numeric {
            Numeric::Unorm => word[3] == 0,
            _ => (0.0..=1.0).contains(&f32::from_le_bytes(word)),
        };
        require(depths.iter().all(is_kept), || {
            "a depth attachment that holds more than depths from 0 to 1".into()
        })
    }

    /// Puts each address in its holder: among the push constants, in a bound buffer, or both.
    fn write_addresses(
        &mut self,
        job: &DriverJob,
        bound: &BTreeSet<usize>,
        pushed: &mut [u8],
    ) -> Result<(), Lack> {
        for &DeviceAddress { holder, at, buffer, offset, .. } in &job.run.bindings.addresses {
            let start = self.buffers[buffer].as_ref().and_then(Buffer::address);
            let start = start.filter(|&start| start != 0 && start % ADDRESS_ALIGNMENT == 0);
            let address = start.ok_or("buffer device addresses that are aligned to 16 bytes")?;
            let put = |bytes: &mut [u8]| put_bits(bytes, at, ADDRESS, address + offset);
            if job.run.bindings.push_constants == Some(holder) {
                put(pushed);
            }
            if let Some(holder) = self.buffers[holder].as_mut().filter(|_| bound.contains(&holder))
            {
                put(holder.bytes());
            }
        }
        Ok(())
    }

    fn commands(&mut self) -> VkResult<(vk::CommandPool, vk::CommandBuffer)> {
        if let Some(made) = self.commands {
            return Ok(made);
        }
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(self.family);
        // SAFETY: the family is the one that the device was opened with.
        unsafe {
            let pool = self.device.create_command_pool(&info, None)?;
            let info =
                vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            Ok(*self.commands.insert((pool, self.device.allocate_command_buffers(&info)?[0])))
        }
    }

    fn submit(
        &mut self,
        pipeline: &Pipeline,
        job: &DriverJob,
        buffers: &[vk::Buffer],
        pushed: Vec<u8>,
    ) -> VkResult<()> {
        let (pool, commands) = self.commands()?;
        let (device, [x, y, z]) = (&self.device, job.run.groups());
        let begin = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        let to_host = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::SHADER_WRITE)
            .dst_access_mask(vk::AccessFlags::HOST_READ);
        // SAFETY: the launch was admitted, its buffers are live, and the queue is idle between jobs.
        unsafe {
            let images = Images::new(device, &job.run, buffers)?;
            let frame = job
                .run
                .draw()
                .map(|draw| Frame::new(device, draw, pipeline.pass, &images))
                .transpose()?;
            device.begin_command_buffer(commands, &begin)?;
            images.fill(commands, buffers);
            pipeline.bind(commands, job, buffers, &images, pushed);
            match &frame {
                Some(frame) => frame.draw(&self.instance, commands, buffers),
                None => device.cmd_dispatch(commands, x, y, z),
            }
            images.copy_back(commands, buffers);
            let (from, to) = (vk::PipelineStageFlags::ALL_COMMANDS, vk::PipelineStageFlags::HOST);
            device.cmd_pipeline_barrier(
                commands,
                from,
                to,
                Default::default(),
                &[to_host],
                &[],
                &[],
            );
            device.end_command_buffer(commands)?;
            let queue = device.get_device_queue(self.family, 0);
            let submission = vk::SubmitInfo::default().command_buffers(slice::from_ref(&commands));
            device.queue_submit(queue, &[submission], vk::Fence::null())?;
            device.queue_wait_idle(queue)?;
            device.reset_command_pool(pool, Default::default())
        }
    }
}
