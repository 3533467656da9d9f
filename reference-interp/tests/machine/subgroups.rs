//! Lanes, reconvergence, subgroup operations and derivatives, in subgroups of four.

use crate::support::*;
use assay_ir::ScalarType;
use assay_reference::{Lane, Lanes, RecordFault, Stop};

const MAXIMAL: &str = "OpExecutionMode %main MaximallyReconvergesKHR";
const PER_SUBGROUP: &str = "OpExecutionMode %main SubgroupUniformControlFlowKHR";
const COUNT: &str = "%count = OpGroupNonUniformIAdd %uint %c3 Reduce %c1 | PUT %b %i %count";

/// Stores `%y`, which `operation` computes from `%x`: 3, 1, 4, 1, 5, 9, 2, 6.
fn over_digits(invocations: u32, operation: &str) -> Test {
    shader(invocations, &format!("%x = GET %a %i | {operation} | PUT %b %i %y"))
        .input(&[3, 1, 4, 1, 5, 9, 2, 6])
}

#[test]
fn scans_and_shuffles_follow_lane_order_in_a_partly_filled_subgroup() {
    for (operation, expected) in [
        ("IAdd %uint %c3 Reduce %x", "9 9 9 9 16 16 16"),
        ("IAdd %uint %c3 InclusiveScan %x", "3 4 8 9 5 14 16"),
        ("IMul %uint %c3 ExclusiveScan %x", "1 3 3 12 1 5 45"),
        ("SMin %uint %c3 ExclusiveScan %x", "2147483647 3 1 1 2147483647 5 5"),
        ("UMax %uint %c3 ClusteredReduce %x %c2", "3 3 4 4 9 9 2"),
        ("BroadcastFirst %uint %c3 %x", "3 3 3 3 5 5 5"),
        ("Broadcast %uint %c3 %x %c3", "1 1 1 1 poison poison poison"),
        ("Shuffle %uint %c3 %x %x", "1 1 poison 1 poison poison 2"),
        ("ShuffleXor %uint %c3 %x %c1", "1 3 1 4 9 5 poison"),
        ("ShuffleUp %uint %c3 %x %c1", "poison 3 1 4 poison 5 9"),
        ("ShuffleDown %uint %c3 %x %c1", "1 4 1 poison 9 2 poison"),
        ("RotateKHR %uint %c3 %x %c1", "1 4 1 3 9 2 poison"),
        ("RotateKHR %uint %c3 %x %c3 %c2", "1 3 1 4 9 5 poison"),
        ("QuadBroadcast %uint %c3 %x %c2", "4 4 4 4 2 2 2"),
        ("QuadSwap %uint %c3 %x %c0", "1 3 1 4 9 5 poison"),
        ("QuadSwap %uint %c3 %x %c1", "4 1 3 1 2 poison 5"),
        ("QuadSwap %uint %c3 %x %c2", "1 4 1 3 poison 2 9"),
    ] {
        over_digits(7, &format!("%y = OpGroupNonUniform{operation}")).run().gives(expected);
    }
}

#[test]
fn votes_and_ballots() {
    let start =
        "%big = OpUGreaterThan %bool %x %c1 | %ballot = OpGroupNonUniformBallot %uint4 %c3 %big";
    for (operation, expected) in [
        ("Elect %bool %c3", "1 0 0 0 1"),
        ("All %bool %c3 %big", "0 0 0 0 1"),
        ("Any %bool %c3 %big", "1 1 1 1 1"),
        ("AllEqual %bool %c3 %x", "0 0 0 0 1"),
        ("LogicalAnd %bool %c3 ExclusiveScan %big", "1 1 0 0 1"),
        ("LogicalXor %bool %c3 ExclusiveScan %big", "0 1 1 0 0"),
        ("InverseBallot %bool %c3 %ballot", "1 0 1 0 1"),
        ("BallotBitExtract %bool %c3 %ballot %x", "0 0 poison 0 poison"),
    ] {
        over_digits(
            5,
            &format!(
                "{start} | %t = OpGroupNonUniform{operation} | %y = OpSelect %uint %t %c1 %c0"
            ),
        )
        .run()
        .gives(expected);
    }
    for (operation, expected) in [
        ("BitCount %uint %c3 ExclusiveScan %ballot", "0 1 1 2"),
        ("FindLSB %uint %c3 %ballot", "0 0 0 0"),
        ("FindMSB %uint %c3 %high", "poison poison poison poison"),
        ("FindMSB %uint %c3 %ballot", "2 2 2 2"),
        ("BitCount %uint %c3 Reduce %high", "0 0 0 0"),
        ("FindLSB %uint %c3 %high", "poison poison poison poison"),
    ] {
        over_digits(4, &format!("{start} | %high = OpCompositeConstruct %uint4 %c16 %c1 %c1 %c1 | %y = OpGroupNonUniformBallot{operation}")).run().gives(expected);
    }
}

#[test]
fn operands_that_must_be_uniform_or_fit_the_subgroup() {
    over_digits(4, "%y = OpGroupNonUniformIAdd %uint %c3 ClusteredReduce %x %c8")
        .undefined("cluster");
    assert!(
        !over_digits(4, "%y = OpGroupNonUniformBroadcast %uint %c3 %x %i")
            .undefined("uniform")
            .ambiguous
    );
    assert!(
        over_digits(
            8,
            "%s = OpUDiv %uint %i %c4 | %y = OpGroupNonUniformBroadcast %uint %c3 %x %s"
        )
        .undefined("uniform")
        .ambiguous
    );
    shader(2, "%v = OpCompositeConstruct %uint4 %i %c0 %c0 %c0 | %t = OpGroupNonUniformInverseBallot %bool %c3 %v").undefined("not the same");
}

#[test]
fn the_masks_stop_at_the_subgroup_size() {
    for (mask, low) in [
        ("Eq", "1 2 4 8"),
        ("Ge", "15 14 12 8"),
        ("Gt", "14 12 8 0"),
        ("Le", "1 3 7 15"),
        ("Lt", "0 1 3 7"),
    ] {
        for (word, expected) in [(0, low), (1, "0 0 0 0"), (3, "0 0 0 0")] {
            shader(4, &format!("%m = OpLoad %uint4 %mask | %y = OpCompositeExtract %uint %m {word} | PUT %b %i %y"))
                .with(&format!("OpDecorate %mask BuiltIn Subgroup{mask}Mask"))
                .with("%to_mask = OpTypePointer Input %uint4 | %mask = OpVariable %to_mask Input")
                .run().gives(expected);
        }
    }
}

#[test]
fn subgroups_that_are_not_full_may_outnumber_the_rounded_up_quotient() {
    let mut test = shader(1, "%n = OpLoad %uint %count | PUT %b %i %n")
        .local([2, 2, 1])
        .with("OpDecorate %count BuiltIn NumSubgroups | %count = OpVariable %in_uint Input");
    test.run().gives("1 1 1 1");
    let apart = (0..4).map(|subgroup| Lane { subgroup, lane: 3, size: 4 });
    test.lanes = Lanes::Recorded(Vec::from_iter(apart).leak());
    test.run().gives("4 4 4 4");
}

#[test]
fn inside_a_divergent_branch_only_maximal_reconvergence_fixes_the_active_lanes() {
    let test = shader(4, &when("some", "OpULessThan %bool %i %c3", COUNT));
    test.run().gives("any any any 0");
    test.clone().with(PER_SUBGROUP).run().gives("any any any 0");
    test.with(MAXIMAL).run().gives("3 3 3 0");
}

#[test]
fn in_a_divergent_branch_a_result_is_checked_if_any_set_of_its_lanes_gives_it() {
    let apart = |operation: &str| {
        let body = format!("%x = GET %a %i | %y = OpGroupNonUniform{operation} | PUT %b %i %y");
        when("some", "OpINotEqual %bool %i %c3", &body)
    };
    for (operation, inputs, expected) in [
        ("UMin %uint %c3 Reduce %x", [5, 5, 5, 1], "5 5 5 0"),
        ("UMin %uint %c3 Reduce %x", [5, 2, 5, 1], "any 2 any 0"),
        ("UMax %uint %c3 InclusiveScan %x", [2, 5, 4, 9], "2 5 any 0"),
        ("UMax %uint %c3 ExclusiveScan %x", [2, 5, 4, 9], "0 any any 0"),
        ("BroadcastFirst %uint %c3 %x", [5, 5, 2, 1], "5 5 any 0"),
        // The second lane may be the first of those that run with the third.
        ("BroadcastFirst %uint %c3 %x", [5, 2, 5, 1], "5 any any 0"),
        ("Shuffle %uint %c3 %x %c1", [7, 7, 7, 1], "any 7 any 0"),
        // Alone and with both others the first lane gets 5, and with one it does not.
        ("BitwiseXor %uint %c3 Reduce %x", [5, 1, 1, 0], "any any any 0"),
    ] {
        shader(4, &apart(operation)).input(&inputs).run().gives(expected);
    }
    let looped = repeat("%c1", &apart("UMin %uint %c3 Reduce %x"));
    shader(4, &looped).input(&[5, 5, 5, 1]).run().gives("any any any 0");
}

#[test]
fn lanes_rejoin_at_a_merge_if_their_whole_scope_entered_together() {
    let inner = when("odd", "OpIEqual %bool %i %c1", "") + "|" + COUNT;
    shader(8, &inner).run().gives("4 4 4 4 4 4 4 4");
    let nested = shader(8, &when("low", "OpULessThan %bool %i %c4", &inner));
    nested.run().gives("any any any any 0");
    nested.with(PER_SUBGROUP).run().gives("4 4 4 4 0");
}

#[test]
fn a_loop_that_never_repeats_waits_for_the_lanes_before_it() {
    let behind = when("first", "OpIEqual %bool %i %c0", "%x = OpGroupNonUniformElect %bool %c3");
    let once = format!(
        "OpBranch %head | %head = OpLabel | OpLoopMerge %done %again None | OpBranch %body
        %body = OpLabel | {COUNT} | OpBranch %done | %again = OpLabel | OpBranch %head | %done = OpLabel"
    );
    shader(4, &format!("{behind} | {once}")).with(MAXIMAL).run().gives("4 4 4 4");
}

#[test]
fn a_lane_that_continues_is_sure_to_rejoin_only_after_the_loop() {
    let skip = when("skips", "OpIEqual %bool %n %i", "OpBranch %again | %dead = OpLabel");
    let last = when("last", "OpIEqual %bool %n %c4", COUNT);
    let test = shader(4, &repeat("%c5", &format!("{skip} | {last}")));
    test.run().gives("any any any any");
    test.with(MAXIMAL).run().gives("4 4 4 4");
    shader(4, &(repeat("%c5", &skip) + "|" + COUNT)).run().gives("4 4 4 4");
}

#[test]
fn under_maximal_reconvergence_a_break_block_runs_once_for_each_iteration() {
    let leave = when(
        "leaves",
        "OpIEqual %bool %n %x",
        &format!("{COUNT} | OpBranch %done | %dead = OpLabel"),
    );
    shader(4, &format!("%x = GET %a %i | {}", repeat("%c9", &leave)))
        .input(&[3, 1, 4, 1])
        .with(MAXIMAL)
        .run()
        .gives("1 2 1 2");
}

#[test]
fn different_selectors_that_reach_one_case_may_or_may_not_run_together() {
    let body = format!(
        "%x = GET %a %i | OpSelectionMerge %end None | OpSwitch %x %end 1 %case 3 %case | %case = OpLabel | {COUNT} | OpBranch %end | %end = OpLabel"
    );
    shader(4, &body).with(MAXIMAL).input(&[0, 1, 4, 1]).run().gives("0 2 0 2");
    shader(4, &body).with(MAXIMAL).input(&[3, 1, 4, 1]).run().gives("any any 0 any");
}

#[test]
fn a_recorded_mapping_is_followed_if_it_is_legal() {
    const fn at(lane: u32, size: u32) -> Lane {
        Lane { subgroup: 0, lane, size }
    }
    let test = |lanes: &[Lane]| {
        let mut test = over_digits(3, "%y = OpGroupNonUniformIAdd %uint %c3 InclusiveScan %x");
        test.lanes = Lanes::Recorded(lanes.to_vec().leak());
        test
    };
    test(&[at(7, 8), at(2, 8), at(0, 8)]).run().gives("8 5 4");
    for (lanes, fault) in [
        ([at(2, 8), at(2, 8), at(0, 8)], RecordFault::LaneMapping),
        ([at(8, 8), at(2, 8), at(0, 8)], RecordFault::LaneMapping),
        ([at(1, 6), at(2, 6), at(0, 6)], RecordFault::SubgroupSize),
        ([at(1, 4), at(2, 8), at(0, 8)], RecordFault::SubgroupSize),
    ] {
        assert!(matches!(test(&lanes).stop(), Stop::IllegalRecord(record) if record.kind == fault));
    }
}

#[test]
fn a_kernel_collective_needs_its_whole_scope() {
    let scan = "%y = OpGroupIAdd %uint %c2 InclusiveScan %i | PUT %b %i %y";
    kernel(6, scan).run().gives("0 1 3 6 10 15");
    kernel(6, &when("some", "OpULessThan %bool %i %c5", scan)).undefined("only 5 of the 6");
    kernel(6, "%y = OpGroupBroadcast %uint %c2 %i %c5 | PUT %b %i %y").run().gives("5 5");
    kernel(6, "%y = OpGroupBroadcast %uint %c2 %i %c6").undefined("out of range");
    kernel(6, "%y = OpGroupBroadcast %uint %c2 %i %i").undefined("not the same");
}

/// A derivative of the squares of the indices 1 to 8, in a workgroup of 4 by 2.
fn derivative(op: &str, groups: &str) -> Test {
    let body = format!("%k = OpIAdd %uint %i %c1 | %square = OpIMul %uint %k %k | %f = OpConvertUToF %float %square
        %d = Op{op} %float %f | %y = OpConvertFToU %uint %d | PUT %b %i %y");
    shader(1, &body)
        .local([4, 2, 1])
        .with(&format!("OpExecutionMode %main DerivativeGroup{groups}KHR"))
}

#[test]
fn derivatives_take_differences_within_a_quad() {
    derivative("DPdxFine", "Quads").run().gives("3 3 7 7 11 11 15 15");
    derivative("DPdyFine", "Quads").run().gives("24 32 40 48 24 32 40 48");
    derivative("DPdyFine", "Linear").run().gives("8 12 8 12 24 28 24 28");
    let coarse = derivative("DPdxCoarse", "Quads").run().word(1, 0);
    assert_eq!(
        [2, 3, 11, 12].map(|bits| coarse.admits(ScalarType::U32, bits)),
        [false, true, true, false]
    );
}

#[test]
fn a_derivative_in_non_uniform_control_flow_is_undefined() {
    let test = |limit| {
        let body = when(
            "some",
            &format!("OpULessThan %bool %i %c{limit}"),
            "%f = OpConvertUToF %float %i | %d = OpDPdx %float %f",
        );
        shader(8, &body).with("OpExecutionMode %main DerivativeGroupLinearKHR")
    };
    test(8).run();
    assert!(test(4).undefined("non-uniform").ambiguous);
    assert!(!test(3).undefined("non-uniform").ambiguous);
}

#[test]
fn a_value_decorated_as_uniform_must_be_so_in_its_scope() {
    let test = |decoration| {
        shader(8, &repeat("%c2", "%s = OpUDiv %uint %i %c4 | %x = OpIAdd %uint %s %n"))
            .with(decoration)
    };
    test("OpDecorate %x Uniform").run();
    test("OpDecorateId %x UniformId %c2").undefined("uniform");
}

#[test]
fn subgroups_must_be_full_and_of_the_required_size_only_where_that_is_promised() {
    let halves: &[Lane] = (0..4)
        .map(|index| Lane { subgroup: index / 2, lane: index % 2, size: 4 })
        .collect::<Vec<_>>()
        .leak();
    let fault = |mut test: Test| {
        test.lanes = Lanes::Recorded(halves);
        match test.try_with(assay_reference::Atomics::Open) {
            Err(Stop::IllegalRecord(record)) => Some(record.kind),
            outcome => outcome.map(|outcome| outcome.gives("2 2 2 2")).map(|()| None).unwrap(),
        }
    };
    let mut square = shader(4, COUNT).local([2, 2, 1]);
    assert_eq!(fault(square.clone()), None);
    assert_eq!(fault(shader(4, COUNT)), Some(RecordFault::LaneMapping));
    assert_eq!(fault(kernel(4, COUNT)), None);
    let in_quads = square.clone().with("OpExecutionMode %main DerivativeGroupQuadsKHR");
    assert_eq!(fault(in_quads), Some(RecordFault::LaneMapping));
    square.run.stage_mut().subgroups.size = Some(assay_ir::SubgroupSize::Exactly(8));
    assert_eq!(fault(square), Some(RecordFault::SubgroupSize));
}

#[test]
fn the_subgroups_of_a_kernel_are_equal_but_for_the_last_and_need_not_be_full() {
    let fault = |subgroups: &[std::ops::Range<u32>]| {
        let lanes = (0..).zip(subgroups).flat_map(|(subgroup, lanes)| {
            lanes.clone().map(move |lane| Lane { subgroup, lane, size: 8 })
        });
        let lanes = Vec::from_iter(lanes).leak();
        let mut test = kernel(lanes.len() as u32, COUNT);
        test.lanes = Lanes::Recorded(lanes);
        match test.try_with(assay_reference::Atomics::Open) {
            Err(Stop::IllegalRecord(record)) => Some(record.kind),
            outcome => outcome.map(|_| None).unwrap(),
        }
    };
    assert_eq!(fault(&[0..1, 0..1]), None);
    assert_eq!(fault(&[0..8, 0..8, 0..4]), None);
    assert_eq!(fault(&[0..6, 0..6, 0..6, 0..2]), None);
    let illegal = Some(RecordFault::LaneMapping);
    assert_eq!(fault(&[0..8, 0..2, 0..8, 0..2]), illegal);
    assert_eq!(fault(&[0..2, 0..3]), illegal);
    assert_eq!(fault(&[0..2, 0..0, 0..2]), illegal);
    assert_eq!(fault(&[0..0, 0..4]), illegal);
    assert_eq!(fault(&[0..2, 1..3]), illegal);
}

#[test]
fn the_first_lane_is_the_lowest_active_one() {
    let body =
        "%e = OpGroupNonUniformElect %bool %c3 | %f = OpGroupNonUniformBroadcastFirst %uint %c3 %i
        %y = OpSelect %uint %e %c9 %f | PUT %b %i %y";
    shader(4, &when("late", "OpUGreaterThan %bool %i %c1", body))
        .with(MAXIMAL)
        .run()
        .gives("0 0 9 2");
}

#[test]
fn a_cluster_is_a_power_of_two_up_to_the_whole_subgroup() {
    let test = |size| {
        over_digits(4, &format!("%y = OpGroupNonUniformIAdd %uint %c3 ClusteredReduce %x %c{size}"))
    };
    test(1).run().gives("3 1 4 1");
    test(4).run().gives("9 9 9 9");
    test(3).undefined("cluster");
}

#[test]
fn a_quad_broadcast_needs_a_uniform_index() {
    over_digits(4, "%y = OpGroupNonUniformQuadBroadcast %uint %c3 %x %i").undefined("uniform");
    over_digits(
        4,
        "%k = OpUDiv %uint %i %c4 | %y = OpGroupNonUniformQuadBroadcast %uint %c3 %x %k",
    )
    .run()
    .gives("3 3 3 3");
}

#[test]
fn a_specialized_workgroup_must_fill_its_derivative_groups() {
    for (groups, width, fills) in [("Quads", 2, true), ("Quads", 3, false), ("Linear", 3, false)] {
        let mut test = shader(1, "%f = OpConvertUToF %float %i | %d = OpDPdx %float %f")
            .with(&format!("OpExecutionMode %main DerivativeGroup{groups}KHR"))
            .with("OpDecorate %size BuiltIn WorkgroupSize | OpDecorate %width SpecId 1
                %width = OpSpecConstant %uint 4 | %size = OpSpecConstantComposite %uint3 %width %c2 %c1");
        test.run.stage_mut().specializations.insert(1, width);
        match test.try_with(assay_reference::Atomics::Open) {
            Ok(_) => assert!(fills),
            Err(stop) => {
                assert!(!fills && stop.to_string().contains("derivative groups"), "{stop}")
            }
        }
    }
}

#[test]
fn only_vulkan_promises_a_size_that_is_a_power_of_two_within_what_the_device_reports() {
    let is_legal = |module: fn(u32, &str) -> Test, size| {
        let mut test = module(1, COUNT);
        test.lanes = Lanes::Recorded(vec![Lane { subgroup: 0, lane: 0, size }].leak());
        match test.try_with(assay_reference::Atomics::Open) {
            Err(Stop::IllegalRecord(record)) if record.kind == RecordFault::SubgroupSize => false,
            outcome => outcome.unwrap().word(1, 0).bits() == 1,
        }
    };
    assert_eq!(
        [2, 4, 6, 64, 128].map(|size| is_legal(shader, size)),
        [false, true, false, true, false]
    );
    assert!(is_legal(kernel, 6));
}

#[test]
fn lanes_that_take_one_path_stay_together_only_by_assumption() {
    const SUM: &str = "%sum = OpGroupNonUniformIAdd %uint %c3 Reduce %c5 | PUT %b %i %sum";
    let assuming = |body: &str| {
        let mut test = shader(4, body);
        test.assumed.insert(assay_ir::Assumption::LanesStayTogether);
        test.run()
    };
    let guarded = when("inside", "OpULessThan %bool %i %c3", SUM);
    shader(4, &guarded).run().gives("any any any 0");
    assuming(&guarded).gives("15 15 15 0");
    assuming(&repeat("%i", SUM)).gives("0 15 10 5");
    // A driver may run a block that leaves a loop once, for the lanes of all iterations.
    let leaving = format!(
        "%now = OpIEqual %bool %n %i | OpSelectionMerge %stay None | OpBranchConditional %now %leave %stay
        %leave = OpLabel | {SUM} | OpBranch %done | %stay = OpLabel"
    );
    assuming(&repeat("%c4", &leaving)).gives("any any any any");
}
