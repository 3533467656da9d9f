//! The folder of a run: its lock, and the state from which it is reported and resumed.

mod expectations;
mod folds;
mod journal;
mod leftovers;
mod manifest;
mod merge;
mod salvage;
mod task_set;
mod totals;

pub use folds::Folds;
pub use journal::{Event, Journal, Past, Remark, Row, Task, Work};
pub use leftovers::{Leftovers, clean_runs};
pub use manifest::{Command, LastGoodRecord, Manifest, Origin, Shard, Shards, TargetRecord};
pub use merge::{merge, merged_manifest};
pub use task_set::{IndexSet, TaskSet};
pub use totals::{Coverage, TargetTotals, Totals};

use anyhow::{Context, bail, ensure};
use assay_oracle::host::{files, stored::Stored};
use std::{
    fs::{self, File, TryLockError},
    io::ErrorKind,
    path::{Path, PathBuf},
    time::SystemTime,
};

const STATE: &str = "state";
const MANIFEST: &str = "state/run.json";
const JOURNAL: &str = "state/journal.jsonl";
const TOTALS: &str = "state/totals.json";
const FOLDS: &str = "state/folds.json";
const HALTED: &str = "state/halted";
pub const FINDINGS: &str = "findings";
/// Cases that are kept outside any finding.
pub const CASES: &str = "cases";

/// A run to read. It may still be going on.
#[derive(Clone, Debug)]
pub struct StoredRun {
    pub path: PathBuf,
    pub manifest: Manifest,
}

/// A run to write. Nothing else can write it while this lives, and the lock ends with the process.
pub struct RunFolder {
    pub run: StoredRun,
    pub journal: Journal,
    pub is_resumed: bool,
}

impl StoredRun {
    pub fn is_at(path: &Path) -> bool {
        path.join(MANIFEST).exists()
    }

    pub fn open(path: &Path) -> anyhow::Result<Self> {
        ensure!(Self::is_at(path), "{} holds no run: give a folder made by --out", path.display());
        let mut manifest = Self::stored_manifest(path)?;
        if let Some(leftovers) = Leftovers::of(&manifest, None) {
            leftovers.clean_manifest(&mut manifest);
        }
        Ok(Self { path: path.to_owned(), manifest })
    }

    /// With whatever secrets it holds.
    pub fn stored_manifest(path: &Path) -> anyhow::Result<Manifest> {
        files::read_json(&path.join(MANIFEST))
    }

    pub fn is_manifest(path_in_run: &Path) -> bool {
        path_in_run == MANIFEST
    }

    pub fn events(&self, visit: impl FnMut(Event) -> anyhow::Result<()>) -> anyhow::Result<()> {
        journal::read(&self.path.join(JOURNAL), self.manifest.targets.len(), visit).map(drop)
    }

    pub fn rows(&self, mut visit: impl FnMut(Row) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let folds = self.folds()?;
        self.events(|event| {
            let Event::Done(mut row) = event else { return Ok(()) };
            folds.apply(&mut row);
            visit(*row)
        })
    }

    pub fn folds(&self) -> anyhow::Result<Folds> {
        let path = self.path.join(FOLDS);
        if path.exists() { files::read_json(&path) } else { Ok(Folds::none()) }
    }

    pub fn save_folds(&self, folds: &Folds) -> anyhow::Result<()> {
        files::write_json(&self.path.join(FOLDS), folds)
    }
}

impl RunFolder {
    /// Starts a run in a new or empty folder or, if `resume` allows it, goes on with the one there.
    pub fn open(path: &Path, mut manifest: Manifest, resume: bool) -> anyhow::Result<Self> {
        let shown = path.display();
        ensure!(
            StoredRun::is_at(path) || is_unused(path)?,
            "{shown} is not empty and holds no run: give --out a new or empty folder"
        );
        let mut file = lock(path)?;
        let is_resumed = StoredRun::is_at(path);
        if is_resumed {
            ensure!(
                resume,
                "{shown} already holds a run: give --out a new folder, or go on with --resume"
            );
            let mut earlier = StoredRun::stored_manifest(path)?;
            let leftovers = Leftovers::of(&earlier, Some(&manifest));
            leftovers.iter().for_each(|leftovers| leftovers.clean_manifest(&mut earlier));
            if let Some(difference) = resume_obstacle(&earlier, &manifest) {
                bail!(
                    "cannot resume {shown}: {difference}. Repeat its flags, or give --out a new folder"
                );
            }
            manifest.started = earlier.started;
            remove_drafts(path);
            if let Some(leftovers) = leftovers {
                leftovers.clean_folder(path, path)?;
                // The journal is a new file now.
                file = lock(path)?;
            }
        }
        let journal = Journal::continuing(&path.join(JOURNAL), file, manifest.targets.len())?;
        files::write_json(&path.join(MANIFEST), &manifest)?;
        let run = StoredRun { path: path.to_owned(), manifest };
        run.mend_findings()?;
        Ok(Self { run, journal, is_resumed })
    }

    /// A run that stops for a full disk cannot write down that its cases were not to blame. An empty
    /// file takes no room, and says so.
    pub fn mark_halted(&self, is_halted: bool) {
        let mark = self.run.path.join(HALTED);
        let _ = if is_halted { fs::write(mark, "") } else { fs::remove_file(mark) };
    }

    pub fn is_marked_halted(&self) -> bool {
        self.run.path.join(HALTED).exists()
    }

    pub fn save_totals(&self, totals: &Totals) -> anyhow::Result<()> {
        let totals =
            Totals { format: Totals::FORMAT, rows: Some(self.journal.rows()), ..totals.clone() };
        self.journal.sync()?;
        files::write(&self.run.path.join(TOTALS), serde_json::to_vec(&totals)?)
    }
}

fn resume_obstacle(earlier: &Manifest, now: &Manifest) -> Option<String> {
    let mut targets = earlier.targets.iter().zip(&now.targets);
    earlier.difference(now).or_else(|| {
        if earlier.is_merged {
            return Some("it is a merged report".to_owned());
        }
        if earlier.shards != now.shards {
            return Some(format!("the shard is {}, not {}", now.shards, earlier.shards));
        }
        let (earlier, _) = targets.find(|(earlier, now)| {
            earlier.cases.zip(now.cases).is_some_and(|(earlier, now)| now < earlier)
        })?;
        Some(format!("it has {} cases, and can only grow", earlier.cases?))
    })
}

/// Whether the folder is absent, or holds no more than a run that died before it had begun.
fn is_unused(path: &Path) -> anyhow::Result<bool> {
    let names = |path: &Path| match fs::read_dir(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>(),
    };
    let unusable = || format!("cannot use {} as a folder", path.display());
    Ok(names(path).with_context(unusable)?.iter().all(|entry| entry.ends_with(STATE))
        && (names(&path.join(STATE)).with_context(unusable)?.iter())
            .all(|entry| entry.ends_with(JOURNAL) || is_draft(entry)))
}

/// Opens the journal, which is also the folder's lock.
fn lock(path: &Path) -> anyhow::Result<File> {
    files::create_folder(&path.join(STATE))?;
    let journal = path.join(JOURNAL);
    let file = (File::options().append(true).create(true).open(&journal))
        .with_context(|| format!("cannot write {}", journal.display()))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            bail!(
                "{} is in use by another run: wait for it, or give --out a new folder",
                path.display()
            )
        }
        Err(TryLockError::Error(error)) => {
            Err(error).with_context(|| format!("cannot lock {}", journal.display()))
        }
    }
}

fn is_draft(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(files::DRAFT_PREFIX))
}

/// Tidies up after a death. A draft that stays does no harm.
fn remove_drafts(path: &Path) {
    let entries = walkdir::WalkDir::new(path).into_iter().flatten();
    for entry in entries.filter(|entry| is_draft(entry.path())) {
        let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
    }
}

/// Makes a new folder under `runs/`, named after the command and the time.
pub fn fresh_path(command: impl std::fmt::Display) -> anyhow::Result<PathBuf> {
    let runs = Path::new("runs");
    files::create_folder(runs).context("name another place with --out")?;
    let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let stem = format!("{command}-{}", time.replace([':', '-', 'Z'], "").replace('T', "-"));
    let mut path = runs.join(&stem);
    for number in 2.. {
        match fs::create_dir(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                path = runs.join(format!("{stem}-{number}"));
            }
            result => {
                result.with_context(|| format!("cannot create the folder {}", path.display()))?;
                break;
            }
        }
    }
    Ok(path)
}
