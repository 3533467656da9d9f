//! Atomics: run in the order of the schedule, left open, or replayed from a target's record.

use super::{
    Invocation, Machine,
    access::Place,
    execute::{Pause, depending_on},
};
use crate::{
    Atomics, DoubtKind, Scalar, Stop,
    memory::{Address, Contents, Writer, little_endian},
    ordering::{
        AccessKind, AtomicShape, Class, Clock, Event, History, Reach, Refusal, Semantics, explain,
    },
    program::{Atomic, MemoryOperands, ObjectStorage},
};
use assay_ir::{Environment, Op};
use std::sync::Arc;

/// An invocation lets others run after this many atomics, so that one that spins is outwaited.
const ATOMICS_IN_A_TURN: u64 = 256;
pub(super) const WIDEST_ATOMIC: usize = 8;

impl Machine<'_> {
    pub(super) fn atomic(
        &mut self,
        invocation: &mut Invocation,
        atomic: &Arc<Atomic>,
    ) -> Result<Option<Pause>, Stop> {
        if let Some(ports) = self.program.code.ports.as_deref() {
            return self.atomic_in_draw(ports, invocation, atomic).map(|()| None);
        }
        let size = atomic.ty.bytes();
        let kind = if atomic.writes() { AccessKind::Write } else { AccessKind::Read };
        let old = match self.locate(
            invocation.registers[atomic.pointer],
            size as u64,
            size as u32,
            kind,
        )? {
            None => self.stray_atomic(invocation.registers[atomic.pointer], atomic.writes()),
            Some(place @ Place { home: ObjectStorage::Shared(space), .. }) if self.is_guided() => {
                match self.guided_atomic(invocation, atomic, space, place)? {
                    Some(old) => old,
                    None => return Ok(Some(Pause::Stalled)),
                }
            }
            Some(place @ Place { home: ObjectStorage::Shared(space), .. })
                if !matches!(self.settings.atomics, Atomics::Scheduled) =>
            {
                let record = self.record(invocation, atomic);
                if record.is_some_and(|(_, bits)| {
                    self.must_wait(invocation, atomic, space, place.offset, bits)
                }) {
                    return Ok(Some(Pause::Stalled));
                }
                if record.is_some_and(|(slot, _)| !self.used_records.insert(slot)) {
                    self.doubt(DoubtKind::RecordSlotReused, None);
                }
                self.unordered_atomic(
                    invocation,
                    atomic,
                    space,
                    place,
                    record.map(|record| record.1),
                )?
            }
            Some(place) => self.scheduled_atomic(invocation, atomic, place)?,
        };
        if let Some(to) = atomic.to {
            let old = match atomic.op {
                Op::AtomicFlagTestAndSet => {
                    depending_on(Scalar::exact((old.bits() != 0).into()), old)
                }
                _ => atomic.moved(old),
            };
            invocation.registers[to] = old.caused_by(atomic.instruction);
        }
        invocation.is_impatient = false;
        self.atomics_run += 1;
        // Events and publications keep the clocks that were joined for them.
        self.held_bytes += self.joiner.work as usize * size_of::<[u32; 2]>();
        self.pay_for_joins()?;
        invocation.atomics_run += 1;
        let yields = match self.settings.schedule {
            0 => invocation.atomics_run.is_multiple_of(ATOMICS_IN_A_TURN),
            _ => self.draw(2) == 0,
        };
        Ok(yields.then_some(Pause::Yielded))
    }

    fn scheduled_atomic(
        &mut self,
        invocation: &mut Invocation,
        atomic: &Arc<Atomic>,
        place: Place,
    ) -> Result<Scalar, Stop> {
        let old = self.contents(invocation, place.home).read(place.offset, atomic.ty.bytes());
        let event = event(invocation, atomic, Some(old.bits()));
        let new = event.applied_to(old);
        self.synchronize(invocation, &event, place, Some(new.bits()))?;
        if event.writes() {
            let writer = Writer::new(atomic.instruction, invocation.id);
            self.contents(invocation, place.home).write(place.offset, atomic.ty, new, writer);
        }
        Ok(old)
    }

    pub(super) fn unordered_atomic(
        &mut self,
        invocation: &mut Invocation,
        atomic: &Arc<Atomic>,
        space: usize,
        place: Place,
        recorded: Option<u64>,
    ) -> Result<Scalar, Stop> {
        let (offset, size) = (place.offset, atomic.ty.bytes());
        self.close_histories(space, offset, size, Some(size))?;
        self.trace_atomic(invocation, atomic, space, offset);
        let mut event = event(invocation, atomic, recorded);
        let leaves_poison = event.written().is_some_and(|value| value.is_poison());
        let written = event.written().filter(|value| value.is_exact()).map(|value| value.bits());
        event.known = self.synchronize(invocation, &event, place, written)?;
        let is_exposed = self.earlier_passes.trust_nothing
            || self.earlier_passes.exposed.contains(&(atomic.instruction, invocation.id));
        let found = &mut self.spaces[space];
        let history = found
            .histories
            .entry(offset)
            .or_insert_with(|| History::new(found.contents.read(offset, size)));
        let mut exposed = Vec::new();
        let old = history.add(event, is_exposed, &mut exposed);
        let work = std::mem::take(&mut history.work);
        self.earlier_passes.exposed.extend(exposed);
        self.depends_on_order |=
            atomic.is_used && recorded.is_none() && old.is_unbounded() && !old.is_poison();
        self.held_bytes += 3 * size_of::<Event>();
        self.spend(work / 16)?;
        if matches!(self.settings.atomics, Atomics::Observed { .. })
            && (leaves_poison || old.is_poison())
        {
            self.earlier_passes.tainted.insert((space, offset));
        }
        Ok(match recorded {
            Some(bits) if self.earlier_passes.tainted.contains(&(space, offset)) => {
                Scalar::any(bits)
            }
            Some(bits) => Scalar::exact(bits),
            None => old,
        })
    }

    /// Acquires from the write that the event read, checks for races, and releases to those who
    /// read `written`. Returns what happens before the event in its own kind of memory.
    fn synchronize(
        &mut self,
        invocation: &mut Invocation,
        event: &Event,
        place: Place,
        written: Option<u64>,
    ) -> Result<Clock, Stop> {
        let ObjectStorage::Shared(space) = place.home else { return Ok(Default::default()) };
        let (atomic, offset) = (&event.atomic, place.offset);
        let semantics = if event.writes() { atomic.semantics } else { atomic.unequal };
        let carries = self.carries_order(space, offset);
        let read = event.recorded.filter(|_| carries && atomic.reads());
        let mut publication = read
            .and_then(|read| self.spaces[space].publications.get(&(offset, read)).cloned())
            .unwrap_or_default();
        self.receive(invocation, &publication, semantics);
        self.note_atomic(invocation, atomic, place, semantics)?;
        let known = invocation.views[self.class_of(space) as usize].known.clone();
        if carries && event.writes() {
            self.send(invocation, &mut publication, semantics);
            let is_ambiguous = written.is_none_or(|bits| {
                let is_repeated =
                    self.spaces[space].publications.insert((offset, bits), publication).is_some();
                is_repeated || self.start_of(space, offset, atomic).bits() == bits
            });
            if is_ambiguous && matches!(self.settings.atomics, Atomics::Observed { .. }) {
                self.earlier_passes.vague.insert((space, offset));
            }
        }
        Ok(known)
    }

    /// Tells the race detector of an atomic.
    pub(super) fn note_atomic(
        &mut self,
        invocation: &Invocation,
        atomic: &Atomic,
        place: Place,
        semantics: Semantics,
    ) -> Result<(), Stop> {
        let ObjectStorage::Shared(space) = place.home else { return Ok(()) };
        let is_kernel = self.module.environment() == Environment::OpenCl;
        let shape = AtomicShape {
            offset: place.offset as u32,
            size: atomic.ty.bytes() as u8,
            reference: if is_kernel { 0 } else { place.object },
            reach: match self.class_of(space) {
                Class::Workgroup => semantics.reach.min(Reach::Workgroup),
                Class::Buffer | Class::Image => semantics.reach,
            },
            needs_equal_reach: is_kernel,
            team: self.team(invocation.id, Reach::Subgroup),
        };
        let kind = if atomic.writes() { AccessKind::Write } else { AccessKind::Read };
        self.note(invocation, place, atomic.ty.bytes(), kind, MemoryOperands::PLAIN, Some(shape))
    }

    /// Whether it is known which write an atomic on this location reads, and that may matter.
    fn carries_order(&self, space: usize, offset: usize) -> bool {
        self.program.code.synchronizes
            && match self.settings.atomics {
                Atomics::Open | Atomics::Sampled | Atomics::Sought { .. } => false,
                Atomics::Scheduled => true,
                Atomics::Observed { .. } => {
                    !self.earlier_passes.trust_nothing
                        && !self.earlier_passes.vague.contains(&(space, offset))
                }
            }
    }

    fn start_of(&self, space: usize, offset: usize, atomic: &Atomic) -> Scalar {
        let space = &self.spaces[space];
        space
            .histories
            .get(&offset)
            .map_or_else(|| space.contents.read(offset, atomic.ty.bytes()), |history| history.start)
    }

    fn must_wait(
        &self,
        invocation: &Invocation,
        atomic: &Atomic,
        space: usize,
        offset: usize,
        read: u64,
    ) -> bool {
        !invocation.is_impatient
            && self.carries_order(space, offset)
            && !self.spaces[space].publications.contains_key(&(offset, read))
            && !self.start_of(space, offset, atomic).admits(atomic.ty, read)
    }

    /// The space and the offset at which the atomic's block stores its result.
    pub(super) fn stored_at(
        &self,
        invocation: &Invocation,
        atomic: &Atomic,
    ) -> Option<(usize, usize)> {
        let address = Address::from_bits(invocation.registers[atomic.record?].bits());
        let object = self.object(address);
        let ObjectStorage::Shared(space) = object.home else { return None };
        Some((space, object.base + usize::try_from(address.offset).ok()?))
    }

    /// Where the target recorded this atomic's result, and what it put there.
    fn record(&self, invocation: &Invocation, atomic: &Atomic) -> Option<((usize, usize), u64)> {
        let Atomics::Observed { buffers, records } = self.settings.atomics else { return None };
        let (buffer, offset) = self.stored_at(invocation, atomic)?;
        let bytes = buffers.get(buffer)?.get(offset..offset + atomic.ty.bytes())?;
        records
            .iter()
            .any(|record| record.contains(buffer, offset))
            .then(|| ((buffer, offset), little_endian(bytes)))
    }

    /// The offsets of the histories that overlap some bytes.
    fn histories_in(&self, space: usize, offset: usize, size: usize) -> Vec<(usize, usize)> {
        let near = self.spaces[space]
            .histories
            .range(offset.saturating_sub(WIDEST_ATOMIC - 1)..offset + size);
        let sized = near.map(|(&start, history)| (start, history.events[0].atomic.ty.bytes()));
        sized.filter(|(start, size)| start + size > offset).collect()
    }

    /// Puts into memory what the atomics on some bytes may have left, for a plain read.
    pub(super) fn publish_outcomes(
        &mut self,
        space: usize,
        offset: usize,
        size: usize,
    ) -> Result<(), Stop> {
        for (start, _) in self.histories_in(space, offset, size) {
            let found = &mut self.spaces[space];
            if let Some(history) =
                found.histories.get_mut(&start).filter(|history| history.is_stale)
            {
                history.is_stale = false;
                let value = history.outcome();
                leave(&mut found.contents, start, history, value);
                let work = std::mem::take(&mut history.work);
                self.spend(work / 16)?;
            }
        }
        Ok(())
    }

    /// Ends the histories on some bytes, but for one of an atomic of size `kept` at `offset`.
    pub(super) fn close_histories(
        &mut self,
        space: usize,
        offset: usize,
        size: usize,
        kept: Option<usize>,
    ) -> Result<(), Stop> {
        for (start, size) in self.histories_in(space, offset, size) {
            if (start, Some(size)) != (offset, kept)
                && let Some(history) = self.spaces[space].histories.remove(&start)
            {
                self.trace_history(space, start, &history, false);
                self.close(space, start, history, None)?;
            }
        }
        Ok(())
    }

    pub(super) fn close_space(&mut self, space: usize) -> Result<(), Stop> {
        for (offset, history) in std::mem::take(&mut self.spaces[space].histories) {
            let end = match self.settings.atomics {
                Atomics::Observed { buffers, .. }
                    if space < self.program.objects.buffer_count() =>
                {
                    let size = history.events[0].atomic.ty.bytes();
                    buffers
                        .get(space)
                        .and_then(|bytes| bytes.get(offset..offset + size))
                        .map(little_endian)
                }
                _ => None,
            };
            self.trace_history(space, offset, &history, true);
            self.close(space, offset, history, end)?;
        }
        Ok(())
    }

    /// `end` is what the target left in the location, if nothing has written it since.
    fn close(
        &mut self,
        space: usize,
        offset: usize,
        mut history: History,
        end: Option<u64>,
    ) -> Result<(), Stop> {
        self.held_bytes -= history.events.len() * 3 * size_of::<Event>();
        let mut value = history.outcome();
        if self.doubt.is_none() && history.recorded_part().is_some() {
            match explain(&history, end, &mut self.search_budget) {
                Ok(()) if self.earlier_passes.tainted.contains(&(space, offset)) => {
                    value = value.unbounded_like(value.bits())
                }
                Ok(()) => value = end.filter(|_| !value.is_poison()).map_or(value, Scalar::exact),
                Err(Refusal::OutOfBudget) => {
                    let (here, first) = (self.here, &history.events[0]);
                    self.here = (first.atomic.instruction, first.invocation);
                    self.doubt(DoubtKind::SearchBudget, None);
                    self.here = here;
                }
                Err(Refusal::Illegal(mut record)) => {
                    let memory = match space < self.program.objects.buffer_count() {
                        true => format!("buffer {space}"),
                        false => "a variable".into(),
                    };
                    record.explanation =
                        format!("at byte {offset} of {memory}, {}", record.explanation);
                    return Err(record.into());
                }
            }
        }
        leave(&mut self.spaces[space].contents, offset, &history, value);
        Ok(())
    }
}

fn event(invocation: &Invocation, atomic: &Arc<Atomic>, recorded: Option<u64>) -> Event {
    Event {
        atomic: atomic.clone(),
        invocation: invocation.id,
        epoch: invocation.epoch,
        known: Default::default(),
        operand: invocation.registers[atomic.operand],
        comparator: invocation.registers[atomic.comparator],
        recorded,
    }
}

fn leave(contents: &mut Contents, offset: usize, history: &History, value: Scalar) {
    if let Some(last) = history.last_write() {
        let writer = Writer::new(last.atomic.instruction, last.invocation);
        let value = as_stored(Some(last.atomic.op), value, writer);
        contents.write(offset, last.atomic.ty, value, writer);
    }
}

/// How a flag is stored is the target's choice.
pub(super) fn as_stored(op: Option<Op>, value: Scalar, writer: Writer) -> Scalar {
    match op {
        Some(Op::AtomicFlagTestAndSet | Op::AtomicFlagClear) => {
            value.unbounded_like(value.bits()).caused_by(writer.instruction)
        }
        _ => value,
    }
}
