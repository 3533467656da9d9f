//! Finds miscompilations in SPIR-V compilers.
//!
//! To test a pass in your own process, wrap it with [`target::function`], and give that to a [`Hunt`]
//! in a `#[test]` or to a [`Fuzzer`] under `cargo fuzz`. Each [`Finding`] comes reduced and explained.
//!
//! The parts are here too: draw a [`case`] with [`generate`], get a [`verdict`] from [`judge`], then
//! [`reduce`] and [`export`] it. A back end of your own implements [`target::Target`], and is given a [`run`].
//! What is hidden from these pages serves the program and its tests, and may change.

mod api;

pub use api::*;

#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod finding;

mod baseline;
mod campaign;
mod choice;
mod config;
mod eval;
mod input;
mod kept;
mod library;
mod outcome;
mod report;
mod run_folder;
mod sweep;
mod table;
mod target_args;
