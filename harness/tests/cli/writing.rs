//! What is at a path that the user names, before and after it is written.

use crate::support::{Finished, assay, command, finish, script_target};
use std::{
    fs::{self, File, Permissions},
    os::unix::fs::{FileTypeExt, PermissionsExt, symlink},
    path::Path,
    process::Command,
    thread,
};
use tempfile::TempDir;

const CASE: &str = include_str!("add-one.case");

fn desk() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.case"), CASE).unwrap();
    folder
}

fn export(folder: &Path, out: &str) -> Finished {
    assay(folder, ["export", "a.case", "--format", "spvasm", "--out", out])
}

fn mode_of(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o7777
}

#[test]
fn export_never_replaces_its_input() {
    let desk = desk();
    let at = |name| desk.path().join(name);
    symlink("a.case", at("soft")).unwrap();
    fs::hard_link(at("a.case"), at("hard")).unwrap();
    for out in ["a.case", "./a.case", "soft", "hard"] {
        export(desk.path(), out).exits(2).says("would overwrite the input a.case");
        assert_eq!(fs::read_to_string(at(out)).unwrap(), CASE);
    }
}

#[test]
fn export_writes_through_links_and_keeps_the_mode() {
    let desk = desk();
    let at = |name| desk.path().join(name);
    fs::create_dir(at("sub")).unwrap();
    fs::write(at("old"), "old").unwrap();
    fs::set_permissions(at("old"), Permissions::from_mode(0o766)).unwrap();
    for (link, leads_to) in [("sub/to-old", "../old"), ("sub/to-new", "new"), ("round", "round")] {
        symlink(leads_to, at(link)).unwrap();
    }
    for (link, file) in [("sub/to-old", "old"), ("sub/to-new", "sub/new")] {
        export(desk.path(), link).exits(0);
        assert!(at(link).is_symlink());
        assert!(fs::read_to_string(at(file)).unwrap().contains("OpIAdd"));
    }
    assert_eq!(mode_of(&at("old")), 0o766);
    export(desk.path(), "round").exits(2).says("circle");
    export(desk.path(), "sub").exits(2).says("cannot write sub");
}

#[test]
fn export_writes_into_a_pipe_and_into_a_file_that_is_open() {
    let desk = desk();
    let (pipe, log) = (desk.path().join("pipe"), desk.path().join("log"));
    finish(Command::new("mkfifo").arg(&pipe)).exits(0);
    let reader = thread::spawn({
        let pipe = pipe.clone();
        move || fs::read_to_string(pipe).unwrap()
    });
    export(desk.path(), "pipe").exits(0);
    assert!(fs::metadata(&pipe).unwrap().file_type().is_fifo());
    let exported = reader.join().unwrap();
    assert!(exported.contains("OpIAdd"));

    fs::write(&log, "earlier\n").unwrap();
    let mut appending = command(
        desk.path(),
        ["export", "a.case", "--format", "spvasm", "--out", "/proc/self/fd/1"],
    );
    finish(appending.stdout(File::options().append(true).open(&log).unwrap())).exits(0);
    assert_eq!(fs::read_to_string(log).unwrap(), format!("earlier\n{exported}"));
}

#[test]
fn an_update_of_a_baseline_only_adds_its_row() {
    let desk = desk();
    let (link, file) = (desk.path().join("known.csv"), desk.path().join("teams.csv"));
    let before = "\u{feff}Known bugs\r\nname;status;bug\r\n# ours\r\ngpu/other;fail # why;12\r\n";
    fs::write(&file, before).unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
    symlink("teams.csv", &link).unwrap();
    let target = script_target(desk.path(), "tool", "kill -SEGV $$");
    let run = ["run", "a.case", "--no-reduce", "--target", &target, "--baseline", "known.csv"];
    assay(desk.path(), run.iter().chain(&["--update-baseline"])).exits(1);
    let after = fs::read_to_string(&file).unwrap();
    let added = after.strip_prefix(before).unwrap();
    assert!(added.starts_with("cmd/") && added.ends_with(";Crash\r\n"), "{added:?}");
    assert!(link.is_symlink());
    assert_eq!(mode_of(&file), 0o640);
    assay(desk.path(), run.iter().chain(&["--update-baseline"])).exits(0);
    assert_eq!(fs::read_to_string(&file).unwrap(), after);

    finish(Command::new("mkfifo").arg(desk.path().join("pipe"))).exits(0);
    assay(desk.path(), run[..6].iter().chain(&["pipe", "--update-baseline"]))
        .exits(2)
        .says("plain file");
}
