//! `reduce`: turns one failing file into findings.

use super::input_args::InputArgs;
use crate::input;
use crate::{
    campaign::{self, Campaign, CampaignArgs, Failing},
    outcome::Outcome,
    target_args::TargetArgs,
};
use anyhow::{bail, ensure};
use assay_formats::import;
use assay_oracle::{
    judge::JudgeOptions,
    target::Target,
    verdict::{Judgement, Verdict},
};
use assay_targets::config::parse_duration;
use std::{path::PathBuf, time::Duration};

/// How often a case that passes is run, in case its failure comes and goes.
const MOST_ATTEMPTS: u32 = 10;

#[derive(clap::Args)]
pub struct Args {
    /// A case, a script or a module that fails on the target
    path: PathBuf,

    #[command(flatten)]
    target: TargetArgs,

    /// Stop after this long, such as 90s or 10m, and keep the smallest case so far
    #[arg(long, value_parser = parse_duration)]
    time: Option<Duration>,

    /// The most instructions that are interpreted for one run of the case
    #[arg(long, value_name = "N", default_value_t = JudgeOptions::default().fuel, value_parser = clap::value_parser!(u64).range(1..))]
    fuel: u64,

    /// Where the findings are saved [default: a new folder under runs/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    #[command(flatten)]
    inputs: InputArgs,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    ensure!(
        args.target.targets.len() == 1,
        "give one --target: the compiler on which the case fails"
    );
    let (targets, time, fuel, out) = (args.target, args.time, Some(args.fuel), args.out);
    let campaign =
        Campaign::new(&CampaignArgs { targets, time, fuel, out, ..CampaignArgs::default() })?;
    let (factory, options) = (&campaign.targets()[0], JudgeOptions::with_fuel(args.fuel));
    let mut imported =
        input::load_alone(&args.path, &args.inputs.inputs(), Some(factory.info()), &options)?;
    let judgement = first_failure(&mut imported, &mut *factory.connect()?, &options)?;
    Ok(campaign::conclude(&campaign.run(&Failing::one(imported.case, judgement))?))
}

fn first_failure(
    imported: &mut import::Imported,
    target: &mut dyn Target,
    options: &JudgeOptions,
) -> anyhow::Result<Judgement> {
    let start = format!(
        "{} does not fail on {}, so there is nothing to reduce",
        imported.case.name,
        target.info().label
    );
    for _ in 0..MOST_ATTEMPTS {
        let judgement = imported.judge(target, options)?;
        match judgement.verdict {
            Verdict::Pass => {}
            verdict if verdict.is_finding() => return Ok(judgement),
            verdict => bail!("{start}: it is {verdict}: {}", judgement.reason.unwrap_or_default()),
        }
    }
    bail!("{start}: it passed {MOST_ATTEMPTS} times")
}
