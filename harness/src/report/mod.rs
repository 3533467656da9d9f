//! The files that tell what a run found. Each is made from the run's journal alone, so a run, a
//! resumed run and merged shards are reported in one way.

mod alarms;
mod chart;
mod closing;
mod coverage;
mod digest;
mod fold;
mod gather;
mod heat_map;
mod junit;
mod ledger;
mod markdown;
mod merge;
mod page;
mod snapshot;
mod sorter;
mod summary;
mod tables;
mod tally;
mod update;

pub use closing::tell;
pub use coverage::column_of;
pub use digest::Digest;
pub use gather::{Gathered, gather};
pub use ledger::Standing;
pub use merge::{merge, merged_manifest};
pub use summary::Night;
pub use tally::counted;
pub use update::update_baselines;

use crate::{
    finding::Finding,
    run_folder::{FINDINGS, Run},
};

/// Writes every report into the run's folder. `history` gives the trend.
pub fn write(run: &Run, history: &[Night]) -> anyhow::Result<Digest> {
    fold::fold_findings(run)?;
    let digest = Digest::of(run)?;
    recount_findings(&digest)?;
    tables::write_results(&digest)?;
    tables::write_failures(&digest)?;
    junit::write(&digest)?;
    markdown::write(&digest)?;
    page::write(&digest, history)?;
    summary::write(&digest)?;
    Ok(digest)
}

/// Only the journal knows in how many cases a finding showed, over all sittings and shards.
fn recount_findings(digest: &Digest) -> anyhow::Result<()> {
    for item in digest.ledger.items() {
        if let Some(finding) =
            item.finding.as_ref().filter(|finding| finding.count != item.count.max(1))
        {
            let folder = digest.run.path.join(FINDINGS).join(&finding.folder);
            Finding { count: item.count.max(1), ..finding.clone() }.save(&folder)?;
        }
    }
    Ok(())
}
