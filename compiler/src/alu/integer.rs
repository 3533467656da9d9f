//! Integer operations that have no vector instruction, done lane by lane.

use assay_ir::ScalarType;

/// An integer width in bits. Registers hold every value zero-extended from its width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Width(pub u32);

impl Width {
    pub const W32: Self = Self(32);
    pub const W64: Self = Self(64);

    pub fn of(scalar: ScalarType) -> Self {
        Self(scalar.bits())
    }

    #[inline]
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.0)
    }

    #[inline]
    pub fn sign_bit(self) -> u64 {
        1 << (self.0 - 1)
    }

    #[inline]
    pub fn sign_extend(self, bits: u64) -> u64 {
        (bits ^ self.sign_bit()).wrapping_sub(self.sign_bit())
    }
}

/// A width, and how its bits are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Integer {
    pub width: Width,
    pub signed: bool,
}

impl Integer {
    pub fn new(scalar: ScalarType, signed: bool) -> Self {
        Self { width: Width::of(scalar), signed }
    }

    pub fn read(self, bits: u64) -> i128 {
        if self.signed { (self.width.sign_extend(bits) as i64).into() } else { bits.into() }
    }

    pub fn min(self) -> i128 {
        if self.signed { -i128::from(self.width.sign_bit()) } else { 0 }
    }

    pub fn max(self) -> i128 {
        (self.width.mask() >> u32::from(self.signed)).into()
    }

    pub fn wrap(self, value: i128) -> u64 {
        value as u64 & self.width.mask()
    }

    pub fn saturate(self, value: i128) -> u64 {
        self.wrap(value.clamp(self.min(), self.max()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntegerOp {
    Divide,
    /// With the sign of the dividend.
    Remainder,
    /// With the sign of the divisor.
    Modulo,
    MultiplyHigh,
    AddSaturated,
    SubtractSaturated,
    MultiplyAddSaturated,
    /// `(a + b + c) >> 1`, where `c` is 0 or 1.
    Average,
    Difference,
    CountOnes,
    LeadingZeros,
    TrailingZeros,
    Reverse,
    RotateLeft,
    /// The lowest `a` bits set.
    LowMask,
}

impl IntegerOp {
    /// A division by zero gives all ones, as on many GPUs.
    pub fn apply(self, integer: Integer, bits: [u64; 3]) -> u64 {
        let [a, b, c] = bits.map(|bits| integer.read(bits));
        let width = integer.width.0;
        let value = match self {
            Self::Divide | Self::Remainder | Self::Modulo if b == 0 => -1,
            Self::Divide => a / b,
            Self::Remainder => a % b,
            Self::Modulo => (a % b + b) % b,
            Self::MultiplyHigh => a.wrapping_mul(b) >> width,
            Self::AddSaturated => return integer.saturate(a + b),
            Self::SubtractSaturated => return integer.saturate(a - b),
            Self::MultiplyAddSaturated => {
                return integer.saturate(a.saturating_mul(b).saturating_add(c));
            }
            Self::Average => (a + b + c) >> 1,
            Self::Difference => (a - b).abs(),
            Self::CountOnes => bits[0].count_ones().into(),
            Self::LeadingZeros => i128::from(bits[0].leading_zeros()) - i128::from(64 - width),
            Self::TrailingZeros => bits[0].trailing_zeros().min(width).into(),
            Self::Reverse => (bits[0].reverse_bits() >> (64 - width)).into(),
            Self::RotateLeft => {
                let shifted = i128::from(bits[0]) << (bits[1] % u64::from(width));
                shifted | shifted >> width
            }
            Self::LowMask => (1 << bits[0].min(64)) - 1,
        };
        integer.wrap(value)
    }
}
