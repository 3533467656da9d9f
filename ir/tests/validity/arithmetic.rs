//! Integers, conversions and specialization constants.

use crate::support::{Verdict::*, *};
use assay_ir::{Feature::*, spirv::Capability};

const MISMATCH: Verdict = Invalid("do not go together");

#[test]
fn only_a_shader_has_signed_integer_types() {
    let declaration = "%short = OpTypeInt 16 ?";
    shader(declaration, "").holds(&[("0", Valid), ("1", Valid)]);
    kernel(declaration, "").holds(&[("0", Valid), ("1", Refused("no sign"))]);
}

#[test]
fn bit_operations_need_maintenance9_beyond_32_bits_and_a_capability_in_a_kernel() {
    for operation in [
        "OpBitCount %? %a_?",
        "OpBitReverse %? %a_?",
        "OpBitFieldInsert %? %a_? %a_? %c0 %c1",
        "OpBitFieldSExtract %? %a_? %c0 %c1",
        "OpBitFieldUExtract %? %a_? %c0 %c1",
    ] {
        let body = format!("%x = {operation}");
        let wide = Needs(Maintenance9);
        shader("", &body).holds(&[("u32", Valid), ("u16", wide), ("u64", wide)]);
        kernel("", &body).holds(&[("u32", Valid), ("u64", Valid)]);
        let bare = if operation.contains("Count") { Valid } else { Invalid("capability") };
        kernel("", &body).without(Capability::BitInstructions).holds(&[("u32", bare)]);
    }
}

/// `%x`, rounded in `mode`, is stored as a `ty` in `class`.
fn rounded(mode: &str, x: &str, ty: &str, class: &str) -> Template {
    let binding = "OpDecorate %v DescriptorSet 0 | OpDecorate %v Binding 0
        OpDecorate %holder Block | OpMemberDecorate %holder 0 Offset 0";
    let declarations = format!(
        "OpDecorate %x FPRoundingMode {mode} | {} | %holder = OpTypeStruct %{ty}
        %to_holder = OpTypePointer {class} %holder | %to_part = OpTypePointer {class} %{ty}
        %v = OpVariable %to_holder {class}",
        if class == "StorageBuffer" { binding } else { "" }
    );
    shader(&declarations, &format!("%x = {x} | %p = OpAccessChain %to_part %v %c0 | OpStore %p %x"))
}

#[test]
fn a_shader_states_two_rounding_modes_and_only_for_halves_on_their_way_to_a_buffer() {
    let (narrow, buffer) = ("OpFConvert %f16 %a_f32", "StorageBuffer");
    let directed = Invalid("RTE or RTZ");
    let modes = [("RTE", Valid), ("RTZ", Valid), ("RTP", directed), ("RTN", directed)];
    rounded("?", narrow, "f16", buffer).holds(&modes);
    rounded("RTZ", "OpConvertUToF %f16 %c1", "f16", buffer).is(Invalid("FPRoundingMode"));
    rounded("RTZ", "OpFConvert %f32 %a_f64", "f32", buffer).is(Invalid("16-bit"));
    rounded("RTZ", narrow, "f16", "Private").is(Invalid("stored"));
    rounded("RTZ", &format!("{narrow} | %y = OpFNegate %f16 %x"), "f16", buffer)
        .is(Invalid("stored"));
}

#[test]
fn a_kernel_states_any_rounding_mode_but_only_on_conversions_of_floats() {
    for mode in ["RTE", "RTZ", "RTP", "RTN"] {
        kernel(&format!("OpDecorate %x FPRoundingMode {mode}"), "%x = ?").holds(&[
            ("OpConvertFToU %u32 %a_f32", Valid),
            ("OpConvertFToS %u32 %a_f32", Valid),
            ("OpConvertUToF %f32 %c1", Valid),
            ("OpConvertSToF %f32 %c1", Valid),
            ("OpFConvert %f32 %a_f64", Valid),
        ]);
    }
    kernel("OpDecorate %x FPRoundingMode RTZ", "%x = ?").holds(&[
        ("OpUConvert %u8 %c1", Invalid("FPRoundingMode")),
        ("OpBitcast %f32 %c1", Invalid("FPRoundingMode")),
        ("OpFAdd %f32 %a_f32 %a_f32", Invalid("FPRoundingMode")),
    ]);
}

#[test]
fn only_a_kernel_saturates_and_only_conversions_to_integers() {
    let saturated = "OpDecorate %x SaturatedConversion";
    shader(saturated, "%x = OpConvertFToS %u32 %a_f32").is(Invalid("Kernel capability"));
    kernel(saturated, "%x = ?").holds(&[
        ("OpConvertFToS %u32 %a_f32", Valid),
        ("OpConvertFToU %u32 %a_f32", Valid),
        ("OpSConvert %u8 %c1", Valid),
        ("OpUConvert %u8 %c1", Valid),
        ("OpConvertSToF %f32 %c1", Forbidden("SaturatedConversion")),
        ("OpSatConvertSToU %u8 %c1", Forbidden("SaturatedConversion")),
    ]);
    for op in ["OpSatConvertSToU", "OpSatConvertUToS"] {
        let body = format!("%x = {op} %? %c1");
        kernel("", &body).holds(&[("u8", Valid), ("u32", Valid)]);
        shader("", &body).holds(&[("u8", Unsupported)]);
    }
}

#[test]
fn only_a_shader_quantizes_and_packs() {
    let quantize = "%x = OpQuantizeToF16 %f32 %a_f32";
    shader("", quantize).is(Valid);
    kernel("", quantize).is(Unsupported);
    let import = "%std = OpExtInstImport \"GLSL.std.450\"";
    for operation in ["%u32 %std PackHalf2x16 %a_f32x2", "%f32x2 %std UnpackUnorm2x16 %c1"] {
        let body = format!("%x = OpExtInst {operation}");
        shader(import, &body).is(Valid);
        kernel(import, &body).is(Refused("instruction set"));
    }
}

#[test]
fn a_conversion_must_change_the_width_or_the_encoding() {
    for module in [shader, kernel] {
        module("", "%x = OpSConvert %? %c1").holds(&[("u16", Valid), ("u32", MISMATCH)]);
        module("", "%x = OpUConvert %? %c1").holds(&[("u16", Valid), ("u32", MISMATCH)]);
        module("", "%x = OpFConvert %? %a_f16").holds(&[("f32", Valid), ("f16", MISMATCH)]);
    }
    shader("", "%x = OpFConvert %? %a_bf16").holds(&[("f16", Valid), ("bf16", MISMATCH)]);
}

#[test]
fn a_shader_specializes_no_float_arithmetic_no_cast_to_or_from_a_float_and_no_bitcast() {
    let (constant, refused) = ("%x = OpSpecConstantOp ?", Invalid("cannot use it"));
    for operation in [
        "%f32 FAdd %a_f32 %a_f32",
        "%f32 FNegate %a_f32",
        "%f32 ConvertUToF %c1",
        "%u32 ConvertFToS %a_f32",
        "%f32 Bitcast %c1",
    ] {
        kernel(constant, "").holds(&[(operation, Valid)]);
        shader(constant, "").holds(&[(operation, refused)]);
    }
    shader(constant, "").holds(&[
        ("%u32 IMul %c1 %c2", Valid),
        ("%u32 ShiftLeftLogical %c1 %a_u8", Valid),
        ("%bool SLessThan %c1 %c2", Valid),
        ("%bool LogicalNot %a_bool", Valid),
        ("%f32 CompositeExtract %a_f32x2 1", Valid),
        ("%f32 QuantizeToF16 %a_f32", Valid),
        ("%bf16 FConvert %a_f32", Valid),
        ("%e4m3 Select %a_bool %a_e4m3 %a_e4m3", Valid),
        ("%u16 Bitcast %a_bf16", refused),
    ]);
}

#[test]
fn a_shader_specializes_an_unsigned_conversion_only_from_version_1_4() {
    let constant = "%x = OpSpecConstantOp %u16 ? %c1";
    shader(constant, "").version(3).holds(&[("SConvert", Valid), ("UConvert", Invalid("1.4"))]);
    shader(constant, "").version(4).holds(&[("UConvert", Valid)]);
    kernel(constant, "").version(3).holds(&[("UConvert", Valid)]);
}

#[test]
fn a_narrow_literal_is_sign_extended_only_if_its_type_is_signed() {
    let refused = Invalid("literal");
    shader("%i16 = OpTypeInt 16 1 | %x = OpSpecConstant ?", "").holds(&[
        ("%i16 !0xffff8000", Valid),
        ("%i16 !0x8000", refused),
        ("%u16 !0x8000", Valid),
        ("%u16 !0xffff8000", refused),
        ("%f16 !0x8000", Valid),
        ("%f16 !0xffff8000", refused),
    ]);
}
