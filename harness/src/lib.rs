//! Finds miscompilations in SPIR-V compilers.

pub mod case;

pub mod target;

pub mod verdict;
