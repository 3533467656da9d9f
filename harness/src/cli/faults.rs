//! `faults`: how soon the default campaign finds each fault of the built-in compiler.

use crate::{
    campaign::{Campaign, CampaignArgs, Generated},
    config::Config,
    outcome::Outcome,
    report::Digest,
    run_folder::{self, FINDINGS},
};
use anyhow::{Context, ensure};
use assay_compiler::Fault;
use assay_oracle::{
    case::Case,
    host::files,
    judge::{JudgeOptions, judge},
};
use assay_targets::{builtin, config::parse_duration, console::say};
use serde::Serialize;
use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

const LABEL: &str = "builtin";

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 every fault was found, 1 some were missed, 2 bad input or a failure of ours."
)]
pub struct Args {
    /// Hunt only these [default: all]
    #[arg(value_name = "FAULT")]
    faults: Vec<Fault>,

    /// Print each fault's id and pass, and run nothing
    #[arg(long, conflicts_with = "out")]
    list: bool,

    /// Decides every case
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,

    /// Give up on a fault after this long
    #[arg(long, value_parser = parse_duration, default_value = "60s")]
    time: Duration,

    /// How many cases run at once [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = crate::campaign::parse_jobs)]
    jobs: Option<NonZeroUsize>,

    /// Where faults.csv and each fault's run are saved [default: a new folder under runs/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// A row of `faults.csv`.
#[derive(Serialize)]
struct Hunt {
    fault: &'static str,
    wrong_code: bool,
    found: bool,
    cases: u64,
    seconds: f64,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let is_wanted = |fault: &Fault| args.faults.is_empty() || args.faults.contains(fault);
    let faults: Vec<_> = Fault::ALL.iter().copied().filter(is_wanted).collect();
    if args.list {
        faults.iter().for_each(|fault| say(format!("{fault:36}{}", fault.pass())));
        return Ok(Outcome::Clean);
    }
    let out = match &args.out {
        Some(out) => out.clone(),
        None => run_folder::fresh_path("faults")?,
    };
    files::create_folder(&out)?;
    ensure!(
        out.read_dir()?.next().is_none(),
        "{} is not empty: name another folder with --out",
        out.display()
    );
    say(format!("{:36}{:>8}{:>9}", "fault", "cases", "seconds"));
    let mut hunts = Vec::new();
    for &fault in &faults {
        let hunt = hunt(fault, &args, &out.join(fault.id()))?;
        if assay_oracle::interruption::is_interrupted() && !hunt.found {
            break;
        }
        let missed = if hunt.found { "" } else { "  missed" };
        say(format!("{fault:36}{:>8}{:>9.2}{missed}", hunt.cases, hunt.seconds));
        hunts.push(hunt);
    }
    let mut table = csv::Writer::from_writer(Vec::new());
    hunts.iter().try_for_each(|hunt| table.serialize(hunt))?;
    files::write(&out.join("faults.csv"), table.into_inner()?)?;
    say(summary(&hunts));
    say(format!("Saved in {}", out.display()));
    ensure!(hunts.len() == faults.len(), "interrupted before every fault was hunted");
    Ok(if hunts.iter().all(|hunt| hunt.found) { Outcome::Clean } else { Outcome::Findings })
}

/// Runs what `fuzz --target builtin:FAULT --max-findings 1 --no-reduce` runs.
fn hunt(fault: Fault, args: &Args, out: &Path) -> anyhow::Result<Hunt> {
    let settings = CampaignArgs {
        time: Some(args.time),
        jobs: args.jobs,
        max_findings: Some(NonZeroUsize::MIN),
        no_reduce: true,
        out: Some(out.to_owned()),
        ..CampaignArgs::default()
    };
    let targets = vec![builtin::factory(LABEL, fault.id())?];
    let source = Generated {
        aim: Default::default(),
        seed: args.seed,
        environment: None,
        profiles: Vec::new(),
        assumptions: Vec::new(),
        cases: None,
    };
    let digest =
        Campaign::with_targets(&settings, Config::default(), targets).quiet().run(&source)?;
    Ok(Hunt {
        fault: fault.id(),
        wrong_code: fault.is_wrong_code(),
        found: is_found(&digest).with_context(|| format!("while hunting {fault}"))?,
        cases: digest.cases,
        seconds: digest.totals.seconds,
    })
}

/// A finding counts only if the fault is its cause.
fn is_found(digest: &Digest) -> anyhow::Result<bool> {
    let Some(finding) = digest.ledger.items().find_map(|item| item.finding.as_ref()) else {
        return Ok(false);
    };
    let path = digest.run.path.join(FINDINGS).join(&finding.folder).join("original.case");
    let mut sound = builtin::factory(LABEL, "")?.connect()?;
    let control = judge(&Case::load(&path)?, &mut *sound, &JudgeOptions::default())?;
    ensure!(
        !control.verdict.is_finding(),
        "{} fails with no fault on, which is a bug of ours",
        path.display()
    );
    Ok(true)
}

fn summary(hunts: &[Hunt]) -> String {
    let found = hunts.iter().filter(|hunt| hunt.found).count();
    let mut seconds: Vec<_> =
        hunts.iter().filter(|hunt| hunt.wrong_code).map(|hunt| hunt.seconds).collect();
    seconds.sort_by(f64::total_cmp);
    let times = seconds.last().map_or(String::new(), |longest| {
        format!(
            " Wrong code took {:.2} s at the median and {longest:.2} s at most.",
            seconds[seconds.len() / 2]
        )
    });
    format!("Found {found} of {}.{times}", hunts.len())
}
