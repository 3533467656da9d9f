//! Soft floats. Every value of every format is held in an `f64`, which holds them all exactly.

use super::real::Real;
use assay_ir::{FloatFormat, spirv::FPRoundingMode};
use std::cmp::Ordering;

/// An IEEE 754 rounding direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Rounding {
    #[default]
    NearestEven,
    TowardZero,
    Up,
    Down,
}

impl Rounding {
    pub const ALL: [Self; 4] = [Self::NearestEven, Self::TowardZero, Self::Up, Self::Down];

    /// As OpenCL's suffixes spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::NearestEven => "rte",
            Self::TowardZero => "rtz",
            Self::Up => "rtp",
            Self::Down => "rtn",
        }
    }

    pub(super) fn to_whole(self, value: f64) -> f64 {
        match self {
            Self::NearestEven => value.round_ties_even(),
            Self::TowardZero => value.trunc(),
            Self::Up => value.ceil(),
            Self::Down => value.floor(),
        }
    }
}

impl From<FPRoundingMode> for Rounding {
    fn from(mode: FPRoundingMode) -> Self {
        match mode {
            FPRoundingMode::RTE => Self::NearestEven,
            FPRoundingMode::RTZ => Self::TowardZero,
            FPRoundingMode::RTP => Self::Up,
            FPRoundingMode::RTN => Self::Down,
        }
    }
}

/// The numbers that results are rounded to.
#[derive(Debug, PartialEq)]
pub(super) struct Grid {
    pub fraction_bits: u32,
    pub min_exponent: i32,
    /// The least subnormal.
    pub tiny: f64,
    pub min_normal: f64,
    pub largest: f64,
    /// The gap above 1.
    pub epsilon: f64,
}

static GRIDS: [Grid; 6] = [
    Grid::new(3, -6, 448.0),
    Grid::new(2, -14, 57344.0),
    Grid::new(7, -126, f32::from_bits(0x7f7f_0000) as f64),
    Grid::new(10, -14, 65504.0),
    Grid::new(23, -126, f32::MAX as f64),
    Grid::new(52, -1022, f64::MAX),
];

/// The range of f64 at the precision of f32, which is all that Vulkan asks of f64 arithmetic.
pub(super) static COARSE_F64: Grid = Grid::new(23, -1022, f64::from_bits(0x7fef_ffff_e000_0000));

/// The least that `RelaxedPrecision` gives: the steps of f16, but only up to 2^14 (SPIR-V 2.14).
pub(super) static RELAXED: Grid = Grid::new(10, -14, 16376.0);

impl Grid {
    const fn new(fraction_bits: u32, min_exponent: i32, largest: f64) -> Self {
        Self {
            fraction_bits,
            min_exponent,
            tiny: power_of_two(min_exponent - fraction_bits as i32),
            min_normal: power_of_two(min_exponent),
            largest,
            epsilon: power_of_two(-(fraction_bits as i32)),
        }
    }

    #[inline]
    pub fn of(format: FloatFormat) -> &'static Self {
        &GRIDS[format as usize]
    }

    /// Rounds as IEEE 754 does, overflow to infinity included.
    #[inline(always)]
    pub fn round(&self, real: Real, mode: Rounding) -> f64 {
        let size = real.value.abs();
        let dropped = 52 - self.fraction_bits;
        let (bits, mask) = (real.value.to_bits(), (1 << dropped) - 1);
        // Only on a number of the grid, or halfway between two, does the tail tip the scale.
        let needs_tail = real.tail.is_ne() & (bits & (mask >> 1) == 0);
        if needs_tail || dropped == 0 || !(size >= self.min_normal && size <= self.largest) {
            return self.round_anywhere(real, mode);
        }
        let negative = ((bits as i64) >> 63) as u64;
        let bias = match mode {
            Rounding::NearestEven => (mask >> 1) + ((bits >> dropped) & 1),
            Rounding::TowardZero => 0,
            Rounding::Up => mask & !negative,
            Rounding::Down => mask & negative,
        };
        f64::from_bits((bits + bias) & !mask)
    }

    fn round_anywhere(&self, Real { value, tail }: Real, mode: Rounding) -> f64 {
        let nearest = mode == Rounding::NearestEven;
        let is_special = !value.is_finite() || value == 0.0;
        if is_special && tail.is_eq() || nearest && self.fraction_bits == 52 || value.is_nan() {
            return value;
        }
        let negative = value.is_sign_negative();
        let away = mode == if negative { Rounding::Down } else { Rounding::Up };
        // The real magnitude is `below`, or lies between that and the next f64.
        let inward = if negative { Ordering::Greater } else { Ordering::Less };
        let below = value.abs().to_bits().saturating_sub(u64::from(tail == inward));
        let sticky = tail.is_ne();
        let size = f64::from_bits(below);
        let rounded = if size < self.tiny {
            let half = self.tiny / 2.0;
            let up = away || nearest && (size > half || size == half && sticky);
            if up { self.tiny } else { 0.0 }
        } else {
            let lost_to_underflow = (self.min_exponent - exponent(size)).max(0) as u32;
            let dropped = 52 - self.fraction_bits + lost_to_underflow;
            let unit = 1u64 << dropped;
            let rest = below & (unit - 1);
            let odd = (below | 1 << 52) & unit != 0;
            let past_half = rest * 2 > unit || rest * 2 == unit && (sticky || odd);
            let up = if nearest { past_half } else { away && (rest != 0 || sticky) };
            f64::from_bits(below - rest + if up { unit } else { 0 })
        };
        let overflow = if nearest || away { f64::INFINITY } else { self.largest };
        if rounded > self.largest { overflow } else { rounded }.copysign(value)
    }

    /// The gap between the numbers that enclose `real`; at a power of two, the gap below.
    pub fn ulp(&self, real: Real) -> f64 {
        let size = real.value.abs().min(self.largest);
        let outward = if real.value < 0.0 { Ordering::Less } else { Ordering::Greater };
        let size = if real.tail == outward || size == 0.0 { size } else { size.next_down() };
        power_of_two(exponent(size).max(self.min_exponent) - self.fraction_bits as i32)
    }

    pub fn above(&self, value: f64) -> f64 {
        self.round(Real::exact(value.next_up()), Rounding::Up)
    }

    pub fn below(&self, value: f64) -> f64 {
        self.round(Real::exact(value.next_down()), Rounding::Down)
    }

    #[inline]
    pub fn is_subnormal(&self, value: f64) -> bool {
        value != 0.0 && value.abs() < self.min_normal
    }
}

/// For exponents from -1074 to 1023.
#[inline]
pub(super) const fn power_of_two(exponent: i32) -> f64 {
    if exponent < -1022 {
        f64::from_bits(1 << (exponent + 1074))
    } else {
        f64::from_bits(((exponent + 1023) as u64) << 52)
    }
}

/// The exponent as an f64 encodes it, so never below -1022.
#[inline]
pub(super) fn exponent(value: f64) -> i32 {
    ((value.to_bits() >> 52 & 0x7ff) as i32).max(1) - 1023
}

/// The bits of the greatest magnitude that is not NaN.
#[inline]
pub(super) fn last_number(format: FloatFormat) -> u64 {
    match format {
        FloatFormat::E4M3 => 0x7e,
        _ => ((1 << format.exponent_bits()) - 1) << format.fraction_bits(),
    }
}

#[inline]
pub(super) fn sign_bit(format: FloatFormat) -> u64 {
    1 << (format.bits() - 1)
}

/// The bits of the first quiet NaN.
pub(super) fn quiet_nan(format: FloatFormat) -> u64 {
    match format {
        FloatFormat::E4M3 => 0x7f,
        _ => last_number(format) | 1 << (format.fraction_bits() - 1),
    }
}

/// The number that the bits stand for. A NaN loses its payload.
#[inline]
pub fn decode_float(format: FloatFormat, bits: u64) -> f64 {
    match format {
        FloatFormat::F32 => f32::from_bits(bits as u32).into(),
        FloatFormat::F64 => f64::from_bits(bits),
        _ => decode_narrow(format, bits),
    }
}

fn decode_narrow(format: FloatFormat, bits: u64) -> f64 {
    let (grid, magnitude) = (Grid::of(format), bits & (sign_bit(format) - 1));
    let size = if magnitude > last_number(format) {
        f64::NAN
    } else if magnitude == last_number(format) && format != FloatFormat::E4M3 {
        f64::INFINITY
    } else if magnitude >> grid.fraction_bits == 0 {
        magnitude as f64 * grid.tiny
    } else {
        f64::from_bits((magnitude << (52 - grid.fraction_bits)) + exponent_gap(grid))
    };
    if bits & sign_bit(format) == 0 { size } else { -size }
}

/// The bits of the nearest value of the format, ties to even. e4m3 has NaN in place of infinity.
pub fn encode_float(format: FloatFormat, value: f64) -> u64 {
    encode(format, Grid::of(format).round(Real::exact(value), Rounding::NearestEven))
}

/// Encodes a value that needs no rounding.
#[inline]
pub(super) fn encode(format: FloatFormat, value: f64) -> u64 {
    match format {
        _ if value.is_nan() => quiet_nan(format),
        FloatFormat::F32 => (value as f32).to_bits().into(),
        FloatFormat::F64 => value.to_bits(),
        _ => encode_narrow(format, value),
    }
}

fn encode_narrow(format: FloatFormat, value: f64) -> u64 {
    let (grid, size) = (Grid::of(format), value.abs());
    let magnitude = if size > grid.largest {
        last_number(format) + u64::from(format == FloatFormat::E4M3)
    } else if size < grid.min_normal {
        (size / grid.tiny) as u64
    } else {
        (size.to_bits() - exponent_gap(grid)) >> (52 - grid.fraction_bits)
    };
    magnitude | if value.is_sign_negative() { sign_bit(format) } else { 0 }
}

/// The difference between the exponent biases of f64 and of the format, in f64's exponent field.
fn exponent_gap(grid: &Grid) -> u64 {
    ((1022 + grid.min_exponent) as u64) << 52
}
