//! Short cuts for the commonest float steps: f32 that may round either way, on normal numbers, where
//! a step may be regrouped or may not even be fused. They give just what the general rules give, or decline.

use super::{
    Scalar,
    convert::Converter,
    float::{Contraction, Directions, Policy},
    floats::Floats,
    format::{Grid, Rounding},
    history::{APPROXIMATE, CONTRACTS, History, REGROUPS, ROUNDED},
    integer::widened,
    operation::Evaluation,
    real::Real,
    scalar::Set,
};
use assay_ir::{FloatFormat::F32, Op};

/// The bits of an f64 that an f32 lacks.
const EXCESS: u64 = (1 << 29) - 1;
const SMALLEST: f64 = f32::MIN_POSITIVE as f64;
const LARGEST: f64 = f32::MAX as f64;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Shortcut {
    Add,
    Subtract,
    Multiply,
    FromInteger { width: u8, signed: bool },
}

/// An interval of normal f32 of one sign.
#[derive(Clone, Copy)]
pub(crate) struct Interval {
    value: f32,
    lo: f64,
    hi: f64,
    history: History,
}

impl Shortcut {
    pub(super) fn of(op: Op, kind: &Evaluation) -> Option<Self> {
        let (shortcut, policy) = Self::fitting(op, kind)?;
        let is_strict = policy.contraction == Contraction::Never && !policy.regroups();
        (is_strict || matches!(shortcut, Self::FromInteger { .. })).then_some(shortcut)
    }

    /// Whether [`regrouping`] serves the step.
    pub(super) fn regroups(op: Op, kind: &Evaluation) -> bool {
        let may_regroup = |(_, policy): (_, &Policy)| policy.regroups() && !policy.relaxed;
        matches!(kind, Evaluation::Float(_)) && Self::fitting(op, kind).is_some_and(may_regroup)
    }

    fn fitting(op: Op, kind: &Evaluation) -> Option<(Self, &Policy)> {
        let (shortcut, policy) = match (op, kind) {
            (Op::FAdd, Evaluation::Float(policy)) => (Self::Add, policy),
            (Op::FSub, Evaluation::Float(policy)) => (Self::Subtract, policy),
            (Op::FMul, Evaluation::Float(policy)) => (Self::Multiply, policy),
            (_, Evaluation::Convert(Converter::FromInteger { from, to })) => {
                (Self::FromInteger { width: from.width as u8, signed: from.signed }, to)
            }
            _ => return None,
        };
        let fits = policy.format == F32
            && policy.directions == Directions::Either
            && policy.choices.rounding == Rounding::NearestEven;
        fits.then_some((shortcut, policy))
    }

    #[inline(always)]
    pub fn apply(self, a: &Scalar, b: &Scalar) -> Option<Interval> {
        match self {
            Self::Add => Interval::of(a)?.plus(Interval::of(b)?),
            Self::Subtract => Interval::of(a)?.plus(Interval::of(b)?.negated()),
            Self::Multiply => Interval::of(a)?.times(Interval::of(b)?),
            Self::FromInteger { width, signed } => {
                let whole = i32::try_from(widened(a.bits, width.into(), signed)).ok()?;
                let is_exact =
                    a.is_exact() && (1..1 << f32::MANTISSA_DIGITS).contains(&whole.unsigned_abs());
                let point = f64::from(whole);
                is_exact.then_some(Interval {
                    value: whole as f32,
                    lo: point,
                    hi: point,
                    history: History::NONE,
                })
            }
        }
    }
}

#[inline(always)]
pub(super) fn regrouping(op: Op, kind: &Evaluation, a: &Scalar, b: &Scalar) -> Option<Interval> {
    let Evaluation::Float(policy) = kind else { return None };
    let (a, b) = (Interval::with_tree(a)?, Interval::with_tree(b)?);
    let (mut result, terms) = match op {
        Op::FMul if a.history.is_long_sum() || b.history.is_long_sum() => return None,
        Op::FMul => (a.times(b)?, None),
        _ => {
            (a.plus(if op == Op::FSub { b.negated() } else { b })?, Some([&a.history, &b.history]))
        }
    };
    // Near overflow, one term may swamp the other.
    if result.history.reach() >= LARGEST / 2.0 {
        return None;
    }
    if result.history.is_compound() {
        let (slack, grid) = (policy.slack_of_step(&mut result.history, terms)?, Grid::of(F32));
        result.lo = grid.round(Real::sum(result.lo, -slack), Rounding::Down);
        result.hi = grid.round(Real::sum(result.hi, slack), Rounding::Up);
    }
    if policy.contraction == Contraction::Always {
        result.history.flags |= CONTRACTS | REGROUPS;
    }
    is_ordinary(result.lo, result.hi).then_some(result)
}

impl Interval {
    /// For a step that may not be regrouped.
    #[inline(always)]
    fn of(scalar: &Scalar) -> Option<Self> {
        let operand = Self::unless(ROUNDED | APPROXIMATE | REGROUPS, scalar)?;
        Some(Self { history: History::NONE, ..operand })
    }

    #[inline(always)]
    fn with_tree(scalar: &Scalar) -> Option<Self> {
        let operand = Self::unless(ROUNDED | APPROXIMATE, scalar)?;
        if operand.history.is_interpolated() { None } else { Some(operand) }
    }

    /// Declines a value whose history has one of these flags.
    #[inline(always)]
    fn unless(binding: u8, scalar: &Scalar) -> Option<Self> {
        let value = f32::from_bits(scalar.bits as u32);
        let size = scalar.bits as u32 & u32::MAX >> 1;
        let is_normal = (f32::MIN_POSITIVE.to_bits() + 1..f32::MAX.to_bits()).contains(&size);
        let (lo, hi, history) = match scalar.set {
            Set::Exact if is_normal => (value.into(), value.into(), History::NONE),
            Set::Computed(history, _) if is_normal => (value.into(), value.into(), history),
            Set::Floats { format: F32, extras: 0, flags, tree, lo, hi }
                if (lo.to_bits() | hi.to_bits()) & EXCESS == 0 && is_ordinary(lo, hi) =>
            {
                (lo, hi, tree.unpack(flags))
            }
            _ => return None,
        };
        (!history.has(binding)).then_some(Self { value, lo, hi, history })
    }

    #[inline(always)]
    fn negated(self) -> Self {
        Self { value: -self.value, lo: -self.hi, hi: -self.lo, ..self }
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Option<Self> {
        let exact_sum = |a: f64, b: f64| Some(a + b).filter(|sum| (sum - a == b) & (sum - b == a));
        let (lo, hi) = (exact_sum(self.lo, other.lo)?, exact_sum(self.hi, other.hi)?);
        Self::rounded(self.value + other.value, lo, hi, History::sum(self.term(), other.term()))
    }

    /// The product of two f32 is exact in f64.
    #[inline(always)]
    fn times(self, other: Self) -> Option<Self> {
        let ([a, b], [c, d]) = (self.sizes(), other.sizes());
        let sign = self.lo * other.lo;
        let (near, far) = ((a * c).copysign(sign), (b * d).copysign(sign));
        let (lo, hi) = (lesser(near, far), greater(near, far));
        Self::rounded(self.value * other.value, lo, hi, History::product(self.term(), other.term()))
    }

    /// The least magnitude and the greatest.
    #[inline(always)]
    fn sizes(self) -> [f64; 2] {
        [greater(self.lo, -self.hi), greater(self.hi, -self.lo)]
    }

    #[inline(always)]
    fn term(self) -> History {
        match self.history.is_tree() {
            true => self.history,
            false => History::of_normal(self.sizes()[1], self.lo == self.hi),
        }
    }

    /// Rounds the real ends outward.
    #[inline(always)]
    fn rounded(value: f32, lo: f64, hi: f64, history: History) -> Option<Self> {
        let cut = |end: f64, carry| f64::from_bits((end.to_bits() + carry) & !EXCESS);
        let negative = (lo.to_bits().cast_signed() >> 63).cast_unsigned();
        let (down, up) = (EXCESS & negative, EXCESS & !negative);
        is_ordinary(lo, hi).then(|| Self { value, lo: cut(lo, down), hi: cut(hi, up), history })
    }

    #[inline(always)]
    pub fn write_to(self, out: &mut Scalar) {
        let Self { value, lo, hi, history } = self;
        *out =
            Scalar::of_floats(value.to_bits().into(), F32, Floats { lo, hi, extras: 0 }, history);
    }
}

#[inline(always)]
fn is_ordinary(lo: f64, hi: f64) -> bool {
    greater(lo, -hi) > SMALLEST && greater(hi, -lo) < LARGEST
}

// Signs are as good as random, so these take no branch. Unlike `f64::max`, they spend nothing on NaN.
#[inline(always)]
fn greater(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[inline(always)]
fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}
