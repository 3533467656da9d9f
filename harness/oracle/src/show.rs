//! Values in words.

use crate::case::numbers::hexadecimal;
use assay_ir::ScalarType;
use assay_reference::decode_float;

/// A scalar as bits and as a number.
pub fn show(bits: u64, ty: ScalarType) -> String {
    match ty {
        ScalarType::Bool => number(bits, ty),
        _ => format!("{} ({})", hexadecimal(bits, ty), number(bits, ty)),
    }
}

/// A scalar's value. A float has the digits that tell it from every other f64.
pub fn number(bits: u64, ty: ScalarType) -> String {
    match ty {
        ScalarType::Bool => (bits != 0).to_string(),
        ScalarType::Float(format) => format!("{:?}", decode_float(format, bits)),
        ScalarType::Int { bits: width, signed: true } => {
            ((bits << (64 - width)) as i64 >> (64 - width)).to_string()
        }
        ScalarType::Int { .. } => bits.to_string(),
    }
}

/// A word of the user's in a message.
pub fn quote(word: &str) -> String {
    const MOST_CHARACTERS: usize = 60;
    format!("{:?}", word.chars().take(MOST_CHARACTERS).collect::<String>())
}
