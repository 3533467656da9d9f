//! Whole reports and diagnostics, pinned in `tests/snapshots/`. `SPIRV_ASSAY_BLESS=1` rewrites them.
//!
//! They come from fixed cases and from faults of our own making, so neither the generator nor a
//! driver can change them.

use crate::{
    reports::TICKETS,
    runs::Desk,
    support::{command, finish, repository, swapping_script},
};
use assay_ir::spirv::Op;
use regex::Regex;
use similar::TextDiff;
use std::{env, fs, os::unix::fs::symlink};

const ADD_ONE: &str = include_str!("add-one.case");
const ASKS_TOO_MUCH: &str = include_str!("inputs/asks-too-much.amber");
const SQUARE: &str = include_str!("square.case");

/// What differs from one run, machine or build to the next, and what stands for it.
const UNSTEADY: [(&str, &str); 5] = [
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*(Z|\+00:00| UTC)?", "[DATE]"),
    (r#"("(seconds|cpu_seconds|harness|target)": )[\d.e-]+"#, "${1}0.0"),
    (r#"time="[\d.]+""#, r#"time="[TIME]""#),
    (r"(?m),\d+\.\d+$", ",[TIME]"),
    (r"(?m)(, in \d+ cases? and ).+$", "${1}[TIME]."),
];

/// A desk with no variables, and no programs but `sh` and `sed`: an installed `spirv-val` would have its say.
struct BareDesk(Desk);

impl BareDesk {
    fn with(files: &[(&str, &str)]) -> Self {
        let desk = Desk::new();
        files.iter().for_each(|(name, text)| desk.write(name, text));
        fs::create_dir(desk.path("bin")).unwrap();
        for program in ["sh", "sed"] {
            symlink(format!("/bin/{program}"), desk.path("bin").join(program)).unwrap();
        }
        Self(desk)
    }

    /// The command, what it printed on standard error and on standard output, and how it ended.
    fn transcript(&self, line: &str) -> String {
        let mut program = command(self.0.root(), shlex::split(line).unwrap());
        let finished = finish(program.env_clear().env("PATH", self.0.path("bin")));
        // Lines of progress come by the clock.
        let stderr =
            Regex::new(r"(?m)^\d.* judged, .*\n").unwrap().replace_all(&finished.stderr, "");
        let stderr: String = stderr.lines().map(|line| format!("2> {line}\n")).collect();
        let status = finished.status.unwrap();
        format!("$ spirv-assay {line}\n{stderr}{}exit status {status}\n", finished.stdout)
    }

    #[track_caller]
    fn pin(&self, name: &str, text: &str) {
        let root = self.0.root().canonicalize().unwrap();
        let text = text
            .replace(root.to_str().unwrap(), "[FOLDER]")
            .replace(env!("CARGO_PKG_VERSION"), "[VERSION]");
        let actual = UNSTEADY.iter().fold(text, |text, (pattern, steady)| {
            Regex::new(pattern).unwrap().replace_all(&text, *steady).into_owned()
        });
        let path = repository().join("harness/tests/snapshots").join(name);
        if env::var_os("SPIRV_ASSAY_BLESS").is_some_and(|value| value == "1") {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, &actual).unwrap();
        }
        let pinned = fs::read_to_string(&path).unwrap_or_default();
        assert!(
            pinned == actual,
            "{name} has changed. If that is meant, run again with SPIRV_ASSAY_BLESS=1.\n{}",
            TextDiff::from_lines(&pinned, &actual).unified_diff()
        );
    }

    #[track_caller]
    fn pin_finding(&self, name: &str, target: &str) {
        let transcript = self.transcript(&format!("reduce a.case --target {target} --out out"));
        let folders = fs::read_dir(self.0.path("out/findings")).expect(&transcript);
        let [Ok(folder)] = &Vec::from_iter(folders)[..] else { panic!("{transcript}") };
        let report = fs::read_to_string(folder.path().join("report.md")).unwrap();
        self.pin(&format!("findings/{name}.md"), &report);
    }
}

fn smallest_program(fault: &str) -> String {
    fs::read_to_string(repository().join(format!("corpus/faults/{fault}.case"))).unwrap()
}

#[test]
fn findings_of_our_compiler() {
    for (name, fault) in [
        ("wrong-value-in-a-kernel", "convert-sat-nan-not-zero"),
        ("wrong-value-in-a-subgroup", "uniform-add-counts-inactive"),
        ("wrong-atomic", "uniform-atomic-inclusive-offset"),
        ("panic", "identity-vector-crash"),
        ("refusal", "uniform-decoration-rejected"),
    ] {
        BareDesk::with(&[("a.case", &smallest_program(fault))])
            .pin_finding(name, &format!("builtin:{fault}"));
    }
}

#[test]
fn findings_of_a_tool() {
    for (name, script) in [
        ("tool-changes-meaning", &*swapping_script(Op::IAdd, Op::ISub, 5)),
        ("tool-writes-invalid-module", &swapping_script(Op::IAdd, Op::FAdd, 5)),
        ("tool-crashes", "echo \"fold.c:7: fold: Assertion 'width' failed.\" >&2; kill -ABRT $$"),
    ] {
        BareDesk::with(&[("a.case", ADD_ONE), ("tool", script)])
            .pin_finding(name, "'cmd:sh tool {in} {out}'");
    }
}

#[test]
fn the_reports_of_a_run() {
    let [wrong, crash, known] =
        ["convert-sat-nan-not-zero", "identity-vector-crash", "uniform-decoration-rejected"];
    let desk = BareDesk::with(&[
        ("cases/right.case", ADD_ONE),
        ("cases/wrong.case", &smallest_program(wrong)),
        ("cases/crash.case", &smallest_program(crash)),
        ("cases/known.case", &smallest_program(known)),
        ("cases/skipped.case", SQUARE),
        ("cases/undefined.case", &dividing_by_zero()),
        ("cases/unmet.amber", ASKS_TOO_MUCH),
        ("skips.txt", "skipped\n"),
        ("known.csv", "builtin/gone,Fail\n"),
    ]);
    let flags = format!("--target builtin:{wrong},{crash},{known} --jobs 1 --baseline known.csv");
    desk.transcript(&format!("run cases/known.case {flags} --update-baseline --out first"));
    let line = format!("run cases {flags} --skips skips.txt --out run");
    desk.pin("run/closing-words.txt", &desk.transcript(&line));
    for file in ["summary.md", "summary.json", "results.csv", "failures.csv", "junit.xml"] {
        desk.pin(&format!("run/{file}"), &desk.0.read(&format!("run/{file}")));
    }
}

fn dividing_by_zero() -> String {
    ADD_ONE.replace("OpIAdd %u32 %old %one", "OpUDiv %u32 %old %zero")
}

/// Pins what `run` says of each file alone.
#[track_caller]
fn pin_diagnostics(name: &str, files: &[(&str, &str)]) {
    let desk = BareDesk::with(files);
    let transcripts = files.iter().map(|(file, _)| {
        desk.transcript(&format!("run {file} --target reference --jobs 1 --out {file}.run"))
    });
    desk.pin(&format!("diagnostics/{name}.txt"), &Vec::from_iter(transcripts).join("\n"));
}

#[test]
fn undefined_behaviour() {
    let racing = TICKETS
        .replace("OpAtomicIAdd %u32 %counter %one %zero %one", "OpLoad %u32 %counter")
        .replace("OpStore %record %ticket", "OpStore %counter %own")
        .replace("atomic-records = [\"data[4..20]\"]", "");
    let beyond = TICKETS.replace("%data %one %own", "%data %one %four");
    pin_diagnostics(
        "undefined",
        &[
            ("division.case", &dividing_by_zero()),
            ("race.case", &racing),
            ("out-of-bounds.case", &beyond),
            ("unreachable.case", &ADD_ONE.replace("OpReturn", "OpUnreachable")),
        ],
    );
}

#[test]
fn invalid_modules() {
    pin_diagnostics(
        "invalid-modules",
        &[
            ("types.case", &ADD_ONE.replace("OpIAdd", "OpFAdd")),
            ("capability.case", &ADD_ONE.replace("OpTypeInt 32", "OpTypeInt 64")),
            ("id.case", &ADD_ONE.replace("%old %one", "%old %two")),
            ("opcode.spvasm", "OpCapability Shader\nOpMemoryModle Logical GLSL450\n"),
        ],
    );
}

#[test]
fn bad_cases() {
    pin_diagnostics(
        "bad-cases",
        &[
            ("key.case", &ADD_ONE.replace("groups =", "group =")),
            ("buffer.case", &ADD_ONE.replace("[\"data\"]", "[\"date\"]")),
            ("value.case", &ADD_ONE.replace("41 7", "41 seven")),
            ("entry.case", &ADD_ONE.replace("entry = \"main\"", "entry = \"mane\"")),
            ("later.case", &ADD_ONE.replace("format = 1", "format = 1000")),
        ],
    );
}

#[test]
fn bad_scripts() {
    pin_diagnostics(
        "bad-scripts",
        &[
            ("command.amber", "#!amber\nBUFER data DATA_TYPE uint32 DATA 1 END\n"),
            ("value.amber", "#!amber\nBUFFER data DATA_TYPE uint32 DATA one END\n"),
            ("pipeline.amber", "#!amber\n\nRUN absent 1 1 1\n"),
            ("glsl.amber", "#!amber\nSHADER compute s GLSL\n#version 450\nvoid main() {}\nEND\n"),
            ("type.vk_shader_test", "[test]\nssbo 0 subdata unit 0 1\n"),
        ],
    );
}

#[test]
fn bad_configs() {
    let files = [
        ("key.toml", "case = 10\n"),
        ("time.toml", "time = \"soon\"\n[targets.ours]\ntarget = \"builtin\"\n"),
        ("target.toml", "[targets.gpu]\ntarget = \"vulcan\"\n"),
        ("feature.toml", "[targets.ours]\ntarget = \"builtin\"\ndisable = [\"Float65\"]\n"),
        ("fault.toml", "[targets.ours]\ntarget = \"builtin:isnan-folded\"\n"),
    ];
    let desk = BareDesk::with(&files);
    let transcripts = files
        .map(|(file, _)| desk.transcript(&format!("fuzz --config {file} --cases 1 --out run")));
    desk.pin("diagnostics/bad-configs.txt", &transcripts.join("\n"));
}
