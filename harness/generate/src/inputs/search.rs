//! Searches for settings under which a module is defined, runs its code and stores what can be checked.
//!
//! It explores with one workgroup, where trials are cheap. A branch that was never taken names the
//! knobs to turn, and so does an instruction that was undefined. The few trials that cover the most
//! are then widened, until they store enough. All budgets count instructions, so the result
//! is the same on every machine.

use super::{
    addresses::Holder,
    knobs::{self, Kind},
    leads::Leads,
    moves::{Mover, Start, Tuning, weighted},
    slots::{MOST_BYTES, Slots},
    stock::{Setting, Stock},
    subject::{Draw, Subject},
    terrain::Terrain,
    trial::{BARREN, Bench, Ending, Trial},
};
use crate::dice::{Dice, Odds};
use assay_oracle::executed;
use std::collections::HashSet;

/// Each is tried while the search has covered less than its share of the module.
const STARTS: [(Start, Tuning, f64); 14] = [
    (Start::Flat, Tuning::Usual, 1.0),
    (Start::Least, Tuning::Usual, FAR_ENOUGH),
    (Start::Fours, Tuning::Lanes, 0.5),
    (Start::Fours, Tuning::Usual, 0.5),
    (Start::Square, Tuning::Usual, 0.5),
    (Start::Least, Tuning::Wider(2), 0.4),
    (Start::Least, Tuning::Wider(4), 0.4),
    (Start::Least, Tuning::WiderLanes(4), 0.4),
    (Start::Least, Tuning::Lanes, 0.4),
    (Start::Least, Tuning::Wider(8), 0.3),
    (Start::Least, Tuning::WiderLanes(8), 0.3),
    (Start::Tight, Tuning::Usual, 0.2),
    (Start::Ones, Tuning::Usual, 0.1),
    (Start::Zeros, Tuning::Usual, 0.1),
];
const FIRST_BYTES: u64 = 32 << 10;
const FIRST_FUEL: u64 = 3 << 20;
/// A changed setting may run this much longer than the one that it came from.
const FUEL_GROWTH: u64 = 8;
const LEAST_FUEL: u64 = 1 << 18;

/// The budgets of one start, and of the later stages.
const STARTING: u64 = 3_000_000;
const EXPLORING: u64 = 8_000_000;
const TIDYING: u64 = 1_000_000;
const WIDENING: u64 = 6_000_000;
const SHARPENING: u64 = 1_500_000;
/// A stage that has not got far gets this many times its budget.
const PERSISTENCE: u64 = 5;
/// Of the worth of the module.
const FAR_ENOUGH: f64 = 0.72;
const NEARLY_ALL: f64 = 0.985;
/// Turns in a row that gain nothing.
const PATIENCE: usize = 80;
/// The turns that may go into making one setting defined.
const MENDINGS: usize = 16;
/// Turns that cost less than this each may be several times as many.
const CHEAP_TURN: u64 = 50_000;
const CHEAP_TURNS: usize = 4;

/// A further draw must add this share of the worth of the module.
const LEAST_GAIN: f64 = 0.02;
const ENOUGH_OUTPUTS: u64 = 64;
/// What the first draw aims at, unless a trial costs more than `CHEAP`.
const AMPLE_OUTPUTS: u64 = 256;
const CHEAP: u64 = 250_000;
/// A setting replaces another only if it keeps this share of its quality and of its goals.
const KEPT: f64 = 0.9;
/// Elements past the last that was touched, where a stray store shows.
const MARGIN: u64 = 4;

/// What a search may spend and keep.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    /// The budgets are divided by this.
    pub thrift: u64,
    pub most_draws: usize,
}

pub(super) struct Found {
    /// The best first. There is always one.
    pub draws: Vec<Draw>,
    /// These are of the first.
    pub quality: f64,
    pub is_spread: bool,
    /// Whether some trial needed larger buffers than may be drawn.
    pub is_cramped: bool,
}

struct Search<'a> {
    bench: Bench<'a>,
    mover: Mover<'a>,
    terrain: &'a Terrain,
    effort: Effort,
    /// The trials that were defined.
    archive: Vec<Trial>,
    /// For each goal, the best trial that met it. Among equals, the least strange and then the cheapest.
    holders: Vec<Option<usize>>,
    tried: HashSet<Vec<u64>>,
}

pub(super) fn search(subject: &Subject, effort: Effort) -> anyhow::Result<Found> {
    let functions = executed::callable(subject.module, [subject.entry.function].into_iter());
    let (terrain, slots) =
        (Terrain::new(subject.module, &functions), Slots::new(subject, &functions)?);
    let (knobs, workgroup) = knobs::find(subject, &functions, &slots);
    let subgroups = &subject.rules.subgroups;
    let mut search = Search {
        bench: Bench::new(
            Stock::new(subject, &slots, &knobs),
            &terrain,
            Leads::new(subject.module, &functions),
        ),
        mover: Mover::new(subject.module, &knobs, subgroups.usual.unwrap_or(subgroups.max).into()),
        terrain: &terrain,
        effort,
        archive: Vec::new(),
        holders: vec![None; terrain.goals.len()],
        tried: HashSet::new(),
    };
    let furthest = search.start(workgroup)?;
    let mut trials = vec![furthest];
    if !search.archive.is_empty() {
        search.explore()?;
        trials = search.finish()?;
    }
    let (mut draws, mut bytes, mut fuel) = (Vec::new(), 0, 0);
    for trial in &trials {
        let setting = search.trimmed(trial);
        bytes += slots.bytes(&search.bench.stock.lengths(&setting));
        fuel += trial.executed;
        if draws.is_empty() || bytes <= MOST_BYTES && fuel <= subject.fuel {
            draws.push(search.bench.stock.draw(&setting));
        }
    }
    let Trial { quality, is_spread, .. } = trials[0];
    Ok(Found { draws, quality, is_spread, is_cramped: search.bench.is_cramped })
}

impl Search<'_> {
    fn budget(&self, budget: u64) -> u64 {
        budget / self.effort.thrift
    }

    fn quality(&self, goal: usize) -> f64 {
        self.holders[goal].map_or(0.0, |holder| self.archive[holder].quality)
    }

    /// The share of the module's worth that the archive covers, by the quality with which it does.
    fn progress(&self) -> f64 {
        let goals = self.terrain.goals.iter().enumerate();
        goals.map(|(index, goal)| goal.worth * self.quality(index)).sum::<f64>()
            / self.terrain.total()
    }

    fn checks_anything(&self) -> bool {
        self.archive.iter().any(|trial| trial.checked > 0)
    }

    /// `None` if these values have been tried.
    fn attempt(
        &mut self,
        from: &Trial,
        values: Vec<u64>,
        fuel: u64,
    ) -> anyhow::Result<Option<Trial>> {
        if !self.tried.insert(values.clone()) {
            return Ok(None);
        }
        let fuel = fuel.min(self.bench.stock.subject.fuel);
        self.bench.run(Setting { values, ..from.setting.clone() }, fuel).map(Some)
    }

    /// Turns knobs for as long as that gets an undefined run further.
    fn mend(
        &mut self,
        mut trial: Trial,
        before: Option<&[u64]>,
        (turns, fuel): (usize, u64),
        deadline: u64,
    ) -> anyhow::Result<Trial> {
        let first = trial.setting.values.clone();
        // What was just turned on purpose should stay so.
        let kept = |values: &[u64]| {
            let before = before?.iter().zip(&first).zip(values);
            Some(
                before
                    .map(|((&old, &new), &now)| if old == new { now } else { old })
                    .collect::<Vec<_>>(),
            )
        };
        let allowance = self.bench.spent + turns as u64 * CHEAP_TURN;
        for turn in 0..turns * CHEAP_TURNS {
            let is_mendable = match trial.ending {
                Ending::Undefined | Ending::Race => true,
                Ending::Refused => before.is_none() && !trial.culprits.is_empty(),
                Ending::Defined | Ending::OutOfFuel => false,
            };
            if !is_mendable
                || self.bench.spent > deadline
                || turn >= turns && self.bench.spent > allowance
            {
                break;
            }
            let values = self.mover.mend(&trial, kept(&trial.setting.values).as_deref());
            let Some(next) = self.attempt(&trial, values, fuel)? else { continue };
            let is_further = match next.ending {
                // It is easy to be defined by doing nothing.
                Ending::Defined => next.checked > 0 || next.executed >= trial.executed,
                Ending::Undefined | Ending::Race => next.executed > trial.executed,
                // A start has nothing better to go back to, and can be shrunk.
                Ending::OutOfFuel => before.is_none(),
                Ending::Refused => false,
            };
            if is_further {
                trial = next;
            } else {
                self.keep(next);
            }
        }
        Ok(trial)
    }

    /// Whether it is the best for some goal.
    fn keep(&mut self, trial: Trial) -> bool {
        /// Qualities this near count as equal.
        const SAME: f64 = 0.01;
        if trial.ending != Ending::Defined {
            return false;
        }
        let mut is_gain = false;
        for goal in (0..trial.met.len()).filter(|&goal| trial.met[goal]) {
            let gain = trial.quality - self.quality(goal);
            let price = |it: &Trial| (it.strangeness, it.cost);
            let is_cheaper =
                self.holders[goal].is_some_and(|it| price(&trial) < price(&self.archive[it]));
            is_gain |= gain > SAME;
            if gain > SAME || gain >= 0.0 && is_cheaper {
                self.holders[goal] = Some(usize::MAX);
            }
        }
        let index = self.archive.len();
        self.holders.iter_mut().flatten().for_each(|holder| *holder = index.min(*holder));
        self.archive.push(trial);
        is_gain
    }

    /// Tries the guesses. Gives the trial that is the best to show if none is defined.
    fn start(&mut self, workgroup: u64) -> anyhow::Result<Trial> {
        let (subject, slots) = (self.bench.stock.subject, self.bench.stock.slots);
        let is_asked = self.mover.knobs.iter().any(|knob| knob.kind == Kind::Length);
        let share = FIRST_BYTES
            .min(MOST_BYTES / 2 / slots.list.iter().map(|it| it.count).sum::<u64>().max(1));
        let length = |stride: u64| if is_asked { 1 } else { share / stride.max(1) };
        let mut lengths: Vec<_> = slots.list.iter().map(|slot| length(slot.stride)).collect();
        // Each address is a line of the case.
        for link in slots.links.iter().filter(|link| link.repeats()) {
            if let Holder::Slot(slot) = link.holder {
                lengths[slot] = 1;
            }
        }
        let mut fuel = FIRST_FUEL.min(subject.fuel);
        let mut furthest: Option<Trial> = None;
        let rank = |trial: &Trial| (trial.ending == Ending::OutOfFuel, trial.executed);
        for (start, tuning, enough) in STARTS {
            if self.progress() >= enough {
                continue;
            }
            let values = self.mover.start((start, tuning), workgroup, subject.groups);
            if !self.tried.insert(values.clone()) {
                continue;
            }
            let trial =
                self.bench.run(Setting { values, lengths: lengths.clone(), seed: 0 }, fuel)?;
            let trial = self.settle(trial, fuel)?;
            if furthest.as_ref().is_none_or(|it| rank(&trial) > rank(it)) {
                furthest = Some(trial.clone());
            }
            self.keep(trial);
        }
        let mut furthest = furthest.expect("the first start has not been tried before");
        // What the user gave may take long however the rest is set.
        while !self.checks_anything()
            && furthest.ending == Ending::OutOfFuel
            && fuel < subject.fuel / FUEL_GROWTH
        {
            fuel *= FUEL_GROWTH;
            let trial = self.bench.run(furthest.setting, fuel)?;
            furthest = self.mend(trial, None, (MENDINGS, fuel), self.bench.spent + 2 * fuel)?;
            self.keep(furthest.clone());
        }
        Ok(furthest)
    }

    /// Mends a start, and shrinks it whenever it runs too long.
    fn settle(&mut self, mut trial: Trial, fuel: u64) -> anyhow::Result<Trial> {
        const SHRINKINGS: usize = 3;
        for _ in 0..SHRINKINGS {
            trial = self.mend(
                trial,
                None,
                (2 * MENDINGS, fuel),
                self.bench.spent + self.budget(STARTING),
            )?;
            if trial.ending != Ending::OutOfFuel {
                break;
            }
            let Some(smaller) = self.attempt(&trial, self.mover.shrink(&trial), fuel)? else {
                break;
            };
            trial = smaller;
        }
        Ok(trial)
    }

    fn explore(&mut self) -> anyhow::Result<()> {
        let forks = &self.terrain.forks;
        let steerable: Vec<_> = (forks.iter())
            .map(|fork| self.mover.suspects(&fork.conditions).iter().any(|&weight| weight > 0.0))
            .collect();
        let mut turns = vec![0; forks.len()];
        let mut mendings = vec![0; self.terrain.goals.len()];
        let (began, mut idle) = (self.bench.spent, 0);
        loop {
            let progress = self.progress();
            let persistence = if progress < FAR_ENOUGH { PERSISTENCE } else { 1 };
            let deadline = began + self.budget(EXPLORING * persistence);
            if progress > NEARLY_ALL
                || idle > PATIENCE * persistence as usize
                || self.bench.spent > deadline
            {
                return Ok(());
            }
            let is_stuck = idle > PATIENCE || self.bench.spent > began + self.budget(EXPLORING);
            let behind = self.terrain.unmet_behind(|goal| self.holders[goal].is_some());
            let tired = |turns: u32| f64::from(turns + 2).powi(2);
            let is_open = |at: usize| {
                steerable[at]
                    && self.holders[forks[at].from].is_some()
                    && self.holders[forks[at].to].is_none()
            };
            let to_take = (0..forks.len())
                .map(|at| if is_open(at) { behind[forks[at].to] / tired(turns[at]) } else { 0.0 });
            let to_mend =
                self.terrain.goals.iter().enumerate().map(|(at, goal)| match self.holders[at] {
                    Some(holder) => {
                        goal.worth * (1.0 - self.quality(at))
                            / tired(*mendings.get(holder).unwrap_or(&0))
                    }
                    None => 0.0,
                });
            let weights: Vec<_> = to_take.chain(to_mend).collect();
            let Some(choice) = weighted(&mut self.mover.dice, &weights) else { return Ok(()) };
            let (parent, values) = match forks.get(choice) {
                Some(fork) => {
                    turns[choice] += 1;
                    let parent = self.parent(fork.from);
                    (parent, self.mover.steer(&self.archive[parent], &fork.conditions, is_stuck))
                }
                None => {
                    let parent = self.parent(choice - forks.len());
                    mendings.resize(mendings.len().max(self.archive.len()), 0);
                    self.holders[choice - forks.len()].into_iter().for_each(|it| mendings[it] += 1);
                    (parent, self.mover.mend(&self.archive[parent], None))
                }
            };
            let parent = self.archive[parent].clone();
            let fuel = (parent.executed * FUEL_GROWTH).max(LEAST_FUEL);
            idle += 1;
            let Some(trial) = self.attempt(&parent, values, fuel)? else { continue };
            let is_new = |goal: usize| trial.met[goal] && self.quality(goal) <= BARREN;
            let is_promising = (0..trial.met.len()).any(is_new);
            let effort = (if is_promising { MENDINGS } else { 1 }, fuel);
            let trial = self.mend(trial, Some(&parent.setting.values), effort, deadline)?;
            if self.keep(trial) {
                idle = 0;
            }
        }
    }

    /// The trial to go on from: mostly the goal's holder, and else one that covers much and met it.
    fn parent(&mut self, goal: usize) -> usize {
        let holder = self.holders[goal].unwrap_or(0);
        if self.mover.dice.chance(Odds(3, 5)) {
            return holder;
        }
        let least = self.quality(goal) * KEPT;
        let weight = |trial: &Trial| match trial.met[goal] && trial.quality >= least {
            true => {
                let price = trial.cost as f64 * f64::from(1 + trial.strangeness).powi(2);
                self.terrain.worth(&trial.met).powi(4) / price
            }
            false => 0.0,
        };
        let weights: Vec<_> = self.archive.iter().map(weight).collect();
        weighted(&mut self.mover.dice, &weights).unwrap_or(holder)
    }

    /// The few trials that cover the most, each with the goals for which it was chosen.
    fn choose(&self) -> Vec<(Trial, Vec<bool>)> {
        let mut covered = vec![0.0; self.terrain.goals.len()];
        let mut chosen = Vec::new();
        while chosen.len() < self.effort.most_draws {
            let gain = |trial: &Trial| {
                let goals = self.terrain.goals.iter().zip(&trial.met).zip(&covered);
                let gains =
                    goals.map(|((goal, &met), &old)| match met && old < trial.quality * KEPT {
                        true => goal.worth * (trial.quality - old),
                        false => 0.0,
                    });
                gains.sum::<f64>()
            };
            // Between near equals, outputs count for a draw, and its cost and strangeness against it.
            let appeal = |trial: &Trial| {
                let outputs = (trial.checked.clamp(1, AMPLE_OUTPUTS) as f64).log2();
                gain(trial) * (1.0 + 0.02 * outputs - 0.015 * (trial.cost as f64).log2())
                    / (1.0 + 0.03 * f64::from(trial.strangeness))
            };
            let useful = self.archive.iter().filter(|trial| chosen.is_empty() || trial.checked > 0);
            let Some(best) = useful.rev().max_by(|a, b| appeal(a).total_cmp(&appeal(b))) else {
                break;
            };
            if !chosen.is_empty() && gain(best) < LEAST_GAIN * self.terrain.total() {
                break;
            }
            let own: Vec<_> = best
                .met
                .iter()
                .zip(&covered)
                .map(|(&met, &old)| met && old < best.quality)
                .collect();
            covered
                .iter_mut()
                .zip(&own)
                .filter(|it| *it.1)
                .for_each(|(old, _)| *old = best.quality);
            chosen.push((best.clone(), own));
        }
        chosen
    }

    fn finish(&mut self) -> anyhow::Result<Vec<Trial>> {
        let mut chosen = self.choose();
        for (trial, goals) in &mut chosen {
            self.tidy(trial, goals)?;
        }
        let (mut trials, mut outputs) = (Vec::new(), 0);
        for (trial, goals) in &chosen {
            let (wanted, budget) = match outputs {
                _ if trials.is_empty() => (AMPLE_OUTPUTS, WIDENING),
                ..ENOUGH_OUTPUTS => (ENOUGH_OUTPUTS - outputs, WIDENING / 2),
                _ => (ENOUGH_OUTPUTS / 4, WIDENING / 16),
            };
            let trial =
                self.widen(trial.clone(), goals, wanted, self.budget(budget), trials.is_empty())?;
            outputs += trial.checked;
            trials.push(trial);
        }
        let fullest = self
            .archive
            .iter()
            .filter(|it| it.checked > outputs)
            .max_by_key(|it| it.checked.min(AMPLE_OUTPUTS));
        if outputs < ENOUGH_OUTPUTS && trials.len() < self.effort.most_draws {
            trials.extend(fullest.cloned());
        }
        if let [(first, goals), ..] = &chosen[..]
            && trials.len() < self.effort.most_draws
        {
            let from = if trials[0].cost < CHEAP { &trials[0] } else { first };
            trials.extend(self.sharpen(from.clone(), goals)?);
        }
        Ok(trials)
    }

    /// Whether `new` does what `old` was chosen for.
    fn replaces(&self, new: &Trial, old: &Trial, goals: &[bool]) -> bool {
        let kept: Vec<_> = goals.iter().zip(&new.met).map(|(&own, &met)| own && met).collect();
        new.quality >= old.quality * KEPT
            && self.terrain.worth(&kept) >= self.terrain.worth(goals) * KEPT.sqrt()
    }

    /// Takes back each change of a constant that the trial does not need. A compiler unrolls loops by
    /// these, and can take minutes over a value that no application would give.
    fn tidy(&mut self, trial: &mut Trial, goals: &[bool]) -> anyhow::Result<()> {
        let (chosen, deadline) = (trial.clone(), self.bench.spent + self.budget(TIDYING));
        let fuel = (chosen.executed * FUEL_GROWTH).max(LEAST_FUEL);
        for (index, knob) in self.mover.knobs.iter().enumerate() {
            let Some(usual) = knob.usual() else { continue };
            if trial.setting.values[index] == usual || self.bench.spent > deadline {
                continue;
            }
            let mut setting = trial.setting.clone();
            setting.values[index] = usual;
            let plain = self.bench.run(setting, fuel.min(self.bench.stock.subject.fuel))?;
            if plain.ending == Ending::Defined && self.replaces(&plain, &chosen, goals) {
                *trial = plain;
            }
        }
        Ok(())
    }

    /// Has it store `wanted` outputs, and if it is the first, from several workgroups.
    fn widen(
        &mut self,
        chosen: Trial,
        goals: &[bool],
        wanted: u64,
        budget: u64,
        is_first: bool,
    ) -> anyhow::Result<Trial> {
        let has_groups =
            self.mover.knobs.iter().any(|knob| matches!(knob.kind, Kind::Groups { .. }));
        let spreads = is_first && (has_groups || self.bench.stock.subject.groups > 1);
        let (began, mut best, mut idle) = (self.bench.spent, chosen.clone(), 0);
        // Settings that were dear while exploring may be right now.
        self.tried.clear();
        while best.checked > 0 {
            let is_short = is_first && best.checked < ENOUGH_OUTPUTS;
            let persistence = if is_short { PERSISTENCE } else { 1 };
            let deadline = began + budget * persistence;
            let is_dear = best.executed / best.checked * wanted > CHEAP;
            let wanted = if is_dear { wanted.min(ENOUGH_OUTPUTS) } else { wanted };
            let is_done = best.checked >= wanted && (best.is_spread || !spreads);
            if is_done || idle > PATIENCE / 4 * persistence as usize || self.bench.spent > deadline
            {
                break;
            }
            // A small step finds the strides cheaply, and a large one then gets there.
            let is_leap = (best.is_spread || !spreads || idle % 4 == 3) && idle % 3 != 2;
            // A dear trial leaves few turns in which to find strides.
            let is_lone = is_short && best.executed > CHEAP && idle % 2 == 0;
            let factor = if is_leap || is_lone { wanted.div_ceil(best.checked).max(2) } else { 2 };
            let fuel = (best.executed * if is_lone { 4 } else { factor * 2 }).max(LEAST_FUEL);
            let (values, turns) = match is_lone {
                true => (self.mover.lengthen(&best, factor), 1),
                false => (self.mover.widen(&best, factor), MENDINGS),
            };
            idle += 1;
            let Some(trial) = self.attempt(&best, values, fuel)? else { continue };
            let trial = self.mend(trial, Some(&best.setting.values), (turns, fuel), deadline)?;
            let rank = |it: &Trial| (it.checked.min(wanted), it.is_spread);
            if rank(&trial) > rank(&best) && self.replaces(&trial, &chosen, goals) {
                (best, idle) = (trial, 0);
            }
        }
        Ok(best)
    }

    /// The same dispatch with other data, and with as few bland values as leave it as good.
    fn sharpen(&mut self, chosen: Trial, goals: &[bool]) -> anyhow::Result<Option<Trial>> {
        let deadline = self.bench.spent + self.budget(SHARPENING);
        let fuel = (chosen.executed * 4).max(LEAST_FUEL).min(self.bench.stock.subject.fuel);
        let mut order: Vec<_> = (0..self.mover.knobs.len()).collect();
        self.mover.dice.shuffle(&mut order);
        order.sort_by_key(|&knob| self.mover.knobs[knob].is_count());
        let mut best: Option<Trial> = None;
        for knob in order {
            if chosen.checked == 0 || self.bench.spent + chosen.cost > deadline {
                break;
            }
            let mut setting =
                Setting { seed: 1, ..best.as_ref().unwrap_or(&chosen).setting.clone() };
            let Some(value) = self.mover.sharpen(knob, setting.values[knob]) else { continue };
            setting.values[knob] = value;
            let trial = self.bench.run(setting, fuel)?;
            if trial.checked * 2 > chosen.checked && self.replaces(&trial, &chosen, goals) {
                best = Some(trial);
            }
        }
        Ok(best)
    }

    /// With buffers that are little longer than the trial needed.
    fn trimmed(&self, trial: &Trial) -> Setting {
        let mut setting = trial.setting.clone();
        if trial.ending == Ending::Defined && trial.checked > 0 {
            for (length, needed) in setting.lengths.iter_mut().zip(&trial.needed) {
                *length = (needed + needed / 8 + MARGIN).min(*length);
            }
        }
        setting
    }
}
