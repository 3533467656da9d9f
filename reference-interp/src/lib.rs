//! Computes the results that the specifications allow a SPIR-V module.

#![allow(dead_code, unused_imports)]

mod arith;
mod grid;
mod limits;
mod memory;
mod mix;
mod outcome;
mod settings;

pub use arith::*;
pub use memory::{Memory, Output};
pub use outcome::*;
pub use settings::*;

pub fn run(
    _: &assay_ir::Checked,
    _: &assay_ir::Launch,
    _: &mut Memory,
    _: &Settings,
) -> Result<Run, Stop> {
    Err(Stop::Unsupported("running a module".into()))
}
