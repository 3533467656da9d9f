//! Runs a program, and reads what it cost.

use crate::support;
use serde::Deserialize;
use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

const POLL: Duration = Duration::from_millis(2);

pub struct Cost {
    pub seconds: f64,
    /// Of the process alone, without its workers.
    pub peak_megabytes: f64,
}

/// The part of `summary.json` that the benchmark reads.
#[derive(Deserialize)]
pub struct Summary {
    pub cpu_seconds: CpuSeconds,
}

#[derive(Deserialize)]
pub struct CpuSeconds {
    pub harness: f64,
    pub target: f64,
}

/// Exit status 1 is no failure here, since real drivers have findings.
pub fn cost(command: &mut Command) -> Cost {
    let start = Instant::now();
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("it starts");
    let mut peak_megabytes = 0.0;
    loop {
        peak_megabytes = peak_of(child.id()).unwrap_or(peak_megabytes);
        if let Some(status) = child.try_wait().expect("it can be waited for") {
            assert!(matches!(status.code(), Some(0 | 1)), "{command:?} ended with {status}");
            return Cost { seconds: start.elapsed().as_secs_f64(), peak_megabytes };
        }
        thread::sleep(POLL);
    }
}

fn peak_of(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<f64>().ok()? * 1024.0 / 1e6)
}

/// Runs a `spirv-assay` command that judges, into a run folder of its own.
pub fn assay(folder: &Path, arguments: &[&str]) -> (Cost, Summary) {
    let out = tempfile::tempdir_in(folder).expect("a temporary folder");
    let cost = cost(support::command(folder, arguments).arg("--out").arg(out.path()));
    let summary = fs::read(out.path().join("summary.json")).expect("the run has a summary");
    (cost, serde_json::from_slice(&summary).expect("the summary is JSON"))
}

pub fn row(what: &str, figure: String, detail: String) {
    println!("  {what:<44}{figure:>8}   {detail}");
}
