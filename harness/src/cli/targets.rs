//! `targets`: what can be tested on this machine, and what each target offers.

use crate::{config::Config, outcome::Outcome, target_args::TargetArgs};
use assay_ir::Features;
use assay_targets::{TargetFactory, console};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    targets: TargetArgs,

    /// Print the targets as JSON, with all their features
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let config = args.targets.config()?;
    let asked = !args.targets.targets.is_empty() || !config.targets.is_empty();
    let (selectors, mut missing) =
        if asked { (args.targets.targets.clone(), Vec::new()) } else { assay_targets::installed() };
    let found = open(&selectors, &config, &args.targets.options(), &mut missing);
    if args.json {
        let infos: Vec<_> = found.iter().map(TargetFactory::info).collect();
        console::print(serde_json::to_string_pretty(&infos)? + "\n")?;
    } else if args.targets.targets.is_empty() {
        console::print(console::printable(&table(&found, asked)))?;
    } else {
        let pages: Vec<_> = found.iter().map(details).collect();
        console::print(console::printable(&pages.join("\n")))?;
    }
    for error in &missing {
        console::complain(format!("{}: {error:#}", if asked { "error" } else { "not available" }));
    }
    Ok(if asked && !missing.is_empty() { Outcome::Trouble } else { Outcome::Clean })
}

fn open(
    selectors: &[String],
    config: &Config,
    options: &assay_targets::Options,
    missing: &mut Vec<anyhow::Error>,
) -> Vec<TargetFactory> {
    let opened = assay_targets::resolve_each(selectors, &config.targets, options);
    opened.filter_map(|result| result.map_err(|error| missing.push(error)).ok()).collect()
}

fn table(found: &[TargetFactory], by_label: bool) -> String {
    let mut rows = vec![["TARGET", "TAKES", "COMPILER"].map(String::from)];
    rows.extend(found.iter().map(TargetFactory::info).map(|info| {
        let takes: Vec<_> = info.features.iter().map(|each| each.environment.to_string()).collect();
        let name = if by_label { &info.label } else { &info.selector };
        [name.clone(), takes.join(", "), format!("{}, {}", info.name, info.version)]
    }));
    let [first, second] =
        [0, 1].map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    rows.iter().map(|[a, b, c]| format!("{a:first$}  {b:second$}  {c}\n")).collect()
}

fn details(target: &TargetFactory) -> String {
    let info = target.info();
    let mut page = format!("{}: {}, {}\n", info.label, info.name, info.version);
    page += &line("library", &info.library);
    page +=
        &line("variables", info.environment.iter().map(|(key, value)| format!("{key}={value}")));
    page.extend(info.features.iter().map(offers));
    page.extend(
        target.left_out().iter().map(|(name, why)| line("left out", [format!("{name}: {why}")])),
    );
    page
}

fn offers(features: &Features) -> String {
    let (subgroups, limits) = (&features.subgroups, &features.limits);
    let matrices = features.matrices.iter().map(|shape| {
        format!("{}x{}x{}:{}*{}+{}", shape.m, shape.n, shape.k, shape.a, shape.b, shape.c)
    });
    let workgroups = format!(
        "{} invocations, {} bytes of memory",
        limits.workgroup_invocations, limits.workgroup_memory_bytes
    );
    [
        line(&features.environment.to_string(), [format!("SPIR-V up to {}", features.version)]),
        line("workgroups", [workgroups]),
        line("subgroups", [format!("{} to {} lanes", subgroups.min, subgroups.max)]),
        line("capabilities", features.capabilities.iter().map(|each| format!("{each:?}"))),
        line("extensions", &features.extensions),
        line("features", &features.features),
        line("matrices", matrices),
        line("refuses", features.refused.iter().map(assay_oracle::needs::construct_name)),
    ]
    .concat()
}

/// Nothing, if there are no items.
fn line(title: &str, items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { String::new() } else { format!("  {title:13}{}\n", items.join(" ")) }
}
