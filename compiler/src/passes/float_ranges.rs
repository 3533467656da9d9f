//! Folds comparisons with zero by the signs that a float can have, and drops the rounding of one
//! that is whole already.

use super::{
    Context,
    builder::{Builder, rewrite},
    comparison::{Comparison, unanimous},
};
use crate::{Fault, alu::soft::Encoding};
use assay_ir::{Inst, Module, Op, Op::*, ValueId};
use std::cmp::Ordering::{Equal, Greater, Less};

/// How many instructions back the analysis looks.
const DEPTH: u32 = 5;

/// A set of the four below. A value that can be subnormal can also be flushed, so its set has `ZERO`.
type Signs = u8;
const NEGATIVE: Signs = 1;
const ZERO: Signs = 2;
const POSITIVE: Signs = 4;
const NAN: Signs = 8;
const ANY: Signs = NEGATIVE | ZERO | POSITIVE | NAN;

#[derive(Clone, Copy)]
struct Range {
    signs: Signs,
    /// It has no fraction. It may be infinite or NaN.
    is_whole: bool,
}

const UNKNOWN: Range = Range { signs: ANY, is_whole: false };

#[rustfmt::skip]
const ROUNDINGS: [Op; 10] = [
    GlslFloor, GlslCeil, GlslTrunc, GlslRound, GlslRoundEven, ClFloor, ClCeil, ClTrunc, ClRound, ClRint,
];

pub fn run(module: &mut Module, context: &Context) -> bool {
    rewrite(module, context, |builder, value, inst| {
        if ROUNDINGS.contains(&inst.op) {
            return range(builder, inst.args[0], DEPTH).is_whole.then_some(inst.args[0]);
        }
        let truth = against_zero(builder, value, inst)?;
        Some(builder.splat(builder.ty(value), truth.into()))
    })
}

fn against_zero(builder: &Builder, value: ValueId, inst: &Inst) -> Option<bool> {
    let comparison = Comparison::of(inst.op)?;
    let at = (0..2).find(|&at| builder.splat_float(inst.args[1 - at]) == Some(0.0))?;
    let (x, comparison) = (inst.args[at], comparison.seen_from(at));
    let signs = range(builder, x, DEPTH).signs;
    let orders = [(NEGATIVE, Less), (ZERO, Equal), (POSITIVE, Greater)].into_iter();
    let ordered =
        orders.filter(|(sign, _)| signs & sign != 0).map(|(_, order)| comparison.holds(order));
    let meets_nan = signs & NAN != 0 && builder.honours_nan(value, x);
    unanimous(ordered.chain(meets_nan.then(|| inst.op.row().name.starts_with("FUnord"))))
}

fn members(signs: Signs) -> impl Iterator<Item = Signs> {
    [NEGATIVE, ZERO, POSITIVE, NAN].into_iter().filter(move |sign| signs & sign != 0)
}

fn each(signs: Signs, rule: impl Fn(Signs) -> Signs) -> Signs {
    members(signs).fold(0, |all, sign| all | rule(sign))
}

fn range(builder: &Builder, value: ValueId, depth: u32) -> Range {
    let Some(format) = builder.format(value).filter(|format| format.is_ieee()) else {
        return UNKNOWN;
    };
    if let Some((x, bits)) = builder.splat_float(value).zip(builder.splat_bits(value)) {
        let sign = match x.partial_cmp(&0.0) {
            Some(Less) => NEGATIVE,
            Some(Equal) => ZERO,
            Some(Greater) => POSITIVE,
            None => NAN,
        };
        let is_tiny = bits & format.infinity() == 0;
        return Range {
            signs: if is_tiny { sign | ZERO } else { sign },
            is_whole: x.fract() == 0.0,
        };
    }
    match builder.module[value].inst() {
        Some(inst) if depth > 0 => of_instruction(builder, inst, depth - 1),
        _ => UNKNOWN,
    }
}

fn of_instruction(builder: &Builder, inst: &Inst, depth: u32) -> Range {
    let operand = |at: usize| range(builder, inst.args[at], depth);
    let unary = |rule: fn(Signs) -> Signs| {
        let x = operand(0);
        Range { signs: each(x.signs, rule), ..x }
    };
    let binary = |first: usize, rule: &dyn Fn(Signs, Signs) -> Signs| {
        let (x, y) = (operand(first), operand(first + 1));
        let is_one_value = inst.args[first] == inst.args[first + 1];
        let signs = each(x.signs, |a| each(if is_one_value { a } else { y.signs }, |b| rule(a, b)));
        Range { signs, is_whole: x.is_whole && y.is_whole }
    };
    // Either operand may be the result of a minimum or maximum with NaN.
    let chosen = |pick: fn(Signs, Signs) -> Signs| {
        binary(0, &|a, b| if (a | b) & NAN == 0 { pick(a, b) } else { a | b })
    };
    match inst.op {
        ConvertUToF => Range { signs: ZERO | POSITIVE, is_whole: true },
        ConvertSToF => Range { signs: ANY & !NAN, is_whole: true },
        FNegate => unary(opposite),
        GlslFAbs | ClFabs => unary(|sign| if sign == NEGATIVE { POSITIVE } else { sign }),
        FAdd => binary(0, &sum),
        FSub => binary(0, &|a, b| sum(a, opposite(b))),
        FMul => binary(0, &|a, b| product(a, b, builder.has(Fault::ProductNeverZero))),
        GlslFMin | GlslNMin | ClFmin => chosen(Signs::min),
        GlslFMax | GlslNMax | ClFmax => chosen(Signs::max),
        Select => binary(1, &|a, b| a | b),
        GlslExp2 | ClExp2 => {
            let x = operand(0);
            let is_at_least_one = x.signs & NEGATIVE == 0;
            Range {
                signs: POSITIVE | (x.signs & NAN) | if is_at_least_one { 0 } else { ZERO },
                is_whole: x.is_whole && (is_at_least_one || builder.has(Fault::Exp2KeepsWhole)),
            }
        }
        op if ROUNDINGS.contains(&op) => Range { signs: operand(0).signs | ZERO, is_whole: true },
        _ => UNKNOWN,
    }
}

fn opposite(sign: Signs) -> Signs {
    match sign {
        NEGATIVE => POSITIVE,
        POSITIVE => NEGATIVE,
        other => other,
    }
}

fn sum(a: Signs, b: Signs) -> Signs {
    match (a, b) {
        (NAN, _) | (_, NAN) => NAN,
        (ZERO, other) | (other, ZERO) => other,
        _ if a == b => a,
        _ => ANY,
    }
}

fn product(a: Signs, b: Signs, forgets_underflow: bool) -> Signs {
    let underflow = if forgets_underflow { 0 } else { ZERO };
    match (a, b) {
        (NAN, _) | (_, NAN) => NAN,
        (ZERO, ZERO) => ZERO,
        // The other factor may be infinite.
        (ZERO, _) | (_, ZERO) => ZERO | NAN,
        _ if a == b => POSITIVE | underflow,
        _ => NEGATIVE | underflow,
    }
}
