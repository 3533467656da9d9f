//! Reading what a run wrote, for the tests of campaigns and reports.

use crate::support::{Finished, assay};
use serde_json::Value;
use std::{
    fs,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};
use tempfile::TempDir;

/// Wrong often enough that a few dozen `convert` cases show it.
pub const FAULTY: &str = "builtin:convert-sign-from-type";

/// A scratch folder in which commands are typed.
pub struct Desk(TempDir);

impl Desk {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    /// Splits the line as a shell would.
    #[track_caller]
    pub fn assay(&self, line: &str) -> Finished {
        assay(self.root(), shlex::split(line).unwrap())
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    #[track_caller]
    pub fn summary(&self, run: &str) -> Value {
        serde_json::from_str(&self.read(&format!("{run}/summary.json"))).unwrap()
    }

    /// `name,Status` of each case.
    #[track_caller]
    pub fn results(&self, run: &str) -> Vec<String> {
        let results = self.read(&format!("{run}/results.csv"));
        results.lines().map(|line| line.rsplit_once(',').unwrap().0.to_owned()).collect()
    }

    #[track_caller]
    pub fn assert_same_results(&self, run: &str, other: &str) {
        assert_eq!(self.results(run), self.results(other));
        let failures = |run| self.read(&format!("{run}/failures.csv"));
        assert_eq!(failures(run), failures(other));
        for key in ["cases", "findings", "verdicts", "outputs"] {
            assert_eq!(self.summary(run)[key], self.summary(other)[key], "{key}");
        }
    }

    /// Waits until a run has finished this many cases.
    pub fn await_rows(&self, run: &str, rows: usize) {
        let journal = self.path(&format!("{run}/state/journal.jsonl"));
        let done = || fs::read_to_string(&journal).unwrap_or_default().matches("{\"done\"").count();
        let mut looks = 0..60_000;
        while done() < rows {
            assert!(looks.next().is_some(), "{run} never got to {rows} rows");
            thread::sleep(Duration::from_millis(2));
        }
    }
}
