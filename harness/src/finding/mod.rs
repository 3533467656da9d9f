//! Findings: one for each bug, with an id, a repro and a report.

mod record;

pub use record::{Finding, Reduction, Repeats, Triage};
