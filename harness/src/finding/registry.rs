//! The findings of a run, shared by all its threads.

use super::{
    Finding,
    blame::blame,
    dossier::Dossier,
    known::Patterns,
    name::is_told_by_message,
    signs::Signs,
    stack::Stack,
    suspect::{Scene, Suspect},
};
use crate::{
    case::Case,
    files,
    judge::{JudgeOptions, judge},
    reduce::{self, Stop},
    target::{Target, TargetFactory, TargetInfo, TargetKind},
    verdict::{Judgement, Verdict},
};
use anyhow::Context;
use assay_ir::Features;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

/// How often a case is run again without the checks that set off a known crash or refusal.
const MOST_DETOURS: usize = 3;
/// How long a reduction may take in a run with a time limit, which has other bugs to find.
const LONGEST_TIMED_REDUCTION: Duration = Duration::from_secs(90);
const LONGEST_TIMED_DETOUR: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Without reduction a failure's key is its id.
    pub reduce: bool,
    pub fuel: u64,
    pub max_findings: Option<usize>,
}

/// A failing check's key, and the finding that it led to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Sighting {
    pub key: String,
    pub id: String,
}

/// What one failing case showed.
#[derive(Clone, Debug, Default)]
pub struct Examination {
    pub sightings: Vec<Sighting>,
    /// The findings that no case had shown before. Their folders are written.
    pub new: Vec<Finding>,
    /// Some failure has no id, since time ran out or the registry is full.
    pub unfinished: bool,
    /// The case ran past the time limit, but ends if it is given longer.
    pub is_slow: bool,
}

pub struct Registry {
    folder: PathBuf,
    targets: Vec<TargetFactory>,
    options: Options,
    /// By label and id.
    entries: Mutex<BTreeMap<(String, String), Entry>>,
}

struct Entry {
    folder: String,
    patterns: Patterns,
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

/// One case on one target.
struct Inquiry<'a> {
    registry: &'a Registry,
    target: &'a mut dyn Target,
    label: String,
    features: Features,
    options: JudgeOptions,
    stop: &'a Stop<'a>,
    examination: Examination,
}

impl Registry {
    /// Takes up the findings that `folder` holds already. `targets` are those on which repros are tried.
    pub fn open(
        folder: &Path,
        targets: &[TargetFactory],
        options: Options,
    ) -> anyhow::Result<Self> {
        let mut entries = BTreeMap::new();
        for finding in Finding::load_all(folder)? {
            let patterns = Patterns::load(&folder.join(&finding.folder))?;
            let stacks = BTreeSet::new();
            let entry = Entry { folder: finding.folder, patterns, stacks, is_written: true };
            entries.insert((finding.target.label, finding.id), entry);
        }
        Ok(Self {
            folder: folder.to_owned(),
            targets: targets.to_vec(),
            options,
            entries: Mutex::new(entries),
        })
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<(String, String), Entry>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_full(&self) -> bool {
        self.options.max_findings.is_some_and(|most| self.entries().len() >= most)
    }

    /// Gives each failure of a case its id, and reduces and writes up those that are new.
    pub fn examine(
        &self,
        case: &Case,
        judgement: &Judgement,
        target: &mut dyn Target,
        stop: &Stop,
    ) -> anyhow::Result<Examination> {
        let info = target.info();
        let features =
            info.features(case.environment).context("the target takes no such module")?.clone();
        let (label, options) = (info.label.clone(), JudgeOptions { fuel: self.options.fuel });
        // A driver can lose the reason for a refusal from its log, and no reduction would meet that again.
        let is_new_refusal = self.options.reduce
            && judgement.verdict == Verdict::Rejected
            && !self.explains(case, judgement, info);
        let again = is_new_refusal.then(|| judge(case, target, &options).ok()).flatten();
        let judgement =
            again.as_ref().filter(|again| again.verdict == Verdict::Rejected).unwrap_or(judgement);
        let mut inquiry = Inquiry {
            registry: self,
            target,
            label,
            features,
            options,
            stop,
            examination: Examination::default(),
        };
        inquiry.examine(case, judgement, MOST_DETOURS)?;
        let mut examination = inquiry.examination;
        examination.sightings.sort();
        examination.sightings.dedup();
        Ok(examination)
    }

    pub fn has_finding_of(&self, label: &str) -> bool {
        self.entries().keys().any(|(owner, _)| owner == label)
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
        let suspects = Scene::new(case, judgement, [0; 3], features, &options).suspects();
        suspects.iter().all(|suspect| self.recognise(&target.label, suspect).is_some())
    }

    /// Adds to a finding's patterns those that an earlier run learned of it.
    pub fn teach(&self, label: &str, id: &str, patterns: Patterns) -> anyhow::Result<()> {
        if let Some(entry) = self.entries().get_mut(&(label.to_owned(), id.to_owned())) {
            entry.patterns.absorb(patterns);
            if entry.is_written {
                entry.patterns.save(&self.folder.join(&entry.folder))?;
            }
        }
        Ok(())
    }

    /// The id of a known finding that explains the suspect, with the signs that it goes by.
    fn recognise(&self, label: &str, suspect: &Suspect) -> Option<(String, Signs)> {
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
    fn file(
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
                entry.patterns.save(&self.folder.join(&entry.folder))?;
            }
            return Ok(true);
        }
        if self.options.max_findings.is_some_and(|most| entries.len() >= most) {
            return Ok(false);
        }
        let folder = Finding::folder_name(&repro.name.id, label, |name| {
            entries.values().any(|entry| entry.folder == name)
        });
        let mut patterns = Patterns::default();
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
        entry.patterns.save(&draft)?;
        std::fs::rename(&draft, self.folder.join(&folder))
            .with_context(|| format!("cannot rename {}", draft.display()))?;
        entries.insert(key, Entry { is_written: true, ..entry });
        Ok(true)
    }
}

impl Inquiry<'_> {
    fn examine(
        &mut self,
        case: &Case,
        judgement: &Judgement,
        detours: usize,
    ) -> anyhow::Result<()> {
        let first = reduce::Specimen::invocation_of(judgement);
        let scene = Scene::new(case, judgement, first, &self.features, &self.options);
        let mut attended = BTreeSet::new();
        for suspect in scene.suspects() {
            let known = self.registry.recognise(&self.label, &suspect);
            // Without reduction nothing tells the wrong values of one check apart.
            if !attended.insert(suspect.failure) && !self.registry.options.reduce {
                continue;
            }
            let id = match known {
                Some((id, _)) => Some(id),
                None => self.take_up(&scene, &suspect)?,
            };
            self.examination.unfinished |= id.is_none() && !self.examination.is_slow;
            self.examination
                .sightings
                .extend(id.map(|id| Sighting { key: suspect.name.id.clone(), id }));
            if matches!(judgement.verdict, Verdict::Crash | Verdict::Rejected) && detours > 0 {
                self.look_behind(&scene, &suspect, detours)?;
            }
        }
        Ok(())
    }

    /// A crash or a refusal takes every check of a case with it. This runs those that had no part in it.
    fn look_behind(
        &mut self,
        scene: &Scene,
        suspect: &Suspect,
        detours: usize,
    ) -> anyhow::Result<()> {
        let signs = self
            .registry
            .recognise(&self.label, suspect)
            .map(|(_, signs)| signs)
            .filter(|signs| !signs.is_empty());
        let Some(rest) =
            signs.filter(|_| !self.stop.is_due()).and_then(|signs| scene.without(&signs))
        else {
            return Ok(());
        };
        self.target.set_time_limit(self.stop.deadline.map(|_| LONGEST_TIMED_DETOUR));
        let judged = judge(&rest, self.target, &self.options);
        self.target.set_time_limit(None);
        match judged {
            Ok(judgement)
                if judgement.verdict.is_finding() && judgement.verdict != Verdict::Timeout =>
            {
                self.examine(&rest, &judgement, detours - 1)
            }
            // The case has its verdict already, whatever becomes of this part of it.
            _ => Ok(()),
        }
    }

    /// A repro that is cut short is most likely one more of a known bug, under an id that will never
    /// come back. It is worth keeping only if the target has no other finding to show.
    fn is_too_late(&self) -> bool {
        self.registry.options.reduce
            && self.stop.is_due()
            && (!self.stop.keep_unfinished || self.registry.has_finding_of(&self.label))
    }

    /// Reduces a failure that nothing known explains, and gives its id.
    fn take_up(&mut self, scene: &Scene, suspect: &Suspect) -> anyhow::Result<Option<String>> {
        let registry = self.registry;
        if registry.is_full() || self.is_too_late() {
            return Ok(None);
        }
        let original = scene.specimen(suspect);
        let (repro, reduction) = if registry.options.reduce {
            let deadline = self
                .stop
                .deadline
                .map(|deadline| deadline.min(Instant::now() + LONGEST_TIMED_REDUCTION));
            let stop = Stop { deadline, ..*self.stop };
            let Some((repro, reduction)) =
                reduce::reduce(&original, self.target, &self.options, &stop)?
            else {
                self.examination.is_slow = true;
                return Ok(None);
            };
            (repro, Some(reduction))
        } else {
            (original.clone(), None)
        };
        if reduction.is_some_and(|reduction| !reduction.finished) && self.is_too_late() {
            return Ok(None);
        }
        let blame =
            if self.stop.is_due() { None } else { blame(&repro, self.target, &self.options) };
        let is_optimiser = self.target.info().kind == TargetKind::SpirvOpt;
        let repro_scene = Scene::of(&repro, &self.features, &self.options);
        let culprit = reduction.map(|reduction| {
            let mut culprit = repro_scene.culprit(&repro);
            culprit.put_down_to(blame.as_deref().filter(|_| is_optimiser));
            if !reduction.finished && !is_told_by_message(&culprit.goal) {
                culprit.name.mark_unfinished();
            }
            culprit
        });
        let culprit = culprit.as_ref().unwrap_or(suspect);
        let write = |folder: &Path, folder_name| {
            let dossier = Dossier {
                original: scene.case,
                repro: &repro,
                observed: repro_scene.observed.as_ref(),
                name: &culprit.name,
                reduction,
                blame,
                features: &self.features,
                options: &self.options,
                stop: self.stop,
            };
            self.examination.new.push(dossier.write(
                folder,
                folder_name,
                self.target,
                &registry.targets,
            )?);
            Ok(())
        };
        Ok(registry.file(&self.label, suspect, culprit, write)?.then(|| culprit.name.id.clone()))
    }
}
