//! Findings: one for each bug, with an id, a repro and a report.
//!
//! A failure is first looked up by its [`signs`], which takes no compile. Only one that matches no known
//! pattern is reduced; its repro then gives it a name, and the pattern by which it is known from then on.

mod account;
mod audit;
mod dossier;
mod evidence;
mod imprint;
mod inquiry;
mod known;
mod listing;
mod name;
mod prior;
mod processor;
mod record;
mod registry;
mod report;
mod signs;
mod stack;
mod suspect;
#[cfg(test)]
mod tests;

pub use imprint::{Change, Fingerprint, Imprint};
pub use inquiry::{Examination, Sighting, Untold};
pub use known::Patterns;
pub use prior::{KnownBugs, Prior, Scrutiny};
pub use record::{Finding, Repeats, Triage};
pub use registry::{Options, Registry};
