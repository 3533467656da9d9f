//! Baselines, and the reports that a team reads in the morning.

use crate::{
    browser::Browser,
    runs::{Desk, FAULTY},
    support::{finish, repository},
};
use serde_json::json;
use std::{fs, process::Command};

fn night(target: &str, flags: &str) -> String {
    format!("fuzz --target {target} --profile convert --no-reduce --baseline known.csv {flags}")
}

#[test]
fn a_baseline_tells_known_from_fixed_and_new() {
    let desk = Desk::new();
    desk.assay(&night(FAULTY, "--cases 12")).exits(2).says("--update-baseline");
    desk.assay(&night(FAULTY, "--cases 12 --update-baseline --out first")).exits(1);
    let found = desk.summary("first")["new"].clone();
    assert_eq!(desk.read("known.csv"), desk.read("first/failures.csv"));

    desk.assay(&night(FAULTY, "--cases 12 --out second")).exits(0);
    assert_eq!(desk.summary("second")["known"], found);
    assert!(desk.read("second/results.csv").contains(",ExpectedFail,"));
    assert!(!desk.read("second/junit.xml").contains("<failure"));

    // Cases that miss a bug do not fix it.
    desk.assay(&night(FAULTY, "--cases 1 --out missed").replace("profile convert", "profile ids"));
    assert_eq!(desk.summary("missed")["fixed"], json!([]));
    // Nor does a run in which no output is looked at.
    desk.assay(&night(FAULTY, "--cases 1 --compile-only --out compiled")).exits(0);
    assert_eq!(desk.summary("compiled")["fixed"], json!([]));

    desk.write(
        "known.csv",
        &format!("# by hand\nbuiltin/no-repro,Fail\n{}", desk.read("known.csv")),
    );
    desk.assay(&night("builtin", "--cases 1 --update-baseline --out third")).exits(0);
    assert_eq!(desk.summary("third")["fixed"], found);
    assert_eq!(desk.summary("third")["not_seen"], json!(["builtin/no-repro"]));
    assert_eq!(desk.read("known.csv"), "# by hand\nbuiltin/no-repro,Fail\n");
    assert_eq!(fs::read_dir(desk.path("known.csv.cases/builtin")).unwrap().count(), 0);

    desk.assay("report first second third --out trend").exits(0);
    assert_eq!(desk.summary("trend")["fixed"], found);
    assert_eq!(desk.read("trend/index.html").matches("<td class=\"date\">").count(), 3);
}

#[test]
fn a_second_night_recognises_the_first_night_s_findings_once_merged() {
    let desk = Desk::new();
    let fuzz = format!("fuzz --target {FAULTY} --profile convert --cases 8");
    for shard in 1..=2 {
        desk.assay(&format!("{fuzz} --shard {shard}/2 --out s{shard}"));
    }
    desk.assay("report s1 s2 --baseline known.csv --update-baseline --out first").exits(1);
    desk.assay(&format!("{fuzz} --baseline known.csv --out second")).exits(0);
    assert_eq!(desk.summary("second")["known"], desk.summary("first")["new"]);
}

#[test]
fn a_page_stays_small_however_much_failed() {
    let desk = Desk::new();
    desk.assay("fuzz --target builtin --cases 1 --out run").exits(0);
    let outputs = json!({ "exact": 1, "bounded": 0, "unchecked": 0 });
    let rows = (1..5000).map(|index| {
        let row = json!({
            "task": { "target": 0, "case": index }, "name": format!("case-{index}"), "verdict": "crash",
            "seconds": 1, "at": index, "outputs": outputs, "reason": "a long message ".repeat(100),
        });
        format!("{}\n", json!({ "done": row }))
    });
    desk.write("run/state/journal.jsonl", &rows.collect::<String>());
    desk.assay("report run --out report").exits(1);
    let page = desk.read("report/index.html");
    assert!(page.len() < 5_000_000 && page.contains("more are in"), "{} bytes", page.len());
}

#[test]
fn skip_and_flake_lists_match_rows() {
    let desk = Desk::new();
    desk.write("skips.txt", "# too slow\n\n-0*2$\n");
    desk.write("flakes.txt", "^builtin/\n");
    desk.write("night.toml", &format!("cases = 12\nprofiles = [\"convert\"]\nskips = \"skips.txt\"\n[targets.builtin]\ntarget = \"{FAULTY}\""));
    desk.assay("fuzz --config night.toml --no-reduce --flakes flakes.txt --out run").exits(0);
    let results = desk.results("run");
    assert_eq!(results.iter().filter(|row| row.ends_with(",Skip")).count(), 1);
    assert!(results.iter().any(|row| row.ends_with(",Flake")));
    desk.write("skips.txt", "\n(\n");
    desk.assay("fuzz --config night.toml").exits(2).says("skips.txt:2");
}

const AWKWARD: &str = "=1+1,\"<img src=x onerror=alert(1)>'&\u{1b}[2J\n";

/// A run with a finding of each of two targets, and awkward text in a name and in a message.
fn awkward_run() -> Desk {
    let desk = Desk::new();
    desk.assay("generate --env vulkan --profile convert --cases 12 --out tests").exits(0);
    let first = spirv_assay::generate::name(assay_ir::Environment::Vulkan, 1, 0);
    fs::rename(
        desk.path(&format!("tests/{first}.case")),
        desk.path(&format!("tests/{AWKWARD}.case")),
    )
    .unwrap();
    fs::read_dir(desk.path("tests"))
        .unwrap()
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "spv"))
        .for_each(|path| fs::remove_file(path).unwrap());
    desk.write("message", AWKWARD);
    desk.write("tool", "cat message >&2; kill -ABRT $$");
    let targets = format!("--target {FAULTY} --target 'cmd:sh tool {{in}} {{out}}'");
    desk.assay(&format!("run tests {targets} --no-reduce --out run")).exits(1);
    desk
}

#[test]
fn awkward_text_stays_text() {
    let desk = awkward_run();
    for file in ["index.html", "junit.xml"] {
        let text = desk.read(&format!("run/{file}"));
        assert!(
            text.contains("&lt;img") && !text.contains("<img") && !text.contains('\u{1b}'),
            "{file}"
        );
    }
    for (file, fields) in [("results.csv", 3), ("failures.csv", 2)] {
        let text = desk.read(&format!("run/{file}"));
        assert!(text.contains("cmd/%3D1+1%2C%22<img"), "{text}");
        assert!(text.lines().all(|line| line.split(',').count() == fields), "{text}");
    }

    let Some(mut browser) = Browser::start(&desk) else { return };
    browser.open("run/index.html");
    browser.holds("all('.file').some((row) => row.innerText.includes('<img src=x'))");
    browser.holds("!one('img')");
    browser.choose("compiler", "cmd");
    browser.holds("shown('.file').length * 2 === all('.file').length");
    browser.click(".finding:not([hidden]) summary");
    browser.holds(
        "shown('.listing').length === 1 && one('.finding[open] [href$=\"reduced.case\"]') !== null",
    );
}

#[test]
fn the_nightly_script_is_red_only_at_the_merge() {
    let desk = Desk::new();
    desk.write(
        "night.toml",
        &format!("cases = 12\nprofiles = [\"convert\"]\n[targets.ours]\ntarget = \"{FAULTY}\""),
    );
    let script = |line: &str| {
        let mut script = Command::new(repository().join("reports/nightly.sh"));
        script.env("SPIRV_ASSAY", crate::support::PROGRAM).env("SPIRV_ASSAY_CONFIG", "night.toml");
        finish(script.current_dir(desk.root()).args(line.split(' ')))
    };
    script("shard night 1/2 1 --no-reduce").exits(0);
    script("merge night").exits(2).says("shard 2/2 is missing");
    script("shard night 2/2 1 --no-reduce").exits(0);
    script("merge night").exits(1);
    script("shard night 3/2 1").exits(2);
}

#[test]
fn the_replay_script_says_which_repros_still_fail_and_is_red_only_if_it_cannot_tell() {
    let desk = Desk::new();
    desk.write("night.toml", &format!("[targets.ours]\ntarget = \"{FAULTY}\""));
    let failing = include_str!("../../../corpus/faults/convert-sign-from-type.case");
    desk.write("kept/ours/failing.case", failing);
    desk.write("kept/ours/fixed.case", include_str!("add-one.case"));
    let replay = |out: &str| {
        let mut script = Command::new(repository().join("reports/replay.sh"));
        script.env("SPIRV_ASSAY", crate::support::PROGRAM).env("SPIRV_ASSAY_CONFIG", "night.toml");
        finish(script.current_dir(desk.root()).args([out, "kept"]))
    };
    assert_eq!(
        replay("first").exits(0).stdout,
        "- `kept/ours`: 1 of 2 still fail\n  - `ours/fixed.case`: Pass\n"
    );
    desk.write("kept/absent/a.case", failing);
    replay("second").exits(0).says("`kept/absent` is of no target");
    desk.write(
        "night.toml",
        &(desk.read("night.toml") + "\n[targets.absent]\ntarget = \"cmd:gone {in} {out}\""),
    );
    replay("third").exits(2).says("`kept/absent` could not be replayed").says("1 of 2 still fail");
}
