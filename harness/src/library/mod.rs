//! Campaigns in the caller's process: under `cargo test`, proptest and `cargo fuzz`. Each lends the
//! caller's target to the engine that the command line uses.

mod finding;
mod fuzzer;
mod hunt;
mod loan;
pub mod read;
#[cfg(feature = "proptest")]
mod strategy;

pub use finding::Finding;
pub use fuzzer::Fuzzer;
pub use hunt::{Hunt, reduce};
#[cfg(feature = "proptest")]
pub use strategy::{Cases, Drawn, Shrinking, cases};
