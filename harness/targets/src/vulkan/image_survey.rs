//! What a physical device says of its formats, and its limits on images.

use super::{images, survey::Survey};
use ash::vk;
use assay_ir::{ImageDim, ImageSupport, ImageUse, Run, TexelFormat, spirv::ImageFormat};
use assay_oracle::needs::admit::{Lack, require};

impl Survey {
    pub(super) fn image_support(&self, instance: &ash::Instance) -> ImageSupport {
        let mut support = ImageSupport::default();
        support.sub_texel_bits = self.limits.sub_texel_precision_bits;
        support.mipmap_bits = self.limits.mipmap_precision_bits;
        support.sub_pixel_bits = self.limits.sub_pixel_precision_bits;
        for format in TexelFormat::all() {
            support.allow(format, self.uses(instance, format));
        }
        support
    }

    fn uses(
        &self,
        instance: &ash::Instance,
        format: TexelFormat,
    ) -> impl Iterator<Item = ImageUse> {
        use {ImageUse::*, vk::FormatFeatureFlags2 as Wide};
        let mut wide = vk::FormatProperties3::default();
        let mut properties = vk::FormatProperties2::default();
        if self.minor >= 3 {
            properties = properties.push_next(&mut wide);
        }
        let number = vk::Format::from_raw(format.vulkan() as i32);
        // SAFETY: the device is this instance's, and knows each structure of the chain.
        unsafe {
            instance.get_physical_device_format_properties2(self.device, number, &mut properties)
        };
        let narrow = properties.format_properties;
        // A module cannot name such a format, and the features for doing without one do not cover it.
        let nameless = Wide::STORAGE_READ_WITHOUT_FORMAT | Wide::STORAGE_WRITE_WITHOUT_FORMAT;
        let has_name = format.spirv() != ImageFormat::Unknown;
        ImageUse::ALL.into_iter().filter(move |&each| {
            let (flags, wide) = match each {
                UniformTexelBuffer
                | StorageTexelBuffer
                | StorageTexelBufferAtomics
                | VertexAttribute => (narrow.buffer_features, wide.buffer_features),
                _ => (narrow.optimal_tiling_features, wide.optimal_tiling_features),
            };
            flags.as_raw() >> each as u32 & 1 == 1
                && (has_name
                    || wide.contains(nameless)
                    || !matches!(each, Storage | StorageTexelBuffer))
        })
    }

    pub(super) fn admit_images(&self, instance: &ash::Instance, run: &Run) -> Result<(), Lack> {
        let bindings = &run.bindings;
        let (limits, all) = (&self.limits, || bindings.images.iter());
        for each in all() {
            require(each.set < limits.max_bound_descriptor_sets, || {
                format!("descriptor set {}", each.set)
            })?;
        }
        let images = || all().filter(|each| each.bound.image().is_some());
        let storage = images().filter(|each| each.bound.is_storage()).count();
        let samplers = all().filter(|each| each.bound.sampler().is_some()).count();
        for (what, count, most) in [
            ("storage images", storage, limits.max_per_stage_descriptor_storage_images),
            (
                "sampled images",
                images().count() - storage,
                limits.max_per_stage_descriptor_sampled_images,
            ),
            ("samplers", samplers, limits.max_per_stage_descriptor_samplers),
        ] {
            require(count <= most as usize, || format!("{count} {what}"))?;
        }
        for image in bindings.bound_images().filter(|image| image.dim == ImageDim::Buffer) {
            let [texels, ..] = image.size;
            require(texels <= limits.max_texel_buffer_elements, || {
                format!("a buffer of {texels} texels")
            })?;
        }
        for (image, plan) in images::plans(run) {
            let vk::ImageCreateInfo { format, image_type, tiling, usage, flags, .. } = plan;
            // SAFETY: the device is this instance's.
            let most = unsafe {
                instance.get_physical_device_image_format_properties(
                    self.device,
                    format,
                    image_type,
                    tiling,
                    usage,
                    flags,
                )
            };
            let fits = most.is_ok_and(|most| {
                let vk::Extent3D { width, height, depth } = most.max_extent;
                image.size.iter().zip([width, height, depth]).all(|(&side, most)| side <= most)
                    && image.levels <= most.max_mip_levels
                    && image.slices() <= most.max_array_layers
            });
            require(fits, || {
                let [x, y, z] = image.size;
                format!(
                    "an image of {} that is {x} by {y} by {z}, with its layers and levels",
                    image.format
                )
            })?;
        }
        Ok(())
    }
}
