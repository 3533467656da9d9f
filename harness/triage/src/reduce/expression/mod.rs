//! A few operations, lifted out of their program with the operands that they had there.
//!
//! An expression is cheap to vary, and many fit in one module, so a single compile tells which of
//! dozens of simpler forms still fail. Taking the first each time leads different sightings of one bug
//! to the same form.

mod canonical;
mod emit;
mod halves;
mod lift;
mod remedies;
mod simpler;

pub use lift::Reach;
pub use remedies::{echoes, remedies};

use super::search::Search;
use assay_ir::{Decoration, Effect, Op, ScalarType};
use assay_oracle::verdict::{Symptom, Verdict};
use emit::Frame;

/// How many expressions share a module.
const BATCH: usize = 48;
/// How many of those that failed together are tried alone.
const MOST_CONFIRMATIONS: usize = 3;

#[derive(Clone, Debug, PartialEq)]
struct Expression {
    /// Each after its operands. The last is the one that is stored.
    nodes: Vec<Node>,
    /// The size of the one workgroup.
    lanes: usize,
    /// The lane that was wrong in the program.
    focus: usize,
}

#[derive(Clone, Debug, PartialEq)]
struct Node {
    form: Form,
    source: Definition,
    /// Its scalars in each lane that computed it. Those of an operation are as it was lifted.
    values: Vec<Option<Vec<u64>>>,
}

type Shape = (ScalarType, u32);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Plain(Shape),
    /// The struct of an operation with two results.
    Pair(Shape, Shape),
    Matrix {
        column: Shape,
        columns: u32,
    },
}

#[derive(Clone, Debug, PartialEq)]
enum Definition {
    Leaf(Arrival),
    Apply(Application),
}

/// How an operand reaches its operation, the most ordinary way first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Arrival {
    Uniform,
    PerLane,
    Constant,
    Specialized,
    /// A constant that is part of the operation, such as a scope.
    Fixed,
}

#[derive(Clone, Debug, PartialEq)]
struct Application {
    op: Op,
    /// Indices of nodes.
    args: Vec<usize>,
    literals: Vec<u32>,
    decorations: Vec<Decoration>,
    /// It is an `OpSpecConstantOp`.
    at_specialization: bool,
}

impl Node {
    fn application(&self) -> Option<&Application> {
        match &self.source {
            Definition::Apply(application) => Some(application),
            Definition::Leaf(_) => None,
        }
    }

    fn arrival(&self) -> Option<Arrival> {
        match self.source {
            Definition::Leaf(arrival) => Some(arrival),
            Definition::Apply(_) => None,
        }
    }

    fn args(&self) -> &[usize] {
        self.application().map_or(&[], |application| &application.args)
    }

    fn shape(&self) -> Option<Shape> {
        match self.form {
            Form::Plain(shape) => Some(shape),
            _ => None,
        }
    }

    fn is_convergent(&self) -> bool {
        self.application()
            .is_some_and(|application| application.op.row().effect == Effect::Convergent)
    }

    fn scalars_mut(&mut self) -> impl Iterator<Item = &mut u64> {
        self.values.iter_mut().flatten().flatten()
    }
}

impl Expression {
    fn root(&self) -> usize {
        self.nodes.len() - 1
    }

    /// The indices of the nodes that are operations.
    fn operations(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.nodes.len()).filter(|&index| self.nodes[index].application().is_some())
    }

    /// The indices of the operands that may be changed.
    fn leaves(&self) -> impl Iterator<Item = usize> {
        (0..self.nodes.len()).filter(|&index| {
            self.nodes[index].arrival().is_some_and(|arrival| arrival != Arrival::Fixed)
        })
    }

    /// What `root` needs, and nothing else.
    fn rooted_at(&self, root: usize) -> Self {
        let mut needed = vec![false; root + 1];
        needed[root] = true;
        for index in (0..=root).rev() {
            if needed[index] {
                self.nodes[index].args().iter().for_each(|&arg| needed[arg] = true);
            }
        }
        let mut moved = vec![0; root + 1];
        let mut nodes = Vec::new();
        for index in (0..=root).filter(|&index| needed[index]) {
            let mut node = self.nodes[index].clone();
            if let Definition::Apply(application) = &mut node.source {
                application.args.iter_mut().for_each(|arg| *arg = moved[*arg]);
            }
            moved[index] = nodes.len();
            nodes.push(node);
        }
        Self { nodes, ..*self }
    }

    fn with(&self, edit: impl FnOnce(&mut Self)) -> Self {
        let mut edited = self.clone();
        edit(&mut edited);
        edited.rooted_at(edited.root())
    }

    fn with_application(&self, index: usize, edit: impl FnOnce(&mut Application)) -> Self {
        self.with(|edited| {
            if let Definition::Apply(application) = &mut edited.nodes[index].source {
                edit(application);
            }
        })
    }
}

impl Search<'_> {
    /// Tries to show the failure with no program around its operations, and then in its plainest form.
    pub(super) fn lift(&mut self, reach: Reach) -> bool {
        let Some(observed) = self.observe().filter(|_| self.best.case.runs().count() == 1) else {
            return false;
        };
        let frame = Frame::new(&self.best.case, &observed, &self.features);
        let graph = lift::graph(&observed, &self.best, reach);
        let Some(mut best) = graph
            .first_guesses()
            .into_iter()
            .find_map(|guesses| self.first_failing(&frame, guesses))
        else {
            return false;
        };
        let stages: [fn(&Expression) -> Vec<Expression>; 7] = [
            Expression::smaller,
            Expression::with_fewer_lanes,
            Expression::plainer,
            Expression::with_plainer_values,
            Expression::multiplications,
            Expression::canonical_forms,
            Expression::with_plainer_values,
        ];
        // A crash is named by its message, and so needs no canonical form.
        let stages = &stages[..if self.goal.is_in_values() { stages.len() } else { 3 }];
        for _ in 0..2 {
            let before = best.clone();
            for stage in stages {
                while let Some(better) = self.first_failing(&frame, stage(&best)) {
                    best = better;
                }
            }
            // Each mode has code of its own for the edges, where another symptom is another bug.
            self.keeps_kinds = true;
            while self.goal.is_in_values()
                && let Some(better) = self.first_failing(&frame, best.with_earlier_rounding())
            {
                best = better;
            }
            self.keeps_kinds = false;
            if best == before {
                break;
            }
        }
        true
    }

    /// The first candidate that fails as the best case does, and which is now the best case.
    fn first_failing(&mut self, frame: &Frame, candidates: Vec<Expression>) -> Option<Expression> {
        let mut batch: Vec<Expression> = Vec::new();
        for candidate in candidates {
            if batch.len() == BATCH
                || batch.first().is_some_and(|first| first.lanes != candidate.lanes)
            {
                let found = self.first_in_batch(frame, &std::mem::take(&mut batch));
                if found.is_some() {
                    return found;
                }
            }
            if !self.is_due()
                && !batch.contains(&candidate)
                && self.is_worth_a_compile(frame, &candidate)
            {
                batch.push(candidate);
            }
        }
        self.first_in_batch(frame, &batch)
    }

    fn is_worth_a_compile(&self, frame: &Frame, candidate: &Expression) -> bool {
        let Some(case) = frame.emit(std::slice::from_ref(candidate)) else { return false };
        let is_offered = assay_ir::read(&case.modules[0].words)
            .is_ok_and(|module| self.features.lacks(&module).is_none());
        is_offered
            && self.is_eligible(&case)
            && self.interpret(&case).is_some_and(|own| own.verdict == Verdict::Pass)
    }

    fn first_in_batch(&mut self, frame: &Frame, batch: &[Expression]) -> Option<Expression> {
        let case = frame.emit(batch)?;
        if let [only] = batch {
            return self.offer(&case).then(|| only.clone());
        }
        let judgement = self.run(&case).filter(|judgement| judgement.verdict != Verdict::Pass)?;
        let by_check = |failure: &assay_oracle::verdict::Failure| {
            matches!(failure.symptom, Symptom::WrongValues(_))
        };
        if !judgement.failures.first().is_some_and(by_check) {
            return self.first_in_halves(frame, batch);
        }
        // The few that are tried alone must be ones that the predicate wants.
        let judgement = self.wanted_failure(&case, judgement)?.judgement;
        let alike =
            judgement.failures.iter().filter(|failure| self.goal.shown_by(failure).is_some());
        let failed: Vec<_> =
            alike.filter_map(|failure| failure.check).take(MOST_CONFIRMATIONS).collect();
        failed.into_iter().find_map(|check| self.first_in_batch(frame, &batch[check..=check]))
    }

    /// For a batch that fails with no check to say where.
    fn first_in_halves(&mut self, frame: &Frame, batch: &[Expression]) -> Option<Expression> {
        let (front, back) = batch.split_at(batch.len() / 2);
        let found = self.first_in_batch(frame, front);
        // Then the back half is all but sure to fail, and a crash costs a worker.
        let is_foregone = back.len() > 1 && !self.goal.is_in_values();
        found.or_else(|| match is_foregone {
            true => self.first_in_halves(frame, back),
            false => self.first_in_batch(frame, back),
        })
    }
}
