//! The table that the page starts with: how many findings of each standing each compiler has.

use crate::report::{digest::Digest, ledger::Standing};
use serde::Serialize;

#[derive(Serialize)]
pub struct Overview {
    columns: Vec<Column>,
    /// For each target, the version of the last good build that it was held against.
    against: Vec<Option<String>>,
}

#[derive(Serialize)]
struct Column {
    standing: Standing,
    word: &'static str,
    heading: &'static str,
    /// One for each target.
    counts: Vec<u64>,
    total: u64,
}

impl Overview {
    pub fn of(digest: &Digest) -> Self {
        use Standing::*;
        let targets = digest.run.manifest.targets.iter();
        let against: Vec<_> =
            targets.map(|target| Some(target.against.as_ref()?.info.version.clone())).collect();
        // With no build to ask, a new finding may be an old bug.
        let new = if against.iter().all(Option::is_some) { "regressions" } else { "new" };
        let column = |standing: Standing| {
            let mut counts = vec![0; digest.targets.len()];
            digest.ledger.headlines_with(standing).for_each(|item| counts[item.target] += 1);
            let word = standing.word();
            Column {
                standing,
                word,
                heading: if standing == New { new } else { word },
                counts,
                total: digest.count(standing),
            }
        };
        let always = [New, Preexisting, Known, Fixed].map(column);
        let rare = [Flaky, Skipped, NotSeen].map(column).into_iter().filter(|c| c.total > 0);
        Self { columns: always.into_iter().chain(rare).collect(), against }
    }
}
