//! The functions of Vulkan that have an error (VK-prec, "Precision of Individual Operations").

use super::{Estimate, Extreme, NanRule, Number, Policy};
use crate::arith::{
    floats::{Floats, ZEROS},
    format::power_of_two,
    history::History,
    real::Real,
    scalar::Loss,
};
use assay_ir::Op;
use std::f64::consts::{LOG2_E, PI};

/// Covers the error of the f64 function that stands for the real one.
const MARGIN: f64 = 1.0 + power_of_two(-20);

impl Policy {
    pub(super) fn glsl_function(&self, op: Op, operands: [&Number; 3]) -> Number {
        self.bounded_function(op, operands).losing(self.has_no_bound(op).then_some(Loss::Any))
    }

    /// OpenGL bounds only what its table lists, and what GLSL defines by an equation of those. That
    /// leaves out "the trigonometric functions" (OpenGL 4.6, C.5), and GLSL has no `OpFRem`.
    pub fn has_no_bound(&self, op: Op) -> bool {
        use Op::*;
        let is_circular =
            matches!(op, GlslSin | GlslCos | GlslTan | GlslAsin | GlslAcos | GlslAtan | GlslAtan2);
        let is_hyperbolic =
            matches!(op, GlslSinh | GlslCosh | GlslTanh | GlslAsinh | GlslAcosh | GlslAtanh);
        self.opengl && (is_circular || is_hyperbolic || op == FRem)
    }

    fn bounded_function(&self, op: Op, [a, b, c]: [&Number; 3]) -> Number {
        use Op::*;
        let undefined_if = |broken: bool| broken.then_some(Loss::MaybePoison);
        match op {
            GlslFract => {
                let result = self.fraction(a, |x| Estimate::Rounded(Real::sum(x, -x.floor())));
                result.with_either_zero()
            }
            GlslSin | GlslCos => self.wave(op == GlslSin, a),
            GlslExp => self.natural_exponential(a),
            GlslExp2 => self.exponential(libm::exp2, a),
            GlslLog => self.logarithm(libm::log, a),
            GlslLog2 => self.logarithm(libm::log2, a),
            GlslInverseSqrt => self.inverse_root(a),
            GlslAtan => self.arctangent(a, &Number::exact(1.0)),
            GlslAtan2 => self.arctangent(a, b),
            _ => {
                let ((a_lo, a_hi), (b_lo, _)) = (a.set.hull(), b.set.hull());
                // Undefined values: a remainder by 0 (SPIR-V 3.3.13), a power of a negative or 0 to
                // no positive power, and edges out of order (GLSL.std.450).
                let undefined = match op {
                    FRem | FMod => b.set.has(ZEROS) || b.loss.is_some(),
                    GlslPow => a_lo < 0.0 || a_lo == 0.0 && b_lo <= 0.0,
                    GlslSmoothStep => a_hi >= b_lo,
                    _ => false,
                };
                self.inherit(|steps| steps.formula(op, a, b, c)).losing(undefined_if(undefined))
            }
        }
    }

    /// These have no bound of their own, but inherit that of their formula (VK-prec).
    fn formula(&self, op: Op, x: &Number, y: &Number, z: &Number) -> Number {
        use Op::*;
        let number = Number::exact;
        let (one, half) = (&number(1.0), &number(0.5));
        let exp = |x: &Number| self.natural_exponential(x);
        let log = |x: &Number| self.logarithm(libm::log, x);
        let square = || self.multiply(x, x);
        let cosine = || self.square_root(&self.subtract(one, &square()));
        let sinh = || self.multiply(&self.subtract(&exp(x), &exp(&x.negated())), half);
        let cosh = || self.multiply(&self.add(&exp(x), &exp(&x.negated())), half);
        let constant = |value| self.map([], |[]| Estimate::Rounded(Real::exact(value)));
        match op {
            FRem | FMod => {
                let whole = if op == FRem { f64::trunc } else { f64::floor };
                let count =
                    self.precise().map([&self.divide(x, y)], |[x]| Estimate::exact(whole(x)));
                let mut result = self.subtract(x, &self.multiply(y, &count));
                if self.ideal {
                    let rest = libm::fmod(x.value, y.value);
                    let wraps = op == FMod && rest * y.value.signum() < 0.0;
                    result.value = if wraps { rest + y.value } else { rest };
                }
                result
            }
            GlslSqrt => self.square_root(x),
            // GLSL's `Fma` need not fuse: it inherits from a product and a sum (VK-prec).
            GlslFma if [x, y, z].iter().any(|operand| operand.history.is_known()) => {
                self.add(&self.multiply(x, y), z)
            }
            GlslFma => self.add(&self.multiply(x, y).leaf(), z),
            GlslRadians => self.multiply(x, &constant(PI / 180.0)),
            GlslDegrees => self.multiply(x, &constant(180.0 / PI)),
            GlslTan => self.divide(&self.wave(true, x), &self.wave(false, x)),
            GlslAsin => self.arctangent(x, &cosine()),
            GlslAcos => self.arctangent(&cosine(), x),
            GlslSinh => sinh(),
            GlslCosh => cosh(),
            GlslTanh => self.divide(&sinh(), &cosh()),
            GlslAsinh => log(&self.add(x, &self.square_root(&self.add(&square(), one)))),
            GlslAcosh => log(&self.add(x, &self.square_root(&self.subtract(&square(), one)))),
            GlslAtanh => {
                self.multiply(&log(&self.divide(&self.add(one, x), &self.subtract(one, x))), half)
            }
            GlslPow if x.set.has(ZEROS) => {
                Number::lost(libm::pow(x.value, y.value), Loss::Any).losing(x.loss.max(y.loss))
            }
            GlslPow => {
                self.exponential(libm::exp2, &self.multiply(y, &self.logarithm(libm::log2, x)))
            }
            GlslFMix => self.mix(x, y, z),
            GlslSmoothStep => self.smooth_step(x, y, z),
            _ => Number::lost(f64::NAN, Loss::Any),
        }
    }

    pub(super) fn mix(&self, x: &Number, y: &Number, share: &Number) -> Number {
        let rest = self.subtract(&Number::exact(1.0), share);
        self.add(&self.multiply(x, &rest), &self.multiply(y, share))
    }

    pub(super) fn smooth_step(&self, from: &Number, to: &Number, x: &Number) -> Number {
        let number = Number::exact;
        let ratio = self.divide(&self.subtract(x, from), &self.subtract(to, from));
        let floor = self.extreme(Extreme::Max, NanRule::Either, &ratio, &number(0.0));
        let mut t = self.extreme(Extreme::Min, NanRule::Either, &floor, &number(1.0));
        t.history.forget_tree();
        self.multiply(
            &self.multiply(&t, &t),
            &self.subtract(&number(3.0), &self.multiply(&number(2.0), &t)),
        )
    }

    /// Inherited from `1 / inversesqrt(x)`, which says nothing of 0 and infinity; they give themselves.
    pub(super) fn square_root(&self, x: &Number) -> Number {
        self.map([&self.regrouped(x)], |[x]| {
            let real = Real::root(x);
            if x <= 0.0 || !x.is_finite() {
                return Estimate::Rounded(real);
            }
            let inverse = 1.0 / real.value;
            let inverse_error = 2.0 * self.grid.ulp(Real::about(inverse));
            let farthest = Real::about(1.0 / (inverse - inverse_error));
            Estimate::Near(
                real,
                (farthest.value - real.value + 2.5 * self.grid.ulp(farthest)) * MARGIN,
            )
        })
    }

    pub(super) fn inverse_root(&self, x: &Number) -> Number {
        self.map([&self.regrouped(x)], |[x]| match 1.0 / x.sqrt() {
            value if x <= 0.0 => Estimate::Lost(value, Loss::MaybePoison),
            value if x.is_infinite() => Estimate::Lost(value, Loss::Any),
            value => self.within_ulps(Real::about(value), 2.0 * MARGIN),
        })
    }

    /// `exp(x)` is `exp2(x * log2(e))`, and that factor may join any grouping of the tree behind `x`.
    fn natural_exponential(&self, x: &Number) -> Number {
        let factor = Number::exact(LOG2_E);
        let scaled = History::product(x.factor(&factor), factor.term());
        let may_overflow =
            x.history.is_tree() && !self.keeps_infinities && self.slack(&scaled).is_none();
        self.exponential(libm::exp, x).losing(may_overflow.then_some(Loss::Any))
    }

    fn exponential(&self, function: fn(f64) -> f64, x: &Number) -> Number {
        let least = if self.is_half() { 1.0 } else { 3.0 };
        self.map([&self.regrouped(x)], |[x]| match function(x) {
            // Drivers clamp the exponent, and so may give a subnormal for -inf.
            _ if self.keeps_infinities && x == f64::NEG_INFINITY => {
                Estimate::Near(Real::exact(0.0), self.grid.min_normal)
            }
            _ if self.keeps_infinities && x == f64::INFINITY => Estimate::exact(x),
            value if value.is_infinite() || x.is_infinite() => Estimate::Lost(value, Loss::Any),
            value => self.within_ulps(Real::about(value), (least + 2.0 * x.abs()) * MARGIN),
        })
    }

    fn logarithm(&self, function: fn(f64) -> f64, x: &Number) -> Number {
        let absolute = power_of_two(if self.is_half() { -7 } else { -21 });
        let x = self.regrouped(x);
        let near_one = x.set.lo <= 2.0 && x.set.hi >= 0.5;
        self.map([&x], |[x]| {
            let real = Real::about(function(x));
            let relative = 3.0 * self.grid.ulp(real);
            match x {
                _ if x <= 0.0 => Estimate::Lost(real.value, Loss::MaybePoison),
                f64::INFINITY => Estimate::Lost(real.value, Loss::Any),
                // From 0.5 to 2 the bound is absolute (VK-prec).
                _ if near_one => Estimate::Near(real, absolute.max(relative) * MARGIN),
                _ => Estimate::Near(real, relative * MARGIN),
            }
        })
    }

    fn wave(&self, sine: bool, x: &Number) -> Number {
        let x = self.regrouped(x);
        let Floats { lo, hi, .. } = x.set;
        // A peak between the ends of an interval is at most this far above them.
        let bulge = if lo < hi { (hi - lo) * (hi - lo) / 8.0 } else { 0.0 };
        let error = power_of_two(if self.is_half() { -7 } else { -11 }) * MARGIN + bulge;
        self.map([&x], |[x]| match if sine { libm::sin(x) } else { libm::cos(x) } {
            // The bound is absolute, and holds only from -pi to pi (VK-prec).
            value if x.abs() <= PI => Estimate::Near(Real::exact(value), error),
            value => Estimate::Lost(value, Loss::Any),
        })
    }

    fn arctangent(&self, y: &Number, x: &Number) -> Number {
        let ulps = if self.is_half() { 5.0 } else { 4096.0 } * MARGIN;
        let result =
            self.map([&self.regrouped(y), &self.regrouped(x)], |[y, x]| match libm::atan2(y, x) {
                value if x == 0.0 && y == 0.0 => Estimate::Lost(value, Loss::MaybePoison),
                value if x.is_infinite() || y.is_infinite() => Estimate::Lost(value, Loss::Any),
                value => self.within_ulps(Real::about(value), ulps),
            });
        // As a real number, a zero has no sign to choose between pi and -pi.
        if y.set.has(ZEROS) && x.set.lo < 0.0 { result.or(result.negated()) } else { result }
    }

    /// `Ldexp` of either environment.
    pub fn scale(&self, x: &Number, exponent: i32) -> Number {
        let mut result = self.map([x], |[x]| Estimate::Rounded(Real::scaled(x, exponent)));
        if !self.vulkan {
            return result;
        }
        // A very small exponent may give zero whatever `x` is. An overflow is undefined, and so is
        // a very large exponent (GLSL.std.450, `Ldexp`).
        if exponent < self.grid.min_exponent {
            result.set.extras |= ZEROS;
        }
        let overflows =
            x.set.has_infinity() || Real::scaled(x.set.size(), exponent).value > self.grid.largest;
        result.losing(
            (overflows || exponent > 2 - self.grid.min_exponent).then_some(Loss::MaybePoison),
        )
    }
}
