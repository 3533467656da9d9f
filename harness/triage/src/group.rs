//! From the findings of one target to their causes.
//!
//! A narrow form of a bug gets an id of its own only if it happens to be found before the broad form.
//! Grouping them afterwards keeps the order of the cases, and so the threads and shards, out of the ids.

use crate::recognise::BugPatterns;
use assay_oracle::verdict::Verdict;
use std::collections::BTreeMap;

/// What grouping needs to know of a finding.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub id: String,
    pub verdict: Verdict,
    pub patterns: BugPatterns,
    /// A baseline has an entry for it, which it keeps.
    pub is_listed: bool,
    /// It would turn a run green, and so may stand for no other finding.
    pub would_hide: bool,
}

/// For each id, that of the finding which stands for it. A cause stands for itself.
pub type Causes = BTreeMap<String, String>;

/// Gives a cause to every finding, and to every id that an `earlier` grouping folded into another.
/// The order of the findings does not matter.
pub fn group(findings: &[Candidate], earlier: &Causes) -> Causes {
    let mut causes: Causes = findings.iter().map(|it| (it.id.clone(), it.id.clone())).collect();
    causes.extend(earlier.clone());
    // Of two that explain each other, the one with the plainer id stays.
    let mut plainest_first: Vec<_> = findings.iter().collect();
    plainest_first.sort_by_key(|finding| (finding.id.len(), &finding.id));
    for narrow in plainest_first.iter().rev().filter(|finding| !finding.is_listed) {
        let is_cause = |broad: &Candidate| causes[&broad.id] == broad.id;
        if let Some(broad) = plainest_first.iter().find(|it| is_cause(it) && it.explains(narrow)) {
            for (id, cause) in &mut causes {
                if *id == narrow.id || *cause == narrow.id {
                    cause.clone_from(&broad.id);
                }
            }
        }
    }
    causes
}

impl Candidate {
    fn explains(&self, other: &Self) -> bool {
        self.id != other.id
            && self.verdict == other.verdict
            && !self.would_hide
            && self.patterns.cover(&other.patterns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        name::name,
        recognise::{Suspect, signs::Sign},
    };
    use assay_oracle::goal::Goal;

    fn finding(id: &str, signs: &[Sign]) -> Candidate {
        let (goal, signs) = (Goal::WrongValue, signs.iter().copied().collect());
        let (name, passes) = (name(&goal, None, &signs), [].into());
        let repro = Suspect { failure: 0, example: 0, goal, signs, passes, stack: None, name };
        let mut patterns = BugPatterns::default();
        patterns.learn(&repro, &repro);
        let (id, verdict) = (id.to_owned(), Verdict::Mismatch);
        Candidate { id, verdict, patterns, is_listed: false, would_hide: false }
    }

    fn causes(pairs: &[(&str, &str)]) -> Causes {
        pairs.iter().map(|&(id, cause)| (id.to_owned(), cause.to_owned())).collect()
    }

    #[test]
    fn every_finding_has_the_same_cause_in_any_order() {
        let mut findings = [
            finding("a", &[Sign::Loop, Sign::Call]),
            finding("loop", &[Sign::Loop]),
            finding("loop-twin", &[Sign::Loop]),
            finding("switch", &[Sign::Switch]),
        ];
        let expected =
            causes(&[("a", "loop"), ("loop", "loop"), ("loop-twin", "loop"), ("switch", "switch")]);
        for _ in 0..findings.len() {
            findings.rotate_left(1);
            assert_eq!(group(&findings, &Causes::new()), expected);
        }
    }

    #[test]
    fn what_was_folded_earlier_follows_its_cause() {
        let findings = [finding("call", &[Sign::Loop, Sign::Call]), finding("loop", &[Sign::Loop])];
        assert_eq!(
            group(&findings, &causes(&[("gone", "call")])),
            causes(&[("gone", "loop"), ("call", "loop"), ("loop", "loop")])
        );
    }

    #[test]
    fn a_known_bug_keeps_its_id_and_hides_no_new_one() {
        let (narrow, broad) =
            (finding("call", &[Sign::Loop, Sign::Call]), finding("loop", &[Sign::Loop]));
        for findings in [
            [Candidate { is_listed: true, ..narrow.clone() }, broad.clone()],
            [Candidate { verdict: Verdict::Crash, ..narrow.clone() }, broad.clone()],
            [narrow, Candidate { would_hide: true, ..broad }],
        ] {
            let apart = causes(&[("call", "call"), ("loop", "loop")]);
            assert_eq!(group(&findings, &Causes::new()), apart);
        }
    }
}
