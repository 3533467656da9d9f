//! The elements of cooperative matrices. Which lane holds which is for each driver's model to say.

use super::{float, integer};
use crate::{Result, code::Word, text::Intrinsic, unknown};
use assay_ir::{FloatFormat::*, ScalarType};

/// Mesa's base types in the order of their numbers, with their names.
const ELEMENTS: [(&str, ScalarType); 12] = [
    ("uint", ScalarType::unsigned(32)),
    ("int", ScalarType::signed(32)),
    ("float", ScalarType::Float(F32)),
    ("float16_t", ScalarType::Float(F16)),
    ("bfloat16_t", ScalarType::Float(Bf16)),
    ("e4m3fn_t", ScalarType::Float(E4M3)),
    ("e5m2_t", ScalarType::Float(E5M2)),
    ("double", ScalarType::Float(F64)),
    ("uint8_t", ScalarType::unsigned(8)),
    ("int8_t", ScalarType::signed(8)),
    ("uint16_t", ScalarType::unsigned(16)),
    ("int16_t", ScalarType::signed(16)),
];

/// The type whose number is the index `key`.
pub fn element(intrinsic: &Intrinsic, key: &str) -> Result<ScalarType> {
    element_numbered(intrinsic.number(key)?)
}

pub fn element_numbered(number: u64) -> Result<ScalarType> {
    let found = usize::try_from(number).ok().and_then(|number| ELEMENTS.get(number));
    found.map_or_else(|| unknown("a matrix of another type"), |element| Ok(element.1))
}

pub fn element_named(name: &str) -> Result<ScalarType> {
    let found = ELEMENTS.iter().find(|element| element.0 == name);
    found.map_or_else(|| unknown(format_args!("a matrix of {name}")), |element| Ok(element.1))
}

/// One element of a product: a row times a column, plus an addend, each with its type.
pub fn multiply_add<'c>(
    [row, column]: [(&[Word<'c>], ScalarType); 2],
    addend: (Word<'c>, ScalarType),
    saturates: bool,
) -> Option<Word<'c>> {
    use ScalarType::*;
    match (row.1, column.1, addend.1) {
        (Float(a), Float(b), Float(c)) => {
            float::dot_product([(row.0, a), (column.0, b), (&[addend.0], c)])
        }
        (Int { signed: a, .. }, Int { signed: b, .. }, Int { bits: 32, signed }) => {
            let products = row.0.iter().zip(column.0);
            let products = products.map(|(&x, &y)| integer::widened(x, a) * integer::widened(y, b));
            let sum =
                products.fold(integer::widened(addend.0, signed), |sum, product| sum + product);
            Some(if saturates { integer::saturated_to_32(sum, signed) } else { sum.resized(32) })
        }
        _ => None,
    }
}
