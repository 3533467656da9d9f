//! Memory, and the queue that holds a subgroup's stores back from it.
//!
//! An access outside its region reads zero or is dropped, so no program reaches the host's memory.

use crate::machine::{Binding, OFFSET_BITS, Program, Segment};
use std::{mem, ops::Range};

/// The bytes that the executor owns for each resident workgroup, in the order of `Segment`.
const SEGMENTS_PER_WORKGROUP: usize = 3;

/// How many stores a subgroup may have in flight.
const QUEUE_LENGTH: usize = 256;

pub struct Memory<'a> {
    bindings: &'a [Binding],
    /// The run's buffers, then the globals, then each resident workgroup's segments.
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
    pub fn new(program: &'a Program, buffers: &mut [Vec<u8>]) -> Self {
        let mut banks: Vec<_> = buffers.iter_mut().map(mem::take).collect();
        for (place, address) in &program.addresses {
            let held = banks.get_mut(place.buffer).and_then(|bank| bank.get_mut(place.offset..));
            let bytes = held.into_iter().flatten();
            bytes.zip(address.to_le_bytes()).for_each(|(byte, new)| *byte = new);
        }
        banks.push(program.globals.clone());
        Self { bindings: &program.bindings, banks, buffers: buffers.len() }
    }

    pub fn give_back(self, buffers: &mut [Vec<u8>]) {
        buffers.iter_mut().zip(self.banks).for_each(|(buffer, bank)| *buffer = bank);
    }

    /// Gives this many workgroups zeroed segments.
    pub fn start_workgroups(&mut self, program: &Program, count: usize) {
        self.banks.truncate(self.buffers + 1);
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
            None if region == Segment::Globals as u64 => Binding::whole(self.buffers),
            None => {
                let segment = region.checked_sub(Segment::Shared as u64)? as usize;
                Binding::whole(self.buffers + 1 + resident * SEGMENTS_PER_WORKGROUP + segment)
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

/// Stores that other subgroups cannot see yet.
#[derive(Default)]
pub struct StoreQueue {
    stores: Vec<(Place, u64)>,
    /// A bit for each bank that `stores` may touch.
    banks: u64,
}

impl StoreQueue {
    pub fn store(&mut self, memory: &mut Memory, address: u64, place: Place, bits: u64) {
        let region = address >> OFFSET_BITS;
        if region == Segment::Scratch as u64 || region == Segment::Exchange as u64 {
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
