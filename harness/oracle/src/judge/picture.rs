//! What a draw left in an attachment, beside what it may leave.

use super::{JudgeOptions, Oracle, oracle::read_stages};
use crate::{
    case::{Case, bits_at},
    verdict::{Judgement, Symptom},
};
use assay_ir::{Channel, FloatFormat, Image, Numeric, TexelFormat};
use assay_reference::{Memory, decode_float};

/// The attachment in which a draw went wrong.
pub struct Picture {
    pub image: Image,
    /// The texels of one legal draw.
    pub expected: Vec<u8>,
    pub actual: Vec<u8>,
    /// By pixel: whether it holds what no legal draw leaves.
    pub is_wrong: Vec<bool>,
}

impl Picture {
    /// `None` unless the judgement has a wrong value in an attachment.
    pub fn of(case: &Case, judgement: &Judgement, options: &JudgeOptions) -> Option<Self> {
        let failed = judgement.failed_dispatch.as_ref()?;
        let run = case.steps.get(failed.step)?.as_run()?;
        let examples = judgement.failures.iter().flat_map(|failure| match &failure.symptom {
            Symptom::WrongValues(values) => &values.examples[..],
            _ => &[],
        });
        let image = *examples.clone().find_map(|wrong| run.attachment(wrong.buffer))?;
        let modules = read_stages(case, run).ok()?;
        let modules = Vec::from_iter(&modules);
        let oracle = Oracle::of_stages(&modules, run, &failed.rules, options.fuel);
        let allowed = oracle.foresee(Memory::new(&failed.before)).ok()?.memory;
        let (expected, actual) = (allowed.bytes(image.buffer), &failed.after.buffers[image.buffer]);
        let (element, size) = (image.format.element(), image.format.bytes());
        let is_wrong = |offset| {
            let value = allowed.load(image.buffer, offset, element);
            bits_at(actual, offset, element).is_some_and(|bits| !value.admits(element, bits))
                && !may_be_respelled(&image, expected, offset)
        };
        let pixels = (0..image.bytes()).step_by(size);
        let mut is_wrong =
            Vec::from_iter(pixels.map(|at| (at..at + size).step_by(element.bytes()).any(is_wrong)));
        // A tool's output may store poison whose bits happen to be right.
        for wrong in examples.filter(|wrong| wrong.buffer == image.buffer) {
            is_wrong.get_mut(wrong.offset / size).into_iter().for_each(|pixel| *pixel = true);
        }
        let texels = |bytes: &[u8]| bytes[..image.bytes()].to_vec();
        Some(Self { image, expected: texels(expected), actual: texels(actual), is_wrong })
    }
}

/// The number that a channel of a texel stands for, with no sRGB curve. An integer stays as it is.
pub fn channel_value(format: TexelFormat, channel: Channel, texel: &[u8]) -> f64 {
    let whole = texel.iter().rfold(0u128, |bits, &byte| bits << 8 | u128::from(byte));
    let spare = u64::BITS - channel.bits;
    let high = ((whole >> channel.offset) as u64) << spare;
    let (unsigned, signed, most) = (high >> spare, high as i64 >> spare, u64::MAX >> spare);
    match format.numeric() {
        Numeric::Uint => unsigned as f64,
        Numeric::Sint => signed as f64,
        Numeric::Snorm => signed as f64 / (most >> 1) as f64,
        Numeric::Sfloat if channel.bits == 32 => decode_float(FloatFormat::F32, unsigned),
        Numeric::Sfloat => decode_float(FloatFormat::F16, unsigned),
        Numeric::Ufloat => decode_float(FloatFormat::F16, unsigned << (15 - channel.bits)),
        _ => unsigned as f64 / most as f64,
    }
}

/// Whether the texel at this byte has a NaN, a subnormal or the second code of -1. A device may convert
/// a texel that it loads and stores, though nothing covers it (Vulkan, "Render Pass Load Operations").
pub(super) fn may_be_respelled(image: &Image, bytes: &[u8], offset: usize) -> bool {
    let format = image.format;
    let texel = bytes.chunks_exact(format.bytes()).nth(offset / format.bytes());
    let is_odd = |&channel: &Channel, texel| {
        let value = channel_value(format, channel, texel);
        let least_normal = 2f64.powi(if channel.bits == 32 { -126 } else { -14 });
        match format.numeric() {
            Numeric::Snorm => value < -1.0,
            Numeric::Sfloat | Numeric::Ufloat => {
                value.is_nan() || value != 0.0 && value.abs() < least_normal
            }
            _ => false,
        }
    };
    offset < image.bytes()
        && texel.is_some_and(|texel| format.channels().iter().any(|it| is_odd(it, texel)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use assay_ir::ImageDim;

    #[test]
    fn only_a_texel_with_two_spellings_may_change_uncovered() {
        let may_change = |format: &str, bytes: &[u8]| {
            let image = Image::new(0, format.parse().unwrap(), ImageDim::D2, [2, 1, 1]);
            [0, bytes.len() - 1].map(|offset| may_be_respelled(&image, bytes, offset))
        };
        assert_eq!(may_change("R8_SNORM", &[0x80, 0x81]), [true, false]);
        assert_eq!(may_change("R8_UNORM", &[0x80, 0x81]), [false, false]);
        assert_eq!(may_change("R16_SFLOAT", &[0x01, 0x7c, 0x00, 0x7c]), [true, false]);
        assert_eq!(may_change("R16_SFLOAT", &[0x00, 0x04, 0xff, 0x03]), [false, true]);
    }
}
