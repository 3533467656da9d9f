//! Finds miscompilations in SPIR-V compilers.
//!
//! The library lets a project test a translator in its own process: draw a [`case`] with [`generate`],
//! wrap the translator with [`target::function`], and get a [`verdict`] from [`judge`].
//! What is hidden from these pages serves the program, its fuzz targets and its tests, and may change.

pub mod case;
pub mod generate;
pub mod judge;
pub mod target;
pub mod verdict;

#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod export;
#[doc(hidden)]
pub mod finding;
#[doc(hidden)]
pub mod fuzzing;

mod baseline;
mod campaign;
mod config;
mod console;
mod eval;
mod files;
mod import;
mod program;
mod reduce;
mod report;
mod room;
mod run_folder;
mod secrets;
mod sweep;
mod table;
