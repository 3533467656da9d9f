//! Subgroups, derivatives, atomics and workgroup memory. Scope 1 is Device, 2 Workgroup, 3 Subgroup.

use crate::support::{Verdict::*, *};
use assay_ir::{
    AtomicKind::*, AtomicMemory::Workgroup, Feature::*, FloatFormat::*, spirv::Capability,
};

const SHARED: &str =
    "%to_shared = OpTypePointer Workgroup %u32 | %v = OpVariable %to_shared Workgroup";

#[test]
fn under_maximal_reconvergence_paths_meet_only_where_a_construct_says_so() {
    let mode = "OpExecutionMode %main MaximallyReconvergesKHR";
    let diamond = |meeting: &str| {
        format!(
            "OpSelectionMerge %end None | OpBranchConditional %a_bool %left %right
            %left = OpLabel | OpBranch {meeting} | %right = OpLabel | OpBranch %tail
            %tail = OpLabel | OpBranch %end | %end = OpLabel"
        )
    };
    shader("?", &diamond("%tail")).holds(&[("", Valid), (mode, Invalid("predecessors"))]);
    shader(mode, &diamond("%end")).is(Valid);
    let falling_through_in_a_loop = "OpBranch %head | %head = OpLabel | OpLoopMerge %done %again None
        OpBranch %body | %body = OpLabel | OpSelectionMerge %end None | OpSwitch %c1 %end 1 %one 2 %two
        %one = OpLabel | OpBranch %two | %two = OpLabel | OpBranch %again | %end = OpLabel | OpBranch %again
        %again = OpLabel | OpBranchConditional %a_bool %head %done | %done = OpLabel";
    shader(mode, falling_through_in_a_loop).is(Valid);
}

#[test]
fn a_lane_to_broadcast_is_constant_before_version_1_5_and_a_cluster_size_always() {
    let computed = "%n = OpIAdd %u32 %c1 %c1";
    for op in ["Broadcast", "QuadBroadcast"] {
        let body = format!("{computed} | %x = OpGroupNonUniform{op} %u32 %c3 %c1 ?");
        shader("", &body).version(4).holds(&[("%c2", Valid), ("%n", Invalid("1.5"))]);
        shader("", &body).version(5).holds(&[("%n", Needs(DynamicBroadcastId))]);
    }
    shader("", &format!("{computed} | %x = OpGroupNonUniformIAdd %u32 %c3 ClusteredReduce %c1 ?"))
        .holds(&[("%c2", Valid), ("%n", Invalid("constant")), ("", Invalid("cluster size"))]);
}

#[test]
fn only_a_kernel_has_workgroup_collectives_and_only_a_shader_has_quads() {
    let (collective, non_uniform) =
        ("%x = OpGroupIAdd %u32 ? Reduce %c1", "%x = OpGroupNonUniformIAdd %u32 ? Reduce %c1");
    kernel("", collective).holds(&[
        ("%c2", Needs(WorkgroupCollectives)),
        ("%c3", Needs(SubgroupCollectives)),
        ("%c1", Refused("scope")),
    ]);
    shader("", collective).holds(&[("%c2", Unsupported)]);
    shader("", non_uniform).holds(&[("%c3", Valid), ("%c2", Invalid("Subgroup"))]);
    kernel("", non_uniform).holds(&[("%c3", Valid)]);
    kernel("", non_uniform)
        .without(Capability::GroupNonUniformArithmetic)
        .holds(&[("%c3", Refused("GroupNonUniformArithmetic"))]);
    let swap = "%x = OpGroupNonUniformQuadSwap %u32 %c3 %c1 %c0";
    shader("", swap).is(Valid);
    kernel("OpCapability GroupNonUniformQuad", swap).is(Unsupported);
}

#[test]
fn a_derivative_takes_f32_in_a_shader_whose_workgroup_fills_its_quads() {
    let (mode, body) = ("OpExecutionMode %main DerivativeGroup?KHR", "%x = OpDPdx %f32 %a_f32");
    let unfilled = Invalid("derivative groups");
    for (size, quads, linear) in [
        ("2 2 1", Valid, Valid),
        ("4 1 1", unfilled, Valid),
        ("3 4 1", unfilled, Valid),
        ("1 2 2", unfilled, Valid),
        ("2 3 1", unfilled, unfilled),
    ] {
        shader(mode, body).size(size).holds(&[("Quads", quads), ("Linear", linear)]);
    }
    shader("", body).is(Invalid("derivative groups"));
    shader(&mode.replace('?', "Linear"), "%x = OpDPdx %? %a_?")
        .holds(&[("f16", Invalid("do not go together")), ("f64", Invalid("do not go together"))]);
    kernel("", body).is(Unsupported);
}

// In memory semantics 2 acquires, 4 releases, 8 does both, 16 is sequentially consistent, and 256
// names workgroup memory.

#[test]
fn a_shader_has_no_sequential_consistency_and_names_an_order_together_with_its_memory() {
    for instruction in ["%x = OpAtomicIAdd %u32 %v %c2 %c? %c1", "OpControlBarrier %c2 %c2 %c?"] {
        shader(SHARED, instruction).holds(&[
            ("0", Valid),
            ("258", Valid),
            ("260", Valid),
            ("264", Valid),
            ("272", Tolerated("sequential consistency")),
            ("8", Tolerated("together")),
            ("256", Tolerated("together")),
            ("262", Invalid("more than one order")),
        ]);
    }
    shader("", "OpMemoryBarrier %c2 %c?")
        .holds(&[("264", Valid), ("0", Tolerated("memory order"))]);
}

#[test]
fn a_kernel_orders_its_atomics_only_on_a_device_that_reports_it() {
    kernel(SHARED, "%x = OpAtomicIAdd %u32 %v ? %c1").holds(&[
        ("%c1 %c0", Needs(DeviceScopeAtomics)),
        ("%c2 %c256", Needs(WorkgroupScopeAtomics)),
        ("%c3 %c0", Needs(SubgroupCollectives)),
        ("%c0 %c0", Needs(AllDevicesScopeAtomics)),
        ("%c4 %c0", Lacked("invocation-scope-atomics")),
        ("%c1 %c258", Needs(OrderedAtomics)),
        ("%c1 %c264", Needs(OrderedAtomics)),
        ("%c1 %c272", Needs(SequentiallyConsistentAtomics)),
    ]);
    kernel("", "OpControlBarrier ?").holds(&[
        ("%c2 %c2 %c272", Needs(SequentiallyConsistentFences)),
        ("%c2 %c2 %c264", Needs(AcquireReleaseFences)),
        ("%c2 %c2 %c0", Needs(AcquireReleaseFences)),
        ("%c3 %c2 %c264", Needs(SubgroupCollectives)),
    ]);
    kernel("", "OpMemoryBarrier ? %c264").holds(&[
        ("%c0", Needs(AllDevicesScopeFences)),
        ("%c1", Needs(DeviceScopeFences)),
        ("%c3", Needs(SubgroupCollectives)),
        ("%c4", Needs(InvocationScopeFences)),
    ]);
}

#[test]
fn a_kernel_has_group_operations_only_on_the_types_that_an_extension_lists() {
    kernel("", "%x = OpGroupIAdd %u8 ? Reduce %a_u8")
        .holds(&[("%c3", Needs(SubgroupExtendedTypes)), ("%c2", Lacked("of u8 in a kernel"))]);
    kernel("", "%x = OpGroupNonUniformShuffle %? %c3 %a_? %c0").holds(&[
        ("u8", Valid),
        ("f32x2", Lacked("f32x2")),
        ("bool", Lacked("bool")),
    ]);
    kernel("", "%x = OpGroupNonUniformBroadcast %f32x2 %c3 %a_f32x2 %c0").is(Valid);
}

#[test]
fn a_load_cannot_release_a_store_cannot_acquire_and_a_failed_exchange_is_the_weaker() {
    let refused = Invalid("memory order");
    shader(SHARED, "%x = OpAtomicLoad %u32 %v %c2 %c?").holds(&[
        ("258", Valid),
        ("260", refused),
        ("264", refused),
    ]);
    shader(SHARED, "OpAtomicStore %v %c2 %c? %c1").holds(&[
        ("260", Valid),
        ("258", refused),
        ("264", refused),
    ]);
    shader(SHARED, "%x = OpAtomicCompareExchange %u32 %v %c2 ? %c1 %c0").holds(&[
        ("%c264 %c258", Valid),
        ("%c258 %c258", Valid),
        ("%c260 %c0", Valid),
        ("%c264 %c260", Invalid("fails")),
        ("%c264 %c264", Invalid("fails")),
        ("%c0 %c258", Invalid("fails")),
    ]);
}

#[test]
fn atomics_on_anything_but_32_bit_integers_need_a_feature() {
    let shared = SHARED.replace("%u32", "%?");
    let needs = |kind| Needs(Atomic(kind, Workgroup));
    shader(SHARED, "%x = OpAtomicIAdd %u32 %v %c1 %c0 %c1").is(Valid);
    for module in [shader, kernel] {
        module(&shared, "%x = OpAtomicIAdd %? %v %c1 %c0 %a_?").holds(&[("u64", needs(Int64))]);
        module(&shared, "%x = OpAtomicFAddEXT %? %v %c1 %c0 %a_?")
            .holds(&[("f32", needs(FloatAdd(F32))), ("f64", needs(FloatAdd(F64)))]);
        module(&shared, "%x = OpAtomicFMinEXT %? %v %c1 %c0 %a_?")
            .holds(&[("f16", needs(FloatMinMax(F16)))]);
    }
    shader(&shared, "%x = OpAtomicExchange %? %v %c1 %c0 %a_?")
        .holds(&[("f32", needs(FloatExchange(F32))), ("u16", Refused("do not go together"))]);
    kernel(&shared, "%x = OpAtomicExchange %? %v %c1 %c0 %a_?").holds(&[
        ("f16", needs(FloatExchange(F16))),
        ("f32", Lacked("atomic-float-exchange-f32")),
        ("f64", Lacked("atomic-float-exchange-f64")),
    ]);
}

#[test]
fn workgroup_blocks_are_all_aliased_and_alone_unless_pointers_may_be_untyped() {
    let blocks = |second: &str| {
        let declarations = format!(
            "? | OpDecorate %block Block | OpMemberDecorate %block 0 Offset 0
            %block = OpTypeStruct %u32 | %to_block = OpTypePointer Workgroup %block
            %to_second = OpTypePointer Workgroup {second}
            %v = OpVariable %to_block Workgroup | %w = OpVariable %to_second Workgroup"
        );
        shader(&declarations, &format!("%x = OpLoad %block %v | %y = OpLoad {second} %w"))
    };
    let (one, both) = ("OpDecorate %v Aliased", "OpDecorate %v Aliased | OpDecorate %w Aliased");
    blocks("%block").holds(&[(both, Valid), (one, Valid), ("", Valid)]);
    blocks("%block").without(Capability::UntypedPointersKHR).holds(&[
        (both, Valid),
        (one, Invalid("Aliased")),
        ("", Invalid("Aliased")),
    ]);
    blocks("%u32").without(Capability::UntypedPointersKHR).is(Invalid("all be blocks"));
    blocks("%u32").is(Valid);
}

#[test]
fn workgroup_memory_can_only_be_initialized_to_zero_and_only_with_a_feature() {
    shader(&format!("{SHARED} ?"), "").holds(&[
        ("", Valid),
        ("%a_u32", Needs(ZeroInitializeWorkgroupMemory)),
        ("%c1", Invalid("initializer")),
    ]);
}
