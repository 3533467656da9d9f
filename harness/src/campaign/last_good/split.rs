//! Which of a judgement's failures another judgement of the same case has too.

use crate::finding::Side;
use assay_oracle::{
    goal::Goal,
    verdict::{Failure, Judgement, Symptom, Verdict, WrongValue, WrongValues},
};
use std::collections::BTreeSet;

/// The failures of a case, each with its index in the target's judgement.
#[derive(Clone, Default)]
pub struct Split {
    pub unshared: Vec<(usize, Failure)>,
    pub shared: Vec<(usize, Failure)>,
}

impl Split {
    /// With nothing shared yet.
    pub fn of(judgement: &Judgement) -> Self {
        Self { unshared: judgement.failures.iter().cloned().enumerate().collect(), shared: vec![] }
    }

    /// A value that is wrong on both builds is shared, whatever each has in its place. Any other
    /// failure must have the same symptom.
    pub fn share_with(&mut self, old: &Judgement) {
        for (index, failure) in std::mem::take(&mut self.unshared) {
            let (shared, unshared) = divide(failure, old);
            self.shared.extend(shared.map(|failure| (index, failure)));
            self.unshared.extend(unshared.map(|failure| (index, failure)));
        }
    }

    /// Counts whole failures as shared.
    pub fn share_if(&mut self, mut is_shared: impl FnMut(usize, &Failure) -> bool) {
        self.shared
            .extend(self.unshared.extract_if(.., |(index, failure)| is_shared(*index, failure)));
    }

    pub fn side(&self, side: Side) -> &[(usize, Failure)] {
        match side {
            Side::Regression => &self.unshared,
            Side::Preexisting => &self.shared,
        }
    }

    /// The target's judgement, with the failures of one side alone.
    pub fn narrow(&self, mut judgement: Judgement, side: Side) -> Judgement {
        judgement.failures = self.side(side).iter().map(|(_, failure)| failure.clone()).collect();
        judgement
    }
}

/// Whether the judgement has this failure, or other wrong values in its check.
pub fn fails_beside(failure: &Failure, judgement: &Judgement) -> bool {
    let mut others = judgement.failures.iter().filter(|other| other.step == failure.step);
    match (&failure.symptom, wrong_values(failure)) {
        (_, Some(_)) => {
            others.any(|other| other.check == failure.check && wrong_values(other).is_some())
        }
        (symptom, None) => others.any(|other| Goal::of(&other.symptom, 0) == Goal::of(symptom, 0)),
    }
}

/// Whether a build got far enough to show this failure, had it had it.
pub fn had_its_say(failure: &Failure, old: &Judgement) -> bool {
    let is_later =
        |other: &Failure| (other.step, wrong_values(other).is_some()) > (failure.step, false);
    matches!(old.verdict, Verdict::Pass | Verdict::Unmet)
        || !old.failures.is_empty() && old.failures.iter().all(is_later)
}

fn wrong_values(failure: &Failure) -> Option<&WrongValues> {
    match &failure.symptom {
        Symptom::WrongValues(values) => Some(values),
        _ => None,
    }
}

/// The part of a failure that the other judgement has too, and the rest.
fn divide(failure: Failure, old: &Judgement) -> (Option<Failure>, Option<Failure>) {
    let whole =
        |failure, is_shared| if is_shared { (Some(failure), None) } else { (None, Some(failure)) };
    let Some(values) = wrong_values(&failure) else {
        let is_shared = fails_beside(&failure, old);
        return whole(failure, is_shared);
    };
    let theirs = || old.failures.iter().filter(|other| other.step == failure.step);
    let is_cut_short = |values: &WrongValues| values.wrong > values.examples.len() as u64;
    // Only the first few thousand are listed, so the counts must tell of the rest.
    let beside = theirs().filter(|other| other.check == failure.check).filter_map(wrong_values);
    if let Some(beside) = beside.max_by_key(|beside| beside.wrong).filter(|it| is_cut_short(it)) {
        let is_shared = values.wrong <= beside.wrong;
        return whole(failure, is_shared);
    }
    let place = |value: &WrongValue| (value.buffer, value.offset);
    let places: BTreeSet<_> =
        theirs().filter_map(wrong_values).flat_map(|values| &values.examples).map(place).collect();
    let (shared, rest): (Vec<_>, Vec<_>) =
        values.examples.iter().cloned().partition(|value| places.contains(&place(value)));
    if shared.is_empty() || rest.is_empty() {
        return whole(failure, !shared.is_empty());
    }
    let part = |examples: Vec<WrongValue>| {
        let (mut part, mut values) = (failure.clone(), values.clone());
        (values.wrong, values.examples) = (examples.len() as u64, examples);
        part.symptom = Symptom::WrongValues(values);
        Some(part)
    };
    (part(shared), part(rest))
}
