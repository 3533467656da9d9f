//! Finds miscompilations in SPIR-V compilers.

pub mod baseline;

pub mod campaign;

pub mod case;

pub mod cli;

pub mod config;

pub mod console;

pub mod export;

pub mod eval;

pub mod files;

pub mod finding;

pub mod fuzzing;

pub mod generate;

pub mod import;

pub mod judge;

pub mod reduce;

pub mod report;

pub mod run_folder;

pub mod sweep;

pub mod target;

pub mod verdict;
