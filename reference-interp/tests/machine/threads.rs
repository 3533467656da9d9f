//! Dispatches that are long enough for threads to share their workgroups.

use crate::support::*;
use assay_reference::{Atomics, DoubtKind, Robustness, Stop};

const GROUPS: u32 = 64;

/// Each workgroup is one invocation, which idles before it runs `body`.
fn long(body: &str) -> Test {
    let mut test = shader(1, &format!("{} | {body}", repeat("%c1000", ""))).groups(GROUPS);
    test.threads = 3;
    test.input(&Vec::from_iter(0..GROUPS))
}

fn in_group(group: u32, then: &str) -> String {
    when(&format!("is{group}"), &format!("OpIEqual %bool %g %c{group}"), then)
}

fn all_that_is_told(test: &Test) -> String {
    match test.try_with(Atomics::Open) {
        Ok(Outcome { completion, memory }) => {
            format!("{completion:?} {:?} {:?}", memory.activity(), Vec::from_iter(memory.outputs()))
        }
        Err(stop) => stop.to_string(),
    }
}

#[track_caller]
fn as_on_one_thread(test: Test) -> Test {
    let mut alone = test.clone();
    alone.threads = 1;
    assert_eq!(all_that_is_told(&test), all_that_is_told(&alone));
    test
}

#[test]
fn every_workgroup_leaves_its_results() {
    let test = long("%x = GET %a %g | %y = OpIMul %uint %x %x | PUT %a %g %c7 | PUT %b %g %y");
    let outcome = as_on_one_thread(test).run();
    outcome.gives(&Vec::from_iter((0..GROUPS).map(|group| (group * group).to_string())).join(" "));
    outcome.leaves(0, &["7"; GROUPS as usize].join(" "));
}

#[test]
fn a_race_is_found_whichever_threads_its_workgroups_are_on() {
    let (write, read) = ("PUT %b %c0 %c1", "%x = GET %b %c0 | PUT %a %g %x");
    for (first, second) in [(0, 63), (20, 40), (40, 63), (62, 63)] {
        for (earlier, later) in [(write, write), (write, read), (read, write)] {
            let test = long(&format!("{} | {}", in_group(first, earlier), in_group(second, later)));
            let race = as_on_one_thread(test).undefined("race");
            assert_eq!(race.site.invocation, Some([second, 0, 0]));
        }
    }
}

#[test]
fn the_first_workgroup_that_goes_wrong_is_named() {
    let stray = "PUT %b %c64 %c1";
    let test = long(&format!("{} | {}", in_group(40, stray), in_group(50, stray)));
    assert_eq!(as_on_one_thread(test).undefined("").site.invocation, Some([40, 0, 0]));
}

#[test]
fn a_doubt_on_another_thread_holds_for_the_run() {
    let mut test = long(&in_group(63, "PUT %b %c64 %c1 | %x = GET %b %c0 | PUT %a %g %x"));
    test.robust = Robustness::First;
    assert_eq!(as_on_one_thread(test).doubt(), DoubtKind::RobustStore);
}

#[test]
fn the_threads_share_one_supply_of_fuel() {
    let mut test = long("PUT %b %g %g");
    test.fuel = test.run().completion.executed;
    as_on_one_thread(test.clone()).run();
    test.fuel -= 1;
    assert!(matches!(test.stop(), Stop::OutOfFuel(_)));
}
