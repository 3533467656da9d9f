//! Loops that a module asks to have unrolled. The code is then as long as their trips, and a compiler's
//! time grows faster still: lavapipe takes minutes over 256 trips of a hundred instructions.

use assay_ir::{Merge, Module, spirv::LoopControl};
use assay_oracle::case::Case;

pub const TOO_LONG: &str = "it ran past the time limit, since it asks for long loops to be unrolled: \
    a part of it ends, and so does all of it without that hint. --timeout gives it longer";

/// `None` if it asks for none.
pub fn without_unrolling(case: &Case) -> Option<Case> {
    let mut plain = case.clone();
    for own in &mut plain.modules {
        let mut module: Module = (*assay_ir::read(&own.words).ok()?).clone();
        if drop_hints(&mut module) {
            own.words = assay_ir::write(&module);
        }
    }
    (plain != *case).then_some(plain)
}

fn drop_hints(module: &mut Module) -> bool {
    let mut has_dropped = false;
    for function in module.functions.handles() {
        let blocks = &mut module.functions[function].blocks;
        for block in blocks.handles() {
            if let Some(Merge::Loop { control, .. }) = &mut blocks[block].merge {
                has_dropped |= control.contains(LoopControl::UNROLL);
                control.remove(LoopControl::UNROLL);
            }
        }
    }
    has_dropped
}
