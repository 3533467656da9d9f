//! Compute built-ins and derivatives.

use super::{subgroup::MASKS, total::COMPARISONS};
use crate::{dice::Dice, expression::require, program::Generator, shape::Shape, values::Domain};
use assay_ir::{
    Build, Family, LocalSize, Op, ScalarType, ValueId,
    spirv::{BuiltIn, Capability},
};

impl Generator<'_> {
    /// The built-ins that this program may read, and whether each depends on the mapping of lanes.
    fn readable_built_ins(&self) -> Vec<(BuiltIn, bool)> {
        use BuiltIn::*;
        let (vulkan, subgroups) = (self.support.is_vulkan(), self.support.has_subgroups());
        // The linear ids and the enqueued size came with OpenCL 2.
        let modern = !vulkan && self.support.overrides_constants();
        let groups: [(bool, bool, &[BuiltIn]); 7] = [
            (
                true,
                false,
                &[
                    LocalInvocationId,
                    LocalInvocationId,
                    GlobalInvocationId,
                    WorkgroupId,
                    NumWorkgroups,
                ],
            ),
            (vulkan || modern, false, &[LocalInvocationIndex]),
            (!vulkan, false, &[WorkgroupSize, GlobalSize, GlobalOffset]),
            (modern, false, &[GlobalLinearId, EnqueuedWorkgroupSize]),
            (subgroups, true, &[SubgroupId, SubgroupLocalInvocationId, SubgroupSize, NumSubgroups]),
            (subgroups && !vulkan, true, &[SubgroupMaxSize, NumEnqueuedSubgroups]),
            (subgroups && self.support.can(Capability::GroupNonUniformBallot), true, &MASKS),
        ];
        let offered = groups.into_iter().filter(|group| group.0);
        let all = offered.flat_map(|(_, lanes, built_ins)| {
            built_ins.iter().map(move |&built_in| (built_in, lanes))
        });
        all.filter(|&(built_in, _)| self.support.takes_built_in(built_in)).collect()
    }

    pub(super) fn id_check(&mut self) -> Option<String> {
        if let LocalSize::BuiltIn(size) = self.module.entry_points[0].local_size
            && self.dice.below(self.checks.len() + 2) == 1
        {
            self.output_exact(size);
            return Some("WorkgroupSize".to_owned());
        }
        let readable = self.readable_built_ins();
        let (built_in, of_lanes) = self.swarm.pick(&mut self.dice, &readable, |_| true)?;
        if of_lanes {
            self.record_lanes();
        }
        let (variable, shape) = (self.built_in_variable(built_in), self.built_in_shape(built_in));
        let axis = self.dice.within(0..=shape.count - 1);
        let value = match self.dice.below(3) {
            0 if shape.count > 1 => {
                let whole = self.load(variable);
                self.extract(whole, axis)
            }
            1 if shape.count > 1 && self.support.is_vulkan() => {
                let (axis, ty) = (self.word(axis), self.ty(shape.component()));
                let pointer = self.chain(variable, &[axis], ty);
                self.load(pointer)
            }
            _ => self.load(variable),
        };
        if self.dice.coin() {
            self.test_range(value, axis);
        }
        match MASKS.contains(&built_in) && !self.exact_masks().contains(&built_in) {
            true => self.output(value),
            false => self.output_exact(value),
        }
        Some(format!("{built_in:?}"))
    }

    /// Compilers bound ids by the workgroup's size, so this meets an id with numbers near that.
    fn test_range(&mut self, id: ValueId, axis: u32) {
        let sizes =
            [self.grid.local[axis as usize % 3], self.grid.workgroup(), self.grid.least_subgroup];
        let near = u64::from(self.dice.pick(&sizes) + 1 - self.dice.within(0..=2)).max(1);
        let result = if self.dice.coin() {
            let compare = self.dice.pick(&COMPARISONS);
            self.compare_with(compare, id, near)
        } else {
            let op = self.dice.pick(&[Op::UMod, Op::UDiv, Op::BitwiseAnd]);
            self.with_constant(op, id, near)
        };
        self.output(result);
    }

    pub(super) fn derivative_check(&mut self) -> Option<String> {
        require(self.grid.derivatives.is_some())?;
        let aimed =
            self.swarm.aimed_among(Op::ALL).filter(|op| op.row().family == Family::Derivative);
        let op = self.dice.pick_where(Op::ALL, |op| {
            op.row().family == Family::Derivative
                && self.support.offers(op)
                && aimed.is_none_or(|aimed| aimed == op)
        })?;
        if self.support.has_subgroups() {
            self.record_lanes();
        }
        let shape = Shape::vector(ScalarType::F32, self.swarm.count(&mut self.dice));
        let domain = self.dice.pick(&[Domain::Whole, Domain::Tame, Domain::Moderate]);
        let value = self.draw_input(shape, domain);
        self.output_joint(|g| g.op(op, shape, &[value]));
        Some(format!("{} {shape}", op.row().name))
    }
}
