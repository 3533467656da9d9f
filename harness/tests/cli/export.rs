//! Exports, built and run on real drivers.

use crate::{
    reports::TICKETS,
    support::{self, Driver, Finished, assay, finish},
};
use assay_formats::export::{Format, export};
use assay_ir::{Environment, Features, spirv::Op};
use assay_reference::{Atomics, Memory, Settings};
use spirv_assay::{
    case::{Case, Step},
    generate::{self, Profile},
};
use std::{fs, path::Path, process::Command};
use tempfile::{TempDir, tempdir};

const ADD_ONE: &str = include_str!("add-one.case");

/// The Rust export, around a case of ours.
#[cfg(feature = "naga")]
mod as_rust {
    use assay_targets::naga_crate as naga;
    include!("../../formats/src/export/shader-test.rs.txt");
    const CASE: &str = super::ADD_ONE;
}

fn exported(case: &Case, format: Format) -> anyhow::Result<String> {
    export(case, format, &Features::everything(case.environment))
}

pub struct Repro(TempDir);

impl Repro {
    pub fn build(source: &str) -> Option<Self> {
        let apis =
            [("CL/cl.h", "-lOpenCL"), ("EGL/egl.h", "-lEGL -lGL"), ("vulkan/vulkan.h", "-lvulkan")];
        let (header, libraries) = apis.into_iter().find(|api| source.contains(api.0)).unwrap();
        support::installed(&format!("/usr/include/{header}"))?;
        let folder = tempdir().unwrap();
        fs::write(folder.path().join("repro.c"), source).unwrap();
        let mut compiler = Command::new(support::system_tool("cc")?);
        finish(
            compiler
                .current_dir(&folder)
                .args(["-Wall", "-Werror", "repro.c"])
                .args(libraries.split(' ')),
        )
        .exits(0);
        Some(Self(folder))
    }

    pub fn of(case: &Case) -> Option<Self> {
        Self::build(&exported(case, Format::C).unwrap())
    }

    pub fn with(&self, variables: &[(&str, std::path::PathBuf)]) -> Finished {
        finish(Command::new(self.0.path().join("a.out")).envs(variables.iter().cloned()))
    }

    pub fn on(&self, manifest: &Path, arguments: &[&str]) -> Finished {
        let mut program = Command::new(self.0.path().join("a.out"));
        program
            .env("VK_DRIVER_FILES", manifest)
            .env("OCL_ICD_VENDORS", manifest)
            .env("POCL_CACHE_DIR", self.0.path());
        finish(program.args(arguments))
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

#[test]
fn c_writes_device_addresses_and_a_script_cannot() {
    let (case, folder) = (Case::parse(crate::addresses::CASE).unwrap(), tempdir().unwrap());
    let refusal = format!("{:#}", exported(&case, Format::Amber).unwrap_err());
    assert!(refusal.contains("the address of a buffer"), "{refusal}");
    let Some(repro) = Repro::of(&case) else { return };
    for manifest in Driver::VULKAN.into_iter().filter_map(Driver::manifest) {
        repro.on(&manifest, &[]).exits(0);
    }
    if let Some(wrong) = support::swapping_device(folder.path(), Op::IAdd, Op::ISub) {
        repro.on(&wrong, &[]).exits(1).says("target");
    }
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
fn c_names_the_rule_of_atomics_that_a_device_breaks() {
    let with = |op: &str| TICKETS.replace("OpAtomicIAdd", op);
    for (text, from, to, rule) in [
        (
            with("OpAtomicIAdd"),
            Op::AtomicIAdd,
            Op::AtomicUMax,
            "a repeated ticket: 4 atomics replaced 0x8",
        ),
        (
            with("OpAtomicExchange"),
            Op::AtomicExchange,
            Op::AtomicIAdd,
            "a value that nothing wrote",
        ),
        // The two return 8 and 9 either way, and only the end tells.
        (
            with("OpAtomicOr").replace("LocalSize 4", "LocalSize 2"),
            Op::AtomicOr,
            Op::AtomicXor,
            "a lost update: it ends as 0x8",
        ),
        // The first ticket is 8, though its own invocation has set another bit before.
        (
            TICKETS.replace(
                "%ticket = OpAtomicIAdd",
                "%first = OpAtomicOr %u32 %counter %one %zero %four\n%ticket = OpAtomicIAdd",
            ),
            Op::AtomicOr,
            Op::AtomicUMax,
            "no order of its 8 atomics",
        ),
    ] {
        let folder = tempdir().unwrap();
        let (Some(faulty), Some(repro)) = (
            support::swapping_device(folder.path(), from, to),
            Repro::of(&Case::parse(&text).unwrap()),
        ) else {
            return;
        };
        repro.on(&faulty, &[]).exits(1).says(rule);
        for manifest in Driver::VULKAN.into_iter().filter_map(Driver::manifest) {
            repro.on(&manifest, &[]).exits(0);
        }
    }
}

/// The interpreter stands in for the device, under a new schedule in each round.
#[test]
fn c_accepts_the_atomics_of_generated_cases_in_any_legal_order() {
    const CASES: usize = 8;
    let Some(compiler) =
        support::installed("/usr/include/vulkan/vulkan.h").and(support::system_tool("cc"))
    else {
        return;
    };
    let (folder, features) = (tempdir().unwrap(), Features::everything(Environment::Vulkan));
    let cases = (0..200).map(|index| generate::nth(1, index, &[Profile::Atomic], &features));
    let exports = cases.filter_map(|case| Some((export(&case, Format::C, &features).ok()?, case)));
    let racing = exports.filter(|(source, _)| source.contains("CHECKS_ATOMICS\n\n"));
    let mut checked = 0;
    for (source, case) in
        racing.filter(|(source, _)| !source.contains("struct mapping[]")).take(CASES)
    {
        let Some(Step::Run(run)) = case.steps.first() else { panic!("no dispatch") };
        let module = assay_ir::read(&case.modules[0].words).unwrap();
        let before = case.resources();
        let results = (0..20).flat_map(|schedule| {
            let settings =
                Settings { schedule, atomics: Atomics::Scheduled, ..Settings::new(&features) };
            let mut memory = Memory::new(&before);
            assay_reference::run(&module, run, &mut memory, &settings).unwrap();
            memory.concrete().buffers.concat()
        });
        fs::write(folder.path().join("results"), results.collect::<Vec<_>>()).unwrap();
        let read_results = "for (size_t i = 0; i < COUNT(buffers); i++) \
            if (fread(buffers[i].bytes, 1, buffers[i].length, stdin) != buffers[i].length) abort();";
        let source = (source.replace("run(step->dispatch);", read_results))
            .replace("open_device(argc > 1 ? argv[1] : \"\");", "")
            .replace("check_lanes(step);", "");
        fs::write(folder.path().join("a.c"), source).unwrap();
        finish(Command::new(&compiler).current_dir(&folder).args(["a.c", "-lvulkan"])).exits(0);
        let results = fs::File::open(folder.path().join("results")).unwrap();
        finish(Command::new(folder.path().join("a.out")).stdin(results)).exits(0);
        checked += 1;
    }
    assert_eq!(checked, CASES);
}

/// Amber's own program has no properties to check, and wants the feature of each option that is named.
#[test]
fn amber_scripts_hold_nothing_that_stops_ambers_own_program() {
    let script = |edits: &[(&str, &str)]| {
        let text = edits.iter().fold(ADD_ONE.to_owned(), |text, (old, new)| text.replace(old, new));
        let script = exported(&Case::parse(&text).unwrap(), Format::Amber).unwrap();
        assert!(script.contains("\n# Run it with: amber -v 1.3 -d FILE\n"), "{script}");
        let folder = tempdir().unwrap();
        fs::write(folder.path().join("a.amber"), &script).unwrap();
        assay(folder.path(), ["run", "a.amber", "--target", "reference"]).exits(0);
        script
    };
    let has = |script: String, lines: &[&str]| {
        assert!(lines.iter().all(|line| script.contains(&format!("\n{line}\n"))), "{script}");
    };
    let (newer, interface) =
        (("Version: 1.3", "Version: 1.5"), ("%main \"main\"", "%main \"main\" %data"));
    let capability = |name| format!("OpCapability Shader\nOpCapability {name}");
    has(
        script(&[
            newer,
            interface,
            ("OpCapability Shader", &capability("RoundingModeRTZ")),
            ("OpName", "OpExecutionMode %main RoundingModeRTZ 32\nOpName"),
        ]),
        &["#CTS DEVICE_PROPERTY FloatControlsProperties.shaderRoundingModeRTZFloat32"],
    );
    has(
        script(&[("OpCapability Shader", &capability("VariablePointersStorageBuffer"))]),
        &["#CTS DEVICE_FEATURE VariablePointerFeatures.variablePointersStorageBuffer"],
    );
    has(
        script(&[
            newer,
            interface,
            ("OpCapability Shader", &capability("VulkanMemoryModel")),
            ("GLSL450", "Vulkan"),
        ]),
        &[
            "DEVICE_EXTENSION VK_KHR_vulkan_memory_model",
            "DEVICE_FEATURE VulkanMemoryModelFeatures.vulkanMemoryModel",
        ],
    );
    let zeroed = "%null = OpConstantNull %u32\n%to_shared = OpTypePointer Workgroup %u32\n\
        %shared = OpVariable %to_shared Workgroup %null\n%data = OpVar";
    has(
        script(&[("%data = OpVar", zeroed), ("OpLoad %u32 %place", "OpLoad %u32 %shared")]),
        &[
            "DEVICE_FEATURE ZeroInitializeWorkgroupMemoryFeatures.shaderZeroInitializeWorkgroupMemory",
        ],
    );
    has(
        script(&[("groups =", "varying-subgroup-size = true\ngroups =")]),
        &[
            "DEVICE_FEATURE SubgroupSizeControl.subgroupSizeControl",
            "  SUBGROUP shader0\n    VARYING_SIZE on\n  END",
        ],
    );
}

#[test]
fn amber_scripts_require_cooperative_matrices() {
    let (folder, features) = (tempdir().unwrap(), Features::everything(Environment::Vulkan));
    let path = support::repository().join("corpus/faults/cmat-argument-not-copied.case");
    let script =
        export(&Case::parse(&fs::read_to_string(path).unwrap()).unwrap(), Format::Amber, &features)
            .unwrap();
    for part in [
        "\nDEVICE_EXTENSION VK_KHR_cooperative_matrix\n",
        "\nDEVICE_FEATURE CooperativeMatrixFeaturesKHR.cooperativeMatrix\n",
    ] {
        assert!(script.contains(part), "{script}");
    }
    fs::write(folder.path().join("a.amber"), script).unwrap();
    assay(folder.path(), ["run", "a.amber", "--target", "reference"]).exits(0).says("1 pass");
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
fn a_script_for_one_device_states_its_subgroups_and_fails_there() {
    let folder = tempdir().unwrap();
    let case = support::repository().join("corpus/faults/subgroup-mask-high-bits.case");
    let at_any_size =
        fs::read_to_string(case).unwrap().replace("subgroup-size = 4\nfull-subgroups = true\n", "");
    fs::write(folder.path().join("mask.case"), at_any_size).unwrap();
    let export = ["export", "mask.case", "--format", "amber"];
    let faulty = "builtin:subgroup-mask-high-bits";
    let with = |flags: &[&str]| assay(folder.path(), [&export, flags].concat());
    with(&["--target", faulty]).exits(2).says("which lane").says("--for-device");
    with(&["--for-device"]).exits(2).says("--target");
    let script = with(&["--for-device", "--target", faulty])
        .exits(0)
        .says("has a subgroup size of 16")
        .says("EXPECT buffer0 IDX 0 EQ 0xffff 0xfffe 0xfffc 0xfff8")
        .stdout;
    fs::write(folder.path().join("mask.amber"), script).unwrap();
    assay(folder.path(), ["run", "mask.amber", "--target", "builtin"]).exits(0);
    assay(folder.path(), ["run", "mask.amber", "--no-reduce", "--target", faulty]).exits(1);
}

#[test]
fn a_script_for_one_device_names_the_features_that_amber_cannot_require() {
    let case = support::repository().join("corpus/faults/bf16-handled-as-f16.case");
    let export = [
        "export",
        case.to_str().unwrap(),
        "--format",
        "amber",
        "--for-device",
        "--target",
        "builtin",
    ];
    assay(tempdir().unwrap().path(), export)
        .exits(0)
        .says("# - The device has shaderBFloat16Type")
        .says("\nDEVICE_EXTENSION VK_KHR_shader_bfloat16");
}

#[test]
fn the_command_writes_a_file_or_gives_its_reason() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("shader.case"), ADD_ONE).unwrap();
    fs::write(folder.path().join("kernel.case"), include_str!("square.case")).unwrap();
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
