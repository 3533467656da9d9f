//! Crashes that look alike are told apart by where the tool crashed.

use crate::{
    runs::Desk,
    support::{finish, repository, system_tool},
};
use serde_json::Value;
use std::process::Command;

/// Builds `crashing_tool.c`, and writes a case for each of its two crashes.
fn desk_with_tool() -> Option<Desk> {
    let desk = Desk::new();
    build(&desk, "-DSHIFT=0")?;
    let wide =
        include_str!("add-one.case").replace("OpIAdd %u32 %old %one", "OpBitReverse %u32 %old");
    let narrow = (wide.replace("OpCapability Shader", "OpCapability Shader\nOpCapability Int16"))
        .replace("%zero =", "%u16 = OpTypeInt 16 0\n%zero =")
        .replace(
            "%new = OpBitReverse %u32 %old",
            "%half = OpUConvert %u16 %old\n%back = OpBitReverse %u16 %half\n%new = OpUConvert %u32 %back",
        );
    desk.write("in/narrow.case", &narrow);
    desk.write("in/wide.case", &wide);
    Some(desk)
}

fn build(desk: &Desk, flag: &str) -> Option<()> {
    let source = repository().join("harness/tests/cli/crashing_tool.c");
    let mut compiler = Command::new(system_tool("cc")?);
    finish(compiler.arg(source).arg(flag).arg("-o").arg(desk.path("tool"))).exits(0);
    Some(())
}

fn run(desk: &Desk, flags: &str) -> String {
    format!("run in --jobs 1 --target 'cmd:{} {{in}} {{out}}' {flags}", desk.path("tool").display())
}

fn count(names: &Value) -> usize {
    names.as_array().unwrap().len()
}

#[test]
fn two_sites_are_two_findings_which_stay_known_when_the_code_moves() {
    let Some(desk) = desk_with_tool() else { return };
    desk.assay(&run(&desk, "--baseline known.csv --update-baseline --out first")).exits(1);
    let found = desk.summary("first")["new"].clone();
    assert_eq!(count(&found), 2);
    assert!(found[1].as_str().unwrap().starts_with("cmd/crash-sigsegv-bitreverse-at-"), "{found}");
    build(&desk, "-DSHIFT=1");
    desk.assay(&run(&desk, "--baseline known.csv --out moved")).exits(0);
    assert_eq!(desk.summary("moved")["known"], found);
}

#[test]
fn shards_that_gave_two_sites_one_id_merge_into_two_findings() {
    let Some(desk) = desk_with_tool() else { return };
    for shard in 1..=2 {
        desk.assay(&run(&desk, &format!("--shard {shard}/2 --out s{shard}"))).exits(1);
    }
    assert_eq!(desk.summary("s1")["new"], desk.summary("s2")["new"]);
    desk.assay("report s1 s2 --out all").exits(1);
    assert_eq!(count(&desk.summary("all")["new"]), 2);
}

#[test]
fn an_entry_that_was_named_without_a_stack_covers_every_site() {
    let Some(desk) = desk_with_tool() else { return };
    desk.write("known.csv", "cmd/crash-sigsegv-bitreverse,Crash\n");
    desk.assay(&run(&desk, "--baseline known.csv --out night")).exits(0);
}
