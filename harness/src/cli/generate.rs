//! `generate`: writes cases without running them.

use super::aim_args::AimArgs;
use crate::{outcome::Outcome, report::counted, target_args::TargetArgs};
use anyhow::{Context, bail, ensure};
use assay_generate::Profile;
use assay_ir::{Environment, Feature, Features, binary};
use assay_oracle::{case::Case, host::files, usage::Usage};
use assay_targets::console;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use rayon::prelude::*;
use std::{collections::BTreeSet, fs, path::PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// Vulkan shaders or OpenCL kernels
    #[arg(long = "env", value_name = "ENV", value_parser = environments())]
    environment: Environment,

    /// A family of checks; may be repeated [default: all, mixed]
    #[arg(long = "profile", value_name = "PROFILE", value_delimiter = ',', value_parser = crate::choice::parser::<Profile>())]
    profiles: Vec<Profile>,

    #[command(flatten)]
    aim: AimArgs,

    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,

    /// How many cases to write
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    cases: u64,

    /// Stay inside what this target offers, as `fuzz` would [default: all that spirv-val takes]
    #[arg(long, value_name = "TARGET")]
    target: Option<String>,

    /// A TOML file that names targets
    #[arg(long, value_name = "FILE", requires = "target")]
    config: Option<PathBuf>,

    /// A new or empty folder for NAME.case and NAME.spv, or NAME.STAGE.spv for a draw
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub fn environments() -> impl TypedValueParser<Value = Environment> {
    PossibleValuesParser::new(["vulkan", "opencl"])
        .map(|name| if name == "vulkan" { Environment::Vulkan } else { Environment::OpenCl })
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let features = args.features()?;
    if !args.profiles.is_empty()
        && !args.profiles.iter().any(|profile| profile.is_testable(&features))
    {
        let gaps = assay_generate::untestable(&args.profiles, &features);
        bail!(
            "nothing is left to generate: {}",
            gaps.iter().map(|gap| gap.to_string()).collect::<Vec<_>>().join("; ")
        );
    }
    let aim = args.aim.aim()?;
    ensure!(
        aim.is_testable(&args.profiles, &features),
        "nothing is left to generate: no form of {aim} is offered in {} modules{}",
        args.environment,
        if args.profiles.is_empty() { "" } else { " of these profiles" }
    );
    let shown = args.out.display();
    files::create_folder(&args.out)?;
    let mut entries = fs::read_dir(&args.out).with_context(|| format!("cannot read {shown}"))?;
    ensure!(entries.next().is_none(), "{shown} is not empty: give --out a new or empty folder");
    let write = |index| {
        let case = aim.nth(args.seed, index, &args.profiles, &features);
        let path = args.out.join(&case.name);
        for module in &case.modules {
            let part =
                if case.modules.len() > 1 { format!("{}.", module.name) } else { String::new() };
            files::write(
                &path.with_extension(part + "spv"),
                binary::bytes_from_words(&module.words),
            )?;
        }
        case.save(&path.with_extension("case"))?;
        if aim.is_empty() { Ok(BTreeSet::new()) } else { usages_in(&case) }
    };
    let written =
        (0..args.cases).into_par_iter().map(write).try_reduce(BTreeSet::new, |a, b| Ok(&a | &b))?;
    console::say(format!(
        "Wrote {} {} to {shown}",
        args.cases,
        if args.cases == 1 { "case" } else { "cases" }
    ));
    if !aim.is_empty() {
        let offered: Vec<_> = aim.within_reach(&args.profiles, &features).collect();
        let held = offered.iter().filter(|usage| written.contains(usage)).count();
        ensure!(held > 0, "the cases were aimed at {aim}, and hold nothing of it");
        let forms = counted(offered.len() as u64, "offered form");
        console::say(format!("Aimed at {aim}: they hold {held} of {forms}"));
    }
    Ok(Outcome::Clean)
}

fn usages_in(case: &Case) -> anyhow::Result<BTreeSet<Usage>> {
    let mut found = BTreeSet::new();
    for source in &case.modules {
        let module = assay_ir::read(&source.words)?;
        let usages = module.values.handles().filter_map(|value| Usage::of(&module, value));
        found.extend(usages.map(Usage::signless));
    }
    Ok(found)
}

impl Args {
    fn features(&self) -> anyhow::Result<Features> {
        let Some(target) = &self.target else {
            let mut features = Features::everything(self.environment);
            // No module can declare it, so spirv-val would refuse what needs it.
            features.features.remove(&Feature::Maintenance9);
            // Unless it is asked for, each `.spv` is a whole program.
            let links = self.profiles.contains(&Profile::Link);
            return Ok(if links { features.with_linker() } else { features });
        };
        let chosen = TargetArgs {
            targets: vec![target.clone()],
            config: self.config.clone(),
            ..TargetArgs::default()
        };
        let targets = chosen.resolve(&chosen.config()?)?;
        let features = targets.first().and_then(|target| target.info().features(self.environment));
        features.cloned().with_context(|| format!("{target} takes no {} modules", self.environment))
    }
}
