//! Random choices. Dice that have run out of bytes give zeros, which pick the simplest of everything.

use arbitrary::Unstructured;
use rand_xoshiro::{
    Xoshiro256PlusPlus,
    rand_core::{Rng, SeedableRng},
};
use std::ops::RangeInclusive;

/// The first number of times out of the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Odds(pub usize, pub usize);

/// Alternatives, each with its share of the draws.
pub type Weights<T> = &'static [(T, usize)];

pub trait Dice {
    fn bits(&mut self) -> u64;

    /// `bound` is from 1 to a few thousand.
    fn below(&mut self, bound: usize) -> usize;

    fn chance(&mut self, Odds(hits, of): Odds) -> bool {
        self.below(of) >= of - hits
    }

    fn coin(&mut self) -> bool {
        self.below(2) == 1
    }

    fn within(&mut self, range: RangeInclusive<u32>) -> u32 {
        range.start() + self.below((range.end() - range.start()) as usize + 1) as u32
    }

    /// `items` must not be empty.
    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    fn pick_where<T: Copy>(&mut self, items: &[T], keep: impl Fn(T) -> bool) -> Option<T> {
        let mut kept = items.iter().copied().filter(|&item| keep(item));
        let count = kept.clone().count();
        kept.nth(self.below(count.max(1)))
    }

    /// Some weight must be above zero.
    fn weighted<T: Copy>(&mut self, items: &[(T, usize)]) -> T {
        self.weighted_where(items, |_| true).expect("a table of weights is never empty")
    }

    fn weighted_where<T: Copy>(
        &mut self,
        items: &[(T, usize)],
        keep: impl Fn(T) -> bool,
    ) -> Option<T> {
        let mut kept = items.iter().copied().filter(|&(item, _)| keep(item));
        let total: usize = kept.clone().map(|(_, weight)| weight).sum();
        let (ticket, mut passed) = (self.below(total.max(1)), 0);
        let found = kept.find(|(_, weight)| {
            passed += weight;
            ticket < passed
        });
        found.map(|(item, _)| item)
    }

    /// The distinct items among so many draws.
    fn several<T: Copy + PartialEq>(
        &mut self,
        draws: usize,
        items: &[(T, usize)],
        keep: impl Fn(T) -> bool,
    ) -> Vec<T> {
        let mut drawn = Vec::new();
        for _ in 0..draws {
            let item = self.weighted_where(items, &keep).filter(|item| !drawn.contains(item));
            drawn.extend(item);
        }
        drawn
    }

    /// Keeps each item at these odds, and at least one if there are any.
    fn subset<T: Copy>(&mut self, items: &[T], odds: Odds) -> Vec<T> {
        let mut kept: Vec<T> = items.iter().copied().filter(|_| self.chance(odds)).collect();
        if kept.is_empty() {
            kept.extend(self.pick_where(items, |_| true));
        }
        kept
    }

    fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, last - self.below(last + 1));
        }
    }

    /// Dice for bulk data, so that a fuzzer's bytes go to the shape of the program.
    fn fork(&mut self) -> Xoshiro256PlusPlus {
        Xoshiro256PlusPlus::seed_from_u64(self.bits())
    }
}

impl<D: Dice> Dice for &mut D {
    fn bits(&mut self) -> u64 {
        D::bits(self)
    }

    fn below(&mut self, bound: usize) -> usize {
        D::below(self, bound)
    }
}

impl Dice for Unstructured<'_> {
    fn bits(&mut self) -> u64 {
        self.arbitrary().unwrap_or(0)
    }

    // Always two bytes, so that a changed choice leaves the later ones where they were.
    fn below(&mut self, bound: usize) -> usize {
        usize::from(self.arbitrary::<u16>().unwrap_or(0)) % bound
    }
}

impl Dice for Xoshiro256PlusPlus {
    fn bits(&mut self) -> u64 {
        self.next_u64()
    }

    fn below(&mut self, bound: usize) -> usize {
        (((self.next_u64() >> 32) * bound as u64) >> 32) as usize
    }
}
