//! Conversions as IEEE 754 defines them: the real value, rounded once, with no flushing.

use super::{
    format::{Grid, Rounding, decode_float, encode},
    integer::{limits, saturate, widened},
    real::Real,
};
use assay_ir::ScalarType;

/// An integer's type gives its signedness. A Boolean counts as an unsigned integer of one bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conversion {
    pub from: ScalarType,
    pub to: ScalarType,
    pub rounding: Rounding,
    /// Clamps to the finite range of the result. NaN gives an integer 0.
    pub saturates: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Converted {
    Bits(u64),
    /// Any NaN.
    Nan,
    /// An integer that does not saturate cannot hold it.
    Undefined,
}

impl Conversion {
    #[inline]
    pub fn apply(&self, bits: u64) -> Converted {
        let (width, signed) = (self.to.bits(), is_signed(self.to));
        match (self.from, self.to) {
            (_, ScalarType::Float(format)) => {
                let grid = Grid::of(format);
                let mut value = grid.round(self.source(bits), self.rounding);
                if self.saturates {
                    value = value.clamp(-grid.largest, grid.largest);
                }
                let bits = encode(format, value);
                if decode_float(format, bits).is_nan() {
                    Converted::Nan
                } else {
                    Converted::Bits(bits)
                }
            }
            (ScalarType::Float(format), _) => {
                let value = self.rounding.to_whole(decode_float(format, bits));
                let (least, greatest) = limits(width, signed);
                let fits = !value.is_nan() && (least..=greatest).contains(&(value as i128));
                if fits || self.saturates {
                    Converted::Bits(saturate(value as i128, width, signed))
                } else {
                    Converted::Undefined
                }
            }
            _ => Converted::Bits(self.between_integers(bits)),
        }
    }

    /// The result, if it is the same in every environment and under every mode and flag: between
    /// integers, and wherever a normal number is converted to its very value.
    #[inline]
    pub fn beyond_doubt(&self, bits: u64) -> Option<u64> {
        const WHOLE_LIMIT: f64 = (1u64 << 63) as f64;
        let is_normal = |value: f64, format| {
            let grid = Grid::of(format);
            value.abs() >= grid.min_normal && value.abs() <= grid.largest
        };
        let real = match (self.from, self.to) {
            (ScalarType::Float(format), _) => {
                Some(self.source(bits)).filter(|real| is_normal(real.value, format))?
            }
            (_, ScalarType::Float(_)) => self.source(bits),
            _ => return Some(self.between_integers(bits)),
        };
        if let ScalarType::Float(format) = self.to {
            let spare = real.value.to_bits().trailing_zeros() >= 52 - format.fraction_bits();
            return (spare && real.tail.is_eq() && is_normal(real.value, format))
                .then(|| encode(format, real.value));
        }
        let (whole, (least, greatest)) =
            (real.value as i64, limits(self.to.bits(), is_signed(self.to)));
        let exact = whole as f64 == real.value && real.value < WHOLE_LIMIT;
        (exact && (least..=greatest).contains(&whole.into()))
            .then_some(whole as u64 & self.to.mask())
    }

    #[inline]
    fn source(&self, bits: u64) -> Real {
        match self.from {
            ScalarType::Float(format) => Real::exact(decode_float(format, bits)),
            ty => Real::integer(widened(bits, ty.bits(), is_signed(ty))),
        }
    }

    #[inline]
    fn between_integers(&self, bits: u64) -> u64 {
        let value = widened(bits, self.from.bits(), is_signed(self.from));
        if self.saturates {
            saturate(value, self.to.bits(), is_signed(self.to))
        } else {
            value as u64 & self.to.mask()
        }
    }
}

fn is_signed(ty: ScalarType) -> bool {
    matches!(ty, ScalarType::Int { signed: true, .. })
}
