//! Counts the trips of a loop whose counter has a constant start, step and limit. Its exit then
//! tests for the counter's last value alone.

use super::{
    Context,
    builder::{Builder, rewrite_function},
    comparison::Comparison,
    homes::Homes,
};
use crate::{Fault, alu::Integer, select::reads_signed};
use assay_ir::{
    BlockId, Class, Def, FunctionId, Inst, Module, Op::*, ScalarType, Signature, Terminator,
    ValueId,
};
use std::{collections::HashSet, iter};

const MOST_TRIPS: u64 = 64;

pub fn run(module: &mut Module, context: &Context) -> bool {
    let mut changed = false;
    for &function in &context.functions {
        let homes = Homes::new(&module.functions[function]);
        changed |= rewrite_function(module, context, function, &mut |builder, value| {
            let inst = builder.module[value].inst()?;
            if inst.op.row().signature != Signature::Compare(Class::Int) {
                return None;
            }
            let inst = inst.clone();
            (0..2).find_map(|at| last_value_test(builder, &homes, function, value, &inst, at))
        });
    }
    changed
}

/// A value that is `first` on a loop's first trip, and `step` more on each that follows.
struct Counter {
    header: BlockId,
    latch: BlockId,
    first: u64,
    step: u64,
}

/// `at` is the operand of the comparison that is to be the counter.
fn last_value_test(
    builder: &mut Builder,
    homes: &Homes,
    function: FunctionId,
    test: ValueId,
    inst: &Inst,
    at: usize,
) -> Option<ValueId> {
    let (tested, limit) = (inst.args[at], builder.module.constant_bits(inst.args[1 - at])?);
    let counter = counter(builder.module, homes, tested)?;
    let leaves_if = exit_sense(builder.module, homes, function, &counter, test)?;
    let leaves = Comparison::of(inst.op)?.seen_from(at).giving(leaves_if);
    let scalar = builder.scalar(tested)?;
    let counted_as = if builder.has(Fault::TripCountAt32Bits) { ScalarType::U32 } else { scalar };
    let read =
        |bits: u64| Integer::new(counted_as, reads_signed(inst.op)).read(bits & counted_as.mask());
    let mut values =
        (0..=MOST_TRIPS).map(|trip| counter.step.wrapping_mul(trip).wrapping_add(counter.first));
    let last = values.find(|&bits| leaves.holds(read(bits).cmp(&read(limit))))? & scalar.mask();
    let op = if leaves_if { IEqual } else { INotEqual };
    ((op, last) != (inst.op, limit)).then(|| {
        let last = builder.splat(builder.ty(tested), last);
        builder.compare(op, tested, last)
    })
}

/// What a value adds a constant to, and that constant.
fn increment(module: &Module, value: ValueId) -> Option<(ValueId, u64)> {
    let inst = module[value].inst()?;
    let constant = |at: usize| module.constant_bits(inst.args[at]);
    let (base, step) = match inst.op {
        IAdd => (0..2).find_map(|at| Some((inst.args[at], constant(1 - at)?)))?,
        ISub => (inst.args[0], constant(1)?.wrapping_neg()),
        _ => return None,
    };
    Some((base, step & module.shape(value)?.0.mask()))
}

/// The value is a phi in a loop's header, or a constant more than one.
fn counter(module: &Module, homes: &Homes, value: ValueId) -> Option<Counter> {
    let (phi, lead) = increment(module, value).unwrap_or((value, 0));
    let (Def::Phi(incoming), header) = (&module[phi].def, homes.of(phi)?) else { return None };
    let &[one, other] = &incoming[..] else { return None };
    let is_back_edge = |edge: (BlockId, ValueId)| homes.cfg.dominates(header, edge.0);
    let ((_, start), (latch, next)) = match (is_back_edge(one), is_back_edge(other)) {
        (false, true) => (one, other),
        (true, false) => (other, one),
        _ => return None,
    };
    let (_, step) = increment(module, next).filter(|&(base, _)| base == phi)?;
    Some(Counter { header, latch, first: module.constant_bits(start)?.wrapping_add(lead), step })
}

/// The result of a test on which the loop is left, at a branch that every trip comes to.
fn exit_sense(
    module: &Module,
    homes: &Homes,
    function: FunctionId,
    counter: &Counter,
    test: ValueId,
) -> Option<bool> {
    let above =
        |&block: &BlockId| homes.cfg.immediate_dominator(block).filter(|_| block != counter.header);
    let mut on_every_trip = iter::successors(Some(counter.latch), above);
    let (accept, reject) = on_every_trip.find_map(|block| {
        match module.functions[function].blocks[block].terminator {
            Terminator::Conditional { condition, accept, reject } if condition == test => {
                Some((accept, reject))
            }
            _ => None,
        }
    })?;
    let (mut inside, mut work) = (HashSet::from([counter.header]), vec![counter.latch]);
    while let Some(block) = work.pop() {
        if inside.insert(block) {
            work.extend(homes.cfg.predecessors(block));
        }
    }
    (inside.contains(&accept) != inside.contains(&reject)).then(|| inside.contains(&reject))
}
