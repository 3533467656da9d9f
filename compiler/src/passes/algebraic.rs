//! Algebraic identities, and cheaper forms of some operations.

use super::{
    Context, Uses,
    builder::{Builder, rewrite},
};
use crate::Fault;
use assay_ir::{Family, Inst, Module, Op, Op::*, ScalarType, ValueId};

/// Each comparison with the one that is true exactly when it is false.
#[rustfmt::skip]
const OPPOSITES: [(Op, Op); 11] = [
    (IEqual, INotEqual), (ULessThan, UGreaterThanEqual), (SLessThan, SGreaterThanEqual),
    (UGreaterThan, ULessThanEqual), (SGreaterThan, SLessThanEqual),
    (FOrdEqual, FUnordNotEqual), (FOrdNotEqual, FUnordEqual),
    (FOrdLessThan, FUnordGreaterThanEqual), (FOrdGreaterThanEqual, FUnordLessThan),
    (FOrdGreaterThan, FUnordLessThanEqual), (FOrdLessThanEqual, FUnordGreaterThan),
];

pub fn run(module: &mut Module, context: &Context) -> bool {
    let uses = Uses::count(module, context);
    rewrite(module, context, |builder, value, inst| match (inst.op, &inst.args[..]) {
        (LogicalNot, &[operand]) => match builder.made_by(operand, &[LogicalNot]) {
            Some(inner) => Some(inner.args[0]),
            None => inverted(builder, &uses, operand),
        },
        (Select, &[condition, accept, reject]) => {
            select(builder, &uses, value, condition, [accept, reject])
        }
        (IsNan, &[x]) => {
            let is_exact = builder.honours_nan(value, x) && !builder.has(Fault::IsnanFoldedAway);
            Some(differs_from_itself(builder, value, x, is_exact))
        }
        (FUnordNotEqual, &[x, y]) if x == y && !builder.honours_nan(value, x) => {
            Some(differs_from_itself(builder, value, x, false))
        }
        (op, &[a, b]) if op.row().family == Family::Integer && builder.scalar(value).is_some() => {
            let swapped = op.row().commutative && builder.splat_bits(a).is_some();
            let result = if swapped {
                integer(builder, value, op, b, a)
            } else {
                integer(builder, value, op, a, b)
            }?;
            Some(builder.cast(result, builder.ty(value)))
        }
        _ => None,
    })
}

/// `x != x`, which is false unless it has to be exact for NaN.
fn differs_from_itself(
    builder: &mut Builder,
    value: ValueId,
    x: ValueId,
    is_exact: bool,
) -> ValueId {
    match is_exact {
        true => builder.instead_of(value, Inst::new(FUnordNotEqual, &[x, x])),
        false => builder.splat(builder.ty(value), 0),
    }
}

/// The opposite of a comparison that nothing else uses.
fn inverted(builder: &mut Builder, uses: &Uses, comparison: ValueId) -> Option<ValueId> {
    let inst = builder.module[comparison].inst().filter(|_| uses.is_single(comparison))?.clone();
    let mut pairs = OPPOSITES.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
    let op = match pairs.find(|pair| pair.0 == inst.op)?.1 {
        FUnordGreaterThanEqual if builder.has(Fault::InvertCompareIgnoresNan) => {
            FOrdGreaterThanEqual
        }
        FUnordLessThanEqual if builder.has(Fault::InvertCompareIgnoresNan) => FOrdLessThanEqual,
        opposite => opposite,
    };
    Some(builder.instead_of(comparison, Inst::new(op, &inst.args)))
}

fn select(
    builder: &mut Builder,
    uses: &Uses,
    value: ValueId,
    condition: ValueId,
    arms: [ValueId; 2],
) -> Option<ValueId> {
    if let Some(truth) = builder.splat_bits(condition) {
        return Some(arms[usize::from(truth == 0)]);
    } else if arms[0] == arms[1] {
        return Some(arms[0]);
    } else if let Some(unit) = unit_with_sign(builder, condition, arms) {
        return Some(unit);
    }
    // A select has one form: on no negation, and on `>=` or `<=` where it could be on `<` or `>`.
    let opposite = match builder.made_by(condition, &[LogicalNot, FOrdLessThan, FOrdGreaterThan])? {
        Inst { op: LogicalNot, args, .. } => args[0],
        _ => inverted(builder, uses, condition)?,
    };
    Some(builder.instead_of(value, Inst::new(Select, &[opposite, arms[1], arms[0]])))
}

/// `x == 0 ? 1 : sign(x)` is `x < 0 ? -1 : 1`, but for NaN. It is not 1 with the sign bit of -0.
fn unit_with_sign(
    builder: &mut Builder,
    condition: ValueId,
    arms: [ValueId; 2],
) -> Option<ValueId> {
    let test =
        builder.made_by(condition, &[FOrdEqual, FUnordEqual, FOrdNotEqual, FUnordNotEqual])?;
    let [one, sign] =
        if matches!(test.op, FOrdEqual | FUnordEqual) { arms } else { [arms[1], arms[0]] };
    let x = builder.made_by(sign, &[GlslFSign, ClSign])?.args[0];
    let zero = test.args[usize::from(test.args[0] == x)];
    if !test.args.contains(&x)
        || builder.splat_float(zero)? != 0.0
        || builder.splat_float(one)? != 1.0
    {
        return None;
    }
    let is_negative = if builder.has(Fault::SignSelectToCopysign) {
        let bits = builder.convert(Bitcast, x, ScalarType::unsigned(builder.scalar(x)?.bits()));
        let zero = builder.splat(builder.ty(bits), 0);
        builder.compare(SLessThan, bits, zero)
    } else if builder.honours_nan(condition, x) {
        return None;
    } else {
        builder.instead_of(condition, Inst::new(FOrdLessThan, &[x, zero]))
    };
    let minus_one = builder.float(x, -1.0);
    Some(builder.select(is_negative, minus_one, one))
}

/// The result may have the other signedness.
fn integer(
    builder: &mut Builder,
    value: ValueId,
    op: Op,
    x: ValueId,
    y: ValueId,
) -> Option<ValueId> {
    let ty = builder.ty(value);
    match op {
        ISub | BitwiseXor if x == y => return Some(builder.splat(ty, 0)),
        BitwiseAnd | BitwiseOr if x == y => return Some(x),
        _ => {}
    }
    let (constant, ones) = (builder.splat_bits(y)?, builder.scalar(x)?.mask());
    let exponent = constant.trailing_zeros().into();
    Some(match (op, constant) {
        (IAdd | ISub | BitwiseOr | BitwiseXor, 0) | (IMul | UDiv | SDiv, 1) => x,
        (ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic, 0) => x,
        (IMul | BitwiseAnd, 0) => y,
        (BitwiseAnd, _) if constant == ones => x,
        (BitwiseXor, _) if constant == ones => builder.op(Not, &[x]),
        _ if !constant.is_power_of_two() => return None,
        (IMul, _) => builder.with_constant(ShiftLeftLogical, x, exponent),
        (UDiv, _) => builder.with_constant(ShiftRightLogical, x, exponent),
        (UMod, _) => builder.with_constant(BitwiseAnd, x, constant - 1),
        // The top bit alone is a negative divisor.
        _ if constant > ones / 2 => return None,
        (SMod, _) => builder.with_constant(BitwiseAnd, x, constant - 1),
        (SRem, _) => remainder(builder, x, constant),
        _ => return None,
    })
}

/// The low bits, with all the high bits set if the dividend is negative and no multiple of the divisor.
fn remainder(builder: &mut Builder, x: ValueId, divisor: u64) -> ValueId {
    let low = builder.with_constant(BitwiseAnd, x, divisor - 1);
    let negative = builder.with_constant(BitwiseOr, low, !(divisor - 1));
    let zero = builder.splat(builder.ty(x), 0);
    let mut is_negative = builder.compare(SLessThan, x, zero);
    if !builder.has(Fault::RemainderPow2NegativeMultiple) {
        let is_inexact = builder.compare(INotEqual, low, zero);
        is_negative = builder.op(LogicalAnd, &[is_negative, is_inexact]);
    }
    builder.select(is_negative, negative, low)
}
