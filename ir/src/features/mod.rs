//! What a target advertises. The generator stays inside it, and the oracle reads its float rules.

mod assumption;
mod names;
mod presets;

pub use assumption::Assumption;

use crate::{FloatFormat, ImageSupport, Op, ScalarType};
use serde::{Deserialize, Serialize};
use spirv::Capability;
use std::{collections::BTreeSet, fmt};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Environment {
    Vulkan,
    OpenCl,
}

impl fmt::Display for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Vulkan => "vulkan",
            Self::OpenCl => "opencl",
        })
    }
}

/// A version of SPIR-V.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version {
    pub major: u8,
    pub minor: u8,
}

impl Version {
    pub const LATEST: Self = Self::v1(6);

    pub const fn v1(minor: u8) -> Self {
        Self { major: 1, minor }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// Something a target may offer that no SPIR-V capability stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Feature {
    /// `LocalSizeId`, and looser interface matching.
    Maintenance4,
    /// Signed remainders of negative numbers are defined.
    Maintenance8,
    /// Bit operations at widths other than 32.
    Maintenance9,
    /// Subgroup operations on 8-, 16- and 64-bit integers and f16; on OpenCL, on vectors too.
    SubgroupExtendedTypes,
    /// A launch may ask for full subgroups.
    FullSubgroups,
    /// A launch may let the subgroup size vary.
    VaryingSubgroupSize,
    /// A `Broadcast` id need not be constant.
    DynamicBroadcastId,
    /// `OpGroup*` with Workgroup scope.
    WorkgroupCollectives,
    /// `OpGroup*` with Subgroup scope, and the subgroup built-ins of a kernel.
    SubgroupCollectives,
    ZeroInitializeWorkgroupMemory,
    ScalarBlockLayout,
    /// Out-of-bounds buffer accesses stay inside the buffer. Enabled only for a case that needs it.
    RobustBufferAccess,
    SignedZeroInfNanPreserve(FloatFormat),
    RoundingModeRte(FloatFormat),
    RoundingModeRtz(FloatFormat),
    DenormPreserve(FloatFormat),
    DenormFlushToZero(FloatFormat),
    /// Widths may differ in their rounding mode.
    IndependentRoundingModes,
    /// Widths may differ in their denormal mode.
    IndependentDenormModes,
    /// OpenCL's `CL_FP_DENORM`.
    KeepsSubnormals(FloatFormat),
    /// OpenCL: f16 arithmetic rounds toward zero.
    HalfRoundsTowardZero,
    /// OpenCL: atomics that acquire and release.
    OrderedAtomics,
    SequentiallyConsistentAtomics,
    /// No device has it, since OpenCL keeps that scope for fences.
    InvocationScopeAtomics,
    WorkgroupScopeAtomics,
    DeviceScopeAtomics,
    AllDevicesScopeAtomics,
    /// OpenCL: barriers that are relaxed, acquire or release. They all have Workgroup scope.
    AcquireReleaseFences,
    SequentiallyConsistentFences,
    InvocationScopeFences,
    DeviceScopeFences,
    AllDevicesScopeFences,
    /// Atomics on anything but 32-bit integers.
    Atomic(AtomicKind, AtomicMemory),
    /// Images, texel buffers and samplers, in the formats that [`Features::images`] lists.
    Images,
    /// Atomics on texels that are not 32-bit integers.
    ImageAtomic(AtomicKind),
    /// The address mode of that name.
    MirrorClampToEdge,
    /// Out of bounds, a buffer reads as zero and ignores writes.
    RobustBufferAccess2,
    /// Likewise for an image, with an alpha of 0 or 1 if its format has none.
    RobustImageAccess,
    /// Likewise, and that alpha is 1.
    RobustImageAccess2,
    /// Graphics pipelines.
    Draws,
    /// Storage buffers and images in the stages before the rasteriser, but for task and mesh.
    VertexStores,
    FragmentStores,
    ProvokingVertexLast,
    DepthClamp,
    /// A depth outside 0 to 1 is clamped, where it is otherwise undefined.
    DepthClampZeroOne,
    /// Indices of 8 bits.
    ByteIndices,
    /// Subgroup operations in a stage of a draw.
    SubgroupsIn(spirv::ExecutionModel),
    /// Quad operations in every stage that has subgroups, and not only in the fragment stage.
    QuadsInAllStages,
    /// The driver is reached through OpenGL, whose shaders are Vulkan's in another dialect, and which
    /// promises less of floats.
    Opengl,
    /// OpenCL: a stage of several modules. No preset has it: a target that links says so itself.
    Libraries,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum AtomicKind {
    Int64,
    /// Load, store and exchange.
    FloatExchange(FloatFormat),
    FloatAdd(FloatFormat),
    FloatMinMax(FloatFormat),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum AtomicMemory {
    Buffer,
    Workgroup,
}

/// Something that every driver must take, but that a tool may not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Construct {
    Op(Op),
    /// The inclusive and exclusive forms of a subgroup operation.
    Scan(Op),
    BuiltIn(spirv::BuiltIn),
    Decoration(spirv::Decoration),
    SpecConstantOp,
    /// A constant that is infinite or NaN.
    NonFiniteConstant,
    /// Integer types whose signs disagree with their instruction's opcode, or with each other.
    MixedSignedness,
    /// An image and its sampler in one variable.
    CombinedSampler,
    /// An array, a matrix or a struct that one stage hands to the next.
    AggregateVarying,
    /// A block of varyings, whose members have locations of their own.
    BlockVarying,
    /// A varying of 64 bits.
    WideVarying,
    /// Bits that change both their shape and their kind in one instruction.
    TypedPacking,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subgroups {
    /// The size when nothing is asked for, if the target states one.
    pub usual: Option<u32>,
    pub min: u32,
    pub max: u32,
    /// The sizes that a launch or a kernel may require.
    pub requirable: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Limits {
    pub workgroup_size: [u32; 3],
    pub workgroup_invocations: u32,
    pub workgroup_memory_bytes: u32,
    pub storage_buffers: u32,
    pub push_constant_bytes: u32,
}

/// One cooperative multiply-add that a target runs, at Subgroup scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MatrixShape {
    pub m: u32,
    pub n: u32,
    pub k: u32,
    pub a: ScalarType,
    pub b: ScalarType,
    pub c: ScalarType,
    pub result: ScalarType,
    pub saturating: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Features {
    pub environment: Environment,
    /// The newest SPIR-V that the target takes.
    pub version: Version,
    pub capabilities: BTreeSet<Capability>,
    /// SPIR-V extensions, such as `SPV_KHR_maximal_reconvergence`.
    pub extensions: BTreeSet<String>,
    pub features: BTreeSet<Feature>,
    pub subgroups: Subgroups,
    pub limits: Limits,
    pub matrices: Vec<MatrixShape>,
    #[serde(default)]
    pub images: ImageSupport,
    /// Empty for a driver.
    #[doc(hidden)]
    pub refused: BTreeSet<Construct>,
    /// What the case that is being judged takes for granted. No target advertises any.
    #[doc(hidden)]
    #[serde(skip)]
    pub assumed: BTreeSet<Assumption>,
}

impl Features {
    /// A device with no capability, extension or optional feature yet.
    pub fn new(
        environment: Environment,
        version: Version,
        subgroups: Subgroups,
        limits: Limits,
    ) -> Self {
        Self {
            environment,
            version,
            subgroups,
            limits,
            capabilities: BTreeSet::new(),
            extensions: BTreeSet::new(),
            features: BTreeSet::new(),
            matrices: Vec::new(),
            images: ImageSupport::default(),
            refused: BTreeSet::new(),
            assumed: BTreeSet::new(),
        }
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    #[doc(hidden)]
    pub fn takes(&self, construct: Construct) -> bool {
        !self.refused.contains(&construct)
    }

    pub fn has_capability(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    pub fn has_extension(&self, extension: &str) -> bool {
        self.extensions.contains(extension)
    }
}
