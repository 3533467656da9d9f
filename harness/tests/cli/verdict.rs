//! A run is never green on a broken compiler, whatever its baseline holds and however it ends.

use crate::{
    runs::{Desk, FAULTY},
    support::{Driver, fake_device, script_target, tool},
};
use serde_json::json;
use std::fs;

/// A tool that copies its input, after `misdeed` has had a look at the assembly in `$text`.
fn editing_tool(desk: &Desk, misdeed: &str) -> Option<String> {
    let [disassembler, assembler] = [tool("spirv-dis")?, tool("spirv-as")?];
    let body = format!(
        r#"text=$({disassembler:?} --raw-id "$1") || exec cp "$1" "$2"
        edit() {{
            version=$(echo "$text" | sed -n 's/^; Version: //p')
            echo "$text" | sed "$1" | {assembler:?} --target-env "spv$version" -o "$out" - && exit
        }}
        out=$2
        {misdeed}
        cp "$1" "$2""#
    );
    Some(script_target(desk.root(), "tool", &body))
}

fn fuzz(target: &str, flags: &str) -> String {
    let target = shlex::try_quote(target).unwrap();
    format!("fuzz --target {target} --env vulkan --baseline known.csv {flags}")
}

fn names(desk: &Desk, run: &str, standing: &str) -> Vec<String> {
    serde_json::from_value(desk.summary(run)[standing].clone()).unwrap()
}

#[test]
fn a_repro_that_fails_in_another_way_excuses_nothing() {
    let desk = Desk::new();
    let Some(target) = editing_tool(&desk, "edit s/OpBitwiseXor/OpBitwiseOr/") else { return };
    let line = fuzz(&target, "--profile integer --cases 12");
    desk.assay(&format!("{line} --max-findings 1 --update-baseline")).exits(1);
    let known = desk.read("known.csv");
    desk.assay(&fuzz("cmd:true {in} {out}", "--cases 3 --out silent")).exits(1);
    assert_eq!(desk.summary("silent")["known"], json!([]));
    assert!(desk.results("silent").iter().all(|row| row.ends_with(",Fail")), "{known}");
}

#[test]
fn a_failure_that_there_was_no_time_to_reduce_is_new() {
    let desk = Desk::new();
    desk.write("known.csv", "cmd/some-other-bug,Fail\n");
    let slow = r#"[ -e run ] && sleep 1; edit s/OpIMul/OpIAdd/"#;
    let Some(target) = editing_tool(&desk, slow) else { return };
    let run = desk.assay(&fuzz(&target, "--profile integer --time 6s --out run"));
    let met = desk.summary("run")["verdicts"]["mismatch"].as_u64().unwrap();
    // On a machine too busy to reach a case, the run says that it checked nothing.
    run.exits(if met > 0 { 1 } else { 2 });
}

#[test]
fn a_known_finding_does_not_swallow_a_bug_that_looks_like_it() {
    let desk = Desk::new();
    let line = |faults, flags| {
        fuzz(&format!("builtin:{faults}"), &format!("--profile layout --cases 120 {flags}"))
    };
    let (one, both) =
        ("shared-plain-block-overlaps", "shared-plain-block-overlaps,shared-aliased-blocks-split");
    desk.assay(&line(one, "--seed 4 --update-baseline --out first")).exits(1);
    desk.assay(&line(one, "--seed 4")).exits(0);
    desk.assay(&line(both, "--seed 4 --out second")).exits(1);
    assert_eq!(names(&desk, "second", "known"), names(&desk, "first", "new"));
    desk.assay(&line(both, "--seed 2")).exits(1);
    desk.assay(&line(both, "--seed 4 --update-baseline")).exits(1);
    desk.assay(&line(both, "--seed 4")).exits(0);
}

#[test]
fn an_update_that_finds_nothing_leaves_the_snapshot_alone() {
    let desk = Desk::new();
    desk.assay(&fuzz(FAULTY, "--profile convert --cases 8 --update-baseline")).exits(1);
    let snapshot = desk.read("known.csv.cases/builtin.json");
    desk.assay(&fuzz(FAULTY, "--profile convert --cases 4 --update-baseline")).exits(0);
    assert_eq!(desk.read("known.csv.cases/builtin.json"), snapshot);
}

#[test]
fn a_feature_that_a_tool_has_lost_is_new_until_the_baseline_is_updated() {
    let desk = Desk::new();
    let refusing = "[ -e broken ] && case $text in *OpFMul*) exit 1; esac";
    let Some(target) = editing_tool(&desk, refusing) else { return };
    desk.assay(&fuzz(&target, "--cases 2 --update-baseline")).exits(0);
    desk.write("broken", "");
    let run = desk.assay(&fuzz(&target, "--cases 2 --update-baseline --out run")).exits(1);
    run.says("Probing switched off: OpFMul").says("since the baseline: OpFMul");
    assert_eq!(names(&desk, "run", "new"), ["cmd/lost-features"]);
    desk.assay(&fuzz(&target, "--cases 2")).exits(0);
    assert_eq!(desk.read("known.csv"), "");
}

#[test]
fn a_feature_that_the_config_switches_off_is_not_lost() {
    let desk = Desk::new();
    desk.assay(&fuzz("builtin", "--cases 1 --update-baseline")).exits(0);
    desk.write(
        "night.toml",
        "[targets.builtin]\ntarget = \"builtin:fold-f16-nan-signals\"\ndisable = [\"Float16\"]",
    );
    desk.assay("fuzz --config night.toml --cases 1 --baseline known.csv").exits(0);
}

#[test]
fn a_run_that_ends_before_its_last_file_exits_with_2_and_names_the_rest() {
    let desk = Desk::new();
    for name in ["a", "b", "c"] {
        desk.write(&format!("tests/{name}.case"), include_str!("add-one.case"));
    }
    // The tool stops the run when it is given the first file, and not while it is probed.
    let stop = r#"[ -e run/state/run.json ] && kill -TERM "$(cat pid)" && sleep 60; cp "$1" "$2""#;
    let target = script_target(desk.root(), "tool", stop);
    let mut shell = std::process::Command::new("sh");
    shell.current_dir(desk.root()).args([
        "-c",
        r#"echo $$ >pid; exec "$@""#,
        "sh",
        crate::support::PROGRAM,
    ]);
    shell.args(["run", "tests", "--jobs", "1", "--out", "run", "--target", &target]);
    crate::support::finish(&mut shell).exits(2).says("3 files not run");
    let junit = desk.read("run/junit.xml");
    assert!(junit.contains("c.case") && junit.matches("<error").count() == 4, "{junit}");
}

#[test]
fn a_journal_that_has_lost_rows_is_no_whole_shard() {
    let desk = Desk::new();
    let line = |shard| {
        format!("fuzz --target builtin --cases 6 --shard {shard}/2 --resume --out s{shard}")
    };
    for shard in 1..=2 {
        desk.assay(&line(shard)).exits(0);
    }
    desk.write("s2/state/journal.jsonl", "");
    desk.assay("report s1 s2 --out short").exits(2).says("s2 has lost rows");
    desk.assay(&line(2)).exits(0);
    desk.assay("report s1 s2 --out whole").exits(0);
    assert_eq!(desk.results("whole").len(), 6);
}

#[test]
fn what_a_death_cut_short_is_rebuilt_from_the_journal() {
    let desk = Desk::new();
    let line =
        |out| format!("fuzz --target {FAULTY} --profile convert --cases 8 --resume --out {out}");
    desk.assay(&line("whole")).exits(1);
    desk.assay(&line("cut")).exits(1);
    let folders =
        fs::read_dir(desk.path("cut/findings")).unwrap().map(|entry| entry.unwrap().path());
    let files =
        folders.flat_map(|folder| ["finding.json", "patterns.json"].map(|name| folder.join(name)));
    for file in files.chain([desk.path("cut/state/totals.json")]) {
        let bytes = fs::read(&file).unwrap();
        fs::write(&file, &bytes[..bytes.len() / 2]).unwrap();
    }
    desk.assay("report cut --out merged").exits(1);
    desk.assert_same_results("whole", "merged");
    desk.assay(&line("cut")).exits(1);
    desk.assert_same_results("whole", "cut");
}

#[test]
fn patterns_that_cannot_be_read_are_named() {
    let desk = Desk::new();
    let line = fuzz(FAULTY, "--profile convert --cases 8");
    desk.assay(&format!("{line} --update-baseline --out first")).exits(1);
    let note = format!("known.csv.cases/{}.json", names(&desk, "first", "new")[0]);
    desk.write(&note, &desk.read(&note).replace("\"signs\"", "\"sings\""));
    desk.assay(&line).exits(2).says(&note);
}

#[test]
fn a_pass_on_another_driver_or_with_nothing_run_fixes_nothing() {
    let desk = Desk::new();
    let Some(other) = Driver::Lavapipe22.target() else { return };
    // Its second dispatch crashes, and no other.
    let Some(device) = fake_device(desk.root(), ".B.") else { return };
    desk.write("a.case", include_str!("add-one.case"));
    let line = |target: &str, flags| {
        format!(
            "run a.case --target {target} --no-reduce --baseline known.csv --update-baseline {flags}"
        )
    };
    desk.assay(&line(&device, "")).exits(1);
    let known = desk.read("known.csv");
    desk.assay(&line(&other, "")).exits(0).says("but it was found on");
    desk.assay(&line(&device, "--compile-only")).exits(0).says("only a run could show a fix");
    assert_eq!(desk.read("known.csv"), known);
    desk.assay(&line(&device, "")).exits(0);
    assert!(known.contains("a.case") && !desk.read("known.csv").contains("a.case"));
}

#[test]
fn an_unmet_script_is_red_until_a_baseline_holds_it() {
    let desk = Desk::new();
    desk.write("a.amber", include_str!("inputs/asks-too-much.amber"));
    let line = "run a.amber --target builtin --baseline known.csv";
    desk.assay(&format!("{line} --update-baseline --out run")).exits(1).says("unmet");
    assert_eq!(desk.results("run"), ["builtin/a.amber,Fail"]);
    assert_eq!(desk.summary("run")["findings"], 0, "the compiler is not to blame");
    assert_eq!(desk.read("known.csv"), "builtin/a.amber,Fail\n");
    desk.assay(&format!("{line} --out again")).exits(0);
    assert_eq!(desk.results("again"), ["builtin/a.amber,ExpectedFail"]);
}

#[test]
fn a_slow_compile_at_the_end_of_a_run_is_no_hang() {
    let desk = Desk::new();
    desk.write("known.csv", "");
    // It is quick while it is probed, and on the first case.
    let slow = r#"[ -e answered ] && sleep 7; [ -e run ] && touch answered; cp "$1" "$2""#;
    let target = script_target(desk.root(), "tool", slow);
    desk.assay(&fuzz(&target, "--profile integer --timeout 2s --time 2s --jobs 1 --out run"));
    assert_eq!(desk.summary("run")["new"], json!([]));
}
