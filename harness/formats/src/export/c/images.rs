//! The rows of a dispatch's table of descriptors that are images, texel buffers or samplers.

use crate::{export::forecast::Forecast, spelling::shouted};
use assay_ir::{
    Image, ImageBinding, ImageDescriptor, ImageDim, ImageSupport, ImageUse, Op, Sampler,
};

pub(super) fn descriptor(each: &ImageDescriptor, needed: &Needed) -> String {
    let ImageDescriptor { set, binding, element, bound, .. } = each;
    let mut members = vec![
        format!(".set = {set}, .binding = {binding}, .element = {element}"),
        format!("VK_DESCRIPTOR_TYPE_{}", bound.descriptor_type().1),
    ];
    members.push(match bound.image() {
        Some(found) => image(found, needed.features(bound, found)),
        None => ".buffer = NO_BUFFER".into(),
    });
    members.extend(bound.sampler().map(sampler));
    format!("{{{}}}", members.join(",\n    "))
}

/// What the program asks of formats besides binding them. It does not trace which image an instruction gets.
pub(super) struct Needed {
    atomics: bool,
    linear: bool,
}

impl Needed {
    pub fn of(forecast: &Forecast) -> Self {
        let mut values = forecast.modules.iter().flat_map(|module| module.values.iter());
        let mut bound = forecast.case.runs().flat_map(|run| &run.bindings.images);
        Self {
            atomics: values.any(|(_, value)| value.op() == Some(Op::ImageTexelPointer)),
            linear: bound
                .any(|each| matches!(each.bound, ImageBinding::Sampler(it) if it.is_linear())),
        }
    }

    /// As `VkFormatFeatureFlags`.
    fn features(&self, bound: &ImageBinding, image: &Image) -> u32 {
        let is_linear = match bound {
            ImageBinding::Combined(_, sampler) => sampler.is_linear(),
            _ => self.linear && ImageUse::of(bound) == Some(ImageUse::Sampled),
        };
        let further = [
            (is_linear, ImageUse::LinearFilter),
            (self.atomics && bound.is_storage(), ImageUse::of_atomics(image)),
        ];
        let possible = ImageSupport::everything();
        let further = further.into_iter().filter(|it| it.0 && possible.allows(image.format, it.1));
        further
            .map(|it| it.1)
            .chain(ImageUse::of(bound))
            .fold(0, |flags, each| flags | 1 << each as u32)
    }
}

pub(super) fn image(image: &Image, features: u32) -> String {
    let shape = match image.dim {
        ImageDim::D1 | ImageDim::Buffer => "1D",
        ImageDim::D3 => "3D",
        ImageDim::Cube => "CUBE",
        _ => "2D",
    };
    let ([width, height, depth], array) = (image.size, image.layers.map_or("", |_| "_ARRAY"));
    format!(
        ".buffer = {}, .range = {}, .image = &(const struct image){{VK_FORMAT_{}, {features:#x}, {}, \
         VK_IMAGE_TYPE_{}D, VK_IMAGE_VIEW_TYPE_{shape}{array}, {{{width}, {height}, {depth}}}, {}, {}}}",
        image.buffer,
        image.bytes(),
        image.format,
        image.format.bytes(),
        image.dim.axes(),
        image.levels,
        image.slices(),
    )
}

fn sampler(sampler: &Sampler) -> String {
    let [u, v, w] =
        sampler.address.map(|mode| format!("VK_SAMPLER_ADDRESS_MODE_{}", shouted(mode)));
    format!(
        ".sampler = &(const VkSamplerCreateInfo){{VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO, NULL, 0,\n        \
         VK_FILTER_{}, VK_FILTER_{}, VK_SAMPLER_MIPMAP_MODE_{},\n        {u}, {v}, {w},\n        \
         .minLod = {:?}f, .maxLod = {:?}f, VK_BORDER_COLOR_{}, {}}}",
        shouted(sampler.magnify),
        shouted(sampler.minify),
        shouted(sampler.mipmap),
        sampler.min_lod,
        sampler.max_lod,
        shouted(sampler.border),
        sampler.unnormalized,
    )
}
