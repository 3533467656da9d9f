//! What a module of one SPIR-V version may use on one target.

use super::{shape::Shape, values};
use assay_ir::{
    Construct, Environment, Family, Feature, Features, Op, ScalarType, Version,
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
        self.features.allows_capability(capability, self.version)
    }

    pub fn has_extension(self, name: &str) -> bool {
        self.features.allows_extension(name, self.version)
    }

    /// Whether values of the type can be computed with, and kept in the main buffers.
    pub fn has_type(self, scalar: ScalarType) -> bool {
        let shape = Shape::scalar(scalar);
        scalar.capability().is_none_or(|capability| self.can(capability))
            && self.stores(scalar, StorageClass::StorageBuffer)
            && (self.is_vulkan() || !(shape.is_signed() || shape.is_narrow_float()))
    }

    /// Whether the type may be part of a block in this class.
    pub fn stores(self, scalar: ScalarType, class: StorageClass) -> bool {
        !self.is_vulkan()
            || assay_ir::storage_capability(class, scalar.bits()).is_none_or(|each| self.can(each))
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
        use BuiltIn::{SubgroupId, SubgroupLocalInvocationId, SubgroupSize};
        if self.is_vulkan() {
            let recorded = [SubgroupId, SubgroupLocalInvocationId, SubgroupSize];
            self.can(Capability::GroupNonUniform)
                && recorded.into_iter().all(|built_in| self.takes_built_in(built_in))
        } else {
            self.has(Feature::SubgroupCollectives)
        }
    }

    /// Whether a shader can reach buffers by their device addresses.
    pub fn has_addresses(self) -> bool {
        self.is_vulkan()
            && self.can(Capability::PhysicalStorageBufferAddresses)
            && self.offers(Op::Bitcast)
    }

    pub fn links_once(self) -> bool {
        self.has_extension("SPV_KHR_linkonce_odr")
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

    /// A kernel has only unsigned types, whatever its opcodes.
    pub fn mixes_signs(self) -> bool {
        !self.is_vulkan() || self.features.takes(Construct::MixedSignedness)
    }

    pub fn takes_constant(self, scalar: ScalarType, bits: u64) -> bool {
        values::is_finite(scalar, bits) || self.features.takes(Construct::NonFiniteConstant)
    }

    /// Whether the operation may appear at all. Its types may need more.
    pub fn offers(self, op: Op) -> bool {
        self.features.allows_op(op, self.version)
            && self.has_operands_for(op)
            && self.features.takes(Construct::Op(op))
    }

    /// Whether the target has the pointers, scopes and orders that the checks give the operation.
    fn has_operands_for(self, op: Op) -> bool {
        use Op::*;
        let is_kernel = !self.is_vulkan();
        match op {
            _ if op.row().family == Family::Image => self.has(Feature::Images),
            AtomicFlagTestAndSet | AtomicFlagClear => {
                self.has(Feature::OrderedAtomics) && self.has(Feature::WorkgroupScopeAtomics)
            }
            ControlBarrier | MemoryBarrier if is_kernel => {
                self.has(Feature::SequentiallyConsistentFences)
                    || self.has(Feature::AcquireReleaseFences)
            }
            PtrEqual | PtrNotEqual | PtrDiff | PtrAccessChain | UntypedPtrAccessChainKHR => {
                is_kernel || self.can(Capability::VariablePointersStorageBuffer)
            }
            ConvertPtrToU | ConvertUToPtr => {
                is_kernel || self.has_addresses() && self.can(Capability::Int64)
            }
            CopyMemorySized => is_kernel,
            _ if op.row().family == Family::Subgroup => {
                self.has_subgroups()
                    || op.capabilities() == [Capability::Groups]
                        && self.has(Feature::WorkgroupCollectives)
            }
            _ => true,
        }
    }
}
