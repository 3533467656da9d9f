//! Cooperative matrices. A type's operands are its component, scope, rows, columns and use.

use crate::support::{Verdict::*, *};
use assay_ir::spirv::Capability;

const MISMATCH: Verdict = Invalid("do not go together");

fn matrices(types: &[(&str, &str)], body: &str) -> Template {
    let declare = |(name, ty): &(&str, &str)| {
        format!("%{name} = OpTypeCooperativeMatrixKHR {ty} | %a_{name} = OpUndef %{name} |")
    };
    shader(&types.iter().map(declare).collect::<String>(), body).under_the_vulkan_memory_model()
}

#[test]
fn a_matrix_needs_the_vulkan_memory_model_and_a_capability_for_a_narrow_float() {
    let matrix = || matrices(&[("M", "%? %c3 %c8 %c8 %c0")], "");
    matrix().holds(&[("f16", Valid), ("bf16", Valid), ("e5m2", Valid)]);
    matrix()
        .without(Capability::VulkanMemoryModel)
        .without(Capability::VulkanMemoryModelDeviceScope)
        .holds(&[("f16", Invalid("Vulkan memory model"))]);
    matrix()
        .without(Capability::BFloat16CooperativeMatrixKHR)
        .holds(&[("e5m2", Valid), ("bf16", Invalid("BFloat16CooperativeMatrixKHR"))]);
    matrix()
        .without(Capability::Float8CooperativeMatrixEXT)
        .holds(&[("bf16", Valid), ("e5m2", Invalid("Float8CooperativeMatrixEXT"))]);
}

#[test]
fn a_conversion_keeps_the_scope_the_shape_and_the_use() {
    matrices(&[("M", "%f32 %c3 %c8 %c8 %c0"), ("N", "%f16 ?")], "%x = OpFConvert %N %a_M").holds(
        &[
            ("%c3 %c8 %c8 %c0", Valid),
            ("%c2 %c8 %c8 %c0", MISMATCH),
            ("%c3 %c16 %c8 %c0", MISMATCH),
            ("%c3 %c8 %c16 %c0", MISMATCH),
            ("%c3 %c8 %c8 %c1", MISMATCH),
        ],
    );
}

#[test]
fn a_bitcast_is_between_integers_of_one_width() {
    let types = "%i32 = OpTypeInt 32 1 | %M = OpTypeCooperativeMatrixKHR %u32 %c3 %c8 %c8 %c0
        %N = OpTypeCooperativeMatrixKHR %? %c3 %c8 %c8 %c0 | %m = OpUndef %M";
    shader(types, "%x = OpBitcast %N %m").under_the_vulkan_memory_model().holds(&[
        ("i32", Valid),
        ("u16", Refused("do not go together")),
        ("f32", Forbidden("integers")),
    ]);
}

/// The device has 8x8x8 from f16 to f16 or f32, and from bytes of one signedness to such words.
#[test]
fn a_multiply_add_must_have_a_shape_types_and_saturation_that_the_device_reports() {
    let product = |factor: &str, sum: &str, [m, n, k]: [u32; 3]| {
        let types = [
            ("A", &format!("%{factor} %c3 %c{m} %c{k} %c0")[..]),
            ("B", &format!("%{factor} %c3 %c{k} %c{n} %c1")),
            ("C", &format!("%{sum} %c3 %c{m} %c{n} %c2")),
        ];
        matrices(&types, "%x = OpCooperativeMatrixMulAddKHR %C %a_A %a_B %a_C ?")
    };
    product("f16", "f32", [8, 8, 8]).is(Valid);
    product("f16", "f32", [16, 8, 8]).is(Lacked("16x8x8"));
    product("f16", "f32", [8, 16, 8]).is(Lacked("8x16x8"));
    product("f16", "f32", [8, 8, 16]).is(Lacked("8x8x16"));
    product("f32", "f16", [8, 8, 8]).is(Lacked("multiply-add"));
    let signed = ["A", "B", "C", "Result"].map(|name| format!("Matrix{name}SignedComponentsKHR"));
    product("u8", "u32", [8, 8, 8]).holds(&[
        ("", Valid),
        (&signed.join("+"), Valid),
        (&signed[0], Lacked("multiply-add")),
        ("SaturatingAccumulationKHR", Lacked("multiply-add")),
    ]);
}
