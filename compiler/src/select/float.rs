//! Float operations that work on each component alone.

use super::{Floats, Parts, Site, joined};
use crate::{
    alu::{FloatOp, Integer, Relation, Width, math, soft::Encoding},
    machine::Operand,
    shapes::scalar_of,
};
use assay_ir::{FloatFormat::F64, Op, Op::*, ScalarType, Type};
use std::f64::consts::PI;

/// For which outcomes a comparison holds.
fn relation(op: Op) -> Option<Relation> {
    let (less, equal, greater) = (Relation::LESS, Relation::EQUAL, Relation::GREATER);
    let ordered = match op {
        FOrdEqual | FUnordEqual => equal,
        FOrdNotEqual | FUnordNotEqual | LessOrGreater => less.or(greater),
        FOrdLessThan | FUnordLessThan => less,
        FOrdGreaterThan | FUnordGreaterThan => greater,
        FOrdLessThanEqual | FUnordLessThanEqual => less.or(equal),
        FOrdGreaterThanEqual | FUnordGreaterThanEqual => greater.or(equal),
        Ordered => less.or(equal).or(greater),
        Unordered => Relation::UNORDERED,
        _ => return None,
    };
    let takes_nan = op.row().name.starts_with("FUnord");
    Some(if takes_nan { ordered.or(Relation::UNORDERED) } else { ordered })
}

pub fn select(site: Site) -> Option<Parts> {
    if let (ClNan, ScalarType::Float(format)) = (site.op(), site.result_scalar()) {
        return Some(site.each(|_| format.quiet_nan().into()));
    }
    let floats = site.floats_of(0)?;
    if site.result_scalar() == ScalarType::Bool {
        return site.try_each(|[a, b, ..]| test(site.op(), floats, a, b));
    }
    if site.op() == ClIlogb {
        return Some(site.each(|[a, ..]| whole(site, floats.wide_math(math::ilogb, &[a]))));
    }
    if let Some([first, second]) = site.each_pair(|[a, b, ..]| two_results(site, floats, a, b)) {
        let flushed = |parts| site.flush(floats.format, parts);
        let second = if matches!(second_result(site), ScalarType::Float(_)) {
            flushed(second)
        } else {
            second
        };
        return Some(joined([flushed(first), second]));
    }
    let parts = site.try_each(|operands| component(site, floats, operands))?;
    Some(site.flush(floats.format, parts))
}

fn test(op: Op, floats: Floats, a: Operand, b: Operand) -> Option<Operand> {
    let (emitter, format) = (floats.emitter, floats.format);
    let is_below = |bound: u64| emitter.wide().less(floats.abs(a), bound);
    Some(match op {
        IsNan => floats.compare(Relation::UNORDERED, a, a),
        IsInf => floats.is_infinite(a),
        IsFinite => is_below(format.infinity()),
        IsNormal => emitter.xor(is_below(format.infinity()), is_below(format.smallest_normal())),
        SignBitSet => emitter.shift_right(a, u64::from(format.bits() - 1)),
        _ => floats.compare(relation(op)?, a, b),
    })
}

fn component(site: Site, floats: Floats, [a, b, c, _]: [Operand; 4]) -> Option<Operand> {
    let emitter = site.emitter;
    let [zero, one] = [0.0, 1.0].map(|x| floats.constant(x));
    let exponent = || emitter.ints(Integer::new(site.scalar(1), true));
    let with_exponent = |function| {
        let doubles = emitter.doubles();
        let operands = [doubles.round(floats.format, a), doubles.round_integer(exponent().ty, b)];
        floats.round(F64, doubles.math(function, &operands))
    };
    let by_magnitude = |tie, smaller, larger| {
        let (x, y) = (floats.abs(a), floats.abs(b));
        let otherwise = emitter.select(floats.less(y, x), larger, floats.apply(tie, &[a, b]));
        emitter.select(floats.less(x, y), smaller, otherwise)
    };
    Some(match site.op() {
        FNegate => floats.negate(a),
        GlslFAbs | ClFabs => floats.abs(a),
        ClCopysign => floats.copy_sign(a, b),
        FAdd => floats.add(a, b),
        FSub => floats.sub(a, b),
        FMul | VectorTimesScalar | MatrixTimesScalar => floats.mul(a, b),
        FDiv | ClHalfDivide | ClNativeDivide => floats.div(a, b),
        FmaKHR | GlslFma | ClFma | ClMad => floats.apply(FloatOp::MultiplyAdd, &[a, b, c]),
        GlslFMin | GlslNMin | ClFmin | ClFminCommon => floats.apply(minimum(site.op()), &[a, b]),
        GlslFMax | GlslNMax | ClFmax | ClFmaxCommon => floats.apply(maximum(site.op()), &[a, b]),
        GlslNClamp | ClFclamp => floats.clamp(a, b, c),
        GlslFClamp => {
            floats.apply(FloatOp::MinNumber, &[floats.apply(FloatOp::MaxNumber, &[a, b]), c])
        }
        ClMaxmag => by_magnitude(FloatOp::Max, b, a),
        ClMinmag => by_magnitude(FloatOp::Min, a, b),
        ClNextafter => floats.apply(FloatOp::NextAfter, &[a, b]),
        ClFdim => {
            let at_most = floats.compare(Relation::LESS.or(Relation::EQUAL), a, b);
            emitter.select(at_most, zero, floats.sub(a, b))
        }
        GlslStep | ClStep => emitter.select(floats.less(b, a), zero, one),
        GlslFract => floats.sub(a, floats.math(|x, _| x.floor(), &[a])),
        GlslRadians => floats.mul(a, floats.constant(PI / 180.0)),
        GlslDegrees => floats.mul(a, floats.constant(180.0 / PI)),
        GlslFMix => floats.add(floats.mul(a, floats.sub(one, c)), floats.mul(b, c)),
        ClMix => floats.add(a, floats.mul(floats.sub(b, a), c)),
        GlslSmoothStep | ClSmoothstep => {
            let t = floats.clamp(floats.div(floats.sub(c, a), floats.sub(b, a)), zero, one);
            let slope = floats.sub(floats.constant(3.0), floats.mul(floats.constant(2.0), t));
            floats.mul(floats.mul(t, t), slope)
        }
        GlslLdexp | ClLdexp => floats.apply(FloatOp::ScaleByPowerOfTwo, &[a, exponent().extend(b)]),
        ClPown => with_exponent(libm::pow),
        ClRootn => with_exponent(math::rootn),
        op => floats.math(math::function(op)?, &[a, b]),
    })
}

/// `FMin` may give either operand for a NaN, but no other NaN.
fn minimum(op: Op) -> FloatOp {
    if op == GlslFMin { FloatOp::MinNumber } else { FloatOp::Min }
}

fn maximum(op: Op) -> FloatOp {
    if op == GlslFMax { FloatOp::MaxNumber } else { FloatOp::Max }
}

/// The type of the second member of the result, or of what the last operand points to.
fn second_result(site: Site) -> ScalarType {
    let module = site.module;
    let ty = match &module.types[site.value.ty] {
        Type::Struct { members, .. } => members.last().map(|member| member.ty),
        _ => site.inst.args.last().and_then(|&pointer| module.types.pointee(module[pointer].ty)),
    };
    scalar_of(module, ty.unwrap_or(site.value.ty))
}

/// An f64 that is a whole number, as the integer that the instruction gives.
fn whole(site: Site, double: Operand) -> Operand {
    let ty = Integer { width: Width::of(second_result(site)), signed: true };
    site.emitter.doubles().to_integer(ty, double)
}

fn two_results(site: Site, floats: Floats, a: Operand, b: Operand) -> Option<[Operand; 2]> {
    let float = |function| floats.math(function, &[a, b]);
    let integer = |function| whole(site, floats.wide_math(function, &[a, b]));
    Some(match site.op() {
        GlslModf | GlslModfStruct | ClModf => {
            [float(|x, _| libm::modf(x).0), float(|x, _| x.trunc())]
        }
        GlslFrexp | GlslFrexpStruct | ClFrexp => {
            [float(|x, _| libm::frexp(x).0), integer(|x, _| libm::frexp(x).1.into())]
        }
        ClSincos => [float(|x, _| libm::sin(x)), float(|x, _| libm::cos(x))],
        ClRemquo => [float(libm::remainder), integer(math::quotient_bits)],
        ClLgammaR => [float(|x, _| libm::lgamma(x)), integer(math::gamma_sign)],
        ClFract => {
            let emitter = site.emitter;
            let (floor, one) = (float(|x, _| x.floor()), floats.constant(1.0));
            let fraction = floats.sub(a, floor);
            let below_one = emitter.wide().sub(fraction, emitter.equal(fraction, one));
            let is_edge = emitter.or(floats.is_infinite(a), emitter.equal(floats.abs(a), 0));
            [emitter.select(is_edge, floats.copy_sign(Operand::ZERO, a), below_one), floor]
        }
        _ => return None,
    })
}
