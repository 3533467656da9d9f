//! The images, texel buffers and samplers of one run.
//!
//! An image is filled from the buffer that holds its texels, and a storage image or an attachment is
//! copied back there.

use ash::{prelude::VkResult, vk};
use assay_ir::{Image, ImageBinding, ImageDescriptor, ImageDim, Run, Sampler, TexelFormat};
use std::{collections::BTreeMap, slice};

pub(super) struct Images {
    device: ash::Device,
    images: BTreeMap<Image, Made>,
    /// For each descriptor of the run, with nulls for what it lacks.
    views: Vec<(vk::DescriptorImageInfo, vk::BufferView)>,
}

#[derive(Default)]
struct Made {
    image: vk::Image,
    memory: vk::DeviceMemory,
    view: vk::ImageView,
    usage: vk::ImageUsageFlags,
}

pub(super) const LAYOUT: vk::ImageLayout = vk::ImageLayout::GENERAL;

pub(super) fn descriptor_type(bound: &ImageBinding) -> vk::DescriptorType {
    vk::DescriptorType::from_raw(bound.descriptor_type().0)
}

/// How each image that is no texel buffer is made, once for all the descriptors that name it.
pub(super) fn plans(run: &Run) -> BTreeMap<Image, vk::ImageCreateInfo<'static>> {
    use vk::ImageUsageFlags as Usage;
    let bound = run.bindings.images.iter().filter_map(|ImageDescriptor { bound, .. }| {
        let usage = if bound.is_storage() { Usage::STORAGE } else { Usage::SAMPLED };
        Some((bound.image().filter(|image| image.dim != ImageDim::Buffer)?, usage))
    });
    let attached = run.attachments().map(|image| match image.format.is_depth() {
        true => (image, Usage::DEPTH_STENCIL_ATTACHMENT),
        false => (image, Usage::COLOR_ATTACHMENT),
    });
    let mut plans = BTreeMap::new();
    for (image, usage) in bound.chain(attached) {
        let plan = plans.entry(*image).or_insert_with(|| vk::ImageCreateInfo {
            flags: match image.dim {
                ImageDim::Cube => vk::ImageCreateFlags::CUBE_COMPATIBLE,
                _ => vk::ImageCreateFlags::empty(),
            },
            image_type: vk::ImageType::from_raw(image.dim.axes() as i32 - 1),
            format: format(image.format),
            extent: extent(image, 0),
            mip_levels: image.levels,
            array_layers: image.slices(),
            samples: vk::SampleCountFlags::TYPE_1,
            usage: Usage::TRANSFER_DST,
            ..Default::default()
        });
        plan.usage |= if usage == Usage::SAMPLED { usage } else { usage | Usage::TRANSFER_SRC };
    }
    plans
}

pub(super) fn format(format: TexelFormat) -> vk::Format {
    vk::Format::from_raw(format.vulkan() as i32)
}

fn aspect(image: &Image) -> vk::ImageAspectFlags {
    if image.format.is_depth() { vk::ImageAspectFlags::DEPTH } else { vk::ImageAspectFlags::COLOR }
}

fn extent(image: &Image, level: u32) -> vk::Extent3D {
    let [width, height, depth] = image.size_at(level);
    vk::Extent3D { width, height, depth }
}

fn whole(image: &Image) -> vk::ImageSubresourceRange {
    vk::ImageSubresourceRange::default()
        .aspect_mask(aspect(image))
        .level_count(image.levels)
        .layer_count(image.slices())
}

/// One for each level.
fn regions(image: &Image) -> Vec<vk::BufferImageCopy> {
    let region = |level| {
        let layers = vk::ImageSubresourceLayers::default()
            .aspect_mask(aspect(image))
            .mip_level(level)
            .layer_count(image.slices());
        vk::BufferImageCopy::default()
            .buffer_offset(image.level_start(level) as u64)
            .image_subresource(layers)
            .image_extent(extent(image, level))
    };
    (0..image.levels).map(region).collect()
}

fn sampler_info(sampler: &Sampler) -> vk::SamplerCreateInfo<'static> {
    let [u, v, w] = sampler.address.map(|mode| vk::SamplerAddressMode::from_raw(mode as i32));
    vk::SamplerCreateInfo::default()
        .mag_filter(vk::Filter::from_raw(sampler.magnify as i32))
        .min_filter(vk::Filter::from_raw(sampler.minify as i32))
        .mipmap_mode(vk::SamplerMipmapMode::from_raw(sampler.mipmap as i32))
        .address_mode_u(u)
        .address_mode_v(v)
        .address_mode_w(w)
        .min_lod(sampler.min_lod)
        .max_lod(sampler.max_lod)
        .border_color(vk::BorderColor::from_raw(sampler.border as i32))
        .unnormalized_coordinates(sampler.unnormalized)
}

impl Images {
    /// # Safety
    /// The run was admitted, and `buffers` holds a live buffer for each of its images.
    pub unsafe fn new(device: &ash::Device, run: &Run, buffers: &[vk::Buffer]) -> VkResult<Self> {
        let mut new = Self { device: device.clone(), images: BTreeMap::new(), views: Vec::new() };
        for (image, plan) in plans(run) {
            let made = new.images.entry(image).or_default();
            // SAFETY: as the caller promises.
            unsafe { made.make(device, &image, &plan) }?;
        }
        for ImageDescriptor { bound, .. } in &run.bindings.images {
            let (info, texels) = new.views.push_mut(Default::default());
            if let Some(sampler) = bound.sampler() {
                // SAFETY: the sampler has no fault, and the device has its address modes.
                info.sampler = unsafe { device.create_sampler(&sampler_info(sampler), None) }?;
            }
            let Some(image) = bound.image() else { continue };
            if let Some(made) = new.images.get(image) {
                (info.image_view, info.image_layout) = (made.view, LAYOUT);
                continue;
            }
            let view = vk::BufferViewCreateInfo::default()
                .buffer(buffers[image.buffer])
                .format(format(image.format))
                .range(image.bytes() as u64);
            // SAFETY: as the caller promises.
            *texels = unsafe { device.create_buffer_view(&view, None) }?;
        }
        Ok(new)
    }

    /// Null unless the image is one of the run's.
    pub fn view(&self, image: &Image) -> vk::ImageView {
        self.images.get(image).map(|made| made.view).unwrap_or_default()
    }

    /// # Safety
    /// `sets` are allocated for these descriptors, and not in use.
    pub unsafe fn describe(&self, descriptors: &[ImageDescriptor], sets: &[vk::DescriptorSet]) {
        for (each, (image, texels)) in descriptors.iter().zip(&self.views) {
            let write = vk::WriteDescriptorSet::default()
                .dst_set(sets[each.set as usize])
                .dst_binding(each.binding)
                .dst_array_element(each.element)
                .descriptor_type(descriptor_type(&each.bound))
                .image_info(slice::from_ref(image))
                .texel_buffer_view(slice::from_ref(texels));
            // SAFETY: as the caller promises. The type says which of the two lists is read.
            unsafe { self.device.update_descriptor_sets(&[write], &[]) };
        }
    }

    /// # Safety
    /// `commands` is recording, and `buffers` are those that the images were made with.
    pub unsafe fn fill(&self, commands: vk::CommandBuffer, buffers: &[vk::Buffer]) {
        for (image, made) in &self.images {
            let first = vk::ImageMemoryBarrier::default()
                .new_layout(LAYOUT)
                .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
                .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
                .dst_access_mask(vk::AccessFlags::TRANSFER_WRITE)
                .image(made.image)
                .subresource_range(whole(image));
            let (from, to) =
                (vk::PipelineStageFlags::TOP_OF_PIPE, vk::PipelineStageFlags::TRANSFER);
            let (source, regions) = (buffers[image.buffer], regions(image));
            // SAFETY: as the caller promises.
            unsafe {
                self.device.cmd_pipeline_barrier(
                    commands,
                    from,
                    to,
                    Default::default(),
                    &[],
                    &[],
                    &[first],
                );
                self.device
                    .cmd_copy_buffer_to_image(commands, source, made.image, LAYOUT, &regions);
            }
        }
        // SAFETY: as the caller promises.
        unsafe { self.wait(commands) };
    }

    /// # Safety
    /// As for [`Self::fill`].
    pub unsafe fn copy_back(&self, commands: vk::CommandBuffer, buffers: &[vk::Buffer]) {
        let written =
            self.images.iter().filter(|it| it.1.usage.contains(vk::ImageUsageFlags::TRANSFER_SRC));
        // SAFETY: as the caller promises.
        unsafe {
            self.wait(commands);
            for (image, made) in written {
                let (target, regions) = (buffers[image.buffer], regions(image));
                self.device
                    .cmd_copy_image_to_buffer(commands, made.image, LAYOUT, target, &regions);
            }
            self.wait(commands);
        }
    }

    /// Makes every write so far visible to all that follows, the host included.
    unsafe fn wait(&self, commands: vk::CommandBuffer) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stages};
        if self.images.is_empty() {
            return;
        }
        let all = vk::MemoryBarrier::default()
            .src_access_mask(Access::MEMORY_WRITE)
            .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE);
        let (from, to) = (Stages::ALL_COMMANDS, Stages::ALL_COMMANDS | Stages::HOST);
        // SAFETY: `commands` is recording.
        unsafe {
            self.device.cmd_pipeline_barrier(
                commands,
                from,
                to,
                Default::default(),
                &[all],
                &[],
                &[],
            )
        };
    }
}

impl Made {
    /// What it has made when it fails is left for [`Images`] to destroy.
    unsafe fn make(
        &mut self,
        device: &ash::Device,
        image: &Image,
        plan: &vk::ImageCreateInfo,
    ) -> VkResult<()> {
        use vk::ImageViewType as View;
        let view_type = match (image.dim, image.layers.is_some()) {
            (ImageDim::D1, false) => View::TYPE_1D,
            (ImageDim::D1, true) => View::TYPE_1D_ARRAY,
            (ImageDim::Cube, false) => View::CUBE,
            (ImageDim::Cube, true) => View::CUBE_ARRAY,
            (ImageDim::D3, _) => View::TYPE_3D,
            (_, false) => View::TYPE_2D,
            (_, true) => View::TYPE_2D_ARRAY,
        };
        self.usage = plan.usage;
        // SAFETY: the plan is within the device's limits, and the memory is of a type that the image takes.
        unsafe {
            self.image = device.create_image(plan, None)?;
            let needs = device.get_image_memory_requirements(self.image);
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index(needs.memory_type_bits.trailing_zeros());
            self.memory = device.allocate_memory(&info, None)?;
            device.bind_image_memory(self.image, self.memory, 0)?;
            let info = vk::ImageViewCreateInfo::default()
                .image(self.image)
                .view_type(view_type)
                .format(plan.format)
                .subresource_range(whole(image));
            self.view = device.create_image_view(&info, None)?;
        }
        Ok(())
    }
}

impl Drop for Images {
    fn drop(&mut self) {
        // SAFETY: the queue is idle or lost, and a null handle is ignored.
        unsafe {
            for &(info, texels) in &self.views {
                self.device.destroy_sampler(info.sampler, None);
                self.device.destroy_buffer_view(texels, None);
            }
            for made in self.images.values() {
                self.device.destroy_image_view(made.view, None);
                self.device.destroy_image(made.image, None);
                self.device.free_memory(made.memory, None);
            }
        }
    }
}
