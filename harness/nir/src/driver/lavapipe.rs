//! lavapipe, which needs no stand-in. It both prints its NIR and runs it, so the lifter can be held to it.

use super::{Launch, Model, launch::dwords};
use crate::{
    Result, changed,
    code::{Word, Words},
    lift::{Call, Lifter, Place},
};
use smallvec::smallvec;

const SETS: usize = 8;
const DESCRIPTOR_DWORDS: usize = 16;
const SIZE_IN_DESCRIPTOR: u64 = 8;

/// The offset in the driver's memory of a table of addresses: that of the push constants, then each set's.
pub struct Lavapipe(u64);

impl Lavapipe {
    pub fn new(launch: &mut Launch) -> Self {
        let pushed = launch.pushed::<256>();
        let mut offsets = vec![launch.memory.add(&pushed)];
        for set in 0..SETS {
            let descriptors = launch.in_set(set).flat_map(|bound| {
                let fields = [bound.start(), bound.start() >> 32, bound.range];
                fields.into_iter().chain(std::iter::repeat(0)).take(DESCRIPTOR_DWORDS)
            });
            let bytes = dwords(descriptors);
            offsets.push(launch.memory.add(&bytes));
        }
        let addresses = offsets.into_iter().map(|offset| launch.memory.address_of(offset));
        let table: Vec<u8> = addresses.flat_map(u64::to_le_bytes).collect();
        Self(launch.memory.add(&table))
    }

    fn constant_buffer<'c>(&self, lifter: &Lifter<'c>, index: Word<'c>) -> Word<'c> {
        lifter.load_word(lifter.in_driver_memory(index * 8 + self.0), 64)
    }
}

impl Model for Lavapipe {
    fn intrinsic<'c>(&self, lifter: &Lifter<'c>, call: &Call<'_, 'c>) -> Result<Option<Words<'c>>> {
        let has_squares = lifter.header.has_square_quads;
        Ok(Some(match call.name {
            "load_const_buf_base_addr_lvp" => {
                smallvec![self.constant_buffer(lifter, call.scalar(0)?)]
            }
            "get_ssbo_size" => {
                lifter.load(Place::Global(call.scalar(0)? + SIZE_IN_DESCRIPTOR), 32, 1)
            }
            "load_local_invocation_id" if has_squares => {
                call.leading(&lifter.local_id_in_squares())?
            }
            "load_local_invocation_index" if has_squares => {
                smallvec![lifter.index_of(&lifter.local_id_in_squares())]
            }
            _ => return Ok(None),
        }))
    }

    /// A handle is the address of a descriptor, or the index of a constant buffer.
    fn buffer<'c>(&self, lifter: &Lifter<'c>, handle: &[Word<'c>]) -> Result<Word<'c>> {
        match *handle {
            [address] if address.bits() == 64 => Ok(lifter.load_word(Place::Global(address), 64)),
            [index] => Ok(self.constant_buffer(lifter, index)),
            _ => changed("a descriptor is a vector"),
        }
    }
}
