use super::*;
use Op::*;

fn nearest() -> Bench {
    Bench::strict().mode(Mode::RoundingModeRTE, &[32])
}

fn compare(bench: &Bench, op: Op, a: Scalar, b: Scalar) -> Scalar {
    bench.scalar(op, BOOL, F32, &[a, b])
}

#[test]
fn correctly_rounded_means_either_neighbour_unless_a_mode_says_which() {
    let (up, sum) = (step(1.0, 1), [1.0, 1e-7]);
    assert_only(Bench::strict().f32(FAdd, &sum), &[1.0, up]);
    assert_only(Bench::strict().f32(FMul, &[1.5, 2.0]), &[3.0]);
    assert_only(nearest().f32(FAdd, &sum), &[up]);
    assert_only(Bench::strict().mode(Mode::RoundingModeRTZ, &[32]).f32(FAdd, &sum), &[1.0]);
    assert_only(Bench::strict().mode(Mode::RoundingModeRTZ, &[16]).f32(FAdd, &sum), &[1.0, up]);
    assert_only(Bench::strict().f32(FMul, &[f32::MAX, 2.0]), &[f32::MAX, INF]);
    assert_only(
        Bench::strict().f32(FmaKHR, &[up, up, -step(1.0, 2)]),
        &[f32::EPSILON * f32::EPSILON],
    );
}

#[test]
fn by_default_nan_and_infinity_are_poison_and_a_zero_has_either_sign() {
    let bench = Bench::vulkan();
    assert!(bench.f32(FAdd, &[NAN, 1.0]).is_surely_poison());
    assert!(bench.f32(GlslFMin, &[INF, 1.0]).is_surely_poison());
    let overflow = bench.f32(FMul, &[f32::MAX, 2.0]);
    assert!(overflow.is_poison() && !overflow.is_surely_poison());
    assert_only(bench.f32(FMul, &[0.0, 2.0]), &[0.0, -0.0]);
    assert!(is_any(bench.moved(float(INF))));
    assert_only(bench.moved(float(SUBNORMAL)), &[SUBNORMAL]);
}

#[test]
fn the_factor_inside_exp_may_overflow_with_a_factor_of_its_operand() {
    let of_product = |bench: Bench, op, large| bench.chain(op, &[bench.f32(FMul, &[large, 0.0])]);
    for op in [GlslExp, GlslSinh, GlslCosh, GlslTanh] {
        // 3e38 times log2(e) is past the largest f32, and 2e38 times it is not.
        assert!(of_product(Bench::vulkan(), op, 3e38).is_unbounded(), "{op}");
        assert!(!of_product(Bench::strict(), op, 3e38).is_unbounded(), "{op}");
    }
    assert!(!of_product(Bench::vulkan(), GlslExp, 2e38).is_unbounded());
    assert!(!of_product(Bench::vulkan(), GlslExp2, 3e38).is_unbounded());
}

#[test]
fn the_preserve_mode_covers_only_its_listed_opcodes() {
    let bench = Bench::vulkan().mode(Mode::SignedZeroInfNanPreserve, &[32]);
    assert_only(bench.f32(FAdd, &[INF, 1.0]), &[INF]);
    assert_only(bench.f32(FNegate, &[0.0]), &[-0.0]);
    assert_only(bench.moved(float(-0.0)), &[-0.0]);
    assert_nan(bench.f32(FAdd, &[NAN, 1.0]));
    assert_nan(bench.moved(float(NAN)));
    assert!(bench.f32(GlslNMin, &[NAN, 1.0]).is_poison());
    assert!(is_any(bench.scalar(Bitcast, U32, F32, &[float(INF)])));
}

#[test]
fn identities_of_real_numbers_may_drop_a_nan_unless_contraction_is_forbidden() {
    let preserving = || Bench::vulkan().mode(Mode::SignedZeroInfNanPreserve, &[32]);
    let (loose, precise) = (preserving(), preserving().flagged(spirv::Decoration::NoContraction));
    let rows = [
        (FSub, [NAN, NAN], 0.0),
        (FMul, [NAN, 0.0], 0.0),
        (FMul, [-0.0, 2.0], 0.0),
        (FAdd, [-0.0, 0.0], -0.0),
        (FDiv, [0.0, NAN], 0.0),
        (FDiv, [NAN, NAN], 1.0f32),
    ];
    for (op, operands, simpler) in rows {
        let admits = |bench: &Bench| bench.f32(op, &operands).admits(F32, simpler.to_bits().into());
        assert!(admits(&loose) && !admits(&precise), "{op} {operands:?}");
    }
    assert_nan(loose.f32(FMul, &[NAN, 2.0]));
    let vectors = [floats(&[0.0, 1.0]), floats(&[NAN, 3.0])];
    let dot = loose.evaluate(Dot, (F32, 1), &[(F32, &vectors[0]), (F32, &vectors[1])]).unwrap();
    assert!(dot[0].admits(F32, 3f32.to_bits().into()));
}

#[test]
fn an_operand_with_no_bound_may_be_a_nan_that_the_flags_rule_out() {
    let operands = [Scalar::any(0), float(1.0)];
    let assumed = Bench::vulkan().chain(FAdd, &operands);
    assert!(assumed.is_poison() && !assumed.is_surely_poison());
    assert!(is_any(Bench::strict().chain(FAdd, &operands)));
    let packed = Bench::vulkan().evaluate(GlslPackHalf2x16, (U32, 1), &[(F32, &operands)]).unwrap();
    assert!(packed[0].is_poison());
}

#[test]
fn a_direction_that_rests_on_a_nan_has_no_bound() {
    let facing = |incident: f32| {
        let [normal, incident] = [1.0, incident].map(|x| floats(&[x, 1.0]));
        let operands = [(F32, &normal[..]), (F32, &incident[..]), (F32, &normal[..])];
        Bench::strict().evaluate(GlslFaceForward, (F32, 2), &operands).unwrap()[0]
    };
    assert_only(facing(2.0), &[-1.0]);
    assert!(is_any(facing(NAN)));
}

#[test]
fn a_decoration_wins_over_the_default_flags_and_a_type_with_none_adds_none() {
    let mut bench = Bench::vulkan();
    bench.modes.push(ExecutionMode::FastMathDefault(F16, Flags::NOT_INF));
    assert_only(bench.f32(GlslFAbs, &[-INF]), &[INF]);
    assert!(bench.scalar(FConvert, F16, F32, &[float(INF)]).is_poison());
    assert_members(
        bench.flags(Flags::NSZ).scalar(FConvert, F16, F32, &[float(INF)]),
        F16,
        &[0x7c00],
    );
}

#[test]
fn undefined_mathematics_is_poison() {
    let rows: [(Op, &[f32]); 12] = [
        (FDiv, &[0.0, 0.0]),
        (FSub, &[INF, INF]),
        (GlslSqrt, &[-1.0]),
        (GlslLog, &[0.0]),
        (GlslInverseSqrt, &[0.0]),
        (FRem, &[1.0, 0.0]),
        (GlslPow, &[-1.0, 2.0]),
        (GlslPow, &[0.0, 0.0]),
        (GlslAtan2, &[0.0, 0.0]),
        (GlslAsin, &[1.5]),
        (GlslSmoothStep, &[1.0, 1.0, 0.0]),
        (GlslFClamp, &[0.0, 2.0, 1.0]),
    ];
    for (op, operands) in rows {
        assert!(Bench::strict().f32(op, operands).is_poison(), "{op}");
    }
}

#[test]
fn subnormals_may_flush_unless_a_mode_that_lists_the_opcode_decides() {
    let (keep, flush) = (
        Bench::strict().mode(Mode::DenormPreserve, &[32]),
        Bench::strict().mode(Mode::DenormFlushToZero, &[32]),
    );
    assert_only(Bench::strict().f32(FMul, &[SUBNORMAL, 1.0]), &[SUBNORMAL, 0.0, -0.0]);
    assert_only(keep.f32(FMul, &[SUBNORMAL, 1.0]), &[SUBNORMAL]);
    assert_only(flush.f32(FMul, &[SUBNORMAL, 1.0]), &[0.0, -0.0]);
    assert_only(flush.f32(FMul, &[SUBNORMAL, 1024.0]), &[SUBNORMAL * 1024.0, 0.0, -0.0]);
    assert_splits(keep.f32(GlslCeil, &[SUBNORMAL]), &[0.0, 1.0], &[2.0]);
    assert!(is_any(compare(&Bench::strict(), FOrdEqual, float(SUBNORMAL), float(0.0))));
    assert_members(compare(&keep, FOrdEqual, float(SUBNORMAL), float(0.0)), BOOL, &[0]);
    // It would round up to the least normal, but its real value is below that.
    assert_only(
        nearest().f32(FMul, &[f32::MIN_POSITIVE, step(1.0, -1)]),
        &[f32::MIN_POSITIVE, 0.0, -0.0],
    );
}

#[test]
fn contraction_needs_a_flag_on_only_one_link() {
    let (x, loose) = (step(1.0, 1), nearest().flags(Flags::ALLOW_CONTRACT));
    let fused = x.mul_add(x, -step(1.0, 2));
    let chain = |first: &Bench, second: &Bench| {
        second.chain(FSub, &[first.f32(FMul, &[x, x]), float(step(1.0, 2))])
    };
    assert_only(chain(&nearest(), &nearest()), &[0.0]);
    assert_splits(chain(&nearest(), &loose), &[0.0, fused], &[-fused, 1e-6]);
    assert_splits(chain(&loose, &nearest()), &[0.0, fused], &[-fused, 1e-6]);
    assert_only(
        loose.chain(FSub, &[nearest().f32(FMul, &[x, x]).settled(), float(step(1.0, 2))]),
        &[0.0],
    );
}

#[test]
fn contraction_sees_each_member_of_a_set_of_integers_before_it_was_rounded() {
    let loose = nearest().flags(Flags::ALLOW_CONTRACT).mode(Mode::RoundingModeRTE, &[64]);
    let widened = |bench: &Bench, concrete: u64, other: u64| {
        let either = Scalar::exact(concrete).join(Scalar::exact(other), U32);
        let single = bench.scalar(ConvertUToF, F32, U32, &[either]);
        bench.scalar(FConvert, F64, F32, &[single]).admits(F64, (other as f64).to_bits())
    };
    let round = 1 << 30;
    assert!(widened(&loose, round, round - 1) && widened(&loose, round + 1, round - 1));
    assert!(!widened(&loose.flags(Flags::NONE), round, round - 1));
}

#[test]
fn a_factor_regrouped_into_an_infinite_dot_may_underflow_and_give_nan() {
    let scaled = |bench: &Bench| {
        let vectors = [floats(&[INF, INF]), floats(&[1e-30, 1e-30])];
        let dot = bench.evaluate(Dot, (F32, 1), &[(F32, &vectors[0]), (F32, &vectors[1])]).unwrap();
        assert_only(dot[0], &[INF]);
        bench.chain(FMul, &[float(1e-30), dot[0]])
    };
    assert_only(scaled(&Bench::strict()), &[INF]);
    let regrouping = Bench::vulkan().mode(Mode::SignedZeroInfNanPreserve, &[32]);
    assert_splits(scaled(&regrouping), &[INF, NAN], &[]);
}

#[test]
fn reassociation_allows_other_groupings_but_small_whole_numbers_stay_exact() {
    let sum = |bench: &Bench, [a, b, c]: [f32; 3]| {
        bench.chain(FAdd, &[bench.f32(FAdd, &[a, b]), float(c)])
    };
    assert_only(sum(&Bench::strict(), [1e3, -1e3, 1e-6]), &[1e-6]);
    assert_splits(sum(&Bench::vulkan(), [1e3, -1e3, 1e-6]), &[1e-6, 0.0], &[1e-3]);
    assert_only(sum(&Bench::vulkan(), [1000.0, 0.5, 3.0]), &[1003.5]);
    assert!(is_any(sum(&Bench::vulkan(), [-3e38, 3e38, 3e38])));
}

#[test]
fn division_has_its_bound_only_for_moderate_divisors() {
    assert_steps(Bench::strict().f32(FDiv, &[3.0, 2.0]), 1.5, 2, 2);
    // At a power of two, one ULP is the gap below.
    assert_steps(Bench::strict().f32(FDiv, &[4.0, 2.0]), 2.0, 2, 1);
    assert_only(Bench::strict().f32(FDiv, &[1.0, -0.0]), &[-INF]);
    assert!(is_any(Bench::strict().f32(FDiv, &[1.0, step(2f32.powi(126), 1)])));
    let by_reciprocal = 1.9 * step(1.0 / 0.9375, 2);
    assert_splits(
        Bench::strict().flags(Flags::ALLOW_RECIP).f32(FDiv, &[1.9, 0.9375]),
        &[by_reciprocal],
        &[step(by_reciprocal, 4)],
    );
    assert_splits(Bench::strict().f32(FDiv, &[1.75, 0.9375]), &[], &[1.75 * step(1.0 / 0.9375, 2)]);
}

#[test]
fn functions_have_the_bounds_of_the_table() {
    let bench = Bench::strict();
    assert_steps(bench.f32(GlslInverseSqrt, &[1.0 / 2.25]), 1.5, 2, 1);
    assert_steps(bench.f32(GlslExp, &[1.0]), std::f32::consts::E, 4, 5);
    assert_steps(bench.f32(GlslLog2, &[8.0]), 3.0, 3, 3);
    assert_splits(bench.f32(GlslLog, &[1.0]), &[4.7e-7, -4.7e-7], &[4.8e-7]);
    assert_splits(bench.f32(GlslSin, &[0.0]), &[4.88e-4], &[4.89e-4]);
    assert!(is_any(bench.f32(GlslCos, &[3.2])));
    assert_steps(bench.f32(GlslAtan, &[1.0]), std::f32::consts::FRAC_PI_4, 4096, 4095);
    assert_splits(bench.f32(GlslRound, &[2.5]), &[2.0, 3.0], &[1.0, 4.0]);
    assert_only(bench.f32(GlslRoundEven, &[2.5]), &[2.0]);
    assert_only(bench.f32(GlslFract, &[-1e-10]), &[step(1.0, -1), 1.0]);
}

#[test]
fn an_inherited_error_counts_on_both_sides() {
    let bench = Bench::strict();
    assert_splits(bench.f32(FMod, &[3.0, 3.0]), &[0.0, 3.0, -3.0], &[7.0]);
    assert_only(bench.f32(FMod, &[-7.0, 3.0]), &[2.0]);
    assert_only(bench.f32(FRem, &[-7.0, 3.0]), &[-1.0]);
    assert_splits(bench.f32(GlslSqrt, &[9.0]), &[step(3.0, 4), step(3.0, -4)], &[step(3.0, 6)]);
    let x = step(1.0, 1);
    assert_splits(bench.f32(GlslFma, &[x, x, -step(1.0, 2)]), &[0.0, f32::EPSILON, -1e-7], &[3e-7]);
    assert_splits(bench.f32(GlslPow, &[2.0, 3.0]), &[8.0, 8.00001], &[8.001]);
    let dot = |a: &[f32], b: &[f32]| {
        bench.evaluate(Dot, (F32, 1), &[(F32, &floats(a)), (F32, &floats(b))]).unwrap()[0]
    };
    assert_only(dot(&[1.0, 2.0, 3.0], &[4.0, 5.0, 6.0]), &[32.0]);
    assert_splits(dot(&[1e8, 1.0, -1e8], &[1.0; 3]), &[0.0, 1.0, 8.0], &[1e3]);
    assert_only(dot(&[INF, 1.0], &[1.0, 1.0]), &[INF]);
}

#[test]
fn f64_need_only_be_as_precise_as_f32() {
    let sum = Bench::strict().scalar(
        FAdd,
        F64,
        F64,
        &[1.0, 1e-10].map(|x: f64| Scalar::exact(x.to_bits())),
    );
    let up = f64::from(step(1.0, 1));
    let admitted = [1.0, 1.0 + 1e-10, up, up.next_up(), 1f64.next_down()]
        .map(|x| sum.admits(F64, x.to_bits()));
    assert_eq!(admitted, [true, true, true, false, false]);
}

#[test]
fn minimum_and_maximum_differ_in_what_they_make_of_nan() {
    let bench = Bench::strict();
    assert_splits(bench.f32(GlslFMin, &[NAN, 1.0]), &[NAN, 1.0], &[step(1.0, 1)]);
    assert_only(bench.f32(GlslNMin, &[NAN, 1.0]), &[1.0]);
    assert_nan(bench.f32(GlslNMax, &[NAN, NAN]));
    assert_only(bench.f32(GlslFMin, &[0.0, -0.0]), &[-0.0]);
    assert_only(bench.f32(GlslNMax, &[-0.0, 0.0]), &[0.0]);
    assert_only(bench.f32(GlslNClamp, &[NAN, 1.0, 2.0]), &[1.0]);
    assert_only(bench.f32(GlslNMax, &[-SUBNORMAL, 0.0]), &[-SUBNORMAL, 0.0, -0.0]);
    assert_only(bench.f32(GlslNMax, &[-SUBNORMAL, 1.0]), &[1.0]);
    let keep = Bench::strict().mode(Mode::DenormPreserve, &[32]);
    assert_only(keep.f32(GlslNMax, &[-SUBNORMAL, 0.0]), &[0.0]);
    assert_splits(bench.f32(GlslNMin, &[f32::from_bits(0x7f80_0001), 1.0]), &[NAN, 1.0], &[0.0]);
    assert_only(bench.chain(GlslNMin, &[bench.f32(FAdd, &[NAN, 1.0]), float(1.0)]), &[1.0]);
}

#[test]
fn a_comparison_is_open_only_where_the_sets_overlap() {
    let bench = Bench::strict();
    let either = bench.f32(FAdd, &[1.0, 1e-7]);
    assert!(is_any(compare(&bench, FOrdLessThan, float(1.0), either)));
    assert_members(compare(&bench, FOrdLessThanEqual, float(1.0), either), BOOL, &[1]);
    assert_members(compare(&bench, FOrdNotEqual, float(NAN), either), BOOL, &[0]);
    assert_members(compare(&bench, FUnordLessThan, float(NAN), either), BOOL, &[1]);
}

#[test]
fn no_contraction_keeps_the_grouping_but_not_the_special_values() {
    let bench = Bench::vulkan().flagged(spirv::Decoration::NoContraction);
    assert_only(bench.chain(FAdd, &[bench.f32(FAdd, &[1e3, -1e3]), float(1e-6)]), &[1e-6]);
    assert!(bench.f32(FAdd, &[INF, 1.0]).is_poison());
}

#[test]
fn only_cleared_flags_make_infinity_checkable_in_the_opcodes_that_the_preserve_mode_omits() {
    let preserving = Bench::vulkan().mode(Mode::SignedZeroInfNanPreserve, &[16, 32]);
    let rows: [(Op, &[f32]); 3] =
        [(FmaKHR, &[INF, 1.0, 1.0]), (QuantizeToF16, &[INF]), (GlslFAbs, &[INF])];
    for (op, operands) in rows {
        assert!(preserving.f32(op, operands).is_poison(), "{op}");
        assert_only(Bench::strict().f32(op, operands), &[INF]);
    }
    let other_width = Bench::vulkan().mode(Mode::SignedZeroInfNanPreserve, &[16]);
    assert!(other_width.f32(FAdd, &[INF, 1.0]).is_poison());
}

#[test]
fn moves_never_flush_and_the_preserve_mode_does_not_bind_a_division() {
    let flush = Bench::strict().mode(Mode::DenormFlushToZero, &[32]);
    assert_only(flush.moved(float(SUBNORMAL)), &[SUBNORMAL]);
    assert_only(flush.scalar(Bitcast, U32, F32, &[float(SUBNORMAL)]), &[SUBNORMAL]);
    assert_only(flush.f32(FNegate, &[SUBNORMAL]), &[0.0, -0.0]);
    let keep = Bench::strict().mode(Mode::DenormPreserve, &[32]);
    assert_splits(keep.f32(FDiv, &[SUBNORMAL, 1.0]), &[SUBNORMAL, 0.0], &[2.0 * SUBNORMAL]);
    assert_only(keep.f32(GlslFAbs, &[-SUBNORMAL]), &[SUBNORMAL]);
    let double = Bench::strict().scalar(FNegate, F64, F64, &[Scalar::exact(1)]);
    assert_eq!([0, 1 << 63 | 1, 1].map(|bits| double.admits(F64, bits)), [true, true, false]);
}

#[test]
fn signs_whole_numbers_and_fractions_are_exact() {
    let rows: [(Op, &[f32], f32); 6] = [
        (GlslFSign, &[-2.5], -1.0),
        (GlslFloor, &[-2.5], -3.0),
        (GlslCeil, &[-2.5], -2.0),
        (GlslTrunc, &[-2.5], -2.0),
        (GlslStep, &[2.0, 2.0], 1.0),
        (GlslFClamp, &[5.0, 2.0, 2.0], 2.0),
    ];
    for (op, operands, expected) in rows {
        assert_only(Bench::strict().f32(op, operands), &[expected]);
    }
}

#[test]
fn ldexp_is_poison_past_the_largest_number_or_the_exponent_limit_of_its_width() {
    // The bits of 1/4, 1/2 and 1, and of the greatest power of two.
    let rows = [
        (F16, 16, [0x3400, 0x3800, 0x3c00], 0x7800),
        (F32, 128, [0.25, 0.5, 1.0].map(|x| float(x).bits()), 0x7f00_0000),
        (F64, 1024, [0.25, 0.5, 1.0].map(f64::to_bits), 0x7fe << 52),
    ];
    for (ty, limit, [quarter, half, one], greatest) in rows {
        let scaled = |x, n| Bench::strict().with_integer(GlslLdexp, ty, Scalar::exact(x), n);
        assert_members(scaled(half, limit), ty, &[greatest]);
        assert!(scaled(one, limit).is_poison() && scaled(quarter, limit + 1).is_poison(), "{ty}");
    }
}

#[test]
fn the_edge_of_a_domain_is_checked() {
    let rows: [(Op, &[f32], &[f32], f32); 5] = [
        (FMod, &[1.0, -0.0], &[1.0, 4.0], 1.0),
        (GlslSqrt, &[-f32::MIN_POSITIVE], &[0.0], 0.0),
        (GlslAtan2, &[-0.0, 0.0], &[0.0, 1.0], 0.0),
        (GlslPow, &[-f32::MIN_POSITIVE, 1.0], &[1.0, 1.0], 1.0),
        (GlslSmoothStep, &[2.0, 1.0, 4.0], &[1.0, 2.0, 4.0], 1.0),
    ];
    for (op, outside, inside, expected) in rows {
        assert!(Bench::strict().f32(op, outside).is_poison(), "{op}");
        assert_splits(Bench::strict().f32(op, inside), &[expected], &[expected + 0.001]);
    }
    assert!(Bench::strict().f32(GlslPow, &[0.0, -1.0]).is_poison());
    assert!(!Bench::strict().f32(GlslPow, &[0.0, 1.0]).is_poison());
}
