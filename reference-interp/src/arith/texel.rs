//! From the bits of a texel to what a shader reads, and back (Vulkan, "Image Reads", "Image Writes"
//! and "Fixed-Point Data Conversions"), and the weighted sums of filtering.

use super::{
    Scalar,
    floats::{Floats, NAN, Ranges, ZEROS},
    format::{Grid, Rounding, decode_float, encode, encode_float, power_of_two},
    history::History,
    integer::widened,
    real::Real,
    scalar::mask,
};
use assay_ir::{
    Channel,
    FloatFormat::{self, F16, F32},
    Numeric, ScalarType, TexelFormat,
};
use smallvec::{SmallVec, smallvec};

/// Assumed: reading a fixed-point channel is off by a quarter of a step at most, or by this.
const FINEST_READ: f64 = power_of_two(-16);
/// Assumed: to a filter, a step of a float format is this share of the largest texel.
const FLOAT_STEP: f64 = power_of_two(-10);

/// The finite numbers that a float may be, and the one that it is in the concrete run.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub lo: f64,
    pub hi: f64,
    pub at: f64,
}

impl Interval {
    pub fn point(at: f64) -> Self {
        Self { lo: at, hi: at, at }
    }

    /// `None` if the value is unchecked, or may be infinite or NaN.
    pub fn of(value: Scalar, format: FloatFormat) -> Option<Self> {
        let set = value.floats(format).0;
        let (lo, hi) = set.hull();
        (!value.is_unbounded() && set.is_finite()).then(|| Self {
            lo,
            hi,
            at: decode_float(format, value.bits),
        })
    }

    /// Through a function that never falls.
    pub fn map(self, function: impl Fn(f64) -> f64) -> Self {
        Self { lo: function(self.lo), hi: function(self.hi), at: function(self.at) }
    }

    pub fn widened(self, by: f64) -> Self {
        Self { lo: self.lo - by, hi: self.hi + by, ..self }
    }

    pub fn negated(self) -> Self {
        Self { lo: -self.hi, hi: -self.lo, at: -self.at }
    }

    /// The greatest magnitude.
    pub fn size(self) -> f64 {
        self.hi.max(-self.lo)
    }

    /// Every float of the format from the one below to the one above. Subnormals may be flushed,
    /// and a zero may have either sign.
    pub fn to_scalar(self, format: FloatFormat) -> Scalar {
        let grid = Grid::of(format);
        let round = |value, direction| grid.round(Real::exact(value), direction);
        let mut set = Floats::between(round(self.lo, Rounding::Down), round(self.hi, Rounding::Up));
        if set.has(ZEROS) || set.has_subnormals(grid) {
            set.extras |= ZEROS;
        }
        let concrete = set.nearest(round(self.at, Rounding::NearestEven));
        Scalar::of_floats(encode(format, concrete), format, set, History::NONE)
    }
}

/// One channel of a format.
#[derive(Clone, Copy)]
pub struct ChannelRule {
    numeric: Numeric,
    bits: u32,
}

impl ChannelRule {
    pub fn new(format: TexelFormat, channel: Channel) -> Self {
        let numeric = match format.numeric() {
            Numeric::Srgb if channel.component == 3 => Numeric::Unorm,
            numeric => numeric,
        };
        Self { numeric, bits: channel.bits }
    }

    fn is_signed(self) -> bool {
        matches!(self.numeric, Numeric::Sint | Numeric::Snorm)
    }

    /// The code of 1.0 in a fixed-point channel.
    fn scale(self) -> f64 {
        (mask(self.bits) >> u32::from(self.is_signed())) as f64
    }

    fn least(self) -> f64 {
        if self.is_signed() { -1.0 } else { 0.0 }
    }

    /// How far an unsigned float's bits are from being those of a half.
    fn half_shift(self) -> u32 {
        15 - self.bits
    }

    /// The bits that stand for 1.
    pub fn one(self) -> u64 {
        match self.numeric {
            Numeric::Uint | Numeric::Sint => 1,
            Numeric::Unorm | Numeric::Snorm | Numeric::Srgb => self.scale() as u64,
            Numeric::Sfloat => encode_float(if self.bits == 16 { F16 } else { F32 }, 1.0),
            Numeric::Ufloat => encode_float(F16, 1.0) >> self.half_shift(),
        }
    }

    /// What a shader reads where the channel holds these bits.
    pub fn decode(self, raw: Scalar) -> Scalar {
        let signed = |bits| widened(bits, self.bits, self.is_signed());
        let value = match self.numeric {
            Numeric::Uint | Numeric::Sint if self.bits >= 32 => raw,
            Numeric::Uint | Numeric::Sint => {
                let (least, greatest) = self.codes(raw, self.bits);
                of_codes(signed(raw.bits), least, greatest, 32)
            }
            Numeric::Unorm | Numeric::Snorm => {
                let (least, greatest) = self.codes(raw, self.bits);
                let [lo, hi, at] = [least, greatest, signed(raw.bits)].map(|code| code as f64);
                let real = Interval { lo, hi, at }.map(|code| code / self.scale());
                let error = (self.step(0.0) / 4.0).max(FINEST_READ);
                let error = if real.size() == 0.0 { 0.0 } else { error };
                real.widened(error).map(|value| value.clamp(self.least(), 1.0)).to_scalar(F32)
            }
            Numeric::Srgb => {
                Scalar::any(encode_float(F32, srgb_to_linear(raw.bits as f64 / self.scale())))
            }
            Numeric::Sfloat if self.bits == 32 => widen(raw, F32),
            Numeric::Sfloat => widen(raw, F16),
            Numeric::Ufloat => widen(Scalar::exact(raw.bits << self.half_shift()), F16),
        };
        let is_lost = raw.is_unbounded() || self.numeric == Numeric::Ufloat && !raw.is_exact();
        if is_lost { raw.unbounded_like(value.bits) } else { value }
    }

    /// What the channel may hold once a shader has written this.
    pub fn encode(self, value: Scalar) -> Scalar {
        let concrete = decode_float(F32, value.bits);
        let (bits, stored) = match self.numeric {
            Numeric::Uint | Numeric::Sint if self.bits >= 32 => return value,
            Numeric::Sfloat if self.bits == 32 => return widen(value, F32),
            Numeric::Uint | Numeric::Sint => {
                // What becomes of an integer that does not fit is not said. Most devices clamp it.
                let ((least, greatest), most) = (self.codes(value, 32), self.scale() as i128);
                let lowest = if self.is_signed() { -most - 1 } else { 0 };
                let fits = greatest <= most && least >= lowest;
                let code = widened(value.bits, 32, self.is_signed()).clamp(lowest, most);
                (code as u64, fits.then(|| of_codes(code, least, greatest, self.bits)))
            }
            Numeric::Unorm | Numeric::Snorm => {
                let scaled = |real: f64| real.clamp(self.least(), 1.0) * self.scale();
                let code = scaled(concrete).round_ties_even() as i128;
                let stored = Interval::of(value, F32).map(|real| {
                    let (least, greatest) = (scaled(real.lo).floor(), scaled(real.hi).ceil());
                    of_codes(code, least as i128, greatest as i128, self.bits)
                });
                (code as u64, stored)
            }
            Numeric::Srgb => {
                ((linear_to_srgb(concrete.clamp(0.0, 1.0)) * self.scale()).round() as u64, None)
            }
            Numeric::Sfloat => {
                let stored = Interval::of(value, F32).map(|real| real.to_scalar(F16));
                (encode_float(F16, concrete), stored)
            }
            Numeric::Ufloat => {
                let stored = Interval::of(value, F32).map(|real| self.unsigned_float(real));
                (encode_float(F16, concrete.max(0.0)) >> self.half_shift(), stored)
            }
        };
        let lost = value.unbounded_like(bits & mask(self.bits));
        stored.filter(|_| !value.is_unbounded()).unwrap_or(lost)
    }

    /// Such floats are in the order of their bits. A negative number becomes 0.
    fn unsigned_float(self, real: Interval) -> Scalar {
        let (grid, unit) = (Grid::of(F16), 1 << self.half_shift());
        let half = |value: f64, direction| {
            encode(F16, grid.round(Real::exact(value.max(0.0)), direction).abs())
        };
        let least =
            if real.lo < grid.min_normal { 0 } else { half(real.lo, Rounding::Down) / unit };
        let greatest = half(real.hi, Rounding::Up).div_ceil(unit);
        let concrete = half(real.at, Rounding::Down) / unit;
        Scalar::covering(concrete, self.bits, smallvec![least..=greatest])
    }

    /// The least and the greatest integer that a value of this width may be.
    fn codes(self, value: Scalar, width: u32) -> (i128, i128) {
        let (sign, number) = (1 << (width - 1), |bits| widened(bits, width, self.is_signed()));
        let ends = value.ranges(width).into_iter().flat_map(|range| {
            let turn = [sign - 1, sign].map(|bits: u64| bits.clamp(*range.start(), *range.end()));
            [*range.start(), turn[0], turn[1], *range.end()].map(number)
        });
        ends.fold((i128::MAX, i128::MIN), |(least, most), end| (least.min(end), most.max(end)))
    }

    fn step(self, largest: f64) -> f64 {
        match self.numeric {
            Numeric::Sfloat => largest * FLOAT_STEP,
            Numeric::Ufloat => largest * FLOAT_STEP * f64::from(1 << self.half_shift()),
            _ => 1.0 / self.scale(),
        }
    }

    /// A sum of texels by their weights. Vulkan bounds no filter, so this many steps of the format are assumed.
    pub fn blend(self, terms: &[(f64, Scalar)], steps: u32) -> Scalar {
        let (mut sum, mut largest) = (Interval::point(0.0), 0f64);
        for &(weight, texel) in terms {
            let Some(term) = Interval::of(texel, F32) else {
                let concrete = terms.iter().map(|(weight, it)| weight * decode_float(F32, it.bits));
                return texel.unbounded_like(encode_float(F32, concrete.sum()));
            };
            largest = largest.max(term.size());
            sum.lo += weight * term.lo;
            sum.hi += weight * term.hi;
            sum.at += weight * term.at;
        }
        // A filter may work at the width of its format, whose subnormals it may flush.
        let flushed = match (self.numeric, self.bits) {
            _ if largest == 0.0 => 0.0,
            (Numeric::Sfloat, 32) => Grid::of(F32).min_normal,
            (Numeric::Sfloat | Numeric::Ufloat, _) => Grid::of(F16).min_normal,
            _ => 0.0,
        };
        sum.widened(f64::from(steps) * self.step(largest) + flushed).to_scalar(F32)
    }
}

/// Whether its channels share one word.
pub fn is_packed(format: TexelFormat) -> bool {
    format.element().bits() != format.channels()[0].bits
}

/// A texel from the bits of each channel, by its index. The components that it lacks are (0, 0, 0, 1).
pub fn decode(format: TexelFormat, bits: impl Fn(usize, ChannelRule) -> Scalar) -> [Scalar; 4] {
    let mut texel = [0, 1, 2, 3].map(|at| whole_component(format.component(), at == 3));
    for (index, &channel) in format.channels().iter().enumerate() {
        let rule = ChannelRule::new(format, channel);
        texel[channel.component] = rule.decode(bits(index, rule));
    }
    texel
}

/// A texel from the scalars that memory holds of it, by their index.
pub fn unpack(format: TexelFormat, element: impl Fn(usize) -> Scalar) -> [Scalar; 4] {
    decode(format, |index, _| {
        if !is_packed(format) {
            return element(index);
        }
        let (word, Channel { offset, bits, .. }) = (element(0), format.channels()[index]);
        let part = word.bits >> offset & mask(bits);
        let (least, greatest) = word.hull(ScalarType::U32);
        match word.is_exact() {
            true => Scalar::exact(part),
            // A depth has its word to itself.
            false if offset == 0 && greatest <= mask(bits) => {
                Scalar::covering(part, bits, smallvec![least..=greatest])
            }
            false => word.unbounded_like(part),
        }
    })
}

/// The scalars that memory holds of a texel. `components` has at least those of the format.
pub fn pack(format: TexelFormat, components: &[Scalar]) -> SmallVec<[Scalar; 4]> {
    let channels = format.channels().iter().map(|&channel| {
        (channel, ChannelRule::new(format, channel).encode(components[channel.component]))
    });
    match is_packed(format) {
        true => smallvec![pack_channels(channels)],
        false => channels.map(|(_, element)| element).collect(),
    }
}

/// An output of a fragment as a component of type `wanted`. It is poison if it is of another kind.
#[inline]
pub fn widened_to_32(value: Scalar, ty: ScalarType, wanted: ScalarType) -> Scalar {
    let numeric = match (ty, wanted) {
        _ if ty == wanted => return value,
        (ScalarType::Float(F16), ScalarType::F32) => Numeric::Sfloat,
        (ScalarType::Int { bits: 16, signed: true }, _) if wanted == ScalarType::signed(32) => {
            Numeric::Sint
        }
        (ScalarType::Int { bits: 16, signed: false }, ScalarType::U32) => Numeric::Uint,
        _ => return Scalar::poison(value.bits & mask(32)),
    };
    ChannelRule { numeric, bits: 16 }.decode(value)
}

/// The word of a packed texel. Its set is one range, so only the highest channel that is not exact is held closely.
fn pack_channels(channels: impl Iterator<Item = (Channel, Scalar)>) -> Scalar {
    let (mut bits, mut least, mut greatest, mut lost) = (0, 0, 0, None);
    for (Channel { offset, bits: width, .. }, value) in channels {
        let ranges = value.ranges(width);
        bits |= value.bits << offset;
        least |= ranges.iter().map(|range| *range.start()).min().unwrap_or(0) << offset;
        greatest |= ranges.iter().map(|range| *range.end()).max().unwrap_or(0) << offset;
        lost = lost.or(value.is_unbounded().then_some(value));
    }
    match lost {
        Some(lost) => lost.unbounded_like(bits),
        None => Scalar::covering(bits, 32, smallvec![least..=greatest]),
    }
}

/// 0 or 1, as a shader reads it for a component that the format lacks.
pub fn whole_component(ty: ScalarType, is_one: bool) -> Scalar {
    Scalar::exact(match ty {
        ScalarType::Float(format) if is_one => encode_float(format, 1.0),
        _ => is_one.into(),
    })
}

/// The integers from `least` to `greatest`, in two's complement at this width.
fn of_codes(concrete: i128, least: i128, greatest: i128, width: u32) -> Scalar {
    let bits = |code: i128| code as u64 & mask(width);
    let mut ranges = Ranges::new();
    ranges.extend((least < 0).then(|| bits(least)..=bits(greatest.min(-1))));
    ranges.extend((greatest >= 0).then(|| bits(least.max(0))..=bits(greatest)));
    Scalar::covering(bits(concrete), width, ranges)
}

/// The same number as an f32, unless it is subnormal and is flushed.
fn widen(value: Scalar, from: FloatFormat) -> Scalar {
    if value.is_unbounded() && from == F32 {
        return value;
    }
    let mut set = value.floats(from).0;
    if set.has_subnormals(Grid::of(from)) {
        set.extras |= ZEROS;
    }
    set.extras &= ZEROS | NAN;
    let bits = if from == F32 { value.bits } else { encode(F32, decode_float(from, value.bits)) };
    Scalar::of_floats(bits, F32, set, History::NONE)
}

/// Khronos Data Format Specification, "sRGB EOTF". Only the concrete run uses these two.
fn srgb_to_linear(value: f64) -> f64 {
    if value <= 0.04045 { value / 12.92 } else { libm::pow((value + 0.055) / 1.055, 2.4) }
}

fn linear_to_srgb(value: f64) -> f64 {
    if value <= 0.003_130_8 { value * 12.92 } else { 1.055 * libm::pow(value, 1.0 / 2.4) - 0.055 }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(name: &str) -> ChannelRule {
        let format: TexelFormat = name.parse().unwrap();
        ChannelRule::new(format, format.channels()[0])
    }

    fn float(value: f32) -> Scalar {
        Scalar::exact(value.to_bits().into())
    }

    fn stored(name: &str, value: Scalar) -> Option<Vec<u64>> {
        let rule = rule(name);
        let members = rule.encode(value).members(ScalarType::unsigned(rule.bits), 4)?;
        let mut members = members.to_vec();
        members.sort_unstable();
        Some(members)
    }

    #[test]
    fn a_store_gives_either_neighbour_and_a_whole_number_exactly() {
        // 0.5 is 127.5 of 255, and -63.5 of 127.
        assert_eq!(stored("R8_UNORM", float(0.5)), Some(vec![127, 128]));
        assert_eq!(stored("R8_SNORM", float(-0.5)), Some(vec![0xc0, 0xc1]));
        assert_eq!(stored("R8_UNORM", float(7.0)), Some(vec![255]));
        assert_eq!(stored("R8_SNORM", float(-7.0)), Some(vec![0x81]));
        assert_eq!(stored("R8_UNORM", float(f32::NAN)), None);
        // Between 1 and the half above it.
        assert_eq!(stored("R16_SFLOAT", float(1.0001)), Some(vec![0x3c00, 0x3c01]));
        assert_eq!(stored("R16_SFLOAT", float(1e6)), Some(vec![0x7bff, 0x7c00]));
        // Six bits of fraction under an exponent of 15.
        assert_eq!(
            stored("B10G11R11_UFLOAT_PACK32", float(1.001)),
            Some(vec![15 << 6, (15 << 6) + 1])
        );
        assert_eq!(stored("B10G11R11_UFLOAT_PACK32", float(-3.0)), Some(vec![0]));
    }

    #[test]
    fn an_integer_is_stored_if_it_fits_and_is_extended_by_its_sign() {
        assert_eq!(stored("R8_SINT", Scalar::exact(0xffff_ff80)), Some(vec![0x80]));
        assert_eq!(stored("R8_SINT", Scalar::exact(128)), None);
        assert_eq!(stored("R8_UINT", Scalar::exact(256)), None);
        assert_eq!(rule("R8_SINT").decode(Scalar::exact(0x80)), Scalar::exact(0xffff_ff80));
        assert_eq!(rule("R8_UINT").decode(Scalar::exact(0x80)), Scalar::exact(0x80));
    }

    #[test]
    fn a_fixed_point_channel_reads_within_a_quarter_of_a_step() {
        let admits = |name, code, value: f32| {
            rule(name).decode(Scalar::exact(code)).admits(ScalarType::F32, value.to_bits().into())
        };
        assert!(admits("R8_UNORM", 51, 51.24 / 255.0) && !admits("R8_UNORM", 51, 51.26 / 255.0));
        assert!(admits("R8_SNORM", 0x80, -1.0) && !admits("R8_SNORM", 0x80, -128.0 / 127.0));
    }
}
