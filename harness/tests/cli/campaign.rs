//! Campaigns: the same results however they are split, stopped and resumed.

use crate::{
    runs::{Desk, FAULTY},
    support::{PROGRAM, fake_device, finish},
};
use std::process::{Child, Command, Stdio};

fn faulty(flags: &str) -> String {
    format!("fuzz --target {FAULTY} --profile convert --seed 5 {flags}")
}

fn start(desk: &Desk, line: &str) -> Child {
    // The tests may themselves run under `nohup`.
    let mut command = Command::new("env");
    command.current_dir(desk.root()).args(["--default-signal=HUP", PROGRAM]);
    command.args(shlex::split(line).unwrap());
    command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

#[test]
fn a_clean_campaign_names_its_gaps_and_then_its_folder() {
    let desk = Desk::new();
    let run = desk.assay("fuzz --target builtin --env vulkan --profile convert --cases 4").exits(0);
    let run = run.says("saturation (vulkan does not allow it)");
    let folder = run.stdout.lines().last().unwrap().strip_prefix("Saved in ").unwrap();
    let expected: Vec<_> = (0..4).map(|index| format!("builtin/{},Pass", name(index))).collect();
    assert_eq!(desk.results(folder), expected);
    assert_eq!(desk.summary(folder)["verdicts"]["pass"], 4);
    assert!(!run.stderr.contains('\x1b'), "a log gets no escape codes");
}

fn name(index: u64) -> String {
    spirv_assay::generate::name(assay_ir::Environment::Vulkan, 1, index)
}

#[test]
fn a_run_that_checks_too_little_exits_with_2() {
    let desk = Desk::new();
    let convert = "fuzz --target builtin --profile convert --cases 10 --require saturation";
    desk.assay(&format!("{convert} --env vulkan")).exits(2).says("saturation is required");
    desk.assay(&format!("{convert} --env opencl")).exits(0);
    desk.assay("fuzz --target naga --env opencl --cases 2")
        .exits(2)
        .says("nothing could be checked");
}

#[test]
fn jobs_and_shards_change_no_result() {
    let desk = Desk::new();
    let line = |flags: &str| faulty(&format!("--cases 18 {flags}"));
    desk.assay(&line("--jobs 1 --out one")).exits(1);
    desk.assay(&line("--jobs 2 --out two")).exits(1);
    desk.assert_same_results("one", "two");
    for shard in 1..=3 {
        desk.assay(&line(&format!("--shard {shard}/3 --out s{shard}")));
    }
    desk.assay("report s3 s1 s2 --out merged").exits(1);
    desk.assert_same_results("one", "merged");
}

#[test]
fn a_finding_that_another_explains_is_folded_into_it() {
    let desk = Desk::new();
    desk.assay(&faulty("--cases 4 --out whole")).exits(1);
    desk.assay("report whole --out split").exits(1);
    // One case is put down to a copy of its finding, as if it had been reduced to another id.
    let new = desk.summary("whole")["new"].clone();
    let id = new[0].as_str().unwrap().strip_prefix("builtin/").unwrap();
    let [broad, narrow] = [format!("\"{id}\""), format!("\"{id}-zero\"")];
    for file in ["finding.json", "patterns.json"] {
        let text = desk.read(&format!("split/findings/{id}/{file}")).replace(&broad, &narrow);
        desk.write(&format!("split/findings/{id}-zero/{file}"), &text);
    }
    let journal = desk.read("split/state/journal.jsonl");
    let [broad, narrow] = [broad, narrow].map(|id| format!("\"id\":{id}"));
    desk.write("split/state/journal.jsonl", &journal.replacen(&broad, &narrow, 1));
    desk.assay("report split --out merged").exits(1);
    desk.assert_same_results("whole", "merged");
    assert!(!desk.path(&format!("merged/findings/{id}-zero")).exists());
    assert!(desk.path(&format!("merged/findings/{id}/variants/{id}-zero/finding.json")).exists());
}

#[test]
fn report_names_the_shards_that_are_missing_repeated_or_stray() {
    let desk = Desk::new();
    for (out, shard, seed) in [("a", 1, 1), ("b", 2, 1), ("again", 2, 1), ("stray", 3, 2)] {
        let line =
            format!("fuzz --target builtin --cases 3 --seed {seed} --shard {shard}/3 --out {out}");
        desk.assay(&line).exits(0);
    }
    let report = desk.assay("report a b again stray --out merged").exits(2);
    report
        .says("shard 3/3 is missing")
        .says("shard 2/3 is repeated")
        .says("stray is from another campaign (the seed is 2");
    assert_eq!(desk.results("merged").len(), 2);
}

#[test]
fn a_killed_run_resumes_to_the_results_of_an_unbroken_one() {
    let desk = Desk::new();
    desk.assay(&faulty("--cases 40 --out whole")).exits(1);
    let resume = faulty("--cases 40 --jobs 2 --resume --out broken");
    for rows in [0, 2, 14, 28] {
        let mut run = start(&desk, &resume);
        desk.await_rows("broken", rows);
        run.kill().unwrap();
        run.wait().unwrap();
    }
    desk.assay(&resume).exits(1);
    desk.assert_same_results("whole", "broken");
}

#[test]
fn a_signal_ends_in_a_report_and_a_folder_in_use_is_refused() {
    for signal in ["-INT", "-TERM", "-HUP"] {
        let desk = Desk::new();
        let line = "fuzz --target builtin --time 1h --jobs 1 --resume --out run";
        let mut run = start(&desk, line);
        desk.await_rows("run", 2);
        let second = desk.assay(line);
        finish(Command::new("sh").args(["-c", &format!("kill {signal} {}", run.id())])).exits(0);
        assert_eq!(run.wait().unwrap().code(), Some(2));
        second.exits(2).says("in use by another run");
        assert_eq!(desk.summary("run")["cases"], desk.results("run").len());
        assert_eq!(desk.summary("run")["finished"], false);
        let page = desk.read("run/index.html");
        assert!(page.contains("stopped before its end") && !page.contains("class=\"green\""));
    }
}

#[test]
fn a_folder_with_another_run_is_left_alone() {
    let desk = Desk::new();
    desk.assay("fuzz --target builtin --cases 2 --out run").exits(0);
    let results = desk.read("run/results.csv");
    desk.assay("fuzz --target builtin --cases 2 --out run").exits(2).says("--resume");
    desk.assay("fuzz --target builtin --cases 2 --out run --resume --seed 2")
        .exits(2)
        .says("the seed is 2, not 1");
    desk.assay("fuzz --target naga --cases 2 --out run --resume").exits(2).says("target 1 is naga");
    assert_eq!(desk.read("run/results.csv"), results);
    desk.write("mine/notes.txt", "");
    desk.assay("fuzz --target builtin --cases 2 --out mine").exits(2).says("not empty");
}

#[test]
fn a_case_in_flight_at_two_deaths_is_reported_and_not_run_again() {
    let desk = Desk::new();
    let line = "fuzz --target builtin --env vulkan --resume --out run --cases";
    desk.assay(&format!("{line} 1")).exits(0);
    let journal = "run/state/journal.jsonl";
    let begin = "{\"begin\":{\"target\":0,\"case\":1}}\n";
    desk.write(journal, &(desk.read(journal) + begin + begin));
    desk.assay(&format!("{line} 3")).exits(1).says("two deaths");
    assert_eq!(desk.read("run/failures.csv"), format!("builtin/{},Crash\n", name(1)));
    assert_eq!(desk.read(journal).matches(begin).count(), 2);
    assert!(desk.path(&format!("run/cases/builtin/{}.case", name(1))).exists());
}

#[test]
fn a_full_disk_is_a_clear_error_and_loses_nothing() {
    let desk = Desk::new();
    let line = "fuzz --target builtin --profile ids --cases 40 --resume --out";
    desk.assay(&format!("{line} whole")).exits(0);
    // With every file held to 8 KiB, the journal is soon the one that cannot grow.
    let limited = format!("ulimit -f 16; exec \"$0\" {line} run");
    for _ in 0..3 {
        let mut shell = Command::new("sh");
        finish(shell.current_dir(desk.root()).args(["-c", &limited, PROGRAM]))
            .exits(2)
            .says("The disk is full");
    }
    desk.assay(&format!("{line} run")).exits(0);
    desk.assert_same_results("whole", "run");
}

#[test]
fn a_worker_that_loses_its_device_once_blames_no_case() {
    let desk = Desk::new();
    let Some(device) = fake_device(desk.root(), "..L.") else { return };
    desk.write("tests/a.case", include_str!("add-one.case"));
    desk.write("tests/b.case", include_str!("add-one.case"));
    desk.assay(&format!("run tests --target {device} --out run"))
        .exits(0)
        .says("met a lost device");
    assert_eq!(desk.results("run"), ["vulkan/a.case,Pass", "vulkan/b.case,Pass"]);
}

#[test]
fn max_findings_stops_the_run() {
    let desk = Desk::new();
    desk.assay(&faulty("--cases 100000 --max-findings 1 --out run")).exits(1);
    assert_eq!(desk.summary("run")["findings"], 1);
}

#[test]
fn a_broken_file_is_named_and_the_rest_still_run() {
    let desk = Desk::new();
    desk.assay("generate --env vulkan --cases 1 --out made").exits(0);
    desk.write(
        "tests/good.case",
        &desk.read(&format!("made/{}.case", name(0))).replace("vulkan-1-0", "good"),
    );
    desk.write("tests/deep/bad.case", "format = 1\nnonsense\n");
    desk.assay("run tests --target reference --out run").exits(2).says("bad.case").says("line 2");
    assert_eq!(desk.results("run"), ["reference/deep/bad.case,Warn", "reference/good.case,Pass"]);
    desk.assay("run absent.case").exits(2).says("absent.case");
}
