//! The ids in the journal whose findings have since been folded into others.

use super::Row;
use assay_oracle::host::stored::Stored;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Serialize, Deserialize)]
pub struct Folds {
    format: u32,
    /// For each target, the id that stands for each folded one.
    into: BTreeMap<usize, BTreeMap<String, String>>,
}

impl Stored for Folds {
    const FORMAT: u32 = 1;
}

impl Folds {
    pub(super) fn none() -> Self {
        Self { format: Self::FORMAT, into: BTreeMap::new() }
    }

    pub fn has(&self, target: usize, id: &str) -> bool {
        self.into.get(&target).is_some_and(|ids| ids.contains_key(id))
    }

    pub fn of(&self, target: usize) -> BTreeMap<String, String> {
        self.into.get(&target).cloned().unwrap_or_default()
    }

    pub fn add(&mut self, target: usize, narrow: &str, broad: &str) {
        let ids = self.into.entry(target).or_default();
        ids.values_mut().filter(|id| *id == narrow).for_each(|id| broad.clone_into(id));
        ids.insert(narrow.to_owned(), broad.to_owned());
    }

    pub(super) fn apply(&self, row: &mut Row) {
        let Some(ids) = self.into.get(&row.task.target) else { return };
        let broad = |id: &String| ids.get(id).unwrap_or(id).clone();
        for sighting in &mut row.sightings {
            sighting.id = broad(&sighting.id);
        }
        for imprint in &mut row.imprints {
            imprint.ids = imprint.ids.iter().map(broad).collect();
        }
    }
}
