//! Findings that outlive their runs: a folder `LABEL/ID` for each, notes that say which have one
//! cause, and a page that counts the causes.

mod copy;
mod notes;
mod page;

use crate::{
    config::Config,
    finding::{Finding, report},
};
use anyhow::{Context, ensure};
use assay_oracle::{case::Case, host::files};
use assay_triage::{name, reduce};
use copy::KeptCopy;
use notes::Notes;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

const REPRO: &str = "reduced.case";

pub struct Collection {
    folder: PathBuf,
    /// The last part of its path.
    name: String,
    notes: Notes,
}

/// What a maintainer would call a failure, the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter, strum::Display)]
enum Harm {
    #[strum(to_string = "wrong value")]
    WrongValue,
    #[strum(to_string = "invalid output")]
    InvalidOutput,
    #[strum(to_string = "crash or hang")]
    CrashOrHang,
    #[strum(to_string = "refusal")]
    Refusal,
}

/// One finding of the folder.
struct Kept {
    label: String,
    id: String,
    instructions: usize,
}

impl Kept {
    fn harm(&self) -> Harm {
        match self.id.split('-').next() {
            Some(name::INVALID) => Harm::InvalidOutput,
            Some(name::CRASH | name::HANG) => Harm::CrashOrHang,
            Some(name::REFUSED) => Harm::Refusal,
            _ => Harm::WrongValue,
        }
    }
}

/// Whether this is one of the files beside the repro of a kept finding, which are no tests.
pub fn is_evidence(path: &Path) -> bool {
    let is_beside = |name| path.with_file_name(name).is_file();
    !path.ends_with(REPRO)
        && is_beside(REPRO)
        && is_beside(report::FILE)
        && !is_beside(Finding::FILE)
}

impl Collection {
    /// The folder need not exist yet.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let folder = std::path::absolute(path)?;
        let name = folder.file_name().context("give the folder of kept findings by its name")?;
        let name = name.to_string_lossy().into_owned();
        ensure!(
            !folder.join(Finding::FILE).exists(),
            "{} is a finding: the folder to keep it in comes first",
            path.display()
        );
        Ok(Self { notes: Notes::load(&folder.join(notes::FILE))?, name, folder })
    }

    /// Adds all of them, or none.
    pub fn add(&self, findings: &[PathBuf]) -> anyhow::Result<()> {
        let load = |path| Config::load(&self.folder.join(path)).map(|config| (path, config));
        let config = self.notes.config.as_deref().filter(|_| !findings.is_empty()).map(load);
        let (config, mut copies) = (config.transpose()?, BTreeMap::new());
        for finding in findings {
            let copy = KeptCopy::of(finding, config.as_ref())?;
            let place = self.folder.join(&copy.place);
            ensure!(
                !place.exists() && !copies.contains_key(&place),
                "{} is kept already: to replace it, delete that folder",
                place.display()
            );
            copies.insert(place, copy);
        }
        copies.iter().try_for_each(|(place, copy)| copy.write(place))
    }

    /// Gives the page's headline.
    pub fn write_page(&self) -> anyhow::Result<String> {
        let path = self.folder.with_file_name(format!("{}.md", self.name));
        ensure!(
            !path.is_file() || files::read_text(&path)?.starts_with(page::MARK),
            "{} was not written by this command: move it away",
            path.display()
        );
        let kept = self.list()?;
        let page = page::Page::new(&self.name, &self.notes, &kept)
            .with_context(|| format!("in {}", self.folder.join(notes::FILE).display()))?;
        files::write(&path, page.markdown())?;
        Ok(format!("{}\nSaved in {}", page.headline(), path.display()))
    }

    /// By `LABEL/ID`.
    fn list(&self) -> anyhow::Result<BTreeMap<String, Kept>> {
        ensure!(self.folder.is_dir(), "there is no folder {}", self.folder.display());
        let name = |path: &Path| path.file_name().unwrap_or_default().display().to_string();
        let mut all = BTreeMap::new();
        for target in Finding::folders(&self.folder)? {
            for folder in Finding::folders(&target)? {
                let (label, id) = (name(&target), name(&folder));
                let instructions = reduce::instructions(&Case::load(&folder.join(REPRO))?);
                all.insert(format!("{label}/{id}"), Kept { label, id, instructions });
            }
        }
        Ok(all)
    }
}
