//! Float functions that have two results, or take a matrix.

use crate::support::*;
use assay_ir::{FloatFormat, ScalarType};

/// The bits of the two members of `op`'s result, on a Vulkan device that keeps special values.
fn split(op: &str, second: &str, x: f32) -> Outcome {
    let body = format!(
        "%bits = GET %a %c0 | %x = OpBitcast %float %bits | %both = OpExtInst %pair %std {op} %x
        %first = OpCompositeExtract %float %both 0 | %second = OpCompositeExtract {second} %both 1
        %y = OpBitcast %uint %first | %z = OpBitcast %uint %second | PUT %b %c0 %y | PUT %b %c1 %z"
    );
    shader(1, &body)
        .with("OpExecutionModeId %main FPFastMathDefault %float %c0")
        .with(&format!("%int = OpTypeInt 32 1 | %pair = OpTypeStruct %float {second}"))
        .input(&[x.to_bits()])
        .run()
}

#[test]
fn frexp_and_modf_are_exact_but_a_shader_has_no_frexp_of_infinity_or_nan() {
    split("FrexpStruct", "%int", f32::MAX).gives(&format!("{} 128", 1f32.next_down().to_bits()));
    split("FrexpStruct", "%int", f32::INFINITY).gives("poison poison");
    split("FrexpStruct", "%int", f32::NAN).gives("poison poison");
    let [fraction, whole] = [-0.75f32, -2.0].map(f32::to_bits);
    split("ModfStruct", "%float", -2.75).gives(&format!("{fraction} {whole}"));
}

/// Leaves `op`'s result and then its second one in `%b`.
fn in_a_kernel(op: &str, bits: u32, second: &str, x: u64) -> Outcome {
    let ty = if bits == 32 { "%float" } else { "%real" };
    let body = format!(
        "%from = OpBitcast %to_real %a | %to = OpBitcast %to_real %b | %x = OpLoad {ty} %from
        %next = OpPtrAccessChain %to_real %to %c1 | %other = OpBitcast {second} %next
        %y = OpExtInst {ty} %std {op} %x %other | OpStore %to %y"
    );
    kernel(1, &body)
        .with(&format!("%real = OpTypeFloat {}", if bits == 32 { 16 } else { bits }))
        .with(&format!("%to_real = OpTypePointer CrossWorkgroup {ty}"))
        .input(&[x as u32, (x >> 32) as u32])
        .run()
}

#[test]
fn a_kernel_has_an_exact_frexp_and_modf_of_infinity() {
    let infinity = f32::INFINITY.to_bits();
    in_a_kernel("frexp", 32, "%in_buffer", infinity.into()).gives(&format!("{infinity} 0"));
    in_a_kernel("modf", 32, "%to_real", infinity.into()).gives(&format!("0 {infinity}"));
}

#[test]
fn both_results_of_sincos_have_the_bound_of_a_sine() {
    // 0.6875, and the numbers just under its sine and cosine, from mpmath. In f64 the oracle has a
    // margin for its own error.
    for (format, x, under, ulps, margin) in [
        (FloatFormat::F16, 0x3980, [0x3913, 0x3a2e], 2, 1),
        (FloatFormat::F32, 0x3f30_0000, [0x3f22_759c, 0x3f45_d882], 4, 1),
        (FloatFormat::F64, 0x3fe6 << 48, [0x3fe4_4eb3_81cf_386a, 0x3fe8_bb10_5a5d_c900], 4, 6),
    ] {
        let ty = ScalarType::Float(format);
        let memory = in_a_kernel("sincos", format.bits(), "%to_real", x).memory;
        for (index, under) in under.into_iter().enumerate() {
            let result = memory.load(1, index * ty.bytes(), ty);
            let (lowest, highest) = (under + 1 - ulps, under + ulps);
            assert_eq!(
                [lowest - margin, lowest, highest, highest + margin].map(|x| result.admits(ty, x)),
                [false, true, true, false],
                "result {index} of {ty}"
            );
        }
    }
}

#[test]
fn a_matrix_product_is_checked_but_a_determinant_has_no_bound() {
    for (operation, expected) in [
        ("%w = OpMatrixTimesVector %float2 %m %u | %y = OpCompositeExtract %float %w 0", "7"),
        ("%w = OpVectorTimesMatrix %float2 %u %m | %y = OpCompositeExtract %float %w 0", "5"),
        ("%w = OpMatrixTimesMatrix %square %m %m | %y = OpCompositeExtract %float %w 1 0", "15"),
        ("%w = OpOuterProduct %square %u %v | %y = OpCompositeExtract %float %w 1 0", "4"),
    ] {
        of_a_matrix(operation).gives(&expected.parse::<f32>().unwrap().to_bits().to_string());
    }
    of_a_matrix("%y = OpExtInst %float %std Determinant %m").gives("any");
}

/// Stores the bits of `%y`. `%m` has the columns `%u` = (1, 2) and `%v` = (3, 4).
fn of_a_matrix(operation: &str) -> Outcome {
    shader(1, &format!("{operation} | %bits = OpBitcast %uint %y | PUT %b %c0 %bits"))
        .with("OpExecutionModeId %main FPFastMathDefault %float %c0
            %float2 = OpTypeVector %float 2 | %square = OpTypeMatrix %float2 2
            %f1 = OpConstant %float 1 | %f2 = OpConstant %float 2 | %f3 = OpConstant %float 3 | %f4 = OpConstant %float 4
            %u = OpConstantComposite %float2 %f1 %f2 | %v = OpConstantComposite %float2 %f3 %f4
            %m = OpConstantComposite %square %u %v")
        .run()
}
