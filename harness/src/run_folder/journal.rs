//! The journal: one line of JSON for each thing that happens, appended as it happens.
//!
//! Every report is made from it, so a run that is killed loses only the cases in flight. A line
//! counts once its newline is written.
//!
//! A resumed run appends, so one journal can hold several formats. A line `{"format":N}` gives that
//! of the lines after it, and those before any such line have format 1.

use crate::baseline::{ReproNote, Status};
use anyhow::{Context, ensure};
use assay_oracle::{
    executed::Executed,
    host::stored::{Header, Stored},
    requirement::Requirement,
    verdict::{Outputs, Verdict},
};
use assay_triage::recognise::{Fingerprint, Imprint, Sighting};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeSet,
    fs::File,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    /// The case is about to reach its target.
    Begin(Task),
    /// It failed, and is about to be reduced.
    Examine(Task),
    /// The run was asked to stop, and put the case aside.
    Leave(Task),
    Done(Box<Row>),
}

impl Stored for Event {
    const FORMAT: u32 = 1;
}

/// One piece of work on one target.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Task {
    /// An index into the manifest's targets.
    pub target: usize,
    #[serde(flatten)]
    pub work: Work,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Work {
    /// The baseline's repro of the finding with this id.
    Replay(String),
    /// The case with this index.
    Case(u64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    pub task: Task,
    pub name: String,
    pub verdict: Verdict,
    pub seconds: f32,
    /// Seconds into the run at which it was done.
    pub at: f32,
    pub outputs: Outputs,
    #[serde(default, skip_serializing_if = "is_default")]
    pub float_outputs: Outputs,
    /// Only for a user's file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub executed: Executed,
    #[serde(default, skip_serializing_if = "is_default")]
    pub remark: Option<Remark>,
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(serialize_with = "assay_targets::secrets::serialize_concealed")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(serialize_with = "assay_targets::secrets::serialize_concealed")]
    pub notes: Vec<String>,
    /// For a user's file: the assumptions under which more of it would be checked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub would_check: Vec<assay_ir::Assumption>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub sightings: Vec<Sighting>,
    /// A tool turned the case down, and the verdict is that of a second run without the cause.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_retried: bool,
    /// Of a failure, if the last good build was asked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub past: Option<Past>,
    /// Of the case, if it is among those that a baseline's snapshot can hold.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fingerprint: Option<Fingerprint>,
    /// Its failures, if it has a fingerprint.
    #[serde(default, skip_serializing_if = "is_default")]
    pub imprints: Vec<Imprint>,
    /// The required features of which it checked something.
    #[serde(default, skip_serializing_if = "is_default")]
    pub meets: Vec<Requirement>,
    /// Where in the run's folder the case is, if it was kept outside a finding.
    #[serde(default, skip_serializing_if = "is_default")]
    pub saved: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repro_note: Option<ReproNote>,
    /// The source's own record of the case, such as the ranges that a sweep found wrong.
    #[serde(default, skip_serializing_if = "is_default")]
    pub detail: Option<serde_json::Value>,
}

/// What a verdict alone does not say of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Remark {
    /// A timeout or a failure of the machine that a second try did not repeat.
    Flake,
    /// The skip list names it.
    Skipped,
    /// A broken file, or a failure of ours or of the machine. The reason says which.
    Error,
    /// It failed, and time ran out before each of its failures had an id.
    Unfinished,
    /// It was slow and was put off, and the run ended before its turn came.
    PutOff,
    /// A baseline's repro that fails, but not with the symptom of its bug.
    OtherSymptom,
}

/// How much of a row's failures the last good build has too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Past {
    Shared,
    PartlyShared,
    NotShared,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Event {
    pub fn task(&self) -> &Task {
        match self {
            Self::Begin(task) | Self::Examine(task) | Self::Leave(task) => task,
            Self::Done(row) => &row.task,
        }
    }
}

impl Row {
    /// A row with nothing counted.
    pub fn new(task: Task, name: String, verdict: Verdict) -> Self {
        Self {
            task,
            name,
            verdict,
            seconds: 0.0,
            at: 0.0,
            outputs: Outputs::default(),
            float_outputs: Outputs::default(),
            executed: Executed::default(),
            remark: None,
            reason: None,
            notes: Vec::new(),
            would_check: Vec::new(),
            sightings: Vec::new(),
            is_retried: false,
            past: None,
            fingerprint: None,
            imprints: Vec::new(),
            meets: Vec::new(),
            saved: None,
            repro_note: None,
            detail: None,
        }
    }

    /// Whether it holds a failure against the compiler.
    pub fn is_failure(&self) -> bool {
        self.verdict.is_finding() && self.remark != Some(Remark::Flake)
    }

    /// Whether it fails a run that does not expect it to. An unmet script does, though it is no finding.
    pub fn is_red(&self) -> bool {
        let status = Status::from(self.verdict);
        status.expects_failure() && self.remark != Some(Remark::Flake)
    }

    /// The findings that it showed.
    pub fn ids(&self) -> BTreeSet<&str> {
        self.sightings.iter().map(|sighting| &*sighting.id).collect()
    }
}

pub struct Journal {
    path: PathBuf,
    file: File,
    /// The bytes that are whole lines. Holding it is the right to append.
    length: Mutex<u64>,
    rows: AtomicU64,
}

impl Journal {
    /// Takes over a file that is open for appending, and cuts off the half line that a death left.
    pub(super) fn continuing(path: &Path, file: File, targets: usize) -> anyhow::Result<Self> {
        let mut rows = 0;
        let length = read(path, targets, |event| {
            rows += u64::from(matches!(event, Event::Done(_)));
            Ok(())
        })?;
        file.set_len(length).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { path: path.to_owned(), file, length: Mutex::new(length), rows: rows.into() })
    }

    pub fn append(&self, event: &Event) -> anyhow::Result<()> {
        let mut line = serde_json::to_vec(event)?;
        line.push(b'\n');
        let mut length = self.length.lock().expect("nothing panics while appending");
        if let Err(error) = (&self.file).write_all(&line) {
            // A full disk takes part of a line. Should this fail too, readers ignore that part.
            let _ = self.file.set_len(*length);
            return Err(error).with_context(|| format!("cannot write {}", self.path.display()));
        }
        *length += line.len() as u64;
        self.rows.fetch_add(u64::from(matches!(event, Event::Done(_))), Relaxed);
        Ok(())
    }

    pub(super) fn rows(&self) -> u64 {
        self.rows.load(Relaxed)
    }

    /// Makes what was appended outlast a crash of the machine.
    pub fn sync(&self) -> anyhow::Result<()> {
        self.file.sync_data().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// Visits the events in order, and returns how many bytes they take.
pub(super) fn read(
    path: &Path,
    targets: usize,
    mut visit: impl FnMut(Event) -> anyhow::Result<()>,
) -> anyhow::Result<u64> {
    let unreadable = || format!("cannot read {}", path.display());
    let mut reader = BufReader::new(File::open(path).with_context(unreadable)?);
    let mut line = Vec::new();
    let mut length = 0;
    for number in 1_u64.. {
        line.clear();
        reader.read_until(b'\n', &mut line).with_context(unreadable)?;
        if line.last() != Some(&b'\n') {
            break;
        }
        let damaged =
            || format!("{}:{number} is damaged; delete the line to go on", path.display());
        match serde_json::from_slice::<Event>(&line) {
            Ok(event) => {
                ensure!(event.task().target < targets, damaged());
                visit(event)?;
            }
            Err(error) => {
                let header = serde_json::from_slice::<Header>(&line).or(Err(error));
                header.with_context(damaged)?.admit::<Event>(path.display())?;
            }
        }
        length += line.len() as u64;
    }
    Ok(length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_journal_cut_at_any_byte_goes_on_from_its_last_whole_line() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal");
        let open = || {
            let file = File::options().append(true).create(true).open(&path).unwrap();
            Journal::continuing(&path, file, 1).unwrap()
        };
        let begin = |index| Event::Begin(Task { target: 0, work: Work::Case(index) });
        let journal = open();
        (0..2).for_each(|index| journal.append(&begin(index)).unwrap());
        let whole = std::fs::read(&path).unwrap();
        for cut in 0..=whole.len() {
            std::fs::write(&path, &whole[..cut]).unwrap();
            open().append(&begin(9)).unwrap();
            let mut seen = Vec::new();
            read(&path, 1, |event| {
                seen.push(event.task().work.clone());
                Ok(())
            })
            .unwrap();
            let survivors = (cut / (whole.len() / 2)) as u64;
            assert_eq!(seen, (0..survivors).chain([9]).map(Work::Case).collect::<Vec<_>>());
        }
    }
}
