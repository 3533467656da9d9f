//! The block that each value of a function is made in.

use assay_ir::{BlockId, Function, ValueId, cfg::Cfg};
use std::collections::HashMap;

pub struct Homes {
    pub cfg: Cfg,
    blocks: HashMap<ValueId, BlockId>,
}

impl Homes {
    pub fn new(function: &Function) -> Self {
        let values_of =
            |&block: &BlockId| function.blocks[block].body.iter().map(move |&value| (value, block));
        Self {
            cfg: Cfg::new(function),
            blocks: function.order.iter().flat_map(values_of).collect(),
        }
    }

    /// Constants, variables and parameters have none, nor has what was made since.
    pub fn of(&self, value: ValueId) -> Option<BlockId> {
        self.blocks.get(&value).copied()
    }

    pub fn relocate(&mut self, value: ValueId, block: BlockId) {
        self.blocks.insert(value, block);
    }

    /// Whether a value is made in a block that strictly dominates a phi's. Only then is what the
    /// phi took of it still its value, and not that of an earlier iteration.
    pub fn is_made_before(&self, value: ValueId, phi: ValueId) -> bool {
        let homes = self.of(value).zip(self.of(phi));
        homes.is_some_and(|(above, below)| above != below && self.cfg.dominates(above, below))
    }

    pub fn is_in_loop_header(&self, value: ValueId) -> bool {
        self.of(value).is_some_and(|block| {
            self.cfg.predecessors(block).iter().any(|&from| self.cfg.dominates(block, from))
        })
    }

    pub fn only_predecessor(&self, block: BlockId) -> Option<BlockId> {
        match *self.cfg.predecessors(block) {
            [from] => Some(from),
            _ => None,
        }
    }
}
