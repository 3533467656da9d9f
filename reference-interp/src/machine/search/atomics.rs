//! An atomic in a run that the search guides: it stops until it is told which write to read.

use super::location::{Location, Log, Observer};
use crate::{
    Gap, Scalar, Stop,
    machine::{
        Invocation, Machine,
        access::Place,
        atomics::{WIDEST_ATOMIC, as_stored},
    },
    memory::Writer,
    ordering::{Class, Reach, Semantics},
    program::Atomic,
};
use assay_ir::Op;
use std::sync::Arc;

/// What an atomic does to the value that it finds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Habit {
    Keeps,
    Changes,
    Either,
}

/// An atomic that has read a location.
#[derive(Clone, Copy)]
pub struct Reading {
    pub location: Location,
    epoch: u32,
    acquires: bool,
}

impl Habit {
    pub fn of(atomic: &Atomic, invocation: &Invocation) -> Self {
        use Op::*;
        let operand = invocation.registers[atomic.operand];
        match (atomic.op, operand.is_exact().then(|| operand.bits())) {
            (AtomicLoad, _)
            | (AtomicIAdd | AtomicISub | AtomicXor | AtomicOr | AtomicUMax, Some(0)) => Self::Keeps,
            (AtomicIAdd | AtomicISub | AtomicXor | AtomicIIncrement | AtomicIDecrement, _) => {
                Self::Changes
            }
            _ => Self::Either,
        }
    }
}

/// What the atomic leaves in place of `old`. One that leaves the same value counts as a load, since
/// no reader can tell that it was there.
pub fn replacement(atomic: &Atomic, invocation: &Invocation, old: Scalar) -> Option<Scalar> {
    let registers = &invocation.registers;
    let new = atomic.update(old, registers[atomic.operand], registers[atomic.comparator]);
    let is_kept = new.is_exact() && old.is_exact() && new.bits() == old.bits();
    (!is_kept && Habit::of(atomic, invocation) != Habit::Keeps).then_some(new)
}

impl Invocation<'_> {
    pub(super) fn observer(&self, class: Class) -> Observer<'_> {
        let known = &self.views[class as usize].known;
        Observer { invocation: self.id, epoch: self.epoch, known }
    }
}

impl Machine<'_> {
    pub(super) fn location(&self, invocation: u32, space: usize, offset: usize) -> Location {
        let is_its_own = self.class_of(space) == Class::Workgroup;
        let group = if is_its_own { self.program.grid.group_of(invocation) } else { 0 };
        Location { space, group, offset }
    }

    /// What the atomic returns, or `None` if it has to be told first.
    pub(in crate::machine) fn guided_atomic(
        &mut self,
        invocation: &mut Invocation,
        atomic: &Arc<Atomic>,
        space: usize,
        place: Place,
    ) -> Result<Option<Scalar>, Stop> {
        let (location, size) =
            (self.location(invocation.id, space, place.offset), atomic.ty.bytes());
        if atomic.writes() {
            invocation.track.overwrite(location, size);
        }
        if self.is_probing() {
            return self.probed_atomic(invocation, atomic, location);
        }
        let search = &mut self.earlier_passes.search;
        if atomic.is_used && search.watched.insert(location) {
            search.pass.is_outdated |= search.left_open.contains(&location);
        }
        if !search.watched.contains(&location) {
            search.left_open.insert(location);
            invocation.track.states.clear();
            self.forget_logs(location, size, None);
            return self.unordered_atomic(invocation, atomic, space, place, None).map(Some);
        }
        self.close_histories(space, place.offset, size, None)?;
        self.forget_logs(location, size, Some(size));
        let (pass, contents) = (&mut self.earlier_passes.search.pass, &self.spaces[space].contents);
        let start = || Log::new(atomic.ty, contents.read(place.offset, size));
        let mut log = pass.logs.remove(&location).unwrap_or_else(start);
        let (read, mut old) = (pass.chosen.take(), None);
        if atomic.reads() && read.is_none() {
            pass.asked = Some(location);
        } else {
            old = Some(self.perform(invocation, atomic, place, (location, &mut log), read)?);
        }
        let work = std::mem::take(&mut log.work);
        self.earlier_passes.search.pass.logs.insert(location, log);
        self.spend(super::STEPS_OF_AN_ATOMIC + work / 2)?;
        Ok(old)
    }

    fn perform(
        &mut self,
        invocation: &mut Invocation,
        atomic: &Atomic,
        place: Place,
        (location, log): (Location, &mut Log),
        read: Option<usize>,
    ) -> Result<Scalar, Stop> {
        let class = self.class_of(location.space);
        let old = read.map_or(Scalar::POISON, |write| log.writes[write].value);
        let new = replacement(atomic, invocation, old);
        let has_failed =
            atomic.compares() && old.bits() != invocation.registers[atomic.comparator].bits();
        let semantics = if has_failed { atomic.unequal } else { atomic.semantics };
        let mut publication = Default::default();
        if let Some(write) = read {
            publication = log.writes[write].publication.clone();
            let pending = invocation.views[Class::Buffer as usize].pending.clone();
            self.receive(invocation, &publication, semantics);
            invocation.track.owes_a_wide_acquire |= class == Class::Buffer
                && self.program.grid.group_count > 1
                && !pending.is(&invocation.views[Class::Buffer as usize].pending);
            log.observe(invocation.observer(class), write);
        }
        self.note_atomic(invocation, atomic, place, semantics)?;
        if let Some(new) = new {
            self.note_precedence(invocation, location, semantics)?;
            invocation.track.states.clear();
            let (epoch, known) = (invocation.epoch, invocation.views[class as usize].known.clone());
            if self.program.code.synchronizes {
                self.send(invocation, &mut publication, semantics);
            }
            let observer = Observer { invocation: invocation.id, epoch, known: &known };
            log.add(observer, read, new, publication);
            log.last_writer = Some(Writer::new(atomic.instruction, invocation.id));
        }
        let readings = &mut invocation.track.readings;
        if read.is_some() {
            log.work += readings.len() as u64;
            readings.retain(|earlier| earlier.location != location);
            readings.push(Reading {
                location,
                epoch: invocation.epoch,
                acquires: semantics.acquires,
            });
        }
        if let Some(writer) = log.last_writer {
            let value = as_stored(self.module[writer.instruction].op(), log.outcome(), writer);
            self.spaces[location.space].contents.write(location.offset, log.ty, value, writer);
        }
        Ok(old)
    }

    fn note_precedence(
        &mut self,
        invocation: &Invocation,
        written: Location,
        semantics: Semantics,
    ) -> Result<(), Stop> {
        let released = &invocation.views[self.class_of(written.space) as usize].released;
        let search = &mut self.earlier_passes.search;
        for reading in &invocation.track.readings {
            let is_fenced = released.as_ref().is_some_and(|fence| fence.epoch >= reading.epoch);
            let is_ordered = is_fenced || reading.acquires && semantics.releases;
            search.precedence.add(reading.location, written, !is_ordered);
        }
        let shared = search.pass.shared_readings.get(&self.program.grid.group_of(invocation.id));
        for &read in shared.into_iter().flatten() {
            search.precedence.add(read, written, false);
        }
        let work = invocation.track.readings.len() + shared.map_or(0, |reads| reads.len());
        self.spend(work as u64)
    }

    /// Ends the logs on some bytes, but for one of an atomic of size `kept` at the location.
    pub(super) fn forget_logs(&mut self, at: Location, size: usize, kept: Option<usize>) {
        let logs = &mut self.earlier_passes.search.pass.logs;
        let first = Location { offset: at.offset.saturating_sub(WIDEST_ATOMIC - 1), ..at };
        let near = logs.range(first..Location { offset: at.offset + size, ..at });
        let ended = near.filter(|&(start, log)| {
            start.offset + log.ty.bytes() > at.offset
                && (*start, Some(log.ty.bytes())) != (at, kept)
        });
        for start in Vec::from_iter(ended.map(|(start, _)| *start)) {
            logs.remove(&start);
        }
    }

    /// The clocks let any fence acquire what another workgroup released, which forbids too much.
    pub(in crate::machine) fn note_acquire(
        &mut self,
        invocation: &mut Invocation,
        semantics: Semantics,
    ) {
        if semantics.acquires
            && semantics.classes[Class::Buffer as usize]
            && std::mem::take(&mut invocation.track.owes_a_wide_acquire)
            && semantics.reach < Reach::Device
        {
            self.earlier_passes.search.gap = Some(Gap::NarrowAcquire);
        }
    }
}
