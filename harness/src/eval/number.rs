//! The numbers in a sheet's `input` and `expected`: bit patterns and values.

use super::decimal::Decimal;
use assay_ir::ScalarType;
use assay_oracle::{
    case::numbers::hexadecimal,
    show::{self, quote},
};
use assay_reference::{Converted, decode_float, encode_float};

/// What a sheet writes before a number's fraction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

enum Number {
    Bits(u64),
    Decimal(Decimal),
    /// NaN or an infinity.
    NotFinite(f64),
}

pub struct Input {
    pub bits: u64,
    /// The sheet has a decimal that lies between two values of the type.
    pub is_rounded: bool,
}

impl DecimalMark {
    /// A comma, if any of these numbers can be read in no other way.
    pub fn of<'a>(mut numbers: impl Iterator<Item = &'a str>) -> Self {
        let has_comma = |text: &str| {
            text.contains(',')
                && !may_be_thousands(text, ',')
                && Decimal::parse(&text.replace(',', ".")).is_some()
        };
        if numbers.any(|text| has_comma(&plain(text))) { Self::Comma } else { Self::Point }
    }
}

/// As in `1,234`.
fn may_be_thousands(text: &str, mark: char) -> bool {
    text.trim_start_matches(['-', '+']).split_once(mark).is_some_and(|(high, low)| {
        matches!(high.parse(), Ok(1..=999u32)) && low.len() == 3 && low.parse::<u32>().is_ok()
    })
}

fn plain(text: &str) -> String {
    text.replace('\u{2212}', "-").replace('∞', "inf").to_ascii_lowercase()
}

impl Number {
    fn parse(cell: &str, ty: ScalarType, mark: DecimalMark) -> Result<Self, String> {
        let text = plain(cell);
        if let Some(digits) = text.strip_prefix("0x")
            && !digits.is_empty()
            && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
        {
            let bits = u64::from_str_radix(digits, 16).ok().filter(|&bits| bits <= ty.mask());
            let misfit = || format!("{cell} does not fit the {} bits of {ty}", ty.bits());
            return bits.map(Self::Bits).ok_or_else(misfit);
        }
        let (own, other) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
        if may_be_thousands(&text, other) {
            let [whole, fraction] = ["".to_owned(), own.into()].map(|it| cell.replace(other, &it));
            return Err(format!("{cell} can be read in two ways: write {whole} or {fraction}"));
        }
        if may_be_thousands(&text, own) && !matches!(ty, ScalarType::Float(_)) {
            return Err(format!(
                "{cell} can be read in two ways: write an integer with no `{own}`"
            ));
        }
        if let Some(decimal) = Decimal::parse(&text.replace(',', ".")) {
            return Ok(Self::Decimal(decimal));
        }
        let special = text.parse().ok().filter(|_| !text.contains(|c: char| c.is_ascii_digit()));
        special.map(Self::NotFinite).ok_or_else(|| {
            format!(
                "{} is not a number: write bits, as in {}, or a value with no thousands separator",
                quote(cell),
                hexadecimal(0x3c, ty)
            )
        })
    }
}

/// A decimal becomes the nearest float, as a literal in a program does. What is out of the type's
/// range is refused, and so is a fraction for an integer.
pub fn input(cell: &str, ty: ScalarType, mark: DecimalMark) -> Result<Input, String> {
    let exact = |bits| Ok(Input { bits, is_rounded: false });
    match (Number::parse(cell, ty, mark)?, ty) {
        (Number::Bits(bits), _) => exact(bits),
        (Number::NotFinite(value), ScalarType::Float(format)) => {
            let bits = encode_float(format, value);
            match decode_float(format, bits).is_nan() == value.is_nan() {
                true => exact(bits),
                false => Err(format!("{ty} has no infinity")),
            }
        }
        (Number::Decimal(decimal), ScalarType::Float(format)) => {
            let bits = decimal.nearest(format);
            match decode_float(format, bits) {
                value if !value.is_finite() => Err(format!("{cell} is too large for {ty}")),
                0.0 if !decimal.is_zero() => Err(format!("{cell} is too small for {ty}")),
                value => Ok(Input { bits, is_rounded: !decimal.is_exactly(value) }),
            }
        }
        (number, _) => integer_bits(&number, ty).map(exact).unwrap_or_else(|| {
            let [least, greatest] = limits(ty).map(|bits| show::number(bits, ty));
            Err(format!(
                "{ty} cannot hold {cell}: it has the whole numbers from {least} to {greatest}"
            ))
        }),
    }
}

/// Whether the cell names this result. A decimal must both read back as it and be right in every
/// digit, so `0.1` names the nearest f16, and `1.00390625` no bf16.
pub fn names(
    cell: &str,
    result: Converted,
    ty: ScalarType,
    mark: DecimalMark,
) -> Result<bool, String> {
    if ["undef", "undefined"].iter().any(|word| cell.eq_ignore_ascii_case(word)) {
        return Ok(result == Converted::Undefined);
    }
    Ok(match (Number::parse(cell, ty, mark)?, result, ty) {
        (Number::Bits(expected), Converted::Bits(bits), _) => expected == bits,
        (Number::Bits(expected), Converted::Nan, ScalarType::Float(format)) => {
            decode_float(format, expected).is_nan()
        }
        (Number::NotFinite(expected), Converted::Nan, _) => expected.is_nan(),
        (Number::NotFinite(expected), Converted::Bits(bits), ScalarType::Float(format)) => {
            decode_float(format, bits) == expected
        }
        (Number::Decimal(expected), Converted::Bits(bits), ScalarType::Float(format)) => {
            expected.nearest(format) == bits && expected.spells(decode_float(format, bits))
        }
        (expected, Converted::Bits(bits), _) => integer_bits(&expected, ty) == Some(bits),
        _ => false,
    })
}

/// The bits of an integer type's least and greatest value.
fn limits(ty: ScalarType) -> [u64; 2] {
    match ty {
        ScalarType::Int { signed: true, .. } => [ty.mask() / 2 + 1, ty.mask() / 2],
        _ => [0, ty.mask()],
    }
}

fn integer_bits(number: &Number, ty: ScalarType) -> Option<u64> {
    let Number::Decimal(decimal) = number else { return None };
    let ([least, greatest], value) = (limits(ty).map(i128::from), decimal.to_integer()?);
    (-least..=greatest).contains(&value).then_some(value as u64 & ty.mask())
}
