//! The tests of the whole program. They share one binary, because linking is slow.

mod eval;
mod inputs;
mod campaign;
mod eval;
mod inputs;
mod nightly;
mod runs;
mod support;
