//! `RelaxedPrecision` on floats (SPIR-V 2.14).

use super::*;
use Op::*;
use proptest::prelude::*;

fn relaxed() -> Bench {
    Bench::vulkan().flagged(spirv::Decoration::RelaxedPrecision)
}

#[test]
fn what_is_exact_in_16_bits_is_exact() {
    let bench = relaxed();
    assert_only(bench.chain(FAdd, &[bench.f32(FMul, &[4.0, 4.0]), float(4.0)]), &[20.0]);
    assert_only(bench.scalar(ConvertUToF, F32, U32, &[Scalar::exact(32)]), &[32.0]);
    let halves =
        bench.evaluate(GlslUnpackHalf2x16, (F32, 2), &[(U32, &[Scalar::exact(0xc000_3e00)])]);
    halves
        .unwrap()
        .into_iter()
        .zip([1.5, -2.0])
        .for_each(|(half, wanted)| assert_only(half, &[wanted]));
}

#[test]
fn a_result_lies_between_its_neighbours_in_f16() {
    let (sum, moved) = (relaxed().f32(FAdd, &[2048.0, 1.0]), relaxed().moved(float(2049.0)));
    for allowed in [sum, moved] {
        assert_splits(allowed, &[2048.0, 2048.5, 2050.0], &[step(2048.0, -1), step(2050.0, 1)]);
    }
}

#[test]
fn operands_may_be_cut_down_first() {
    assert_splits(relaxed().f32(FSub, &[2049.0, 2048.0]), &[0.0, 1.0, 2.0], &[3.0]);
    let equal = relaxed().scalar(FOrdEqual, BOOL, F32, &floats(&[2049.0, 2048.0]));
    assert!(equal.admits(BOOL, 0) && equal.admits(BOOL, 1));
}

#[test]
fn the_range_is_from_2_to_the_minus_14_to_2_to_the_14() {
    assert_only(relaxed().moved(float(16376.0)), &[16376.0]);
    assert_splits(relaxed().moved(float(1e-6)), &[0.0, 1e-6], &[1e-4]);
    for lost in [relaxed().moved(float(16384.0)), relaxed().f32(FMul, &[128.0, 128.0])] {
        assert_eq!(lost.origin().unwrap().reason, crate::Reason::Relaxed);
    }
}

type Host = fn(f64, f64) -> f64;

const STEPS: [(Op, Host); 8] = [
    (FAdd, |a, b| a + b),
    (FSub, |a, b| a - b),
    (FMul, |a, b| a * b),
    (FDiv, |a, b| a / b),
    (GlslFMax, f64::max),
    (GlslSqrt, |a, _| a.sqrt()),
    (GlslExp, |a, _| a.exp()),
    (GlslFloor, |a, _| a.floor()),
];

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn every_precision_from_16_to_32_bits_is_accepted(
        start in -4f32..4.0,
        steps in prop::collection::vec((0..STEPS.len(), -4f32..4.0, 10..24, any::<bool>()), 1..8),
    ) {
        for rounding in 0..4 {
            let (mut allowed, mut value) = (float(start), f64::from(start));
            for &(step, other, bits, is_relaxed) in &steps {
                let (op, host) = STEPS[step];
                let (bench, bits) = if is_relaxed { (relaxed(), bits) } else { (Bench::vulkan(), 23) };
                let device = Device::all(bits)[rounding];
                let count = if matches!(op, GlslSqrt | GlslExp | GlslFloor) { 1 } else { 2 };
                allowed = bench.chain(op, &[allowed, float(other)][..count]);
                value = device.round(host(device.round(value), device.round(other.into())));
                prop_assert!(allowed.admits(F32, (value as f32).to_bits().into()), "{}: {} against {}", op, value, allowed.describe(F32));
            }
        }
    }
}
