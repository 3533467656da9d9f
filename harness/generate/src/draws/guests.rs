//! The checks of other profiles, inside the vertex and the fragment stage.
//!
//! A stage may run an invocation twice. So a guest stores results that it never reads, and has no
//! atomics but those that a repeat leaves as they were.

use super::scene::Scene;
use crate::{
    Profile,
    config::{draw as config, program},
    dice::Dice,
    profile,
    program::Generator,
    support::Support,
};
use assay_ir::{Feature, PipelineStage};

/// The others need a workgroup, or to know which invocations share a subgroup.
pub fn fits_a_stage(profile: Profile) -> bool {
    use Profile::*;
    matches!(
        profile,
        Integer | Float | Flow | Convert | Bf16 | Atomic | Layout | Spec | Address | Image
    )
}

/// Those that the checks of this draw may come from. Of all profiles, some draws take none.
pub fn draw_profiles(dice: &mut impl Dice, support: Support, asked: &[Profile]) -> Vec<Profile> {
    let mut profiles = profile::meant(asked).to_vec();
    let has_guests = profiles.len() < Profile::ALL.len() || dice.chance(config::GUESTS);
    profiles.retain(|&profile| has_guests && fits_a_stage(profile) && profile.fits(support));
    profiles
}

/// The stages that get guests.
pub fn draw_hosts(
    dice: &mut impl Dice,
    support: Support,
    scene: &Scene,
    has_guests: bool,
) -> Vec<PipelineStage> {
    let hosts = [
        (PipelineStage::Fragment, Feature::FragmentStores),
        (PipelineStage::Vertex, Feature::VertexStores),
    ];
    let able = hosts
        .into_iter()
        .filter(|&(stage, stores)| has_guests && scene.has(stage) && support.has(stores));
    dice.subset(&Vec::from_iter(able.map(|(stage, _)| stage)), config::HOST)
}

impl Generator<'_> {
    /// With `is_last`, nothing follows them, so some invocations may return early.
    pub(super) fn guest_checks(&mut self, is_last: bool) {
        if !self.swarm.leads.is_empty() {
            self.aimed_checks(config::GUEST_SIZE);
            return;
        }
        let (start, size) = (self.size, self.dice.within(config::GUEST_SIZE) as usize);
        let kinds = self.stage_kinds();
        for _ in 0..program::MOST_CHECKS {
            let percent = (self.size - start) * 100 / size;
            let kind = self.dice.weighted_where(&kinds, |_| true);
            let Some(kind) = kind.filter(|_| percent < 100 && !self.dice.is_empty()) else { break };
            self.add_check(kind, is_last && percent >= program::LATE_PERCENT);
        }
    }
}
