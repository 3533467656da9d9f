//! ANV, Intel's driver. Its text is from before the passes for each SIMD width.

mod bind_map;
mod matrix;

use super::{
    DriverMemory, Launch, Model,
    blob::{Blob, require},
    launch::{Bound, dwords},
};
use crate::{
    Result, Unliftable, changed,
    code::{Word, Words},
    lift::{Call, Lifter, Place},
    unknown,
};
use bind_map::{BindMap, Surface};
use smallvec::smallvec;

const SETS: usize = 32;
/// Where the fields of the driver's push constants are. The application's come first.
const SET_OFFSETS: usize = 256;
const DYNAMIC_OFFSETS: usize = 512;
const MOST_DYNAMIC_OFFSETS: usize = 16;
const WORKGROUP_COUNTS: usize = 596;
const SUBGROUP_ID: usize = 612;
const PUSH_BYTES: usize = 768;
/// Stand for the halves of the push data's address among the inline dwords.
const PUSH_ADDRESS: [u8; 2] = [255, 254];

const SURFACE_STATE_BYTES: u64 = 64;
const ADDRESS_IN_SURFACE_STATE: u64 = 32;

/// All are offsets in the driver's memory.
pub struct Anv {
    binding_table: u64,
    /// The surface state that covers all that memory.
    whole_surface: u64,
    push_data: u64,
    /// In the push data. Each subgroup has its own number there.
    subgroup_id: u64,
    inline_data: u64,
    constants: u64,
    /// The upper half of every address in that memory.
    high_address: u64,
}

impl Anv {
    pub fn new(binary: &[u8], launch: &mut Launch) -> Result<Self> {
        let map = BindMap::read(binary)?;
        let describe = if map.has_direct_descriptors { surface_of } else { address_range };
        let sets: [_; SETS] = std::array::from_fn(|set| {
            let bytes: Vec<u8> = launch.in_set(set).flat_map(describe).collect();
            launch.memory.add(&bytes)
        });
        let mut table = Vec::new();
        for surface in &map.surfaces {
            let address = match *surface {
                Surface::Set(set) => sets.get(set).map(|&offset| launch.memory.address_of(offset)),
                Surface::Descriptor { set, index } => {
                    launch.in_set(set).nth(index).map(|bound| bound.start())
                }
            };
            table.extend(surface_state(
                address.ok_or(Unliftable::Binary("it binds what the run does not"))?,
                1,
            ));
        }
        let push = push_constants(launch, &sets);
        require(map.push_start <= SUBGROUP_ID, "its push data starts too late")?;
        let memory = &mut launch.memory;
        let push_data = memory.add(&push[map.push_start..]);
        let halves = memory.address_of(push_data).to_le_bytes();
        let inline_dword = |&dword: &u8| match PUSH_ADDRESS.iter().position(|&half| half == dword) {
            Some(half) => Ok(&halves[4 * half..][..4]),
            None => Blob(&push).bytes(4 * usize::from(dword), 4),
        };
        let inline = map.inline_dwords.iter().map(inline_dword).collect::<Result<Vec<_>>>()?;
        Ok(Self {
            binding_table: memory.add(&table),
            whole_surface: memory.add(&surface_state(memory.address_of(0), 1)),
            push_data,
            subgroup_id: (SUBGROUP_ID - map.push_start) as u64,
            inline_data: memory.add(&inline.concat()),
            constants: memory.add(map.constants),
            high_address: memory.address_of(0) >> 32,
        })
    }

    fn push_data<'c>(&self, lifter: &Lifter<'c>, call: &Call<'_, 'c>) -> Result<Words<'c>> {
        let offset = call.scalar(0)? + call.base()?;
        let mut words = lifter.access(call, lifter.in_driver_memory(offset + self.push_data), 1)?;
        for (index, word) in (0..).zip(&mut words) {
            let bytes = u64::from(word.bits() / 8);
            if offset.known().is_some_and(|start| start + index * bytes == self.subgroup_id) {
                *word = lifter.subgroup_id().resized(word.bits());
            }
        }
        Ok(words)
    }

    /// What the driver patches into the code when it uploads it.
    fn relocation(&self, call: &Call) -> Result<u64> {
        const CONSTANTS_LOW: u64 = 0;
        const CONSTANTS_HIGH: u64 = 1;
        const DESCRIPTORS_HIGH: u64 = 5;
        const DESCRIPTORS_SURFACE: u64 = 7;
        let value = match call.intrinsic.number("param_idx")? {
            CONSTANTS_LOW => self.constants,
            CONSTANTS_HIGH | DESCRIPTORS_HIGH => self.high_address,
            DESCRIPTORS_SURFACE => self.whole_surface,
            id => return unknown(format_args!("the relocation {id}")),
        };
        Ok(value.wrapping_add(call.base()?))
    }
}

impl Model for Anv {
    fn intrinsic<'c>(&self, lifter: &Lifter<'c>, call: &Call<'_, 'c>) -> Result<Option<Words<'c>>> {
        let constant = |value: u64| smallvec![lifter.code.u32(value)];
        let offset = || Ok(call.address(0)? + call.base()?);
        Ok(Some(match call.name {
            "load_simd_width_intel" => constant(lifter.subgroup_size.into()),
            "load_subgroup_size" => {
                constant(lifter.header.api_subgroup_size.unwrap_or(lifter.subgroup_size).into())
            }
            "load_reloc_const_intel" => constant(self.relocation(call)?),
            "resource_intel" => {
                call.intrinsic.disregard(&[
                    "desc_set",
                    "binding",
                    "resource_intel",
                    "resource_block_intel",
                ]);
                call.require_sources(4)?;
                smallvec![call.scalar(1)?]
            }
            "load_push_data_intel" => self.push_data(lifter, call)?,
            "load_inline_data_intel" => {
                lifter.access(call, lifter.in_driver_memory(offset()? + self.inline_data), 1)?
            }
            "load_ssbo_intel"
            | "store_ssbo_intel"
            | "load_ssbo_uniform_block_intel"
            | "load_ubo_uniform_block_intel" => lifter.access(call, lifter.in_buffer(call)?, 2)?,
            "load_global_constant_uniform_block_intel" => {
                lifter.access(call, Place::Global(offset()?), 1)?
            }
            "load_shared_uniform_block_intel" => {
                lifter.access(call, Place::Shared(offset()?), 1)?
            }
            "load_scratch_intel" | "store_scratch_intel" => {
                lifter.access(call, Place::SubgroupScratch(call.address(0)?), 1)?
            }
            "dpas_intel" => matrix::multiply_add(lifter, call)?,
            "convert_cmat_intel" => matrix::convert(lifter, call)?,
            _ => return Ok(None),
        }))
    }

    /// A handle is an index into the binding table, or the offset of a surface state.
    fn buffer<'c>(&self, lifter: &Lifter<'c>, handle: &[Word<'c>]) -> Result<Word<'c>> {
        let &[handle] = handle else { return changed("a surface is a vector") };
        let is_index = handle.is_below(DriverMemory::FIRST_OFFSET as u64);
        let state = is_index.select(handle * SURFACE_STATE_BYTES + self.binding_table, handle);
        Ok(lifter.load_word(lifter.in_driver_memory(state + ADDRESS_IN_SURFACE_STATE), 64))
    }
}

fn push_constants(launch: &Launch, sets: &[u64]) -> [u8; PUSH_BYTES] {
    let mut push = [0; PUSH_BYTES];
    let dynamic =
        launch.dynamic().filter_map(|bound| bound.dynamic_offset).take(MOST_DYNAMIC_OFFSETS);
    for (offset, bytes) in [
        (0, launch.pushed::<SET_OFFSETS>().to_vec()),
        (SET_OFFSETS, dwords(sets.iter().copied())),
        (DYNAMIC_OFFSETS, dwords(dynamic.map(u64::from))),
        (WORKGROUP_COUNTS, dwords(launch.groups.map(u64::from))),
    ] {
        push[offset..][..bytes.len()].copy_from_slice(&bytes);
    }
    push
}

fn range_of(bound: Bound) -> u64 {
    if bound.is_uniform { bound.range.next_multiple_of(16) } else { bound.range }
}

fn address_range(bound: Bound) -> Vec<u8> {
    dwords([bound.address, bound.address >> 32, range_of(bound), 0])
}

fn surface_of(bound: Bound) -> Vec<u8> {
    surface_state(bound.address, range_of(bound))
}

/// The fields of `RENDER_SURFACE_STATE` that shaders read.
fn surface_state(address: u64, bytes: u64) -> Vec<u8> {
    const BUFFER: u64 = 4 << 29;
    // The size is rounded up to dwords, and its low bits then say by how much.
    let rounded = bytes.next_multiple_of(4);
    let last = (rounded + (rounded - bytes)).saturating_sub(1);
    let mut state = [0; SURFACE_STATE_BYTES as usize / 4];
    (state[0], state[2], state[3]) =
        (BUFFER, last & 0x7f | (last >> 7 & 0x3fff) << 16, last >> 21 << 21);
    (state[8], state[9], state[11]) = (address, address >> 32, bytes);
    dwords(state)
}
