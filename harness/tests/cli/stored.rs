//! What earlier releases stored still opens whole, and what a later one stores is refused by name.
//! `tests/stored/README.md` says how the files were made.

use crate::{
    runs::Desk,
    support::{repository, system_tool},
};
use serde_json::{Value, json};
use spirv_assay::case::Case;
use std::fs;
use walkdir::WalkDir;

const FAULTY: &str = "builtin:convert-sat-nan-not-zero,identity-vector-crash,\
    uniform-atomic-inclusive-offset,uniform-decoration-rejected";
const IDS: [&str; 4] = [
    "atomiciadd",
    "convertftos-f32-i32-sat-nan",
    "crash-gathering-vector-assertion-moves",
    "refused-unknown-capability-uniformdecoration",
];

/// A desk with a copy of all that 7a9270e wrote.
fn old_files() -> Desk {
    let (desk, stored) = (Desk::new(), repository().join("harness/tests/stored/7a9270e"));
    for entry in WalkDir::new(&stored).into_iter().map(Result::unwrap) {
        let copy = desk.root().join(entry.path().strip_prefix(&stored).unwrap());
        match entry.file_type().is_dir() {
            true => fs::create_dir_all(copy).unwrap(),
            false => drop(fs::copy(entry.path(), copy).unwrap()),
        }
    }
    desk
}

fn read_json(desk: &Desk, file: &str) -> Value {
    serde_json::from_str(&desk.read(file)).unwrap()
}

/// No run stores these cells of the coverage: each report works them out from the target's features.
fn is_unsupported(cell: &Value) -> bool {
    cell == "unsupported" || cell.as_object().is_some_and(|row| row.values().all(is_unsupported))
}

/// An object may have gained keys since, and nothing else may differ.
#[track_caller]
fn assert_keeps(now: &Value, old: &Value, place: &str) {
    match (now, old) {
        (Value::Object(_), Value::Object(old)) => old
            .iter()
            .filter(|(_, old)| !(place.contains(".coverage") && is_unsupported(old)))
            .for_each(|(key, old)| assert_keeps(&now[key], old, &format!("{place}.{key}"))),
        (Value::Array(now), Value::Array(old)) if now.len() == old.len() => {
            now.iter().zip(old).for_each(|(now, old)| assert_keeps(now, old, place))
        }
        _ => assert_eq!(now, old, "{place}"),
    }
}

#[test]
fn a_finished_run_gives_the_same_findings_rows_and_counts() {
    let desk = old_files();
    for (run, status) in [("finished", 1), ("night", 0)] {
        desk.assay(&format!("report {run} --out again/{run}")).exits(status);
        for table in ["results.csv", "failures.csv"].map(|name| format!("{run}/{name}")) {
            assert_eq!(desk.read(&format!("again/{table}")), desk.read(&table));
        }
        let of_findings = IDS.iter().flat_map(|id| {
            ["finding.json", "patterns.json"].map(|name| format!("{run}/findings/{id}/{name}"))
        });
        for file in of_findings.chain([format!("{run}/summary.json")]) {
            let now = read_json(&desk, &format!("again/{file}"));
            assert_keeps(now.get("patterns").unwrap_or(&now), &read_json(&desk, &file), &file);
        }
    }
}

#[test]
fn a_killed_shard_is_resumed_and_merged() {
    let desk = old_files();
    desk.assay("report shard-1 shard-2 --out early").exits(2).says("shard-2 did not finish");
    assert_eq!(desk.results("early").len(), 4);
    let journal = desk.read("shard-2/state/journal.jsonl");
    let resume = format!("run inputs --target {FAULTY} --shard 2/2 --resume --out shard-2");
    desk.assay(&resume).exits(1);
    let resumed = desk.read("shard-2/state/journal.jsonl");
    assert_eq!(resumed.strip_prefix(&journal).unwrap().matches("{\"done\"").count(), 1);

    desk.assay("report shard-1 shard-2 --out merged").exits(1);
    assert_eq!(desk.results("merged"), desk.results("finished"));
    for key in ["cases", "findings", "new", "verdicts", "outputs"] {
        assert_keeps(&desk.summary("merged")[key], &desk.summary("finished")[key], key);
    }
}

#[test]
fn a_baseline_knows_its_bugs_and_sees_them_fixed() {
    let desk = old_files();
    let run = |target: &str, out: &str| {
        desk.assay(&format!("run inputs --target {target} --baseline known.csv --out {out}"))
    };
    run(FAULTY, "broken").exits(0);
    assert_eq!(desk.summary("broken")["known"], json!(IDS.map(|id| format!("builtin/{id}"))));
    let entries = desk.read("known.csv");
    let entries = Vec::from_iter(entries.lines().map(|line| line.split_once(',').unwrap().0));
    // Only the note beside a repro can describe a finding that no longer shows.
    run("builtin", "mended").exits(0).says("OpAtomicIAdd gives 0x00000001");
    assert_eq!(desk.summary("mended")["fixed"], json!(entries));
}

#[test]
fn the_bare_patterns_of_a_finding_reach_a_new_baseline() {
    let desk = old_files();
    desk.assay("report finished --baseline new.csv --update-baseline --out again").exits(1);
    assert_eq!(desk.read("new.csv"), desk.read("known.csv"));
    for id in IDS {
        let note = read_json(&desk, &format!("new.csv.cases/builtin/{id}.json"));
        let old = read_json(&desk, &format!("finished/findings/{id}/patterns.json"));
        assert_keeps(&note["patterns"], &old, id);
    }
}

#[test]
fn a_summary_alone_joins_the_trend() {
    let desk = old_files();
    desk.write("earlier/summary.json", &desk.read("finished/summary.json"));
    desk.assay("report earlier night --out trend").exits(0);
    assert_eq!(desk.read("trend/index.html").matches("<td class=\"date\">").count(), 2);
}

#[test]
fn cases_are_written_back_unchanged_and_pass() {
    let desk = old_files();
    for stem in ["cases/vulkan/vulkan-1-0", "cases/opencl/opencl-1-0"] {
        let case = Case::load(&desk.path(&format!("{stem}.case"))).unwrap();
        assert_eq!(case.to_toml().unwrap(), desk.read(&format!("{stem}.case")));
    }
    desk.assay("run cases --target reference --target builtin --out run").exits(0);
    assert_eq!(desk.summary("run")["verdicts"]["pass"], 4);
}

#[cfg(feature = "naga")]
mod exported_for_a_shader {
    use assay_targets::naga_crate as naga;
    include!("../stored/7a9270e/shader-test.rs");
}

/// The export needs `spirv-opt`. Inside a function its `#[test]` runs only when it is called.
#[test]
#[allow(unnameable_test_items)]
fn the_test_exported_for_a_kernel_passes() {
    mod exported {
        include!("../stored/7a9270e/kernel-test.rs");
        pub const TEST: fn() = translation_keeps_meaning;
    }
    if system_tool("spirv-opt").is_some() {
        exported::TEST();
    }
}

/// Nothing else of it can be read, so it is refused for its number alone, and never mended as damaged.
#[test]
fn a_file_of_a_later_format_is_refused_and_left_as_it_is() {
    const LATER: &str = "{\"format\":1000}\n";
    let resume = &*format!("run inputs --target {FAULTY} --shard 2/2 --resume --out shard-2");
    let replay = "run inputs --target builtin --baseline known.csv --out run";
    let update = "report finished --baseline new.csv --update-baseline --out again";
    for (file, line) in [
        ("shard-2/state/run.json", resume),
        ("shard-2/state/journal.jsonl", resume),
        ("shard-2/state/totals.json", resume),
        ("shard-2/state/folds.json", resume),
        ("shard-2/findings/convertftos-f32-i32-sat-nan/finding.json", resume),
        ("finished/findings/atomiciadd/patterns.json", update),
        ("finished/summary.json", "report finished night --out trend"),
        ("known.csv.cases/builtin/atomiciadd.json", replay),
        ("known.csv.cases/builtin.json", replay),
    ] {
        let desk = old_files();
        desk.write(file, LATER);
        let name = file.rsplit('/').next().unwrap();
        desk.assay(line).exits(2).says(&format!("{name} has format 1000")).says("a later version");
        assert_eq!(desk.read(file), LATER);
    }
}
