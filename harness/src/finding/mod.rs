//! Findings: one for each bug, with an id, a repro and a report.
//!
//! A failure is first looked up by its signs, which takes no compile. Only one that matches no known
//! pattern is reduced; its repro then gives it a name, and the pattern by which it is known from then on.

mod account;
mod dossier;
mod evidence;
mod inquiry;
mod listing;
mod patterns;
mod processor;
mod record;
mod registry;
mod report;
#[cfg(test)]
mod tests;

pub use inquiry::{Examination, Untold};
pub use patterns::{load_patterns, save_patterns};
pub use record::{Finding, Repeats, Triage};
pub use registry::{Options, Registry};
