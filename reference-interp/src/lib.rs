//! Computes the results that the specifications allow a SPIR-V module.
//!
//! Comments cite the rule behind each surprise. "SPIR-V" with a number is a section of SPIR-V 1.6,
//! revision 6. VK-prec is Vulkan's "Precision and Operation of SPIR-V Instructions", and CLenv the
//! OpenCL SPIR-V Environment. Where the texts are silent or disagree, every reading is allowed.

mod activity;
mod arith;
mod draw;
mod grid;
mod lanes;
mod limits;
mod link;
mod machine;
mod memory;
mod mix;
mod ordering;
mod outcome;
mod print;
mod program;
mod run;
mod settings;
mod unchecked;

pub use activity::Activity;
pub use arith::*;
pub use link::{LinkError, link};
pub use memory::{Memory, Output};
pub use outcome::*;
pub use print::{Printout, directives};
pub use run::{run, run_stages};
pub use settings::*;
pub use unchecked::{Cause, Reason, Unchecked};
