//! `run`: judges the user's own files.

use super::Outcome;
use crate::campaign::{self, Campaign, CampaignArgs, Given};
use std::path::PathBuf;

const DEFAULT_FUEL: u64 = 200_000_000;

#[derive(clap::Args)]
pub struct Args {
    /// Case files, and folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    campaign: CampaignArgs,
}

pub fn run(mut args: Args) -> anyhow::Result<Outcome> {
    let source = Given::find(&args.paths)?;
    args.campaign.fuel.get_or_insert(DEFAULT_FUEL);
    Ok(campaign::conclude(&Campaign::new(&args.campaign)?.run(&source)?))
}
