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

impl Program {
    /// Runs the dispatch over the resources. `schedule` seeds how subgroups interleave.
    pub fn run(
        &self,
        resources: &mut Resources,
        schedule: u32,
        budget: Budget,
    ) -> Result<(), Error> {
        let memory = Memory::new(self, &mut resources.buffers);
        let mut device =
            Device { memory, textures: &self.textures, random: Random::new(schedule), steps: 0 };
        let outcome = self.dispatch(&mut device, budget);
        device.memory.give_back(&mut resources.buffers);
        outcome
    }

    fn dispatch(&self, device: &mut Device, budget: Budget) -> Result<(), Error> {
        let bytes = self.workgroup_bytes();
        let resident = (RESIDENT_BYTES / bytes.max(1)).min(RESIDENT_WORKGROUPS) as usize;
        if resident == 0 {
            return Err(Error::too_large("the registers and memory of a workgroup"));
        }
        if self.geometry.groups.contains(&0) {
            return Ok(());
        }
        let [x, y, z] = self.geometry.groups;
        let mut ids = (0..z).flat_map(|k| (0..y).flat_map(move |j| (0..x).map(move |i| [i, j, k])));
        loop {
            let wave: Vec<_> = ids.by_ref().take(resident).collect();
            if wave.is_empty() {
                return Ok(());
            }
            device.steps += wave.len() as u64 * (64 + bytes / 256);
            self.run_wave(&wave, device, budget)?;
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

    fn run_wave(&self, ids: &[[u32; 3]], device: &mut Device, budget: Budget) -> Result<(), Error> {
        device.memory.start_workgroups(self, ids.len());
        let count = self.geometry.subgroups();
        let mut ready = Vec::new();
        for (resident, &id) in ids.iter().enumerate() {
            let workgroup = Workgroup { id, resident };
            ready.extend((0..count).map(|index| Box::new(Subgroup::new(self, workgroup, index))));
        }
        let mut unfinished = vec![count as usize; ids.len()];
        let mut at_barrier: Vec<Vec<_>> = ids.iter().map(|_| Vec::new()).collect();
        while !ready.is_empty() {
            if device.steps > budget.steps {
                return Err(Error::Hung);
            }
            if budget.interrupt.load(Ordering::Relaxed) {
                return Err(Error::Interrupted);
            }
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
