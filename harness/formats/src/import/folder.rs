//! The files to run in a folder. Whatever may be one, or may hide one, is among them.

use super::file_format;
use std::{
    collections::{BTreeSet, VecDeque},
    fs,
    path::{Path, PathBuf},
};
use walkdir::{DirEntry, WalkDir};

pub struct Found {
    pub path: PathBuf,
    /// The folder that the files which it names must be in.
    pub root: PathBuf,
    /// Why it cannot be read.
    pub problem: Option<String>,
}

/// Follows links, and visits each folder once: under its own name if it has one here.
/// `is_ours` tells the folders that we wrote.
pub fn walk(folder: &Path, is_ours: fn(&Path) -> bool) -> Vec<Found> {
    let (mut found, mut visited) = (Vec::new(), BTreeSet::new());
    let mut roots = VecDeque::from([folder.to_owned()]);
    while let Some(root) = roots.pop_front() {
        let is_wanted = |entry: &DirEntry| {
            let path = entry.path();
            // What earlier runs saved is not among the user's tests.
            let is_passed_over = entry.depth() > 0
                && (entry.file_name().as_encoded_bytes().starts_with(b".") || is_ours(path));
            let is_entered = entry.depth() == 0 || entry.file_type().is_dir();
            !is_passed_over
                && (!is_entered || fs::canonicalize(path).map_or(true, |real| visited.insert(real)))
        };
        let mut add = |path: &Path, problem| {
            found.push(Found { path: path.to_owned(), root: root.clone(), problem })
        };
        // With a final slash, a link is the folder that it leads to.
        for entry in
            WalkDir::new(root.join("")).sort_by_file_name().into_iter().filter_entry(is_wanted)
        {
            let entry = match entry {
                Ok(entry) if entry.file_type().is_dir() => continue,
                Ok(entry) => entry,
                Err(error) => {
                    let why = error.io_error().map_or(error.to_string(), ToString::to_string);
                    add(error.path().unwrap_or(&root), Some(why));
                    continue;
                }
            };
            let path = entry.path();
            match fs::metadata(path) {
                Err(error) if entry.path_is_symlink() => {
                    add(path, Some(format!("the link leads nowhere: {error}")))
                }
                Err(error) => add(path, Some(error.to_string())),
                Ok(target) if target.is_dir() => roots.push_back(path.to_owned()),
                Ok(target) if target.is_file() && file_format::is_input(path) => add(path, None),
                // Opening a FIFO would wait for a writer.
                Ok(target) if !target.is_file() && file_format::is_named_as_input(path) => {
                    add(path, Some("it is no plain file".into()))
                }
                Ok(_) => {}
            }
        }
    }
    found
}
