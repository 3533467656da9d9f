//! `reduce`, the folders of findings, and the corpus of repros from real compilers.

use crate::{
    runs::Desk,
    support::{
        Driver, assay, command, finish, repository, script_target, swapping_device,
        swapping_loader, swapping_script, system_tool, tool,
    },
};
use assay_ir::spirv::Op;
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
    only_finding(folder)
}

fn only_finding(folder: &Path) -> PathBuf {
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
    let folder = TempDir::new().unwrap();
    let script = swapping_script(Op::SConvert, Op::UConvert, 4);
    let target = script_target(folder.path(), "tool", &script);
    let finding = reduce(folder.path(), "harness/tests/cli/clamp-to-folded-bound.case", &target);
    let id = finding.file_name().unwrap().to_str().unwrap();
    assert!(id.starts_with("sconvert-") && id.ends_with("-negative"), "{id}");
}

/// Whether they still fail on their own compilers is for `reports/replay.sh` to say.
#[test]
fn every_kept_repro_passes_on_the_interpreter_and_on_our_compiler() {
    const UNJUDGED: [&str; 4] = [
        // Its clusters of 16 fit the subgroups of its own device.
        "builtin/anv-26/crash-sigabrt-free-or-corruption-prev/reduced.case,Warn",
        "reference/anv-26/crash-sigabrt-free-or-corruption-prev/reduced.case,Warn",
        // It requires subgroups of 64.
        "builtin/intel/builtin-subgroup-mask/reduced.case,Skip",
        // It branches on an atomic load that it does not record.
        "builtin/naga/undefined-atomicload/reduced.case,Warn",
    ];
    for kept in ["corpus/findings", "reports/findings"] {
        let files = walkdir::WalkDir::new(repository().join(kept)).into_iter().flatten();
        let cases = files.filter(|file| file.path().extension() == Some("case".as_ref()));
        let repros = cases.filter(|file| file.file_name() != "original.case").count();
        let desk = Desk::new();
        let flags = "--no-reduce --target reference --target builtin --out run";
        assay(desk.root(), ["run", &in_repository(kept)].into_iter().chain(flags.split(' ')))
            .exits(0);
        let mut rows = desk.results("run");
        assert_eq!(rows.len(), 2 * repros);
        rows.retain(|row| !row.ends_with(",Pass") && !UNJUDGED.contains(&&**row));
        assert_eq!(rows, [""; 0]);
    }
}

/// Reduces a case on a stand-in with a fault, and builds the `repro.c` that comes of it.
fn build_repro(reduce: &mut Command, folder: &Path, library: &str) -> Option<PathBuf> {
    let (cc, validator) = (system_tool("cc")?, tool("spirv-val")?);
    finish(reduce.args(["--out", "out"])).exits(1);
    let finding = only_finding(folder);
    finish(Command::new(validator).arg(finding.join("reduced.spv"))).exits(0);
    let flags = ["-Wall", "-Werror", "repro.c", library, "-o", "repro"];
    finish(Command::new(cc).current_dir(&finding).args(flags)).exits(0);
    Some(finding.join("repro"))
}

#[test]
fn a_vulkan_repro_fails_only_on_the_driver_with_the_bug() {
    let desk = Desk::new();
    let Some(faulty) = swapping_device(desk.root(), Op::IMul, Op::IAdd) else { return };
    desk.write("a.case", &include_str!("add-one.case").replace("OpIAdd", "OpIMul"));
    let target = format!("vulkan:{}", faulty.display());
    let mut reduce = command(desk.root(), ["reduce", "a.case", "--target", &target]);
    let Some(repro) = build_repro(&mut reduce, desk.root(), "-lvulkan") else { return };
    let on = |manifest| finish(Command::new(&repro).env("VK_DRIVER_FILES", manifest));
    on(faulty).exits(1).says("allowed 0x");
    for sound in Driver::VULKAN.into_iter().filter_map(Driver::manifest) {
        on(sound).exits(0);
    }
}

#[test]
fn an_opencl_repro_fails_only_on_the_runtime_with_the_bug() {
    let desk = Desk::new();
    let (Some(target), Some(faulty)) =
        (Driver::Pocl.target(), swapping_loader(desk.root(), Op::IMul, Op::IAdd))
    else {
        return;
    };
    desk.write("a.case", include_str!("square.case"));
    let mut reduce = command(desk.root(), ["reduce", "a.case", "--target", &target]);
    reduce.env("OPENCL_DYLIB_PATH", &faulty);
    let Some(repro) = build_repro(&mut reduce, desk.root(), "-lOpenCL") else { return };
    for manifest in Driver::OPENCL.into_iter().filter_map(Driver::manifest) {
        let mut repro = Command::new(&repro);
        repro.env("OCL_ICD_VENDORS", manifest).env("POCL_CACHE_DIR", desk.root());
        finish(&mut repro).exits(0);
        finish(repro.env("LD_PRELOAD", &faulty)).exits(1).says("allowed 0x");
    }
}
