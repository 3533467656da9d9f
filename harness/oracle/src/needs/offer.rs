//! One thing that a device lets a module use, in a form that tables can hold.

use assay_ir::{Environment, Feature, Features, Limits, Subgroups, Version, spirv::Capability};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Offer {
    Capability(Capability),
    /// An extension of SPIR-V.
    Extension(&'static str),
    Feature(Feature),
}

impl std::fmt::Display for Offer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Capability(capability) => write!(f, "the {capability:?} capability"),
            Self::Extension(extension) => f.write_str(extension),
            Self::Feature(feature) => feature.fmt(f),
        }
    }
}

pub fn features(
    environment: Environment,
    version: Version,
    subgroups: Subgroups,
    limits: Limits,
    offers: impl IntoIterator<Item = Offer>,
) -> Features {
    let mut features = Features::new(environment, version, subgroups, limits);
    for offer in offers {
        match offer {
            Offer::Capability(capability) => features.capabilities.insert(capability),
            Offer::Extension(extension) => features.extensions.insert(extension.into()),
            Offer::Feature(feature) => features.features.insert(feature),
        };
    }
    features
}
