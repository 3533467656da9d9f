//! The few uses that one aimed case is about.

use super::Aim;
use crate::{
    Profile, availability,
    checks::takes_matrices,
    config::{self, aim as odds},
    dice::Dice,
    expression,
    support::Support,
};
use assay_ir::{Class, Family, Op, ScalarType};
use assay_oracle::usage::Usage;

/// A use, and the profile whose checks are to hold it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lead {
    pub usage: Usage,
    pub host: Profile,
}

impl Lead {
    /// The type of this class that it works on.
    pub fn scalar(self, class: Class) -> Option<ScalarType> {
        [Some(self.usage.ty), self.usage.source()]
            .into_iter()
            .flatten()
            .find(|ty| ty.class() == class)
    }
}

fn home(usage: Usage) -> Profile {
    match usage.op.row().family {
        _ if usage.op == Op::CopyLogical => Profile::Layout,
        Family::Logic | Family::Composite if usage.ty.class() == Class::Float => Profile::Float,
        Family::Integer | Family::Logic | Family::Composite => Profile::Integer,
        Family::Floating => Profile::Float,
        Family::Conversion => Profile::Convert,
        Family::Memory => Profile::Layout,
        Family::Image => Profile::Image,
        Family::Atomic | Family::Barrier => Profile::Atomic,
        Family::Subgroup => Profile::Subgroup,
        Family::Derivative | Family::Stage => Profile::Ids,
        Family::Matrix => Profile::Matrix,
    }
}

/// Those of the allowed profiles whose checks can hold a use, with their weights.
pub fn hosts(usage: Usage, support: Support, allowed: &[Profile]) -> Vec<(Profile, usize)> {
    let (op, family) = (usage.op, usage.op.row().family);
    let is_narrow = usage.types().any(availability::is_narrow);
    let is_plumbing = matches!(family, Family::Memory | Family::Barrier | Family::Composite);
    let casts_address = support.is_vulkan() && matches!(op, Op::ConvertPtrToU | Op::ConvertUToPtr);
    let hosts = |profile| match profile {
        _ if casts_address => (profile == Profile::Address).then_some(odds::HOME),
        _ if profile == home(usage) => Some(odds::HOME),
        Profile::Bf16 => (is_narrow && expression::holds(op)).then_some(odds::GUEST),
        Profile::Spec => expression::specializes(op, support).then_some(odds::SPECIALIZED),
        Profile::Matrix => {
            (takes_matrices(op) && support.has_matrices_of(usage)).then_some(odds::MATRICES)
        }
        Profile::Layout | Profile::Address => is_plumbing.then_some(odds::GUEST),
        Profile::Flow | Profile::Ids => {
            let is_total = family == Family::Integer && expression::is_common(op);
            (is_total || family == Family::Memory).then_some(odds::GUEST)
        }
        _ => None,
    };
    let weighted = allowed.iter().filter_map(|&profile| Some((profile, hosts(profile)?)));
    weighted.filter(|(profile, _)| profile.fits(support)).collect()
}

/// Each named operation has an equal share. With none named, they have their shares of the usual mix.
pub fn draw_op(dice: &mut impl Dice, aim: &Aim, wanted: &[Usage]) -> Option<Op> {
    let mut uses = wanted.to_vec();
    if aim.ops.is_empty() {
        let weights: Vec<_> =
            Profile::ALL.iter().map(|&it| (it, config::swarm::profile(it))).collect();
        let has_uses = |profile| wanted.iter().any(|&usage| home(usage) == profile);
        let profile = dice.weighted_where(&weights, has_uses)?;
        uses.retain(|&usage| home(usage) == profile);
    }
    uses.dedup_by_key(|usage| usage.op);
    dice.pick_where(&uses, |_| true).map(|usage| usage.op)
}

/// Some forms of an operation. None if this version of SPIR-V lacks it.
pub fn draw_leads(
    dice: &mut impl Dice,
    op: Op,
    wanted: &[Usage],
    support: Support,
    allowed: &[Profile],
) -> Vec<Lead> {
    let forms: Vec<_> =
        wanted.iter().copied().filter(|&it| it.op == op && support.offers_usage(it)).collect();
    let lead = |_| {
        let usage = dice.pick_where(&forms, |_| true)?;
        let host = dice.weighted_where(&hosts(usage, support, allowed), |_| true)?;
        Some(Lead { usage, host })
    };
    (0..odds::FORMS).filter_map(lead).collect()
}
