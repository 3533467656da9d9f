//! The ways in which devices are known to fill subgroups. An export has results for each.

use assay_ir::Environment;
use assay_reference::Lane;
use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Filling {
    /// In the order of the local index.
    Linear,
    /// Likewise, but each row of the workgroup starts a subgroup.
    Rows,
    /// Two by two, as derivative groups are.
    Quads,
    /// No device's. It shows whether results depend on lanes that the others all agree on.
    Backwards,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Mapping {
    pub size: u32,
    pub filling: Filling,
}

impl Mapping {
    /// Those that differ for a workgroup of this size.
    pub fn all(environment: Environment, local: [u32; 3]) -> Vec<Self> {
        let mut sizes: BTreeSet<_> = (0..=7).map(|power| 1 << power).collect();
        if environment == Environment::OpenCl {
            sizes.extend([local[0], local.iter().product()]);
        }
        let mut all: Vec<Self> = Vec::new();
        for size in sizes {
            for filling in [Filling::Linear, Filling::Rows, Filling::Quads, Filling::Backwards] {
                let new = Self { size, filling };
                let fits = filling != Filling::Quads
                    || local[..2].iter().all(|side| side.is_multiple_of(2));
                if fits
                    && !all
                        .iter()
                        .any(|old| old.size == size && old.lanes(local) == new.lanes(local))
                {
                    all.push(new);
                }
            }
        }
        all
    }

    /// Of one workgroup. `place_of` in c/common.c has the same formulas.
    pub fn lanes(self, [width, height, depth]: [u32; 3]) -> Vec<Lane> {
        let size = self.size;
        let lane = |index: u32| {
            let (x, row) = (index % width, index / width);
            let place = match self.filling {
                Filling::Linear => index,
                Filling::Rows => row * width.next_multiple_of(size) + x,
                Filling::Quads => (row / 2 * (width / 2) + x / 2) * 4 + row % 2 * 2 + x % 2,
                Filling::Backwards => index / size * size + size - 1 - index % size,
            };
            Lane { subgroup: place / size, lane: place % size, size }
        };
        (0..width * height * depth).map(lane).collect()
    }
}
