//! What each extension of an OpenCL device lets a module use, by the OpenCL SPIR-V Environment
//! specification. The worker and the exported programs read this one table.

use crate::target::offer::Offer::{self, Capability as Cap, Extension as Ext, Feature as Has};
use assay_ir::{
    AtomicKind::Int64,
    AtomicMemory::{Buffer, Workgroup},
    Feature as F,
    spirv::Capability as C,
};

/// What every device of the full profile takes.
#[rustfmt::skip]
pub(crate) const BASE: &[Offer] = &[
    Cap(C::Addresses), Cap(C::Kernel), Cap(C::Linkage), Cap(C::Vector16), Cap(C::Float16Buffer),
    Cap(C::Int8), Cap(C::Int16), Cap(C::Int64),
];

#[rustfmt::skip]
pub(crate) const EXTENSIONS: &[(&str, &[Offer])] = &[
    ("cl_khr_fp16", &[Cap(C::Float16)]),
    ("cl_khr_fp64", &[Cap(C::Float64)]),
    // No device has the extended ones without the base ones.
    ("cl_khr_int64_extended_atomics", &[
        Cap(C::Int64Atomics), Has(F::Atomic(Int64, Buffer)), Has(F::Atomic(Int64, Workgroup)),
    ]),
    ("cl_khr_subgroup_extended_types", &[Has(F::SubgroupExtendedTypes)]),
    ("cl_khr_subgroup_non_uniform_vote", &[Cap(C::GroupNonUniform), Cap(C::GroupNonUniformVote)]),
    ("cl_khr_subgroup_ballot", &[Cap(C::GroupNonUniformBallot)]),
    ("cl_khr_subgroup_non_uniform_arithmetic", &[Cap(C::GroupNonUniformArithmetic)]),
    ("cl_khr_subgroup_shuffle", &[Cap(C::GroupNonUniformShuffle)]),
    ("cl_khr_subgroup_shuffle_relative", &[Cap(C::GroupNonUniformShuffleRelative)]),
    ("cl_khr_subgroup_clustered_reduce", &[Cap(C::GroupNonUniformClustered)]),
    ("cl_khr_subgroup_rotate", &[Cap(C::GroupNonUniformRotateKHR), Ext("SPV_KHR_subgroup_rotate")]),
    ("cl_khr_extended_bit_ops", &[Cap(C::BitInstructions), Ext("SPV_KHR_bit_instructions")]),
    ("cl_khr_integer_dot_product", &[
        Cap(C::DotProduct), Cap(C::DotProductInput4x8BitPacked), Ext("SPV_KHR_integer_dot_product"),
    ]),
    ("cl_khr_expect_assume", &[Cap(C::ExpectAssumeKHR), Ext("SPV_KHR_expect_assume")]),
    ("cl_khr_spirv_no_integer_wrap_decoration", &[Ext("SPV_KHR_no_integer_wrap_decoration")]),
    ("cl_khr_spirv_linkonce_odr", &[Ext("SPV_KHR_linkonce_odr")]),
    ("cl_intel_bfloat16_conversions", &[Cap(C::BFloat16ConversionINTEL), Ext("SPV_INTEL_bfloat16_conversion")]),
    // The same extension, as Intel's CPU runtime names it.
    ("cl_intel_bfloat16", &[Cap(C::BFloat16ConversionINTEL), Ext("SPV_INTEL_bfloat16_conversion")]),
];

/// The numbers of the device queries that came after OpenCL 1.2.
pub(crate) mod query {
    pub const HALF_FP_CONFIG: u32 = 0x1033;
    pub const MAX_NUM_SUB_GROUPS: u32 = 0x105c;
    pub const ATOMIC_MEMORY_CAPABILITIES: u32 = 0x1063;
    pub const WORK_GROUP_COLLECTIVES: u32 = 0x1068;
    pub const GENERIC_ADDRESS_SPACE: u32 = 0x1069;
    pub const DOT_PRODUCT_CAPABILITIES: u32 = 0x1073;
    pub const SPIRV_EXTENSIONS: u32 = 0x12ba;
    pub const SPIRV_CAPABILITIES: u32 = 0x12bb;
    pub const SUB_GROUP_SIZES_INTEL: u32 = 0x4108;
    pub const SINGLE_FP_ATOMICS: u32 = 0x4231;
    pub const DOUBLE_FP_ATOMICS: u32 = 0x4232;
    pub const HALF_FP_ATOMICS: u32 = 0x4233;
}

/// What a device offers if a query's answer has all the bits of the mask, or with a mask of 0, any bit.
pub(crate) struct Answer {
    pub name: String,
    pub query: u32,
    pub mask: u64,
    pub offers: Vec<Offer>,
}

/// OpenCL 2 has what is marked so, and no query for it.
pub(crate) const REQUIRED_BY_OPENCL_2: [u32; 3] = [
    query::WORK_GROUP_COLLECTIVES,
    query::GENERIC_ADDRESS_SPACE,
    query::ATOMIC_MEMORY_CAPABILITIES,
];

pub(crate) fn nearest_halves() -> Answer {
    let (name, mask) =
        ("f16 that rounds to nearest".into(), opencl3::device::CL_FP_ROUND_TO_NEAREST);
    Answer { name, query: query::HALF_FP_CONFIG, mask, offers: Vec::new() }
}

pub(crate) fn answers() -> Vec<Answer> {
    use assay_ir::{AtomicKind::*, FloatFormat::*};
    use opencl3::device::{CL_DEVICE_DOUBLE_FP_CONFIG, CL_DEVICE_SINGLE_FP_CONFIG, CL_FP_DENORM};
    let answer = |name: &str, query, mask, offers: &[Offer]| Answer {
        name: name.into(),
        query,
        mask,
        offers: offers.into(),
    };
    // Relaxed, acquire-release and sequentially consistent, at work-group and device scope.
    let every_order = 0b11_0111;
    let ordered = [
        F::OrderedAtomics,
        F::Atomic(FloatExchange(F32), Buffer),
        F::Atomic(FloatExchange(F32), Workgroup),
    ];
    let mut all = vec![
        answer(
            "sub-groups",
            query::MAX_NUM_SUB_GROUPS,
            0,
            &[Cap(C::Groups), Has(F::SubgroupCollectives)],
        ),
        answer(
            "work-group collectives",
            query::WORK_GROUP_COLLECTIVES,
            0,
            &[Cap(C::Groups), Has(F::WorkgroupCollectives)],
        ),
        answer(
            "the generic address space",
            query::GENERIC_ADDRESS_SPACE,
            0,
            &[Cap(C::GenericPointer)],
        ),
        answer(
            "ordered atomics",
            query::ATOMIC_MEMORY_CAPABILITIES,
            every_order,
            &ordered.map(Has),
        ),
        answer(
            "dot products of 8-bit vectors",
            query::DOT_PRODUCT_CAPABILITIES,
            2,
            &[Cap(C::DotProductInput4x8Bit)],
        ),
    ];
    for (format, config, atomics, add, min_max) in [
        (
            F16,
            query::HALF_FP_CONFIG,
            query::HALF_FP_ATOMICS,
            C::AtomicFloat16AddEXT,
            C::AtomicFloat16MinMaxEXT,
        ),
        (
            F32,
            CL_DEVICE_SINGLE_FP_CONFIG,
            query::SINGLE_FP_ATOMICS,
            C::AtomicFloat32AddEXT,
            C::AtomicFloat32MinMaxEXT,
        ),
        (
            F64,
            CL_DEVICE_DOUBLE_FP_CONFIG,
            query::DOUBLE_FP_ATOMICS,
            C::AtomicFloat64AddEXT,
            C::AtomicFloat64MinMaxEXT,
        ),
    ] {
        let bits = format.bits();
        all.push(answer(
            &format!("f{bits} subnormals"),
            config,
            CL_FP_DENORM,
            &[Has(F::KeepsSubnormals(format))],
        ));
        let mut adding = vec![Cap(add), Ext("SPV_EXT_shader_atomic_float_add")];
        adding.extend((format == F16).then_some(Ext("SPV_EXT_shader_atomic_float16_add")));
        let kinds = [
            (FloatExchange(format), Vec::new()),
            (FloatAdd(format), adding),
            (FloatMinMax(format), vec![Cap(min_max), Ext("SPV_EXT_shader_atomic_float_min_max")]),
        ];
        for (memory, first_bit) in [(Buffer, 0), (Workgroup, 16)] {
            for ((kind, offers), bit) in kinds.iter().zip(first_bit..) {
                let feature = F::Atomic(*kind, memory);
                all.push(answer(
                    &feature.to_string(),
                    atomics,
                    1 << bit,
                    &[&offers[..], &[Has(feature)]].concat(),
                ));
            }
        }
    }
    all
}
