//! Sorting the folders given to `report` into the shards of one campaign and earlier nights.

use super::{
    digest::Digest,
    summary::{self, Night},
};
use crate::run_folder::StoredRun;
use anyhow::bail;
use assay_oracle::host::files;
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

pub struct Gathered {
    /// The runs to merge, in the order of their shards, with no shard twice.
    pub shards: Vec<StoredRun>,
    /// The other campaigns.
    pub history: Vec<Night>,
    /// What leaves the report short of a whole campaign.
    pub problems: Vec<String>,
    /// What does not.
    pub notes: Vec<String>,
}

/// Runs with the same cases and targets. It is never empty.
struct Campaign {
    runs: Vec<StoredRun>,
    repeats: Vec<String>,
}

pub fn gather(folders: &[PathBuf]) -> anyhow::Result<Gathered> {
    let (mut runs, mut history, mut problems) = (Vec::new(), Vec::new(), Vec::new());
    for folder in folders {
        match open(folder) {
            Ok(Given::Run(run)) => runs.push(*run),
            Ok(Given::Summary(night)) => history.push(*night),
            Err(error) => problems.push(format!("{error:#}")),
        }
    }
    let mut campaigns = group(runs)?;
    let Some(subject) = choose(&campaigns) else {
        problems.push("none of the folders holds a run to report".to_owned());
        bail!(problems.join("; "));
    };
    let mut subject = campaigns.remove(subject);
    let mut notes = std::mem::take(&mut subject.repeats);
    for other in campaigns {
        let difference =
            subject.difference(&other.runs[0]).unwrap_or("it is an earlier run".into());
        let is_stray = !other.is_whole() && other.runs.iter().all(is_single_shard);
        for run in &other.runs {
            let line = format!("{} is from another campaign ({difference})", run.path.display());
            if is_stray {
                problems.push(format!("{line}, so its shard {} is left out", run.manifest.shards));
            } else {
                notes.push(format!("{line}, and shows only in the trend"));
            }
        }
        if !is_stray {
            history.push(other.night()?);
        }
    }
    problems.extend(subject.gaps()?);
    subject.runs.sort_by_key(|run| run.manifest.shards.held.first().copied());
    Ok(Gathered { shards: subject.runs, history, problems, notes })
}

enum Given {
    Run(Box<StoredRun>),
    Summary(Box<Night>),
}

fn open(folder: &Path) -> anyhow::Result<Given> {
    let summary = folder.join(summary::FILE);
    if !StoredRun::is_at(folder) && summary.exists() {
        files::read_json(&summary).map(|night| Given::Summary(Box::new(night)))
    } else {
        Ok(Given::Run(Box::new(StoredRun::open(folder)?)))
    }
}

fn is_single_shard(run: &StoredRun) -> bool {
    !run.manifest.is_merged && !run.manifest.shards.is_whole()
}

/// The newest campaign comes first.
fn group(mut runs: Vec<StoredRun>) -> anyhow::Result<Vec<Campaign>> {
    runs.sort_by(|a, b| b.manifest.started.cmp(&a.manifest.started));
    let mut campaigns: Vec<Campaign> = Vec::new();
    for run in runs {
        match campaigns.iter_mut().find(|campaign| campaign.claims(&run)) {
            Some(campaign) => campaign.add(run)?,
            None => campaigns.push(Campaign { runs: vec![run], repeats: Vec::new() }),
        }
    }
    Ok(campaigns)
}

/// The newest campaign, unless that is only a stray shard among more of another.
fn choose(campaigns: &[Campaign]) -> Option<usize> {
    if campaigns.first()?.is_whole() {
        return Some(0);
    }
    (0..campaigns.len()).rev().max_by_key(|&index| campaigns[index].runs.len())
}

impl Campaign {
    fn difference(&self, run: &StoredRun) -> Option<String> {
        let (ours, theirs) = (&self.runs[0].manifest, &run.manifest);
        let mut targets = ours.targets.iter().zip(&theirs.targets);
        ours.difference(theirs).or_else(|| {
            let differ = targets.any(|(ours, theirs)| ours.cases != theirs.cases);
            differ.then(|| "the number of cases differs".to_owned())
        })
    }

    /// Two whole runs with one seed are two nights, unless one is a copy of the other.
    fn claims(&self, run: &StoredRun) -> bool {
        let first = &self.runs[0];
        let is_copy = run.manifest.started == first.manifest.started;
        let are_shards = is_single_shard(run) && is_single_shard(first);
        self.difference(run).is_none() && (are_shards || is_copy)
    }

    /// Of two runs of one shard the newer is kept, unless only the older one finished.
    fn add(&mut self, mut run: StoredRun) -> anyhow::Result<()> {
        let held = &run.manifest.shards.held;
        let twin = self.runs.iter_mut().find(|ours| !ours.manifest.shards.held.is_disjoint(held));
        let Some(twin) = twin else {
            self.runs.push(run);
            return Ok(());
        };
        if run.totals()?.finished && !twin.totals()?.finished {
            std::mem::swap(twin, &mut run);
        }
        self.repeats.push(format!(
            "shard {} is repeated: {} is used, and {} is left out",
            run.manifest.shards,
            twin.path.display(),
            run.path.display()
        ));
        Ok(())
    }

    fn missing(&self) -> Vec<u32> {
        let held: BTreeSet<_> =
            self.runs.iter().flat_map(|run| &run.manifest.shards.held).collect();
        (1..=self.runs[0].manifest.shards.count).filter(|number| !held.contains(number)).collect()
    }

    fn is_whole(&self) -> bool {
        self.missing().is_empty()
    }

    fn gaps(&self) -> anyhow::Result<Vec<String>> {
        const NAMED: usize = 50;
        let count = self.runs[0].manifest.shards.count;
        let missing = self.missing();
        let named = missing.iter().take(NAMED);
        let mut gaps: Vec<_> =
            named.map(|number| format!("shard {number}/{count} is missing")).collect();
        if missing.len() > NAMED {
            gaps.push(format!("{} more shards are missing", missing.len() - NAMED));
        }
        for run in self.runs.iter().filter(|run| is_single_shard(run)) {
            if !run.totals()?.finished {
                let (shard, path) = (&run.manifest.shards, run.path.display());
                gaps.push(format!("shard {shard} in {path} did not finish: go on with --resume"));
            }
        }
        Ok(gaps)
    }

    fn night(&self) -> anyhow::Result<Night> {
        let night_of = |run: &StoredRun| match run.path.join(summary::FILE) {
            summary if summary.exists() => files::read_json(&summary),
            _ => Ok(Night::of(&Digest::of(run)?)),
        };
        let mut night = night_of(&self.runs[0])?;
        for run in &self.runs[1..] {
            night.merge(night_of(run)?);
        }
        Ok(night)
    }
}
