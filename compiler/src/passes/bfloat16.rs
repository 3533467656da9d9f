//! The machine computes nothing in bf16: an operand is widened to f32, whose top half it is.

use super::{
    Context,
    builder::{Builder, rewrite},
};
use crate::Fault;
use assay_ir::{
    FloatFormat::{Bf16, F16, F32},
    Inst, Module,
    Op::*,
    ScalarType, ValueId,
};

const U16: ScalarType = ScalarType::unsigned(16);

pub fn run(module: &mut Module, context: &Context) -> bool {
    rewrite(module, context, |builder, value, inst| {
        let &first = inst.args.first()?;
        if inst.op == ConvertBF16ToFINTEL {
            return Some(widen(builder, first));
        }
        builder.format(first).filter(|&format| format == Bf16)?;
        match inst.op {
            FConvert if builder.format(value) == Some(F32) => Some(widen(builder, first)),
            FConvert | ConvertFToS | ConvertFToU => {
                let wide = widen(builder, first);
                Some(builder.instead_of(value, Inst::new(inst.op, &[wide])))
            }
            Dot => Some(dot(builder, value, inst)),
            _ => None,
        }
    })
}

fn widen(builder: &mut Builder, narrow: ValueId) -> ValueId {
    if builder.has(Fault::Bf16HandledAsF16) {
        let half = builder.convert(Bitcast, narrow, ScalarType::Float(F16));
        return builder.convert(FConvert, half, ScalarType::F32);
    }
    let ty = builder.reshaped(narrow, U16);
    let bits = builder.cast(narrow, ty);
    let word = builder.convert(UConvert, bits, ScalarType::U32);
    let shifted = builder.with_constant(ShiftLeftLogical, word, 16);
    builder.convert(Bitcast, shifted, ScalarType::F32)
}

fn dot(builder: &mut Builder, value: ValueId, inst: &Inst) -> ValueId {
    let operands = [0, 1].map(|index| widen(builder, inst.args[index]));
    let single = builder.module.types.scalar(ScalarType::F32);
    let wide = builder.emit(single, Dot, &operands);
    builder.inherit(wide, value);
    if !builder.has(Fault::Bf16ResultLeftWide) {
        return builder.emit(builder.ty(value), FConvert, &[wide]);
    }
    let word = builder.convert(Bitcast, wide, ScalarType::U32);
    let low = builder.convert(UConvert, word, U16);
    builder.cast(low, builder.ty(value))
}
