//! Counts over the rows of a run.

use crate::run_folder::{Remark, Row};
use assay_oracle::verdict::{Outputs, Verdict};
use serde::Serialize;
use std::{collections::BTreeMap, fmt};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Tally {
    pub verdicts: Verdicts,
    pub outputs: Outputs,
    pub float_outputs: Outputs,
    pub flakes: u64,
    /// The cases that a tool turned down, and whose verdict is that of a second run.
    pub retried: u64,
}

/// Every verdict has a count, so that a script finds each key.
#[derive(Clone, Debug, Serialize)]
pub struct Verdicts(BTreeMap<Verdict, u64>);

/// Why cases were left unchecked, and how many for each reason.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Reasons(BTreeMap<String, u64>);

impl Tally {
    pub fn count(&mut self, row: &Row) {
        *self.verdicts.0.entry(row.verdict).or_default() += 1;
        self.outputs += row.outputs;
        self.float_outputs += row.float_outputs;
        self.flakes += u64::from(row.remark == Some(Remark::Flake));
        self.retried += u64::from(row.is_retried);
    }

    pub fn describe_retries(&self) -> Option<String> {
        let cases = counted(self.retried, "case");
        (self.retried > 0).then(|| format!("{cases} ran again without what it turned down"))
    }
}

impl Default for Verdicts {
    fn default() -> Self {
        use Verdict::*;
        let all =
            [Pass, Mismatch, Crash, Timeout, Rejected, Unsupported, Undefined, Inconclusive, Unmet];
        Self(all.map(|verdict| (verdict, 0)).into())
    }
}

impl FromIterator<Verdict> for Verdicts {
    fn from_iter<I: IntoIterator<Item = Verdict>>(verdicts: I) -> Self {
        let mut counts = Self::default();
        verdicts.into_iter().for_each(|verdict| *counts.0.entry(verdict).or_default() += 1);
        counts
    }
}

impl Verdicts {
    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }
}

impl fmt::Display for Verdicts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seen = self.0.iter().filter(|(_, count)| **count > 0);
        let parts: Vec<_> = seen.map(|(verdict, count)| format!("{count} {verdict}")).collect();
        f.write_str(&if parts.is_empty() { "no cases".to_owned() } else { parts.join(", ") })
    }
}

impl Reasons {
    /// Reasons that name an instruction or an invocation are all different, and would fill memory.
    const MOST: usize = 100;

    pub fn count(&mut self, verdict: Verdict, reason: &str) {
        let mut reason = format!("{verdict}: {}", reason.lines().next().unwrap_or_default());
        if self.0.len() >= Self::MOST && !self.0.contains_key(&reason) {
            reason = format!("{verdict}: other reasons");
        }
        *self.0.entry(reason).or_default() += 1;
    }

    pub fn commonest_first(&self) -> Vec<(&str, u64)> {
        let mut all: Vec<_> = self.0.iter().map(|(reason, &count)| (&**reason, count)).collect();
        all.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        all
    }
}

/// Such as `97.1% of 1200 outputs checked, 91.0% exactly`.
pub fn describe_outputs(outputs: Outputs) -> String {
    let total = outputs.total();
    if total == 0 {
        return "no outputs".to_owned();
    }
    // Rounded down, so that only all of them is 100%.
    let percent = |part: u64| (part as f64 * 1000.0 / total as f64).floor() / 10.0;
    let (checked, exact) = (percent(outputs.checked()), percent(outputs.exact));
    format!("{checked:.1}% of {} checked, {exact:.1}% exactly", counted(total, "output"))
}

/// Such as `1 case` or `2 cases`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
