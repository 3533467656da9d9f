//! How much of what `--op` and `--type` asked for was checked.

use super::{digest::Digest, ledger::Standing, tally::counted};
use crate::campaign::Generated;
use assay_generate::Availability;
use assay_oracle::usage::Usage;
use serde::Serialize;
use std::collections::BTreeSet;

/// Of each list in the closing words. `summary.json` has them all.
const SHOWN: usize = 8;

/// The forms that a run was aimed at, on one target.
#[derive(Default, Serialize)]
pub struct Reach {
    #[serde(skip)]
    aim: String,
    checked: Vec<String>,
    /// The fewest checked outputs that one of those fed.
    least_outputs: Option<u64>,
    not_checked: Vec<String>,
    unsupported: Vec<String>,
    /// Named operations that have no form at the named types, in the target's kinds of module.
    no_such_form: Vec<String>,
}

impl Reach {
    /// `None` if the run had no aim.
    pub fn of(digest: &Digest, target: usize) -> Option<Self> {
        let manifest = &digest.run.manifest;
        let source = Generated::of(&manifest.origin).filter(|source| !source.aim.is_empty())?;
        let (aim, features) = (&source.aim, || source.chosen(&manifest.targets[target].info));
        let offered: BTreeSet<_> =
            features().flat_map(|each| aim.within_reach(&source.profiles, each)).collect();
        let availability = |usage: Usage| Availability::of(usage, features());
        let mut reach = Self { aim: aim.to_string(), ..Self::default() };
        for &usage in aim.usages() {
            let fed = digest.targets[target].totals.coverage.of(usage).unwrap_or_default();
            let list = match offered.contains(&usage) {
                true if fed.checked() > 0 => {
                    let least = reach.least_outputs.get_or_insert(u64::MAX);
                    *least = fed.checked().min(*least);
                    &mut reach.checked
                }
                true => &mut reach.not_checked,
                false if availability(usage) == Availability::Unsupported => &mut reach.unsupported,
                false => continue,
            };
            list.push(usage.to_string());
        }
        let formless = aim.ops().filter(|op| {
            let mut named = aim.usages().iter().filter(|&&usage| op.names(usage));
            named.all(|&usage| availability(usage) == Availability::NoSuchForm)
        });
        reach.no_such_form = formless.map(|op| op.to_string()).collect();
        Some(reach)
    }

    pub fn lines(&self) -> Vec<String> {
        let asked = self.checked.len() + self.not_checked.len() + self.unsupported.len();
        let depth = self
            .least_outputs
            .map(|least| format!(", each in {} or more", counted(least, "output")));
        let mut lines = vec![format!(
            "Aimed at {}: {} of {} checked{}",
            self.aim,
            self.checked.len(),
            counted(asked as u64, "form"),
            depth.unwrap_or_default()
        )];
        let lists = [
            ("not checked", &self.not_checked),
            ("unsupported", &self.unsupported),
            ("no such form", &self.no_such_form),
        ];
        for (title, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
            let more = match list.len().saturating_sub(SHOWN) {
                0 => String::new(),
                more => format!(", and {more} more"),
            };
            lines.push(format!("  {title}: {}{more}", list[..list.len().min(SHOWN)].join(", ")));
        }
        lines
    }
}

/// Why an aimed run cannot be green. One that is red keeps its status, since a crash checks no output.
pub fn missed(digest: &Digest) -> Option<String> {
    let all = (0..digest.targets.len()).map(|target| Reach::of(digest, target));
    let all: Vec<_> = all.collect::<Option<_>>()?;
    let records = digest.run.manifest.targets.iter().zip(&digest.targets);
    let is_reached = all.iter().zip(records).any(|(reach, (record, target))| {
        !reach.checked.is_empty() || record.compile_only && target.checked > 0
    });
    let aim = &all.first()?.aim;
    (!is_reached && digest.count(Standing::New) == 0)
        .then(|| format!("the run was aimed at {aim}, and nothing of it was checked"))
}
