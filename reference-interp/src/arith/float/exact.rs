//! Functions with no error: signs, whole numbers, exponents, minimum and maximum.

use super::{Estimate, Flush, Number, Policy};
use crate::arith::{
    Scalar,
    floats::{Floats, NAN, NEGATIVE_ZERO, POSITIVE_ZERO, Ranges, ZEROS},
    format::Grid,
    history::{Cover, History},
    real::Real,
    scalar::{Loss, mask},
};
use assay_ir::Op;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::arith) enum Extreme {
    Min,
    Max,
}

/// What a minimum or maximum makes of one NaN, and of zeros of both signs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::arith) enum NanRule {
    /// Either operand; -0 is the smaller zero.
    Either,
    /// The other operand; -0 is the smaller zero.
    Skipped,
    /// The other operand; either zero.
    SkippedZerosUnordered,
}

impl Policy {
    pub(super) fn exact_function(
        &self,
        op: Op,
        [a, b, c]: [&Number; 3],
        second: bool,
    ) -> Option<Number> {
        use {Extreme::*, NanRule::*, Op::*};
        let unary = |function: fn(f64) -> f64| self.map([a], |[x]| Estimate::exact(function(x)));
        let undefined_if = |broken: bool| broken.then_some(Loss::MaybePoison);
        let not_finite = undefined_if(!a.set.is_finite() || !b.set.is_finite());
        Some(match op {
            FNegate => self.passed(&a.negated()),
            GlslFAbs | ClFabs => self.absolute(a),
            GlslFloor | ClFloor => unary(f64::floor),
            GlslCeil | ClCeil => unary(f64::ceil),
            GlslTrunc | ClTrunc => unary(f64::trunc),
            GlslRoundEven | ClRint => unary(f64::round_ties_even),
            ClRound => unary(f64::round),
            GlslRound => self.round_halves_either_way(a),
            GlslFSign => self
                .map([a], |[x]| if x.is_nan() { Estimate::Lost(0.0, Loss::Any) } else { sign(x) })
                .with_either_zero(),
            ClSign => {
                let result = self.or_unflushed(self.map([a], |[x]| sign(x)), a);
                if a.set.has(NAN) { result.with_either_zero() } else { result }
            }
            GlslStep | ClStep => self.step(a, b),
            GlslFMin => self.extreme(Min, Either, a, b),
            GlslFMax => self.extreme(Max, Either, a, b),
            GlslNMin => self.extreme(Min, Skipped, a, b),
            GlslNMax => self.extreme(Max, Skipped, a, b),
            ClFmin => self.extreme(Min, SkippedZerosUnordered, a, b),
            ClFmax => self.extreme(Max, SkippedZerosUnordered, a, b),
            ClFminCommon => self.extreme(Min, SkippedZerosUnordered, a, b).losing(not_finite),
            ClFmaxCommon => self.extreme(Max, SkippedZerosUnordered, a, b).losing(not_finite),
            GlslFClamp => self.clamp(Either, a, b, c),
            GlslNClamp => self.clamp(Skipped, a, b, c),
            ClFclamp => self.clamp(SkippedZerosUnordered, a, b, c),
            ClMaxmag | ClMinmag => self.by_magnitude(op == ClMaxmag, a, b),
            ClCopysign => {
                let result = self.map([a, b], |[x, y]| Estimate::exact(x.copysign(y)));
                if b.set.has(NAN) { result.or(result.negated()) } else { result }
            }
            ClFmod => self.map_points([a, b], |[x, y]| Estimate::exact(libm::fmod(x, y))),
            ClRemainder | ClRemquo => {
                self.map_points([a, b], |[x, y]| Estimate::exact(libm::remainder(x, y)))
            }
            ClNextafter => self.map_points([a, b], |[x, y]| self.next_after(x, y)),
            ClLogb => {
                unary(
                    |x| {
                        if x.is_finite() && x != 0.0 { libm::ilogb(x).into() } else { x.abs().ln() }
                    },
                )
            }
            ClFdim => self.map([a, b], |[x, y]| {
                if x <= y { Estimate::exact(0.0) } else { Estimate::Rounded(Real::sum(x, -y)) }
            }),
            ClFract if second => unary(f64::floor),
            ClFract => self.fraction(a, |x| match x {
                _ if x == 0.0 || x.is_infinite() => Estimate::exact(0f64.copysign(x)),
                _ if x < 0.0 && -x < self.grid.epsilon / 2.0 => {
                    Estimate::exact(self.grid.below(1.0))
                }
                _ => Estimate::Rounded(Real::sum(x, -x.floor())),
            }),
            ClModf | GlslModf | GlslModfStruct => {
                let part = if second {
                    unary(f64::trunc)
                } else {
                    self.fraction(a, |x| Estimate::exact(libm::modf(x).0))
                };
                if self.vulkan {
                    part.with_either_zero().losing(a.set.has_infinity().then_some(Loss::Any))
                } else {
                    part
                }
            }
            ClFrexp | GlslFrexp | GlslFrexpStruct => self
                .map_points([a], |[x]| Estimate::exact(libm::frexp(x).0))
                .losing(not_finite.filter(|_| self.vulkan)),
            _ => return None,
        })
    }

    pub fn is_exact_function(&self, op: Op) -> bool {
        self.exact_function(op, [&Number::exact(1.0); 3], false).is_some()
    }

    pub fn absolute(&self, number: &Number) -> Number {
        let mut history = number.history;
        history.residual = 0;
        history.forget_interpolation();
        let result = self.precise().map([number], |[x]| Estimate::exact(x.abs()));
        if number.set.has_subnormals(self.grid) {
            history.cover = Cover::None;
        }
        Number { history, ..result }
    }

    /// The implementation picks the direction for a half (GLSL.std.450, `Round`).
    pub fn round_halves_either_way(&self, number: &Number) -> Number {
        let inward = |x: f64| if (x - x.trunc()).abs() == 0.5 { x.trunc() } else { x.round() };
        let [even, outward, inward] = [f64::round_ties_even, f64::round, inward]
            .map(|function| self.map([number], |[x]| Estimate::exact(function(x))));
        even.or(outward).or(inward)
    }

    /// A function that rises from one whole number to the next, and then starts again.
    pub(super) fn fraction(&self, number: &Number, function: impl Fn(f64) -> Estimate) -> Number {
        let mut result = self.map([number], |[x]| function(x));
        let Floats { lo, hi, .. } = number.set;
        if lo < hi && (lo.floor() != hi.floor() || lo.ceil() != hi.ceil()) {
            result.set = result.set.union(Floats::between(if lo < 0.0 { -1.0 } else { -0.0 }, 1.0));
        }
        result
    }

    fn step(&self, edge: &Number, x: &Number) -> Number {
        let below = self.compare(Op::FOrdLessThan, x, edge);
        let ends = (f64::from(!below.may_hold), f64::from(below.may_fail));
        let set = Floats::point(ends.0).union(Floats::point(ends.1));
        let nan = (edge.set.has(NAN) || x.set.has(NAN)).then_some(Loss::Any);
        Number { set, ..Number::exact(f64::from(!below.value)) }.losing(below.loss).losing(nan)
    }

    pub fn extreme(&self, which: Extreme, rule: NanRule, a: &Number, b: &Number) -> Number {
        let mut result = self.precise().map([a, b], |[x, y]| {
            let first =
                y.is_nan() || !x.is_nan() && x.total_cmp(&y).is_le() == (which == Extreme::Min);
            Estimate::exact(if first { x } else { y })
        });
        let rivals = |a: &Number, b: &Number| a.set.has(POSITIVE_ZERO) && b.set.has(NEGATIVE_ZERO);
        match rule {
            // With one NaN, `FMin` and `FMax` may give either operand (GLSL.std.450).
            NanRule::Either if a.set.has(NAN) || b.set.has(NAN) => result.set.extras |= NAN,
            NanRule::SkippedZerosUnordered if rivals(a, b) || rivals(b, a) => {
                result.set.extras |= ZEROS
            }
            _ => {}
        }
        if a.set.has(ZEROS) && b.set.has(ZEROS) {
            result = self.or_unflushed(self.or_unflushed(result, a), b);
        }
        // A number that surely loses, such as the start of a running maximum, is no term of it.
        let outdoes = |winner: &Number, loser: &Number| {
            let ((lo, hi), (least, greatest)) = (winner.set.hull(), loser.set.hull());
            !loser.history.is_tree()
                && !winner.set.has(NAN)
                && !loser.set.has(NAN)
                && if which == Extreme::Min { hi < least } else { lo > greatest }
        };
        let (a, b) = if outdoes(b, a) { (b, a) } else { (a, b) };
        let is_clear = outdoes(a, b);
        result.history = History::either(a.term(), if is_clear { a } else { b }.term());
        result.history.forget_interpolation();
        if is_clear && result.set == a.set {
            result.history.cover = a.history.cover;
        }
        result
    }

    /// An operation made of a comparison and a select may take a subnormal operand for zero, and
    /// still return it as it is.
    fn or_unflushed(&self, mut result: Number, operand: &Number) -> Number {
        if self.flush == Flush::May && operand.set.has_subnormals(self.grid) {
            let limit = self.grid.min_normal - self.grid.tiny;
            let (lo, hi) = (operand.set.lo.max(-limit), operand.set.hi.min(limit));
            if lo <= hi {
                result.set = result.set.union(Floats { lo, hi, extras: ZEROS });
            }
        }
        result
    }

    pub fn clamp(&self, rule: NanRule, x: &Number, least: &Number, greatest: &Number) -> Number {
        let result =
            self.extreme(Extreme::Min, rule, &self.extreme(Extreme::Max, rule, x, least), greatest);
        let ((low_lo, low_hi), (high_lo, high_hi)) = (least.set.hull(), greatest.set.hull());
        let bounded = least.loss.is_none() && greatest.loss.is_none();
        let sure = bounded && !least.set.has(NAN) && !greatest.set.has(NAN) && low_lo > high_hi;
        // Bounds of +0 and -0 are equal as numbers, but out of order for `min` and `max`.
        let result = if low_hi == high_lo { result.with_either_zero() } else { result };
        // Undefined if the least is above the greatest (GLSL.std.450, OpenCL.std).
        result.losing((low_hi > high_lo || !bounded).then_some(if sure {
            Loss::Poison
        } else {
            Loss::MaybePoison
        }))
    }

    fn by_magnitude(&self, larger: bool, a: &Number, b: &Number) -> Number {
        let result = self.map_points([a, b], |[x, y]| {
            Estimate::exact(match x.abs().partial_cmp(&y.abs()) {
                Some(order) if order.is_ne() => {
                    if order.is_gt() == larger {
                        x
                    } else {
                        y
                    }
                }
                _ if larger => x.max(y),
                _ => x.min(y),
            })
        });
        if a.set.has(ZEROS) && b.set.has(ZEROS) {
            self.or_unflushed(self.or_unflushed(result.with_either_zero(), a), b)
        } else {
            result
        }
    }

    fn next_after(&self, x: f64, y: f64) -> Estimate {
        let grid = Grid::of(self.format);
        let next = match x.partial_cmp(&y) {
            None => f64::NAN,
            Some(order) if order.is_eq() => y,
            Some(order) if order.is_lt() => grid.above(x),
            Some(_) => grid.below(x),
        };
        // A device that flushes may step over the subnormals.
        let skips = self.flush != Flush::Never && grid.is_subnormal(next);
        if skips { Estimate::Lost(next, Loss::Any) } else { Estimate::exact(next) }
    }

    /// The integer that `frexp`, `ilogb`, `remquo` or `lgamma_r` gives, of `width` bits.
    pub fn integer_result(&self, op: Op, operands: &[Scalar], width: u32) -> Scalar {
        let [a, b] = [0, operands.len() - 1].map(|index| self.read(&operands[index]));
        let function = |x: f64| match op {
            Op::ClIlogb => libm::ilogb(x),
            Op::ClRemquo => libm::remquo(x, b.value).1,
            Op::ClLgammaR => libm::lgamma_r(x).1,
            _ if x.is_finite() => libm::frexp(x).1,
            _ => 0,
        };
        let bits_at = |x| i64::from(function(x)) as u64 & mask(width);
        let own = match op {
            Op::ClRemquo | Op::ClLgammaR => Some(Loss::Any),
            Op::ClIlogb if a.set.has(NAN | ZEROS) => Some(Loss::Any),
            _ if self.vulkan && !a.set.is_finite() => Some(Loss::MaybePoison),
            _ => (!a.set.is_discrete()).then_some(Loss::Any),
        };
        if let Some(loss) = own.max(a.loss).max(b.loss) {
            return Scalar::lost(bits_at(a.value), loss);
        }
        let ranges: Ranges =
            a.set.pieces().iter().map(|piece| bits_at(piece.0)..=bits_at(piece.0)).collect();
        Scalar::covering(bits_at(a.value), width, ranges)
    }
}

fn sign(x: f64) -> Estimate {
    Estimate::exact(match x {
        _ if x.is_nan() => 0.0,
        _ if x == 0.0 => x,
        _ => x.signum(),
    })
}
