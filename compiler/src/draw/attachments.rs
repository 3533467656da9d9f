//! The depth test, and the writing of colours.

use crate::{
    interface::{
        Layout,
        row::{self, Row},
    },
    texel,
};
use assay_ir::{Draw, Image, Resources};

fn texel_of<'a>(resources: &'a mut Resources, image: &Image, [x, y]: [u32; 2]) -> &'a mut [u8] {
    let (bytes, index) = (image.format.bytes(), y as usize * image.size[0] as usize + x as usize);
    &mut resources.buffers[image.buffer][index * bytes..][..bytes]
}

/// Tests a fragment's depth as the attachment would hold it, and stores it if the draw says so.
pub fn passes_depth(resources: &mut Resources, draw: &Draw, pixel: [u32; 2], depth: f64) -> bool {
    let Some(attachment) = &draw.depth else { return true };
    let [near, far] = if draw.clamps_depth { draw.viewport.depth } else { [0.0, 1.0] };
    let depth = (depth as f32).clamp(near.min(far), near.max(far));
    let (format, stored) = (attachment.image.format, texel_of(resources, &attachment.image, pixel));
    let mut scratch = [0; 4];
    let new = &mut scratch[..stored.len()];
    new.copy_from_slice(stored);
    texel::write(format, new, [Some(depth.to_bits()); 4]);
    let value = |texel: &[u8]| f32::from_bits(texel::read(format, texel)[0]);
    let order = value(new).partial_cmp(&value(stored));
    let passes = attachment.test.passes(order.unwrap_or(std::cmp::Ordering::Less));
    if passes && attachment.writes {
        stored.copy_from_slice(new);
    }
    passes
}

/// For each colour attachment, the components that the shader has an output for.
pub fn write_masks(draw: &Draw, outputs: &Layout) -> Vec<[bool; 4]> {
    let mask = |location| [0, 1, 2, 3].map(|component| outputs.holds(location, component));
    draw.colours.iter().map(|colour| mask(colour.location)).collect()
}

pub fn write_colours(
    resources: &mut Resources,
    draw: &Draw,
    masks: &[[bool; 4]],
    pixel: [u32; 2],
    outputs: &[u8],
) {
    for (slot, (colour, mask)) in draw.colours.iter().zip(masks).enumerate() {
        let components =
            [0, 1, 2, 3].map(|at| mask[at].then(|| outputs.word(row::slot(slot) + at)));
        texel::write(colour.image.format, texel_of(resources, &colour.image, pixel), components);
    }
}
