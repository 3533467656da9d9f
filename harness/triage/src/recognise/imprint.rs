//! Exactly how a case failed, so that a later run can tell the same failure from one that looks like it.

use assay_oracle::{
    case::{Case, Run},
    goal::Goal,
    verdict::{Failure, Judgement, Symptom, Verdict},
};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::{collections::BTreeSet, num::ParseIntError};

/// A hash that is the same on every machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Fingerprint(u64);

/// One failure of one case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Imprint {
    verdict: Verdict,
    step: usize,
    check: Option<usize>,
    /// How many values were wrong.
    wrong: u64,
    symptom: Fingerprint,
    /// The findings that it was put down to.
    pub ids: BTreeSet<String>,
    /// The case failed in some other way, or passed, when it was run again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unsteady: bool,
}

/// How a failure compares with what the same case did in an earlier run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Nothing is known of the case.
    Unknown,
    /// It failed in the very same way, and was put down to these findings.
    Same(BTreeSet<String>),
    /// What was right is wrong, or what was wrong has other wrong values. Holds the findings that
    /// it had then: if one of them has been fixed since, that may explain the change.
    Worse(BTreeSet<String>),
    /// It failed otherwise, as a partial fix could make it.
    Other,
}

impl Fingerprint {
    pub fn of(value: &impl Serialize) -> Self {
        let bytes = postcard::to_stdvec(value).expect("plain data can be serialised");
        let hash = Sha256::digest(bytes);
        Self(hash.iter().take(8).fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// Of all that the compiler is given, and so not of the case's name.
    pub fn of_case(case: &Case) -> Self {
        let modules: Vec<_> = case.modules.iter().map(|module| &module.words).collect();
        let buffers = case.buffers.iter().map(|buffer| serde_bytes::Bytes::new(&buffer.bytes));
        let buffers: Vec<_> = buffers.map(|bytes| Sha256::digest(bytes).to_vec()).collect();
        let runs: Vec<_> = case.runs().map(essentials).collect();
        let all = (modules, buffers, runs, &case.passes, case.schedule);
        let images: Vec<_> = case.runs().flat_map(|run| &run.bindings.images).collect();
        let draws = case.runs().filter_map(|run| Some((&run.pipeline, run.draw()?)));
        let draws: Vec<_> = draws.collect();
        if !draws.is_empty() {
            return Self::of(&(all, images, draws));
        }
        if images.is_empty() { Self::of(&all) } else { Self::of(&(all, images)) }
    }
}

/// Baselines store fingerprints, so these parts and their order are fixed.
fn essentials(run: &Run) -> impl Serialize {
    let (stage, bindings) = (run.stage(), &run.bindings);
    (
        (&stage.entry, run.groups(), run.local(), &stage.specializations),
        (&bindings.descriptors, bindings.push_constants, &bindings.arguments, stage.subgroups),
    )
}

impl From<Fingerprint> for String {
    fn from(fingerprint: Fingerprint) -> Self {
        format!("{:016x}", fingerprint.0)
    }
}

impl TryFrom<String> for Fingerprint {
    type Error = ParseIntError;

    fn try_from(text: String) -> Result<Self, ParseIntError> {
        u64::from_str_radix(&text, 16).map(Self)
    }
}

impl Imprint {
    /// One for each failure, in their order.
    pub fn all_of(judgement: &Judgement) -> Vec<Self> {
        judgement.failures.iter().map(Self::of).collect()
    }

    fn of(failure: &Failure) -> Self {
        let (wrong, symptom) = match &failure.symptom {
            Symptom::WrongValues(values) => {
                let each = values.examples.iter().map(|one| (one.buffer, one.offset, one.actual));
                (values.wrong, Fingerprint::of(&Vec::from_iter(each)))
            }
            other => (0, Fingerprint::of(&Goal::of(other, 0))),
        };
        Self {
            verdict: failure.symptom.verdict(),
            step: failure.step,
            check: failure.check,
            wrong,
            symptom,
            ids: BTreeSet::new(),
            is_unsteady: false,
        }
    }

    pub fn is_of_hang(&self) -> bool {
        self.verdict == Verdict::Timeout
    }

    fn is_beside(&self, other: &Self) -> bool {
        (self.step, self.check) == (other.step, other.check)
    }

    pub fn is_repeat_of(&self, other: &Self) -> bool {
        self.is_beside(other)
            && (self.verdict, self.wrong, self.symptom)
                == (other.verdict, other.wrong, other.symptom)
    }

    /// `earlier` are all the failures that its case had: none if it passed.
    pub fn change_from(&self, earlier: &[Self]) -> Change {
        if let Some(same) = earlier.iter().find(|other| self.is_repeat_of(other)) {
            return Change::Same(same.ids.clone());
        }
        // A crash hides what the checks would have given, and a step that fails hides those after it.
        let was_hidden = |other: &Self| {
            other.verdict != Verdict::Mismatch
                || other.wrong == 0 && other.check.is_none()
                || other.step < self.step
        };
        if earlier.iter().any(was_hidden) {
            return Change::Other;
        }
        let is_mismatch = self.verdict == Verdict::Mismatch;
        match earlier.iter().find(|other| is_mismatch && self.is_beside(other)) {
            None => Change::Worse(BTreeSet::new()),
            Some(other) if self.wrong >= other.wrong => Change::Worse(other.ids.clone()),
            Some(_) => Change::Other,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrong_values(check: usize, wrong: u64, values: u64) -> Imprint {
        Imprint {
            verdict: Verdict::Mismatch,
            step: 0,
            check: Some(check),
            wrong,
            symptom: Fingerprint(values),
            ids: ["bug".to_owned()].into(),
            is_unsteady: false,
        }
    }

    #[test]
    fn only_what_was_seen_to_be_better_can_be_worse() {
        let before = wrong_values(0, 4, 1);
        let crash = Imprint { verdict: Verdict::Crash, check: None, ..wrong_values(0, 0, 9) };
        let (bug, none) = (before.ids.clone(), BTreeSet::new());
        for (now, change) in [
            (wrong_values(0, 4, 1), Change::Same(bug.clone())),
            (wrong_values(0, 4, 2), Change::Worse(bug.clone())),
            (wrong_values(0, 5, 2), Change::Worse(bug)),
            (wrong_values(0, 3, 2), Change::Other),
            (wrong_values(1, 1, 2), Change::Worse(none.clone())),
            (crash.clone(), Change::Worse(none.clone())),
        ] {
            assert_eq!(now.change_from(std::slice::from_ref(&before)), change, "{now:?}");
        }
        assert_eq!(before.change_from(&[]), Change::Worse(none));
        assert_eq!(before.change_from(&[crash]), Change::Other);
    }

    #[test]
    fn a_fingerprint_is_the_start_of_a_sha_256() {
        // The digest of "abc" in FIPS 180-2.
        assert_eq!(String::from(Fingerprint::of(b"abc")), "ba7816bf8f01cfea");
    }

    /// The digest is Python's `hashlib`, of these values written out by postcard's specification.
    #[test]
    fn a_case_keeps_the_fingerprint_that_baselines_hold() {
        use assay_ir::{Argument, Descriptor, Environment, ScalarType, SubgroupSize};
        use assay_oracle::case::{Buffer, CaseModule, Step};
        let mut run = Run::compute(0, "k", [5, 6, 7]);
        run.set_local(Some([8, 9, 10]));
        run.stage_mut().specializations.insert(11, 12);
        run.stage_mut().subgroups.size = Some(SubgroupSize::Exactly(16));
        run.stage_mut().subgroups.full = true;
        run.bindings.descriptors.push(Descriptor::storage(13, 0));
        run.bindings.push_constants = Some(0);
        run.bindings.arguments.push(Argument::Local(14));
        let mut case = Case::new("any", Environment::Vulkan);
        case.modules.push(CaseModule::new("any", vec![3, 4]));
        case.buffers.push(Buffer::new("any", ScalarType::U32, b"abc".to_vec()));
        case.steps.push(Step::Run(run));
        assert_eq!(String::from(Fingerprint::of_case(&case)), "a260965143300b75");
    }
}
