//! Cases from the generator.

use super::{Attempt, CaseSource};
use crate::run_folder::{Command, Origin};
use assay_generate::{Aim, Profile};
use assay_ir::{Assumption, Environment, Features};
use assay_oracle::{
    case::Case,
    judge::JudgeOptions,
    target::{Target, TargetInfo},
};
use std::collections::{BTreeMap, BTreeSet};

/// Later spares are of another kind of module, since what a tool refuses may be in every kernel.
const SPARES_OF_ITS_KIND: u32 = 3;

#[derive(Clone, Debug)]
pub struct Generated {
    pub seed: u64,
    /// `None` is every kind of module that a target takes, in turn.
    pub environment: Option<Environment>,
    /// None stands for all.
    pub profiles: Vec<Profile>,
    pub aim: Aim,
    pub assumptions: Vec<Assumption>,
    /// For each target. `None` goes on until the time is up.
    pub cases: Option<u64>,
}

impl Generated {
    /// The source that has this origin, but for its length.
    pub fn of(origin: &Origin) -> Option<Self> {
        let setting = |name| origin.settings.get(name).map(String::as_str);
        let list = |name| setting(name).into_iter().flat_map(|names| names.split(", "));
        let ops: Vec<_> = list("op").map(str::parse).collect::<Result<_, _>>().ok()?;
        let types: Vec<_> = list("type").map(str::parse).collect::<Result<_, _>>().ok()?;
        let is_listed = |profile: &Profile| list("profile").any(|name| name == profile.to_string());
        let environments = [Environment::Vulkan, Environment::OpenCl];
        Some(Self {
            seed: setting("seed").filter(|_| origin.command == Command::Fuzz)?.parse().ok()?,
            environment: environments
                .into_iter()
                .find(|each| setting("environment") == Some(&each.to_string())),
            profiles: Profile::ALL.iter().copied().filter(is_listed).collect(),
            aim: Aim::new(&ops, &types).ok()?,
            assumptions: (Assumption::ALL.iter().copied())
                .filter(|it| list("assume").any(|name| name == it.name()))
                .collect(),
            cases: None,
        })
    }

    /// In one order, so that the order of the flags changes no case.
    fn profiles(&self) -> Vec<Profile> {
        let all = Profile::ALL.iter().copied();
        all.filter(|profile| self.profiles.is_empty() || self.profiles.contains(profile)).collect()
    }

    pub fn chosen<'a>(&self, target: &'a TargetInfo) -> impl Iterator<Item = &'a Features> {
        let wanted = self.environment;
        target
            .features
            .iter()
            .filter(move |each| wanted.is_none_or(|wanted| wanted == each.environment))
    }

    fn testable<'a>(&self, target: &'a TargetInfo) -> Vec<&'a Features> {
        let profiles = self.profiles();
        self.chosen(target)
            .filter(|each| profiles.iter().any(|profile| profile.is_testable(each)))
            .filter(|each| self.aim.is_testable(&profiles, each))
            .collect()
    }

    /// Only a target with nothing testable has none, and it has no cases.
    fn features<'a>(&self, target: &'a TargetInfo, index: u64) -> &'a Features {
        let testable = self.testable(target);
        testable[(index % testable.len() as u64) as usize]
    }

    fn nth(&self, target: &TargetInfo, index: u64) -> Case {
        let profiles = if self.profiles.is_empty() { Vec::new() } else { self.profiles() };
        let mut case = self.aim.nth(self.seed, index, &profiles, self.features(target, index));
        case.assumes.extend(&self.assumptions);
        if let Some(lists) = target.behaviour.pass_lists {
            case.passes = lists.draw(self.seed.rotate_left(u64::BITS / 2) ^ index);
        }
        case
    }
}

impl CaseSource for Generated {
    fn origin(&self) -> Origin {
        let mut settings = BTreeMap::from([("seed".to_owned(), self.seed.to_string())]);
        settings.extend(self.environment.map(|only| ("environment".to_owned(), only.to_string())));
        if !self.profiles.is_empty() {
            let names: Vec<_> = self.profiles().iter().map(Profile::to_string).collect();
            settings.insert("profile".to_owned(), names.join(", "));
        }
        let ops: Vec<_> = self.aim.ops().map(|op| op.to_string()).collect();
        let types: Vec<_> = self.aim.types().map(|ty| ty.to_string()).collect();
        let assumed: Vec<_> = self.assumptions.iter().map(|it| it.to_string()).collect();
        for (flag, names) in [("op", ops), ("type", types), ("assume", assumed)] {
            settings.extend((!names.is_empty()).then(|| (flag.to_owned(), names.join(", "))));
        }
        Origin { command: Command::Fuzz, settings }
    }

    fn count(&self, target: &TargetInfo) -> Option<u64> {
        if self.testable(target).is_empty() { Some(0) } else { self.cases }
    }

    fn only_replays(&self) -> bool {
        self.cases == Some(0)
    }

    fn name(&self, target: &TargetInfo, index: u64) -> String {
        assay_generate::name(self.features(target, index).environment, self.seed, index)
    }

    fn attempt(
        &self,
        index: u64,
        target: &mut dyn Target,
        options: &JudgeOptions,
    ) -> anyhow::Result<Attempt> {
        Attempt::judged(self.nth(target.info(), index), target, options)
    }

    fn case(&self, target: &TargetInfo, index: u64) -> Option<Case> {
        Some(self.nth(target, index))
    }

    fn spare(&self, target: &TargetInfo, index: u64, number: u32) -> Option<Case> {
        // Far from the seeds that people count through.
        let seed = self.seed ^ u64::from(number).reverse_bits();
        // The next index has the next kind of module.
        let index = index.wrapping_add((number > SPARES_OF_ITS_KIND).into());
        Some(Self { seed, ..self.clone() }.nth(target, index))
    }

    /// A gap in one kind of module is none if another kind fills it.
    fn untestable(&self, target: &TargetInfo) -> Vec<String> {
        // An aimed run names the forms that it lacks, and the other gaps do not concern it.
        if !self.aim.is_empty() && self.chosen(target).next().is_some() {
            return Vec::new();
        }
        let each: Vec<_> = self
            .chosen(target)
            .map(|each| assay_generate::untestable(&self.profiles, each))
            .collect();
        if each.is_empty() {
            let kind = self.environment.map_or("SPIR-V".to_owned(), |only| only.to_string());
            return vec![format!("anything (it takes no {kind} modules)")];
        }
        let mut named = BTreeSet::new();
        (each.iter().flatten())
            .filter(|gap| {
                each.iter().all(|gaps| {
                    gaps.iter().any(|other| {
                        other.profile == gap.profile && (other.whole || other.what == gap.what)
                    })
                })
            })
            .filter(|gap| named.insert((gap.profile, &gap.what)))
            .map(ToString::to_string)
            .collect()
    }
}
