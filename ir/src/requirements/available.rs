//! The survey turned round: what a module of one version may use on a target, asked before it is built.

use super::{extensions_of, first_version, is_core};
use crate::{AtomicKind, Environment, Features, FloatFormat, Op, ScalarType, Version};
use spirv::{
    Capability::{self, *},
    StorageClass,
};

impl Features {
    pub fn allows_extension(&self, name: &str, version: Version) -> bool {
        is_core(name, version) || self.has_extension(name)
    }

    pub fn allows_capability(&self, capability: Capability, version: Version) -> bool {
        let has_extension = || {
            let any = extensions_of(capability);
            any.is_empty() || any.iter().any(|name| self.allows_extension(name, version))
        };
        self.has_capability(capability)
            && version >= first_version(capability).max(extension_version(capability))
            && has_extension()
    }

    /// Whether the operation may appear at all. Its operands may need more.
    pub fn allows_op(&self, op: Op, version: Version) -> bool {
        let basic = match self.environment {
            Environment::Vulkan => [Shader, Matrix],
            Environment::OpenCl => [Kernel, Addresses],
        };
        let allows =
            |&each: &Capability| basic.contains(&each) || self.allows_capability(each, version);
        let (row, any) = (op.row(), op.capabilities());
        op.is_legal_in(self.environment)
            && version >= row.first_version
            && row.end_version.is_none_or(|end| version < end)
            && (any.is_empty() || any.iter().any(allows))
            && row.operand_capability.iter().all(allows)
    }
}

/// The version that a capability's extension builds on. A module that is read is not held to it.
fn extension_version(capability: Capability) -> Version {
    Version::v1(match capability {
        FloatControls2 => 2,
        GroupNonUniformRotateKHR | QuadControlKHR | CooperativeMatrixKHR => 3,
        _ => 0,
    })
}

impl ScalarType {
    /// What a module declares to compute with the type.
    pub fn capability(self) -> Option<Capability> {
        Some(match self {
            Self::Int { bits: 8, .. } => Int8,
            Self::Int { bits: 16, .. } => Int16,
            Self::Int { bits: 64, .. } => Int64,
            Self::Float(FloatFormat::F16) => Float16,
            Self::Float(FloatFormat::F64) => Float64,
            Self::Float(FloatFormat::Bf16) => BFloat16TypeKHR,
            Self::Float(FloatFormat::E4M3 | FloatFormat::E5M2) => Float8EXT,
            _ => return None,
        })
    }
}

/// What a shader declares to keep scalars of this width in a block of this class.
pub fn storage_capability(class: StorageClass, bits: u32) -> Option<Capability> {
    Some(match (class, bits) {
        (StorageClass::Uniform, 8) => UniformAndStorageBuffer8BitAccess,
        (StorageClass::Uniform, 16) => UniformAndStorageBuffer16BitAccess,
        (StorageClass::PushConstant, 8) => StoragePushConstant8,
        (StorageClass::PushConstant, 16) => StoragePushConstant16,
        (StorageClass::Workgroup, 8) => WorkgroupMemoryExplicitLayout8BitAccessKHR,
        (StorageClass::Workgroup, 16) => WorkgroupMemoryExplicitLayout16BitAccessKHR,
        (_, 8) => StorageBuffer8BitAccess,
        (_, 16) => StorageBuffer16BitAccess,
        _ => return None,
    })
}

impl AtomicKind {
    /// `None` for 32-bit integers, which every target has, and for types that no atomic takes.
    pub fn of(op: Op, scalar: ScalarType) -> Option<Self> {
        Some(match (op, scalar) {
            (_, ScalarType::Int { bits: 64, .. }) => Self::Int64,
            (Op::AtomicFAddEXT, ScalarType::Float(format)) => Self::FloatAdd(format),
            (Op::AtomicFMinEXT | Op::AtomicFMaxEXT, ScalarType::Float(format)) => {
                Self::FloatMinMax(format)
            }
            (_, ScalarType::Float(format)) => Self::FloatExchange(format),
            _ => return None,
        })
    }

    pub fn capability(self) -> Option<Capability> {
        use FloatFormat::{F16, F32, F64};
        Some(match self {
            Self::Int64 => Int64Atomics,
            Self::FloatAdd(F16) => AtomicFloat16AddEXT,
            Self::FloatAdd(F32) => AtomicFloat32AddEXT,
            Self::FloatAdd(F64) => AtomicFloat64AddEXT,
            Self::FloatMinMax(F16) => AtomicFloat16MinMaxEXT,
            Self::FloatMinMax(F32) => AtomicFloat32MinMaxEXT,
            Self::FloatMinMax(F64) => AtomicFloat64MinMaxEXT,
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The minor versions of SPIR-V in which the operation may be used.
    fn versions(features: &Features, op: Op) -> Vec<u8> {
        (0..=6).filter(|&minor| features.allows_op(op, Version::v1(minor))).collect()
    }

    #[test]
    fn an_operation_lasts_from_the_version_that_brings_it_to_the_one_that_removes_it() {
        let kernels = Features::everything(Environment::OpenCl);
        assert_eq!(versions(&kernels, Op::CopyLogical), [4, 5, 6]);
        assert_eq!(versions(&kernels, Op::AtomicCompareExchangeWeak), [0, 1, 2, 3]);
        assert_eq!(versions(&kernels, Op::LessOrGreater), [0, 1, 2, 3, 4, 5]);
        assert_eq!(versions(&kernels, Op::GroupNonUniformElect), [3, 4, 5, 6]);
        assert_eq!(versions(&kernels, Op::GlslSin), [0; 0]);
    }

    #[test]
    fn an_operation_needs_its_capability_and_that_its_extension() {
        let mut shaders = Features::everything(Environment::Vulkan);
        assert_eq!(versions(&shaders, Op::SDot), [0, 1, 2, 3, 4, 5, 6]);
        shaders.extensions.remove("SPV_KHR_integer_dot_product");
        assert_eq!(versions(&shaders, Op::SDot), [6]);
        // The grammar would settle for `GroupNonUniformClustered`, which allows no plain reduction.
        shaders.capabilities.remove(&GroupNonUniformArithmetic);
        assert_eq!(versions(&shaders, Op::GroupNonUniformIAdd), [0; 0]);
        let least = |environment| versions(&Features::minimal(environment), Op::BitReverse).len();
        assert_eq!([Environment::Vulkan, Environment::OpenCl].map(least), [7, 0]);
    }
}
