//! What a module needs of SPIR-V and of a target: capabilities, extensions, a version and features.
//!
//! One survey serves three readers: the checker, which holds a module to what it declares; the
//! builders of modules, which have it declared for them; and targets, which may lack some of it.

mod available;
mod images;
mod kernels;
mod operations;
mod survey;

pub use available::storage_capability;

use crate::{
    Environment, Error, Feature, Features, MatrixShape, Module, ValueId, Version, error::invalid,
    reach::Reach,
};
use rspirv::dr::Operand;
use spirv::Capability;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    /// Any of these. The first is the one to declare.
    Capability(Vec<Capability>),
    /// One that we declare, but that modules are accepted without, as they are by `spirv-val`.
    Advised(Capability),
    /// Unless the module's version has it in its core.
    Extension(&'static str),
    Version(Version),
    Feature(Feature),
}

/// Each need, with the first value that has it.
pub(crate) type Needs = BTreeMap<Need, Option<ValueId>>;

const STORAGE_BUFFER_CLASS: &str = "SPV_KHR_storage_buffer_storage_class";

/// Capabilities that only the data of a run, or which members it writes, can show to be needed, so
/// they stay once declared.
const KEPT: &[Capability] = &[
    Capability::ClipDistance,
    Capability::CullDistance,
    Capability::GeometryPointSize,
    Capability::TessellationPointSize,
    Capability::UniformBufferArrayDynamicIndexing,
    Capability::StorageBufferArrayDynamicIndexing,
    Capability::UniformBufferArrayNonUniformIndexing,
    Capability::StorageBufferArrayNonUniformIndexing,
    Capability::SampledImageArrayDynamicIndexing,
    Capability::StorageImageArrayDynamicIndexing,
    Capability::UniformTexelBufferArrayDynamicIndexing,
    Capability::StorageTexelBufferArrayDynamicIndexing,
    Capability::SampledImageArrayNonUniformIndexing,
    Capability::StorageImageArrayNonUniformIndexing,
    Capability::UniformTexelBufferArrayNonUniformIndexing,
    Capability::StorageTexelBufferArrayNonUniformIndexing,
];

/// The version whose core took the extension in.
fn promotion(extension: &str) -> Option<Version> {
    let name = extension.splitn(3, '_').nth(2)?;
    Some(Version::v1(match name {
        "16bit_storage"
        | "storage_buffer_storage_class"
        | "variable_pointers"
        | "shader_draw_parameters"
        | "device_group"
        | "multiview" => 3,
        "float_controls"
        | "no_integer_wrap_decoration"
        | "decorate_string"
        | "hlsl_functionality1" => 4,
        "8bit_storage"
        | "descriptor_indexing"
        | "physical_storage_buffer"
        | "vulkan_memory_model" => 5,
        "integer_dot_product"
        | "non_semantic_info"
        | "terminate_invocation"
        | "demote_to_helper_invocation" => 6,
        _ => return None,
    }))
}

fn is_core(extension: &str, version: Version) -> bool {
    promotion(extension).is_some_and(|since| version >= since)
}

/// The extensions that each offer the capability, the newest last.
pub(crate) fn extensions_of(capability: Capability) -> Vec<&'static str> {
    let mut extensions = Operand::Capability(capability).required_extensions();
    // An extension lends `Groups` to shaders. Kernels have always had it.
    extensions.retain(|_| capability != Capability::Groups);
    extensions.sort_by_key(|name| name.starts_with("SPV_KHR_"));
    extensions
}

/// The capabilities, and those that they declare implicitly.
pub(crate) fn implied(capabilities: &BTreeSet<Capability>) -> BTreeSet<Capability> {
    let mut all = BTreeSet::new();
    let mut stack = Vec::from_iter(capabilities.iter().copied());
    while let Some(capability) = stack.pop() {
        if all.insert(capability) {
            stack.extend(Operand::Capability(capability).required_capabilities());
        }
    }
    all
}

impl Module {
    /// Replaces the capabilities and extensions by those that the written module needs, and raises
    /// the version if it must. Of two capabilities that would do, one that is declared already wins.
    pub fn declare_requirements(&mut self) {
        let needs = survey::needs(self, &Reach::written(self));
        let before = self.capabilities.clone();
        self.capabilities.retain(|capability| KEPT.contains(capability));
        let mut extensions = Vec::new();
        let mut choices = Vec::new();
        for need in needs.keys() {
            match need {
                Need::Capability(any) => choices.push(&any[..]),
                Need::Advised(capability) => choices.push(std::slice::from_ref(capability)),
                Need::Extension(extension) => extensions.push(*extension),
                Need::Version(version) => self.version = self.version.max(*version),
                Need::Feature(_) => {}
            }
        }
        // Those that leave no choice first: they may settle the others.
        choices.sort_by_key(|any| any.len());
        for any in choices {
            let declared = implied(&self.capabilities);
            if !any.iter().any(|capability| declared.contains(capability)) {
                self.capabilities.insert(
                    *any.iter().find(|capability| before.contains(capability)).unwrap_or(&any[0]),
                );
            }
        }
        for &capability in &self.capabilities {
            extensions.extend(extensions_of(capability).pop());
            self.version = self.version.max(first_version(capability));
        }
        self.extensions = extensions
            .into_iter()
            .filter(|name| !is_core(name, self.version))
            .map(String::from)
            .collect();
    }

    /// Whether the module declares the extension, or has it in the core of its version.
    pub(crate) fn has_extension(&self, name: &str) -> bool {
        is_core(name, self.version) || self.extensions.contains(name)
    }

    /// The shape of each cooperative multiply-add.
    pub fn matrix_shapes(&self) -> impl Iterator<Item = MatrixShape> {
        operations::matrix_shapes(self)
    }

    /// What a target must offer for this module beyond its capabilities and extensions.
    pub fn required_features(&self) -> BTreeSet<Feature> {
        let feature = |need| if let Need::Feature(feature) = need { Some(feature) } else { None };
        survey::needs(self, &Reach::everything(self)).into_keys().filter_map(feature).collect()
    }
}

pub(crate) fn missing_extension(name: &str) -> Error {
    let error = invalid!("it needs the extension {name}");
    if promotion(name).is_some() { error.until_later_version() } else { error }
}

/// The first need that a module which was read does not declare, and the value that has it.
/// The `paraphrases`, which are sorted, stand for instructions that have other needs.
pub(crate) fn undeclared(
    module: &Module,
    paraphrases: &[ValueId],
) -> Option<(Error, Option<ValueId>)> {
    let has_extension = |name: &str| module.has_extension(name);
    let declared = implied(&module.capabilities);
    let unmet = |need: &Need| match *need {
        Need::Capability(ref any)
            if !any.iter().any(|capability| declared.contains(capability)) =>
        {
            Some(invalid!("it needs the {:?} capability", any[0]))
        }
        Need::Extension(STORAGE_BUFFER_CLASS) if has_extension("SPV_KHR_variable_pointers") => None,
        Need::Extension(name) if !has_extension(name) => Some(missing_extension(name)),
        Need::Version(version) if module.version < version => {
            Some(invalid!("it needs SPIR-V {version}").until_later_version())
        }
        _ => None,
    };
    for &capability in &module.capabilities {
        let extensions = extensions_of(capability);
        let extension = extensions.iter().find(|name| has_extension(name)).or(extensions.last());
        let mut needs = extension
            .map(|name| Need::Extension(name))
            .into_iter()
            .chain([Need::Version(first_version(capability))]);
        if let Some(error) = needs.find_map(|need| unmet(&need)) {
            return Some((error.about(format_args!("OpCapability {capability:?}")), None));
        }
    }
    let mut reach = Reach::everything(module);
    reach.values.retain(|value| paraphrases.binary_search(value).is_err());
    let (error, value) = survey::needs(module, &reach)
        .into_iter()
        .find_map(|(need, value)| Some((unmet(&need)?, value)))?;
    Some((if value.is_some() { error } else { error.about("the module") }, value))
}

fn first_version(capability: Capability) -> Version {
    use Capability::*;
    Version::v1(match capability {
        SubgroupDispatch | NamedBarrier | PipeStorage => 1,
        GroupNonUniform
        | GroupNonUniformVote
        | GroupNonUniformArithmetic
        | GroupNonUniformBallot
        | GroupNonUniformShuffle
        | GroupNonUniformShuffleRelative
        | GroupNonUniformClustered
        | GroupNonUniformQuad
        | VulkanMemoryModel => 3,
        WorkgroupMemoryExplicitLayoutKHR | MeshShadingEXT => 4,
        UniformDecoration => 6,
        _ => 0,
    })
}

impl Features {
    /// The first thing that a module which was read needs, and the target does not offer.
    #[doc(hidden)]
    pub fn lacks(&self, module: &Module) -> Option<String> {
        if module.environment() != self.environment {
            return Some(match module.environment() {
                Environment::Vulkan => "Vulkan shaders".to_owned(),
                Environment::OpenCl => "OpenCL kernels".to_owned(),
            });
        }
        if module.version > self.version {
            return Some(format!("SPIR-V {}", module.version));
        }
        let offered = implied(&self.capabilities);
        if let Some(capability) = module.capabilities.difference(&offered).next() {
            return Some(format!("the {capability:?} capability"));
        }
        let is_offered = |name: &&String| self.allows_extension(name, self.version);
        (module.extensions.iter().find(|name| !is_offered(name)).cloned())
            .or_else(|| {
                module.required_features().difference(&self.features).next().map(Feature::to_string)
            })
            .or_else(|| match self.environment {
                Environment::OpenCl => kernels::unlisted_group_type(module),
                Environment::Vulkan => None,
            })
            .or_else(|| {
                let shape = operations::matrix_shapes(module)
                    .find(|shape| !self.matrices.contains(shape))?;
                let MatrixShape { m, n, k, a, b, c, result, .. } = shape;
                Some(format!(
                    "a {m}x{n}x{k} cooperative multiply-add of {a}, {b} and {c} to {result}"
                ))
            })
    }
}
