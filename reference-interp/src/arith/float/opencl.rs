//! The functions of OpenCL that have an error (CLenv, "Relative Error as ULPs", full profile).

use super::{Estimate, Flush, Number, Policy};
use crate::arith::{floats::NAN, format::power_of_two, real::Real, scalar::Loss};
use assay_ir::{FloatFormat, Op};
use std::f64::consts::PI;

/// The error of the f64 function that stands for the real one, in its own ULPs.
const OWN_ERROR: f64 = 4.0;
const OWN_ERROR_OF_GAMMA: f64 = 32.0;
const HALF_PRECISION_ULPS: f64 = 8192.0;

/// A function, and its bound in ULPs for f32 and f64 and then for f16.
type Bound = (fn(f64, f64) -> f64, f64, f64);

fn bound(op: Op) -> Option<Bound> {
    use Op::*;
    Some(match op {
        ClAcos => (|x, _| libm::acos(x), 4.0, 2.0),
        ClAcosh => (|x, _| if x < 1.0 { f64::NAN } else { libm::acosh(x) }, 4.0, 2.0),
        ClAcospi => (|x, _| libm::acos(x) / PI, 5.0, 2.0),
        ClAsin => (|x, _| libm::asin(x), 4.0, 2.0),
        ClAsinh => (|x, _| libm::asinh(x), 4.0, 2.0),
        ClAsinpi => (|x, _| libm::asin(x) / PI, 5.0, 2.0),
        ClAtan => (|x, _| libm::atan(x), 5.0, 2.0),
        ClAtanh => (|x, _| libm::atanh(x), 5.0, 2.0),
        ClAtanpi => (|x, _| libm::atan(x) / PI, 5.0, 2.0),
        ClAtan2 => (libm::atan2, 6.0, 2.0),
        ClAtan2pi => (|y, x| libm::atan2(y, x) / PI, 6.0, 2.0),
        ClCbrt => (|x, _| libm::cbrt(x), 2.0, 2.0),
        ClCos | ClHalfCos | ClNativeCos => (|x, _| libm::cos(x), 4.0, 2.0),
        ClCosh => (|x, _| libm::cosh(x), 4.0, 2.0),
        ClCospi => (|x, _| cos_pi(x), 4.0, 2.0),
        ClErf => (|x, _| libm::erf(x), 16.0, 4.0),
        ClErfc => (|x, _| libm::erfc(x), 16.0, 4.0),
        ClExp | ClHalfExp | ClNativeExp => (|x, _| libm::exp(x), 3.0, 2.0),
        ClExp2 | ClHalfExp2 | ClNativeExp2 => (|x, _| libm::exp2(x), 3.0, 2.0),
        ClExp10 | ClHalfExp10 | ClNativeExp10 => (|x, _| libm::pow(10.0, x), 3.0, 2.0),
        ClExpm1 => (|x, _| libm::expm1(x), 3.0, 2.0),
        ClHypot => (libm::hypot, 4.0, 2.0),
        ClLgamma | ClLgammaR => (|x, _| libm::lgamma(x), f64::INFINITY, f64::INFINITY),
        ClLog | ClHalfLog | ClNativeLog => (|x, _| libm::log(x), 3.0, 2.0),
        ClLog2 | ClHalfLog2 | ClNativeLog2 => (|x, _| libm::log2(x), 3.0, 2.0),
        ClLog10 | ClHalfLog10 | ClNativeLog10 => (|x, _| libm::log10(x), 3.0, 2.0),
        ClLog1p => (|x, _| libm::log1p(x), 2.0, 2.0),
        ClPow | ClPown => (libm::pow, 16.0, 4.0),
        ClPowr | ClHalfPowr | ClNativePowr => (power_of_positive, 16.0, 4.0),
        ClRootn => (root, 16.0, 4.0),
        ClRsqrt | ClHalfRsqrt | ClNativeRsqrt => (|x, _| 1.0 / x.sqrt(), 2.0, 1.0),
        ClSin | ClHalfSin | ClNativeSin => (|x, _| libm::sin(x), 4.0, 2.0),
        ClSinh => (|x, _| libm::sinh(x), 4.0, 2.0),
        ClSinpi => (|x, _| sin_pi(x), 4.0, 2.0),
        ClSqrt | ClHalfSqrt | ClNativeSqrt => (|x, _| x.sqrt(), 3.0, 1.5),
        ClTan | ClHalfTan | ClNativeTan => (|x, _| libm::tan(x), 5.0, 2.5),
        ClTanh => (|x, _| libm::tanh(x), 5.0, 2.0),
        ClTanpi => (|x, _| sin_pi(x) / cos_pi(x), 6.0, 2.0),
        ClTgamma => (|x, _| libm::tgamma(x), 16.0, 4.0),
        ClDegrees => (|x, _| x * (180.0 / PI), 2.0, 2.0),
        ClRadians => (|x, _| x * (PI / 180.0), 2.0, 2.0),
        ClHalfRecip | ClNativeRecip => (|x, _| 1.0 / x, f64::INFINITY, f64::INFINITY),
        ClHalfDivide | ClNativeDivide => (|x, y| x / y, f64::INFINITY, f64::INFINITY),
        // The table of CLenv has `fmod`, but neither of these two instructions.
        FRem => (libm::fmod, f64::INFINITY, f64::INFINITY),
        FMod => (
            |x, y| libm::fmod(x, y) + if libm::fmod(x, y) * y.signum() < 0.0 { y } else { 0.0 },
            f64::INFINITY,
            f64::INFINITY,
        ),
        _ => return None,
    })
}

fn is_monotonic(op: Op) -> bool {
    use Op::*;
    !(is_periodic(op) || matches!(op, ClCospi | ClSinpi | ClTanpi | ClTgamma | ClPow))
}

fn is_periodic(op: Op) -> bool {
    use Op::*;
    matches!(op, ClCos | ClSin | ClTan | ClHalfCos | ClHalfSin | ClHalfTan)
}

impl Policy {
    pub fn opencl_function(&self, op: Op, [a, b, c]: [&Number; 3], second: bool) -> Number {
        let op = match op {
            Op::ClSincos => {
                if second {
                    Op::ClCos
                } else {
                    Op::ClSin
                }
            }
            // `mad` may be fused or not (CLenv, "Relative Error as ULPs").
            Op::ClMad => return self.add(&self.multiply(a, b).leaf(), c).or(self.fused(a, b, c)),
            Op::ClMix => {
                let (lo, hi) = c.set.hull();
                let undefined = lo < 0.0 || hi > 1.0 || c.set.has(NAN);
                // OpenCL.std defines it as a + (b - a) * c, which loses a small b beside a large a.
                let defined =
                    self.inherit(|steps| steps.add(a, &steps.multiply(&steps.subtract(b, a), c)));
                let blended = self.inherit(|steps| steps.mix(a, b, c));
                let result = self.within_absolute(blended.or(defined), 1e-3);
                return result.losing(undefined.then_some(Loss::MaybePoison));
            }
            Op::ClSmoothstep => {
                let undefined =
                    a.set.hull().1 >= b.set.hull().0 || [a, b, c].iter().any(|x| x.set.has(NAN));
                let result =
                    self.within_absolute(self.inherit(|steps| steps.smooth_step(a, b, c)), 1e-5);
                return result.losing(undefined.then_some(Loss::MaybePoison));
            }
            _ => op,
        };
        let Some(bound) = bound(op) else { return Number::lost(f64::NAN, Loss::Any) };
        let operands = [&self.regrouped(a), &self.regrouped(b)];
        let estimate = |[x, y]: [f64; 2]| self.opencl_estimate(op, bound, x, y);
        let result = if is_monotonic(op) {
            self.map(operands, estimate)
        } else {
            self.map_points(operands, estimate)
        };
        let by_zero = matches!(op, Op::FRem | Op::FMod) && b.set.has(crate::arith::floats::ZEROS);
        result.losing(by_zero.then_some(Loss::MaybePoison))
    }

    /// Only f32 has a bound, and only finite results are sure to follow the formula.
    fn within_absolute(&self, number: Number, error: f64) -> Number {
        self.widened(
            number,
            (self.format == FloatFormat::F32 && number.set.is_finite()).then_some(error),
        )
    }

    fn opencl_estimate(
        &self,
        op: Op,
        (function, ulps, half_ulps): Bound,
        x: f64,
        y: f64,
    ) -> Estimate {
        let value = function(x, y);
        let name = op.row().name;
        let is_edge = |x: f64| x == 0.0 || x.is_infinite();
        if name.starts_with("half_") {
            // These may flush whatever the device does, and the periodic ones stop at 2^16.
            let tame = |x: f64| (power_of_two(-126)..=power_of_two(126)).contains(&x.abs());
            let bounded =
                tame(x) && tame(y) && tame(value) && !(is_periodic(op) && x.abs() > 65536.0);
            let near = self.within_ulps(Real::about(value), HALF_PRECISION_ULPS + 1.0);
            return if bounded { near } else { Estimate::Lost(value, Loss::Any) };
        }
        if name.starts_with("native_") || ulps.is_infinite() {
            return Estimate::Lost(value, Loss::Any);
        }
        // C99 Annex F fixes the results at zeros, infinities and poles.
        let fixed = if is_edge(x) || is_edge(y) {
            is_edge(value) || value.abs() == 1.0 && op != Op::ClErfc
        } else {
            x.abs() == 1.0 && is_edge(value)
        };
        match self.format {
            _ if fixed => Estimate::exact(value),
            FloatFormat::F64 if op == Op::ClSqrt => Estimate::Rounded(Real::root(x)),
            _ if op == Op::ClSqrt => self.within_ulps(
                Real::root(x),
                if self.format == FloatFormat::F16 { half_ulps } else { ulps },
            ),
            format => {
                let own = if matches!(op, Op::ClTgamma | Op::ClErfc) {
                    OWN_ERROR_OF_GAMMA
                } else {
                    OWN_ERROR
                };
                let ulps = if format == FloatFormat::F16 { half_ulps } else { ulps };
                let real = if value.is_infinite() {
                    Real::sum(f64::MAX.copysign(value), f64::MAX.copysign(value))
                } else {
                    Real::about(value)
                };
                self.within_ulps(real, ulps + own * f64::EPSILON / self.grid.epsilon)
            }
        }
    }

    /// Whether the device may flush, so that a formula's small terms can vanish.
    pub(super) fn may_flush(&self) -> bool {
        self.flush != Flush::Never
    }
}

fn sin_pi(x: f64) -> f64 {
    let turn = libm::remainder(x, 2.0);
    let folded = if turn.abs() > 0.5 { turn.signum() - turn } else { turn };
    if folded == 0.0 { 0f64.copysign(x) } else { libm::sin(PI * folded) }
}

fn cos_pi(x: f64) -> f64 {
    match libm::remainder(x, 2.0).abs() {
        turn if turn < 0.25 => libm::cos(PI * turn),
        turn => libm::sin(PI * (0.5 - turn)),
    }
}

/// `powr`, which is `exp2(y * log2(x))` in its edge cases.
fn power_of_positive(x: f64, y: f64) -> f64 {
    if (y * libm::log2(x)).is_nan() { f64::NAN } else { libm::pow(x.abs(), y) }
}

fn root(x: f64, n: f64) -> f64 {
    let odd = n % 2.0 != 0.0;
    if n == 0.0 || x < 0.0 && !odd {
        return f64::NAN;
    }
    let guess = libm::pow(x.abs(), 1.0 / n);
    // One Newton step repairs the rounding of 1 / n. Half of the power at a time cannot overflow.
    let half_power = libm::pow(guess, n / 2.0);
    let refined = guess + guess * ((x.abs() / half_power / half_power - 1.0) / n);
    let size = if refined.is_finite() { refined } else { guess };
    if odd { size.copysign(x) } else { size }
}
