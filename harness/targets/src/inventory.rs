//! What a target takes, by name, so that it can be set against what it took before.

use assay_ir::{Environment, Features, MatrixShape, Version};
use assay_oracle::needs::construct_name;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inventory(BTreeMap<Environment, Names>);

/// As a config's `enable` and `disable` spell them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Names {
    offered: BTreeSet<String>,
    refused: BTreeSet<String>,
}

impl Inventory {
    pub fn of(all: &[Features]) -> Self {
        Self(all.iter().map(|features| (features.environment, Names::of(features))).collect())
    }

    /// Only a run from before inventories were kept has an empty one.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What a tool turned down when it was probed with these kinds of module.
    pub fn switched_off(&self, probed: &[Environment]) -> Vec<String> {
        let probed = probed.iter().filter(|_| !self.is_empty());
        self.lacks_of(&Self::of(&Vec::from_iter(probed.map(|&each| Features::everything(each)))))
    }

    /// What `other` takes and this does not.
    pub fn lacks_of(&self, other: &Self) -> Vec<String> {
        let mut lacking = Vec::new();
        for (environment, theirs) in &other.0 {
            match self.0.get(environment) {
                None => lacking.push(format!("{environment} modules")),
                Some(ours) => {
                    lacking.extend(ours.refused.difference(&theirs.refused).cloned());
                    lacking.extend(theirs.offered.difference(&ours.offered).cloned());
                }
            }
        }
        let mut seen = BTreeSet::new();
        lacking.retain(|name| seen.insert(name.clone()));
        lacking
    }
}

impl Names {
    fn of(features: &Features) -> Self {
        let versions =
            (1..=features.version.minor).map(|minor| format!("spv{}", Version::v1(minor)));
        let matrices = features.matrices.iter().map(|shape| {
            let MatrixShape { m, n, k, a, b, c, result, saturating } = shape;
            let saturation = if *saturating { ":sat" } else { "" };
            format!("matrix:{m}x{n}x{k}:{a}:{b}:{c}:{result}{saturation}")
        });
        let offered = (features.capabilities.iter().map(|capability| format!("{capability:?}")))
            .chain(features.extensions.iter().cloned())
            .chain(features.features.iter().map(ToString::to_string))
            .chain(versions)
            .chain(matrices);
        Self {
            offered: offered.collect(),
            refused: features.refused.iter().map(construct_name).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use assay_ir::{Construct, Op, spirv::Capability};

    #[test]
    fn a_loss_is_named_and_a_gain_is_none() {
        let both = [Environment::Vulkan, Environment::OpenCl].map(Features::everything);
        let mut less = both[0].clone();
        less.capabilities.remove(&Capability::Float64);
        less.refused.insert(Construct::Op(Op::FMul));
        less.version = Version::v1(5);
        let (before, after) = (Inventory::of(&both), Inventory::of(&[less]));
        assert_eq!(after.lacks_of(&before), ["OpFMul", "Float64", "spv1.6", "opencl modules"]);
        assert!(before.lacks_of(&after).is_empty());
    }
}
