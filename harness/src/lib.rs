//! Finds miscompilations in SPIR-V compilers.
//!
//! The library lets a project test a translator in its own process: draw a [`case`] with [`generate`],
//! wrap the translator with [`target::function`], and get a [`verdict`] from [`judge`].
//! For a back end of its own, it implements [`target::Target`], which is given a [`run`].
//! What is hidden from these pages serves the program, its fuzz targets and its tests, and may change.

mod api;

pub use api::*;

#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod finding;
#[doc(hidden)]
pub mod fuzzing;

mod baseline;
mod campaign;
mod choice;
mod config;
mod eval;
mod input;
mod outcome;
mod report;
mod run_folder;
mod sweep;
mod table;
mod target_args;
