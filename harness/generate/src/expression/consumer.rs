//! Puts another operation on top of an expression, for the faults that take two to show.

use super::{
    NodeId, Plan, Stage,
    vocabulary::{self, RewriteGroup},
};
use crate::{
    config::{aim as odds, expression as config},
    dice::Dice,
    program::Generator,
    shape::Shape,
};
use assay_ir::{Class, Op};

impl Generator<'_> {
    /// An operation that takes `node`, whose own is `op`. It leans to those that optimisers combine with that.
    pub fn consume(&mut self, plan: &mut Plan, node: NodeId, op: Op) -> Option<NodeId> {
        let (shape, stage) = (plan.nodes[node].shape, plan.nodes[node].stage);
        let group = self.dice.pick_where(&RewriteGroup::ALL, |group| group.holds(op));
        let group = group.filter(|_| self.dice.chance(config::SAME_REWRITE_GROUP));
        let mut ops = vocabulary::operations(self.support);
        ops.retain(|&op| group.map_or_else(|| vocabulary::is_common(op), |group| group.holds(op)));
        let (form, result, place) = (0..odds::CONSUMER_TRIES).find_map(|_| {
            let op = self.dice.pick_where(&ops, |_| true)?;
            let classes = [Class::Int, Class::Float, Class::Bool];
            let class = self.dice.pick_where(&classes, |class| vocabulary::yields(op, class))?;
            let result = match class == shape.class() && self.dice.coin() {
                true => shape.column(),
                false => Shape::vector(self.swarm.scalar(&mut self.dice, class), shape.count),
            };
            let form = self.form(op, result)?;
            let places: Vec<_> = (0..form.operands.len()).collect();
            let place = self.dice.pick_where(&places, |place| {
                form.operands[place].shape == shape && !form.operands[place].domain.is_binding()
            })?;
            Some((form, result, place))
        })?;
        let stage = if self.allows(form.op, stage) { stage } else { Stage::Lane };
        let operand = |(index, &wanted)| match index == place {
            true => node,
            false => self.grow_beside(plan, wanted, form.op, stage),
        };
        let args: Vec<_> = form.operands.iter().enumerate().map(operand).collect();
        Some(self.node(plan, form, result, stage, &args))
    }
}
