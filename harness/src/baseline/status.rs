//! Row names and statuses, in the form that Mesa's deqp-runner reads.

use assay_oracle::verdict::Verdict;
use serde::{Deserialize, Serialize};
use std::{fmt, fmt::Write, str::FromStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Pass,
    Fail,
    Crash,
    Timeout,
    Skip,
    Warn,
    Flake,
    ExpectedFail,
    Fixed,
}

/// The first spelling of each status is the one that is written.
const SPELLINGS: [(&str, Status); 12] = [
    ("Pass", Status::Pass),
    ("Fail", Status::Fail),
    ("Crash", Status::Crash),
    ("Timeout", Status::Timeout),
    ("Skip", Status::Skip),
    ("Warn", Status::Warn),
    ("Flake", Status::Flake),
    ("ExpectedFail", Status::ExpectedFail),
    ("UnexpectedImprovement(Pass)", Status::Fixed),
    ("UnexpectedPass", Status::Fixed),
    ("KnownFlake", Status::Flake),
    ("Missing", Status::Skip),
];

impl Status {
    /// Whether a baseline entry with this status expects a failure.
    pub fn expects_failure(self) -> bool {
        matches!(self, Self::Fail | Self::Crash | Self::Timeout | Self::ExpectedFail | Self::Flake)
    }

    /// Whether a baseline entry with this status covers a failure with this verdict.
    pub fn covers(self, verdict: Verdict) -> bool {
        matches!(verdict.into(), Self::Fail | Self::Crash | Self::Timeout)
            && self.includes(verdict.into())
    }

    /// Whether an entry with this status already says what one with `other` would.
    pub(super) fn includes(self, other: Self) -> bool {
        self == other || matches!(self, Self::ExpectedFail | Self::Flake) && other.expects_failure()
    }
}

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Pass,
            Verdict::Crash => Self::Crash,
            Verdict::Timeout => Self::Timeout,
            Verdict::Unsupported => Self::Skip,
            Verdict::Undefined | Verdict::Inconclusive => Self::Warn,
            // A mismatch, a refusal or an unmet expectation. No other verdict may pass unseen either.
            _ => Self::Fail,
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spelling = SPELLINGS.iter().find(|(_, status)| status == self);
        f.write_str(spelling.ok_or(fmt::Error)?.0)
    }
}

impl FromStr for Status {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        match SPELLINGS.iter().find(|(spelling, _)| spelling.eq_ignore_ascii_case(text)) {
            Some(&(_, status)) => Ok(status),
            None => anyhow::bail!("{text:?} is not a status: use Fail, Crash or Timeout"),
        }
    }
}

/// `LABEL/NAME`, safe in a CSV file.
pub fn row_name(label: &str, name: &str) -> String {
    format!("{}/{}", encode(label), encode(name))
}

/// Percent-encodes what would end a field, or start a formula or a comment. Quoting would not do,
/// because deqp-runner splits a line at its first commas whatever surrounds them.
pub fn encode(name: &str) -> String {
    let mut encoded = String::with_capacity(name.len());
    for (at, character) in name.char_indices() {
        let is_first = at == 0;
        let is_outermost = is_first || at + character.len_utf8() == name.len();
        let is_special = matches!(character, ',' | ';' | '"' | '%' | '\u{2028}' | '\u{2029}')
            || matches!(character, '\u{feff}' | '\u{fffe}' | '\u{ffff}')
            || character.is_control()
            || (is_first && matches!(character, '=' | '+' | '-' | '@' | '#'))
            || (is_outermost && character.is_whitespace());
        if is_special {
            for byte in character.encode_utf8(&mut [0; 4]).bytes() {
                let _ = write!(encoded, "%{byte:02X}");
            }
        } else {
            encoded.push(character);
        }
    }
    encoded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_end_its_field_or_start_a_formula() {
        assert_eq!(
            row_name("=gpu", "a,\"b\"\n\u{1b}%.amber "),
            "%3Dgpu/a%2C%22b%22%0A%1B%25.amber%20"
        );
        assert_eq!(row_name("vulkan", "dir/é a-b.case"), "vulkan/dir/é a-b.case");
    }

    #[test]
    fn an_entry_covers_only_its_own_kind_of_failure() {
        assert!(Status::Fail.covers(Verdict::Rejected));
        assert!(!Status::Fail.covers(Verdict::Crash));
        assert!(Status::ExpectedFail.covers(Verdict::Crash));
        assert!(!Status::ExpectedFail.covers(Verdict::Pass));
    }
}
