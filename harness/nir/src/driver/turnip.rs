//! Turnip, the driver for Qualcomm's Adreno. Its text is from before the passes for each variant.

use super::{Launch, Model, launch::dwords};
use crate::{
    Result, changed,
    code::{Word, Words},
    lift::{Call, Lifter},
    unknown,
};
use assay_ir::{Op, spirv::GroupOperation};
use smallvec::smallvec;

/// The last set is the driver's, and holds the dynamic descriptors of all the others.
const SETS: usize = 8;
/// What we keep of a descriptor: an address, and a size.
const DESCRIPTOR_BYTES: u64 = 16;
const SIZE_IN_DESCRIPTOR: u64 = 8;

/// Both are offsets in the driver's memory.
pub struct Turnip {
    sets: [u64; SETS],
    push_constants: u64,
}

impl Turnip {
    pub fn new(device_name: &str, launch: &mut Launch) -> Result<Self> {
        // Other chips lay out descriptors and push constants in other ways, and nothing that the
        // driver gives out says which.
        if !device_name.ends_with(" 750") {
            return unknown(format_args!("the descriptors of {device_name}"));
        }
        let sets = std::array::from_fn(|set| {
            let bound: Vec<_> = match set == SETS - 1 {
                true => launch.dynamic().collect(),
                false => {
                    launch.in_set(set).filter(|bound| bound.dynamic_offset.is_none()).collect()
                }
            };
            // A storage buffer has a second descriptor, for bytes.
            let descriptors = bound.into_iter().flat_map(|bound| {
                let descriptor = [bound.start(), bound.start() >> 32, bound.range, 0];
                std::iter::repeat_n(descriptor, if bound.is_uniform { 1 } else { 2 })
            });
            launch.memory.add(&dwords(descriptors.flatten()))
        });
        let pushed = launch.pushed::<256>();
        Ok(Self { sets, push_constants: launch.memory.add(&pushed) })
    }
}

impl Model for Turnip {
    fn intrinsic<'c>(&self, lifter: &Lifter<'c>, call: &Call<'_, 'c>) -> Result<Option<Words<'c>>> {
        let rotated = |lane: Word<'c>| {
            Ok(lifter.read_lane(call.vector(0)?, lane & u64::from(lifter.subgroup_size - 1)))
        };
        Ok(Some(match call.name {
            "load_local_invocation_id" if lifter.header.has_square_quads => {
                return unknown("invocations in Adreno's tiles");
            }
            "load_subgroup_id_shift_ir3" => {
                smallvec![lifter.code.u32(lifter.subgroup_size.ilog2())]
            }
            "bindless_resource_ir3" => {
                match self.sets.get(call.intrinsic.number("desc_set")? as usize) {
                    Some(&set) => smallvec![call.scalar(0)? * DESCRIPTOR_BYTES + set],
                    None => return call.misshapen(),
                }
            }
            // In the 16-bit elements of the first descriptor.
            "get_ssbo_size" => {
                smallvec![
                    lifter.load_word(
                        lifter.in_driver_memory(call.scalar(0)? + SIZE_IN_DESCRIPTOR),
                        32
                    ) >> 1
                ]
            }
            // The push constants come first among the constant registers, which hold a dword each.
            "load_const_ir3" if call.result()?.bits == 32 => {
                let offset = (call.scalar(0)? + call.base()?) * 4 + self.push_constants;
                lifter.access(call, lifter.in_driver_memory(offset), 1)?
            }
            "shuffle_xor_uniform_ir3" => rotated(lifter.lane() ^ call.scalar(1)?)?,
            "shuffle_up_uniform_ir3" => rotated(lifter.lane() - call.scalar(1)?)?,
            "shuffle_down_uniform_ir3" => rotated(lifter.lane() + call.scalar(1)?)?,
            // Any of the lanes that ask may be the one.
            "read_invocation_cond_ir3" => {
                let asking = call.scalar(1)?.select(lifter.lane(), u64::MAX);
                let first =
                    lifter.combine(Op::GroupNonUniformUMin, GroupOperation::Reduce, asking, None);
                lifter.read_lane(call.vector(0)?, first)
            }
            _ => return Ok(None),
        }))
    }

    fn buffer<'c>(&self, lifter: &Lifter<'c>, handle: &[Word<'c>]) -> Result<Word<'c>> {
        let &[descriptor] = handle else { return changed("a descriptor is a vector") };
        Ok(lifter.load_word(lifter.in_driver_memory(descriptor), 64))
    }
}
