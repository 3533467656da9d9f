//! The memory semantics of atomics and barriers.

use super::each_value;
use crate::{Error, Family, Inst, Module, Op, ValueId, error::require};
use spirv::{MemorySemantics as Bits, Scope};

const ACQUIRING: Bits = Bits::ACQUIRE.union(Bits::ACQUIRE_RELEASE);
const RELEASING: Bits = Bits::RELEASE.union(Bits::ACQUIRE_RELEASE);
const ORDERS: Bits = ACQUIRING.union(RELEASING).union(Bits::SEQUENTIALLY_CONSISTENT);
const VULKAN_CLASSES: Bits = Bits::UNIFORM_MEMORY
    .union(Bits::WORKGROUP_MEMORY)
    .union(Bits::IMAGE_MEMORY)
    .union(Bits::OUTPUT_MEMORY);

/// An atomic or a barrier whose semantics are constant.
struct Ordering {
    op: Op,
    scope: Option<Scope>,
    /// For a comparison: when it succeeds, and when it fails.
    semantics: Vec<Bits>,
}

impl Ordering {
    fn of(module: &Module, inst: &Inst) -> Option<Self> {
        let operands = match inst.op {
            Op::MemoryBarrier => 0..2,
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => 1..4,
            op if matches!(op.row().family, Family::Atomic | Family::Barrier) => 1..3,
            _ => return None,
        };
        let (&scope, semantics) = inst.args[operands].split_first()?;
        let word = |value: ValueId| Some(module.constant_bits(value)? as u32);
        let semantics = semantics.iter().map(|&each| word(each).map(Bits::from_bits_retain));
        let scope = word(scope).and_then(Scope::from_u32);
        Some(Self { op: inst.op, scope, semantics: semantics.collect::<Option<_>>()? })
    }
}

fn each(module: &Module, rule: impl Fn(Ordering) -> Result<(), Error>) -> Result<(), Error> {
    each_value(module, |value| {
        module[value].inst().and_then(|inst| Ordering::of(module, inst)).map_or(Ok(()), &rule)
    })
}

/// SPIR-V 3.25, and the description of `OpAtomicCompareExchange`.
pub(super) fn check(module: &Module) -> Result<(), Error> {
    let is_vulkan = module.environment() == crate::Environment::Vulkan;
    each(module, |Ordering { op, semantics, .. }| {
        for bits in &semantics {
            require!(
                is_vulkan || !bits.contains(Bits::UNIFORM_MEMORY),
                "a kernel has no uniform memory"
            );
            require!(
                (!bits.contains(Bits::MAKE_AVAILABLE) || bits.intersects(RELEASING))
                    && (!bits.contains(Bits::MAKE_VISIBLE) || bits.intersects(ACQUIRING)),
                "only a release can make memory available, and only an acquire make it visible"
            );
            require!(
                !bits.contains(Bits::VOLATILE) || op.row().family == Family::Atomic,
                "a barrier cannot be volatile"
            );
        }
        if let [equal, unequal] = semantics[..] {
            require!(
                !unequal.intersects(RELEASING)
                    && (equal.intersects(ORDERS) || !unequal.intersects(ORDERS))
                    && equal.contains(unequal & Bits::SEQUENTIALLY_CONSISTENT),
                "when it fails it can neither release nor order more than when it succeeds"
            );
        }
        Ok(())
    })
}

/// VUID-StandaloneSpirv-None-04641, MemorySemantics-10866 and 10869 to 10871, and
/// UnequalMemorySemantics-10877 to 10879. Most are younger than the shaders that break them.
pub(super) fn vulkan(module: &Module) -> Result<(), Error> {
    each(module, |Ordering { op, scope, semantics }| {
        for bits in &semantics {
            require!(
                !bits.contains(Bits::SEQUENTIALLY_CONSISTENT),
                "Vulkan has no sequential consistency"
            );
            require!(
                bits.intersects(ORDERS) == bits.intersects(VULKAN_CLASSES),
                "a memory order and a storage class must come together"
            );
        }
        let is_ordered = semantics[0].intersects(ORDERS);
        require!(op != Op::MemoryBarrier || is_ordered, "it needs a memory order");
        require!(
            scope != Some(Scope::Invocation) || !is_ordered,
            "at Invocation scope it must be relaxed"
        );
        if let [equal, unequal] = semantics[..] {
            require!(
                equal.contains(unequal & (VULKAN_CLASSES | Bits::MAKE_VISIBLE))
                    && !(equal ^ unequal).contains(Bits::VOLATILE),
                "when it fails it must be as volatile, and reach no more memory, as when it succeeds"
            );
        }
        Ok(())
    })
}
