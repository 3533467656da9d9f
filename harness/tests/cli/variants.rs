//! One finding for one cause, and what becomes of the others.

use crate::runs::{Desk, FAULTY};
use serde_json::Value;

/// The fault shows in the signed conversion and in the unsigned one.
const CAUSE: &str = "convertstof-i32-f32-negative";
const VARIANT: &str = "convertutof-i32-f32-high-bit";

fn hunt(flags: &str) -> String {
    format!("fuzz --target {FAULTY} --profile convert --seed 5 {flags}")
}

#[track_caller]
fn assert_has_variant(desk: &Desk, run: &str) {
    assert_eq!(desk.summary(run)["new"], Value::from([format!("builtin/{CAUSE}")]));
    let read = |file: &str| desk.read(&format!("{run}/findings/{CAUSE}/{file}"));
    let finding: Value = serde_json::from_str(&read("finding.json")).unwrap();
    assert_eq!(finding["variants"][0]["id"], VARIANT);
    let report = read("report.md");
    assert_eq!(report.matches(&format!("(variants/{VARIANT}/report.md)")).count(), 1, "{report}");
    let report = read(&format!("variants/{VARIANT}/report.md"));
    assert!(report.contains("**Cured by:** a type of the other signedness"), "{report}");
    assert!(read(&format!("variants/{VARIANT}/reduced.case")).contains("OpConvertUToF"));
}

#[test]
fn a_variant_is_kept_however_the_run_is_split() {
    let desk = Desk::new();
    for shard in 1..=2 {
        desk.assay(&hunt(&format!("--cases 24 --jobs {shard} --shard {shard}/2 --out s{shard}")));
    }
    desk.assay("report s1 s2 --out merged").exits(1);
    assert_has_variant(&desk, "merged");
    desk.assay("report merged --out again").exits(1);
    assert_has_variant(&desk, "again");
}

#[test]
fn an_entry_is_not_fixed_while_a_variant_fails() {
    let desk = Desk::new();
    desk.assay(&hunt("--cases 24 --baseline known.csv --update-baseline --out first")).exits(1);
    assert_has_variant(&desk, "first");
    assert!(desk.read("known.csv.cases/builtin.json").contains(VARIANT));
    desk.write(&format!("known.csv.cases/builtin/{CAUSE}.case"), include_str!("add-one.case"));
    let elsewhere = "--profile subgroup --cases 1 --seed 1 --baseline known.csv";
    desk.assay(&format!("fuzz --target {FAULTY} {elsewhere} --out half")).exits(0);
    let name = Value::from([format!("builtin/{CAUSE}")]);
    assert_eq!(desk.summary("half")["known"], name);
    desk.assay(&format!("fuzz --target builtin {elsewhere} --out whole")).exits(0);
    assert_eq!(desk.summary("whole")["fixed"], name);
}
