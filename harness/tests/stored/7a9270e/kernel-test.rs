// convert-sat-nan-not-zero, exported by spirv-assay.
// A saturating conversion of NaN is 0.

use spirv_assay::{case::Case, judge, target, verdict::Verdict};

/// The translator under test, from SPIR-V to SPIR-V. naga takes no kernels, so this runs spirv-opt.
fn translate(words: &[u32]) -> Result<Vec<u32>, Box<dyn std::error::Error>> {
    use std::{io::Write, process};
    let mut tool = process::Command::new("spirv-opt")
        .args(["-O", "-", "-o", "-"])
        .stdin(process::Stdio::piped())
        .stdout(process::Stdio::piped())
        .spawn()?;
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    tool.stdin.take().ok_or("no pipe")?.write_all(&bytes)?;
    let output = tool.wait_with_output()?;
    if !output.status.success() {
        return Err(output.status.to_string().into());
    }
    Ok(output.stdout.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
}

#[test]
fn translation_keeps_meaning() {
    let case = Case::parse(CASE).unwrap();
    let mut translator = target::function("translate", translate);
    let judgement = judge::judge(&case, &mut *translator, &Default::default()).unwrap();
    assert_eq!(judgement.verdict, Verdict::Pass, "{}", judgement.reason.unwrap_or_default());
}

const CASE: &str = r#"format = 1
name = "convert-sat-nan-not-zero"
about = "A saturating conversion of NaN is 0."
environment = "opencl"

[[module]]
name = "main"
assembly = """
; SPIR-V
; Version: 1.2
              OpCapability Kernel
              OpCapability Addresses
              OpCapability Int64
              OpMemoryModel Physical64 OpenCL
              OpEntryPoint Kernel %main "main"
              OpExecutionMode %main LocalSize 1 1 1
              OpDecorate %2 SaturatedConversion
      %void = OpTypeVoid
       %f32 = OpTypeFloat 32
%ptr_CrossWorkgroup_f32 = OpTypePointer CrossWorkgroup %f32
       %u32 = OpTypeInt 32 0
%ptr_CrossWorkgroup_u32 = OpTypePointer CrossWorkgroup %u32
   %fn_void = OpTypeFunction %void %ptr_CrossWorkgroup_f32 %ptr_CrossWorkgroup_u32
      %main = OpFunction %void None %fn_void
         %9 = OpFunctionParameter %ptr_CrossWorkgroup_f32
        %10 = OpFunctionParameter %ptr_CrossWorkgroup_u32
        %11 = OpLabel
        %12 = OpLoad %f32 %9
         %2 = OpConvertFToS %u32 %12
              OpStore %10 %2
              OpReturn
              OpFunctionEnd
"""

[[buffer]]
name = "in"
type = "f32"
values = "0x7fc00000"

[[buffer]]
name = "out"
type = "u32"
values = "0x00000007"

[[step]]

[step.dispatch]
module = "main"
entry = "main"
groups = [1, 1, 1]
buffers = ["in", "out"]

[[step]]

[step.expect]
buffer = "out"
type = "u32"
values = "0x00000000"
"#;
