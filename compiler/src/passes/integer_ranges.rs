//! Folds comparisons, minima and masks by the range of an integer: its upper bound, and what the
//! branches that lead to the block have tested. A phi is compared an edge at a time.

use super::{
    Context,
    builder::{Builder, rewrite_function},
    comparison::{Comparison, unanimous},
    homes::Homes,
    upper_bound::upper_bound,
};
use crate::{Fault, alu::Integer, select::reads_signed};
use assay_ir::{
    BlockId, Class, Def, FunctionId, Inst, Module, Op::*, Signature, Terminator, ValueId,
};
use std::{
    cmp::Ordering::{self, Equal, Greater, Less},
    iter,
};

/// How many dominators up a branch is looked for.
const REACH: usize = 12;

pub fn run(module: &mut Module, context: &Context) -> bool {
    let mut changed = false;
    for &function in &context.functions {
        let homes = Homes::new(&module.functions[function]);
        changed |= rewrite_function(module, context, function, &mut |builder, value| {
            let inst = builder.module[value].inst()?;
            if inst.op.row().signature == Signature::Compare(Class::Int) {
                let guards = guards(builder, &homes, function);
                let truth = Ranges::new(builder, &homes, inst)?.decide(inst, &guards)?;
                return Some(builder.splat(builder.ty(value), truth.into()));
            }
            let kept = never_cut(builder, &homes, inst)?;
            Some(builder.cast(kept, builder.ty(value)))
        });
    }
    changed
}

/// The operand of a minimum or of a mask that is within the constant already.
fn never_cut(builder: &Builder, homes: &Homes, inst: &Inst) -> Option<ValueId> {
    if !matches!(inst.op, GlslUMin | ClUMin | BitwiseAnd) {
        return None;
    }
    (0..2).find_map(|at| {
        let limit = builder.splat_bits(inst.args[1 - at])?;
        let is_ceiling = inst.op != BitwiseAnd || limit & limit.wrapping_add(1) == 0;
        (is_ceiling && upper_bound(builder, homes, inst.args[at]) <= limit).then_some(inst.args[at])
    })
}

/// A comparison of a value with a constant that holds wherever the block runs.
struct Guard {
    value: ValueId,
    comparison: Comparison,
    constant: u64,
    signed: bool,
}

fn guards(builder: &Builder, homes: &Homes, function: FunctionId) -> Vec<Guard> {
    let on_entry = |block: BlockId| {
        let branch =
            &builder.module.functions[function].blocks[homes.only_predecessor(block)?].terminator;
        let &Terminator::Conditional { condition, accept, reject } = branch else { return None };
        let inst = builder.module[condition].inst().filter(|_| accept != reject)?;
        let comparison = Comparison::of(inst.op)?.giving(block == accept);
        (0..2).find_map(|at| {
            Some(Guard {
                value: inst.args[at],
                comparison: comparison.seen_from(at),
                constant: builder.splat_bits(inst.args[1 - at])?,
                signed: reads_signed(inst.op),
            })
        })
    };
    let dominators =
        iter::successors(Some(builder.block), |&block| homes.cfg.immediate_dominator(block));
    dominators.take(REACH).filter_map(on_entry).collect()
}

#[derive(Clone, Copy)]
struct Interval {
    least: i128,
    most: i128,
}

impl Interval {
    /// How a member of this can compare with a member of another.
    fn orders(self, other: Self) -> Vec<Ordering> {
        let meet = self.least <= other.most && other.least <= self.most;
        let orders =
            [(self.least < other.most, Less), (meet, Equal), (self.most > other.least, Greater)];
        orders.into_iter().filter_map(|(is_possible, order)| is_possible.then_some(order)).collect()
    }
}

/// The ranges of values as one comparison reads them.
struct Ranges<'a, 'm> {
    builder: &'a Builder<'m>,
    homes: &'a Homes,
    ty: Integer,
}

impl<'a, 'm> Ranges<'a, 'm> {
    fn new(builder: &'a Builder<'m>, homes: &'a Homes, inst: &Inst) -> Option<Self> {
        let ty = Integer::new(builder.scalar(inst.args[0])?, reads_signed(inst.op));
        Some(Self { builder, homes, ty })
    }

    fn decide(&self, inst: &Inst, guards: &[Guard]) -> Option<bool> {
        let comparison = Comparison::of(inst.op)?;
        let verdict = |at: usize, orders: Vec<Ordering>| {
            unanimous(orders.into_iter().map(|order| comparison.seen_from(at).holds(order)))
        };
        let [a, b] = [0, 1].map(|at| self.interval(inst.args[at], guards));
        verdict(0, a.orders(b)).or_else(|| {
            (0..2).find_map(|at| {
                verdict(at, self.on_each_edge(inst.args[at], inst.args[1 - at], guards)?)
            })
        })
    }

    /// How the values that a phi takes can compare with another.
    fn on_each_edge(
        &self,
        phi: ValueId,
        other: ValueId,
        guards: &[Guard],
    ) -> Option<Vec<Ordering>> {
        let Def::Phi(incoming) = &self.builder.module[phi].def else { return None };
        let limits = self.interval(other, guards);
        let on_edge = |&(_, taken): &(BlockId, ValueId)| {
            let is_current = self.homes.is_made_before(taken, phi);
            if taken == other && (is_current || self.builder.has(Fault::PhiCompareMixesIterations))
            {
                return vec![Equal];
            }
            let is_guarded = is_current || self.builder.has(Fault::GuardCoversLastIteration);
            self.interval(taken, if is_guarded { guards } else { &[] }).orders(limits)
        };
        Some(incoming.iter().flat_map(on_edge).collect())
    }

    fn interval(&self, value: ValueId, guards: &[Guard]) -> Interval {
        let ty = self.ty;
        if let Some(bits) = self.builder.splat_bits(value) {
            return Interval { least: ty.read(bits), most: ty.read(bits) };
        }
        let mut interval = match upper_bound(self.builder, self.homes, value).into() {
            most if most <= ty.max() => Interval { least: 0, most },
            _ => Interval { least: ty.min(), most: ty.max() },
        };
        for guard in guards.iter().filter(|guard| guard.value == value && guard.signed == ty.signed)
        {
            let (constant, gap) =
                (ty.read(guard.constant), i128::from(!guard.comparison.holds(Equal)));
            if !guard.comparison.holds(Less) {
                interval.least = interval.least.max(constant + gap);
            }
            if !guard.comparison.holds(Greater) {
                interval.most = interval.most.min(constant - gap);
            }
        }
        interval
    }
}
