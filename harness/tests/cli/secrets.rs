//! No byte that a run writes gives away a secret or the home folder.

use crate::support::{Driver, Finished, PROGRAM, command, finish, system_tool};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;
use walkdir::WalkDir;

const SECRETS: [(&str, &str); 6] = [
    ("CI_JOB_TOKEN", "64_quokka7wombat"),
    ("DEPLOY", "numbat7 \"bilby\""),
    ("NPM_TOKEN", "dingo7emu"),
    ("MESA_CI_TOKEN", "kiwi7moa"),
    ("AMD_ARTIFACTORY_PASSWORD", "kea7"),
    ("VK_UPLOAD", "tuatara7weta"),
];
/// What would be left of them, however they were escaped or made into an id, and of the home folder.
const TRACES: [&str; 10] = [
    "quokka", "wombat", "numbat", "bilby", "dingo", "kiwi7", "kea7", "tuatara", "echidna",
    "platypus",
];

const CONFIG: &str = r#"
baseline = "known.csv"
[targets.tool]
target = "cmd:sh ${CONFIG_DIR}/tool.sh {in} {out} --token=${CI_JOB_TOKEN}"
env = { HEADER = "as ${DEPLOY}", LICENCE = "echidna7spines", MODE = "fast" }
"#;

/// Passes if it is run without its token, and otherwise crashes with all that it was given.
const TOOL: &str = r#"
[ "$3" = "--token=$CI_JOB_TOKEN" ] || exec cp "$1" "$2"
echo "LLVM ERROR: denied $3 $HEADER $LICENCE $NPM_TOKEN for $0" >&2
kill -ABRT $$
"#;

struct Home(TempDir);

impl Home {
    fn new() -> Self {
        let home = Self(TempDir::with_prefix("platypus").unwrap());
        let case = include_str!("add-one.case");
        for (name, text) in
            [("night.toml", CONFIG), ("tool.sh", TOOL), ("a.case", case), ("known.csv", "")]
        {
            fs::write(home.at(name), text).unwrap();
        }
        home
    }

    fn at(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn within(&self, command: &mut Command) -> Finished {
        finish(command.envs(SECRETS).env("HOME", self.0.path()))
    }

    fn assay(&self, line: &str) -> Finished {
        self.within(&mut command(self.0.path(), line.split(' ')))
    }

    /// With none of the secrets in its environment, as on another day.
    fn assay_later(&self, line: &str) -> Finished {
        finish(command(self.0.path(), line.split(' ')).env("HOME", self.0.path()))
    }

    fn report(&self, run: &str) -> PathBuf {
        files_in(&self.at(run)).into_iter().find(|path| path.ends_with("report.md")).unwrap()
    }

    /// Makes a run what it would be had it recorded every value.
    fn expose(&self, run: &str) {
        let home = self.0.path().to_str().unwrap();
        for path in files_in(&self.at(run)) {
            let Ok(text) = fs::read_to_string(&path) else { continue };
            let text = text.replace("\"withholds_secrets\": true", "\"withholds_secrets\": false");
            let values = [SECRETS[0], ("DEPLOY", "numbat7bilby"), ("LICENCE", "echidna7spines")];
            let text = (values.iter().chain(&SECRETS[3..]))
                .fold(text, |text, (name, value)| text.replace(&format!("${{{name}}}"), value));
            fs::write(path, text.replace("$HOME", home)).unwrap();
        }
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    entries.filter(|path| path.is_file()).collect()
}

fn traces_in(folder: &Path) -> Vec<String> {
    let files = files_in(folder);
    assert!(!files.is_empty(), "{} holds nothing", folder.display());
    let traces = files.iter().flat_map(|path| {
        let name = path.strip_prefix(folder).unwrap().display().to_string();
        let text = name.clone() + &String::from_utf8_lossy(&fs::read(path).unwrap());
        TRACES
            .iter()
            .filter(move |trace| text.contains(**trace))
            .map(move |trace| format!("{trace} in {name}"))
    });
    traces.collect()
}

const NONE: [&str; 0] = [];

#[test]
fn a_tool_that_prints_its_secrets_leaves_none_in_any_file() {
    let home = Home::new();
    let run = home.assay("run a.case --config night.toml --out run --update-baseline").exits(1);
    assert!(
        !TRACES[..9].iter().any(|trace| run.stdout.contains(trace) || run.stderr.contains(trace))
    );
    home.assay("report run --out again --update-baseline").exits(1);
    for folder in ["run", "again", "known.csv", "known.csv.cases"] {
        assert_eq!(traces_in(&home.at(folder)), NONE);
    }
    let report = fs::read_to_string(home.report("run")).unwrap();
    for kept in ["--token=${CI_JOB_TOKEN}", "as ${DEPLOY}", "MODE=fast", "$HOME/tool.sh"] {
        assert!(report.contains(kept), "{kept} is not in {report}");
    }
}

#[test]
fn an_error_about_a_file_does_not_name_the_home_folder() {
    let home = Home::new();
    fs::write(home.at("b.case"), "broken").unwrap();
    let arguments = ["run", "--target", "builtin", "--out", "run"];
    home.within(command(home.0.path(), arguments).args([home.at("a.case"), home.at("b.case")]))
        .exits(2);
    assert_eq!(traces_in(&home.at("run")), NONE);
}

#[test]
fn files_that_are_named_by_their_whole_path_do_not_name_the_home_folder() {
    let home = Home::new();
    let shader = "#version 450\n#extension GL_GOOGLE_include_directive : require\n\
        layout(binding = 0) buffer B { uint v[]; };\n#include \"body.h\"\n";
    let shaders = ["one", "two"].map(|folder| {
        fs::create_dir(home.at(folder)).unwrap();
        fs::write(home.at(folder).join("body.h"), "void main() { v[0] += 1u; }\n").unwrap();
        fs::write(home.at(folder).join("a.comp"), shader).unwrap();
        home.at(folder).join("a.comp")
    });
    if system_tool("glslangValidator").is_none() {
        return;
    }
    let arguments = ["run", "--config", "night.toml", "--no-reduce", "--out", "run"];
    home.within(command(home.0.path(), arguments).args(shaders)).exits(1);
    assert_eq!(traces_in(&home.at("run")), NONE);
}

#[test]
fn the_command_in_a_report_runs_as_written() {
    let home = Home::new();
    home.assay("run a.case --config night.toml --out run --no-reduce").exits(1);
    let path = home.report("run");
    let report = fs::read_to_string(&path).unwrap();
    let line = report.lines().find(|line| line.contains("spirv-assay run ")).unwrap();
    let folders = format!("{}:/usr/bin:/bin", Path::new(PROGRAM).parent().unwrap().display());
    let mut shell = Command::new("sh");
    shell.args(["-c", line]).current_dir(path.parent().unwrap()).env("PATH", folders);
    home.within(&mut shell).exits(1).says("denied");
}

#[test]
fn an_error_does_not_show_what_a_variable_stood_for() {
    let home = Home::new();
    for target in
        ["cmd:./${DEPLOY} {in} {out}", "vulkan:${CI_JOB_TOKEN}/a.json", "builtin:${NPM_TOKEN}"]
    {
        fs::write(home.at("night.toml"), format!("[targets.a]\ntarget = '{target}'")).unwrap();
        let error = home.assay("targets --config night.toml").exits(2).stderr;
        assert!(!TRACES[..9].iter().any(|trace| error.contains(trace)), "{error}");
    }
}

#[test]
fn of_a_drivers_variables_only_the_listed_settings_have_values() {
    let Some(target) = Driver::Lavapipe22.target() else { return };
    let home = Home::new();
    let mut run = command(home.0.path(), ["run", "a.case", "--out", "run", "--target", &target]);
    home.within(run.env("GALLIVM_PERF", "nopt").env("LD_LIBRARY_PATH", home.at("lib"))).exits(0);
    assert_eq!(traces_in(&home.at("run")), NONE);
    let summary = fs::read(home.at("run/summary.json")).unwrap();
    let summary: serde_json::Value = serde_json::from_slice(&summary).unwrap();
    let recorded = ["GALLIVM_PERF", "LD_LIBRARY_PATH", "VK_UPLOAD"]
        .map(|name| &summary["targets"][0]["environment"][name]);
    assert_eq!(recorded, ["nopt", "$HOME/lib", "${VK_UPLOAD}"]);
}

#[test]
fn a_run_that_was_stored_with_its_secrets_does_not_pass_them_on() {
    let home = Home::new();
    let run = "run a.case --config night.toml --no-reduce --out";
    home.assay(&format!("{run} old")).exits(1);
    home.expose("old");
    assert!(traces_in(&home.at("old")).len() > 20);

    home.assay_later("report old --out again --baseline new.csv --update-baseline").exits(1);
    home.assay("run a.case --target builtin --out newer").exits(0);
    home.assay_later("report old newer --out trend").exits(0).says("only in the trend");
    home.assay(&format!("{run} old --resume")).exits(1);
    for folder in ["again", "new.csv", "new.csv.cases", "trend", "old"] {
        assert_eq!(traces_in(&home.at(folder)), NONE, "{folder}");
    }
}
