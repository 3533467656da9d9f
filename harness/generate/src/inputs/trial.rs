//! Tries one setting in the interpreter, and measures what it would test.

use super::{
    fill::Range,
    knobs::{Kind, Knob},
    leads::Leads,
    slots::MOST_BYTES,
    stock::{Setting, Stock},
    subject::{Draw, rehearse},
    terrain::Terrain,
};
use assay_ir::{Length, ScalarType, Type, ValueId};
use assay_oracle::{
    interruption::{Interrupted, is_interrupted},
    judge::{Flow, is_padding},
};
use assay_reference::{Activity, Completion, Memory, Stop, Tightness};
use std::collections::{BTreeMap, BTreeSet};

/// What a trial costs beside its instructions, in instructions.
const COST_OF_A_VALUE: u64 = 8;
const COST_OF_AN_INVOCATION: u64 = 8;
const COST_OF_AN_OUTPUT: u64 = 4;
const BYTES_FOR_AN_INSTRUCTION: u64 = 64;
/// How often buffers grow for one setting, and by how much more than they must.
const GROWTHS: usize = 6;
const HEADROOM: u64 = 4;
/// So many different results show that the outputs depend on the data.
const VARIED_RESULTS: usize = 5;
/// The worth of outputs that hold so many values other than zero, which is what a program stores
/// when its loop never runs.
const VARIETY: [f64; VARIED_RESULTS] = [0.6, 0.85, 0.9, 0.95, 1.0];
/// The quality of a trial that is defined and checks nothing.
pub(super) const BARREN: f64 = 0.05;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Ending {
    Defined,
    Undefined,
    Race,
    OutOfFuel,
    /// The interpreter or the device does not take it.
    Refused,
}

#[derive(Clone)]
pub(super) struct Trial {
    pub setting: Setting,
    pub ending: Ending,
    /// The instructions that made it undefined, or left an output unchecked.
    pub culprits: Vec<ValueId>,
    /// By the goals of the terrain.
    pub met: Vec<bool>,
    pub executed: u64,
    pub cost: u64,
    pub checked: u64,
    /// Whether more than one workgroup stored.
    pub is_spread: bool,
    /// From 0 for a run that is not defined, to 1 for one whose outputs vary and are all checked.
    pub quality: f64,
    /// How far its specialization constants are from their usual values, in doublings.
    pub strangeness: u32,
    /// The invocations in a workgroup.
    pub workgroup: u64,
    /// For each slot, the elements that it needed.
    pub needed: Vec<u64>,
}

pub(super) struct Bench<'a> {
    pub stock: Stock<'a>,
    pub terrain: &'a Terrain,
    leads: Leads<'a>,
    /// The cost of all trials so far.
    pub spent: u64,
    /// Whether some trial needed larger buffers than may be drawn.
    pub is_cramped: bool,
    /// The invocations and the bytes of a workgroup in the first trial. If the device lacks them,
    /// that is for the verdict to say.
    first_size: Option<[u64; 2]>,
}

impl<'a> Bench<'a> {
    pub fn new(stock: Stock<'a>, terrain: &'a Terrain, leads: Leads<'a>) -> Self {
        Self { stock, terrain, leads, spent: 0, is_cramped: false, first_size: None }
    }

    /// Buffers grow to what the run reaches for, as far as they may.
    pub fn run(&mut self, setting: Setting, fuel: u64) -> anyhow::Result<Trial> {
        let mut trial = self.run_once(setting, fuel)?;
        for _ in 0..GROWTHS {
            let Some(lengths) = self.grown(&trial) else { break };
            trial = self.run_once(Setting { lengths, ..trial.setting }, fuel)?;
        }
        self.is_cramped |= self.stock.slots.bytes(&trial.needed) > MOST_BYTES / 2;
        Ok(trial)
    }

    fn grown(&self, trial: &Trial) -> Option<Vec<u64>> {
        let (slots, lengths) = (self.stock.slots, self.stock.lengths(&trial.setting));
        let short = (0..lengths.len())
            .find(|&slot| slots.list[slot].stride > 0 && trial.needed[slot] > lengths[slot])?;
        // The other buffers are likely to be indexed alike.
        let grow = |(headroom, all): (u64, bool)| {
            let wanted = trial.needed[short].saturating_mul(headroom);
            let is_alike = |slot: usize| all && slots.list[slot].stride <= slots.list[short].stride;
            let length = |slot: usize| match slot == short || is_alike(slot) {
                true => lengths[slot].max(wanted),
                false => lengths[slot],
            };
            (0..lengths.len()).map(length).collect::<Vec<_>>()
        };
        let tight = |slot: usize| {
            trial.needed[slot].saturating_add(trial.needed[slot] / 4).max(lengths[slot])
        };
        [(HEADROOM, true), (HEADROOM, false)]
            .map(grow)
            .into_iter()
            .chain([(0..lengths.len()).map(tight).collect()])
            .find(|lengths| slots.bytes(lengths) <= MOST_BYTES)
    }

    fn run_once(&mut self, setting: Setting, fuel: u64) -> anyhow::Result<Trial> {
        let (subject, slots) = (self.stock.subject, self.stock.slots);
        let mut trial = Trial {
            ending: Ending::Refused,
            culprits: Vec::new(),
            met: vec![false; self.terrain.goals.len()],
            executed: 0,
            cost: subject.module.values.len() as u64 * COST_OF_A_VALUE,
            checked: 0,
            is_spread: false,
            quality: 0.0,
            strangeness: self.strangeness(&setting),
            workgroup: 1,
            needed: vec![0; slots.list.len()],
            setting,
        };
        if slots.bytes(&self.stock.lengths(&trial.setting)) <= MOST_BYTES {
            let Draw { run, buffers } = self.stock.draw(&trial.setting);
            let buffers: Vec<_> = buffers.into_iter().map(|buffer| buffer.bytes).collect();
            trial.cost +=
                buffers.iter().map(Vec::len).sum::<usize>() as u64 / BYTES_FOR_AN_INSTRUCTION;
            let (ending, memory) = rehearse(subject.module, &run, buffers, subject.rules, fuel);
            self.measure(&mut trial, memory.activity());
            let groups = run.groups().map(u64::from).into_iter().fold(1, u64::saturating_mul);
            trial.cost +=
                trial.executed.min(groups.saturating_mul(trial.workgroup)) * COST_OF_AN_INVOCATION;
            match ending {
                Err(Stop::Interrupted) => return Err(Interrupted.into()),
                _ if is_interrupted() => return Err(Interrupted.into()),
                _ if !self.fits(memory.activity()) => {}
                Ok(completion) => self.assess(&mut trial, &completion, &memory),
                Err(Stop::Undefined(found)) => {
                    trial.ending = if found.is_race { Ending::Race } else { Ending::Undefined };
                    let sites = [&found.site].into_iter().chain(&found.other);
                    trial.culprits.extend(sites.filter_map(|site| site.instruction));
                    let short = found.site.instruction.filter(|_| !found.is_race);
                    trial.culprits.extend(short.into_iter().flat_map(|it| self.leads.lengths(it)));
                }
                Err(Stop::OutOfFuel(_)) => trial.ending = Ending::OutOfFuel,
                // Constants may have made an array empty, or vast.
                Err(_) => trial.culprits.extend(subject.module.types.iter().filter_map(
                    |(_, ty)| match *ty {
                        Type::Array { length: Length::Specialized(length), .. } => Some(length),
                        _ => None,
                    },
                )),
            }
        }
        self.spent += trial.cost;
        Ok(trial)
    }

    fn strangeness(&self, setting: &Setting) -> u32 {
        let doublings = |(knob, &value): (&Knob, &u64)| {
            let usual = knob.usual().filter(|&usual| usual != value)?;
            Some(match knob.kind {
                Kind::Constant { ty: ScalarType::Int { .. }, .. } if usual > 0 && value > 0 => {
                    usual.ilog2().abs_diff(value.ilog2()).max(1)
                }
                _ => 1,
            })
        };
        self.stock.knobs.iter().zip(&setting.values).filter_map(doublings).sum()
    }

    fn measure(&self, trial: &mut Trial, activity: &Activity) {
        trial.met = self.terrain.met(&activity.entries);
        trial.executed = activity.executed;
        trial.cost += activity.executed;
        trial.workgroup = activity.workgroup_size.map(u64::from).iter().product::<u64>().max(1);
        let extents = activity.extents.iter().skip(self.stock.subject.given.len());
        for (slot, &extent) in self.stock.owners().zip(extents) {
            let needed = self.stock.slots.list[slot].length_for(extent);
            trial.needed[slot] = trial.needed[slot].max(needed);
        }
    }

    /// Whether the device has such a workgroup. A driver need not refuse one that it lacks.
    fn fits(&mut self, activity: &Activity) -> bool {
        let limits = &self.stock.subject.rules.limits;
        let sides = activity.workgroup_size;
        let size = [sides.map(u64::from).iter().product(), activity.workgroup_bytes];
        let first = *self.first_size.get_or_insert(size);
        size[0] <= first[0].max(limits.workgroup_invocations.into())
            && size[1] <= first[1].max(limits.workgroup_memory_bytes.into())
            && (size[0] <= first[0]
                || sides.iter().zip(limits.workgroup_size).all(|(&n, most)| n <= most))
    }

    fn assess(&self, trial: &mut Trial, completion: &Completion, memory: &Memory) {
        (trial.ending, trial.quality) = (Ending::Defined, BARREN);
        if let Some(doubt) = &completion.doubt {
            let sites =
                [&doubt.site].into_iter().chain(doubt.cause.iter().map(|cause| &cause.site));
            trial.culprits.extend(sites.filter_map(|site| site.instruction));
            let causes = doubt.cause.iter().filter_map(|cause| cause.site.instruction);
            trial.culprits.extend(causes.flat_map(|cause| self.leads.writers(cause)));
            // Whatever a doubt hides may be undefined.
            trial.quality /= 2.0;
            return;
        }
        let flow = Flow::new(self.stock.subject.module, completion);
        let (mut total, mut results, mut first_group) = (0, BTreeSet::new(), None);
        let mut checked = BTreeMap::new();
        for output in memory.outputs().filter(|output| !is_padding(output)) {
            total += 1;
            if output.value.tightness(output.ty) != Tightness::Unchecked {
                *checked.entry(output.writer).or_insert(0) += 1;
                let group =
                    [0, 1, 2].map(|axis| output.invocation[axis] / completion.workgroup_size[axis]);
                trial.is_spread |= *first_group.get_or_insert(group) != group;
                if results.len() + 1 < VARIED_RESULTS && output.value.bits() != 0 {
                    results.insert(output.value.bits());
                }
            } else if trial.culprits.is_empty() {
                let cause = output.value.cause().unwrap_or(output.writer);
                trial.culprits.extend(self.leads.writers(cause).chain([cause]));
            }
        }
        trial.cost += total * COST_OF_AN_OUTPUT;
        let all: u64 = checked.values().sum();
        // As in a verdict, plain copies count only where there is nothing else.
        let computed = checked.iter().filter(|(store, _)| !flow.copies_an_input(**store));
        trial.checked = Some(computed.map(|it| it.1).sum()).filter(|&sum| sum > 0).unwrap_or(all);
        if all > 0 {
            let worth = (0.3 + 0.7 * all as f64 / total as f64) * VARIETY[results.len()];
            trial.quality = BARREN + (1.0 - BARREN) * worth * self.worth_of_data(&trial.setting);
        }
    }

    fn worth_of_data(&self, setting: &Setting) -> f64 {
        let knobs = self.stock.knobs.iter().zip(&setting.values);
        let data = knobs
            .filter(|(knob, _)| matches!(knob.kind, Kind::Integers { .. } | Kind::Floats { .. }));
        data.map(|(_, &value)| Range::numbered(value).worth()).product()
    }
}
