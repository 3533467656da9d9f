//! What ANV's serialized shader says of its binding table and its push data.

use crate::{
    Result,
    driver::blob::{Blob, require},
};

const COMPUTE_STAGE: usize = 5;
/// The sizes of the structs that are written whole.
const PROGRAM_DATA: usize = 152;
const RELOCATION: usize = 16;
const STATISTICS: usize = 72;
const SURFACE: usize = 16;
const PUSH_RANGE: usize = 8;
/// From the end of the statistics to the kind of layout: transform feedback, push descriptors, hashes.
const BEFORE_LAYOUT: usize = 114;
const INPUT_ATTACHMENTS: usize = 36;
const AFTER_INLINE_DWORDS: usize = 36;
/// Numbers in the place of a set's.
const PUSH_CONSTANTS: usize = 253;
const DESCRIPTOR_SET: usize = 254;

pub struct BindMap<'a> {
    pub constants: &'a [u8],
    /// Whether a set holds surface states, and not addresses with ranges.
    pub has_direct_descriptors: bool,
    pub surfaces: Vec<Surface>,
    /// The byte of the driver's push constants at which the push data starts.
    pub push_start: usize,
    /// The dwords of the driver's push constants that the inline data holds.
    pub inline_dwords: &'a [u8],
}

/// An entry of the binding table.
pub enum Surface {
    Set(usize),
    /// `index` counts the descriptors of all the set's bindings.
    Descriptor {
        set: usize,
        index: usize,
    },
}

impl<'a> BindMap<'a> {
    pub fn read(binary: &'a [u8]) -> Result<Self> {
        let blob = Blob(binary);
        let code = Blob(blob.bytes(8, blob.u32(4)?)?);
        let program = blob.from(8 + code.0.len())?;
        let is_compute = [blob.u32(0)?, program.u32(0)?] == [COMPUTE_STAGE; 2];
        require(is_compute && program.u32(28)? == code.0.len(), "it holds no compute shader")?;
        let constants = code.bytes(program.u32(36)?, program.u32(32)?)?;
        let statistics = program.from(PROGRAM_DATA + program.u32(40)? * RELOCATION)?;
        let map = statistics.from(4 + statistics.u32(0)? * STATISTICS + BEFORE_LAYOUT)?;
        let (layout, samplers) = (map.number(0, 2)?, map.number(5, 3)?);
        require(matches!(layout, 0..=2) && samplers == 0, "its kind of layout is unknown")?;
        let table = map.bytes(8, map.u8(4)? * SURFACE)?;
        let ranges = map.from(8 + table.len() + INPUT_ATTACHMENTS)?;
        let inline = ranges.from(4 * PUSH_RANGE)?;
        let inline_dwords = inline.bytes(1, inline.u8(0)?)?;
        let is_whole = inline.0.len() == 1 + inline_dwords.len() + AFTER_INLINE_DWORDS;
        require(is_whole, "it has another length")?;
        let pushes_only_constants = (ranges.u8(7)? == 0 || ranges.u8(4)? == PUSH_CONSTANTS)
            && ranges.u8(PUSH_RANGE + 7)? == 0;
        require(pushes_only_constants, "it pushes a buffer")?;
        let surface = |entry| match (Blob(entry).u8(12)?, Blob(entry).u32(0)?) {
            (DESCRIPTOR_SET, set) => Ok(Surface::Set(set)),
            (set, index) => Ok(Surface::Descriptor { set, index }),
        };
        Ok(Self {
            constants,
            has_direct_descriptors: layout == 2,
            surfaces: table.chunks(SURFACE).map(surface).collect::<Result<_>>()?,
            push_start: ranges.u8(6)? * 32,
            inline_dwords,
        })
    }
}
