//! Sets of floats: one interval, and the zeros and NaNs that may stand beside it.

use super::format::{Grid, decode_float, encode, last_number, quiet_nan, sign_bit};
use assay_ir::FloatFormat;
use smallvec::SmallVec;
use std::ops::RangeInclusive;

pub(super) const POSITIVE_ZERO: u8 = 1;
pub(super) const NEGATIVE_ZERO: u8 = 2;
pub(super) const ZEROS: u8 = POSITIVE_ZERO | NEGATIVE_ZERO;
pub(super) const NAN: u8 = 4;
/// The NaN may be a signalling one that the program supplied.
pub(super) const SIGNALLING: u8 = 8;

/// Ranges of bit patterns.
pub(super) type Ranges = SmallVec<[RangeInclusive<u64>; 6]>;

/// Arithmetic treats the interval as a range of real numbers, which covers a compiler that keeps
/// extra bits between two operations. A zero is a member only if `extras` says so.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Floats {
    pub lo: f64,
    pub hi: f64,
    pub extras: u8,
}

impl Floats {
    pub const EMPTY: Self = Self::only(0);

    pub const fn only(extras: u8) -> Self {
        Self { lo: f64::INFINITY, hi: f64::NEG_INFINITY, extras }
    }

    #[inline]
    pub fn point(value: f64) -> Self {
        if value.is_nan() {
            Self::only(NAN)
        } else if value == 0.0 {
            Self::only(zero_flag(value))
        } else {
            Self { lo: value, hi: value, extras: 0 }
        }
    }

    #[inline]
    pub fn of_bits(format: FloatFormat, bits: u64) -> Self {
        let value = decode_float(format, bits);
        if value.is_nan() && bits & (sign_bit(format) - 1) < quiet_nan(format) {
            return Self::only(NAN | SIGNALLING);
        }
        Self::point(value)
    }

    /// Everything from `lo` to `hi` in the total order, where -0 is below +0.
    pub fn between(lo: f64, hi: f64) -> Self {
        let zero = |zero: f64| {
            let inside = lo.total_cmp(&zero).is_le() && zero.total_cmp(&hi).is_le();
            if inside { zero_flag(zero) } else { 0 }
        };
        let extras = zero(0.0) | zero(-0.0);
        if lo == 0.0 && hi == 0.0 { Self::only(extras) } else { Self { lo, hi, extras } }
    }

    pub fn union(self, other: Self) -> Self {
        let (lo, hi) = (self.lo.min(other.lo), self.hi.max(other.hi));
        Self { lo, hi, extras: self.extras | other.extras }
    }

    pub fn negated(self) -> Self {
        let zeros = (self.extras & POSITIVE_ZERO) << 1 | (self.extras & NEGATIVE_ZERO) >> 1;
        Self { lo: -self.hi, hi: -self.lo, extras: self.extras & !ZEROS | zeros }
    }

    #[inline]
    pub fn has(&self, extras: u8) -> bool {
        self.extras & extras != 0
    }

    #[inline]
    pub fn has_interval(&self) -> bool {
        self.lo <= self.hi
    }

    pub fn has_numbers(&self) -> bool {
        self.has_interval() || self.has(ZEROS)
    }

    #[inline]
    pub fn has_infinity(&self) -> bool {
        self.lo == f64::NEG_INFINITY || self.hi == f64::INFINITY
    }

    /// Whether one infinity is the only member.
    pub fn is_infinity(&self) -> bool {
        self.is_single() && self.has_infinity()
    }

    pub fn is_finite(&self) -> bool {
        !self.has(NAN) && !self.has_infinity()
    }

    #[inline]
    pub fn has_subnormals(&self, grid: &Grid) -> bool {
        self.lo < grid.min_normal && self.hi > -grid.min_normal
    }

    /// Whether it is an interval of normal numbers of one sign, and nothing else.
    #[inline]
    pub fn is_ordinary(&self, grid: &Grid) -> bool {
        let (small, large) = if self.lo > 0.0 { (self.lo, self.hi) } else { (-self.hi, -self.lo) };
        self.extras == 0 && small >= grid.min_normal && large <= grid.largest
    }

    /// Whether one bit pattern is the only member.
    #[inline]
    pub fn is_single(&self) -> bool {
        match self.extras {
            0 => self.lo == self.hi,
            POSITIVE_ZERO | NEGATIVE_ZERO => !self.has_interval(),
            _ => false,
        }
    }

    /// Whether the interval holds at most one number.
    pub fn is_discrete(&self) -> bool {
        self.lo >= self.hi
    }

    pub fn contains(&self, value: f64) -> bool {
        if value.is_nan() {
            self.has(NAN)
        } else if value == 0.0 {
            self.has(zero_flag(value))
        } else {
            self.lo <= value && value <= self.hi
        }
    }

    /// The least and the greatest number. They are out of order if there is none.
    pub fn hull(&self) -> (f64, f64) {
        if self.has(ZEROS) { (self.lo.min(0.0), self.hi.max(0.0)) } else { (self.lo, self.hi) }
    }

    /// The greatest magnitude.
    #[inline]
    pub fn size(&self) -> f64 {
        (-self.lo).max(self.hi).max(0.0)
    }

    /// `value` if it is a member, or else a member close to it.
    pub fn nearest(&self, value: f64) -> f64 {
        let clamped = value.max(self.lo).min(self.hi);
        let fallbacks = [clamped, 0.0, -0.0, self.lo, self.hi];
        std::iter::once(value).chain(fallbacks).find(|&x| self.contains(x)).unwrap_or(f64::NAN)
    }

    /// The set in stretches that each have one sign, with a stretch for each zero and for NaN.
    pub fn pieces(&self) -> SmallVec<[(f64, f64); 5]> {
        let mut pieces = SmallVec::new();
        if self.lo < 0.0 {
            pieces.push((self.lo, if self.hi < 0.0 { self.hi } else { -0.0 }));
        }
        if self.hi > 0.0 {
            pieces.push((if self.lo > 0.0 { self.lo } else { 0.0 }, self.hi));
        }
        for (flag, value) in [(NEGATIVE_ZERO, -0.0), (POSITIVE_ZERO, 0.0), (NAN, f64::NAN)] {
            if self.has(flag) {
                pieces.push((value, value));
            }
        }
        pieces
    }

    /// The bit patterns of the members, in no order.
    pub fn ranges(&self, format: FloatFormat) -> Ranges {
        let (mut ranges, sign) = (Ranges::new(), sign_bit(format));
        for (a, b) in self.pieces() {
            let (first, last) = (encode(format, a), encode(format, b));
            let (first, last) = (first.min(last), first.max(last));
            if a.is_nan() {
                let first = last_number(format) + 1;
                ranges.extend([first..=sign - 1, sign | first..=sign | (sign - 1)]);
            } else {
                let open_at_zero = first & !sign == 0 && first != last;
                ranges.push(first + u64::from(open_at_zero)..=last);
            }
        }
        ranges
    }

    pub fn of_ranges(format: FloatFormat, ranges: &[RangeInclusive<u64>]) -> Self {
        let (mut set, sign, last) = (Self::EMPTY, sign_bit(format), last_number(format));
        for range in ranges {
            for side in [0, sign] {
                for (first, last) in [(0, 0), (1, last), (last + 1, sign - 1)] {
                    let first = (side | first).max(*range.start());
                    let last = (side | last).min(*range.end());
                    if first <= last {
                        set = set.union(Self::of_bits(format, first));
                        set = set.union(Self::of_bits(format, last));
                    }
                }
            }
        }
        set
    }
}

#[inline]
fn zero_flag(zero: f64) -> u8 {
    if zero.is_sign_negative() { NEGATIVE_ZERO } else { POSITIVE_ZERO }
}
