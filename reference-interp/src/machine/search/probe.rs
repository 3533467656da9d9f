//! Telling early that a run will not give the target's results: from the stores of a real run, and
//! from a probe, which runs a copy of an invocation ahead without letting it change anything.

use super::{
    Manner,
    atomics::{Habit, Reading, replacement},
    location::Location,
    outlook::Audience,
};
use crate::{
    Atomics, Scalar, Stop, Tightness,
    machine::{Invocation, Machine, execute::Pause},
    memory::{Writer, little_endian},
    mix::mix,
    program::Atomic,
};
use assay_ir::ScalarType;
use std::ops::Range;

/// Of one invocation. To forget the others only makes the search longer.
const MOST_MISFITS: usize = 8;
const MOST_PROBED_WRITES: usize = 64;

/// What the search keeps about an invocation.
#[derive(Clone, Default)]
pub struct Track {
    /// Its stores that differ from the target's results, and that it has not overwritten.
    misfits: Vec<Misfit>,
    /// Fingerprints of its states at the atomics since it last did anything that others can see.
    pub(super) states: Vec<u64>,
    pub(super) readings: Vec<Reading>,
    /// The atomics that it has waited at: ever, and since it last met others.
    pub(super) asked: u32,
    pub(super) asked_alone: u32,
    /// It has read a write that released something, and has not acquired that.
    pub(super) owes_a_wide_acquire: bool,
}

/// A place where a run leaves something else than the target did.
#[derive(Clone, Copy)]
pub struct Misfit {
    pub buffer: usize,
    pub offset: usize,
    pub ty: ScalarType,
    pub value: Scalar,
    /// `None` if the run leaves it as it was.
    pub writer: Option<Writer>,
    pub epoch: u32,
}

#[derive(Default)]
pub struct Probe {
    /// What the atomic that the probe starts at returns.
    answer: Option<Scalar>,
    /// The bytes that it would have written, by space.
    written: Vec<(usize, Range<usize>)>,
}

impl Misfit {
    /// `None` if the target's bytes there are among those allowed.
    pub fn unless_allowed(self, results: &[Vec<u8>]) -> Option<Self> {
        let bytes = results.get(self.buffer)?.get(self.offset..self.offset + self.ty.bytes())?;
        let is_allowed = self.value.admits(self.ty, little_endian(bytes))
            || self.value.tightness(self.ty) == Tightness::Unchecked;
        (!is_allowed).then_some(self)
    }
}

impl Track {
    pub(super) fn overwrite(&mut self, Location { space, offset, .. }: Location, size: usize) {
        self.misfits.retain(|it| {
            it.buffer != space || it.offset >= offset + size || offset >= it.offset + it.ty.bytes()
        });
    }
}

/// Ends a probe that cannot tell what comes next.
fn lost() -> Stop {
    Stop::Internal("a probe depends on its own writes".into())
}

impl Probe {
    fn write(&mut self, space: usize, offset: usize, size: usize) -> Result<(), Stop> {
        self.written.push((space, offset..offset + size));
        if self.written.len() > MOST_PROBED_WRITES { Err(lost()) } else { Ok(()) }
    }
}

impl Machine<'_> {
    #[inline]
    pub(in crate::machine) fn is_guided(&self) -> bool {
        matches!(self.settings.atomics, Atomics::Sampled | Atomics::Sought { .. })
    }

    #[inline]
    pub(in crate::machine) fn is_probing(&self) -> bool {
        self.is_guided() && self.earlier_passes.search.pass.probe.is_some()
    }

    /// A plain read in a probe, which must not be of what the probe would have written.
    pub(in crate::machine) fn probed_read(
        &self,
        space: usize,
        offset: usize,
        size: usize,
    ) -> Result<(), Stop> {
        let mut written = self.earlier_passes.search.pass.probe.iter().flat_map(|it| &it.written);
        let overlaps = |(there, bytes): &(usize, Range<usize>)| {
            *there == space && bytes.start < offset + size && offset < bytes.end
        };
        if written.any(overlaps) { Err(lost()) } else { Ok(()) }
    }

    /// Notes a plain write to shared memory. False if it must not happen.
    pub(in crate::machine) fn guided_write(
        &mut self,
        invocation: &mut Invocation,
        (space, offset): (usize, usize),
        ty: ScalarType,
        value: Scalar,
    ) -> Result<bool, Stop> {
        let (location, track) =
            (self.location(invocation.id, space, offset), &mut invocation.track);
        track.states.clear();
        track.overwrite(location, ty.bytes());
        if let Atomics::Sought { buffers } = self.settings.atomics
            && track.misfits.len() < MOST_MISFITS
        {
            let writer = Some(Writer::new(self.here.0, invocation.id));
            let (value, epoch) = (value.settled(), invocation.epoch);
            let stored = Misfit { buffer: space, offset, ty, value, writer, epoch };
            track.misfits.extend(stored.unless_allowed(buffers));
        }
        let search = &mut self.earlier_passes.search;
        if let Some(probe) = &mut search.pass.probe {
            return probe.write(space, offset, ty.bytes()).map(|()| false);
        }
        if matches!(search.manner, Manner::Sample(_)) && space < self.program.objects.buffer_count()
        {
            *search.pass.stores.entry(self.here.0).or_default() += 1;
        }
        self.forget_logs(location, ty.bytes(), None);
        Ok(true)
    }

    pub(super) fn probed_atomic(
        &mut self,
        invocation: &mut Invocation,
        atomic: &Atomic,
        location: Location,
    ) -> Result<Option<Scalar>, Stop> {
        let Some(probe) = &mut self.earlier_passes.search.pass.probe else { return Ok(None) };
        let old = match probe.answer.take() {
            Some(old) => old,
            None if atomic.is_used => return Ok(None),
            None => Scalar::any(0),
        };
        if replacement(atomic, invocation, old).is_some() {
            probe.write(location.space, location.offset, atomic.ty.bytes())?;
            invocation.track.states.clear();
            invocation.epoch = invocation.epoch.saturating_add(atomic.semantics.releases.into());
        }
        Ok(Some(old))
    }

    /// Whether it is any use to let the invocation's atomic return this. It is not if a wrong store
    /// follows, or if the invocation only comes back to where it has been.
    pub(super) fn is_promising(
        &mut self,
        invocation: &Invocation,
        old: Scalar,
    ) -> Result<bool, Stop> {
        self.spend(super::STEPS_OF_AN_ATOMIC + u64::from(self.program.code.registers) / 8)?;
        let mut copy = Invocation { is_traced: false, ..invocation.clone() };
        let (uniform_values, held_bytes) =
            (std::mem::take(&mut self.uniform_values), self.held_bytes);
        self.earlier_passes.search.pass.probe =
            Some(Probe { answer: Some(old), ..Probe::default() });
        let pause = self.execute(&mut copy);
        self.earlier_passes.search.pass.probe = None;
        (self.uniform_values, self.held_bytes) = (uniform_values, held_bytes);
        match (pause, self.doubt.take()) {
            (Err(stop @ (Stop::OutOfFuel(_) | Stop::Interrupted)), _) => Err(stop),
            (Ok(pause), None) => Ok(!self.has_gone_wrong(&copy, pause)
                && (pause != Pause::Stalled || !self.is_going_round(&copy)?)),
            _ => Ok(true),
        }
    }

    /// Whether a store of the invocation rules this run out. Once the invocation has ended with no
    /// release after the store, only a race could overwrite it.
    pub(super) fn has_gone_wrong(&mut self, invocation: &Invocation, pause: Pause) -> bool {
        let (search, misfits) = (&mut self.earlier_passes.search, &invocation.track.misfits);
        let is_final = |it: &&Misfit| pause == Pause::Ended && it.epoch == invocation.epoch;
        let seems_final = |it: &&Misfit| {
            search.manner == Manner::Hasty
                && it.writer.is_some_and(|writer| !search.overwritten.contains(&writer.instruction))
        };
        let certain = misfits.iter().find(is_final);
        let Some(&misfit) = certain.or_else(|| misfits.iter().find(seems_final)) else {
            return false;
        };
        search.was_hasty |= certain.is_none();
        search.note_misfit(misfit);
        true
    }

    fn is_going_round(&mut self, invocation: &Invocation) -> Result<bool, Stop> {
        let states = &invocation.track.states;
        Ok(!states.is_empty() && self.state(invocation)?.is_some_and(|it| states.contains(&it)))
    }

    /// The instruction that the invocation stands at, and the calls that led there.
    fn stack<'i>(invocation: &'i Invocation) -> impl Iterator<Item = u32> + 'i {
        invocation.calls.iter().copied().chain([invocation.step])
    }

    pub(super) fn audience(&mut self, invocation: &Invocation) -> Audience {
        let (outlooks, program) = (&mut self.earlier_passes.search.outlooks, self.program);
        let of = |step: u32| {
            outlooks
                .of(self.module, &program.values, program.code.steps[step as usize].value)
                .audience
        };
        Self::stack(invocation).map(of).max().unwrap_or(Audience::Everyone)
    }

    /// A fingerprint of all that decides what an invocation at an atomic does next. `None` if that
    /// atomic or its block is sure to write.
    pub(super) fn state(&mut self, invocation: &Invocation) -> Result<Option<u64>, Stop> {
        let (atomic, program) = (self.atomic_at(invocation)?, self.program);
        if atomic.record.is_some() || Habit::of(&atomic, invocation) == Habit::Changes {
            return Ok(None);
        }
        let (mut state, mut work) = (0, invocation.track.states.len() as u64);
        let mut add = |word| (state, work) = (mix(state, word), work + 1);
        for step in Self::stack(invocation) {
            add(step.into());
            let instruction = program.code.steps[step as usize].value;
            let outlook =
                self.earlier_passes.search.outlooks.of(self.module, &program.values, instruction);
            let live = outlook.live.iter().flat_map(|&span| &invocation.registers[span]);
            live.for_each(|scalar| add(scalar.bits()));
        }
        for piece in invocation.variables.pieces() {
            [piece.offset.into(), piece.value.bits()].into_iter().for_each(&mut add);
        }
        self.spend(work / 4)?;
        Ok(Some(state))
    }
}
