//! Within a block, a load gives way to the value that was last stored or loaded at its address.

use super::{
    Context,
    access::{Access, Address, Addresses, MOST_REMEMBERED, Traffic},
    builder::{Builder, rewrite_function},
};
use crate::Fault;
use assay_ir::{Decorations, Family, Inst, Module, Op, Op::*, ValueId};

pub fn run(module: &mut Module, context: &Context) -> bool {
    let addresses = Addresses::new(module);
    let mut changed = false;
    for &function in &context.functions {
        let (mut known, mut block) = (Known::default(), None);
        changed |= rewrite_function(module, context, function, &mut |builder, value| {
            if block.replace(builder.block) != Some(builder.block) {
                known.0.clear();
            }
            match addresses.traffic(builder.module, value) {
                Traffic::Load(load) => return known.load(builder, load),
                Traffic::Store(store) => known.store(builder, store),
                Traffic::Unknown if !is_overlooked(builder, value) => known.0.clear(),
                Traffic::Unknown | Traffic::None => {}
            }
            None
        });
    }
    changed
}

fn is_overlooked(builder: &Builder, value: ValueId) -> bool {
    let updates =
        |op: Op| op.row().family == Family::Atomic && !matches!(op, AtomicLoad | AtomicStore);
    builder.has(Fault::ForwardAcrossAtomic) && builder.module[value].op().is_some_and(updates)
}

/// The accesses whose values are still in memory.
#[derive(Default)]
struct Known(Vec<Access>);

impl Known {
    fn remember(&mut self, access: Access) {
        if self.0.len() == MOST_REMEMBERED {
            self.0.remove(0);
        }
        self.0.push(access);
    }

    fn load(&mut self, builder: &mut Builder, load: Access) -> Option<ValueId> {
        let held = |address: &Address, ty| {
            let known = self.0.iter().find(|known| known.address == *address && known.ty == ty)?;
            // A shader may do nothing but store a conversion that has a rounding mode.
            builder.module[known.value].decorations.rounding().is_none().then_some(known.value)
        };
        if let Some(value) = held(&load.address, load.ty) {
            return Some(value);
        }
        let component = load.component.as_ref().filter(|component| {
            builder.module.types.part(component.vector_type, 0) == Some(load.ty)
        });
        match component.and_then(|c| Some((held(&c.vector, c.vector_type)?, c.index))) {
            Some((vector, _)) if builder.has(Fault::ForwardFirstComponent) => {
                Some(builder.place(load.ty, Inst::with_literals(CompositeExtract, &[vector], &[0])))
            }
            Some((vector, index)) => {
                Some(builder.emit(load.ty, VectorExtractDynamic, &[vector, index]))
            }
            None => {
                self.remember(load);
                None
            }
        }
    }

    /// Forgets what the store may overwrite, and updates the entry of its own address.
    fn store(&mut self, builder: &Builder, store: Access) {
        let is_own = |known: &Access| known.address == store.address && known.ty == store.ty;
        let mut own_before_removals = None;
        for at in (0..self.0.len()).rev() {
            let known = &self.0[at];
            let is_other_width = known.bytes != store.bytes && known.distance_to(&store).is_some();
            if is_own(known) {
                own_before_removals = Some(at);
            } else if known.may_overlap(&store)
                && !(is_other_width && builder.has(Fault::ForwardAcrossOtherWidth))
            {
                self.0.swap_remove(at);
            }
        }
        // A removal moves the last entry, which may be the store's own.
        let own = match builder.has(Fault::ForwardUpdateLost) {
            true => own_before_removals,
            false => self.0.iter().position(is_own),
        };
        match own.map(|at| self.0.get_mut(at)) {
            Some(Some(entry)) => *entry = store,
            Some(None) => {}
            None => self.remember(store),
        }
    }
}
