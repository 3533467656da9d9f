//! Addition, multiplication and division, and the choice of rule for each other operation.

use super::{Estimate, Number, Policy};
use crate::arith::{
    Scalar,
    floats::{NAN, ZEROS},
    format::power_of_two,
    history::{APPROXIMATE, Cover, History, REGROUPS},
    real::Real,
    scalar::Loss,
};
use assay_ir::{FloatFormat, Op, spirv::FPFastMathMode as Flags};

impl Number {
    /// Changes no magnitude, so it never rounds or flushes.
    #[inline]
    pub fn negated(&self) -> Self {
        let mut history = self.history;
        history.residual = -history.residual;
        Self { value: -self.value, set: self.set.negated(), loss: self.loss, history }
    }

    #[inline]
    fn is_plain_with(&self, other: &Self) -> bool {
        self.set.extras | other.set.extras == 0 && self.loss.is_none() && other.loss.is_none()
    }
}

impl Policy {
    #[inline(always)]
    pub fn add(&self, a: &Number, b: &Number) -> Number {
        let (x, y) = (&a.set, &b.set);
        let (lo, hi) = (Real::sum(x.lo, y.lo), Real::sum(x.hi, y.hi));
        let quick = if a.is_plain_with(b) {
            self.ordinary(lo, hi, Real::sum(a.value, b.value))
        } else {
            None
        };
        let result = quick.unwrap_or_else(|| {
            let sum = self.map([a, b], |[a, b]| Estimate::Rounded(Real::sum(a, b)));
            let may_cancel = sum.set.has(ZEROS) || x.has(NAN) && y.has(NAN);
            self.simplified(sum, may_cancel, &[0.0, -0.0])
        });
        self.summed(result, a, b)
    }

    #[inline]
    pub fn subtract(&self, a: &Number, b: &Number) -> Number {
        self.add(a, &b.negated())
    }

    #[inline(always)]
    pub fn multiply(&self, a: &Number, b: &Number) -> Number {
        let (x, y) = (&a.set, &b.set);
        let quick = if a.is_plain_with(b) && x.lo * x.hi > 0.0 && y.lo * y.hi > 0.0 {
            let (x_for_lo, x_for_hi) = if y.lo > 0.0 { (x.lo, x.hi) } else { (x.hi, x.lo) };
            let (y_for_lo, y_for_hi) = if x.lo > 0.0 { (y.lo, y.hi) } else { (y.hi, y.lo) };
            let (lo, hi) = (Real::product(x_for_lo, y_for_lo), Real::product(x_for_hi, y_for_hi));
            self.ordinary(lo, hi, Real::product(a.value, b.value))
        } else {
            None
        };
        let result = quick.unwrap_or_else(|| {
            let product = self.map([a, b], |[a, b]| Estimate::Rounded(Real::product(a, b)));
            self.simplified(product, x.has(ZEROS) || y.has(ZEROS), &[0.0, -0.0])
        });
        self.scaled(result, History::product(a.factor(b), b.factor(a)), a, b)
    }

    /// Also allows `simpler` if an identity of real numbers, such as `x * 0 = 0` or `x - x = 0`, may
    /// apply. Preserving NaNs and signs keeps those that a rewritten expression gives, and forbids no rewriting.
    fn simplified(&self, result: Number, applies: bool, simpler: &[f64]) -> Number {
        if !applies || !self.regroups() || result.loss.is_some() {
            return result;
        }
        simpler.iter().copied().map(Number::exact).fold(result, Number::or)
    }

    pub fn fused(&self, a: &Number, b: &Number, c: &Number) -> Number {
        let result = self.map([a, b, c], |[a, b, c]| Estimate::Rounded(Real::fused(a, b, c)));
        let terms = [History::product(a.factor(b), b.factor(a)), c.term()];
        let tree = History::sum(terms[0], terms[1]);
        if [a, b, c].iter().any(|operand| operand.history.is_known()) {
            let result = self.moved(result, &terms);
            let kept = [a.factor(b), b.factor(a)].into_iter().find(History::is_long_sum);
            return self.grown(result, tree, Some([&kept.unwrap_or_default(), &c.history]));
        }
        let flags = result.history.flags;
        // With reassociation, an implementation may split it into a product and a sum.
        let result =
            if self.regroups() { result.or(self.add(&self.multiply(a, b), c)) } else { result };
        Number { history: with_flags(tree, flags | result.history.flags), ..result }
    }

    pub fn divide(&self, a: &Number, b: &Number) -> Number {
        let b = &self.regrouped(b);
        let mut result = self.quotient(a, b);
        // `AllowRecip` lets x / y become x * (1 / y) (SPIR-V 3.2.14).
        if self.flags.contains(Flags::ALLOW_RECIP) || self.regroups() {
            let reciprocal = self.quotient(&Number::exact(1.0), b);
            result = result
                .or(self.map([a, &reciprocal], |[a, b]| Estimate::Rounded(Real::product(a, b))));
        }
        result = self.simplified(result, a.set.has(ZEROS), &[0.0, -0.0]);
        result = self.simplified(result, a.set.has(NAN) && b.set.has(NAN), &[1.0, -1.0]);
        let tree = History::product(a.factor(b), History::reciprocal(&b.set));
        // The tree counts the division's error, and OpenCL fuses only true products.
        let flags = result.history.flags & !APPROXIMATE;
        if a.history.is_known() || b.history.is_tree() {
            result = self.grown(result, tree, None);
        }
        Number { history: with_flags(tree, flags), ..result }
    }

    fn quotient(&self, a: &Number, b: &Number) -> Number {
        let limit = power_of_two(if self.is_half() { 14 } else { 126 });
        self.map([a, b], |[a, b]| {
            let real = Real::quotient(a, b);
            let in_range = b == 0.0 || (1.0 / limit..=limit).contains(&b.abs());
            let special = a == 0.0 || b == 0.0 || !a.is_finite() || !b.is_finite();
            match self.format {
                // VK-prec bounds a quotient only for divisors from 2^-126 to 2^126, or 2^±14 in
                // f16.
                _ if self.vulkan && !in_range && !real.value.is_nan() => {
                    Estimate::Lost(real.value, Loss::Any)
                }
                _ if special => Estimate::Rounded(real),
                FloatFormat::F64 if !self.vulkan => Estimate::Rounded(real),
                FloatFormat::F16 if !self.vulkan => self.within_ulps(real, 1.0),
                _ => self.within_ulps(real, 2.5),
            }
        })
    }

    /// One component of an operation whose operands and result are all floats of this format.
    /// `second` asks for the second result of one that has two.
    pub fn compute(&self, op: Op, operands: &[Scalar], second: bool) -> Scalar {
        let [a, b, c] = &std::array::from_fn(|index| {
            operands.get(index).map_or(Number::exact(1.0), |operand| self.read(operand))
        });
        self.write(match op {
            Op::FAdd => self.add(a, b),
            Op::FSub => self.subtract(a, b),
            Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesScalar => self.multiply(a, b),
            Op::FDiv => self.divide(a, b),
            Op::FmaKHR | Op::ClFma => self.fused(a, b, c),
            _ => match self.precise().exact_function(op, [a, b, c], second) {
                Some(result) => result,
                None if self.vulkan => self.glsl_function(op, [a, b, c]),
                None => self.opencl_function(op, [a, b, c], second),
            },
        })
    }

    /// The policy for the steps of a formula, which may be regrouped and fused at will.
    pub(super) fn for_formula(&self) -> Self {
        let flush = if self.flush == super::Flush::Must { super::Flush::May } else { self.flush };
        Self {
            flush,
            flags: self.flags - Flags::ALLOW_RECIP - Flags::ALLOW_REASSOC - Flags::ALLOW_TRANSFORM,
            ..self.rounding_either_way()
        }
    }

    /// Applies the rules for results, such as flushing, to a value that needs no rounding.
    pub fn passed(&self, number: &Number) -> Number {
        let result = self.precise().map([number], |[x]| Estimate::exact(x));
        let mut history = number.history;
        if result.set != number.set {
            (history.flags, history.residual) = (history.flags | result.history.flags, 0);
            history.cover = Cover::None;
        }
        history.flags &= !REGROUPS;
        Number { history, ..result }
    }
}

fn with_flags(mut history: History, flags: u8) -> History {
    history.flags = flags;
    history
}
