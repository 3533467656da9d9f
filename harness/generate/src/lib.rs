//! Draws cases: programs that are valid and free of undefined behaviour by construction, and that
//! stay inside what a target advertises.
//!
//! A case first draws the part of everything that it may use (`swarm`) and the shape of its launch
//! (`grid`). It is then filled with checks, drawn from one table (`checks`), and may be given another
//! shape (`reshape`). Some cases are graphics pipelines, whose stages are each written so (`draws`).

mod aim;
mod availability;
mod built_ins;
mod checks;
mod code;
mod config;
mod dice;
mod draws;
mod expression;
mod float_controls;
mod grid;
pub mod inputs;
mod interface;
mod link;
mod profile;
mod program;
mod relations;
mod reshape;
mod shape;
mod shared;
mod support;
mod swarm;
mod values;

pub use aim::{Aim, AimedOp, AimedType};
pub use availability::{Availability, usage_types, variants};
pub use profile::{Profile, Untestable, untestable};

use arbitrary::Unstructured;
use assay_ir::{Environment, Features, Op, ScalarType};
use assay_oracle::case::Case;
use program::Generator;
use rand_xoshiro::{
    Xoshiro256PlusPlus,
    rand_core::{Rng, SeedableRng},
};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use support::Support;
use swarm::Swarm;

/// Draws a case from the rest of these bytes, of which any number will do. No profiles stand for all.
pub fn case(entropy: &mut Unstructured, profiles: &[Profile], features: &Features) -> Case {
    let bytes = entropy.bytes(entropy.len()).unwrap_or_default();
    let mut dice = Unstructured::new(bytes);
    if draws::is_chosen(bytes, profiles, features) {
        return draws::case(dice, profiles, features);
    }
    let support = swarm::draw_support(&mut dice, features, profiles);
    let swarm = match link::is_due(bytes, profiles, support) {
        true => link::swarm(&mut dice, support),
        false => Swarm::draw(&mut dice, support, profiles, &[]),
    };
    Generator::new(dice, support, swarm).run()
}

/// The case with this index in the campaign with this seed.
pub fn nth(seed: u64, index: u64, profiles: &[Profile], features: &Features) -> Case {
    let mut bytes = vec![0; config::program::ENTROPY_BYTES];
    entropy(seed, index).fill_bytes(&mut bytes);
    let mut drawn = case(&mut Unstructured::new(&bytes), profiles, features);
    drawn.name = name(features.environment, seed, index);
    drawn
}

/// The case for an input of a coverage-guided fuzzer, in one of the kinds of module that are offered.
///
/// The input is laid over a stream that its first bytes choose. So a short input gives a whole
/// program too, and a change further on leaves the start of the program as it was.
///
/// # Panics
///
/// If nothing is offered.
pub fn for_fuzzer(input: &[u8], offered: &[Features]) -> Case {
    let hash = |bytes: &[u8]| BuildHasherDefault::<DefaultHasher>::new().hash_one(bytes);
    let (head, rest) = input.split_at(input.len().min(size_of::<u64>()));
    let mut stream = entropy(hash(head), 0);
    let features = &offered[(stream.next_u64() % offered.len() as u64) as usize];
    let mut bytes = vec![0; config::program::ENTROPY_BYTES];
    stream.fill_bytes(&mut bytes);
    bytes.iter_mut().zip(rest).for_each(|(byte, given)| *byte ^= given);
    let mut drawn = case(&mut Unstructured::new(&bytes), &[], features);
    drawn.name = format!("crash-{:016x}", hash(input));
    drawn
}

fn entropy(seed: u64, index: u64) -> Xoshiro256PlusPlus {
    let campaign = Xoshiro256PlusPlus::seed_from_u64(seed).next_u64();
    Xoshiro256PlusPlus::seed_from_u64(campaign ^ index)
}

/// The name that [`nth`] gives a case.
pub fn name(environment: Environment, seed: u64, index: u64) -> String {
    format!("{environment}-{seed}-{index}")
}

/// Whether a target offers both the operation and the type.
pub fn offers(features: &Features, op: Op, scalar: ScalarType) -> bool {
    let support = Support { features, version: features.version };
    support.offers(op) && support.has_type(scalar)
}
