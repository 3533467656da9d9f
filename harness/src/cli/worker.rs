//! `worker`: the process that a compiler runs in. Only spirv-assay itself starts it.

use crate::outcome::Outcome;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<Outcome> {
    match assay_targets::serve()? {}
}
