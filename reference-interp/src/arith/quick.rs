//! Short cuts for the commonest float steps: f32 that may round either way and may not be fused or
//! regrouped, on normal numbers. They give just what the general rules give, or decline.

use super::{
    Scalar,
    convert::{Converter, Whole},
    float::{Contraction, Directions, Policy},
    floats::Floats,
    format::Rounding,
    history::{APPROXIMATE, History, REGROUPS, ROUNDED},
    integer::widened,
    operation::Evaluation,
    scalar::Set,
};
use assay_ir::{FloatFormat::F32, Op};

/// The bits of an f64 that an f32 lacks.
const EXCESS: u64 = (1 << 29) - 1;
const SMALLEST: f64 = f32::MIN_POSITIVE as f64;
const LARGEST: f64 = f32::MAX as f64;

#[derive(Clone, Copy, Debug)]
pub(super) enum Shortcut {
    Add,
    Subtract,
    Multiply,
    FromInteger(Whole),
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
    pub fn of(op: Op, kind: &Evaluation) -> Option<Self> {
        let (shortcut, policy): (_, &Policy) = match (op, kind) {
            (Op::FAdd, Evaluation::Float(policy)) => (Self::Add, policy),
            (Op::FSub, Evaluation::Float(policy)) => (Self::Subtract, policy),
            (Op::FMul, Evaluation::Float(policy)) => (Self::Multiply, policy),
            (_, Evaluation::Convert(Converter::FromInteger { from, to })) => {
                (Self::FromInteger(*from), to)
            }
            _ => return None,
        };
        let is_strict = policy.contraction == Contraction::Never && !policy.regroups();
        let fits = policy.format == F32
            && policy.directions == Directions::Either
            && policy.choices.rounding == Rounding::NearestEven
            && (is_strict || matches!(shortcut, Self::FromInteger(_)));
        fits.then_some(shortcut)
    }

    #[inline(always)]
    pub fn apply(self, a: &Scalar, b: &Scalar) -> Option<Interval> {
        match self {
            Self::Add => Interval::of(a)?.plus(Interval::of(b)?),
            Self::Subtract => Interval::of(a)?.plus(Interval::of(b)?.negated()),
            Self::Multiply => Interval::of(a)?.times(Interval::of(b)?),
            Self::FromInteger(Whole { width, signed }) => {
                let whole = i32::try_from(widened(a.bits, width, signed)).ok()?;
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

impl Interval {
    #[inline(always)]
    fn of(scalar: &Scalar) -> Option<Self> {
        const BINDING: u8 = ROUNDED | APPROXIMATE | REGROUPS;
        let value = f32::from_bits(scalar.bits as u32);
        let (lo, hi) = match &scalar.set {
            Set::Exact => (value.into(), value.into()),
            Set::Computed(history, _) if !history.has(BINDING) => (value.into(), value.into()),
            Set::Floats { format: F32, extras: 0, flags, lo, hi, .. }
                if flags & BINDING == 0 && (lo.to_bits() | hi.to_bits()) & EXCESS == 0 =>
            {
                (*lo, *hi)
            }
            _ => return None,
        };
        is_ordinary(lo, hi).then_some(Self { value, lo, hi, history: History::NONE })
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
        let ([a, b], [c, d]) = (self.by_size(), other.by_size());
        let (near, far) = (a * c, b * d);
        let (lo, hi) = if near > 0.0 { (near, far) } else { (far, near) };
        Self::rounded(self.value * other.value, lo, hi, History::product(self.term(), other.term()))
    }

    #[inline(always)]
    fn by_size(self) -> [f64; 2] {
        if self.lo > 0.0 { [self.lo, self.hi] } else { [self.hi, self.lo] }
    }

    #[inline(always)]
    fn term(self) -> History {
        History::of_number(self.by_size()[1].abs(), self.lo == self.hi)
    }

    /// Rounds the real ends outward.
    #[inline(always)]
    fn rounded(value: f32, lo: f64, hi: f64, history: History) -> Option<Self> {
        let cut = |end: f64, carry| f64::from_bits((end.to_bits() + carry) & !EXCESS);
        let (down, up) = if lo > 0.0 { (0, EXCESS) } else { (EXCESS, 0) };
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
    (lo > SMALLEST && hi < LARGEST) || (hi < -SMALLEST && lo > -LARGEST)
}
