use super::*;
use Op::*;

fn exact(operands: &[u64]) -> Vec<Scalar> {
    operands.iter().copied().map(Scalar::exact).collect()
}

fn byte(bench: &Bench, op: Op, operands: &[u64]) -> Result<Scalar, Trap> {
    bench.try_scalar(op, U8, U8, &exact(operands))
}

#[test]
fn bytes_wrap_at_their_own_width_with_the_signedness_of_the_opcode() {
    let rows: &[(Op, &[u64], u64)] = &[
        (IAdd, &[0xff, 2], 1),
        (ISub, &[0, 1], 0xff),
        (IMul, &[0x10, 0x11], 0x10),
        (MatrixTimesScalar, &[0x10, 0x11], 0x10),
        (SNegate, &[0x80], 0x80),
        (SDiv, &[0xf9, 2], 0xfd),
        (UDiv, &[0xf9, 2], 0x7c),
        (SRem, &[0xf9, 3], 0xff),
        (SMod, &[0xf9, 3], 2),
        (SMod, &[7, 0xfd], 0xfe),
        (ShiftRightArithmetic, &[0x80, 7], 0xff),
        (ShiftRightLogical, &[0x80, 7], 1),
        (BitReverse, &[0x03], 0xc0),
        (BitCount, &[0xf1], 5),
        (BitFieldInsert, &[0xff, 0, 2, 3], 0xe3),
        (BitFieldInsert, &[0x5a, 0xff, 8, 0], 0x5a),
        (BitFieldSExtract, &[0x30, 4, 2], 0xff),
        (BitFieldSExtract, &[0xff, 8, 0], 0),
        (BitFieldUExtract, &[0xb0, 4, 4], 0x0b),
        (GlslSAbs, &[0x80], 0x80),
        (GlslSSign, &[0x90], 0xff),
        (GlslFindILsb, &[0], 0xff),
        (GlslFindILsb, &[0x28], 3),
        (GlslFindUMsb, &[0], 0xff),
        (GlslFindSMsb, &[0xff], 0xff),
        (GlslFindSMsb, &[0xf0], 3),
        (GlslSClamp, &[0x80, 0xfe, 5], 0xfe),
        (ClClz, &[0], 8),
        (ClCtz, &[0], 8),
        (ClSAbsDiff, &[0x80, 0x7f], 0xff),
        (ClSAddSat, &[0x7f, 1], 0x7f),
        (ClUSubSat, &[1, 2], 0),
        (ClSHadd, &[0xff, 0], 0xff),
        (ClURhadd, &[0xff, 0xfe], 0xff),
        (ClSMulHi, &[0x80, 2], 0xff),
        (ClUMadHi, &[0xff, 0xff, 3], 1),
        (ClSMadSat, &[0x40, 4, 0x80], 0x7f),
        (ClRotate, &[0x81, 9], 0x03),
        (ClBitselect, &[0x0f, 0xf0, 0x3c], 0x33),
    ];
    for &(op, operands, expected) in rows {
        assert_eq!(byte(&Bench::opencl(), op, operands), Ok(Scalar::exact(expected)), "{op}");
    }
}

#[test]
fn products_of_64_bits_do_not_overflow_our_own_arithmetic() {
    let wide = |op, operands: &[u64]| Bench::opencl().scalar(op, U64, U64, &exact(operands)).bits();
    assert_eq!(wide(ClUMulHi, &[u64::MAX, u64::MAX]), u64::MAX - 1);
    assert_eq!(wide(ClSMulHi, &[1 << 63, 1 << 63]), 1 << 62);
    assert_eq!(wide(ClUMadSat, &[u64::MAX, u64::MAX, 1]), u64::MAX);
    assert_eq!(wide(ClRotate, &[5, 64]), 5);
}

#[test]
fn carries_borrows_and_high_halves_follow_the_low_results() {
    let operands: [(_, &[_]); 2] = [(U8, &exact(&[0xff, 1])), (U8, &exact(&[2, 2]))];
    let both = |op| Bench::vulkan().evaluate(op, (U8, 4), &operands).unwrap();
    assert_eq!(both(IAddCarry), exact(&[1, 3, 1, 0]));
    assert_eq!(both(ISubBorrow), exact(&[0xfd, 0xff, 0, 1]));
    assert_eq!(both(UMulExtended), exact(&[0xfe, 2, 1, 0]));
    assert_eq!(both(SMulExtended), exact(&[0xfe, 2, 0xff, 0]));
}

#[test]
fn division_by_zero_or_overflowing_is_undefined_behaviour() {
    let bench = Bench::opencl();
    for op in [UDiv, SDiv, UMod, SRem, SMod] {
        assert!(byte(&bench, op, &[1, 0]).unwrap_err().certain);
        assert_eq!(byte(&bench, op, &[0x80, 0xff]).is_err(), !matches!(op, UDiv | UMod));
        assert!(byte(&bench, op, &[0x81, 0xff]).is_ok());
    }
    let divided_by = |divisor| bench.try_scalar(UDiv, U32, U32, &[Scalar::exact(6), divisor]);
    let either = |a, b| Scalar::exact(a).join(Scalar::exact(b), U32);
    assert!(divided_by(Scalar::poison(1)).unwrap_err().certain);
    assert!(!divided_by(Scalar::any(1)).unwrap_err().certain);
    assert!(!divided_by(either(1, 0)).unwrap_err().certain);
    assert_members(divided_by(either(1, 3)).unwrap(), U32, &[6, 2]);
}

#[test]
fn wrapping_under_a_no_wrap_decoration_is_undefined_behaviour() {
    let [signed, unsigned] = [spirv::Decoration::NoSignedWrap, spirv::Decoration::NoUnsignedWrap]
        .map(|flag| Bench::vulkan().flagged(flag));
    let rows: [(Op, &[u64], bool, bool); 6] = [
        (IAdd, &[0x7f, 1], true, false),
        (IAdd, &[0xff, 1], false, true),
        (ISub, &[0, 1], false, true),
        (IMul, &[0x10, 8], true, false),
        (ShiftLeftLogical, &[0xc0, 1], false, true),
        (SNegate, &[0x80], true, false),
    ];
    for (op, operands, breaks_signed, breaks_unsigned) in rows {
        assert_eq!(
            [&signed, &unsigned].map(|bench| byte(bench, op, operands).is_err()),
            [breaks_signed, breaks_unsigned],
            "{op}"
        );
    }
}

#[test]
fn operands_out_of_their_domain_give_poison() {
    let bench = Bench::vulkan().without(Feature::Maintenance8);
    let rows: [(Op, &[u64], &[u64]); 12] = [
        (ShiftLeftLogical, &[1, 32], &[1, 31]),
        (ShiftRightLogical, &[1, 32], &[1, 31]),
        (ShiftRightArithmetic, &[1, 0xffff_ffff], &[1, 31]),
        (BitFieldInsert, &[1, 1, 30, 3], &[1, 1, 30, 2]),
        (BitFieldSExtract, &[1, 33, 0], &[1, 32, 0]),
        (GlslSClamp, &[1, 0, 0xffff_ffff], &[1, 0xffff_ffff, 0]),
        (ClUMad24, &[0x100_0000, 1, 0], &[0xff_ffff, 1, 0xffff_ffff]),
        (SRem, &[0xffff_fff9, 3], &[7, 3]),
        (SMod, &[7, 0xffff_fffd], &[7, 3]),
        (BitFieldUExtract, &[1, 0xffff_ffff, 2], &[1, 30, 2]),
        (GlslUClamp, &[1, 3, 2], &[1, 2, 2]),
        (ClSMul24, &[0x80_0000, 1], &[0xff80_0000, 1]),
    ];
    for (op, outside, inside) in rows {
        let result = bench.scalar(op, U32, U32, &exact(outside));
        assert!(result.is_surely_poison() && result.cause().is_some(), "{op}");
        assert!(bench.scalar(op, U32, U32, &exact(inside)).is_exact(), "{op}");
    }
    assert_members(Bench::vulkan().scalar(SMod, U32, U32, &exact(&[0xffff_fff9, 3])), U32, &[2]);
}

#[test]
fn arithmetic_does_not_clean_poison_but_select_does() {
    let (bench, zero) = (Bench::vulkan(), Scalar::exact(0));
    assert!(bench.scalar(BitwiseAnd, U32, U32, &[Scalar::POISON, zero]).is_surely_poison());
    let select = |condition, accept| {
        bench
            .evaluate(Select, (U32, 1), &[(BOOL, &[condition]), (U32, &[accept]), (U32, &[zero])])
            .unwrap()[0]
    };
    assert_eq!(select(zero, Scalar::POISON), zero);
    assert!(select(Scalar::POISON, zero).is_poison());
    assert_members(select(Scalar::any(1), Scalar::exact(9)), U32, &[0, 9]);
}

#[test]
fn a_saturating_dot_is_poison_if_it_overflows_before_the_accumulator() {
    let dot = |op, result, a, b, accumulator| {
        let [a, b, accumulator] = [a, b, accumulator].map(|bits| [Scalar::exact(bits)]);
        Bench::vulkan()
            .evaluate(op, (result, 1), &[(U32, &a), (U32, &b), (result, &accumulator)])
            .unwrap()[0]
    };
    assert_members(dot(SUDotAccSat, U32, 0x02ff, 0x03ff, 0), U32, &[(6 - 255i32) as u32 as u64]);
    assert_members(dot(SDotAccSat, U8, 0x0102, 0x0304, 0x7e), U8, &[0x7f]);
    assert!(dot(UDotAccSat, U8, 0x10, 0x10, 0).is_poison());
}

#[test]
fn relaxed_precision_keeps_only_integers_that_fit_16_bits() {
    let bench = Bench::vulkan().flagged(spirv::Decoration::RelaxedPrecision);
    assert_members(bench.scalar(IAdd, U32, U32, &exact(&[0xfffe, 1])), U32, &[0xffff]);
    assert!(is_any(bench.scalar(IAdd, U32, U32, &exact(&[0xffff, 1]))));
    // Cut down to 16 bits, the dividend is 0, and a shift by 20 has no value.
    assert!(bench.scalar(UDiv, U32, U32, &exact(&[0x10000, 4])).is_unbounded());
    assert!(bench.scalar(ShiftRightLogical, U32, U32, &exact(&[8, 20])).is_unbounded());
    assert_members(bench.scalar(BitwiseAnd, U32, U32, &exact(&[0x10007, 3])), U32, &[3]);
}
