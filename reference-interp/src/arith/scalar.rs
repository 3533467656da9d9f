//! A scalar: one concrete value, and every value that is allowed in its place.
//!
//! A scalar is a set of bit patterns and has no type, so that memory can be read back as another
//! type. Integer operations read any set as patterns, and float operations as numbers.

use super::{
    address::Relative,
    floats::{Floats, Ranges},
    format::{Grid, decode_float},
    history::{History, PackedTree},
    packed::Packed,
};
use crate::{Cause, Reason};
use assay_ir::{FloatFormat, ScalarType, ValueId};
use smallvec::{SmallVec, smallvec};
use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scalar {
    pub(super) bits: u64,
    pub(super) set: Set,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Set {
    Exact,
    /// An exact float that a later instruction may fuse or regroup with.
    Computed(History, FloatFormat),
    /// The parts of a `Floats` and a `History`, laid flat to save their padding.
    Floats {
        format: FloatFormat,
        extras: u8,
        flags: u8,
        tree: PackedTree,
        lo: f64,
        hi: f64,
    },
    Pair(u64, u64),
    /// From the first pattern up to the second, wrapping round if that is lower.
    Range(u64, u64),
    Packed(Packed),
    Unbounded(Loss, Option<Cause>),
    /// Likewise any value, but one that can become a pointer.
    Address(Relative, Option<Cause>),
}

// Registers and memory are made of scalars, so their size is the interpreter's speed.
const _: () = assert!(size_of::<Scalar>() <= 40);

/// Why a value is not checked, from the mildest reason to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Loss {
    Any,
    /// Poison for some allowed operands, or under some reading of the specifications.
    MaybePoison,
    Poison,
}

/// How closely a result is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tightness {
    /// One bit pattern, or any NaN.
    Exact,
    Bounded,
    /// Poison, or a set that holds every finite value.
    Unchecked,
}

/// The patterns that a run of bits may hold, whatever the other runs hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub offset: u32,
    pub width: u32,
    /// Sorted, and apart from each other.
    pub ranges: Vec<RangeInclusive<u64>>,
}

#[inline]
pub(super) fn mask(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

impl Scalar {
    pub const POISON: Self = Self::poison(0);

    #[inline]
    pub const fn exact(bits: u64) -> Self {
        Self { bits, set: Set::Exact }
    }

    /// A defined value with no bound.
    pub const fn any(bits: u64) -> Self {
        Self::lost(bits, Loss::Any)
    }

    pub const fn poison(bits: u64) -> Self {
        Self::lost(bits, Loss::Poison)
    }

    pub(super) const fn lost(bits: u64, loss: Loss) -> Self {
        Self { bits, set: Set::Unbounded(loss, None) }
    }

    /// `bits` must be a member of the set.
    #[inline(always)]
    pub(super) fn of_floats(bits: u64, format: FloatFormat, set: Floats, history: History) -> Self {
        let Floats { lo, hi, extras } = set;
        let set = match (set.is_single(), history.matters()) {
            (true, false) => Set::Exact,
            (true, true) => Set::Computed(history, format),
            (false, _) => {
                let (tree, flags) = history.pack();
                Set::Floats { format, extras, flags, tree, lo, hi }
            }
        };
        Self { bits, set }
    }

    /// The tightest set that we can hold of those that cover the ranges and `bits`.
    pub(super) fn covering(bits: u64, width: u32, mut ranges: Ranges) -> Self {
        ranges.push(bits..=bits);
        let ranges = merged(ranges);
        let (first, last) = (*ranges[0].start(), *ranges[ranges.len() - 1].end());
        let gaps = ranges.windows(2).map(|pair| (*pair[1].start(), *pair[0].end()));
        let gap = |&(after, before): &(u64, u64)| {
            after.wrapping_sub(before).wrapping_sub(1) & mask(width)
        };
        let (start, end) = gaps.chain([(first, last)]).max_by_key(gap).unwrap_or((first, last));
        let set = match &ranges[..] {
            _ if first == last => Set::Exact,
            [a, b] if a.start() == a.end() && b.start() == b.end() => Set::Pair(first, last),
            [_] if first == 0 && last == mask(width) => Set::Unbounded(Loss::Any, None),
            _ => Set::Range(start, end),
        };
        Self { bits, set }
    }

    /// The value in one legal run, zero-extended.
    #[inline]
    pub fn bits(&self) -> u64 {
        self.bits
    }

    /// Whether only one bit pattern is allowed, which a computed NaN never is.
    #[inline]
    pub fn is_exact(&self) -> bool {
        matches!(self.set, Set::Exact | Set::Computed(..))
    }

    /// Whether it is poison in some legal run, or under some reading of the specifications.
    #[inline]
    pub fn is_poison(&self) -> bool {
        self.loss() >= Some(Loss::MaybePoison)
    }

    #[inline]
    pub fn is_surely_poison(&self) -> bool {
        self.loss() == Some(Loss::Poison)
    }

    /// Whether it is poison or may be any value.
    #[inline]
    pub fn is_unbounded(&self) -> bool {
        self.loss().is_some()
    }

    #[inline]
    pub(super) fn loss(&self) -> Option<Loss> {
        match self.set {
            Set::Unbounded(loss, _) => Some(loss),
            Set::Address(..) => Some(Loss::Any),
            _ => None,
        }
    }

    /// The instruction that made it unbounded.
    pub fn cause(&self) -> Option<ValueId> {
        Some(self.origin()?.instruction)
    }

    /// The same, with the reason.
    #[doc(hidden)]
    pub fn origin(&self) -> Option<Cause> {
        match self.set {
            Set::Unbounded(_, cause) | Set::Address(_, cause) => cause,
            _ => None,
        }
    }

    /// Names the cause, if it is unbounded and has none yet.
    #[inline]
    pub fn caused_by(self, instruction: ValueId) -> Self {
        self.because(Cause { instruction, reason: Reason::Opcode })
    }

    /// Likewise, where the opcode does not tell the reason.
    #[inline]
    pub(crate) fn because(mut self, origin: Cause) -> Self {
        if let Set::Unbounded(_, cause @ None) | Set::Address(_, cause @ None) = &mut self.set {
            *cause = Some(origin);
        }
        self
    }

    /// An unchecked value that depends on this one, and so is poison if this is.
    pub(crate) fn unbounded_like(&self, bits: u64) -> Self {
        Self { bits, set: Set::Unbounded(self.loss().unwrap_or(Loss::Any), self.origin()) }
    }

    /// What a device makes of a result: its concrete value, which is open if an operand was.
    #[inline]
    pub(super) fn on_device<'a>(self, operands: impl IntoIterator<Item = &'a Self>) -> Self {
        match operands.into_iter().find(|operand| !operand.is_exact()) {
            Some(open) if !self.is_exact() => {
                Self { bits: self.bits, set: Set::Unbounded(Loss::Any, open.origin()) }
            }
            _ => Self::exact(self.bits),
        }
    }

    /// The same set, as a later dispatch sees it: nothing can fuse with what computed it.
    #[inline]
    pub fn settled(mut self) -> Self {
        match &mut self.set {
            Set::Computed(..) => self.set = Set::Exact,
            Set::Floats { tree, flags, .. } => (*tree, *flags) = History::NONE.pack(),
            _ => {}
        }
        self
    }

    /// Likewise, and with no cause, which would be an instruction of another module.
    pub(crate) fn aged(self) -> Self {
        match self {
            _ if self.is_surely_poison() => Self::poison(self.bits),
            _ if self.is_unbounded() => Self::any(self.bits),
            _ => self.settled(),
        }
    }

    #[inline]
    fn history(&self) -> History {
        match self.set {
            Set::Computed(history, _) => history,
            Set::Floats { tree, flags, .. } => tree.unpack(flags),
            _ => History::NONE,
        }
    }

    /// Whether it is a sum of many terms, which only its own invocation can regroup with others.
    #[inline]
    pub(crate) fn is_long_sum(&self) -> bool {
        self.history().is_long_sum()
    }

    /// The same set, as another invocation sees it.
    pub(crate) fn handed_over(self) -> Self {
        if self.is_long_sum() { self.settled() } else { self }
    }

    /// As the next stage of a draw sees it. A compiler may move code from one stage to the other,
    /// and then fuse or regroup what comes together.
    pub(crate) fn linked(self) -> Self {
        if self.is_unbounded() { self.aged() } else { self.handed_over() }
    }

    /// Whether its set rests on what we assume of reassociation.
    #[doc(hidden)]
    pub fn was_regrouped(&self) -> bool {
        let history = self.history();
        history.is_compound() && history.has(super::history::REGROUPS)
    }

    /// Whether both allow the same values, whatever their concrete ones.
    pub fn allows_the_same(&self, other: &Self) -> bool {
        self.settled().set == other.settled().set && (!self.is_exact() || self.bits == other.bits)
    }

    /// The gravest loss among some values, with its cause.
    pub(super) fn worst<'a>(values: impl IntoIterator<Item = &'a Self>) -> Option<Set> {
        let unbounded = values.into_iter().filter(|value| value.is_unbounded());
        unbounded.max_by_key(|value| value.loss()).map(|value| value.unbounded_like(0).set)
    }

    /// A value that may be either. The concrete one is that of `self`.
    pub fn join(self, other: Self, ty: ScalarType) -> Self {
        if let Some(Set::Unbounded(loss, cause)) = Self::worst([&self, &other]) {
            let sure = self.is_surely_poison() && other.is_surely_poison();
            let loss = if sure { loss } else { loss.min(Loss::MaybePoison) };
            return Self { bits: self.bits, set: Set::Unbounded(loss, cause) };
        }
        match ty {
            _ if self == other => self,
            ScalarType::Float(format) => {
                let ((a, first), (b, second)) = (self.floats(format), other.floats(format));
                let mut history = History::either(first.term(&a), second.term(&b));
                history.flags = first.flags | second.flags;
                Self::of_floats(self.bits, format, a.union(b), history)
            }
            _ => {
                let mut ranges = self.ranges(ty.bits());
                ranges.extend(other.ranges(ty.bits()));
                Self::covering(self.bits, ty.bits(), ranges)
            }
        }
    }

    /// Like [`Self::join`], for the values that two ways leave in one place. A register has no type.
    pub(crate) fn either(self, other: Self, ty: Option<ScalarType>, cause: Cause) -> Self {
        let format = |value: &Self| match value.set {
            Set::Computed(_, format) | Set::Floats { format, .. } => Some(format),
            _ => None,
        };
        let is_packed = |value: &Self| matches!(value.set, Set::Packed(_));
        let joined = match (ty, format(&self), format(&other)) {
            (Some(ty), ..) => self.join(other, ty),
            (_, a, b) if is_packed(&self) || is_packed(&other) || a.or(b) != b.or(a) => {
                self.join(other.unbounded_like(other.bits), ScalarType::unsigned(64))
            }
            (_, a, b) => {
                self.join(other, a.or(b).map_or(ScalarType::unsigned(64), ScalarType::Float))
            }
        };
        joined.because(cause)
    }

    /// The members, read as floats.
    #[inline]
    pub(super) fn floats(&self, wanted: FloatFormat) -> (Floats, History) {
        match self.set {
            Set::Exact => (Floats::of_bits(wanted, self.bits), History::NONE),
            Set::Computed(history, _) => (Floats::of_bits(wanted, self.bits), history),
            Set::Floats { format, extras, flags, tree, lo, hi } if format == wanted => {
                (Floats { lo, hi, extras }, tree.unpack(flags))
            }
            _ => (self.reinterpreted(wanted), History::NONE),
        }
    }

    #[cold]
    fn reinterpreted(&self, format: FloatFormat) -> Floats {
        Floats::of_ranges(format, &self.ranges(format.bits()))
    }

    /// Ranges that cover the members, in no order. Only for packed fields do they hold more.
    pub(super) fn ranges(&self, width: u32) -> Ranges {
        match self.set {
            Set::Exact | Set::Computed(..) => smallvec![self.bits..=self.bits],
            Set::Floats { format, extras, lo, hi, .. } => Floats { lo, hi, extras }.ranges(format),
            Set::Pair(a, b) => smallvec![a..=a, b..=b],
            Set::Range(first, last) if first <= last => smallvec![first..=last],
            Set::Range(first, last) => smallvec![0..=last, first..=mask(width)],
            Set::Packed(packed) => packed.ranges(self.bits, width),
            Set::Unbounded(..) | Set::Address(..) => smallvec![0..=mask(width)],
        }
    }

    /// The least and the greatest bit pattern.
    pub(crate) fn hull(&self, ty: ScalarType) -> (u64, u64) {
        let ranges = self.ranges(ty.bits()).into_iter();
        ranges.fold((u64::MAX, 0), |(lo, hi), range| (lo.min(*range.start()), hi.max(*range.end())))
    }

    /// Every allowed bit pattern, if there are at most `most`. Poison counts as every pattern.
    pub fn members(&self, ty: ScalarType, most: usize) -> Option<SmallVec<[u64; 4]>> {
        let ranges = self.ranges(ty.bits());
        let sizes = ranges.iter().map(|range| u128::from(range.end() - range.start()) + 1);
        (sizes.sum::<u128>() <= most as u128).then(|| ranges.into_iter().flatten().collect())
    }

    #[inline]
    pub fn admits(&self, ty: ScalarType, bits: u64) -> bool {
        match self.set {
            Set::Exact | Set::Computed(..) => bits == self.bits,
            Set::Floats { format, extras, lo, hi, .. } => {
                Floats { lo, hi, extras }.contains(decode_float(format, bits))
            }
            Set::Unbounded(..) | Set::Address(..) => true,
            _ => self.allowed(ty).iter().all(|field| {
                let part = bits >> field.offset & mask(field.width);
                field.ranges.iter().any(|range| range.contains(&part))
            }),
        }
    }

    /// What `admits` accepts, as data. Only a packed value has more than one field.
    pub fn allowed(&self, ty: ScalarType) -> Vec<Field> {
        let width = match self.set {
            Set::Packed(packed) => packed.width(),
            _ => ty.bits(),
        };
        let field = |offset| {
            let ranges = self.part(ty.bits(), offset, width).ranges(width);
            Field { offset, width, ranges: merged(ranges).into_vec() }
        };
        (0..ty.bits()).step_by(width as usize).map(field).collect()
    }

    #[inline]
    pub fn tightness(&self, ty: ScalarType) -> Tightness {
        match self.set {
            Set::Exact | Set::Computed(..) => Tightness::Exact,
            Set::Unbounded(..) | Set::Address(..) => Tightness::Unchecked,
            Set::Floats { format, extras, lo, hi, .. } => {
                let largest = Grid::of(format).largest;
                if lo <= -largest && hi >= largest {
                    Tightness::Unchecked
                } else if ty == ScalarType::Float(format)
                    && !(Floats { lo, hi, extras }).has_numbers()
                {
                    Tightness::Exact
                } else {
                    Tightness::Bounded
                }
            }
            _ => Tightness::Bounded,
        }
    }
}

/// Sorts the ranges, and unites those that touch.
fn merged(mut ranges: Ranges) -> Ranges {
    ranges.sort_unstable_by_key(|range| *range.start());
    let mut merged = Ranges::new();
    for range in ranges {
        match merged.last_mut() {
            Some(last) if *range.start() <= last.end().saturating_add(1) => {
                *last = *last.start()..=*last.end().max(range.end());
            }
            _ => merged.push(range),
        }
    }
    merged
}
