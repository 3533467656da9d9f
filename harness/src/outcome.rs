//! The exit status.

/// How a command ended. An `Err` in its place is printed, and counts as `Trouble`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// Nothing new was found.
    Clean = 0,
    Findings = 1,
    /// Bad input, our own failure, or nothing checked. The command has said which.
    Trouble = 2,
}
