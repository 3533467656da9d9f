//! The patterns by which the findings of one target are recognised without a compile.

use super::{
    handover::Handover,
    signs::{Sign, Signs},
    suspect::Suspect,
};
use crate::name::is_told_by_message;
use assay_oracle::goal::Goal;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// After this many reductions have ended at one id, what they have in common is taken to be its pattern.
const ENOUGH_REPROS: usize = 3;
/// After this many have ended at a pattern that says only how the program is launched or addressed, it is believed.
const ENOUGH_BLANK_REPROS: usize = 16;

/// A failure has a pattern if it fails in its way, after its passes, and shows all its signs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pattern {
    pub goal: Goal,
    pub signs: Signs,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    passes: BTreeSet<String>,
    /// So many reductions ended at it that it needs no headline.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_confirmed: bool,
    /// It is of a crash, and says nothing of those at another site than its repro's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_of_one_site: bool,
    /// It is of a failure whose reduction went elsewhere, perhaps to another bug. So it saves reducing
    /// that failure again, and says nothing more of this one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_drifted: bool,
}

impl Pattern {
    fn explains(&self, goal: &Goal, signs: &Signs, passes: &BTreeSet<String>) -> bool {
        // A pattern that says nothing of what the code does would account for every other bug.
        let is_blank = !self.signs.iter().any(is_headline)
            && self.passes.is_empty()
            && !self.is_confirmed
            && !is_told_by_message(goal);
        self.goal == *goal
            && self.signs.is_subset(signs)
            && self.passes.is_subset(passes)
            && !(is_blank && signs.iter().any(is_headline))
    }

    /// Without the signs that no id speaks of, and in which two repros of one bug often differ.
    fn blurred(&self) -> Self {
        let blur = |&sign: &Sign| match sign {
            Sign::ConstantOperand(_) | Sign::Addressing(_) => None,
            other => Some(anywhere(other)),
        };
        Self { signs: self.signs.iter().filter_map(blur).collect(), ..self.clone() }
    }
}

/// The patterns of one finding.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BugPatterns(Vec<Pattern>);

impl BugPatterns {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The ways in which the bug has failed, that of its repro first.
    pub(crate) fn goals(&self) -> impl Iterator<Item = &Goal> {
        let mut seen = BTreeSet::new();
        self.0.iter().map(|pattern| &pattern.goal).filter(move |&goal| seen.insert(goal))
    }

    /// Whether these would recognise every failure that `other` does, of the kind that its repro has.
    pub(crate) fn cover(&self, other: &Self) -> bool {
        let Some(first) = other.0.first() else { return false };
        let is_covered = |Pattern { goal, signs, passes, .. }: Pattern| {
            self.of_repros(&goal).any(|ours| ours.blurred().explains(&goal, &signs, &passes))
        };
        other.of_repros(&first.goal).map(Pattern::blurred).all(is_covered)
    }

    fn of_repros(&self, goal: &Goal) -> impl Iterator<Item = &Pattern> {
        self.0.iter().filter(move |pattern| pattern.goal == *goal && !pattern.is_drifted)
    }

    /// Adds those that another run learned of the same finding.
    pub fn absorb(&mut self, other: Self) {
        for pattern in other.0 {
            if !self.0.contains(&pattern) {
                self.0.push(pattern);
            }
        }
    }

    /// Notes that `first` was reduced to `repro`.
    pub(crate) fn learn(&mut self, first: &Suspect, repro: &Suspect) {
        // Where the reducer could change a type or a mode and still see the bug, these do not matter.
        let mut signs = repro.signs.clone();
        signs.retain(|sign| !sign.is_incidental() || first.signs.contains(sign));
        let shared = &signs & &first.signs;
        let pattern = |goal: &Goal, signs| Pattern {
            goal: goal.clone(),
            signs,
            passes: repro.passes.clone(),
            is_confirmed: false,
            is_of_one_site: repro.stack.is_some(),
            is_drifted: false,
        };
        let drifted = |goal, signs| Pattern { is_drifted: true, ..pattern(goal, signs) };
        let has_drifted = shared != signs;
        self.add_and_confirm(pattern(&repro.goal, signs));
        if first.goal != repro.goal {
            self.0.push(drifted(&first.goal, shared));
        } else if has_drifted {
            // The next sighting where the first was would else be reduced again.
            let headlines = first.signs.iter().copied().filter(is_headline);
            self.0.push(drifted(&repro.goal, shared.into_iter().chain(headlines).collect()));
        }
        // A preset names none of its passes, and each sighting under it would be reduced again.
        if !repro.passes.is_subset(&first.passes) {
            let own = pattern(&repro.goal, &repro.signs & &first.signs);
            let is_telling = own.signs.iter().any(is_headline);
            self.0.extend(is_telling.then(|| Pattern { passes: first.passes.clone(), ..own }));
        }
        let alike: Vec<_> = self.of_repros(&repro.goal).map(|it| it.signs.clone()).collect();
        if alike.len() >= ENOUGH_REPROS {
            // A class of input that they all need stays, even if each has it in another operand.
            let is_common = |&sign: &Sign| {
                let is_in =
                    |signs: &Signs| signs.iter().any(|&own| anywhere(own) == anywhere(sign));
                alike.iter().all(is_in)
            };
            let common: Signs = repro.signs.iter().copied().filter(is_common).collect();
            if common.iter().any(is_headline) {
                self.absorb(Self(vec![pattern(&repro.goal, common)]));
            }
        }
    }

    /// A bug in the launch or the ids spoils every check of a program, and each would be reduced in turn.
    fn add_and_confirm(&mut self, pattern: Pattern) {
        self.0.push(pattern.clone());
        let repros = self.0.iter().filter(|&other| *other == pattern).count();
        if !pattern.signs.is_empty() && repros == ENOUGH_BLANK_REPROS {
            self.0.push(Pattern { is_confirmed: true, ..pattern });
        }
    }

    /// The fullest pattern that the suspect has.
    pub(crate) fn best_match(&self, suspect: &Suspect) -> Option<&Pattern> {
        (self.0.iter())
            .filter(|pattern| pattern.explains(&suspect.goal, &suspect.signs, &suspect.passes))
            .max_by_key(|pattern| pattern.signs.len())
    }

    /// Not so for a crash that was named without its stack, whose id covers all that look like it.
    pub fn are_of_one_site(&self) -> bool {
        self.0.iter().all(|pattern| pattern.is_of_one_site)
    }

    pub(crate) fn is_of_hang(&self) -> bool {
        self.0.iter().any(|pattern| pattern.goal == Goal::Timeout)
    }

    /// Whether the suspect has this finding's message, and that message leaves no doubt.
    pub(crate) fn has_message_of(&self, suspect: &Suspect) -> bool {
        is_told_by_message(&suspect.goal)
            && self.0.iter().any(|pattern| pattern.goal == suspect.goal)
    }
}

/// The sign without the position of its operand.
fn anywhere(sign: Sign) -> Sign {
    match sign {
        Sign::Operand(op, _, quality) => Sign::Operand(op, 0, quality),
        other => other,
    }
}

/// Whether a sign says what the code does, and not just how.
fn is_headline(sign: &Sign) -> bool {
    matches!(
        sign,
        Sign::Kin(_)
            | Sign::BuiltIn(_)
            | Sign::Memory(_)
            | Sign::Loop
            | Sign::Switch
            | Sign::Call
            | Sign::Varying(_)
    ) || matches!(sign, Sign::Handed(how) if *how != Handover::Any)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{name::name, reduce::Quality};
    use assay_ir::{
        Op::{ConvertFToS, Select},
        ScalarType,
    };

    fn conversion(to: u32, quality: Quality) -> Suspect {
        let types = Sign::Types(ConvertFToS, Some(ScalarType::F32), Some(ScalarType::unsigned(to)));
        let signs = [Sign::Kin(ConvertFToS), types, Sign::Operand(ConvertFToS, 0, quality)].into();
        Suspect {
            failure: 0,
            example: 0,
            name: name(&Goal::WrongValue, None, &signs),
            goal: Goal::WrongValue,
            signs,
            passes: BTreeSet::new(),
            stack: None,
        }
    }

    #[test]
    fn a_type_that_the_reducer_could_change_is_no_part_of_the_pattern() {
        let (mut changed, mut kept) = (BugPatterns::default(), BugPatterns::default());
        changed.learn(&conversion(8, Quality::Nan), &conversion(32, Quality::Nan));
        kept.learn(&conversion(8, Quality::Nan), &conversion(8, Quality::Nan));
        assert!(changed.best_match(&conversion(16, Quality::Nan)).is_some());
        assert!(kept.best_match(&conversion(16, Quality::Nan)).is_none());
    }

    #[test]
    fn a_repro_with_nothing_to_tell_it_by_hides_no_other_bug() {
        let converts = conversion(32, Quality::Nan);
        let plain = Suspect { signs: [Sign::SeveralRows].into(), ..conversion(32, Quality::Nan) };
        let converts = Suspect { signs: &converts.signs | &plain.signs, ..converts };
        let (mut blank, mut telling) = (BugPatterns::default(), BugPatterns::default());
        blank.learn(&plain, &plain);
        telling.learn(&converts, &converts);
        assert!(blank.best_match(&plain).is_some());
        assert!(blank.best_match(&converts).is_none());
        assert!(!blank.cover(&telling));
    }

    #[test]
    fn a_bug_in_the_launch_is_believed_once_it_has_explained_many_checks() {
        let elsewhere = conversion(32, Quality::Nan);
        let plain = Suspect { signs: [Sign::SizeAtLaunch].into(), ..conversion(32, Quality::Nan) };
        let spoiled =
            Suspect { signs: &elsewhere.signs | &plain.signs, ..conversion(32, Quality::Nan) };
        let mut patterns = BugPatterns::default();
        for _ in 0..ENOUGH_BLANK_REPROS {
            assert!(patterns.best_match(&spoiled).is_none());
            patterns.learn(&spoiled, &plain);
        }
        assert!(patterns.best_match(&spoiled).is_some());
        assert!(patterns.best_match(&elsewhere).is_none());
    }

    #[test]
    fn a_bug_of_one_pass_does_not_explain_a_failure_without_that_pass() {
        let after = |passes: &[&str]| Suspect {
            passes: passes.iter().map(|&pass| pass.to_owned()).collect(),
            ..conversion(32, Quality::Nan)
        };
        let mut patterns = BugPatterns::default();
        patterns.learn(&after(&["ccp", "loop-peeling"]), &after(&["loop-peeling"]));
        assert!(patterns.best_match(&after(&["loop-peeling", "vector-dce"])).is_some());
        assert!(patterns.best_match(&after(&["ccp"])).is_none());
    }

    #[test]
    fn a_class_of_input_that_moves_between_operands_is_still_needed() {
        let select = |operand: Sign| Suspect {
            signs: [Sign::Kin(Select), operand].into(),
            ..conversion(32, Quality::Nan)
        };
        let mut patterns = BugPatterns::default();
        for position in [1, 2, 1, 2] {
            let repro = select(Sign::Operand(Select, position, Quality::Zero));
            patterns.learn(&repro, &repro);
        }
        assert!(patterns.best_match(&select(Sign::Operand(Select, 2, Quality::Zero))).is_some());
        assert!(patterns.best_match(&select(Sign::Specialized(Select))).is_none());
    }

    #[test]
    fn a_reduction_that_drifted_does_not_widen_the_pattern() {
        let large = conversion(32, Quality::Large);
        let mut elsewhere = conversion(32, Quality::Zero);
        elsewhere.signs.insert(Sign::Kin(Select));
        let (mut patterns, mut other) = (BugPatterns::default(), BugPatterns::default());
        for first in [&large, &elsewhere, &large, &large] {
            patterns.learn(first, &large);
        }
        other.learn(&elsewhere, &elsewhere);
        assert!(patterns.best_match(&elsewhere).is_some());
        assert!(patterns.best_match(&conversion(32, Quality::Nan)).is_none());
        assert!(!patterns.cover(&other));
    }

    #[test]
    fn a_bug_for_one_class_of_input_does_not_explain_another_class() {
        let mut patterns = BugPatterns::default();
        for width in [8, 16, 32, 64] {
            patterns.learn(&conversion(width, Quality::Nan), &conversion(32, Quality::Nan));
        }
        assert!(patterns.best_match(&conversion(32, Quality::Large)).is_none());
    }
}
