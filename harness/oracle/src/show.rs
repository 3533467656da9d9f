//! Values in words.

use crate::case::numbers::hexadecimal;
use assay_ir::ScalarType;
use assay_reference::decode_float;

/// A scalar as bits and as a number.
pub fn show(bits: u64, ty: ScalarType) -> String {
    let number = match ty {
        ScalarType::Bool => return (bits != 0).to_string(),
        ScalarType::Float(format) => format!("{:?}", decode_float(format, bits)),
        ScalarType::Int { bits: width, signed: true } => {
            ((bits << (64 - width)) as i64 >> (64 - width)).to_string()
        }
        ScalarType::Int { .. } => bits.to_string(),
    };
    format!("{} ({number})", hexadecimal(bits, ty))
}

/// A word of the user's in a message.
pub fn quote(word: &str) -> String {
    const MOST_CHARACTERS: usize = 60;
    format!("{:?}", word.chars().take(MOST_CHARACTERS).collect::<String>())
}
