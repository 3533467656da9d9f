//! What is kept of each finding that triage makes: a folder with its repro, its exports and its report.

mod account;
mod chain;
mod dossier;
mod elsewhere;
mod evidence;
mod folders;
mod inside;
mod listing;
mod patterns;
mod pictures;
mod processor;
mod record;
pub(crate) mod report;
mod shared;
mod side;
mod signs;
#[cfg(test)]
mod tests;
mod variants;

pub use folders::{FindingFolders, open, open_sides, open_with_variants};
pub use patterns::{load_patterns, save_patterns};
pub use pictures::PICTURES;
pub use record::{Finding, Repeats, Triage, Variant};
pub use side::Side;
pub use variants::{VARIANTS, list_variants, load_variants, make_variant};
