//! Atomics, left open and replayed. `%a` holds the locations and `%b` the record.

use crate::support::*;
use assay_ir::ScalarType;
use assay_reference::{Atomics, DoubtKind, RecordFault::*};

fn recorded(invocations: u32, atomic: &str) -> Test {
    shader(invocations, &format!("%p = AT %a %c0 | {atomic} | PUT %b %g %old"))
}

fn tickets() -> Test {
    recorded(4, "%old = OpAtomicIAdd %uint %p %c1 %c0 %c1")
}

#[test]
fn any_order_of_tickets_is_legal_lane_order_or_not() {
    tickets().replay(&[4], &[0, 1, 2, 3]).unwrap().gives("0 1 2 3");
    tickets().replay(&[4], &[2, 0, 3, 1]).unwrap().gives("2 0 3 1");
    tickets().groups(2).replay(&[8], &[7, 0, 5, 1, 3, 6, 2, 4]).unwrap().leaves(0, "8");
}

#[test]
fn a_repeated_ticket_a_lost_update_and_a_skipped_start_are_refused() {
    assert_eq!(tickets().replay(&[3], &[0, 1, 1, 2]).err(), Some(RepeatedTicket));
    assert_eq!(tickets().replay(&[3], &[0, 1, 2, 3]).err(), Some(LostUpdate));
    assert!(tickets().replay(&[4], &[1, 2, 3, 4]).is_err());
}

/// Invocations 0 and 1 store 0x11111111 and 0x22222222, and all four then load.
fn stores_then_loads() -> Test {
    let store =
        "%k = OpIAdd %uint %i %c1 | %v = OpIMul %uint %k %c286331153 | OpAtomicStore %p %c1 %c0 %v";
    recorded(
        4,
        &(when("writer", "OpULessThan %bool %i %c2", store)
            + "| %old = OpAtomicLoad %uint %p %c1 %c0"),
    )
}

const ONES: u32 = 0x1111_1111;
const TWOS: u32 = 0x2222_2222;

#[test]
fn lanes_may_load_different_values_but_never_a_torn_one() {
    stores_then_loads().replay(&[ONES], &[ONES, TWOS, 0, TWOS]).unwrap();
    assert_eq!(
        stores_then_loads().replay(&[ONES], &[ONES, TWOS, 0x1111_2222, TWOS]).err(),
        Some(TornValue)
    );
    assert_eq!(
        stores_then_loads().replay(&[0x1111_2222], &[ONES, TWOS, 0, TWOS]).err(),
        Some(TornValue)
    );
}

#[test]
fn an_invocation_never_sees_the_order_run_backwards() {
    stores_then_loads().replay(&[TWOS], &[TWOS, TWOS, 0, 0]).unwrap();
    assert_eq!(stores_then_loads().replay(&[TWOS], &[0, TWOS, 0, 0]).err(), Some(NoOrder));
    assert_eq!(stores_then_loads().replay(&[TWOS], &[TWOS, ONES, 0, 0]).err(), Some(NoOrder));
    assert_eq!(stores_then_loads().replay(&[ONES], &[TWOS, TWOS, 0, 0]).err(), Some(LostUpdate));
}

#[test]
fn a_barrier_ties_the_order() {
    let test = |between| {
        shader(
            2,
            &format!(
                "%p = AT %a %c0 | %x = OpAtomicIAdd %uint %p %c1 %c0 %c1 | PUT %b %i %x | {between}
            %y = OpAtomicIAdd %uint %p %c1 %c0 %c1 | %j = OpIAdd %uint %i %c2 | PUT %b %j %y"
            ),
        )
    };
    let barrier = "OpControlBarrier %c2 %c2 %c72";
    test("").replay(&[4], &[0, 2, 1, 3]).unwrap();
    test(barrier).replay(&[4], &[1, 0, 2, 3]).unwrap();
    assert_eq!(test(barrier).replay(&[4], &[0, 2, 1, 3]).err(), Some(NoOrder));
}

#[test]
fn one_compare_exchange_wins_and_none_fails_spuriously() {
    let test = recorded(
        3,
        "%v = OpIAdd %uint %i %c1 | %old = OpAtomicCompareExchange %uint %p %c1 %c0 %c0 %v %c0",
    );
    test.replay(&[3], &[3, 3, 0]).unwrap();
    assert_eq!(test.replay(&[3], &[0, 3, 0]).err(), Some(RepeatedTicket));
    assert!(
        recorded(1, "%old = OpAtomicCompareExchange %uint %p %c1 %c0 %c0 %c5 %c0")
            .replay(&[0], &[0])
            .is_err()
    );
}

/// Invocation 1 writes the data and then the flag; invocation 0, in another workgroup, reads both.
fn message(release: u32, acquire: u32, write: &str, read: &str) -> Test {
    let receive =
        format!("%seen = OpAtomicLoad %uint %flag %c1 %c{acquire} | PUT %b %c0 %seen | {read}");
    let send = format!("{write} | OpAtomicStore %flag %c1 %c{release} %c1");
    let parts = [
        when("reader", "OpIEqual %bool %g %c0", &receive),
        when("writer", "OpIEqual %bool %g %c1", &send),
    ];
    shader(1, &format!("%flag = AT %a %c0 | %data = AT %a %c1 | {}", parts.join("|"))).groups(2)
}

#[test]
fn only_acquire_and_release_tie_the_orders_of_two_locations() {
    let (write, read) = (
        "OpAtomicStore %data %c1 %c0 %c7",
        "%x = OpAtomicLoad %uint %data %c1 %c0 | PUT %b %c1 %x",
    );
    message(0, 0, write, read).replay(&[1, 7], &[1, 0]).unwrap();
    message(68, 66, write, read).replay(&[1, 7], &[1, 7]).unwrap();
    message(68, 66, write, read).replay(&[1, 7], &[0, 0]).unwrap();
    assert_eq!(message(68, 66, write, read).replay(&[1, 7], &[1, 0]).err(), Some(NoOrder));
}

#[test]
fn an_acquire_makes_a_released_plain_write_visible() {
    let read = when("ready", "OpIEqual %bool %seen %c1", "%x = OpLoad %uint %data | PUT %a %c2 %x");
    message(68, 66, "OpStore %data %c7", &read)
        .replay(&[1, 7, 7], &[1])
        .unwrap()
        .leaves(0, "1 7 7");
    for (release, acquire, is_ordered) in [(68, 66, true), (0, 66, false), (68, 0, false)] {
        let mut test = message(release, acquire, "OpStore %data %c7", &read);
        test.schedule = 1;
        assert_eq!(test.try_with(Atomics::Scheduled).is_ok(), is_ordered);
    }
}

#[test]
fn unrecorded_results_are_unchecked_but_a_commuting_total_is_exact() {
    let outcome = tickets().run();
    outcome.gives("any any any any");
    outcome.leaves(0, "4");
    recorded(2, "%x = OpAtomicIAdd %uint %p %c1 %c0 %c1 | %old = OpAtomicXor %uint %p %c1 %c0 %c1")
        .run()
        .leaves(0, "any");
}

#[test]
fn atomics_that_nothing_contends_with_are_exact() {
    shader(2, "%p = AT %a %i | %x = OpAtomicISub %uint %p %c1 %c0 %c1 | %y = OpAtomicExchange %uint %p %c1 %c0 %c0 | PUT %b %i %y")
        .input(&[5, 9]).run().gives("4 8");
    let start = when("first", "OpIEqual %bool %i %c0", "OpAtomicStore %p %c2 %c0 %c10");
    shader(3, &format!("%p = AT %shared %c0 | {start} | OpControlBarrier %c2 %c2 %c264 | %x = OpAtomicIAdd %uint %p %c2 %c0 %i
        OpControlBarrier %c2 %c2 %c264 | %y = OpAtomicLoad %uint %p %c2 %c0 | PUT %b %i %y"))
    .run().gives("13 13 13");
}

#[test]
fn racing_exchanges_leave_one_of_their_values() {
    let test =
        recorded(2, "%v = OpIMul %uint %i %c10 | %old = OpAtomicExchange %uint %p %c1 %c0 %v")
            .input(&[5]);
    let end = test.run().word(0, 0);
    assert_eq!([0, 5, 10].map(|bits| end.admits(ScalarType::U32, bits)), [true, false, true]);
}

#[test]
fn a_float_total_depends_on_the_order() {
    // In f32, 2^24 + 1 + 1 is 2^24 + 2 if the ones come first, and may stay 2^24 if they do not.
    let test = kernel(3, "%p = OpBitcast %to_float %b | %bits = GET %a %i | %v = OpBitcast %float %bits | %old = OpAtomicFAddEXT %float %p %c1 %c0 %v")
        .with("%to_float = OpTypePointer CrossWorkgroup %float")
        .input(&[16_777_216f32, 1.0, 1.0].map(f32::to_bits));
    let total = test.run().word(1, 0);
    let admitted = [16_777_216f32, 16_777_218.0, 16_777_300.0]
        .map(|sum| total.admits(ScalarType::F32, sum.to_bits().into()));
    assert_eq!(admitted, [true, true, false]);
}

#[test]
fn a_branch_on_an_open_result_is_a_doubt() {
    let body = "%p = AT %a %c0 | %old = OpAtomicIIncrement %uint %p %c1 %c0 |".to_string()
        + &when("won", "OpIEqual %bool %old %c0", "PUT %b %c0 %i");
    assert_eq!(shader(2, &body).doubt(), DoubtKind::Branch);
}

#[test]
fn every_scheduled_run_is_explained() {
    for op in ["IAdd", "ISub", "Xor", "And", "Or", "UMin", "SMax", "Exchange"] {
        let step = format!("%k = OpIMul %uint %g %c2 | %slot = OpIAdd %uint %k %n | %hash = OpIMul %uint %slot %c2654435761
            %v = OpShiftRightLogical %uint %hash %c29 | %p = AT %a %c0 | %old = OpAtomic{op} %uint %p %c1 %c0 %v | PUT %b %slot %old");
        let mut test = shader(16, &repeat("%c2", &step)).groups(2).input(&[6]);
        for schedule in 0..6 {
            test.schedule = schedule;
            let ran = test.try_with(Atomics::Scheduled).unwrap();
            let [a, b] = [0, 1].map(|buffer| {
                (0..WORDS).map(|index| ran.word(buffer, index).bits() as u32).collect::<Vec<_>>()
            });
            test.schedule = 0;
            assert!(test.replay(&a, &b).is_ok(), "{op}, schedule {schedule}");
            assert!(test.replay(&[a[0] ^ 0x100], &b).is_err(), "{op}, schedule {schedule}");
        }
    }
}

#[test]
fn a_recorded_load_after_a_barrier_must_see_the_whole_total() {
    let test = recorded(
        32,
        "%unused = OpAtomicIAdd %uint %p %c1 %c0 %c2 | OpControlBarrier %c2 %c2 %c72 | %old = OpAtomicLoad %uint %p %c1 %c0",
    );
    test.replay(&[64], &[64; 32]).unwrap();
    assert!(test.replay(&[64], &[62; 32]).is_err());
}

#[test]
fn a_recorded_load_may_see_some_of_the_unrecorded_additions() {
    let test = recorded(
        3,
        "%unused = OpAtomicIAdd %uint %p %c1 %c0 %c2 | %old = OpAtomicLoad %uint %p %c1 %c0",
    );
    test.replay(&[6], &[6, 2, 6]).unwrap();
    assert!(test.replay(&[6], &[4, 2, 4]).is_err());
    assert!(test.replay(&[6], &[6, 3, 6]).is_err());
}

/// `%a` again, as a float.
const FLOATS: &str = "OpDecorate %floats DescriptorSet 0 | OpDecorate %floats Binding 0 | OpDecorate %Floats Block | OpMemberDecorate %Floats 0 Offset 0
    %Floats = OpTypeStruct %float | %to_floats = OpTypePointer StorageBuffer %Floats
    %to_float = OpTypePointer StorageBuffer %float | %floats = OpVariable %to_floats StorageBuffer";

#[test]
fn a_float_atomic_need_not_keep_the_sign_of_zero_or_a_nan() {
    let test = |start: f32| {
        shader(2, "%p = OpAccessChain %to_float %floats %c0 | %one = OpConvertUToF %float %c1
            %f = OpAtomicExchange %float %p %c1 %c0 %one | %old = OpBitcast %uint %f | PUT %b %g %old")
        .with(FLOATS)
        .input(&[start.to_bits()])
    };
    for (start, returned, is_legal) in
        [(0.0, -0f32, true), (0.0, 2.0, false), (f32::NAN, 2.0, true), (3.0, f32::NAN, false)]
    {
        let one = 1f32.to_bits();
        assert_eq!(
            test(start).replay(&[one], &[one, returned.to_bits()]).is_ok(),
            is_legal,
            "{start} as {returned}"
        );
    }
}

#[test]
fn a_flag_answers_exactly_but_its_bits_are_unchecked() {
    let outcome = kernel(
        1,
        "OpAtomicFlagClear %a %c1 %c0 | %first = OpAtomicFlagTestAndSet %bool %a %c1 %c0
        %second = OpAtomicFlagTestAndSet %bool %a %c1 %c0 | %x = OpSelect %uint %first %c1 %c0
        %y = OpSelect %uint %second %c1 %c0 | PUT %b %c0 %x | PUT %b %c1 %y",
    )
    .run();
    outcome.gives("0 1");
    outcome.leaves(0, "any");
}

#[test]
fn a_record_is_unchecked_if_poison_passes_through_its_location() {
    let test = recorded(
        2,
        "%last = OpIEqual %bool %i %c1 | %v = OpSelect %uint %last %undef %c5 | %old = OpAtomicExchange %uint %p %c1 %c0 %v",
    );
    let outcome = test.replay(&[5], &[77, 0]).unwrap();
    outcome.gives("any any");
    assert!(outcome.word(0, 0).is_unbounded());
}

#[test]
fn all_nans_are_one_value_and_only_a_signalling_one_may_outlast_a_minimum() {
    const QUIET: u32 = 0x7fc0_0000;
    const SIGNALLING: u32 = 0x7f80_0001;
    let body = "%p = OpBitcast %to_float %a | %one = OpConvertUToF %float %c1
        %f = OpAtomicFMinEXT %float %p %c1 %c0 %one | %old = OpBitcast %uint %f | PUT %b %g %old";
    let test = kernel(2, body).with("%to_float = OpTypePointer CrossWorkgroup %float");
    let one = 1f32.to_bits();
    for (start, returned, end, is_legal) in [
        (QUIET, [one, SIGNALLING], one, true),
        (QUIET, [QUIET, QUIET], one, false),
        (SIGNALLING, [SIGNALLING, QUIET], one, true),
        (SIGNALLING, [QUIET, QUIET], QUIET, true),
    ] {
        let outcome = test.clone().input(&[start]).replay(&[end], &returned);
        assert_eq!(outcome.is_ok(), is_legal, "{start:#x} as {returned:x?}");
    }
}

#[test]
fn only_an_arithmetic_atomic_may_return_zero_for_a_subnormal() {
    const SUBNORMAL: u32 = 0x1234;
    const ONE: u32 = 0x3f80_0000;
    for (op, start, returned, end, is_legal) in [
        ("FMinEXT", SUBNORMAL, [0, 0], SUBNORMAL, true),
        ("FMinEXT", SUBNORMAL, [SUBNORMAL, 0], SUBNORMAL, true),
        ("FMinEXT", SUBNORMAL, [0, ONE], SUBNORMAL, false),
        ("FMaxEXT", SUBNORMAL, [ONE, 0], ONE, true),
        ("FMaxEXT", SUBNORMAL, [0, 0], ONE, false),
        ("FMaxEXT", f32::MIN_POSITIVE.to_bits(), [ONE, 0], ONE, false),
        ("Exchange", SUBNORMAL, [ONE, SUBNORMAL], ONE, true),
        ("Exchange", SUBNORMAL, [ONE, 0], ONE, false),
    ] {
        let body = format!(
            "%p = OpAccessChain %to_float %floats %c0 | %one = OpConvertUToF %float %c1
            %f = OpAtomic{op} %float %p %c1 %c0 %one | %old = OpBitcast %uint %f | PUT %b %g %old"
        );
        let outcome = shader(2, &body).with(FLOATS).input(&[start]).replay(&[end], &returned);
        assert_eq!(outcome.is_ok(), is_legal, "{op} on {start:#x} as {returned:x?}");
    }
}

#[test]
fn sequential_consistency_in_a_kernel_both_releases_and_acquires() {
    let test = |semantics: u32| {
        let receive = format!(
            "%seen = OpAtomicLoad %uint %flag %c1 %c{semantics} | PUT %b %c0 %seen
            %x = OpAtomicLoad %uint %data %c1 %c0 | PUT %b %c1 %x"
        );
        let send =
            format!("OpAtomicStore %data %c1 %c0 %c7 | OpAtomicStore %flag %c1 %c{semantics} %c1");
        let parts = [
            when("reader", "OpIEqual %bool %g %c0", &receive),
            when("writer", "OpIEqual %bool %g %c1", &send),
        ];
        kernel(1, &format!("%flag = AT %a %c0 | %data = AT %a %c1 | {}", parts.join("|"))).groups(2)
    };
    let (relaxed, consistent) = (512, 512 + 16);
    test(relaxed).replay(&[1, 7], &[1, 0]).unwrap();
    test(consistent).replay(&[1, 7], &[1, 7]).unwrap();
    test(consistent).replay(&[1, 7], &[0, 0]).unwrap();
    assert_eq!(test(consistent).replay(&[1, 7], &[1, 0]).err(), Some(NoOrder));
}
