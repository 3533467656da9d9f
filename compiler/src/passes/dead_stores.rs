//! Removes a store that a later one in its block overwrites before anything can read it.

use super::{
    Context,
    access::{Access, Addresses, MOST_REMEMBERED, Traffic},
};
use crate::Fault;
use assay_ir::{Module, ValueId};

pub fn run(module: &mut Module, context: &Context) -> bool {
    let addresses = Addresses::new(module);
    let mut changed = false;
    for &function in &context.functions {
        for block in module.functions[function].order.clone() {
            let live =
                live(module, context, &addresses, &module.functions[function].blocks[block].body);
            let body = &mut module.functions[function].blocks[block].body;
            changed |= live.len() != body.len();
            *body = live;
        }
    }
    changed
}

fn live(
    module: &Module,
    context: &Context,
    addresses: &Addresses,
    body: &[ValueId],
) -> Vec<ValueId> {
    // A load of another type cannot want the later store's value, but it may want an earlier one's.
    let trusts_types = context.faults.has(Fault::DeadStoreTrustsTypes);
    let kind = |access: &Access| {
        module.types.component(access.ty).map(|scalar| (scalar.class(), scalar.bits()))
    };
    let mut later_stores = Vec::<Access>::new();
    let is_live = |value: &ValueId| {
        match addresses.traffic(module, *value) {
            Traffic::Store(store) if later_stores.iter().any(|later| later.covers(&store)) => {
                return false;
            }
            Traffic::Store(store) => {
                later_stores.truncate(MOST_REMEMBERED - 1);
                later_stores.insert(0, store);
            }
            Traffic::Load(load) => {
                later_stores.retain(|later| {
                    !later.may_overlap(&load) || (trusts_types && kind(later) != kind(&load))
                });
            }
            Traffic::Unknown => later_stores.clear(),
            Traffic::None => {}
        }
        true
    };
    let mut live: Vec<_> = body.iter().rev().copied().filter(is_live).collect();
    live.reverse();
    live
}
