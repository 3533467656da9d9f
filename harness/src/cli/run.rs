//! `run`: judges the user's own files.

use super::input_args::InputArgs;
use crate::{
    campaign::{self, AgainstArgs, Campaign, CampaignArgs, Given},
    outcome::Outcome,
};
use std::path::PathBuf;

const DEFAULT_FUEL: u64 = 200_000_000;

#[derive(clap::Args)]
pub struct Args {
    /// Cases, Amber and VkRunner scripts, SPIR-V binaries and assembly, GLSL, and folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Write the buffers after the run into this folder, as 0.bin, 1.bin...
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,

    #[command(flatten)]
    against: AgainstArgs,

    #[command(flatten)]
    campaign: CampaignArgs,

    #[command(flatten)]
    inputs: InputArgs,
}

pub fn run(mut args: Args) -> anyhow::Result<Outcome> {
    let mut source = Given::find(&args.paths, args.inputs.inputs())?;
    args.campaign.fuel.get_or_insert(DEFAULT_FUEL);
    let campaign = Campaign::against(&args.campaign, &args.against)?;
    if let Some((folder, first)) = args.dump.zip(campaign.targets().first()) {
        source.dump_to(folder, first.info())?;
    }
    Ok(campaign::conclude(&campaign.run(&source)?))
}
