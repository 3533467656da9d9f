//! Computes the results that the specifications allow a SPIR-V module.

mod arith;
mod grid;
mod lanes;
mod limits;
mod machine;
mod memory;
mod mix;
mod ordering;
mod outcome;
mod program;
mod run;
mod settings;

pub use arith::*;
pub use memory::{Memory, Output};
pub use outcome::*;
pub use run::run;
pub use settings::*;
