//! Expressions whose every value is known while they are drawn.
//!
//! An expression is first a *plan*: a graph of operations over leaves that have no values yet. The
//! oracle's own arithmetic then searches, invocation by invocation, for inputs under which the plan is
//! defined and its result is checked. So the program needs no guard that would hide a pattern from the
//! optimiser, and a plan that has no such inputs is dropped before anything is written.

mod choice;
mod composite;
mod consumer;
mod conversion;
mod detour;
mod earlier;
mod emit;
mod form;
mod grow;
mod novelty;
mod solve;
mod trial;
mod twin;
mod vocabulary;

pub use choice::Range;
pub use conversion::ROUNDING_MODES;
pub use detour::Detour;
pub use earlier::{Earlier, Pool};
pub use form::{Form, Operand, require};
pub use solve::Solver;
pub use trial::Demand;
pub use twin::Difference;
pub use vocabulary::{gives_matrix, holds, is_common, operations, renown, specializes, yields};

use super::{
    config::expression as config,
    dice::{Dice, Odds, Weights},
    shape::Shape,
    support::Support,
    swarm::Swarm,
    values::Domain,
};
use arbitrary::Unstructured;
use assay_oracle::signs::Typing;
use smallvec::SmallVec;
use std::collections::BTreeSet;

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
    /// The value of an earlier check that it stands for, among those of its plan.
    earlier: Option<usize>,
}

/// How often the parts of a plan have to do with each other.
#[derive(Debug)]
pub struct Kinship {
    /// Of a leaf that is a node which is there already.
    pub reuse: Odds,
    /// Of an operand that is built like the one before it.
    pub twin: Odds,
    /// Of that, or else of any expression, as the operand of a connective or a selection.
    pub twin_in_logic: Odds,
    /// Of an operation on its own result, or on that of its inverse, with the same second operand.
    pub stacked: Odds,
    /// Of an operation that is kin to its consumer.
    pub kin: Odds,
    /// Of a side operand that is an expression too.
    pub bushy: Odds,
    /// Of an operand whose range a compiler can work out.
    pub ranged: Odds,
    /// Of a constant that rules look for, and of one that follows from another.
    pub identity: Odds,
    pub related_constant: Odds,
    /// Of no contraction or reassociation.
    pub strict: Odds,
    pub side_sources: Weights<LeafOrigin>,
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
    kinship: &'static Kinship,
    earlier: Vec<Earlier>,
}

/// Draws plans. It sees nothing of the program but the values that they may use.
pub struct Planner<'p, 'a> {
    pub dice: &'p mut Unstructured<'a>,
    pub support: Support<'a>,
    pub swarm: &'p Swarm,
    pub earlier: &'p [Earlier],
    /// Of an input being one of those.
    pub sharing: Odds,
}

impl Leaf {
    /// Another of its kind, with values of its own.
    fn afresh(self) -> Self {
        Self { earlier: None, ..self }
    }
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

    /// Makes roots of the inputs that each invocation loads, and says how many there are.
    pub fn expose_inputs(&mut self) -> usize {
        let is_input = |&node: &NodeId| matches!(self.nodes[node].def, NodeDef::Leaf(leaf) if leaf.source == LeafOrigin::Lane && leaf.earlier.is_none());
        let inputs = Vec::from_iter(self.live().into_iter().filter(is_input));
        self.roots.extend(&inputs);
        inputs.len()
    }

    /// Whether casts can take its mixed signedness away. A constant or a struct has no cast.
    fn can_be_unmixed(&self) -> bool {
        self.live().into_iter().all(|index| {
            let Node { shape, stage, def } = &self.nodes[index];
            let NodeDef::Apply(form, args) = def else { return true };
            let operands = args.iter().map(|&arg| Some(self.nodes[arg].shape.scalar)).collect();
            let typing = Typing { op: form.op, operands, result: Some(shape.scalar) };
            *stage != Stage::Specialized && form.pair.is_none() || !typing.is_mixed()
        })
    }

    /// The nodes that the roots need. Others are left over from attempts.
    fn live(&self) -> BTreeSet<NodeId> {
        let mut live = BTreeSet::from_iter(self.roots.iter().copied());
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if let (true, NodeDef::Apply(_, args)) = (live.contains(&index), &node.def) {
                live.extend(args);
            }
        }
        live
    }

    fn literal(&mut self, shape: Shape, domain: Domain) -> NodeId {
        let leaf = Leaf { source: LeafOrigin::Constant, domain, splat: true, earlier: None };
        self.push(shape, Stage::Specialized, NodeDef::Leaf(leaf))
    }

    fn share(&mut self, earlier: Earlier) -> NodeId {
        let (shape, index) = (earlier.shape, Some(self.earlier.len()));
        self.earlier.push(earlier);
        let leaf =
            Leaf { source: LeafOrigin::Lane, domain: Domain::Any, splat: false, earlier: index };
        self.push(shape, Stage::Lane, NodeDef::Leaf(leaf))
    }
}

impl Planner<'_, '_> {
    pub fn new_plan(&mut self) -> Plan {
        let kinship = self.dice.weighted(config::KINSHIPS);
        self.plan_with(kinship)
    }

    pub fn plan_with(&mut self, kinship: &'static Kinship) -> Plan {
        let strict = self.dice.chance(kinship.strict);
        Plan { nodes: Vec::new(), roots: Vec::new(), strict, kinship, earlier: Vec::new() }
    }
}
