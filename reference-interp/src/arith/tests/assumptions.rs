//! What each named assumption adds to the specifications, and no more.

use super::*;
use crate::Reason;
use Op::*;
use assay_ir::Assumption::{InfinitiesSurvive, PreciseMatrices};
use proptest::prelude::*;

fn reason(value: Scalar) -> Reason {
    value.origin().unwrap().reason
}

#[test]
fn a_masked_score_comes_out_of_a_softmax_as_zero_only_if_infinities_survive() {
    let weight = |bench: &Bench| {
        let masked = bench.chain(FAdd, &[bench.f32(FMul, &[1.1, 3.0]), bench.moved(float(-INF))]);
        let top = bench.chain(GlslFMax, &[masked, bench.f32(FMul, &[0.7, 3.0])]);
        bench.chain(GlslExp, &[bench.chain(FSub, &[masked, top])])
    };
    assert_eq!(reason(weight(&Bench::vulkan())), Reason::Infinity);
    assert_splits(weight(&Bench::vulkan().assuming(InfinitiesSurvive)), &[0.0], &[1e-30, INF, NAN]);
}

#[test]
fn a_softmax_may_start_from_the_least_float() {
    let weight = |bench: &Bench| {
        bench.chain(GlslExp, &[bench.chain(FSub, &[float(f32::MIN), bench.f32(FMul, &[0.7, 3.0])])])
    };
    assert_eq!(reason(weight(&Bench::vulkan())), Reason::Infinity);
    assert_splits(weight(&Bench::vulkan().assuming(InfinitiesSurvive)), &[0.0], &[1e-4]);
}

#[test]
fn surviving_infinities_rescue_neither_nan_nor_a_module_that_asks_for_not_inf() {
    let bench = Bench::vulkan().assuming(InfinitiesSurvive);
    assert_only(bench.f32(FAdd, &[INF, 1.0]), &[INF]);
    assert!(bench.f32(FSub, &[INF, INF]).is_poison());
    assert_eq!(reason(bench.f32(FAdd, &[NAN, 1.0])), Reason::Nan);
    assert!(bench.flags(Flags::NOT_INF).f32(FAdd, &[INF, 1.0]).is_poison());
}

#[test]
fn a_sum_that_only_some_orders_overflow_stays_unchecked() {
    let bench = Bench::vulkan().mode(Mode::RoundingModeRTE, &[32]).assuming(InfinitiesSurvive);
    let overflowed = bench.f32(FAdd, &[3e38, 3e38]);
    assert!(bench.chain(FSub, &[overflowed, float(3e38)]).is_unbounded());
}

fn matrix_product(bench: &Bench, accumulator: ScalarType) -> Combiner {
    let shapes = [(F16, 1), (F16, 1), (accumulator, 1)];
    bench.prepare(CooperativeMatrixMulAddKHR, (accumulator, 1), &shapes, Combiner::prepare)
}

fn halves(values: impl IntoIterator<Item = f64>) -> Vec<Scalar> {
    values.into_iter().map(|value| Scalar::exact(encode_float(FloatFormat::F16, value))).collect()
}

#[test]
fn a_matrix_product_has_a_bound_only_by_assumption() {
    let (row, column) = (halves([1.0, 2.0, 3.0]), halves([4.0, 5.0, 6.0]));
    let element = |bench| matrix_product(&bench, F32).multiply_add(&row, &column, float(1.0));
    assert_eq!(reason(element(Bench::vulkan())), Reason::MatrixPrecision);
    assert_only(element(Bench::vulkan().assuming(PreciseMatrices)), &[33.0]);
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn a_chain_of_matrix_products_accepts_every_rounding_of_its_accumulator(
        pairs in prop::collection::vec((-2048..2048, -2048..2048), 16..96),
    ) {
        let pairs: Vec<_> = pairs.into_iter().map(|(a, b)| [a, b].map(|x| f64::from(x) / 1024.0)).collect();
        let magnitude: f64 = pairs.iter().map(|[a, b]| (a * b).abs()).sum();
        for format in [FloatFormat::F16, FloatFormat::F32] {
            let ty = ScalarType::Float(format);
            let product = matrix_product(&Bench::vulkan().assuming(PreciseMatrices), ty);
            let allowed = pairs.chunks(16).fold(Scalar::exact(0), |sum, tile| {
                let [row, column] = [0, 1].map(|side| halves(tile.iter().map(|pair| pair[side])));
                product.multiply_add(&row, &column, sum)
            });
            for device in Device::all(format.fraction_bits() as i32) {
                let sum = pairs.iter().fold(0.0, |sum, [a, b]| device.round(sum + device.round(a * b)));
                prop_assert!(allowed.admits(ty, encode_float(format, sum)), "{} against {}", sum, allowed.describe(ty));
                prop_assert!(ty == F16 || !allowed.admits(ty, encode_float(format, sum + magnitude / 1e4)));
            }
        }
    }
}
