//! The findings of a run, shared by all its threads.

use super::{Finding, load_patterns, save_patterns};
use anyhow::Context;
use assay_oracle::{
    case::Case, host::files, judge::JudgeOptions, stack::Stack, target::TargetInfo,
    verdict::Judgement,
};
use assay_targets::TargetFactory;
use assay_triage::recognise::{Audits, BugPatterns, Signs, Suspect, TracedCase};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Without reduction a failure's key is its id.
    pub reduce: bool,
    pub fuel: u64,
    pub max_findings: Option<usize>,
}

pub struct Registry {
    folder: PathBuf,
    pub(super) targets: Vec<TargetFactory>,
    pub(super) options: Options,
    /// By label.
    audits: Mutex<BTreeMap<String, Audits>>,
    /// By label and id.
    entries: Mutex<BTreeMap<(String, String), Entry>>,
}

struct Entry {
    folder: String,
    patterns: BugPatterns,
    /// Those of its repros in this run.
    stacks: BTreeSet<Stack>,
    /// Whether its folder is whole.
    is_written: bool,
}

impl Entry {
    /// Whether the message or the stack shows that the suspect is this finding, whatever its code.
    fn has_symptom_of(&self, suspect: &Suspect) -> bool {
        self.patterns.has_message_of(suspect)
            || suspect.stack.as_ref().is_some_and(|stack| self.stacks.contains(stack))
    }
}

impl Registry {
    /// Takes up the findings that `folder` holds already. `targets` are those on which repros are tried.
    pub fn open(
        folder: &Path,
        targets: &[TargetFactory],
        options: Options,
    ) -> anyhow::Result<Self> {
        let mut entries = BTreeMap::new();
        for own in Finding::folders(folder)? {
            let (finding, patterns) = (Finding::load(&own)?, load_patterns(&own)?);
            let stacks = BTreeSet::new();
            let entry = Entry { folder: finding.folder, patterns, stacks, is_written: true };
            entries.insert((finding.target.label, finding.id), entry);
        }
        Ok(Self {
            folder: folder.to_owned(),
            targets: targets.to_vec(),
            options,
            audits: Mutex::default(),
            entries: Mutex::new(entries),
        })
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<(String, String), Entry>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn is_full(&self) -> bool {
        self.options.max_findings.is_some_and(|most| self.entries().len() >= most)
    }

    pub(super) fn has(&self, label: &str, id: &str) -> bool {
        self.entries().contains_key(&(label.to_owned(), id.to_owned()))
    }

    pub(super) fn has_stack_of(&self, label: &str, suspect: &Suspect) -> bool {
        let has_it =
            |entry: &Entry| suspect.stack.as_ref().is_some_and(|own| entry.stacks.contains(own));
        self.entries().iter().any(|((owner, _), entry)| owner == label && has_it(entry))
    }

    pub(super) fn with_audits<T>(&self, label: &str, work: impl FnOnce(&mut Audits) -> T) -> T {
        let mut audits = self.audits.lock().unwrap_or_else(PoisonError::into_inner);
        work(audits.entry(label.to_owned()).or_default())
    }

    pub fn knows_a_hang(&self, label: &str) -> bool {
        self.entries()
            .iter()
            .any(|((owner, _), entry)| owner == label && entry.patterns.is_of_hang())
    }

    /// Whether known findings explain every failure of a case.
    pub fn explains(&self, case: &Case, judgement: &Judgement, target: &TargetInfo) -> bool {
        let Some(features) = target.features(case.environment) else { return false };
        let options = JudgeOptions { fuel: self.options.fuel };
        let suspects = TracedCase::new(case, judgement, [0; 3], features, &options).suspects();
        suspects.iter().all(|suspect| self.recognise(&target.label, suspect).is_some())
    }

    /// Adds to a finding's patterns those that an earlier run learned of it.
    pub(super) fn teach(&self, label: &str, id: &str, patterns: BugPatterns) -> anyhow::Result<()> {
        if let Some(entry) = self.entries().get_mut(&(label.to_owned(), id.to_owned())) {
            entry.patterns.absorb(patterns);
            if entry.is_written {
                save_patterns(&self.folder.join(&entry.folder), &entry.patterns)?;
            }
        }
        Ok(())
    }

    /// The id of a known finding that explains the suspect, with the signs that it goes by.
    pub(super) fn recognise(&self, label: &str, suspect: &Suspect) -> Option<(String, Signs)> {
        let entries = self.entries();
        let mut own = entries
            .iter()
            .filter(|((owner, _), _)| owner == label)
            .map(|((_, id), entry)| (id, entry));
        if !self.options.reduce {
            return own
                .find(|(id, _)| **id == suspect.name.id)
                .map(|(id, _)| (id.clone(), Signs::new()));
        }
        let matches = own.clone().filter_map(|(id, entry)| {
            Some((id.clone(), entry.patterns.best_match(suspect)?.signs.clone()))
        });
        let by_symptom = || {
            own.find(|(_, entry)| entry.has_symptom_of(suspect))
                .map(|(id, _)| (id.clone(), Signs::new()))
        };
        matches.max_by_key(|(_, signs)| signs.len()).or_else(by_symptom)
    }

    /// Files a repro under its id. `Ok(false)` if it is new and there is no room for it.
    pub(super) fn file(
        &self,
        label: &str,
        first: &Suspect,
        repro: &Suspect,
        write: impl FnOnce(&Path, String) -> anyhow::Result<()>,
    ) -> anyhow::Result<bool> {
        let key = (label.to_owned(), repro.name.id.clone());
        let mut entries = self.entries();
        if let Some(entry) = entries.get_mut(&key) {
            entry.patterns.learn(first, repro);
            entry.stacks.extend(repro.stack.clone());
            if entry.is_written {
                save_patterns(&self.folder.join(&entry.folder), &entry.patterns)?;
            }
            return Ok(true);
        }
        if self.options.max_findings.is_some_and(|most| entries.len() >= most) {
            return Ok(false);
        }
        let folder = Finding::folder_name(&repro.name.id, label, |name| {
            entries.values().any(|entry| entry.folder == name)
        });
        let mut patterns = BugPatterns::default();
        patterns.learn(first, repro);
        let stacks = repro.stack.iter().cloned().collect();
        let entry = Entry { folder: folder.clone(), patterns, stacks, is_written: false };
        entries.insert(key.clone(), entry);
        drop(entries);
        // Triage takes a while, and other threads can meanwhile count the finding.
        let draft = self.folder.join(format!("{}{folder}", files::DRAFT_PREFIX));
        let written = files::create_folder(&draft).and_then(|()| write(&draft, folder.clone()));
        let mut entries = self.entries();
        let entry = entries.remove(&key).context("a finding went missing")?;
        written?;
        save_patterns(&draft, &entry.patterns)?;
        std::fs::rename(&draft, self.folder.join(&folder))
            .with_context(|| format!("cannot rename {}", draft.display()))?;
        entries.insert(key, Entry { is_written: true, ..entry });
        Ok(true)
    }
}
