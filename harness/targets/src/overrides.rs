//! Switching a target's features on and off by name, and keeping the rest consistent.

use crate::config::TargetConfig;
use anyhow::bail;
use assay_ir::{
    AtomicKind, Construct, Feature, Features, Op, ScalarType, Version, spirv::Capability,
};
use assay_oracle::needs::construct_name;
use std::collections::BTreeSet;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Switch {
    Capability(Capability),
    Extension(String),
    Feature(Feature),
    Construct(Construct),
    /// This version of SPIR-V, with the older ones when on and the newer ones when off.
    Version(Version),
    /// `OpExecutionModeId`, and so the features that are spelled with it.
    ModesById,
    PushConstants,
}

pub(super) fn apply(all: &mut [Features], config: &TargetConfig) -> anyhow::Result<()> {
    for (names, on) in [(&config.enable, true), (&config.disable, false)] {
        for name in names {
            let switch = Switch::parse(name)?;
            all.iter_mut().for_each(|features| switch.set(features, on));
        }
    }
    if !config.disable.is_empty() {
        all.iter_mut().for_each(drop_dependents);
    }
    Ok(())
}

fn construct_named(name: &str) -> Option<Construct> {
    match name.split_once(':') {
        Some(("BuiltIn", rest)) => rest.parse().ok().map(Construct::BuiltIn),
        Some(("Decoration", rest)) => rest.parse().ok().map(Construct::Decoration),
        _ => (Op::ALL.iter().flat_map(|&op| [Construct::Op(op), Construct::Scan(op)]))
            .chain([Op::Kill, Op::TerminateInvocation].map(Construct::Op))
            .chain([Op::DemoteToHelperInvocation, Op::IsHelperInvocationEXT].map(Construct::Op))
            .chain([Construct::SpecConstantOp, Construct::NonFiniteConstant])
            .chain([
                Construct::MixedSignedness,
                Construct::CombinedSampler,
                Construct::TypedPacking,
            ])
            .chain([Construct::AggregateVarying, Construct::BlockVarying, Construct::WideVarying])
            .find(|construct| construct_name(construct) == name),
    }
}

impl Switch {
    pub fn parse(name: &str) -> anyhow::Result<Self> {
        let version =
            (1..=Version::LATEST.minor).map(Version::v1).find(|each| name == format!("spv{each}"));
        let found = (name.parse().ok().map(Self::Capability))
            .or_else(|| name.starts_with("SPV_").then(|| Self::Extension(name.into())))
            .or_else(|| name.parse().ok().map(Self::Feature))
            .or_else(|| construct_named(name).map(Self::Construct))
            .or(version.map(Self::Version))
            .or((name == "OpExecutionModeId").then_some(Self::ModesById))
            .or((name == "PushConstants").then_some(Self::PushConstants));
        match found {
            Some(switch) => Ok(switch),
            None => bail!(
                "{name:?} is no capability, extension, feature, operation or version (spv1.4): \
                 `spirv-assay targets --target reference` prints the names"
            ),
        }
    }

    /// As [`Self::parse`] takes it.
    pub fn name(&self) -> String {
        match self {
            Self::Capability(capability) => format!("{capability:?}"),
            Self::Extension(extension) => extension.clone(),
            Self::Feature(feature) => feature.to_string(),
            Self::Construct(construct) => construct_name(construct),
            Self::Version(version) => format!("spv{version}"),
            Self::ModesById => "OpExecutionModeId".into(),
            Self::PushConstants => "PushConstants".into(),
        }
    }

    pub fn set(&self, features: &mut Features, on: bool) {
        fn put<T: Ord + Clone>(set: &mut BTreeSet<T>, item: &T, present: bool) {
            _ = if present { set.insert(item.clone()) } else { set.remove(item) };
        }
        match self {
            Self::Capability(capability) => put(&mut features.capabilities, capability, on),
            Self::Extension(extension) => put(&mut features.extensions, extension, on),
            Self::Feature(feature) => put(&mut features.features, feature, on),
            Self::Construct(construct) => put(&mut features.refused, construct, !on),
            Self::ModesById => {
                Self::Capability(Capability::FloatControls2).set(features, on);
                Self::Feature(Feature::Maintenance4).set(features, on);
            }
            Self::PushConstants => {
                let most = Features::everything(features.environment).limits.push_constant_bytes;
                let bytes = &mut features.limits.push_constant_bytes;
                *bytes = if !on {
                    0
                } else if *bytes == 0 {
                    most
                } else {
                    *bytes
                };
            }
            Self::Version(version) if on => features.version = features.version.max(*version),
            Self::Version(version) => {
                features.version = features.version.min(Version::v1(version.minor - 1));
            }
        }
    }
}

/// Removes what cannot be used without a capability that is gone.
pub(super) fn drop_dependents(features: &mut Features) {
    let capabilities = &features.capabilities;
    features.features.retain(|&feature| needs(feature).iter().all(|c| capabilities.contains(c)));
    if !capabilities.contains(&Capability::CooperativeMatrixKHR) {
        features.matrices.clear();
    }
}

pub(super) fn needs(feature: Feature) -> Vec<Capability> {
    use Capability as C;
    match feature {
        Feature::SignedZeroInfNanPreserve(_) => vec![C::SignedZeroInfNanPreserve],
        Feature::RoundingModeRte(_) => vec![C::RoundingModeRTE],
        Feature::RoundingModeRtz(_) => vec![C::RoundingModeRTZ],
        Feature::DenormPreserve(_) => vec![C::DenormPreserve],
        Feature::DenormFlushToZero(_) => vec![C::DenormFlushToZero],
        Feature::WorkgroupCollectives | Feature::SubgroupCollectives => vec![C::Groups],
        Feature::Atomic(kind, _) | Feature::ImageAtomic(kind) => {
            let scalar = match kind {
                AtomicKind::Int64 => ScalarType::unsigned(64),
                AtomicKind::FloatAdd(format)
                | AtomicKind::FloatMinMax(format)
                | AtomicKind::FloatExchange(format) => ScalarType::Float(format),
            };
            kind.capability().into_iter().chain(scalar.capability()).collect()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use assay_ir::{AtomicMemory, Environment};

    #[test]
    fn a_feature_goes_with_its_capability() {
        let disable = ["Int64", "SPV_KHR_bfloat16", "OpSMod", "GLSL.std.450:Ldexp", "spv1.4"];
        let config =
            TargetConfig { disable: disable.map(String::from).into(), ..Default::default() };
        let mut all = [Features::everything(Environment::Vulkan)];
        apply(&mut all, &config).unwrap();
        let [features] = all;
        assert!(!features.has(Feature::Atomic(AtomicKind::Int64, AtomicMemory::Buffer)));
        assert!(!features.has_extension("SPV_KHR_bfloat16"));
        assert!(features.has_capability(Capability::Float64));
        assert_eq!(features.refused, [Op::SMod, Op::GlslLdexp].map(Construct::Op).into());
        assert_eq!(features.version, Version::v1(3));
        assert!(Switch::parse("Flaot64").is_err());
    }
}
