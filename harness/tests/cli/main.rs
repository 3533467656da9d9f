//! The tests of the whole program. They share one binary, because linking is slow.

mod builtin;
mod campaign;
mod eval;
mod findings;
mod campaign;
mod eval;
mod eval;
mod inputs;
mod inputs;
mod nightly;
mod runs;
mod eval;
mod export;
mod inputs;
mod support;
mod sweep;
mod targets;
mod workers;
