//! Chains of translators. Most of these go through assembly text, which `sed` can spoil.

use crate::support::{self, Finished, command, finish};
use std::{fs, path::Path, process::Command};
use tempfile::{TempDir, tempdir};

/// Adds a specialization constant, which is 1 by default and 5 in the dispatch.
fn case() -> String {
    (include_str!("add-one.case").replace("%one = OpConstant", "%one = OpSpecConstant"))
        .replace("OpDecorate %block Block", "OpDecorate %block Block\nOpDecorate %one SpecId 0")
        .replace("%main \"main\"", "%main \"add\"")
        .replace("entry = \"main\"", "entry = \"add\"\nspecialize = { 0 = \"5\" }")
}

struct Bench(TempDir);

impl Bench {
    /// `edit` is the script of the middle step, and `says` is what the chain says of itself.
    fn new(edit: &str, says: &str) -> Option<Self> {
        let [dis, assembler] = [support::tool("spirv-dis")?, support::tool("spirv-as")?];
        let bench = Self(tempdir().unwrap());
        let config = format!(
            "[targets.mine]\ntarget = 'chain'\n[targets.mine.chain]\ntakes = 'vulkan'\n{says}\n\
             steps = [\n{{ run = '{} {{in}} -o {{out}}', writes = 'asm' }},\n\
             {{ run = 'sh edit.sh {{in}} {{out}}', name = 'editor', writes = 'asm' }},\n\
             {{ run = '{} --target-env spv1.3 {{in}} -o {{out}}', trusted = true }},\n]",
            dis.display(),
            assembler.display()
        );
        bench.write("c.toml", &config);
        bench.write("add.case", &case());
        bench.write("edit.sh", edit);
        Some(bench)
    }

    fn sed(script: &str, says: &str) -> Option<Self> {
        Self::new(&format!("sed -E '{script}' \"$1\" >\"$2\""), says)
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path().join(name), text).unwrap();
    }

    fn assay(&self, folder: &Path, arguments: &str) -> Finished {
        finish(command(folder, arguments.split(' ')).env("XDG_CACHE_HOME", self.path()))
    }

    fn run(&self) -> Finished {
        self.assay(self.path(), "run add.case --config c.toml --no-reduce")
    }

    /// The folder and the report of the only finding.
    fn finding(&self) -> (std::path::PathBuf, String) {
        self.assay(self.path(), "run add.case --config c.toml --no-reduce --out out").exits(1);
        let mut folders = fs::read_dir(self.path().join("out/findings")).unwrap();
        let folder = folders.next().unwrap().unwrap().path();
        let report = fs::read_to_string(folder.join("report.md")).unwrap();
        (folder, report)
    }
}

#[test]
fn a_chain_may_change_an_interface_only_as_it_says() {
    let script = r#"s/(OpEntryPoint \w+ %\w+) "\w+"/\1 "other"/; /SpecId/d;
        s/OpSpecConstant /OpConstant /; s/Binding [0-9]+/Binding 9/"#;
    let keys = [
        "renames-entry-point = true",
        "folds-constants = true",
        "binding-names = 's{set}b{binding}'",
    ];
    for (index, missing) in keys.iter().enumerate() {
        let Some(bench) = Bench::sed(script, &keys[..index].join("\n")) else { return };
        bench.run().exits(2).says(missing.split(' ').next().unwrap());
    }
    let Some(bench) = Bench::sed(script, &keys.join("\n")) else { return };
    bench.run().exits(0).says("1 pass");
}

#[test]
fn a_finding_keeps_each_text_and_its_commands_write_them_again() {
    let Some(bench) = Bench::sed("s/OpIAdd/OpISub/", "") else { return };
    let (folder, report) = bench.finding();
    assert!(report.contains("cannot be told from the results: spirv-dis or editor or spirv-as"));
    let text = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    assert!(text("step-1.asm").contains("OpIAdd") && report.contains("OpISub"));
    let edited = text("step-2.asm");
    fs::remove_file(folder.join("step-2.asm")).unwrap();
    let steps = report.lines().find(|line| line.contains("step-1.asm && ")).unwrap();
    finish(Command::new("sh").args(["-c", steps]).current_dir(&folder)).exits(0);
    assert_eq!(text("step-2.asm"), edited);
    bench.assay(&folder, "run reduced.case --no-reduce --config target.toml").exits(1);
}

#[test]
fn a_step_that_fails_or_writes_what_is_invalid_is_named() {
    for (failure, fault) in [
        ("kill -ABRT $$", "editor (step 2), which crashed"),
        ("exit 1", "cannot be told: spirv-dis (step 1) wrote what is invalid, or editor (step 2)"),
        ("echo nonsense >\"$2\"", "editor (step 2), whose output is invalid according to spirv-as"),
    ] {
        let edit = format!("cp \"$1\" \"$2\"; if grep -q '\"add\"' \"$1\"; then {failure}; fi");
        let Some(bench) = Bench::new(&edit, "") else { return };
        let (folder, report) = bench.finding();
        assert!(report.contains(fault) && folder.join("step-1.asm").exists(), "{report}");
    }
}

#[test]
fn a_chain_with_relaxed_atomics_gets_no_case_that_needs_their_order() {
    let Some(bench) = Bench::sed("", "lacks = ['ordered-atomics']") else { return };
    let text = include_str!("message.case");
    bench.write("add.case", text);
    let refused = bench.run();
    assert!(refused.stdout.contains("atomics that order other accesses"), "{}", refused.stdout);
    bench.write("add.case", &text.replace("groups = [2, 1, 1]", "groups = [1, 1, 1]"));
    bench.run().exits(0).says("1 pass");
}

#[test]
fn probes_find_what_is_dropped_and_are_kept_until_a_tool_changes() {
    let edit =
        |dropped: &str| format!("echo >>calls; grep -v 'OpDecorate.*{dropped}' \"$1\" >\"$2\"");
    let Some(bench) = Bench::new(&edit("NoContraction"), "") else { return };
    let open = || {
        bench.write("calls", "");
        let listed = bench.assay(bench.path(), "targets --config c.toml --target mine").exits(0);
        (listed.stdout, fs::read(bench.path().join("calls")).unwrap().len())
    };
    let (first, runs) = open();
    assert!(first.contains("Decoration:NoContraction: it drops NoContraction"), "{first}");
    assert_eq!(open(), (first.clone(), 1));
    for file in fs::read_dir(bench.path().join("spirv-assay/probes")).unwrap() {
        let path = file.unwrap().path();
        fs::write(&path, fs::read_to_string(&path).unwrap().replace("drops", "keeps")).unwrap();
    }
    assert_eq!(open(), (first, runs));
    bench.write("edit.sh", &edit("NoSuchDecoration"));
    assert!(!open().0.contains("NoContraction"));
}

/// glslang is slow to start, so it is spared the probes: a crash on the first one ends them.
#[test]
fn the_built_in_chains_pass_a_case_with_a_named_entry_point_a_constant_and_a_second_set() {
    let Some(folder) = support::installed("translators") else { return };
    let Some(bench) = Bench::sed("", "") else { return };
    std::os::unix::fs::symlink(folder.join("spirv-cross"), bench.path().join("spirv-cross"))
        .unwrap();
    let glslang = format!(
        "#!/bin/sh\ngrep -sq 'local_size_x = 4' -- \"$@\" && kill -ABRT $$\nexec '{}' \"$@\"",
        folder.join("glslangValidator").display()
    );
    support::script_target(bench.path(), "glslangValidator", &glslang);
    let moved = (case().replace("DescriptorSet 0", "DescriptorSet 1")).replace(
        "buffers = [\"data\"]",
        "bind = [{ set = 1, binding = 0, kind = \"storage\", buffer = \"data\" }]",
    );
    bench.write("add.case", &moved);
    let naga = ["naga-glsl:.", "naga-wgsl"].into_iter().filter(|_| cfg!(feature = "naga"));
    for target in naga.chain(["spirv-cross:."]) {
        bench
            .assay(bench.path(), &format!("run add.case --target {target}"))
            .exits(0)
            .says("1 pass");
    }
    bench.write("square.case", include_str!("square.case"));
    let llvm = format!("run square.case --target llvm-spirv:{}", folder.display());
    bench.assay(bench.path(), &llvm).exits(0).says("1 pass");
}
