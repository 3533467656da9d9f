//! Cases whose checks are mostly of the operations and types that a user names.
//!
//! An aimed case is drawn by the ordinary kinds of check. While one is written the swarm has a *focus*,
//! which its choices of operation and type follow. A check that misses the focus all the same is taken
//! back, so no kind needs to declare what it can write.

mod draw;
mod lead;
mod names;

pub use lead::Lead;
pub use names::{AimedOp, AimedType};

use super::{Availability, Profile, availability, config, draws, profile, support::Support};
use anyhow::ensure;
use arbitrary::Unstructured;
use assay_ir::{Environment, Features, Op};
use assay_oracle::{
    case::Case,
    usage::{self, Usage},
};
use std::{collections::BTreeSet, fmt};

/// The default is no aim.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Aim {
    ops: BTreeSet<AimedOp>,
    types: BTreeSet<AimedType>,
    usages: Vec<Usage>,
}

impl Aim {
    /// Each operation at each type. No operations stand for all, and so do no types.
    pub fn new(ops: &[AimedOp], types: &[AimedType]) -> anyhow::Result<Self> {
        let (ops, types) = (ops.iter().copied().collect(), types.iter().copied().collect());
        let mut aim = Self { ops, types, usages: Vec::new() };
        if !aim.is_empty() {
            aim.usages = all_usages().filter(|&usage| aim.names(usage)).collect();
            ensure!(!aim.usages.is_empty(), "SPIR-V has no form of {aim}{}", aim.other_forms());
        }
        Ok(aim)
    }

    pub fn is_empty(&self) -> bool {
        self.ops.is_empty() && self.types.is_empty()
    }

    pub fn ops(&self) -> impl Iterator<Item = AimedOp> {
        self.ops.iter().copied()
    }

    pub fn types(&self) -> impl Iterator<Item = AimedType> {
        self.types.iter().copied()
    }

    /// The signless uses that it names, in either kind of module.
    pub fn usages(&self) -> &[Usage] {
        &self.usages
    }

    /// Those of its uses that a target offers, and that checks of these profiles can hold.
    pub fn within_reach(
        &self,
        profiles: &[Profile],
        features: &Features,
    ) -> impl Iterator<Item = Usage> {
        let support = Support { features, version: features.version };
        let allowed =
            draws::aimed_guests(profiles, features).unwrap_or(profile::meant(profiles).to_vec());
        self.usages.iter().copied().filter(move |&usage| {
            Availability::of(usage, [features]) == Availability::Offered
                && !lead::hosts(usage, support, &allowed).is_empty()
        })
    }

    /// Whether a target with these features has anything to be tested under this aim.
    pub fn is_testable(&self, profiles: &[Profile], features: &Features) -> bool {
        self.is_empty() || self.within_reach(profiles, features).next().is_some()
    }

    /// The case with this index in the campaign with this seed. With no aim it is [`crate::nth`]'s.
    pub fn nth(&self, seed: u64, index: u64, profiles: &[Profile], features: &Features) -> Case {
        let wanted: Vec<_> = self.within_reach(profiles, features).collect();
        let (mut source, mut bytes) = (super::entropy(seed, index), Vec::new());
        let attempt = |_| {
            bytes.resize(config::aim::ENTROPY_BYTES, 0);
            rand_xoshiro::rand_core::Rng::fill_bytes(&mut source, &mut bytes);
            draw::case(Unstructured::new(&bytes), self, &wanted, profiles, features)
        };
        let tries = if wanted.is_empty() { 0 } else { config::aim::CASE_TRIES };
        match (0..tries).find_map(attempt) {
            Some(mut case) => {
                case.name = super::name(features.environment, seed, index);
                case
            }
            None => super::nth(seed, index, profiles, features),
        }
    }

    fn names(&self, usage: Usage) -> bool {
        let is_named = self.ops.iter().any(|op| op.names(usage));
        let has_type = match usage::is_typeless(usage.op) {
            true => is_named,
            false => self.types.iter().any(|ty| ty.names(usage, is_named)),
        };
        (is_named || self.ops.is_empty()) && (has_type || self.types.is_empty())
    }

    /// What its operations take instead, for an aim that names nothing.
    fn other_forms(&self) -> String {
        const SHOWN: usize = 12;
        let named = all_usages().filter(|&usage| self.ops.iter().any(|op| op.names(usage)));
        let types: BTreeSet<_> = named.map(|usage| (usage.source(), usage.ty)).collect();
        let spell = |&(from, ty)| AimedType { from, ty }.to_string();
        let shown: Vec<_> = types.iter().take(SHOWN).map(spell).collect();
        match types.len() {
            0 => String::new(),
            1..=SHOWN => format!(": try --type {}", shown.join(", ")),
            _ => format!(": try --type {} and so on", shown.join(", ")),
        }
    }
}

fn all_usages() -> impl Iterator<Item = Usage> {
    let rows = Op::ALL
        .iter()
        .flat_map(|&op| availability::variants(op).into_iter().map(move |variant| (op, variant)));
    rows.flat_map(|(op, variant)| {
        availability::usage_types().map(move |ty| Usage { op, variant, ty })
    })
    .filter(|&usage| {
        [Environment::Vulkan, Environment::OpenCl]
            .into_iter()
            .any(|environment| availability::exists(usage, environment))
    })
}

/// Such as `FAdd, FMul at f16`.
impl fmt::Display for Aim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ops: Vec<_> = self.ops().map(|op| op.to_string()).collect();
        let types: Vec<_> = self.types().map(|ty| ty.to_string()).collect();
        let joint = if ops.is_empty() || types.is_empty() { "" } else { " at " };
        write!(f, "{}{joint}{}", ops.join(", "), types.join(", "))
    }
}
