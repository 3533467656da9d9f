//! The families of checks that a user can ask for, and what a target leaves untestable in each.

use super::support::Support;
use assay_ir::{
    AtomicKind, AtomicMemory, Construct, Family, Feature, Features, FloatFormat, Op, ScalarType,
    spirv::{BuiltIn, Capability},
};
use serde::{Deserialize, Serialize};
use std::{fmt, sync::LazyLock};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumMessage,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Profile {
    /// Integer and Boolean operations at every width
    Integer,
    /// Float operations, under every float control
    Float,
    /// Branches, loops, switches and calls
    Flow,
    /// Conversions, with every rounding mode and saturation
    Convert,
    /// bf16 and fp8
    Bf16,
    /// Subgroup and work-group operations
    Subgroup,
    /// Atomics and barriers
    Atomic,
    /// Invocation ids, sizes and derivatives
    Ids,
    /// Aggregates, shared memory and pointers
    Layout,
    /// Specialization constants and their operations
    Spec,
    /// Cooperative matrices
    Matrix,
    /// Buffer device addresses
    Address,
    /// Images, texel buffers and samplers, and accesses out of bounds
    Image,
    /// Draws, and what their stages hand on. Checks of other profiles then run inside stages.
    Varying,
    /// Kernels of several modules, and printf
    Link,
}

/// Something that a profile would test, and a target does not offer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Untestable {
    pub profile: Profile,
    pub what: String,
    pub why: String,
    /// Nothing is left of the profile.
    pub whole: bool,
}

/// The profiles that are meant: none stands for all.
pub fn meant(profiles: &[Profile]) -> &[Profile] {
    if profiles.is_empty() { Profile::ALL } else { profiles }
}

impl Profile {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// Whether anything of the profile can be tested on a target with these features.
    pub fn is_testable(self, features: &Features) -> bool {
        self.fits(Support { features, version: features.version })
    }

    pub(super) fn fits(self, support: Support) -> bool {
        match self {
            Self::Bf16 => {
                let narrow = [FloatFormat::Bf16, FloatFormat::E4M3].map(ScalarType::Float);
                narrow.into_iter().any(|scalar| support.has_type(scalar))
                    || support.offers(Op::ConvertFToBF16INTEL)
            }
            Self::Subgroup => subgroup_operations().any(|op| support.offers(op)),
            Self::Matrix => {
                support.is_vulkan()
                    && support.has_subgroups()
                    && support.can(Capability::CooperativeMatrixKHR)
                    && support.can(Capability::VulkanMemoryModel)
                    && (support.since(6) || support.has(Feature::FullSubgroups))
                    && !support.features.matrices.is_empty()
            }
            Self::Address => support.has_addresses(),
            Self::Link => !support.is_vulkan() && support.has(Feature::Libraries),
            Self::Image => {
                support.offers(Op::ImageFetch)
                    && support.has_texels(Op::ImageFetch, ScalarType::F32)
            }
            Self::Varying => support.is_vulkan() && support.has(Feature::Draws),
            _ => true,
        }
    }
}

fn subgroup_operations() -> impl Iterator<Item = Op> {
    static ALL: LazyLock<Vec<Op>> = LazyLock::new(|| {
        Op::ALL.iter().copied().filter(|op| op.row().family == Family::Subgroup).collect()
    });
    ALL.iter().copied()
}

/// What these profiles cannot test on a target with these features, and why.
pub fn untestable(profiles: &[Profile], features: &Features) -> Vec<Untestable> {
    let support = Support { features, version: features.version };
    let mut found = Vec::new();
    for &profile in meant(profiles) {
        let whole = !profile.fits(support);
        let gaps = if whole { vec![whole_gap(profile, support)] } else { gaps(profile, support) };
        for Gap { what, lack } in gaps {
            let why = match lack {
                Lack::Illegal => format!("{} does not allow it", features.environment),
                Lack::Offered => continue,
                Lack::NotOffered => "the target does not offer it".to_owned(),
                Lack::Ours(need) => {
                    format!("the target offers it, but our programs also need {need}")
                }
            };
            found.push(Untestable { profile, what: what.to_owned(), why, whole });
        }
    }
    found
}

const NARROW_BUFFERS: &str = "storage buffers of that width";
const LANES: &str = "SubgroupId, SubgroupLocalInvocationId and SubgroupSize";

struct Gap {
    what: &'static str,
    lack: Lack,
}

enum Lack {
    Offered,
    NotOffered,
    Illegal,
    /// It is we who fall short, by needing this as well.
    Ours(&'static str),
}

impl Gap {
    fn new(what: &'static str, legal: bool, offered: bool) -> Self {
        let lack = match (legal, offered) {
            (false, _) => Lack::Illegal,
            (true, false) => Lack::NotOffered,
            (true, true) => Lack::Offered,
        };
        Self { what, lack }
    }

    fn ours_if(self, is_claimed: bool, need: &'static str) -> Self {
        match self.lack {
            Lack::NotOffered if is_claimed => Self { lack: Lack::Ours(need), ..self },
            _ => self,
        }
    }

    fn of_type(what: &'static str, legal: bool, scalar: ScalarType, support: Support) -> Self {
        let is_claimed = scalar.capability().is_some_and(|capability| support.can(capability));
        Self::new(what, legal, support.has_type(scalar)).ours_if(is_claimed, NARROW_BUFFERS)
    }
}

fn whole_gap(profile: Profile, support: Support) -> Gap {
    let Support { features, version } = support;
    let is_claimed = |op| features.allows_op(op, version) && features.takes(Construct::Op(op));
    match profile {
        Profile::Matrix => Gap::new("cooperative matrices", support.is_vulkan(), false).ours_if(
            support.can(Capability::CooperativeMatrixKHR) && !features.matrices.is_empty(),
            "subgroup ids, full subgroups and the Vulkan memory model",
        ),
        Profile::Address => Gap::new("buffer device addresses", support.is_vulkan(), false),
        Profile::Image => Gap::new("Vulkan's images", support.is_vulkan(), false),
        Profile::Varying => Gap::new("draws", support.is_vulkan(), false),
        Profile::Link => Gap::new("libraries and printf", !support.is_vulkan(), false),
        Profile::Bf16 => Gap::new("bf16 and fp8", true, false).ours_if(
            support.can(Capability::BFloat16TypeKHR) || support.can(Capability::Float8EXT),
            NARROW_BUFFERS,
        ),
        _ => Gap::new("subgroup operations", true, false)
            .ours_if(support.is_vulkan() && subgroup_operations().any(is_claimed), LANES),
    }
}

fn gaps(profile: Profile, support: Support) -> Vec<Gap> {
    use {Capability as C, FloatFormat::*};
    let vulkan = support.is_vulkan();
    let anywhere = |what, offered| Gap::new(what, true, offered);
    let on_vulkan = |what, offered| Gap::new(what, vulkan, offered);
    let int = |what, bits| Gap::of_type(what, true, ScalarType::unsigned(bits), support);
    let float = |what, legal, format| Gap::of_type(what, legal, ScalarType::Float(format), support);
    let any_of = |ops: &[Op]| ops.iter().any(|&op| support.offers(op));
    let atomic = |kind| support.has(Feature::Atomic(kind, AtomicMemory::Buffer));
    match profile {
        Profile::Integer => vec![
            int("8-bit integers", 8),
            int("16-bit integers", 16),
            int("64-bit integers", 64),
            anywhere("bit fields", any_of(&[Op::BitFieldInsert, Op::BitFieldUExtract])),
            anywhere("integer dot products", any_of(&[Op::SDot, Op::UDot])),
            anywhere(
                "remainders of negative numbers",
                !vulkan || support.has(Feature::Maintenance8),
            ),
        ],
        Profile::Float => vec![
            float("f16", true, F16),
            float("f64", true, F64),
            anywhere(
                "NaN, infinity and -0 in library functions",
                !vulkan || support.can(C::FloatControls2),
            ),
            on_vulkan("arithmetic rounded toward zero", support.has(Feature::RoundingModeRtz(F32))),
            anywhere(
                "kept subnormals",
                support.has(Feature::DenormPreserve(F32))
                    || support.has(Feature::KeepsSubnormals(F32)),
            ),
        ],
        Profile::Convert => vec![
            Gap::new("saturation", !vulkan, true),
            Gap::new("rounding toward an infinity", !vulkan, true),
            on_vulkan("packs and OpQuantizeToF16", true),
        ],
        Profile::Bf16 => {
            vec![float("the bf16 type", vulkan, Bf16), float("the fp8 types", vulkan, E4M3)]
        }
        Profile::Subgroup => vec![
            anywhere("non-uniform scans", support.offers(Op::GroupNonUniformIAdd)),
            anywhere("clusters", support.can(C::GroupNonUniformClustered)),
            anywhere("rotation", support.offers(Op::GroupNonUniformRotateKHR)),
            on_vulkan(
                "quads",
                any_of(&[Op::GroupNonUniformQuadSwap, Op::GroupNonUniformQuadBroadcast]),
            ),
            on_vulkan(
                "maximal reconvergence",
                support.features.has_extension("SPV_KHR_maximal_reconvergence"),
            ),
        ],
        Profile::Atomic => vec![
            anywhere("64-bit atomics", atomic(AtomicKind::Int64)),
            anywhere("float atomics", atomic(AtomicKind::FloatAdd(F32))),
        ],
        Profile::Ids => vec![
            anywhere("subgroup ids", support.has_subgroups()).ours_if(
                vulkan
                    && support.takes_built_in(BuiltIn::SubgroupLocalInvocationId)
                    && support.can(C::GroupNonUniform),
                LANES,
            ),
            on_vulkan(
                "derivatives",
                support.can(C::ComputeDerivativeGroupQuadsKHR)
                    || support.can(C::ComputeDerivativeGroupLinearKHR),
            ),
        ],
        Profile::Layout => vec![
            on_vulkan(
                "explicit workgroup layout",
                support.can(C::WorkgroupMemoryExplicitLayoutKHR),
            ),
            on_vulkan("untyped pointers", support.can(C::UntypedPointersKHR)),
            anywhere("pointer arithmetic", support.offers(Op::PtrAccessChain)),
        ],
        Profile::Spec => vec![anywhere("overriding values", support.overrides_constants())],
        Profile::Address => vec![int("addresses as 64-bit integers", 64)],
        Profile::Image => vec![
            int("conversions to 16-bit integers", 16),
            float("conversions to f16", true, F16),
            anywhere("texel buffers", support.can(C::SampledBuffer)),
            anywhere("images out of bounds", support.has(Feature::RobustImageAccess)),
            anywhere("buffers out of bounds", support.has(Feature::RobustBufferAccess2)),
        ],
        Profile::Varying => vec![
            anywhere("geometry stages", support.can(C::Geometry)),
            anywhere("tessellation", support.can(C::Tessellation)),
            anywhere("task and mesh stages", support.can(C::MeshShadingEXT)),
            anywhere("16-bit varyings", support.can(C::StorageInputOutput16)),
            anywhere("per-vertex inputs", support.can(C::FragmentBarycentricKHR)),
            anywhere("other profiles in the vertex stage", support.has(Feature::VertexStores)),
            anywhere("other profiles in the fragment stage", support.has(Feature::FragmentStores)),
        ],
        Profile::Link => vec![anywhere("LinkOnceODR", support.links_once())],
        Profile::Flow | Profile::Matrix => Vec::new(),
    }
}

impl fmt::Display for Untestable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} ({})", self.profile, self.what, self.why)
    }
}
