//! `execute = "nir"`: Mesa's compilers for GPUs, judged with no GPU.

use crate::support::{self, assay, command, finish, installed, repository};
use assay_ir::spirv::Op;
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::tempdir;

fn nightly() -> Option<PathBuf> {
    installed("debian13").map(|_| repository().join("reports/nightly.toml"))
}

/// Writes `config.toml`, whose one target is `anv-26` but takes multiplication for subtraction. The
/// file `times-three.case` shows that.
fn write_broken_anv(folder: &Path) -> Option<()> {
    let real = installed("debian13/lib/libvulkan_intel.so")?;
    let manifest = support::wrap_driver(folder, &real, ".", [Op::IMul, Op::ISub])?;
    let config: toml::Table = fs::read_to_string(nightly()?).unwrap().parse().unwrap();
    let mut target = config["targets"]["anv-26"].clone();
    target["target"] = format!("vulkan:{}", manifest.display()).into();
    let config = toml::toml! { targets = { broken = target } };
    fs::write(folder.join("config.toml"), config.to_string()).unwrap();
    let case = fs::read_to_string(add_one()).unwrap();
    let case = case.replace("OpIAdd", "OpIMul").replace("OpConstant %u32 1", "OpConstant %u32 3");
    fs::write(folder.join("times-three.case"), case).unwrap();
    Some(())
}

fn add_one() -> PathBuf {
    repository().join("harness/tests/cli/add-one.case")
}

#[test]
fn what_the_lifter_cannot_follow_is_not_generated() {
    let Some(config) = nightly() else { return };
    for profile in ["image", "address"] {
        let folder = tempdir().unwrap();
        let line = ["fuzz", "--cases", "1", "--target", "anv-26", "--profile", profile, "--config"];
        finish(command(folder.path(), line).arg(&config)).exits(2).says("does not offer it");
    }
}

#[test]
fn each_driver_has_its_outputs_checked() {
    let Some(config) = nightly() else { return };
    for label in ["anv-26", "anv-26-tgl", "radv-26", "radv-26-navi21", "nvk-26", "turnip-26"] {
        let folder = tempdir().unwrap();
        let mut run =
            command(folder.path(), ["run", "--out", "out", "--target", label, "--config"]);
        let sum = repository().join("harness/tests/cli/subgroup-sum.case");
        finish(run.arg(&config).arg(add_one()).arg(sum)).exits(0);
        let summary = fs::read(folder.path().join("out/summary.json")).unwrap();
        let summary: serde_json::Value = serde_json::from_slice(&summary).unwrap();
        assert_eq!(summary["verdicts"]["pass"], 2, "{label}");
        assert_eq!(summary["outputs"]["unchecked"], 0, "{label}");
    }
}

#[test]
fn a_wrong_value_is_shown_in_the_nir_and_its_report_claims_no_hardware() {
    let folder = tempdir().unwrap();
    let Some(()) = write_broken_anv(folder.path()) else { return };
    let mut run = command(folder.path(), ["run", "--no-reduce", "--out", "out", "--config"]);
    finish(run.args(["config.toml", "times-three.case"])).exits(1);
    let finding = folder.path().join("out/findings/imul");
    let report = fs::read_to_string(finding.join("report.md")).unwrap();
    let has_line = |start: &str, end: &str| {
        report.lines().any(|line| line.contains(start) && line.ends_with(end))
    };
    // 41 - 3
    assert!(has_line("= iadd", "; 0x00000026"), "{report}");
    assert!(has_line("@store_ssbo", "this stores the wrong value"), "{report}");
    assert!(report.contains("No hardware ran this") && report.contains("register allocation"));
    assert!(has_line("cc repro.c", "exits 1 while the fault is there"), "{report}");
    assert!(!report.contains("optimiser off"), "ANV has no such switch");
    for file in ["repro.c", "nir.txt", "dump-final-nir.txt", "dump-gen-assembly.txt"] {
        assert!(finding.join(file).exists(), "{file}");
    }
    let line = report.lines().find(|line| line.starts_with("spirv-assay run")).unwrap();
    let programs = Path::new(support::PROGRAM).parent().unwrap().display();
    let path = format!("{programs}:{}", env::var("PATH").unwrap());
    finish(Command::new("sh").args(["-c", line]).current_dir(&finding).env("PATH", path)).exits(1);
    let flags = ["fuzz", "--cases", "1", "--compile-only", "--config", "config.toml"];
    assay(folder.path(), flags).exits(0).says("compiled only");
}

#[test]
fn the_pass_whose_absence_cures_a_repro_is_named_with_its_change() {
    let folder = tempdir().unwrap();
    let Some(()) = write_broken_anv(folder.path()) else { return };
    let mut reduce = command(folder.path(), ["reduce", "--out", "out", "--config", "config.toml"]);
    finish(
        reduce
            .args(["--target", "broken", "times-three.case"])
            .env("FAKE_CULPRIT", "nir_opt_misread"),
    )
    .exits(1);
    let finding = fs::read_dir(folder.path().join("out/findings")).unwrap().next().unwrap();
    let report = fs::read_to_string(finding.unwrap().path().join("report.md")).unwrap();
    for part in [
        "**Likeliest pass:** `nir_opt_misread`",
        "passes with `NIR_SKIP=nir_opt_misread`.",
        "-as written\n+misread\n",
    ] {
        assert!(report.contains(part), "{part} is not in\n{report}");
    }
}

#[test]
fn a_last_good_build_gets_the_shim_and_the_launcher_of_its_target() {
    let folder = tempdir().unwrap();
    let Some(()) = write_broken_anv(folder.path()) else { return };
    let good = installed("debian13/usr/share/vulkan/icd.d/intel_icd.json").unwrap();
    for (last_good, status) in [(good, 1), ("fake-device.json".into(), 0)] {
        let mut run =
            command(folder.path(), ["run", "times-three.case", "--config", "config.toml"]);
        finish(run.arg("--against").arg(format!("vulkan:{}", last_good.display()))).exits(status);
    }
}
