//! What the OpenCL SPIR-V Environment's "Validation Rules" and extensions leave to the device.
//!
//! No order or scope is common to all devices. OpenCL 1.2 has only relaxed atomics at Device scope
//! and sequentially consistent barriers, and OpenCL 3 may lack both.

use super::survey::Survey;
use crate::{Class, Family, Feature, Inst, Module, Op, ScalarType, Signature, reach::Reach};
use spirv::{MemorySemantics as Order, Scope};

const ACQUIRING_OR_RELEASING: Order =
    Order::ACQUIRE.union(Order::RELEASE).union(Order::ACQUIRE_RELEASE);

// An operand that is no constant is `None`, and may be anything.
impl Survey<'_> {
    pub fn kernel_atomic(&mut self, scope: Option<Scope>, semantics: &[Option<Order>]) {
        use Feature::*;
        self.features(match scope {
            Some(Scope::Device) => &[DeviceScopeAtomics],
            Some(Scope::Workgroup) => &[WorkgroupScopeAtomics],
            Some(Scope::Subgroup) => &[WorkgroupScopeAtomics, SubgroupCollectives],
            Some(Scope::Invocation) => &[InvocationScopeAtomics],
            _ => &[AllDevicesScopeAtomics],
        });
        for order in semantics.iter().map(|order| order.unwrap_or(Order::all())) {
            if order.contains(Order::SEQUENTIALLY_CONSISTENT) {
                self.features(&[OrderedAtomics, SequentiallyConsistentAtomics]);
            } else if order.intersects(ACQUIRING_OR_RELEASING) {
                self.feature(OrderedAtomics);
            }
        }
    }

    pub fn kernel_fence(&mut self, scope: Option<Scope>, order: Option<Order>) {
        use Feature::*;
        self.features(match scope {
            Some(Scope::Workgroup) => &[],
            Some(Scope::Device) => &[DeviceScopeFences],
            Some(Scope::Subgroup) => &[SubgroupCollectives],
            Some(Scope::Invocation) => &[InvocationScopeFences],
            _ => &[AllDevicesScopeFences],
        });
        self.features(match order.map(|order| order.contains(Order::SEQUENTIALLY_CONSISTENT)) {
            Some(true) => &[SequentiallyConsistentFences],
            Some(false) => &[AcquireReleaseFences],
            None => &[AcquireReleaseFences, SequentiallyConsistentFences],
        });
    }

    fn features(&mut self, features: &[Feature]) {
        features.iter().for_each(|&feature| self.feature(feature));
    }
}

/// Whether an `OpGroup*` has a type that only `cl_khr_subgroup_extended_types` brings.
pub(super) fn has_extended_type(module: &Module, inst: &Inst) -> bool {
    let value = inst.args.get(1).and_then(|&value| module.shape(value));
    matches!(value, Some((ScalarType::Int { bits: 8 | 16, .. }, _) | (_, 2..)))
}

/// A group operation of a kernel on a type that no extension lists for it.
pub(super) fn unlisted_group_type(module: &Module) -> Option<String> {
    use Op::*;
    Reach::everything(module).values.iter().find_map(|&value| {
        let inst = module[value].inst().filter(|inst| inst.op.row().family == Family::Subgroup)?;
        let (scalar, count) = module.shape(*inst.args.get(1)?)?;
        let is_number = scalar.class() != Class::Bool;
        let is_listed = match inst.op {
            GroupBroadcast | GroupNonUniformBroadcast => is_number,
            GroupNonUniformAllEqual
            | GroupNonUniformBroadcastFirst
            | GroupNonUniformShuffle
            | GroupNonUniformShuffleXor
            | GroupNonUniformShuffleUp
            | GroupNonUniformShuffleDown => is_number && count == 1,
            op => count == 1 || !matches!(op.row().signature, Signature::Scan(_)),
        };
        let is_wide = module.constant_bits(inst.args[0]) == Some(Scope::Workgroup as u64);
        (!is_listed || is_wide && has_extended_type(module, inst)).then(|| {
            let length = if count > 1 { format!("x{count}") } else { String::new() };
            format!("{} of {scalar}{length} in a kernel", inst.op)
        })
    })
}
