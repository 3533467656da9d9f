//! Cases from the user's files and folders.

use super::{Attempt, Source};
use crate::{
    files,
    import::{self, Inputs, Unsupported},
    judge::JudgeOptions,
    run_folder::{Command, Origin, Run},
    target::{Target, TargetInfo},
    verdict::{Judgement, Verdict},
};
use anyhow::{Context, ensure};
use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
};
use walkdir::{DirEntry, WalkDir};

pub struct Given {
    /// Sorted by name.
    files: Vec<GivenFile>,
    inputs: Inputs,
    dump: Option<Dump>,
}

/// Where the buffers go after the run.
struct Dump {
    folder: PathBuf,
    /// The label of the target that writes into the folder itself. Each other gets a folder in it.
    first_target: String,
}

struct GivenFile {
    /// Its path from the folder that was given, so that a baseline holds wherever that folder is.
    name: String,
    path: PathBuf,
    /// The folder that was given, or else the file's own.
    root: PathBuf,
}

impl Given {
    pub fn find(paths: &[PathBuf], inputs: Inputs) -> anyhow::Result<Self> {
        let mut files = Vec::new();
        for path in paths {
            let found = files_at(path)?;
            ensure!(!found.is_empty(), "{} holds no case, script or module to run", path.display());
            files.extend(found);
        }
        let mut seen = BTreeSet::new();
        files.retain(|file| {
            seen.insert(std::path::absolute(&file.path).unwrap_or_else(|_| file.path.clone()))
        });
        let mut uses: BTreeMap<String, usize> = BTreeMap::new();
        for file in &files {
            *uses.entry(file.name.clone()).or_default() += 1;
        }
        for file in files.iter_mut().filter(|file| uses[&file.name] > 1) {
            file.name = crate::secrets::conceal_home(&file.path.to_string_lossy());
        }
        files.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Self { files, inputs, dump: None })
    }

    pub fn dump_to(&mut self, folder: PathBuf, first_target: &TargetInfo) -> anyhow::Result<()> {
        ensure!(
            self.files.len() == 1,
            "--dump takes one file, and {} were found",
            self.files.len()
        );
        files::create_folder(&folder)?;
        self.dump = Some(Dump { folder, first_target: first_target.label.clone() });
        Ok(())
    }
}

impl Dump {
    fn write(&self, label: &str, judgement: &Judgement) -> anyhow::Result<()> {
        use Verdict::*;
        if !matches!(judgement.verdict, Pass | Mismatch | Inconclusive | Unmet) {
            return Ok(());
        }
        let folder = self.folder.join(if label == self.first_target { "" } else { label });
        files::create_folder(&folder)?;
        (0..).zip(&judgement.buffers).try_for_each(|(index, bytes): (u32, _)| {
            files::write(&folder.join(format!("{index}.bin")), bytes)
        })
    }
}

fn files_at(path: &Path) -> anyhow::Result<Vec<GivenFile>> {
    let unreadable = || format!("cannot read {}", path.display());
    let file = |path: &Path, root: &Path| GivenFile {
        name: path.strip_prefix(root).unwrap_or(path).display().to_string(),
        path: path.to_owned(),
        root: root.to_owned(),
    };
    if !fs::metadata(path).with_context(unreadable)?.is_dir() {
        return Ok(vec![file(path, path.parent().unwrap_or(Path::new("")))]);
    }
    // What earlier runs saved is not among the user's tests.
    let is_wanted = |entry: &DirEntry| {
        entry.depth() == 0
            || !entry.file_name().as_encoded_bytes().starts_with(b".") && !Run::is_at(entry.path())
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(path).into_iter().filter_entry(is_wanted) {
        let entry = entry.with_context(unreadable)?;
        if entry.path().is_file() && import::is_input(entry.path()) {
            files.push(file(entry.path(), path));
        }
    }
    Ok(files)
}

impl Source for Given {
    fn origin(&self) -> Origin {
        let mut hasher = DefaultHasher::new();
        self.files.iter().for_each(|file| file.name.hash(&mut hasher));
        let files = match &*self.files {
            [only] => only.name.clone(),
            all => format!("of {} (#{:08x})", all.len(), hasher.finish() as u32),
        };
        let name = if self.files.len() == 1 { "file" } else { "list" };
        let mut settings = BTreeMap::from([(name.to_owned(), files)]);
        if self.inputs != Inputs::default() {
            self.inputs.hash(&mut hasher);
            settings.insert("inputs".to_owned(), format!("#{:08x}", hasher.finish() as u32));
        }
        Origin { command: Command::Run, settings }
    }

    fn count(&self, _: &TargetInfo) -> Option<u64> {
        Some(self.files.len() as u64)
    }

    fn name(&self, _: &TargetInfo, index: u64) -> String {
        self.files[index as usize].name.clone()
    }

    fn attempt(
        &self,
        index: u64,
        target: &mut dyn Target,
        options: &JudgeOptions,
    ) -> anyhow::Result<Attempt> {
        let file = &self.files[index as usize];
        let mut imported = match import::load(&file.path, &file.root, &self.inputs) {
            Ok(imported) => imported,
            Err(error) => {
                let Some(cause) = error.downcast_ref::<Unsupported>() else { return Err(error) };
                return Ok(Judgement::new(Verdict::Unsupported, Some(cause.to_string())).into());
            }
        };
        let judgement = imported.judge(target, options)?;
        if let Some(dump) = &self.dump {
            dump.write(&target.info().label, &judgement)?;
        }
        Ok(Attempt { case: Some(imported.case), keep: imported.is_drawn, ..judgement.into() })
    }
}
