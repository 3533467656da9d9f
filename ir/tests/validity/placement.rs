//! What may be decorated, declared and listed where.

use crate::support::{Verdict::*, *};
use assay_ir::spirv::Capability;

const BLOCK: &str = "OpDecorate %block Block | OpMemberDecorate %block 0 Offset 0
    %block = OpTypeStruct %u32";
const INDEX: &str = "OpDecorate %index BuiltIn LocalInvocationIndex
    %to_input = OpTypePointer Input %u32 | %index = OpVariable %to_input Input";

#[test]
fn a_compute_shader_has_no_mode_of_another_stage() {
    let graphics = Invalid("no mode of a compute stage");
    shader("OpExecutionMode %main ?", "").holds(&[
        ("MaximallyReconvergesKHR", Valid),
        ("OriginUpperLeft", graphics),
        ("DepthReplacing", graphics),
        ("RequireFullQuadsKHR", graphics),
        ("ContractionOff", Invalid("Kernel")),
    ]);
}

#[test]
fn a_decoration_has_its_kind_of_target() {
    let misplaced = Invalid("cannot be decorated");
    shader(&format!("{BLOCK} | {INDEX} | ?"), "%x = OpIAdd %u32 %c1 %c1").holds(&[
        ("OpDecorate %x RelaxedPrecision", Valid),
        ("OpDecorate %u32 RelaxedPrecision", misplaced),
        ("OpDecorate %u32 ArrayStride 4", misplaced),
        ("OpDecorate %block Offset 4", Refused("cannot be decorated")),
        ("OpDecorate %entry Restrict", misplaced),
        ("OpDecorate %x Flat", misplaced),
        ("OpDecorate %index Location 0", misplaced),
        ("OpDecorate %index Binding 0", misplaced),
        ("OpDecorate %index NonWritable", misplaced),
        ("OpMemberDecorate %block 0 NonWritable", Valid),
        ("OpMemberDecorate %block 0 Binding 0", misplaced),
        ("OpDecorate %index Restrict | OpDecorate %index Aliased", Invalid("both")),
    ]);
    shader(&format!("{BLOCK} | OpMemberDecorate %block 0 Coherent"), "")
        .under_the_vulkan_memory_model()
        .is(Invalid("Coherent"));
}

#[test]
fn an_entry_point_has_each_built_in_and_its_push_constants_once() {
    let push =
        "%to_push = OpTypePointer PushConstant %block | %p = OpVariable %to_push PushConstant";
    shader(&format!("{BLOCK} | {INDEX} | {push} | ?"), "").holds(&[
        ("", Valid),
        ("%q = OpVariable %to_push PushConstant", Invalid("push constants")),
        (
            "OpDecorate %again BuiltIn LocalInvocationIndex | %again = OpVariable %to_input Input",
            Invalid("twice"),
        ),
    ]);
}

#[test]
fn a_block_stands_alone_and_only_a_block_has_a_layout_in_workgroup_memory() {
    shader(&format!("{BLOCK} | ?"), "").holds(&[
        ("%outer = OpTypeStruct %block", Valid),
        ("%outer = OpTypeStruct %block | OpDecorate %outer Block", Invalid("another block")),
        ("%all = OpTypeArray %block %c2 | OpDecorate %all ArrayStride 4", Invalid("stride")),
        ("%all = OpTypeRuntimeArray %u32 | %open = OpTypeStruct %all", Invalid("runtime array")),
    ]);
    let array = "OpDecorate %all ArrayStride 4 | %all = OpTypeArray %u32 %c2
        %to_all = OpTypePointer ? %all | %v = OpVariable %to_all ?";
    shader(array, "")
        .holds(&[("Workgroup", Tolerated("layout")), ("Private", Tolerated("layout"))]);
    shader(array, "").version(4).holds(&[("Private", Valid)]);
}

#[test]
fn a_variable_starts_as_a_constant_and_an_undefined_value_stays_in_its_blocks() {
    let own = "%to_own = OpTypePointer Function %u32 | %none = OpUndef %u32";
    shader(own, "%v = OpVariable %to_own Function ?")
        .holds(&[("%c1", Valid), ("%none", Invalid("no constant"))]);
    let branch = "OpSelectionMerge %end None | OpBranchConditional %a_bool %then %end
        %then = OpLabel | %some = OpUndef %u32 | OpBranch %end | %end = OpLabel
        %x = OpCopyObject %u32 ?";
    shader(own, branch).holds(&[("%none", Valid), ("%some", Invalid("dominate"))]);
}

#[test]
fn a_write_is_made_available_and_a_read_visible() {
    let shared = "%to_shared = OpTypePointer Workgroup %u32 | %v = OpVariable %to_shared Workgroup";
    shader(shared, "%x = OpLoad %u32 %v ? %c2").under_the_vulkan_memory_model().holds(&[
        ("MakePointerVisible+NonPrivatePointer", Valid),
        ("MakePointerAvailable+NonPrivatePointer", Invalid("only a write")),
        ("MakePointerVisible", Invalid("NonPrivatePointer")),
    ]);
}

#[test]
fn a_choice_between_two_buffers_needs_all_of_variable_pointers() {
    let buffer = |name: &str| {
        format!(
            "OpDecorate %{name} DescriptorSet 0 | OpDecorate %{name} Binding 0
            %{name} = OpVariable %to_block StorageBuffer"
        )
    };
    let (first, second) = (buffer("first"), buffer("second"));
    let both =
        format!("{BLOCK} | %to_block = OpTypePointer StorageBuffer %block | {first} | {second}");
    let choice = shader(&both, "%x = OpSelect %to_block %a_bool %first %?");
    choice.holds(&[("second", Valid)]);
    choice
        .without(Capability::VariablePointers)
        .holds(&[("first", Valid), ("second", Invalid("two buffers"))]);
}

#[test]
fn a_loop_goes_back_from_the_end_of_its_continue_construct() {
    let body = |target: &str, last: &str| {
        format!(
            "OpBranch %head | %head = OpLabel | OpLoopMerge %done {target} None | OpBranch %again
            %again = OpLabel | OpBranchConditional %a_bool {last} %done | %done = OpLabel"
        )
    };
    shader("", &body("?", "%head")).holds(&[("%again", Valid), ("%head", Invalid("single block"))]);
    kernel("", &body("%again", "?"))
        .holds(&[("%head", Valid), ("%again", Refused("no back edge"))]);
}

#[test]
fn even_blocks_that_nothing_reaches_loop_only_through_a_header() {
    shader("", "OpBranch %end | %lost = OpLabel | OpBranch ? | %end = OpLabel")
        .holds(&[("%end", Valid), ("%lost", Invalid("no loop header"))]);
}

#[test]
fn a_case_falls_through_to_the_next_even_by_way_of_the_default() {
    let body =
        "OpSelectionMerge %end None | OpSwitch %c1 %other ? | %first = OpLabel | OpBranch %other
        %other = OpLabel | OpBranch %last | %last = OpLabel | OpBranch %end | %end = OpLabel";
    shader("", body).holds(&[
        ("1 %first 2 %last", Valid),
        ("1 %last 2 %first", Invalid("not the next")),
        ("1 %other 2 %first 3 %last", Invalid("not the next")),
    ]);
}

#[test]
fn a_kernel_keeps_to_the_scopes_and_built_ins_of_opencl() {
    kernel("", "OpControlBarrier %c1 %c2 %c272").is(Refused("execution scope"));
    let index = "OpDecorate %index BuiltIn LocalInvocationIndex
        %to_input = OpTypePointer Input %? | %index = OpVariable %to_input Input";
    kernel(index, "").holds(&[("u64", Valid), ("u32", Forbidden("64-bit"))]);
}
