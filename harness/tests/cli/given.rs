//! What `run` makes of folders, links, changed files and large buffers, and what it counts as checked.

use crate::{
    inputs::{Bench, DIVIDE, example_case, words},
    support::{PROGRAM, finish},
    validity::tool_writing,
};
use std::{fs, os::unix::fs::symlink, process::Command};

/// A kernel that stores `stored` in its second argument, where `%x` is from its first.
fn copier(stored: &str) -> String {
    format!(
        "OpCapability Addresses OpCapability Kernel OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %k \"divide\" %void = OpTypeVoid %u32 = OpTypeInt 32 0 %three = OpConstant %u32 3
        %pointer = OpTypePointer CrossWorkgroup %u32 %fn = OpTypeFunction %void %pointer %pointer
        %k = OpFunction %void None %fn %from = OpFunctionParameter %pointer %to = OpFunctionParameter %pointer
        %entry = OpLabel %x = OpLoad %u32 %from %tripled = OpIMul %u32 %x %three OpStore %to {stored}
        OpReturn OpFunctionEnd"
    )
}

#[test]
fn a_bare_module_that_only_copies_catches_a_tool_that_triples() {
    let bench = Bench::new().with("copy.spvasm", copier("%x"));
    bench.run(&["copy.spvasm"]).exits(0);
    assert_eq!(bench.count("outputs", "exact"), 1);
    bench.run_on(&tool_writing(&bench, &copier("%tripled")), &["copy.spvasm"]).exits(1);
    assert_eq!(bench.count("verdicts", "mismatch"), 1);
}

fn rows(bench: &Bench) -> Vec<String> {
    let results = String::from_utf8(bench.read("out/results.csv")).unwrap();
    let name = |row: &str| row.split(',').next().unwrap().trim_start_matches("reference/").into();
    results.lines().map(name).collect()
}

const READS_A_FILE: &str =
    "#!amber\nBUFFER b DATA_TYPE int32 SIZE 1 FILE TEXT 0.bin\nEXPECT b IDX 0 GT 0";

#[test]
fn links_to_folders_are_followed_and_each_folder_runs_once() {
    let bench = Bench::new()
        .with("in/real/a.case", example_case())
        .with("elsewhere/b.amber", READS_A_FILE)
        .with("elsewhere/0.bin", "1");
    for (link, to) in [
        ("in/alias", "real"),
        ("in/linked", "../elsewhere"),
        ("in/twice", "../elsewhere"),
        ("in/real/up", ".."),
        ("elsewhere/back", "../in"),
    ] {
        symlink(to, bench.path(link)).unwrap();
    }
    bench.run(&["in"]).exits(0);
    assert_eq!(rows(&bench), ["linked/b.amber", "real/a.case"]);
}

#[test]
fn nothing_that_may_be_a_test_is_passed_over_in_silence() {
    let bench = Bench::new()
        .with("in/good.case", example_case())
        .with("in/probe.shader_test", "[test]\nprobe sbo int 0 0 == 1")
        .with("in/junk.shader_test", "no section")
        .with("in/typo.shader_test", "[compute shader sprv]\n[test]\ncompute 1 1 1");
    symlink("missing", bench.path("in/dangling")).unwrap();
    symlink("circle", bench.path("in/circle")).unwrap();
    finish(Command::new("mkfifo").arg(bench.path("in/pipe.amber"))).exits(0);
    let finished = bench.run(&["in"]).exits(2);
    for name in [
        "probe.shader_test",
        "junk.shader_test",
        "typo.shader_test",
        "dangling",
        "circle",
        "pipe.amber",
    ] {
        assert!(finished.stderr.contains(&format!("error: reference/{name}")), "{finished:?}");
    }
    assert_eq!(bench.count("verdicts", "pass"), 1);
}

#[test]
fn resuming_notices_a_change_in_any_file_that_a_case_reads() {
    let shader = "#version 450\n#extension GL_GOOGLE_include_directive : require\n#include \"lib/a.h\"\nvoid main() {}";
    let script = ["a.amber"];
    let kernel = ["a.spvasm", "--buffer", "data", "by"];
    for (arguments, changed) in
        [(&script[..], "a.amber"), (&script, "0.bin"), (&kernel, "data"), (&["a.comp"], "lib/b.h")]
    {
        let bench = (Bench::new().with("a.amber", READS_A_FILE).with("0.bin", "1"))
            .with("a.spvasm", DIVIDE)
            .with("data", words(&[10]))
            .with("by", words(&[5]))
            .with("a.comp", shader)
            .with("lib/a.h", "#include \"b.h\"\n")
            .with("lib/b.h", "");
        let first = bench.run(arguments);
        let resume = [
            &["run", "--target", "reference", "--no-reduce", "--out", "out", "--resume"],
            arguments,
        ]
        .concat();
        assert!(
            !bench.assay(&resume).exits(first.status.unwrap()).stderr.contains("cannot resume")
        );
        fs::write(bench.path(changed), [bench.read(changed), b"\n\n\n\n".into()].concat()).unwrap();
        bench.assay(&resume).exits(2).says(&format!("{} has changed", arguments[0]));
    }
}

#[test]
fn a_requirement_is_met_by_what_fed_a_checked_output() {
    let adds_floats_in_vain = example_case()
        .replace("%zero =", "%f32 = OpTypeFloat 32\n%one = OpConstant %f32 1\n%zero =")
        .replace("OpReturn\n", "%unused = OpFAdd %f32 %one %one\nOpReturn\n");
    let bench = Bench::new().with("a.case", adds_floats_in_vain);
    for (feature, status) in [("integer", 0), ("ids", 0), ("float", 2), ("flow", 2), ("atomic", 2)]
    {
        bench.run(&["a.case", "--require", feature]).exits(status);
    }
    bench.run_on("builtin", &["a.case", "--require", "integer", "--compile-only"]).exits(2);
    for target in ["builtin", "reference"] {
        for (feature, status) in [("f16", 0), ("convert", 0), ("f64", 2)] {
            let flags =
                ["sweep", "--only", "f16:f32", "--quick", "--target", target, "--require", feature];
            bench.assay(&flags).exits(status);
        }
    }
}

#[test]
fn each_profile_meets_its_own_requirement() {
    let bench = Bench::new();
    for profile in "integer float flow convert bf16 subgroup atomic ids layout spec".split(' ') {
        let flags = format!(
            "fuzz --target reference --env vulkan --seed 1 --cases 4 --profile {profile} --require {profile}"
        );
        bench.assay(&Vec::from_iter(flags.split(' '))).exits(0);
    }
}

#[test]
fn a_huge_buffer_runs_or_is_refused_under_a_cap_on_memory() {
    let case = example_case().replace("7*2", "7*2 0*67108860");
    let bench = Bench::new().with("in/huge.case", case).with("in/small.case", example_case());
    // The buffer has 256 MiB. The interpreter holds it twice, and a compiler five times.
    for (target, mebibytes, status) in
        [("reference", 400, 2), ("reference", 1000, 0), ("builtin", 1000, 2)]
    {
        let _ = fs::remove_dir_all(bench.path("out"));
        let script = format!(
            "ulimit -v {}; exec \"$0\" run in --jobs 1 --out out --target {target}",
            mebibytes * 1024
        );
        let mut shell = Command::new("sh");
        // Each of glibc's arenas would take 64 MiB of the cap.
        shell.env("MALLOC_ARENA_MAX", "1").current_dir(bench.path(""));
        let finished = finish(shell.args(["-c", &script, PROGRAM])).exits(status);
        assert_eq!(finished.stderr.contains("MiB more memory"), status == 2);
        assert_eq!(bench.count("verdicts", "pass"), if status == 0 { 2 } else { 1 });
    }
}
