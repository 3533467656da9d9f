//! `report`: merges shards, and sets a run beside earlier ones.

use crate::{
    baseline::RowFilter,
    campaign::{self, KnownArgs},
    outcome::Outcome,
    report::{self, Gathered},
    run_folder::{self, RunFolder},
    sweep,
};
use assay_targets::console::say;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The shards of a campaign, or a whole run. Earlier runs among them give the trend
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,

    /// A new or empty folder for the report
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    #[command(flatten)]
    known: KnownArgs,
}

pub fn run(Args { folders, out, known }: Args) -> anyhow::Result<Outcome> {
    let Gathered { mut shards, history, problems, notes } = report::gather(&folders)?;
    let _copies = run_folder::clean_runs(&mut shards)?;
    let mut manifest = run_folder::merged_manifest(&shards);
    for record in &mut manifest.targets {
        // Without a flag, each target keeps the entries that it was run against.
        if known.baseline.is_some() || known.update_baseline && record.expected.file.is_none() {
            record.expected = known.expected(known.baseline.as_deref(), &record.info.label)?;
        }
    }
    for (patterns, files) in
        [(&mut manifest.skips, &known.skips), (&mut manifest.flakes, &known.flakes)]
    {
        if !files.is_empty() {
            *patterns = RowFilter::load(files)?;
        }
    }
    let folder = RunFolder::open(&out, manifest, false)?;
    notes.iter().for_each(say);
    run_folder::merge(&shards, problems, &folder)?;
    let mut digest = campaign::settle(&folder)?;
    report::write(&digest, &history)?;
    if known.update_baseline {
        report::update_baselines(&mut digest)?;
    }
    sweep::write_ranges(&digest.run)?;
    Ok(campaign::conclude(&digest))
}
