//! Runs a short-lived program that is not under test, such as `glslangValidator` or `spirv-val`.

use anyhow::{Context, bail};
use std::{
    io::{Read, Seek},
    os::unix::process::CommandExt,
    process::{Command, ExitStatus},
    thread,
    time::{Duration, Instant},
};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(1);
const MOST_PRINTED_BYTES: u64 = 1 << 20;

/// How it ended, and what it printed on both streams. `package` is what provides it.
pub fn run(command: &mut Command, package: &str) -> anyhow::Result<(ExitStatus, String)> {
    let program = command.get_program().display().to_string();
    let mut log = tempfile::tempfile().context("cannot make a temporary file")?;
    // In our group, a Ctrl-C would end it, and that would pass for its answer.
    command.process_group(0).stdout(log.try_clone()?).stderr(log.try_clone()?);
    let mut child = command.spawn().with_context(|| {
        format!("cannot run {program}: install {package}, and have it on the PATH")
    })?;
    let started = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if started.elapsed() > TIME_LIMIT {
            child.kill().and_then(|()| child.wait())?;
            bail!("{program} did not finish in {} seconds", TIME_LIMIT.as_secs());
        }
        thread::sleep(POLL);
    };
    let mut printed = Vec::new();
    log.rewind()?;
    log.take(MOST_PRINTED_BYTES).read_to_end(&mut printed)?;
    Ok((status, String::from_utf8_lossy(&printed).into_owned()))
}
