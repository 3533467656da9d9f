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

    pub fn of(&self, target: usize) -> BTreeMap<String, String> {
        self.into.get(&target).cloned().unwrap_or_default()
    }

    pub fn set(&mut self, target: usize, ids: BTreeMap<String, String>) {
        self.into.insert(target, ids);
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
