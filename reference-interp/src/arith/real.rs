//! Real results, known well enough to round them to any format in any direction.

use super::format::power_of_two;
use std::cmp::Ordering;

/// The nearest f64, and the side of it on which the real number lies.
/// An overflow is infinity with a tail toward zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Real {
    pub value: f64,
    pub tail: Ordering,
}

impl Real {
    #[inline]
    pub fn exact(value: f64) -> Self {
        Self { value, tail: Ordering::Equal }
    }

    /// A result whose tail is unknown, taken to lie on the side where one ULP is larger.
    pub fn about(value: f64) -> Self {
        if value.is_finite() { Self::with_error(value, value) } else { Self::exact(value) }
    }

    #[inline]
    fn with_error(value: f64, error: f64) -> Self {
        Self { value, tail: error.partial_cmp(&0.0).unwrap_or(Ordering::Equal) }
    }

    #[cold]
    fn not_finite(value: f64, overflowed: bool) -> Self {
        Self::with_error(value, if overflowed { -value } else { 0.0 })
    }

    #[inline]
    pub fn integer(value: i128) -> Self {
        if value.unsigned_abs() < 1 << 53 {
            return Self::exact(value as i64 as f64);
        }
        let nearest = value as f64;
        Self { value: nearest, tail: value.cmp(&(nearest as i128)) }
    }

    #[inline(always)]
    pub fn sum(a: f64, b: f64) -> Self {
        let (value, error) = two_sum(a, b);
        if value.is_finite() {
            Self::with_error(value, error)
        } else {
            Self::not_finite(value, a.is_finite() && b.is_finite())
        }
    }

    #[inline]
    pub fn product(a: f64, b: f64) -> Self {
        const LOW_HALF: u64 = (1 << 27) - 1;
        let value = a * b;
        let ordinary = value.abs() >= power_of_two(-900) && value.is_finite();
        if ordinary && (a.to_bits() | b.to_bits()) & LOW_HALF == 0 {
            Self::exact(value)
        } else {
            Self::long_product(a, b)
        }
    }

    fn long_product(a: f64, b: f64) -> Self {
        let value = a * b;
        if !value.is_finite() {
            return Self::not_finite(value, a.is_finite() && b.is_finite());
        }
        // With the exponents set aside, the error cannot underflow.
        let ((a, first), (b, second)) = (libm::frexp(a), libm::frexp(b));
        Self::with_error(value, a.mul_add(b, -libm::scalbn(value, -first - second)))
    }

    pub fn quotient(a: f64, b: f64) -> Self {
        let value = a / b;
        if !value.is_finite() || !b.is_finite() {
            return Self::not_finite(value, a.is_finite() && b.is_finite() && b != 0.0);
        }
        let ((a, first), (b, second)) = (libm::frexp(a), libm::frexp(b));
        let remainder = (-libm::scalbn(value, second - first)).mul_add(b, a);
        Self::with_error(value, remainder * b.signum())
    }

    pub fn root(a: f64) -> Self {
        let value = a.sqrt();
        Self::with_error(value, (-value).mul_add(value, a))
    }

    /// `a * b + c`.
    pub fn fused(a: f64, b: f64, c: f64) -> Self {
        let product = Self::product(a, b);
        if product.tail.is_eq() {
            return Self::sum(product.value, c);
        }
        let value = a.mul_add(b, c);
        if !value.is_finite() {
            return Self::not_finite(value, c.is_finite());
        }
        // With the product's exponent set aside nothing underflows. An addend that is this many
        // binary places away from it counts only by its sign, or leaves only the product's sign to count.
        const FAR: i32 = 200;
        let ((a, first), (b, second), (c, third)) =
            (libm::frexp(a), libm::frexp(b), libm::frexp(c));
        let distance = third - first - second;
        if c != 0.0 && distance > FAR {
            return Self::with_error(value, a * b);
        }
        let terms = [
            a * b,
            a.mul_add(b, -(a * b)),
            libm::scalbn(c, distance.max(-FAR)),
            -libm::scalbn(value, -first - second),
        ];
        Self::with_error(value, leading_part_of_sum(terms))
    }

    /// `a * 2^exponent`.
    pub fn scaled(a: f64, exponent: i32) -> Self {
        let exponent = exponent.clamp(-4000, 4000);
        let value = libm::scalbn(a, exponent);
        if !value.is_finite() {
            return Self::not_finite(value, a.is_finite());
        }
        Self::with_error(value, a - libm::scalbn(value, -exponent))
    }

    /// In the total order, where -0 is below +0.
    pub fn is_below(self, other: Self) -> bool {
        self.value.total_cmp(&other.value).then(self.tail.cmp(&other.tail)).is_lt()
    }

    pub fn is_zero(self) -> bool {
        self.value == 0.0 && self.tail.is_eq()
    }
}

/// A number with the sign of the exact sum (Shewchuk, "Adaptive Precision Floating-Point Arithmetic", 1997).
fn leading_part_of_sum(mut parts: [f64; 4]) -> f64 {
    for next in 1..parts.len() {
        for lower in 0..next {
            (parts[next], parts[lower]) = two_sum(parts[next], parts[lower]);
        }
    }
    parts.into_iter().rfind(|&part| part != 0.0).unwrap_or(0.0)
}

#[inline]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let (large, small) = if a.abs() >= b.abs() { (a, b) } else { (b, a) };
    let sum = a + b;
    (sum, small - (sum - large))
}
