//! The special-function unit. It works in f64 alone, and its callers round to their format.

use assay_ir::Op;
use std::f64::consts::PI;

pub type Function = fn(f64, f64) -> f64;

/// The function that computes an operation on one or two floats.
pub fn function(op: Op) -> Option<Function> {
    use Op::*;
    Some(match op {
        GlslRound | ClRound => |x, _| x.round(),
        GlslRoundEven | ClRint => |x, _| x.round_ties_even(),
        GlslTrunc | ClTrunc => |x, _| x.trunc(),
        GlslFloor | ClFloor => |x, _| x.floor(),
        GlslCeil | ClCeil => |x, _| x.ceil(),
        GlslFSign | ClSign => |x, _| sign(x),
        GlslSqrt | ClSqrt | ClHalfSqrt | ClNativeSqrt => |x, _| x.sqrt(),
        GlslInverseSqrt | ClRsqrt | ClHalfRsqrt | ClNativeRsqrt => |x, _| 1.0 / x.sqrt(),
        ClHalfRecip | ClNativeRecip => |x, _| 1.0 / x,
        GlslSin | ClSin | ClHalfSin | ClNativeSin => |x, _| libm::sin(x),
        GlslCos | ClCos | ClHalfCos | ClNativeCos => |x, _| libm::cos(x),
        GlslTan | ClTan | ClHalfTan | ClNativeTan => |x, _| libm::tan(x),
        GlslAsin | ClAsin => |x, _| libm::asin(x),
        GlslAcos | ClAcos => |x, _| libm::acos(x),
        GlslAtan | ClAtan => |x, _| libm::atan(x),
        GlslAtan2 | ClAtan2 => libm::atan2,
        GlslSinh | ClSinh => |x, _| libm::sinh(x),
        GlslCosh | ClCosh => |x, _| libm::cosh(x),
        GlslTanh | ClTanh => |x, _| libm::tanh(x),
        GlslAsinh | ClAsinh => |x, _| libm::asinh(x),
        GlslAcosh | ClAcosh => |x, _| if x < 1.0 { f64::NAN } else { libm::acosh(x) },
        GlslAtanh | ClAtanh => |x, _| libm::atanh(x),
        GlslExp | ClExp | ClHalfExp | ClNativeExp => |x, _| libm::exp(x),
        GlslExp2 | ClExp2 | ClHalfExp2 | ClNativeExp2 => |x, _| libm::exp2(x),
        ClExp10 | ClHalfExp10 | ClNativeExp10 => |x, _| libm::pow(10.0, x),
        ClExpm1 => |x, _| libm::expm1(x),
        GlslLog | ClLog | ClHalfLog | ClNativeLog => |x, _| libm::log(x),
        GlslLog2 | ClLog2 | ClHalfLog2 | ClNativeLog2 => |x, _| libm::log2(x),
        ClLog10 | ClHalfLog10 | ClNativeLog10 => |x, _| libm::log10(x),
        ClLog1p => |x, _| libm::log1p(x),
        ClLogb => |x, _| logb(x),
        GlslPow | ClPow => libm::pow,
        ClPowr | ClHalfPowr | ClNativePowr => powr,
        ClCbrt => |x, _| libm::cbrt(x),
        ClHypot => libm::hypot,
        ClSinpi => |x, _| sinpi(x),
        ClCospi => |x, _| cospi(x),
        ClTanpi => |x, _| sinpi(x) / cospi(x),
        ClAsinpi => |x, _| libm::asin(x) / PI,
        ClAcospi => |x, _| libm::acos(x) / PI,
        ClAtanpi => |x, _| libm::atan(x) / PI,
        ClAtan2pi => |y, x| libm::atan2(y, x) / PI,
        ClErf => |x, _| libm::erf(x),
        ClErfc => |x, _| libm::erfc(x),
        ClTgamma => |x, _| libm::tgamma(x),
        ClLgamma => |x, _| libm::lgamma(x),
        ClDegrees => |x, _| x.to_degrees(),
        ClRadians => |x, _| x.to_radians(),
        FRem | ClFmod => libm::fmod,
        FMod => modulo,
        ClRemainder => libm::remainder,
        _ => return None,
    })
}

fn sign(x: f64) -> f64 {
    match x {
        _ if x.is_nan() => 0.0,
        0.0 => x,
        _ => x.signum(),
    }
}

fn logb(x: f64) -> f64 {
    match x {
        0.0 => f64::NEG_INFINITY,
        _ if x.is_finite() => libm::ilogb(x).into(),
        _ => x.abs(),
    }
}

fn modulo(x: f64, y: f64) -> f64 {
    match libm::fmod(x, y) {
        0.0 => 0.0,
        rest if (rest < 0.0) != (y < 0.0) => rest + y,
        rest => rest,
    }
}

/// `exp(y * log(x))`, which lacks the special cases that make `pow` 1.
fn powr(x: f64, y: f64) -> f64 {
    if (y * libm::log(x)).is_nan() { f64::NAN } else { libm::pow(x.abs(), y) }
}

/// Whole numbers give a zero with the sign of `x`.
fn sinpi(x: f64) -> f64 {
    let turn = libm::remainder(x, 2.0);
    match turn.abs().min(1.0 - turn.abs()) {
        0.0 => 0f64.copysign(x),
        folded if folded > 0.25 => libm::cos(PI * (0.5 - folded)).copysign(turn),
        folded => libm::sin(PI * folded).copysign(turn),
    }
}

fn cospi(x: f64) -> f64 {
    match libm::remainder(x, 2.0).abs() {
        0.5 => 0.0,
        turn if turn < 0.25 => libm::cos(PI * turn),
        turn => sinpi(0.5 - turn),
    }
}

pub fn rootn(x: f64, n: f64) -> f64 {
    let odd = n % 2.0 != 0.0;
    if n == 0.0 || (x < 0.0 && !odd) {
        return f64::NAN;
    }
    let inverse = 1.0 / n;
    let mut root = libm::pow(x.abs(), inverse);
    if root != 0.0 && root.is_finite() {
        // `inverse` was rounded, and the logarithm magnifies that error by up to 745.
        let lost = libm::fma(-inverse, n, 1.0) / n;
        root += root * (lost * libm::log(x.abs()));
    }
    if odd { root.copysign(x) } else { root }
}

/// The low seven bits of the quotient that `remainder` rounds to, with its sign.
pub fn quotient_bits(x: f64, y: f64) -> f64 {
    (libm::remquo(x, y).1 % 128).into()
}

pub fn gamma_sign(x: f64, _: f64) -> f64 {
    let pole = x <= 0.0 && x == x.trunc();
    if pole { 0.0 } else { libm::lgamma_r(x).1.into() }
}

pub fn ilogb(x: f64, _: f64) -> f64 {
    if x.is_finite() { libm::ilogb(x) } else { i32::MAX }.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// OpenCL C, "Additional Requirements Beyond C99 TC2".
    #[test]
    fn half_turns_have_their_signed_zeros_and_infinities() {
        let same = |a: f64, b: f64| assert_eq!(a.to_bits(), b.to_bits(), "{a} and {b}");
        let tanpi = |x| function(Op::ClTanpi).unwrap()(x, 0.0);
        same(sinpi(3.0), 0.0);
        same(sinpi(-3.0), -0.0);
        same(cospi(-1.5), 0.0);
        same(cospi(1.0), -1.0);
        same(tanpi(2.0), 0.0);
        same(tanpi(3.0), -0.0);
        same(tanpi(-3.0), 0.0);
        same(tanpi(2.5), f64::INFINITY);
        same(tanpi(1.5), f64::NEG_INFINITY);
    }

    #[test]
    fn roots_of_large_numbers_stay_accurate() {
        let root = rootn(libm::scalbn(-1.0, 999), 3.0);
        assert!((root / libm::scalbn(-1.0, 333) - 1.0).abs() <= 2.0 * f64::EPSILON);
    }
}
