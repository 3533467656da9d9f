//! What a module of one SPIR-V version may use on one target.

use super::{shape::Shape, values};
use assay_ir::{
    Construct, Environment, Feature, Features, FloatFormat, Op, ScalarType, Version,
    spirv::{BuiltIn, Capability, Decoration, StorageClass},
};

#[derive(Clone, Copy)]
pub struct Support<'a> {
    pub features: &'a Features,
    pub version: Version,
}

impl Support<'_> {
    pub fn is_vulkan(self) -> bool {
        self.features.environment == Environment::Vulkan
    }

    pub fn since(self, minor: u8) -> bool {
        self.version >= Version::v1(minor)
    }

    pub fn has(self, feature: Feature) -> bool {
        self.features.has(feature)
    }

    pub fn can(self, capability: Capability) -> bool {
        use Capability::*;
        let reachable = match capability {
            SubgroupDispatch => self.since(1),
            FloatControls2 => self.since(2),
            GroupNonUniform
            | GroupNonUniformVote
            | GroupNonUniformArithmetic
            | GroupNonUniformBallot
            | GroupNonUniformShuffle
            | GroupNonUniformShuffleRelative
            | GroupNonUniformClustered
            | GroupNonUniformQuad
            | GroupNonUniformRotateKHR
            | QuadControlKHR
            | CooperativeMatrixKHR => self.since(3),
            WorkgroupMemoryExplicitLayoutKHR => self.since(4),
            UniformDecoration => self.since(6),
            StorageBuffer16BitAccess
            | UniformAndStorageBuffer16BitAccess
            | StoragePushConstant16 => self.core_or(3, "SPV_KHR_16bit_storage"),
            StorageBuffer8BitAccess | UniformAndStorageBuffer8BitAccess | StoragePushConstant8 => {
                self.core_or(5, "SPV_KHR_8bit_storage")
            }
            VariablePointers | VariablePointersStorageBuffer => {
                self.core_or(3, "SPV_KHR_variable_pointers")
            }
            DenormPreserve
            | DenormFlushToZero
            | SignedZeroInfNanPreserve
            | RoundingModeRTE
            | RoundingModeRTZ => self.core_or(4, "SPV_KHR_float_controls"),
            VulkanMemoryModel => self.since(3) && self.core_or(5, "SPV_KHR_vulkan_memory_model"),
            DotProduct => self.core_or(6, "SPV_KHR_integer_dot_product"),
            _ => true,
        };
        reachable && self.features.has_capability(capability)
    }

    pub fn core_or(self, minor: u8, extension: &str) -> bool {
        self.since(minor) || self.features.has_extension(extension)
    }

    /// Whether values of the type can be computed with, and kept in the main buffers.
    pub fn has_type(self, scalar: ScalarType) -> bool {
        let shape = Shape::scalar(scalar);
        capability_of(scalar).is_none_or(|capability| self.can(capability))
            && self.stores(scalar, StorageClass::StorageBuffer)
            && (self.is_vulkan() || !(shape.is_signed() || shape.is_narrow_float()))
    }

    /// Whether the type may be part of a block in this class.
    pub fn stores(self, scalar: ScalarType, class: StorageClass) -> bool {
        use Capability::*;
        let (byte, half) = match class {
            _ if !self.is_vulkan() => return true,
            StorageClass::Uniform => {
                (UniformAndStorageBuffer8BitAccess, UniformAndStorageBuffer16BitAccess)
            }
            StorageClass::PushConstant => (StoragePushConstant8, StoragePushConstant16),
            StorageClass::Workgroup => (
                WorkgroupMemoryExplicitLayout8BitAccessKHR,
                WorkgroupMemoryExplicitLayout16BitAccessKHR,
            ),
            _ => (StorageBuffer8BitAccess, StorageBuffer16BitAccess),
        };
        match scalar.bits() {
            8 => self.can(byte),
            16 => self.can(half),
            _ => true,
        }
    }

    pub fn has_count(self, count: u32) -> bool {
        match count {
            1..=4 => true,
            8 | 16 => !self.is_vulkan() && self.can(Capability::Vector16),
            _ => false,
        }
    }

    /// The type of ids, sizes and flat indices.
    pub fn size_type(self) -> Shape {
        Shape::scalar(ScalarType::unsigned(if self.is_vulkan() { 32 } else { 64 }))
    }

    /// Whether a program can read which subgroup and lane it is.
    pub fn has_subgroups(self) -> bool {
        if self.is_vulkan() {
            self.can(Capability::GroupNonUniform)
        } else {
            self.has(Feature::SubgroupCollectives)
        }
    }

    /// `clSetProgramSpecializationConstant` came with OpenCL 2.2, and so with SPIR-V 1.2.
    pub fn overrides_constants(self) -> bool {
        self.is_vulkan() || self.features.version >= Version::v1(2)
    }

    pub fn takes_built_in(self, built_in: BuiltIn) -> bool {
        self.features.takes(Construct::BuiltIn(built_in))
    }

    pub fn takes_decoration(self, decoration: Decoration) -> bool {
        self.features.takes(Construct::Decoration(decoration))
    }

    pub fn takes_constant(self, scalar: ScalarType, bits: u64) -> bool {
        values::is_finite(scalar, bits) || self.features.takes(Construct::NonFiniteConstant)
    }

    /// Whether the operation may appear at all. Its types may need more.
    pub fn offers(self, op: Op) -> bool {
        use {Capability as C, Op::*};
        let pointer_arithmetic = !self.is_vulkan() || self.can(C::VariablePointersStorageBuffer);
        let allowed = match op {
            BitReverse | BitFieldInsert | BitFieldSExtract | BitFieldUExtract => {
                self.is_vulkan() || self.can(C::BitInstructions)
            }
            SDot | UDot | SUDot | SDotAccSat | UDotAccSat | SUDotAccSat => self.can(C::DotProduct),
            ExpectKHR | AssumeTrueKHR => self.can(C::ExpectAssumeKHR),
            FmaKHR => self.can(C::FMAKHR),
            LessOrGreater => !self.since(6),
            AtomicCompareExchangeWeak => !self.since(4),
            AtomicFlagTestAndSet | AtomicFlagClear => {
                self.has(Feature::OrderedAtomics) && self.has(Feature::WorkgroupScopeAtomics)
            }
            ControlBarrier | MemoryBarrier => {
                self.is_vulkan()
                    || self.has(Feature::SequentiallyConsistentFences)
                    || self.has(Feature::AcquireReleaseFences)
            }
            ConvertFToBF16INTEL | ConvertBF16ToFINTEL => self.can(C::BFloat16ConversionINTEL),
            CopyLogical => self.since(4),
            PtrEqual | PtrNotEqual | PtrDiff => self.since(4) && pointer_arithmetic,
            PtrAccessChain => pointer_arithmetic,
            ConvertPtrToU | ConvertUToPtr | CopyMemorySized => !self.is_vulkan(),
            UntypedAccessChainKHR | UntypedInBoundsAccessChainKHR | UntypedArrayLengthKHR => {
                self.can(C::UntypedPointersKHR)
            }
            UntypedPtrAccessChainKHR => self.can(C::UntypedPointersKHR) && pointer_arithmetic,
            PtrCastToGeneric | GenericCastToPtr | GenericCastToPtrExplicit => {
                self.can(C::GenericPointer)
            }
            ClVloadHalf | ClVloadHalfn | ClVloadaHalfn | ClVstoreHalf | ClVstoreHalfR
            | ClVstoreHalfn | ClVstoreHalfnR | ClVstoreaHalfn | ClVstoreaHalfnR => {
                self.can(C::Float16Buffer)
            }
            _ if op.row().family == assay_ir::Family::Subgroup => self.offers_group(op),
            _ => true,
        };
        allowed
            && op.is_legal_in(self.features.environment)
            && self.features.takes(Construct::Op(op))
    }

    fn offers_group(self, op: Op) -> bool {
        use {Capability as C, Op::*};
        let capability = match op {
            GroupAll | GroupAny | GroupBroadcast | GroupIAdd | GroupSMin | GroupUMin
            | GroupSMax | GroupUMax | GroupFAdd | GroupFMin | GroupFMax => {
                return self.can(C::Groups)
                    && (self.has_subgroups() || self.has(Feature::WorkgroupCollectives));
            }
            GroupNonUniformElect => C::GroupNonUniform,
            GroupNonUniformAll | GroupNonUniformAny | GroupNonUniformAllEqual => {
                C::GroupNonUniformVote
            }
            GroupNonUniformBroadcast
            | GroupNonUniformBroadcastFirst
            | GroupNonUniformBallot
            | GroupNonUniformInverseBallot
            | GroupNonUniformBallotBitExtract
            | GroupNonUniformBallotBitCount
            | GroupNonUniformBallotFindLSB
            | GroupNonUniformBallotFindMSB => C::GroupNonUniformBallot,
            GroupNonUniformShuffle | GroupNonUniformShuffleXor => C::GroupNonUniformShuffle,
            GroupNonUniformShuffleUp | GroupNonUniformShuffleDown => {
                C::GroupNonUniformShuffleRelative
            }
            GroupNonUniformRotateKHR => C::GroupNonUniformRotateKHR,
            GroupNonUniformQuadBroadcast | GroupNonUniformQuadSwap => C::GroupNonUniformQuad,
            GroupNonUniformQuadAllKHR | GroupNonUniformQuadAnyKHR => C::QuadControlKHR,
            _ => C::GroupNonUniformArithmetic,
        };
        self.has_subgroups() && self.can(capability)
    }
}

/// What a module declares to compute with the type.
fn capability_of(scalar: ScalarType) -> Option<Capability> {
    match scalar {
        ScalarType::Int { bits: 8, .. } => Some(Capability::Int8),
        ScalarType::Int { bits: 16, .. } => Some(Capability::Int16),
        ScalarType::Int { bits: 64, .. } => Some(Capability::Int64),
        ScalarType::Float(FloatFormat::F16) => Some(Capability::Float16),
        ScalarType::Float(FloatFormat::F64) => Some(Capability::Float64),
        ScalarType::Float(FloatFormat::Bf16) => Some(Capability::BFloat16TypeKHR),
        ScalarType::Float(FloatFormat::E4M3 | FloatFormat::E5M2) => Some(Capability::Float8EXT),
        _ => None,
    }
}
