//! What it means to fail in the same way.

use assay_oracle::{
    case::Case,
    verdict::{Failure, Judgement, Symptom, WrongValue},
};
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

/// A symptom without what varies from one program to the next.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Goal {
    WrongValue,
    /// A tool's output stores poison.
    Poison,
    /// Memory changed that nothing should have written.
    StrayWrite,
    IllegalRecord(String),
    Expectation,
    InvalidOutput(String),
    UndefinedOutput(String),
    Crash(String),
    Timeout,
    Refusal(String),
}

/// A case, its judgement, and the one failure of it that is of interest.
#[derive(Clone, Debug)]
pub struct Specimen {
    pub case: Case,
    pub judgement: Judgement,
    /// An index into the judgement's failures.
    pub failure: usize,
    /// An index into that failure's wrong values, if it has any.
    pub example: usize,
}

impl Goal {
    pub fn of(symptom: &Symptom, example: usize) -> Self {
        match symptom {
            Symptom::WrongValues(values) => match values.examples.get(example) {
                Some(WrongValue { writer: None, .. }) => Self::StrayWrite,
                Some(WrongValue { actual: None, .. }) => Self::Poison,
                _ => Self::WrongValue,
            },
            Symptom::IllegalRecord { kind, .. } => Self::IllegalRecord(kind.clone()),
            Symptom::Expectation(_) => Self::Expectation,
            Symptom::InvalidOutput(why) => Self::InvalidOutput(signature(why)),
            Symptom::NewUndefinedBehaviour(what) => Self::UndefinedOutput(signature(rule_in(what))),
            Symptom::Crash(how) => Self::Crash(signature(how)),
            Symptom::Timeout => Self::Timeout,
            Symptom::Refusal(message) => Self::Refusal(signature(message)),
            other => Self::IllegalRecord(signature(&format!("{other:?}"))),
        }
    }

    /// Whether the failure is in single values, each of which belongs to a check.
    pub fn is_in_values(&self) -> bool {
        matches!(self, Self::WrongValue | Self::Poison | Self::StrayWrite)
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

    /// The case as a specimen, if it failed in this way. Where it has checks, only they count.
    pub fn find(&self, case: &Case, judgement: Judgement) -> Option<Specimen> {
        let counts = |failure: &Failure| {
            failure.check.is_some() || case.checks.is_empty() || !self.is_in_values()
        };
        let mut failures =
            judgement.failures.iter().enumerate().filter(|(_, failure)| counts(failure));
        let (failure, example) =
            failures.find_map(|(index, failure)| Some((index, self.shown_by(failure)?)))?;
        Some(Specimen { case: case.clone(), judgement, failure, example })
    }
}

impl Specimen {
    pub fn failure(&self) -> &Failure {
        &self.judgement.failures[self.failure]
    }

    pub fn goal(&self) -> Goal {
        Goal::of(&self.failure().symptom, self.example)
    }

    pub fn wrong_value(&self) -> Option<&WrongValue> {
        match &self.failure().symptom {
            Symptom::WrongValues(values) => values.examples.get(self.example),
            _ => None,
        }
    }

    /// The invocation that stored a judgement's first wrong value, or else the first of all.
    pub fn invocation_of(judgement: &Judgement) -> [u32; 3] {
        match judgement.failures.first().map(|failure| &failure.symptom) {
            Some(Symptom::WrongValues(values)) => writer_of(values.examples.first()),
            _ => writer_of(None),
        }
    }

    /// The invocation that stored the wrong value, or else the first.
    pub fn invocation(&self) -> [u32; 3] {
        writer_of(self.wrong_value())
    }
}

fn writer_of(wrong: Option<&WrongValue>) -> [u32; 3] {
    wrong.and_then(|wrong| wrong.writer).map_or([0; 3], |(_, invocation)| invocation)
}

/// Undefined behaviour is told as `SITE, with operands ...: RULE; the other site`.
fn rule_in(description: &str) -> &str {
    let rule = description.split_once(": ").map_or(description, |(_, rule)| rule);
    rule.split("; ").next().unwrap_or(rule)
}

/// The words of a message, in lower case, without the folders, ids, addresses, numbers, versions and
/// type widths that differ between two sightings of one bug.
fn signature(message: &str) -> String {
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
    fn undefined_behaviour_is_known_by_its_rule() {
        let told = "%9 = OpUDiv in invocation (1, 0, 0), with operands 4, 0: division by zero; the poison comes from %3";
        assert_eq!(rule_in(told), "division by zero");
    }
}
