//! Finding targets and their features, and saying what to do when one is missing.

use crate::support::{self, Driver, assay, command, finish, script_target};
use assay_ir::{
    AtomicKind, AtomicMemory, Construct, Environment, Feature, Features, FloatFormat, Op, Version,
    spirv::Capability,
};
use spirv_assay::target::TargetInfo;
use std::{fs, path::Path};
use tempfile::tempdir;

fn describe(folder: &Path, arguments: &[&str]) -> TargetInfo {
    let listed = assay(folder, [&["targets", "--json"], arguments].concat()).exits(0);
    serde_json::from_str::<Vec<TargetInfo>>(&listed.stdout).unwrap().remove(0)
}

fn info(target: &str) -> TargetInfo {
    describe(Path::new("/"), &["--target", target])
}

#[test]
fn vulkan_drivers_offer_what_they_advertise() {
    use Capability::*;
    let Some([old, new, swift]) = Driver::VULKAN
        .map(Driver::target)
        .into_iter()
        .collect::<Option<Vec<_>>>()
        .map(|targets| [0, 1, 2].map(|index| info(&targets[index])))
    else {
        return;
    };
    assert!(old.version.contains("Mesa 22.3.6") && new.version.contains("Mesa 26.2.3"));
    assert!(new.library.as_ref().unwrap().ends_with("libvulkan_lvp.so"));
    assert_eq!(new.environment["MESA_SHADER_CACHE_DISABLE"], "true");
    let all = [&old, &new, &swift].map(|info| &info.features[0]);
    assert_eq!(all.map(|features| features.subgroups.usual.unwrap() == 4), [false, false, true]);
    for (capability, offered) in [
        (GroupNonUniformQuad, [true, true, true]),
        (Float64, [true, true, false]),
        (StorageBuffer8BitAccess, [true, true, false]),
        (GroupNonUniformClustered, [false, true, false]),
        (UntypedPointersKHR, [false, true, false]),
        (RoundingModeRTZ, [false; 3]),
        (BFloat16TypeKHR, [false; 3]),
    ] {
        assert_eq!(
            all.map(|features| features.has_capability(capability)),
            offered,
            "{capability:?}"
        );
    }
    let add = |format| Feature::Atomic(AtomicKind::FloatAdd(format), AtomicMemory::Workgroup);
    for (feature, offered) in [
        (add(FloatFormat::F32), [true, true, false]),
        (add(FloatFormat::F64), [false; 3]),
        (Feature::Maintenance8, [false, true, false]),
    ] {
        assert_eq!(all.map(|features| features.has(feature)), offered, "{feature}");
    }
    assert_eq!(all.map(|features| features.matrices.len()), [0, 4, 0]);
}

#[test]
fn opencl_runtimes_offer_what_they_advertise() {
    // The newest SPIR-V, and whether there are sub-groups and f32 subnormals.
    for (driver, minor, is_recent) in
        [(Driver::Clover, 0, false), (Driver::Intel, 4, true), (Driver::Pocl, 4, true)]
    {
        let Some(target) = driver.target() else { continue };
        let features = &info(&target).features[0];
        assert_eq!(features.version, Version::v1(minor), "{driver:?}");
        assert_eq!(features.has(Feature::SubgroupCollectives), is_recent, "{driver:?}");
        assert_eq!(
            features.has(Feature::KeepsSubnormals(FloatFormat::F32)),
            is_recent,
            "{driver:?}"
        );
        assert_eq!(
            features.has_capability(Capability::GroupNonUniformArithmetic),
            driver == Driver::Intel
        );
    }
}

/// `spirv-opt` validates what it is given, so this also shows that every probe is a valid module.
#[test]
fn probing_finds_what_each_spirv_opt_knows() {
    let (Some(new), Some(old)) = (support::tool("spirv-opt"), support::system_tool("spirv-opt"))
    else {
        return;
    };
    let [new, old] = [new, old].map(|path| info(&format!("spirv-opt:{}", path.display())));
    assert_eq!(new.features, [Environment::Vulkan, Environment::OpenCl].map(Features::everything));
    let old = &old.features[0];
    assert!(
        old.has_capability(Capability::Float64)
            && !old.has_capability(Capability::CooperativeMatrixKHR)
    );
    assert!(old.matrices.is_empty() && !old.has_extension("SPV_KHR_maximal_reconvergence"));
}

#[test]
fn naga_takes_shaders_and_no_kernels() {
    let [features] = &info("naga").features[..] else { panic!("naga takes no kernels") };
    assert!(features.takes(Construct::Op(Op::IAdd)) && features.has_capability(Capability::Int64));
}

#[test]
fn probing_switches_off_what_a_tool_refuses_and_nothing_beside_it() {
    let Some(disassembler) = support::tool("spirv-dis") else { return };
    let folder = tempdir().unwrap();
    let script = format!(
        "{disassembler:?} $1 | grep -qE 'OpIAddCarry|OpCapability VariablePointers$' && exit 1; cp $1 $2"
    );
    let features = &info(&script_target(folder.path(), "tool", &script)).features[0];
    let takes = [Op::IAdd, Op::IAddCarry].map(|op| features.takes(Construct::Op(op)));
    let has = [Capability::Int64, Capability::VariablePointers].map(|c| features.has_capability(c));
    assert_eq!((takes, has), ([true, false], [true, false]));
}

#[test]
fn a_config_names_targets_and_overrides_their_features() {
    let folder = tempdir().unwrap();
    fs::create_dir(folder.path().join("night")).unwrap();
    script_target(&folder.path().join("night"), "tool.sh", "[ \"$WORD\" = yes ] && cp $1 $2");
    let config = "[targets.mine]\ntarget = 'cmd:sh tool.sh {in} {out}'\nenv = { WORD = 'yes' }\ndisable = ['Float64', 'OpSMod']";
    fs::write(folder.path().join("night/config.toml"), config).unwrap();
    let info = describe(folder.path(), &["--config", "night/config.toml"]);
    assert_eq!((&*info.label, &*info.environment["WORD"]), ("mine", "yes"));
    assert!(!info.features[0].has_capability(Capability::Float64));
    assert_eq!(info.features[0].refused, [Construct::Op(Op::SMod)].into());
}

#[test]
fn a_launcher_starts_each_worker_and_goes_into_the_commands_of_a_finding() {
    let folder = tempdir().unwrap();
    let here = folder.path();
    script_target(here, "launch", "#!/bin/sh\nWORD=$1; export WORD; shift; exec \"$@\"");
    let tool = "[ \"$WORD\" = 'two words' ] && echo 'error: it was launched like this' && exit 1; cp $1 $2";
    let target = script_target(here, "tool", &format!("grep -q NAME $1 && {tool}"));
    let config =
        format!("[targets.mine]\ntarget = {target:?}\nlauncher = \"./launch 'two words'\"");
    fs::write(here.join("config.toml"), config).unwrap();
    let case = support::repository().join("harness/tests/cli/add-one.case");
    let flags = ["--no-reduce", "--out", "out", "--config"];
    finish(command(here, ["run"]).arg(case).args(flags).arg("config.toml")).exits(1);
    let finding = fs::read_dir(here.join("out/findings")).unwrap().next().unwrap().unwrap().path();
    finish(command(&finding, ["run", "reduced.case"]).args(flags).arg("target.toml"))
        .exits(1)
        .says("it was launched like this");
}

#[test]
fn a_launcher_or_a_way_to_execute_that_cannot_work_is_refused() {
    let folder = tempdir().unwrap();
    let Some(driver) = Driver::SwiftShader.target() else { return };
    for (target, key, complaint) in [
        ("builtin", "launcher = 'env'", "takes no `launcher`"),
        ("naga", "launcher = './absent'", "./absent is not a program"),
        ("naga", "launcher = 'false'", "check the launcher"),
        ("naga", "execute = 'nir'", "only a Vulkan driver"),
        ("naga", "execute = 'isa'", "expected `device` or `nir`"),
        (&driver, "execute = 'nir'", "cannot be read: leave out `execute`"),
    ] {
        fs::write(folder.path().join("c.toml"), format!("[targets.t]\ntarget = {target:?}\n{key}"))
            .unwrap();
        assay(folder.path(), ["targets", "--config", "c.toml"]).exits(2).says(complaint);
    }
}

#[test]
fn the_nightly_config_opens_every_compiler() {
    if Driver::VULKAN.iter().chain(&Driver::OPENCL).any(|driver| driver.manifest().is_none())
        || support::installed("debian13").is_none()
        || Driver::LlvmpipeGl26.manifest().is_none()
    {
        return;
    }
    let config = fs::read_to_string(support::repository().join("reports/nightly.toml")).unwrap();
    let labels =
        config.lines().filter_map(|line| line.strip_prefix("[targets.")?.strip_suffix(']'));
    // Probing these takes a minute, and they have a test of their own.
    let chains = ["spirv-cross", "llvm-spirv", "naga-wgsl", "naga-glsl"];
    let chosen =
        labels.filter(|label| !chains.contains(label)).flat_map(|label| ["--target", label]);
    let arguments = ["targets", "--config", "reports/nightly.toml"].into_iter().chain(chosen);
    assay(support::repository(), arguments).exits(0).says("RADV NAVI21").says("rusticl 26");
}

#[test]
fn what_is_missing_is_named_with_the_remedy() {
    let folder = tempdir().unwrap();
    let manifest = r#"{"file_format_version": "1.0.0", "ICD": {"library_path": "./gone.so", "api_version": "1.3.0"}}"#;
    for (name, text) in [
        ("gone.json", manifest),
        ("gone.icd", "libgone.so"),
        ("libvulkan.so.1", "?"),
        ("libOpenCL.so.1", "?"),
        ("libEGL.so.1", "?"),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let here = folder.path().to_str().unwrap();
    for (target, variable, remedy) in [
        ("vulkan", ("LD_LIBRARY_PATH", here), "libvulkan1"),
        ("opencl", ("LD_LIBRARY_PATH", here), "ocl-icd-libopencl1"),
        ("opengl", ("LD_LIBRARY_PATH", here), "libegl1"),
        ("opengl:gone.json", ("LD_LIBRARY_PATH", ""), "install"),
        ("vulkan:gone.json", ("LD_LIBRARY_PATH", ""), "install"),
        ("opencl:gone.icd", ("LD_LIBRARY_PATH", ""), "install"),
        ("vulkan:gone.json", ("LD_LIBRARY_PATH", ""), "gone.so: cannot open shared object file"),
        ("opencl:gone.icd", ("LD_LIBRARY_PATH", ""), "gone.so: cannot open shared object file"),
        ("vulkan:absent.json", ("LD_LIBRARY_PATH", ""), "install-drivers.sh"),
        ("spirv-opt", ("PATH", here), "spirv-tools"),
        ("cmd:my-tool {in} {out}", ("PATH", here), "install it, or give its path"),
        ("vulcan", ("PATH", here), "use builtin, naga"),
    ] {
        let mut fuzz =
            command(folder.path(), ["fuzz", "--cases", "1", "--out", "run", "--target", target]);
        finish(fuzz.env(variable.0, variable.1)).exits(2).says(target).says(remedy);
    }
}

#[test]
fn a_name_that_fits_two_devices_is_an_error() {
    let (Some(first), Some(second)) =
        (Driver::Lavapipe22.manifest(), Driver::SwiftShader.manifest())
    else {
        return;
    };
    let list = |name: &str| {
        let mut list = command(Path::new("/"), ["targets", "--target", name]);
        finish(list.env("VK_DRIVER_FILES", format!("{}:{}", first.display(), second.display())))
    };
    list("vulkan:e").exits(2).says("several devices").says("vulkan:#1");
    list("vulkan:SWIFT").exits(0).says("SwiftShader Device");
}

#[test]
fn a_device_that_cannot_run_is_only_for_compiling() {
    let Some(target) = Driver::Radv.target() else { return };
    let folder = tempdir().unwrap();
    let fuzz = |extra: &[&str]| {
        let flags = [
            "fuzz",
            "--target",
            &target,
            "--profile",
            "ids",
            "--cases",
            "3",
            "--no-reduce",
            "--out",
            "run",
        ];
        finish(command(folder.path(), flags).args(extra).env("RADV_FORCE_FAMILY", "navi21"))
    };
    fuzz(&[]).exits(2).says("use --compile-only");
    fuzz(&["--compile-only"]).exits(0);
    let summary: serde_json::Value =
        serde_json::from_slice(&fs::read(folder.path().join("run/summary.json")).unwrap()).unwrap();
    assert_eq!(
        (&summary["verdicts"]["pass"], &summary["outputs"]["exact"]),
        (&3.into(), &0.into())
    );
}

/// The layer is told to stop the worker at its first complaint, which would show as a crash.
#[test]
fn our_use_of_vulkan_is_clean_under_the_validation_layer() {
    let (Some(target), Some(layers)) =
        (Driver::SwiftShader.target(), support::installed("mesa/share/vulkan/explicit_layer.d"))
    else {
        return;
    };
    let folder = tempdir().unwrap();
    let mut fuzz = command(
        folder.path(),
        [
            "fuzz",
            "--target",
            &target,
            "--seed",
            "1",
            "--cases",
            "30",
            "--no-reduce",
            "--out",
            "run",
        ],
    );
    fuzz.env("VK_LAYER_PATH", &layers).env("LD_LIBRARY_PATH", layers.join("../../../lib"));
    fuzz.env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
        .env("VK_KHRONOS_VALIDATION_DEBUG_ACTION", "VK_DBG_LAYER_ACTION_BREAK");
    // The layer checks this one with a pass of spirv-opt, which itself breaks valid modules.
    fuzz.env(
        "VK_KHRONOS_VALIDATION_MESSAGE_ID_FILTER",
        "VUID-VkPipelineShaderStageCreateInfo-pSpecializationInfo-06849",
    );
    assert_ne!(finish(&mut fuzz).status, Some(2));
    let summary = fs::read_to_string(folder.path().join("run/summary.json")).unwrap();
    assert!(summary.contains("libVkLayer_khronos_validation"), "the layer was not loaded");
    let findings = walkdir::WalkDir::new(folder.path().join("run")).into_iter().flatten();
    for file in findings.filter(|file| file.file_type().is_file()) {
        assert!(
            !String::from_utf8_lossy(&fs::read(file.path()).unwrap()).contains("by SIGTRAP"),
            "{file:?}"
        );
    }
}
