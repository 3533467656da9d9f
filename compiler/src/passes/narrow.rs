//! Moves a truncation above the operation that it follows, where that cancels an extension.

use super::{
    Context,
    builder::{Builder, rewrite},
};
use crate::Fault;
use assay_ir::{Module, Op::*, ValueId};

/// The machine has no arithmetic below this width.
const NARROWEST: u32 = 16;

pub fn run(module: &mut Module, context: &Context) -> bool {
    rewrite(module, context, |builder, value, inst| {
        let &[wide] = &inst.args[..] else { return None };
        let bits = builder.scalar(value)?.bits();
        let is_legal = bits >= NARROWEST || builder.has(Fault::IllegalWidthReintroduced);
        if !matches!(inst.op, UConvert | SConvert) || !is_legal {
            return None;
        }
        // The low bits of these depend on the low bits of their operands alone.
        let operation =
            builder.made_by(wide, &[IAdd, ISub, IMul, BitwiseAnd, BitwiseOr, BitwiseXor])?;
        let [a, b] = [0, 1].map(|index| extended(builder, operation.args[index], bits));
        (bits < builder.scalar(wide)?.bits()).then_some(())?;
        Some(builder.emit(builder.ty(value), operation.op, &[a?, b?]))
    })
}

/// The integer of this width that a value is an extension of.
fn extended(builder: &Builder, value: ValueId, bits: u32) -> Option<ValueId> {
    let source = builder.made_by(value, &[UConvert, SConvert])?.args[0];
    (builder.scalar(source)?.bits() == bits).then_some(source)
}
