//! Vector clocks. Each release ends an epoch of its invocation.

use super::{Reach, Semantics};
use std::rc::Rc;

/// For some invocations, the last of their epochs that is known to have passed.
#[derive(Clone, Debug, Default)]
pub struct Clock(Option<Rc<[(u32, u32)]>>);

/// Joins clocks. The invocations at a barrier all ask for the same join, so it keeps the last.
#[derive(Default)]
pub struct Joiner {
    last: [Clock; 3],
    /// The entries that it has handled since this was last reset.
    pub work: u64,
}

/// What one invocation knows of the others' accesses to one kind of memory.
#[derive(Clone, Default)]
pub struct View {
    pub known: Clock,
    /// What barriers and relaxed atomics have brought, and the next acquire makes known.
    pub pending: Clock,
    pub released: Option<Release>,
}

/// What an invocation's last release covers: what it knew, and its own accesses up to `epoch`.
#[derive(Clone)]
pub struct Release {
    pub known: Clock,
    pub epoch: u32,
    pub reach: Reach,
}

impl Clock {
    #[inline]
    pub fn covers(&self, invocation: u32, epoch: u32) -> bool {
        let entries = self.entries();
        // After a barrier they are a whole workgroup, with no gap.
        let place = invocation.wrapping_sub(entries.first().map_or(0, |first| first.0));
        match entries.get(place as usize) {
            Some(&(there, passed)) if there == invocation => passed >= epoch,
            _ => entries
                .binary_search_by_key(&invocation, |entry| entry.0)
                .is_ok_and(|at| entries[at].1 >= epoch),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether the two are one allocation, which is a quick way to tell that they are equal.
    pub fn is(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }

    /// Equal for clocks that are one allocation.
    pub fn identity(&self) -> Option<usize> {
        self.0.as_ref().map(|entries| entries.as_ptr().addr())
    }

    #[inline]
    pub fn entries(&self) -> &[(u32, u32)] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl Joiner {
    pub fn join(&mut self, a: &Clock, b: &Clock) -> Clock {
        if b.is_empty() || a.is(b) {
            return a.clone();
        }
        if a.is_empty() {
            return b.clone();
        }
        if !(self.last[0].is(a) && self.last[1].is(b)) {
            self.last = [a.clone(), b.clone(), self.latest([a.entries(), b.entries()].concat())];
        }
        self.last[2].clone()
    }

    /// All that these invocations' releases cover.
    pub fn gather<'r>(&mut self, releases: impl Iterator<Item = (u32, &'r Release)>) -> Clock {
        let (mut entries, mut previous) = (Vec::new(), &Clock::default());
        for (invocation, release) in releases {
            entries.push((invocation, release.epoch));
            if !release.known.is(previous) {
                entries.extend(release.known.entries());
                previous = &release.known;
            }
        }
        self.latest(entries)
    }

    fn latest(&mut self, mut entries: Vec<(u32, u32)>) -> Clock {
        self.work += entries.len() as u64;
        entries.sort_by_key(|&(invocation, epoch)| (invocation, std::cmp::Reverse(epoch)));
        entries.dedup_by_key(|entry| entry.0);
        Clock((!entries.is_empty()).then(|| entries.into()))
    }
}

impl View {
    pub fn acquire(&mut self, joiner: &mut Joiner) {
        self.known = joiner.join(&self.known, &std::mem::take(&mut self.pending));
    }

    pub fn release(&self, epoch: u32, semantics: Semantics) -> Release {
        Release { known: self.known.clone(), epoch, reach: semantics.reach }
    }
}
