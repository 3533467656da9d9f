//! Where a search starts, and how it changes a setting.

use super::{
    fill::Range,
    influence::{GROUP_IDS, LOCAL_IDS},
    knobs::{Kind, Knob, USUAL_WORKGROUP},
    trial::{Ending, Trial},
};
use crate::dice::{Dice, Odds};
use assay_ir::{Module, ScalarType, ValueId};
use assay_reference::encode_float;
use rand_xoshiro::{Xoshiro256PlusPlus, rand_core::SeedableRng};
use std::collections::BTreeSet;

const FLOATS: [f64; 10] = [0.0, 1.0, -1.0, 0.5, 2.0, 0.0625, 0.75, 8.0, 100.0, -3.0];
const SMALL_COUNTS: [u64; 12] = [0, 1, 1, 2, 2, 3, 4, 5, 8, 16, 32, 64];
/// The workgroups along one axis.
const MOST_GROUPS: u64 = 256;
const USUAL_SIDE: u64 = 32;
const MOST_ELEMENTS: u64 = 1 << 16;
/// A compiler unrolls loops and sizes arrays by a specialization constant, so it stays below this or
/// twice its default, unless the module itself names the value.
const LARGEST_CONSTANT: u64 = 128;
/// How many operands back from a condition a threshold still counts as that condition's.
const NEARNESS: usize = 3;

/// What the counts are at the start. Each is a guess that suits some kind of program.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    /// Limits let every invocation work, and the other sizes and strides are 1.
    Flat,
    /// Likewise, with no offsets.
    Tight,
    /// Every count is one unit.
    Least,
    /// Every count is the size of a workgroup, as in square matrices.
    Square,
    /// Every count is 4.
    Fours,
    Ones,
    Zeros,
}

/// What the specialization constants are at the start. Defaults often suit no real launch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tuning {
    Usual,
    /// Those that look like the size of a subgroup are the target's.
    Lanes,
    /// The workgroup is wider by this factor.
    Wider(u64),
    /// Both.
    WiderLanes(u64),
}

pub(super) struct Mover<'a> {
    pub module: &'a Module,
    pub knobs: &'a [Knob],
    pub dice: Xoshiro256PlusPlus,
    subgroup: u64,
}

/// An index, drawn by weight. `None` if no weight is above zero.
pub(super) fn weighted(dice: &mut impl Dice, weights: &[f64]) -> Option<usize> {
    let mut ticket = weights.iter().sum::<f64>() * (dice.bits() >> 11) as f64 / (1u64 << 53) as f64;
    weights.iter().position(|&weight| {
        ticket -= weight;
        ticket < 0.0
    })
}

fn multiple(count: u64, unit: u64) -> u64 {
    count.max(2 * unit).next_multiple_of(unit)
}

impl<'a> Mover<'a> {
    pub fn new(module: &'a Module, knobs: &'a [Knob], subgroup: u64) -> Self {
        Self { module, knobs, subgroup, dice: Xoshiro256PlusPlus::seed_from_u64(0) }
    }

    /// For so many workgroups of this size.
    pub fn start(
        &mut self,
        (start, tuning): (Start, Tuning),
        workgroup: u64,
        groups: u64,
    ) -> Vec<u64> {
        use Start::*;
        // Enough for a second round of the workgroup, and not for all of it.
        let wide = |groups: u64| {
            (groups.max(2).saturating_mul(workgroup) - workgroup / 8).clamp(7, 1 << 30)
        };
        let count = |knob: &Knob| {
            let it = &knob.influence;
            let is_offset = it.bounds.is_none() && !it.is_divisor && !it.is_stride && !it.steers;
            match start {
                Zeros => 0,
                Ones => 1,
                Least => it.unit,
                _ if is_offset => u64::from(start == Flat),
                Square => workgroup.next_multiple_of(it.unit),
                Fours => 4 * it.unit,
                _ if it.is_divisor => it.unit,
                _ if knob.guards(GROUP_IDS) => multiple(wide(groups), it.unit),
                _ if knob.guards(LOCAL_IDS) => multiple(wide(1), it.unit),
                _ if it.bounds.is_some() => 2 * it.unit,
                _ => it.unit,
            }
        };
        let value = |knob: &Knob| match (knob.kind, start) {
            (Kind::Field { ty: ScalarType::Float(format), .. }, _) => {
                let drawn = 0.5 + self.dice.below(64) as f64 / 64.0;
                encode_float(format, if matches!(start, Ones | Zeros) { 1.0 } else { drawn })
            }
            (Kind::Field { ty, .. }, _) => count(knob) & ty.mask(),
            (Kind::Side, _) => USUAL_SIDE,
            (Kind::Length, _) => wide(groups).min(MOST_ELEMENTS),
            (Kind::Local, Ones | Zeros) | (Kind::Groups { .. }, _) => 1,
            (Kind::Local, _) => USUAL_WORKGROUP,
            (Kind::Constant { default, .. }, Ones | Zeros) => default,
            (Kind::Constant { usual, is_side, .. }, _) => match (tuning, usual) {
                (Tuning::Wider(factor) | Tuning::WiderLanes(factor), 2..) if is_side => {
                    usual.saturating_mul(factor)
                }
                (Tuning::Lanes | Tuning::WiderLanes(_), 32) => self.subgroup,
                _ => usual,
            },
            (_, Zeros) => Range::Zero as u64,
            (_, Ones) => Range::One as u64,
            (Kind::Floats { .. }, Flat | Tight | Square) => Range::Signed as u64,
            (Kind::Floats { .. }, _) => Range::Moderate as u64,
            (_, Least) => Range::Small as u64,
            _ if knob.influence.is_index => Range::Counting as u64,
            _ if knob.influence.bounds.is_some() => Range::Moderate as u64,
            _ => Range::Wide as u64,
        };
        self.knobs.iter().map(value).collect()
    }

    /// How likely each knob is to change these instructions: the nearer, the likelier.
    pub fn suspects(&self, sites: &[ValueId]) -> Vec<f64> {
        let distance =
            |knob: &Knob| sites.iter().filter_map(|&it| knob.influence.distance(it)).min();
        let nearest = self.knobs.iter().filter_map(distance).min().unwrap_or(0);
        let weight = |knob: &Knob| {
            distance(knob).map_or(0.0, |distance| 1.0 / (1.0 + f64::from(distance - nearest) / 6.0))
        };
        self.knobs.iter().map(weight).collect()
    }

    /// Turns a knob or two that these conditions depend on. A module is best tested as it is shipped,
    /// so only a search that is stuck takes its constants as readily as the rest.
    pub fn steer(&mut self, from: &Trial, conditions: &[ValueId], is_stuck: bool) -> Vec<u64> {
        let mut near: BTreeSet<_> = conditions.iter().copied().collect();
        for _ in 0..NEARNESS {
            near.extend(near.clone().into_iter().flat_map(|it| self.module[it].def.operands()));
        }
        let mut weights = self.suspects(conditions);
        for (weight, knob) in weights.iter_mut().zip(self.knobs) {
            let hints = knob.influence.thresholds.iter().chain(&knob.influence.masks);
            *weight *= if hints.into_iter().any(|it| near.contains(&it.0)) { 3.0 } else { 1.0 };
            *weight *= match knob.kind {
                _ if is_stuck => 1.0,
                Kind::Constant { is_side: true, .. } => 0.15,
                Kind::Constant { .. } => 0.5,
                _ => 1.0,
            };
        }
        self.turn_some(from, &weights, &near)
    }

    /// Turns what made a trial undefined or unchecked, but seldom the knobs that differ from `kept`.
    pub fn mend(&mut self, from: &Trial, kept: Option<&[u64]>) -> Vec<u64> {
        let mut weights = self.suspects(&from.culprits);
        // It may also help to go another way.
        let detour = (weights.iter().sum::<f64>() / 4.0).max(0.01) / self.knobs.len() as f64;
        for (index, (weight, knob)) in weights.iter_mut().zip(self.knobs).enumerate() {
            let is_data = matches!(knob.kind, Kind::Integers { .. } | Kind::Floats { .. });
            if knob.influence.steers || matches!(knob.kind, Kind::Constant { .. } | Kind::Local) {
                *weight += detour
                    * if from.culprits.is_empty() && knob.guards(u8::MAX) { 4.0 } else { 1.0 };
            }
            *weight *= match knob.kind {
                _ if kept.is_some_and(|kept| kept[index] != from.setting.values[index]) => 0.05,
                Kind::Groups { .. } => 0.2,
                Kind::Local => 0.3,
                Kind::Constant { .. } if kept.is_some() => 0.7,
                Kind::Constant { .. } if from.checked == 0 && from.ending != Ending::Race => 2.0,
                _ if is_data => 3.0,
                _ if from.ending == Ending::Race && knob.influence.is_stride => 2.0,
                _ => 1.0,
            };
        }
        if from.ending == Ending::Race && self.dice.coin() {
            return self.spread(from, &weights);
        }
        if from.ending == Ending::Defined && self.dice.chance(Odds(1, 3)) {
            return self.raise(from);
        }
        self.turn_some(from, &weights, &BTreeSet::new())
    }

    /// Lowers every large count alike, so that those that were equal stay so.
    pub fn shrink(&self, from: &Trial) -> Vec<u64> {
        let shrunk = |(knob, &value): (&Knob, &u64)| match knob.is_count()
            && knob.influence.bounds.is_some()
        {
            true => (value / 8).max(2).next_multiple_of(knob.influence.unit).min(value),
            false => value,
        };
        self.knobs.iter().zip(&from.setting.values).map(shrunk).collect()
    }

    /// Raises the counts nearest to the culprits together: a tile is filled only as far as the least allows.
    fn raise(&mut self, from: &Trial) -> Vec<u64> {
        let mut weights = self.suspects(&from.culprits);
        for (weight, knob) in weights.iter_mut().zip(self.knobs) {
            *weight *= f64::from(u8::from(knob.is_count() && knob.influence.steers));
        }
        let least = weights.iter().copied().fold(0.0, f64::max) * self.dice.pick(&[0.4, 0.6, 0.8]);
        let level = self.dice.pick(&[32, 128, 256]);
        let raised = |((knob, &value), &weight): ((&Knob, &u64), &f64)| match weight > least {
            true => value.max(level).checked_next_multiple_of(knob.influence.unit).unwrap_or(value),
            false => value,
        };
        self.knobs.iter().zip(&from.setting.values).zip(&weights).map(raised).collect()
    }

    /// Makes strides as long as the counts, so that rows do not overlap.
    fn spread(&mut self, from: &Trial, weights: &[f64]) -> Vec<u64> {
        let mut values = from.setting.values.clone();
        let span = self.span(from);
        let odds = self.dice.pick(&[Odds(0, 1), Odds(0, 1), Odds(1, 2), Odds(1, 1)]);
        let first = weighted(&mut self.dice, weights);
        let least = weights.iter().copied().fold(0.0, f64::max) / 8.0;
        for (index, knob) in self.knobs.iter().enumerate().filter(|(_, knob)| knob.is_count()) {
            let is_suspect = weights[index] > least && knob.influence.is_stride;
            if first == Some(index) || is_suspect && self.dice.chance(odds) {
                values[index] = span.max(values[index]).next_multiple_of(knob.influence.unit);
            }
        }
        values
    }

    /// One of the counts, or the product of two.
    fn span(&mut self, from: &Trial) -> u64 {
        let counts = self.knobs.iter().zip(&from.setting.values);
        let counts = counts
            .filter(|(knob, _)| knob.is_count() || matches!(knob.kind, Kind::Constant { .. }));
        let mut counts: Vec<_> = counts.map(|it| *it.1).chain([from.workgroup, 2]).collect();
        counts.retain(|count| (2..=MOST_ELEMENTS).contains(count));
        counts.sort_unstable();
        counts.dedup();
        match self.dice.below(4) {
            0 => self.dice.pick(&counts),
            1 => self.dice.pick(&counts) * self.dice.pick(&counts),
            _ => counts[counts.len() - 1],
        }
    }

    fn turn_some(&mut self, from: &Trial, weights: &[f64], near: &BTreeSet<ValueId>) -> Vec<u64> {
        let mut values = from.setting.values.clone();
        for _ in 0..self.dice.weighted(&[(1, 6), (2, 3), (3, 1)]) {
            let Some(knob) = weighted(&mut self.dice, weights) else { break };
            values[knob] = match self.match_another(&values, knob, weights) {
                Some(value) => value,
                None => self.turn(from, knob, near),
            };
        }
        values
    }

    /// Now and then the value of another suspect, or the next: two counts may be tested against each other.
    fn match_another(&mut self, values: &[u64], index: usize, weights: &[f64]) -> Option<u64> {
        let Kind::Field { ty: ty @ ScalarType::Int { .. }, .. } = self.knobs[index].kind else {
            return None;
        };
        if !self.dice.chance(Odds(1, 6)) {
            return None;
        }
        let is_other = |at: usize| self.knobs[at].is_count() && values[at] != values[index];
        let others: Vec<_> =
            (0..values.len()).map(|at| if is_other(at) { weights[at] } else { 0.0 }).collect();
        let other = weighted(&mut self.dice, &others)?;
        Some(values[other].wrapping_add(self.dice.pick(&[0, 0, 0, 1])) & ty.mask())
    }

    fn turn(&mut self, from: &Trial, index: usize, near: &BTreeSet<ValueId>) -> u64 {
        let (knob, now) = (&self.knobs[index], from.setting.values[index]);
        match knob.kind {
            Kind::Integers { .. } => self.dice.weighted(Range::OF_INTEGERS) as u64,
            Kind::Floats { .. } => self.dice.weighted(Range::OF_FLOATS) as u64,
            Kind::Groups { .. } => self.dice.pick(&[1, 2, 2, 3]),
            Kind::Local => self.dice.pick(&[1, 4, 16, 64]),
            Kind::Side => self.dice.pick(&[5, 16, 64, 64, 128, 256]),
            Kind::Length => self.count(from, index, near).clamp(1, MOST_ELEMENTS),
            Kind::Field { ty, .. } | Kind::Constant { ty, .. } if ty == ScalarType::Bool => now ^ 1,
            Kind::Field { ty: ScalarType::Float(format), .. }
            | Kind::Constant { ty: ScalarType::Float(format), .. } => {
                encode_float(format, self.dice.pick(&FLOATS))
            }
            Kind::Field { ty, .. } => self.count(from, index, near) & ty.mask(),
            Kind::Constant { ty, default, is_side, .. } => {
                let subgroup =
                    self.dice.pick(&[self.subgroup, self.subgroup, self.subgroup, 16, 32, 64]);
                let value = match self.hint(knob, now, near) {
                    Some(named) if named <= MOST_ELEMENTS && !is_side => return named & ty.mask(),
                    _ if is_side => {
                        let [twice, fourfold] = [2, 4].map(|factor| now.saturating_mul(factor));
                        let size = self.dice.pick(&[now / 2, now / 4, twice, fourfold, subgroup]);
                        return size.max(1) & ty.mask();
                    }
                    _ if now <= 1 => self.dice.pick(&[0, 1, 1, 2, 2, 3, 4, default]),
                    _ => self.dice.pick(&[
                        now / 2,
                        now / 2,
                        now / 4,
                        now.saturating_mul(2),
                        subgroup,
                        subgroup,
                        default,
                        1,
                    ]),
                };
                value.min(LARGEST_CONSTANT.max(default.saturating_mul(2))) & ty.mask()
            }
        }
    }

    /// Now and then, a value that the module itself names.
    fn hint(&mut self, knob: &Knob, now: u64, near: &BTreeSet<ValueId>) -> Option<u64> {
        let flipped = knob.influence.masks.iter().flat_map(|&(site, mask)| {
            [now ^ mask & mask.wrapping_neg(), now | mask, now & !mask].map(|value| (site, value))
        });
        let hints = knob.influence.thresholds.iter().copied().chain(flipped);
        let hints: Vec<_> = hints.filter(|hint| hint.1 != now).collect();
        let nearby = self.dice.pick_where(&hints, |hint| near.contains(&hint.0));
        let hint = match nearby {
            Some(hint) if self.dice.chance(Odds(3, 4)) => Some(hint),
            _ if self.dice.chance(Odds(1, 4)) => self.dice.pick_where(&hints, |_| true),
            _ => None,
        };
        hint.map(|(_, value)| value)
    }

    fn count(&mut self, from: &Trial, index: usize, near: &BTreeSet<ValueId>) -> u64 {
        let (knob, now) = (&self.knobs[index], from.setting.values[index]);
        if let Some(value) = self.hint(knob, now, near) {
            return value;
        }
        let (unit, workgroup) = (knob.influence.unit, from.workgroup);
        match self.dice.below(8) {
            0..3 => unit * self.dice.pick(&SMALL_COUNTS),
            3 | 4 => now.max(1).saturating_mul(self.dice.pick(&[2, 2, 4, 8, 32])),
            5 => multiple(
                workgroup * self.dice.pick(&[1, 2, 4, 9, 17, 32]) + self.dice.pick(&[0, 0, 3]),
                unit,
            ),
            6 => self.span(from).next_multiple_of(unit),
            _ => self.dice.pick(&[now / 2, now / 8, now.wrapping_add(1), now.saturating_sub(1)]),
        }
    }

    /// Asks for about `factor` times the work: more workgroups, higher limits, or both.
    pub fn widen(&mut self, from: &Trial, factor: u64) -> Vec<u64> {
        let mut values = from.setting.values.clone();
        let axis = |knob: &Knob| match knob.kind {
            Kind::Groups { axis } => Some(axis),
            _ => None,
        };
        let weights: Vec<_> = self
            .knobs
            .iter()
            .map(|it| axis(it).map_or(0.0, |axis| [3.0, 2.0, 1.0][axis]))
            .collect();
        let mut ids = GROUP_IDS | LOCAL_IDS;
        let mut odds = self.dice.pick(&[Odds(1, 1), Odds(1, 2), Odds(1, 4)]);
        if let Some(knob) =
            weighted(&mut self.dice, &weights).filter(|_| self.dice.chance(Odds(3, 4)))
        {
            values[knob] = (values[knob] * factor).min(MOST_GROUPS);
            ids = 1 << axis(&self.knobs[knob]).unwrap_or(0);
            odds = self.dice.pick(&[odds, odds, Odds(0, 1)]);
        }
        let takes_divisors = self.dice.chance(Odds(1, 3));
        for (value, knob) in values.iter_mut().zip(self.knobs) {
            let is_open = takes_divisors || !knob.influence.is_divisor;
            if knob.guards(ids) && is_open && self.dice.chance(odds) {
                *value = (*value).max(1).saturating_mul(factor);
            }
        }
        if values == from.setting.values {
            let weights: Vec<_> =
                self.knobs.iter().map(|it| f64::from(u8::from(it.is_count()))).collect();
            let knob = weighted(&mut self.dice, &weights);
            knob.into_iter().for_each(|it| values[it] = values[it].max(1).saturating_mul(factor));
        }
        values
    }

    /// Asks for `factor` times the work of one limit alone, which needs no strides to go with it.
    pub fn lengthen(&mut self, from: &Trial, factor: u64) -> Vec<u64> {
        let mut values = from.setting.values.clone();
        let limits: Vec<_> =
            (0..values.len()).filter(|&it| self.knobs[it].guards(u8::MAX)).collect();
        if let Some(limit) = self.dice.pick_where(&limits, |_| true) {
            values[limit] = values[limit].max(1).saturating_mul(factor);
        }
        values
    }

    /// A value that tests more than the present one, for a knob that is bland: a factor of 1 hides a
    /// product that was dropped, and moderate data has no edges.
    pub fn sharpen(&mut self, index: usize, now: u64) -> Option<u64> {
        let knob = &self.knobs[index];
        let value = match knob.kind {
            Kind::Integers { .. } | Kind::Floats { .. } => Range::Wide as u64,
            Kind::Field { ty: ScalarType::Int { .. }, .. } if now <= knob.influence.unit => {
                knob.influence.unit * u64::from(self.dice.within(2..=7))
            }
            _ => now,
        };
        (value != now).then_some(value)
    }
}
