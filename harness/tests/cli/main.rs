//! The tests of the whole program. They share one binary, because linking is slow.

mod against;
mod builtin;
mod campaign;
mod eval;
mod export;
mod findings;
mod generate;
mod given;
mod inputs;
mod interruption;
mod library;
mod machine;
mod nightly;
mod reports;
mod runs;
mod secrets;
mod snapshots;
mod stored;
mod support;
mod sweep;
mod targets;
mod validity;
mod variants;
mod verdict;
mod workers;
mod writing;
