//! Baselines: the failures that a team knows of, as `name,Status` lines, with their repros beside them.

mod rate;
mod row_filter;
mod sheet;
mod snapshot;
mod status;

pub use rate::Rate;
pub use row_filter::RowFilter;
pub use sheet::url_in;
pub use snapshot::{Cases, Rates, Snapshot, Subject};
pub use status::{Status, encode, row_name};

use anyhow::{Context, ensure};
use assay_oracle::{
    host::{files, stored::Stored},
    verdict::Verdict,
};
use assay_triage::recognise::BugPatterns;
use serde::{Deserialize, Serialize};
use sheet::Sheet;
use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

/// Starts the name of a repro whose bug was fixed.
pub const FIXED: &str = "fixed/";

#[derive(Clone, Debug)]
pub struct Baseline {
    path: PathBuf,
    sheet: Sheet,
}

/// What a baseline expects of one target.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Expected {
    #[serde(default, with = "assay_targets::secrets::optional_path")]
    pub file: Option<PathBuf>,
    /// By finding id or case name, as [`encode`] spells it.
    pub failures: BTreeMap<String, Status>,
    /// Where a tracker has each entry that names such a page.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub urls: BTreeMap<String, String>,
    /// The repros that must pass, each as `fixed/ID`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub fixed: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Snapshot>,
}

/// What is kept beside a repro, so that a report can describe a finding that no longer shows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReproNote {
    pub format: u32,
    pub verdict: Option<Verdict>,
    pub summary: String,
    pub family: String,
    pub listing: String,
    /// In how many of `tried` runs the repro failed when it was found.
    pub failed: u32,
    pub tried: u32,
    /// How it failed, and how it was recognised.
    #[serde(default, skip_serializing_if = "BugPatterns::is_empty")]
    pub patterns: BugPatterns,
    /// What its entry had, once it has been fixed and has no entry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

impl Stored for ReproNote {
    const FORMAT: u32 = 1;
}

/// The files of one entry in `FILE.cases/`, whether or not they exist.
pub struct Repro {
    pub case: PathBuf,
    note: PathBuf,
}

impl Baseline {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let bytes = files::read(path).context(
            "the baseline is missing or unreadable (--update-baseline starts a new one)",
        )?;
        Self::parse(path, &bytes)
    }

    pub fn load_or_start(path: &Path) -> anyhow::Result<Self> {
        ensure!(
            path.is_file() || !path.exists(),
            "{} cannot be updated: give --baseline a plain file",
            path.display()
        );
        if path.exists() { Self::load(path) } else { Self::parse(path, b"") }
    }

    fn parse(path: &Path, bytes: &[u8]) -> anyhow::Result<Self> {
        Ok(Self { path: path.to_owned(), sheet: Sheet::parse(path, bytes)? })
    }

    pub fn expected_of(&self, label: &str) -> Expected {
        let prefix = row_name(label, "");
        let mut expected =
            Expected { file: std::path::absolute(&self.path).ok(), ..Expected::default() };
        for entry in &self.sheet.entries {
            let Some(id) = entry.name.strip_prefix(&prefix) else { continue };
            if entry.status.expects_failure() {
                expected.failures.insert(id.to_owned(), entry.status);
            }
            expected.urls.extend(entry.url.clone().map(|url| (id.to_owned(), url)));
        }
        expected
    }

    /// Rewrites the file. A name mapped to a status is set or added; one mapped to `None` is dropped.
    pub fn rewrite(&self, changes: BTreeMap<String, Option<Status>>) -> anyhow::Result<()> {
        let bytes = self.sheet.changed(&changes)?;
        if self.path.exists() && bytes == self.sheet.changed(&BTreeMap::new())? {
            return Ok(());
        }
        files::create_folder(self.path.parent().unwrap_or(Path::new("")))?;
        files::write_synced(&self.path, bytes)
    }
}

impl Expected {
    pub fn status(&self, name: &str) -> Option<Status> {
        self.failures.get(&encode(name)).copied()
    }
}

impl Repro {
    /// `None` for a name that no finding has, such as that of a file in a folder.
    pub fn of(baseline: &Path, label: &str, id: &str) -> Option<Self> {
        let folder = Self::folder(baseline, label, id.starts_with(FIXED));
        let id = id.strip_prefix(FIXED).unwrap_or(id);
        if id.contains('/') {
            return None;
        }
        Some(Self {
            case: folder.join(format!("{id}.case")),
            note: folder.join(format!("{id}.json")),
        })
    }

    fn folder(baseline: &Path, label: &str, is_fixed: bool) -> PathBuf {
        let name = encode(label) + if is_fixed { ".fixed" } else { "" };
        baseline.with_added_extension("cases").join(name)
    }

    /// The names of a target's fixed repros.
    pub fn fixed(baseline: &Path, label: &str) -> anyhow::Result<BTreeSet<String>> {
        let folder = Self::folder(baseline, label, true);
        let unreadable = || format!("cannot list {}", folder.display());
        let entries = folder.exists().then(|| fs::read_dir(&folder)).transpose();
        let mut names = BTreeSet::new();
        for entry in entries.with_context(unreadable)?.into_iter().flatten() {
            let file = entry.with_context(unreadable)?.file_name().display().to_string();
            let id = file.strip_suffix(".case").filter(|id| !id.starts_with('.'));
            names.extend(id.map(|id| format!("{FIXED}{id}")));
        }
        Ok(names)
    }

    /// The copy is whole before this one goes.
    pub fn move_to(&self, other: &Self, url: Option<&String>) -> anyhow::Result<()> {
        let note = self.note()?.unwrap_or_default();
        let (format, url) = (ReproNote::FORMAT, url.cloned().or(note.url.clone()));
        other.save(&self.case, &ReproNote { format, url, ..note })?;
        for variant in self.variants()? {
            let mut place = Self { case: other.variants_folder(), note: other.variants_folder() };
            place.case.extend(variant.case.file_name());
            place.note.extend(variant.note.file_name());
            variant.move_to(&place, None)?;
        }
        self.remove()
    }

    fn variants_folder(&self) -> PathBuf {
        self.case.with_extension("variants")
    }

    /// That of a finding with the same cause.
    pub fn variant(&self, id: &str) -> Self {
        let file = |extension| self.variants_folder().join(format!("{}.{extension}", encode(id)));
        Self { case: file("case"), note: file("json") }
    }

    /// Those that are kept, in order.
    pub fn variants(&self) -> anyhow::Result<Vec<Self>> {
        let folder = self.variants_folder();
        let context = || format!("cannot list {}", folder.display());
        let mut all = Vec::new();
        if folder.exists() {
            for entry in fs::read_dir(&folder).with_context(context)? {
                let case = entry.with_context(context)?.path();
                if case.extension().is_some_and(|extension| extension == "case") {
                    all.push(Self { note: case.with_extension("json"), case });
                }
            }
        }
        all.sort_by(|a, b| a.case.cmp(&b.case));
        Ok(all)
    }

    /// A repro that someone added by hand has none.
    pub fn note(&self) -> anyhow::Result<Option<ReproNote>> {
        let note = self.note.exists().then(|| files::read_json(&self.note)).transpose();
        note.context("restore this part of the baseline, or delete it and use --update-baseline")
    }

    pub fn save(&self, case: &Path, note: &ReproNote) -> anyhow::Result<()> {
        files::create_folder(self.case.parent().unwrap_or(Path::new("")))?;
        files::write_synced(&self.case, files::read(case)?)?;
        files::write_synced(&self.note, serde_json::to_string_pretty(note)? + "\n")
    }

    pub fn remove(&self) -> anyhow::Result<()> {
        let variants = self.variants_folder();
        if variants.exists() {
            fs::remove_dir_all(&variants)
                .with_context(|| format!("cannot remove {}", variants.display()))?;
        }
        for path in [&self.case, &self.note].into_iter().filter(|path| path.exists()) {
            fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        Ok(())
    }
}

impl ReproNote {
    /// How many passes in a row show that the fault is gone. A fault that still shows at its old
    /// rate gets through them less than once in 1,000 times. `None` if no affordable number does.
    pub fn passes_needed(&self) -> Option<u32> {
        const EXPECTED_FAILURES: u32 = 7;
        match self.failed {
            failed if failed >= self.tried => Some(1),
            0 => None,
            failed => Some(self.tried.saturating_mul(EXPECTED_FAILURES).div_ceil(failed)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_expected_to_fail_only_its_own_failing_entries() {
        let text = b"gpu/a,Fail\ngpu/b,Crash\ngpu/c,Pass\ngpu-2/d,Fail";
        let failures = Baseline::parse(Path::new("x"), text).unwrap().expected_of("gpu").failures;
        assert_eq!(failures, [("a".into(), Status::Fail), ("b".into(), Status::Crash)].into());
    }

    #[test]
    fn a_rare_failure_needs_many_passes_to_count_as_fixed() {
        let needed =
            |failed, tried| ReproNote { failed, tried, ..Default::default() }.passes_needed();
        assert_eq!([needed(5, 5), needed(1, 20), needed(0, 20)], [Some(1), Some(140), None]);
    }
}
