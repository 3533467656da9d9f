//! Puts another operation on top of an expression, for the faults that take two to show.

use super::{
    Earlier, Form, NodeId, Operand, Plan, Stage, require,
    vocabulary::{self, RewriteGroup},
};
use crate::{
    config::{aim as odds, expression as config},
    dice::Dice,
    expression::Planner,
    shape::Shape,
    values::{Domain, is_finite},
};
use assay_ir::{Class, Op, ScalarType, Signature};

impl Planner<'_, '_> {
    /// An operation that takes `node`, whose own is `op`. It leans to those that optimisers combine with that.
    pub fn consume(&mut self, plan: &mut Plan, node: NodeId, op: Op) -> Option<NodeId> {
        let group = self.dice.pick_where(&RewriteGroup::ALL, |group| group.holds(op));
        let group = group.filter(|_| self.dice.chance(config::SAME_REWRITE_GROUP));
        let mut ops = vocabulary::operations(self.support);
        ops.retain(|&op| group.map_or_else(|| vocabulary::is_common(op), |group| group.holds(op)));
        self.consume_by(plan, node, &ops, None)
    }

    /// A question about a value that a compiler would fold if it believed the value's range to be
    /// narrower than it is: a comparison, a bound or a mask at the edge of what the value really takes.
    pub fn probe(&mut self, subject: Earlier) -> Option<Plan> {
        let (shape, mut plan) = (subject.shape, self.new_plan());
        require(shape.class() != Class::Bool && !shape.is_narrow_float())?;
        let edge = subject.edge(&mut self.dice).filter(|&bits| is_finite(shape.scalar, bits));
        let limit = edge.map_or(Domain::Identity, Domain::Exactly);
        let node = plan.share(subject);
        let is_question = |op: Op| match op.row().signature {
            Signature::Compare(class) => class == shape.class(),
            Signature::Classify => shape.class() == Class::Float,
            _ => false,
        };
        let mut ops = vocabulary::operations(self.support);
        let root = if self.dice.chance(config::PROBE_BY_QUESTION) {
            let op = self.dice.pick_where(&ops, is_question)?;
            let mut args = vec![node];
            if op.row().signature != Signature::Classify {
                args.insert(self.dice.below(2), plan.literal(shape, limit));
            }
            let form = Form::new(op, &vec![shape.any(); args.len()]);
            self.node(&mut plan, form, shape.of(ScalarType::Bool), Stage::Lane, &args)
        } else {
            let groups = [RewriteGroup::Order, RewriteGroup::Bits, RewriteGroup::Conversion];
            ops.retain(|&op| !is_question(op) && groups.iter().any(|group| group.holds(op)));
            self.consume_by(&mut plan, node, &ops, Some(limit))?
        };
        plan.roots.push(root);
        Some(plan)
    }

    /// With a `limit`, the other operands are constants, and one of the node's type is that.
    fn consume_by(
        &mut self,
        plan: &mut Plan,
        node: NodeId,
        ops: &[Op],
        mut limit: Option<Domain>,
    ) -> Option<NodeId> {
        let (shape, stage) = (plan.nodes[node].shape, plan.nodes[node].stage);
        let (form, result, place) = (0..odds::CONSUMER_TRIES).find_map(|_| {
            let op = self.dice.pick_where(ops, |_| true)?;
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
        let stage = if self.support.allows(form.op, stage) { stage } else { Stage::Lane };
        let operand = |(index, &wanted): (usize, &Operand)| match limit {
            _ if index == place => node,
            None => self.grow_beside(plan, wanted, form.op, stage),
            Some(_) if wanted.domain.is_binding() => plan.literal(wanted.shape, wanted.domain),
            Some(domain) if wanted.shape == shape => {
                limit = Some(Domain::Identity);
                plan.literal(shape, domain)
            }
            Some(_) => plan.literal(wanted.shape, Domain::Identity),
        };
        let args: Vec<_> = form.operands.iter().enumerate().map(operand).collect();
        Some(self.node(plan, form, result, stage, &args))
    }
}
