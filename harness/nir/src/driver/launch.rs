//! What a dispatch gives a driver, and the memory in which the driver passes it on.

use super::blob::little_endian;
use crate::{Result, unknown};
use assay_ir::{DescriptorKind, Resources, Run};

/// Descriptors hold 48 bits of an address, and the top one is its sign.
const HIGHEST_ADDRESS: u64 = 1 << 47;

pub struct Launch {
    /// In the order of their sets, bindings and elements, as the pipeline's layout has them.
    pub descriptors: Vec<Bound>,
    pub pushed: Vec<u8>,
    pub groups: [u32; 3],
    pub memory: DriverMemory,
}

/// A buffer at a binding.
#[derive(Clone, Copy)]
pub struct Bound {
    pub set: u32,
    pub is_uniform: bool,
    /// Without the dynamic offset.
    pub address: u64,
    pub range: u64,
    pub dynamic_offset: Option<u32>,
}

/// One more buffer, which no shader writes to.
pub struct DriverMemory {
    address: u64,
    bytes: Vec<u8>,
}

impl Launch {
    pub fn new(run: &Run, resources: &Resources) -> Result<Self> {
        let address = Resources::address_of(resources.buffers.len());
        if address >= HIGHEST_ADDRESS {
            return unknown("more buffers than descriptors can address");
        }
        let buffer = |index: usize| resources.buffers.get(index).map_or(&[][..], Vec::as_slice);
        let bound = run.bindings.descriptor_arrays().into_values().flatten().map(|descriptor| {
            let start =
                descriptor.offset.saturating_add(descriptor.dynamic_offset.unwrap_or(0).into());
            let rest = (buffer(descriptor.buffer).len() as u64).saturating_sub(start);
            Bound {
                set: descriptor.set,
                is_uniform: descriptor.kind == DescriptorKind::Uniform,
                address: Resources::address_of(descriptor.buffer).wrapping_add(descriptor.offset),
                range: descriptor.range.unwrap_or(rest).min(u32::MAX.into()),
                dynamic_offset: descriptor.dynamic_offset,
            }
        });
        Ok(Self {
            descriptors: bound.collect(),
            pushed: run.bindings.push_constants.map_or(&[][..], buffer).to_vec(),
            groups: run.groups(),
            memory: DriverMemory { address, bytes: vec![0; DriverMemory::FIRST_OFFSET] },
        })
    }

    pub fn in_set(&self, set: usize) -> impl Iterator<Item = Bound> {
        self.descriptors.iter().copied().filter(move |bound| bound.set as usize == set)
    }

    pub fn dynamic(&self) -> impl Iterator<Item = Bound> {
        self.descriptors.iter().copied().filter(|bound| bound.dynamic_offset.is_some())
    }

    /// The push constants, filled up with zeros.
    pub fn pushed<const BYTES: usize>(&self) -> [u8; BYTES] {
        std::array::from_fn(|index| self.pushed.get(index).copied().unwrap_or(0))
    }
}

impl Bound {
    pub fn start(&self) -> u64 {
        self.address.wrapping_add(self.dynamic_offset.unwrap_or(0).into())
    }
}

impl DriverMemory {
    /// Keeps offsets apart from small indices.
    pub const FIRST_OFFSET: usize = 256;
    const ALIGNMENT: usize = 64;

    /// Gives the offset of the bytes.
    pub fn add(&mut self, bytes: &[u8]) -> u64 {
        let offset = self.bytes.len();
        self.bytes.extend(bytes);
        self.bytes.resize(self.bytes.len().next_multiple_of(Self::ALIGNMENT), 0);
        offset as u64
    }

    /// The low 32 bits are the offset.
    pub fn address_of(&self, offset: u64) -> u64 {
        self.address + offset
    }

    /// The scalars at an address, if they are all in this memory.
    pub fn read(&self, address: u64, bits: u32, count: usize) -> Option<impl Iterator<Item = u64>> {
        let (offset, size) =
            (usize::try_from(address.checked_sub(self.address)?).ok()?, bits.div_ceil(8) as usize);
        Some(self.bytes.get(offset..)?.get(..size * count)?.chunks(size).map(little_endian))
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }
}

/// The low 32 bits of each number.
pub fn dwords(numbers: impl IntoIterator<Item = u64>) -> Vec<u8> {
    numbers.into_iter().flat_map(|number| (number as u32).to_le_bytes()).collect()
}
