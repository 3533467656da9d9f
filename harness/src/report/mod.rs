//! The files that tell what a run found. Each is made from the run's journal alone, so a run, a
//! resumed run and merged shards are reported in one way.

mod account;
mod aim;
mod alarms;
mod chart;
mod closing;
mod coverage;
mod depth;
mod digest;
mod gather;
mod heat_map;
mod junit;
mod ledger;
mod markdown;
mod page;
mod snapshot;
mod sorter;
mod summary;
mod tables;
mod tally;
mod update;

pub use account::{account, untested};
pub use closing::tell;
pub use digest::Digest;
pub use gather::{Gathered, gather};
pub use ledger::{Item, Standing};
pub use markdown::text as escape_markdown;
pub use summary::Night;
pub use tally::{Verdicts, counted};
pub use update::update_baselines;

/// Writes every report into the run's folder, and changes nothing else there. `history` gives the trend.
pub fn write(digest: &Digest, history: &[Night]) -> anyhow::Result<()> {
    tables::write_results(digest)?;
    tables::write_failures(digest)?;
    junit::write(digest)?;
    markdown::write(digest)?;
    page::write(digest, history)?;
    summary::write(digest)
}
