//! The tests of the whole program. They share one binary, because linking is slow.

mod inputs;
mod eval;
mod support;
