//! Products, quotients and remainders by constants, which nearly every compiler replaces with shifts,
//! masks and multiplications.

use crate::{
    config::strength as config, dice::Dice, program::Generator, shape::Shape, values::Domain,
};
use assay_ir::{Class, Feature, Op, ScalarType};

const OPS: [Op; 6] = [Op::SDiv, Op::UDiv, Op::SRem, Op::SMod, Op::UMod, Op::IMul];

/// Each has its own way of being replaced.
#[derive(Clone, Copy)]
pub enum Factor {
    Power,
    NegatedPower,
    NextToPower,
    Small,
}

impl Generator<'_> {
    /// Each of those operations, on one value that differs by lane.
    pub fn strength_check(&mut self) -> Option<String> {
        let shape = match self.dice.chance(config::ONE_WORD) {
            true => Shape::scalar(self.swarm.int_of(&mut self.dice, u32::BITS)),
            false => self.swarm.shape(&mut self.dice, Class::Int),
        };
        let has_remainders = !self.support.is_vulkan() || self.support.has(Feature::Maintenance8);
        let mut ops = OPS.to_vec();
        ops.retain(|&op| {
            self.support.offers(op) && (has_remainders || !matches!(op, Op::SRem | Op::SMod))
        });
        let value = (!ops.is_empty()).then(|| self.draw_lane(shape, Domain::Any))?;
        let unsigned = self.resize(value, shape.of(ScalarType::unsigned(shape.bits())));
        for op in ops {
            let operand = if matches!(op, Op::UDiv | Op::UMod) { unsigned } else { value };
            let (own, factor) = (self.shape_of(operand), self.factor(shape.bits()));
            let constant = self.splat(own, factor & own.scalar.mask());
            self.note_requirements(op);
            let result = self.op(op, own, &[operand, constant]);
            self.output(result);
        }
        Some(format!("integer by constants {shape}"))
    }

    /// Never 0 or -1, so that every division by it is defined.
    fn factor(&mut self, width: u32) -> u64 {
        let highest = if self.dice.coin() { config::USUAL_EXPONENT } else { width - 1 };
        let power = 1u64 << self.dice.within(1..=highest);
        match self.dice.weighted(config::FACTORS) {
            Factor::Power => power,
            Factor::NegatedPower => power.wrapping_neg(),
            Factor::NextToPower => self.dice.pick(&[power - 1, power + 1]),
            Factor::Small => self.dice.within(config::SMALL).into(),
        }
    }
}
