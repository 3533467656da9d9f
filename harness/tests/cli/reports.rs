//! What a finding's report says, and whether its commands show the fault as they are written.

use crate::support::{self, Driver, Finished, PROGRAM, command, finish};
use assay_ir::spirv::Op;
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

const ADD_ONE: &str = include_str!("add-one.case");
pub const TICKETS: &str = include_str!("tickets.case");

/// A user's home folder, with a space in its name, on a machine with these variables.
struct Home {
    folder: TempDir,
    variables: Vec<(&'static str, String)>,
}

struct Report<'a> {
    home: &'a Home,
    folder: PathBuf,
    text: String,
}

impl Home {
    fn new() -> Self {
        let folder = TempDir::with_prefix("my home ").unwrap();
        let programs = Path::new(PROGRAM).parent().unwrap().display();
        let path = format!("{programs}:{}", env::var("PATH").unwrap());
        let variables = vec![("HOME", folder.path().display().to_string()), ("PATH", path)];
        Self { folder, variables }
    }

    fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Reduces a case to its only finding.
    fn find(&self, case: &str, flags: &[&str]) -> Report<'_> {
        self.find_with(&["reduce"], case, flags)
    }

    fn find_with(&self, verb: &[&str], case: &str, flags: &[&str]) -> Report<'_> {
        fs::write(self.path().join("a.case"), case).unwrap();
        let out = TempDir::new_in(self.path()).unwrap().keep().join("out");
        let mut finder = command(self.path(), verb);
        finish(finder.args(["a.case", "--out"]).arg(&out).args(flags).envs(self.variables.clone()))
            .exits(1);
        let mut folders = fs::read_dir(out.join("findings")).unwrap().map(|it| it.unwrap().path());
        let (Some(folder), None) = (folders.next(), folders.next()) else {
            panic!("not one finding")
        };
        Report { home: self, text: fs::read_to_string(folder.join("report.md")).unwrap(), folder }
    }

    /// A tool that passes a module's assembly through `sed`.
    fn tool_with(&self, edit: &str) -> Option<String> {
        let (to_text, to_binary) = (support::tool("spirv-dis")?, support::tool("spirv-as")?);
        let script = format!(
            "version=$({to_text:?} \"$1\" | sed -n 's/; Version: //p')\n\
             {to_text:?} --raw-id \"$1\" | sed '{edit}' |\n\
             {to_binary:?} --preserve-numeric-ids --target-env \"spv$version\" - -o \"$2\""
        );
        Some(support::script_target(self.path(), "tool.sh", &script))
    }
}

impl Report<'_> {
    #[track_caller]
    fn says(&self, parts: &[&str]) -> &Self {
        for part in parts {
            assert!(self.text.contains(part), "{part:?} is not in:\n{}", self.text);
        }
        self
    }

    /// Runs each line in a shell of its own, whose loader would find these drivers.
    fn run_commands(&self, drivers: &str) -> Vec<(String, Finished)> {
        let (_, rest) = self.text.split_once("```sh\n").unwrap();
        let run = |line: &str| {
            let mut shell = Command::new("sh");
            shell.args(["-c", line]).current_dir(&self.folder).envs(self.home.variables.clone());
            shell.envs([("VK_DRIVER_FILES", drivers), ("VK_ICD_FILENAMES", drivers)]);
            (line.to_owned(), finish(&mut shell))
        };
        rest.lines().take_while(|line| *line != "```").map(run).collect()
    }

    /// Every command must do what its comment says, and this many do.
    #[track_caller]
    fn shows_the_fault(&self, drivers: &str, count: usize) -> &Self {
        let mut ran = self.run_commands(drivers);
        let (validation, validated) = ran.pop().unwrap();
        assert!(validation.starts_with("spirv-val "), "{}", self.text);
        if validation.ends_with("# the module is valid") {
            validated.exits(0);
        }
        assert_eq!(ran.len(), count, "{}", self.text);
        for (line, finished) in ran {
            let read = |name| fs::read(self.folder.join(name)).expect(&line);
            if line.contains("# writes what output.spv holds") {
                finished.exits(0);
                assert_eq!(read("wrong.spv"), read("output.spv"), "{line}");
            } else if line.contains("./repro") {
                finished.exits(1).says("device: SwiftShader").says("FAULT");
            } else if line.contains("# exits 1") {
                let id = self.text.split_once("**Id:** `").unwrap().1.split('`').next().unwrap();
                finished.exits(1).says(id.split('-').next().unwrap());
            } else {
                assert!(
                    finished.status != Some(0) && finished.stderr.contains("no additions"),
                    "{finished:?}"
                );
            }
        }
        self
    }
}

/// A case with these instructions in the place of the addition.
fn computing(instructions: &str) -> String {
    ADD_ONE.replace("%new = OpIAdd %u32 %old %one", instructions)
}

#[test]
fn each_command_finds_its_driver_beside_a_sound_one_that_comes_first() {
    let mut home = Home::new();
    let (Some(faulty), Some(sound)) =
        (support::swapping_device(home.path(), Op::IMul, Op::IAdd), Driver::Lavapipe22.manifest())
    else {
        return;
    };
    let (case, both) = (
        computing("%new = OpIMul %u32 %old %old"),
        format!("{}:{}", sound.display(), faulty.display()),
    );
    let report = home.find(&case, &["--target", &format!("vulkan:{}", faulty.display())]);
    report.says(&[
        "# OpIMul gives a wrong value\n",
        "$HOME/",
        "**Processor:** ",
        env::consts::ARCH,
        "amber -v 1.3",
    ]);
    report.shows_the_fault(&both, 2);

    home.variables.extend([("VK_DRIVER_FILES", both.clone()), ("VK_ICD_FILENAMES", both.clone())]);
    let listed = finish(
        command(home.path(), ["targets", "--target", "vulkan:#0"]).envs(home.variables.clone()),
    );
    let place =
        if listed.exits(0).stdout.contains("SwiftShader") { "vulkan:#0" } else { "vulkan:#1" };
    for selector in ["vulkan:swiftshader", place] {
        let report = home.find(&case, &["--target", selector]);
        assert!(!report.text.contains("vulkan:#"), "{}", report.text);
        report.shows_the_fault(&sound.display().to_string(), 2);
    }
}

#[test]
fn a_tools_report_has_its_output_a_diff_and_a_command_that_writes_it_again() {
    let home = Home::new();
    let Some(_) = home.tool_with("s/SMin/UMin/") else { return };
    let case = computing("%new = OpExtInst %u32 %glsl SMin %old %one")
        .replace("OpMemoryModel", "%glsl = OpExtInstImport \"GLSL.std.450\"\nOpMemoryModel")
        .replace("41 7", "0xffffffff 7");
    // The script is found only from the folder that the run started in, and `${file}` is the inner shell's.
    let target = r#"cmd:sh -c 'file=$2; sh "$0" "$1" "${file}"' tool.sh {in} {out}"#;
    let report = home.find(&case, &["--target", target]);
    report.says(&[
        "where the specification allows 0xffffffff (-1).",
        "operands:    0xffffffff (-1), ",
    ]);
    report.says(&["**Needs:** `SPIR-V 1.3`, `Shader`\n"]).shows_the_fault("", 2);
    assert!(
        !report.text.contains("4294967295") && !report.text.contains("Processor"),
        "{}",
        report.text
    );
    let diff = fs::read_to_string(report.folder.join("output.diff")).unwrap();
    for (mark, name) in [('-', "SMin"), ('+', "UMin")] {
        let line = diff.lines().find(|line| line.starts_with(mark) && line.contains(name));
        report.says(&[line.expect(&diff)]);
    }
}

#[test]
fn a_spirv_opt_command_names_the_program_that_was_tested() {
    let (home, Some(real)) = (Home::new(), support::tool("spirv-opt")) else { return };
    let script = format!(
        "#!/bin/sh\ncase $* in *-O) {:?} \"$1\" | grep -q OpIAdd && echo no additions >&2 && exit 1;; esac\nexec {real:?} \"$@\"",
        real.with_file_name("spirv-dis")
    );
    support::script_target(home.path(), "spirv-opt", &script);
    let report = home.find(ADD_ONE, &["--target", "spirv-opt:./spirv-opt"]);
    report.says(&["\"$HOME/"]).shows_the_fault("", 2);
}

#[test]
fn commands_keep_what_a_config_said_and_the_log_is_kept_whole() {
    let home = Home::new();
    let Some(to_text) = support::tool("spirv-dis") else { return };
    let script = format!(
        "[ \"$PICKY\" = yes ] && {to_text:?} \"$1\" | grep -q 'OpIAdd.*_1$' || exec cp \"$1\" \"$2\"; \
         seq 20000 >&2; echo error: no additions >&2; exit 1"
    );
    let target = format!("cmd:sh -c {} tool {{in}} {{out}}", shlex::try_quote(&script).unwrap());
    let config = toml::toml! {
        [targets.picky]
        target = target
        env = { PICKY = "yes" }
        timeout = "50s"
        enable = ["Shader"]
    };
    fs::write(home.path().join("a.toml"), config.to_string()).unwrap();
    let report = home.find(ADD_ONE, &["--config", "a.toml", "--target", "picky"]);
    report.says(&[
        "PICKY=yes ",
        "--config target.toml",
        "--timeout 50s",
        "`compiler.log`, which ends with",
    ]);
    report.shows_the_fault("", 2);
    let numbers: String = (1..=20_000).map(|number| format!("{number}\n")).collect();
    let log = fs::read_to_string(report.folder.join("compiler.log")).unwrap();
    assert!(log == numbers + "error: no additions\n", "{} bytes", log.len());
}

#[test]
fn a_fault_of_control_flow_is_not_put_down_to_the_variable_that_shows_it() {
    let home = Home::new();
    let Some(tool) =
        home.tool_with(r"s/\(OpBranchConditional [^ ]*\) \([^ ]*\) \([^ ]*\)/\1 \3 \2/")
    else {
        return;
    };
    let case = computing(
        "OpStore %kept %zero\n%is_one = OpIEqual %bool %old %one\nOpSelectionMerge %merge None\n\
         OpBranchConditional %is_one %merge %other\n%other = OpLabel\nOpStore %kept %old\nOpBranch %merge\n\
         %merge = OpLabel\n%new = OpLoad %u32 %kept",
    )
    .replace("%entry = OpLabel", "%entry = OpLabel\n%kept = OpVariable %to_own Function")
    .replace("%data = OpVar", "%bool = OpTypeBool\n%to_own = OpTypePointer Function %u32\n%data = OpVar");
    let report = home.find(&case, &["--target", &tool]);
    report.says(&["# A branch gives a wrong value\n", "**Id:** `private-memory`"]);
    report.says(&["rule:        an invocation runs just the blocks that its branches select"]);
}

#[test]
fn a_dropped_store_of_an_atomics_result_is_not_called_torn() {
    let home = Home::new();
    let Some(tool) = home.tool_with("/OpStore/d") else { return };
    let report = home.find(TICKETS, &["--target", &tool]);
    report.says(&["# The store of the result of OpAtomicIAdd is lost\n", "still holds 0xcdcdcdcd"]);
    report.says(&["**Id:** `torn-value-atomiciadd`"]);
    assert!(!report.text.contains("nothing wrote"), "{}", report.text);
}

#[test]
fn a_finding_about_atomics_has_a_program_that_passes_once_the_driver_is_mended() {
    let home = Home::new();
    let Some(faulty) = support::swapping_device(home.path(), Op::AtomicIAdd, Op::AtomicExchange)
    else {
        return;
    };
    let report = home.find(TICKETS, &["--target", &format!("vulkan:{}", faulty.display())]);
    report.says(&["rule: the atomics on a location have one order"]).shows_the_fault("", 2);
    support::swapping_device(home.path(), Op::Nop, Op::Nop);
    for (_, finished) in report.run_commands("").into_iter().take(2) {
        finished.exits(0);
    }
}

#[test]
fn a_report_names_the_features_that_a_device_must_have() {
    let home = Home::new();
    let Some(faulty) =
        support::swapping_device(home.path(), Op::GroupNonUniformIAdd, Op::GroupNonUniformIMul)
    else {
        return;
    };
    let report = home.find(
        include_str!("subgroup-sum.case"),
        &["--target", &format!("vulkan:{}", faulty.display())],
    );
    report.says(&["`GroupNonUniformArithmetic`", "`subgroupSupportedOperations: arithmetic`"]);
}

#[test]
fn a_finding_whose_program_branches_on_its_atomics_has_a_program_too() {
    let home = Home::new();
    let Some(faulty) = support::swapping_device(home.path(), Op::AtomicIAdd, Op::AtomicISub) else {
        return;
    };
    let branch = "%is_first = OpIEqual %bool %ticket %four\nOpSelectionMerge %merge None\n\
        OpBranchConditional %is_first %then %merge\n%then = OpLabel\n\
        %again = OpAtomicOr %u32 %counter %one %zero %zero\nOpBranch %merge\n%merge = OpLabel\nOpReturn";
    let case =
        TICKETS.replace("OpReturn", branch).replace("%void =", "%bool = OpTypeBool\n%void =");
    let target = format!("vulkan:{}", faulty.display());
    let report = home.find_with(&["run", "--no-reduce"], &case, &["--target", &target]);
    report
        .shows_the_fault("", 2)
        .run_commands("")
        .remove(0)
        .1
        .says("the very results of the report");
    support::swapping_device(home.path(), Op::Nop, Op::Nop);
    report.run_commands("").remove(0).1.exits(0).says("did not come back");
}
