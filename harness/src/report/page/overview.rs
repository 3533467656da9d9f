//! The table that the page starts with: how many findings of each standing each compiler has.

use crate::report::{digest::Digest, ledger::Standing};
use serde::Serialize;

#[derive(Serialize)]
pub struct Overview {
    columns: Vec<Column>,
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
        let column = |standing: Standing| {
            let mut counts = vec![0; digest.targets.len()];
            digest.ledger.headlines_with(standing).for_each(|item| counts[item.target] += 1);
            let word = standing.word();
            Column { standing, word, heading: word, counts, total: digest.count(standing) }
        };
        let always = [New, Preexisting, Known, Fixed].map(column);
        let rare = [Flaky, Skipped, NotSeen].map(column).into_iter().filter(|c| c.total > 0);
        Self { columns: always.into_iter().chain(rare).collect() }
    }
}
