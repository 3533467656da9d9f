//! Failures of the machine: never a finding, and never a green run while they last.

use crate::{
    runs::Desk,
    support::{self, Driver, Finished, PROGRAM, command, fake_device, finish, script_target},
};
use assay_ir::spirv::Op;
use std::{fs, process::Command};

const ADD_ONE: &str = include_str!("add-one.case");
const RUN: &str = "run cases --jobs 1 --no-reduce --out run --target";

/// Each case adds 1 to a word, and its name can be found in its module.
fn desk_with(names: &[&str]) -> Desk {
    let desk = Desk::new();
    for name in names {
        desk.write(&format!("cases/{name}.case"), &ADD_ONE.replace("NAME", name));
    }
    desk
}

#[track_caller]
fn assay(desk: &Desk, line: &str, target: &str, variables: &[(&str, &str)]) -> Finished {
    finish(command(desk.root(), line.split(' ')).arg(target).envs(variables.iter().copied()))
}

fn statuses(desk: &Desk) -> Vec<String> {
    desk.results("run").iter().map(|row| row.split_once(',').unwrap().1.to_owned()).collect()
}

fn tally(desk: &Desk, event: &str) -> u64 {
    fs::metadata(desk.path(&format!("fake-device.tally.{event}"))).map_or(0, |file| file.len())
}

/// Builds a shared library, and gives its path.
fn library(desk: &Desk, name: &str, source: &str, flags: &[&str]) -> String {
    desk.write("library.c", source);
    let build = ["-shared", "-fPIC", "library.c", "-o", name];
    finish(Command::new("cc").current_dir(desk.root()).args(build).args(flags)).exits(0);
    desk.path(name).display().to_string()
}

/// Copies, but does this with a module named `victim`.
fn tool(desk: &Desk, misdeed: &str) -> String {
    script_target(desk.root(), "tool.sh", &format!("grep -q victim $1 || exec cp $1 $2\n{misdeed}"))
}

#[test]
fn a_tool_that_finds_the_disk_full_is_not_blamed() {
    for ending in ["exit 1", "exit 0"] {
        let desk = desk_with(&["a", "victim"]);
        let target = tool(&desk, &format!("LC_ALL=C cp $1 /dev/full; {ending}"));
        assay(&desk, RUN, &target, &[]).exits(2).says("No space left on device");
        assert_eq!(desk.summary("run")["findings"], 0);
    }
}

/// `spirv-opt` exits with 0 when it has written only a part of its output.
#[test]
fn output_that_is_cut_while_tmpdir_is_full_is_no_mismatch() {
    let mount = "mount -t tmpfs -o size=8m none tmp && TMPDIR=$PWD/tmp exec \"$@\"";
    let desk = desk_with(&["a", "victim"]);
    fs::create_dir(desk.path("tmp")).unwrap();
    let in_small_tmpdir = |program: &str| {
        let mut command = Command::new("unshare");
        command.current_dir(desk.root()).args(["-rm", "sh", "-c", mount, "sh", program]);
        command
    };
    if !in_small_tmpdir("true").output().is_ok_and(|output| output.status.success()) {
        return support::report_skip("a mount namespace".as_ref());
    }
    let target = tool(&desk, "exec 2>/dev/null; cat /dev/zero >tmp/filler; cp $1 $2; true");
    finish(in_small_tmpdir(PROGRAM).args(RUN.split(' ')).arg(target)).exits(2).says("TMPDIR");
    assert_eq!(desk.summary("run")["findings"], 0);
}

#[test]
fn a_tool_without_memory_is_blamed_only_if_one_module_always_does_it() {
    let die = "echo \"what():  std::bad_alloc\" >&2; exit 1";
    for (misdeed, exit_status, status) in [
        (format!("test -e once && exec cp $1 $2; touch once; {die}"), 0, "Pass"),
        (format!("echo '{die}' > tool.sh; {die}"), 2, "Warn"),
        (die.to_owned(), 1, "Fail"),
    ] {
        let desk = desk_with(&["a", "victim"]);
        assay(&desk, RUN, &tool(&desk, &misdeed), &[]).exits(exit_status);
        assert_eq!(statuses(&desk), ["Pass", status]);
    }
}

#[test]
fn a_driver_without_memory_is_blamed_only_if_one_module_always_does_it() {
    for (dispatches, compiles, exit_status, status) in [
        (".", "..M.", 0, "Pass"),
        (".", "..MMMM.", 0, "Pass"),
        ("..M.", ".", 0, "Pass"),
        ("..K.", ".", 0, "Pass"),
        (".", "..M", 2, "Warn"),
        ("..M", ".", 2, "Warn"),
        (".", "m", 1, "Fail"),
    ] {
        let desk = desk_with(&["a", "victim"]);
        let Some(target) = fake_device(desk.root(), dispatches) else { return };
        let run = assay(&desk, RUN, &target, &[("FAKE_COMPILES", compiles)]).exits(exit_status);
        assert_eq!(statuses(&desk), ["Pass", status], "{dispatches} {compiles}");
        run.says(if dispatches.contains('K') {
            "SIGKILL"
        } else {
            "VK_ERROR_OUT_OF_DEVICE_MEMORY"
        });
        assert_eq!(desk.summary("run")["findings"], u8::from(exit_status == 1));
    }
}

#[test]
fn an_opencl_runtime_without_resources_gives_no_finding() {
    // A loader that is the system's, but for the builds from the second to the last that fails.
    let source = r#"#include <dlfcn.h>
        #include <fcntl.h>
        #include <stdlib.h>
        #include <unistd.h>
        typedef int Build(void *, unsigned, void *, void *, void *, void *);
        int clBuildProgram(void *a, unsigned b, void *c, void *d, void *e, void *f) {
            int tally = open("builds", O_WRONLY | O_CREAT | O_APPEND, 0600);
            int number = write(tally, ".", 1) ? lseek(tally, 0, SEEK_CUR) : 0;
            if (number > 1 && number <= atoi(getenv("LAST_FAILURE"))) return -5;
            return ((Build *)dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), __func__))(a, b, c, d, e, f);
        }"#;
    let (Some(target), Some(_)) = (Driver::Clover.target(), support::system_tool("cc")) else {
        return;
    };
    for (last_failure, exit_status) in [("2", 0), ("1000", 2)] {
        let desk = Desk::new();
        let loader = library(&desk, "loader.so", source, &["-Wl,--no-as-needed", "-lOpenCL"]);
        let variables = [("OPENCL_DYLIB_PATH", &*loader), ("LAST_FAILURE", last_failure)];
        let line = "fuzz --profile ids --cases 1 --jobs 1 --out run --target";
        assay(&desk, line, &target, &variables).exits(exit_status).says("CL_OUT_OF_RESOURCES");
        assert_eq!(desk.summary("run")["findings"], 0);
    }
}

#[test]
fn a_crash_in_a_preloaded_shim_is_not_the_compilers() {
    for (script, exit_status, status) in [("..S.", 0, "Pass"), ("..S", 2, "Warn")] {
        let desk = desk_with(&["a", "b"]);
        let Some(target) = fake_device(desk.root(), script) else { return };
        let shim = library(&desk, "libshim.so", "int shim_call(void) { __builtin_trap(); }", &[]);
        let run = assay(&desk, RUN, &target, &[("LD_PRELOAD", &shim)]).exits(exit_status);
        assert_eq!(statuses(&desk), ["Pass", status]);
        run.says("libshim.so crashed");
    }
}

#[test]
fn a_short_timeout_changes_no_feature() {
    let desk = Desk::new();
    let described = |flags| desk.assay(&format!("targets --json --target naga {flags}")).exits(0);
    assert_eq!(described("--timeout 1ms").stdout, described("").stdout);
}

#[test]
fn workers_that_a_reset_aborts_are_not_blamed() {
    let desk = desk_with(&["a", "b-victim", "c", "d"]);
    let Some(target) = fake_device(desk.root(), ".W") else { return };
    assay(&desk, "run cases --jobs 2 --no-reduce --out run --target", &target, &[]).exits(1);
    assert!(tally(&desk, "aborts") > 0);
    assert_eq!(statuses(&desk), ["Pass", "Crash", "Pass", "Pass"]);
}

#[test]
fn a_worker_that_was_idle_at_a_reset_gets_no_job() {
    let desk = desk_with(&["a-victim", "b"]);
    let Some(target) = fake_device(desk.root(), "R") else { return };
    assay(&desk, &format!("{RUN} {target} --target"), &target, &[]).exits(1);
    assert_eq!(tally(&desk, "aborts"), 0);
}

#[test]
fn a_case_that_resets_the_device_is_reduced_only_within_the_budget() {
    let desk = Desk::new();
    let Some(target) = fake_device(desk.root(), "R") else { return };
    let opcode = (Op::IMul as u32).to_string();
    let line = "fuzz --profile integer --cases 3 --jobs 1 --out run --target";
    assay(&desk, line, &target, &[("FAKE_OPCODE", &opcode)]).exits(1).says("the device was lost");
    // Two for each case, the budget, and one that the triage of a finding may take.
    assert!((2..=3 * 2 + 16 + 3).contains(&tally(&desk, "resets")), "{}", tally(&desk, "resets"));
}

#[test]
fn cases_that_keep_resetting_the_device_end_the_run() {
    let names: Vec<_> = (0..25).map(|number| format!("victim-{number}")).collect();
    let desk = desk_with(&names.iter().map(String::as_str).collect::<Vec<_>>());
    let Some(target) = fake_device(desk.root(), "R") else { return };
    assay(&desk, RUN, &target, &[]).exits(2).says("as often as a run may");
    assert_eq!(statuses(&desk), ["Crash"; 40 / 2]);
}

#[test]
fn a_run_makes_do_with_the_devices_that_there_is_room_for() {
    let desk = desk_with(&["a", "b", "c", "d", "e", "f"]);
    let robust = "environment = \"vulkan\"\nrequires = [\"robust-buffer-access\"]";
    desk.write("cases/robust.case", &ADD_ONE.replace("environment = \"vulkan\"", robust));
    let Some(target) = fake_device(desk.root(), ".") else { return };
    let line = "run cases --jobs 4 --out run --target";
    let error = "vkCreateDevice returned VK_ERROR_TOO_MANY_OBJECTS";
    assay(&desk, line, &target, &[("FAKE_ROOM", "0")]).exits(2).says(error);
    let run = assay(&desk, line, &target, &[("FAKE_ROOM", "1")]).exits(0);
    assert!(!run.says("fewer workers").says(error).stdout.contains("lost"));
    assert_eq!(statuses(&desk), ["Pass"; 7]);
}

#[test]
fn mesa_vk_device_select_chooses_the_device() {
    let [Some(lavapipe), Some(swiftshader)] =
        [Driver::Lavapipe22, Driver::SwiftShader].map(Driver::manifest)
    else {
        return;
    };
    let both = format!("{}:{}", lavapipe.display(), swiftshader.display());
    let select = |target: &str, ids| {
        let variables = [("VK_DRIVER_FILES", &*both), ("MESA_VK_DEVICE_SELECT", ids)];
        assay(&Desk::new(), "targets --target", target, &variables)
    };
    select("vulkan", "10005:0").exits(0).says("llvmpipe");
    select("vulkan", "1ae0:c0de!").exits(0).says("SwiftShader Device");
    select("vulkan:llvmpipe", "1ae0:c0de").exits(0).says("LLVM");
    select("vulkan", "1234:5678").exits(2).says("matches no device").says("1ae0:c0de");
}

#[test]
fn an_icd_file_names_the_only_runtime_under_either_loader() {
    let desk = Desk::new();
    let (Some(target), Some(_)) = (Driver::Pocl.target(), support::system_tool("cc")) else {
        return;
    };
    // What the Khronos loader needs, checked as the worker starts.
    let check = r#"#include <dirent.h>
        #include <stdlib.h>
        __attribute__((constructor)) static void check(void) {
            if (!getenv("POCL_CACHE_DIR")) return;
            if (getenv("OCL_ICD_FILENAMES") || !opendir(getenv("OCL_ICD_VENDORS"))) abort();
        }"#;
    let check = library(&desk, "check.so", check, &[]);
    let variables = [("LD_PRELOAD", &*check), ("OCL_ICD_FILENAMES", "libMesaOpenCL.so.1")];
    let described = assay(&desk, "targets --target", &target, &variables).exits(0);
    let described = described.says("libpocl").says("NEO_CACHE_PERSISTENT=0");
    assert!(!described.stdout.contains("OCL_ICD_FILENAMES"));
}

#[test]
fn resume_notices_a_changed_script_but_not_a_longer_log() {
    let desk = desk_with(&["a"]);
    desk.write("log.txt", "");
    let script = "cp $1 $2; echo ran >> $3";
    let target = script_target(desk.root(), "tool.sh", script) + " log.txt";
    let line = "run cases --resume --out run --target";
    assay(&desk, line, &target, &[]).exits(0);
    assay(&desk, line, &target, &[]).exits(0);
    desk.write("tool.sh", &format!("{script} # changed"));
    assay(&desk, line, &target, &[]).exits(2).says("has changed");
}
