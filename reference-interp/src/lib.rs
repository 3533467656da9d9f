//! Computes the results that the specifications allow a SPIR-V module.

mod arith;

pub use arith::*;
