//! Sums of many terms: every order is accepted, and the bound grows no faster than the sum.

use super::*;
use Op::*;
use proptest::prelude::*;

/// In order, backwards, from the largest down, in pairs, and in eight lanes.
fn sums(terms: &[f64], device: Device) -> [f64; 5] {
    let add = |a: f64, b: f64| device.round(a + b);
    let chain = |terms: &mut dyn Iterator<Item = &f64>| terms.copied().fold(0.0, add);
    let (mut sorted, mut level) = (terms.to_vec(), terms.to_vec());
    sorted.sort_by(|a, b| b.abs().total_cmp(&a.abs()));
    while level.len() > 1 {
        level = level.chunks(2).map(|pair| chain(&mut pair.iter())).collect();
    }
    let lanes = (0..8).map(|lane| chain(&mut terms.iter().skip(lane).step_by(8)));
    let [forward, sorted] = [terms, &sorted].map(|terms| chain(&mut terms.iter()));
    [forward, chain(&mut terms.iter().rev()), sorted, level[0], lanes.fold(0.0, add)]
}

/// `pairs` are accumulated with a product and a sum, or with `fused`.
fn dot(bench: &Bench, format: FloatFormat, fused: Option<Op>, pairs: &[(f64, f64)]) -> Scalar {
    let ty = ScalarType::Float(format);
    let prepare = |op, count| bench.prepare(op, (ty, 1), &vec![(ty, 1); count], Operation::prepare);
    let (multiply, add, fused) =
        (prepare(FMul, 2), prepare(FAdd, 2), fused.map(|op| prepare(op, 3)));
    let apply = |operation: &Operation, operands: &[&[Scalar]]| {
        let mut out = [Scalar::POISON];
        operation.evaluate(operands, &mut out).map(|()| out).unwrap()
    };
    let number = |value| [Scalar::exact(encode_float(format, value))];
    pairs.iter().fold(number(0.0), |sum, &(a, b)| match &fused {
        Some(fused) => apply(fused, &[&number(a), &number(b), &sum]),
        None => apply(&add, &[&sum, &apply(&multiply, &[&number(a), &number(b)])]),
    })[0]
}

/// Of one sign, of both, or with one term that swamps the others. All fit f16.
fn pairs() -> impl Strategy<Value = Vec<(f64, f64)>> {
    let number = |least: i32| (least..2048).prop_map(|steps| f64::from(steps) / 1024.0);
    let of = |least| prop::collection::vec((number(least), number(least)), 5..120);
    let swamped = of(0).prop_map(|mut pairs| {
        pairs.iter_mut().for_each(|pair| pair.0 /= 16.0);
        [pairs, vec![(64.0, 1.0)]].concat()
    });
    prop_oneof![of(1024), of(-2048), swamped]
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn every_order_of_a_long_sum_is_accepted(pairs in pairs(), rest in 1.0..4096f32) {
        let modes = |rounding, flush| Bench::vulkan().mode(rounding, &[16, 32]).mode(flush, &[16, 32]);
        let benches = [
            (Bench::vulkan(), 0..4),
            (modes(Mode::RoundingModeRTE, Mode::DenormPreserve), 0..1),
            (modes(Mode::RoundingModeRTZ, Mode::DenormFlushToZero), 1..2),
        ];
        for (bench, roundings) in benches {
            for format in [FloatFormat::F16, FloatFormat::F32] {
                for fused in [None, Some(GlslFma), Some(FmaKHR)] {
                    let (ty, allowed) = (ScalarType::Float(format), dot(&bench, format, fused, &pairs));
                    prop_assert_ne!(allowed.tightness(ty), Tightness::Unchecked);
                    // Times 1, the sum may still be regrouped with what is added to it.
                    let [one, rest] = [1.0, rest.into()].map(|x| Scalar::exact(encode_float(format, x)));
                    let more = bench.scalar(FAdd, ty, ty, &[bench.scalar(FMul, ty, ty, &[allowed, one]), rest]);
                    for &device in &Device::all(format.fraction_bits() as i32)[roundings.clone()] {
                        let mut terms: Vec<_> = pairs.iter().map(|(a, b)| device.round(a * b)).collect();
                        for allowed in [allowed, more] {
                            for sum in sums(&terms, device) {
                                prop_assert!(allowed.admits(ty, encode_float(format, sum)), "{} against {}", sum, allowed.describe(ty));
                            }
                            terms.push(decode_float(format, rest.bits()));
                        }
                    }
                }
            }
        }
    }
}

fn thirds(count: u32) -> Vec<(f64, f64)> {
    (0..count).map(|index| (f64::from(1.0 + (index % 7) as f32 / 3.0), f64::from(0.7f32))).collect()
}

#[test]
fn the_relative_error_of_a_sum_grows_with_its_length_alone() {
    for (count, fused) in [(128, None), (250, Some(GlslFma)), (4096, Some(FmaKHR)), (70_000, None)]
    {
        let pairs = thirds(count);
        let real: f64 = pairs.iter().map(|(a, b)| a * b).sum();
        let off = |epsilons: f64| {
            (real * (1.0 + epsilons * f64::from(count) * f64::from(f32::EPSILON))) as f32
        };
        let allowed = dot(&Bench::vulkan(), FloatFormat::F32, fused, &pairs);
        assert_splits(allowed, &[off(-1.0), off(1.0)], &[off(-5.0), off(5.0)]);
    }
}

#[test]
fn a_long_sum_of_small_whole_numbers_is_exact() {
    let pairs: Vec<_> = (0..1000).map(|index| (f64::from(index % 5), 3.0)).collect();
    assert_only(dot(&Bench::vulkan(), FloatFormat::F32, None, &pairs), &[6000.0]);
}

#[test]
fn a_sum_that_can_round_every_digit_away_has_no_bound() {
    assert!(dot(&Bench::vulkan(), FloatFormat::F16, None, &thirds(600)).is_unbounded());
}

#[test]
fn a_variance_about_a_long_mean_keeps_its_bound() {
    let bench = Bench::vulkan();
    let values: Vec<f32> = thirds(1024).iter().map(|pair| pair.0 as f32).collect();
    let add = |sum, term| bench.chain(FAdd, &[sum, term]);
    let mean =
        bench.chain(FDiv, &[floats(&values).into_iter().fold(float(0.0), add), float(1024.0)]);
    let square = |value| bench.chain(FMul, &[bench.chain(FSub, &[value, mean]); 2]);
    let allowed = floats(&values).into_iter().map(square).fold(float(0.0), add);
    let mean = values.iter().sum::<f32>() / 1024.0;
    let host: f32 = values.iter().map(|value| (value - mean).powi(2)).sum();
    assert_splits(allowed, &[host], &[host * 0.85, host * 1.15]);
}

#[test]
fn a_moving_average_keeps_its_bound() {
    let (bench, values) = (Bench::vulkan(), thirds(300));
    let values = || values.iter().map(|pair| pair.0 as f32);
    let blend = |mean, value| bench.chain(GlslFMix, &[mean, float(value), float(0.05)]);
    let host = values().fold(0.0, |mean, value| mean + (value - mean) * 0.05);
    assert_splits(values().fold(float(0.0), blend), &[host], &[host * 0.99, host * 1.01]);
}

#[test]
fn the_start_of_a_running_maximum_leaves_no_trace() {
    let bench = Bench::vulkan();
    let scaled = bench.f32(FMul, &[1.1, 3.0]);
    let top = bench.chain(GlslFMax, &[float(f32::MIN), scaled]);
    assert_splits(bench.chain(FSub, &[float(1.0), top]), &[1.0 - 1.1 * 3.0], &[-2.31, -2.29]);
    assert_members(bench.scalar(FOrdLessThan, BOOL, F32, &[float(f32::MIN), scaled]), BOOL, &[1]);
}
