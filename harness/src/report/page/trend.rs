//! The page's tables of this night beside earlier ones.

use crate::{
    baseline::row_name,
    report::{chart, summary::Night},
};
use serde::Serialize;

#[derive(Serialize)]
pub struct Trend {
    /// `None` for all targets together.
    target: Option<usize>,
    /// The longest bar.
    most: usize,
    /// The newest comes first.
    rows: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    date: String,
    is_this_run: bool,
    seed: Option<String>,
    cases: u64,
    /// New, pre-existing, known and fixed.
    counts: [usize; 4],
    versions: Vec<Version>,
}

#[derive(Serialize)]
struct Version {
    label: String,
    version: String,
    /// The last night that had this target had another version of it.
    is_changed: bool,
}

/// That of all targets, and one for each if there are several. None if there is no other night.
pub fn trends(tonight: &Night, history: &[Night], most_nights: usize) -> Vec<Trend> {
    let mut nights: Vec<_> =
        history.iter().filter(|night| night.started != tonight.started).collect();
    if nights.is_empty() {
        return Vec::new();
    }
    nights.push(tonight);
    nights.sort_by(|a, b| b.started.cmp(&a.started));
    let are_several = (nights.iter().flat_map(|night| &night.targets))
        .any(|target| Some(&target.label) != tonight.targets.first().map(|first| &first.label));
    let each = (0..tonight.targets.len()).filter(|_| are_several).map(Some);
    let trend = |target: Option<usize>| {
        let label = target.map(|target| tonight.targets[target].label.as_str());
        let rows = (0..nights.len()).filter_map(|at| row(&nights[at..], tonight, label));
        let rows: Vec<_> = rows.take(most_nights).collect();
        let most = rows.iter().map(|row| row.counts.iter().sum()).fold(1, usize::max);
        Trend { target, most, rows }
    };
    [None].into_iter().chain(each).map(trend).collect()
}

/// Of the first of `nights`. `None` if it did not have the one target that `label` names.
fn row(nights: &[&Night], tonight: &Night, label: Option<&str>) -> Option<Row> {
    let (night, earlier) = nights.split_first()?;
    let mut targets = night.targets.iter().filter(|t| label.is_none_or(|label| label == t.label));
    let versions = targets.clone().map(|target| {
        let mut before = earlier.iter().flat_map(|night| &night.targets);
        let before = before.find(|before| before.label == target.label);
        Version {
            label: target.label.clone(),
            version: target.version.clone(),
            is_changed: before.is_some_and(|before| before.version != target.version),
        }
    });
    let prefix = label.map(|label| row_name(label, "")).unwrap_or_default();
    let count = |names: &Vec<String>| names.iter().filter(|name| name.starts_with(&prefix)).count();
    Some(Row {
        date: chart::date(&night.started),
        is_this_run: night.started == tonight.started,
        seed: night.settings.get("seed").cloned(),
        versions: versions.collect(),
        cases: if label.is_some() { targets.next()?.cases } else { night.cases },
        counts: [&night.new, &night.preexisting, &night.known, &night.fixed].map(count),
    })
}
