//! What is kept of a finding: `finding.json`.

use anyhow::{Context, ensure};
use assay_ir::Environment;
use assay_oracle::{
    host::{files, stored::Stored},
    target::TargetInfo,
    verdict::Verdict,
};
use assay_triage::{clues::Clues, recognise::CrashSite, reduce::Reduction};
use serde::{Deserialize, Serialize};
use std::{
    fmt, fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

/// One bug of one target. Its repro is `reduced.case` in its folder, even where nothing was reduced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub format: u32,
    pub id: String,
    /// Its folder under `findings/`: the id, or `ID--LABEL` if another target had that id first.
    pub folder: String,
    #[serde(deserialize_with = "assay_targets::deserialize_info")]
    pub target: TargetInfo,
    pub environment: Environment,
    pub verdict: Verdict,
    /// Such as `conversion`, `subgroup` or `crash`.
    pub family: String,
    /// The fault, in one sentence.
    pub summary: String,
    /// What was allowed, what came back and the rule, as lines of plain text.
    pub explanation: String,
    /// The repro's assembly, with each value beside it.
    pub listing: String,
    /// The name of the case in which it was first seen.
    pub case: String,
    /// In how many cases it was seen.
    pub count: u64,
    /// How the repro fared when it was run again.
    pub repeats: Repeats,
    pub triage: Vec<Triage>,
    /// The first pass after which the module is wrong.
    pub blame: Option<String>,
    /// `None` if the case was left as it was.
    pub reduction: Option<Reduction>,
    /// The last good build has it too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_preexisting: bool,
    /// An optimiser and its pass that fail on the repro in the very same way. The driver may embed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared_with: Option<String>,
    /// Its repro has mixed signedness, and fails no longer without it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_mixed_signs: bool,
    /// What it is grouped by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clues: Option<Clues>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variants: Vec<Variant>,
}

/// Another finding with the same cause. Its id is an alias.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variant {
    pub id: String,
    /// Inside the folder of its cause, with all that a finding's folder has.
    pub folder: String,
    pub summary: String,
}

impl Stored for Finding {
    const FORMAT: u32 = 1;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repeats {
    pub failed: u32,
    pub tried: u32,
}

/// The repro's verdict on another target, or on its own with the optimiser off.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Triage {
    pub label: String,
    pub optimiser_off: bool,
    pub verdict: Verdict,
    pub reason: Option<String>,
}

impl Finding {
    pub const FILE: &str = "finding.json";

    pub fn load(folder: &Path) -> anyhow::Result<Self> {
        let path = folder.join(Self::FILE);
        let finding: Self = files::read_json(&path)?;
        ensure!(
            finding.folder.chars().all(files::is_plain)
                && finding.folder.starts_with(char::is_alphanumeric),
            "{} gives {:?} as its folder, which is not a plain name",
            path.display(),
            finding.folder
        );
        Ok(finding)
    }

    /// The folders under a run's `findings/`, in order. Drafts are passed over.
    pub fn folders(findings: &Path) -> anyhow::Result<Vec<PathBuf>> {
        let entries = match fs::read_dir(findings) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.with_context(|| format!("cannot list {}", findings.display()))?,
        };
        let mut all = Vec::new();
        for entry in entries {
            let entry = entry.with_context(|| format!("cannot list {}", findings.display()))?;
            let is_draft = entry.file_name().to_string_lossy().starts_with(files::DRAFT_PREFIX);
            if !is_draft && entry.path().is_dir() {
                all.push(entry.path());
            }
        }
        all.sort();
        Ok(all)
    }

    /// The folder of a finding: its id, with the target's label added if that is taken.
    pub fn folder_name(id: &str, label: &str, is_taken: impl Fn(&str) -> bool) -> String {
        let label = label.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let numbered = (2..).map(|number| format!("{id}--{label}-{number}"));
        let mut names = [id.to_owned(), format!("{id}--{label}")].into_iter().chain(numbered);
        names.find(|name| !is_taken(name)).expect("the names never run out")
    }

    pub fn save(&self, folder: &Path) -> anyhow::Result<()> {
        files::write(&folder.join(Self::FILE), serde_json::to_string_pretty(self)? + "\n")
    }

    pub fn site(&self) -> Option<CrashSite> {
        self.clues.as_ref()?.site()
    }

    /// A timeout that never came back says more of the machine than of the compiler.
    pub fn is_flake(&self) -> bool {
        self.verdict == Verdict::Timeout && self.repeats.tried > 0 && self.repeats.failed == 0
    }
}

impl fmt::Display for Repeats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.tried {
            0 => f.write_str("not run again"),
            1 => write!(f, "failed in {} of 1 further run", self.failed),
            tried => write!(f, "failed in {} of {tried} further runs", self.failed),
        }
    }
}
