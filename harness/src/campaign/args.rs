//! The flags that every campaign takes.

use crate::{run_folder::Shard, target_args::TargetArgs};
use assay_oracle::requirement::Requirement;
use assay_targets::config::parse_duration;
use std::{num::NonZeroUsize, path::PathBuf, time::Duration};

#[derive(Clone, Debug, Default, clap::Args)]
pub struct CampaignArgs {
    #[command(flatten)]
    pub targets: TargetArgs,

    /// Stop after this long, reduction included, such as 90s or 10m
    #[arg(long, value_parser = parse_duration)]
    pub time: Option<Duration>,

    /// How many cases run at once [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = parse_jobs)]
    pub jobs: Option<NonZeroUsize>,

    /// Run the Kth of N parts of the campaign, counting from 1; `report` merges the parts
    #[arg(long, value_name = "K/N")]
    pub shard: Option<Shard>,

    /// Go on with the run in --out, if there is one
    #[arg(long, requires = "out")]
    pub resume: bool,

    /// Stop at this many new findings
    #[arg(long, value_name = "N")]
    pub max_findings: Option<NonZeroUsize>,

    /// Keep failing cases as they are
    #[arg(long)]
    pub no_reduce: bool,

    /// The most instructions that are interpreted for one case
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub fuel: Option<u64>,

    #[command(flatten)]
    pub known: KnownArgs,

    /// Exit with 2 unless something of this feature was checked; may be repeated
    #[arg(long, value_name = "FEATURE", value_delimiter = ',', value_parser = crate::choice::parser::<Requirement>())]
    pub require: Vec<Requirement>,

    /// Where the run is saved [default: a new folder under runs/]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

/// The flag of the campaigns that can tell a regression from an old bug.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct AgainstArgs {
    /// The last good build: a failure that it shares leaves the exit status 0. Give it once, or once for each target
    #[arg(long, value_name = "TARGET")]
    pub against: Vec<String>,
}

/// What a team already knows of its compilers.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Baselines")]
pub struct KnownArgs {
    /// Known failures, as `name,Status` lines: they leave the exit status 0
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,

    /// Rewrite the baseline and its repros: add what is new, and drop what is fixed
    #[arg(long)]
    pub update_baseline: bool,

    /// Rows to leave out, one regular expression a line; may be repeated
    #[arg(long, value_name = "FILE")]
    pub skips: Vec<PathBuf>,

    /// Rows whose failures are flakes, one regular expression a line; may be repeated
    #[arg(long, value_name = "FILE")]
    pub flakes: Vec<PathBuf>,
}

/// More threads than this would only exhaust the machine's processes.
pub const MOST_JOBS: usize = 4096;

pub fn parse_jobs(text: &str) -> Result<NonZeroUsize, String> {
    let jobs = text.parse().ok().filter(|jobs: &NonZeroUsize| jobs.get() <= MOST_JOBS);
    jobs.ok_or_else(|| format!("give a number from 1 to {MOST_JOBS}"))
}
