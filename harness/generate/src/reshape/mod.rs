//! Rewrites a finished module into another shape that SPIR-V allows and that means the same.

mod blocks;
mod values;

pub use blocks::Seam;

use crate::{
    support::Support,
    swarm::{Quirk, Swarm},
};
use assay_ir::{BlockId, Build, Cursor, Decoration, Def, Family, Module, Op, Value, ValueId};
use rand_xoshiro::Xoshiro256PlusPlus;

pub struct Reshaper<'r> {
    pub module: &'r mut Module,
    pub cursor: Cursor,
    pub dice: Xoshiro256PlusPlus,
    pub support: Support<'r>,
    pub swarm: &'r Swarm,
}

impl Build for Reshaper<'_> {
    fn parts(&mut self) -> (&mut Module, &mut Cursor) {
        (self.module, &mut self.cursor)
    }
}

impl Reshaper<'_> {
    /// The cursor is in the entry point. `never` is a Boolean of its first block that is false,
    /// though no compiler can know that.
    pub fn run(mut self, never: Option<ValueId>) {
        let main = self.cursor.function;
        for function in self.module.reachable_functions() {
            self.cursor.function = function;
            if self.swarm.is(Quirk::Seams) {
                self.cut_blocks(never.filter(|_| function == main));
            }
            if self.swarm.is(Quirk::Unoptimised) {
                self.keep_in_variables();
            }
            if self.swarm.is(Quirk::Copies) {
                self.copy_operands();
            }
            if self.swarm.is(Quirk::BlockOrder) {
                self.reorder_blocks();
            }
        }
    }

    /// The oracle finds the record of an atomic by the code beside it, which must stay as it is.
    /// Some operations of a stage must stay the last of their block.
    fn is_pinned(&self, block: BlockId) -> bool {
        let body = &self.module.functions[self.cursor.function].blocks[block].body;
        body.iter().any(|&it| {
            self.module[it]
                .op()
                .is_some_and(|op| matches!(op.row().family, Family::Atomic | Family::Stage))
        })
    }

    fn is_phi(&self, value: ValueId) -> bool {
        matches!(self.module[value].def, Def::Phi(_))
    }
}

/// Some operands must be constants, and in a shader a rounded conversion goes straight to its store,
/// and a sampled image to its sample.
fn may_move(value: &Value) -> bool {
    matches!(value.def, Def::Inst(_) | Def::Call(..))
        && value.op() != Some(Op::SampledImage)
        && !value.decorations.iter().any(|it| matches!(it, Decoration::Rounding(_)))
}
