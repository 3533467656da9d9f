//! Load buffering: a read that takes a write which comes, through other invocations, after itself.
//! Relaxed atomics allow that, and the search never tries it. This tells whether it may happen.

use super::location::Location;
use std::collections::{BTreeMap, BTreeSet};

/// For each location that was read and another that was written later: whether the write may
/// overtake the read.
#[derive(Default)]
pub struct Precedence(BTreeMap<(Location, Location), bool>);

impl Precedence {
    pub fn add(&mut self, read: Location, written: Location, may_overtake: bool) {
        if read != written {
            *self.0.entry((read, written)).or_default() |= may_overtake;
        }
    }

    /// Whether a write that may overtake a read lies on a cycle, or between two.
    pub fn may_buffer_loads(&self) -> bool {
        let forward = downstream_of_cycles(self.0.keys().copied());
        let backward = downstream_of_cycles(self.0.keys().map(|&(from, to)| (to, from)));
        (self.0.iter()).any(|((from, to), &may_overtake)| {
            may_overtake && forward.contains(from) && backward.contains(to)
        })
    }
}

/// What is left when the nodes that no edge leads to are taken away, again and again.
fn downstream_of_cycles(edges: impl Iterator<Item = (Location, Location)>) -> BTreeSet<Location> {
    let mut nodes: BTreeMap<Location, (usize, Vec<Location>)> = BTreeMap::new();
    for (from, to) in edges {
        nodes.entry(from).or_default().1.push(to);
        nodes.entry(to).or_default().0 += 1;
    }
    let mut free = Vec::from_iter(nodes.iter().filter(|it| it.1.0 == 0).map(|it| *it.0));
    while let Some((_, successors)) = free.pop().and_then(|node| nodes.remove(&node)) {
        for next in successors {
            let incoming = &mut nodes.entry(next).or_default().0;
            *incoming -= 1;
            free.extend((*incoming == 0).then_some(next));
        }
    }
    nodes.into_keys().collect()
}
