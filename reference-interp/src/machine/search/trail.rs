//! The decisions of a search, and the way back from a dead end. It leads past the decisions that
//! had no part in that end (Prosser's conflict-directed backjumping).

use super::{location::Location, outlook::Audience};
use std::collections::BTreeSet;

/// An atomic that is to read, as far as it matters to others.
#[derive(Clone, Copy)]
pub struct Question {
    pub invocation: u32,
    pub group: u32,
    pub location: Location,
    /// Who may be affected by what the invocation does afterwards.
    pub audience: Audience,
    /// Whether the answer changes what others can read at the location.
    pub binds_location: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    /// The write with this place among those that it may read.
    Take(usize),
    /// None of those, but one that is yet to come.
    Wait,
}

struct Decision {
    question: Question,
    answer: Answer,
    /// What the earlier answers failed for.
    blame: Option<Box<Blame>>,
}

/// Whose decisions a dead end may depend on, besides those that have everyone as their audience.
#[derive(Default)]
pub struct Blame {
    is_total: bool,
    invocations: BTreeSet<u32>,
    groups: BTreeSet<u32>,
    locations: BTreeSet<Location>,
}

#[derive(Default)]
pub struct Trail {
    decisions: Vec<Decision>,
    /// How many of them this run has been through.
    pub depth: usize,
    /// The decision that this run makes anew.
    reopened: Option<Decision>,
}

impl Blame {
    pub fn total() -> Self {
        Self { is_total: true, ..Self::default() }
    }

    pub fn on(invocation: u32, group: u32) -> Self {
        Self { invocations: [invocation].into(), groups: [group].into(), ..Self::default() }
    }

    pub fn concerns(&self, question: &Question) -> bool {
        self.is_total
            || question.audience == Audience::Everyone
            || question.audience == Audience::Workgroup && self.groups.contains(&question.group)
            || question.binds_location && self.locations.contains(&question.location)
            || self.invocations.contains(&question.invocation)
    }

    /// True if that adds anything.
    pub fn add(&mut self, question: &Question) -> bool {
        self.invocations.insert(question.invocation)
            | self.groups.insert(question.group)
            | self.locations.insert(question.location)
    }

    fn merge(&mut self, other: Self) {
        self.is_total |= other.is_total;
        self.invocations.extend(other.invocations);
        self.groups.extend(other.groups);
        self.locations.extend(other.locations);
    }
}

impl Trail {
    pub fn len(&self) -> usize {
        self.decisions.len()
    }

    /// The next answer, if this run only repeats an earlier one there.
    pub fn repeat(&mut self) -> Option<Answer> {
        let answer = self.decisions.get(self.depth)?.answer;
        self.depth += 1;
        Some(answer)
    }

    /// The place of the first write that is left to try for a decision that is not repeated.
    pub fn first_untried(&self) -> usize {
        match self.reopened {
            Some(Decision { answer: Answer::Take(tried), .. }) => tried + 1,
            _ => 0,
        }
    }

    pub fn push(&mut self, question: Question, answer: Answer) {
        let blame = self.reopened.take().and_then(|earlier| earlier.blame);
        self.decisions.push(Decision { question, answer, blame });
        self.depth += 1;
    }

    /// Prepares the next run. False if no answer is left to try.
    pub fn retreat(&mut self, mut blame: Blame) -> bool {
        self.depth = 0;
        while let Some(mut decision) = self.decisions.pop() {
            if !blame.concerns(&decision.question) {
                continue;
            }
            blame.add(&decision.question);
            decision.blame.take().into_iter().for_each(|earlier| blame.merge(*earlier));
            if decision.answer != Answer::Wait {
                self.reopened = Some(Decision { blame: Some(Box::new(blame)), ..decision });
                return true;
            }
        }
        false
    }
}
