//! The flags that choose targets, shared by every command that takes them.

use crate::config::Config;
use assay_targets::{TargetFactory, config};
use std::{path::PathBuf, time::Duration};

#[derive(Clone, Debug, Default, clap::Args)]
pub struct TargetArgs {
    #[arg(long = "target", value_name = "TARGET", help = assay_targets::SELECTOR_HELP)]
    pub targets: Vec<String>,

    /// A TOML file that names targets, with their environments, limits and baselines
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// The time a compiler has for one module and its dispatch [default: 20s for a driver, 10s for a tool]
    #[arg(long, value_name = "TIME", value_parser = config::parse_duration)]
    pub timeout: Option<Duration>,

    /// Compile without running: finds crashes and refusals, and checks no output
    #[arg(long)]
    pub compile_only: bool,
}

impl TargetArgs {
    pub fn config(&self) -> anyhow::Result<Config> {
        self.config.as_deref().map_or_else(|| Ok(Config::default()), Config::load)
    }

    pub fn options(&self) -> assay_targets::Options {
        assay_targets::Options { timeout: self.timeout, compile_only: self.compile_only }
    }

    pub fn resolve(&self, config: &Config) -> anyhow::Result<Vec<TargetFactory>> {
        assay_targets::resolve(&self.targets, &config.targets, &self.options())
    }
}
