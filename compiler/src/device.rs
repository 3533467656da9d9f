//! The GPU that the compiler targets: what it advertises, and how a launch is cut into subgroups.

use crate::Error;
use assay_ir::{
    AtomicKind, AtomicMemory, Def, Environment, ExecutionMode, Feature, Features, FloatFormat,
    ImageBinding, ImageDim, ImageSupport, ImageUse, LocalSize, MatrixShape, Module, Numeric,
    PipelineStage, Run, Sampler, ScalarType, SubgroupSize, Subgroups, TexelFormat, ValueId,
    Version,
    spirv::{self, Capability},
};

const WIDTHS: [u32; 4] = [4, 8, 16, 32];
const NARROWEST: u32 = WIDTHS[0];
pub const WIDEST: u32 = WIDTHS[3];

/// The subgroup size that the device reports, and uses unless it may or must use another.
pub const USUAL_WIDTH: u32 = 16;

/// Where the size is free, a workgroup is cut into about this many subgroups.
const SUBGROUPS_WANTED: u32 = 4;

const MOST_INVOCATIONS: u32 = 1024;

/// Vertices snap to a grid with this many bits below the pixel.
pub const SUB_PIXEL_BITS: u32 = 8;

/// Of an image. A signed 16-bit coordinate reaches all of it.
const LONGEST_SIDE: u32 = 1 << 14;

#[rustfmt::skip]
const COMMON_CAPABILITIES: &[Capability] = { use Capability::*; &[
    Int8, Int16, Int64, Int64Atomics, Float16, Float64, GroupNonUniform, GroupNonUniformVote,
    GroupNonUniformArithmetic, GroupNonUniformBallot, GroupNonUniformShuffle,
    GroupNonUniformShuffleRelative, GroupNonUniformClustered, GroupNonUniformRotateKHR,
    DotProduct, DotProductInputAll, DotProductInput4x8Bit, DotProductInput4x8BitPacked,
    ExpectAssumeKHR, AtomicFloat16AddEXT, AtomicFloat32AddEXT, AtomicFloat64AddEXT,
    AtomicFloat16MinMaxEXT, AtomicFloat32MinMaxEXT, AtomicFloat64MinMaxEXT, UniformDecoration,
] };

#[rustfmt::skip]
const SHADER_CAPABILITIES: &[Capability] = { use Capability::*; &[
    Shader, Matrix, GroupNonUniformQuad, QuadControlKHR, StorageBuffer8BitAccess,
    UniformAndStorageBuffer8BitAccess, StoragePushConstant8, StorageBuffer16BitAccess,
    UniformAndStorageBuffer16BitAccess, StoragePushConstant16, VariablePointers,
    VariablePointersStorageBuffer, DenormPreserve, DenormFlushToZero, SignedZeroInfNanPreserve,
    RoundingModeRTE, RoundingModeRTZ, FloatControls2, VulkanMemoryModel,
    VulkanMemoryModelDeviceScope, WorkgroupMemoryExplicitLayoutKHR,
    WorkgroupMemoryExplicitLayout8BitAccessKHR, WorkgroupMemoryExplicitLayout16BitAccessKHR,
    UntypedPointersKHR, BFloat16TypeKHR, BFloat16DotProductKHR, BFloat16CooperativeMatrixKHR,
    Float8EXT, Float8CooperativeMatrixEXT, CooperativeMatrixKHR, FMAKHR,
    ComputeDerivativeGroupQuadsKHR, ComputeDerivativeGroupLinearKHR, DerivativeControl,
    StorageBufferArrayDynamicIndexing, UniformBufferArrayDynamicIndexing,
    PhysicalStorageBufferAddresses, Sampled1D, Image1D, SampledBuffer, ImageBuffer, SampledCubeArray,
    ImageCubeArray, ImageQuery, ImageGatherExtended, StorageImageExtendedFormats, Int64ImageEXT,
    StorageImageReadWithoutFormat, StorageImageWriteWithoutFormat, SampledImageArrayDynamicIndexing,
    StorageImageArrayDynamicIndexing, Geometry, GeometryPointSize, Tessellation,
    TessellationPointSize, MeshShadingEXT, ClipDistance, CullDistance, SampleRateShading,
    DrawParameters, DemoteToHelperInvocation, StorageInputOutput16, FragmentBarycentricKHR,
] };

#[rustfmt::skip]
const KERNEL_CAPABILITIES: &[Capability] = { use Capability::*; &[
    Kernel, Addresses, Linkage, Vector16, Float16Buffer, GenericPointer, Groups, SubgroupDispatch,
    BitInstructions, BFloat16ConversionINTEL,
] };

const COMMON_EXTENSIONS: &str = "KHR_subgroup_rotate KHR_integer_dot_product KHR_expect_assume \
    KHR_no_integer_wrap_decoration EXT_shader_atomic_float_add EXT_shader_atomic_float16_add \
    EXT_shader_atomic_float_min_max";

const SHADER_EXTENSIONS: &str = "KHR_storage_buffer_storage_class KHR_8bit_storage \
    KHR_16bit_storage KHR_variable_pointers KHR_float_controls KHR_float_controls2 \
    KHR_vulkan_memory_model KHR_workgroup_memory_explicit_layout KHR_untyped_pointers KHR_bfloat16 \
    EXT_float8 KHR_cooperative_matrix KHR_fma KHR_compute_shader_derivatives KHR_quad_control \
    KHR_maximal_reconvergence KHR_subgroup_uniform_control_flow KHR_non_semantic_info \
    KHR_physical_storage_buffer EXT_shader_image_int64 EXT_mesh_shader \
    KHR_shader_draw_parameters EXT_demote_to_helper_invocation KHR_terminate_invocation \
    KHR_fragment_shader_barycentric";

const KERNEL_EXTENSIONS: &str = "KHR_bit_instructions KHR_linkonce_odr INTEL_bfloat16_conversion";

/// What the compiler advertises for one kind of module.
pub fn features(environment: Environment) -> Features {
    let vulkan = environment == Environment::Vulkan;
    let (capabilities, extensions) = match environment {
        Environment::Vulkan => (SHADER_CAPABILITIES, SHADER_EXTENSIONS),
        Environment::OpenCl => (KERNEL_CAPABILITIES, KERNEL_EXTENSIONS),
    };
    let extensions = [COMMON_EXTENSIONS, extensions].into_iter().flat_map(str::split_whitespace);
    let subgroups = Subgroups {
        usual: vulkan.then_some(USUAL_WIDTH),
        min: NARROWEST,
        max: WIDEST,
        requirable: WIDTHS.into(),
    };
    let mut limits = Features::minimal(environment).limits;
    limits.workgroup_size = [MOST_INVOCATIONS; 3];
    limits.workgroup_invocations = MOST_INVOCATIONS;
    limits.workgroup_memory_bytes = 64 << 10;
    limits.storage_buffers = 64;
    limits.push_constant_bytes = 256;
    let mut offered = Features::new(environment, Version::LATEST, subgroups, limits);
    offered.capabilities.extend(COMMON_CAPABILITIES.iter().chain(capabilities));
    offered.extensions.extend(extensions.map(|name| format!("SPV_{name}")));
    offered.features.extend(device_features(environment));
    if vulkan {
        offered.matrices = matrix_shapes();
        offered.images = formats();
        offered.features.extend(Feature::ROBUSTNESS.into_iter().chain(draw_features()));
    }
    offered.with_linker()
}

fn draw_features() -> impl Iterator<Item = Feature> {
    use {Feature::*, PipelineStage::*};
    let stages =
        [Vertex, TessellationControl, TessellationEvaluation, Geometry, Task, Mesh, Fragment];
    let state = [ProvokingVertexLast, DepthClamp, DepthClampZeroOne, ByteIndices];
    let subgroups = stages.map(|stage| SubgroupsIn(stage.model()));
    [Draws, VertexStores, FragmentStores].into_iter().chain(state).chain(subgroups)
}

type PerFormat = fn(FloatFormat) -> Feature;

fn device_features(environment: Environment) -> Vec<Feature> {
    use Feature::*;
    let (mut features, per_format): (_, &[PerFormat]) = match environment {
        Environment::Vulkan => (
            vec![
                Maintenance4,
                Maintenance8,
                Maintenance9,
                FullSubgroups,
                VaryingSubgroupSize,
                ZeroInitializeWorkgroupMemory,
                ScalarBlockLayout,
                Images,
                MirrorClampToEdge,
                ImageAtomic(AtomicKind::Int64),
                ImageAtomic(AtomicKind::FloatExchange(FloatFormat::F32)),
                ImageAtomic(AtomicKind::FloatAdd(FloatFormat::F32)),
                ImageAtomic(AtomicKind::FloatMinMax(FloatFormat::F32)),
                IndependentRoundingModes,
                IndependentDenormModes,
            ],
            &[
                SignedZeroInfNanPreserve,
                RoundingModeRte,
                RoundingModeRtz,
                DenormPreserve,
                DenormFlushToZero,
            ],
        ),
        Environment::OpenCl => {
            let collectives = [WorkgroupCollectives, SubgroupCollectives];
            ([&collectives[..], &Feature::ORDERS_AND_SCOPES].concat(), &[KeepsSubnormals])
        }
    };
    features.extend([SubgroupExtendedTypes, DynamicBroadcastId]);
    features.extend(per_format.iter().flat_map(|feature| FloatFormat::IEEE.map(feature)));
    let floats = [AtomicKind::FloatExchange, AtomicKind::FloatAdd, AtomicKind::FloatMinMax];
    for kind in
        floats.iter().flat_map(|kind| FloatFormat::IEEE.map(kind)).chain([AtomicKind::Int64])
    {
        features.extend([AtomicMemory::Buffer, AtomicMemory::Workgroup].map(|at| Atomic(kind, at)));
    }
    features.retain(|feature| feature.is_offered_in(environment));
    features
}

/// Images have the formats whose channels are whole bytes, and no filtering. Attributes and
/// attachments have any channels of up to 32 bits. Nothing has a curve.
fn formats() -> ImageSupport {
    use ImageUse::*;
    let (mut support, every) = (ImageSupport::default(), ImageSupport::everything());
    support.sub_pixel_bits = SUB_PIXEL_BITS;
    for format in
        TexelFormat::all().filter(|it| !matches!(it.numeric(), Numeric::Srgb | Numeric::Ufloat))
    {
        let widths = || format.channels().iter().map(|channel| channel.bits);
        let is_plain =
            TexelFormat::common().any(|it| it == format) && widths().all(|it| it % 8 == 0);
        let is_offered = |&wanted: &ImageUse| {
            every.allows(format, wanted)
                && match wanted {
                    LinearFilter => false,
                    VertexAttribute | ColourAttachment | DepthAttachment => {
                        widths().all(|it| it <= 32)
                    }
                    _ => is_plain || format.is_depth(),
                }
        };
        support.allow(format, ImageUse::ALL.into_iter().filter(is_offered));
    }
    support
}

/// Why the texture unit cannot take a descriptor.
pub fn texture_lack(bound: &ImageBinding) -> Option<&'static str> {
    let image = bound.image().filter(|image| image.dim != ImageDim::Buffer);
    let mut sides = image.into_iter().flat_map(|it| it.size.into_iter().chain([it.slices()]));
    if sides.any(|side| side > LONGEST_SIDE) {
        return Some("an image of this size");
    }
    bound.sampler().is_some_and(Sampler::is_linear).then_some("linear filtering")
}

fn matrix_shapes() -> Vec<MatrixShape> {
    use {FloatFormat::*, ScalarType::Float};
    let (signed, unsigned) = (ScalarType::signed, ScalarType::unsigned);
    let rows = [
        ([8, 8, 8], Float(F16), Float(F16), false),
        ([16, 8, 8], Float(F16), Float(F32), false),
        ([8, 8, 8], Float(Bf16), Float(F32), false),
        ([8, 8, 16], Float(E4M3), Float(F32), false),
        ([8, 8, 16], Float(E5M2), Float(F16), false),
        ([8, 8, 8], unsigned(8), unsigned(32), false),
        ([8, 8, 8], signed(8), signed(32), false),
        ([8, 16, 8], unsigned(8), unsigned(32), true),
        ([8, 8, 16], signed(8), signed(32), true),
    ];
    let shape = |([m, n, k], factor, sum, saturating): ([u32; 3], _, _, _)| MatrixShape {
        m,
        n,
        k,
        a: factor,
        b: factor,
        c: sum,
        result: sum,
        saturating,
    };
    rows.map(shape).into()
}

#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub groups: [u32; 3],
    pub local: [u32; 3],
    /// What the module itself says of `local`: all ones if it leaves it to the launch.
    pub declared_local: [u32; 3],
    /// The lanes of a subgroup.
    pub width: u32,
    /// Lanes go through the workgroup in squares of two by two.
    pub square_quads: bool,
}

impl Geometry {
    /// The module has been specialised, and has one entry point. `at_launch` serves if it has no size.
    pub fn new(module: &Module, run: &Run, at_launch: Option<[u32; 3]>) -> Result<Self, Error> {
        let entry = &module.entry_points[0];
        let sizes = |parts: &[ValueId]| {
            let size = |&part| u32::try_from(module.constant_bits(part)?).ok();
            parts.iter().map(size).collect::<Option<Vec<_>>>()?.try_into().ok()
        };
        let declared = match entry.local_size {
            LocalSize::Fixed(size) => Some(size),
            LocalSize::Ids(parts) => sizes(&parts),
            LocalSize::BuiltIn(vector) => match &module[vector].def {
                Def::Composite(parts) => sizes(parts),
                _ => None,
            },
            LocalSize::AtLaunch => Some([1; 3]),
        };
        let declared_local = declared.unwrap_or([0; 3]);
        let at_launch = at_launch.filter(|_| entry.local_size == LocalSize::AtLaunch);
        let local = at_launch.unwrap_or(declared_local);
        let invocations = local.into_iter().fold(1, u32::saturating_mul);
        if !(1..=MOST_INVOCATIONS).contains(&invocations) {
            return Err(Error::Unsupported(format!("a workgroup of size {local:?}")));
        }
        let width = subgroup_width(module, run, invocations);
        if !WIDTHS.contains(&width) {
            return Err(Error::Unsupported(format!("a subgroup size of {width}")));
        }
        let square_quads = entry.has_mode(spirv::ExecutionMode::DerivativeGroupQuadsKHR, &[]);
        Ok(Self { groups: run.groups(), local, declared_local, width, square_quads })
    }

    /// Those of one workgroup.
    pub fn invocations(&self) -> u32 {
        self.local.iter().product()
    }

    pub fn subgroups(&self) -> u32 {
        self.invocations().div_ceil(self.width)
    }
}

fn subgroup_width(module: &Module, run: &Run, invocations: u32) -> u32 {
    let by_launch = run.stage().subgroups.size.map(|size| match size {
        SubgroupSize::Exactly(size) => size,
        SubgroupSize::Smallest => NARROWEST,
        SubgroupSize::Largest => WIDEST,
    });
    let by_kernel = module.entry_points[0].modes.iter().find_map(|mode| match mode {
        ExecutionMode::Plain(spirv::ExecutionMode::SubgroupSize, size) => size.first().copied(),
        _ => None,
    });
    let is_free = module.environment() == Environment::OpenCl
        || module.version >= Version::v1(6)
        || run.stage().subgroups.varying;
    let is_free = is_free && !module.is_graphics();
    let fitted = (invocations.next_power_of_two() / SUBGROUPS_WANTED).clamp(NARROWEST, WIDEST);
    by_launch.or(by_kernel).unwrap_or(if is_free { fitted } else { USUAL_WIDTH })
}
