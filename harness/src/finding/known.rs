//! The patterns by which the findings of one target are recognised without a compile.

use super::{
    name::is_told_by_message,
    signs::{Sign, Signs},
    suspect::Suspect,
};
use crate::{files, reduce::Goal};
use anyhow::Context;
use serde::{Deserialize, Serialize};
use std::path::Path;

/// After this many reductions have ended at one id, what they have in common is taken to be its pattern.
const ENOUGH_REPROS: usize = 3;

/// A failure has a pattern if it fails in its way and shows all its signs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pattern {
    pub goal: Goal,
    pub signs: Signs,
}

impl Pattern {
    fn explains(&self, goal: &Goal, signs: &Signs) -> bool {
        // Every wrong value is stored somewhere, so that alone must not account for all the others.
        let is_blank = *goal == Goal::WrongValue
            && self.signs.iter().all(|sign| matches!(sign, Sign::Addressing(_)));
        self.goal == *goal
            && self.signs.is_subset(signs)
            && !(is_blank && signs.iter().any(is_headline))
    }
}

/// The patterns of one finding, as `patterns.json` keeps them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Patterns(Vec<Pattern>);

impl Patterns {
    const FILE: &str = "patterns.json";

    /// Reads those in a finding's folder.
    pub fn load(folder: &Path) -> anyhow::Result<Self> {
        let path = folder.join(Self::FILE);
        serde_json::from_str(&files::read_text(&path)?)
            .with_context(|| format!("{} is damaged", path.display()))
    }

    pub fn save(&self, folder: &Path) -> anyhow::Result<()> {
        files::write(&folder.join(Self::FILE), serde_json::to_string(self)? + "\n")
    }

    /// Whether these would recognise every failure that `other` does.
    pub fn cover(&self, other: &Self) -> bool {
        let is_covered =
            |theirs: &Pattern| self.0.iter().any(|ours| ours.explains(&theirs.goal, &theirs.signs));
        !other.0.is_empty() && other.0.iter().all(is_covered)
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
    pub(super) fn learn(&mut self, first: &Suspect, repro: &Suspect) {
        // Where the reducer could change a type or a mode and still see the bug, these do not matter.
        let mut signs = repro.signs.clone();
        signs.retain(|sign| !sign.is_incidental() || first.signs.contains(sign));
        let goal = repro.goal.clone();
        if !signs.is_subset(&first.signs) {
            // The repro has drifted from where it was found, so the next sighting there would be reduced again.
            self.0.push(Pattern {
                goal: goal.clone(),
                signs: signs
                    .intersection(&first.signs)
                    .copied()
                    .chain(first.signs.iter().copied().filter(is_headline))
                    .collect(),
            });
        }
        self.0.push(Pattern { goal: goal.clone(), signs });
        let alike: Vec<_> = self
            .0
            .iter()
            .filter(|pattern| pattern.goal == goal)
            .map(|pattern| pattern.signs.clone())
            .collect();
        if alike.len() >= ENOUGH_REPROS {
            let common = alike
                .into_iter()
                .reduce(|common, signs| &common & &signs)
                .filter(|common| common.iter().any(is_headline));
            self.0.extend(
                common
                    .map(|signs| Pattern { goal, signs })
                    .filter(|pattern| !self.0.contains(pattern)),
            );
        }
    }

    /// The fullest pattern that the suspect has.
    pub(super) fn best_match(&self, suspect: &Suspect) -> Option<&Pattern> {
        (self.0.iter())
            .filter(|pattern| pattern.explains(&suspect.goal, &suspect.signs))
            .max_by_key(|pattern| pattern.signs.len())
    }

    /// Whether the suspect has this finding's message, and that message leaves no doubt.
    pub(super) fn has_message_of(&self, suspect: &Suspect) -> bool {
        is_told_by_message(&suspect.goal)
            && self.0.iter().any(|pattern| pattern.goal == suspect.goal)
    }
}

/// Whether a sign says what the code does, and not just how.
fn is_headline(sign: &Sign) -> bool {
    matches!(
        sign,
        Sign::Kin(_) | Sign::BuiltIn(_) | Sign::Memory(_) | Sign::Loop | Sign::Switch | Sign::Call
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{finding::name::name, reduce::Quality};
    use assay_ir::{Op::ConvertFToS, ScalarType};

    fn conversion(to: u32, quality: Quality) -> Suspect {
        let types = Sign::Types(ConvertFToS, Some(ScalarType::F32), Some(ScalarType::unsigned(to)));
        let signs = [Sign::Kin(ConvertFToS), types, Sign::Operand(ConvertFToS, 0, quality)].into();
        Suspect {
            failure: 0,
            example: 0,
            name: name(&Goal::WrongValue, None, &signs),
            goal: Goal::WrongValue,
            signs,
        }
    }

    #[test]
    fn a_type_that_the_reducer_could_change_is_no_part_of_the_pattern() {
        let (mut changed, mut kept) = (Patterns::default(), Patterns::default());
        changed.learn(&conversion(8, Quality::Nan), &conversion(32, Quality::Nan));
        kept.learn(&conversion(8, Quality::Nan), &conversion(8, Quality::Nan));
        assert!(changed.best_match(&conversion(16, Quality::Nan)).is_some());
        assert!(kept.best_match(&conversion(16, Quality::Nan)).is_none());
    }

    #[test]
    fn a_repro_with_nothing_to_tell_it_by_hides_no_other_bug() {
        let converts = conversion(32, Quality::Nan);
        let plain = Suspect { signs: Signs::new(), ..conversion(32, Quality::Nan) };
        let (mut blank, mut telling) = (Patterns::default(), Patterns::default());
        blank.learn(&plain, &plain);
        telling.learn(&converts, &converts);
        assert!(blank.best_match(&plain).is_some());
        assert!(blank.best_match(&converts).is_none());
        assert!(!blank.cover(&telling));
    }

    #[test]
    fn a_bug_for_one_class_of_input_does_not_explain_another_class() {
        let mut patterns = Patterns::default();
        for width in [8, 16, 32, 64] {
            patterns.learn(&conversion(width, Quality::Nan), &conversion(32, Quality::Nan));
        }
        assert!(patterns.best_match(&conversion(32, Quality::Large)).is_none());
    }
}
