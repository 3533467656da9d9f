//! More values live at once than a compiler has registers for.

use crate::{
    config::flow as config, dice::Dice, expression::require, program::Generator, shape::Shape,
    values::Domain,
};
use assay_ir::{Build, Op};

impl Generator<'_> {
    /// Each value needs the one before it, and they are folded from the last to the first. So no
    /// order of the instructions ends a value's life early.
    pub(super) fn pressure_check(&mut self) -> Option<String> {
        require(self.dice.chance(config::PRESSURE))?;
        let shape = Shape::vector(self.swarm.int(&mut self.dice), self.dice.within(2..=4));
        let mut values =
            vec![self.draw_lane(shape, Domain::Any), self.draw_lane(shape, Domain::Any)];
        // Sums and exclusive ors take turns, so that neither can be reassociated.
        let turns = [Op::IAdd, Op::BitwiseXor];
        for index in 2..self.dice.within(config::LIVE_VALUES) as usize {
            let other = values[self.dice.below(index - 1)];
            values.push(self.op(turns[index % 2], shape, &[values[index - 1], other]));
        }
        let last = values.pop()?;
        let (condition, by) = (self.condition(&[last]), self.draw_input(shape, Domain::Any));
        let mut folded = self.either(condition, last, |g| g.mix(last, by));
        for (index, &value) in values.iter().enumerate().rev() {
            folded = self.op(turns[index % 2], shape, &[folded, value]);
        }
        self.output(folded);
        Some(format!("{} live {shape}", values.len()))
    }
}
