//! Gives varyings their locations and components (Vulkan, "Location and Component Assignment").

use super::varying::Varying;
use crate::{checks::Tree, config::draw as config, dice::Dice, shape::Shape};

/// Every device has 16, of which built-ins take some.
const LOCATIONS: u32 = 14;
const COMPONENTS: u32 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spot {
    pub location: u32,
    pub component: u32,
}

/// A 64-bit scalar takes two, and any other takes one.
fn components(shape: Shape) -> u32 {
    shape.count * shape.bits().div_ceil(32)
}

fn locations(tree: &Tree) -> u32 {
    match *tree {
        Tree::Leaf(shape) => shape.columns * components(shape).div_ceil(COMPONENTS),
        _ => tree.parts().into_iter().map(locations).sum(),
    }
}

impl Varying {
    /// The scalar or vector that it is, if that fits one location.
    fn packable(&self) -> Option<Shape> {
        match self.tree {
            Tree::Leaf(shape) if locations(&self.tree) == 1 => Some(shape),
            _ => None,
        }
    }

    /// OpenGL wants one kind and width of number in a location, and both APIs one interpolation.
    fn may_share_with(&self, other: &Self) -> bool {
        let kind = |it: &Self| {
            let shape = it.packable()?;
            Some((shape.class(), shape.bits(), it.manner, it.sampling, it.is_patch))
        };
        kind(self).is_some() && kind(self) == kind(other)
    }

    fn meets(&self, other: &Self) -> bool {
        let end = |it: &Self| it.spot.location + locations(&it.tree);
        self.spot.location < end(other) && other.spot.location < end(self)
    }

    fn clashes_with(&self, other: &Self) -> bool {
        let end = |it: &Self| it.spot.component + it.packable().map_or(COMPONENTS, components);
        let is_beside = end(self) <= other.spot.component || end(other) <= self.spot.component;
        self.meets(other) && !(is_beside && self.may_share_with(other))
    }

    /// It at a spot that the others leave, if there is one.
    pub fn placed(
        mut self,
        dice: &mut impl Dice,
        others: &[Self],
        has_components: bool,
    ) -> Option<Self> {
        let starts = match self.packable().filter(|_| has_components) {
            Some(shape) => {
                (0..=COMPONENTS - components(shape)).step_by(shape.bits().div_ceil(32) as usize)
            }
            None => (0..=0).step_by(1),
        };
        let (mut shared, mut empty) = (Vec::new(), Vec::new());
        for location in 0..=LOCATIONS.checked_sub(locations(&self.tree))? {
            for component in starts.clone() {
                self.spot = Spot { location, component };
                if !others.iter().any(|other| self.clashes_with(other)) {
                    let is_shared = others.iter().any(|other| self.meets(other));
                    if is_shared { shared.push(self.spot) } else { empty.push(self.spot) }
                }
            }
        }
        self.spot = if !shared.is_empty() && (empty.is_empty() || dice.chance(config::SHARED)) {
            dice.pick(&shared)
        } else {
            let (lowest, is_offset) = (empty.first()?.location, dice.chance(config::OFFSET));
            let leaves_gap = dice.chance(config::GAP);
            dice.pick_where(&empty, |it| {
                (leaves_gap || it.location == lowest) && (is_offset || it.component == 0)
            })?
        };
        Some(self)
    }
}
