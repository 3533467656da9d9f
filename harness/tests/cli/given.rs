//! What `run` makes of folders, links, changed files and large buffers, and what it counts as checked.

use crate::{
    inputs::{Bench, DIVIDE, example_case, words},
    support::{PROGRAM, finish},
    validity::tool_writing,
};
use std::{fs, os::unix::fs::symlink, process::Command};

/// A kernel that stores `stored` in its second argument, where `%x` is from its first.
fn copier(stored: &str) -> String {
    format!(
        "OpCapability Addresses OpCapability Kernel OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %k \"divide\" %void = OpTypeVoid %u32 = OpTypeInt 32 0 %three = OpConstant %u32 3
        %pointer = OpTypePointer CrossWorkgroup %u32 %fn = OpTypeFunction %void %pointer %pointer
        %k = OpFunction %void None %fn %from = OpFunctionParameter %pointer %to = OpFunctionParameter %pointer
        %entry = OpLabel %x = OpLoad %u32 %from %tripled = OpIMul %u32 %x %three OpStore %to {stored}
        OpReturn OpFunctionEnd"
    )
}

#[test]
fn a_bare_module_that_only_copies_catches_a_tool_that_triples() {
    let bench = Bench::new().with("copy.spvasm", copier("%x"));
    bench.run(&["copy.spvasm"]).exits(0);
    assert_eq!(bench.count("outputs", "exact"), 1);
    bench.run_on(&tool_writing(&bench, &copier("%tripled")), &["copy.spvasm"]).exits(1);
    assert_eq!(bench.count("verdicts", "mismatch"), 1);
}
