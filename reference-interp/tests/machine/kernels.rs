//! OpenCL's pointers, arguments and vector accesses.

use crate::support::*;
use assay_ir::Argument;
use assay_reference::Stop;

#[test]
fn an_address_is_unchecked_but_a_pointer_survives_the_round_trip() {
    kernel(1, "%n = OpConvertPtrToU %ulong %a | %eight = OpUConvert %ulong %c8 | %sum = OpIAdd %ulong %n %eight
        %p = OpConvertUToPtr %in_buffer %sum | %x = OpLoad %uint %p | PUT %b %c0 %x | %low = OpUConvert %uint %n | PUT %b %c1 %low")
    .input(&[1, 2, 3]).run().gives("3 any");
}

#[test]
fn a_pointer_may_be_kept_in_memory_and_cast_to_generic() {
    kernel(1, "%cell = OpVariable %to_cell Function | %slot = OpPtrAccessChain %to_cell %cell %i
        %wide = OpPtrCastToGeneric %generic %b | OpStore %slot %wide | %back = OpLoad %generic %slot | OpStore %back %c4
        %wrong = OpGenericCastToPtrExplicit %in_shared %back Workgroup | %is_null = OpPtrEqual %bool %wrong %null
        %x = OpSelect %uint %is_null %c1 %c0 | PUT %b %c1 %x")
    .with("%generic = OpTypePointer Generic %uint | %to_cell = OpTypePointer Function %generic | %null = OpConstantNull %in_shared")
    .run().gives("4 1");
}

#[test]
fn a_pointer_may_point_past_the_end_but_not_be_used_there() {
    kernel(1, "%p = AT %a %c64").run();
    kernel(1, "%x = GET %a %c64").undefined("outside");
    kernel(1, "%far = OpPtrAccessChain %in_buffer %b %c1000 | %near = OpPtrAccessChain %in_buffer %far %c4294966297 | OpStore %near %c6").run().gives("0 6");
}

#[test]
fn vload_and_vstore_step_by_whole_vectors_with_no_padding() {
    kernel(1, "%one = OpUConvert %ulong %c1 | %v = OpExtInst %uint3 %std vloadn %one %a 3 | %none = OpExtInst %void %std vstoren %v %one %b")
        .input(&[0, 0, 0, 1, 2, 3, 4]).run().gives("0 0 0 1 2 3 0");
}

#[test]
fn halves_are_converted_on_their_way_to_and_from_memory() {
    // 0x3c00 is 1.0, and 0x4000 is 2.0.
    kernel(1, "%one = OpUConvert %ulong %c1 | %from = OpBitcast %to_half %a | %to = OpBitcast %to_half %b
        %x = OpExtInst %float %std vload_half %one %from | %y = OpFAdd %float %x %x | %none = OpExtInst %void %std vstore_half_r %y %one %to RTZ")
    .with("%half = OpTypeFloat 16 | %to_half = OpTypePointer CrossWorkgroup %half")
    .input(&[0x3c00_0000]).run().gives(&0x4000_0000.to_string());
}

#[test]
fn a_second_result_goes_through_its_pointer() {
    kernel(1, "%x = OpConvertUToF %float %c12 | %fraction = OpExtInst %float %std frexp %x %b")
        .run()
        .gives("4");
}

#[test]
fn a_struct_is_padded_unless_it_is_packed() {
    for (decoration, expected) in [("", "0 256"), ("OpDecorate %pair CPacked", "65536 0")] {
        kernel(1, "%p = OpBitcast %to_pair %b | %q = OpInBoundsAccessChain %in_buffer %p %c1 | OpStore %q %c256")
            .with(decoration).with("%pair = OpTypeStruct %uchar %uint | %to_pair = OpTypePointer CrossWorkgroup %pair")
            .run().gives(expected);
    }
}

#[test]
fn a_constant_table_can_be_read_and_copied() {
    kernel(1, "OpCopyMemorySized %b %table %c8")
        .with("%list = OpTypeArray %uint %c3 | %values = OpConstantComposite %list %c7 %c8 %c9
            %to_list = OpTypePointer UniformConstant %list | %table = OpVariable %to_list UniformConstant %values")
        .run().gives("7 8 0");
}

#[test]
fn arguments_may_overlap_unless_one_is_restricted() {
    let mut test = kernel(1, "PUT %a %c0 %c4 | %x = GET %b %c0 | PUT %b %c1 %x");
    test.run.bindings.arguments[0] = Argument::Buffer(1);
    test.run().gives("4 4");
    test.with("OpDecorate %a Restrict").undefined("alias");
}

#[test]
fn wrong_arguments_are_a_bad_launch() {
    for arguments in [
        vec![Argument::Buffer(0)],
        vec![Argument::Buffer(0), Argument::Local(4)],
        vec![Argument::Buffer(0), Argument::Buffer(2)],
    ] {
        let mut test = kernel(1, "");
        test.run.bindings.arguments = arguments;
        assert!(matches!(test.stop(), Stop::BadRun(_)));
    }
}

#[test]
fn three_halves_may_clobber_a_fourth_only_if_they_are_aligned() {
    for (op, clobbers) in [("vstorea_halfn", true), ("vstore_halfn", false)] {
        let body = format!(
            "%x = OpConvertUToF %float %c1 | %v = OpCompositeConstruct %float3 %x %x %x
            %to = OpBitcast %to_half %b | %none = OpExtInst %void %std {op} %v %gx %to"
        );
        let types = "%float3 = OpTypeVector %float 3 | %half = OpTypeFloat 16
            %to_half = OpTypePointer CrossWorkgroup %half";
        let memory = kernel(1, &body).with(types).run().memory;
        let [third, fourth] =
            [4, 6].map(|offset| memory.load(1, offset, assay_ir::ScalarType::unsigned(16)));
        assert_eq!((third.bits(), fourth.is_poison()), (0x3c00, clobbers));
    }
}

#[test]
fn a_pointer_that_is_poison_may_be_chosen_but_not_followed() {
    let test = |pointers: &str| {
        kernel(1, &format!("%p = OpSelect %in_buffer %true {pointers} | OpStore %p %c1"))
            .with("%nowhere = OpUndef %in_buffer")
    };
    test("%b %nowhere").run().gives("1");
    test("%nowhere %b").undefined("poison");
}

#[test]
fn an_address_keeps_its_object_in_memory_and_a_constant_has_none() {
    let loading = |stored: &str| {
        kernel(
            1,
            &format!(
                "%cell = OpVariable %to_long Function | %slot = OpPtrAccessChain %to_long %cell %i
            %n = OpConvertPtrToU %ulong %a | OpStore %slot {stored} | %m = OpLoad %ulong %slot
            %p = OpConvertUToPtr %in_buffer %m | %x = OpLoad %uint %p | PUT %b %c0 %x"
            ),
        )
        .with(&format!(
            "%to_long = OpTypePointer Function %ulong | %own_number = OpConstant %ulong {}",
            assay_ir::Resources::address_of(0)
        ))
        .input(&[5])
    };
    loading("%n").run().gives("5");
    assert_eq!(loading("%own_number").doubt(), assay_reference::DoubtKind::Index);
}
