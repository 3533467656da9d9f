// add-one, exported by spirv-assay.

use spirv_assay::{case::Case, judge, target, verdict::Verdict};

/// The translator under test, from SPIR-V to SPIR-V.
fn translate(words: &[u32]) -> Result<Vec<u32>, Box<dyn std::error::Error>> {
    use naga::{back, front, valid};
    let module = front::spv::Frontend::new(words.iter().copied(), &Default::default()).parse()?;
    let info = valid::Validator::new(valid::ValidationFlags::all(), valid::Capabilities::all())
        .validate(&module)?;
    let (module, info) =
        back::pipeline_constants::process_overrides(&module, &info, None, &Default::default())?;
    let [_, major, minor, _] = words[1].to_be_bytes();
    let options = back::spv::Options { lang_version: (major, minor), ..Default::default() };
    Ok(back::spv::write_vec(&module, &info, &options, None)?)
}

#[test]
fn translation_keeps_meaning() {
    let case = Case::parse(CASE).unwrap();
    let mut translator = target::function("translate", translate);
    let judgement = judge::judge(&case, &mut *translator, &Default::default()).unwrap();
    assert_eq!(judgement.verdict, Verdict::Pass, "{}", judgement.reason.unwrap_or_default());
}

const CASE: &str = r#"format = 1
name = "add-one"
environment = "vulkan"

[[module]]
name = "main"
assembly = """
; SPIR-V
; Version: 1.3
              OpCapability Shader
              OpMemoryModel Logical GLSL450
              OpEntryPoint GLCompute %main "main"
              OpExecutionMode %main LocalSize 1 1 1
              OpName %NAME "NAME"
              OpDecorate %struct_u32 Block
              OpMemberDecorate %struct_u32 0 Offset 0
              OpDecorate %NAME DescriptorSet 0
              OpDecorate %NAME Binding 0
      %void = OpTypeVoid
   %fn_void = OpTypeFunction %void
       %u32 = OpTypeInt 32 0
     %u32_0 = OpConstant %u32 0
     %u32_1 = OpConstant %u32 1
%struct_u32 = OpTypeStruct %u32
%ptr_StorageBuffer_struct_u32 = OpTypePointer StorageBuffer %struct_u32
%ptr_StorageBuffer_u32 = OpTypePointer StorageBuffer %u32
      %NAME = OpVariable %ptr_StorageBuffer_struct_u32 StorageBuffer
      %main = OpFunction %void None %fn_void
        %11 = OpLabel
        %12 = OpAccessChain %ptr_StorageBuffer_u32 %NAME %u32_0
        %13 = OpLoad %u32 %12
        %14 = OpIAdd %u32 %13 %u32_1
              OpStore %12 %14
              OpReturn
              OpFunctionEnd
"""

[[buffer]]
name = "data"
type = "u32"
values = "0x00000029 0x00000007"

[[step]]

[step.dispatch]
module = "main"
entry = "main"
groups = [1, 1, 1]
buffers = ["data"]
"#;
