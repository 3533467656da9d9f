//! `keep`: copies findings into a folder that is committed, and writes the page that counts them.

use crate::{kept::Collection, outcome::Outcome};
use assay_targets::console::say;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The folder of kept findings, with their notes.toml. The page is written beside it, as DIR.md
    #[arg(value_name = "DIR")]
    collection: PathBuf,

    /// Folders of findings to add, such as RUN/findings/ID
    #[arg(value_name = "FINDING")]
    findings: Vec<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let collection = Collection::open(&args.collection)?;
    collection.add(&args.findings)?;
    say(collection.write_page()?);
    Ok(Outcome::Clean)
}
