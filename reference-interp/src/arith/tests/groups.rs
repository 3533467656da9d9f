use super::*;
use Op::*;
use spirv::GroupOperation::{self, ExclusiveScan, InclusiveScan, Reduce};

fn combiner(bench: &Bench, op: Op, ty: ScalarType) -> Combiner {
    bench.prepare(op, (ty, 1), &[(U32, 1), (ty, 1)], Combiner::prepare)
}

fn scan(
    bench: &Bench,
    op: Op,
    ty: ScalarType,
    operation: GroupOperation,
    values: &[Scalar],
) -> Vec<Scalar> {
    let mut out = values.to_vec();
    combiner(bench, op, ty).scan(operation, values, &mut out);
    out
}

#[test]
fn an_exclusive_scan_starts_from_the_identity_of_its_width() {
    let rows = [
        (GroupNonUniformIAdd, [0, 0x90, 0x93]),
        (GroupNonUniformIMul, [1, 0x90, 0xb0]),
        (GroupNonUniformSMin, [0x7f, 0x90, 0x90]),
        (GroupNonUniformSMax, [0x80, 0x90, 3]),
        (GroupNonUniformUMin, [0xff, 0x90, 3]),
        (GroupNonUniformUMax, [0, 0x90, 0x90]),
        (GroupNonUniformBitwiseAnd, [0xff, 0x90, 0]),
        (GroupNonUniformBitwiseOr, [0, 0x90, 0x93]),
        (GroupNonUniformBitwiseXor, [0, 0x90, 0x93]),
    ];
    for (op, expected) in rows {
        assert_eq!(
            scan(&Bench::vulkan(), op, U8, ExclusiveScan, &[0x90, 3, 7].map(Scalar::exact)),
            expected.map(Scalar::exact)
        );
    }
}

#[test]
fn a_min_scan_starts_from_infinity_yet_is_poison_where_it_has_seen_only_nan() {
    let lanes = floats(&[NAN, NAN, 3.0, 1.0]);
    let seen = |bench: &Bench, op, operation| {
        let results = scan(bench, op, F32, operation, &lanes).into_iter();
        results
            .map(|result| result.is_exact().then(|| f32::from_bits(result.bits() as u32)))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        seen(&Bench::strict(), GroupNonUniformFMin, InclusiveScan),
        [None, None, Some(3.0), Some(1.0)]
    );
    assert_eq!(
        seen(&Bench::strict(), GroupNonUniformFMin, ExclusiveScan),
        [Some(INF), None, None, Some(3.0)]
    );
    assert_eq!(seen(&Bench::vulkan(), GroupNonUniformFMin, ExclusiveScan), [None; 4]);
    assert_eq!(seen(&Bench::opencl(), GroupFMax, ExclusiveScan), [Some(-INF), None, None, None]);
    assert_only(
        scan(&Bench::strict(), GroupNonUniformFMax, F32, Reduce, &floats(&[0.0, -0.0]))[0],
        &[0.0, -0.0],
    );
}

#[test]
fn an_exclusive_scan_assumes_of_a_lanes_own_value_what_its_flags_say() {
    let first =
        |bench, own| scan(&bench, GroupNonUniformFAdd, F32, ExclusiveScan, &[float(own)])[0];
    assert!(first(Bench::vulkan(), NAN).is_poison());
    assert!(first(Bench::vulkan(), INF).is_poison());
    assert_splits(first(Bench::vulkan(), 1.0), &[0.0], &[1.0]);
    assert_splits(first(Bench::strict(), NAN), &[0.0], &[NAN]);
}

#[test]
fn float_sums_and_products_may_take_any_order() {
    let reduce = |op, lanes: &[f32]| scan(&Bench::strict(), op, F32, Reduce, &floats(lanes))[0];
    assert_only(reduce(GroupNonUniformFAdd, &[1.0, 2.0, 3.5, -4.0]), &[2.5]);
    assert_only(reduce(GroupNonUniformFAdd, &[1.0, 1e-7]), &[1.0, step(1.0, 1)]);
    assert_splits(reduce(GroupNonUniformFAdd, &[1e8, 1.0, -1e8]), &[0.0, 1.0, 8.0], &[100.0]);
    assert_only(reduce(GroupNonUniformFAdd, &[-0.0, -0.0]), &[0.0, -0.0]);
    assert_only(reduce(GroupNonUniformFAdd, &[INF, 1.0, 2.0]), &[INF]);
    assert_only(reduce(GroupNonUniformFMul, &[2.0, -3.0, 0.5]), &[-3.0]);
    assert!(is_any(reduce(GroupNonUniformFMul, &[1e30, 1e-30, 1e30])));
    assert_splits(
        scan(&Bench::opencl(), GroupFAdd, F32, ExclusiveScan, &[float(INF)])[0],
        &[0.0],
        &[NAN],
    );
}

#[test]
fn floats_are_all_equal_as_ordered_numbers() {
    let equal = |lanes: &[f32]| {
        combiner(&Bench::strict(), GroupNonUniformAllEqual, F32).all_equal(&floats(lanes))
    };
    assert_members(equal(&[0.0, -0.0]), BOOL, &[1]);
    assert_members(equal(&[NAN, NAN]), BOOL, &[0]);
    assert!(is_any(equal(&[NAN])));
}

#[test]
fn float_atomics_may_flush_in_any_mode_and_skip_a_quiet_nan() {
    let bench = Bench::strict().mode(Mode::DenormPreserve, &[32]);
    let update = |op, old, operand| combiner(&bench, op, F32).update(float(old), float(operand));
    assert_only(update(AtomicFAddEXT, 1.0, 1e-7), &[1.0, step(1.0, 1)]);
    assert_only(update(AtomicFAddEXT, SUBNORMAL, 0.0), &[SUBNORMAL, 0.0, -0.0]);
    assert_only(update(AtomicFMinEXT, NAN, 2.0), &[2.0]);
    assert_splits(update(AtomicFMaxEXT, f32::from_bits(0x7f80_0001), 2.0), &[NAN, 2.0], &[3.0]);
    assert_eq!(
        combiner(&bench, AtomicIDecrement, U32).update(Scalar::exact(0), Scalar::POISON),
        Scalar::exact(0xffff_ffff)
    );
}

#[test]
fn a_fine_derivative_uses_its_own_row_and_a_coarse_one_either() {
    let at = |op, position| {
        combiner(&Bench::vulkan(), op, F32).derivative(&[1.0, 2.0, 4.0, 8.0].map(float), position)
    };
    assert_only(at(DPdxFine, 3), &[4.0]);
    assert_only(at(DPdyFine, 2), &[3.0]);
    assert_only(at(FwidthFine, 1), &[7.0]);
    assert_splits(at(DPdxCoarse, 3), &[1.0, 4.0], &[0.0, 5.0]);
    assert_splits(at(DPdy, 0), &[3.0, 6.0], &[2.0, 7.0]);
}

#[test]
fn a_multiply_add_takes_signedness_from_its_operands_and_saturates_only_at_the_end() {
    let element = |flags: u32, row: u64, addend: u64| {
        let bench = Bench { literals: vec![flags], ..Bench::vulkan() };
        let combiner = bench.prepare(
            CooperativeMatrixMulAddKHR,
            (U16, 1),
            &[(U8, 1), (U8, 1), (U16, 1)],
            Combiner::prepare,
        );
        combiner.multiply_add(
            &[Scalar::exact(row); 2],
            &[Scalar::exact(0xff); 2],
            Scalar::exact(addend),
        )
    };
    let (both_signed, saturating) = (0x3, 0x10);
    assert_eq!(element(0, 0xff, 0), Scalar::exact((2 * 255 * 255) & 0xffff));
    assert_eq!(element(both_signed, 0xff, 0), Scalar::exact(2));
    assert_eq!(element(saturating, 1, 0xff00), Scalar::exact(0xffff));
    assert!(element(saturating, 0xff, 0).is_poison());
}

#[test]
fn two_nans_give_nan_and_an_atomic_leaves_the_zeros_unordered() {
    let update = |old, operand| {
        combiner(&Bench::strict(), AtomicFMinEXT, F32).update(float(old), float(operand))
    };
    assert_only(update(0.0, -0.0), &[0.0, -0.0]);
    assert_nan(update(NAN, NAN));
    assert_nan(Bench::strict().f32(GlslFMax, &[NAN, NAN]));
    assert_nan(Bench::opencl().f32(ClFmax, &[NAN, NAN]));
    assert_only(Bench::opencl().f32(ClFmaxCommon, &[2.0, 1.0]), &[2.0]);
    assert!(Bench::opencl().f32(ClFmaxCommon, &[NAN, 1.0]).is_poison());
    assert!(Bench::opencl().f32(ClFclamp, &[0.0, 2.0, 1.0]).is_poison());
}

#[test]
fn a_float_multiply_add_has_no_bound_even_for_whole_numbers() {
    let shapes = [(F32, 1); 3];
    let combiner =
        Bench::strict().prepare(CooperativeMatrixMulAddKHR, (F32, 1), &shapes, Combiner::prepare);
    assert!(is_any(combiner.multiply_add(&[float(2.0)], &[float(3.0)], float(1.0))));
}
