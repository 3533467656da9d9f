//! Runs a program in the manner of a GPU.
//!
//! A few workgroups are resident at a time, and their subgroups take turns of seeded length. A
//! subgroup's stores stay in its queue until it fences, ends, or reads the same buffer. An atomic
//! serves its lanes in drawn batches, with other subgroups in between.
//!
//! Memory is otherwise sequentially consistent: loads are never stale or reordered.

mod memory;
mod registers;
mod subgroup;
mod texture;

pub use subgroup::Lanes;

use crate::{Error, machine::Program, random::Random};
use assay_ir::Resources;
use memory::Memory;
use std::sync::atomic::{AtomicBool, Ordering};
use subgroup::{Device, State, Subgroup, Workgroup};

/// The usual budget of a dispatch. One step is one instruction for a subgroup.
pub const STEP_BUDGET: u64 = 1 << 28;

const RESIDENT_WORKGROUPS: u64 = 4;

/// The registers and memory that the resident workgroups may take together.
const RESIDENT_BYTES: u64 = 128 << 20;

/// A turn lasts up to 2 to this power steps.
const TURN_MAGNITUDES: usize = 12;

/// When a dispatch is given up.
#[derive(Clone, Copy)]
pub struct Budget<'a> {
    /// One that takes more is taken to hang.
    pub steps: u64,
    pub interrupt: &'a AtomicBool,
}

/// The device, for as long as one run takes.
pub struct Gpu<'a> {
    pub resources: &'a mut Resources,
    schedule: u32,
    budget: Budget<'a>,
    /// What all its launches have taken so far.
    steps: u64,
}

/// The workgroups of one program.
#[derive(Default)]
pub struct Launch<'a> {
    pub groups: [u32; 3],
    /// By workgroup, where those are single subgroups that need not be full.
    pub lanes: &'a [Lanes],
    /// `Segment::Inputs` and `Segment::Outputs`.
    pub rings: [Vec<u8>; 2],
}

impl Budget<'_> {
    fn check(self, steps: u64) -> Result<(), Error> {
        if steps > self.steps {
            Err(Error::Hung)
        } else if self.interrupt.load(Ordering::Relaxed) {
            Err(Error::Interrupted)
        } else {
            Ok(())
        }
    }
}

impl<'a> Gpu<'a> {
    pub fn new(resources: &'a mut Resources, schedule: u32, budget: Budget<'a>) -> Self {
        Self { resources, schedule, budget, steps: 0 }
    }

    /// Counts work that no program does.
    pub fn spend(&mut self, steps: u64) -> Result<(), Error> {
        self.steps += steps;
        self.budget.check(self.steps)
    }

    /// Gives the records that the program wrote.
    pub fn launch(&mut self, program: &Program, launch: Launch) -> Result<Vec<u8>, Error> {
        let memory = Memory::new(program, &mut self.resources.buffers, launch.rings);
        let random = Random::new(self.schedule);
        let (textures, prints) = (&program.textures, Default::default());
        let mut device = Device { memory, textures, random, prints, steps: self.steps };
        let outcome = program.dispatch(&mut device, (launch.groups, launch.lanes), self.budget);
        self.steps = device.steps;
        self.resources.printed = Some(device.prints.text(&program.strings));
        let written = device.memory.give_back(&mut self.resources.buffers);
        outcome.map(|()| written)
    }
}

/// With x fastest.
pub fn workgroup_ids([x, y, z]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    let z = if x == 0 || y == 0 { 0 } else { z };
    (0..z).flat_map(move |k| (0..y).flat_map(move |j| (0..x).map(move |i| [i, j, k])))
}

impl Program {
    /// Runs the dispatch over the resources. `schedule` seeds how subgroups interleave.
    pub fn run(
        &self,
        resources: &mut Resources,
        schedule: u32,
        budget: Budget,
    ) -> Result<(), Error> {
        let launch = Launch { groups: self.geometry.groups, ..Launch::default() };
        Gpu::new(resources, schedule, budget).launch(self, launch).map(drop)
    }

    fn dispatch(
        &self,
        device: &mut Device,
        (groups, lanes): ([u32; 3], &[Lanes]),
        budget: Budget,
    ) -> Result<(), Error> {
        let bytes = self.workgroup_bytes();
        let resident = (RESIDENT_BYTES / bytes.max(1)).min(RESIDENT_WORKGROUPS) as usize;
        if resident == 0 {
            return Err(Error::too_large("the registers and memory of a workgroup"));
        }
        let mut ids = workgroup_ids(groups);
        loop {
            let wave: Vec<_> = ids.by_ref().take(resident).collect();
            if wave.is_empty() {
                return Ok(());
            }
            device.steps += wave.len() as u64 * (64 + bytes / 256);
            self.run_wave(&wave, lanes, device, budget)?;
        }
    }

    fn workgroup_bytes(&self) -> u64 {
        let registers = u64::from(self.registers.uniform)
            + u64::from(self.registers.vector)
                * u64::from(self.geometry.width).max(registers::ROW as u64);
        let footprint = self.footprint;
        [footprint.shared, footprint.scratch, footprint.exchange]
            .into_iter()
            .fold(8 * registers * u64::from(self.geometry.subgroups()), u64::saturating_add)
    }

    fn run_wave(
        &self,
        ids: &[[u32; 3]],
        lanes: &[Lanes],
        device: &mut Device,
        budget: Budget,
    ) -> Result<(), Error> {
        device.memory.start_workgroups(self, ids.len());
        let count = self.geometry.subgroups();
        let mut ready = Vec::new();
        for (resident, &id) in ids.iter().enumerate() {
            let workgroup = Workgroup { id, resident, lanes: lanes.get(id[0] as usize).copied() };
            ready.extend((0..count).map(|index| Box::new(Subgroup::new(self, workgroup, index))));
        }
        let mut unfinished = vec![count as usize; ids.len()];
        let mut at_barrier: Vec<Vec<_>> = ids.iter().map(|_| Vec::new()).collect();
        while !ready.is_empty() {
            budget.check(device.steps)?;
            let chosen = device.random.below(ready.len());
            let deadline = device.steps + (2 << device.random.below(TURN_MAGNITUDES));
            let resident = ready[chosen].workgroup.resident;
            match ready[chosen].run(self, device, deadline) {
                State::Ready => continue,
                State::AtBarrier => at_barrier[resident].push(ready.swap_remove(chosen)),
                State::Done => {
                    ready.swap_remove(chosen);
                    unfinished[resident] -= 1;
                }
            }
            if at_barrier[resident].len() == unfinished[resident] {
                ready.append(&mut at_barrier[resident]);
            }
        }
        Ok(())
    }
}
