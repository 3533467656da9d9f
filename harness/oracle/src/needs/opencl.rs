//! What each extension of an OpenCL device lets a module use, by the OpenCL SPIR-V Environment
//! specification. The worker and the exported programs read this one table.

use crate::needs::offer::Offer::{self, Capability as Cap, Extension as Ext, Feature as Has};
use assay_ir::{
    AtomicKind::Int64,
    AtomicMemory::{Buffer, Workgroup},
    Feature as F,
    spirv::Capability as C,
};

/// What every device of the full profile takes.
#[rustfmt::skip]
pub const BASE: &[Offer] = &[
    Cap(C::Addresses), Cap(C::Kernel), Cap(C::Linkage), Cap(C::Vector16), Cap(C::Float16Buffer),
    Cap(C::Int8), Cap(C::Int16), Cap(C::Int64),
];

#[rustfmt::skip]
pub const EXTENSIONS: &[(&str, &[Offer])] = &[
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

const FP_DENORM: u64 = 1;
const FP_ROUND_TO_NEAREST: u64 = 1 << 2;

/// The numbers of device queries.
pub mod query {
    pub const SINGLE_FP_CONFIG: u32 = 0x101b;
    pub const DOUBLE_FP_CONFIG: u32 = 0x1032;
    pub const HALF_FP_CONFIG: u32 = 0x1033;
    pub const MAX_NUM_SUB_GROUPS: u32 = 0x105c;
    pub const ATOMIC_MEMORY_CAPABILITIES: u32 = 0x1063;
    pub const ATOMIC_FENCE_CAPABILITIES: u32 = 0x1064;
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
pub struct Answer {
    pub name: String,
    pub query: u32,
    pub mask: u64,
    pub offers: Vec<Offer>,
    /// For a query that came with OpenCL 3: the first major version that promises this. Before 3,
    /// the version alone decides.
    pub promised_since: Option<u32>,
}

/// The bits of `cl_device_atomic_capabilities`.
mod atomic {
    pub const ACQ_REL: u64 = 1 << 1;
    pub const SEQ_CST: u64 = 1 << 2;
    pub const WORK_ITEM: u64 = 1 << 3;
    pub const WORK_GROUP: u64 = 1 << 4;
    pub const DEVICE: u64 = 1 << 5;
    pub const ALL_DEVICES: u64 = 1 << 6;
}

/// Each with its query, its bit, and the version that promises it ("Validation Rules").
const ORDERS_AND_SCOPES: [(F, u32, u64, u32); 10] = {
    use query::{ATOMIC_FENCE_CAPABILITIES as FENCES, ATOMIC_MEMORY_CAPABILITIES as ATOMICS};
    [
        (F::OrderedAtomics, ATOMICS, atomic::ACQ_REL, 2),
        (F::SequentiallyConsistentAtomics, ATOMICS, atomic::SEQ_CST, 2),
        (F::WorkgroupScopeAtomics, ATOMICS, atomic::WORK_GROUP, 2),
        (F::DeviceScopeAtomics, ATOMICS, atomic::DEVICE, 1),
        (F::AllDevicesScopeAtomics, ATOMICS, atomic::ALL_DEVICES, 2),
        (F::AcquireReleaseFences, FENCES, atomic::ACQ_REL, 2),
        (F::SequentiallyConsistentFences, FENCES, atomic::SEQ_CST, 1),
        (F::InvocationScopeFences, FENCES, atomic::WORK_ITEM, 2),
        (F::DeviceScopeFences, FENCES, atomic::DEVICE, 2),
        (F::AllDevicesScopeFences, FENCES, atomic::ALL_DEVICES, 2),
    ]
};

impl Answer {
    /// Whether a device of this major version of OpenCL, which answers the query so, offers it.
    pub fn is_given(&self, major: u32, number: u64) -> bool {
        match self.promised_since {
            Some(since) if major < 3 => major >= since,
            _ => number != 0 && number & self.mask == self.mask,
        }
    }
}

pub fn nearest_halves() -> Answer {
    let (name, mask) = ("f16 that rounds to nearest".into(), FP_ROUND_TO_NEAREST);
    Answer { name, query: query::HALF_FP_CONFIG, mask, offers: Vec::new(), promised_since: None }
}

pub fn answers() -> Vec<Answer> {
    use assay_ir::{AtomicKind::*, FloatFormat::*};
    let answer = |name: &str, query, mask, offers: &[Offer]| Answer {
        name: name.into(),
        query,
        mask,
        offers: offers.into(),
        promised_since: None,
    };
    let since = |major, answer| Answer { promised_since: Some(major), ..answer };
    let mut all = vec![
        answer(
            "sub-groups",
            query::MAX_NUM_SUB_GROUPS,
            0,
            &[Cap(C::Groups), Has(F::SubgroupCollectives)],
        ),
        since(
            2,
            answer(
                "work-group collectives",
                query::WORK_GROUP_COLLECTIVES,
                0,
                &[Cap(C::Groups), Has(F::WorkgroupCollectives)],
            ),
        ),
        since(
            2,
            answer(
                "the generic address space",
                query::GENERIC_ADDRESS_SPACE,
                0,
                &[Cap(C::GenericPointer)],
            ),
        ),
        answer(
            "dot products of 8-bit vectors",
            query::DOT_PRODUCT_CAPABILITIES,
            2,
            &[Cap(C::DotProductInput4x8Bit)],
        ),
    ];
    all.extend(ORDERS_AND_SCOPES.map(|(feature, query, bit, major)| {
        since(major, answer(&feature.to_string(), query, bit, &[Has(feature)]))
    }));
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
            query::SINGLE_FP_CONFIG,
            query::SINGLE_FP_ATOMICS,
            C::AtomicFloat32AddEXT,
            C::AtomicFloat32MinMaxEXT,
        ),
        (
            F64,
            query::DOUBLE_FP_CONFIG,
            query::DOUBLE_FP_ATOMICS,
            C::AtomicFloat64AddEXT,
            C::AtomicFloat64MinMaxEXT,
        ),
    ] {
        let bits = format.bits();
        all.push(answer(
            &format!("f{bits} subnormals"),
            config,
            FP_DENORM,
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
                if !feature.is_offered_in(assay_ir::Environment::OpenCl) {
                    continue;
                }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn orders_and_scopes(major: u32, atomics: u64, fences: u64) -> Vec<F> {
        let is_given = |answer: &Answer| match answer.query {
            query::ATOMIC_MEMORY_CAPABILITIES => answer.is_given(major, atomics),
            query::ATOMIC_FENCE_CAPABILITIES => answer.is_given(major, fences),
            _ => false,
        };
        let offers: Vec<_> =
            answers().into_iter().filter(is_given).flat_map(|answer| answer.offers).collect();
        F::all().filter(|&feature| offers.contains(&Has(feature))).collect()
    }

    #[test]
    fn orders_and_scopes_go_by_the_version_until_opencl_3_and_then_by_the_answers() {
        // The least that OpenCL 3 allows: relaxed atomics, and fences that also acquire and release.
        let (atomics, fences) = (0b1_0001, 0b1_0011);
        assert_eq!(
            orders_and_scopes(3, atomics, fences),
            [F::WorkgroupScopeAtomics, F::AcquireReleaseFences]
        );
        assert_eq!(
            orders_and_scopes(1, atomics, fences),
            [F::DeviceScopeAtomics, F::SequentiallyConsistentFences]
        );
        assert_eq!(orders_and_scopes(2, 0, 0), F::ORDERS_AND_SCOPES);
        assert_eq!(orders_and_scopes(3, 0x7f, 0x7f), F::ORDERS_AND_SCOPES);
    }
}
