//! Float operations at any format and rounding, done lane by lane.

use super::{
    Integer,
    soft::{self, Encoding, Exact},
};
use assay_ir::{FloatFormat, spirv::FPRoundingMode as Rounding};
use std::cmp::Ordering;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    MultiplyAdd,
    /// `minNum` of IEEE 754-2008: a quiet NaN is ignored and a signalling one is not. -0 is below +0.
    Min,
    Max,
    /// As `Min`, but every NaN is ignored.
    MinNumber,
    MaxNumber,
    /// The second operand is a 64-bit integer.
    ScaleByPowerOfTwo,
    NextAfter,
}

impl FloatOp {
    pub fn apply(self, format: FloatFormat, rounding: Rounding, bits: [u64; 3]) -> u64 {
        let [a, b, c] = bits.map(|bits| soft::widen(format, bits));
        let fused = |operands| soft::fused_multiply_add(operands, format, rounding);
        let signals = || bits[..2].iter().any(|&bits| soft::is_signalling(format, bits));
        match self {
            Self::Add => fused([a, 1.0, b]),
            Self::Subtract => fused([b, -1.0, a]),
            Self::Multiply => fused([a, b, -0.0]),
            Self::MultiplyAdd => fused([a, b, c]),
            Self::Divide => soft::narrow(a / b, format, rounding),
            Self::Min | Self::Max if signals() => format.quiet_nan(),
            Self::Min | Self::MinNumber => pick(Ordering::Less, [a, b], format),
            Self::Max | Self::MaxNumber => pick(Ordering::Greater, [a, b], format),
            Self::ScaleByPowerOfTwo if a.is_finite() => {
                let exact = Exact::of(a);
                let exponent = exact.exponent + (bits[1] as i64).clamp(-5000, 5000) as i32;
                Exact { exponent, ..exact }.round(format, rounding)
            }
            Self::ScaleByPowerOfTwo => soft::narrow(a, format, rounding),
            Self::NextAfter => match a.partial_cmp(&b) {
                None => format.quiet_nan(),
                Some(Ordering::Equal) => bits[1],
                Some(_) if a == 0.0 => bits[1] & format.sign_bit() | 1,
                Some(_) if (a < b) == (a > 0.0) => bits[0] + 1,
                Some(_) => bits[0] - 1,
            },
        }
    }
}

fn pick(wanted: Ordering, [a, b]: [f64; 2], format: FloatFormat) -> u64 {
    let first = b.is_nan() || (!a.is_nan() && a.total_cmp(&b) == wanted);
    soft::narrow(if first { a } else { b }, format, Rounding::RTE)
}

/// The outcomes of comparing two floats for which a comparison is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relation(u8);

impl Relation {
    pub const LESS: Self = Self(1);
    pub const EQUAL: Self = Self(2);
    pub const GREATER: Self = Self(4);
    pub const UNORDERED: Self = Self(8);

    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn holds(self, a: f64, b: f64) -> bool {
        let outcome = match a.partial_cmp(&b) {
            Some(Ordering::Less) => Self::LESS,
            Some(Ordering::Equal) => Self::EQUAL,
            Some(Ordering::Greater) => Self::GREATER,
            None => Self::UNORDERED,
        };
        self.0 & outcome.0 != 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Integer(Integer),
    Float(FloatFormat),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conversion {
    pub from: Number,
    pub to: Number,
    pub rounding: Rounding,
    /// Clamps to the integer's range or to the largest finite float.
    pub saturate: bool,
}

impl Conversion {
    pub fn between(from: FloatFormat, to: FloatFormat, rounding: Rounding) -> Self {
        Self { from: Number::Float(from), to: Number::Float(to), rounding, saturate: false }
    }

    pub fn apply(self, bits: u64) -> u64 {
        match (self.from, self.to) {
            (Number::Integer(from), Number::Integer(to)) if self.saturate => {
                to.saturate(from.read(bits))
            }
            (Number::Integer(from), Number::Integer(to)) => to.wrap(from.read(bits)),
            (Number::Integer(from), Number::Float(to)) => {
                let value = from.read(bits);
                let exact =
                    Exact { negative: value < 0, significand: value.unsigned_abs(), exponent: 0 };
                self.clamp_float(to, exact.round(to, self.rounding))
            }
            (Number::Float(from), Number::Float(to)) if soft::is_nan(from, bits) => to.quiet_nan(),
            (Number::Float(from), Number::Float(to)) => {
                self.clamp_float(to, soft::narrow(soft::widen(from, bits), to, self.rounding))
            }
            (Number::Float(from), Number::Integer(to)) => {
                self.to_integer(soft::widen(from, bits), to)
            }
        }
    }

    fn clamp_float(self, format: FloatFormat, bits: u64) -> u64 {
        match self.saturate {
            true => bits & format.sign_bit() | format.magnitude(bits).min(format.largest()),
            false => bits,
        }
    }

    /// Unless it saturates, what does not fit gives the top bit alone, as on x86.
    fn to_integer(self, x: f64, to: Integer) -> u64 {
        let whole = match self.rounding {
            Rounding::RTE => x.round_ties_even(),
            Rounding::RTZ => x,
            Rounding::RTP => x.ceil(),
            Rounding::RTN => x.floor(),
        } as i128;
        let fits = !x.is_nan() && (to.min()..=to.max()).contains(&whole);
        if fits || self.saturate { to.saturate(whole) } else { to.width.sign_bit() }
    }
}
