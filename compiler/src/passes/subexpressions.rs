//! Common subexpressions: a pure instruction gives way to an equal one that dominates it.
//! So does a subgroup operation within its block, where the same lanes are active.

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
            let inst = value.inst()?;
            let confined_to = match (inst.op.row().effect, inst.op.row().family) {
                _ if inst.op == assay_ir::Op::SampledImage => Some(builder.block),
                (Effect::Pure, _) => None,
                (_, Family::Subgroup) if builder.has(Fault::SubgroupCseAcrossBlocks) => None,
                (_, Family::Subgroup) => Some(builder.block),
                _ => return None,
            };
            let by_operand_alone = inst.op.row().family == Family::Conversion
                && builder.has(Fault::ConvertCseIgnoresMode);
            let decorations = if by_operand_alone { Vec::new() } else { value.decorations.clone() };
            let key = (value.ty, inst.clone(), decorations, confined_to);
            let seen = latest.entry(key).or_insert((builder.block, id));
            if !cfg.dominates(seen.0, builder.block) {
                *seen = (builder.block, id);
            }
            (seen.1 != id).then_some(seen.1)
        });
    }
    changed
}
