//! Removes the instructions and variables that no effect and no branch depends on.

use super::Context;
use assay_ir::{Def, Effect, Module};

pub fn run(module: &mut Module, context: &Context) -> bool {
    let mut live = vec![false; module.values.len()];
    let mut changed = false;
    for &function in &context.functions {
        let Module { functions, values, .. } = module;
        let function = &mut functions[function];
        let has_effect = |&value: &_| match &values[value].def {
            Def::Inst(inst) => inst.op.row().effect == Effect::Writes,
            def => matches!(def, Def::Call(..)),
        };
        let mut work: Vec<_> = function.instructions().filter(has_effect).collect();
        work.extend(
            function.order.iter().filter_map(|&block| function.blocks[block].terminator.operand()),
        );
        while let Some(value) = work.pop() {
            if !std::mem::replace(&mut live[value.index()], true) {
                work.extend(values[value].def.operands());
            }
        }
        let mut keep = |value: &assay_ir::ValueId| {
            changed |= !live[value.index()];
            live[value.index()]
        };
        function.variables.retain(&mut keep);
        function.order.iter().for_each(|&block| function.blocks[block].body.retain(&mut keep));
    }
    changed
}
