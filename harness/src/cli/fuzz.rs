//! `fuzz`: a campaign of generated cases.

use super::{aim_args::AimArgs, assume_args::AssumeArgs, generate::environments};
use crate::{
    campaign::{self, AgainstArgs, Campaign, CampaignArgs, Generated},
    outcome::Outcome,
};
use assay_generate::Profile;
use assay_ir::Environment;
use std::time::Duration;

const DEFAULT_SEED: u64 = 1;
const DEFAULT_TIME: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    /// Make only this kind of module [default: every kind that a target takes]
    #[arg(long = "env", value_name = "ENV", value_parser = environments())]
    environment: Option<Environment>,

    /// A family of checks; may be repeated [default: all, mixed]
    #[arg(long = "profile", value_name = "PROFILE", value_delimiter = ',', value_parser = crate::choice::parser::<Profile>())]
    profiles: Vec<Profile>,

    #[command(flatten)]
    aim: AimArgs,

    #[command(flatten)]
    assume: AssumeArgs,

    /// Decides every case [default: 1]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// Run this many cases on each target; 0 only replays the baseline's repros [default: as many as fit in 30s]
    #[arg(long, value_name = "N", conflicts_with = "time")]
    cases: Option<u64>,

    #[command(flatten)]
    against: AgainstArgs,

    #[command(flatten)]
    campaign: CampaignArgs,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let mut campaign = Campaign::against(&args.campaign, &args.against)?;
    let config = campaign.config();
    let (cases, time) = match ((args.cases, args.campaign.time), (config.cases, config.time)) {
        ((None, None), (None, None)) => (None, Some(DEFAULT_TIME)),
        ((None, None), length) | (length, _) => length,
    };
    let source = Generated {
        seed: args.seed.or(config.seed).unwrap_or(DEFAULT_SEED),
        environment: args.environment,
        profiles: match args.profiles.is_empty() {
            true => crate::choice::from_config("profiles", &config.profiles)?,
            false => args.profiles,
        },
        aim: args.aim.aim()?,
        assumptions: args.assume.assumptions(),
        cases,
    };
    campaign.args_mut().time = time;
    Ok(campaign::conclude(&campaign.run(&source)?))
}
