//! `sweep`: every input of every conversion.

use crate::{
    campaign::{self, Campaign, CampaignArgs},
    outcome::Outcome,
    sweep::{self, Filter, Sweep},
};

#[derive(clap::Args)]
pub struct Args {
    /// Only a type (bf16), a pair (f32:f16, 'f32:*'), one form of a pair (f32:f16:rtz), or the forms with a word (sat, i8:sat); may be repeated
    #[arg(long, value_name = "CONVERSIONS", value_delimiter = ',')]
    only: Vec<Filter>,

    /// Sample the 32-bit sources too, so that all pairs take about a minute
    #[arg(long)]
    quick: bool,

    #[command(flatten)]
    campaign: CampaignArgs,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let campaign = Campaign::new(&args.campaign)?;
    let targets = campaign.targets().iter().map(|target| target.info());
    let digest =
        campaign.run(&Sweep::new(targets, args.only.into_iter().collect(), args.quick)?)?;
    sweep::write_ranges(&digest.run)?;
    Ok(campaign::conclude(&digest))
}
