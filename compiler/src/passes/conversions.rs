//! Brings conversions with rounding modes and saturation to plain operations.
//!
//! Those to a float from an integer, and a shader's, keep their rounding mode for the machine.

use super::{
    Context,
    builder::{Builder, rewrite},
};
use crate::{
    Fault,
    alu::{Conversion, Integer, Number},
    select::convert::describe,
};
use assay_ir::{
    Decoration, Decorations, Environment, FloatFormat,
    FloatFormat::{F16, F32, F64},
    Inst, Module,
    Op::*,
    ScalarType, ValueId,
    spirv::FPRoundingMode as Rounding,
};

pub fn run(module: &mut Module, context: &Context) -> bool {
    rewrite(module, context, |builder, value, inst| {
        builder.scalar(value)?;
        let conversion = describe(builder.module, builder.modes(), &builder.module[value])?;
        let x = inst.args[0];
        if builder.module[value].decorations.rounding().is_some()
            && builder.has(Fault::ConvertRoundingDropped)
        {
            let plain = builder.instead_of(value, inst.clone());
            builder.module[plain]
                .decorations
                .retain(|found| !matches!(found, Decoration::Rounding(_)));
            return Some(plain);
        }
        let saturates = conversion.saturate && !builder.has(Fault::ConvertSaturateDropped);
        match (conversion.from, conversion.to) {
            (Number::Integer(from), Number::Integer(to)) if conversion.saturate => {
                let clamped = if saturates { clamp_integer(builder, x, from, to) } else { x };
                let extends = from.signed && to.width.0 > from.width.0;
                let ty = builder.ty(value);
                Some(if extends {
                    builder.emit(ty, SConvert, &[clamped])
                } else {
                    builder.resize(clamped, ty)
                })
            }
            (Number::Float(_), Number::Integer(to))
                if conversion.saturate || conversion.rounding != Rounding::RTZ =>
            {
                let whole = round_to_whole(builder, x, conversion.rounding);
                Some(match saturates {
                    true => saturate_float(builder, value, inst, whole, to),
                    false => builder.emit(builder.ty(value), inst.op, &[whole]),
                })
            }
            (Number::Float(from), Number::Float(to))
                if inst.op == FConvert && from.bits() > to.bits() =>
            {
                narrow(builder, value, x, conversion, [from, to])
            }
            _ => None,
        }
    })
}

fn clamp_integer(builder: &mut Builder, mut x: ValueId, from: Integer, to: Integer) -> ValueId {
    if to.min() > from.min() {
        x = builder.with_constant(ClSMax, x, from.wrap(to.min()));
    }
    if to.max() < from.max() {
        x = builder.with_constant(
            if from.signed { ClSMin } else { ClUMin },
            x,
            from.wrap(to.max()),
        );
    }
    x
}

/// An f16 is widened first, since it cannot hold the limits of most integers.
fn round_to_whole(builder: &mut Builder, mut x: ValueId, rounding: Rounding) -> ValueId {
    if builder.format(x) == Some(F16) {
        x = builder.convert(FConvert, x, ScalarType::F32);
    }
    let op = match rounding {
        Rounding::RTE => ClRint,
        Rounding::RTZ => ClTrunc,
        Rounding::RTP => ClCeil,
        Rounding::RTN => ClFloor,
    };
    builder.op(op, &[x])
}

/// The largest integer need not be a float, but one more than it is.
fn saturate_float(
    builder: &mut Builder,
    value: ValueId,
    inst: &Inst,
    whole: ValueId,
    to: Integer,
) -> ValueId {
    let ty = builder.ty(value);
    let [zero, low, high, past] =
        [0, to.min(), to.max(), to.max() + 1].map(|n| builder.float(whole, n as f64));
    let mut x = whole;
    if !builder.has(Fault::ConvertSatNanNotZero) {
        let is_nan = builder.convert(IsNan, x, ScalarType::Bool);
        x = builder.select(is_nan, zero, x);
    }
    let is_low = builder.compare(FOrdLessThan, x, low);
    x = builder.select(is_low, low, x);
    if builder.has(Fault::ConvertSatClampsInFloat) {
        x = builder.op(ClFmin, &[x, high]);
        return builder.emit(ty, inst.op, &[x]);
    }
    let is_high = builder.compare(FOrdGreaterThanEqual, x, past);
    x = builder.select(is_high, zero, x);
    let (largest, plain) = (builder.splat(ty, to.wrap(to.max())), builder.emit(ty, inst.op, &[x]));
    builder.select(is_high, largest, plain)
}

fn narrow(
    builder: &mut Builder,
    value: ValueId,
    x: ValueId,
    conversion: Conversion,
    formats: [FloatFormat; 2],
) -> Option<ValueId> {
    let has_one_step = formats != [F64, F16];
    if conversion.rounding == Rounding::RTE {
        let single = (!has_one_step).then(|| single_for_half(builder, x))?;
        return Some(builder.instead_of(value, Inst::new(FConvert, &[single])));
    } else if builder.module.environment() == Environment::Vulkan {
        return None;
    }
    let source = if has_one_step { x } else { single_for_half(builder, x) };
    let nearest = builder.emit(builder.ty(value), FConvert, &[source]);
    let back = builder.emit(builder.ty(x), FConvert, &[nearest]);
    let towards = |builder: &mut Builder, falls_short, limit| {
        let (is_short, limit) =
            (builder.compare(falls_short, back, x), builder.float(nearest, limit));
        let next = builder.op(ClNextafter, &[nearest, limit]);
        builder.select(is_short, next, nearest)
    };
    let up = towards(builder, FOrdLessThan, f64::INFINITY);
    let down = towards(builder, FOrdGreaterThan, f64::NEG_INFINITY);
    Some(match conversion.rounding {
        Rounding::RTP => up,
        Rounding::RTN => down,
        _ => {
            let threshold = builder
                .float(x, if builder.has(Fault::ConvertRtzWrongThreshold) { 1.0 } else { 0.0 });
            let is_negative = builder.compare(FOrdLessThan, x, threshold);
            builder.select(is_negative, up, down)
        }
    })
}

/// An f32 that rounds to the same f16 as an f64 does: the bits that it lacks leave its last one set.
fn single_for_half(builder: &mut Builder, mut x: ValueId) -> ValueId {
    if !builder.has(Fault::ConvertF64F16RoundsTwice) {
        let lost = (1 << (F64.fraction_bits() - F32.fraction_bits())) - 1;
        let bits = builder.convert(Bitcast, x, ScalarType::unsigned(64));
        let low = builder.with_constant(BitwiseAnd, bits, lost);
        let carried = builder.with_constant(IAdd, low, lost);
        let sticky = builder.op(BitwiseOr, &[bits, carried]);
        let kept = builder.with_constant(BitwiseAnd, sticky, !lost);
        x = builder.cast(kept, builder.ty(x));
    }
    builder.convert(FConvert, x, ScalarType::F32)
}
