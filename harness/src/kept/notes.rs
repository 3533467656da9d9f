//! `notes.toml`: what only a reader can say of kept findings.

use anyhow::Context;
use assay_oracle::host::files;
use serde::Deserialize;
use std::path::{Path, PathBuf};

pub const FILE: &str = "notes.toml";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notes {
    /// The config that names the targets, from the folder of this file.
    pub config: Option<PathBuf>,
    /// Paragraphs for the top of the page.
    pub about: Vec<String>,
    #[serde(rename = "component")]
    pub components: Vec<Component>,
}

/// Some code with one set of maintainers, however many compilers embed it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Component {
    pub name: String,
    /// The labels of the targets that hold a current version of it.
    pub current: Vec<String>,
    #[serde(default, rename = "cause")]
    pub causes: Vec<Cause>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cause {
    pub what: String,
    /// Each as `LABEL/ID`.
    pub findings: Vec<String>,
    /// Where it is in the component's source.
    pub source: Option<String>,
    /// Why a maintainer might say that it is no bug. It is then not counted.
    pub argued: Option<String>,
    /// What the component's tracker knows of it.
    pub upstream: Option<String>,
}

impl Notes {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        if !path.exists() {
            return Ok(Self::default());
        }
        toml::from_str(&files::read_text(path)?).with_context(|| format!("in {}", path.display()))
    }
}
