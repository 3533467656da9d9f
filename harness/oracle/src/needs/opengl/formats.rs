//! Vulkan's formats in OpenGL's words.

use super::Gl::{self, *};
use assay_ir::{Numeric, TexelFormat};

/// The internal format and the pixel format of each that OpenGL must be able to draw into.
const ATTACHMENTS: &[(&str, Gl, Gl)] = &[
    ("R8_UNORM", R8, RED),
    ("R8G8_UNORM", RG8, RG),
    ("R8G8B8A8_UNORM", RGBA8, RGBA),
    ("B8G8R8A8_UNORM", RGBA8, BGRA),
    ("R8G8B8A8_UINT", RGBA8UI, RGBA_INTEGER),
    ("R8G8B8A8_SINT", RGBA8I, RGBA_INTEGER),
    ("R16G16B16A16_UNORM", RGBA16, RGBA),
    ("R16G16B16A16_UINT", RGBA16UI, RGBA_INTEGER),
    ("R16G16B16A16_SINT", RGBA16I, RGBA_INTEGER),
    ("R16G16B16A16_SFLOAT", RGBA16F, RGBA),
    ("R32_UINT", R32UI, RED_INTEGER),
    ("R32_SINT", R32I, RED_INTEGER),
    ("R32_SFLOAT", R32F, RED),
    ("R32G32_UINT", RG32UI, RG_INTEGER),
    ("R32G32_SINT", RG32I, RG_INTEGER),
    ("R32G32_SFLOAT", RG32F, RG),
    ("R32G32B32A32_UINT", RGBA32UI, RGBA_INTEGER),
    ("R32G32B32A32_SINT", RGBA32I, RGBA_INTEGER),
    ("R32G32B32A32_SFLOAT", RGBA32F, RGBA),
    ("D16_UNORM", DEPTH_COMPONENT16, DEPTH_COMPONENT),
    ("D32_SFLOAT", DEPTH_COMPONENT32F, DEPTH_COMPONENT),
];

/// The internal format, the pixel format and the type.
pub(super) fn of_attachment(format: TexelFormat) -> Option<[Gl; 3]> {
    let name = format.to_string();
    let &(_, internal, pixels) = ATTACHMENTS.iter().find(|row| row.0 == name)?;
    Some([internal, pixels, channel_type(format)?])
}

/// The type of each component.
pub(super) fn of_attribute(format: TexelFormat) -> Option<Gl> {
    let is_in_order = format.channels().iter().enumerate().all(|(at, it)| it.component == at);
    channel_type(format).filter(|_| is_in_order && !format.is_depth())
}

fn channel_type(format: TexelFormat) -> Option<Gl> {
    use Numeric::*;
    Some(match (format.numeric(), format.channels()[0].bits) {
        (Unorm | Uint, 8) => UNSIGNED_BYTE,
        (Snorm | Sint, 8) => BYTE,
        (Unorm | Uint, 16) => UNSIGNED_SHORT,
        (Snorm | Sint, 16) => SHORT,
        (Uint, 32) => UNSIGNED_INT,
        (Sint, 32) => INT,
        (Sfloat, 16) => HALF_FLOAT,
        (Sfloat, 32) => FLOAT,
        _ => return None,
    })
}
