//! One failure of one case, as it is handed from step to step.

use crate::{name::is_told_by_message, recognise::CrashSite};
use assay_oracle::{
    case::Case,
    goal::Goal,
    verdict::{Failure, Judgement, Symptom, WrongValue},
};

/// A case, its judgement, and the one failure of it that is of interest.
#[derive(Clone, Debug)]
pub struct FailingCase {
    pub case: Case,
    pub judgement: Judgement,
    /// An index into the judgement's failures.
    pub failure: usize,
    /// An index into that failure's wrong values, if it has any.
    pub example: usize,
}

impl FailingCase {
    /// The case with its failure, if it failed in this way. Where it has checks, only they count.
    pub fn find(goal: &Goal, case: &Case, judgement: Judgement) -> Option<Self> {
        let counts = |failure: &Failure| {
            failure.check.is_some() || case.checks.is_empty() || !goal.is_in_values()
        };
        let mut failures =
            judgement.failures.iter().enumerate().filter(|(_, failure)| counts(failure));
        let (failure, example) =
            failures.find_map(|(index, failure)| Some((index, goal.shown_by(failure)?)))?;
        Some(Self { case: case.clone(), judgement, failure, example })
    }

    pub fn failure(&self) -> &Failure {
        &self.judgement.failures[self.failure]
    }

    pub fn goal(&self) -> Goal {
        Goal::of(&self.failure().symptom, self.example)
    }

    /// The top of the stack, for a crash whose message does not tell it from others.
    pub fn frames(&self) -> Vec<String> {
        match &self.failure().symptom {
            Symptom::Crash { stack: Some(stack), .. } if !is_told_by_message(&self.goal()) => {
                stack.top()
            }
            _ => Vec::new(),
        }
    }

    pub fn site(&self) -> Option<CrashSite> {
        CrashSite::of(&self.frames())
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

    /// The invocation that stored the wrong value, the first at a pixel that should have stayed as it
    /// was, or else the first of all.
    pub fn invocation(&self) -> [u32; 3] {
        let stray = self.wrong_value().filter(|wrong| wrong.writer.is_none());
        let mut attachments = self.case.runs().flat_map(|run| run.attachments());
        let pixel = attachments.find_map(|image| stray?.pixel(image));
        pixel.map_or(writer_of(self.wrong_value()), |[x, y]| [x, y, 0])
    }
}

fn writer_of(wrong: Option<&WrongValue>) -> [u32; 3] {
    wrong.and_then(|wrong| wrong.writer).map_or([0; 3], |(_, invocation)| invocation)
}
