//! The closing words.

use crate::support::assay;
use std::fs;

#[test]
#[cfg(feature = "naga")]
fn the_first_run_ends_on_one_screen_with_the_gravest_first() {
    let folder = tempfile::tempdir().unwrap();
    let finished = assay(folder.path(), ["fuzz", "--cases", "12", "--no-reduce"]).exits(1);
    let words = finished.says("These are naga's bugs").says("The installation works").stdout;
    assert!(words.lines().count() <= 24, "{words}");
    assert!(words.lines().rev().nth(1).unwrap().ends_with("spirv-assay targets"), "{words}");
    let harms = ["(wrong value", "(invalid output", "(crash", "(hang", "(refusal"];
    let rank = |line: &str| harms.iter().position(|harm| line.contains(harm));
    let ranks = Vec::from_iter(words.lines().filter_map(rank));
    assert!(ranks.is_sorted() && ranks.first() < ranks.last(), "{words}");
}

#[test]
fn a_bad_file_is_told_once_however_many_targets_there_are() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("bad.spv"), "no module").unwrap();
    let arguments = ["run", "bad.spv", "--target", "builtin", "--target", "reference"];
    let finished = assay(folder.path(), arguments).exits(2);
    let printed = finished.stdout + &finished.stderr;
    assert_eq!(printed.matches("not a SPIR-V binary").count(), 1, "{printed}");
}
