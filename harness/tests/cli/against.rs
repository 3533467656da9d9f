//! The two gates: a run against the last good build, and a replay of the baseline alone.

use crate::{
    runs::{Desk, FAULTY},
    support::script_target,
};
use serde_json::{Value, json};
use std::fs;

const OTHER: &str = "builtin:convert-saturate-dropped";
const BOTH: &str = "builtin:convert-sign-from-type,convert-saturate-dropped";

fn fuzz(target: &str, flags: &str) -> String {
    format!("fuzz --target {target} --profile convert --cases 8 --jobs 1 {flags}")
}

fn ids(names: &Value) -> Vec<&str> {
    let ids = names.as_array().unwrap().iter().map(|name| name.as_str()?.split('/').nth(1));
    ids.map(Option::unwrap).collect()
}

#[track_caller]
fn assert_are_regressions(desk: &Desk, run: &str, new: &str, old: &str) {
    for id in ids(&desk.summary(run)["new"]) {
        let repro = format!("run {run}/findings/{id}/reduced.case --no-reduce --target");
        desk.assay(&format!("{repro} {new}")).exits(1);
        desk.assay(&format!("{repro} {old}")).exits(0);
    }
}

#[test]
fn an_old_bug_is_reported_and_recorded_but_is_not_red() {
    let desk = Desk::new();
    let flags = format!("--against {FAULTY} --baseline known.csv");
    desk.assay(&fuzz(FAULTY, &format!("{flags} --update-baseline --out first")))
        .exits(0)
        .says("pre-existing: builtin/");
    let found = desk.summary("first")["preexisting"].clone();
    assert!(desk.results("first").iter().any(|row| row.ends_with(",ExpectedFail")));
    assert!(!desk.read("first/junit.xml").contains("<failure"));
    desk.assay(&fuzz(FAULTY, "--baseline known.csv --out plain")).exits(0);
    assert_eq!(desk.summary("plain")["known"], found);

    desk.assay(&fuzz(BOTH, &format!("{flags} --out second"))).exits(1);
    assert_eq!(desk.summary("second")["known"], found);
    assert_are_regressions(&desk, "second", BOTH, FAULTY);

    // A team may accept a regression.
    desk.assay(&fuzz(BOTH, &format!("{flags} --update-baseline"))).exits(1);
    desk.assay(&fuzz(BOTH, &flags)).exits(0);
}

#[test]
fn a_regression_is_red_though_an_entry_has_its_id() {
    let desk = Desk::new();
    desk.assay(&fuzz(OTHER, "--out plain")).exits(1);
    desk.write("known.csv", &desk.read("plain/failures.csv"));
    desk.assay(&fuzz(OTHER, "--against builtin --baseline known.csv --out run")).exits(1);
    assert!(ids(&desk.summary("run")["new"]).iter().any(|id| id.ends_with("-regression")));

    desk.assay(&fuzz(OTHER, "--against builtin --out bare")).exits(1);
    desk.assay("report bare --baseline known.csv --out late").exits(1);
}

#[test]
fn shards_and_sittings_keep_the_two_kinds_apart() {
    let desk = Desk::new();
    let against = format!("--against {FAULTY}");
    desk.assay(&fuzz(BOTH, &format!("{against} --out whole"))).exits(1);
    for shard in 1..=2 {
        let line = fuzz(BOTH, &format!("{against} --shard {shard}/2 --resume --out s{shard}"));
        desk.assay(&line.replace("--cases 8", "--cases 4"));
        desk.assay(&line);
        desk.assay(&line.replace(&against, "--against builtin")).exits(2).says("last good build");
    }
    desk.assay("report s1 s2 --out merged").exits(1);
    assert_eq!(desk.results("merged"), desk.results("whole"));
    assert!(!ids(&desk.summary("merged")["preexisting"]).is_empty());
    assert_are_regressions(&desk, "merged", BOTH, FAULTY);
}

#[test]
fn a_file_is_held_against_the_last_good_build_of_a_config() {
    let desk = Desk::new();
    desk.assay(&fuzz(FAULTY, "--out found")).exits(1);
    let repro = format!("found/findings/{}/reduced.case", ids(&desk.summary("found")["new"])[0]);
    desk.write("unmet.amber", include_str!("inputs/asks-too-much.amber"));
    for (old, status) in [(FAULTY, 0), ("builtin", 1)] {
        desk.write("c.toml", &format!("[targets.ours]\ntarget = '{FAULTY}'\nagainst = '{old}'"));
        desk.assay(&format!("run {repro} unmet.amber --config c.toml")).exits(status);
    }
}

#[test]
fn what_only_one_build_can_run_is_new() {
    let desk = Desk::new();
    desk.write("c.toml", &format!("[targets.old]\ntarget = '{OTHER}'\ndisable = ['spv1.1']"));
    desk.assay(&fuzz(OTHER, "--env opencl --config c.toml --against old")).exits(1);
}

#[test]
fn a_secret_of_the_last_good_build_is_not_recorded() {
    let desk = Desk::new();
    let tool = script_target(desk.root(), "copy.sh", "cp \"$1\" \"$2\"");
    let config = format!("[targets.ours]\ntarget = {tool:?}\nagainst = \"{tool} ${{KEY}}\"");
    desk.write("c.toml", &config);
    let line = "fuzz --config c.toml --cases 1 --out run".split(' ');
    let mut command = crate::support::command(desk.root(), line);
    crate::support::finish(command.env("KEY", "k3y-0f-th3-0ld-build")).exits(0);
    for file in ["run/summary.json", "run/state/run.json"].map(|file| desk.read(file)) {
        assert!(file.contains("${KEY}") && !file.contains("k3y-0f"));
    }
}

#[test]
fn a_fixed_repro_stays_as_a_test_with_its_tracker_s_address() {
    const URL: &str = "https://bugs.example/12";
    let desk = Desk::new();
    let gate = |target: &str, flags: &str| {
        desk.assay(&format!("fuzz --target {target} --cases 0 --baseline known.csv {flags}"))
    };
    desk.assay("fuzz --target builtin --cases 0").exits(2).says("--baseline");
    desk.assay(&fuzz(FAULTY, "--baseline known.csv --update-baseline --out first")).exits(1);
    let (found, entries) = (desk.summary("first")["new"].clone(), desk.read("known.csv"));
    desk.write("known.csv", &entries.replace('\n', &format!(",{URL}\n")));
    gate(FAULTY, "--out known").exits(0);
    assert_eq!(
        (&desk.summary("known")["known"], &desk.summary("known")["cases"]),
        (&found, &json!(0))
    );

    gate("builtin", "--update-baseline").exits(0);
    assert_eq!(desk.read("known.csv"), "");
    gate("builtin", "--out sound").exits(0);
    assert_eq!(desk.summary("sound")["fixed"], json!([]));
    assert!(desk.results("sound").iter().all(|row| row.ends_with(",Pass")));

    gate(FAULTY, "--out back").exits(1).says(URL);
    assert_eq!(desk.summary("back")["new"], found);
    gate(FAULTY, "--against builtin").exits(1);
    // An entry for its id does not excuse it.
    desk.write("known.csv", &entries);
    gate(FAULTY, "").exits(1);
    desk.write("known.csv", "");

    gate(FAULTY, "--update-baseline").exits(1);
    assert_eq!(desk.read("known.csv"), entries);
    assert_eq!(fs::read_dir(desk.path("known.csv.cases/builtin.fixed")).unwrap().count(), 0);
    gate(FAULTY, "").exits(0);
}
