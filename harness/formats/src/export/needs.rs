//! What a case needs of a device, in the words of its API.

use super::forecast::Forecast;
use anyhow::Context;
use assay_ir::{Checked, Environment, Feature, Module, SubgroupSize, Version, spirv::Capability};
use assay_oracle::{
    case::Case,
    needs::{
        draws, images,
        offer::Offer,
        opencl,
        vulkan::{self, GROUPS, Group, Member},
    },
};
use std::collections::BTreeSet;

pub(super) struct Needs {
    pub version: Version,
    capabilities: BTreeSet<Capability>,
    extensions: BTreeSet<String>,
    features: BTreeSet<Feature>,
    nearest_halves: bool,
}

/// A member of a group, or the group as such.
pub(super) type VulkanNeed = (&'static Group, Option<&'static Member>);

pub(super) enum OpenClNeed {
    Extension(&'static str),
    Answer(opencl::Answer),
}

/// What a case needs, as a report lists it.
pub struct Requirements {
    /// The version, the capabilities and the extensions of SPIR-V.
    pub of_compiler: Vec<String>,
    /// The features, properties and extensions of its API.
    pub of_device: Vec<String>,
}

pub fn requirements(case: &Case) -> anyhow::Result<Requirements> {
    let modules = case.modules.iter().map(|module| assay_ir::read(&module.words));
    let needs = Needs::of_case(case, &modules.collect::<Result<Vec<_>, _>>()?);
    let of_compiler = std::iter::once(format!("SPIR-V {}", needs.version))
        .chain(needs.capabilities.iter().map(|capability| format!("{capability:?}")))
        .chain(needs.extensions.iter().cloned());
    let named = match case.environment {
        Environment::Vulkan => {
            needs.vulkan().map(|all| all.iter().flat_map(vulkan_names).collect())
        }
        Environment::OpenCl => needs.opencl().map(|all| all.iter().map(OpenClNeed::name).collect()),
    };
    // A config can switch on what the API has no query for.
    let mut of_device: Vec<String> =
        named.unwrap_or_else(|_| needs.features.iter().map(Feature::to_string).collect());
    of_device.extend(case.runs().filter_map(|run| {
        Some(match run.stage().subgroups.size? {
            SubgroupSize::Exactly(size) => format!("requiredSubgroupSize = {size}"),
            SubgroupSize::Smallest => "requiredSubgroupSize = minSubgroupSize".into(),
            SubgroupSize::Largest => "requiredSubgroupSize = maxSubgroupSize".into(),
        })
    }));
    let mut seen = BTreeSet::new();
    of_device.retain(|name| seen.insert(name.clone()));
    Ok(Requirements { of_compiler: of_compiler.collect(), of_device })
}

fn vulkan_names(&(group, member): &VulkanNeed) -> impl Iterator<Item = String> {
    let member = member.map(|member| match group.structure == vulkan::SUBGROUP_PROPERTIES {
        true if member.word == vulkan::SUBGROUP_STAGES => {
            format!("subgroupSupportedStages: {}", member.name)
        }
        true => format!("subgroupSupportedOperations: {}", member.name),
        false => member.name.to_owned(),
    });
    group.extension.map(String::from).into_iter().chain(member)
}

impl OpenClNeed {
    fn name(&self) -> String {
        match self {
            Self::Extension(name) => (*name).to_owned(),
            Self::Answer(answer) => answer.name.clone(),
        }
    }
}

impl Needs {
    pub fn of(forecast: &Forecast) -> Self {
        let mut needs = Self::of_case(forecast.case, &forecast.modules);
        needs.features.extend(&forecast.assumed);
        needs.nearest_halves = forecast.assumes_nearest_halves;
        needs
    }

    fn of_case(case: &Case, modules: &[Checked]) -> Self {
        let mut needs = Self {
            version: Version::v1(0),
            capabilities: BTreeSet::new(),
            extensions: BTreeSet::new(),
            features: case.requires.clone(),
            nearest_halves: false,
        };
        for run in case.runs() {
            for stage in run.pipeline.stages() {
                let module = &modules[stage.module];
                stage.modules().for_each(|index| needs.add(&modules[index]));
                let entry = module.entry_point(&stage.entry);
                needs
                    .features
                    .extend(entry.iter().flat_map(|it| draws::features_of_stage(module, it)));
            }
            needs.features.extend(run.draw().into_iter().flat_map(draws::features));
            if !run.bindings.addresses.is_empty() {
                needs.capabilities.insert(Capability::PhysicalStorageBufferAddresses);
            }
            needs.features.extend(images::features(&run.bindings));
            needs.capabilities.extend(images::capability(&run.bindings));
            let request = run.stage().subgroups;
            needs.features.extend(request.full.then_some(Feature::FullSubgroups));
            // One Vulkan feature covers both requiring a size and letting it vary.
            needs.features.extend(
                (request.varying || request.size.is_some()).then_some(Feature::VaryingSubgroupSize),
            );
        }
        needs
    }

    fn add(&mut self, module: &Module) {
        self.version = self.version.max(module.version);
        self.capabilities.extend(&module.capabilities);
        self.extensions.extend(module.extensions.iter().cloned());
        self.features.extend(module.required_features());
    }

    pub fn has(&self, offer: &Offer) -> bool {
        match offer {
            Offer::Capability(capability) => self.capabilities.contains(capability),
            Offer::Extension(extension) => self.extensions.contains(*extension),
            Offer::Feature(feature) => self.features.contains(feature),
        }
    }

    /// The fewest sources that between them offer all that is needed. Features go first, because
    /// the source of one often offers a capability that several others offer too.
    fn choose<T>(
        &self,
        sources: Vec<(T, Vec<Offer>)>,
        settled: impl Fn(&Offer) -> bool,
    ) -> anyhow::Result<Vec<T>> {
        let known = |name: &String| {
            let mut offers = sources.iter().flat_map(|(_, offers)| offers);
            let found =
                offers.find(|offer| matches!(offer, Offer::Extension(each) if each == name));
            found.copied().with_context(|| format!("it needs {name}, for which we know no query"))
        };
        let extensions = self.extensions.iter().map(known).collect::<Result<Vec<_>, _>>()?;
        let wanted = (self.features.iter().copied().map(Offer::Feature))
            .chain(self.capabilities.iter().copied().map(Offer::Capability))
            .chain(extensions);
        let mut chosen = BTreeSet::<usize>::new();
        for offer in wanted.filter(|offer| !settled(offer)) {
            let gives = |&index: &usize| sources[index].1.contains(&offer);
            if !chosen.iter().any(gives) {
                let source = (0..sources.len()).find(gives);
                chosen
                    .insert(source.with_context(|| {
                        format!("it needs {offer}, for which we know no query")
                    })?);
            }
        }
        let sources = sources.into_iter().enumerate();
        Ok(sources
            .filter(|(index, _)| chosen.contains(index))
            .map(|(_, (source, _))| source)
            .collect())
    }

    pub fn vulkan(&self) -> anyhow::Result<Vec<VulkanNeed>> {
        let mut sources = Vec::new();
        for group in GROUPS {
            sources.push(((group, None), group.offers.to_vec()));
            sources.extend(
                group
                    .members
                    .iter()
                    .map(|member| ((group, Some(member)), [group.offers, member.offers].concat())),
            );
        }
        let mut needs = self.choose(sources, |_| false)?;
        for (capability, name, beside) in vulkan::REFINEMENTS {
            if self.capabilities.contains(&capability)
                && (self.capabilities.contains(&beside)
                    || beside == Capability::GroupNonUniformClustered)
            {
                let members = GROUPS.iter().flat_map(|group| {
                    group.members.iter().map(move |member| (group, Some(member)))
                });
                needs.extend(
                    members.filter(|(_, member)| member.is_some_and(|member| member.name == name)),
                );
            }
        }
        Ok(needs)
    }

    pub fn opencl(&self) -> anyhow::Result<Vec<OpenClNeed>> {
        use opencl::{BASE, EXTENSIONS, answers};
        let extensions =
            EXTENSIONS.iter().map(|&(name, offers)| (OpenClNeed::Extension(name), offers.to_vec()));
        let answers = answers().into_iter().map(|answer| {
            let offers = answer.offers.clone();
            (OpenClNeed::Answer(answer), offers)
        });
        // The program checks the version of SPIR-V and the size of subgroups apart.
        let implied =
            [Capability::UniformDecoration, Capability::SubgroupDispatch].map(Offer::Capability);
        let mut needs = self.choose(extensions.chain(answers).collect(), |offer| {
            BASE.contains(offer) || implied.contains(offer)
        })?;
        if self.nearest_halves && self.capabilities.contains(&Capability::Float16) {
            needs.push(OpenClNeed::Answer(opencl::nearest_halves()));
        }
        Ok(needs)
    }
}
