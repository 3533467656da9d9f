//! `eval`: answers a sheet of conversions.

use crate::{
    eval::Sheet,
    outcome::Outcome,
    report::Verdicts,
    sweep::{self, Answer},
    target_args::TargetArgs,
};
use anyhow::{Context, bail, ensure};
use assay_oracle::{host::files, verdict::Verdict};
use assay_targets::{TargetFactory, console};
use std::{
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
};

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 all is as expected and allowed, \
    1 a row's `expected` differs or the target fails a row, \
    2 bad input, or a target on which no row could be checked.")]
pub struct Args {
    /// Rows of src,dst,rounding,saturate,input, such as f32,f16,rtz,0,1.5 or f32,f16,rtz,0,0x3fc00000.
    /// Other columns are kept, and one named `expected` is checked [default: standard input]
    #[arg(value_name = "FILE.csv")]
    file: Option<PathBuf>,

    #[command(flatten, next_help_heading = "Asking a compiler too")]
    target: TargetArgs,
}

pub fn run(Args { file, target }: Args) -> anyhow::Result<Outcome> {
    let sheet = read(file.as_deref())?;
    let target = resolve(&target)?;
    let questions = Vec::from_iter(sheet.entries.iter().map(|it| (it.conversion, it.input.bits)));
    let ask = |target: &TargetFactory| sweep::ask(&mut *target.connect()?, &questions);
    let answers = target.as_ref().map(ask).transpose()?;
    console::print(sheet.answered(answers.as_deref())?)?;

    sheet.notes().iter().for_each(|note| console::complain(format!("note: {note}")));
    let differences = sheet.differences();
    differences.iter().for_each(console::complain);
    let has_failed = match target.zip(answers) {
        Some((target, answers)) => conclude(&sheet, &target.info().label, &answers)?,
        None => false,
    };
    Ok(if has_failed || !differences.is_empty() { Outcome::Findings } else { Outcome::Clean })
}

fn read(file: Option<&Path>) -> anyhow::Result<Sheet> {
    if let Some(path) = file.filter(|path| *path != "-") {
        return Sheet::read(files::read(path)?).with_context(|| path.display().to_string());
    }
    ensure!(file.is_some() || !io::stdin().is_terminal(), "name a file, or `-` to type the rows");
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?;
    Sheet::read(bytes).context("standard input")
}

fn resolve(args: &TargetArgs) -> anyhow::Result<Option<TargetFactory>> {
    if args.targets.is_empty() && args.config.is_none() {
        return Ok(None);
    }
    let mut targets = args.resolve(&args.config()?)?;
    ensure!(targets.len() == 1, "`eval` asks one compiler: give --target once");
    Ok(targets.pop())
}

/// Tells how the target fared, and whether it failed a row.
fn conclude(sheet: &Sheet, label: &str, answers: &[Answer]) -> anyhow::Result<bool> {
    let failures = sheet.failures(answers);
    failures.iter().for_each(console::complain);
    if failures.is_empty() && answers.iter().all(|answer| answer.verdict != Verdict::Pass) {
        let why = answers.first().map_or("the sheet has no rows", |first| &first.reason);
        bail!("nothing could be checked on {label} ({why})");
    }
    let verdicts = Verdicts::from_iter(answers.iter().map(|answer| answer.verdict));
    console::complain(format!("{label}: {verdicts}"));
    Ok(!failures.is_empty())
}
