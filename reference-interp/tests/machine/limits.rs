//! Nothing makes a run hang or exhaust the host.

use crate::support::*;
use assay_reference::Stop;

#[test]
fn an_endless_loop_and_an_endless_dispatch_run_out_of_fuel() {
    assert!(matches!(shader(1, &repeat("%c4294967295", "")).stop(), Stop::OutOfFuel(_)));
    assert!(matches!(shader(1, "").groups(u32::MAX).stop(), Stop::OutOfFuel(_)));
}

#[test]
fn a_run_needs_just_the_fuel_that_it_reports() {
    let mut test = shader(2, &repeat("%c10", ""));
    test.fuel = test.run().run.executed;
    test.run();
    test.fuel -= 1;
    assert!(matches!(test.stop(), Stop::OutOfFuel(_)));
}

#[test]
fn huge_variables_values_and_workgroups_are_refused() {
    let huge = "%huge = OpTypeArray %uint %c2147483647 | %to_huge = OpTypePointer Function %huge";
    for test in [
        shader(1, "%v = OpVariable %to_huge Function | %p = OpAccessChain %own %v %i").with(huge),
        shader(1, "%x = OpCompositeExtract %uint %zeros 0")
            .with(huge)
            .with("%zeros = OpConstantNull %huge"),
        shader(1 << 20, ""),
    ] {
        assert!(matches!(test.stop(), Stop::Unsupported(limit) if limit.contains("more than")));
    }
}

#[test]
fn an_empty_dispatch_changes_nothing() {
    shader(1, "PUT %b %c0 %c1").groups(0).run().gives("0");
}
