//! The classes of input that bugs single out, and plain values of each class.

use assay_ir::{FloatFormat, Op, ScalarType};
use assay_reference::{decode_float, encode_float};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// A value with none of these is ordinary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Quality {
    /// The top bit is set.
    Negative,
    Zero,
    /// Below the normal range of its own type, or of the one that it is converted to.
    Subnormal,
    /// Beyond the type that it is converted to, or a float too large to have a fraction.
    Large,
    Infinite,
    Nan,
}

pub type Qualities = BTreeSet<Quality>;

/// An operand's type, and what is done with it.
#[derive(Clone, Copy)]
pub struct Usage {
    pub ty: ScalarType,
    pub op: Op,
    pub result: Option<ScalarType>,
}

/// The simplest first. Each is also tried negated.
const FLOATS: &[f64] = &[
    1.0,
    2.0,
    0.5,
    1.5,
    3.0,
    0.1,
    0.7,
    2.5,
    1.000_9,
    100.7,
    0.0,
    300.0,
    70_000.0,
    2_147_483_648.0,
    5e9,
    1e19,
    1e30,
    1e300,
    1e-6,
    1e-40,
    1e-310,
    f64::INFINITY,
    f64::NAN,
];
const INTEGERS: &[i64] = &[
    1,
    2,
    3,
    4,
    6,
    8,
    100,
    127,
    0,
    200,
    300,
    2051,
    30_001,
    70_000,
    (1 << 24) + 3,
    i32::MAX as i64,
    1 << 32,
    (1 << 53) + 3,
    i64::MAX,
];

fn signed(bits: u64, width: u32) -> i64 {
    ((bits << (64 - width)) as i64) >> (64 - width)
}

fn least_normal(format: FloatFormat) -> f64 {
    decode_float(format, 1 << format.fraction_bits())
}

impl Usage {
    pub fn qualities(self, bits: u64) -> Qualities {
        use Quality::*;
        let is_negative = bits >> (self.ty.bits() - 1) == 1;
        let found = match self.ty {
            ScalarType::Bool => Vec::new(),
            ScalarType::Int { bits: width, .. } => {
                vec![
                    (Negative, is_negative),
                    (Zero, bits == 0),
                    (Large, self.overflows(signed(bits, width) as f64) == Some(true)),
                ]
            }
            ScalarType::Float(format) => match decode_float(format, bits) {
                number if number.is_nan() => vec![(Nan, true)],
                number => {
                    let narrowest = match self.result {
                        Some(ScalarType::Float(result)) => {
                            least_normal(result).max(least_normal(format))
                        }
                        _ => least_normal(format),
                    };
                    let has_no_fraction =
                        number.abs() >= 2_f64.powi(format.fraction_bits().max(10) as i32 + 1);
                    vec![
                        (Negative, is_negative),
                        (Zero, number == 0.0),
                        (Subnormal, number != 0.0 && number.abs() < narrowest),
                        (Large, self.overflows(number).unwrap_or(has_no_fraction)),
                        (Infinite, number.is_infinite()),
                    ]
                }
            },
        };
        found.into_iter().filter_map(|(quality, holds)| holds.then_some(quality)).collect()
    }

    /// `None` if the operation is no conversion.
    fn overflows(self, number: f64) -> Option<bool> {
        if !matches!(self.op.row().signature, assay_ir::Signature::Convert(..)) {
            return None;
        }
        Some(match self.result? {
            ScalarType::Float(format) => {
                !decode_float(format, encode_float(format, number)).is_finite()
            }
            result => number.abs() >= 2_f64.powi(result.bits() as i32 - 1),
        })
    }

    /// The plain values that have no quality but these: those with the fewest first.
    pub fn plain_values(self, allowed: &Qualities) -> Vec<u64> {
        let all: Vec<u64> = match self.ty {
            ScalarType::Bool => Vec::new(),
            ScalarType::Float(format) => FLOATS
                .iter()
                .flat_map(|&number| [number, -number])
                .map(|number| encode_float(format, number))
                .collect(),
            ty => {
                let fitting = INTEGERS
                    .iter()
                    .flat_map(|&number| [number, -number])
                    .filter(|&number| signed(number as u64, ty.bits()) == number);
                fitting
                    .map(|number| number as u64 & ty.mask())
                    .chain([1 << (ty.bits() - 1)])
                    .collect()
            }
        };
        let mut seen = BTreeSet::new();
        let mut values: Vec<_> = all
            .into_iter()
            .filter(|&bits| seen.insert(bits) && self.qualities(bits).is_subset(allowed))
            .collect();
        values.sort_by_cached_key(|&bits| self.qualities(bits).len());
        values
    }
}

/// The same number in another type of the same class, as nearly as it can hold it.
pub fn convert(bits: u64, from: ScalarType, to: ScalarType) -> u64 {
    match (from, to) {
        (ScalarType::Float(from), ScalarType::Float(to)) => {
            encode_float(to, decode_float(from, bits))
        }
        _ => signed(bits, from.bits()) as u64 & to.mask(),
    }
}

/// The value without its sign.
pub fn magnitude(bits: u64, ty: ScalarType) -> u64 {
    match ty {
        ScalarType::Float(_) => bits & (ty.mask() >> 1),
        _ => signed(bits, ty.bits()).unsigned_abs() & ty.mask(),
    }
}

#[cfg(test)]
mod tests {
    use super::{Quality::*, *};

    const TO_I8: Usage =
        Usage { ty: ScalarType::F32, op: Op::ConvertFToS, result: Some(ScalarType::signed(8)) };

    #[test]
    fn large_depends_on_the_type_converted_to() {
        let bits = 300_f32.to_bits().into();
        assert_eq!(TO_I8.qualities(bits), [Large].into());
        assert_eq!(Usage { result: Some(ScalarType::U32), ..TO_I8 }.qualities(bits), [].into());
        assert_eq!(
            TO_I8.qualities(f32::NEG_INFINITY.to_bits().into()),
            [Negative, Large, Infinite].into()
        );
    }

    #[test]
    fn a_nan_is_never_simplified_into_another_special_value() {
        for bits in TO_I8.plain_values(&[Nan].into()) {
            let number = f32::from_bits(bits as u32);
            assert!(number.is_nan() || (number > 0.0 && number < 128.0), "{number}");
        }
    }
}
