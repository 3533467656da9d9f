//! The search for each invocation's inputs to one plan.

use super::{Leaf, LeafOrigin, NodeDef, Plan, composite, novelty::Novelty};
use crate::{
    config::solve as config,
    dice::Dice,
    relations,
    values::{self, Domain},
};
use assay_ir::{Class, ScalarType};
use assay_reference::{Move, Operation, Scalar, Tightness};
use rand_xoshiro::Xoshiro256PlusPlus;
use smallvec::SmallVec;
use std::ops::Range;

/// What the results of a plan must be, in every invocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    /// Only free of undefined behaviour, which still finds crashes.
    Defined,
    /// Exact, or within bounds.
    Tight,
    Exact,
}

/// A node, ready to be evaluated.
pub(super) struct Step {
    pub operation: Option<Operation>,
    /// What loading, storing or copying may do to the node's value.
    pub moved: Option<Move>,
    /// Where all of its results are kept.
    pub results: Range<usize>,
    /// Where its value is among them.
    pub value: Range<usize>,
}

/// A leaf, ready to be drawn.
pub(super) struct Draw {
    pub node: usize,
    pub leaf: Leaf,
    pub scalar: ScalarType,
    pub finite: bool,
    pub place: Range<usize>,
}

pub(super) struct Trial<'a> {
    plan: &'a Plan,
    demand: Demand,
    pub steps: Vec<Step>,
    pub draws: Vec<Draw>,
    /// The bits of the leaves, at the places of their values.
    bits: Vec<u64>,
    scalars: Vec<Scalar>,
    /// Which part of an earlier value is being tried.
    lane: usize,
    component: usize,
    novelty: Novelty,
    dice: Xoshiro256PlusPlus,
}

/// What was found for each invocation.
pub(super) struct Rows {
    width: usize,
    bits: Vec<u64>,
    scalars: Vec<Scalar>,
}

impl Rows {
    pub fn bits(&self, lane: usize) -> &[u64] {
        &self.bits[lane * self.width..][..self.width]
    }

    pub fn scalars(&self, lane: usize) -> &[Scalar] {
        &self.scalars[lane * self.width..][..self.width]
    }

    fn set(&mut self, lane: usize, trial: &Trial) {
        self.bits.splice(lane * self.width.., trial.bits.iter().copied());
        self.scalars.splice(lane * self.width.., trial.scalars.iter().copied());
    }

    fn repeat(&mut self, lane: usize) {
        let row = lane * self.width..(lane + 1) * self.width;
        self.bits.extend_from_within(row.clone());
        self.scalars.extend_from_within(row);
    }
}

impl Draw {
    fn takes(&self, bits: u64) -> bool {
        self.leaf.domain.admits(bits) && (!self.finite || values::is_finite(self.scalar, bits))
    }
}

fn is_own(leaf: Leaf) -> bool {
    leaf.source == LeafOrigin::Lane
}

impl<'a> Trial<'a> {
    pub fn new(
        plan: &'a Plan,
        demand: Demand,
        steps: Vec<Step>,
        draws: Vec<Draw>,
        dice: Xoshiro256PlusPlus,
    ) -> Self {
        let length = steps.last().map_or(0, |step| step.results.end);
        let (bits, scalars) = (vec![0; length], vec![Scalar::POISON; length]);
        let novelty = Novelty::new(plan);
        Self { plan, demand, steps, draws, bits, scalars, lane: 0, component: 0, novelty, dice }
    }

    /// The first row fixes what all share. `first` has the rows of the first component, whose splats
    /// must be kept. Past `fresh` rows, earlier ones are repeated.
    pub fn rows(
        &mut self,
        first: Option<&Rows>,
        component: usize,
        lanes: usize,
        fresh: usize,
    ) -> Option<Rows> {
        // An earlier value differs from row to row, so no row can stand in for another.
        let may_repeat = self.plan.earlier.iter().all(|earlier| earlier.lanes.is_none());
        (self.lane, self.component) = (0, component);
        let free = |leaf: Leaf| first.is_none() || !leaf.splat;
        if !self.search(free, config::FIRST_TRIES, config::FIRST_TAME_TRIES) {
            let first = first.filter(|_| may_repeat)?;
            self.bits.copy_from_slice(first.bits(0));
            self.scalars.copy_from_slice(first.scalars(0));
        }
        let mut rows = Rows { width: self.bits.len(), bits: Vec::new(), scalars: Vec::new() };
        rows.set(0, self);
        for lane in 1..lanes {
            self.lane = lane;
            let tame = if may_repeat { config::LANE_TAME_TRIES } else { config::FIRST_TAME_TRIES };
            if (lane < fresh || !may_repeat) && self.search(is_own, config::LANE_TRIES, tame) {
                rows.set(lane, self);
                if !self.is_novel() && self.find_novel() {
                    rows.set(lane, self);
                }
            } else if may_repeat {
                rows.repeat(self.dice.below(lane));
            } else {
                return None;
            }
        }
        Some(rows)
    }

    fn holds(&mut self) -> bool {
        self.evaluate().is_some() && self.meets_demand()
    }

    fn is_novel(&mut self) -> bool {
        self.novelty.meet(self.plan, |node| self.scalars[self.steps[node].value.start].bits())
    }

    /// A simplification is mostly wrong only where some operation wraps, ties or meets a special value.
    fn find_novel(&mut self) -> bool {
        (0..config::NOVEL_TRIES).any(|_| self.steer().is_some() && self.holds() && self.is_novel())
    }

    /// Changes one input: to another value, or by as much as would take some node to an edge or to
    /// another node.
    fn steer(&mut self) -> Option<()> {
        let own = self.draws.iter().position(|draw| is_own(draw.leaf))?;
        let draw = &self.draws[own + self.dice.below(self.draws.len() - own)];
        let (scalar, nodes) = (draw.scalar, &self.plan.nodes);
        let [from, to] = [(); 2].map(|()| {
            let node = self.dice.below(nodes.len());
            let bits = self.scalars[self.steps[node].value.start].bits();
            relations::carry(nodes[node].shape.scalar, bits, scalar)
        });
        let now = self.bits[draw.place.start];
        let bits = match (from, to) {
            (Some(from), to) if scalar.class() == Class::Int && self.dice.coin() => {
                let edge =
                    self.dice.pick(&[0, scalar.mask(), scalar.mask() / 2, scalar.mask() / 2 + 1]);
                let gap = to.filter(|&to| to != from).unwrap_or(edge).wrapping_sub(from);
                let moved = self.dice.pick(&[now.wrapping_add(gap), now.wrapping_sub(gap)]);
                values::nudge(&mut self.dice, moved) & scalar.mask()
            }
            (Some(from), _) if self.dice.coin() => values::echo(&mut self.dice, scalar, from),
            _ => self.dice.pick(&[Domain::Any, Domain::Special]).draw(&mut self.dice, scalar),
        };
        if draw.takes(bits) {
            self.bits[draw.place.start] = bits;
        }
        Some(())
    }

    fn evaluate(&mut self) -> Option<()> {
        for (node, step) in self.plan.nodes.iter().zip(&self.steps) {
            let (earlier, out) = self.scalars[..step.results.end].split_at_mut(step.results.start);
            match &node.def {
                NodeDef::Leaf(leaf) if let Some((count, lanes)) = self.plan.given(*leaf) => {
                    let start = (self.lane * count + self.component) % lanes.len();
                    out.copy_from_slice(&lanes[start..][..out.len()]);
                }
                NodeDef::Leaf(_) => {
                    let bits = &self.bits[step.value.clone()];
                    out.iter_mut().zip(bits).for_each(|(out, &bits)| *out = Scalar::exact(bits));
                }
                NodeDef::Apply(form, args) => {
                    let mut args: SmallVec<[&[Scalar]; 4]> =
                        args.iter().map(|&arg| &earlier[self.steps[arg].value.clone()]).collect();
                    if form.pair.is_some_and(|pair| pair.through_pointer) {
                        args.push(&[]);
                    }
                    match &step.operation {
                        Some(operation) => operation.evaluate(&args, out).ok()?,
                        None => composite::evaluate(form, &args, out)?,
                    }
                }
            }
            if let Some(moved) = &step.moved {
                let value = &mut self.scalars[step.value.clone()];
                value.iter_mut().for_each(|scalar| *scalar = moved.apply(*scalar));
            }
        }
        Some(())
    }

    fn meets_demand(&self) -> bool {
        self.plan.roots.iter().all(|&root| {
            let ty = self.plan.nodes[root].shape.scalar;
            self.scalars[self.steps[root].value.clone()].iter().all(|scalar| match self.demand {
                Demand::Defined => true,
                Demand::Tight => scalar.tightness(ty) != Tightness::Unchecked,
                Demand::Exact => scalar.is_exact(),
            })
        })
    }

    /// Draws new bits for the leaves that `wanted` picks.
    fn redraw(&mut self, wanted: impl Fn(Leaf) -> bool, tame: bool) {
        for (index, draw) in self.draws.iter().enumerate().filter(|(_, draw)| wanted(draw.leaf)) {
            let mut domain = draw.leaf.domain;
            if tame && !domain.is_binding() && self.dice.chance(config::TAMED_LEAF) {
                domain = Domain::Tame;
            }
            let odds =
                if is_own(draw.leaf) { config::ECHO } else { self.plan.kinship.related_constant };
            let model = (index > 0 && !tame && self.dice.chance(odds))
                .then(|| &self.draws[self.dice.below(index)]);
            for (component, place) in draw.place.clone().enumerate() {
                let related = model.and_then(|model| {
                    let bits = self.bits[model.place.start + component % model.place.len()];
                    let bits = relations::carry(model.scalar, bits, draw.scalar)?;
                    Some(match is_own(draw.leaf) {
                        true => values::echo(&mut self.dice, draw.scalar, bits),
                        false => relations::draw(
                            &mut self.dice,
                            draw.scalar,
                            bits,
                            [model.leaf.domain, domain],
                        ),
                    })
                });
                self.bits[place] = match related {
                    _ if draw.leaf.splat && component > 0 => self.bits[draw.place.start],
                    Some(bits) if draw.takes(bits) => bits,
                    _ => values::draw_finite(&mut self.dice, domain, draw.scalar, draw.finite),
                };
            }
        }
    }

    /// Redraws until the plan holds, with tamer values in the last tries.
    fn search(&mut self, wanted: impl Fn(Leaf) -> bool + Copy, wild: u32, tame: u32) -> bool {
        (0..wild + tame).any(|attempt| {
            self.redraw(wanted, attempt >= wild);
            self.holds()
        })
    }
}
