//! Integer expressions that are defined whatever their operands, for values that only a run decides.

use crate::{
    config::check as config,
    dice::Dice,
    expression::{Operand, yields},
    program::Generator,
    shape::Shape,
    values::Domain,
};
use assay_ir::{Build, Class, Family, Hazard, Op, ScalarType, Signature, ValueId};

pub const COMPARISONS: [Op; 10] = [
    Op::ULessThan,
    Op::SLessThan,
    Op::UGreaterThan,
    Op::SGreaterThan,
    Op::ULessThanEqual,
    Op::SLessThanEqual,
    Op::UGreaterThanEqual,
    Op::SGreaterThanEqual,
    Op::IEqual,
    Op::INotEqual,
];

/// Operations that lose no bit of either operand, so that an early error reaches the output.
const MIXERS: [Op; 3] = [Op::IAdd, Op::BitwiseXor, Op::ISub];

fn is_total(op: Op) -> bool {
    let row = op.row();
    row.family == Family::Integer
        && yields(op, Class::Int)
        && matches!(row.signature, Signature::Same(..) | Signature::Shift)
        && matches!(row.hazard, None | Some(Hazard::ShiftCount | Hazard::ZeroDivisor))
}

impl Generator<'_> {
    /// The value itself, or what it points to.
    pub fn value_of(&mut self, cell: ValueId) -> ValueId {
        if self.is_pointer(cell) { self.load(cell) } else { cell }
    }

    pub fn is_pointer(&self, value: ValueId) -> bool {
        self.module.types.storage_class(self.module[value].ty).is_some()
    }

    /// An integer as any other shape of integer.
    pub fn adapt(&mut self, mut value: ValueId, to: Shape) -> ValueId {
        let from = self.shape_of(value);
        if from.count == to.count {
            return self.resize(value, to);
        }
        if from.count > 1 {
            let component = self.dice.within(0..=from.count - 1);
            value = self.extract(value, component);
        }
        value = self.resize(value, to.component());
        if to.count == 1 {
            value
        } else {
            self.op(Op::CompositeConstruct, to, &vec![value; to.count as usize])
        }
    }

    /// An expression over `pool`, which holds integers and pointers to them.
    pub fn total(&mut self, pool: &[ValueId], shape: Shape, depth: u32) -> ValueId {
        let op = (depth > 0).then(|| self.dice.pick_where(&self.swarm.ops, is_total)).flatten();
        let Some(form) = op.and_then(|op| self.planner().form(op, shape)) else {
            let cell = self.dice.pick(pool);
            let value = self.value_of(cell);
            return self.adapt(value, shape);
        };
        let mut args = Vec::new();
        for (index, &Operand { shape, domain }) in form.operands.iter().enumerate() {
            let constant = index > 0 && self.dice.chance(config::CONSTANT_OPERAND);
            args.push(match (form.op.row().hazard, domain) {
                (Some(Hazard::ZeroDivisor), _) if index > 0 => {
                    self.draw_constant(shape, Domain::Tame)
                }
                (_, Domain::Below(_)) if constant => self.draw_constant(shape, domain),
                (_, Domain::Below(width)) => {
                    let count = self.total(pool, shape, 0);
                    self.with_constant(Op::BitwiseAnd, count, width - 1)
                }
                _ if constant => self.draw_constant(shape, Domain::Identity),
                _ => self.total(pool, shape, if index == 0 { depth - 1 } else { 0 }),
            });
        }

        self.op(form.op, shape, &args)
    }

    /// An integer cut down to so many bits.
    pub fn bound(&mut self, value: ValueId, kept: u32) -> ValueId {
        let dropped = self.shape_of(value).bits() - kept;
        match self.dice.coin() {
            true => self.with_constant(Op::BitwiseAnd, value, (1 << kept) - 1),
            false => self.with_constant(Op::ShiftRightLogical, value, dropped.into()),
        }
    }

    /// Outputs what a compiler would fold if it took the value to have only so many bits.
    pub fn test_bound(&mut self, value: ValueId, kept: u32) {
        let limit = (1 << kept) - self.dice.below(2) as u64;
        let result = if self.dice.chance(config::TEST_OF_BITS) {
            let op = self.dice.pick(&[Op::BitwiseAnd, Op::BitwiseOr]);
            self.with_constant(op, value, limit)
        } else {
            let compare = self.dice.pick(&COMPARISONS);
            self.compare_with(compare, value, limit)
        };
        self.output(result);
    }

    /// Folds something new into a value.
    pub fn mix(&mut self, value: ValueId, other: ValueId) -> ValueId {
        let (op, shape) = (self.dice.pick(&MIXERS), self.shape_of(value));
        let other = self.adapt(other, shape);
        self.op(op, shape, &[value, other])
    }

    /// One integer of the pool, as a scalar.
    pub fn scalar_from(&mut self, pool: &[ValueId]) -> ValueId {
        let cell = self.dice.pick(pool);
        let value = self.value_of(cell);
        self.adapt(value, self.shape_of(value).component())
    }

    /// A condition on the pool that tends to go both ways.
    pub fn condition(&mut self, pool: &[ValueId]) -> ValueId {
        let left = self.scalar_from(pool);
        let (shape, compare) = (self.shape_of(left), self.dice.pick(&COMPARISONS));
        if compare.row().commutative || self.dice.chance(config::TEST_OF_BITS) {
            let mask = self.dice.pick(&[1, 2, 3, 4]);
            let bits = self.with_constant(Op::BitwiseAnd, left, mask);
            let equality = self.dice.pick(&[Op::IEqual, Op::INotEqual]);
            return self.compare_with(equality, bits, 0);
        }
        let right = match self.dice.coin() {
            true => self.draw_constant(shape, Domain::Whole),
            false if pool.len() == 1 => self.draw_constant(shape, Domain::Identity),
            false => self.total(pool, shape, 0),
        };
        self.op(compare, Shape::BOOL, &[left, right])
    }

    /// A comparison that a compiler may think it can decide: of two values of the pool, or like a
    /// `known` one but for one thing.
    pub fn question(&mut self, pool: &[ValueId], known: Option<ValueId>) -> ValueId {
        let known = known.and_then(|known| self.module[known].inst().cloned());
        let (mut compare, mut sides) = match known.as_ref().map(|inst| (inst.op, &inst.args[..])) {
            Some((op, &[left, right])) => (op, [left, right]),
            _ => (self.dice.pick(&COMPARISONS), [self.scalar_from(pool); 2]),
        };
        let shape = self.shape_of(sides[0]);
        let is_alike =
            |value| self.module.shape(value) == Some((shape.scalar, 1)) && value != sides[0];
        // What is known of a value says little of what it was made from.
        let sources =
            |value: ValueId| self.module[value].inst().into_iter().flat_map(|it| it.args.clone());
        let is_computed = |value: &ValueId| !self.module[*value].def.is_constant();
        let sources = Vec::from_iter(sources(sides[0]).filter(is_computed));
        let among = if sources.is_empty() || self.dice.coin() { pool } else { &sources };
        match self.dice.pick_where(among, is_alike) {
            Some(other) if known.is_none() => sides[self.dice.below(2)] = other,
            Some(other) if self.dice.chance(config::OTHER_SUBJECT) => sides[0] = other,
            _ if known.is_none() || self.dice.coin() => {
                sides[1] = self.draw_constant(shape, Domain::Whole)
            }
            _ => {}
        }
        if self.dice.coin() {
            compare = self.dice.pick(&COMPARISONS);
        }
        self.op(compare, Shape::BOOL, &sides)
    }

    /// Stores a result that is exact if it is no float, at times after computing with it or
    /// branching on it. That shows what a compiler believes of its range and uniformity.
    pub fn output_exact(&mut self, value: ValueId) {
        let shape = self.shape_of(value);
        let earlier = (shape.class() != Class::Float).then(|| self.offer_exact(value));
        match shape.class() {
            Class::Int if self.dice.chance(config::FOLLOW_UP) => {
                let subject = earlier.filter(|_| self.dice.chance(config::FOLLOW_UP_BY_PROBE));
                if subject.and_then(|it| self.probe(it)).is_none() {
                    let computed = self.total(&[value], shape, 1);
                    self.output(computed);
                }
            }
            Class::Int | Class::Bool
                if shape.count == 1 && self.dice.chance(config::BRANCH_ON_RESULT) =>
            {
                self.branch_on(value);
            }
            _ => {}
        }
        self.output(value);
    }

    /// Outputs which way a branch on this scalar went.
    pub fn branch_on(&mut self, value: ValueId) {
        let is_flag = self.shape_of(value).scalar == ScalarType::Bool;
        let condition = if is_flag { value } else { self.condition(&[value]) };
        let otherwise = self.draw_input(Shape::U32, Domain::Any);
        let merged = self.either(condition, otherwise, |g| {
            let taken = g.draw_input(Shape::U32, Domain::Any);
            g.output(taken);
            taken
        });
        self.output(merged);
    }

    /// The bits of each invocation: `common` for nearly all of them.
    pub fn nearly_all_bits(&mut self, shape: Shape, common: &[u64]) -> Vec<u64> {
        let mut dice = self.dice.fork();
        let mut bits = common.repeat(self.grid.invocations() as usize);
        for lane in bits.chunks_mut(common.len()) {
            if dice.chance(config::DISSENT) {
                lane[dice.below(common.len())] ^= 1 << dice.pick(&[0, shape.bits() - 1]);
            }
        }
        bits
    }

    pub fn nearly_all(&mut self, shape: Shape, common: &[u64]) -> ValueId {
        let bits = self.nearly_all_bits(shape, common);
        self.lane_input(shape, &bits)
    }
}
