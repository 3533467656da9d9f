//! Which sightings of known bugs are reduced all the same, in case another bug only looks like them.

use super::Sighting;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

/// So many sightings of each bug are urgent, as is the first with each key.
const FIRST_FEW: u32 = 8;
/// Audits may take this long, and one part in so many of the run's time.
const URGENT_ALLOWANCE: (Duration, u32) = (Duration::from_secs(10), 2);
const ROUTINE_ALLOWANCE: (Duration, u32) = (Duration::from_secs(2), 8);

/// Those of a run, by the label of each target.
#[derive(Default)]
pub struct Audits(Mutex<BTreeMap<String, Allowance>>);

/// One that is under way. Its time counts against its target's allowance.
pub struct Audit<'a> {
    /// The known bug that the failure looks like.
    pub id: String,
    audits: &'a Audits,
    label: String,
    began: Instant,
}

/// What one target has spent on audits, and on which sightings.
struct Allowance {
    began: Instant,
    spent: Duration,
    seen: BTreeSet<Sighting>,
    /// By id.
    counts: BTreeMap<String, u32>,
}

impl Default for Allowance {
    fn default() -> Self {
        let (spent, seen, counts) = Default::default();
        Self { began: Instant::now(), spent, seen, counts }
    }
}

impl Audits {
    /// `None` if there is no time for this sighting. `has_changed` says that its case did otherwise before.
    pub fn begin(&self, label: &str, sighting: Sighting, has_changed: bool) -> Option<Audit<'_>> {
        let is_admitted = self.with(label, |allowance| allowance.admit(&sighting, has_changed));
        let (id, label) = (sighting.id, label.to_owned());
        is_admitted.then(|| Audit { id, audits: self, label, began: Instant::now() })
    }

    fn with<T>(&self, label: &str, work: impl FnOnce(&mut Allowance) -> T) -> T {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        work(all.entry(label.to_owned()).or_default())
    }
}

impl Drop for Audit<'_> {
    fn drop(&mut self) {
        self.audits.with(&self.label, |allowance| allowance.spent += self.began.elapsed());
    }
}

impl Allowance {
    fn admit(&mut self, sighting: &Sighting, has_changed: bool) -> bool {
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
}
