//! The file that `--config` names: a whole night's targets, limits and baselines.

use crate::secrets;
use anyhow::{Context, bail};
use assay_oracle::host::files;
use serde::{Deserialize, Deserializer, de};
use std::{
    collections::BTreeMap,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

/// Where the install script puts the drivers, and the variable that says otherwise.
const PREFIX: (&str, &str) = ("SPIRV_ASSAY_PREFIX", "/opt/spirv-assay");

/// A flag on the command line wins over the same setting here. Paths are absolute once loaded.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub profiles: Vec<String>,
    pub seed: Option<u64>,
    #[serde(deserialize_with = "duration")]
    pub time: Option<Duration>,
    pub cases: Option<u64>,
    pub jobs: Option<NonZeroUsize>,
    pub baseline: Option<PathBuf>,
    pub skips: Option<PathBuf>,
    pub flakes: Option<PathBuf>,
    pub require: Vec<String>,
    /// By label.
    pub targets: BTreeMap<String, TargetConfig>,
    /// The folder of the file, which relative paths start from.
    #[serde(skip)]
    pub folder: PathBuf,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct TargetConfig {
    /// What `--target` would be given.
    pub target: String,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "duration")]
    pub timeout: Option<Duration>,
    /// The most workers that run at once.
    pub jobs: Option<NonZeroUsize>,
    pub baseline: Option<PathBuf>,
    #[serde(default)]
    pub compile_only: bool,
    /// Capabilities, extensions, features and operations, whatever the target says of them.
    #[serde(default)]
    pub enable: Vec<String>,
    #[serde(default)]
    pub disable: Vec<String>,
}

impl Config {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let text = files::read_text(path)?;
        let file = std::path::absolute(path)?;
        Self::parse(&text, file.parent().unwrap_or(&file))
            .with_context(|| format!("in the config {}", path.display()))
    }

    fn parse(text: &str, folder: &Path) -> anyhow::Result<Self> {
        let mut config = Self { folder: folder.to_owned(), ..toml::from_str(text)? };
        if config.time.is_some() && config.cases.is_some() {
            bail!("give `time` or `cases`, not both");
        }
        if let Some(label) = config.targets.keys().find(|label| !is_label(label)) {
            bail!(
                "{label:?} cannot name a target: use letters, digits, `-`, `_` and `.`, \
                 and start with a letter or digit"
            );
        }
        let baselines = config.targets.values_mut().map(|target| &mut target.baseline);
        let lists = [&mut config.baseline, &mut config.skips, &mut config.flakes];
        for path in baselines.chain(lists).flatten() {
            *path = folder.join(&path);
        }
        Ok(config)
    }

    /// Replaces each `${NAME}` with that variable of our environment. `${CONFIG_DIR}` is the folder
    /// of the file.
    pub fn expand(&self, text: &str) -> anyhow::Result<String> {
        self.substitute(text, |_, value| value)
    }

    /// The text as a run records it. What only we could expand is expanded, so that a shell can do the rest.
    pub fn record(&self, text: &str) -> anyhow::Result<String> {
        Ok(secrets::conceal(&self.substitute(text, |name, _| secrets::reference(name))?))
    }

    pub fn withhold_variables_of(&self, text: &str) -> anyhow::Result<()> {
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
        && label.chars().all(|each| each.is_ascii_alphanumeric() || "-_.".contains(each))
}

/// Reads a time such as `90s` or `1h 30m`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(duration) if !duration.is_zero() => Ok(duration),
        _ => Err(format!("{text:?} is not a length of time: write it like \"30s\" or \"10m\"")),
    }
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    parse_duration(&String::deserialize(deserializer)?).map(Some).map_err(de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NIGHT: &str = "time = \"1h 30m\"\nbaseline = \"known.csv\"\nskips = \"/etc/skips\"\n\
        [targets.gpu]\ntarget = \"vulkan\"\ntimeout = \"45s\"\njobs = 1\nbaseline = \"gpu/known.csv\"\n\
        env = { A = \"b\" }\n";

    fn complaint(text: &str) -> String {
        format!("{:#}", Config::parse(text, Path::new("/night")).unwrap_err())
    }

    #[test]
    fn paths_start_from_the_file() {
        let config = Config::parse(NIGHT, Path::new("/night")).unwrap();
        assert_eq!(config.time, Some(Duration::from_secs(5400)));
        assert_eq!(config.baseline, Some("/night/known.csv".into()));
        assert_eq!(config.skips, Some("/etc/skips".into()));
        assert_eq!(config.targets["gpu"].baseline, Some("/night/gpu/known.csv".into()));
        assert_eq!(config.expand("${CONFIG_DIR}/lib:$HOME").unwrap(), "/night/lib:$HOME");
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("night.toml");
        std::fs::write(&path, format!("\u{feff}{}", NIGHT.replace('\n', " \t\r\n"))).unwrap();
        assert_eq!(Config::load(&path).unwrap(), Config::parse(NIGHT, folder.path()).unwrap());
    }

    #[test]
    fn mistakes_are_named() {
        assert!(complaint("sead = 1").contains("unknown field `sead`"));
        assert!(complaint("\ntime = \"soon\"").contains("line 2"));
        assert!(complaint("time = \"1m\"\ncases = 5").contains("not both"));
        assert!(complaint("jobs = 0").contains("nonzero"));
        assert!(complaint("[targets.a]\njobs = 1").contains("missing field `target`"));
        assert!(
            complaint("[targets.\"../a\"]\ntarget = \"naga\"").contains("cannot name a target")
        );
        let unset = Config::default().expand("${SPIRV_ASSAY_NEVER_SET}").unwrap_err();
        assert!(unset.to_string().contains("SPIRV_ASSAY_NEVER_SET: set it"));
    }
}
