//! Conditions that a device may find true or false.

use crate::Scalar;
use assay_ir::ScalarType;
use std::ops::Not;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chance {
    /// What it is in the concrete run.
    pub holds: bool,
    pub is_sure: bool,
}

impl Chance {
    pub const YES: Self = Self { holds: true, is_sure: true };
    pub const NO: Self = Self { holds: false, is_sure: true };

    pub fn of(value: Scalar) -> Self {
        Self { holds: value.bits() & 1 == 1, is_sure: value.is_exact() }
    }

    pub fn and(self, other: Self) -> Self {
        let is_sure = self == Self::NO || other == Self::NO || self.is_sure && other.is_sure;
        Self { holds: self.holds && other.holds, is_sure }
    }

    pub fn unsure(self) -> Self {
        Self { is_sure: false, ..self }
    }

    pub fn pick(self, accept: Scalar, reject: Scalar, ty: ScalarType) -> Scalar {
        let (taken, other) = if self.holds { (accept, reject) } else { (reject, accept) };
        if self.is_sure { taken } else { taken.join(other, ty) }
    }

    /// As a Boolean.
    pub fn scalar(self) -> Scalar {
        self.pick(Scalar::exact(1), Scalar::exact(0), ScalarType::U32)
    }
}

impl Not for Chance {
    type Output = Self;

    fn not(self) -> Self {
        Self { holds: !self.holds, ..self }
    }
}
