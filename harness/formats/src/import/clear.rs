//! Clears. A case has no step for one: it is what a buffer starts with, or a copy.

use super::{script::Script, unsupported};
use assay_ir::{Channel, FloatFormat, Image, Numeric, TexelFormat};
use assay_oracle::case::{Step, stored_number};
use assay_reference::encode_float;

/// The first `length` bytes of a buffer repeat one texel.
#[derive(PartialEq)]
pub(super) struct Fill {
    texel: Vec<u8>,
    length: usize,
}

impl Script {
    pub fn clear(&mut self, image: Image, colour: [f32; 4]) -> anyhow::Result<()> {
        let (to, fill) =
            (image.buffer, Fill { texel: texel(image.format, colour), length: image.bytes() });
        if !self.is_used(to) {
            self.fills.retain(|(buffer, earlier)| *buffer != to || earlier.length > fill.length);
            self.fills.push((to, fill));
            return Ok(());
        }
        if fill.length != self.size(to) {
            return Err(unsupported("clearing one level of an image that is in use"));
        }
        let from = match self.clear_sources.iter().find(|(_, earlier)| *earlier == fill) {
            Some(&(from, _)) => from,
            None => {
                let from = self.add_own_buffer("clear", self.case.buffers[to].element);
                self.grow(from, fill.length)?;
                self.clear_sources.push((from, fill));
                from
            }
        };
        self.step(Step::Copy { from, to })
    }

    /// Left to the end, so that a script that is past a limit is refused before it costs anything.
    pub fn write_clears(&mut self) {
        for (buffer, Fill { texel, length }) in
            self.fills.drain(..).chain(self.clear_sources.drain(..))
        {
            let places = self.case.buffers[buffer].bytes.chunks_exact_mut(texel.len());
            places.take(length / texel.len()).for_each(|place| place.copy_from_slice(&texel));
        }
    }
}

/// Vulkan, "Clear Values". Both programs give floats, whatever the format, so an integer format
/// takes the low bits of each float.
fn texel(format: TexelFormat, colour: [f32; 4]) -> Vec<u8> {
    let bits = |channel: &Channel| {
        let (given, width) = (colour[channel.component], channel.bits);
        let value = f64::from(given);
        let rounded =
            |least| stored_number(format, channel, value.clamp(least, 1.0)).round() as i64;
        match format.numeric() {
            Numeric::Unorm | Numeric::Srgb => rounded(0.0) as u64,
            Numeric::Snorm => rounded(-1.0) as u64,
            Numeric::Sfloat if width == 16 => encode_float(FloatFormat::F16, value),
            Numeric::Ufloat => encode_float(FloatFormat::F16, value.max(0.0)) >> (15 - width),
            Numeric::Sfloat | Numeric::Uint | Numeric::Sint => given.to_bits().into(),
        }
    };
    let placed = format
        .channels()
        .iter()
        .map(|channel| (u128::from(bits(channel)) & ((1 << channel.bits) - 1)) << channel.offset);
    placed.sum::<u128>().to_le_bytes()[..format.bytes()].to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clear_is_converted_to_the_format() {
        let of = |name: &str, colour| texel(name.parse().unwrap(), colour);
        assert_eq!(of("B8G8R8A8_UNORM", [1.4, 0.2, -1.0, 0.6]), [0, 51, 255, 153]);
        assert_eq!(of("R8G8_SNORM", [-1.0, 1.0, 0.0, 0.0]), [0x81, 0x7f]);
        // Linear 0.5 is 0.7354 in sRGB, and alpha stays linear.
        assert_eq!(of("R8G8B8A8_SRGB", [0.5, 0.0, 1.0, 0.2]), [188, 0, 255, 51]);
        // 1.0 has the exponent 15 and no fraction.
        let ones: u32 = 15 << 6 | 15 << (11 + 6) | 15 << (22 + 5);
        assert_eq!(of("B10G11R11_UFLOAT_PACK32", [1.0; 4]), ones.to_le_bytes());
        assert_eq!(of("X8_D24_UNORM_PACK32", [1.0; 4]), [255, 255, 255, 0]);
    }
}
