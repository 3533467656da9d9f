//! What each feature, property and extension of a Vulkan device lets a module use.
//!
//! Every structure here is a header and then 32-bit words, so it is described as data. The worker
//! and the exported programs then read one table, and neither needs recent headers.

use crate::needs::offer::Offer::{self, Capability as Cap, Extension as Ext, Feature as Has};
use assay_ir::{
    AtomicKind::{FloatAdd, FloatExchange, FloatMinMax, Int64},
    AtomicMemory::{Buffer, Workgroup},
    Feature::{self as F, Atomic, ImageAtomic},
    FloatFormat::{Bf16, E4M3, E5M2, F16, F32, F64},
    ScalarType,
    spirv::{Capability as C, ExecutionModel as Model},
};

/// An extension or a version of Vulkan, with at most one of its structures.
#[derive(Debug)]
pub struct Group {
    /// The minor version from which it needs no extension.
    pub core: Option<u32>,
    pub extension: Option<&'static str>,
    pub structure: Structure,
    /// What comes with the group alone.
    pub offers: &'static [Offer],
    pub members: &'static [Member],
}

/// With its `VkStructureType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Structure {
    None,
    Features(i32),
    Properties(i32),
}

/// It holds if its word has any bit of the mask.
#[derive(Debug)]
pub struct Member {
    pub name: &'static str,
    pub word: usize,
    pub mask: u32,
    pub offers: &'static [Offer],
}

pub const OLDEST_MINOR: u32 = 2;
/// What we ask for. The later features are reached through their extensions.
pub const NEWEST_MINOR: u32 = 3;

pub const SUBGROUP_SIZE_CONTROL: &str = "subgroupSizeControl";
pub const TASK_SHADER: &str = "taskShader";
pub const SUBGROUP_PROPERTIES: Structure = Structure::Properties(1_000_094_000);
/// The word of those that holds `supportedStages`.
pub const SUBGROUP_STAGES: usize = 1;

const fn flag(word: usize, name: &'static str, offers: &'static [Offer]) -> Member {
    Member { name, word, mask: 1, offers }
}

/// A bit of `supportedOperations`.
const fn operation(bit: u32, name: &'static str, offers: &'static [Offer]) -> Member {
    Member { name, word: 2, mask: 1 << bit, offers }
}

/// A bit of `supportedStages`.
const fn stage(bit: u32, name: &'static str, offers: &'static [Offer]) -> Member {
    Member { name, word: SUBGROUP_STAGES, mask: 1 << bit, offers }
}

const fn core(structure: Structure, members: &'static [Member]) -> Group {
    Group { core: Some(OLDEST_MINOR), extension: None, structure, offers: &[], members }
}

const fn extension(
    name: &'static str,
    features: i32,
    offers: &'static [Offer],
    members: &'static [Member],
) -> Group {
    let structure = Structure::Features(features);
    Group { core: None, extension: Some(name), structure, offers, members }
}

impl Member {
    /// A device is opened with all that it has, but for the robustness that is not asked for.
    pub fn is_enabled(&self, is_asked: impl Fn(F) -> bool) -> bool {
        match *self.offers {
            // VUID-VkPhysicalDeviceRobustness2FeaturesKHR-robustBufferAccess2-04000.
            [Has(F::RobustBufferAccess)] if is_asked(F::RobustBufferAccess2) => true,
            [Has(feature)] if F::ROBUSTNESS.contains(&feature) => is_asked(feature),
            _ => true,
        }
    }
}

impl Group {
    const fn in_1_3(self) -> Self {
        Self { core: Some(3), ..self }
    }

    const fn without_structure(self) -> Self {
        Self { structure: Structure::None, ..self }
    }
}

/// The first is `VkPhysicalDeviceFeatures2`, which heads a chain.
#[rustfmt::skip]
pub static GROUPS: &[Group] = &[
    core(Structure::Features(1_000_059_000), &[
        flag(0, "robustBufferAccess", &[Has(F::RobustBufferAccess)]),
        flag(2, "imageCubeArray", &[Cap(C::SampledCubeArray), Cap(C::ImageCubeArray)]),
        flag(4, "geometryShader", &[Cap(C::Geometry)]),
        flag(5, "tessellationShader", &[Cap(C::Tessellation)]),
        flag(6, "sampleRateShading", &[Cap(C::SampleRateShading), Cap(C::InterpolationFunction)]),
        flag(11, "depthClamp", &[Has(F::DepthClamp)]),
        flag(16, "largePoints", &[]),
        flag(25, "vertexPipelineStoresAndAtomics", &[Has(F::VertexStores)]),
        flag(26, "fragmentStoresAndAtomics", &[Has(F::FragmentStores)]),
        flag(27, "shaderTessellationAndGeometryPointSize", &[Cap(C::TessellationPointSize), Cap(C::GeometryPointSize)]),
        flag(28, "shaderImageGatherExtended", &[Cap(C::ImageGatherExtended)]),
        flag(31, "shaderStorageImageReadWithoutFormat", &[Cap(C::StorageImageReadWithoutFormat)]),
        flag(32, "shaderStorageImageWriteWithoutFormat", &[Cap(C::StorageImageWriteWithoutFormat)]),
        flag(33, "shaderUniformBufferArrayDynamicIndexing", &[Cap(C::UniformBufferArrayDynamicIndexing)]),
        flag(34, "shaderSampledImageArrayDynamicIndexing", &[Cap(C::SampledImageArrayDynamicIndexing)]),
        flag(35, "shaderStorageBufferArrayDynamicIndexing", &[Cap(C::StorageBufferArrayDynamicIndexing)]),
        flag(36, "shaderStorageImageArrayDynamicIndexing", &[Cap(C::StorageImageArrayDynamicIndexing)]),
        flag(37, "shaderClipDistance", &[Cap(C::ClipDistance)]),
        flag(38, "shaderCullDistance", &[Cap(C::CullDistance)]),
        flag(39, "shaderFloat64", &[Cap(C::Float64)]),
        flag(40, "shaderInt64", &[Cap(C::Int64)]),
        flag(41, "shaderInt16", &[Cap(C::Int16)]),
    ]),
    Group { offers: &[
        Cap(C::Shader), Cap(C::Matrix), Cap(C::DerivativeControl), Cap(C::DeviceGroup),
        Cap(C::ShaderNonUniform), Has(F::Draws),
        Has(F::Images), Cap(C::Sampled1D), Cap(C::Image1D), Cap(C::SampledBuffer), Cap(C::ImageBuffer),
        Cap(C::ImageQuery), Cap(C::StorageImageExtendedFormats),
        Ext("SPV_KHR_storage_buffer_storage_class"), Ext("SPV_KHR_variable_pointers"),
        Ext("SPV_KHR_16bit_storage"), Ext("SPV_KHR_8bit_storage"), Ext("SPV_KHR_float_controls"),
        Ext("SPV_KHR_vulkan_memory_model"), Ext("SPV_EXT_descriptor_indexing"),
        Ext("SPV_KHR_device_group"),
    ], ..core(Structure::None, &[]) },
    core(Structure::Features(49), &[
        flag(0, "storageBuffer16BitAccess", &[Cap(C::StorageBuffer16BitAccess)]),
        flag(1, "uniformAndStorageBuffer16BitAccess", &[Cap(C::UniformAndStorageBuffer16BitAccess)]),
        flag(2, "storagePushConstant16", &[Cap(C::StoragePushConstant16)]),
        flag(3, "storageInputOutput16", &[Cap(C::StorageInputOutput16)]),
        flag(7, "variablePointersStorageBuffer", &[Cap(C::VariablePointersStorageBuffer)]),
        flag(8, "variablePointers", &[Cap(C::VariablePointers)]),
        flag(11, "shaderDrawParameters", &[Cap(C::DrawParameters), Ext("SPV_KHR_shader_draw_parameters")]),
    ]),
    core(Structure::Features(51), &[
        flag(0, "samplerMirrorClampToEdge", &[Has(F::MirrorClampToEdge)]),
        flag(2, "storageBuffer8BitAccess", &[Cap(C::StorageBuffer8BitAccess)]),
        flag(3, "uniformAndStorageBuffer8BitAccess", &[Cap(C::UniformAndStorageBuffer8BitAccess)]),
        flag(4, "storagePushConstant8", &[Cap(C::StoragePushConstant8)]),
        flag(5, "shaderBufferInt64Atomics", &[Cap(C::Int64Atomics), Has(Atomic(Int64, Buffer))]),
        flag(6, "shaderSharedInt64Atomics", &[Cap(C::Int64Atomics), Has(Atomic(Int64, Workgroup))]),
        flag(7, "shaderFloat16", &[Cap(C::Float16)]),
        flag(8, "shaderInt8", &[Cap(C::Int8)]),
        flag(11, "shaderUniformTexelBufferArrayDynamicIndexing", &[Cap(C::UniformTexelBufferArrayDynamicIndexing)]),
        flag(12, "shaderStorageTexelBufferArrayDynamicIndexing", &[Cap(C::StorageTexelBufferArrayDynamicIndexing)]),
        flag(13, "shaderUniformBufferArrayNonUniformIndexing", &[Cap(C::UniformBufferArrayNonUniformIndexing)]),
        flag(14, "shaderSampledImageArrayNonUniformIndexing", &[Cap(C::SampledImageArrayNonUniformIndexing)]),
        flag(15, "shaderStorageBufferArrayNonUniformIndexing", &[Cap(C::StorageBufferArrayNonUniformIndexing)]),
        flag(16, "shaderStorageImageArrayNonUniformIndexing", &[Cap(C::StorageImageArrayNonUniformIndexing)]),
        flag(18, "shaderUniformTexelBufferArrayNonUniformIndexing", &[Cap(C::UniformTexelBufferArrayNonUniformIndexing)]),
        flag(19, "shaderStorageTexelBufferArrayNonUniformIndexing", &[Cap(C::StorageTexelBufferArrayNonUniformIndexing)]),
        flag(29, "runtimeDescriptorArray", &[Cap(C::RuntimeDescriptorArray)]),
        flag(31, "scalarBlockLayout", &[Has(F::ScalarBlockLayout)]),
        flag(33, "uniformBufferStandardLayout", &[]),
        flag(34, "shaderSubgroupExtendedTypes", &[Has(F::SubgroupExtendedTypes)]),
        flag(38, "bufferDeviceAddress", &[Cap(C::PhysicalStorageBufferAddresses), Ext("SPV_KHR_physical_storage_buffer")]),
        flag(41, "vulkanMemoryModel", &[Cap(C::VulkanMemoryModel)]),
        flag(42, "vulkanMemoryModelDeviceScope", &[Cap(C::VulkanMemoryModelDeviceScope)]),
        flag(43, "vulkanMemoryModelAvailabilityVisibilityChains", &[]),
        flag(46, "subgroupBroadcastDynamicId", &[Has(F::DynamicBroadcastId)]),
    ]),
    core(SUBGROUP_PROPERTIES, &[
        operation(0, "basic", &[Cap(C::GroupNonUniform)]),
        operation(1, "vote", &[Cap(C::GroupNonUniformVote)]),
        operation(2, "arithmetic", &[Cap(C::GroupNonUniformArithmetic)]),
        operation(3, "ballot", &[Cap(C::GroupNonUniformBallot)]),
        operation(4, "shuffle", &[Cap(C::GroupNonUniformShuffle)]),
        operation(5, "shuffleRelative", &[Cap(C::GroupNonUniformShuffleRelative)]),
        operation(6, "clustered", &[Cap(C::GroupNonUniformClustered)]),
        operation(7, "quad", &[Cap(C::GroupNonUniformQuad)]),
        stage(0, "vertex", &[Has(F::SubgroupsIn(Model::Vertex))]),
        stage(1, "tessellationControl", &[Has(F::SubgroupsIn(Model::TessellationControl))]),
        stage(2, "tessellationEvaluation", &[Has(F::SubgroupsIn(Model::TessellationEvaluation))]),
        stage(3, "geometry", &[Has(F::SubgroupsIn(Model::Geometry))]),
        stage(4, "fragment", &[Has(F::SubgroupsIn(Model::Fragment))]),
        stage(6, "task", &[Has(F::SubgroupsIn(Model::TaskEXT))]),
        stage(7, "mesh", &[Has(F::SubgroupsIn(Model::MeshEXT))]),
        flag(3, "quadOperationsInAllStages", &[Has(F::QuadsInAllStages)]),
    ]),
    core(Structure::Properties(1_000_197_000), &[
        // Of the three kinds of independence, only `ALL` is odd.
        flag(0, "denormBehaviorIndependence", &[Has(F::IndependentDenormModes)]),
        flag(1, "roundingModeIndependence", &[Has(F::IndependentRoundingModes)]),
        flag(2, "shaderSignedZeroInfNanPreserveFloat16", &[Cap(C::SignedZeroInfNanPreserve), Has(F::SignedZeroInfNanPreserve(F16))]),
        flag(3, "shaderSignedZeroInfNanPreserveFloat32", &[Cap(C::SignedZeroInfNanPreserve), Has(F::SignedZeroInfNanPreserve(F32))]),
        flag(4, "shaderSignedZeroInfNanPreserveFloat64", &[Cap(C::SignedZeroInfNanPreserve), Has(F::SignedZeroInfNanPreserve(F64))]),
        flag(5, "shaderDenormPreserveFloat16", &[Cap(C::DenormPreserve), Has(F::DenormPreserve(F16))]),
        flag(6, "shaderDenormPreserveFloat32", &[Cap(C::DenormPreserve), Has(F::DenormPreserve(F32))]),
        flag(7, "shaderDenormPreserveFloat64", &[Cap(C::DenormPreserve), Has(F::DenormPreserve(F64))]),
        flag(8, "shaderDenormFlushToZeroFloat16", &[Cap(C::DenormFlushToZero), Has(F::DenormFlushToZero(F16))]),
        flag(9, "shaderDenormFlushToZeroFloat32", &[Cap(C::DenormFlushToZero), Has(F::DenormFlushToZero(F32))]),
        flag(10, "shaderDenormFlushToZeroFloat64", &[Cap(C::DenormFlushToZero), Has(F::DenormFlushToZero(F64))]),
        flag(11, "shaderRoundingModeRTEFloat16", &[Cap(C::RoundingModeRTE), Has(F::RoundingModeRte(F16))]),
        flag(12, "shaderRoundingModeRTEFloat32", &[Cap(C::RoundingModeRTE), Has(F::RoundingModeRte(F32))]),
        flag(13, "shaderRoundingModeRTEFloat64", &[Cap(C::RoundingModeRTE), Has(F::RoundingModeRte(F64))]),
        flag(14, "shaderRoundingModeRTZFloat16", &[Cap(C::RoundingModeRTZ), Has(F::RoundingModeRtz(F16))]),
        flag(15, "shaderRoundingModeRTZFloat32", &[Cap(C::RoundingModeRTZ), Has(F::RoundingModeRtz(F32))]),
        flag(16, "shaderRoundingModeRTZFloat64", &[Cap(C::RoundingModeRTZ), Has(F::RoundingModeRtz(F64))]),
    ]),
    Group { core: Some(3), offers: &[Cap(C::UniformDecoration)],
        ..core(Structure::None, &[]) },
    extension("VK_KHR_shader_non_semantic_info", 0, &[Ext("SPV_KHR_non_semantic_info")], &[])
        .without_structure().in_1_3(),
    extension("VK_GOOGLE_decorate_string", 0, &[Ext("SPV_GOOGLE_decorate_string")], &[]).without_structure(),
    extension("VK_GOOGLE_hlsl_functionality1", 0, &[Ext("SPV_GOOGLE_hlsl_functionality1")], &[]).without_structure(),
    extension("VK_GOOGLE_user_type", 0, &[Ext("SPV_GOOGLE_user_type")], &[]).without_structure(),
    extension("VK_EXT_shader_subgroup_ballot", 0, &[Cap(C::SubgroupBallotKHR), Ext("SPV_KHR_shader_ballot")], &[]).without_structure(),
    extension("VK_EXT_shader_subgroup_vote", 0, &[Cap(C::SubgroupVoteKHR), Ext("SPV_KHR_subgroup_vote")], &[]).without_structure(),
    extension("VK_AMD_shader_trinary_minmax", 0, &[Ext("SPV_AMD_shader_trinary_minmax")], &[]).without_structure(),
    extension("VK_EXT_subgroup_size_control", 1_000_225_002, &[], &[
        flag(0, SUBGROUP_SIZE_CONTROL, &[Has(F::VaryingSubgroupSize)]),
        flag(1, "computeFullSubgroups", &[Has(F::FullSubgroups)]),
    ]).in_1_3(),
    extension("VK_KHR_maintenance4", 1_000_413_000, &[], &[flag(0, "maintenance4", &[Has(F::Maintenance4)])]).in_1_3(),
    extension("VK_KHR_zero_initialize_workgroup_memory", 1_000_325_000, &[], &[
        flag(0, "shaderZeroInitializeWorkgroupMemory", &[Has(F::ZeroInitializeWorkgroupMemory)]),
    ]).in_1_3(),
    extension("VK_KHR_shader_integer_dot_product", 1_000_280_000, &[Ext("SPV_KHR_integer_dot_product")], &[
        flag(0, "shaderIntegerDotProduct", &[
            Cap(C::DotProduct), Cap(C::DotProductInputAll), Cap(C::DotProductInput4x8Bit),
            Cap(C::DotProductInput4x8BitPacked),
        ]),
    ]).in_1_3(),
    extension("VK_KHR_maintenance8", 1_000_574_000, &[], &[flag(0, "maintenance8", &[Has(F::Maintenance8)])]),
    extension("VK_KHR_maintenance9", 1_000_584_000, &[], &[flag(0, "maintenance9", &[Has(F::Maintenance9)])]),
    extension("VK_EXT_shader_atomic_float", 1_000_260_000, &[Ext("SPV_EXT_shader_atomic_float_add")], &[
        flag(0, "shaderBufferFloat32Atomics", &[Has(Atomic(FloatExchange(F32), Buffer))]),
        flag(1, "shaderBufferFloat32AtomicAdd", &[Cap(C::AtomicFloat32AddEXT), Has(Atomic(FloatAdd(F32), Buffer))]),
        flag(2, "shaderBufferFloat64Atomics", &[Has(Atomic(FloatExchange(F64), Buffer))]),
        flag(3, "shaderBufferFloat64AtomicAdd", &[Cap(C::AtomicFloat64AddEXT), Has(Atomic(FloatAdd(F64), Buffer))]),
        flag(4, "shaderSharedFloat32Atomics", &[Has(Atomic(FloatExchange(F32), Workgroup))]),
        flag(5, "shaderSharedFloat32AtomicAdd", &[Cap(C::AtomicFloat32AddEXT), Has(Atomic(FloatAdd(F32), Workgroup))]),
        flag(6, "shaderSharedFloat64Atomics", &[Has(Atomic(FloatExchange(F64), Workgroup))]),
        flag(7, "shaderSharedFloat64AtomicAdd", &[Cap(C::AtomicFloat64AddEXT), Has(Atomic(FloatAdd(F64), Workgroup))]),
        flag(8, "shaderImageFloat32Atomics", &[Has(ImageAtomic(FloatExchange(F32)))]),
        flag(9, "shaderImageFloat32AtomicAdd", &[Cap(C::AtomicFloat32AddEXT), Has(ImageAtomic(FloatAdd(F32)))]),
    ]),
    extension("VK_EXT_shader_atomic_float2", 1_000_273_000,
        &[Ext("SPV_EXT_shader_atomic_float_min_max"), Ext("SPV_EXT_shader_atomic_float16_add")], &[
        flag(0, "shaderBufferFloat16Atomics", &[Has(Atomic(FloatExchange(F16), Buffer))]),
        flag(1, "shaderBufferFloat16AtomicAdd", &[Cap(C::AtomicFloat16AddEXT), Has(Atomic(FloatAdd(F16), Buffer))]),
        flag(2, "shaderBufferFloat16AtomicMinMax", &[Cap(C::AtomicFloat16MinMaxEXT), Has(Atomic(FloatMinMax(F16), Buffer))]),
        flag(3, "shaderBufferFloat32AtomicMinMax", &[Cap(C::AtomicFloat32MinMaxEXT), Has(Atomic(FloatMinMax(F32), Buffer))]),
        flag(4, "shaderBufferFloat64AtomicMinMax", &[Cap(C::AtomicFloat64MinMaxEXT), Has(Atomic(FloatMinMax(F64), Buffer))]),
        flag(5, "shaderSharedFloat16Atomics", &[Has(Atomic(FloatExchange(F16), Workgroup))]),
        flag(6, "shaderSharedFloat16AtomicAdd", &[Cap(C::AtomicFloat16AddEXT), Has(Atomic(FloatAdd(F16), Workgroup))]),
        flag(7, "shaderSharedFloat16AtomicMinMax", &[Cap(C::AtomicFloat16MinMaxEXT), Has(Atomic(FloatMinMax(F16), Workgroup))]),
        flag(8, "shaderSharedFloat32AtomicMinMax", &[Cap(C::AtomicFloat32MinMaxEXT), Has(Atomic(FloatMinMax(F32), Workgroup))]),
        flag(9, "shaderSharedFloat64AtomicMinMax", &[Cap(C::AtomicFloat64MinMaxEXT), Has(Atomic(FloatMinMax(F64), Workgroup))]),
        flag(10, "shaderImageFloat32AtomicMinMax", &[Cap(C::AtomicFloat32MinMaxEXT), Has(ImageAtomic(FloatMinMax(F32)))]),
    ]),
    extension("VK_EXT_shader_image_atomic_int64", 1_000_234_000, &[Ext("SPV_EXT_shader_image_int64")], &[
        flag(0, "shaderImageInt64Atomics", &[Cap(C::Int64ImageEXT), Cap(C::Int64Atomics), Has(ImageAtomic(Int64))]),
    ]),
    extension("VK_EXT_image_robustness", 1_000_335_000, &[], &[
        flag(0, "robustImageAccess", &[Has(F::RobustImageAccess)]),
    ]).in_1_3(),
    extension("VK_EXT_robustness2", 1_000_286_000, &[], &[
        flag(0, "robustBufferAccess2", &[Has(F::RobustBufferAccess2)]),
        flag(1, "robustImageAccess2", &[Has(F::RobustImageAccess2)]),
    ]),
    extension("VK_KHR_workgroup_memory_explicit_layout", 1_000_336_000, &[Ext("SPV_KHR_workgroup_memory_explicit_layout")], &[
        flag(0, "workgroupMemoryExplicitLayout", &[Cap(C::WorkgroupMemoryExplicitLayoutKHR)]),
        flag(1, "workgroupMemoryExplicitLayoutScalarBlockLayout", &[]),
        flag(2, "workgroupMemoryExplicitLayout8BitAccess", &[Cap(C::WorkgroupMemoryExplicitLayout8BitAccessKHR)]),
        flag(3, "workgroupMemoryExplicitLayout16BitAccess", &[Cap(C::WorkgroupMemoryExplicitLayout16BitAccessKHR)]),
    ]),
    extension("VK_KHR_shader_subgroup_uniform_control_flow", 1_000_323_000, &[], &[
        flag(0, "shaderSubgroupUniformControlFlow", &[Ext("SPV_KHR_subgroup_uniform_control_flow")]),
    ]),
    extension("VK_KHR_shader_maximal_reconvergence", 1_000_434_000, &[], &[
        flag(0, "shaderMaximalReconvergence", &[Ext("SPV_KHR_maximal_reconvergence")]),
    ]),
    extension("VK_KHR_shader_quad_control", 1_000_235_000, &[Ext("SPV_KHR_quad_control")], &[
        flag(0, "shaderQuadControl", &[Cap(C::QuadControlKHR)]),
    ]),
    extension("VK_KHR_shader_subgroup_rotate", 1_000_416_000, &[Ext("SPV_KHR_subgroup_rotate")], &[
        flag(0, "shaderSubgroupRotate", &[Cap(C::GroupNonUniformRotateKHR)]),
        flag(1, "shaderSubgroupRotateClustered", &[]),
    ]),
    extension("VK_KHR_shader_float_controls2", 1_000_528_000, &[Ext("SPV_KHR_float_controls2")], &[
        flag(0, "shaderFloatControls2", &[Cap(C::FloatControls2)]),
    ]),
    extension("VK_KHR_shader_expect_assume", 1_000_544_000, &[Ext("SPV_KHR_expect_assume")], &[
        flag(0, "shaderExpectAssume", &[Cap(C::ExpectAssumeKHR)]),
    ]),
    extension("VK_KHR_shader_relaxed_extended_instruction", 1_000_558_000, &[], &[
        flag(0, "shaderRelaxedExtendedInstruction", &[Ext("SPV_KHR_relaxed_extended_instruction")]),
    ]),
    extension("VK_EXT_shader_replicated_composites", 1_000_564_000, &[Ext("SPV_EXT_replicated_composites")], &[
        flag(0, "shaderReplicatedComposites", &[Cap(C::ReplicatedCompositesEXT)]),
    ]),
    extension("VK_KHR_compute_shader_derivatives", 1_000_201_000, &[Ext("SPV_KHR_compute_shader_derivatives")], &[
        flag(0, "computeDerivativeGroupQuads", &[Cap(C::ComputeDerivativeGroupQuadsKHR)]),
        flag(1, "computeDerivativeGroupLinear", &[Cap(C::ComputeDerivativeGroupLinearKHR)]),
    ]),
    extension("VK_KHR_shader_untyped_pointers", 1_000_387_000, &[Ext("SPV_KHR_untyped_pointers")], &[
        flag(0, "shaderUntypedPointers", &[Cap(C::UntypedPointersKHR)]),
    ]),
    extension("VK_KHR_shader_fma", 1_000_579_000, &[Ext("SPV_KHR_fma")], &[
        flag(0, "shaderFmaFloat16", &[]),
        flag(1, "shaderFmaFloat32", &[Cap(C::FMAKHR)]),
        flag(2, "shaderFmaFloat64", &[]),
    ]),
    extension("VK_KHR_cooperative_matrix", 1_000_506_000, &[Ext("SPV_KHR_cooperative_matrix")], &[
        flag(0, "cooperativeMatrix", &[Cap(C::CooperativeMatrixKHR)]),
    ]),
    extension("VK_KHR_shader_bfloat16", 1_000_141_000, &[Ext("SPV_KHR_bfloat16")], &[
        flag(0, "shaderBFloat16Type", &[Cap(C::BFloat16TypeKHR)]),
        flag(1, "shaderBFloat16DotProduct", &[Cap(C::BFloat16DotProductKHR)]),
        flag(2, "shaderBFloat16CooperativeMatrix", &[Cap(C::BFloat16CooperativeMatrixKHR)]),
    ]),
    extension("VK_EXT_shader_float8", 1_000_567_000, &[Ext("SPV_EXT_float8")], &[
        flag(0, "shaderFloat8", &[Cap(C::Float8EXT)]),
        flag(1, "shaderFloat8CooperativeMatrix", &[Cap(C::Float8CooperativeMatrixEXT)]),
    ]),
    extension("VK_KHR_shader_terminate_invocation", 1_000_215_000, &[], &[
        flag(0, "shaderTerminateInvocation", &[Ext("SPV_KHR_terminate_invocation")]),
    ]).in_1_3(),
    extension("VK_EXT_shader_demote_to_helper_invocation", 1_000_276_000, &[], &[
        flag(0, "shaderDemoteToHelperInvocation", &[Cap(C::DemoteToHelperInvocation), Ext("SPV_EXT_demote_to_helper_invocation")]),
    ]).in_1_3(),
    extension("VK_EXT_provoking_vertex", 1_000_254_000, &[], &[
        flag(0, "provokingVertexLast", &[Has(F::ProvokingVertexLast)]),
    ]),
    extension("VK_EXT_depth_clamp_zero_one", 1_000_421_000, &[], &[flag(0, "depthClampZeroOne", &[Has(F::DepthClampZeroOne)])]),
    extension("VK_EXT_index_type_uint8", 1_000_265_000, &[], &[flag(0, "indexTypeUint8", &[Has(F::ByteIndices)])]),
    extension("VK_KHR_fragment_shader_barycentric", 1_000_203_000, &[Ext("SPV_KHR_fragment_shader_barycentric")], &[
        flag(0, "fragmentShaderBarycentric", &[Cap(C::FragmentBarycentricKHR)]),
    ]),
    extension("VK_EXT_mesh_shader", 1_000_328_000, &[Ext("SPV_EXT_mesh_shader")], &[
        flag(0, TASK_SHADER, &[]),
        flag(1, "meshShader", &[Cap(C::MeshShadingEXT)]),
    ]),
];

/// Features that only widen a capability, which no module declares. `Features` cannot tell them
/// apart, so the capability counts only with each of them, or without the capability beside it.
pub const REFINEMENTS: [(C, &str, C); 4] = [
    (C::MeshShadingEXT, TASK_SHADER, C::MeshShadingEXT),
    (C::FMAKHR, "shaderFmaFloat16", C::Float16),
    (C::FMAKHR, "shaderFmaFloat64", C::Float64),
    (C::GroupNonUniformRotateKHR, "shaderSubgroupRotateClustered", C::GroupNonUniformClustered),
];

/// Each `VkComponentTypeKHR` of a cooperative matrix.
pub fn component_types() -> impl Iterator<Item = (i32, ScalarType)> {
    let widths = [8, 16, 32, 64];
    let first = ([F16, F32, F64].map(ScalarType::Float).into_iter())
        .chain(widths.map(ScalarType::signed))
        .chain(widths.map(ScalarType::unsigned));
    let later = [(1_000_141_000, Bf16), (1_000_491_002, E4M3), (1_000_491_003, E5M2)];
    (0..).zip(first).chain(later.map(|(number, format)| (number, ScalarType::Float(format))))
}
