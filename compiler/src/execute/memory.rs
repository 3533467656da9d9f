//! Memory, and the queue that holds a subgroup's stores back from it.
//!
//! An access outside its region reads zero or is dropped, so no program reaches the host's memory.

use crate::machine::{Binding, OFFSET_BITS, Program, Segment};
use std::{mem, ops::Range};

/// The bytes that the executor owns for each resident workgroup, in the order of `Segment`.
const SEGMENTS_PER_WORKGROUP: usize = 3;

/// Those that it owns once for a launch, from `Segment::Globals` on.
const SEGMENTS_PER_LAUNCH: usize = (Binding::FIRST_REGION - Segment::Globals as u64) as usize;

/// How many stores a subgroup may have in flight.
const QUEUE_LENGTH: usize = 256;

pub struct Memory<'a> {
    bindings: &'a [Binding],
    /// The run's buffers, then the segments of the launch, then each resident workgroup's segments.
    banks: Vec<Vec<u8>>,
    buffers: usize,
}

/// Bytes that are known to exist.
#[derive(Clone, Debug)]
pub struct Place {
    bank: usize,
    bytes: Range<usize>,
}

impl Place {
    pub fn len(&self) -> usize {
        self.bytes.len()
    }
}

impl<'a> Memory<'a> {
    /// Takes the buffers, until `give_back`.
    pub fn new(program: &'a Program, buffers: &mut [Vec<u8>], rings: [Vec<u8>; 2]) -> Self {
        let mut banks: Vec<_> = buffers.iter_mut().map(mem::take).collect();
        for (place, address) in &program.addresses {
            let held = banks.get_mut(place.buffer).and_then(|bank| bank.get_mut(place.offset..));
            let bytes = held.into_iter().flatten();
            bytes.zip(address.to_le_bytes()).for_each(|(byte, new)| *byte = new);
        }
        banks.push(program.globals.clone());
        banks.extend(rings);
        Self { bindings: &program.bindings, banks, buffers: buffers.len() }
    }

    /// Gives the records that were written.
    pub fn give_back(mut self, buffers: &mut [Vec<u8>]) -> Vec<u8> {
        buffers.swap_with_slice(&mut self.banks[..self.buffers]);
        let outputs = self.launch_bank(Segment::Outputs as u64);
        mem::take(&mut self.banks[outputs])
    }

    fn launch_bank(&self, region: u64) -> usize {
        self.buffers + (region - Segment::Globals as u64) as usize
    }

    /// Gives this many workgroups zeroed segments.
    pub fn start_workgroups(&mut self, program: &Program, count: usize) {
        self.banks.truncate(self.buffers + SEGMENTS_PER_LAUNCH);
        let footprint = program.footprint;
        for _ in 0..count {
            let sizes: [_; SEGMENTS_PER_WORKGROUP] =
                [footprint.shared, footprint.scratch, footprint.exchange];
            self.banks.extend(sizes.map(|bytes| vec![0; bytes as usize]));
        }
    }

    /// All that lies between an address and the end of its region.
    pub fn rest(&self, resident: usize, address: u64) -> Option<Place> {
        let (region, offset) = (address >> OFFSET_BITS, address & ((1 << OFFSET_BITS) - 1));
        let window = match region.checked_sub(Binding::FIRST_REGION) {
            Some(index) => {
                *self.bindings.get(index as usize).filter(|b| b.buffer < self.buffers)?
            }
            None if region >= Segment::Globals as u64 => Binding::whole(self.launch_bank(region)),
            None => {
                let segment = region.checked_sub(Segment::Shared as u64)? as usize;
                Binding::whole(
                    self.buffers
                        + SEGMENTS_PER_LAUNCH
                        + resident * SEGMENTS_PER_WORKGROUP
                        + segment,
                )
            }
        };
        let size = self.banks[window.buffer].len() as u64;
        let end = window.offset.saturating_add(window.length).min(size);
        let start = window.offset.checked_add(offset).filter(|&start| start <= end)?;
        Some(Place { bank: window.buffer, bytes: start as usize..end as usize })
    }

    pub fn locate(&self, resident: usize, address: u64, bytes: u64) -> Option<Place> {
        let rest = self.rest(resident, address).filter(|rest| rest.len() as u64 >= bytes)?;
        Some(Place { bytes: rest.bytes.start..rest.bytes.start + bytes as usize, ..rest })
    }

    pub fn read(&self, place: &Place) -> u64 {
        let bytes = &self.banks[place.bank][place.bytes.clone()];
        bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    pub fn write(&mut self, place: &Place, bits: u64) {
        let bytes = &mut self.banks[place.bank][place.bytes.clone()];
        bytes.iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, new)| *byte = new);
    }

    pub fn copy(&mut self, target: &Place, source: &Place) {
        let bytes = self.banks[source.bank][source.bytes.clone()].to_vec();
        self.banks[target.bank][target.bytes.clone()].copy_from_slice(&bytes);
    }
}

/// Whether an address is in a segment that no other stage or workgroup sees, and that has no queue.
pub fn is_unshared(address: u64) -> bool {
    [Segment::Scratch, Segment::Exchange, Segment::Outputs]
        .map(|it| it as u64)
        .contains(&(address >> OFFSET_BITS))
}

/// Stores that other subgroups cannot see yet.
#[derive(Default)]
pub struct StoreQueue {
    stores: Vec<(Place, u64)>,
    /// A bit for each bank that `stores` may touch.
    banks: u64,
}

impl StoreQueue {
    pub fn store(&mut self, memory: &mut Memory, address: u64, place: Place, bits: u64) {
        if is_unshared(address) {
            return memory.write(&place, bits);
        }
        if self.stores.len() == QUEUE_LENGTH {
            self.drain(memory);
        }
        self.banks |= Self::bit(&place);
        self.stores.push((place, bits));
    }

    /// Lets a subgroup see its own stores, before it accesses a place.
    pub fn settle(&mut self, memory: &mut Memory, place: &Place) {
        if self.banks & Self::bit(place) != 0 {
            self.drain(memory);
        }
    }

    pub fn drain(&mut self, memory: &mut Memory) {
        self.stores.drain(..).for_each(|(place, bits)| memory.write(&place, bits));
        self.banks = 0;
    }

    fn bit(place: &Place) -> u64 {
        1 << (place.bank % 64)
    }
}
