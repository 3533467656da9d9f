//! The command line. Each command is a module with its `Args` and its `run`.

mod aim_args;
mod assume_args;
mod eval;
mod export;
mod faults;
mod fuzz;
mod generate;
mod input_args;
mod keep;
#[cfg(feature = "naga")]
mod naga;
mod reduce;
mod report;
mod run;
mod sweep;
mod targets;
mod worker;

use crate::outcome::Outcome;
use assay_targets::console;
use clap::{Parser, Subcommand};
use std::{panic, process::ExitCode};

/// Finds miscompilations in SPIR-V compilers.
#[derive(Parser)]
#[command(name = "spirv-assay", version, after_help = EXIT_STATUSES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_STATUSES: &str = "Exit status: 0 nothing new found, 1 findings, 2 bad input, \
    a failure of spirv-assay itself, or a run in which nothing could be checked.";

#[derive(Subcommand)]
enum Command {
    /// Run generated programs on compilers, and report those that they get wrong
    Fuzz(fuzz::Args),

    /// Judge your own cases, scripts and modules
    Run(run::Args),

    /// Make a failing case small, and write its report
    Reduce(Box<reduce::Args>),

    /// Merge shards into one report, with the trend over earlier runs
    Report(report::Args),

    /// Copy findings into a folder that you commit, and write the page that counts them by cause
    Keep(keep::Args),

    /// List the compilers that can be tested here, or show what one offers
    Targets(targets::Args),

    /// Write a case as a C program, a script or a test that runs without spirv-assay
    Export(Box<export::Args>),

    /// Convert the values in a table, each rounded once
    Eval(eval::Args),

    /// Check every input of every conversion on compilers
    Sweep(sweep::Args),

    /// Write generated cases to files, without running them
    Generate(generate::Args),

    /// Measure how soon a campaign finds each fault of the built-in compiler
    Faults(faults::Args),

    #[cfg(feature = "naga")]
    #[command(hide = true)]
    Naga(naga::Args),

    #[command(hide = true)]
    Worker(worker::Args),
}

impl Command {
    fn run(self) -> anyhow::Result<Outcome> {
        match self {
            Self::Fuzz(args) => fuzz::run(args),
            Self::Faults(args) => faults::run(args),
            Self::Run(args) => run::run(args),
            Self::Reduce(args) => reduce::run(*args),
            Self::Report(args) => report::run(args),
            Self::Keep(args) => keep::run(args),
            Self::Targets(args) => targets::run(args),
            Self::Export(args) => export::run(*args),
            Self::Eval(args) => eval::run(args),
            Self::Sweep(args) => sweep::run(args),
            Self::Generate(args) => generate::run(args),
            #[cfg(feature = "naga")]
            Self::Naga(args) => naga::run(args),
            Self::Worker(args) => worker::run(args),
        }
    }
}

pub fn main() -> ExitCode {
    let outcome = match panic::catch_unwind(|| Cli::parse().command.run()) {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(error)) => {
            console::complain(format!("error: {error:#}"));
            Outcome::Trouble
        }
        Err(_) => {
            console::complain("error: this is a bug in spirv-assay; please report it");
            Outcome::Trouble
        }
    };
    ExitCode::from(outcome as u8)
}
