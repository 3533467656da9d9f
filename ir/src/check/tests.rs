//! Modules that must be refused, beside their neighbours that must be taken.

use crate::{Environment, Error, Feature, Features, Place, Version, read, text, write};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

const SHADER: &str = r#"OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main"
OpExecutionMode %main LocalSize 1 1 1
OpDecorate %block Block
OpMemberDecorate %block 0 Offset 0
OpMemberDecorate %block 1 Offset 4
OpDecorate %array ArrayStride 4
OpDecorate %buffer DescriptorSet 0
OpDecorate %buffer Binding 0
%void = OpTypeVoid
%bool = OpTypeBool
%u32 = OpTypeInt 32 0
%f32 = OpTypeFloat 32
%v2 = OpTypeVector %u32 2
%array = OpTypeRuntimeArray %u32
%block = OpTypeStruct %u32 %array
%to_block = OpTypePointer StorageBuffer %block
%to_u32 = OpTypePointer StorageBuffer %u32
%plain = OpTypeFunction %void
%unary = OpTypeFunction %u32 %u32
%0 = OpConstant %u32 0
%1 = OpConstant %u32 1
%half = OpConstant %f32 0.5
%pair = OpConstantComposite %v2 %0 %1
%buffer = OpVariable %to_block StorageBuffer
%twice = OpFunction %u32 None %unary
%x = OpFunctionParameter %u32
%body = OpLabel
%sum = OpIAdd %u32 %x %x
OpReturnValue %sum
OpFunctionEnd
%main = OpFunction %void None %plain
%entry = OpLabel
%count_at = OpAccessChain %to_u32 %buffer %0
%count = OpLoad %u32 %count_at
OpBranch %header
%header = OpLabel
%i = OpPhi %u32 %0 %entry %next %latch
%more = OpULessThan %bool %i %count
OpLoopMerge %done %latch None
OpBranchConditional %more %choose %done
%choose = OpLabel
%low = OpCompositeExtract %u32 %pair 1
%first = OpIEqual %bool %i %low
OpSelectionMerge %join None
OpBranchConditional %first %then %else
%then = OpLabel
%doubled = OpFunctionCall %u32 %twice %i
OpBranch %join
%else = OpLabel
OpBranch %join ; from else
%join = OpLabel
%chosen = OpPhi %u32 %doubled %then %i %else
%place = OpAccessChain %to_u32 %buffer %1 %i
OpStore %place %chosen
OpBranch %latch
%latch = OpLabel
%next = OpIAdd %u32 %i %1
OpBranch %header ; back
%done = OpLabel
OpReturn
OpFunctionEnd
"#;

fn words() -> Vec<u32> {
    text::assemble(SHADER, Version::v1(3)).unwrap()
}

fn edited(edits: &[(&str, &str)]) -> Result<crate::Checked, Error> {
    let source = edits.iter().fold(SHADER.to_owned(), |source, (from, to)| {
        assert!(source.contains(from), "{from}");
        source.replacen(from, to, 1)
    });
    let assembly = text::assemble_with_lines(&source, Version::v1(3))?;
    read(&assembly.words).map_err(|error| assembly.locate(error))
}

#[test]
fn each_broken_rule_is_named() {
    for (from, to, cause) in [
        ("%u32 %x %x", "%u32 %x %half", "Int type"),
        ("%u32 %x %x", "%u32 %x %pair", "do not go together"),
        ("%u32 %x %x", "%u32 %x %sum", "not defined before"),
        ("OpIAdd %u32 %x %x", "OpFunctionCall %u32 %twice %x", "recursive"),
        ("OpIAdd %u32 %i %1", "OpIAdd %u32 %i %x", "another function"),
        ("OpStore %place %chosen", "OpStore %place %doubled", "does not dominate"),
        ("OpStore %place %chosen", "OpStore %place %half", "type that the pointer points to"),
        ("%doubled %then %i %else", "%doubled %then", "each predecessor"),
        ("%pair 1", "%pair 2", "out of range"),
        ("%buffer %1 %i", "%buffer %i %i", "must be a constant"),
        ("OpSelectionMerge %join None", "", "needs an OpSelectionMerge"),
        ("OpSelectionMerge %join", "OpSelectionMerge %done", "same merge block"),
        ("OpLoopMerge %done %latch None", "", "needs an OpSelectionMerge"),
        ("OpBranch %join ; from else", "OpBranch %nowhere", "none of its blocks"),
        ("OpReturnValue %sum", "OpReturn", "must return a value"),
        ("OpMemberDecorate %block 1 Offset 4", "OpMemberDecorate %block 1 Offset 0", "overlap"),
        ("OpDecorate %array ArrayStride 4", "", "no ArrayStride"),
        ("OpDecorate %buffer Binding 0", "", "Binding"),
        ("OpExecutionMode %main LocalSize 1 1 1", "", "workgroup size"),
        ("OpTypeFloat 32", "OpTypeFloat 64", "Float64 capability"),
        ("OpTypeStruct %u32 %array", "OpTypeStruct %block %array", "not defined before"),
        ("%f32 = ", "%again = OpTypeBool\n%f32 = ", "declared twice"),
        ("%0 = ", "OpCapability Int8\n%0 = ", "out of place"),
    ] {
        let error = edited(&[(from, to)]).expect_err(cause);
        assert!(error.message().contains(cause) && !error.is_unsupported(), "{to:?}: {error}");
    }
}

#[test]
fn a_selection_may_break_or_continue_but_not_jump_back() {
    let leave = |target| edited(&[("OpBranch %join ; from else", target), (" %i %else", "")]);
    assert!(leave("OpBranch %done").is_ok());
    assert!(leave("OpBranch %latch").is_ok());
    assert!(leave("OpBranch %choose").unwrap_err().message().contains("no loop header"));
}

#[test]
fn types_that_are_declared_alike_are_still_two() {
    let twins = (
        "%half = ",
        "%a = OpTypeStruct %u32\n%b = OpTypeStruct %u32\n%some = OpUndef %a\n%half = ",
    );
    assert!(edited(&[twins, ("%sum = ", "%copy = OpCopyObject %a %some\n%sum = ")]).is_ok());
    assert!(edited(&[twins, ("%sum = ", "%copy = OpCopyObject %b %some\n%sum = ")]).is_err());
}

#[test]
fn an_error_names_its_line() {
    let line = SHADER.lines().position(|line| line.starts_with("%sum")).unwrap() as u32 + 1;
    assert_eq!(edited(&[("%x %x", "%x %half")]).unwrap_err().place(), Some(Place::Line(line)));
}

#[test]
fn what_we_do_not_model_is_unsupported_and_not_invalid() {
    for (from, to, feature) in
        [("GLCompute", "MissKHR", "MissKHR"), ("Logical", "Physical32", "32-bit addresses")]
    {
        let error = edited(&[(from, to)]).unwrap_err();
        assert!(error.is_unsupported() && error.message().contains(feature), "{error}");
    }
}

#[test]
fn an_older_version_needs_the_extension_that_a_newer_one_took_in() {
    let old = text::assemble(SHADER, Version::v1(0)).unwrap();
    assert!(read(&old).unwrap_err().wants_later_version());
    let mut module = read(&words()).unwrap().into_module();
    module.version = Version::v1(0);
    module.declare_requirements();
    assert_eq!(Vec::from_iter(&module.extensions), ["SPV_KHR_storage_buffer_storage_class"]);
    assert!(read(&write(&module)).is_ok());
}

#[test]
fn a_target_lacks_what_no_capability_stands_for() {
    let wide = [
        ("OpCapability Shader", "OpCapability Shader\nOpCapability Int64"),
        ("%0 = ", "%u64 = OpTypeInt 64 0\n%big = OpConstant %u64 7\n%0 = "),
        ("OpIAdd %u32 %x %x", "OpBitCount %u32 %big"),
    ];
    let module = edited(&wide).unwrap();
    let mut features = Features::everything(Environment::Vulkan);
    assert_eq!(features.lacks(&module), None);
    features.features.remove(&Feature::Maintenance9);
    assert_eq!(features.lacks(&module).as_deref(), Some("maintenance9"));
    assert_eq!(
        Features::minimal(Environment::Vulkan).lacks(&module).as_deref(),
        Some("SPIR-V 1.3")
    );
}

#[test]
fn a_struct_may_point_to_its_own_kind() {
    let list = [
        (
            "OpCapability Shader",
            "OpCapability Shader\nOpCapability PhysicalStorageBufferAddresses\nOpExtension \"SPV_KHR_physical_storage_buffer\"",
        ),
        ("Logical", "PhysicalStorageBuffer64"),
        ("OpDecorate %array", "OpMemberDecorate %node 0 Offset 0\nOpDecorate %array"),
        (
            "%0 = ",
            "OpTypeForwardPointer %link PhysicalStorageBuffer\n%node = OpTypeStruct %link\n%link = OpTypePointer PhysicalStorageBuffer %node\n%none = OpUndef %node\n%0 = ",
        ),
        ("%sum = ", "%tail = OpCompositeExtract %link %none 0\n%sum = "),
    ];
    let written = write(&edited(&list).unwrap());
    assert!(text::disassemble(&written).unwrap().contains("OpTypeForwardPointer"));
    assert!(read(&written).is_ok());
}

#[test]
fn text_and_binary_give_each_other_back() {
    let written = write(&read(&words()).unwrap());
    let text = text::disassemble(&written).unwrap();
    assert_eq!(text::assemble(&text, text::declared_version(&text).unwrap()).unwrap(), written);
    assert_eq!(read(&written).unwrap().functions.len(), 2);
}

#[test]
fn a_module_that_is_cut_short_or_claims_four_billion_ids_is_refused() {
    let mut words = words();
    assert!((0..words.len()).all(|length| read(&words[..length]).is_err()));
    words[3] = u32::MAX;
    assert_eq!(read(&words).unwrap_err().place(), Some(Place::Word(3)));
}

#[test]
fn nesting_is_limited_and_length_is_not() {
    let arrays: String =
        (0..300).map(|depth| format!("%a{} = OpTypeArray %a{depth} %1\n", depth + 1)).collect();
    let nested = format!("%a0 = OpTypeArray %u32 %1\n{arrays}%half = ");
    assert!(edited(&[("%half = ", &nested)]).unwrap_err().message().contains("nested"));
    let chain: String =
        (0..50_000).map(|block| format!("OpBranch %b{block}\n%b{block} = OpLabel\n")).collect();
    assert!(edited(&[("OpReturnValue", &(chain + "OpReturnValue"))]).is_ok());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_corrupted_module_is_refused_or_can_be_written_and_read_again(
        changes in vec((any::<prop::sample::Index>(), prop_oneof![0..48u32, any::<u32>()]), 1..3),
    ) {
        let mut words = words();
        changes.iter().for_each(|(place, word)| *place.get_mut(&mut words) = *word);
        if let Ok(module) = read(&words) {
            prop_assert!(text::disassemble(&words).is_ok());
            prop_assert_eq!(read(&write(&module)).err(), None);
        }
    }
}
