//! The case and its file, the trait for a compiler under test, what a module needs of one, and the
//! judge that holds its results to what the specifications allow.

pub mod case;
pub mod executed;
pub mod goal;
pub mod host;
pub mod interruption;
pub mod judge;
pub mod linking;
pub mod needs;
pub mod packing;
pub mod passes;
pub mod requirement;
pub mod show;
pub mod signs;
pub mod specialize;
pub mod stack;
pub mod target;
pub mod unsupported;
pub mod usage;
pub mod verdict;
pub mod words;
