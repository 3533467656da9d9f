//! NVK, NVIDIA's driver. Its text is what NAK translates, with jumps in place of constructs.

mod constant_buffers;
mod matrix;

use super::{Launch, Model};
use crate::{
    Result, changed,
    code::{Word, Words},
    lift::{Call, Lifter, Place},
    text::Header,
    unknown,
};
use assay_ir::spirv::BuiltIn;
use constant_buffers::ConstantBuffers;
use smallvec::smallvec;

pub struct Nvk(ConstantBuffers);

impl Nvk {
    pub fn new(binary: &[u8], header: &Header, launch: &mut Launch) -> Result<Self> {
        ConstantBuffers::read(binary, header, launch).map(Self)
    }
}

impl Model for Nvk {
    fn intrinsic<'c>(&self, lifter: &Lifter<'c>, call: &Call<'_, 'c>) -> Result<Option<Words<'c>>> {
        let address = || Ok(call.address(0)? + call.base()?);
        let in_buffer = |start: Word<'c>| {
            Ok(Place::Global(start + (call.scalar(1)? + call.base()?).resized(64)))
        };
        Ok(Some(match call.name {
            "load_sysval_nv" => smallvec![system_register(lifter, call.base()?)?],
            "ldc_nv" => {
                let entry = lifter.in_driver_memory(call.scalar(0)? * 8 + self.0.addresses);
                lifter.access(call, in_buffer(lifter.load_word(entry, 64))?, 2)?
            }
            "ldcx_nv" => {
                lifter.access(call, in_buffer(self.0.handles.address(call.scalar(0)?))?, 2)?
            }
            "load_global_nv" => {
                let (words, is_wanted) =
                    (lifter.access(call, Place::Global(address()?), 2)?, call.scalar(1)?);
                words.iter().map(|&word| is_wanted.select(word, 0)).collect()
            }
            "store_global_nv" | "global_atomic_nv" | "global_atomic_swap_nv" => {
                lifter.access(call, Place::Global(address()?), 1)?
            }
            "load_scratch_nv" | "store_scratch_nv" => {
                lifter.access(call, Place::Scratch(address()?), 1)?
            }
            "load_shared_nv" | "store_shared_nv" | "shared_atomic_nv" | "shared_atomic_swap_nv" => {
                let offset = call.address(0)? << call.intrinsic.number("offset_shift_nv")?;
                lifter.access(call, Place::Shared(offset + call.base()?), 1)?
            }
            // NAK keeps the blocks in the order of the constructs that they came from, so the lanes
            // that wait at the earliest instruction are those that these barriers bring together.
            "bar_set_nv" | "bar_break_nv" => smallvec![lifter.code.u32(0u32)],
            "bar_sync_nv" => {
                lifter.wait_for_subgroup();
                Words::new()
            }
            "pin_cx_handle_nv" | "unpin_cx_handle_nv" | "ssa_bar_nv" => Words::new(),
            "cmat_muladd_nv" => matrix::multiply_add(lifter, call)?,
            "cmat_mov_transpose_nv" => matrix::transpose(lifter, call)?,
            "cmat_load_shared_nv" => matrix::load_shared(lifter, call)?,
            _ => return Ok(None),
        }))
    }

    fn buffer<'c>(&self, _: &Lifter<'c>, _: &[Word<'c>]) -> Result<Word<'c>> {
        changed("NVK has left an access to a buffer unlowered")
    }
}

fn system_register<'c>(lifter: &Lifter<'c>, number: u64) -> Result<Word<'c>> {
    let from = |first: u64| (number - first) as usize;
    let mask = |relation| lifter.lane_mask(relation).map(|words| words[0]);
    let word = match number {
        0 => Some(lifter.lane()),
        0x21..=0x23 => Some(lifter.built_in(BuiltIn::LocalInvocationId)[from(0x21)]),
        0x25..=0x27 => Some(lifter.built_in(BuiltIn::WorkgroupId)[from(0x25)]),
        0x38..=0x3c => mask(["eq", "lt", "le", "gt", "ge"][from(0x38)]),
        _ => None,
    };
    word.map_or_else(|| unknown(format_args!("the system register {number:#x}")), Ok)
}
