//! `export`: a case as a file that runs without us.

use super::input_args::InputArgs;
use crate::input;
use crate::{finding::Finding, outcome::Outcome, target_args::TargetArgs};
use anyhow::{Context, anyhow, ensure};
use assay_formats::export::{self, Format};
use assay_ir::{Environment, Features};
use assay_oracle::{case::Case, host::files};
use assay_targets::console;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// A case, a script, a module, or the folder of a finding
    path: PathBuf,

    #[arg(long, value_enum, value_parser = crate::choice::parser::<Format>())]
    format: Format,

    /// Where to write it [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,

    /// For spvasm: the module to write, if the case has several
    #[arg(long, value_name = "NAME")]
    module: Option<String>,

    /// The device whose float rules the results assume [default: the finding's, or the strictest]
    #[arg(long, value_name = "TARGET")]
    target: Option<String>,

    /// For amber: a script that need hold only on --target, with what it assumes at its head
    #[arg(long, requires = "target")]
    for_device: bool,

    /// A TOML file that names targets
    #[arg(long, value_name = "FILE", requires = "target")]
    config: Option<PathBuf>,

    #[command(flatten)]
    inputs: InputArgs,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let inside = ["reduced.case", "original.case"].map(|name| args.path.join(name));
    let path = inside.iter().find(|path| path.is_file()).unwrap_or(&args.path);
    if let Some(out) = &args.out {
        let read = [path.clone(), path.with_file_name(Finding::FILE)];
        files::protect_inputs(out, read.iter().chain(&inside).chain(&args.config))?;
    }
    let mut case = input::load_alone(path, &args.inputs.inputs(), None, &Default::default())?.case;
    if let Some(name) = &args.module {
        ensure!(args.format == Format::Spvasm, "--module goes with --format spvasm");
        case.modules.retain(|module| module.name == *name);
        ensure!(!case.modules.is_empty(), "the case has no module named {name:?}");
    }
    ensure!(
        !args.for_device || args.format == Format::Amber,
        "--for-device goes with --format amber"
    );
    let text = match args.target {
        None => {
            let features = of_finding(path, case.environment)?
                .unwrap_or_else(|| Features::everything(case.environment));
            portable(&case, args.format, &features)?
        }
        Some(target) => {
            let flags =
                TargetArgs { targets: vec![target], config: args.config, ..TargetArgs::default() };
            let factories = flags.resolve(&flags.config()?)?;
            let (factory, features) = (factories.iter())
                .find_map(|factory| Some((factory, factory.info().features(case.environment)?)))
                .with_context(|| format!("the target takes no {} modules", case.environment))?;
            match args.for_device {
                true => export::amber_for_device(&case, &mut *factory.connect()?)?,
                false => portable(&case, args.format, features)?,
            }
        }
    };
    match &args.out {
        Some(path) => files::write(path, text)?,
        None => console::print(text)?,
    }
    Ok(Outcome::Clean)
}

fn portable(case: &Case, format: Format, features: &Features) -> anyhow::Result<String> {
    export::export(case, format, features).map_err(|error| match (format, case.environment) {
        (Format::Amber, Environment::Vulkan) => anyhow!(
            "{error:#}\nA script for one device can say more: add --for-device --target TARGET"
        ),
        _ => error,
    })
}

/// The features of the target that a case was found on, if it is in a finding's folder.
fn of_finding(case: &Path, environment: Environment) -> anyhow::Result<Option<Features>> {
    let Some(folder) = case.parent().filter(|folder| folder.join(Finding::FILE).is_file()) else {
        return Ok(None);
    };
    Ok(Finding::load(folder)?.target.features(environment).cloned())
}
