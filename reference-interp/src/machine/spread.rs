//! Shares the workgroups of a long dispatch among threads.
//!
//! Each other thread runs its share on a copy of the buffers. Their work is taken over only if every share
//! ends with no doubt, and touches no word that another writes. Otherwise it is thrown away, and this
//! thread runs those workgroups too. So the threads change no result and no message.

use super::{EarlierPasses, Machine, Space};
use crate::{
    Memory, Settings, Stop, Traced,
    memory::{Contents, Piece, Sparse},
    ordering::Reach,
    program::{Action, Program, Step},
};
use assay_ir::Module;
use std::{
    ops::Range,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

/// The first workgroups run until they have spent this, which tells what the others will cost.
/// A thread is started only for as much again.
const LEAST_FUEL: u64 = 1 << 16;

/// What another thread made of its workgroups.
struct Share {
    fuel: u64,
    footprint: usize,
    entries: Vec<u64>,
    /// All the spaces but a workgroup's own.
    spaces: Vec<Traces>,
}

/// What a share left in one space.
struct Traces {
    /// Each word that it accessed, and whether it wrote there.
    words: Vec<(usize, bool)>,
    stored: Vec<Piece>,
    extent: u64,
}

impl Machine<'_> {
    /// Gives how many workgroups have run, from the first on.
    pub(super) fn spread(&mut self) -> Result<u32, Stop> {
        let (count, mut done) = (self.program.grid.group_count, 0);
        if !self.may_spread() {
            return Ok(0);
        }
        while done < count && self.executed() < LEAST_FUEL {
            self.run_groups(done..done + 1)?;
            done += 1;
        }
        let left = u64::from(count - done);
        let threads = self.threads_for(left, self.executed() / u64::from(done.max(1)));
        if threads < 2 || self.doubt.is_some() {
            return Ok(done);
        }
        let start = |share: u64| done + (left * share / threads) as u32;
        let (module, program, is_abandoned) = (self.module, self.program, &AtomicBool::new(false));
        let shadow_bytes = self.settings.shadow_bytes / threads as usize;
        let settings = &Settings { fuel: self.fuel, shadow_bytes, ..*self.settings };
        let shares = thread::scope(|scope| {
            let others = Vec::from_iter((1..threads).map(|share| {
                let (buffers, groups) = (self.copy_buffers(), start(share)..start(share + 1));
                let work =
                    move || Share::of(module, program, settings, buffers, groups, is_abandoned);
                thread::Builder::new().spawn_scoped(scope, work)
            }));
            let own = self.run_groups(done..start(1));
            is_abandoned.fetch_or(own.is_err() || self.doubt.is_some(), Ordering::Relaxed);
            let ended = Vec::from_iter(others.into_iter().map(|other| other.ok()?.join().ok()?));
            own.map(|()| Option::<Vec<_>>::from_iter(ended))
        })?;
        match shares.filter(|shares| self.may_adopt(shares)) {
            Some(shares) => shares.iter().try_for_each(|share| self.adopt(share)).map(|()| count),
            None => Ok(start(1)),
        }
    }

    /// Whether the race detector sees all that one workgroup can do to another.
    fn may_spread(&self) -> bool {
        let (code, settings) = (&self.program.code, self.settings);
        let compares_workgroups =
            |step: &Step| matches!(step.action, Action::Uniform { scope: Reach::Device, .. });
        settings.threads > 1
            && (settings.schedule, settings.trace) == (0, Traced::Off)
            && !(settings.as_device || code.has_atomics || code.prints)
            && !code.steps.iter().any(compares_workgroups)
    }

    fn threads_for(&self, groups: u64, fuel_of_each: u64) -> u64 {
        let size = |space: &Space| space.contents.bytes().len() + space.contents.footprint();
        let copies =
            self.settings.shadow_bytes / self.spaces.iter().map(size).sum::<usize>().max(1);
        let by_work = groups.saturating_mul(fuel_of_each) / LEAST_FUEL;
        by_work.min(groups).min(self.settings.threads.min(copies) as u64)
    }

    fn copy_buffers(&self) -> Vec<Contents> {
        let buffers = &self.spaces[..self.program.objects.global_space()];
        buffers.iter().map(|space| space.contents.clone()).collect()
    }

    fn may_adopt(&self, shares: &[Share]) -> bool {
        let are_apart = |space: usize| {
            let others = shares.iter().flat_map(|share| &share.spaces[space].words).copied();
            has_no_conflict(self.spaces[space].shadow.words().chain(others))
        };
        let footprint = shares.iter().map(|share| share.footprint).sum::<usize>();
        self.doubt.is_none()
            && self.earlier_passes.count() == 0
            && shares
                .iter()
                .try_fold(self.fuel, |left, share| left.checked_sub(share.fuel))
                .is_some()
            && self.footprint() + footprint <= self.settings.shadow_bytes
            && (0..self.program.objects.workgroup_space()).all(are_apart)
    }

    fn adopt(&mut self, share: &Share) -> Result<(), Stop> {
        self.entries.iter_mut().zip(&share.entries).for_each(|(own, more)| *own += more);
        for (space, traces) in self.spaces.iter_mut().zip(&share.spaces) {
            space.extent = space.extent.max(traces.extent);
            for &Piece { offset, ty, value, writer } in &traces.stored {
                writer
                    .into_iter()
                    .for_each(|it| space.contents.write(offset as usize, ty, value, it));
            }
        }
        self.spend(share.fuel)
    }
}

impl Share {
    /// `None` unless the workgroups end with nothing to remark. Then no other share is of use either.
    fn of(
        module: &Module,
        program: &Program,
        settings: &Settings,
        buffers: Vec<Contents>,
        groups: Range<u32>,
        is_abandoned: &AtomicBool,
    ) -> Option<Self> {
        let mut learned = EarlierPasses::default();
        let mut machine = Machine::new(module, program, settings, &mut learned);
        machine.is_abandoned = Some(is_abandoned);
        machine.begin(&mut Memory { buffers, ..Memory::owning(Default::default()) });
        let size = program.grid.group_size;
        let invocations = groups.start * size..groups.end * size;
        let has_ended = machine.run_groups(groups).is_ok();
        if !has_ended || machine.doubt.is_some() || machine.earlier_passes.count() > 0 {
            is_abandoned.store(true, Ordering::Relaxed);
            return None;
        }
        let is_own = |it: &&Piece| it.writer.is_some_and(|by| invocations.contains(&by.invocation));
        let traces = |space: &Space| Traces {
            words: space.shadow.words().collect(),
            stored: space.contents.pieces().filter(is_own).copied().collect(),
            extent: space.extent,
        };
        Some(Self {
            fuel: machine.executed(),
            footprint: machine.footprint(),
            spaces: machine.spaces[..program.objects.workgroup_space()]
                .iter()
                .map(traces)
                .collect(),
            entries: machine.entries,
        })
    }
}

/// Whether no word that is written comes twice.
fn has_no_conflict(mut words: impl Iterator<Item = (usize, bool)>) -> bool {
    const READ: u32 = 1;
    const WRITTEN: u32 = 2;
    let mut seen = Sparse::default();
    words.all(|(word, is_written)| {
        let now = if is_written { WRITTEN } else { READ };
        matches!((std::mem::replace(seen.get_mut(word), now), now), (0, _) | (READ, READ))
    })
}
