//! Comparisons and classification.

use super::{Number, Policy};
use crate::arith::{
    Scalar,
    floats::{NAN, NEGATIVE_ZERO, POSITIVE_ZERO, ZEROS},
    scalar::Loss,
};
use assay_ir::Op;

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

#[derive(Clone, Copy, Debug)]
pub(in crate::arith) struct Truth {
    pub value: bool,
    pub may_hold: bool,
    pub may_fail: bool,
    pub loss: Option<Loss>,
}

impl From<Truth> for Scalar {
    fn from(truth: Truth) -> Self {
        match truth.loss {
            Some(loss) => Self::lost(truth.value.into(), loss),
            None if truth.may_hold && truth.may_fail => Self::any(truth.value.into()),
            None => Self::exact(truth.may_hold.into()),
        }
    }
}

/// The relations under which a comparison is true.
fn wanted(op: Op) -> u8 {
    use Op::*;
    match op {
        FOrdEqual => EQUAL,
        FOrdNotEqual | LessOrGreater => LESS | GREATER,
        FOrdLessThan => LESS,
        FOrdGreaterThan => GREATER,
        FOrdLessThanEqual => LESS | EQUAL,
        FOrdGreaterThanEqual => GREATER | EQUAL,
        FUnordEqual => UNORDERED | EQUAL,
        FUnordNotEqual => UNORDERED | LESS | GREATER,
        FUnordLessThan => UNORDERED | LESS,
        FUnordGreaterThan => UNORDERED | GREATER,
        FUnordLessThanEqual => UNORDERED | LESS | EQUAL,
        FUnordGreaterThanEqual => UNORDERED | GREATER | EQUAL,
        Ordered => LESS | EQUAL | GREATER,
        _ => UNORDERED,
    }
}

/// The relations that may hold between a member of one stretch and one of another.
#[inline]
fn relations((a_lo, a_hi): (f64, f64), (b_lo, b_hi): (f64, f64)) -> u8 {
    let when = |holds: bool, relation| if holds { relation } else { 0 };
    when(a_lo < b_hi, LESS)
        | when(a_hi > b_lo, GREATER)
        | when(a_lo <= b_hi && b_lo <= a_hi, EQUAL)
        | when(a_lo.is_nan() || b_lo.is_nan(), UNORDERED)
}

impl Policy {
    pub fn compare(&self, op: Op, a: &Number, b: &Number) -> Truth {
        let a = self.compared(a, b);
        let possible = if a.set.extras | b.set.extras == 0 {
            relations((a.set.lo, a.set.hi), (b.set.lo, b.set.hi))
        } else {
            let others = b.set.pieces();
            let against = |piece| others.iter().map(move |&other| relations(piece, other));
            a.set.pieces().into_iter().flat_map(against).fold(0, |all, some| all | some)
        };
        let wanted = wanted(op);
        Truth {
            value: relations((a.value, a.value), (b.value, b.value)) & wanted != 0,
            may_hold: possible & wanted != 0,
            may_fail: possible & !wanted != 0,
            loss: a.loss.max(b.loss),
        }
    }

    pub fn classify(&self, op: Op, number: &Number) -> Truth {
        let Number { value, set, loss, .. } = *number;
        let (nan, infinite) = (set.has(NAN), set.has_infinity());
        let finite = set.has(ZEROS) || set.has_interval() && !(set.lo == set.hi && infinite);
        let (value, may_hold, may_fail) = match op {
            Op::IsNan => (value.is_nan(), nan, set.has_numbers()),
            Op::IsInf => (value.is_infinite(), infinite, nan || finite),
            Op::IsFinite => (value.is_finite(), finite, nan || infinite),
            Op::IsNormal => {
                let small = set.has(ZEROS) || set.has_subnormals(self.grid);
                let normal = value.is_finite() && value.abs() >= self.grid.min_normal;
                (normal, finite && set.size() >= self.grid.min_normal, nan || infinite || small)
            }
            _ => (
                value.is_sign_negative(),
                set.has(NAN | NEGATIVE_ZERO) || set.lo < 0.0,
                set.has(NAN | POSITIVE_ZERO) || set.hi > 0.0,
            ),
        };
        Truth { value, may_hold, may_fail, loss }
    }
}
