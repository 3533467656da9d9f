//! The image and the sampler that a draw binds to a variable.

use super::interface::Input;
use assay_ir::{AddressMode, Image, ImageBinding, ImageDim, Module, Sampler, TexelFormat, Type};

const LAYERS: u32 = 4;
/// Of an image that is sampled.
const LEVELS: u32 = 4;
const DEEPEST: u32 = 16;
/// Every device has such images, and texel buffers.
const WIDEST: u32 = 4096;
const LONGEST_BUFFER: u32 = 1 << 16;

/// What suits all of these variables, over buffer 0 and as yet of one texel.
pub(super) fn binding(module: &Module, views: &[Input]) -> Option<ImageBinding> {
    let mut sampler = Sampler::default();
    sampler.address = [AddressMode::ClampToEdge; 3];
    let handles = || views.iter().map(|view| &module.types[view.data]);
    let has_sampler = handles().any(|it| matches!(it, Type::Sampler | Type::SampledImage(_)));
    let Some(declared) = views.iter().find_map(|view| module.types.image(view.data)) else {
        return has_sampler.then_some(ImageBinding::Sampler(sampler));
    };
    let suits = |format: &TexelFormat| format.component() == declared.component;
    let widest = TexelFormat::common().filter(suits).max_by_key(|format| format.bytes());
    let format = TexelFormat::declared_as(declared.format).or(widest)?;
    let mut image = Image::new(0, format, ImageDim::of(declared.dim)?, [1; 3]);
    image.layers = declared.arrayed.then_some(LAYERS);
    Some(match declared.is_storage {
        true => ImageBinding::Storage(image),
        false if has_sampler && image.dim != ImageDim::Buffer => {
            ImageBinding::Combined(image, sampler)
        }
        false => ImageBinding::Sampled(image),
    })
}

/// With about `side` times `side` texels in each slice, in this buffer.
pub(super) fn sized(mut binding: ImageBinding, side: u32, buffer: usize) -> ImageBinding {
    let levels = if binding.is_storage() { 1 } else { LEVELS };
    if let Some(image) = binding.image_mut() {
        image.buffer = buffer;
        image.size = match image.dim {
            ImageDim::Buffer => [(side * side).min(LONGEST_BUFFER), 1, 1],
            ImageDim::D1 => [(side * side).min(WIDEST), 1, 1],
            ImageDim::D3 => [side, side, side.min(DEEPEST)],
            _ => [side, side, 1],
        };
        image.levels = levels.min(image.most_levels());
    }
    binding
}
