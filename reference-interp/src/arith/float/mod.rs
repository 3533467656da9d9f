//! Float arithmetic on sets.
//!
//! An instruction reads its operands into `Number`s, which applies the fast-math flags, flushing
//! and contraction; evaluates; and writes the result back. Evaluation cuts each set into stretches
//! of one sign, and takes the hull of the results at their ends. It misses that two operands may be
//! the same value, so `x - x` of an interval is an interval.

mod basic;
mod compare;
mod estimate;
mod exact;
mod opencl;
mod regroup;
mod sum;
mod vector;
mod vulkan;

pub(super) use compare::Truth;
pub(super) use estimate::Estimate;
pub(super) use exact::{Extreme, NanRule};
pub(super) use sum::Running;
pub(super) use vector::mixes_components;

use super::{
    Choices, Scalar,
    floats::{Floats, NAN, ZEROS},
    format::{Grid, Rounding, decode_float, encode},
    history::{APPROXIMATE, CONTRACTS, History, PRODUCT, REGROUPS, RESIDUAL_UNITS, ROUNDED},
    real::Real,
    relaxed::narrowed,
    scalar::Loss,
};
use assay_ir::{FloatFormat, spirv::FPFastMathMode as Flags};

/// How one instruction treats floats of one format.
#[derive(Clone, Copy, Debug)]
pub(super) struct Policy {
    pub format: FloatFormat,
    /// What a correctly rounded result is rounded to, and what an ULP is measured on.
    pub grid: &'static Grid,
    pub directions: Directions,
    pub flush: Flush,
    pub flags: Flags,
    pub contraction: Contraction,
    pub vulkan: bool,
    /// Vulkan's rules hold only as far as OpenGL has them too.
    pub opengl: bool,
    /// It has `RelaxedPrecision`, so `grid` is coarse, and operands may be cut down to it.
    pub relaxed: bool,
    /// `Assumption::InfinitiesSurvive` holds for it.
    pub keeps_infinities: bool,
    /// Computes the real result, with no error.
    pub ideal: bool,
    pub choices: Choices,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Directions {
    One(Rounding),
    Either,
    NearestOrTowardZero,
}

/// What happens to a subnormal result. Operands are never bound to flush.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flush {
    Never,
    May,
    Must,
}

/// Which operands an instruction may see before they are rounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Contraction {
    Never,
    OfProducts,
    Always,
}

/// A float in the middle of an instruction.
#[derive(Clone, Copy, Debug)]
pub(super) struct Number {
    /// The concrete value, which is computed even when the set is lost.
    pub value: f64,
    pub set: Floats,
    pub loss: Option<Loss>,
    pub history: History,
}

impl Number {
    #[inline]
    pub fn exact(value: f64) -> Self {
        Self { value, set: Floats::point(value), loss: None, history: History::NONE }
    }

    pub fn lost(value: f64, loss: Loss) -> Self {
        Self::exact(value).losing(Some(loss))
    }

    #[inline]
    pub fn losing(mut self, loss: Option<Loss>) -> Self {
        self.loss = self.loss.max(loss);
        self
    }

    /// Either of two results, with the concrete value and history of this one.
    pub fn or(mut self, other: Self) -> Self {
        if self.loss != other.loss {
            self.loss = self.loss.max(other.loss).min(Some(Loss::MaybePoison));
        }
        self.set = self.set.union(other.set);
        self.history.flags |= other.history.flags;
        self.history.residual = 0;
        self
    }

    pub fn with_either_zero(mut self) -> Self {
        if self.set.has(ZEROS) {
            self.set.extras |= ZEROS;
        }
        self
    }

    /// As the operand of a step that may not regroup with it.
    pub fn leaf(mut self) -> Self {
        self.history.forget_tree();
        self
    }

    #[inline]
    fn term(&self) -> History {
        self.history.term(&self.set)
    }
}

impl Policy {
    /// For results that are exact in the format, where f64 on Vulkan gets no allowance.
    pub fn precise(&self) -> Self {
        Self { grid: if self.ideal { self.grid } else { Grid::of(self.format) }, ..*self }
    }

    pub fn rounding_either_way(&self) -> Self {
        Self { directions: Directions::Either, ..*self }
    }

    pub fn idealised(&self) -> Self {
        let (grid, flags) = (Grid::of(FloatFormat::F64), Flags::NONE);
        Self { grid, flags, flush: Flush::Never, ideal: true, ..self.rounding_either_way() }
    }

    /// Whether its errors are those that the tables give for f16.
    fn is_half(&self) -> bool {
        self.format == FloatFormat::F16 || self.relaxed
    }

    #[inline]
    pub fn regroups(&self) -> bool {
        self.flags.intersects(Flags::ALLOW_REASSOC.union(Flags::ALLOW_TRANSFORM))
    }

    #[inline(always)]
    pub fn read(&self, operand: &Scalar) -> Number {
        let value = decode_float(self.format, operand.bits);
        if let Some(loss) = operand.loss() {
            // A value with no bound may be just what the flags rule out.
            let assumes = self.flags.intersects(Flags::NOT_NAN.union(Flags::NOT_INF));
            return Number::lost(value, loss).losing(assumes.then_some(Loss::MaybePoison));
        }
        let (set, history) = operand.floats(self.format);
        let mut number = Number { value, set, loss: None, history };
        if history.has(ROUNDED | APPROXIMATE) || !set.is_ordinary(self.grid) || self.relaxed {
            self.read_unusual(&mut number);
        }
        if !self.regroups() && !history.has(REGROUPS) {
            number.history.forget_tree();
        }
        number
    }

    fn read_unusual(&self, number: &mut Number) {
        number.loss = self.broken_assumption(&number.set);
        let history = number.history;
        let contracts = match self.contraction {
            Contraction::Never => false,
            Contraction::OfProducts => history.has(PRODUCT),
            Contraction::Always => true,
        };
        if history.has(ROUNDED) && (contracts || history.has(CONTRACTS)) {
            self.unround(number);
        }
        if history.has(APPROXIMATE) && (self.regroups() || history.has(REGROUPS)) {
            // Such as exp(a) * exp(b) into exp(a + b), whose error is of the same order.
            let (lo, hi) = number.set.hull();
            if lo < hi {
                *number = self.widened(*number, Some(2.0 * (hi - lo)));
            }
            number.history.flags &= !APPROXIMATE;
        }
        if self.relaxed {
            match narrowed(number.set, number.history, self.keeps_infinities) {
                Some(narrow) => (number.set, number.history) = narrow,
                None => *number = number.losing(Some(Loss::Any)),
            }
        }
        if self.flush != Flush::Never && number.set.has_subnormals(self.grid) {
            number.set.extras |= ZEROS;
            if self.choices.flush && self.grid.is_subnormal(number.value) {
                number.value = 0f64.copysign(number.value);
            }
        }
        if self.flags.contains(Flags::NSZ) {
            *number = number.with_either_zero();
        }
    }

    /// Widens a set to hold the real result that it was rounded from.
    fn unround(&self, number: &mut Number) {
        let (grid, residual) = (Grid::of(self.format), number.history.residual);
        let (mut lo, mut hi) = number.set.hull();
        if lo > hi {
            return;
        }
        let known = number.set.is_single() && residual != 0;
        if !known || residual < 0 {
            lo = if lo == 0.0 { -grid.min_normal } else { grid.below(lo) };
        }
        if !known || residual > 0 {
            hi = if hi == 0.0 { grid.min_normal } else { grid.above(hi) };
        }
        number.set = number.set.union(Floats::between(lo, hi));
        number.history.flags &= !ROUNDED;
        if self.choices.fuse && known && number.value.is_finite() {
            let step = grid.ulp(Real::exact(number.value)) / RESIDUAL_UNITS;
            number.value = (number.value + f64::from(residual) * step).clamp(lo, hi);
        }
    }

    /// `NotNaN` and `NotInf` make poison of what they rule out, as operand or as result.
    fn broken_assumption(&self, set: &Floats) -> Option<Loss> {
        let nan = self.flags.contains(Flags::NOT_NAN) && set.has(NAN);
        let infinity = self.flags.contains(Flags::NOT_INF) && set.has_infinity();
        let sure = nan && !set.has_numbers() || infinity && set.is_single();
        (nan || infinity).then_some(if sure { Loss::Poison } else { Loss::MaybePoison })
    }

    #[inline(always)]
    pub fn write(&self, mut number: Number) -> Scalar {
        if !(number.set.is_ordinary(self.grid) && number.set.contains(number.value)) {
            number = self.write_unusual(number);
        }
        let bits = encode(self.format, number.value);
        if let Some(loss) = number.loss {
            return Scalar::lost(bits, loss);
        }
        if self.contraction == Contraction::Always {
            number.history.flags |= CONTRACTS | if self.regroups() { REGROUPS } else { 0 };
        }
        Scalar::of_floats(bits, self.format, number.set, number.history)
    }

    fn write_unusual(&self, mut number: Number) -> Number {
        if number.loss.is_some() {
            return number;
        }
        number.loss = self.broken_assumption(&number.set);
        number.value = number.set.nearest(number.value);
        if self.passes_on_infinity(&number.set, &number.history) {
            number.history = History::NONE;
        }
        if self.flags.contains(Flags::NSZ) { number.with_either_zero() } else { number }
    }

    /// Allows an error of `slack` on both sides; with none, any value.
    fn widened(&self, mut number: Number, slack: Option<f64>) -> Number {
        let Some(slack) = slack.filter(|slack| slack.is_finite()) else {
            return number.losing(Some(Loss::Any));
        };
        let (lo, hi) = number.set.hull();
        if slack > 0.0 && lo <= hi {
            let lo = self.grid.round(Real::sum(lo, -slack), Rounding::Down);
            let hi = self.grid.round(Real::sum(hi, slack), Rounding::Up);
            number.set = number.set.union(Floats::between(lo, hi));
            if self.flush != Flush::Never && number.set.has_subnormals(self.grid) {
                number.set.extras |= ZEROS;
            }
        }
        number.with_either_zero()
    }
}
