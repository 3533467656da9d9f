//! From what a function gives at single points to what it may give on sets.

use super::{Directions, Flush, Number, Policy};
use crate::arith::{
    floats::{Floats, NAN, SIGNALLING, ZEROS},
    format::{Grid, Rounding},
    history::{APPROXIMATE, History, RESIDUAL_UNITS, ROUNDED},
    real::Real,
    scalar::Loss,
};
use smallvec::SmallVec;

/// What a specification says of a function at one point.
#[derive(Clone, Copy, Debug)]
pub(in crate::arith) enum Estimate {
    Rounded(Real),
    /// Within this absolute error.
    Near(Real, f64),
    /// With the value that the concrete run goes on with.
    Lost(f64, Loss),
}

impl Estimate {
    #[inline]
    pub fn exact(value: f64) -> Self {
        Self::Rounded(Real::exact(value))
    }

    fn real(self) -> Real {
        match self {
            Self::Rounded(real) | Self::Near(real, _) => real,
            Self::Lost(value, _) => Real::exact(value),
        }
    }
}

/// The results at the corners of one stretch of each operand.
#[derive(Default)]
struct Hull {
    ends: Option<(Real, Real)>,
    error: Option<f64>,
}

impl Hull {
    fn add(&mut self, real: Real) {
        let (lo, hi) = self.ends.get_or_insert((real, real));
        if real.is_below(*lo) {
            *lo = real;
        } else if hi.is_below(real) {
            *hi = real;
        }
    }
}

impl Policy {
    pub fn within_ulps(&self, real: Real, ulps: f64) -> Estimate {
        Estimate::Near(real, ulps * self.grid.ulp(real))
    }

    /// Evaluates a function that is monotonic in each operand, or NaN throughout, between any two
    /// of -inf, -1, 0, 1 and +inf.
    pub fn map<const N: usize>(
        &self,
        operands: [&Number; N],
        function: impl Fn([f64; N]) -> Estimate,
    ) -> Number {
        let concrete = function(operands.map(|operand| operand.value));
        let mut result =
            Number { set: Floats::EMPTY, ..Number::exact(self.concrete(concrete.real())) };
        if let Some(loss) = operands.iter().filter_map(|operand| operand.loss).max() {
            // Some value of an unbounded operand may be one for which the function is undefined.
            return Number::lost(result.value, loss);
        }
        if operands
            .iter()
            .all(|operand| operand.set.is_single() && operand.set.contains(operand.value))
        {
            let mut hull = Hull::default();
            self.note(&mut result, &mut hull, concrete, false);
            self.close(&mut result, hull);
            self.note_residual(&mut result, concrete.real());
            return result;
        }
        let pieces = operands.map(|operand| stretches(&operand.set));
        for mut index in 0..pieces.iter().map(|pieces| pieces.len()).product() {
            let stretches: [_; N] = std::array::from_fn(|operand| {
                let count = pieces[operand].len();
                let piece = pieces[operand][index % count];
                index /= count;
                piece
            });
            let points = (0..N)
                .filter(|&operand| stretches[operand].0.total_cmp(&stretches[operand].1).is_eq());
            let points: usize = points.map(|operand| 1 << operand).sum();
            let mut hull = Hull::default();
            for corner in (0..1 << N).filter(|corner| corner & points == 0) {
                let at: [_; N] = std::array::from_fn(|operand| {
                    if corner >> operand & 1 == 0 {
                        stretches[operand].0
                    } else {
                        stretches[operand].1
                    }
                });
                self.note(&mut result, &mut hull, function(at), at.iter().any(|x| x.is_nan()));
            }
            self.close(&mut result, hull);
        }
        if operands.iter().any(|operand| operand.set.has(SIGNALLING)) {
            result.set.extras |= NAN | SIGNALLING;
        }
        result.loss = result.loss.min(Some(Loss::MaybePoison));
        result
    }

    /// Evaluates any function, but only on sets of a few points.
    pub fn map_points<const N: usize>(
        &self,
        operands: [&Number; N],
        function: impl Fn([f64; N]) -> Estimate,
    ) -> Number {
        let discrete = operands.iter().all(|operand| operand.set.is_discrete());
        self.map(operands, function).losing((!discrete).then_some(Loss::Any))
    }

    fn note(&self, result: &mut Number, hull: &mut Hull, estimate: Estimate, given_nan: bool) {
        let real = estimate.real();
        match estimate {
            Estimate::Lost(_, loss) => {
                *result = result.losing(Some(loss));
                result.set = result.set.union(Floats::point(real.value));
            }
            _ if real.value.is_nan() => {
                result.set.extras |= NAN;
                // Vulkan leaves undefined what mathematics does, though GLSL.std.450 says NaN.
                *result = result.losing((self.vulkan && !given_nan).then_some(Loss::MaybePoison));
            }
            Estimate::Near(_, error) if !self.ideal => {
                hull.add(real);
                hull.error = Some(hull.error.map_or(error, |other| other.max(error)));
            }
            _ => hull.add(real),
        }
    }

    /// Adds what a hull of real results may become.
    fn close(&self, result: &mut Number, hull: Hull) {
        let Some((mut lo, mut hi)) = hull.ends else { return };
        let (mut least, mut greatest) = self.round_ends(lo, hi);
        if let Some(error) = hull.error {
            (lo, hi) = (Real::sum(lo.value, -error), Real::sum(hi.value, error));
            least =
                least.min(-self.upper_bound(Real { value: -lo.value, tail: lo.tail.reverse() }));
            greatest = greatest.max(self.upper_bound(hi));
            result.history.flags |= APPROXIMATE;
        } else if self.directions != Directions::Either
            && (Real::exact(least) != lo || Real::exact(greatest) != hi || least != greatest)
        {
            result.history.flags |= ROUNDED;
        }
        let mut set = Floats::between(least, greatest);
        let normal = self.grid.min_normal;
        let tiny = lo.is_below(Real::exact(normal)) && Real::exact(-normal).is_below(hi);
        if self.flush != Flush::Never && tiny && !(lo.is_zero() && hi.is_zero()) {
            set.extras |= ZEROS;
            if self.flush == Flush::Must {
                set = without_subnormals(set, normal);
                result.history.flags |= ROUNDED;
            }
        }
        result.set = result.set.union(set);
    }

    /// The greatest result that an upper bound on the error admits. Past the largest, infinity.
    fn upper_bound(&self, bound: Real) -> f64 {
        let largest = self.grid.largest;
        let nearest = self.directions == Directions::One(Rounding::NearestEven);
        if bound.value > largest {
            f64::INFINITY
        } else if bound.value < -largest && !nearest {
            -largest
        } else {
            // Vulkan's f64 has the ULP of f32, but its results lie on the finer grid.
            Grid::of(self.format).round(bound, Rounding::Down)
        }
    }

    #[inline(always)]
    pub(super) fn round_ends(&self, lo: Real, hi: Real) -> (f64, f64) {
        let round = |real, mode| self.grid.round(real, mode);
        match self.directions {
            Directions::Either => (round(lo, Rounding::Down), round(hi, Rounding::Up)),
            Directions::One(mode) => (round(lo, mode), round(hi, mode)),
            Directions::NearestOrTowardZero => (
                round(
                    lo,
                    if lo.value > 0.0 { Rounding::TowardZero } else { Rounding::NearestEven },
                ),
                round(
                    hi,
                    if hi.value < 0.0 { Rounding::TowardZero } else { Rounding::NearestEven },
                ),
            ),
        }
    }

    /// The result in the concrete run.
    #[inline(always)]
    pub(super) fn concrete(&self, real: Real) -> f64 {
        if self.ideal {
            return real.value;
        }
        let mode = match self.directions {
            Directions::One(mode) => mode,
            Directions::Either => self.choices.rounding,
            Directions::NearestOrTowardZero => Rounding::NearestEven,
        };
        let value = Grid::of(self.format).round(real, mode);
        let flushes = self.flush == Flush::Must || self.flush == Flush::May && self.choices.flush;
        if flushes && self.grid.is_subnormal(value) { 0f64.copysign(value) } else { value }
    }

    /// Records on which side of an exactly rounded result the real one lies.
    pub(super) fn note_residual(&self, result: &mut Number, real: Real) {
        if !result.history.has(ROUNDED) || !result.set.is_single() || !result.value.is_normal() {
            return;
        }
        let error = (real.value - result.value) / self.grid.ulp(Real::exact(result.value));
        let side = if error == 0.0 { real.tail as i8 } else { error.signum() as i8 };
        // An f64 keeps only the side of its error; any fraction of an ULP is a legal guess.
        let size = if error == 0.0 { 0.25 } else { error.abs() };
        result.history.residual = side * (size * RESIDUAL_UNITS).clamp(1.0, RESIDUAL_UNITS) as i8;
    }

    /// A correctly rounded result from the ends of the real one, if it is far from zero and
    /// from overflow. This is the common case, and must be fast.
    #[inline(always)]
    pub fn ordinary(&self, lo: Real, hi: Real, concrete: Real) -> Option<Number> {
        let (small, large) =
            if lo.value > 0.0 { (lo.value, hi.value) } else { (-hi.value, -lo.value) };
        if !(small > self.grid.min_normal && large < self.grid.largest) {
            return None;
        }
        let (least, greatest) = self.round_ends(lo, hi);
        let set = Floats { lo: least, hi: greatest, extras: 0 };
        let mut result =
            Number { value: self.concrete(concrete), set, loss: None, history: History::NONE };
        if self.directions != Directions::Either && (lo != hi || Real::exact(least) != lo) {
            result.history.flags = ROUNDED;
            if lo == hi {
                self.note_residual(&mut result, lo);
            }
        }
        Some(result)
    }
}

/// The pieces of a set, cut again at -1 and 1, where the domains of such as `acos` and `log1p` end.
fn stretches(set: &Floats) -> SmallVec<[(f64, f64); 5]> {
    let mut pieces = set.pieces();
    for index in 0..pieces.len() {
        let (lo, hi) = pieces[index];
        let edge = 1f64.copysign(lo);
        if lo < edge && edge < hi {
            pieces[index].1 = edge;
            pieces.push((edge, hi));
        }
    }
    pieces
}

fn without_subnormals(set: Floats, normal: f64) -> Floats {
    let lo = if set.lo.abs() < normal { normal } else { set.lo };
    let hi = if set.hi.abs() < normal { -normal } else { set.hi };
    if lo <= hi { Floats { lo, hi, ..set } } else { Floats::only(set.extras) }
}
