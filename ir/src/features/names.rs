//! Features and versions as users spell them: `maintenance8`, `denorm-preserve-f32`, `1.3`.

use super::{AtomicKind, AtomicMemory, Feature, Version};
use crate::FloatFormat;
use std::{fmt, str::FromStr};

impl Feature {
    /// The memory orders and scopes that an OpenCL device may report.
    pub const ORDERS_AND_SCOPES: [Self; 10] = [
        Self::OrderedAtomics,
        Self::SequentiallyConsistentAtomics,
        Self::WorkgroupScopeAtomics,
        Self::DeviceScopeAtomics,
        Self::AllDevicesScopeAtomics,
        Self::AcquireReleaseFences,
        Self::SequentiallyConsistentFences,
        Self::InvocationScopeFences,
        Self::DeviceScopeFences,
        Self::AllDevicesScopeFences,
    ];

    /// What an application must ask for, since it changes the code that is compiled.
    pub const ROBUSTNESS: [Self; 4] = [
        Self::RobustBufferAccess,
        Self::RobustBufferAccess2,
        Self::RobustImageAccess,
        Self::RobustImageAccess2,
    ];

    /// What only a draw can use.
    pub fn of_draws() -> impl Iterator<Item = Self> {
        use {Feature::*, spirv::ExecutionModel::*};
        let stages = [
            Vertex,
            TessellationControl,
            TessellationEvaluation,
            Geometry,
            Fragment,
            TaskEXT,
            MeshEXT,
        ];
        [
            Draws,
            VertexStores,
            FragmentStores,
            ProvokingVertexLast,
            DepthClamp,
            DepthClampZeroOne,
            ByteIndices,
            QuadsInAllStages,
        ]
        .into_iter()
        .chain(stages.map(SubgroupsIn))
    }

    pub fn all() -> impl Iterator<Item = Self> {
        use Feature::*;
        let plain = [
            Maintenance4,
            Maintenance8,
            Maintenance9,
            SubgroupExtendedTypes,
            FullSubgroups,
            VaryingSubgroupSize,
            DynamicBroadcastId,
            WorkgroupCollectives,
            SubgroupCollectives,
            ZeroInitializeWorkgroupMemory,
            ScalarBlockLayout,
            Images,
            MirrorClampToEdge,
            IndependentRoundingModes,
            IndependentDenormModes,
            HalfRoundsTowardZero,
            InvocationScopeAtomics,
            Opengl,
            Libraries,
        ];
        let controls = [
            SignedZeroInfNanPreserve,
            RoundingModeRte,
            RoundingModeRtz,
            DenormPreserve,
            DenormFlushToZero,
            KeepsSubnormals,
        ];
        let float_atomics =
            [AtomicKind::FloatExchange, AtomicKind::FloatAdd, AtomicKind::FloatMinMax];
        let atomics = float_atomics
            .into_iter()
            .flat_map(|kind| FloatFormat::IEEE.map(kind))
            .chain([AtomicKind::Int64]);
        let memories = [AtomicMemory::Buffer, AtomicMemory::Workgroup];
        plain
            .into_iter()
            .chain(Self::ORDERS_AND_SCOPES)
            .chain(Self::ROBUSTNESS)
            .chain(Self::of_draws())
            .chain(float_atomics.map(|kind| ImageAtomic(kind(FloatFormat::F32))))
            .chain([ImageAtomic(AtomicKind::Int64)])
            .chain(controls.into_iter().flat_map(|control| FloatFormat::IEEE.map(control)))
            .chain(atomics.flat_map(move |kind| memories.map(|memory| Atomic(kind, memory))))
    }
}

/// The words of the Rust name in lower case, joined by hyphens.
impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = format!("{self:?}").replace("EXT", "");
        for (index, letter) in name.chars().filter(char::is_ascii_alphanumeric).enumerate() {
            let hyphen = if index > 0 && letter.is_ascii_uppercase() { "-" } else { "" };
            write!(f, "{hyphen}{}", letter.to_ascii_lowercase())?;
        }
        Ok(())
    }
}

impl FromStr for Feature {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::all().find(|feature| feature.to_string().eq_ignore_ascii_case(name)).ok_or_else(
            || format!("{name:?} is not a feature, such as maintenance8 or denorm-preserve-f32"),
        )
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        (0..=Self::LATEST.minor)
            .map(Self::v1)
            .find(|version| version.to_string() == text)
            .ok_or_else(|| format!("{text:?} is not a SPIR-V version from 1.0 to {}", Self::LATEST))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_feature_reads_back_from_its_name() {
        assert!(Feature::all().all(|feature| feature.to_string().parse() == Ok(feature)));
        assert_eq!("maintenance8".parse(), Ok(Feature::Maintenance8));
        let atomic = Feature::Atomic(AtomicKind::FloatAdd(FloatFormat::F32), AtomicMemory::Buffer);
        assert_eq!(atomic.to_string(), "atomic-float-add-f32-buffer");
    }
}
