//! `--time` and signals end a case that would otherwise run for days.

use crate::{
    runs::Desk,
    support::{command, finish},
};
use assay_compiler::{Budget, Error, Faults, STEP_BUDGET};
use spirv_assay::case::Case;
use std::{
    fs,
    process::{Command, Stdio},
    sync::atomic::AtomicBool,
    thread,
    time::Duration,
};

const ADD_ONE: &str = include_str!("add-one.case");
const RUN: &str = "run endless.case --fuel 1000000000000000 --out run";

fn desk_with_an_endless_case() -> Desk {
    let endless = "OpBranch %loop
        %loop = OpLabel
        %again = OpIEqual %bool %old %old
        OpLoopMerge %end %loop None
        OpBranchConditional %again %loop %end
        %end = OpLabel
        OpReturn";
    let desk = Desk::new();
    let text = ADD_ONE.replace("%u32 = ", "%bool = OpTypeBool\n%u32 = ");
    desk.write("endless.case", &text.replace("OpReturn", endless));
    desk
}

#[track_caller]
fn assert_left_for_later(desk: &Desk) {
    assert_eq!(desk.summary("run")["finished"], false);
    assert!(desk.read("run/state/journal.jsonl").contains("{\"leave\""));
}

#[test]
fn the_end_of_the_time_interrupts_the_interpreter() {
    let desk = desk_with_an_endless_case();
    desk.assay(&format!("{RUN} --target reference --target builtin --jobs 2 --time 2s"));
    assert_left_for_later(&desk);
}

#[test]
fn a_signal_interrupts_the_interpreter() {
    for target in ["reference", "builtin"] {
        let desk = desk_with_an_endless_case();
        let mut run = command(desk.root(), RUN.split(' ').chain(["--target", target]));
        let mut run = run.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let journal = || fs::read_to_string(desk.path("run/state/journal.jsonl"));
        while !journal().is_ok_and(|lines| lines.contains("{\"begin\"")) {
            assert_eq!(run.try_wait().unwrap(), None);
            thread::sleep(Duration::from_millis(10));
        }
        finish(Command::new("sh").args(["-c", &format!("kill {}", run.id())])).exits(0);
        assert!(run.wait().unwrap().code().is_some());
        assert_left_for_later(&desk);
    }
}

#[test]
fn an_interrupt_ends_a_dispatch_of_the_built_in_compiler() {
    let case = Case::parse(ADD_ONE).unwrap();
    let first = case.runs().next().unwrap();
    let module = assay_ir::read(&case.modules[0].words).unwrap();
    let program = assay_compiler::compile(&module, first, Faults::default()).unwrap();
    let run = |is_interrupted: bool| {
        let budget = Budget { steps: STEP_BUDGET, interrupt: &AtomicBool::new(is_interrupted) };
        program.run(&mut assay_ir::Resources::new(vec![vec![0; 4]]), 0, budget)
    };
    assert!(run(false).is_ok());
    assert!(matches!(run(true), Err(Error::Interrupted)));
}
