//! An interpolated input becomes flat if its output is convergent: equal at all vertices of a primitive.

use super::{
    Link, Side,
    accesses::{Accesses, Store},
    compact::Room,
    portable::is_uniform_variable,
};
use crate::{Fault, interface::Interpolation};
use assay_ir::{
    Decorations, Def, Effect, Module, Op, ValueId,
    cfg::Cfg,
    spirv::{BuiltIn, StorageClass},
};
use std::collections::HashSet;

pub fn run(link: &mut Link) -> bool {
    let is_interpolated = |it| matches!(it, Interpolation::Smooth | Interpolation::NoPerspective);
    if !link.varyings.iter().any(|it| is_interpolated(it.port.interpolation)) {
        return false;
    }
    let (accesses, values) = (Accesses::of(&link.producer), Convergence::of(&link.producer));
    let (mut room, mut changed) = (Room::beside(link), false);
    for at in 0..link.varyings.len() {
        let (mut varying, module) = (link.varyings[at], &*link.producer.module);
        let stores = accesses.stores(varying.output);
        let same_store_is_last = || {
            link.producer.makes_one_vertex()
                && (link.has(Fault::VaryingConvergentIgnoresBranch)
                    || values.all_reach(module, stores))
        };
        if varying.input.is_some()
            && is_interpolated(varying.port.interpolation)
            && stores.iter().all(|store| values.holds(module, store.value))
            && (accesses.only_value(module, varying.output).is_some() || same_store_is_last())
        {
            // A location has one kind of interpolation.
            varying.port.interpolation = Interpolation::Flat;
            room.place(&mut varying.port);
            link.varyings[at] = varying;
            link.decorate(varying);
            changed = true;
        }
    }
    changed
}

/// The convergent instructions of a stage.
struct Convergence(HashSet<ValueId>);

impl Convergence {
    fn of(Side { module, context, .. }: &Side) -> Self {
        use StorageClass::{Input, PushConstant, Uniform};
        let mut found = Self(HashSet::new());
        for value in context.functions.iter().flat_map(|&it| module.functions[it].instructions()) {
            let Some(inst) = module[value].inst() else { continue };
            let class = || module.types.storage_class(module[inst.args[0]].ty);
            let is_fixed = inst.op.row().effect == Effect::Pure
                || inst.op == Op::Load && matches!(class(), Some(Input | PushConstant | Uniform));
            if is_fixed && inst.args.iter().all(|&arg| found.holds(module, arg)) {
                found.0.insert(value);
            }
        }
        found
    }

    fn holds(&self, module: &Module, value: ValueId) -> bool {
        module[value].def.is_constant() && module[value].def != Def::Undef
            || self.0.contains(&value)
            || is_uniform_variable(module, value)
            || module[value].decorations.built_in() == Some(BuiltIn::InstanceIndex)
    }

    /// Whether all vertices take the same way at every branch that comes before one of the stores.
    fn all_reach(&self, module: &Module, stores: &[Store]) -> bool {
        let entry = module.entry_points[0].function;
        if stores.iter().any(|store| store.function != entry) {
            return false;
        }
        let function = &module.functions[entry];
        let (cfg, mut before) = (Cfg::new(function), HashSet::new());
        let mut work = Vec::from_iter(stores.iter().map(|store| store.block));
        while let Some(block) = work.pop() {
            work.extend(cfg.predecessors(block).iter().filter(|&&from| before.insert(from)));
        }
        let mut conditions =
            before.iter().filter_map(|&it| function.blocks[it].terminator.operand());
        conditions.all(|condition| self.holds(module, condition))
    }
}
