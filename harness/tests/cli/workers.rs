//! Tools and drivers that misbehave: each case gets its verdict, and nothing is left running.

use crate::support::{self, command, finish, script_target};
use std::{
    fs,
    path::Path,
    process::Stdio,
    thread,
    time::{Duration, Instant},
};
use tempfile::tempdir;

/// Every process of a test inherits this variable, set to the test's folder.
const MARK: &str = "SPIRV_ASSAY_TEST_FOLDER";

/// Adds 1 to a word. Its name can be found in the module.
fn write_case(folder: &Path, name: &str) {
    let text = include_str!("add-one.case").replace("NAME", name);
    fs::write(folder.join(name).with_extension("case"), text).unwrap();
}

fn running(folder: &Path) -> usize {
    let mark = format!("{MARK}={}\0", folder.display());
    let environments = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| fs::read(entry.path().join("environ")).ok());
    environments.filter(|bytes| String::from_utf8_lossy(bytes).contains(&mark)).count()
}

/// Runs the cases in the order of their names, and gives the status of each.
fn statuses(folder: &Path, target: &str, names: &[&str], exit_status: i32) -> Vec<String> {
    names.iter().for_each(|name| write_case(folder, name));
    let flags = [
        "run",
        "--target",
        target,
        "--timeout",
        "2s",
        "--jobs",
        "1",
        "--no-reduce",
        "--out",
        "run",
    ];
    finish(
        command(folder, flags)
            .args(names.iter().map(|name| format!("{name}.case")))
            .env(MARK, folder),
    )
    .exits(exit_status);
    assert_eq!(running(folder), 0, "processes were left behind");
    let results = fs::read_to_string(folder.join("run/results.csv")).unwrap();
    results.lines().map(|row| row.split(',').nth(1).unwrap().to_owned()).collect()
}

/// A tool that copies, but does this with the module named `b-victim`.
fn assert_verdict(misdeed: &str, status: &str, message: &str) {
    let folder = tempdir().unwrap();
    let target = script_target(
        folder.path(),
        "tool.sh",
        &format!("grep -q victim $1 || exec cp $1 $2\n{misdeed}"),
    );
    assert_eq!(
        statuses(folder.path(), &target, &["a", "b-victim", "c"], 1),
        ["Pass", status, "Pass"],
        "{misdeed}"
    );
    let finding = fs::read_dir(folder.path().join("run/findings"))
        .unwrap()
        .flatten()
        .find(|entry| entry.path().is_dir());
    let report = fs::read_to_string(finding.unwrap().path().join("report.md")).unwrap();
    assert!(report.contains(message), "{misdeed}: {report}");
}

#[test]
fn a_tool_that_crashes() {
    assert_verdict("echo \"f.c:7: g: Assertion 'x' failed.\" >&2; kill -SEGV $$", "Crash", "f.c:7");
}

#[test]
fn a_tool_that_hangs_with_children_in_another_session() {
    assert_verdict("setsid sleep 600 & sleep 600", "Timeout", "");
}

#[test]
fn a_tool_that_prints_without_end() {
    assert_verdict("while :; do head -c 1000000 /dev/zero; sleep 0.05; done", "Timeout", "");
}

#[test]
fn a_tool_that_writes_garbage_or_nothing_or_refuses() {
    assert_verdict("echo garbage > $2", "Fail", "");
    assert_verdict("head -c 60 $1 > $2", "Fail", "");
    assert_verdict("true", "Fail", "wrote nothing");
    assert_verdict("echo 'error: not today' >&2; exit 1", "Fail", "not today");
}

#[test]
fn a_tool_that_changes_one_opcode() {
    // The first word of OpIAdd becomes that of OpISub.
    assert_verdict(
        r"LC_ALL=C sed 's/\x80\x00\x05\x00/\x82\x00\x05\x00/' $1 > $2",
        "Fail",
        "OpIAdd",
    );
}

#[test]
fn a_tool_that_leaves_a_child_running() {
    let folder = tempdir().unwrap();
    let target = script_target(folder.path(), "tool.sh", "cp $1 $2; setsid sleep 600 &");
    assert_eq!(statuses(folder.path(), &target, &["a"], 0), ["Pass"]);
}

#[test]
fn a_driver_that_is_killed_whenever_it_meets_one_module() {
    let folder = tempdir().unwrap();
    let Some(target) = support::fake_device(folder.path(), "k") else { return };
    assert_eq!(
        statuses(folder.path(), &target, &["a", "b-victim", "c"], 1),
        ["Pass", "Crash", "Pass"]
    );
}

#[test]
fn a_driver_that_is_stuck_in_a_shader() {
    let folder = tempdir().unwrap();
    let Some(target) = support::fake_device(folder.path(), "V") else { return };
    assert_eq!(
        statuses(folder.path(), &target, &["a", "b-victim", "c"], 1),
        ["Pass", "Timeout", "Pass"]
    );
}

#[test]
fn workers_and_their_tools_die_with_the_harness() {
    let folder = tempdir().unwrap();
    let target =
        script_target(folder.path(), "tool.sh", "setsid sleep 600 & touch started; sleep 600");
    let mut harness = command(folder.path(), ["targets", "--timeout", "10m", "--target", &target]);
    let mut harness = harness.env(MARK, folder.path()).stdout(Stdio::null()).spawn().unwrap();
    let wait_until = |holds: &dyn Fn() -> bool| {
        let start = Instant::now();
        while !holds() {
            assert!(start.elapsed() < Duration::from_secs(60));
            thread::sleep(Duration::from_millis(20));
        }
    };
    wait_until(&|| folder.path().join("started").exists());
    assert!(running(folder.path()) >= 4);
    harness.kill().unwrap();
    harness.wait().unwrap();
    wait_until(&|| running(folder.path()) == 0);
}
