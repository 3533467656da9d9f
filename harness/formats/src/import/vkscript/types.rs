//! The types and numbers of VkScript.

use super::Dialect;
use crate::import::{
    format::{Format, Shape, truncated_half},
    quote,
};
use anyhow::Context;
use assay_ir::{FloatFormat, ScalarType};
use assay_oracle::case::Expected;
use assay_reference::{decode_float, encode_float};

const STD140_ALIGNMENT: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub is_std140: bool,
    pub is_row_major: bool,
}

pub(super) fn shape(name: &str) -> Option<Shape> {
    let side = |digit: &str| digit.parse().ok().filter(|count| (2..=4).contains(count));
    let (prefix, columns, rows) = if let Some((prefix, count)) = name.split_once("vec") {
        (prefix, 1, side(count)?)
    } else if let Some((prefix, sides)) = name.split_once("mat") {
        let (columns, rows) = sides.split_once('x').unwrap_or((sides, sides));
        (prefix, side(columns)?, side(rows)?)
    } else {
        (name, 1, 1)
    };
    let scalar = match prefix {
        "" | "float" => "f32".to_owned(),
        "d" | "double" => "f64".to_owned(),
        "i" | "int" => "i32".to_owned(),
        "u" | "uint" => "u32".to_owned(),
        // `uint8_t` and `u8vec2` both have components of `u8`.
        sized => sized
            .trim_end_matches("_t")
            .replace("uint", "u")
            .replace("int", "i")
            .replace("float", "f"),
    };
    Some(Shape {
        scalar: scalar.parse().ok().filter(|&scalar| scalar != ScalarType::Bool)?,
        rows,
        columns,
    })
}

impl Dialect {
    pub fn format(self, name: &str, layout: Layout) -> anyhow::Result<(Shape, Format)> {
        let shape = shape(name).with_context(|| format!("{} is not a type", quote(name)))?;
        let is_row_major = layout.is_row_major && shape.columns > 1;
        let natural =
            Shape { rows: if is_row_major { shape.columns } else { shape.rows }, ..shape }
                .column_stride();
        let stride = match self {
            Self::VkRunner if layout.is_std140 => natural.next_multiple_of(STD140_ALIGNMENT),
            Self::Amber if layout.is_std140 && shape.columns > 1 => 4 * shape.scalar.bytes(),
            _ => natural,
        };
        Ok((shape, if is_row_major { shape.by_row(stride) } else { shape.by_column(stride) }))
    }

    pub fn bits(self, word: &str, ty: ScalarType) -> anyhow::Result<u64> {
        Ok(match (self.number(word, ty)?, ty) {
            (Expected::Number(number), ScalarType::Float(FloatFormat::F16))
                if self == Self::Amber =>
            {
                truncated_half(number)
            }
            (Expected::Number(number), ScalarType::Float(format)) => encode_float(format, number),
            (Expected::Number(number), _) => number as u64,
            (Expected::Bits(bits), _) => bits,
        })
    }

    pub fn expected(self, word: &str, ty: ScalarType) -> anyhow::Result<Expected> {
        Ok(match (self.number(word, ty)?, ty) {
            (Expected::Number(number), ScalarType::Float(format)) => {
                let format =
                    if self == Self::Amber { format.max(FloatFormat::F32) } else { format };
                Expected::Number(decode_float(format, encode_float(format, number)))
            }
            (other, _) => other,
        })
    }

    fn number(self, word: &str, ty: ScalarType) -> anyhow::Result<Expected> {
        let number = match (ty, self.integer(word)) {
            (ScalarType::Float(_), Some(whole)) if word.starts_with("0x") => {
                Some(if self == Self::VkRunner {
                    Expected::Bits(whole as u64 & ty.mask())
                } else {
                    Expected::Number(whole as f64)
                })
            }
            (ScalarType::Float(_), _) => word.parse().ok().map(Expected::Number),
            (_, whole) => whole.map(|whole| Expected::Bits(whole as u64 & ty.mask())),
        };
        number.with_context(|| format!("{} is not a value of type {ty}", quote(word)))
    }

    /// VkRunner reads integers as C does, so a leading zero means octal.
    pub fn integer(self, word: &str) -> Option<i128> {
        let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
        let (digits, radix) = match digits.strip_prefix("0x") {
            Some(digits) => (digits, 16),
            None if self == Self::VkRunner && digits.starts_with('0') => (digits, 8),
            None => (digits, 10),
        };
        u64::from_str_radix(digits, radix).ok().map(|magnitude| sign * i128::from(magnitude))
    }
}
