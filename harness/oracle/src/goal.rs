//! What it means to fail in the same way.

use crate::verdict::{Failure, Symptom, WrongValue};
use assay_reference::RecordFault;
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

/// A symptom without what varies from one program to the next.
///
/// Baselines store it and hash it, so its variants keep their order and its words their spelling.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Goal {
    WrongValue,
    /// A tool's output stores poison.
    Poison,
    /// Memory changed that nothing should have written.
    StrayWrite,
    /// Holds the name of a [`RecordFault`].
    IllegalRecord(String),
    Expectation,
    InvalidOutput(String),
    UndefinedOutput(String),
    Crash(String),
    Timeout,
    Refusal(String),
    WrongText,
}

impl Goal {
    pub fn of(symptom: &Symptom, example: usize) -> Self {
        match symptom {
            Symptom::WrongValues(values) => match values.examples.get(example) {
                Some(WrongValue { writer: None, .. }) => Self::StrayWrite,
                Some(WrongValue { actual: None, .. }) => Self::Poison,
                _ => Self::WrongValue,
            },
            Symptom::IllegalRecord { kind, .. } => Self::IllegalRecord(kind.to_string()),
            Symptom::Expectation(_) => Self::Expectation,
            Symptom::InvalidOutput(why) => Self::InvalidOutput(signature(why)),
            Symptom::NewUndefinedBehaviour(behaviour) => {
                Self::UndefinedOutput(signature(&behaviour.rule))
            }
            Symptom::EndlessOutput { .. } => {
                Self::UndefinedOutput("it has not ended after instructions".into())
            }
            Symptom::Crash { message, .. } => Self::Crash(signature(message)),
            Symptom::Timeout => Self::Timeout,
            Symptom::WrongText(_) => Self::WrongText,
            Symptom::Refusal(message) => Self::Refusal(signature(message)),
        }
    }

    /// Whether the failure is in single values, each of which belongs to a check.
    pub fn is_in_values(&self) -> bool {
        matches!(self, Self::WrongValue | Self::Poison | Self::StrayWrite)
    }

    /// Whether the failure is in which invocation was which lane.
    pub fn is_about_lanes(&self) -> bool {
        let faults = [RecordFault::SubgroupSize, RecordFault::LaneMapping];
        faults.iter().any(|fault| *self == Self::IllegalRecord(fault.to_string()))
    }

    /// Whether a wrong value that went on into a branch, an address or a bound would fail so.
    pub fn may_follow_wrong_value(&self) -> bool {
        matches!(self, Self::Poison | Self::StrayWrite | Self::UndefinedOutput(_))
    }

    /// The index of a wrong value that shows this goal, or 0 for a failure that has none.
    pub fn shown_by(&self, failure: &Failure) -> Option<usize> {
        let examples = match &failure.symptom {
            Symptom::WrongValues(values) => values.examples.len(),
            _ => 1,
        };
        (0..examples).find(|&example| Self::of(&failure.symptom, example) == *self)
    }
}

/// The words of a message, in lower case, without the folders, ids, addresses, numbers, versions and
/// type widths that differ between two sightings of one bug.
pub fn signature(message: &str) -> String {
    static VARYING: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"\(Producer: .*|[\w.+-]*/|'?\d+\[%\w+\]'?|%[\w.]+|<\d+ x \w+>|\b0x[0-9a-fA-F]+\b|\b(v\d+)?[a-z]?\d\w*";
        Regex::new(pattern).expect("the pattern is valid")
    });
    static TYPE_OR_MODE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("^(r?(u?(char|short|int|long)|half|float|double)|rt[eznp]|)$")
            .expect("the pattern is valid")
    });
    let plain = VARYING.replace_all(&up_to_one_symbol(message), " ").to_ascii_lowercase();
    let words = plain
        .split(|c: char| !c.is_ascii_alphanumeric())
        .map(|word| word.trim_matches(|c: char| c.is_ascii_digit()));
    words.filter(|word| !TYPE_OR_MODE.is_match(word)).collect::<Vec<_>>().join(" ")
}

/// Whether it is a linker's complaint of a function that its library lacks.
pub fn names_a_symbol(message: &str) -> bool {
    up_to_one_symbol(message) != message
}

/// A linker lists every function that it lacks, in no fixed order, each with the types of its
/// parameters. This ends the message with the bare name that comes first in the alphabet.
fn up_to_one_symbol(message: &str) -> String {
    let mut parts = message.split("_Z");
    let before = parts.next().unwrap_or_default();
    let names = parts.filter_map(|mangled| {
        let name = mangled.trim_start_matches(|c: char| c.is_ascii_digit());
        name.get(..mangled[..mangled.len() - name.len()].parse().ok()?)
    });
    names.min().map_or_else(|| message.to_owned(), |name| format!("{before}{name}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use assay_reference::{Site, UndefinedBehaviour};

    #[test]
    fn two_sightings_of_one_assertion_have_one_signature() {
        let first = signature(
            "SIGABRT: ../src/fold.c:12: fold: Assertion `w == 32' failed at 0x7f00aa, %17",
        );
        let second = signature(
            "SIGABRT: /build/fold.c:98: fold: Assertion `w == 64' failed at 0x11, %main_2",
        );
        assert_eq!(first, "sigabrt fold c fold assertion w failed at");
        assert_eq!(first, second);
        assert_ne!(
            first,
            signature("SIGABRT: ../src/fold.c:12: lower: Assertion `w == 32' failed")
        );
    }

    #[test]
    fn a_missing_symbol_is_known_by_its_name_at_any_type() {
        assert_eq!(
            signature("Symbols not found: [ _Z4fmodff, _Z21convert_uchar_sat_rtpf ]"),
            "symbols not found convert sat"
        );
        assert_eq!(
            signature("Symbols not found: [ _Z17convert_long4_satDv4_d ]"),
            "symbols not found convert sat"
        );
    }

    #[test]
    fn an_endless_output_keeps_the_goal_that_baselines_hold() {
        assert_eq!(
            Goal::of(&Symptom::EndlessOutput { instructions: 1_000_000 }, 0),
            Goal::UndefinedOutput(signature("it has not ended after 1000000 instructions"))
        );
    }

    #[test]
    fn undefined_behaviour_is_known_by_its_rule_whatever_its_operands_look_like() {
        let mut behaviour = UndefinedBehaviour::default();
        behaviour.operands = vec!["bits 0 to 15: 4; bits 16 to 31: 0".into()];
        behaviour.rule = "division by zero".into();
        behaviour.other = Some(Site::default());
        assert_eq!(
            Goal::of(&Symptom::NewUndefinedBehaviour(Box::new(behaviour)), 0),
            Goal::UndefinedOutput("division by zero".into())
        );
    }
}
