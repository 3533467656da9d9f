//! The rules of the OpenCL SPIR-V Environment that hold on every device. `spirv-val` has few of them.

use super::{each_value, types::holders};
use crate::{
    Decorations, Error, Function, Merge, Module, Op, ScalarType, Type, cfg::Cfg, error::require,
};
use spirv::{BuiltIn::*, Scope, StorageClass};

pub(super) fn check(module: &Module) -> Result<(), Error> {
    module.functions.iter().try_for_each(|(_, function)| loops(function))?;
    each_value(module, |value| {
        let Some(inst) = module[value].inst().filter(|inst| inst.op == Op::ControlBarrier) else {
            return Ok(());
        };
        let scope =
            module.constant_bits(inst.args[0]).and_then(|bits| Scope::from_u32(bits as u32));
        require!(
            matches!(scope, None | Some(Scope::Workgroup | Scope::Subgroup)),
            "the execution scope must be Workgroup or Subgroup"
        );
        Ok(())
    })
}

/// A kernel need not declare its loops, but what it declares as one must be one (SPIR-V 2.11).
fn loops(function: &Function) -> Result<(), Error> {
    let blocks = &function.blocks;
    let is_header = |&&block: &&_| {
        matches!(blocks[block], crate::Block { merge: Some(Merge::Loop { .. }), .. })
    };
    let mut headers = function.order.iter().filter(is_header).peekable();
    if headers.peek().is_none() {
        return Ok(());
    }
    let cfg = Cfg::structural(function);
    for &header in headers.filter(|&&header| cfg.is_reachable(header)) {
        let goes_back = |&from| {
            cfg.dominates(header, from) && blocks[from].terminator.successors().contains(&header)
        };
        require!(cfg.predecessors(header).iter().any(goes_back), "a loop has no back edge");
    }
    Ok(())
}

/// "Kernel Arguments" and "Built-in Variables", which older front ends did not keep to.
pub(super) fn interface(module: &Module) -> Result<(), Error> {
    let has_booleans = holders(module, |ty| {
        matches!(
            ty,
            Type::Scalar(ScalarType::Bool) | Type::Vector { component: ScalarType::Bool, .. }
        )
    });
    for entry in &module.entry_points {
        let mut parameters = module.functions[entry.function].parameters.iter();
        require!(
            parameters.all(|&parameter| !has_booleans[module[parameter].ty.index()]),
            "the kernel {:?} cannot take a Boolean",
            entry.name
        );
    }
    each_value(module, |value| {
        let Some(built_in) = module[value].decorations.built_in() else { return Ok(()) };
        let (types, pointer) = (&module.types, module[value].ty);
        let held = types.pointee(pointer).and_then(|held| types.shape(held));
        let is_size = matches!(built_in, GlobalLinearId | LocalInvocationIndex)
            || matches!(held, Some((_, 3)));
        let bits = if is_size { 64 } else { 32 };
        require!(
            types.storage_class(pointer) == Some(StorageClass::Input)
                && held.is_some_and(|(scalar, _)| scalar.bits() == bits),
            "the {built_in:?} built-in must be an input of {bits}-bit integers"
        );
        Ok(())
    })
}
