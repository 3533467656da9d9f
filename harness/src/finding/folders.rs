//! A run's `findings/`: one folder for each finding, which appears whole or not at all.

use super::{Finding, VARIANTS, dossier, elsewhere::Elsewhere, load_patterns, save_patterns};
use anyhow::Context;
use assay_oracle::{host::files, target::Target};
use assay_targets::TargetFactory;
use assay_triage::{Archive, Archived, Dossier, Options, Registry, recognise::BugPatterns};
use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

pub struct FindingFolders {
    root: PathBuf,
    elsewhere: Elsewhere,
    /// By label and id. A draft has its name already.
    names: Arc<Mutex<BTreeMap<(String, String), String>>>,
    is_preexisting: bool,
}

/// For recognising failures once a run's findings are grouped, when its variants must count too.
pub fn open_with_variants(
    root: &Path,
    options: Options,
) -> anyhow::Result<Registry<FindingFolders>> {
    let mut known = Vec::new();
    for cause in Finding::folders(root)? {
        for folder in Finding::folders(&cause.join(VARIANTS))?.into_iter().chain([cause]) {
            let finding = Finding::load(&folder)?;
            let (site, patterns) = (finding.site(), load_patterns(&folder)?);
            known.push(Archived { label: finding.target.label, id: finding.id, patterns, site });
        }
    }
    let (elsewhere, names) = Default::default();
    let folders = FindingFolders { root: root.to_owned(), elsewhere, names, is_preexisting: false };
    Ok(Registry::new(folders, known, options))
}

/// Takes up the findings that `root` holds already. `targets` are those on which repros are tried.
pub fn open(
    root: &Path,
    targets: &[TargetFactory],
    options: Options,
) -> anyhow::Result<Registry<FindingFolders>> {
    open_sides(root, targets, options).map(|[registry, _]| registry)
}

/// Gives a second registry, for pre-existing findings. Neither recognises what the other holds.
pub fn open_sides(
    root: &Path,
    targets: &[TargetFactory],
    options: Options,
) -> anyhow::Result<[Registry<FindingFolders>; 2]> {
    let (mut names, mut known, mut preexisting) = (BTreeMap::new(), Vec::new(), Vec::new());
    for folder in Finding::folders(root)? {
        let finding = Finding::load(&folder)?;
        let (site, patterns) = (finding.site(), load_patterns(&folder)?);
        let (label, id) = (finding.target.label, finding.id);
        let side = if finding.is_preexisting { &mut preexisting } else { &mut known };
        names.insert((label.clone(), id.clone()), finding.folder);
        side.push(Archived { label, id, patterns, site });
    }
    let names = Arc::new(Mutex::new(names));
    let folders = |is_preexisting| {
        let (root, elsewhere, names) = (root.to_owned(), Elsewhere::new(targets), names.clone());
        FindingFolders { root, elsewhere, names, is_preexisting }
    };
    Ok([
        Registry::new(folders(false), known, options),
        Registry::new(folders(true), preexisting, Options { max_findings: None, ..options }),
    ])
}

impl FindingFolders {
    fn names(&self) -> MutexGuard<'_, BTreeMap<(String, String), String>> {
        self.names.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn reserve(&self, label: &str, id: &str) -> String {
        let mut names = self.names();
        let name = Finding::folder_name(id, label, |name| names.values().any(|own| own == name));
        names.insert((label.to_owned(), id.to_owned()), name.clone());
        name
    }

    fn release(&self, name: &str) {
        self.names().retain(|_, own| own != name);
    }

    fn draft_of(&self, name: &str) -> PathBuf {
        self.root.join(format!("{}{name}", files::DRAFT_PREFIX))
    }
}

impl Archive for FindingFolders {
    type Finding = Finding;

    fn draft(&self, dossier: &Dossier, target: &mut dyn Target) -> anyhow::Result<Finding> {
        let name = self.reserve(&target.info().label, &dossier.name.id);
        let draft = self.draft_of(&name);
        files::create_folder(&draft)
            .and_then(|()| dossier::write(dossier, &draft, name.clone(), target, &self.elsewhere))
            .map(|finding| Finding { is_preexisting: self.is_preexisting, ..finding })
            .and_then(|finding| finding.save(&draft).map(|()| finding))
            .inspect_err(|_| self.release(&name))
    }

    fn publish(&self, finding: &Finding, patterns: &BugPatterns) -> anyhow::Result<()> {
        let draft = self.draft_of(&finding.folder);
        let rename = |()| {
            fs::rename(&draft, self.root.join(&finding.folder))
                .with_context(|| format!("cannot rename {}", draft.display()))
        };
        save_patterns(&draft, patterns)
            .and_then(rename)
            .inspect_err(|_| self.release(&finding.folder))
    }

    fn update(&self, label: &str, id: &str, patterns: &BugPatterns) -> anyhow::Result<()> {
        let name = self.names().get(&(label.to_owned(), id.to_owned())).cloned();
        save_patterns(&self.root.join(name.context("a finding went missing")?), patterns)
    }
}
