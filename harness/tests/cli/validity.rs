//! What `spirv-val` has to say before anyone is blamed.

use crate::{
    inputs::{Bench, DIVIDE, example_case, words},
    support::{Finished, script_target, shared, system_tool, tool},
};
use assay_ir::{Version, text};
use std::{fs, path::Path};

/// A string for a module to hold, by which a stand-in for `spirv-val` knows it.
const MARK: &str = "marked";

/// A `spirv-val` of this release, which refuses a module when the shell command succeeds on it.
fn with_validator(bench: Bench, release: &str, refuses: &str, complaint: &str) -> Bench {
    let script = format!(
        "#!/bin/sh\n[ \"$1\" = --version ] && exec echo SPIRV-Tools v{release}\n\
        {refuses} || exit 0\necho 'error: line 3: {complaint}' >&2\nexit 1\n"
    );
    fs::create_dir_all(bench.path("bin")).unwrap();
    script_target(&bench.path("bin"), "spirv-val", &script);
    bench
}

/// Writes `output`, whatever it is given, but leaves alone the modules with which it is probed.
pub fn tool_writing(bench: &Bench, output: &str) -> String {
    fs::write(bench.path("output"), words(&text::assemble(output, Version::v1(0)).unwrap()))
        .unwrap();
    let output = bench.path("output");
    let script = format!("grep -q divide \"$1\" && exec cp {output:?} \"$2\"\ncp \"$1\" \"$2\"");
    script_target(&bench.path(""), "tool", &script)
}

fn marked(assembly: &str) -> String {
    assembly.replacen("OpDecorate", &format!("OpSourceExtension \"{MARK}\"\nOpDecorate"), 1)
}

fn run_on_a_wrong_tool(release: &str, complaint: &str) -> (Bench, Finished) {
    let bench = with_validator(Bench::new().with("a.spvasm", DIVIDE), release, "true", complaint);
    let wrong = tool_writing(&bench, &DIVIDE.replace("OpUDiv", "OpIAdd"));
    let finished = bench.run_on(&wrong, &["a.spvasm"]);
    (bench, finished)
}

fn reports(bench: &Bench) -> Vec<String> {
    let findings = fs::read_dir(bench.path("out/findings")).into_iter().flatten().flatten();
    findings.map(|folder| fs::read_to_string(folder.path().join("report.md")).unwrap()).collect()
}

#[test]
fn a_module_that_spirv_val_refuses_gives_no_finding() {
    for (release, complaint) in
        [("2023.1", "A rule is broken"), ("2026.4", "Invalid capability operand: 1")]
    {
        let (bench, finished) = run_on_a_wrong_tool(release, complaint);
        finished.exits(2).says(&format!("is invalid: spirv-val says: {complaint}"));
        assert_eq!(reports(&bench), [""; 0]);
    }
}

#[test]
fn a_spirv_val_that_is_too_old_for_a_module_hides_no_bug() {
    for complaint in [
        "Invalid capability operand: 6029",
        "Invalid opcode: 4427",
        "Capability ComputeDerivativeGroupQuadsNV is not allowed by Vulkan 1.1 specification",
    ] {
        let (bench, finished) = run_on_a_wrong_tool("2023.1", complaint);
        finished.exits(1);
        assert!(reports(&bench)[0].contains("\nspirv-val --target-env spv1.0 reduced.spv"));
    }
}

#[test]
fn an_output_is_a_finding_if_spirv_val_refuses_it_and_takes_the_input() {
    let refuses_mark = format!("grep -q {MARK}");
    for (refuses, complaint, status) in [
        (&*refuses_mark, "A rule is broken", 1),
        (&refuses_mark, "Invalid capability operand: 6029", 0),
        ("true", "A rule is broken", 0),
        ("false", "", 0),
    ] {
        let bench =
            with_validator(Bench::new().with("a.spvasm", DIVIDE), "2023.1", refuses, complaint);
        let finished =
            bench.run_on(&tool_writing(&bench, &marked(DIVIDE)), &["a.spvasm"]).exits(status);
        assert_eq!(finished.stdout.contains("output is invalid: spirv-val says"), status == 1);
    }
}

#[test]
fn an_invalid_output_is_found_in_a_share_and_reduced() {
    // The word after the version names the generator, and means nothing to our own checker.
    let bench = with_validator(Bench::new(), "2026.4", "grep -q MaRk", "A rule is broken");
    let script = "{ head -c 8 \"$1\"; printf MaRk; tail -c +13 \"$1\"; } > \"$2\"";
    let target = script_target(&bench.path(""), "tool", script);
    let flags = "fuzz --env vulkan --profile integer --seed 1 --cases 16 --out out --target";
    bench.assay(&Vec::from_iter(flags.split(' ').chain([&*target]))).exits(1);
    assert!((1..16).contains(&bench.count("verdicts", "mismatch")));
    let finding = fs::read_dir(bench.path("out/findings")).unwrap().next().unwrap().unwrap().path();
    let record: serde_json::Value =
        serde_json::from_slice(&fs::read(finding.join("finding.json")).unwrap()).unwrap();
    assert!(record["reduction"]["instructions_after"].as_u64().unwrap() < 20, "{record}");
    assert_eq!(record["repeats"]["failed"], record["repeats"]["tried"]);
}

#[test]
fn reduction_keeps_the_failure_and_files_no_repro_that_spirv_val_refuses() {
    // The first thing that a reduction drops is what the validator here insists on.
    let bench = Bench::new().with("a.spvasm", marked(DIVIDE));
    let bench = with_validator(bench, "2026.4", &format!("! grep -q {MARK}"), "A rule is broken");
    let target =
        script_target(&bench.path(""), "tool", "grep -q divide \"$1\" && exit 1\ncp \"$1\" \"$2\"");
    bench.assay(&["run", "a.spvasm", "--target", &target, "--out", "out"]).exits(1);
    let finding = fs::read_dir(bench.path("out/findings")).unwrap().next().unwrap().unwrap().path();
    assert!(fs::read_to_string(finding.join("reduced.spvasm")).unwrap().contains(MARK));
}

#[test]
fn a_flawed_module_runs_but_gives_no_finding_and_a_new_flaw_is_one() {
    let flawed = example_case()
        .replace("OpDecorate %block Block", "OpDecorate %block Block\nOpDecorate %pair ArrayStride 4")
        .replace(
            "%data = OpVariable",
            "%two = OpConstant %u32 2\n%pair = OpTypeArray %u32 %two\n%ptr_pair = OpTypePointer Workgroup %pair\n\
            %shared = OpVariable %ptr_pair Workgroup\n%data = OpVariable",
        );
    let output = spirv_assay::case::Case::parse(&flawed).unwrap().modules.remove(0).words;
    let bench = Bench::new()
        .with("sound.case", example_case())
        .with("flawed.case", flawed)
        .with("output", words(&output));
    bench.run(&["flawed.case"]).exits(0).says("is invalid");
    assert_eq!(bench.count("verdicts", "pass"), 1);
    let only_for_the_case = |action: &str| {
        let sizes = ["sound.case", "flawed.case"].map(|file| {
            let case = spirv_assay::case::Case::load(&bench.path(file)).unwrap();
            fs::write(bench.path(&format!("{file}.in")), words(&case.modules[0].words)).unwrap();
            format!("cmp -s \"$1\" {:?}", bench.path(&format!("{file}.in")))
        });
        let script = format!("if {}; then {action}; else cp \"$1\" \"$2\"; fi", sizes.join(" || "));
        script_target(&bench.path(""), "tool", &script)
    };
    bench
        .run_on(&only_for_the_case("exit 1"), &["flawed.case"])
        .says("We cannot tell who is wrong");
    assert_eq!((bench.count("verdicts", "inconclusive"), reports(&bench).len()), (1, 0));
    let adds_the_flaw = only_for_the_case(&format!("cp {:?} \"$2\"", bench.path("output")));
    bench.run_on(&adds_the_flaw, &["sound.case"]).exits(1).says("output is invalid");
}

#[test]
fn no_invalid_module_is_blamed_on_a_compiler() {
    let (Some(folder), Some(validator)) = (shared("conformance/invalid"), tool("spirv-val")) else {
        return;
    };
    let bench = with_real_validator(&validator);
    bench.run_on("naga", &[folder.to_str().unwrap()]).exits(2);
    assert_eq!(reports(&bench), [""; 0]);
}

fn with_real_validator(validator: &Path) -> Bench {
    let bench = Bench::new();
    fs::create_dir(bench.path("bin")).unwrap();
    std::os::unix::fs::symlink(validator, bench.path("bin/spirv-val")).unwrap();
    bench
}

#[test]
fn neither_an_old_nor_a_new_spirv_val_takes_a_finding_from_a_generated_case() {
    for validator in [tool("spirv-val"), system_tool("spirv-val")].into_iter().flatten() {
        let bench = with_real_validator(&validator);
        let flags = "fuzz --seed 1 --cases 30 --no-reduce --out out --target";
        bench.assay(&Vec::from_iter(flags.split(' ').chain(["cmd:true {in} {out}"]))).exits(1);
        assert_eq!(bench.count("verdicts", "inconclusive"), 0);
    }
}
