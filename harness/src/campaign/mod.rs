//! Campaigns: runs a [`CaseSource`]'s cases on the targets, on every core, into a run's folder.

mod args;
mod attempt;
mod engine;
mod examine;
mod failing;
mod generated;
mod given;
mod history;
mod last_good;
mod pace;
mod progress;
mod replay;
mod resets;
mod retry;
mod schedule;
mod settle;
mod signals;
mod source;
mod target_state;
mod task;
#[cfg(test)]
mod tests;
mod traffic;
mod watch;

pub use args::{AgainstArgs, CampaignArgs, KnownArgs, parse_jobs};
pub use failing::Failing;
pub use generated::Generated;
pub use given::Given;
pub use settle::settle;
pub use source::{Attempt, CaseSource};

use crate::{
    baseline::{Baseline, Expected, Repro, RowFilter, Snapshot},
    choice::from_config,
    config::Config,
    outcome::Outcome,
    report::{self, Digest, Standing},
    run_folder::{self, Command, LastGoodRecord, Manifest, RunFolder, Shard, TargetRecord},
};
use anyhow::{anyhow, bail, ensure};
use assay_oracle::{host::stored::Stored, requirement::Requirement, target::TargetInfo};
use assay_targets::{TargetFactory, console::say, resolve_against, secrets};
use assay_triage::recognise::Fingerprint;
use serde_bytes::ByteBuf;
use std::{
    fs, io,
    path::Path,
    time::{Instant, SystemTime},
};

pub struct Campaign {
    /// The flags, with the config's settings where there was none.
    args: CampaignArgs,
    config: Config,
    targets: Vec<TargetFactory>,
    /// When the targets were open, so that probing them takes nothing out of `--time`.
    began: Instant,
    is_quiet: bool,
    is_embedded: bool,
}

impl Campaign {
    /// Reads the config and opens the targets.
    pub fn new(args: &CampaignArgs) -> anyhow::Result<Self> {
        let config = args.targets.config()?;
        let targets = args.targets.resolve(&config)?;
        Ok(Self::with_targets(args, config, targets))
    }

    /// Opens their last good builds too.
    pub fn against(args: &CampaignArgs, flag: &AgainstArgs) -> anyhow::Result<Self> {
        let (config, chosen) = (args.targets.config()?, &args.targets);
        let targets =
            resolve_against(&chosen.targets, &flag.against, &config.targets, &chosen.options())?;
        Ok(Self::with_targets(args, config, targets))
    }

    pub fn with_targets(args: &CampaignArgs, config: Config, targets: Vec<TargetFactory>) -> Self {
        let mut args = args.clone();
        args.jobs = args.jobs.or(config.jobs);
        args.known.skips.extend(config.skips.clone());
        args.known.flakes.extend(config.flakes.clone());
        Self { args, config, targets, began: Instant::now(), is_quiet: false, is_embedded: false }
    }

    /// Shows no progress.
    pub fn quiet(self) -> Self {
        Self { is_quiet: true, ..self }
    }

    /// For another program's process: it shows no progress, and leaves the signals alone.
    pub fn embedded(self) -> Self {
        Self { is_embedded: true, ..self.quiet() }
    }

    fn signals(&self) -> Option<&'static signals::Signals> {
        (!self.is_embedded).then(signals::Signals::listen)
    }

    pub fn args_mut(&mut self) -> &mut CampaignArgs {
        &mut self.args
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn targets(&self) -> &[TargetFactory] {
        &self.targets
    }

    /// Runs the cases and writes the reports. [`conclude`] tells the user of them.
    pub fn run(&self, source: &dyn CaseSource) -> anyhow::Result<Digest> {
        self.signals();
        let manifest = self.manifest(source)?;
        let path = match &self.args.out {
            Some(path) => path.clone(),
            None => run_folder::fresh_path(manifest.origin.command)?,
        };
        let attempt = || {
            let folder = RunFolder::open(&path, manifest, self.args.resume)?;
            let ran = engine::run(self, source, &folder);
            folder.mark_halted(ran.is_err());
            let digest =
                settle(&folder).and_then(|digest| report::write(&digest, &[]).map(|()| digest));
            let mut digest = ran.and(digest)?;
            if self.args.known.update_baseline {
                report::update_baselines(&mut digest)?;
            }
            anyhow::Ok(digest)
        };
        attempt().map_err(|error| match is_out_of_room(&error) {
            true => anyhow!(
                "{error:#}. The disk is full. What was done is kept: make room, and go on with --resume --out {}",
                path.display()
            ),
            false => error,
        })
    }

    fn manifest(&self, source: &dyn CaseSource) -> anyhow::Result<Manifest> {
        let known = &self.args.known;
        let shard = self.args.shard.unwrap_or(Shard::WHOLE);
        ensure!(
            !known.update_baseline || shard == Shard::WHOLE,
            "shards would overwrite each other's baseline: give --update-baseline to `report`, which merges them"
        );
        let record = |target: &TargetFactory| {
            let info = target.info();
            let baseline =
                known.baseline.as_deref().or(target.baseline()).or(self.config.baseline.as_deref());
            anyhow::Ok(TargetRecord {
                info: info.clone(),
                digest: target.digest().map(String::from),
                compile_only: target.compile_only(),
                setup: Some(target.setup()),
                cases: source.count(info),
                untestable: source.untestable(info),
                expected: known.expected(baseline, &info.label)?,
                build: Some(build_of(target)),
                inventory: target.inventory().clone(),
                against: target.last_good().map(|old| LastGoodRecord {
                    info: old.info().clone(),
                    digest: old.digest().map(String::from),
                    inventory: old.inventory().clone(),
                }),
            })
        };
        let targets: Vec<_> = self.targets.iter().map(record).collect::<anyhow::Result<_>>()?;
        ensure!(
            !source.only_replays() || targets.iter().any(|target| target.expected.file.is_some()),
            "with 0 cases only a baseline's repros are run: give --baseline FILE"
        );
        Ok(Manifest {
            format: Manifest::FORMAT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            started: humantime::format_rfc3339_nanos(SystemTime::now()).to_string(),
            origin: source.origin(),
            inputs: source.digests(),
            targets,
            time: self.args.time,
            reduce: !self.args.no_reduce,
            fuel: self.args.fuel,
            shards: shard.into(),
            is_merged: false,
            withholds_secrets: true,
            skips: RowFilter::load(&known.skips)?,
            flakes: RowFilter::load(&known.flakes)?,
            require: self.requirements(source)?,
            names: self.file_names(source),
        })
    }

    fn file_names(&self, source: &dyn CaseSource) -> Vec<String> {
        let first = self.targets.first().filter(|_| source.origin().command == Command::Run);
        let Some(info) = first.map(TargetFactory::info) else { return Vec::new() };
        (0..source.count(info).unwrap_or(0)).map(|index| source.name(info, index)).collect()
    }

    fn requirements(&self, source: &dyn CaseSource) -> anyhow::Result<Vec<Requirement>> {
        match &*self.args.require {
            // What a config requires of a night is not asked of its repros alone.
            [] if source.only_replays() => Ok(Vec::new()),
            [] => from_config("require", &self.config.require),
            given => Ok(given.to_vec()),
        }
    }
}

impl KnownArgs {
    /// What a baseline, if there is one, expects of a target.
    pub fn expected(&self, baseline: Option<&Path>, label: &str) -> anyhow::Result<Expected> {
        let (path, loaded) = match (baseline, self.update_baseline) {
            (None, false) => return Ok(Expected::default()),
            (None, true) => bail!("{label} has no baseline to update: give --baseline FILE"),
            (Some(path), false) => (path, Baseline::load(path)?),
            (Some(path), true) => (path, Baseline::load_or_start(path)?),
        };
        let (snapshot, fixed) = (Snapshot::load(path, label)?, Repro::fixed(path, label)?);
        Ok(Expected { snapshot, fixed, ..loaded.expected_of(label) })
    }
}

/// A version does not tell one build from another: a developer's changes leave it as it is.
fn build_of(target: &TargetFactory) -> Fingerprint {
    let TargetInfo { selector, name, version, library, environment, .. } = target.info();
    let contents =
        library.as_ref().and_then(|path| fs::read(secrets::reveal(path)).ok()).map(ByteBuf::from);
    Fingerprint::of(&(selector, name, version, environment, target.digest(), contents))
}

/// Says the closing words, the last of which is where the run was saved.
pub fn conclude(digest: &Digest) -> Outcome {
    report::tell(digest);

    say(format!("Saved in {}", digest.run.path.display()));
    if !digest.problems().is_empty() {
        Outcome::Trouble
    } else if digest.count(Standing::New) > 0 {
        Outcome::Findings
    } else {
        Outcome::Clean
    }
}

fn is_out_of_room(error: &anyhow::Error) -> bool {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| matches!(cause.kind(), StorageFull | QuotaExceeded | FileTooLarge))
}
