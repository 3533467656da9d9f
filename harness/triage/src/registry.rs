//! The findings of a run, shared by all its threads.

use crate::{
    Archive, Dossier,
    recognise::{Audits, BugPatterns, CrashSite, Signs, Suspect, TracedCase},
};
use anyhow::Context;
use assay_oracle::{
    case::Case,
    judge::JudgeOptions,
    stack::Stack,
    target::{Target, TargetInfo},
    verdict::Judgement,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Mutex, MutexGuard, PoisonError},
};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Without reduction a failure's key is its id.
    pub reduce: bool,
    pub fuel: u64,
    pub max_findings: Option<usize>,
}

pub struct Registry<A> {
    archive: A,
    pub(super) options: Options,
    pub(super) audits: Audits,
    /// By label and id.
    entries: Mutex<BTreeMap<(String, String), Entry>>,
}

/// A finding of an earlier sitting.
pub struct Archived {
    pub label: String,
    pub id: String,
    pub patterns: BugPatterns,
    pub site: Option<CrashSite>,
}

pub(super) enum Filed<F> {
    New(F),
    Known,
    /// It is new, and the run has as many findings as it was asked for.
    NoRoom,
    /// A crash at another site has its id.
    Taken(CrashSite),
}

#[derive(Default)]
struct Entry {
    patterns: BugPatterns,
    /// Those of its repros in this run.
    stacks: BTreeSet<Stack>,
    sites: BTreeSet<CrashSite>,
    /// Whether the archive shows it yet.
    is_published: bool,
}

impl Entry {
    fn learn(&mut self, first: &Suspect, repro: &Suspect) {
        self.patterns.learn(first, repro);
        self.stacks.extend(repro.stack.clone());
        self.sites.extend(repro.site());
    }

    /// The site of the suspect's crash, if that shows it to be another bug, however alike it looks.
    fn other_site_of(&self, suspect: &Suspect) -> Option<CrashSite> {
        let is_bound = !self.sites.is_empty() && self.patterns.are_of_one_site();
        suspect.site().filter(|site| is_bound && !self.sites.contains(site))
    }

    /// Whether the message or the stack shows that the suspect is this finding, whatever its code.
    fn has_symptom_of(&self, suspect: &Suspect) -> bool {
        self.patterns.has_message_of(suspect)
            || suspect.stack.as_ref().is_some_and(|stack| self.stacks.contains(stack))
    }
}

impl<A: Archive> Registry<A> {
    /// `known` are the findings that the archive holds already.
    pub fn new(archive: A, known: Vec<Archived>, options: Options) -> Self {
        let entry = |Archived { label, id, patterns, site }| {
            let (stacks, sites) = (BTreeSet::new(), BTreeSet::from_iter(site));
            ((label, id), Entry { patterns, stacks, sites, is_published: true })
        };
        let entries = known.into_iter().map(entry).collect();
        Self { archive, options, audits: Audits::default(), entries: Mutex::new(entries) }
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

    pub fn knows_a_hang(&self, label: &str) -> bool {
        self.entries()
            .iter()
            .any(|((owner, _), entry)| owner == label && entry.patterns.is_of_hang())
    }

    /// Whether known findings explain every failure of a case.
    pub fn explains(&self, case: &Case, judgement: &Judgement, target: &TargetInfo) -> bool {
        let Some(features) = target.features(case.environment) else { return false };
        let options = JudgeOptions::with_fuel(self.options.fuel);
        let suspects = TracedCase::new(case, judgement, [0; 3], features, &options).suspects();
        suspects.iter().all(|suspect| self.recognise(&target.label, suspect).is_some())
    }

    /// Adds to a finding's patterns those that an earlier run learned of it.
    pub(super) fn teach(&self, label: &str, id: &str, patterns: BugPatterns) -> anyhow::Result<()> {
        if let Some(entry) = self.entries().get_mut(&(label.to_owned(), id.to_owned())) {
            entry.patterns.absorb(patterns);
            if entry.is_published {
                self.archive.update(label, id, &entry.patterns)?;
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
        let mut own = own.filter(|(_, entry)| entry.other_site_of(suspect).is_none());
        let matches = own.clone().filter_map(|(id, entry)| {
            Some((id.clone(), entry.patterns.best_match(suspect)?.signs.clone()))
        });
        let by_symptom = || {
            own.find(|(_, entry)| entry.has_symptom_of(suspect))
                .map(|(id, _)| (id.clone(), Signs::new()))
        };
        matches.max_by_key(|(_, signs)| signs.len()).or_else(by_symptom)
    }

    /// Notes that `first` was reduced to `repro`, and has the archive write that up if its id is new.
    pub(super) fn file(
        &self,
        first: &Suspect,
        repro: &Suspect,
        dossier: &Dossier,
        target: &mut dyn Target,
        covers_any_site: bool,
    ) -> anyhow::Result<Filed<A::Finding>> {
        let key = (target.info().label.clone(), repro.name.id.clone());
        let mut entries = self.entries();
        if let Some(entry) = entries.get_mut(&key) {
            if let Some(site) = entry.other_site_of(repro).filter(|_| !covers_any_site) {
                return Ok(Filed::Taken(site));
            }
            entry.learn(first, repro);
            if entry.is_published {
                self.archive.update(&key.0, &key.1, &entry.patterns)?;
            }
            return Ok(Filed::Known);
        }
        if self.options.max_findings.is_some_and(|most| entries.len() >= most) {
            return Ok(Filed::NoRoom);
        }
        entries.entry(key.clone()).or_default().learn(first, repro);
        drop(entries);
        // Writing it up takes a while, and other threads can meanwhile count the finding.
        let drafted = self.archive.draft(dossier, target);
        let mut entries = self.entries();
        let entry = entries.remove(&key).context("a finding went missing")?;
        let finding = drafted?;
        self.archive.publish(&finding, &entry.patterns)?;
        entries.insert(key, Entry { is_published: true, ..entry });
        Ok(Filed::New(finding))
    }
}
