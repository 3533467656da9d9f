//! Telling how a run is going, on standard error: a bar on a terminal, and plain lines in a log.

use crate::report::counted;
use assay_targets::console;
use indicatif::{ProgressBar, ProgressStyle};
use std::{
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

const FIRST_LINE: Duration = Duration::from_secs(5);
/// Lines come less and less often, down to this, so that a night's log stays short.
const LONGEST_SILENCE: Duration = Duration::from_secs(300);
/// Further findings are only counted, and left to the closing words.
const FINDINGS_TOLD: u64 = 5;
const BAR_STEPS: u64 = 1000;

pub struct Progress {
    is_quiet: bool,
    bar: ProgressBar,
    next_line: Mutex<Duration>,
    /// Over all targets.
    expected_rows: Option<u64>,
    time: Option<Duration>,
    pub rows: AtomicU64,
    pub findings: AtomicU64,
    pub examining: AtomicU64,
}

impl Progress {
    pub fn new(is_quiet: bool, expected_rows: Option<u64>, time: Option<Duration>) -> Self {
        let bar = if is_quiet { ProgressBar::hidden() } else { ProgressBar::new(BAR_STEPS) };
        let style = ProgressStyle::with_template("{bar:24.cyan/blue} {percent:>3}% {wide_msg}");
        bar.set_style(style.expect("the template is well formed"));
        let (rows, findings, examining) = Default::default();
        Self {
            is_quiet,
            bar,
            next_line: Mutex::new(FIRST_LINE),
            expected_rows,
            time,
            rows,
            findings,
            examining,
        }
    }

    pub fn announce(&self, line: &str) {
        if !self.is_quiet {
            self.bar.suspend(|| console::complain(line));
        }
    }

    pub fn found(&self, name: &str, summary: &str) {
        if self.findings.fetch_add(1, Relaxed) < FINDINGS_TOLD {
            self.announce(&format!("found {name}: {}", summary.lines().next().unwrap_or_default()));
        }
    }

    pub fn show(&self, elapsed: Duration) {
        let rows = self.rows.load(Relaxed);
        let mut line = format!(
            "{}: {rows}",
            humantime::format_duration(Duration::from_secs(elapsed.as_secs()))
        );
        line.extend(self.expected_rows.map(|expected| format!(" of {expected}")));
        line += &format!(" judged, {}", counted(self.findings.load(Relaxed), "new finding"));
        if let examining @ 1.. = self.examining.load(Relaxed) {
            line += &format!(", examining {}", counted(examining, "failure"));
        }
        if !self.bar.is_hidden() {
            let by_rows =
                self.expected_rows.map_or(0.0, |expected| rows as f64 / expected.max(1) as f64);
            let by_time = self.time.map_or(0.0, |time| elapsed.div_duration_f64(time));
            self.bar.set_position((by_rows.max(by_time).min(1.0) * BAR_STEPS as f64) as u64);
            self.bar.set_message(line);
        } else if let Ok(mut next_line) = self.next_line.lock()
            && elapsed >= *next_line
        {
            *next_line = elapsed + (elapsed / 4).clamp(FIRST_LINE, LONGEST_SILENCE);
            self.announce(&line);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
