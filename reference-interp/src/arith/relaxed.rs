//! `RelaxedPrecision`: 32-bit numbers that a device may hold and compute in as few as 16 bits
//! (SPIR-V 2.14).

use super::{
    floats::{Floats, NAN, ZEROS},
    format::{RELAXED, Rounding},
    history::{Cover, History},
    real::Real,
};
use assay_ir::{Decorations, Def, Family, Module, Type, TypeId, ValueId, spirv::Decoration};

/// What a set may be cut down to. `None` if that has no bound.
pub(super) fn narrowed(
    set: Floats,
    mut history: History,
    keeps_infinities: bool,
) -> Option<(Floats, History)> {
    if keeps_infinities && set.is_infinity() {
        return Some((set, history));
    } else if set.has(NAN) || set.size() > RELAXED.largest {
        return None;
    }
    let mut narrow = set;
    if set.has_interval() {
        // Subnormals may be flushed, and may have any precision.
        let upward = |end: f64| match end.abs() < RELAXED.min_normal {
            true if end > 0.0 => RELAXED.min_normal,
            true => 0.0,
            false => RELAXED.round(Real::exact(end), Rounding::Up),
        };
        narrow = set.union(Floats::between(-upward(-set.lo), upward(set.hi)));
    }
    if (narrow.lo, narrow.hi) != (set.lo, set.hi) {
        history.forget_grain();
    }
    if narrow.has(ZEROS) {
        narrow.extras |= ZEROS;
    }
    // Only the steps that are relaxed themselves may round so coarsely.
    if history.is_long_sum() && history.cover != Cover::Relaxed {
        history = history.as_factor(&narrow);
    }
    Some((narrow, history))
}

/// Whether the instruction's own arithmetic is relaxed. On an atomic, only its result is.
pub(super) fn computes_relaxed(module: &Module, instruction: ValueId) -> bool {
    is_decorated(module, instruction)
        && module[instruction].op().is_none_or(|op| op.row().family != Family::Atomic)
}

/// The decoration counts on the instruction, on the variable or member that it reads or writes, and
/// on the function that it calls and its parameters.
pub(super) fn moves_relaxed(module: &Module, instruction: ValueId) -> bool {
    if let Def::Call(callee, _) = module[instruction].def {
        let callee = &module.functions[callee];
        return callee.decorations.has(Decoration::RelaxedPrecision)
            || callee.parameters.iter().chain([&instruction]).any(|&it| is_decorated(module, it));
    }
    let is_pointer = |&value: &ValueId| module.types.storage_class(module[value].ty).is_some();
    let pointer = |&value: &ValueId| module[value].inst()?.args.first().copied().filter(is_pointer);
    let pointee = pointer(&instruction).and_then(|it| module.types.pointee(module[it].ty));
    pointee.is_some_and(|ty| has_relaxed_member(module, ty))
        || std::iter::successors(Some(instruction), pointer)
            .any(|value| is_decorated(module, value) || picks_relaxed_member(module, value))
}

fn is_decorated(module: &Module, value: ValueId) -> bool {
    module[value].decorations.has(Decoration::RelaxedPrecision)
}

fn has_relaxed_member(module: &Module, ty: TypeId) -> bool {
    match &module.types[ty] {
        Type::Array { element, .. } => has_relaxed_member(module, *element),
        Type::Struct { members, .. } => members.iter().any(|member| {
            member.decorations.has(Decoration::RelaxedPrecision)
                || has_relaxed_member(module, member.ty)
        }),
        _ => false,
    }
}

/// Whether it is an access chain that passes through a relaxed member.
fn picks_relaxed_member(module: &Module, value: ValueId) -> bool {
    use assay_ir::Op::{AccessChain, InBoundsAccessChain};
    let picks = || {
        let chain = module[value].inst()?;
        let (&base, indices) = chain.args.split_first()?;
        let mut ty = module.types.pointee(module[base].ty)?;
        for &index in indices {
            ty = match &module.types[ty] {
                Type::Array { element, .. } => *element,
                Type::Struct { members, .. } => {
                    let member = members.get(module.constant_bits(index)? as usize)?;
                    if member.decorations.has(Decoration::RelaxedPrecision) {
                        return Some(());
                    }
                    member.ty
                }
                _ => return None,
            };
        }
        None
    };
    matches!(module[value].op(), Some(AccessChain | InBoundsAccessChain)) && picks().is_some()
}
