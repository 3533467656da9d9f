//! The built-in inputs of compute shaders and kernels.

use super::{Machine, subgroups::Ballot};
use crate::{Lane, Scalar, Stop};
use assay_ir::{Environment, ScalarType, spirv::BuiltIn};

impl Machine<'_> {
    pub(super) fn lane(&self, invocation: u32) -> Lane {
        if let (Some(ports), None) = (&self.program.code.ports, &self.program.lanes) {
            return self.lane_in_draw(ports, invocation);
        }
        let grid = &self.program.grid;
        let alone = Lane { subgroup: 0, lane: grid.local_index(invocation), size: grid.group_size };
        self.program.lanes.as_ref().map_or(alone, |lanes| lanes.of(invocation))
    }

    pub(super) fn built_in(
        &self,
        invocation: u32,
        which: BuiltIn,
        ty: ScalarType,
        to: &mut [Scalar],
    ) -> Result<(), Stop> {
        use BuiltIn::*;
        let grid = &self.program.grid;
        let Lane { subgroup, lane, size } = self.lane(invocation);
        let populations = || {
            self.program
                .lanes
                .as_ref()
                .map_or(&[][..], |lanes| lanes.populations(grid.group_of(invocation)))
        };
        let global_size: [u32; 3] =
            std::array::from_fn(|axis| grid.groups[axis] * grid.local[axis]);
        let (one, three) = (|x| [x, 0, 0, 0], |[x, y, z]: [u32; 3]| [x, y, z, 0]);
        let mask = |lanes| Ballot::of_range(lanes).words();
        let words = match which {
            NumWorkgroups => three(grid.groups),
            WorkgroupSize | EnqueuedWorkgroupSize => three(grid.local),
            WorkgroupId => three(grid.group_id(invocation)),
            LocalInvocationId => three(grid.local_id(invocation)),
            GlobalInvocationId => three(grid.global_id(invocation)),
            LocalInvocationIndex => one(grid.local_index(invocation)),
            GlobalSize => three(global_size),
            GlobalOffset | DeviceIndex => one(0),
            GlobalLinearId => {
                let [x, y, z] = grid.global_id(invocation);
                one((z * global_size[1] + y) * global_size[0] + x)
            }
            WorkDim => {
                // A launch does not say how many dimensions it is enqueued with.
                to.fill(Scalar::any(3).caused_by(self.here.0));
                return Ok(());
            }
            // In a kernel this counts the lanes of its own subgroup, and `SubgroupMaxSize` is what
            // Vulkan calls the size (CLenv, "Built-in Variables").
            SubgroupSize if self.module.environment() == Environment::OpenCl => {
                one(populations()[subgroup as usize])
            }
            SubgroupSize | SubgroupMaxSize => one(size),
            NumSubgroups | NumEnqueuedSubgroups => one(populations().len() as u32),
            SubgroupId => one(subgroup),
            SubgroupLocalInvocationId => one(lane),
            SubgroupEqMask => mask(lane..lane + 1),
            SubgroupGeMask => mask(lane..size),
            SubgroupGtMask => mask(lane + 1..size),
            SubgroupLeMask => mask(0..lane + 1),
            SubgroupLtMask => mask(0..lane),
            _ => return Err(Stop::Unsupported(format!("the built-in {which:?}"))),
        };
        for (scalar, word) in to.iter_mut().zip(words) {
            *scalar = Scalar::exact(u64::from(word) & ty.mask());
        }
        // Of a kernel's last subgroup, the texts do not say whether the masks cover the missing lanes.
        let is_partial = || {
            self.module.environment() == Environment::OpenCl
                && populations()[subgroup as usize] < size
        };
        if matches!(which, SubgroupGeMask | SubgroupGtMask) && is_partial() {
            let present = Ballot::of_range(0..populations()[subgroup as usize]).words();
            for (scalar, present) in to.iter_mut().zip(present) {
                *scalar = scalar.join(Scalar::exact(scalar.bits() & u64::from(present)), ty);
            }
        }
        Ok(())
    }
}
