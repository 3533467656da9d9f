//! What a config says of its targets, and the variables that it may use to say it.

use crate::{chain::Chain, secrets};
use anyhow::{Context, bail};
use assay_oracle::host::files;
use serde::{Deserialize, Deserializer, Serialize, de};
use std::{
    collections::BTreeMap,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

/// Where the install script puts the drivers, and the variable that says otherwise.
const PREFIX: (&str, &str) = ("SPIRV_ASSAY_PREFIX", "/opt/spirv-assay");

/// The `targets` table of a config.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct NamedTargets {
    pub(crate) by_label: BTreeMap<String, TargetConfig>,
    /// The folder of the file, which relative paths start from.
    #[serde(skip)]
    pub(crate) folder: PathBuf,
    /// The last good build of each target that names none itself.
    #[serde(skip)]
    pub against: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct TargetConfig {
    /// What `--target` would be given.
    pub target: String,
    /// The steps of a target that is `chain`.
    pub chain: Option<Chain>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "deserialize_duration")]
    pub timeout: Option<Duration>,
    /// The most workers that run at once.
    pub jobs: Option<NonZeroUsize>,
    pub baseline: Option<PathBuf>,
    /// Its last good build: a selector, or the name of another target.
    pub against: Option<String>,
    /// Words for a shell, which go before the command of each worker.
    pub launcher: Option<String>,
    #[serde(default)]
    pub execute: Execute,
    #[serde(default)]
    pub compile_only: bool,
    /// Capabilities, extensions, features and operations, whatever the target says of them.
    #[serde(default)]
    pub enable: Vec<String>,
    #[serde(default)]
    pub disable: Vec<String>,
}

/// What computes the results of a module that a driver has compiled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Execute {
    #[default]
    Device,
    /// Our interpreter, from the driver's final NIR.
    Nir,
}

impl NamedTargets {
    /// Checks the labels, and makes paths start from the folder of the file.
    pub fn anchor(&mut self, folder: &Path) -> anyhow::Result<()> {
        if let Some(label) = self.by_label.keys().find(|label| !is_label(label)) {
            bail!(
                "{label:?} cannot name a target: use letters, digits, `-`, `_` and `.`, \
                 and start with a letter or digit"
            );
        }
        for path in self.by_label.values_mut().flat_map(|target| &mut target.baseline) {
            *path = folder.join(&path);
        }
        self.folder = folder.to_owned();
        Ok(())
    }

    pub fn has(&self, label: &str) -> bool {
        self.by_label.contains_key(label)
    }

    pub fn is_empty(&self) -> bool {
        self.by_label.is_empty()
    }

    /// Replaces each `${NAME}` with that variable of our environment. `${CONFIG_DIR}` is the folder
    /// of the file.
    pub(crate) fn expand(&self, text: &str) -> anyhow::Result<String> {
        self.substitute(text, |_, value| value)
    }

    /// The text as a run records it. What only we could expand is expanded, so that a shell can do the rest.
    pub(crate) fn record(&self, text: &str) -> anyhow::Result<String> {
        Ok(secrets::conceal(&self.substitute(text, |name, _| secrets::reference(name))?))
    }

    pub(crate) fn withhold_variables_of(&self, text: &str) -> anyhow::Result<()> {
        let withhold = |name: &str, value: String| {
            secrets::withhold(name, &value);
            value
        };
        self.substitute(text, withhold).map(drop)
    }

    /// `variable` is given the name and the value of each that comes from the environment.
    fn substitute(
        &self,
        text: &str,
        variable: impl Fn(&str, String) -> String,
    ) -> anyhow::Result<String> {
        let mut pieces = text.split("${");
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (name, rest) = piece
                .split_once('}')
                .with_context(|| format!("{text:?} has `${{` with no `}}`"))?;
            expanded += &match (name, std::env::var(name)) {
                ("CONFIG_DIR", _) => self.folder.display().to_string(),
                (_, Ok(value)) => variable(name, value),
                _ if name == PREFIX.0 => PREFIX.1.to_owned(),
                _ => bail!("{text:?} uses the environment variable {name}: set it"),
            };
            expanded += rest;
        }
        Ok(expanded)
    }
}

/// A label starts the names of rows and folders, so it holds nothing that either would misread.
fn is_label(label: &str) -> bool {
    label.starts_with(|first: char| first.is_ascii_alphanumeric())
        && label.chars().all(files::is_plain)
}

/// Reads a time such as `90s` or `1h 30m`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(duration) if !duration.is_zero() => Ok(duration),
        _ => Err(format!("{text:?} is not a length of time: write it like \"30s\" or \"10m\"")),
    }
}

pub fn deserialize_duration<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Duration>, D::Error> {
    parse_duration(&String::deserialize(deserializer)?).map(Some).map_err(de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_and_variables_start_from_the_file() {
        let text = "[gpu]\ntarget = \"vulkan\"\nbaseline = \"gpu/known.csv\"";
        let mut targets: NamedTargets = toml::from_str(text).unwrap();
        targets.anchor(Path::new("/night")).unwrap();
        assert_eq!(targets.by_label["gpu"].baseline, Some("/night/gpu/known.csv".into()));
        assert_eq!(targets.expand("${CONFIG_DIR}/lib:$HOME").unwrap(), "/night/lib:$HOME");
        let unset = targets.expand("${SPIRV_ASSAY_NEVER_SET}").unwrap_err();
        assert!(unset.to_string().contains("SPIRV_ASSAY_NEVER_SET: set it"));
    }
}
