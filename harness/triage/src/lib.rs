//! From a failure to its cause. It sees compilers only through the trait, and writes no report.
//!
//! [`Registry::examine`] takes each failure of a case one way: [`recognise`], [`reduce`], [`blame`],
//! and record under its [`name`] in the caller's [`Archive`]. When a run has ended, [`group`] gives
//! each finding its cause, by its [`clues`].

mod archive;
pub mod blame;
pub mod clues;
mod failing;
pub mod group;
mod inquiry;
pub mod name;
pub mod recognise;
pub mod reduce;
pub mod refusal;
mod registry;
mod scope;

pub use archive::{Archive, Dossier};
pub use failing::FailingCase;
pub use inquiry::{Examination, Untold};
pub use registry::{Archived, Options, Registry};
pub use scope::{Scope, Sieve};
