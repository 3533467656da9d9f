//! The counters of loops. Compilers work out trip counts, and get wrapping and odd steps wrong.

use crate::{
    checks::total::COMPARISONS, config::flow as config, dice::Dice, shape::Shape, values::Domain,
};
use assay_ir::Op;

/// `for (i = start; compare(i, limit); i = step(i, by))`
#[derive(Clone, Copy, Debug)]
pub struct Counter {
    pub shape: Shape,
    pub start: u64,
    pub step: Op,
    pub by: u64,
    pub compare: Op,
    pub limit: u64,
    /// The test is of the value after the step.
    pub tests_next: bool,
}

impl Counter {
    /// Counts up from 0.
    pub fn plain(shape: Shape, rounds: u32) -> Self {
        Self {
            shape,
            start: 0,
            step: Op::IAdd,
            by: 1,
            compare: Op::ULessThan,
            limit: rounds.into(),
            tests_next: false,
        }
    }

    /// A counter that passes its test at most `most` times.
    pub fn draw(dice: &mut impl Dice, shape: Shape, most: u32) -> Self {
        use Op::*;
        let candidate = |_| {
            let step = dice.pick(&[
                IAdd,
                IAdd,
                IAdd,
                ISub,
                IMul,
                ShiftLeftLogical,
                ShiftRightLogical,
                ShiftRightArithmetic,
            ]);
            let wide = matches!(step, IAdd | ISub | IMul) && dice.coin();
            let mut counter = Self {
                shape,
                start: Domain::Any.draw(dice, shape.scalar),
                step,
                by: if wide { Domain::Any } else { Domain::Tame }.draw(dice, shape.scalar),
                compare: dice.pick(&COMPARISONS),
                limit: 0,
                tests_next: dice.coin(),
            };
            let last =
                (0..dice.within(1..=most)).fold(counter.start, |value, _| counter.next(value));
            counter.limit =
                last.wrapping_add_signed(dice.pick(&[0, 0, 1, -1])) & shape.scalar.mask();
            counter.rounds(most).is_some_and(|rounds| rounds > 0).then_some(counter)
        };
        (0..config::COUNTER_TRIES).find_map(candidate).unwrap_or(Self::plain(shape, most))
    }

    fn signed(&self, bits: u64) -> i64 {
        let unused = 64 - self.shape.bits();
        (bits << unused) as i64 >> unused
    }

    fn next(&self, value: u64) -> u64 {
        let next = match self.step {
            Op::IAdd => value.wrapping_add(self.by),
            Op::ISub => value.wrapping_sub(self.by),
            Op::IMul => value.wrapping_mul(self.by),
            Op::ShiftLeftLogical => value << self.by,
            Op::ShiftRightLogical => value >> self.by,
            _ => (self.signed(value) >> self.by) as u64,
        };
        next & self.shape.scalar.mask()
    }

    fn passes(&self, value: u64) -> bool {
        let (unsigned, signed) =
            (value.cmp(&self.limit), self.signed(value).cmp(&self.signed(self.limit)));
        match self.compare {
            Op::ULessThan => unsigned.is_lt(),
            Op::SLessThan => signed.is_lt(),
            Op::UGreaterThan => unsigned.is_gt(),
            Op::SGreaterThan => signed.is_gt(),
            Op::ULessThanEqual => unsigned.is_le(),
            Op::SLessThanEqual => signed.is_le(),
            Op::UGreaterThanEqual => unsigned.is_ge(),
            Op::SGreaterThanEqual => signed.is_ge(),
            Op::IEqual => unsigned.is_eq(),
            _ => unsigned.is_ne(),
        }
    }

    /// How often the test passes, unless that is more than `most`.
    fn rounds(&self, most: u32) -> Option<usize> {
        let values = std::iter::successors(Some(self.start), |&value| Some(self.next(value)));
        values
            .skip(self.tests_next.into())
            .take(most as usize + 1)
            .position(|value| !self.passes(value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use assay_ir::ScalarType;

    #[test]
    fn a_counter_that_wraps_past_its_limit_does_not_end() {
        let byte = Shape::scalar(ScalarType::unsigned(8));
        let counter = Counter { start: 250, by: 4, limit: 255, ..Counter::plain(byte, 0) };
        assert_eq!(counter.rounds(5), None);
        assert_eq!(Counter { limit: 254, ..counter }.rounds(5), Some(1));
        assert_eq!(Counter { compare: Op::SLessThan, limit: 3, ..counter }.rounds(5), Some(3));
    }
}
