//! What NVK binds as constant buffers, from its serialized shader.

use crate::{
    Result, Unliftable,
    code::Word,
    driver::{
        Launch,
        blob::{Blob, require},
        launch::{Bound, dwords},
    },
    text::Header,
    unknown,
};

/// Where the fields are.
const SHADER_MODEL: usize = 4;
const WORKGROUP_SIZE: usize = 48;
const BUFFER_MAP: usize = 736;
const CODE_SIZE: usize = 876;
const DATA_SIZE: usize = 880;
const CODE: usize = 884;
const MOST_BUFFERS: usize = 16;

/// Where the fields of the root table are.
const WORKGROUP_COUNTS: usize = 12;
const SET_ADDRESSES: usize = 40;
const DYNAMIC_STARTS: usize = 552;
const DYNAMIC_DESCRIPTORS: usize = 768;
const PUSH_CONSTANTS: usize = 1792;
const ROOT_BYTES: usize = 2048;
const SETS: usize = 32;
const MOST_DYNAMIC: usize = 64;
const DESCRIPTOR_BYTES: usize = 16;

pub struct ConstantBuffers {
    /// The offset in the driver's memory of a table with the address of each.
    pub addresses: u64,
    pub handles: Handles,
}

/// How the descriptor of a uniform buffer packs its address below its size.
#[derive(Clone, Copy)]
pub struct Handles {
    dropped_bits: u64,
    address_bits: u64,
}

impl Handles {
    fn of(shader_model: usize) -> Result<Self> {
        match shader_model {
            75..90 => Ok(Self { dropped_bits: 4, address_bits: 45 }),
            90.. => Ok(Self { dropped_bits: 6, address_bits: 51 }),
            _ => unknown("the descriptors of a chip before Turing"),
        }
    }

    pub fn address(self, handle: Word) -> Word {
        (handle & ((1 << self.address_bits) - 1)) << self.dropped_bits
    }

    fn descriptor(self, bound: Bound) -> [u64; 4] {
        let (first, size) = match bound.is_uniform {
            true => (
                bound.start() >> self.dropped_bits
                    | (bound.range.next_multiple_of(64) >> 4) << self.address_bits,
                0,
            ),
            false => (bound.start(), bound.range.next_multiple_of(4)),
        };
        [first, first >> 32, size, 0]
    }
}

impl ConstantBuffers {
    pub fn read(binary: &[u8], header: &Header, launch: &mut Launch) -> Result<Self> {
        let blob = Blob(binary);
        let data = blob.from(CODE + blob.u32(CODE_SIZE)?)?.0;
        require(data.len() == blob.u32(DATA_SIZE)?, "it has another length")?;
        let sides = [0, 2, 4]
            .map(|offset| blob.number(WORKGROUP_SIZE + offset, 2).map_or(0, |side| side as u32));
        require(sides == header.workgroup_size, "it has another workgroup size")?;
        let handles = Handles::of(blob.u8(SHADER_MODEL)?)?;
        let fixed = |launch: &Launch, set| -> Vec<_> {
            launch.in_set(set).filter(|bound| bound.dynamic_offset.is_none()).collect()
        };
        let sets: [_; SETS] = std::array::from_fn(|set| {
            let bytes =
                dwords(fixed(launch, set).into_iter().flat_map(|bound| handles.descriptor(bound)));
            let offset = launch.memory.add(&bytes);
            (launch.memory.address_of(offset), bytes.len() as u64)
        });
        let root = root_table(launch, &sets, handles);
        let [root, data] = [&root[..], data].map(|bytes| launch.memory.add(bytes));
        let address = |index: usize| {
            let entry = blob.from(BUFFER_MAP + 4 + 8 * index)?;
            let (set, dynamic, offset) = (entry.u8(1)?, entry.u8(2)?, entry.u32(4)?);
            let found = match entry.u8(0)? {
                1 => Some(launch.memory.address_of(root)),
                2 => Some(launch.memory.address_of(data)),
                3 => sets.get(set).map(|&(address, _)| address),
                4 => launch
                    .dynamic()
                    .filter(|bound| bound.set as usize == set)
                    .nth(dynamic)
                    .map(|bound| bound.start()),
                5 => fixed(launch, set).get(offset / DESCRIPTOR_BYTES).map(Bound::start),
                _ => None,
            };
            found.map(u64::to_le_bytes).ok_or(Unliftable::Binary("it binds what the run does not"))
        };
        let count = blob.u32(BUFFER_MAP)?;
        require(count <= MOST_BUFFERS, "it has too many constant buffers")?;
        let table = (0..count).map(address).collect::<Result<Vec<_>>>()?;
        Ok(Self { addresses: launch.memory.add(&table.concat()), handles })
    }
}

/// `sets` has the address and the size of each.
fn root_table(launch: &Launch, sets: &[(u64, u64)], handles: Handles) -> [u8; ROOT_BYTES] {
    let mut root = [0; ROOT_BYTES];
    let mut put =
        |offset: usize, bytes: &[u8]| root[offset..][..bytes.len()].copy_from_slice(bytes);
    put(WORKGROUP_COUNTS, &dwords(launch.groups.map(u64::from)));
    put(
        SET_ADDRESSES,
        &dwords(sets.iter().flat_map(|&(address, size)| [address, address >> 32, size, 0])),
    );
    for set in 0..SETS {
        put(
            DYNAMIC_STARTS + set,
            &[launch.dynamic().filter(|bound| (bound.set as usize) < set).count() as u8],
        );
    }
    // The first dwords of all dynamic descriptors come before any second one.
    for dword in 0..4 {
        let all = launch.dynamic().take(MOST_DYNAMIC).map(|bound| handles.descriptor(bound)[dword]);
        put(DYNAMIC_DESCRIPTORS + 4 * MOST_DYNAMIC * dword, &dwords(all));
    }
    put(PUSH_CONSTANTS, &launch.pushed::<{ ROOT_BYTES - PUSH_CONSTANTS }>());
    root
}
