//! `reduce`, the folders of findings, and the corpus of repros from real compilers.

use crate::support::{Driver, assay, finish, repository, script_target, system_tool, tool};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut all: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    all.sort();
    all
}

fn in_repository(path: &str) -> String {
    repository().join(path).display().to_string()
}

/// Reduces a file of the repository, and gives the folder of its only finding.
fn reduce(folder: &Path, case: &str, target: &str) -> PathBuf {
    assay(folder, ["reduce", &in_repository(case), "--target", target, "--out", "out"]).exits(1);
    let [finding] = &entries(&folder.join("out/findings"))[..] else { panic!("not one finding") };
    finding.clone()
}

#[test]
fn a_case_that_does_not_fail_is_not_reduced() {
    let (folder, case) = (TempDir::new().unwrap(), in_repository("harness/tests/cli/add-one.case"));
    assay(folder.path(), ["reduce", &case, "--target", "builtin", "--out", "out"])
        .exits(2)
        .says("does not fail on builtin");
    assert!(!folder.path().join("out").exists());
}

#[test]
fn a_report_states_the_fault_its_rule_and_its_pass() {
    let (folder, fault) = (TempDir::new().unwrap(), "convert-sat-nan-not-zero");
    let finding =
        reduce(folder.path(), &format!("corpus/faults/{fault}.case"), &format!("builtin:{fault}"));
    assert!(finding.ends_with("convertftos-f32-i32-sat-nan"));
    let report = fs::read_to_string(finding.join("report.md")).unwrap();
    for part in [
        "for NaN input",
        "allowed:     0x00000000 (0)",
        "rule:",
        "; WRONG: stored",
        "`lower-conversions`",
        "run reduced.case",
    ] {
        assert!(report.contains(part), "{part} is not in\n{report}");
    }
}

#[test]
fn a_compilers_message_stays_text_in_the_report_and_the_folders_name() {
    let folder = TempDir::new().unwrap();
    let script = "echo 'error: ../../up ``` <img src=x> $(id) *bold* here' >&2; exit 1";
    let finding = reduce(
        folder.path(),
        "harness/tests/cli/add-one.case",
        &script_target(folder.path(), "tool", script),
    );
    assert!(finding.ends_with("refused-up-img-src-x-id-bold-here"), "{}", finding.display());
    let report = fs::read_to_string(finding.join("report.md")).unwrap();
    // The message has three backticks, so whatever holds it as code is opened by four.
    for (place, _) in report.match_indices("<img") {
        assert_eq!(report[..place].matches("````").count() % 2, 1, "{report}");
    }
}

#[test]
fn poison_that_follows_from_a_wrong_value_has_the_id_of_that_value() {
    let Some(target) = target_of("spirv-opt-2026") else { return };
    let folder = TempDir::new().unwrap();
    let finding = reduce(folder.path(), "harness/tests/cli/clamp-to-folded-bound.case", &target);
    assert!(finding.ends_with("sconvert-i16-i32-constant-negative"), "{}", finding.display());
}

/// What to give `--target` for a folder of the corpus, if that compiler is installed.
fn target_of(label: &str) -> Option<String> {
    match label {
        "naga" => Some(label.into()),
        "spirv-opt-2026" => Some(format!("spirv-opt:{}", tool("spirv-opt")?.display())),
        "lavapipe-22" => Driver::Lavapipe22.target(),
        "lavapipe-26" => Driver::Lavapipe26.target(),
        "clover" => Driver::Clover.target(),
        other => panic!("name the target of corpus/findings/{other} here"),
    }
}

#[test]
fn every_repro_of_the_corpus_is_defined_and_fails_on_its_own_compiler_only() {
    for cases in entries(&repository().join("corpus/findings")) {
        let folder = TempDir::new().unwrap();
        let statuses = |target: &str, out: &str, status| {
            assay(
                folder.path(),
                ["run", cases.to_str().unwrap(), "--no-reduce", "--target", target, "--out", out],
            )
            .exits(status);
            let rows = fs::read_to_string(folder.path().join(out).join("results.csv")).unwrap();
            assert_eq!(rows.lines().count(), entries(&cases).len(), "{rows}");
            rows
        };
        for sound in ["reference", "builtin"] {
            let rows = statuses(sound, sound, 0);
            assert!(rows.lines().all(|row| row.contains(",Pass,")), "{rows}");
        }
        if let Some(target) = target_of(cases.file_name().unwrap().to_str().unwrap()) {
            let rows = statuses(&target, "own", 1);
            assert!(
                rows.lines().all(|row| row.contains(",Fail,") || row.contains(",Crash,")),
                "{rows}"
            );
        }
    }
}

/// Reduces a case on the driver with its bug, and runs the `repro.c` that comes of it on both drivers.
fn repro_tells_apart(case: &str, [faulty, sound]: [Driver; 2], library: &str, variable: &str) {
    let (Some(target), Some(cc), Some(validator)) =
        (faulty.target(), system_tool("cc"), tool("spirv-val"))
    else {
        return;
    };
    let folder = TempDir::new().unwrap();
    let finding = reduce(folder.path(), case, &target);
    finish(Command::new(validator).arg(finding.join("reduced.spv"))).exits(0);
    finish(
        Command::new(cc)
            .current_dir(&finding)
            .args(["-Wall", "-Werror", "repro.c", library, "-o", "repro"]),
    )
    .exits(0);
    for (driver, status) in [(faulty, 1), (sound, 0)] {
        if let Some(manifest) = driver.manifest() {
            finish(Command::new(finding.join("repro")).env(variable, manifest)).exits(status);
        }
    }
}

#[test]
fn a_vulkan_repro_fails_only_on_the_driver_with_the_bug() {
    let case = "corpus/findings/lavapipe-26/fconvert-f64-f16-rte-subnormal.case";
    repro_tells_apart(
        case,
        [Driver::Lavapipe26, Driver::Lavapipe22],
        "-lvulkan",
        "VK_ICD_FILENAMES",
    );
}

#[test]
fn an_opencl_repro_fails_only_on_the_runtime_with_the_bug() {
    let case = "corpus/findings/clover/convertftos-f32-i32-sat-nan.case";
    repro_tells_apart(case, [Driver::Clover, Driver::Pocl], "-lOpenCL", "OCL_ICD_VENDORS");
}
