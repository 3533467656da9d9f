//! The page's chart of findings against time.

use super::digest::Digest;
use serde::Serialize;

/// Its lines lie in a square of 100 by 100, with y downward.
#[derive(Serialize)]
pub struct Timeline {
    duration: String,
    most: usize,
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    target: usize,
    label: String,
    findings: usize,
    path: String,
}

/// `None` if nothing was found.
pub fn timeline(digest: &Digest) -> Option<Timeline> {
    let times_on = |target| {
        let items =
            digest.ledger.items().filter(|item| item.is_headline() && item.target == target);
        let mut times: Vec<_> = items.filter_map(|item| item.first_seen).map(f64::from).collect();
        times.sort_by(f64::total_cmp);
        times
    };
    let times: Vec<_> = (0..digest.targets.len()).map(times_on).collect();
    let most = times.iter().map(Vec::len).max().filter(|&most| most > 0)?;
    let end = times.iter().flatten().fold(digest.totals.seconds.max(0.1), |end, &at| end.max(at));
    let lines = times.iter().enumerate().map(|(target, times)| Line {
        target,
        label: digest.run.manifest.label(target).to_owned(),
        findings: times.len(),
        path: steps(times, end, most),
    });
    Some(Timeline { duration: duration(end), most, lines: lines.collect() })
}

fn steps(times: &[f64], end: f64, most: usize) -> String {
    const MOST_STEPS: usize = 500;
    let stride = times.len().div_ceil(MOST_STEPS);
    let shown = (1..).zip(times).filter(|(count, _)| (times.len() - count).is_multiple_of(stride));
    let steps: String = shown
        .map(|(count, at)| {
            format!("H{:.1}V{:.1}", at / end * 100.0, 100.0 - count as f64 / most as f64 * 100.0)
        })
        .collect();
    format!("M0 100{steps}H100")
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..10.0 => format!("{seconds:.1} s"),
        ..120.0 => format!("{seconds:.0} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

/// Such as `2026-03-01 02:00`, from RFC 3339.
pub fn date(started: &str) -> String {
    started.chars().take("2026-03-01T02:00".len()).collect::<String>().replace('T', " ")
}
