//! Users' files as cases, and cases as files that run without us.

pub mod export;
pub mod import;
mod spelling;
