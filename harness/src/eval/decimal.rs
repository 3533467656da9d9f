//! Decimal numbers, held exactly, so that each is rounded once.

use assay_ir::FloatFormat;
use assay_reference::encode_float;
use std::cmp::Ordering;

/// No f64 has more significant digits.
const MOST_DIGITS: usize = 767;

/// The number `0.DIGITS` times ten to the exponent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decimal {
    is_negative: bool,
    /// With no zero at either end, so zero has none.
    digits: String,
    exponent: i64,
}

impl Decimal {
    /// Such as `12`, `-.5` or `1.25E+03`.
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, power) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        if all.is_empty() || !all.bytes().all(|digit| digit.is_ascii_digit()) {
            return None;
        }
        let significant = all.trim_start_matches('0');
        let point = significant.len() as i64 - fraction.len() as i64;
        let power = i64::from(power.parse::<i32>().ok()?);
        Some(Self {
            is_negative: text.starts_with('-'),
            digits: significant.trim_end_matches('0').to_owned(),
            exponent: if significant.is_empty() { 0 } else { point + power },
        })
    }

    /// A finite value, rounded to so many significant digits.
    fn of(value: f64, digits: usize) -> Option<Self> {
        Self::parse(&format!("{value:.*e}", digits.clamp(1, MOST_DIGITS) - 1))
    }

    pub fn is_zero(&self) -> bool {
        self.digits.is_empty()
    }

    /// `None` for a fraction, and for what is far too large for any of our integers.
    pub fn to_integer(&self) -> Option<i128> {
        let zeros = u32::try_from(self.exponent - self.digits.len() as i64).ok()?;
        let digits = if self.is_zero() { 0 } else { self.digits.parse::<i128>().ok()? };
        let size = digits.checked_mul(10i128.checked_pow(zeros)?)?;
        Some(if self.is_negative { -size } else { size })
    }

    /// The bits of the nearest value of a format, ties to even.
    pub fn nearest(&self, format: FloatFormat) -> u64 {
        let double = self.nearest_double();
        if format == FloatFormat::F64 {
            return double.to_bits();
        }
        // That may be a tie of the format where the decimal is none. Its odd neighbour is no tie.
        let bits = double.to_bits();
        let odd = match self.compare_size(double) {
            Some(Ordering::Greater) if bits.is_multiple_of(2) => bits + 1,
            Some(Ordering::Less) if bits.is_multiple_of(2) => bits - 1,
            _ => bits,
        };
        encode_float(format, f64::from_bits(odd))
    }

    pub fn is_exactly(&self, value: f64) -> bool {
        Self::of(value, MOST_DIGITS).as_ref() == Some(self)
    }

    /// Whether a program could print the value so: it is right in every digit that it has.
    pub fn spells(&self, value: f64) -> bool {
        self.nearest_double().to_bits() == value.to_bits()
            || Self::of(value, self.digits.len()).as_ref() == Some(self)
    }

    fn nearest_double(&self) -> f64 {
        let size = format!("0.{}0e{}", self.digits, self.exponent).parse().unwrap_or(f64::NAN);
        if self.is_negative { -size } else { size }
    }

    /// `None` if the value is not finite.
    fn compare_size(&self, value: f64) -> Option<Ordering> {
        fn size(number: &Decimal) -> (bool, i64, &str) {
            (!number.is_zero(), number.exponent, &number.digits)
        }
        Some(size(self).cmp(&size(&Self::of(value, MOST_DIGITS)?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use FloatFormat::*;

    fn decimal(text: &str) -> Decimal {
        Decimal::parse(text).unwrap()
    }

    #[test]
    fn a_decimal_beside_a_tie_is_not_rounded_twice() {
        // 1 + 2^-8 lies half way between two values of bf16, and 2^-25 between 0 and one of f16.
        for (text, format, bits) in [
            ("1.00390625", Bf16, 0x3f80),
            ("1.00390625000000000000000001", Bf16, 0x3f81),
            ("1.01171875", Bf16, 0x3f82),
            ("-1.01171874999999999999999999", Bf16, 0xbf81),
            ("2.98023223876953125e-8", F16, 0),
            ("2.98023223876953125000000001E-08", F16, 1),
            ("65519.99999999999999999999", F16, 0x7bff),
            ("65520", F16, 0x7c00),
            ("-0", F16, 0x8000),
            ("1e999999999", F16, 0x7c00),
            ("1e-999999999", F16, 0),
        ] {
            assert_eq!(decimal(text).nearest(format), bits, "{text}");
        }
    }

    #[test]
    fn the_nearest_f32_is_that_of_the_standard_library() {
        for bits in (0..0x7f7f_ffffu32).step_by(0x0012_3457) {
            let [low, high] = [bits, bits + 1].map(|bits| f64::from(f32::from_bits(bits)));
            let tie = format!("{:.200e}", low.midpoint(high));
            for text in [tie.replace('e', "1e"), format!("{:.16e}", low.midpoint(high)), tie] {
                let expected = text.parse::<f32>().unwrap().to_bits();
                assert_eq!(decimal(&text).nearest(F32), u64::from(expected), "{text}");
            }
        }
    }

    #[test]
    fn only_a_whole_number_is_an_integer() {
        assert_eq!(decimal("18446744073709551615").to_integer(), Some(i128::from(u64::MAX)));
        assert_eq!(decimal("-1.20E+02").to_integer(), Some(-120));
        assert_eq!(decimal("0.00").to_integer(), Some(0));
        assert_eq!([decimal("0.5").to_integer(), decimal("1e99").to_integer()], [None; 2]);
        for text in ["", ".", "-", "1e", "e5", "1.2.3", "--1", "3c00"] {
            assert_eq!(Decimal::parse(text), None, "{text}");
        }
    }
}
