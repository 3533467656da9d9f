//! Numeric literals as text.
//!
//! Like `spirv-as`, we read a float narrower than f32 as an f32 and cut it toward zero, and spell
//! infinities and NaNs as hexadecimal floats with the exponent one past the largest.

use crate::{FloatFormat, ScalarType, binary::Number};

/// The bits, zero-extended. `None` if the text is not a value of the type.
pub(super) fn parse(text: &str, number: Number) -> Option<u64> {
    let (negative, digits) = match text.strip_prefix('-') {
        Some(digits) => (true, digits),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    };
    if digits.starts_with(['+', '-']) {
        return None;
    }
    match number.0 {
        ScalarType::Float(format) => {
            Some(u64::from(negative) << (format.bits() - 1) | parse_magnitude(digits, format)?)
        }
        integer => parse_integer(negative, digits, integer),
    }
}

fn strip_hex(text: &str) -> Option<&str> {
    text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"))
}

fn parse_integer(negative: bool, digits: &str, ty: ScalarType) -> Option<u64> {
    let magnitude = match strip_hex(digits) {
        Some(hex) => u64::from_str_radix(hex, 16),
        None if digits.starts_with('0') => u64::from_str_radix(digits, 8),
        None => digits.parse(),
    };
    let magnitude = magnitude.ok()?;
    let signed = matches!(ty, ScalarType::Int { signed: true, .. });
    let largest = match (negative, signed) {
        (true, true) => ty.mask() / 2 + 1,
        (true, false) => 0,
        // Hexadecimal gives the bits, the sign bit among them.
        (false, true) if strip_hex(digits).is_none() => ty.mask() / 2,
        (false, _) => ty.mask(),
    };
    let bits = if negative { magnitude.wrapping_neg() } else { magnitude };
    (magnitude <= largest).then_some(bits & ty.mask())
}

fn bias(format: FloatFormat) -> i64 {
    (1 << (format.exponent_bits() - 1)) - 1
}

/// The exponent field with every bit set.
fn top_exponent(format: FloatFormat) -> u64 {
    (1 << format.exponent_bits()) - 1
}

/// The smallest magnitude that is not finite.
fn first_special(format: FloatFormat) -> u64 {
    match format {
        FloatFormat::E4M3 => 0x7f,
        _ => top_exponent(format) << format.fraction_bits(),
    }
}

fn parse_magnitude(digits: &str, format: FloatFormat) -> Option<u64> {
    if let Some(hex) = strip_hex(digits) {
        let (significand, exponent) = parse_hex(hex)?;
        return Some(truncate(significand, exponent, format).unwrap_or(first_special(format)));
    }
    if digits.eq_ignore_ascii_case("nan") {
        return Some(first_special(format) | 1 << (format.fraction_bits() - 1));
    }
    if digits.eq_ignore_ascii_case("inf") {
        return (format != FloatFormat::E4M3).then_some(first_special(format));
    }
    let bits = match format {
        FloatFormat::F64 => digits.parse::<f64>().ok()?.to_bits(),
        _ => {
            let single = digits.parse::<f32>().ok().filter(|value| value.is_finite())?;
            let (significand, exponent) = split(single.to_bits().into(), FloatFormat::F32);
            truncate(significand, exponent, format)?
        }
    };
    (bits < first_special(format)).then_some(bits)
}

/// `1.8p+3` as a whole number and the power of two that it is multiplied by.
fn parse_hex(text: &str) -> Option<(u64, i64)> {
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    let mut significand = 0u64;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16)?);
        match significand >> 60 {
            0 => significand = significand << 4 | digit,
            _ => exponent += 4,
        }
    }
    Some((significand, exponent))
}

/// A magnitude as a whole number and the power of two that it is multiplied by.
fn split(magnitude: u64, format: FloatFormat) -> (u64, i64) {
    let fraction_bits = format.fraction_bits();
    let (field, fraction) = (magnitude >> fraction_bits, magnitude & ((1 << fraction_bits) - 1));
    let significand = fraction | u64::from(field != 0) << fraction_bits;
    (significand, field.max(1) as i64 - bias(format) - i64::from(fraction_bits))
}

/// The bits of `significand * 2^exponent`, cut toward zero. `None` past the top exponent.
fn truncate(significand: u64, exponent: i64, format: FloatFormat) -> Option<u64> {
    let Some(leading) = significand.checked_ilog2() else { return Some(0) };
    let fraction_bits = format.fraction_bits();
    let field = (exponent + i64::from(leading) + bias(format)).max(1);
    if field > top_exponent(format) as i64 {
        return None;
    }
    let scaled = match exponent - (field - bias(format) - i64::from(fraction_bits)) {
        shift @ 0.. => significand << shift,
        shift @ -63..0 => significand >> -shift,
        _ => 0,
    };
    // The leading one, if there is one, carries into the exponent field.
    Some(((field as u64 - 1) << fraction_bits) + scaled)
}

/// Text that reads back as the same bits.
pub(super) fn format(bits: u64, number: Number) -> String {
    match number.0 {
        ScalarType::Float(format) => format_float(bits, format),
        ScalarType::Int { signed: true, .. } => (number.extend(bits) as i64).to_string(),
        _ => bits.to_string(),
    }
}

fn format_float(bits: u64, format: FloatFormat) -> String {
    let sign_bit = 1 << (format.bits() - 1);
    let sign = if bits & sign_bit == 0 { "" } else { "-" };
    let magnitude = bits & (sign_bit - 1);
    let (significand, exponent) = split(magnitude, format);
    let field = magnitude >> format.fraction_bits();
    let digits = match format {
        _ if magnitude == 0 => "0".to_owned(),
        _ if field == 0 || field == top_exponent(format) => format_hex(significand, exponent),
        FloatFormat::F64 => format!("{:?}", f64::from_bits(magnitude)),
        _ => {
            let single = truncate(significand, exponent, FloatFormat::F32).unwrap_or_default();
            format!("{:?}", f32::from_bits(single as u32))
        }
    };
    format!("{sign}{}", digits.strip_suffix(".0").unwrap_or(&digits))
}

fn format_hex(significand: u64, exponent: i64) -> String {
    let fraction = format!("{:016x}", significand << significand.leading_zeros() << 1);
    let fraction = fraction.trim_end_matches('0');
    let point = if fraction.is_empty() { "" } else { "." };
    format!("0x1{point}{fraction}p{:+}", exponent + i64::from(significand.ilog2()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use FloatFormat::*;

    fn float(text: &str, format: FloatFormat) -> Option<u64> {
        parse(text, Number(ScalarType::Float(format)))
    }

    #[test]
    fn every_narrow_float_reads_back() {
        for narrow in [E4M3, E5M2, Bf16, F16] {
            let number = Number(ScalarType::Float(narrow));
            for bits in 0..=number.0.mask() {
                assert_eq!(
                    parse(&format(bits, number), number),
                    Some(bits),
                    "{narrow:?} {bits:#x}"
                );
            }
        }
    }

    #[test]
    fn floats_have_the_bits_that_ieee_754_gives_them() {
        assert_eq!(float("0x1p+128", F32), Some(0x7f80_0000));
        assert_eq!(float("-0x1.8p+128", F32), Some(0xffc0_0000));
        assert_eq!(float("0x1p-149", F32), Some(1));
        assert_eq!(float("0x0.8p-1073", F64), Some(1));
        assert_eq!(float("-0", F16), Some(0x8000));
        assert_eq!(float("448", E4M3), Some(0x7e));
        assert_eq!(float("nan", F32), Some(0x7fc0_0000));
        assert_eq!(float("0.1", F64), Some(0x3fb9_9999_9999_999a));
    }

    #[test]
    fn a_value_that_does_not_fit_is_refused() {
        assert_eq!(float("1e39", F32), None);
        assert_eq!(float("65536", F16), None);
        let integer = |text, ty| parse(text, Number(ty));
        assert_eq!(integer("128", ScalarType::signed(8)), None);
        assert_eq!(integer("-128", ScalarType::signed(8)), Some(0x80));
        assert_eq!(integer("0xff", ScalarType::signed(8)), Some(0xff));
        assert_eq!(integer("-1", ScalarType::U32), None);
        assert_eq!(integer("--1", ScalarType::signed(8)), None);
    }
}
