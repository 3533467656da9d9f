//! Which sightings of known bugs are reduced all the same, in case another bug only looks like them.

use super::Sighting;
use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

/// So many sightings of each bug are urgent, as is the first with each key.
const FIRST_FEW: u32 = 8;
/// Audits may take this long, and one part in so many of the run's time.
const URGENT_ALLOWANCE: (Duration, u32) = (Duration::from_secs(10), 2);
const ROUTINE_ALLOWANCE: (Duration, u32) = (Duration::from_secs(2), 8);

/// Those of one target.
pub struct Audits {
    began: Instant,
    spent: Duration,
    seen: BTreeSet<Sighting>,
    /// By id.
    counts: BTreeMap<String, u32>,
}

impl Default for Audits {
    fn default() -> Self {
        let (spent, seen, counts) = Default::default();
        Self { began: Instant::now(), spent, seen, counts }
    }
}

impl Audits {
    /// Whether this sighting gets one. `has_changed` says that its case did otherwise before.
    pub fn admit(&mut self, sighting: &Sighting, has_changed: bool) -> bool {
        let count = self.counts.entry(sighting.id.clone()).or_default();
        let is_urgent = has_changed || *count < FIRST_FEW || !self.seen.contains(sighting);
        let (least, share) = if is_urgent { URGENT_ALLOWANCE } else { ROUTINE_ALLOWANCE };
        let is_admitted = self.spent <= least + self.began.elapsed() / share;
        if is_admitted {
            *count += 1;
            self.seen.insert(sighting.clone());
        }
        is_admitted
    }

    pub fn charge(&mut self, time: Duration) {
        self.spent += time;
    }
}
