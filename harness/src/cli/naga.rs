//! `naga`: the naga that is linked in, as a step of a chain.

use crate::outcome::Outcome;
use std::{panic, path::PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// A .spv or .wgsl file
    input: PathBuf,

    /// A .spv, .wgsl or .glsl file
    output: PathBuf,

    /// The only entry point to keep
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    entry: Option<String>,
}

pub fn run(Args { input, output, entry }: Args) -> anyhow::Result<Outcome> {
    // A panic is naga's, and has printed its message.
    match panic::catch_unwind(|| assay_targets::naga_convert(&input, &output, entry.as_deref())) {
        Ok(converted) => converted.map(|()| Outcome::Clean),
        Err(_) => Ok(Outcome::Trouble),
    }
}
