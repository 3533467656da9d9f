//! Draws the bits of one input, leaning to the edges where compilers go wrong.

use super::{config::value as config, dice::Dice};
use assay_ir::{FloatFormat, ScalarType};
use assay_reference::encode_float as encode;

/// What the consumer of a value finds interesting, or can bear.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    Any,
    /// What algebraic rules look for: 0, 1, -1, powers of two and masks.
    Identity,
    Exactly(u64),
    /// An integer from 0 up to, and without, this bound.
    Below(u64),
    NonNegative,
    Fits24Bits {
        signed: bool,
    },
    /// A signed integer that scales a float of this format.
    Exponent(FloatFormat),
    /// Near the limits of an integer type of this width, or near a half.
    ToInteger(u32),
    /// Near a tie or a limit of this format.
    ToFloat(FloatFormat),
    /// A float in [-1, 1] or just outside, near a step of a normalized integer.
    Normalized,
    /// Mostly a float of everyday size, where functions have error bounds.
    Moderate,
    /// Mostly a zero, an infinity or a NaN.
    Special,
    /// A small whole number, whose sums and products are exact in any order.
    Whole,
    /// A small positive number that nearly every operation accepts.
    Tame,
}

#[derive(Clone, Copy, Debug)]
pub enum IntegerKind {
    Small,
    Limit,
    NearPowerOfTwo,
    Run,
    AnyLength,
    Raw,
}

#[derive(Clone, Copy, Debug)]
pub enum FloatKind {
    Zero,
    Infinity,
    Nan,
    Limit,
    Halves,
    NearPowerOfTwo,
    Everyday,
    Raw,
}

impl Domain {
    /// Whether values outside it would be undefined, and not just dull.
    pub fn is_binding(self) -> bool {
        matches!(self, Self::Exactly(_) | Self::Below(_) | Self::Fits24Bits { .. } | Self::Whole)
    }

    /// Whether bits that were not drawn from it may stand in for some that were.
    pub fn admits(self, bits: u64) -> bool {
        match self {
            Self::Below(bound) => bits < bound,
            _ => !self.is_binding(),
        }
    }

    pub fn draw(self, dice: &mut impl Dice, scalar: ScalarType) -> u64 {
        let bits = match (self, scalar) {
            (Self::Exactly(bits), _) => bits,
            (_, ScalarType::Bool) => dice.coin().into(),
            (_, ScalarType::Int { bits, .. }) => self.integer(dice, bits),
            (_, ScalarType::Float(format)) => self.float(dice, format),
        };
        bits & scalar.mask()
    }

    fn integer(self, dice: &mut impl Dice, width: u32) -> u64 {
        match self {
            Self::Identity => {
                let power = 1u64 << dice.below(width as usize);
                let small = 1u64 << dice.below(6);
                let edge = 1u64 << dice.pick(&[7, 8, 15, 16, 24, 31, 32, 63]).min(width - 1);
                let power = dice.pick(&[power, small, edge, 1 << (width - 1)]);
                let few = dice.within(2..=12).into();
                let part = dice.pick(&[8, 8, 16, 32]).min(width / 2);
                let field = ones(part) << (part * dice.within(0..=width / part - 1));
                let mask = dice.pick(&[field, field, !field, power.wrapping_neg()]);
                dice.pick(&[0, 0, 1, u64::MAX, power, power, power - 1, mask, mask, few, few])
            }
            Self::Below(bound) if dice.chance(config::ROUND_COUNT) => {
                let bytes = 8 * u64::from(dice.within(1..=7));
                dice.pick(&[0, 1, 8, bytes, bytes, bound / 2, bound - 1, bound - 1]) % bound
            }
            Self::Below(bound) => dice.bits() % bound,
            Self::NonNegative => any_integer(dice, width) & ones(width - 1),
            Self::Fits24Bits { signed: false } => any_integer(dice, 24) & ones(24),
            Self::Fits24Bits { signed: true } => {
                ((any_integer(dice, 24) << 40) as i64 >> 40) as u64
            }
            Self::Exponent(format) => {
                let far = bias(format) as u32 + dice.pick(&[0, format.fraction_bits()]);
                let sizes =
                    [dice.within(0..=8), dice.within(0..=2 * far), far - 2 + dice.within(0..=4)];
                let size = dice.pick(&sizes);
                either_sign(dice, size.into())
            }
            Self::ToInteger(narrow) if dice.chance(config::FOLLOW_DOMAIN) => {
                let limit = 1u64 << (narrow.min(width) - dice.within(0..=1)).min(63);
                let limit = either_sign(dice, limit);
                nudge(dice, limit)
            }
            Self::ToFloat(format) if dice.chance(config::FOLLOW_DOMAIN) => {
                let precision = format.fraction_bits() + 1;
                let longest = width.min(bias(format) as u32 + 2);
                let length = dice.within(precision.min(longest)..=longest);
                let dropped = length.saturating_sub(precision);
                let size = 1 << (length - 1) | near_tie(dice, length - 1, dropped);
                either_sign(dice, size)
            }
            Self::Whole => dice.within(0..=4).into(),
            Self::Tame => dice.within(1..=7).into(),
            _ => any_integer(dice, width),
        }
    }

    fn float(self, dice: &mut impl Dice, format: FloatFormat) -> u64 {
        let sign = u64::from(dice.coin()) << (format.bits() - 1);
        match self {
            Self::Identity => {
                match dice.pick(&[0.0, 0.0, 0.0, 1.0, 1.0, -1.0, -0.0, 2.0, 0.5, 4.0]) {
                    number if number <= 1.0 => encode(format, number),
                    number => sign | encode(format, number),
                }
            }
            Self::Whole => encode(format, f64::from(dice.within(0..=6)) - 2.0),
            Self::Tame => encode(format, f64::from(dice.within(8..=63)) / 64.0),
            _ if !dice.chance(config::FOLLOW_DOMAIN) => sign | any_magnitude(dice, format),
            Self::ToInteger(width) => sign | near_integer(dice, format, width),
            Self::ToFloat(narrow) if narrow != format => sign | near_step(dice, format, narrow),
            Self::Normalized => {
                let scale = dice.pick(&[127, 255, 32767, 65535]);
                let halves = dice.bits() % (2 * scale + 8);
                let step = encode(format, halves as f64 / (2 * scale) as f64);
                sign | nudge(dice, step.max(2))
            }
            Self::Special => {
                let kind = dice.pick(&[
                    FloatKind::Zero,
                    FloatKind::Infinity,
                    FloatKind::Nan,
                    FloatKind::Nan,
                ]);
                sign | magnitude(dice, format, kind)
            }
            Self::Moderate => sign | everyday(dice, format),
            _ => sign | any_magnitude(dice, format),
        }
    }
}

/// A value that relates to another: the same, a neighbour, or its opposite.
pub fn echo(dice: &mut impl Dice, scalar: ScalarType, bits: u64) -> u64 {
    let opposite = match scalar {
        ScalarType::Float(format) => bits ^ 1 << (format.bits() - 1),
        _ => bits.wrapping_neg(),
    };
    dice.pick(&[bits, bits, bits.wrapping_add(1), bits.wrapping_sub(1), opposite]) & scalar.mask()
}

/// Draws from a domain. With `finite`, an infinity or a NaN becomes an ordinary number.
pub fn draw_finite(dice: &mut impl Dice, domain: Domain, scalar: ScalarType, finite: bool) -> u64 {
    let bits = domain.draw(dice, scalar);
    if !finite || is_finite(scalar, bits) { bits } else { Domain::Tame.draw(dice, scalar) }
}

pub fn is_finite(scalar: ScalarType, bits: u64) -> bool {
    match scalar {
        ScalarType::Float(format) => bits & ones(format.bits() - 1) <= largest(format),
        _ => true,
    }
}

fn ones(count: u32) -> u64 {
    u64::MAX.checked_shr(64 - count).unwrap_or(0)
}

fn bias(format: FloatFormat) -> i32 {
    (1 << (format.exponent_bits() - 1)) - 1
}

fn largest(format: FloatFormat) -> u64 {
    match format {
        FloatFormat::E4M3 => 0x7e,
        _ => (ones(format.exponent_bits()) << format.fraction_bits()) - 1,
    }
}

/// 1.fraction times 2 to the `exponent`, cut to a subnormal or to the largest finite value.
fn compose(format: FloatFormat, exponent: i32, fraction: u64) -> u64 {
    let field = (exponent + bias(format)).min(ones(format.exponent_bits()) as i32);
    if field > 0 {
        ((field as u64) << format.fraction_bits() | fraction).min(largest(format))
    } else {
        (1 << format.fraction_bits() | fraction).checked_shr((1 - field) as u32).unwrap_or(0)
    }
}

fn either_sign(dice: &mut impl Dice, size: u64) -> u64 {
    if dice.coin() { size.wrapping_neg() } else { size }
}

pub fn nudge(dice: &mut impl Dice, bits: u64) -> u64 {
    bits.wrapping_add_signed(dice.pick(&[0, 0, 1, -1]))
}

fn any_integer(dice: &mut impl Dice, width: u32) -> u64 {
    let position = dice.within(0..=width - 1);
    let size = match dice.weighted(config::INTEGERS) {
        IntegerKind::Small => dice.within(0..=9).into(),
        IntegerKind::Limit => {
            let power = dice.pick(&[0, 1 << (width - 1), 1 << (width / 2), 1 << (width / 2 - 1)]);
            nudge(dice, power)
        }
        IntegerKind::NearPowerOfTwo => nudge(dice, 1 << position),
        IntegerKind::Run => ones(dice.within(1..=width)) << position,
        IntegerKind::AnyLength => dice.bits() & ones(position + 1),
        IntegerKind::Raw => dice.bits(),
    };
    either_sign(dice, size)
}

/// `length` bits whose lowest `dropped` lie on or next to a rounding boundary.
fn near_tie(dice: &mut impl Dice, length: u32, dropped: u32) -> u64 {
    let random = dice.bits();
    let kept = dice.pick(&[random, random, 0, u64::MAX]) & ones(length) & !ones(dropped);
    if dropped == 0 {
        return kept;
    }
    let half = 1 << (dropped - 1);
    let hair = 1 << dice.below(dropped as usize);
    let tail =
        dice.pick(&[0, 1, half, half + 1, half - 1, half | hair, half - hair, u64::MAX, random]);
    kept | tail & ones(dropped)
}

fn everyday(dice: &mut impl Dice, format: FloatFormat) -> u64 {
    let exponent = dice.within(0..=4) + dice.within(0..=6);
    compose(format, exponent as i32 - 6, dice.bits() & ones(format.fraction_bits()))
}

fn any_magnitude(dice: &mut impl Dice, format: FloatFormat) -> u64 {
    let kind = dice.weighted(config::FLOATS);
    magnitude(dice, format, kind)
}

fn magnitude(dice: &mut impl Dice, format: FloatFormat, kind: FloatKind) -> u64 {
    let (fraction, magnitude) = (format.fraction_bits(), ones(format.bits() - 1));
    let normal = 1 << fraction;
    match kind {
        FloatKind::Zero => 0,
        FloatKind::Infinity => largest(format) + 1,
        FloatKind::Nan => {
            let payloads = [normal / 2, normal / 2, 1, 1, normal - 1, dice.bits() % normal];
            (largest(format) + 1) | dice.pick(&payloads).max(1)
        }
        FloatKind::Limit => {
            let subnormal = dice.bits() % normal;
            dice.pick(&[1, subnormal, normal - 1, normal, normal + 1, largest(format)])
        }
        FloatKind::Halves => encode(format, f64::from(dice.within(1..=16)) / 2.0),
        FloatKind::NearPowerOfTwo => {
            let far = dice.within(0..=2 * bias(format) as u32) as i32 - bias(format);
            let near = dice.within(0..=fraction + 3) as i32 - 1;
            let exponent = dice.pick(&[-1, 0, near, far]);
            nudge(dice, compose(format, exponent, 0)) & magnitude
        }
        FloatKind::Everyday => everyday(dice, format),
        FloatKind::Raw => dice.bits() & magnitude,
    }
}

/// A magnitude near a whole number, a half, or a limit of an integer type.
fn near_integer(dice: &mut impl Dice, format: FloatFormat, width: u32) -> u64 {
    let any = dice.within(0..=width) as i32 - 1;
    let top = width as i32;
    let exponent = dice.pick(&[-1, 0, any, any, top - 2, top - 1, top - 1, top]);
    let fraction = format.fraction_bits();
    if dice.chance(config::AT_BOUND) {
        return nudge(dice, compose(format, exponent, 0));
    }
    let dropped = (fraction as i32 - exponent).clamp(0, fraction as i32) as u32;
    compose(format, exponent, near_tie(dice, fraction, dropped))
}

/// A magnitude near a step of another format, its subnormals and its overflow included.
fn near_step(dice: &mut impl Dice, format: FloatFormat, narrow: FloatFormat) -> u64 {
    let (least, most) = (1 - bias(narrow), bias(narrow));
    let tiny = least - dice.within(0..=narrow.fraction_bits() + 2) as i32;
    let any = least + dice.within(0..=(most - least) as u32) as i32;
    let near = dice.within(0..=6) as i32 - 4;
    let exponent = dice.pick(&[near, near, any, any, tiny, least - 1, most, most + 1]);
    let kept = (narrow.fraction_bits() as i32 - (least - exponent).max(0)).max(0) as u32;
    let fraction = format.fraction_bits();
    compose(format, exponent, near_tie(dice, fraction, fraction.saturating_sub(kept)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use arbitrary::Unstructured;

    #[test]
    fn narrowing_meets_ties_and_values_a_hair_off_them() {
        let mut dice = Unstructured::new(&[]).fork();
        let domain = Domain::ToFloat(FloatFormat::F16);
        let f64_type = ScalarType::Float(FloatFormat::F64);
        let tails: Vec<u64> =
            (0..200).map(|_| domain.draw(&mut dice, f64_type) & ones(42)).collect();
        let tie = 1 << 41;
        assert!(tails.contains(&tie));
        assert!(tails.iter().any(|&tail| tail > tie && tail - tie < 1 << 28));
    }
}
