//! How a float was computed, as far as a later instruction may exploit it.
//!
//! Contraction lets an instruction see its operand before rounding, so a value remembers whether
//! it was rounded. Reassociation lets it regroup a whole tree of sums and products. The
//! specification bounds no error then. We assume that each rewriting evaluates the same polynomial
//! with no more roundings, which bounds the error by the tree's value with every term made positive.
//!
//! A short tree is widened by that whole bound at each step. A long sum is widened only by what the
//! step adds to it, so that its set grows with its length and not with the square of that.

use super::{
    floats::Floats,
    format::{Grid, exponent, power_of_two},
    interpolated,
};

/// The set may lack the real result, which lies less than one step outside it.
pub(super) const ROUNDED: u8 = 1;
pub(super) const PRODUCT: u8 = 2;
/// The instruction that made the value allowed contraction.
pub(super) const CONTRACTS: u8 = 4;
/// The instruction that made the value allowed reassociation.
pub(super) const REGROUPS: u8 = 8;
/// It came from a function such as `exp`, which identities may trade for another.
pub(super) const APPROXIMATE: u8 = 16;

/// `residual` counts in this many parts of one ULP.
pub(super) const RESIDUAL_UNITS: f64 = 127.0;

const NO_GRAIN: i8 = i8::MIN;

/// A tree with more roundings than this is long.
const SHORT_TREE: u32 = 16;
/// The count stops here, where it has long allowed an f32 any value.
const MOST_ROUNDINGS: u32 = (1 << 24) - 1;
/// Where a `Cover` is kept in a byte of flags.
const COVER_SHIFT: u32 = 5;
/// In that byte: the tree has no grain, and `interpolation` is kept in its place.
const PACKS_INTERPOLATION: u8 = 128;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct History {
    /// The value of the tree with every term made positive.
    magnitude: Ceiling,
    /// A bound on any partial result of any grouping, and at least 1.
    reach: Ceiling,
    /// Every term is a multiple of 2 to this power.
    grain: i8,
    /// The roundings in the tree. With none, the fields above are filled in only for an interpolated input.
    roundings: u32,
    /// 0 unless a term is an interpolated input. Else its error is up to 2^(this - 1) times the usual share.
    interpolation: u8,
    pub cover: Cover,
    pub flags: u8,
    /// The real result less the concrete one.
    pub residual: i8,
}

/// For a long sum: its set reaches past the real result by the whole slack of such arithmetic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Cover {
    /// It is no long sum.
    #[default]
    None,
    KeepingSubnormals,
    Flushing,
    Relaxed,
}

/// Most of a `History`, packed so that a set of floats makes a `Scalar` no larger.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct PackedTree {
    magnitude: Ceiling,
    reach: Ceiling,
    roundings_and_grain: u32,
}

impl PackedTree {
    #[inline(always)]
    pub fn unpack(self, flags: u8) -> History {
        const COVERS: [Cover; 4] =
            [Cover::None, Cover::KeepingSubnormals, Cover::Flushing, Cover::Relaxed];
        let (low, is_interpolated) = (self.roundings_and_grain as u8, flags >= PACKS_INTERPOLATION);
        History {
            magnitude: self.magnitude,
            reach: self.reach,
            grain: if is_interpolated { NO_GRAIN } else { low.cast_signed() },
            interpolation: if is_interpolated { low } else { 0 },
            roundings: self.roundings_and_grain >> 8,
            cover: COVERS[usize::from(flags >> COVER_SHIFT & 3)],
            flags: flags & ((1 << COVER_SHIFT) - 1),
            residual: 0,
        }
    }
}

/// An upper bound, in the top half of an f64.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
struct Ceiling(u32);

impl Ceiling {
    #[inline(always)]
    fn new(value: f64) -> Self {
        // A NaN comes from zero times infinity.
        Self::of_bits(value.abs().to_bits().min(f64::INFINITY.to_bits()))
    }

    /// For a number that is not negative.
    #[inline(always)]
    fn of_bits(bits: u64) -> Self {
        Self(((bits + u64::from(u32::MAX)) >> 32) as u32)
    }

    #[inline]
    fn get(self) -> f64 {
        f64::from_bits(u64::from(self.0) << 32)
    }
}

impl History {
    pub const NONE: Self = Self::flagged(0);

    pub const fn flagged(flags: u8) -> Self {
        let zero = Ceiling(0);
        let cover = Cover::None;
        Self {
            magnitude: zero,
            reach: zero,
            grain: 0,
            roundings: 0,
            interpolation: 0,
            cover,
            flags,
            residual: 0,
        }
    }

    /// Drops the residual, which says nothing of a set with several members.
    #[inline(always)]
    pub fn pack(self) -> (PackedTree, u8) {
        let Self { magnitude, reach, .. } = self;
        let (low, mark) = match self.interpolation {
            0 => (self.grain.cast_unsigned(), 0),
            interpolation => (interpolation, PACKS_INTERPOLATION),
        };
        let roundings_and_grain = self.roundings << 8 | u32::from(low);
        let flags = self.flags | (self.cover as u8) << COVER_SHIFT | mark;
        (PackedTree { magnitude, reach, roundings_and_grain }, flags)
    }

    #[inline]
    pub fn has(&self, flags: u8) -> bool {
        self.flags & flags != 0
    }

    #[inline]
    pub fn is_tree(&self) -> bool {
        self.roundings > 0
    }

    /// Whether the tree may be computed at the vertices of a primitive, and then interpolated.
    #[inline]
    pub fn is_interpolated(&self) -> bool {
        self.interpolation > 0
    }

    /// Whether it tells more of a term than its set does.
    #[inline]
    pub fn is_known(&self) -> bool {
        self.is_tree() || self.is_interpolated()
    }

    /// The history of an input that is interpolated between values with this one. `size` bounds it,
    /// and its error is `growth` times the usual share.
    #[inline]
    pub fn interpolated(self, size: f64, growth: f64) -> Self {
        // Weights add up to 1 only within their own roundings.
        let doublings = exponent(growth * (1.0 - power_of_two(-20))) + 1;
        Self {
            magnitude: Ceiling::new(size),
            reach: Ceiling::new(size.max(self.reach())),
            grain: NO_GRAIN,
            roundings: self.roundings,
            interpolation: (doublings + 1).clamp(1, u8::MAX.into()) as u8,
            ..Self::NONE
        }
    }

    /// What a sum of two terms takes to the vertices besides an input, times the growth of that input's error.
    #[inline]
    pub fn carried_along(a: &Self, b: &Self) -> Option<f64> {
        let (input, other) = if a.is_interpolated() { (a, b) } else { (b, a) };
        (input.is_interpolated() && !other.is_interpolated())
            .then(|| other.magnitude() * power_of_two(i32::from(input.interpolation) - 1))
    }

    /// For the result of a function that is not linear, and so stays in its stage.
    pub fn forget_interpolation(&mut self) {
        self.interpolation = 0;
    }

    /// Whether the tree has more than one operation, and so more than one grouping.
    pub fn is_compound(&self) -> bool {
        self.roundings > 1
    }

    #[inline]
    pub fn is_long(&self) -> bool {
        self.roundings > SHORT_TREE
    }

    #[inline]
    pub fn is_long_sum(&self) -> bool {
        self.cover != Cover::None
    }

    pub fn magnitude(&self) -> f64 {
        self.magnitude.get()
    }

    pub fn reach(&self) -> f64 {
        self.reach.get()
    }

    /// For an instruction that may not regroup with the tree.
    #[inline]
    pub fn forget_tree(&mut self) {
        (self.roundings, self.interpolation, self.cover) = (0, 0, Cover::None);
    }

    /// For a value that has moved off the multiples that its terms are.
    pub fn forget_grain(&mut self) {
        self.grain = NO_GRAIN;
    }

    /// A long sum with this set, as a factor. Multiplying it out would take more roundings, so its
    /// terms stay in it, but for a few constants. Unless it is exact, its set allows for those.
    pub fn as_factor(self, set: &Floats) -> Self {
        const FOLDED_ROUNDINGS: u32 = 2;
        let size = if set.is_discrete() { self.magnitude() } else { set.size() };
        let (magnitude, reach) = (Ceiling::new(size), Ceiling::new(size.max(1.0)));
        Self { magnitude, reach, roundings: FOLDED_ROUNDINGS, cover: Cover::None, ..self }
    }

    /// Whether a later instruction could make any use of it.
    #[inline]
    pub fn matters(&self) -> bool {
        self.is_tree() || self.has(ROUNDED | APPROXIMATE)
    }

    /// The history of a value with this set, as one side of a sum or product.
    #[inline]
    pub fn term(self, set: &Floats) -> Self {
        if self.is_known() {
            return self;
        }
        let size = if set.has(super::floats::NAN) { f64::INFINITY } else { set.size() };
        let term = Self::of_number(size, set.lo == set.hi);
        if size == 0.0 { Self { grain: i8::MAX, ..term } } else { term }
    }

    /// The history of a term that is no tree, and whose greatest magnitude is `size`.
    #[inline(always)]
    fn of_number(size: f64, is_point: bool) -> Self {
        let zeros = (size.to_bits() | 1 << 52).trailing_zeros() as i32;
        let grain = if is_point { clamp_grain(exponent(size) - 52 + zeros) } else { NO_GRAIN };
        let reach = Ceiling::new(if size > 1.0 { size } else { 1.0 });
        Self { magnitude: Ceiling::new(size), reach, grain, ..Self::NONE }
    }

    /// The same, more quickly, if that is a normal f32.
    #[inline(always)]
    pub fn of_normal(size: f64, is_point: bool) -> Self {
        const ONE: u32 = (1f64.to_bits() >> 32) as u32;
        let bits = size.to_bits();
        let lowest = (bits >> 52) as i32 - 1023 - 52 + (bits | 1 << 52).trailing_zeros() as i32;
        let grain = if is_point { lowest.max(NO_GRAIN.into()) as i8 } else { NO_GRAIN };
        let magnitude = Ceiling::of_bits(bits);
        Self { magnitude, reach: Ceiling(magnitude.0.max(ONE)), grain, ..Self::NONE }
    }

    /// The history of `1 / value` as a factor. A rewriting may multiply divisors together.
    pub fn reciprocal(set: &Floats) -> Self {
        const DIVISION_ROUNDINGS: u32 = 5;
        let least = if set.extras == 0 { set.lo.max(-set.hi).max(0.0) } else { 0.0 };
        let reach = Ceiling::new(2.0 * set.size().max(1.0 / least));
        let magnitude = Ceiling::new(1.0 / least);
        Self { magnitude, reach, grain: NO_GRAIN, roundings: DIVISION_ROUNDINGS, ..Self::NONE }
    }

    #[inline(always)]
    pub fn sum(a: Self, b: Self) -> Self {
        Self {
            magnitude: Ceiling::new(a.magnitude.get() + b.magnitude.get()),
            reach: Ceiling::new(a.reach.get() + b.reach.get()),
            grain: a.grain.min(b.grain),
            roundings: (a.roundings + b.roundings + 1).min(MOST_ROUNDINGS),
            interpolation: a.interpolation.max(b.interpolation),
            ..Self::NONE
        }
    }

    #[inline(always)]
    pub fn product(a: Self, b: Self) -> Self {
        let grain = match (a.grain, b.grain) {
            (NO_GRAIN, _) | (_, NO_GRAIN) => NO_GRAIN,
            (a, b) => a.saturating_add(b),
        };
        Self {
            magnitude: Ceiling::new(a.magnitude.get() * b.magnitude.get()),
            reach: Ceiling::new(a.reach.get() * b.reach.get()),
            grain,
            roundings: (a.roundings + b.roundings + 1).min(MOST_ROUNDINGS),
            interpolation: a.interpolation.max(b.interpolation),
            ..Self::flagged(PRODUCT)
        }
    }

    /// The history of a value that is one of two, each given by `term`.
    pub fn either(a: Self, b: Self) -> Self {
        let larger = |a: Ceiling, b: Ceiling| if a > b { a } else { b };
        Self {
            magnitude: larger(a.magnitude, b.magnitude),
            reach: larger(a.reach, b.reach),
            grain: a.grain.min(b.grain),
            roundings: a.roundings.max(b.roundings),
            interpolation: a.interpolation.max(b.interpolation),
            ..Self::NONE
        }
    }

    /// What its roundings add up to, to the first order.
    #[inline]
    pub fn relative_error(&self, grid: &Grid) -> f64 {
        f64::from(self.roundings) * grid.epsilon
    }

    /// How far any grouping may stray from the real result, if one step loses at most `underflow`
    /// near zero. `None` if some grouping may overflow, or the tree is too large to follow.
    #[inline(always)]
    pub fn slack(&self, grid: &Grid, underflow: f64) -> Option<f64> {
        let (magnitude, reach) = (self.magnitude.get(), self.reach.get());
        let relative = self.relative_error(grid);
        if reach * (1.0 + relative) > grid.largest
            || self.is_interpolated() && magnitude > interpolated::LARGEST
        {
            return None;
        }
        let grain = i32::from(self.grain);
        let fits = exponent(magnitude) <= grain + grid.fraction_bits as i32;
        let stays_normal = grain - exponent(reach) > grid.min_exponent;
        if magnitude == 0.0 || self.grain != NO_GRAIN && fits && stays_normal {
            return Some(0.0);
        }
        let lost = f64::from(self.roundings) * underflow * reach;
        (self.roundings < MOST_ROUNDINGS && relative < 1.0)
            .then_some(relative * (1.0 + relative) * magnitude + lost)
    }
}

#[inline]
fn clamp_grain(grain: i32) -> i8 {
    grain.clamp(NO_GRAIN.into(), i8::MAX.into()) as i8
}
