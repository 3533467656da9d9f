//! `keep`: the folder of findings that is committed, and its page.

use crate::{
    runs::{Desk, FAULTY},
    support::{assay, repository},
};
use regex::Regex;
use std::{fs, path::Path};
use walkdir::WalkDir;

/// The files that the reports in a folder speak of and do not have beside them.
fn missing_files(folder: &Path) -> Vec<String> {
    let file =
        Regex::new(r"[ `(]([a-z0-9-]+\.(?:c|case|spv|spvasm|txt|log|diff|png|amber|toml))\b");
    let written = Regex::new(r"( -o|spirv-assay naga \S+) ").unwrap();
    let (file, mut missing) = (file.unwrap(), Vec::new());
    for report in WalkDir::new(folder).into_iter().flatten() {
        if report.file_name() != "report.md" {
            continue;
        }
        // What a command is told to write is not cited.
        let text = fs::read_to_string(report.path()).unwrap();
        let text = written.replace_all(&text, "$1=");
        let is_citing =
            |line: &&str| !["---", "+++", "There is no"].iter().any(|it| line.starts_with(it));
        let cited = text.lines().filter(is_citing).flat_map(|line| file.captures_iter(line));
        let paths = cited.map(|name| report.path().with_file_name(&name[1]));
        missing.extend(paths.filter(|path| !path.exists()).map(|path| path.display().to_string()));
    }
    missing
}

#[test]
fn our_page_is_what_the_program_writes_and_our_reports_cite_only_what_is_kept() {
    let (desk, reports) = (Desk::new(), repository().join("reports"));
    std::os::unix::fs::symlink(reports.join("findings"), desk.path("findings")).unwrap();
    let said = desk.assay("keep findings").exits(0).stdout;
    assert!(!said.contains("No note"), "{said}");
    let is_fresh =
        desk.read("findings.md") == fs::read_to_string(reports.join("findings.md")).unwrap();
    assert!(is_fresh, "run `spirv-assay keep reports/findings`");
    assert_eq!(missing_files(&reports.join("findings")), [""; 0]);
}

#[test]
fn a_kept_finding_shows_its_fault_with_the_command_of_its_report() {
    let desk = Desk::new();
    desk.write("night.toml", &format!("[targets.ours]\ntarget = \"{FAULTY}\""));
    let case = repository().join("corpus/faults/convert-sign-from-type.case");
    let case = case.to_str().unwrap();
    assay(desk.root(), ["run", case, "--config", "night.toml", "--out", "run"]).exits(1);
    let id = fs::read_dir(desk.path("run/findings")).unwrap().next().unwrap().unwrap().file_name();
    let id = id.to_str().unwrap();

    desk.write("kept/notes.toml", "config = \"../night.toml\"");
    let keep = format!("keep kept run/findings/{id}");
    desk.assay(&keep).exits(0).says("No note speaks of 1 finding");
    desk.assay(&keep).exits(2).says("is kept already");
    let report = desk.read(&format!("kept/ours/{id}/report.md"));
    let line = report.lines().find_map(|line| line.strip_prefix("spirv-assay ")).unwrap();
    assay(&desk.path(&format!("kept/ours/{id}")), line.split(' ')).exits(1).says(id);

    desk.write("other.toml", "[targets.other]\ntarget = \"builtin\"");
    desk.write("bare/notes.toml", "config = \"../other.toml\"");
    desk.assay(&format!("keep bare run/findings/{id}")).exits(0);
    assert!(desk.path(&format!("bare/ours/{id}/reduced.spv")).exists());
    assert_eq!(missing_files(&desk.path("bare")), [""; 0]);
    assert_eq!(missing_files(&desk.path("kept")), [""; 0]);
}

#[test]
fn a_cause_counts_once_by_its_worst_finding_on_a_current_version() {
    let desk = Desk::new();
    for name in ["new/a", "other/a", "new/crash-a", "old/b", "new/refused-b", "old/c", "new/d"] {
        desk.write(&format!("kept/{name}/reduced.case"), include_str!("add-one.case"));
    }
    let notes = r#"
        [[component]]
        name = "Compiler"
        current = ["new", "other"]
        cause = [
            { what = "<b>`a*b` | *c*", findings = ["new/crash-a", "new/a", "other/a"] },
            { what = "B", findings = ["old/b", "new/refused-b"], upstream = "Issue 7." },
            { what = "C", findings = ["old/c"] },
            { what = "D", findings = ["new/d"], argued = "The text is silent." },
        ]"#;
    desk.write("kept/notes.toml", notes);
    let headline =
        "2 bugs in current versions (wrong value 1, invalid output 0, crash or hang 0, refusal 1).";
    desk.assay("keep kept").exits(0).says(headline);
    let page = desk.read("kept.md");
    for part in ["| Compiler | 1 | 0 | 0 | 1 | 1 | 1 |", r"- &lt;b\>`a*b` \| \*c\*: ", "* Issue 7."]
    {
        assert!(page.contains(part), "{part} is not in {page}");
    }

    for (from, to, complaint) in [
        ("old/c", "old/e", "no finding is kept as \"old/e\""),
        ("old/c", "old/b", "is given twice"),
        ("argued", "argud", "unknown field `argud`"),
    ] {
        desk.write("kept/notes.toml", &notes.replace(from, to));
        desk.assay("keep kept").exits(2).says(complaint);
        assert_eq!(desk.read("kept.md"), page);
    }
    desk.write("kept/notes.toml", notes);
    desk.write("kept.md", "my own");
    desk.assay("keep kept").exits(2).says("was not written by this command");
}
