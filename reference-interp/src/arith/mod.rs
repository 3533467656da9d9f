//! The arithmetic of values: which results each operation may give on which operands.

mod address;
mod blame;
mod citation;
mod combiner;
mod convert;
mod describe;
mod float;
mod floats;
mod format;
mod history;
mod ieee;
mod integer;
pub(crate) mod interpolated;
mod moves;
mod operation;
mod packed;
mod prepare;
mod quick;
mod real;
mod relaxed;
mod rules;
mod scalar;
#[cfg(test)]
mod tests;
pub(crate) mod texel;

pub use combiner::Combiner;
pub use format::{Rounding, decode_float, encode_float};
pub use ieee::{Conversion, Converted};
pub(crate) use integer::QuickInteger;
pub use moves::Move;
pub use operation::{Operation, Trap};
pub(crate) use quick::Shortcut;
pub use rules::{Choices, Rules};
pub use scalar::{Field, Scalar, Tightness};
