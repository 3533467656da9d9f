//! Makes a failing case small, and canonical enough to be named.
//!
//! Most faults lie in one operation, or in a few that feed each other. So the reducer first lifts the
//! operations behind a wrong value out of their program, with the operands that the interpreter saw
//! ([`expression`]). Only a fault that needs memory, control flow or the launch is then left to the
//! slower edits of the module itself ([`shrink`]).

mod draft;
mod expression;
mod flow;
mod kin;
mod observed;
mod ports;
mod quality;
mod search;
mod shrink;
mod slice;
mod stand_in;
mod stop;
mod unrolling;
mod validity;

pub use stop::Stop;

pub use draft::Draft;
pub(crate) use expression::{echoes, remedies};
pub use kin::kin;
pub use observed::Observed;
pub(crate) use ports::{Path, Port};
pub use quality::{Quality, Usage};
pub(crate) use shrink::{format_marks, state_size};
pub use slice::{Slice, Slicer};
pub use stand_in::judge_as_output;

use crate::FailingCase;
use assay_ir::{spirv, text};
use assay_oracle::{
    case::Case, goal::Goal, judge::JudgeOptions, target::Target, verdict::Judgement,
};
use expression::Reach;
use search::Search;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// What a reduction cost, and what it gained.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reduction {
    /// Instructions in function bodies, labels and terminators included.
    pub instructions_before: usize,
    pub instructions_after: usize,
    pub compiles: u32,
    pub seconds: f64,
    /// False if time ran out first, or the target could take no more.
    pub finished: bool,
}

pub enum Reduced {
    /// The smallest case found of which the predicate holds, which at worst is the first.
    To(Box<FailingCase>, Reduction),
    Slow(Slow),
}

/// A timeout that was not shown to be a hang.
#[derive(Clone, Debug)]
pub enum Slow {
    /// It ends if it is given longer, and gives this. Or it is `inconclusive`, and says why it is slow.
    Ends(Box<Judgement>),
    /// The run ended before it could be given longer.
    Untested,
}

impl Reduction {
    /// That of a case which an earlier run has reduced.
    pub fn needless(case: &Case) -> Self {
        let size = instructions(case);
        Self {
            instructions_before: size,
            instructions_after: size,
            compiles: 0,
            seconds: 0.0,
            finished: true,
        }
    }
}

/// Says whether a candidate still has the failure that is wanted, and which of its failures that is.
/// It is given the symptom that the search is after, the candidate, and the target's judgement of it.
/// An error ends the reduction unfinished, since a candidate that it turns down would prove nothing.
pub type Predicate<'a> =
    dyn FnMut(&Goal, &Case, Judgement) -> anyhow::Result<Option<FailingCase>> + 'a;

/// The usual [`Predicate`]: the candidate has the same symptom.
pub fn fails_alike(
    goal: &Goal,
    case: &Case,
    judgement: Judgement,
) -> anyhow::Result<Option<FailingCase>> {
    Ok(FailingCase::find(goal, case, judgement))
}

/// As [`fails_alike`], and a crash stays at its site, so that it cannot slide into another bug.
pub(crate) fn fails_as(
    start: &FailingCase,
) -> impl FnMut(&Goal, &Case, Judgement) -> anyhow::Result<Option<FailingCase>> + use<> {
    let site = start.site();
    move |goal, case, judgement| {
        let is_in_place = |failing: &FailingCase| site.is_none() || failing.site() == site;
        Ok(fails_alike(goal, case, judgement)?.filter(is_in_place))
    }
}

/// The predicate must hold of `start`. Whatever it says, a repro is valid and well defined.
pub fn reduce(
    start: &FailingCase,
    target: &mut dyn Target,
    predicate: &mut Predicate,
    options: &JudgeOptions,
    stop: &Stop,
) -> anyhow::Result<Reduced> {
    reduce_within(None, start, target, predicate, options, stop)
}

/// Tries candidates for no longer than this. Only an interruption cuts short the test of whether a hang is one.
pub fn reduce_within(
    longest: Option<Duration>,
    start: &FailingCase,
    target: &mut dyn Target,
    predicate: &mut Predicate,
    options: &JudgeOptions,
    stop: &Stop,
) -> anyhow::Result<Reduced> {
    let mut search = Search::new(start.clone(), target, predicate, options, stop)?;
    search.longest = longest;
    search.narrow();
    search.shrink_passes();
    Ok(search.finish())
}

impl Search<'_> {
    fn narrow(&mut self) {
        self.shrink_steps();
        if self.failing_draw().is_some() {
            return self.narrow_draw();
        }
        self.merge_libraries();
        loop {
            // Without a wrong value, nothing says where to look until most of the program is gone.
            if self.best.wrong_value().is_none() {
                self.shrink_writes();
            }
            let is_lifted = self.lift(Reach::Data);
            if !is_lifted {
                self.shrink_writes();
            }
            let is_flaky = self.notice_flakiness();
            if is_lifted && self.goal.may_follow_wrong_value() {
                self.trim();
                return self.lift_cause();
            } else if is_lifted {
                return self.trim();
            } else if !is_flaky {
                self.shrink();
                return self.lift_cause();
            }
        }
    }

    /// An operation that is wrong in a dispatch too gets the repro, and so the id, that it has there.
    fn narrow_draw(&mut self) {
        self.notice_flakiness();
        self.shrink_frame();
        if !self.lift_from_a_stage() {
            self.shrink_draw();
            // Each candidate that hangs costs seconds.
            if self.goal == Goal::Timeout || !self.lift_from_a_stage() {
                return;
            }
        }
        self.trim();
    }

    fn lift_from_a_stage(&mut self) -> bool {
        let is_lifted = self.stages_from_the_last().any(|stage| {
            self.stage = Some(stage);
            self.lift(Reach::Data)
        });
        self.stage = None;
        is_lifted
    }

    /// Shrinking can lay bare an operation that is wrong by itself: one whose constant operand came
    /// through memory, or whose result only chose a branch, an address or a bound.
    fn lift_cause(&mut self) {
        let symptom = self.goal.clone();
        if symptom.may_follow_wrong_value() {
            self.goal = Goal::WrongValue;
        }
        // Each candidate that hangs costs seconds.
        if symptom != Goal::Timeout && self.lift(Reach::DataAndAddresses) {
            self.trim();
        } else {
            self.goal = symptom;
        }
    }
}

/// Counts what is inside the functions of a case, labels and terminators included.
pub fn instructions(case: &Case) -> usize {
    let in_bodies = |words: &[u32]| {
        use spirv::Op::*;
        let lines = text::listing(words).unwrap_or_default();
        let opcodes = lines.iter().map(|line| line.opcode).skip_while(|&opcode| opcode != Function);
        let frames = [Function, FunctionParameter, FunctionEnd, Line, NoLine];
        opcodes.filter(|opcode| !frames.contains(opcode)).count()
    };
    case.modules.iter().map(|module| in_bodies(&module.words)).sum()
}
