//! Fuses a subgroup operation with the one instruction that uses it.

use super::{
    Context, Uses,
    builder::{Builder, rewrite},
};
use crate::Fault;
use assay_ir::{Inst, Module, Op, Op::*, ValueId, spirv::GroupOperation};

/// The scans that combine values as an operation does.
fn scans_of(op: Op) -> Option<&'static [Op]> {
    Some(match op {
        IAdd => &[GroupNonUniformIAdd, GroupIAdd],
        IMul => &[GroupNonUniformIMul],
        BitwiseAnd => &[GroupNonUniformBitwiseAnd],
        BitwiseOr => &[GroupNonUniformBitwiseOr],
        BitwiseXor => &[GroupNonUniformBitwiseXor],
        GlslSMin | ClSMin => &[GroupNonUniformSMin, GroupSMin],
        GlslUMin | ClUMin => &[GroupNonUniformUMin, GroupUMin],
        GlslSMax | ClSMax => &[GroupNonUniformSMax, GroupSMax],
        GlslUMax | ClUMax => &[GroupNonUniformUMax, GroupUMax],
        GlslFMin | GlslNMin | ClFmin => &[GroupNonUniformFMin, GroupFMin],
        GlslFMax | GlslNMax | ClFmax => &[GroupNonUniformFMax, GroupFMax],
        _ => return None,
    })
}

pub fn run(module: &mut Module, context: &Context) -> bool {
    let uses = Uses::count(module, context);
    rewrite(module, context, |builder, value, inst| match inst.op {
        Select => select_of_shuffles(builder, &uses, value, inst),
        _ => inclusive_scan(builder, &uses, value, inst),
    })
}

/// A choice between two shuffles of one value is a shuffle from the chosen lane.
fn select_of_shuffles(
    builder: &mut Builder,
    uses: &Uses,
    value: ValueId,
    inst: &Inst,
) -> Option<ValueId> {
    let &[condition, accept, reject] = &inst.args[..] else { return None };
    let [accept, reject] = [accept, reject].map(|arm| {
        // The lanes that an earlier block read from may not be active in this one.
        let has_same_lanes =
            || builder.has(Fault::SelectOfShufflesAcrossBlocks) || builder.is_just_before(arm);
        builder
            .made_by(arm, &[GroupNonUniformShuffle])
            .filter(|_| uses.is_single(arm) && has_same_lanes())
    });
    let (mut shuffle, other) = (accept?, reject?);
    if shuffle.args[1] != other.args[1]
        || builder.ty(shuffle.args[2]) != builder.ty(other.args[2])
        || builder.module.shape(condition)?.1 != 1
    {
        return None;
    }
    shuffle.args[2] = builder.select(condition, shuffle.args[2], other.args[2]);
    Some(builder.place(builder.ty(value), shuffle))
}

/// An exclusive scan that is then combined with the lane's own value is an inclusive scan.
fn inclusive_scan(
    builder: &mut Builder,
    uses: &Uses,
    value: ValueId,
    inst: &Inst,
) -> Option<ValueId> {
    let (scans, &[a, b]) = (scans_of(inst.op)?, &inst.args[..]) else { return None };
    // The first lane's exclusive minimum is infinite, and that wins over a NaN of its own.
    if builder.honours_nan(value, a) && !builder.has(Fault::ScanMinmaxToInclusive) {
        return None;
    }
    let mut orders = [(a, b), (b, a)].into_iter().filter(|&(scan, _)| uses.is_single(scan));
    let (scan, inst) =
        orders.find_map(|(scan, own)| Some((scan, exclusive(builder, scans, scan, own)?)))?;
    let inclusive =
        Inst::with_literals(inst.op, &inst.args, &[GroupOperation::InclusiveScan as u32]);
    let inclusive = builder.instead_of(scan, inclusive);
    Some(builder.cast(inclusive, builder.ty(value)))
}

/// The scan must be in this block, where the same lanes are active.
fn exclusive(builder: &Builder, scans: &[Op], scan: ValueId, own: ValueId) -> Option<Inst> {
    let is_exclusive = |inst: &Inst| inst.literals[..] == [GroupOperation::ExclusiveScan as u32];
    builder
        .made_by(scan, scans)
        .filter(|inst| is_exclusive(inst) && inst.args[1] == own && builder.is_just_before(scan))
}
