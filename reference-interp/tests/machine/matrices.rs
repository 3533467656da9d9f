//! Cooperative matrices of 2 by 3 and 3 by 2, over subgroups of four. Layout 0 is by rows.

use crate::support::*;
use assay_reference::DoubtKind;

pub const MATRIX_TYPES: &str = "%A = OpTypeCooperativeMatrixKHR %uint %c3 %c2 %c3 %c0 | %B = OpTypeCooperativeMatrixKHR %uint %c3 %c3 %c2 %c1
            %C = OpTypeCooperativeMatrixKHR %uint %c3 %c2 %c2 %c2 | %Bytes = OpTypeCooperativeMatrixKHR %uchar %c3 %c2 %c3 %c0";

fn matrices(body: &str) -> Test {
    shader(4, &format!("%from = AT %a %c0 | %to = AT %b %c0 | %m = OpCooperativeMatrixLoadKHR %A %from %c0 %c3 | {body}"))
        .with(MATRIX_TYPES)
        .model("Logical Vulkan")
        .input(&[1, 2, 3, 4, 5, 255])
}

#[test]
fn a_store_follows_its_layout_and_stride() {
    matrices("OpCooperativeMatrixStoreKHR %to %m %c0 %c4").run().gives("1 2 3 0 4 5 255 0");
    matrices("OpCooperativeMatrixStoreKHR %to %m %c1 %c2").run().gives("1 4 2 5 3 255");
    matrices("OpCooperativeMatrixStoreKHR %to %m %c0 %c62").undefined("outside");
}

#[test]
fn a_multiply_add_sums_rows_times_columns() {
    matrices(
        "%t = OpCooperativeMatrixLoadKHR %B %from %c1 %c3 | %c = OpCompositeConstruct %C %c1000
        %r = OpCooperativeMatrixMulAddKHR %C %m %t %c | OpCooperativeMatrixStoreKHR %to %r %c0 %c2",
    )
    .run()
    .gives("1014 1779 1779 66066");
}

#[test]
fn the_opcode_gives_a_conversion_its_signedness() {
    for (op, last) in [("OpSConvert", u32::MAX), ("OpUConvert", 255)] {
        matrices(&format!("%narrow = OpUConvert %Bytes %m | %wide = {op} %A %narrow | OpCooperativeMatrixStoreKHR %to %wide %c0 %c3"))
            .run().gives(&format!("1 2 3 4 5 {last}"));
    }
}

#[test]
fn all_lanes_must_be_active_with_uniform_operands() {
    matrices(&when(
        "some",
        "OpULessThan %bool %i %c3",
        "OpCooperativeMatrixStoreKHR %to %m %c0 %c3",
    ))
    .undefined("only 3 of the 4");
    matrices("%own_word = AT %b %i | OpCooperativeMatrixStoreKHR %own_word %m %c0 %c3")
        .undefined("not the same");
    matrices("").local([3, 1, 1]).undefined("all 4 lanes");
}

#[test]
fn which_lane_holds_an_element_is_left_open() {
    assert_eq!(matrices("%x = OpCompositeExtract %uint %m 0").doubt(), DoubtKind::MatrixElement);
    matrices("%n = OpCooperativeMatrixLengthKHR %uint %A | PUT %b %i %n").run().gives("any");
}

#[test]
fn a_matrix_that_is_passed_by_value_is_a_copy() {
    matrices("%v = OpVariable %to_A Function | OpStore %v %m | %held = OpLoad %A %v
        %r = OpFunctionCall %A %clear %held %v | OpCooperativeMatrixStoreKHR %to %r %c0 %c3")
    .with("%to_A = OpTypePointer Function %A | %zeros = OpConstantComposite %A %c0 | %clears = OpTypeFunction %A %A %to_A
        %clear = OpFunction %A None %clears | %value = OpFunctionParameter %A | %place = OpFunctionParameter %to_A
        %start = OpLabel | OpStore %place %zeros | OpReturnValue %value | OpFunctionEnd")
    .run().gives("1 2 3 4 5 255");
}

#[test]
fn a_stride_counts_the_elements_of_the_pointer_not_of_the_matrix() {
    matrices(
        "%bytes = OpCooperativeMatrixLoadKHR %Bytes %from %c0 %c2 | %wide = OpUConvert %A %bytes
        OpCooperativeMatrixStoreKHR %to %wide %c0 %c3",
    )
    .input(&[0x0403_0201, 9, 0x0807_0605])
    .run()
    .gives("1 2 3 5 6 7");
}

#[test]
fn a_bitcast_keeps_the_bits_of_each_element() {
    matrices("%negated = OpSNegate %A %m | %signed = OpBitcast %Signed %negated | OpCooperativeMatrixStoreKHR %to %signed %c0 %c3")
        .with("%int = OpTypeInt 32 1 | %Signed = OpTypeCooperativeMatrixKHR %int %c3 %c2 %c3 %c0")
        .run().gives("4294967295 4294967294 4294967293 4294967292 4294967291 4294967041");
}

#[test]
fn a_conversion_to_floats_gives_each_element_its_own_neighbours() {
    let outcome =
        matrices("%f = OpConvertUToF %Floats %m | OpCooperativeMatrixStoreKHR %to %f %c0 %c3")
            .with("%Floats = OpTypeCooperativeMatrixKHR %float %c3 %c2 %c3 %c0")
            .input(&[1, (1 << 24) + 1])
            .run();
    outcome.gives(&1f32.to_bits().to_string());
    let admits =
        |steps: u64| outcome.word(1, 1).admits(assay_ir::ScalarType::F32, 0x4b7f_ffff + steps);
    assert_eq!([0, 1, 2, 3].map(admits), [false, true, true, false]);
}

#[test]
fn one_sum_of_products_that_overflows_poisons_a_whole_saturating_multiply_add() {
    let test = |last| {
        matrices(
            "%t = OpCooperativeMatrixLoadKHR %B %from %c1 %c3 | %c = OpCompositeConstruct %C %c1000000
            %r = OpCooperativeMatrixMulAddKHR %C %m %t %c SaturatingAccumulationKHR | OpCooperativeMatrixStoreKHR %to %r %c0 %c2",
        )
        .input(&[1, 0, 0, 0, 0, last])
    };
    test(65535).run().gives("1000001 1000000 1000000 4294967295");
    test(65536).run().gives("poison poison poison poison");
}
