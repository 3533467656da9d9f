//! What the registers hold when a shader of RADV starts, from its serialized form.

use crate::{
    Result,
    driver::{
        Launch,
        blob::{Blob, require},
        launch::{Bound, dwords},
    },
    text::Header,
};
use std::collections::BTreeMap;

/// Where the fields are.
const INVOCATIONS: usize = 64;
const INLINED_PUSH_CONSTANTS: usize = 72;
const SET_REGISTERS: usize = 112;
const OTHER_REGISTERS: usize = 180;
const WORKGROUP_SIZE: usize = 472;
const USES_WORKGROUP_ID: usize = 484;
const COMPUTE_FLAGS: usize = 490;
const TOTAL_SIZE: usize = 632;

const USES_WAVE_INFO: usize = 2;
const SETS: usize = 32;
/// Among the other registers.
const PUSH_CONSTANTS: usize = 1;
const INLINE_PUSH_CONSTANTS: usize = 2;
const ALL_SETS: usize = 3;
const DYNAMIC_DESCRIPTORS: usize = 18;
const GRID_SIZE: usize = 20;

#[derive(Clone)]
pub enum Argument {
    Known(Vec<u64>),
    WorkgroupId(usize),
    /// The number of waves in the workgroup, and that of this one.
    WaveInfo,
    /// Ten bits for each axis.
    PackedLocalId,
    LocalId(usize),
}

pub struct Arguments {
    pub by_index: BTreeMap<u64, Argument>,
    /// The offset of the constant table in the driver's memory.
    pub constants: u64,
}

impl Arguments {
    /// `generation` is the major number of the graphics core.
    pub fn read(
        binary: &[u8],
        generation: u32,
        header: &Header,
        launch: &mut Launch,
    ) -> Result<Self> {
        let blob = Blob(binary);
        require(blob.u32(TOTAL_SIZE)? == binary.len(), "it has another length")?;
        let size = dwords(header.workgroup_size.map(u64::from));
        let is_ours = blob.bytes(WORKGROUP_SIZE, 12)? == size
            && blob.u32(INVOCATIONS)? == header.invocations() as usize;
        require(is_ours, "it has another workgroup size")?;
        // The first argument takes two registers, and every later one but the last takes one.
        let mut by_index = BTreeMap::from([(0, Argument::Known(Vec::new()))]);
        for (register, values) in user_data(blob, launch)? {
            by_index.insert(register.wrapping_sub(1), Argument::Known(values));
        }
        require(by_index.keys().copied().eq(0..by_index.len() as u64), "its registers have gaps")?;
        let mut later = Vec::new();
        for axis in 0..3 {
            let is_passed = generation < 12 && blob.u8(USES_WORKGROUP_ID + axis)? != 0;
            later.extend(is_passed.then_some(Argument::WorkgroupId(axis)));
        }
        later.extend((blob.u8(COMPUTE_FLAGS)? & USES_WAVE_INFO != 0).then_some(Argument::WaveInfo));
        if generation < 11 {
            let scratch_offset = Argument::Known(Vec::new());
            later.extend([scratch_offset].into_iter().chain((0..3).map(Argument::LocalId)));
        } else {
            later.push(Argument::PackedLocalId);
        }
        by_index.extend((by_index.len() as u64..).zip(later));
        // The table follows the code.
        let table = (header.constant_bytes as usize).next_multiple_of(4);
        let constants = launch.memory.add(blob.bytes(binary.len().wrapping_sub(table), table)?);
        Ok(Self { by_index, constants })
    }
}

/// The first register of each argument that the command buffer sets, and its values. A pointer is
/// the low half of an address.
fn user_data(blob: Blob, launch: &mut Launch) -> Result<Vec<(u64, Vec<u64>)>> {
    let registers = |offset: usize| Ok((blob.number(offset, 1)?, blob.u8(offset + 1)?));
    let other = |index: usize| registers(OTHER_REGISTERS + 2 * index);
    let sets: [_; SETS] = std::array::from_fn(|set| {
        let fixed = launch.in_set(set).filter(|bound| bound.dynamic_offset.is_none());
        let bytes: Vec<u8> = fixed.flat_map(descriptor).collect();
        launch.memory.add(&bytes)
    });
    let dynamic: Vec<u8> = launch.dynamic().flat_map(descriptor).collect();
    let (pushed, groups) = (launch.pushed::<256>(), launch.groups.map(u64::from));
    let memory = &mut launch.memory;
    let mut data = vec![
        (other(PUSH_CONSTANTS)?, vec![memory.add(&pushed)]),
        (other(ALL_SETS)?, vec![memory.add(&dwords(sets))]),
        (other(DYNAMIC_DESCRIPTORS)?, vec![memory.add(&dynamic)]),
    ];
    for (set, offset) in sets.into_iter().enumerate() {
        data.push((registers(SET_REGISTERS + 2 * set)?, vec![offset]));
    }
    let ((first, count), mask) =
        (other(INLINE_PUSH_CONSTANTS)?, blob.number(INLINED_PUSH_CONSTANTS, 8)?);
    require(count == mask.count_ones() as usize, "it inlines other push constants")?;
    for (register, dword) in (first..).zip((0..64).filter(|dword| mask >> dword & 1 == 1)) {
        data.push(((register, 1), vec![Blob(&pushed).number(4 * dword, 4)?]));
    }
    let grid = other(GRID_SIZE)?;
    let offset = memory.add(&dwords(groups));
    let address = memory.address_of(offset);
    data.push((grid, if grid.1 == 2 { vec![address, address >> 32] } else { groups.into() }));
    let used = data.into_iter().filter(|((_, count), _)| *count > 0);
    Ok(used.map(|((register, _), values)| (register, values)).collect())
}

/// The fourth dword holds the format, which no shader reads.
fn descriptor(bound: Bound) -> Vec<u8> {
    // The hardware checks bounds by dwords.
    dwords([bound.start(), bound.start() >> 32, bound.range.next_multiple_of(4), 0])
}
