//! Comparisons as the orders of their operands for which they hold.

use assay_ir::{Op, Op::*};
use std::cmp::Ordering::{self, Equal, Greater, Less};

#[derive(Clone, Copy)]
pub struct Comparison {
    /// For less, equal and greater.
    truths: [bool; 3],
}

impl Comparison {
    /// Of integers or of floats, whatever it gives for NaN.
    pub fn of(op: Op) -> Option<Self> {
        let holds_for: &[Ordering] = match op {
            IEqual | FOrdEqual | FUnordEqual => &[Equal],
            INotEqual | FOrdNotEqual | FUnordNotEqual => &[Less, Greater],
            ULessThan | SLessThan | FOrdLessThan | FUnordLessThan => &[Less],
            UGreaterThan | SGreaterThan | FOrdGreaterThan | FUnordGreaterThan => &[Greater],
            ULessThanEqual | SLessThanEqual | FOrdLessThanEqual | FUnordLessThanEqual => {
                &[Less, Equal]
            }
            UGreaterThanEqual
            | SGreaterThanEqual
            | FOrdGreaterThanEqual
            | FUnordGreaterThanEqual => &[Equal, Greater],
            _ => return None,
        };
        Some(Self { truths: [Less, Equal, Greater].map(|order| holds_for.contains(&order)) })
    }

    pub fn holds(self, order: Ordering) -> bool {
        self.truths[(order as i8 + 1) as usize]
    }

    /// The same test, with the operand at this place taken as the left one.
    pub fn seen_from(mut self, operand: usize) -> Self {
        if operand == 1 {
            self.truths.reverse();
        }
        self
    }

    /// The test that holds where this one has the given result.
    pub fn giving(self, result: bool) -> Self {
        Self { truths: self.truths.map(|truth| truth == result) }
    }
}

/// The result that all the possibilities have, if there is any and they agree.
pub fn unanimous(results: impl IntoIterator<Item = bool>) -> Option<bool> {
    let mut results = results.into_iter();
    results.next().filter(|&first| results.all(|result| result == first))
}
