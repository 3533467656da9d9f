//! `run` on the files that users bring.

use crate::support::{Driver, Finished, command, finish, shared, tool};
use assay_ir::{Version, binary, text};
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

pub const DIVIDE: &str = include_str!("inputs/divide.spvasm");

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/inputs").join(name)
}

/// A folder to write files into and to run them from.
pub struct Bench(TempDir);

impl Bench {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    /// Programs in the folder's `bin` come before the installed ones.
    pub fn assay(&self, arguments: &[&str]) -> Finished {
        let tools = tool("glslangValidator").map(|tool| tool.with_file_name(""));
        let usual = env::var_os("PATH").unwrap();
        let folders = [self.path("bin")].into_iter().chain(tools).chain(env::split_paths(&usual));
        finish(command(self.0.path(), arguments).env("PATH", env::join_paths(folders).unwrap()))
    }

    pub fn run_on(&self, target: &str, arguments: &[&str]) -> Finished {
        let _ = fs::remove_dir_all(self.0.path().join("out"));
        self.assay(
            &[&["run", "--target", target, "--no-reduce", "--out", "out"], arguments].concat(),
        )
    }

    pub fn run(&self, arguments: &[&str]) -> Finished {
        self.run_on("reference", arguments)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    /// A count from the last run's summary.
    pub fn count(&self, group: &str, name: &str) -> u64 {
        let summary: serde_json::Value =
            serde_json::from_slice(&self.read("out/summary.json")).unwrap();
        summary[group][name].as_u64().unwrap()
    }
}

/// The manual's example, which doubles four words and expects the result.
pub fn example_case() -> &'static str {
    include_str!("../../../docs/cases.md").split("```").nth(1).unwrap().trim_start_matches("toml")
}

pub fn words(values: &[u32]) -> Vec<u8> {
    binary::bytes_from_words(values)
}

/// The script with the first number of its last expectation changed.
fn with_wrong_expectation(script: &str) -> String {
    let start =
        [" EQ ", " == "].iter().filter_map(|operator| script.rfind(operator)).max().unwrap() + 4;
    let rest = script[start..].trim_start_matches([' ', '\\', '\n']);
    format!("{}12345{}", &script[..start], rest.trim_start_matches(|c: char| !c.is_whitespace()))
}

#[test]
fn scripts_pass_however_they_are_saved_and_fail_once_a_value_is_changed() {
    let Some(_) = tool("glslangValidator") else { return };
    for name in ["everything.amber", "layouts.vk_shader_test"] {
        let script = fs::read_to_string(sample(name)).unwrap();
        let windows = format!(
            "\u{feff}{}",
            script
                .trim_end()
                .replace(' ', "\t")
                .replace("[compute\t", "[compute ")
                .replace('\n', " \r\n")
        );
        let bench = Bench::new()
            .with(&format!("good/{name}"), &script)
            .with(&format!("good/windows/{name}"), windows)
            .with(name, with_wrong_expectation(&script));
        bench.run(&["good"]).exits(0);
        assert_eq!(bench.count("verdicts", "pass"), 2, "{name}");
        bench.run(&[name]).exits(1).says("12345");
    }
}

#[test]
fn scripts_pass_on_a_driver() {
    let (Some(_), Some(driver)) = (tool("glslangValidator"), Driver::Lavapipe26.target()) else {
        return;
    };
    let bench = Bench::new();
    let scripts = ["everything.amber", "layouts.vk_shader_test"]
        .map(|name| sample(name).display().to_string());
    bench.run_on(&driver, &[&scripts[0], &scripts[1]]).exits(0);
    assert_eq!(bench.count("verdicts", "pass"), 2);
}

#[test]
fn a_module_runs_on_given_buffers_as_text_and_in_either_byte_order() {
    let module = text::assemble(DIVIDE, Version::v1(0)).unwrap();
    let swapped: Vec<_> = module.iter().map(|word| word.swap_bytes()).collect();
    let bench = Bench::new()
        .with("text", DIVIDE)
        .with("little", words(&module))
        .with("big", words(&swapped))
        .with("data", words(&[10, 20, 30, 40]))
        .with("by", words(&[5]));
    for file in ["text", "little", "big"] {
        bench
            .run(&[
                file,
                "--buffer",
                "data",
                "by",
                "--groups",
                "3",
                "--spec",
                "7=100",
                "--dump",
                file.to_uppercase().as_str(),
            ])
            .exits(0);
        assert_eq!(
            bench.read(&format!("{}/0.bin", file.to_uppercase())),
            words(&[102, 104, 106, 40])
        );
    }
    bench.run(&["text", "--buffer", "data"]).exits(2).says("takes 2 arguments");
    bench.run(&["text", "--spec", "8=1"]).exits(2).says("no such constant");
    bench.run(&["text", "--entry", "other"]).exits(2).says("\"divide\"");
}

#[test]
fn undefined_behaviour_names_the_line_of_the_assembly() {
    let line = DIVIDE.lines().position(|line| line.contains("OpUDiv")).unwrap() + 1;
    let bench = Bench::new()
        .with("divide.spvasm", DIVIDE)
        .with("data", words(&[10]))
        .with("by", words(&[0]));
    bench
        .run(&["divide.spvasm", "--buffer", "data", "by"])
        .says(&format!("OpUDiv (divide.spvasm:{line})"));
    assert_eq!(bench.count("verdicts", "undefined"), 1);
}

#[test]
fn drawn_inputs_keep_a_module_and_a_library_defined() {
    let bench = Bench::new()
        .with("in/divide.spvasm", DIVIDE)
        .with("in/library.spvasm", fs::read(sample("library.spvasm")).unwrap())
        .with("in/notes.txt", "not a test");
    bench.run(&["in"]).exits(0);
    assert_eq!((bench.count("verdicts", "pass"), bench.count("outputs", "unchecked")), (2, 0));
    let saved = walkdir::WalkDir::new(bench.0.path().join("out")).into_iter().flatten();
    assert_eq!(
        saved
            .filter(|entry| entry.path().extension().is_some_and(|extension| extension == "case"))
            .count(),
        2
    );
    bench
        .assay(&["export", "in/library.spvasm", "--format", "spvasm"])
        .exits(0)
        .says("OpEntryPoint Kernel");
}

#[test]
fn the_checker_agrees_with_spirv_val_when_a_line_is_dropped_or_moved() {
    let Some(validator) = tool("spirv-val") else { return };
    let lines: Vec<_> = DIVIDE.lines().skip(1).collect();
    let mut bench = Bench::new();
    let mut refused = 0;
    for (index, is_dropped) in (1..lines.len()).flat_map(|index| [(index, true), (index, false)]) {
        let mut changed = lines.clone();
        changed.swap(index - 1, index);
        if is_dropped {
            changed.remove(index - 1);
        }
        let Ok(module) = text::assemble(&changed.join("\n"), Version::v1(0)) else { continue };
        bench = bench.with("changed.spv", words(&module));
        let theirs = finish(Command::new(&validator).arg(bench.0.path().join("changed.spv")));
        let ours = assay_ir::read(&module).err();
        assert_eq!(
            ours.is_none(),
            theirs.status == Some(0),
            "{}: {ours:?} {}",
            lines[index],
            theirs.stderr
        );
        refused += usize::from(ours.is_some());
    }
    assert!(refused > lines.len());
}

fn glsl(statement: &str) -> String {
    format!(
        "#version 450\nlayout(set = 1, binding = 3) buffer B {{ int i; uint u; }};\nlayout(push_constant) uniform P {{ float f; }};\nvoid main() {{\n{statement}\n}}\n"
    )
}

#[test]
fn two_public_bug_reports_are_no_compiler_bugs() {
    let Some(_) = tool("glslangValidator") else { return };
    let bench = Bench::new()
        .with("rem.comp", glsl("u = i % 2;"))
        .with("convert.comp", glsl("u = uint(f);"))
        .with("data", words(&[-7i32 as u32, 0]))
        .with("push", (-1f32).to_le_bytes());
    let inputs = ["--bind", "1:3=data", "--push", "push"];
    bench.run(&[&["rem.comp"], &inputs[..]].concat()).says("OpSMod (rem.comp:5)");
    assert_eq!((bench.count("outputs", "unchecked"), bench.count("outputs", "exact")), (1, 0));
    bench.run(&[&["rem.comp", "--feature", "maintenance8"], &inputs[..]].concat()).exits(0);
    bench.run(&[&["convert.comp"], &inputs[..]].concat()).says("OpConvertFToU (convert.comp:5)");
    assert_eq!(bench.count("verdicts", "undefined"), 1);
    bench.run(&["convert.comp", "--push", "push"]).says("no file was given: `1:3`");
}

#[test]
fn a_broken_file_is_named_and_the_rest_of_the_folder_runs() {
    let module = text::assemble(DIVIDE, Version::v1(0)).unwrap();
    let bench = Bench::new()
        .with("in/good.spvasm", DIVIDE)
        .with("in/cut.spv", words(&module[..8]))
        .with("in/typo.spvasm", "OpCapability Kernel\nOpMemoryModl Physical64 OpenCL")
        .with("in/word.amber", "#!amber\n\nBUFFER b DATA_TYPE int32 DATA 1 x END")
        .with("in/huge.amber", "#!amber\nBUFFER b DATA_TYPE int32 SIZE 4294967296 FILL 1")
        .with("in/long.amber", "#!amber\nBUFFER b DATA_TYPE int32 DATA 1 END\nREPEAT 4000000000\nEXPECT b IDX 0 EQ 1\nEND")
        .with("in/out.amber", "#!amber\nBUFFER b DATA_TYPE int32 SIZE 1 FILE TEXT ../secret")
        .with("in/rays.amber", "#!amber\nSHADER miss m GLSL\nEND")
        .with("secret", "1");
    let causes = [
        "cut.spv: word 7",
        "typo.spvasm: line 2",
        "word.amber: line 3",
        "limit of 1 GiB",
        "limit of 100000 steps",
        "outside the folder",
    ];
    causes.into_iter().fold(bench.run(&["in"]).exits(2), Finished::says);
    assert_eq!((bench.count("verdicts", "pass"), bench.count("verdicts", "unsupported")), (1, 1));
}

#[test]
fn amber_sizes_a_buffer_in_elements_and_vkrunner_in_bytes() {
    let Some(_) = tool("glslangValidator") else { return };
    let shader = "#version 450\nlayout(binding = 0) buffer B { int all[]; };\nvoid main() { all[0] = all.length(); }";
    let script = |length| {
        format!(
            "[compute shader]\n{shader}\n[test]\nssbo 0 16\ncompute 1 1 1\nprobe ssbo int 0 0 == {length}"
        )
    };
    let bench = Bench::new().with("in/A.AMBER", script(16)).with("in/b.vk_shader_test", script(4));
    bench.run(&["in"]).exits(0);
    assert_eq!(bench.count("verdicts", "pass"), 2);
}

#[test]
fn a_kernel_that_prints_is_still_checked() {
    let printing = DIVIDE
        .replace("OpMemoryModel", "OpCapability Int8\n%cl = OpExtInstImport \"OpenCL.std\"\nOpMemoryModel")
        .replace("%bias =", "%u8 = OpTypeInt 8 0\n%nul = OpConstant %u8 0\n%text = OpTypePointer UniformConstant %u8\n%format = OpVariable %text UniformConstant %nul\n%bias =")
        .replace("OpReturn", "%status = OpExtInst %u32 %cl printf %format %new\nOpReturn");
    let bench = Bench::new().with("print.spvasm", printing);
    bench.run(&["print.spvasm"]).exits(0);
    assert_eq!(bench.count("verdicts", "pass"), 1);
}

#[test]
fn a_file_past_the_size_limit_is_refused() {
    let bench = Bench::new();
    fs::File::create(bench.0.path().join("big.spv")).unwrap().set_len((64 << 20) + 1).unwrap();
    bench.run(&["big.spv"]).exits(2).says("64 MiB");
}

#[test]
fn an_error_in_glsl_names_the_line_of_the_script() {
    let Some(_) = tool("glslangValidator") else { return };
    let script = format!("#!amber\n\nSHADER compute s GLSL\n{}END\n", glsl("u = missing;"));
    Bench::new().with("a.amber", script).run(&["a.amber"]).exits(2).says("line 8: 'missing'");
}

#[test]
fn the_field_scripts_pass_and_fail_once_a_value_is_changed() {
    let (Some(folder), Some(_)) = (shared("conformance/field"), tool("glslangValidator")) else {
        return;
    };
    let mut bench = Bench::new();
    for file in fs::read_dir(folder).unwrap().flatten().filter(|file| file.path().is_file()) {
        let (name, script) = (file.file_name(), fs::read_to_string(file.path()).unwrap());
        bench = bench.with(&format!("wrong/{}", name.display()), with_wrong_expectation(&script));
        bench = bench.with(&format!("right/{}", name.display()), script);
    }
    bench.run(&["right"]).exits(0);
    assert_eq!(bench.count("verdicts", "pass"), 4);
    bench.run(&["wrong"]).exits(1);
    assert_eq!(bench.count("verdicts", "mismatch"), 4);
}

#[test]
fn the_conformance_files_pass_on_the_interpreter() {
    let (Some(folder), Some(_)) = (shared("conformance"), tool("glslangValidator")) else { return };
    let bench = Bench::new();
    for (set, percent) in [("amber", 95), ("kernel", 75)] {
        bench.run(&[folder.join(set).to_str().unwrap()]).exits(0);
        let results = String::from_utf8(bench.read("out/results.csv")).unwrap();
        assert!(
            bench.count("verdicts", "pass") * 100 >= results.lines().count() as u64 * percent,
            "{results}"
        );
    }
}
