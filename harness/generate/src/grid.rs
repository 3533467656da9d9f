//! The shape of a launch: workgroups, subgroups and derivative groups.

use super::{Profile, config::grid as config, dice::Dice, support::Support};
use assay_ir::{
    Feature,
    spirv::{Capability, ExecutionMode},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkgroupShape {
    /// One row whose length is a power of two.
    Round,
    /// One row of any length.
    Ragged,
    /// Two or three dimensions.
    Solid,
}

pub struct Grid {
    pub local: [u32; 3],
    pub groups: [u32; 3],
    pub required_subgroup: Option<u32>,
    /// The launch asks for full subgroups.
    pub full: bool,
    pub varying: bool,
    /// No subgroup size below this is possible.
    pub least_subgroup: u32,
    pub derivatives: Option<ExecutionMode>,
}

impl Grid {
    /// So many invocations, of which nothing more is known.
    pub fn row(invocations: u32) -> Self {
        Self {
            local: [invocations, 1, 1],
            groups: [1; 3],
            required_subgroup: None,
            full: false,
            varying: false,
            least_subgroup: 1,
            derivatives: None,
        }
    }

    pub fn draw(dice: &mut impl Dice, support: Support, profiles: &[Profile]) -> Self {
        let sizes = &support.features.subgroups;
        let matrices = profiles.contains(&Profile::Matrix);
        let may_require = support.is_vulkan() || support.can(Capability::SubgroupDispatch);
        let required = (may_require
            && support.has_subgroups()
            && (matrices || dice.chance(config::REQUIRED_SIZE)))
        .then(|| {
            let widest = support.features.limits.workgroup_size[0].min(config::WIDEST_SUBGROUP);
            dice.pick_where(&sizes.requirable, |size| size.is_power_of_two() && size <= widest)
        })
        .flatten();
        let varying = required.is_none()
            && support.has(Feature::VaryingSubgroupSize)
            && dice.chance(config::VARYING_SIZE);
        let pinned = support.is_vulkan() && !support.since(6) && !varying;
        let known = required.or(sizes.usual.filter(|_| pinned));
        let mut grid = Self {
            required_subgroup: required,
            varying,
            least_subgroup: known.unwrap_or(sizes.min).max(1),
            ..Self::row(1)
        };
        let widest = known.unwrap_or(sizes.max).max(1);
        if matrices {
            grid.local[0] = widest * dice.within(1..=(config::MATRIX_ROW / widest).clamp(1, 4));
        } else {
            grid.draw_local(dice, support, profiles);
            grid.draw_groups(dice, profiles);
        }
        grid.full = support.has(Feature::FullSubgroups)
            && grid.local[0].is_multiple_of(widest)
            && (matrices || dice.chance(config::FULL_SUBGROUPS));
        grid
    }

    fn draw_local(&mut self, dice: &mut impl Dice, support: Support, profiles: &[Profile]) {
        let ids = profiles.contains(&Profile::Ids);
        self.local =
            match dice.weighted(if ids { config::ID_OUTLINES } else { config::WORKGROUP_SHAPES }) {
                WorkgroupShape::Round => [dice.weighted(config::ROUND_ROWS), 1, 1],
                WorkgroupShape::Ragged => [dice.within(config::RAGGED_ROW), 1, 1],
                WorkgroupShape::Solid => config::SOLID.map(|side| dice.within(side)),
            };
        let modes = [
            (ExecutionMode::DerivativeGroupQuadsKHR, Capability::ComputeDerivativeGroupQuadsKHR),
            (ExecutionMode::DerivativeGroupLinearKHR, Capability::ComputeDerivativeGroupLinearKHR),
        ];
        let most = self.most_invocations(support);
        if ids
            && support.is_vulkan()
            && self.least_subgroup >= 4
            && dice.chance(config::DERIVATIVES)
        {
            let mode = dice.pick_where(&modes, |(_, capability)| support.can(capability));
            self.derivatives = mode.map(|(mode, _)| mode);
        }
        let step = match self.derivatives {
            Some(ExecutionMode::DerivativeGroupQuadsKHR) => [2, 2, 1],
            Some(_) => [4, 1, 1],
            None => [1; 3],
        };
        let limit = support.features.limits.workgroup_size;
        self.local = [0, 1, 2].map(|i| self.local[i].min(limit[i]).next_multiple_of(step[i]));
        for axis in [2, 1, 0] {
            while self.workgroup() > most && self.local[axis] > step[axis] {
                self.local[axis] -= step[axis];
            }
        }
    }

    fn most_invocations(&self, support: Support) -> u32 {
        let by_subgroups = self.required_subgroup.map(|size| size * config::MOST_SUBGROUPS);
        let limit = support.features.limits.workgroup_invocations.min(config::MOST_INVOCATIONS);
        by_subgroups.map_or(limit, |most| most.min(limit))
    }

    fn draw_groups(&mut self, dice: &mut impl Dice, profiles: &[Profile]) {
        let solid = profiles.contains(&Profile::Ids) && dice.coin();
        let wanted = dice.weighted(config::INVOCATIONS);
        while self.invocations() < wanted {
            let mut grown = self.groups;
            grown[if solid { dice.below(3) } else { 0 }] += 1;
            if grown.iter().product::<u32>() * self.workgroup() > config::MOST_INVOCATIONS {
                break;
            }
            self.groups = grown;
        }
    }

    /// The invocations of one workgroup.
    pub fn workgroup(&self) -> u32 {
        self.local.iter().product()
    }

    pub fn workgroups(&self) -> u32 {
        self.groups.iter().product()
    }

    pub fn invocations(&self) -> u32 {
        self.workgroup() * self.workgroups()
    }

    /// Whether the x of the global id alone tells the invocations apart.
    pub fn is_one_row(&self) -> bool {
        self.local[1..] == [1, 1] && self.groups[1..] == [1, 1]
    }
}
