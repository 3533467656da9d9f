//! Moves a load up to an earlier one of the same or the neighbouring bytes, to be issued with it.

use super::{
    Context,
    access::{Access, Addresses, Traffic},
};
use crate::Fault;
use assay_ir::{Effect, Module, Op::*, ValueId, spirv::Scope};

/// How many instructions a load may move past.
const REACH: usize = 48;

pub fn run(module: &mut Module, context: &Context) -> bool {
    let addresses = Addresses::new(module);
    let mut changed = false;
    for &function in &context.functions {
        for block in module.functions[function].order.clone() {
            let mut merged = Vec::new();
            for &value in &module.functions[function].blocks[block].body {
                let traffic = match is_overlooked(module, context, value) {
                    true => Traffic::None,
                    false => addresses.traffic(module, value),
                };
                let neighbour = match &traffic {
                    Traffic::Load(load) => neighbour(&merged, load),
                    _ => None,
                };
                merged.push((value, traffic));
                if let Some(at) = neighbour {
                    hoist_last(module, &mut merged[at + 1..]);
                }
            }
            let merged: Vec<_> = merged.into_iter().map(|(value, _)| value).collect();
            let body = &mut module.functions[function].blocks[block].body;
            changed |= *body != merged;
            *body = merged;
        }
    }
    changed
}

/// Lanes in lockstep need no instruction for such a barrier, but it still orders their accesses.
fn is_overlooked(module: &Module, context: &Context, value: ValueId) -> bool {
    let memory_scope = module[value].inst().and_then(|inst| match inst.op {
        ControlBarrier => module.constant_bits(inst.args[1]),
        MemoryBarrier => module.constant_bits(inst.args[0]),
        _ => None,
    });
    context.faults.has(Fault::MergeLoadsAcrossSubgroupBarrier)
        && memory_scope == Some(Scope::Subgroup as u64)
}

/// The place of the nearest load that touches this one, if nothing since can have changed its bytes.
fn neighbour(earlier: &[(ValueId, Traffic)], load: &Access) -> Option<usize> {
    for (at, (_, traffic)) in earlier.iter().enumerate().rev().take(REACH) {
        match traffic {
            Traffic::Load(other)
                if other
                    .distance_to(load)
                    .is_some_and(|d| (-load.bytes..=other.bytes).contains(&d)) =>
            {
                return Some(at);
            }
            Traffic::Store(store) if store.may_overlap(load) => return None,
            Traffic::Unknown => return None,
            _ => {}
        }
    }
    None
}

/// Brings the last instruction to the front with all that it depends on, if those are pure.
fn hoist_last(module: &Module, span: &mut [(ValueId, Traffic)]) {
    let Some((&(load, _), before)) = span.split_last() else { return };
    let mut needed = vec![load];
    needed.extend(module[load].def.operands());
    for &(value, _) in before.iter().rev() {
        if needed.contains(&value) {
            if module[value].op().is_none_or(|op| op.row().effect != Effect::Pure) {
                return;
            }
            needed.extend(module[value].def.operands());
        }
    }
    span.sort_by_key(|(value, _)| !needed.contains(value));
}
