//! Where values live while a program runs: flat runs of scalars, shared if they are constant.

use crate::Scalar;
use std::ops::{Index, IndexMut, Range};

const CONSTANT: u32 = 1 << 31;

/// The place of one scalar.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slot(u32);

/// The place of one value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: Slot,
    pub len: u32,
}

#[derive(Clone)]
pub struct Registers<'p> {
    constants: &'p [Scalar],
    locals: Vec<Scalar>,
}

/// The same, borrowed for a run of steps, so that where they lie is not looked up at each.
pub struct Banks<'r> {
    constants: &'r [Scalar],
    locals: &'r mut [Scalar],
}

impl Slot {
    pub fn local(index: u32) -> Self {
        Self(index)
    }

    pub fn constant(index: u32) -> Self {
        Self(index | CONSTANT)
    }

    #[inline]
    pub fn is_constant(self) -> bool {
        self.0 & CONSTANT != 0
    }

    #[inline]
    fn index(self) -> usize {
        (self.0 & !CONSTANT) as usize
    }

    #[inline]
    pub fn span(self) -> Span {
        Span { start: self, len: 1 }
    }
}

impl Span {
    #[inline]
    pub fn at(self, index: u32) -> Slot {
        Slot(self.start.0 + index)
    }

    pub fn part(self, offset: u32, len: u32) -> Self {
        Self { start: self.at(offset), len }
    }

    /// Its place among the constants, or among the locals.
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start.index()..self.start.index() + self.len as usize
    }
}

impl<'p> Registers<'p> {
    pub fn new(constants: &'p [Scalar], locals: u32) -> Self {
        Self { constants, locals: vec![Scalar::POISON; locals as usize] }
    }

    /// Makes each register that differs from that of `other` what `either` makes of the two.
    pub fn join(&mut self, other: &Self, either: impl Fn(Scalar, Scalar) -> Scalar) {
        for (own, &other) in self.locals.iter_mut().zip(&other.locals) {
            if *own != other {
                *own = either(*own, other);
            }
        }
    }

    #[inline(always)]
    pub fn banks(&mut self) -> Banks<'_> {
        Banks { constants: self.constants, locals: &mut self.locals }
    }

    pub fn footprint(&self) -> usize {
        size_of_val(&self.locals[..])
    }

    /// Lays `parts` end to end from `to` on.
    pub fn gather(&mut self, parts: &[Span], to: Slot) {
        let mut next = to.index();
        for part in parts {
            if part.start.is_constant() {
                self.locals[next..][..part.len as usize]
                    .copy_from_slice(&self.constants[part.range()]);
            } else {
                self.locals.copy_within(part.range(), next);
            }
            next += part.len as usize;
        }
    }

    #[inline]
    fn bank(&self, slot: Slot) -> &[Scalar] {
        if slot.is_constant() { self.constants } else { &self.locals }
    }
}

impl Index<Slot> for Registers<'_> {
    type Output = Scalar;

    #[inline]
    fn index(&self, slot: Slot) -> &Scalar {
        &self.bank(slot)[slot.index()]
    }
}

impl IndexMut<Slot> for Registers<'_> {
    #[inline]
    fn index_mut(&mut self, slot: Slot) -> &mut Scalar {
        &mut self.locals[slot.0 as usize]
    }
}

impl Index<Slot> for Banks<'_> {
    type Output = Scalar;

    /// A constant's slot is past every local, so one comparison serves for both.
    #[inline(always)]
    fn index(&self, slot: Slot) -> &Scalar {
        self.locals.get(slot.0 as usize).unwrap_or_else(|| &self.constants[slot.index()])
    }
}

impl IndexMut<Slot> for Banks<'_> {
    #[inline(always)]
    fn index_mut(&mut self, slot: Slot) -> &mut Scalar {
        &mut self.locals[slot.0 as usize]
    }
}

impl Index<Span> for Registers<'_> {
    type Output = [Scalar];

    #[inline]
    fn index(&self, span: Span) -> &[Scalar] {
        &self.bank(span.start)[span.range()]
    }
}

impl IndexMut<Span> for Registers<'_> {
    #[inline]
    fn index_mut(&mut self, span: Span) -> &mut [Scalar] {
        &mut self.locals[span.range()]
    }
}
