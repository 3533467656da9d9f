//! Common subexpressions: a pure instruction gives way to an equal one that dominates it.

use super::{Context, builder::rewrite_function};
use crate::Fault;
use assay_ir::{Effect, Family, Module, cfg::Cfg};
use std::collections::HashMap;

pub fn run(module: &mut Module, context: &Context) -> bool {
    let mut changed = false;
    for &function in &context.functions {
        let cfg = Cfg::new(&module.functions[function]);
        let mut latest = HashMap::new();
        changed |= rewrite_function(module, context, function, &mut |builder, id| {
            let value = &builder.module[id];
            let inst = value.inst().filter(|inst| inst.op.row().effect == Effect::Pure)?;
            let by_operand_alone = inst.op.row().family == Family::Conversion
                && builder.has(Fault::ConvertCseIgnoresMode);
            let decorations = if by_operand_alone { Vec::new() } else { value.decorations.clone() };
            let seen =
                latest.entry((value.ty, inst.clone(), decorations)).or_insert((builder.block, id));
            if !cfg.dominates(seen.0, builder.block) {
                *seen = (builder.block, id);
            }
            (seen.1 != id).then_some(seen.1)
        });
    }
    changed
}
