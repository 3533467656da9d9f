//! Buffers, descriptors and pointers in shaders.

use crate::support::*;
use assay_ir::{Descriptor, DescriptorKind};
use assay_reference::{Atomics, DoubtKind, Robustness, Stop};

#[test]
fn an_access_chain_out_of_bounds_is_undefined_even_with_no_load() {
    for array in ["%a", "%shared"] {
        shader(1, &format!("%p = AT {array} %c63")).run();
        shader(1, &format!("%p = AT {array} %c64")).undefined("index");
        shader(1, &format!("%p = AT {array} %c4294967295")).undefined("index");
    }
}

#[test]
fn robust_buffers_make_a_stray_load_unchecked_and_a_stray_store_a_doubt() {
    let robust = |body| {
        let mut test = shader(1, body);
        test.robust = Robustness::First;
        test
    };
    robust("%x = GET %a %c64 | PUT %b %c0 %x").run().gives("any");
    assert_eq!(robust("PUT %a %c64 %c1").doubt(), DoubtKind::RobustStore);
    robust("PUT %shared %c64 %c1").undefined("index");
}

#[test]
fn a_robust_load_beside_a_later_stray_one_is_unchecked_however_atomics_are_run() {
    let mut test = shader(1, "%x = GET %a %c63 | PUT %b %c0 %x | %stray = GET %a %c64");
    test.robust = Robustness::First;
    for atomics in [Atomics::Open, Atomics::Scheduled, Atomics::Sampled] {
        test.try_with(atomics).unwrap().gives("any");
    }
}

#[test]
fn a_descriptor_has_an_offset_a_dynamic_offset_and_a_range() {
    let mut test = shader(
        1,
        "%x = GET %a %c0 | PUT %b %c0 %x | %n = OpArrayLength %uint %a 0 | PUT %b %c1 %n",
    )
    .input(&[0, 1, 2, 3]);
    test.run.bindings.descriptors[0] = Descriptor {
        offset: 4,
        dynamic_offset: Some(8),
        range: Some(22),
        ..Descriptor::storage(0, 0)
    };
    test.run().gives("3 5");
    test.run.bindings.descriptors[0].range = Some(256);
    assert!(matches!(test.stop(), Stop::BadRun(_)));
}

#[test]
fn a_missing_binding_is_a_bad_launch_only_if_it_is_used() {
    for (body, is_used) in [("PUT %b %c0 %c1", true), ("PUT %a %c0 %c1", false)] {
        let mut test = shader(1, body);
        test.run.bindings.descriptors.pop();
        let outcome = test.try_with(assay_reference::Atomics::Open);
        assert_eq!(matches!(outcome, Err(Stop::BadRun(why)) if why.contains("binding 1")), is_used);
    }
}

#[test]
fn an_array_of_descriptors_is_indexed_by_element() {
    let test = |invocations| {
        let mut test = shader(invocations, "%p = OpAccessChain %in_buffer %many %i %c0 %c1 | %x = OpLoad %uint %p | PUT %b %i %x")
            .with("OpDecorate %many DescriptorSet 0 | OpDecorate %many Binding 2 | %blocks = OpTypeArray %block %c2
                %to_blocks = OpTypePointer StorageBuffer %blocks | %many = OpVariable %to_blocks StorageBuffer")
            .input(&[0, 5]);
        test.buffers.push(bytes(&[0, 6]));
        test.run.bindings.descriptors.extend([
            Descriptor::storage(2, 2),
            Descriptor { element: 1, ..Descriptor::storage(2, 0) },
        ]);
        test
    };
    test(2).run().gives("6 5");
    test(3).undefined("out of bounds");
}

#[test]
fn a_matrix_follows_its_stride_and_order_in_uniform_and_pushed_blocks() {
    let floats: Vec<u32> = (1..=8).map(|number| (number as f32).to_bits()).collect();
    for (class, order, expected) in [
        ("Uniform", "ColMajor", "5 5"),
        ("Uniform", "RowMajor", "2 2"),
        ("PushConstant", "RowMajor", "2 2"),
    ] {
        let binding = if class == "Uniform" {
            "OpDecorate %u DescriptorSet 0 | OpDecorate %u Binding 2"
        } else {
            ""
        };
        let mut test = shader(1, "%p = OpAccessChain %to_matrix %u %c0 | %m = OpLoad %matrix %p | %x = OpCompositeExtract %float %m 1 0
            %q = OpAccessChain %to_float %u %c0 %c1 %c0 | %y = OpLoad %float %q
            %xi = OpConvertFToU %uint %x | %yi = OpConvertFToU %uint %y | PUT %b %c0 %xi | PUT %b %c1 %yi")
            .with(&format!("{binding} | OpDecorate %holder Block | OpMemberDecorate %holder 0 Offset 0 | OpMemberDecorate %holder 0 {order}
                OpMemberDecorate %holder 0 MatrixStride 16 | %column = OpTypeVector %float 2 | %matrix = OpTypeMatrix %column 2
                %holder = OpTypeStruct %matrix | %to_holder = OpTypePointer {class} %holder | %to_matrix = OpTypePointer {class} %matrix
                %to_float = OpTypePointer {class} %float | %u = OpVariable %to_holder {class}"))
            .input(&floats);
        test.run
            .bindings
            .descriptors
            .push(Descriptor { kind: DescriptorKind::Uniform, ..Descriptor::storage(2, 0) });
        test.run.bindings.push_constants = Some(0);
        test.run().gives(expected);
    }
}

#[test]
fn variable_pointers_are_selected_stepped_and_compared() {
    shader(2, "%p = AT %a %c0 | %q = AT %a %c2 | %first = OpIEqual %bool %i %c0 | %r = OpSelect %in_buffer %first %p %q
        %s = OpPtrAccessChain %in_buffer %r %c1 | %x = OpLoad %uint %s | %d = OpPtrDiff %uint %s %p
        %same = OpPtrEqual %bool %r %p | %e = OpSelect %uint %same %c100 %c0
        %y = OpIAdd %uint %x %d | %z = OpIAdd %uint %y %e | PUT %b %i %z")
    .with("OpDecorate %in_buffer ArrayStride 4").input(&[0, 10, 20, 30]).run().gives("111 33");
}

#[test]
fn overlapping_declarations_must_both_be_aliased() {
    let mut test = shader(1, "PUT %a %c0 %c4 | %x = GET %b %c0 | PUT %b %c1 %x");
    test.run.bindings.descriptors[0].buffer = 1;
    test.clone().with("OpDecorate %a Aliased").undefined("alias");
    test.with("OpDecorate %a Aliased | OpDecorate %b Aliased").run().gives("4 4");
}

#[test]
fn outputs_name_their_writer() {
    let outcome = shader(2, "PUT %b %g %i").groups(2).run();
    let outputs = outcome
        .memory
        .outputs()
        .map(|output| (output.buffer, output.offset, output.invocation[0], output.value.bits()));
    assert_eq!(
        outputs.collect::<Vec<_>>(),
        [(1, 0, 0, 0), (1, 4, 1, 1), (1, 8, 2, 0), (1, 12, 3, 1)]
    );
}
