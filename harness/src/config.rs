//! The file that `--config` names: a whole night's targets, limits and baselines.

use anyhow::{Context, bail};
use assay_oracle::host::files;
use assay_targets::config::{NamedTargets, deserialize_duration};
use serde::Deserialize;
use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

/// A flag on the command line wins over the same setting here. Paths are absolute once loaded.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub profiles: Vec<String>,
    pub seed: Option<u64>,
    #[serde(deserialize_with = "deserialize_duration")]
    pub time: Option<Duration>,
    pub cases: Option<u64>,
    pub jobs: Option<NonZeroUsize>,
    pub baseline: Option<PathBuf>,
    against: Option<String>,
    pub skips: Option<PathBuf>,
    pub flakes: Option<PathBuf>,
    pub require: Vec<String>,
    pub targets: NamedTargets,
}

impl Config {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let text = files::read_text(path)?;
        let file = std::path::absolute(path)?;
        Self::parse(&text, file.parent().unwrap_or(&file))
            .with_context(|| format!("in the config {}", path.display()))
    }

    fn parse(text: &str, folder: &Path) -> anyhow::Result<Self> {
        let mut config: Self = toml::from_str(text)?;
        if config.time.is_some() && config.cases.is_some() {
            bail!("give `time` or `cases`, not both");
        }
        config.targets.anchor(folder)?;
        config.targets.against = config.against.take();
        for path in
            [&mut config.baseline, &mut config.skips, &mut config.flakes].into_iter().flatten()
        {
            *path = folder.join(&path);
        }
        Ok(config)
    }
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
    }
}
