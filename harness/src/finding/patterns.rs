//! `patterns.json`: what a finding is recognised by.

use assay_oracle::host::{files, stored::Stored};
use assay_triage::recognise::BugPatterns;
use serde::{Deserialize, Serialize};
use std::path::Path;

const FILE: &str = "patterns.json";

/// The first release wrote the bare list.
#[derive(Serialize, Deserialize)]
struct File {
    format: u32,
    patterns: BugPatterns,
}

impl Stored for File {
    const FORMAT: u32 = 1;
}

/// Reads those in a finding's folder. Damaged ones are learned again at the next sighting.
pub fn load_patterns(folder: &Path) -> anyhow::Result<BugPatterns> {
    let path = folder.join(FILE);
    let bare = serde_json::from_str(&files::read_text(&path)?).ok();
    let numbered = || anyhow::Ok(files::read_json::<File>(&path)?.patterns);
    Ok(files::unless_damaged(bare.map_or_else(numbered, Ok))?.unwrap_or_default())
}

pub fn save_patterns(folder: &Path, patterns: &BugPatterns) -> anyhow::Result<()> {
    let file = File { format: File::FORMAT, patterns: patterns.clone() };
    files::write(&folder.join(FILE), serde_json::to_string(&file)? + "\n")
}
