//! `OpSpecConstantOp` means what its opcode means at run time.

use crate::support::*;
use assay_ir::{FloatFormat, ScalarType};

const OPERANDS: &str =
    "%char = OpTypeInt 8 1 | %half = OpTypeFloat 16 | %minus_two = OpSpecConstant %char -2
    %byte = OpSpecConstant %uchar 200 | %three = OpSpecConstant %uchar 3
    %seven = OpSpecConstant %ulong 7 | %huge = OpSpecConstant %ulong 4294967296
    %v = OpSpecConstantComposite %uint3 %c4 %c5 %c6";

/// Declares constants, in which `FOLD` is `OpSpecConstantOp`, and stores `%y`.
fn folded(module: fn(u32, &str) -> Test, constants: &str) -> Test {
    module(1, "PUT %b %c0 %y").with(&constants.replace("FOLD", "OpSpecConstantOp"))
}

#[test]
fn integers_fold_at_their_declared_widths() {
    let widened = "%y = FOLD %uint UConvert %x";
    let chosen = "%y = FOLD %uint Select %x %c1 %c0";
    for (operation, then, expected) in [
        ("%uchar IAdd %byte %byte", widened, "144"),
        ("%uchar SDiv %byte %minus_two", widened, "28"),
        ("%uchar UDiv %byte %three", widened, "66"),
        ("%uchar Not %byte", widened, "55"),
        ("%uchar ShiftRightArithmetic %byte %seven", widened, "255"),
        ("%uchar ShiftRightLogical %byte %c7", widened, "1"),
        ("%uchar ShiftRightLogical %byte %c8", widened, "poison"),
        ("%uchar ShiftRightLogical %byte %huge", widened, "poison"),
        ("%ulong ShiftRightLogical %huge %c32", widened, "1"),
        ("%char CompositeExtract %chars 0", widened, "254"),
        ("%bool SLessThan %byte %minus_two", chosen, "1"),
        ("%bool UGreaterThan %huge %seven", chosen, "1"),
        ("%bool LogicalNotEqual %true %true", chosen, "0"),
    ] {
        let chars = "%char2 = OpTypeVector %char 2 | %chars = OpSpecConstantComposite %char2 %minus_two %minus_two";
        folded(shader, &format!("{OPERANDS} | {chars} | %x = FOLD {operation} | {then}"))
            .run()
            .gives(expected);
    }
}

#[test]
fn composites_fold_by_component_with_their_poison() {
    for (operation, expected) in [
        ("VectorShuffle %v %v 5 4294967295 0", "6 poison 4"),
        ("CompositeInsert %c9 %v 1", "4 9 6"),
        ("IMul %v %spoiled", "16 25 poison"),
        ("Select %true %v %spoiled", "4 5 6"),
    ] {
        shader(3, "%y = OpVectorExtractDynamic %uint %w %i | PUT %b %i %y")
            .with(OPERANDS)
            .with("%spoiled = OpSpecConstantOp %uint3 CompositeInsert %undef %v 2")
            .with(&format!("%w = OpSpecConstantOp %uint3 {operation}"))
            .run()
            .gives(expected);
    }
}

#[test]
fn a_supplied_value_has_the_width_of_its_type_and_any_nonzero_boolean_is_true() {
    for (constant, value, expected) in [
        ("%s = OpSpecConstant %char 1 | %y = FOLD %uint UConvert %s", u64::MAX, "255"),
        ("%s = OpSpecConstant %char 1 | %y = FOLD %uint SConvert %s", 0xff, "4294967295"),
        ("%s = OpSpecConstantFalse %bool | %y = FOLD %uint Select %s %c1 %c0", 0x100, "1"),
        ("%s = OpSpecConstantTrue %bool | %y = FOLD %uint Select %s %c1 %c0", 0, "0"),
    ] {
        let mut test = folded(shader, &format!("OpDecorate %s SpecId 1 | {OPERANDS} | {constant}"));
        test.run.stage_mut().specializations.insert(1, value);
        test.run().gives(expected);
    }
}

/// The halves that `value` may become under these execution modes, each set for both widths.
fn narrowed(value: f32, modes: &[&str]) -> Vec<u64> {
    let mut test = shader(
        1,
        "%pair = OpCompositeConstruct %half2 %x %x | %y = OpBitcast %uint %pair | PUT %b %c0 %y",
    )
    .with(
        "%half = OpTypeFloat 16 | %half2 = OpTypeVector %half 2 | OpDecorate %s SpecId 1
            %s = OpSpecConstant %float 0 | %x = OpSpecConstantOp %half FConvert %s",
    );
    for mode in modes.iter().chain(&["SignedZeroInfNanPreserve"]) {
        test = test
            .with(&format!("OpExecutionMode %main {mode} 16 | OpExecutionMode %main {mode} 32"));
    }
    test.run.stage_mut().specializations.insert(1, value.to_bits().into());
    let half = ScalarType::Float(FloatFormat::F16);
    let result = test.run().memory.load(1, 0, half);
    (0..0x8000).filter(|&bits| result.admits(half, bits)).collect()
}

#[test]
fn a_folded_conversion_is_a_set_that_rounding_and_denormal_modes_narrow() {
    assert_eq!(narrowed(1.0007, &[]), [0x3c00, 0x3c01]);
    assert_eq!(narrowed(1.0007, &["RoundingModeRTZ"]), [0x3c00]);
    assert_eq!(narrowed(1.0007, &["RoundingModeRTE"]), [0x3c01]);
    let least = 2f32.powi(-24);
    assert_eq!(narrowed(least, &[]), [0, 1]);
    assert_eq!(narrowed(least, &["DenormPreserve"]), [1]);
    assert_eq!(narrowed(least, &["DenormFlushToZero"]), [0]);
}

#[test]
fn a_folded_conversion_and_a_run_time_one_may_disagree() {
    for (value, expected) in [("1.5", "1"), ("1.0007", "some")] {
        shader(
            1,
            "%late = OpQuantizeToF16 %float %s | %same = OpFOrdEqual %bool %early %late
            %y = OpSelect %uint %same %c1 %c0 | PUT %b %c0 %y",
        )
        .with(&format!(
            "%s = OpSpecConstant %float {value} | %early = OpSpecConstantOp %float QuantizeToF16 %s"
        ))
        .run()
        .gives(expected);
    }
}

#[test]
fn a_kernel_folds_float_arithmetic_conversions_and_bitcasts() {
    let test = |last: &str| {
        folded(kernel, &format!("%s = OpSpecConstant %uint 16777217 | %f = FOLD %float ConvertUToF %s
            %sum = FOLD %float FAdd %f %f | %square = FOLD %float FMul %f %f | %y = FOLD %uint {last}"))
    };
    test("ConvertFToU %sum").run().gives("33554432");
    test("Bitcast %sum").run().gives(&0x4c00_0000.to_string());
    assert_eq!(test("ConvertFToU %square").undefined("").site.invocation, None);
}
