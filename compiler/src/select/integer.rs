//! Integers and Booleans.

use super::{Ints, Parts, Site, convert::repack, joined};
use crate::{
    alu::{Alu, Integer, IntegerOp, Width},
    machine::Operand,
};
use assay_ir::{Op, Op::*, Signature};
use smallvec::smallvec;

/// Whether an operation takes its integer operands as signed. Their types never say.
#[rustfmt::skip]
pub fn reads_signed(op: Op) -> bool {
    matches!(op,
        SDiv | SRem | SMod | ShiftRightArithmetic | SMulExtended | SDot | SUDot | SDotAccSat
        | SUDotAccSat | SGreaterThan | SGreaterThanEqual | SLessThan | SLessThanEqual | ConvertSToF
        | SConvert | SatConvertSToU | AtomicSMin | AtomicSMax | GroupNonUniformSMin
        | GroupNonUniformSMax | GroupSMin | GroupSMax | GlslSAbs | GlslSSign | GlslFindSMsb
        | GlslSMin | GlslSMax | GlslSClamp | ClSAbs | ClSAbsDiff | ClSAddSat | ClSHadd | ClSRhadd
        | ClSMax | ClSMin | ClSMulHi | ClSSubSat | ClSClamp | ClSMadHi | ClSMadSat
    )
}

pub fn select(site: Site) -> Option<Parts> {
    let ints = site.emitter.ints(Integer::new(site.scalar(0), reads_signed(site.op())));
    match site.op() {
        SDot | UDot | SUDot | SDotAccSat | UDotAccSat | SUDotAccSat => Some(smallvec![dot(site)]),
        op if op.row().signature == Signature::Extended => {
            site.each_pair(|[a, b, ..]| extended(op, ints, a, b)).map(joined)
        }
        _ => site.try_each(|operands| component(site, ints, operands)),
    }
}

fn extended(op: Op, ints: Ints, a: Operand, b: Operand) -> Option<[Operand; 2]> {
    Some(match op {
        IAddCarry => {
            let sum = ints.add(a, b);
            [sum, ints.less(sum, a)]
        }
        ISubBorrow => [ints.sub(a, b), ints.less(a, b)],
        UMulExtended | SMulExtended => {
            [ints.mul(a, b), ints.apply(IntegerOp::MultiplyHigh, &[a, b])]
        }
        _ => return None,
    })
}

fn component(site: Site, ints: Ints, [a, b, c, d]: [Operand; 4]) -> Option<Operand> {
    let (emitter, ty) = (site.emitter, ints.ty);
    let ones = ty.width.mask();
    let low_mask = |count| ints.apply(IntegerOp::LowMask, &[count]);
    Some(match site.op() {
        SNegate => ints.sub(Operand::ZERO, a),
        Not => emitter.xor(a, ones),
        IAdd => ints.add(a, b),
        ISub => ints.sub(a, b),
        IMul | MatrixTimesScalar | ClSMul24 | ClUMul24 => ints.mul(a, b),
        ClSMad24 | ClUMad24 => ints.mul_add(a, b, c),
        BitwiseOr => emitter.or(a, b),
        BitwiseXor => emitter.xor(a, b),
        BitwiseAnd => emitter.and(a, b),
        ShiftLeftLogical => ints.shift_left(a, b),
        ShiftRightLogical => emitter.shift_right(a, b),
        ShiftRightArithmetic => emitter.alu(Alu::ShiftRightSigned(ty.width), &[a, b]),
        BitFieldInsert => {
            let field = ints.shift_left(low_mask(d), c);
            emitter.xor(a, emitter.and(emitter.xor(a, ints.shift_left(b, c)), field))
        }
        BitFieldUExtract => emitter.and(emitter.shift_right(a, b), low_mask(c)),
        BitFieldSExtract => {
            let mask = low_mask(c);
            let sign = emitter.xor(mask, emitter.shift_right(mask, 1));
            ints.sub(emitter.xor(emitter.and(emitter.shift_right(a, b), mask), sign), sign)
        }
        IEqual => emitter.equal(a, b),
        INotEqual => emitter.alu(Alu::NotEqual, &[a, b]),
        ULessThan | SLessThan => ints.less(a, b),
        UGreaterThan | SGreaterThan => ints.less(b, a),
        ULessThanEqual | SLessThanEqual => emitter.alu(Alu::LessOrEqual(ty), &[a, b]),
        UGreaterThanEqual | SGreaterThanEqual => emitter.alu(Alu::LessOrEqual(ty), &[b, a]),
        GlslUMin | GlslSMin | ClUMin | ClSMin => ints.min(a, b),
        GlslUMax | GlslSMax | ClUMax | ClSMax => ints.max(a, b),
        GlslUClamp | GlslSClamp | ClUClamp | ClSClamp => ints.min(ints.max(a, b), c),
        GlslSAbs | ClSAbs | ClUAbs => ints.apply(IntegerOp::Difference, &[a]),
        GlslSSign => ints.min(ints.max(a, ones), 1),
        GlslFindILsb => emitter.select(
            emitter.is_set(a),
            ints.apply(IntegerOp::TrailingZeros, &[a]),
            ones.into(),
        ),
        GlslFindUMsb => ints.highest_bit(a),
        GlslFindSMsb => ints.highest_bit(ints.max(a, emitter.xor(a, ones))),
        ClSRhadd | ClURhadd => ints.apply(IntegerOp::Average, &[a, b, Operand::ONE]),
        ClSMadHi | ClUMadHi => ints.add(ints.apply(IntegerOp::MultiplyHigh, &[a, b]), c),
        ClSUpsample | ClUUpsample => {
            emitter.or(emitter.wide().shift_left(a, u64::from(ty.width.0)), b)
        }
        op => ints.apply(single_instruction(op)?, &[a, b, c]),
    })
}

fn single_instruction(op: Op) -> Option<IntegerOp> {
    Some(match op {
        UDiv | SDiv => IntegerOp::Divide,
        UMod | SRem => IntegerOp::Remainder,
        SMod => IntegerOp::Modulo,
        BitReverse => IntegerOp::Reverse,
        BitCount | ClPopcount => IntegerOp::CountOnes,
        ClClz => IntegerOp::LeadingZeros,
        ClCtz => IntegerOp::TrailingZeros,
        ClSAbsDiff | ClUAbsDiff => IntegerOp::Difference,
        ClSAddSat | ClUAddSat => IntegerOp::AddSaturated,
        ClSSubSat | ClUSubSat => IntegerOp::SubtractSaturated,
        ClSMadSat | ClUMadSat => IntegerOp::MultiplyAddSaturated,
        ClSHadd | ClUHadd => IntegerOp::Average,
        ClSMulHi | ClUMulHi => IntegerOp::MultiplyHigh,
        ClRotate => IntegerOp::RotateLeft,
        _ => return None,
    })
}

fn dot(site: Site) -> Operand {
    let emitter = site.emitter;
    let result = emitter.ints(Integer::new(site.result_scalar(), reads_signed(site.op())));
    let factors = |index: usize, signed| {
        let (parts, width) = (&site.args[index], Width::of(site.scalar(index)));
        let (parts, width) = match parts.len() {
            1 => (repack(emitter, parts, width, Width(8)), Width(8)),
            _ => (parts.clone(), width),
        };
        parts.into_iter().map(move |part| emitter.ints(Integer { width, signed }).extend(part))
    };
    let pairs =
        factors(0, result.ty.signed).zip(factors(1, matches!(site.op(), SDot | SDotAccSat)));
    let sum =
        result.truncate(pairs.fold(Operand::ZERO, |sum, (a, b)| emitter.wide().mul_add(a, b, sum)));
    match site.args.get(2) {
        Some(accumulator) => result.apply(IntegerOp::AddSaturated, &[sum, accumulator[0]]),
        None => sum,
    }
}

pub fn select_logic(site: Site) -> Option<Parts> {
    let emitter = site.emitter;
    let first = site.args[0].iter().copied();
    Some(match site.op() {
        LogicalNot => site.each(|[a, ..]| emitter.not(a)),
        LogicalEqual => site.each(|[a, b, ..]| emitter.equal(a, b)),
        LogicalNotEqual => site.each(|[a, b, ..]| emitter.xor(a, b)),
        LogicalOr => site.each(|[a, b, ..]| emitter.or(a, b)),
        LogicalAnd => site.each(|[a, b, ..]| emitter.and(a, b)),
        Any => smallvec![first.reduce(|a, b| emitter.or(a, b))?],
        All => smallvec![first.reduce(|a, b| emitter.and(a, b))?],
        Select if site.args[1].is_empty() => Parts::new(),
        Select => site.each(|[a, b, c, _]| emitter.select(a, b, c)),
        ExpectKHR => first.collect(),
        AssumeTrueKHR => Parts::new(),
        ClBitselect => site.each(|[a, b, c, _]| emitter.xor(a, emitter.and(emitter.xor(a, b), c))),
        ClSelect => {
            let width = Width::of(site.scalar(2));
            let deciding = if site.args[2].len() == 1 { width.mask() } else { width.sign_bit() };
            site.each(|[a, b, c, _]| emitter.select(emitter.is_set(emitter.and(c, deciding)), b, a))
        }
        _ => return None,
    })
}
