//! `results.csv` and `failures.csv`.

use super::{digest::Digest, ledger::Standing, sorter::Sorter};
use crate::baseline::row_name;
use assay_oracle::host::files;

const ROWS_IN_MEMORY: usize = 16_384;

pub fn write_results(digest: &Digest) -> anyhow::Result<()> {
    let (folder, manifest) = (&digest.run.path, &digest.run.manifest);
    files::write_with(&folder.join("results.csv"), |out| {
        let mut sorter = Sorter::new(folder, ROWS_IN_MEMORY);
        digest.run.rows(|row| {
            let name = row_name(manifest.label(row.task.target), &row.name);
            let status = digest.ledger.status_of(manifest, &row);
            Ok(sorter.push(&format!("{name},{status},{:.4}", row.seconds))?)
        })?;
        Ok(sorter.drain(out)?)
    })
}

pub fn write_failures(digest: &Digest) -> anyhow::Result<()> {
    let mut failures: Vec<_> = (digest.ledger.items())
        .filter(|item| {
            matches!(item.standing, Standing::New | Standing::Preexisting | Standing::Known)
        })
        .filter_map(|item| Some((&item.name, item.standing.status(item.verdict?))))
        .collect();
    failures.sort_by_key(|&(name, _)| name);
    let lines: String =
        failures.iter().map(|(name, status)| format!("{name},{status}\n")).collect();
    files::write(&digest.run.path.join("failures.csv"), lines)
}
