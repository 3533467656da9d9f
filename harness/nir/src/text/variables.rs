//! Arrays that a driver has kept as variables. Each gets a place in scratch memory, so a
//! dereference is an offset.

use super::{Operation, Source, header::MOST_BYTES};
use crate::{Result, changed, unknown};
use std::collections::HashMap;

/// Every scalar of a variable has room for 64 bits.
pub const SCALAR_BYTES: u32 = 8;

pub struct Variables<'a> {
    offsets: HashMap<&'a str, u32>,
    /// The end of the scratch memory that is taken.
    pub end: u32,
}

impl<'a> Variables<'a> {
    pub fn after(scratch_bytes: u32) -> Self {
        Self { offsets: HashMap::new(), end: scratch_bytes }
    }

    /// Such as `&t (function_temp uint[20])` or `&(*%4)[%7] (function_temp uint)  (in bounds)`.
    pub fn dereference(&mut self, kind: &str, text: &'a str) -> Result<Operation<'a>> {
        let Some((path, ty)) = text.rsplit_once(" (function_temp ") else {
            return unknown("a variable that is not a function's own");
        };
        let Some(bytes) = size_of_type(ty.split(')').next().unwrap_or(ty)) else {
            return unknown("a variable that is no array of numbers");
        };
        match kind {
            "deref_var" if self.end <= MOST_BYTES => {
                let offset = *self.offsets.entry(path).or_insert(self.end);
                self.end = self.end.max(offset + bytes);
                Ok(Operation::Constant([offset.into()][..].into()))
            }
            "deref_array" => {
                let parts = path
                    .strip_prefix("&(*")
                    .and_then(|rest| rest.strip_suffix(']')?.split_once(")["));
                let Some((array, index)) = parts else {
                    return changed("a dereference cannot be read");
                };
                let index = index.parse().map_or_else(
                    |_| Source::parse(index).map(Index::Value),
                    |at| Ok(Index::Fixed(at)),
                )?;
                Ok(Operation::Element { array: Source::parse(array)?, index, stride: bytes })
            }
            _ => unknown(format_args!("`{kind}`")),
        }
    }
}

pub enum Index {
    Fixed(i64),
    Value(Source),
}

/// Of a type such as `f16mat2x3[4]`.
fn size_of_type(ty: &str) -> Option<u32> {
    let (element, lengths) = ty.split_once('[').unwrap_or((ty, ""));
    let is_scalar = ["bool", "int", "uint", "float", "bfloat", "double"].iter().any(|name| {
        element.strip_prefix(name).is_some_and(|width| ["", "8_t", "16_t", "64_t"].contains(&width))
    });
    let scalars: u32 = match (element.split_once("vec"), element.split_once("mat")) {
        _ if is_scalar => 1,
        (Some((_, count)), _) => count.parse().ok()?,
        (_, Some((_, sides))) => {
            let (columns, rows) = sides.split_once('x').unwrap_or((sides, sides));
            columns.parse::<u32>().ok()?.checked_mul(rows.parse().ok()?)?
        }
        _ => return None,
    };
    let mut lengths = lengths.split(['[', ']']).filter(|length| !length.is_empty());
    let bytes = lengths.try_fold(scalars.checked_mul(SCALAR_BYTES)?, |bytes, length| {
        bytes.checked_mul(length.parse().ok()?)
    });
    bytes.filter(|&bytes| bytes <= MOST_BYTES)
}
