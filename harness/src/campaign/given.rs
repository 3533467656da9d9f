//! Cases from the user's files and folders.

use super::{Attempt, Source};
use crate::{
    case::Case,
    judge::JudgeOptions,
    run_folder::{Command, Origin, Run},
    target::{Target, TargetInfo},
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
}

struct GivenFile {
    /// Its path from the folder that was given, so that a baseline holds wherever that folder is.
    name: String,
    path: PathBuf,
}

impl Given {
    pub fn find(paths: &[PathBuf]) -> anyhow::Result<Self> {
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
            file.name = file.path.display().to_string();
        }
        files.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Self { files })
    }
}

fn files_at(path: &Path) -> anyhow::Result<Vec<GivenFile>> {
    let unreadable = || format!("cannot read {}", path.display());
    let file = |path: &Path, root: &Path| GivenFile {
        name: path.strip_prefix(root).unwrap_or(path).display().to_string(),
        path: path.to_owned(),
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
        if entry.path().is_file()
            && entry.path().extension().is_some_and(|extension| extension == "case")
        {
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
        Origin { command: Command::Run, settings: [(name.to_owned(), files)].into() }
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
        Attempt::judged(Case::load(&self.files[index as usize].path)?, target, options)
    }
}
