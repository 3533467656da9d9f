//! Baselines: the failures that a team knows of, as `name,Status` lines, with their repros beside them.

mod patterns;
mod status;

pub use patterns::Patterns;
pub use status::{Status, encode, row_name};

use crate::{files, verdict::Verdict};
use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

#[derive(Clone, Debug)]
pub struct Baseline {
    path: PathBuf,
    /// The whole file, so that a rewrite keeps the team's comments and order.
    lines: Vec<Line>,
}

#[derive(Clone, Debug)]
struct Line {
    text: String,
    entry: Option<Entry>,
}

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    name: String,
    status: Status,
}

/// What a baseline expects of one target.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Expected {
    pub file: Option<PathBuf>,
    /// By finding id or case name, as [`encode`] spells it.
    pub failures: BTreeMap<String, Status>,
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
    /// The [`crate::finding::Patterns`] by which it was recognised. They only save work and keep ids
    /// steady, so those of another version of spirv-assay may fail to read.
    #[serde(default, skip_serializing_if = "serde_json::Value::is_null")]
    pub patterns: serde_json::Value,
}

/// The files of one entry in `FILE.cases/`, whether or not they exist.
pub struct Repro {
    pub case: PathBuf,
    note: PathBuf,
}

impl Baseline {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let text = files::read_text(path).context(
            "the baseline is missing or unreadable (--update-baseline starts a new one)",
        )?;
        Self::parse(path, &text)
    }

    pub fn load_or_start(path: &Path) -> anyhow::Result<Self> {
        if path.exists() { Self::load(path) } else { Self::parse(path, "") }
    }

    fn parse(path: &Path, text: &str) -> anyhow::Result<Self> {
        let mut lines = Vec::new();
        let mut statuses = BTreeMap::new();
        for (number, text) in (1..).zip(text.lines()) {
            let place = || format!("{}:{number}", path.display());
            let entry = Entry::parse(text).with_context(place)?;
            if let Some(Entry { name, status }) = &entry
                && let Some(earlier) = statuses.insert(name.clone(), *status)
                && earlier != *status
            {
                bail!("{}: {name} is listed as both {earlier} and {status}; keep one", place());
            }
            lines.push(Line { text: text.to_owned(), entry });
        }
        Ok(Self { path: path.to_owned(), lines })
    }

    pub fn expected_of(&self, label: &str) -> Expected {
        let prefix = row_name(label, "");
        let failures = (self.lines.iter().filter_map(|line| line.entry.as_ref()))
            .filter(|entry| entry.status.expects_failure())
            .filter_map(|entry| Some((entry.name.strip_prefix(&prefix)?.to_owned(), entry.status)))
            .collect();
        Expected { file: std::path::absolute(&self.path).ok(), failures }
    }

    /// Rewrites the file. A name mapped to a status is set or added; one mapped to `None` is dropped.
    pub fn rewrite(&self, mut changes: BTreeMap<String, Option<Status>>) -> anyhow::Result<()> {
        let mut text = String::new();
        let mut kept = Vec::new();
        for line in &self.lines {
            match line.entry.as_ref().filter(|entry| changes.contains_key(&entry.name)) {
                None => text += &format!("{}\n", line.text),
                Some(Entry { name, .. }) => {
                    if let Some(status) = changes[name] {
                        text += &format!("{name},{status}\n");
                        kept.push(name);
                    }
                }
            }
        }
        for name in kept {
            changes.remove(name);
        }
        for (name, status) in changes {
            text.extend(status.map(|status| format!("{name},{status}\n")));
        }
        files::create_folder(self.path.parent().unwrap_or(Path::new("")))?;
        files::write(&self.path, text)
    }
}

impl Entry {
    fn parse(line: &str) -> anyhow::Result<Option<Self>> {
        let mut fields = line.split(',').map(|field| field.trim().trim_matches('"'));
        let name = fields.next().unwrap_or_default();
        let status = fields.next().unwrap_or_default();
        let status = status.split('#').next().unwrap_or_default().trim_end();
        let is_blank = name.is_empty() && status.is_empty();
        if is_blank || name.starts_with('#') || status.eq_ignore_ascii_case("status") {
            return Ok(None);
        }
        if name.is_empty() || status.is_empty() {
            bail!(
                "expected `name,Status` with a comma between them, such as `vulkan/some-id,Fail`"
            );
        }
        Ok(Some(Self { name: name.to_owned(), status: status.parse()? }))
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
        if id.contains('/') {
            return None;
        }
        let folder = baseline.with_added_extension("cases").join(encode(label));
        Some(Self {
            case: folder.join(format!("{id}.case")),
            note: folder.join(format!("{id}.json")),
        })
    }

    /// A repro that someone added by hand has none.
    pub fn note(&self) -> anyhow::Result<Option<ReproNote>> {
        self.note.exists().then(|| files::read_json(&self.note)).transpose()
    }

    pub fn save(&self, case: &Path, note: &ReproNote) -> anyhow::Result<()> {
        files::copy(case, &self.case)?;
        files::write_json(&self.note, note)
    }

    pub fn remove(&self) -> anyhow::Result<()> {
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

    fn parse(text: &str) -> anyhow::Result<Baseline> {
        Baseline::parse(Path::new("fails.txt"), text)
    }

    #[test]
    fn reads_what_people_and_spreadsheets_write() {
        let text = "name,Status\r\n# a, b\r\n\r\n,\r\n \"gpu/a\" ,\tfail # why\r\ngpu/b,Crash,0.5\ngpu/c,Pass\ngpu-2/d,Fail";
        let failures = parse(text).unwrap().expected_of("gpu").failures;
        assert_eq!(failures, [("a".into(), Status::Fail), ("b".into(), Status::Crash)].into());
    }

    #[test]
    fn a_bad_line_is_named() {
        for (text, cause) in [
            ("\ngpu/a;Fail", "name,Status"),
            ("\ngpu/a,Broken", "not a status"),
            ("gpu/a,Fail\ngpu/a,Crash", "both"),
        ] {
            let error = format!("{:#}", parse(text).unwrap_err());
            assert!(error.contains("fails.txt:2") && error.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_rewrite_keeps_comments_and_other_entries() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("fails.txt");
        let baseline = Baseline::parse(&path, "# bug 12\nb/x,Fail\nb/y,Fail\nc/z,Fail\n").unwrap();
        let changes = [("b/x", Some(Status::Crash)), ("b/y", None), ("a/w", Some(Status::Fail))];
        baseline.rewrite(changes.map(|(name, status)| (name.into(), status)).into()).unwrap();
        assert_eq!(fs::read_to_string(path).unwrap(), "# bug 12\nb/x,Crash\nc/z,Fail\na/w,Fail\n");
    }

    #[test]
    fn a_rare_failure_needs_many_passes_to_count_as_fixed() {
        let needed =
            |failed, tried| ReproNote { failed, tried, ..Default::default() }.passes_needed();
        assert_eq!([needed(5, 5), needed(1, 20), needed(0, 20)], [Some(1), Some(140), None]);
    }
}
