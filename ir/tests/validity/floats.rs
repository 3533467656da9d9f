//! Float controls, fast-math flags, bf16 and fp8.

use crate::support::{Verdict::*, *};
use assay_ir::{
    Feature::{self, *},
    FloatFormat::{self, *},
    spirv::Capability,
};

const SUM: &str = "%x = OpFAdd %f32 %a_f32 %a_f32";

/// `NotNaN`, `NotInf` and `NSZ`, which ask nothing of a device.
const DEFAULT: &str = "OpExecutionModeId %main FPFastMathDefault %f32 %c7";

#[test]
fn a_float_control_needs_the_device_to_report_it_for_that_width() {
    type Control = (&'static str, fn(FloatFormat) -> Feature);
    let controls: [Control; 5] = [
        ("RoundingModeRTE", RoundingModeRte),
        ("RoundingModeRTZ", RoundingModeRtz),
        ("DenormPreserve", DenormPreserve),
        ("DenormFlushToZero", DenormFlushToZero),
        ("SignedZeroInfNanPreserve", SignedZeroInfNanPreserve),
    ];
    for (mode, feature) in controls {
        let declaration = format!("OpExecutionMode %main {mode} ?");
        let [half, single, double] = [F16, F32, F64].map(|format| Needs(feature(format)));
        shader(&declaration, "").holds(&[("16", half), ("32", single), ("64", double)]);
        kernel(&format!("OpCapability {mode} | {declaration}"), "").holds(&[("32", Lacked(mode))]);
    }
}

#[test]
fn default_flags_exclude_the_older_ways_to_say_the_same() {
    let excluded = Invalid("FPFastMathDefault");
    for (older, alone) in [
        ("OpDecorate %x NoContraction", Valid),
        ("OpExecutionMode %main SignedZeroInfNanPreserve 32", Needs(SignedZeroInfNanPreserve(F32))),
        ("OpDecorate %x FPFastMathMode NotNaN+NotInf+NSZ+Fast", Valid),
    ] {
        shader(&format!("{older} | ?"), SUM).holds(&[("", alone), (DEFAULT, excluded)]);
    }
    let default = "OpExecutionModeId %main FPFastMathDefault %f32 %c?";
    shader(default, SUM).holds(&[("7", Valid), ("23", Invalid("Fast"))]);
    let controls = "OpCapability FloatControls2 | OpExtension \"SPV_KHR_float_controls2\"";
    kernel(&format!("{controls} | {DEFAULT} | ?"), SUM).holds(&[
        ("", Lacked("FloatControls2")),
        ("OpExecutionMode %main ContractionOff", excluded),
    ]);
}

#[test]
fn transforming_needs_both_contracting_and_reassociating() {
    let refused = Invalid("AllowTransform");
    shader("OpDecorate %x FPFastMathMode NotNaN+NotInf+NSZ+AllowTransform+?", SUM).holds(&[
        ("AllowContract+AllowReassoc", Valid),
        ("AllowContract", refused),
        ("AllowReassoc", refused),
    ]);
    for (flags, verdict) in [(0x7_0007, Valid), (0x5_0007, refused), (0x6_0007, refused)] {
        shader(&format!("OpExecutionModeId %main FPFastMathDefault %f32 %c{flags}"), SUM)
            .is(verdict);
    }
}

#[test]
fn keeping_special_values_needs_a_device_that_preserves_them_at_each_width() {
    let [half, single] = [F16, F32].map(|format| Needs(SignedZeroInfNanPreserve(format)));
    let decoration = "OpDecorate %x FPFastMathMode ?";
    shader(decoration, SUM).holds(&[
        ("NotNaN+NotInf+NSZ", Valid),
        ("NotNaN+NotInf", single),
        ("NotNaN+NSZ", single),
        ("NotInf+NSZ", single),
    ]);
    shader(decoration, "%x = OpFConvert %f16 %a_f32").holds(&[("None", half), ("None", single)]);
    shader(decoration, "%x = OpFConvert %bf16 %a_e4m3").holds(&[("None", Valid)]);
    kernel(decoration, SUM).holds(&[("None", Valid)]);
    shader("OpExecutionModeId %main FPFastMathDefault ?", "").holds(&[
        ("%f16 %c7", Valid),
        ("%f16 %c3", half),
        ("%f32 %c6", single),
    ]);
}

#[test]
fn each_environment_has_its_own_way_to_forbid_contraction() {
    let (decoration, mode) =
        ("OpDecorate %x NoContraction", "OpExecutionMode %main ContractionOff");
    shader("?", SUM).holds(&[(decoration, Valid), (mode, Invalid("Kernel capability"))]);
    kernel("?", SUM).holds(&[(mode, Valid), (decoration, Invalid("Shader capability"))]);
}

#[test]
fn bf16_and_fp8_are_moved_converted_and_chosen() {
    let body = "%v = OpVariable %to_own Function | OpStore %v %a_? | %x = OpLoad %? %v
        %wide = OpFConvert %f32 %x | %whole = OpConvertFToU %u32 %x | %y = OpConvertSToF %? %whole
        %z = OpSelect %? %a_bool %x %y | OpBranch %next
        %next = OpLabel | %same = OpPhi %? %z %entry | %both = OpCompositeConstruct %pair %same %x";
    shader("%to_own = OpTypePointer Function %? | %pair = OpTypeStruct %? %?", body).holds(&[
        ("bf16", Valid),
        ("e4m3", Valid),
        ("e5m2", Valid),
    ]);
    kernel(
        "OpCapability BFloat16TypeKHR | OpExtension \"SPV_KHR_bfloat16\"",
        "%x = OpFConvert %f32 %a_bf16",
    )
    .is(Lacked("BFloat16TypeKHR"));
}

#[test]
fn bf16_and_fp8_have_no_arithmetic_comparisons_subgroup_operations_or_atomics() {
    let refused = Invalid("bfloat16 or 8-bit");
    let shared = "%to_shared = OpTypePointer Workgroup %? | %v = OpVariable %to_shared Workgroup";
    let atomic = |kind| Needs(Atomic(kind, assay_ir::AtomicMemory::Workgroup));
    for (operation, single) in [
        ("OpFAdd %? %a_? %a_?", Valid),
        ("OpFMul %? %a_? %a_?", Valid),
        ("OpFNegate %? %a_?", Valid),
        ("OpFOrdEqual %bool %a_? %a_?", Valid),
        ("OpIsNan %bool %a_?", Valid),
        ("OpGroupNonUniformFAdd %? %c3 Reduce %a_?", Valid),
        ("OpGroupNonUniformFMin %? %c3 Reduce %a_?", Valid),
        ("OpGroupNonUniformAllEqual %bool %c3 %a_?", Valid),
        ("OpGroupNonUniformShuffle %? %c3 %a_? %c0", Valid),
        ("OpGroupNonUniformBroadcastFirst %? %c3 %a_?", Valid),
        ("OpAtomicExchange %? %v %c2 %c0 %a_?", atomic(assay_ir::AtomicKind::FloatExchange(F32))),
        ("OpAtomicFAddEXT %? %v %c2 %c0 %a_?", atomic(assay_ir::AtomicKind::FloatAdd(F32))),
    ] {
        shader(shared, &format!("%x = {operation}")).holds(&[
            ("f32", single),
            ("bf16", refused),
            ("e4m3", refused),
        ]);
    }
    shader("", "%x = OpQuantizeToF16 %? %a_?")
        .holds(&[("f32", Valid), ("bf16", Invalid("do not go together"))]);
}

#[test]
fn only_bf16_has_a_dot_product_and_it_needs_a_capability() {
    let dot = shader("", "%x = OpDot %? %a_?x2 %a_?x2");
    dot.holds(&[("bf16", Valid), ("e4m3", Invalid("8-bit"))]);
    dot.without(Capability::BFloat16DotProductKHR)
        .holds(&[("f32", Valid), ("bf16", Invalid("BFloat16DotProductKHR"))]);
}
