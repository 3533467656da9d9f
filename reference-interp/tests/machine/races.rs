//! Barriers and the race detector. Scope 1 is Device, 2 Workgroup and 3 Subgroup.

use crate::support::*;

/// Acquire-release of workgroup memory, and of buffers.
const SHARED_BARRIER: &str = "OpControlBarrier %c2 %c2 %c264";
const BUFFER_BARRIER: &str = "OpControlBarrier %c2 %c2 %c72";
const SUBGROUP_BARRIER: &str = "OpControlBarrier %c3 %c3 %c264";

/// Each invocation writes its own word, and reads that of the one whose index differs by `bit`.
fn exchange(memory: &str, between: &str, bit: u32) -> Test {
    shader(
        8,
        &format!(
            "PUT {memory} %g %g | {between} | %j = OpBitwiseXor %uint %g %c{bit} | %x = GET {memory} %j | PUT %b %g %x"
        ),
    )
}

#[test]
fn a_barrier_orders_only_the_memory_that_it_names() {
    exchange("%shared", SHARED_BARRIER, 4).run().gives("4 5 6 7 0 1 2 3");
    exchange("%a", BUFFER_BARRIER, 4).run().gives("4 5 6 7 0 1 2 3");
    exchange("%a", SHARED_BARRIER, 4).undefined("race");
    exchange("%shared", BUFFER_BARRIER, 4).undefined("race");
    exchange("%shared", "OpControlBarrier %c2 %c2 %c0", 4).undefined("race");
}

#[test]
fn a_fence_needs_a_barrier_after_it() {
    exchange("%a", &format!("OpMemoryBarrier %c1 %c72 | {SHARED_BARRIER}"), 4).run().gives("4 5");
    exchange("%a", &format!("{SHARED_BARRIER} | OpMemoryBarrier %c1 %c72"), 4).undefined("race");
}

#[test]
fn a_barrier_reaches_no_further_than_its_scope() {
    exchange("%shared", SUBGROUP_BARRIER, 1).run().gives("1 0 3 2 5 4 7 6");
    exchange("%shared", SUBGROUP_BARRIER, 4).undefined("race");
    exchange("%shared", "OpControlBarrier %c2 %c3 %c264", 4).undefined("race");
    exchange("%a", BUFFER_BARRIER, 8).groups(2).undefined("race");
}

#[test]
fn subgroup_operations_order_no_memory() {
    exchange("%shared", "%all = OpGroupNonUniformAll %bool %c3 %true", 1).undefined("race");
}

#[test]
fn a_race_names_both_accesses_even_if_they_store_equal_values() {
    let race = shader(2, "PUT %b %c0 %c1").undefined("race");
    assert!(race.is_race);
    assert_eq!(
        [race.site.invocation, race.other.unwrap().invocation],
        [Some([1, 0, 0]), Some([0, 0, 0])]
    );
}

#[test]
fn a_write_must_wait_for_every_earlier_read() {
    let test = |barrier: &str| {
        shader(
            4,
            &format!(
                "%x = GET %a %c0 | {barrier} | {}",
                when("last", "OpIEqual %bool %i %c3", "PUT %a %c0 %c1")
            ),
        )
    };
    test(BUFFER_BARRIER).run();
    test("").undefined("race");
}

#[test]
fn distinct_bytes_of_a_word_never_race() {
    let test = |mask| {
        kernel(4, &format!("%bytes = OpBitcast %to_byte %b | %j = OpBitwiseAnd %uint %i %c{mask}
            %p = OpInBoundsPtrAccessChain %to_byte %bytes %j | %v = OpUConvert %uchar %i | OpStore %p %v"))
        .with("%to_byte = OpTypePointer CrossWorkgroup %uchar")
    };
    test(3).run().gives(&0x0302_0100.to_string());
    test(1).undefined("race");
}

#[test]
fn atomics_race_with_plain_accesses_other_widths_and_beyond_their_scope() {
    let add = |scope| format!("%p = AT %a %c0 | %old = OpAtomicIAdd %uint %p %c{scope} %c0 %c1");
    shader(2, &add(2)).run().leaves(0, "2");
    shader(2, &add(2)).groups(2).undefined("scope");
    shader(2, &add(1)).groups(2).run().leaves(0, "4");
    shader(2, &(add(1) + "| %x = GET %a %c0")).undefined("race");
    let mixed = |invocations| {
        kernel(
            invocations,
            &(add(1)
                + "| %q = OpBitcast %to_long %a | %wide = OpAtomicIIncrement %ulong %q %c1 %c0"),
        )
        .with("%to_long = OpTypePointer CrossWorkgroup %ulong")
    };
    mixed(1).run().leaves(0, "2 0");
    mixed(2).undefined("width");
}

#[test]
fn the_whole_workgroup_must_reach_the_same_instance_of_a_barrier() {
    let guarded = |limit| {
        shader(4, &when("some", &format!("OpULessThan %bool %i %c{limit}"), SHARED_BARRIER))
    };
    guarded(4).run();
    guarded(3).undefined("only 3 of the 4");
    shader(2, &repeat("%c2", SHARED_BARRIER)).run();
    shader(2, &repeat("%c2", &when("mine", "OpIEqual %bool %n %i", SHARED_BARRIER)))
        .undefined("only 1 of the 2");
}

#[test]
fn a_subgroup_barrier_waits_for_active_lanes_in_a_shader_and_for_all_in_a_kernel() {
    let body = when("some", "OpULessThan %bool %i %c3", SUBGROUP_BARRIER);
    shader(4, &body).run();
    kernel(4, &body).undefined("only 3 of the 4");
}

#[test]
fn the_vulkan_memory_model_needs_non_private_pointers_made_available_and_visible() {
    let test = |store: &str, load: &str, semantics: u32| {
        shader(2, &format!("%p = AT %shared %i | OpStore %p %i {store} | OpControlBarrier %c2 %c2 %c{semantics}
            %j = OpBitwiseXor %uint %i %c1 | %q = AT %shared %j | %x = OpLoad %uint %q {load} | PUT %b %i %x"))
        .model("Logical Vulkan")
    };
    let (plain, flushing) = (264, 264 + 0x6000);
    test(
        "MakePointerAvailable+NonPrivatePointer %c2",
        "MakePointerVisible+NonPrivatePointer %c2",
        plain,
    )
    .run()
    .gives("1 0");
    test("NonPrivatePointer", "NonPrivatePointer", flushing).run().gives("1 0");
    test("NonPrivatePointer", "NonPrivatePointer", plain).undefined("available");
    test("", "", flushing).undefined("NonPrivatePointer");
}

#[test]
fn atomics_of_different_scopes_race_only_in_a_kernel() {
    let body = "%p = AT %a %c0 | %x = OpAtomicIAdd %uint %p %c1 %c0 %c1 | %y = OpAtomicIAdd %uint %p %c2 %c0 %c1";
    shader(2, body).run().leaves(0, "4");
    assert!(kernel(2, body).undefined("different scopes").ambiguous);
}

#[test]
fn atomics_race_through_two_descriptors_but_not_through_two_arguments() {
    let body = "%p = AT %a %c0 | %q = AT %b %c0
        %x = OpAtomicIAdd %uint %p %c1 %c0 %c1 | %y = OpAtomicIAdd %uint %q %c1 %c0 %c1";
    let mut test = shader(2, body).with("OpDecorate %a Aliased | OpDecorate %b Aliased");
    test.run.bindings.descriptors[0].buffer = 1;
    test.undefined("descriptor");
    let mut test = kernel(2, body);
    test.run.bindings.arguments[0] = assay_ir::Argument::Buffer(1);
    test.run().gives("4");
}

#[test]
fn a_sequentially_consistent_barrier_orders_the_memory_that_it_names_in_a_kernel() {
    let test = |semantics: u32| {
        kernel(
            2,
            &format!(
                "PUT %a %i %i | OpControlBarrier %c2 %c2 %c{semantics}
            %j = OpBitwiseXor %uint %i %c1 | %x = GET %a %j | PUT %b %i %x"
            ),
        )
    };
    test(16 + 512).run().gives("1 0");
    test(16 + 256).undefined("race");
}
