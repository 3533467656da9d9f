//! The writes to one location, and which of them an atomic may read.
//!
//! A location has one order of writes, and nobody sees it run backwards (Vulkan, "Scoped
//! Modification Order"). A read-modify-write follows the write that it read at once, so the writes
//! form chains that each start at a store. The chains are ordered only as far as has been seen.

use crate::{Scalar, machine::barriers::Publication, memory::Writer, ordering::Clock};
use assay_ir::ScalarType;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub space: usize,
    /// Whose memory it is in. 0 for memory that all share.
    pub group: u32,
    pub offset: usize,
}

pub struct Log {
    pub ty: ScalarType,
    /// The first is the value from before the atomics.
    pub writes: Vec<Write>,
    chains: Vec<Chain>,
    pub last_writer: Option<Writer>,
    /// The entries that it has looked at since this was last reset.
    pub work: u64,
}

pub struct Write {
    pub value: Scalar,
    pub publication: Publication,
    chain: usize,
    /// The first epoch in which each invocation wrote or read it.
    seen_by: BTreeMap<u32, u32>,
}

struct Chain {
    tail: usize,
    /// The chains that are known to come before it, but for the first, which comes before all.
    after: BTreeSet<usize>,
    is_followed: bool,
}

/// Who accesses a location, and what happens before that.
#[derive(Clone, Copy)]
pub struct Observer<'a> {
    pub invocation: u32,
    pub epoch: u32,
    pub known: &'a Clock,
}

impl Write {
    fn new(value: Scalar, publication: Publication, chain: usize) -> Self {
        Self { value, publication, chain, seen_by: BTreeMap::new() }
    }

    pub fn was_seen_by(&self, invocation: u32) -> bool {
        self.seen_by.contains_key(&invocation)
    }
}

impl Log {
    pub fn new(ty: ScalarType, start: Scalar) -> Self {
        Self {
            ty,
            writes: vec![Write::new(start, Publication::default(), 0)],
            chains: vec![Chain { tail: 0, after: BTreeSet::new(), is_followed: false }],
            last_writer: None,
            work: 0,
        }
    }

    /// Whether a read may settle the order of two stores, for all who read later.
    pub fn has_rival_stores(&self) -> bool {
        self.chains.len() > 2
    }

    /// Whether no read-modify-write has replaced it.
    pub fn is_tail(&self, write: usize) -> bool {
        self.chains[self.writes[write].chain].tail == write
    }

    /// The writes from `first` on that the observer may read, the newest first.
    pub fn readable(&mut self, observer: Observer, first: usize, only_tails: bool) -> Vec<usize> {
        if let ([chain], true) = (&self.chains[..], only_tails) {
            return Vec::from_iter((chain.tail >= first).then_some(chain.tail));
        }
        let seen = self.seen(observer);
        let mut passed = BTreeSet::from_iter(seen.keys().any(|&chain| chain != 0).then_some(0));
        let mut later = Vec::from_iter(seen.keys().copied());
        while let Some(chain) = later.pop() {
            self.work += self.chains[chain].after.len() as u64;
            later.extend(self.chains[chain].after.iter().filter(|&&before| passed.insert(before)));
        }
        let is_readable = |&write: &usize| {
            let chain = self.writes[write].chain;
            !passed.contains(&chain)
                && seen.get(&chain).is_none_or(|&latest| write >= latest)
                && (!only_tails || self.is_tail(write))
        };
        let readable = (first..self.writes.len()).rev().filter(is_readable).collect();
        self.work += self.writes.len().saturating_sub(first) as u64;
        readable
    }

    /// By chain: the last write that was written or read before the observer's access.
    fn seen(&mut self, Observer { invocation, known, .. }: Observer) -> BTreeMap<usize, usize> {
        let mut seen = BTreeMap::new();
        for (index, write) in self.writes.iter().enumerate().rev() {
            self.work += 1 + write.seen_by.len().min(known.entries().len()) as u64;
            let is_known = || match write.seen_by.len() <= known.entries().len() {
                true => write.seen_by.iter().any(|(&who, &epoch)| known.covers(who, epoch)),
                false => (known.entries().iter())
                    .any(|(who, last)| write.seen_by.get(who).is_some_and(|epoch| epoch <= last)),
            };
            if !seen.contains_key(&write.chain) && (write.was_seen_by(invocation) || is_known()) {
                seen.insert(write.chain, index);
                if seen.len() == self.chains.len() {
                    break;
                }
            }
        }
        seen
    }

    /// Notes that the observer reads the write, which puts all that it saw before ahead of that.
    pub fn observe(&mut self, observer: Observer, write: usize) {
        if self.has_rival_stores() {
            let own = self.writes[write].chain;
            for chain in self.seen(observer).into_keys().filter(|&chain| chain != own) {
                self.chains[own].after.insert(chain);
                self.chains[chain].is_followed = true;
            }
        }
        self.writes[write].seen_by.entry(observer.invocation).or_insert(observer.epoch);
    }

    /// Adds a store, or a read-modify-write that has `replaced` the tail of a chain.
    pub fn add(
        &mut self,
        observer: Observer,
        replaced: Option<usize>,
        value: Scalar,
        publication: Publication,
    ) {
        let tail = self.writes.len();
        let chain = replaced.map_or(self.chains.len(), |write| self.writes[write].chain);
        self.writes.push(Write::new(value, publication, chain));
        if replaced.is_some() {
            self.chains[chain].tail = tail;
            self.writes[tail].seen_by.insert(observer.invocation, observer.epoch);
        } else {
            self.chains.push(Chain { tail, after: BTreeSet::new(), is_followed: false });
            self.chains[0].is_followed = true;
            self.observe(observer, tail);
        }
    }

    /// What a plain read may find that all the writes happen before.
    pub fn outcome(&mut self) -> Scalar {
        self.work += self.chains.len() as u64;
        let last = self.chains.iter().rev().filter(|chain| !chain.is_followed);
        let values = last.map(|chain| self.writes[chain.tail].value);
        values.reduce(|newest, other| newest.join(other, self.ty)).unwrap_or(Scalar::POISON)
    }
}
