//! Exports, built and run on real drivers.

use crate::support::{self, Driver, Finished, assay, finish};
use assay_ir::{Environment, Features};
use spirv_assay::{
    case::Case,
    export::{Format, export},
    generate::{self, Profile},
};
use std::{fs, path::Path, process::Command};
use tempfile::{TempDir, tempdir};

const ADD_ONE: &str = include_str!("add-one.case");

/// The Rust export, around a case of ours.
mod as_rust {
    include!("../../src/export/shader-test.rs.txt");
    const CASE: &str = super::ADD_ONE;
}

fn exported(case: &Case, format: Format) -> anyhow::Result<String> {
    export(case, format, &Features::everything(case.environment))
}

struct Repro(TempDir);

impl Repro {
    fn build(source: &str) -> Option<Self> {
        let (header, library) = match source.contains("<CL/cl.h>") {
            true => ("/usr/include/CL/cl.h", "-lOpenCL"),
            false => ("/usr/include/vulkan/vulkan.h", "-lvulkan"),
        };
        support::installed(header)?;
        let folder = tempdir().unwrap();
        fs::write(folder.path().join("repro.c"), source).unwrap();
        let mut compiler = Command::new(support::system_tool("cc")?);
        finish(compiler.current_dir(&folder).args(["-Wall", "-Werror", "repro.c", library]))
            .exits(0);
        Some(Self(folder))
    }

    fn of(case: &Case) -> Option<Self> {
        Self::build(&exported(case, Format::C).unwrap())
    }

    fn on(&self, manifest: &Path, arguments: &[&str]) -> Finished {
        let mut program = Command::new(self.0.path().join("a.out"));
        program
            .env("VK_DRIVER_FILES", manifest)
            .env("OCL_ICD_VENDORS", manifest)
            .env("POCL_CACHE_DIR", self.0.path());
        finish(program.args(arguments))
    }
}

#[test]
fn c_exits_1_on_the_driver_with_the_bug_and_0_on_another() {
    for (text, wrong, right) in [
        (include_str!("vulkan-bug.case"), Driver::Lavapipe22, Driver::Lavapipe26),
        (include_str!("opencl-bug.case"), Driver::Clover, Driver::Intel),
    ] {
        let repro = Repro::of(&Case::parse(text).unwrap());
        let (Some(repro), Some(wrong), Some(right)) = (repro, wrong.manifest(), right.manifest())
        else {
            continue;
        };
        repro.on(&wrong, &[]).exits(1).says("allowed 0x");
        repro.on(&right, &[]).exits(0);
    }
}

#[test]
fn c_exits_77_where_the_device_lacks_something() {
    let case = Case::parse(
        &ADD_ONE.replace("OpCapability Shader", "OpCapability Shader\nOpCapability Float64"),
    )
    .unwrap();
    let (Some(repro), Some(swift), Some(lavapipe)) =
        (Repro::of(&case), Driver::SwiftShader.manifest(), Driver::Lavapipe22.manifest())
    else {
        return;
    };
    repro.on(&swift, &[]).exits(77).says("shaderFloat64");
    repro.on(&lavapipe, &["LLVMpipe"]).exits(0);
    repro.on(&lavapipe, &["radeon"]).exits(77).says("radeon");
    repro.on(Path::new("/no/such.json"), &[]).exits(77);
}

#[test]
fn c_tells_a_lost_device_and_a_crash_from_being_killed() {
    let folder = tempdir().unwrap();
    let (Some(target), Some(repro)) =
        (support::fake_device(folder.path(), "LBK."), Repro::of(&Case::parse(ADD_ONE).unwrap()))
    else {
        return;
    };
    let manifest = Path::new(target.strip_prefix("vulkan:").unwrap());
    repro.on(manifest, &[]).exits(1);
    repro.on(manifest, &[]).exits(1).says("the driver crashed");
    repro.on(manifest, &[]).exits(99).says("signal 9");
    repro.on(manifest, &[]).exits(0);
}

/// The same program is right for subgroups of 4 and of 8.
#[test]
fn c_has_results_for_each_subgroup_size() {
    let case = Case::parse(include_str!("subgroup-sum.case")).unwrap();
    let Some(repro) = Repro::of(&case) else { return };
    for manifest in Driver::VULKAN.into_iter().filter_map(Driver::manifest) {
        repro.on(&manifest, &[]).exits(0);
    }
    let refusal = format!("{:#}", exported(&case, Format::Amber).unwrap_err());
    assert!(refusal.contains("which invocation is which lane"), "{refusal}");
}

#[test]
fn names_stay_text() {
    let nasty = "END */ ??/ %s \"#\\\n[test]\r\u{202e}\\";
    let quoted = nasty.replace('\\', "\\\\").replace('"', "\\\"");
    let mut case = Case::parse(ADD_ONE).unwrap();
    let assembly = assay_ir::text::disassemble(&case.modules[0].words)
        .unwrap()
        .replace("\"NAME\"", &format!("\"{quoted}\""));
    case.modules[0].words = assay_ir::text::assemble(&assembly, assay_ir::Version::v1(3)).unwrap();
    (case.name, case.about, case.buffers[0].name) =
        (nasty.into(), Some(nasty.into()), nasty.into());
    let folder = tempdir().unwrap();
    for (format, name) in [(Format::Amber, "a.amber"), (Format::Vkrunner, "a.vk_shader_test")] {
        fs::write(folder.path().join(name), exported(&case, format).unwrap()).unwrap();
        assay(
            folder.path(),
            ["run", name, "--target", "reference", "--out", &format!("{name}.run")],
        )
        .exits(0);
    }
    let rust = exported(&case, Format::Rust).unwrap();
    assert!(
        rust.is_ascii()
            && rust.lines().take_while(|line| !line.is_empty()).all(|line| line.starts_with("// "))
    );
    if let (Some(repro), Some(manifest)) = (Repro::of(&case), Driver::SwiftShader.manifest()) {
        repro.on(&manifest, &[]).exits(0);
    }
}

#[test]
fn scripts_say_what_is_allowed_and_what_must_not_change() {
    let case = Case::parse(ADD_ONE).unwrap();
    assert!(
        exported(&case, Format::Amber)
            .unwrap()
            .ends_with("RUN pipeline0 1 1 1\nEXPECT buffer0 IDX 0 EQ 0x2a 0x7\n")
    );
    assert!(
        exported(&case, Format::Vkrunner)
            .unwrap()
            .ends_with("compute 1 1 1\nprobe ssbo uint 0:0 0 == 0x2a 0x7\n")
    );
}

#[test]
fn scripts_of_generated_cases_pass_when_read_back() {
    let folder = tempdir().unwrap();
    let features = Features::minimal(Environment::Vulkan);
    let mut written = 0;
    for index in 0..12 {
        let case =
            generate::nth(1, index, &[Profile::Integer, Profile::Flow, Profile::Ids], &features);
        for (format, extension) in [(Format::Amber, "amber"), (Format::Vkrunner, "vk_shader_test")]
        {
            if let Ok(script) = export(&case, format, &features) {
                fs::write(folder.path().join(format!("{index}.{extension}")), script).unwrap();
                written += 1;
            }
        }
    }
    assert!(written >= 6, "{written}");
    let out = tempdir().unwrap();
    assay(
        folder.path(),
        ["run", ".", "--target", "reference", "--out", out.path().to_str().unwrap()],
    )
    .exits(0);
    let results = fs::read_to_string(out.path().join("results.csv")).unwrap();
    assert_eq!(results.matches(",Pass,").count(), written, "{results}");
}

#[test]
fn the_command_writes_a_file_or_gives_its_reason() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("shader.case"), ADD_ONE).unwrap();
    fs::write(folder.path().join("kernel.case"), include_str!("opencl-bug.case")).unwrap();
    assay(folder.path(), ["export", "kernel.case", "--format", "amber", "--out", "a"])
        .exits(2)
        .says("OpenCL kernel");
    assert!(!folder.path().join("a").exists());
    assay(folder.path(), ["export", "absent.case", "--format", "c"]).exits(2).says("absent.case");
    assay(folder.path(), ["export", "shader.case", "--format", "rust"])
        .exits(0)
        .says("#[test]")
        .says("OpIAdd");
    assay(folder.path(), ["export", "shader.case", "--format", "spvasm", "--out", "a.spvasm"])
        .exits(0);
    if let Some(assembler) = support::tool("spirv-as") {
        finish(Command::new(assembler).current_dir(&folder).args([
            "--target-env",
            "spv1.3",
            "a.spvasm",
        ]))
        .exits(0);
    }
}
