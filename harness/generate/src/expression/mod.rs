//! Expressions whose every value is known while they are drawn.
//!
//! An expression is first a *plan*: a graph of operations over leaves that have no values yet. The
//! oracle's own arithmetic then searches, invocation by invocation, for inputs under which the plan is
//! defined and its result is checked. So the program needs no guard that would hide a pattern from the
//! optimiser, and a plan that has no such inputs is dropped before anything is written.

mod composite;
mod consumer;
mod conversion;
mod detour;
mod emit;
mod form;
mod grow;
mod solve;
mod vocabulary;

pub use conversion::ROUNDING_MODES;
pub use detour::Detour;
pub use form::{Form, Operand, require};
pub use solve::{Demand, TrialModule};
pub use vocabulary::{gives_matrix, holds, is_common, operations, specializes, yields};

use super::{
    config::expression as config, dice::Dice, program::Generator, shape::Shape, values::Domain,
};
use assay_ir::ValueId;
use smallvec::SmallVec;

/// When a value is first known. Each stage may use the values of the later ones in this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Each invocation has its own.
    Lane,
    /// All invocations share it.
    Uniform,
    /// Ordinary instructions over constants, which a compiler folds.
    Folded,
    /// A constant, or `OpSpecConstantOp`.
    Specialized,
}

/// How a leaf reaches the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeafOrigin {
    Lane,
    Uniform,
    Constant,
    SpecConstant,
}

#[derive(Clone, Copy, Debug)]
pub struct Leaf {
    source: LeafOrigin,
    domain: Domain,
    /// All components are equal.
    splat: bool,
}

#[derive(Clone, Debug)]
enum NodeDef {
    Leaf(Leaf),
    Apply(Box<Form>, SmallVec<[NodeId; 4]>),
}

#[derive(Clone, Debug)]
struct Node {
    shape: Shape,
    stage: Stage,
    def: NodeDef,
}

/// An index into a plan's nodes, each of which comes after its operands.
pub type NodeId = usize;

#[derive(Clone, Debug)]
pub struct Plan {
    nodes: Vec<Node>,
    /// The nodes whose values are wanted.
    pub roots: Vec<NodeId>,
    /// Float operations forbid contraction and reassociation, so that chains of them have bounds.
    strict: bool,
}

impl LeafOrigin {
    fn stage(self) -> Stage {
        match self {
            Self::Lane => Stage::Lane,
            Self::Uniform => Stage::Uniform,
            Self::Constant | Self::SpecConstant => Stage::Specialized,
        }
    }
}

impl Plan {
    fn push(&mut self, shape: Shape, stage: Stage, def: NodeDef) -> NodeId {
        self.nodes.push(Node { shape, stage, def });
        self.nodes.len() - 1
    }
}

impl Generator<'_> {
    pub fn new_plan(&mut self) -> Plan {
        Plan { nodes: Vec::new(), roots: Vec::new(), strict: self.dice.chance(config::STRICT) }
    }

    /// Finds inputs for a plan and writes it. Gives the values of its roots.
    pub fn realize(&mut self, plan: &Plan, demand: Demand) -> Option<Vec<ValueId>> {
        let inputs = self.solve(plan, demand)?;
        Some(self.emit(plan, &inputs))
    }

    /// An operand for another kind of check: an input, or a short expression. If it is an integer or
    /// a Boolean it is exact, so a branch or an address may depend on it.
    pub fn operand(&mut self, shape: Shape, domain: Domain) -> ValueId {
        let stage = self.dice.weighted(config::OPERAND_STAGES);
        self.operand_at(stage, shape, domain)
    }

    pub fn operand_at(&mut self, stage: Stage, shape: Shape, domain: Domain) -> ValueId {
        let mut plan = self.new_plan();
        let depth = self.dice.weighted(config::OPERAND_DEPTHS);
        let root = self.grow_root(&mut plan, Operand { shape, domain }, depth, stage);
        plan.roots.push(root);
        let demand = if shape.format().is_some() { Demand::Tight } else { Demand::Exact };
        match self.realize(&plan, demand) {
            Some(values) => values[0],
            None if stage == Stage::Lane => self.draw_lane(shape, domain),
            None if stage == Stage::Uniform => self.draw_uniform(shape, domain),
            None => self.draw_constant(shape, domain),
        }
    }
}
