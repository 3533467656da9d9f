//! `eval`: answers a table of conversions.

use crate::{eval, outcome::Outcome};
use anyhow::Context;
use assay_oracle::host::files;
use assay_targets::console;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// Rows of src,dst,rounding,saturate,input, such as f32,f16,rtz,0,0x3f801000
    #[arg(value_name = "FILE.csv")]
    file: PathBuf,
}

pub fn run(Args { file }: Args) -> anyhow::Result<Outcome> {
    let answers = eval::answer(&files::read_text(&file)?);
    console::print(answers.with_context(|| file.display().to_string())?)?;
    Ok(Outcome::Clean)
}
