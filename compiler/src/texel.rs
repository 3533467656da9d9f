//! What the bits of a texel stand for, in an image, an attachment or a vertex attribute.

use crate::alu::{Width, soft};
use assay_ir::{
    Channel,
    FloatFormat::{F16, F32},
    Numeric, TexelFormat,
    spirv::FPRoundingMode as Rounding,
};

pub fn is_integer(format: TexelFormat) -> bool {
    matches!(format.numeric(), Numeric::Uint | Numeric::Sint)
}

/// 0 or 1, in the type that texels are read as.
pub fn whole(format: TexelFormat, is_one: bool) -> u64 {
    if is_one && !is_integer(format) { 1f32.to_bits().into() } else { is_one.into() }
}

pub fn channel(format: TexelFormat, component: usize) -> Option<Channel> {
    format.channels().iter().copied().find(|it| it.component == component)
}

/// What a shader reads for the bits of a channel.
pub fn decode(format: TexelFormat, channel: Channel, bits: u64) -> u64 {
    let (single, width) = (|value| soft::narrow(value, F32, Rounding::RTE), Width(channel.bits));
    match format.numeric() {
        Numeric::Sint => width.sign_extend(bits) & format.component().mask(),
        Numeric::Unorm => single(bits as f64 / width.mask() as f64),
        Numeric::Snorm => {
            single((width.sign_extend(bits) as i64 as f64 / (width.mask() / 2) as f64).max(-1.0))
        }
        Numeric::Sfloat if width.0 == 16 => single(soft::widen(F16, bits)),
        _ => bits,
    }
}

/// The bits of a channel for what a shader writes. What does not fit saturates.
pub fn encode(format: TexelFormat, channel: Channel, value: u64) -> u64 {
    let (largest, real) = (Width(channel.bits).mask(), || soft::widen(F32, value));
    let scaled = |least: f64, one: u64| (real().clamp(least, 1.0) * one as f64).round() as i64;
    let bits = match (format.numeric(), channel.bits) {
        (Numeric::Unorm, _) => scaled(0.0, largest) as u64,
        (Numeric::Snorm, _) => scaled(-1.0, largest / 2) as u64,
        (Numeric::Uint, _) => value.min(largest),
        (Numeric::Sint, _) => {
            let signed = Width(format.component().bits()).sign_extend(value) as i64;
            signed.clamp(!(largest / 2) as i64, (largest / 2) as i64) as u64
        }
        (Numeric::Sfloat, 16) => soft::narrow(real(), F16, Rounding::RTZ),
        _ => value,
    };
    bits & largest
}

fn packed(texel: &[u8]) -> u128 {
    let mut bytes = [0; 16];
    bytes[..texel.len()].copy_from_slice(texel);
    u128::from_le_bytes(bytes)
}

/// The four components of a texel whose channels have up to 32 bits.
pub fn read(format: TexelFormat, texel: &[u8]) -> [u32; 4] {
    let mut components = [0, 0, 0, whole(format, true) as u32];
    for &channel in format.channels() {
        let bits = (packed(texel) >> channel.offset) as u64 & Width(channel.bits).mask();
        components[channel.component] = decode(format, channel, bits) as u32;
    }
    components
}

/// Changes the channels of a texel that are given a value.
pub fn write(format: TexelFormat, texel: &mut [u8], components: [Option<u32>; 4]) {
    let mut all = packed(texel);
    for &channel in format.channels() {
        if let Some(value) = components[channel.component] {
            all &= !(u128::from(Width(channel.bits).mask()) << channel.offset);
            all |= u128::from(encode(format, channel, value.into())) << channel.offset;
        }
    }
    texel.copy_from_slice(&all.to_le_bytes()[..texel.len()]);
}
