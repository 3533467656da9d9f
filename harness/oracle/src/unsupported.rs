//! Telling an input that we cannot run from one that is broken.

/// The cause of an error about a file that may well be valid, but that we cannot run.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unsupported(pub String);

/// `feature` is a noun.
pub fn unsupported(feature: impl std::fmt::Display) -> anyhow::Error {
    Unsupported(format!("no support for {feature}")).into()
}
