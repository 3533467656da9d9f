//! The families of checks that a user can ask for, and what a target leaves untestable in each.

use super::support::Support;
use assay_ir::{
    AtomicKind, AtomicMemory, Feature, Features, FloatFormat, Op, ScalarType, spirv::Capability,
};
use serde::{Deserialize, Serialize};
use std::fmt;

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
            Self::Subgroup => {
                support.offers(Op::GroupNonUniformElect) || support.offers(Op::GroupAll)
            }
            Self::Matrix => {
                support.is_vulkan()
                    && support.has_subgroups()
                    && support.can(Capability::CooperativeMatrixKHR)
                    && support.can(Capability::VulkanMemoryModel)
                    && (support.since(6) || support.has(Feature::FullSubgroups))
                    && !support.features.matrices.is_empty()
            }
            Self::Address => support.has_addresses(),
            Self::Image => {
                support.offers(Op::ImageFetch)
                    && support.has_texels(Op::ImageFetch, ScalarType::F32)
            }
            _ => true,
        }
    }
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
            };
            found.push(Untestable { profile, what: what.to_owned(), why, whole });
        }
    }
    found
}

struct Gap {
    what: &'static str,
    lack: Lack,
}

enum Lack {
    Offered,
    NotOffered,
    Illegal,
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
}

fn whole_gap(profile: Profile, support: Support) -> Gap {
    match profile {
        Profile::Matrix => Gap::new("cooperative matrices", support.is_vulkan(), false),
        Profile::Address => Gap::new("buffer device addresses", support.is_vulkan(), false),
        Profile::Image => Gap::new("Vulkan's images", support.is_vulkan(), false),
        Profile::Bf16 => Gap::new("bf16 and fp8", true, false),
        _ => Gap::new("subgroup operations", true, false),
    }
}

fn gaps(profile: Profile, support: Support) -> Vec<Gap> {
    use {Capability as C, FloatFormat::*};
    let vulkan = support.is_vulkan();
    let anywhere = |what, offered| Gap::new(what, true, offered);
    let on_vulkan = |what, offered| Gap::new(what, vulkan, offered);
    let int = |bits| support.has_type(ScalarType::unsigned(bits));
    let float = |format| support.has_type(ScalarType::Float(format));
    let atomic = |kind| support.has(Feature::Atomic(kind, AtomicMemory::Buffer));
    match profile {
        Profile::Integer => vec![
            anywhere("8-bit integers", int(8)),
            anywhere("16-bit integers", int(16)),
            anywhere("64-bit integers", int(64)),
            anywhere("bit fields", support.offers(Op::BitFieldInsert)),
            anywhere("integer dot products", support.offers(Op::SDot)),
            anywhere(
                "remainders of negative numbers",
                !vulkan || support.has(Feature::Maintenance8),
            ),
        ],
        Profile::Float => vec![
            anywhere("f16", float(F16)),
            anywhere("f64", float(F64)),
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
            vec![on_vulkan("the bf16 type", float(Bf16)), on_vulkan("the fp8 types", float(E4M3))]
        }
        Profile::Subgroup => vec![
            anywhere("non-uniform scans", support.offers(Op::GroupNonUniformIAdd)),
            anywhere("clusters", support.can(C::GroupNonUniformClustered)),
            anywhere("rotation", support.offers(Op::GroupNonUniformRotateKHR)),
            on_vulkan("quads", support.offers(Op::GroupNonUniformQuadSwap)),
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
            anywhere("subgroup ids", support.has_subgroups()),
            on_vulkan("derivatives", support.can(C::ComputeDerivativeGroupQuadsKHR)),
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
        Profile::Address => vec![anywhere("addresses as 64-bit integers", int(64))],
        Profile::Image => vec![
            anywhere("16-bit conversions", int(16) && float(F16)),
            anywhere("texel buffers", support.can(C::SampledBuffer)),
            anywhere("images out of bounds", support.has(Feature::RobustImageAccess)),
            anywhere("buffers out of bounds", support.has(Feature::RobustBufferAccess2)),
        ],
        Profile::Flow | Profile::Matrix => Vec::new(),
    }
}

impl fmt::Display for Untestable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} ({})", self.profile, self.what, self.why)
    }
}
