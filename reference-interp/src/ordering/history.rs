//! The atomics on one location since its last plain write, and the values that they may leave.
//!
//! They fall into phases: all of one phase happens before all of the next. Within a phase any
//! order is possible, so its outcome is one value only if its writes commute or were recorded.

use super::Clock;
use crate::{Scalar, program::Atomic};
use assay_ir::{Op, ValueId, spirv::GroupOperation};
use std::{collections::HashMap, sync::Arc};

pub struct Event {
    pub atomic: Arc<Atomic>,
    pub invocation: u32,
    pub epoch: u32,
    pub known: Clock,
    pub operand: Scalar,
    pub comparator: Scalar,
    /// What the target says that it returned.
    pub recorded: Option<u64>,
}

pub struct History {
    pub start: Scalar,
    pub events: Vec<Event>,
    phases: Vec<Phase>,
    /// The value if the events ran in the order in which they were added.
    serial: Scalar,
    /// Whether memory lacks the outcome.
    pub is_stale: bool,
    /// The events that it has looked at since this was last reset.
    pub work: u64,
}

struct Phase {
    first: usize,
    start: Scalar,
    writes: usize,
    /// Reads that were given the value at the start, since no write was known to contend.
    trusting: Vec<(ValueId, u32)>,
    /// A clock that is known to cover the whole phase.
    covered_by: Clock,
}

impl Event {
    fn happens_before(&self, later: &Self) -> bool {
        self.invocation == later.invocation || later.known.covers(self.invocation, self.epoch)
    }

    pub fn writes(&self) -> bool {
        let fails = |old| {
            self.atomic.compares() && self.comparator.is_exact() && old != self.comparator.bits()
        };
        self.atomic.writes() && !self.recorded.is_some_and(fails)
    }

    pub fn applied_to(&self, old: Scalar) -> Scalar {
        self.atomic.update(old, self.operand, self.comparator)
    }

    /// What it leaves, if that does not depend on the order.
    pub fn written(&self) -> Option<Scalar> {
        match self.recorded {
            Some(old) => Some(self.applied_to(self.atomic.moved(Scalar::exact(old)))),
            None => self.atomic.overwrites().then(|| self.applied_to(Scalar::POISON)),
        }
    }

    /// Writes with equal kinds commute.
    fn kind(&self) -> Option<Op> {
        use Op::*;
        match self.atomic.op {
            AtomicISub | AtomicIIncrement | AtomicIDecrement => Some(AtomicIAdd),
            op => self.atomic.combiner.is_some().then_some(op),
        }
    }
}

impl History {
    pub fn new(start: Scalar) -> Self {
        Self {
            start,
            events: Vec::new(),
            phases: Vec::new(),
            serial: start,
            is_stale: false,
            work: 0,
        }
    }

    /// Adds an event, and returns what it may read. Earlier reads that turn out to have been
    /// given too little are added to `exposed`.
    pub fn add(
        &mut self,
        event: Event,
        is_exposed: bool,
        exposed: &mut Vec<(ValueId, u32)>,
    ) -> Scalar {
        let ordered = self.phases_before(&event);
        if ordered == self.phases.len() {
            self.serial = self.outcome();
            let (first, start) = (self.events.len(), self.serial);
            self.phases.push(Phase {
                first,
                start,
                writes: 0,
                trusting: Vec::new(),
                covered_by: Clock::default(),
            });
        }
        let later = self.phases.split_off(ordered + 1);
        let phase = &mut self.phases[ordered];
        for merged in later {
            phase.writes += merged.writes;
            phase.trusting.extend(merged.trusting);
        }
        let is_contended = is_exposed || phase.writes > 0;
        phase.writes += usize::from(event.writes());
        phase.covered_by = Clock::default();
        if phase.writes > 0 {
            exposed.append(&mut phase.trusting);
        }
        if !is_contended && event.atomic.is_used && event.recorded.is_none() {
            phase.trusting.push((event.atomic.instruction, event.invocation));
        }
        let old = self.serial;
        self.serial = event.applied_to(old);
        self.is_stale |= event.atomic.writes();
        self.events.push(event);
        if is_contended { any_like(old) } else { old }
    }

    /// What the location may hold after all the events.
    pub fn outcome(&mut self) -> Scalar {
        let Some(phase) = self.phases.last().filter(|phase| phase.writes > 1) else {
            return self.serial;
        };
        self.work += (self.events.len() - phase.first) as u64;
        let writes: Vec<_> =
            self.events[phase.first..].iter().filter(|event| event.writes()).collect();
        let (first, kind) = (&writes[0].atomic, writes[0].kind());
        let commute = kind.is_some() && writes.iter().all(|event| event.kind() == kind);
        match &first.combiner {
            Some(combiner) if commute && first.op == Op::AtomicFAddEXT => {
                let terms: Vec<_> = std::iter::once(phase.start)
                    .chain(writes.iter().map(|event| event.operand))
                    .collect();
                let mut sums = vec![Scalar::POISON; terms.len()];
                combiner.scan(GroupOperation::Reduce, &terms, &mut sums);
                sums[0]
            }
            _ if commute => self.serial,
            _ => last_written(phase.start, &writes)
                .unwrap_or_else(|| any_like(self.serial).caused_by(first.instruction)),
        }
    }

    /// The events from the first phase with a recorded one, and the value before them.
    pub fn recorded_part(&self) -> Option<(Scalar, &[Event])> {
        let first = self.events.iter().position(|event| event.recorded.is_some())?;
        let phase = self.phases.iter().rfind(|phase| phase.first <= first)?;
        Some((phase.start, &self.events[phase.first..]))
    }

    pub fn phase_of(&self, event: usize) -> usize {
        self.phases.partition_point(|phase| phase.first <= event) - 1
    }

    pub fn last_write(&self) -> Option<&Event> {
        self.events.iter().rfind(|event| event.atomic.writes())
    }

    /// How many of the phases happen wholly before the event.
    fn phases_before(&mut self, event: &Event) -> usize {
        let mut end = self.events.len();
        for (index, phase) in self.phases.iter_mut().enumerate().rev() {
            let events = &self.events[phase.first..end];
            if !event.known.is_empty() && phase.covered_by.is(&event.known) {
                return index + 1;
            }
            let unordered = events.iter().rev().position(|earlier| !earlier.happens_before(event));
            self.work += unordered.unwrap_or(events.len()) as u64;
            if unordered.is_none() {
                if events
                    .iter()
                    .all(|earlier| event.known.covers(earlier.invocation, earlier.epoch))
                {
                    phase.covered_by = event.known.clone();
                }
                return index + 1;
            }
            end = phase.first;
        }
        0
    }
}

fn any_like(value: Scalar) -> Scalar {
    if value.is_poison() { value } else { Scalar::any(value.bits()) }
}

/// If each write leaves a known value: those values, but for the ones that a later write replaced.
fn last_written(start: Scalar, writes: &[&Event]) -> Option<Scalar> {
    let sources = || writes.iter().map(|event| event.operand).chain([start]);
    let computing = writes.iter().find(|event| !event.atomic.overwrites());
    // A zero in the record may stand for a subnormal that stays in memory.
    if computing.is_some_and(|event| sources().any(|value| event.atomic.may_flush(value))) {
        return None;
    }
    let written: Vec<Scalar> = writes.iter().map(|event| event.written()).collect::<Option<_>>()?;
    let mut replaced: HashMap<u64, usize> = HashMap::new();
    if start.is_exact() && written.iter().all(|value| value.is_exact()) {
        let mut read: Vec<u64> = writes.iter().filter_map(|event| event.recorded).collect();
        if let Some(first) = read.iter().position(|&bits| bits == start.bits()) {
            read.swap_remove(first);
        }
        read.into_iter().for_each(|bits| *replaced.entry(bits).or_default() += 1);
    }
    let survives = |value: &Scalar| match replaced.get_mut(&value.bits()) {
        Some(count) if *count > 0 => {
            *count -= 1;
            false
        }
        _ => true,
    };
    written
        .into_iter()
        .rev()
        .filter(survives)
        .reduce(|last, other| last.join(other, writes[0].atomic.ty))
}
