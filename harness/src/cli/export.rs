//! `export`: a case as a file that runs without us.

use super::input_args::InputArgs;
use crate::input;
use crate::{finding::Finding, outcome::Outcome, target_args::TargetArgs};
use anyhow::{Context, ensure};
use assay_formats::export::{self, Format};
use assay_ir::{Environment, Features};
use assay_oracle::host::files;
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
    let mut case = input::load_alone(path, &args.inputs.inputs())?.case;
    if let Some(name) = &args.module {
        ensure!(args.format == Format::Spvasm, "--module goes with --format spvasm");
        case.modules.retain(|module| module.name == *name);
        ensure!(!case.modules.is_empty(), "the case has no module named {name:?}");
    }
    let features = match args.target {
        None => of_finding(path, case.environment)?
            .unwrap_or_else(|| Features::everything(case.environment)),
        Some(target) => {
            let flags =
                TargetArgs { targets: vec![target], config: args.config, ..TargetArgs::default() };
            let factories = flags.resolve(&flags.config()?)?;
            let features =
                factories.iter().find_map(|factory| factory.info().features(case.environment));
            features
                .with_context(|| format!("the target takes no {} modules", case.environment))?
                .clone()
        }
    };
    let text = export::export(&case, args.format, &features)?;
    match &args.out {
        Some(path) => files::write(path, text)?,
        None => console::print(text)?,
    }
    Ok(Outcome::Clean)
}

/// The features of the target that a case was found on, if it is in a finding's folder.
fn of_finding(case: &Path, environment: Environment) -> anyhow::Result<Option<Features>> {
    let Some(folder) = case.parent().filter(|folder| folder.join(Finding::FILE).is_file()) else {
        return Ok(None);
    };
    Ok(Finding::load(folder)?.target.features(environment).cloned())
}
