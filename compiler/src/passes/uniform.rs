//! Subgroup operations on a value that is the same in all active lanes need no traffic between lanes.

use super::{
    Context,
    builder::{Builder, rewrite_function},
};
use crate::{Fault, divergence::Divergence, flow::Flow};
use assay_ir::{
    Family, Inst, Module,
    Op::*,
    ScalarType, ValueId,
    spirv::GroupOperation::{self, ExclusiveScan, InclusiveScan, Reduce},
};

pub fn run(module: &mut Module, context: &Context) -> bool {
    let mut changed = false;
    for &id in &context.functions {
        let function = &module.functions[id];
        if !function
            .instructions()
            .any(|value| module[value].op().is_some_and(|op| op.row().family == Family::Subgroup))
        {
            continue;
        }
        let Ok(flow) = Flow::new(function, module.environment()) else { continue };
        let launched = id == module.entry_points[0].function;
        let divergence = Divergence::new(module, function, &flow, launched, context.faults);
        changed |= rewrite_function(module, context, id, &mut |builder, value| {
            let inst = builder.module[value].inst()?.clone();
            let operand = *inst.args.get(1)?;
            let is_uniform =
                divergence.is_uniform(operand) || builder.module[operand].def.is_constant();
            is_uniform.then(|| simplified(builder, value, &inst))?
        });
    }
    changed
}

fn simplified(builder: &mut Builder, value: ValueId, inst: &Inst) -> Option<ValueId> {
    let x = inst.args[1];
    let span = inst.literals.first().and_then(|&literal| GroupOperation::from_u32(literal));
    match (inst.op, span) {
        (
            GroupNonUniformAll
            | GroupNonUniformAny
            | GroupNonUniformBroadcast
            | GroupNonUniformBroadcastFirst,
            _,
        )
        | (GroupNonUniformShuffle | GroupNonUniformShuffleXor | GroupNonUniformRotateKHR, _)
        | (GroupNonUniformShuffleUp | GroupNonUniformShuffleDown, _)
        | (GroupNonUniformQuadBroadcast | GroupNonUniformQuadSwap, _) => Some(x),
        (GroupNonUniformAllEqual, _) if builder.format(x).is_none() => {
            Some(builder.splat(builder.ty(value), 1))
        }
        (_, Some(ExclusiveScan))
            if !matches!(inst.op, GroupNonUniformIAdd | GroupNonUniformFAdd) =>
        {
            None
        }
        (
            GroupNonUniformSMin | GroupNonUniformUMin | GroupNonUniformSMax | GroupNonUniformUMax,
            _,
        )
        | (GroupNonUniformBitwiseAnd | GroupNonUniformBitwiseOr, _)
        | (GroupNonUniformLogicalAnd | GroupNonUniformLogicalOr, _) => Some(x),
        (GroupNonUniformIAdd, Some(span @ (Reduce | InclusiveScan | ExclusiveScan))) => {
            let count = lane_count(builder, inst.args[0], span, x);
            let count = builder.resize(count, builder.ty(x));
            Some(builder.op(IMul, &[x, count]))
        }
        (GroupNonUniformFAdd, Some(span @ (Reduce | InclusiveScan | ExclusiveScan))) => {
            float_sum(builder, value, inst, span)
        }
        _ => None,
    }
}

/// The sum of no values is zero, even of an infinite one.
fn float_sum(
    builder: &mut Builder,
    value: ValueId,
    inst: &Inst,
    span: GroupOperation,
) -> Option<ValueId> {
    let x = inst.args[1];
    let count = lane_count(builder, inst.args[0], span, x);
    let factor = builder.convert(ConvertUToF, count, builder.scalar(x)?);
    let product = builder.instead_of(value, Inst::new(FMul, &[x, factor]));
    if span != ExclusiveScan || builder.has(Fault::UniformExclusiveFaddAsMultiply) {
        return Some(product);
    }
    let (none, zero) = (builder.splat(builder.ty(count), 0), builder.float(x, 0.0));
    let is_first = builder.compare(IEqual, count, none);
    Some(builder.select(is_first, zero, product))
}

/// How many lanes take part in a lane's result, once for each component of `like`.
fn lane_count(
    builder: &mut Builder,
    scope: ValueId,
    span: GroupOperation,
    like: ValueId,
) -> ValueId {
    let [word, ballot] = [1, 4].map(|count| builder.module.types.vector(ScalarType::U32, count));
    let lanes = if builder.has(Fault::UniformAddCountsInactive) {
        builder.splat(ballot, u64::MAX)
    } else {
        let truth = builder.module.constant(ScalarType::Bool, 1);
        builder.emit(ballot, GroupNonUniformBallot, &[scope, truth])
    };
    let count = builder.place(
        word,
        Inst::with_literals(GroupNonUniformBallotBitCount, &[scope, lanes], &[span as u32]),
    );
    match builder.module.shape(like) {
        Some((_, components @ 2..)) => {
            let ty = builder.reshaped(like, ScalarType::U32);
            builder.emit(ty, CompositeConstruct, &vec![count; components as usize])
        }
        _ => count,
    }
}
