//! What a target did when its baseline was last updated: `FILE.cases/LABEL.json`.
//!
//! An entry says that a bug exists. This says how far it reached, so that another bug which looks
//! like it can be told from it.

use super::{Rate, encode};
use anyhow::Context;
use assay_oracle::host::{files, stored::Stored};
use assay_targets::Inventory;
use assay_triage::recognise::{Fingerprint, Imprint};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    path::{Path, PathBuf},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub format: u32,
    pub subject: Subject,
    /// `None` if the run came from before builds were told apart.
    pub build: Option<Fingerprint>,
    pub inventory: Inventory,
    /// What each entry was seen to fail on. Nothing else can show that it is fixed.
    pub found_on: BTreeMap<String, Subject>,
    /// The ids of findings that were folded into entries, each with that of its entry.
    pub aliases: BTreeMap<String, String>,
    pub rates: Rates,
    pub cases: Cases,
}

impl Stored for Snapshot {
    const FORMAT: u32 = 1;
}

/// A compiler, whatever its version, and how much of it was tested.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject {
    pub compiler: String,
    pub compile_only: bool,
}

/// How often generated cases failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    /// The run's settings but for its seed. Rates under others cannot be compared.
    pub settings: BTreeMap<String, String>,
    pub overall: Rate,
    pub by_id: BTreeMap<String, Rate>,
}

/// What single cases gave.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cases {
    passed: BTreeSet<Fingerprint>,
    failed: BTreeMap<Fingerprint, Vec<Imprint>>,
}

impl Snapshot {
    fn path(baseline: &Path, label: &str) -> PathBuf {
        baseline.with_added_extension("cases").join(format!("{}.json", encode(label)))
    }

    /// A baseline that was written by hand has none.
    pub fn load(baseline: &Path, label: &str) -> anyhow::Result<Option<Self>> {
        let path = Self::path(baseline, label);
        let loaded = path.exists().then(|| files::read_json(&path)).transpose();
        loaded.context("restore this part of the baseline, or delete it and use --update-baseline")
    }

    pub fn save(&self, baseline: &Path, label: &str) -> anyhow::Result<()> {
        let path = Self::path(baseline, label);
        files::create_folder(path.parent().unwrap_or(Path::new("")))?;
        files::write_synced(&path, serde_json::to_string(self)? + "\n")
    }
}

impl Subject {
    /// Whether a repro that failed on `other` and passes on this is fixed.
    pub fn can_clear(&self, other: &Self) -> bool {
        self.compiler == other.compiler && (other.compile_only || !self.compile_only)
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.compiler, if self.compile_only { ", compiled only" } else { "" })
    }
}

impl Rates {
    /// Takes from an earlier run each rate that rests on more cases.
    pub fn absorb(&mut self, earlier: &Self) {
        if self.overall.cases == 0 {
            self.settings.clone_from(&earlier.settings);
        }
        if self.settings != earlier.settings {
            return;
        }
        self.overall = self.overall.or_surer(earlier.overall);
        for (id, &theirs) in &earlier.by_id {
            let ours = self.by_id.entry(id.clone()).or_default();
            *ours = ours.or_surer(theirs);
        }
    }
}

impl Cases {
    /// Keeps the file small enough for version control.
    pub const MOST: u64 = 10_000;

    /// The failures that the case had, which are none if it passed.
    pub fn get(&self, case: Fingerprint) -> Option<&[Imprint]> {
        let passed = self.passed.contains(&case).then_some(&[][..]);
        passed.or(self.failed.get(&case).map(Vec::as_slice))
    }

    /// What was added first stays.
    pub fn add(&mut self, case: Fingerprint, failures: Vec<Imprint>) {
        if self.get(case).is_some() || (self.passed.len() + self.failed.len()) as u64 >= Self::MOST
        {
            return;
        }
        if failures.is_empty() {
            self.passed.insert(case);
        } else {
            self.failed.insert(case, failures);
        }
    }

    pub fn absorb(&mut self, earlier: &Self) {
        earlier.failed.iter().for_each(|(&case, failures)| self.add(case, failures.clone()));
        earlier.passed.iter().for_each(|&case| self.add(case, Vec::new()));
    }
}
