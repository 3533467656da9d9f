//! The machine does 8-bit arithmetic and subgroup operations in 16 bits, and f16 subgroup minima and
//! maxima in f32.

use super::{
    Context,
    builder::{Builder, rewrite},
};
use crate::{Fault, alu::Integer, select::reads_signed};
use assay_ir::{
    Class, Family, FloatFormat::F16, Inst, Module, Op::*, ScalarType, Signature, ValueId,
    spirv::GroupOperation,
};

const U16: ScalarType = ScalarType::unsigned(16);

pub fn needs_widening(module: &Module, value: ValueId) -> bool {
    let Some(inst) = module[value].inst() else { return false };
    let scalar =
        |index: usize| inst.args.get(index).and_then(|&arg| module.shape(arg)).map(|shape| shape.0);
    let is_byte = |index| matches!(scalar(index), Some(ScalarType::Int { bits: 8, .. }));
    match (inst.op, inst.op.row().signature) {
        (GroupNonUniformFMin | GroupNonUniformFMax | GroupFMin | GroupFMax, _) => {
            scalar(1) == Some(ScalarType::Float(F16))
        }
        (_, Signature::Scan(Class::Int))
        | (GroupNonUniformAllEqual | GroupNonUniformBroadcast | GroupNonUniformBroadcastFirst, _)
        | (GroupNonUniformShuffle | GroupNonUniformShuffleXor, _) => is_byte(1),
        (_, Signature::Compare(Class::Int) | Signature::Shift)
        | (IAdd | ISub | IMul | SNegate | UDiv | SDiv | UMod | SRem | SMod, _)
        | (GlslUMin | GlslSMin | GlslUMax | GlslSMax | GlslUClamp | GlslSClamp | GlslSAbs, _)
        | (ClUMin | ClSMin | ClUMax | ClSMax | ClUClamp | ClSClamp | ClSAbs, _)
        | (ClUAddSat | ClSAddSat | ClUSubSat | ClSSubSat, _) => is_byte(0),
        _ => false,
    }
}

pub fn run(module: &mut Module, context: &Context) -> bool {
    rewrite(module, context, |builder, value, inst| {
        needs_widening(builder.module, value).then(|| match inst.op.row().family {
            Family::Subgroup if builder.format(value).is_some() => float_scan(builder, value, inst),
            Family::Subgroup => integer_subgroup(builder, value, inst),
            _ => arithmetic(builder, value, inst),
        })
    })
}

fn extend(builder: &mut Builder, byte: ValueId, signed: bool) -> ValueId {
    builder.convert(if signed { SConvert } else { UConvert }, byte, U16)
}

/// Runs the widened instruction. With `clamps`, what is past the range of a byte stops at its end.
fn finish(builder: &mut Builder, value: ValueId, wide: Inst, clamps: bool) -> ValueId {
    let ty = builder.ty(value);
    if builder.scalar(value) == Some(ScalarType::Bool) {
        return builder.place(ty, wide);
    }
    let byte = Integer::new(ScalarType::unsigned(8), reads_signed(wide.op));
    let wide_type = builder.reshaped(value, U16);
    let mut result = builder.place(wide_type, wide);
    let above = if byte.signed { SGreaterThan } else { UGreaterThan };
    for (beyond, limit) in
        [(above, byte.max()), (SLessThan, byte.min())].into_iter().filter(|_| clamps)
    {
        let limit = builder.splat(wide_type, limit as u64);
        let is_beyond = builder.compare(beyond, result, limit);
        result = builder.select(is_beyond, limit, result);
    }
    builder.resize(result, ty)
}

fn arithmetic(builder: &mut Builder, value: ValueId, inst: &Inst) -> ValueId {
    let signed = reads_signed(inst.op) && !builder.has(Fault::WidenWrongExtension);
    let widened = if inst.op.row().signature == Signature::Shift { 1 } else { inst.args.len() };
    let mut wide = inst.clone();
    wide.args[..widened].iter_mut().for_each(|arg| *arg = extend(builder, *arg, signed));
    let saturates = matches!(inst.op, ClUAddSat | ClSAddSat | ClUSubSat | ClSSubSat);
    finish(builder, value, wide, saturates && !builder.has(Fault::WidenSaturatesTooLate))
}

fn integer_subgroup(builder: &mut Builder, value: ValueId, inst: &Inst) -> ValueId {
    let (signed, mut wide) = (reads_signed(inst.op), inst.clone());
    // The register that a byte was computed in still has the bits that its truncation drops.
    let register =
        builder.made_by(inst.args[1], &[Bitcast]).map_or(inst.args[1], |cast| cast.args[0]);
    let stale =
        builder.made_by(register, &[UConvert, SConvert]).map(|truncation| truncation.args[0]);
    let is_vote_or_shuffle = inst.op.row().signature == Signature::Own;
    let wide_type = builder.reshaped(inst.args[1], U16);
    wide.args[1] = match stale.filter(|&stale| builder.ty(stale) == wide_type) {
        Some(stale) if is_vote_or_shuffle && builder.has(Fault::WidenVoteStaleBits) => stale,
        _ => extend(builder, inst.args[1], signed),
    };
    // The identity of a signed minimum or maximum is not that of a byte once it is truncated.
    let gives_identity = signed && inst.literals[..] == [GroupOperation::ExclusiveScan as u32];
    finish(builder, value, wide, gives_identity && !builder.has(Fault::WidenScanIdentity))
}

fn float_scan(builder: &mut Builder, value: ValueId, inst: &Inst) -> ValueId {
    let mut wide = inst.clone();
    wide.args[1] = builder.convert(FConvert, inst.args[1], ScalarType::F32);
    let result = builder.place(builder.ty(wide.args[1]), wide);
    builder.inherit(result, value);
    if !builder.has(Fault::WidenFloatSubgroupTruncated) {
        return builder.emit(builder.ty(value), FConvert, &[result]);
    }
    let word = builder.convert(Bitcast, result, ScalarType::U32);
    builder.resize(word, builder.ty(value))
}
