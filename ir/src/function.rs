//! Functions: control-flow graphs with merge annotations.

use crate::{Arena, Decoration, Handle, TypeId, ValueId};
use smallvec::{SmallVec, smallvec};
use spirv::{FunctionControl, LoopControl, SelectionControl};
use std::sync::Arc;

pub type FunctionId = Handle<Function>;
pub type BlockId = Handle<Block>;

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub name: Option<Arc<str>>,
    pub result: TypeId,
    pub parameters: Vec<ValueId>,
    pub control: FunctionControl,
    pub decorations: Vec<Decoration>,
    /// It is written even if nothing calls it.
    pub is_kept: bool,
    /// Variables of the `Function` storage class.
    pub variables: Vec<ValueId>,
    pub blocks: Arena<Block>,
    /// The blocks that are part of the function: the entry first, and each after its dominators.
    /// An imported function has none.
    pub order: Vec<BlockId>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    /// Phis first, then calls and instructions.
    pub body: Vec<ValueId>,
    pub merge: Option<Merge>,
    pub terminator: Terminator,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Merge {
    Selection {
        merge: BlockId,
        control: SelectionControl,
    },
    /// `parameters` are the literals that `control` brings.
    Loop {
        merge: BlockId,
        continuing: BlockId,
        control: LoopControl,
        parameters: Vec<u32>,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Terminator {
    Branch(BlockId),
    Conditional {
        condition: ValueId,
        accept: BlockId,
        reject: BlockId,
    },
    /// The case values are zero-extended, like constants.
    Switch {
        selector: ValueId,
        default: BlockId,
        cases: Vec<(u64, BlockId)>,
    },
    Return(Option<ValueId>),
    #[default]
    Unreachable,
}

impl Function {
    pub fn new(result: TypeId) -> Self {
        Self {
            name: None,
            result,
            parameters: Vec::new(),
            control: FunctionControl::NONE,
            decorations: Vec::new(),
            is_kept: false,
            variables: Vec::new(),
            blocks: Arena::default(),
            order: Vec::new(),
        }
    }

    /// Every phi, call and instruction, in the order of the blocks.
    pub fn instructions(&self) -> impl Iterator<Item = ValueId> {
        self.order.iter().flat_map(|&block| self.blocks[block].body.iter().copied())
    }
}

impl Block {
    /// The successors, then the merge block and the continue target if this is a header.
    pub fn structural_successors(&self) -> SmallVec<[BlockId; 2]> {
        let mut targets = match self.merge {
            Some(Merge::Selection { merge, .. }) => smallvec![merge],
            Some(Merge::Loop { merge, continuing, .. }) => smallvec![merge, continuing],
            None => SmallVec::new(),
        };
        targets.insert_many(0, self.terminator.successors());
        targets
    }
}

impl Merge {
    pub fn merge_block(&self) -> BlockId {
        match *self {
            Self::Selection { merge, .. } | Self::Loop { merge, .. } => merge,
        }
    }
}

impl Terminator {
    pub fn successors(&self) -> SmallVec<[BlockId; 2]> {
        match self {
            Self::Branch(target) => smallvec![*target],
            Self::Conditional { accept, reject, .. } => smallvec![*accept, *reject],
            Self::Switch { default, cases, .. } => {
                std::iter::once(*default).chain(cases.iter().map(|case| case.1)).collect()
            }
            Self::Return(_) | Self::Unreachable => SmallVec::new(),
        }
    }

    pub fn for_each_successor_mut(&mut self, mut visit: impl FnMut(&mut BlockId)) {
        match self {
            Self::Branch(target) => visit(target),
            Self::Conditional { accept, reject, .. } => {
                [accept, reject].into_iter().for_each(visit)
            }
            Self::Switch { default, cases, .. } => {
                visit(default);
                cases.iter_mut().for_each(|case| visit(&mut case.1));
            }
            Self::Return(_) | Self::Unreachable => {}
        }
    }

    pub fn operand(&self) -> Option<ValueId> {
        match *self {
            Self::Conditional { condition: value, .. } | Self::Switch { selector: value, .. } => {
                Some(value)
            }
            Self::Return(value) => value,
            Self::Branch(_) | Self::Unreachable => None,
        }
    }

    pub fn operand_mut(&mut self) -> Option<&mut ValueId> {
        match self {
            Self::Conditional { condition: value, .. } | Self::Switch { selector: value, .. } => {
                Some(value)
            }
            Self::Return(value) => value.as_mut(),
            Self::Branch(_) | Self::Unreachable => None,
        }
    }
}
