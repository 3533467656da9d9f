//! Selections over compared values, and operands whose range a compiler can work out.

use super::{Form, NodeId, Operand, Plan, Planner, Stage, grow::Site, require, vocabulary};
use crate::{config::expression as config, dice::Dice, shape::Shape, values::Domain};
use assay_ir::{Class, Family, Hazard, Op, ScalarType, Signature};
use assay_reference::encode_float;

impl Planner<'_, '_> {
    /// A selection whose condition and alternatives speak of the same values, which is how programs
    /// write minima, signs, clamps and special cases.
    pub(super) fn choice(
        &mut self,
        plan: &mut Plan,
        wanted: Operand,
        site: Site,
    ) -> Option<NodeId> {
        let shape = wanted.shape;
        let comparable =
            shape.class() != Class::Bool && !shape.is_matrix() && !shape.is_narrow_float();
        let compares = |op: Op| {
            op.row().signature == Signature::Compare(shape.class())
                && self.support.allows(op, site.stage)
        };
        let compares: Vec<Op> =
            Op::ALL.iter().copied().filter(|&op| comparable && compares(op)).collect();
        let equality = self.dice.chance(config::CHOICE_ON_EQUALITY);
        let compare = self.dice.pick_where(&compares, |op| op.row().commutative == equality)?;
        let below = Site { depth: site.depth - 1, consumer: Some(Op::Select), ..site };
        let x = self.grow(plan, wanted, below);
        let y = match self.dice.below(3) {
            0 => self.leaf(plan, wanted, Site { main: false, ..below }),
            1 => plan.literal(shape, Domain::Identity),
            _ => plan.literal(shape, Domain::Exactly(0)),
        };
        let (flag, same) = (shape.of(ScalarType::Bool), shape.any());
        let sides = if self.dice.chance(config::FIRST_IS_MAIN) { [x, y] } else { [y, x] };
        let mut condition =
            self.node(plan, Form::new(compare, &[same; 2]), flag, site.stage, &sides);
        let negated = self.dice.chance(config::NEGATED_CONDITION);
        if negated {
            condition = self.node(
                plan,
                Form::new(Op::LogicalNot, &[flag.any()]),
                flag,
                site.stage,
                &[condition],
            );
        }
        let [accept, reject] = if equality && self.dice.chance(config::SPECIAL_CASE) {
            let own = plan.literal(shape, Domain::Identity);
            let usual = self.simple_function(plan, shape, site.stage, &[x]);
            if compare.row().name.contains("NotEqual") == negated {
                [own, usual]
            } else {
                [usual, own]
            }
        } else {
            [(); 2].map(|()| self.alternative(plan, shape, site.stage, [x, y]))
        };
        let form = Form::new(Op::Select, &[flag.any(), same, same]);
        Some(self.node(plan, form, shape, site.stage, &[condition, accept, reject]))
    }

    /// One of the compared values, a simple function of them, or a constant.
    fn alternative(
        &mut self,
        plan: &mut Plan,
        shape: Shape,
        stage: Stage,
        compared: [NodeId; 2],
    ) -> NodeId {
        match self.dice.below(7) {
            0 | 1 => plan.literal(shape, Domain::Identity),
            2 => compared[0],
            3 => compared[1],
            4 | 5 => self.simple_function(plan, shape, stage, &compared[..1]),
            _ => self.simple_function(plan, shape, stage, &compared),
        }
    }

    fn simple_function(
        &mut self,
        plan: &mut Plan,
        shape: Shape,
        stage: Stage,
        args: &[NodeId],
    ) -> NodeId {
        let signature = Signature::Same(shape.class(), args.len() as u8);
        let simple =
            |&op: &Op| op.row().signature == signature && op.row().family != Family::Conversion;
        let ops = Op::ALL
            .iter()
            .copied()
            .filter(simple)
            .filter(|&op| vocabulary::is_common(op) && self.support.allows(op, stage));
        match self.form_among(ops.collect(), shape, stage) {
            Some(form) => self.node(plan, form, shape, stage, args),
            None => args[0],
        }
    }

    /// An operand of which a range, a sign or some bits are known.
    pub(super) fn ranged(&mut self, plan: &mut Plan, shape: Shape, site: Site) -> Option<NodeId> {
        require(shape.class() != Class::Bool && !shape.is_matrix() && !shape.is_narrow_float())?;
        match self.dice.weighted(config::RANGES) {
            Range::Flag => self.flag_as_number(plan, shape, site),
            Range::Clamp => self.clamped(plan, shape, site),
            Range::Width => self.of_other_width(plan, shape, site),
            Range::Function => {
                let value = self.grow(plan, shape.any(), site);
                Some(self.simple_function(plan, shape, site.stage, &[value]))
            }
            Range::Constant => self.with_literal(plan, shape, site),
        }
    }

    fn flag_as_number(&mut self, plan: &mut Plan, shape: Shape, site: Site) -> Option<NodeId> {
        require(self.support.allows(Op::Select, site.stage))?;
        let flag = shape.of(ScalarType::Bool).any();
        let below = Site { depth: site.depth.max(1), consumer: Some(Op::Select), ..site };
        let condition = self.grow(plan, flag, below);
        let [set, clear] = [self.dice.pick(&[1, 1, 1, -1]), 0].map(|it| number(plan, shape, it));
        let form = Form::new(Op::Select, &[flag, shape.any(), shape.any()]);
        Some(self.node(plan, form, shape, site.stage, &[condition, set, clear]))
    }

    /// Between the limits of a normalized number, or of a narrower integer.
    fn clamped(&mut self, plan: &mut Plan, shape: Shape, site: Site) -> Option<NodeId> {
        let op = self.dice.pick_where(&self.swarm.roots, |op| {
            op.row().hazard == Some(Hazard::ClampOrder)
                && vocabulary::yields(op, shape.class())
                && self.support.allows(op, site.stage)
        })?;
        self.form(op, shape)?;
        let (low, high) = match shape.class() {
            Class::Float => self.dice.pick(&[(0, 1), (0, 1), (0, 1), (-1, 1), (-1, 0)]),
            _ => {
                let half = 1 << (self.dice.pick(&[8, 16, 32]).min(shape.bits() / 2) - 1);
                self.dice.pick(&[(0, 2 * half - 1), (-half, half - 1)])
            }
        };
        let value = self.grow(plan, shape.any(), Site { consumer: Some(op), ..site });
        let args = [value, number(plan, shape, low), number(plan, shape, high)];
        Some(self.node(plan, Form::new(op, &[shape.any(); 3]), shape, site.stage, &args))
    }

    /// A mask, a shift, a scale or a bound.
    fn with_literal(&mut self, plan: &mut Plan, shape: Shape, site: Site) -> Option<NodeId> {
        let is_binary = |op: Op| {
            matches!(op.row().signature, Signature::Same(_, 2) | Signature::Shift)
                && vocabulary::yields(op, shape.class())
                && vocabulary::is_common(op)
        };
        let ops = self.swarm.roots.iter().copied().filter(|&op| is_binary(op)).collect();
        let form = self.form_among(ops, shape, site.stage)?;
        let value = self.grow(plan, form.operands[0], Site { consumer: Some(form.op), ..site });
        let side = form.operands[1];
        let domain = if side.domain.is_binding() { side.domain } else { Domain::Identity };
        let constant = plan.literal(side.shape, domain);
        Some(self.node(plan, form, shape, site.stage, &[value, constant]))
    }
}

/// How an operand comes by what a compiler knows of it.
#[derive(Clone, Copy, Debug)]
pub enum Range {
    Constant,
    Function,
    Flag,
    Clamp,
    Width,
}

fn number(plan: &mut Plan, shape: Shape, number: i64) -> NodeId {
    let bits = shape.format().map_or(number as u64, |format| encode_float(format, number as f64));
    plan.literal(shape, Domain::Exactly(bits))
}
