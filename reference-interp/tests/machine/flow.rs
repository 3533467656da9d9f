//! Poison, branches, calls, composites, specialization and traces.

use crate::support::*;
use assay_reference::{DoubtKind, Traced};

#[test]
fn poison_spreads_by_component_and_arithmetic_does_not_clean_it() {
    shader(1, "%zero = OpIMul %uint %undef %c0 | %masked = OpBitwiseAnd %uint %undef %c0
        %v = OpCompositeConstruct %uint3 %undef %c1 %c2 | %w = OpIAdd %uint3 %v %v | %y = OpCompositeExtract %uint %w 1
        PUT %shared %c0 %undef | %back = GET %shared %c0
        PUT %b %c0 %zero | PUT %b %c1 %masked | PUT %b %c2 %y | PUT %b %c3 %back")
    .run().gives("poison poison 2 poison");
}

#[test]
fn unwritten_variables_are_poison_and_initialized_ones_are_not() {
    shader(
        1,
        "%bare = OpVariable %own Function | %set = OpVariable %own Function %c5
        %x = OpLoad %uint %bare | %y = OpLoad %uint %set | %z = GET %shared %c0
        PUT %b %c0 %x | PUT %b %c1 %y | PUT %b %c2 %z",
    )
    .run()
    .gives("poison 5 poison");
}

#[test]
fn poison_is_undefined_only_where_it_decides_something() {
    let branch = shader(1, &when("odd", "OpIEqual %bool %undef %c0", ""))
        .undefined("poison decides a branch");
    assert!(branch.other.unwrap().name.contains("OpUndef"));
    shader(1, "OpSelectionMerge %end None | OpSwitch %undef %end | %end = OpLabel")
        .undefined("decides a branch");
    shader(1, "%x = GET %a %undef").undefined("index");
    assert!(matches!(
        shader(1, "%x = OpUDiv %uint %c1 %undef").stop(),
        assay_reference::Stop::Undefined(_)
    ));
    shader(1, "%x = OpUDiv %uint %undef %c1 | PUT %b %c0 %x").run().gives("poison");
}

#[test]
fn select_and_phi_pass_on_only_what_they_choose() {
    let body = when("first", "OpIEqual %bool %i %c0", "")
        + "| %x = OpPhi %uint %c7 %first_yes %undef %entry | PUT %b %i %x
        %y = OpSelect %uint %first %c8 %undef | %j = OpIAdd %uint %i %c2 | PUT %b %j %y";
    shader(2, &body).run().gives("7 poison 8 poison");
}

#[test]
fn undefined_behaviour_behind_a_branch_on_a_set_is_only_a_doubt() {
    // 2^24 + 1 converts to either neighbour.
    let test = |number: u32| {
        let body = "%x = GET %a %c0 | %f = OpConvertUToF %float %x | %y = OpConvertFToU %uint %f |"
            .to_string();
        shader(
            1,
            &(body + &when("low", "OpIEqual %bool %y %c16777216", "%bad = OpUDiv %uint %c1 %c0")),
        )
        .input(&[number])
    };
    assert_eq!(test(16_777_217).doubt(), DoubtKind::Branch);
    test(16_777_218).run();
}

#[test]
fn a_branch_on_what_is_only_perhaps_poison_is_a_doubt() {
    // Vulkan bounds no sine this far out, and a comparison may assume that it meets no NaN.
    let body =
        "%x = GET %a %c0 | %f = OpConvertUToF %float %x | %s = OpExtInst %float %std Sin %f |";
    let test = shader(1, &(body.to_string() + &when("low", "OpFOrdLessThan %bool %s %f", "")));
    let rule = "poison decides a branch".into();
    assert_eq!(test.input(&[100]).doubt(), DoubtKind::PossiblyUndefined(rule));
}

#[test]
fn undefined_behaviour_names_the_instruction_the_invocation_and_the_operands() {
    let behaviour =
        shader(4, "%x = GET %a %i | %q = OpUDiv %uint %c9 %x").input(&[1, 2, 0, 3]).undefined("");
    assert!(behaviour.site.name.contains("OpUDiv"));
    assert_eq!(behaviour.site.invocation, Some([2, 0, 0]));
    assert!(behaviour.operands[0].contains('9') && behaviour.operands.len() == 2);
}

#[test]
fn phis_take_their_values_at_once() {
    shader(3, "OpBranch %head | %head = OpLabel | %n = OpPhi %uint %c0 %entry %next %head
        %x = OpPhi %uint %c1 %entry %y %head | %y = OpPhi %uint %c2 %entry %x %head
        %next = OpIAdd %uint %n %c1 | %more = OpULessThan %bool %n %i
        OpLoopMerge %done %head None | OpBranchConditional %more %head %done | %done = OpLabel | PUT %b %i %x")
    .run().gives("1 2 1");
}

#[test]
fn a_switch_falls_through_and_has_a_default() {
    shader(
        4,
        "OpSelectionMerge %end None | OpSwitch %i %other 2 %two 0 %zero
        %two = OpLabel | PUT %b %i %c10 | OpBranch %zero
        %zero = OpLabel | %x = GET %b %i | %y = OpIAdd %uint %x %c1 | PUT %b %i %y | OpBranch %end
        %other = OpLabel | PUT %b %i %c7 | OpBranch %end | %end = OpLabel",
    )
    .run()
    .gives("1 7 11 7");
}

#[test]
fn a_callee_writes_through_pointers_and_its_variables_start_afresh() {
    shader(1, "%v = OpVariable %own Function %c3 | %first = OpFunctionCall %uint %double %v
        %second = OpFunctionCall %uint %double %v | %x = OpLoad %uint %v | PUT %b %c0 %x | PUT %b %c1 %second")
    .with("%takes = OpTypeFunction %uint %own | %double = OpFunction %uint None %takes | %p = OpFunctionParameter %own
        %start = OpLabel | %kept = OpVariable %own Function | %stale = OpLoad %uint %kept | %old = OpLoad %uint %p
        OpStore %kept %old | %new = OpIAdd %uint %old %old | OpStore %p %new | OpReturnValue %stale | OpFunctionEnd")
    .run().gives("12 poison");
}

#[test]
fn a_dynamic_vector_index_must_be_in_bounds() {
    let test = |invocations| {
        shader(invocations, "%v = OpCompositeConstruct %uint3 %c4 %c5 %c6
        %w = OpVectorInsertDynamic %uint3 %v %c9 %c1 | %x = OpVectorExtractDynamic %uint %w %i | PUT %b %i %x")
    };
    test(3).run().gives("4 9 6");
    test(4).undefined("outside a vector");
}

#[test]
fn ids_follow_the_index_formula() {
    shader(
        1,
        "%y = OpCompositeExtract %uint %gid 1 | %z = OpCompositeExtract %uint %gid 2
        %tens = OpIMul %uint %y %c10 | %hundreds = OpIMul %uint %z %c100
        %low = OpIAdd %uint %g %tens | %all = OpIAdd %uint %low %hundreds | PUT %b %i %all",
    )
    .local([3, 2, 2])
    .run()
    .gives("0 1 2 10 11 12 100 101 102 110 111 112");
}

const SPECIALIZED: &str = "OpDecorate %s SpecId 1 | %s = OpSpecConstant %uint 2";

#[test]
fn specialization_overrides_defaults_and_reaches_array_lengths() {
    let mut test = shader(1, "%v = OpVariable %to_list Function | %p = OpAccessChain %own %v %c4 | PUT %b %c0 %twice")
        .with(SPECIALIZED)
        .with("%twice = OpSpecConstantOp %uint IAdd %s %s | %list = OpTypeArray %uint %twice | %to_list = OpTypePointer Function %list");
    test.undefined("out of bounds");
    test.run.stage_mut().specializations.insert(1, 3);
    test.run().gives("6");
}

#[test]
fn a_specialized_operation_works_at_its_operands_widths() {
    shader(1, "PUT %b %c0 %picked | PUT %b %c1 %wide | PUT %b %c2 %shifted")
        .with("%one = OpSpecConstant %ulong 1 | %big = OpSpecConstant %ulong 4294967296 | %byte = OpSpecConstant %uchar 255
            %less = OpSpecConstantOp %bool SLessThan %one %big | %picked = OpSpecConstantOp %uint Select %less %c1 %c0
            %wide = OpSpecConstantOp %uint SConvert %byte | %shifted = OpSpecConstantOp %uint ShiftLeftLogical %c1 %byte")
        .run().gives("1 4294967295 poison");
}

#[test]
fn undefined_behaviour_in_an_unused_specialization_voids_the_run() {
    let mut test = shader(1, "").with(SPECIALIZED).with("%q = OpSpecConstantOp %uint UDiv %c1 %s");
    test.run();
    test.run.stage_mut().specializations.insert(1, 0);
    assert_eq!(test.undefined("").site.invocation, None);
}

#[test]
fn a_trace_holds_each_instance_of_one_invocation() {
    let mut test = shader(4, &repeat("%i", "%x = OpIMul %uint %n %c5 | PUT %b %i %x"));
    test.trace = Traced::Invocation([3, 0, 0]);
    let instances = test.run().completion.trace.instances;
    let stores = instances
        .iter()
        .filter_map(|instance| Some((instance.address?, instance.operands[1][0].bits())));
    assert_eq!(stores.collect::<Vec<_>>(), [((1, 12), 0), ((1, 12), 5), ((1, 12), 10)]);
}

#[test]
fn a_loaded_value_outlives_stores_to_its_variable() {
    shader(1, "%v = OpVariable %own Function %c3 | %old = OpLoad %uint %v | %twice = OpIAdd %uint %old %old | OpStore %v %twice
        %new = OpLoad %uint %v | PUT %b %c0 %old | PUT %b %c1 %new
        %before = OpLoad %uint %counter | %none = OpFunctionCall %void %reset | PUT %b %c2 %before")
    .with("%to_private = OpTypePointer Private %uint | %counter = OpVariable %to_private Private %c9
        %reset = OpFunction %void None %action | %start = OpLabel | OpStore %counter %c0 | OpReturn | OpFunctionEnd")
    .run().gives("3 6 9");
}
