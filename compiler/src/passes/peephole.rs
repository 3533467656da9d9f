//! Rules that join an instruction with the one that made its operand.

use super::{
    Context,
    builder::{Builder, rewrite},
};
use crate::{Fault, alu::Integer};
use assay_ir::{Inst, Module, Op::*, ValueId};

/// The index of a shuffle that takes no component.
const UNDEFINED: u32 = u32::MAX;

pub fn run(module: &mut Module, context: &Context) -> bool {
    rewrite(module, context, |builder, value, inst| {
        builder.scalar(value)?;
        let result = match inst.op {
            SNegate => negated_constant(builder, inst.args[0]),
            IMul => multiple_of_quotient(builder, inst),
            ShiftLeftLogical => shifted_back(builder, inst),
            VectorShuffle => shuffle_of_shuffle(builder, value, inst),
            _ => None,
        }?;
        Some(builder.cast(result, builder.ty(value)))
    })
}

/// The place and the bits of a constant among two operands.
fn constant_operand(builder: &Builder, inst: &Inst) -> Option<(usize, u64)> {
    [1, 0].into_iter().find_map(|at| Some((at, builder.splat_bits(inst.args[at])?)))
}

/// `-(x * c)` is `x * -c`. A quotient is no such product: `-c` is a large unsigned divisor.
fn negated_constant(builder: &mut Builder, operand: ValueId) -> Option<ValueId> {
    let takes_quotients =
        builder.has(Fault::NegateIntoUnsignedDivide) && builder.scalar(operand)?.bits() >= 32;
    let mut inst =
        builder.made_by(operand, if takes_quotients { &[IMul, UDiv] } else { &[IMul] })?;
    let (at, constant) = constant_operand(builder, &inst)?;
    inst.args[at] = builder.splat(builder.ty(inst.args[at]), constant.wrapping_neg());
    Some(builder.place(builder.ty(operand), inst))
}

/// `x / c * c` has lost the remainder, which for a power of two is the low bits.
fn multiple_of_quotient(builder: &mut Builder, product: &Inst) -> Option<ValueId> {
    let (at, factor) = constant_operand(builder, product)?;
    let quotient = product.args[1 - at];
    let mut division = builder.made_by(quotient, &[UDiv, SDiv])?;
    let (at, constant) = constant_operand(builder, &division)?;
    let (x, ty) =
        (division.args[1 - at], Integer::new(builder.scalar(quotient)?, division.op == SDiv));
    if builder.has(Fault::MultiplyCancelsDivide) && ty.width.0 >= 32 {
        if at == 0 {
            division.args[0] = builder.splat(builder.ty(x), constant.wrapping_mul(factor));
            return Some(builder.place(builder.ty(quotient), division));
        } else if ty.read(factor).checked_rem(ty.read(constant)) == Some(0) {
            return Some(builder.with_constant(
                IMul,
                x,
                ty.wrap(ty.read(factor) / ty.read(constant)),
            ));
        }
    }
    let drops_low_bits = !ty.signed && at == 1 && factor == constant && factor.is_power_of_two();
    drops_low_bits.then(|| builder.with_constant(BitwiseAnd, x, !(factor - 1)))
}

/// `x >> c << c` clears the low bits.
fn shifted_back(builder: &mut Builder, left: &Inst) -> Option<ValueId> {
    let right = builder.made_by(left.args[0], &[ShiftRightLogical, ShiftRightArithmetic])?;
    let (x, count) = (right.args[0], builder.splat_bits(left.args[1])?);
    if builder.splat_bits(right.args[1])? != count || count >= builder.scalar(x)?.bits().into() {
        return None;
    }
    let ones = if builder.has(Fault::ShiftPairMask32Bits) { u32::MAX.into() } else { u64::MAX };
    Some(builder.with_constant(BitwiseAnd, x, ones << count))
}

/// A first operand that is a shuffle gives way to its own source, if only one of the two is needed.
fn shuffle_of_shuffle(builder: &mut Builder, value: ValueId, outer: &Inst) -> Option<ValueId> {
    let inner = builder.made_by(outer.args[0], &[VectorShuffle])?;
    let length = |vector| Some(builder.module.shape(vector)?.1);
    let (old_length, split) = (length(outer.args[0])?, length(inner.args[0])?);
    let through_inner = |index: u32| inner.literals.get(index as usize).copied();
    let mut sides = (outer.literals.iter())
        .filter_map(|&index| through_inner(index).filter(|&index| index != UNDEFINED))
        .map(|index| index >= split);
    let is_second = sides.next().filter(|&first| sides.all(|side| side == first))?;
    let (source, skipped) = if is_second { (inner.args[1], split) } else { (inner.args[0], 0) };
    // The components of the second operand are numbered after those of the first.
    let second_starts = match builder.has(Fault::ShuffleOfShuffleStaleOffset) {
        true => old_length,
        false => length(source)?,
    };
    let renumbered = |&index: &u32| match through_inner(index) {
        Some(UNDEFINED) => UNDEFINED,
        Some(index) => index - skipped,
        None if index == UNDEFINED => UNDEFINED,
        None => index - old_length + second_starts,
    };
    let indices: Vec<_> = outer.literals.iter().map(renumbered).collect();
    let count = length(source)? + length(outer.args[1])?;
    let shuffle = Inst::with_literals(VectorShuffle, &[source, outer.args[1]], &indices);
    let is_valid = indices.iter().all(|&index| index < count || index == UNDEFINED);
    is_valid.then(|| builder.instead_of(value, shuffle))
}
