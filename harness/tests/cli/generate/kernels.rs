//! Generated kernels against the "Validation Rules" of the OpenCL SPIR-V Environment.

use super::cases;
use assay_ir::{Environment, Family, Feature, Features, Op, ScalarType};
use spirv_assay::{
    generate::Profile,
    judge::{self, JudgeOptions},
    verdict::Verdict,
};
use std::collections::BTreeSet;

const DEVICE: u64 = 1;
const WORKGROUP: u64 = 2;
const RELAXED: u64 = 0;
const ACQUIRE_RELEASE: u64 = 8;
const SEQUENTIALLY_CONSISTENT: u64 = 16;
const ORDER_BITS: u64 = 0x1f;

/// Each memory scope and order that atomics use, and each that barriers use.
fn scopes_and_orders(offered: [Feature; 2]) -> [Vec<(u64, u64)>; 2] {
    let mut features = Features::everything(Environment::OpenCl);
    features.features.retain(|feature| !Feature::ORDERS_AND_SCOPES.contains(feature));
    features.features.extend(offered);
    let mut found = [BTreeSet::new(), BTreeSet::new()];
    for case in cases(25, &[Profile::Atomic], &features) {
        let judgement = judge::reference(&case, &features, &JudgeOptions::default()).unwrap();
        assert!(
            matches!(judgement.verdict, Verdict::Pass | Verdict::Inconclusive),
            "{}: {:?}",
            case.name,
            judgement.reason
        );
        let module = assay_ir::read(&case.modules[0].words).unwrap();
        for inst in module.values.iter().filter_map(|(_, value)| value.inst()) {
            let (kind, scope) = match inst.op {
                Op::MemoryBarrier => (1, 0),
                Op::ControlBarrier => (1, 1),
                op if op.row().family == Family::Atomic => (0, 1),
                _ => continue,
            };
            let word = |index: usize| module.constant_bits(inst.args[index]).unwrap();
            found[kind].insert((word(scope), word(scope + 1) & ORDER_BITS));
        }
    }
    found.map(Vec::from_iter)
}

#[test]
fn opencl_1_gets_relaxed_atomics_at_device_scope_and_sequentially_consistent_barriers() {
    assert_eq!(
        scopes_and_orders([Feature::DeviceScopeAtomics, Feature::SequentiallyConsistentFences]),
        [[(DEVICE, RELAXED)], [(WORKGROUP, SEQUENTIALLY_CONSISTENT)]]
    );
}

#[test]
fn the_least_opencl_3_gets_neither_device_scope_nor_sequential_consistency() {
    assert_eq!(
        scopes_and_orders([Feature::WorkgroupScopeAtomics, Feature::AcquireReleaseFences]),
        [[(WORKGROUP, RELAXED)], [(WORKGROUP, ACQUIRE_RELEASE)]]
    );
}

#[test]
fn the_only_floats_that_are_atomically_loaded_stored_or_exchanged_are_halves() {
    let mut features = Features::everything(Environment::OpenCl);
    // As `enable` in a config can.
    features.features.extend(Feature::all().filter(|each| matches!(each, Feature::Atomic(..))));
    let mut widths = BTreeSet::new();
    for case in cases(100, &[Profile::Atomic], &features) {
        let module = assay_ir::read(&case.modules[0].words).unwrap();
        for inst in module.values.iter().filter_map(|(_, value)| value.inst()) {
            if matches!(inst.op, Op::AtomicLoad | Op::AtomicStore | Op::AtomicExchange)
                && let Some(data) = module.types.pointee(module[inst.args[0]].ty)
                && let Some(ScalarType::Float(format)) = module.types.component(data)
            {
                widths.insert(format.bits());
            }
        }
    }
    assert_eq!(widths, [16].into());
}
