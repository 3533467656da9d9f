//! Which compiler a target is, and what it offers.

use super::{Behaviour, Role};
use assay_ir::{Environment, Features};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What a target says of itself. In its selector, library and environment, `$HOME` and `${NAME}`
/// stand for the values of those variables.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TargetInfo {
    /// Names its rows: never a path or a version.
    pub label: String,
    pub kind: TargetKind,
    /// What to give `--target` to get it again.
    pub selector: String,
    /// The device or the tool.
    pub name: String,
    pub version: String,
    /// The library or program that was loaded.
    pub library: Option<String>,
    /// The variables that steer the driver.
    pub environment: BTreeMap<String, String>,
    /// One for each kind of module that it takes.
    pub features: Vec<Features>,
    /// It holds code, so it is not serialised. Whoever made the kind can give it again.
    #[serde(skip)]
    pub behaviour: Behaviour,
}

/// The word that a run records for a family of targets, such as `vulkan` or `cmd`. It is only a
/// name: what such a target does is in its [`Behaviour`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct TargetKind(String);

impl TargetInfo {
    /// A target of the kind `custom` and of no known version, with `name` for its label too.
    pub fn new(name: &str, role: Role, features: Vec<Features>) -> Self {
        Self {
            label: name.into(),
            kind: TargetKind::new("custom"),
            selector: name.into(),
            name: name.into(),
            version: "version unknown".into(),
            library: None,
            environment: BTreeMap::new(),
            features,
            behaviour: Behaviour::new(role),
        }
    }

    pub fn features(&self, environment: Environment) -> Option<&Features> {
        self.features.iter().find(|features| features.environment == environment)
    }
}

/// Compares all that is serialised.
impl PartialEq for TargetInfo {
    fn eq(&self, other: &Self) -> bool {
        let Self {
            label,
            kind,
            selector,
            name,
            version,
            library,
            environment,
            features,
            behaviour: _,
        } = self;
        (label, kind, selector, name) == (&other.label, &other.kind, &other.selector, &other.name)
            && (version, library) == (&other.version, &other.library)
            && (environment, features) == (&other.environment, &other.features)
    }
}

impl TargetKind {
    pub fn new(name: &str) -> Self {
        Self(name.to_owned())
    }

    pub fn name(&self) -> &str {
        &self.0
    }
}
