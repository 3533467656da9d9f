//! Atomics that a failure needs only as a read or as a write, and that would else give it their name.

use super::{Edit, Subject, edit};
use crate::reduce::draft::{constant, instructions, replace_uses};
use assay_ir::{Def, Family, Inst, Module, Op, Value, ValueId};

/// Where invocations contend, the edit makes a race, and the interpreter turns it down.
pub fn make_plain<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let module = subject.observed.module();
    let mut edits = Vec::new();
    for atomic in instructions(module) {
        if !is_atomic(module, atomic) {
            continue;
        }
        for make in [make_load, make_store] {
            edits.push(edit(move |draft| {
                if is_atomic(&draft.module, atomic) {
                    make(&mut draft.module, atomic);
                }
            }));
        }
    }
    edits
}

fn is_atomic(module: &Module, value: ValueId) -> bool {
    module[value].op().is_some_and(|op| op.row().family == Family::Atomic)
}

fn make_load(module: &mut Module, atomic: ValueId) {
    if module.shape(atomic).is_some() {
        let pointer = module[atomic].def.operands()[0];
        module[atomic].def = Def::Inst(Inst::new(Op::Load, &[pointer]));
    }
}

fn make_store(module: &mut Module, atomic: ValueId) {
    let (args, ty) = (module[atomic].def.operands(), module[atomic].ty);
    // The pointer, the scope and the semantics come first, and a comparator after the value.
    let operand = args[3..].iter().nth_back(usize::from(args.len() > 4)).copied();
    let Some(stored) = operand.or_else(|| constant(module, ty, &[1])) else { return };
    replace_uses(module, atomic, stored);
    let store = Def::Inst(Inst::new(Op::Store, &[args[0], stored]));
    module[atomic] = Value::new(module.types.void(), store);
}
