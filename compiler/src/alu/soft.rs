//! Floats of every format in software, for the roundings that the host does not do.

use assay_ir::{FloatFormat, spirv::FPRoundingMode as Rounding};

/// Where the fields of a format lie.
pub trait Encoding: Copy {
    fn sign_bit(self) -> u64;
    /// The bits of the largest finite value.
    fn largest(self) -> u64;
    fn smallest_normal(self) -> u64;
    fn quiet_nan(self) -> u64;
    fn bias(self) -> i32;

    /// In e4m3, which has no infinity, this is the NaN that stands in for it.
    fn infinity(self) -> u64 {
        self.largest() + 1
    }

    fn magnitude(self, bits: u64) -> u64 {
        bits & (self.sign_bit() - 1)
    }
}

impl Encoding for FloatFormat {
    fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    fn largest(self) -> u64 {
        match self {
            Self::E4M3 => 0x7e,
            _ => self.sign_bit() - self.smallest_normal() - 1,
        }
    }

    fn smallest_normal(self) -> u64 {
        1 << self.fraction_bits()
    }

    fn quiet_nan(self) -> u64 {
        self.infinity() | self.smallest_normal() >> 1
    }

    fn bias(self) -> i32 {
        (1 << (self.exponent_bits() - 1)) - 1
    }
}

/// The finite number `±significand * 2^exponent`.
#[derive(Clone, Copy)]
pub struct Exact {
    pub negative: bool,
    pub significand: u128,
    pub exponent: i32,
}

impl Exact {
    pub fn of(x: f64) -> Self {
        Self::decode(FloatFormat::F64, x.to_bits())
    }

    fn decode(format: FloatFormat, bits: u64) -> Self {
        let field = format.magnitude(bits) >> format.fraction_bits();
        let fraction = bits & (format.smallest_normal() - 1);
        let hidden = if field == 0 { 0 } else { format.smallest_normal() };
        Self {
            negative: bits & format.sign_bit() != 0,
            significand: u128::from(hidden | fraction),
            exponent: field.max(1) as i32 - format.bias() - format.fraction_bits() as i32,
        }
    }

    pub fn round(self, format: FloatFormat, rounding: Rounding) -> u64 {
        let sign = if self.negative { format.sign_bit() } else { 0 };
        let Some(top) = self.significand.checked_ilog2() else { return sign };
        let lowest_binade = 1 - format.bias();
        let binade = (top as i32 + self.exponent).max(lowest_binade);
        let (kept, half, sticky) = self.split_at(binade - format.fraction_bits() as i32);
        let outwards = match rounding {
            Rounding::RTE | Rounding::RTZ => false,
            Rounding::RTP => !self.negative,
            Rounding::RTN => self.negative,
        };
        let nearest = rounding == Rounding::RTE;
        let carry =
            if nearest { half && (sticky || kept & 1 == 1) } else { outwards && (half || sticky) };
        // The hidden bit of `kept`, and any carry out of it, count up the exponent field.
        let field = (binade - lowest_binade) as u128;
        let magnitude = (field << format.fraction_bits()) + kept + u128::from(carry);
        let ceiling = if nearest || outwards { format.infinity() } else { format.largest() };
        sign | magnitude.min(ceiling.into()) as u64
    }

    /// The multiples of `2^exponent`, the bit below them, and whether any lower bit is set.
    fn split_at(self, exponent: i32) -> (u128, bool, bool) {
        match exponent - self.exponent {
            shift @ ..=0 => (self.significand << -shift, false, false),
            shift @ 1..128 => (
                self.significand >> shift,
                self.significand >> (shift - 1) & 1 == 1,
                self.significand & ((1 << (shift - 1)) - 1) != 0,
            ),
            _ => (0, false, true),
        }
    }

    /// The same number with its top bit at 125, which leaves room for a carry.
    fn aligned(self) -> Self {
        let shift = self.significand.leading_zeros() - 2;
        Self {
            significand: self.significand << shift,
            exponent: self.exponent - shift as i32,
            ..self
        }
    }

    /// The sum of two numbers that are not zero. Bits too low to keep leave a sticky one.
    fn plus(self, other: Self) -> Self {
        let (a, b) = (self.aligned(), other.aligned());
        let a_is_larger = (a.exponent, a.significand) >= (b.exponent, b.significand);
        let (large, small) = if a_is_larger { (a, b) } else { (b, a) };
        let (kept, half, sticky) = small.split_at(large.exponent);
        let addend = kept | u128::from(half || sticky);
        let significand = match large.negative == small.negative {
            true => large.significand + addend,
            false => large.significand - addend,
        };
        Self { negative: large.negative && significand != 0, significand, ..large }
    }
}

/// Every format fits in an f64. NaNs lose their payload.
pub fn widen(format: FloatFormat, bits: u64) -> f64 {
    match format {
        FloatFormat::F64 => f64::from_bits(bits),
        FloatFormat::F32 => f32::from_bits(bits as u32).into(),
        _ if is_nan(format, bits) => f64::NAN,
        _ => {
            let exact = Exact::decode(format, bits);
            let magnitude = match format.magnitude(bits) > format.largest() {
                true => f64::INFINITY,
                false => libm::scalbn(exact.significand as u32 as f64, exact.exponent),
            };
            if exact.negative { -magnitude } else { magnitude }
        }
    }
}

/// Any NaN comes out quiet.
pub fn narrow(x: f64, format: FloatFormat, rounding: Rounding) -> u64 {
    if x.is_nan() {
        format.quiet_nan()
    } else if x.is_infinite() {
        format.infinity() | if x < 0.0 { format.sign_bit() } else { 0 }
    } else {
        Exact::of(x).round(format, rounding)
    }
}

pub fn is_nan(format: FloatFormat, bits: u64) -> bool {
    match format {
        FloatFormat::E4M3 => format.magnitude(bits) > format.largest(),
        _ => format.magnitude(bits) > format.infinity(),
    }
}

pub fn is_signalling(format: FloatFormat, bits: u64) -> bool {
    is_nan(format, bits) && format.magnitude(bits) < format.quiet_nan()
}

/// `a * b + c` with one rounding, which is to nearest or toward zero.
pub fn fused_multiply_add([a, b, c]: [f64; 3], format: FloatFormat, rounding: Rounding) -> u64 {
    if a == 0.0 || b == 0.0 || !(a.is_finite() && b.is_finite() && c.is_finite()) {
        return narrow(libm::fma(a, b, c), format, rounding);
    }
    let (a, b) = (Exact::of(a), Exact::of(b));
    let product = Exact {
        negative: a.negative != b.negative,
        significand: a.significand * b.significand,
        exponent: a.exponent + b.exponent,
    };
    let sum = if c == 0.0 { product } else { product.plus(Exact::of(c)) };
    sum.round(format, rounding)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;
    use FloatFormat::*;

    /// Doubles with few significant bits and nearby exponents, so that ties and cancellation are common.
    fn awkward(random: &mut Random) -> f64 {
        let significand = (random.bits() as i64) >> random.below(64);
        let spread = [4, 160, 1100][random.below(3)];
        libm::scalbn(significand as f64, random.below(2 * spread) as i32 - spread as i32)
    }

    #[test]
    fn nearest_even_agrees_with_the_host() {
        let mut random = Random::new(1);
        for _ in 0..200_000 {
            let operands = [(); 3].map(|()| awkward(&mut random));
            let [a, b, c] = operands;
            assert_eq!(narrow(a, F32, Rounding::RTE), u64::from((a as f32).to_bits()), "{a:e}");
            let fused = f64::from_bits(fused_multiply_add(operands, F64, Rounding::RTE));
            let host = a.mul_add(b, c);
            assert!(fused.to_bits() == host.to_bits() || host.is_nan(), "{operands:?}");
        }
    }

    #[test]
    fn every_small_float_survives_widening() {
        for format in [E4M3, E5M2, Bf16, F16] {
            for bits in (0..1 << format.bits()).filter(|&bits| !is_nan(format, bits)) {
                assert_eq!(narrow(widen(format, bits), format, Rounding::RTZ), bits);
            }
        }
        assert_eq!(
            [widen(E4M3, 0x7e), widen(E5M2, 0x7b), widen(F16, 0x7bff)],
            [448., 57344., 65504.]
        );
    }

    #[test]
    fn overflow_follows_the_rounding_mode() {
        let modes = [Rounding::RTE, Rounding::RTZ, Rounding::RTP, Rounding::RTN];
        assert_eq!(modes.map(|mode| narrow(1e6, F16, mode)), [0x7c00, 0x7bff, 0x7c00, 0x7bff]);
        assert_eq!(modes.map(|mode| narrow(-1e6, F16, mode)), [0xfc00, 0xfbff, 0xfbff, 0xfc00]);
    }

    #[test]
    fn a_tiny_subtrahend_still_rounds_toward_zero() {
        let bits = fused_multiply_add([1.0, 1.0, -1e-300], F32, Rounding::RTZ);
        assert_eq!(bits, 0x3f7f_ffff);
    }
}
