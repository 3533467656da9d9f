//! The most and the least that a target can offer.

use super::{AtomicKind, Environment, Feature, Features, Limits, MatrixShape, Subgroups, Version};
use crate::{FloatFormat, ImageSupport, ScalarType, requirements};
use spirv::Capability::{self, *};
use std::collections::BTreeSet;

const SHARED_CAPABILITIES: &[Capability] = &[
    Int8,
    Int16,
    Int64,
    Float16,
    Float64,
    Int64Atomics,
    GroupNonUniform,
    GroupNonUniformVote,
    GroupNonUniformArithmetic,
    GroupNonUniformBallot,
    GroupNonUniformShuffle,
    GroupNonUniformShuffleRelative,
    GroupNonUniformClustered,
    GroupNonUniformRotateKHR,
    AtomicFloat16AddEXT,
    AtomicFloat32AddEXT,
    AtomicFloat64AddEXT,
    AtomicFloat16MinMaxEXT,
    AtomicFloat32MinMaxEXT,
    AtomicFloat64MinMaxEXT,
    DotProduct,
    DotProductInputAll,
    DotProductInput4x8Bit,
    DotProductInput4x8BitPacked,
    ExpectAssumeKHR,
];

const VULKAN_CAPABILITIES: &[Capability] = &[
    Shader,
    Matrix,
    GroupNonUniformQuad,
    QuadControlKHR,
    DerivativeControl,
    ComputeDerivativeGroupQuadsKHR,
    ComputeDerivativeGroupLinearKHR,
    StorageBuffer16BitAccess,
    UniformAndStorageBuffer16BitAccess,
    StoragePushConstant16,
    StorageBuffer8BitAccess,
    UniformAndStorageBuffer8BitAccess,
    StoragePushConstant8,
    VariablePointers,
    VariablePointersStorageBuffer,
    PhysicalStorageBufferAddresses,
    UntypedPointersKHR,
    WorkgroupMemoryExplicitLayoutKHR,
    WorkgroupMemoryExplicitLayout8BitAccessKHR,
    WorkgroupMemoryExplicitLayout16BitAccessKHR,
    DenormPreserve,
    DenormFlushToZero,
    SignedZeroInfNanPreserve,
    RoundingModeRTE,
    RoundingModeRTZ,
    FloatControls2,
    FMAKHR,
    VulkanMemoryModel,
    VulkanMemoryModelDeviceScope,
    BFloat16TypeKHR,
    BFloat16DotProductKHR,
    BFloat16CooperativeMatrixKHR,
    Float8EXT,
    Float8CooperativeMatrixEXT,
    CooperativeMatrixKHR,
    UniformBufferArrayDynamicIndexing,
    StorageBufferArrayDynamicIndexing,
    ShaderNonUniform,
    RuntimeDescriptorArray,
    UniformBufferArrayNonUniformIndexing,
    StorageBufferArrayNonUniformIndexing,
    Sampled1D,
    Image1D,
    SampledBuffer,
    ImageBuffer,
    SampledCubeArray,
    ImageCubeArray,
    ImageQuery,
    ImageGatherExtended,
    StorageImageExtendedFormats,
    StorageImageReadWithoutFormat,
    StorageImageWriteWithoutFormat,
    Int64ImageEXT,
    SampledImageArrayDynamicIndexing,
    StorageImageArrayDynamicIndexing,
    UniformTexelBufferArrayDynamicIndexing,
    StorageTexelBufferArrayDynamicIndexing,
    SampledImageArrayNonUniformIndexing,
    StorageImageArrayNonUniformIndexing,
    UniformTexelBufferArrayNonUniformIndexing,
    StorageTexelBufferArrayNonUniformIndexing,
    ReplicatedCompositesEXT,
    SubgroupBallotKHR,
    SubgroupVoteKHR,
    Geometry,
    GeometryPointSize,
    Tessellation,
    TessellationPointSize,
    ClipDistance,
    CullDistance,
    SampleRateShading,
    InterpolationFunction,
    DrawParameters,
    DemoteToHelperInvocation,
    StorageInputOutput16,
    FragmentBarycentricKHR,
    MeshShadingEXT,
];

const OPENCL_CAPABILITIES: &[Capability] = &[
    Kernel,
    Addresses,
    Linkage,
    Vector16,
    Float16Buffer,
    GenericPointer,
    Groups,
    SubgroupDispatch,
    BitInstructions,
    BFloat16ConversionINTEL,
    UniformDecoration,
];

/// Those that no capability brings.
fn plain_extensions(environment: Environment) -> &'static [&'static str] {
    match environment {
        Environment::Vulkan => &[
            "SPV_KHR_storage_buffer_storage_class",
            "SPV_KHR_no_integer_wrap_decoration",
            "SPV_KHR_maximal_reconvergence",
            "SPV_KHR_subgroup_uniform_control_flow",
            "SPV_AMD_shader_trinary_minmax",
            "SPV_KHR_terminate_invocation",
        ],
        Environment::OpenCl => &["SPV_KHR_no_integer_wrap_decoration", "SPV_KHR_linkonce_odr"],
    }
}

impl Feature {
    /// Whether the environment lets a target offer it.
    pub fn is_offered_in(self, environment: Environment) -> bool {
        use Feature::*;
        let is_kernel = environment == Environment::OpenCl;
        match self {
            // The first two are quirks of a device, and no abilities.
            HalfRoundsTowardZero | Opengl | InvocationScopeAtomics => false,
            // OpenCL's "Validation Rules" admit integers, and `cl_ext_float_atomics` adds only f16.
            Atomic(AtomicKind::FloatExchange(format), _) => {
                !is_kernel || format == FloatFormat::F16
            }
            SubgroupExtendedTypes | DynamicBroadcastId | Atomic(..) => true,
            WorkgroupCollectives | SubgroupCollectives | KeepsSubnormals(_) | Libraries => {
                is_kernel
            }
            _ => Self::ORDERS_AND_SCOPES.contains(&self) == is_kernel,
        }
    }
}

fn matrix_shapes() -> Vec<MatrixShape> {
    let [half, single, brain] =
        [FloatFormat::F16, FloatFormat::F32, FloatFormat::Bf16].map(ScalarType::Float);
    let integers = [ScalarType::signed, ScalarType::unsigned].map(|sign| (sign(8), sign(32)));
    let pairs = [(half, half), (half, single), (single, single), (brain, single)]
        .into_iter()
        .chain(integers);
    let shape = |(a, c)| MatrixShape { m: 8, n: 8, k: 8, a, b: a, c, result: c, saturating: false };
    pairs.map(shape).collect()
}

impl Features {
    /// All that the IR can say in this environment.
    pub fn everything(environment: Environment) -> Self {
        let (own, matrices, images) = match environment {
            Environment::Vulkan => {
                (VULKAN_CAPABILITIES, matrix_shapes(), ImageSupport::everything())
            }
            Environment::OpenCl => (OPENCL_CAPABILITIES, Vec::new(), ImageSupport::default()),
        };
        let capabilities: BTreeSet<_> = SHARED_CAPABILITIES.iter().chain(own).copied().collect();
        let brought =
            capabilities.iter().flat_map(|&capability| requirements::extensions_of(capability));
        Self {
            environment,
            version: Version::LATEST,
            extensions: brought
                .chain(plain_extensions(environment).iter().copied())
                .map(String::from)
                .collect(),
            capabilities,
            features: Feature::all()
                .filter(|&it| it.is_offered_in(environment) && it != Feature::Libraries)
                .collect(),
            subgroups: Subgroups {
                usual: Some(8),
                min: 4,
                max: 64,
                requirable: vec![4, 8, 16, 32, 64],
            },
            limits: Limits {
                workgroup_size: [1024; 3],
                workgroup_invocations: 1024,
                workgroup_memory_bytes: 65_536,
                storage_buffers: 32,
                push_constant_bytes: 256,
            },
            matrices,
            images,
            refused: BTreeSet::new(),
            assumed: BTreeSet::new(),
        }
    }

    /// The same, for a target that links the modules of a kernel.
    #[doc(hidden)]
    pub fn with_linker(mut self) -> Self {
        self.features
            .extend(Some(Feature::Libraries).filter(|it| it.is_offered_in(self.environment)));
        self
    }

    /// What Vulkan 1.0, or the full profile of OpenCL 1.2, promises, with the limits of Vulkan 1.0.
    pub fn minimal(environment: Environment) -> Self {
        let (capabilities, extensions): (&[_], &[&str]) = match environment {
            Environment::Vulkan => (&[Shader, Matrix], &["SPV_KHR_storage_buffer_storage_class"]),
            Environment::OpenCl => {
                (&[Kernel, Addresses, Linkage, Int8, Int16, Int64, Vector16, Float16Buffer], &[])
            }
        };
        Self {
            environment,
            version: Version::v1(0),
            capabilities: capabilities.iter().copied().collect(),
            extensions: extensions.iter().copied().map(String::from).collect(),
            features: [Feature::DeviceScopeAtomics, Feature::SequentiallyConsistentFences]
                .into_iter()
                .filter(|feature| feature.is_offered_in(environment))
                .collect(),
            subgroups: Subgroups { usual: None, min: 1, max: 128, requirable: Vec::new() },
            limits: Limits {
                workgroup_size: [128, 128, 64],
                workgroup_invocations: 128,
                workgroup_memory_bytes: 16_384,
                storage_buffers: 4,
                push_constant_bytes: 128,
            },
            matrices: Vec::new(),
            images: ImageSupport::default(),
            refused: BTreeSet::new(),
            assumed: BTreeSet::new(),
        }
    }
}
