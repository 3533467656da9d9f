//! Subgroup operations around divergent branches, with no promise about which lanes run together in them.

use crate::{
    config::subgroup as config, dice::Dice, program::Generator, shape::Shape, values::Domain,
};
use assay_ir::{
    Build, Class, Construct, Op, ScalarType, Signature, Terminator, ValueId,
    spirv::{GroupOperation, Scope},
};

/// On lanes that agree, each gives the same result however few of them take part.
const IDEMPOTENT: [Op; 12] = {
    use Op::*;
    [
        GroupNonUniformBroadcastFirst,
        GroupNonUniformAllEqual,
        GroupNonUniformAll,
        GroupNonUniformAny,
        GroupNonUniformUMin,
        GroupNonUniformSMin,
        GroupNonUniformUMax,
        GroupNonUniformSMax,
        GroupNonUniformBitwiseAnd,
        GroupNonUniformBitwiseOr,
        GroupNonUniformLogicalAnd,
        GroupNonUniformLogicalOr,
    ]
};

impl Generator<'_> {
    /// One operation before, in and after the arms of a divergent branch, on a value that the lanes
    /// of each arm agree on. Moving it across the branch, or merging two, changes its result.
    pub(super) fn divergent_check(&mut self) -> Option<String> {
        let op = self.offered(&IDEMPOTENT)?;
        let (class, is_scan) = match (op.row().signature, op) {
            (Signature::Scan(class), _) => (class, true),
            (_, Op::GroupNonUniformAll | Op::GroupNonUniformAny) => (Class::Bool, false),
            _ => (Class::Int, false),
        };
        let is_vote = class == Class::Bool && !is_scan;
        let shape =
            if is_vote { Shape::BOOL } else { self.group_shape(op, Scope::Subgroup, class) };
        let result = if op == Op::GroupNonUniformAllEqual { Shape::BOOL } else { shape };
        let is_inclusive = self.support.features.takes(Construct::Scan(op)) && self.dice.coin();
        let operation =
            if is_inclusive { GroupOperation::InclusiveScan } else { GroupOperation::Reduce };
        let literal = is_scan.then_some(operation as u32);

        let sides = self.draw_bits(Shape::BOOL, Domain::Any, self.grid.invocations());
        let values = [(); 2].map(|()| self.draw_bits(shape, Domain::Any, 1));
        let bits = Vec::from_iter(sides.iter().flat_map(|&side| &values[side as usize]).copied());
        let (value, condition) =
            (self.lane_input(shape, &bits), self.lane_input(Shape::BOOL, &sides));
        let apply =
            |g: &mut Self| g.group_op(op, Scope::Subgroup, result, &[value], literal.as_slice());

        let before = self.dice.coin().then(|| apply(self));
        let is_used_inside = self.dice.coin();
        let merged = self.arms(condition, |g, is_first| {
            let own = apply(g);
            match before.filter(|_| is_first && is_used_inside) {
                Some(before) if g.dice.coin() => before,
                Some(before) => {
                    g.output(before);
                    own
                }
                None => own,
            }
        });
        self.output_exact(merged);
        if let Some(outside) = before.filter(|_| !is_used_inside) {
            self.output_exact(outside);
        } else if self.dice.coin() {
            let after = apply(self);
            self.output(after);
        }
        Some(format!("divergent {} {shape}", op.row().name))
    }

    /// The value of `arm` on one side of a branch, and of `arm` again or a constant on the other.
    fn arms(
        &mut self,
        condition: ValueId,
        mut arm: impl FnMut(&mut Self, bool) -> ValueId,
    ) -> ValueId {
        let [accept, reject, merge] = [(); 3].map(|()| self.new_block());
        self.select(merge, Terminator::Conditional { condition, accept, reject });
        let mut incoming: Vec<(_, ValueId)> = Vec::new();
        for block in [accept, reject] {
            self.enter(block);
            let value = match incoming.first() {
                Some(&(_, first)) if self.dice.coin() => self.splat(self.shape_of(first), 0),
                first => arm(self, first.is_none()),
            };
            incoming.push((self.cursor.block, value));
            self.end(Terminator::Branch(merge));
        }
        self.enter(merge);
        self.phi(incoming)
    }

    /// A result of lanes that run together, or a choice between two that are made alike. At times it
    /// is used only in a branch that some lanes take, into which it must not move.
    pub(super) fn output_joint(&mut self, mut make: impl FnMut(&mut Self) -> ValueId) {
        let first = make(self);
        let second = self.dice.chance(config::SECOND_RESULT).then(|| make(self));
        self.maybe_apart(|g| {
            let shape = g.shape_of(first);
            let result = second.map_or(first, |second| {
                let flags = g.draw_lane(shape.of(ScalarType::Bool), Domain::Any);
                g.op(Op::Select, shape, &[flags, first, second])
            });
            g.output(result);
        });
    }

    pub(super) fn maybe_apart(&mut self, uses: impl FnOnce(&mut Self)) {
        if !self.dice.chance(config::USED_APART) {
            return uses(self);
        }
        let condition = self.draw_lane(Shape::BOOL, Domain::Any);
        self.when(condition, uses);
    }
}
