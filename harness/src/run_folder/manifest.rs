//! What a run is: its cases, its targets and its share of a campaign.

use crate::baseline::{Expected, RowFilter};
use anyhow::Context;
use assay_oracle::{host::stored::Stored, requirement::Requirement, target::TargetInfo};
use assay_targets::{Inventory, Setup, config::Execute};
use assay_triage::recognise::Fingerprint;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    str::FromStr,
    time::Duration,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    /// The version of spirv-assay, on which the generated cases depend.
    pub version: String,
    /// RFC 3339 in UTC, to the nanosecond, so that it both orders runs and tells them apart.
    pub started: String,
    pub origin: Origin,
    /// For each of the user's files, by the name of its row, a digest of it and of all that it reads.
    #[serde(default)]
    pub inputs: BTreeMap<String, String>,
    pub targets: Vec<TargetRecord>,
    pub time: Option<Duration>,
    pub reduce: bool,
    pub fuel: Option<u64>,
    pub shards: Shards,
    /// `report` made it out of other runs.
    pub is_merged: bool,
    pub skips: RowFilter,
    pub flakes: RowFilter,
    /// The features of which something must be checked.
    pub require: Vec<Requirement>,
    /// False for a run that recorded the values of all its variables.
    #[serde(default)]
    pub withholds_secrets: bool,
    /// Those of a user's files, by index, so that a report can name the ones that were not run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
}

impl Stored for Manifest {
    const FORMAT: u32 = 1;
}

/// Where the cases come from. Runs with equal origins and targets have the same cases.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub command: Command,
    /// By the name of the flag that sets each.
    pub settings: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Command {
    Fuzz,
    Run,
    Sweep,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TargetRecord {
    #[serde(deserialize_with = "assay_targets::deserialize_info")]
    pub info: TargetInfo,
    /// Of a tool's program and scripts. Runs of the first release have none.
    #[serde(default)]
    pub digest: Option<String>,
    pub compile_only: bool,
    /// For the commands of a report. Runs of the first release have none.
    #[serde(default)]
    pub setup: Option<Setup>,
    /// How many cases the whole campaign has for it, unless time decides.
    pub cases: Option<u64>,
    /// What the run's profiles cannot test on it, and why.
    pub untestable: Vec<String>,
    pub expected: Expected,
    /// Tells this build of the compiler, with its settings, from any other.
    #[serde(default)]
    pub build: Option<Fingerprint>,
    #[serde(default)]
    pub inventory: Inventory,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub against: Option<LastGoodRecord>,
}

/// The build that a target is held against.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LastGoodRecord {
    #[serde(deserialize_with = "assay_targets::deserialize_info")]
    pub info: TargetInfo,
    pub digest: Option<String>,
    pub inventory: Inventory,
}

/// One part of a campaign: every `count`th case, from the `number`th on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// Counts from 1.
    pub number: u32,
    pub count: u32,
}

/// The parts of a campaign that a folder holds: one for a run, several for a merged report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shards {
    pub held: BTreeSet<u32>,
    pub count: u32,
}

impl Manifest {
    /// How `other` differs from this run in something that decides its results, if it does.
    /// Paths are left out where they only say where a machine keeps a compiler.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let (ours, theirs) = (self.identity(), other.identity());
        let aspect = ours.keys().chain(theirs.keys()).find(|&key| ours.get(key) != theirs.get(key));
        if let Some(aspect) = aspect {
            let [ours, theirs] =
                [&ours, &theirs].map(|all| all.get(aspect).map_or("none", |value| value));
            return Some(format!("{aspect} is {theirs}, not {ours}"));
        }
        let is_changed = |name: &&String| {
            other.inputs.get(*name).is_some_and(|theirs| *theirs != self.inputs[*name])
        };
        if let Some(name) = self.inputs.keys().find(is_changed) {
            return Some(format!("{name} has changed, or a file that it reads has"));
        }
        self.targets.iter().zip(&other.targets).find_map(|(ours, theirs)| {
            let label = &ours.info.label;
            if ours.digest.as_ref().zip(theirs.digest.as_ref()).is_some_and(|(a, b)| a != b) {
                return Some(format!("the program or a script of target {label} has changed"));
            }
            if let Some((ours, theirs)) = ours.against.as_ref().zip(theirs.against.as_ref())
                && (&ours.digest, &ours.info.features) != (&theirs.digest, &theirs.info.features)
            {
                return Some(format!("the last good build of target {label} has changed"));
            }
            // A run with no build is from a release that knew fewer features.
            let is_comparable = ours.build.is_some() == theirs.build.is_some();
            (is_comparable && ours.info.features != theirs.info.features)
                .then(|| format!("target {label} advertises other features"))
        })
    }

    fn identity(&self) -> BTreeMap<String, String> {
        let settings = self.origin.settings.iter();
        let mut identity: BTreeMap<_, _> =
            settings.map(|(name, value)| (format!("the {name}"), value.clone())).collect();
        let own = [
            ("the command", self.origin.command.to_string()),
            ("the version of spirv-assay", self.version.clone()),
            ("the number of shards", self.shards.count.to_string()),
            ("reduction", if self.reduce { "on" } else { "off" }.to_owned()),
        ];
        identity.extend(own.map(|(aspect, value)| (aspect.to_owned(), value)));
        identity.extend(self.fuel.map(|fuel| ("the fuel".to_owned(), fuel.to_string())));
        for (number, target) in (1..).zip(&self.targets) {
            identity.insert(format!("target {number}"), target.identity());
            if let Some(old) = &target.against {
                identity
                    .insert(format!("the last good build of target {number}"), build(&old.info));
            }
        }
        identity
    }

    /// Whether a baseline or a list may keep some finding from being new.
    pub fn excuses_anything(&self) -> bool {
        let has_entries = self.targets.iter().any(|target| !target.expected.failures.is_empty());
        has_entries || !self.skips.is_empty() || !self.flakes.is_empty()
    }

    pub fn position(&self, label: &str) -> Option<usize> {
        self.targets.iter().position(|target| target.info.label == label)
    }

    pub fn label(&self, target: usize) -> &str {
        &self.targets[target].info.label
    }
}

impl Origin {
    pub fn settings_but_seed(&self) -> BTreeMap<String, String> {
        let mut settings = self.settings.clone();
        settings.remove("seed");
        settings
    }
}

impl TargetRecord {
    /// What a tool refused when it was probed. A driver says for itself what it offers.
    pub fn switched_off(&self) -> Vec<String> {
        self.inventory.switched_off(self.info.behaviour.probed)
    }

    pub fn is_judged_by_nir(&self) -> bool {
        self.setup.as_ref().is_some_and(|setup| setup.execute == Execute::Nir)
    }

    fn identity(&self) -> String {
        let mode = match (self.compile_only, self.is_judged_by_nir()) {
            (true, _) => ", compile only",
            (false, true) => ", through its NIR",
            (false, false) => "",
        };
        format!("{} ({}{mode})", self.info.label, build(&self.info))
    }
}

fn build(info: &TargetInfo) -> String {
    match info.behaviour.is_known_by_selector {
        true => info.selector.clone(),
        false => format!("{} {}", info.name, info.version),
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Shard {
    pub const WHOLE: Self = Self { number: 1, count: 1 };

    pub fn first_index(self) -> u64 {
        u64::from(self.number - 1)
    }

    /// How many of a campaign's cases fall to this shard.
    pub fn share_of(self, cases: u64) -> u64 {
        cases.saturating_sub(self.first_index()).div_ceil(self.count.into())
    }
}

impl FromStr for Shard {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        const MOST: u32 = 1_000_000;
        let parse = || {
            let (number, count) = text.split_once('/')?;
            let shard = Self { number: number.parse().ok()?, count: count.parse().ok()? };
            ((1..=shard.count).contains(&shard.number) && shard.count <= MOST).then_some(shard)
        };
        parse()
            .with_context(|| format!("write K/N with K from 1 to N and N up to {MOST}, as in 2/3"))
    }
}

impl From<Shard> for Shards {
    fn from(shard: Shard) -> Self {
        Self { held: [shard.number].into(), count: shard.count }
    }
}

impl Shards {
    /// Whether the case with this index falls to one of them.
    pub fn hold(&self, index: u64) -> bool {
        self.held.contains(&((index % u64::from(self.count.max(1))) as u32 + 1))
    }

    pub fn share_of(&self, cases: u64) -> u64 {
        self.held.iter().map(|&number| Shard { number, count: self.count }.share_of(cases)).sum()
    }

    pub fn is_whole(&self) -> bool {
        self.held.len() == self.count as usize
    }
}

impl fmt::Display for Shards {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> =
            self.held.iter().map(|number| format!("{number}/{}", self.count)).collect();
        f.write_str(&parts.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_count_from_one_and_share_out_every_case() {
        for bad in ["0/3", "4/3", "1/0", "1", "a/b", "1/2/3"] {
            assert!(bad.parse::<Shard>().is_err(), "{bad}");
        }
        let shares = ["1/3", "2/3", "3/3"].map(|text| text.parse::<Shard>().unwrap().share_of(7));
        assert_eq!(shares, [3, 2, 2]);
    }
}
