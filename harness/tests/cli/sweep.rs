//! `sweep`.

use crate::support::{Driver, assay, script_target, tool};
use std::{fs, path::Path};

fn read(folder: &Path, file: &str) -> String {
    fs::read_to_string(folder.join(file)).unwrap()
}

fn sweep<'a>(target: &'a str, only: &'a str, out: &'a str) -> Vec<&'a str> {
    vec!["sweep", "--quick", "--no-reduce", "--target", target, "--only", only, "--out", out]
}

#[test]
fn a_correct_compiler_passes_with_every_input_of_a_small_source_counted() {
    let folder = tempfile::tempdir().unwrap();
    assay(folder.path(), sweep("builtin", "f16:i8:sat-rtp", "out")).exits(0);
    let summary: serde_json::Value =
        serde_json::from_str(&read(folder.path(), "out/summary.json")).unwrap();
    assert_eq!(summary["outputs"]["exact"], 1 << 16);
    assert_eq!(read(folder.path(), "out/sweep.csv").lines().count(), 1);
}

#[test]
fn wrong_inputs_come_as_ranges_whole_or_from_merged_shards() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, target) = (folder.path(), "builtin:convert-sat-nan-not-zero");
    assay(folder, sweep(target, "f16:i32", "whole")).exits(1).says("sweep.csv");
    let table = read(folder, "whole/sweep.csv");
    // The NaNs of f16, of each sign.
    for range in ["0x7c01,0x7fff,1023,", "0xfc01,0xffff,1023,"] {
        assert!(table.contains(&format!("builtin,opencl-f16-i32-sat,nan,{range}")), "{table}");
    }
    assert!(table.lines().skip(1).all(|row| row.contains(",nan,")), "{table}");
    let columns = ",opencl,f16,i32,sat-rtp,rtp,1,NaN,NaN,0x80000000,-2147483648,0,0\n";
    assert!(table.contains(columns), "{table}");
    let finding = fs::read_dir(folder.join("whole/findings")).unwrap().next().unwrap().unwrap();
    let saved = finding.path().join("original.case");
    assay(
        folder,
        ["run", "--no-reduce", "--target", target, "--out", "again", saved.to_str().unwrap()],
    )
    .exits(1);

    for (shard, out) in [("1/2", "first"), ("2/2", "second")] {
        assay(folder, [sweep(target, "f16:i32", out), vec!["--shard", shard]].concat()).exits(1);
    }
    assay(folder, ["report", "first", "second", "--out", "merged"]).exits(1);
    assert_eq!(read(folder, "merged/sweep.csv"), table);
    assay(
        folder,
        [sweep(target, "f16:i32", "known"), vec!["--baseline", "whole/failures.csv"]].concat(),
    )
    .exits(0);
}

#[test]
fn a_tool_that_swaps_a_rounding_mode_is_caught() {
    let (Some(assembler), Some(disassembler)) = (tool("spirv-as"), tool("spirv-dis")) else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let (assembler, disassembler) = (assembler.display(), disassembler.display());
    let body = format!(
        "{disassembler} \"$1\" | sed 's/FPRoundingMode RTP/FPRoundingMode RTN/' | {assembler} -o \"$2\" -"
    );
    let target = script_target(folder.path(), "swap", &body);
    assay(folder.path(), sweep(&target, "u32:f32:rtp,u32:f32:rtn", "out")).exits(1);
    let table = read(folder.path(), "out/sweep.csv");
    let rows: Vec<_> = table.lines().skip(1).collect();
    assert!(
        !rows.is_empty() && rows.iter().all(|row| row.contains("opencl-u32-f32-rtp,inexact,")),
        "{table}"
    );
}

#[test]
fn a_real_driver_widens_every_half() {
    let Some(target) = Driver::Lavapipe26.target() else { return };
    let folder = tempfile::tempdir().unwrap();
    assay(folder.path(), sweep(&target, "f16:f32", "out")).exits(0);
}

#[test]
fn a_filter_that_names_no_conversion_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    for (only, message) in [
        ("f33", "Nor is it a form"),
        ("bf16:rtp", "bf16 has no form \"rtp\""),
        ("f32:f17", "is not a type"),
        ("f64:f64", "no instruction converts"),
        ("f32:f16:up", "use default, "),
    ] {
        assay(folder.path(), sweep("builtin", only, "out")).exits(2).says(message);
    }
}
