//! Vulkan's fast-math flags one at a time, and the opcodes that each execution mode lists.

use super::*;
use Op::*;

#[test]
fn each_flag_gives_up_only_its_own_special_value() {
    let sum = |flags, x| Bench::vulkan().flags(flags).f32(FAdd, &[x, -0.0]);
    assert!(sum(Flags::NOT_NAN, NAN).is_poison() && sum(Flags::NOT_INF, INF).is_poison());
    assert_only(sum(Flags::NSZ, -0.0), &[0.0, -0.0]);
    assert_nan(sum(Flags::NOT_INF | Flags::NSZ, NAN));
    assert_only(sum(Flags::NOT_NAN | Flags::NSZ, INF), &[INF]);
    assert_only(sum(Flags::NOT_NAN | Flags::NOT_INF, -0.0), &[-0.0]);
}

#[test]
fn the_free_sign_of_zero_leaks_through_a_reciprocal() {
    let reciprocal =
        |bench: Bench| Bench::strict().chain(FDiv, &[float(1.0), bench.f32(FMul, &[0.0, 2.0])]);
    assert_splits(reciprocal(Bench::vulkan().flags(Flags::NSZ)), &[INF, -INF], &[NAN]);
    assert_only(reciprocal(Bench::strict()), &[INF]);
}

#[test]
fn a_term_or_a_factor_that_cancels_may_be_dropped_only_under_the_rewriting_flags() {
    let nearest = Bench::strict().mode(Mode::RoundingModeRTE, &[32]);
    for (there, back, a, b) in [(FAdd, FSub, 1e8, 0.3), (FMul, FDiv, 1e-30, 3e-14)] {
        let admits_b = |bench: &Bench| {
            let bench = bench.clone().mode(Mode::DenormPreserve, &[32]);
            let result = bench.chain(back, &[bench.f32(there, &[a, b]), float(a)]);
            result.admits(F32, float(b).bits())
        };
        assert_eq!([&Bench::vulkan(), &nearest].map(admits_b), [true, false], "{there}");
    }
}

#[test]
fn the_preserve_mode_makes_infinity_checkable_in_each_opcode_that_it_lists() {
    let preserving = Bench::vulkan().mode(Mode::SignedZeroInfNanPreserve, &[16, 32]);
    let rows: [(Op, ScalarType, &[f32], u64); 9] = [
        (FSub, F32, &[INF, 1.0], 0x7f80_0000),
        (FMul, F32, &[INF, 2.0], 0x7f80_0000),
        (FDiv, F32, &[INF, 2.0], 0x7f80_0000),
        (VectorTimesScalar, F32, &[INF, 2.0], 0x7f80_0000),
        (FConvert, F16, &[INF], 0x7c00),
        (IsInf, BOOL, &[INF], 1),
        (IsNan, BOOL, &[INF], 0),
        (FOrdLessThan, BOOL, &[1.0, INF], 1),
        (FUnordEqual, BOOL, &[1.0, INF], 0),
    ];
    for (op, ty, operands, expected) in rows {
        assert_members(preserving.scalar(op, ty, F32, &floats(operands)), ty, &[expected]);
        assert!(Bench::vulkan().scalar(op, ty, F32, &floats(operands)).is_poison(), "{op}");
    }
    assert!(preserving.scalar(FConvert, BF16, F32, &[float(INF)]).is_poison());
    assert_members(Bench::strict().scalar(FConvert, BF16, F32, &[float(INF)]), BF16, &[0x7f80]);
    assert_splits(
        preserving.scalar(ConvertSToF, F32, U32, &[Scalar::exact(0)]),
        &[0.0, -0.0],
        &[1.0],
    );
    assert_only(Bench::strict().scalar(ConvertSToF, F32, U32, &[Scalar::exact(0)]), &[0.0]);
}

#[test]
fn among_operations_over_lanes_the_preserve_mode_reaches_only_extremes_and_derivatives() {
    let preserving = Bench::vulkan().mode(Mode::SignedZeroInfNanPreserve, &[32]);
    let result = |bench: &Bench, op: Op| {
        let combiner = bench.prepare(op, (F32, 1), &[(U32, 1), (F32, 1)], Combiner::prepare);
        let (lanes, mut out) = (floats(&[2.0, INF, 2.0, 2.0]), [Scalar::POISON; 4]);
        match op {
            DPdxFine => out[0] = combiner.derivative(&[2.0, INF, 2.0, 2.0].map(float), 0),
            AtomicFAddEXT | AtomicFMaxEXT => out[0] = combiner.update(lanes[0], lanes[1]),
            _ => combiner.scan(spirv::GroupOperation::Reduce, &lanes, &mut out),
        }
        out[0]
    };
    for op in [GroupNonUniformFMax, DPdxFine] {
        assert_only(result(&preserving, op), &[INF]);
        assert!(result(&Bench::vulkan(), op).is_poison(), "{op}");
    }
    for op in [GroupNonUniformFAdd, GroupNonUniformFMul, AtomicFAddEXT, AtomicFMaxEXT] {
        assert!(result(&preserving, op).is_poison(), "{op}");
        let strict = result(&Bench::strict(), op);
        assert!(!strict.is_poison() && strict.admits(F32, float(INF).bits()), "{op}");
    }
}

#[test]
fn each_denormal_mode_binds_the_opcodes_that_it_lists() {
    let tiny = SUBNORMAL;
    // The last column says whether `DenormPreserve` lists the opcode.
    let rows: [(Op, &[f32], bool); 10] = [
        (FAdd, &[tiny, 0.0], true),
        (FSub, &[tiny, 0.0], true),
        (VectorTimesScalar, &[tiny, 1.0], true),
        (GlslFAbs, &[tiny], true),
        (GlslFma, &[tiny, 1.0, 0.0], true),
        (GlslFMin, &[tiny, 1.0], true),
        (GlslFClamp, &[tiny, -1.0, 1.0], true),
        (FDiv, &[tiny, 1.0], false),
        (GlslFract, &[tiny], false),
        (GlslAtan, &[tiny], false),
    ];
    for (op, operands, is_listed) in rows {
        let admitted = |mode| {
            let result = Bench::strict().mode(mode, &[32]).f32(op, operands);
            [tiny, 0.0].map(|x| result.admits(F32, float(x).bits()))
        };
        assert_eq!(admitted(Mode::DenormPreserve), [true, !is_listed], "{op}");
        assert_eq!(admitted(Mode::DenormFlushToZero), [false, true], "{op}");
    }
}

#[test]
fn halves_round_to_either_neighbour_unless_their_width_has_a_mode() {
    let sum = |bench: Bench| bench.scalar(FAdd, F16, F16, &[0x3c00, 0x1200].map(Scalar::exact));
    assert_members(sum(Bench::strict().mode(Mode::RoundingModeRTE, &[32])), F16, &[0x3c00, 0x3c01]);
    assert_members(sum(Bench::strict().mode(Mode::RoundingModeRTE, &[16])), F16, &[0x3c01]);
    assert_members(sum(Bench::strict().mode(Mode::RoundingModeRTZ, &[16])), F16, &[0x3c00]);
}

#[test]
fn a_derivative_is_correctly_rounded() {
    let difference = |bench: Bench| {
        let combiner = bench.prepare(DPdxFine, (F32, 1), &[(F32, 1)], Combiner::prepare);
        combiner.derivative(&[-1e-7, 1.0, 0.0, 0.0].map(float), 0)
    };
    assert_only(difference(Bench::strict()), &[1.0, step(1.0, 1)]);
    assert_only(difference(Bench::strict().mode(Mode::RoundingModeRTZ, &[32])), &[1.0]);
}
