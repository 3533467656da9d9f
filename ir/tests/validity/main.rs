//! The static rules that the oracle rests on, each as a module that breaks it beside the nearest
//! one that does not. `spirv-val`, if it is installed, is held to the same verdicts.

mod arithmetic;
mod concurrency;
mod damage;
mod differential;
mod floats;
mod matrices;
mod placement;
mod stages;
mod support;
