//! RADV, AMD's driver. Its text is what ACO selects instructions from.

mod arguments;
mod matrix;

use super::{Launch, Model};
use crate::{
    Compiled, Result, changed,
    code::{Word, Words, packed},
    lift::{Call, Lifter, Place},
    text::Header,
    unknown,
};
use arguments::{Argument, Arguments};
use assay_ir::{
    Op,
    spirv::{BuiltIn, GroupOperation},
};
use smallvec::smallvec;

/// The upper half that the shader gives the driver's 32-bit pointers.
const HIGH_ADDRESS: u64 = 0xffff_8000;

pub struct Radv {
    generation: u32,
    arguments: Arguments,
}

/// From a name such as `AMD Radeon RX 7900 XTX (RADV NAVI31)`.
fn generation(device_name: &str) -> Result<u32> {
    let chip = device_name.rsplit_once("RADV ").map_or("", |(_, chip)| chip.trim_end_matches(')'));
    let known = [("GFX120", 12), ("GFX115", 11), ("NAVI3", 11), ("NAVI2", 10), ("NAVI1", 10)];
    match known.iter().find(|(prefix, _)| chip.starts_with(prefix)) {
        Some(&(_, generation)) => Ok(generation),
        None => unknown(format_args!("the registers of {device_name}")),
    }
}

impl Radv {
    pub fn new(compiled: &Compiled, header: &Header, launch: &mut Launch) -> Result<Self> {
        let generation = generation(compiled.device_name)?;
        Ok(Self {
            generation,
            arguments: Arguments::read(compiled.binary, generation, header, launch)?,
        })
    }

    fn argument<'c>(&self, lifter: &Lifter<'c>, call: &Call<'_, 'c>) -> Result<Words<'c>> {
        let is_vector = call.name == "load_vector_arg_amd";
        let words: Words = match (self.arguments.by_index.get(&call.base()?), is_vector) {
            (Some(Argument::Known(values)), false) => {
                values.iter().map(|&value| lifter.code.u32(value)).collect()
            }
            (Some(&Argument::WorkgroupId(axis)), false) => {
                smallvec![lifter.built_in(BuiltIn::WorkgroupId)[axis]]
            }
            (Some(Argument::WaveInfo), false) => {
                let wave = lifter.subgroup_id();
                smallvec![(wave << 20) | (wave << 6) | u64::from(lifter.subgroup_count())]
            }
            (Some(&Argument::LocalId(axis)), true) => smallvec![self.local_id(lifter)[axis]],
            (Some(Argument::PackedLocalId), true) => {
                let id = self.local_id(lifter);
                smallvec![id[0] | (id[1] << 10) | (id[2] << 20)]
            }
            _ => return changed("an argument is not where the binary has it"),
        };
        call.leading(&words)
    }

    /// Since GFX12 the hardware can deal out squares of four. Before, the shader shuffles the ids.
    fn local_id<'c>(&self, lifter: &Lifter<'c>) -> Words<'c> {
        match self.generation >= 12 && lifter.header.has_square_quads {
            true => lifter.local_id_in_squares(),
            false => lifter.built_in(BuiltIn::LocalInvocationId),
        }
    }
}

impl Model for Radv {
    fn intrinsic<'c>(&self, lifter: &Lifter<'c>, call: &Call<'_, 'c>) -> Result<Option<Words<'c>>> {
        if let Some(lane) = source_lane(lifter, call)? {
            // Without it an inactive lane gives 0, and with it what that lane last held. Both stay open.
            call.intrinsic.disregard(&["fetch_inactive"]);
            return Ok(Some(lifter.read_lane(call.vector(0)?, lane)));
        }
        Ok(Some(match call.name {
            "load_scalar_arg_amd" | "load_vector_arg_amd" => self.argument(lifter, call)?,
            "load_ttmp_register_amd" => smallvec![trap_register(lifter, call.base()?)?],
            "load_global_amd" | "store_global_amd" => {
                lifter.access(call, global(lifter, call, call.address(1)?)?, 2)?
            }
            "global_atomic_amd" => {
                lifter.atomic(call, global(lifter, call, call.scalar(2)?)?, 1)?
            }
            "global_atomic_swap_amd" => {
                lifter.atomic(call, global(lifter, call, call.scalar(3)?)?, 1)?
            }
            "load_constant" => {
                let offset = call.scalar(0)? + call.base()? + self.arguments.constants;
                lifter.access(call, lifter.in_driver_memory(offset), 1)?
            }
            "load_shared2_amd" => {
                let bits = call.result()?.bits;
                shared_pair(call, bits)?
                    .iter()
                    .map(|&place| lifter.load_word(place, bits))
                    .collect()
            }
            "store_shared2_amd" => {
                let &[first, second] = call.vector(0)? else { return call.misshapen() };
                let places = shared_pair(call, first.bits())?;
                places
                    .into_iter()
                    .zip([first, second])
                    .for_each(|(place, word)| lifter.store(place, word));
                Words::new()
            }
            "shared_append_amd" => smallvec![count_lanes(lifter, call, Op::AtomicIAdd)?],
            "shared_consume_amd" => smallvec![count_lanes(lifter, call, Op::AtomicISub)?],
            "mbcnt_amd" => {
                let earlier =
                    call.scalar(0)?.resized(64) & ((lifter.code.u64(1) << lifter.lane()) - 1);
                smallvec![earlier.unary(Op::BitCount).resized(32) + call.scalar(1)?]
            }
            "write_invocation_amd" => {
                let is_written = lifter.lane().equals(call.scalar(2)?);
                let pairs = call.vector(1)?.iter().zip(call.vector(0)?);
                pairs.map(|(&new, &old)| is_written.select(new, old)).collect()
            }
            "dpp16_shift_amd" => {
                let (lane, source) = (lifter.lane(), lifter.lane() + call.base()?);
                let is_in_row = (lane ^ source).is_below(16);
                let words = lifter.read_lane(call.vector(0)?, source);
                words.iter().map(|&word| is_in_row.select(word, 0)).collect()
            }
            "cmat_muladd_amd" => matrix::multiply_add(lifter, call, self.generation)?,
            _ => return Ok(None),
        }))
    }

    /// A handle is a descriptor, or the pointer to one that lanes do not share.
    fn buffer<'c>(&self, lifter: &Lifter<'c>, handle: &[Word<'c>]) -> Result<Word<'c>> {
        let address = match *handle {
            [low, high, _, _] => packed(&[low, high & 0xffff], 64),
            [pointer] => Some(lifter.load_word(lifter.in_driver_memory(pointer), 64)),
            _ => None,
        };
        address.map_or_else(|| changed("a descriptor has another size"), Ok)
    }
}

/// If the intrinsic reads the value of one lane: which.
fn source_lane<'c>(lifter: &Lifter<'c>, call: &Call<'_, 'c>) -> Result<Option<Word<'c>>> {
    // The numbers in `((id & 31) | 0) ^ 16`, or the digits of `1032`.
    let pattern = || call.intrinsic.text("swizzle_mask");
    Ok(Some(match call.name {
        "masked_swizzle_amd" => {
            let numbers = pattern()?.split(|letter: char| !letter.is_ascii_digit());
            let numbers: Vec<u64> = numbers.filter_map(|digits| digits.parse().ok()).collect();
            let [and, or, xor] = numbers[..] else { return call.misshapen() };
            ((lifter.lane() & (and | !31)) | or) ^ xor
        }
        "quad_swizzle_amd" => {
            let table = u64::from_str_radix(pattern()?, 16).or_else(|_| call.misshapen())?;
            let lane = lifter.lane();
            (lane & !3) | ((lane.like(table) >> ((!lane & 3) << 2)) & 3)
        }
        "lane_permute_16_amd" => {
            let Some(table) = packed(&[call.scalar(1)?, call.scalar(2)?], 64) else {
                return call.misshapen();
            };
            let lane = lifter.lane();
            (lane & !15) | ((table >> ((lane & 15) << 2)).resized(32) & 15)
        }
        _ => return Ok(None),
    }))
}

/// On GFX12 the ids are in registers of the trap handler.
fn trap_register<'c>(lifter: &Lifter<'c>, number: u64) -> Result<Word<'c>> {
    let group = || lifter.built_in(BuiltIn::WorkgroupId);
    match number {
        7 => Ok(group()[1] | (group()[2] << 16)),
        8 => Ok(lifter.subgroup_id() << 25),
        9 => Ok(group()[0]),
        _ => unknown(format_args!("the register ttmp{number}")),
    }
}

fn global<'c>(lifter: &Lifter<'c>, call: &Call<'_, 'c>, offset: Word<'c>) -> Result<Place<'c>> {
    let address = call.address(0)? + offset.resized(64) + call.base()?;
    let is_drivers = (address >> 32).equals(HIGH_ADDRESS);
    Ok(Place::Global(is_drivers.select(lifter.driver_address(address.resized(32)), address)))
}

/// The two offsets count elements, or runs of 64 of them.
fn shared_pair<'c>(call: &Call<'_, 'c>, bits: u32) -> Result<[Place<'c>; 2]> {
    let unit = u64::from(bits / 8) * if call.intrinsic.number("st64")? == 0 { 1 } else { 64 };
    let place =
        |key| Ok(Place::Shared(call.address(0)? + call.intrinsic.number(key)?.wrapping_mul(unit)));
    Ok([place("offset0")?, place("offset1")?])
}

/// One atomic with the number of active lanes, whose result they all get.
fn count_lanes<'c>(lifter: &Lifter<'c>, call: &Call<'_, 'c>, op: Op) -> Result<Word<'c>> {
    let count = lifter.combine(
        Op::GroupNonUniformIAdd,
        GroupOperation::Reduce,
        lifter.code.u32(1u32),
        None,
    );
    // The other lanes change nothing.
    let operand = lifter.elect().select(count, 0);
    Ok(lifter.read_first(lifter.update(
        op,
        Place::Shared(lifter.code.u32(call.base()?)),
        &[operand],
    )))
}
