//! A campaign for a `#[test]`.

use super::{
    Finding,
    loan::{self, Guarded},
};
use crate::{
    campaign::{CampaignArgs, CaseSource, Failing, Generated, KnownArgs},
    report::{self, Digest, Standing},
};
use anyhow::{Context, bail, ensure};
use assay_generate::{Aim, Profile};
use assay_ir::Environment;
use assay_oracle::{
    case::Case,
    host::files,
    judge::{JudgeOptions, judge},
    target::Target,
    verdict::Verdict,
};
use std::{
    env,
    path::{Path, PathBuf},
};
use tempfile::TempDir;

const DEFAULT_CASES: u64 = 128;
/// A test is often built with no optimisation, and one that is already red should not keep its author waiting.
const FIRST_CASES: u64 = 32;
const DEFAULT_SEED: u64 = 1;

/// A campaign in the caller's process: what `spirv-assay fuzz --cases N` does, for a `#[test]`.
///
/// ```
/// use spirv_assay::{Hunt, target};
///
/// let mut pass = target::function("copy", |words| Ok::<_, String>(words.to_vec()));
/// let findings = Hunt::new(&mut *pass).cases(8).seed(7).run()?;
/// assert!(findings.is_empty(), "{findings:?}");
/// # Ok::<(), spirv_assay::Error>(())
/// ```
///
/// The target is called on the caller's thread, and its panic is a crash. What was checked is printed
/// to standard error, which `cargo test` shows on failure or with `--nocapture`.
#[must_use = "a hunt does nothing until it is run"]
pub struct Hunt<'a> {
    target: &'a mut dyn Target,
    source: Generated,
    ops: Vec<String>,
    known: KnownArgs,
    home: Option<PathBuf>,
}

impl<'a> Hunt<'a> {
    pub fn new(target: &'a mut dyn Target) -> Self {
        let (environment, profiles, aim, assumptions, cases) = Default::default();
        let source =
            Generated { seed: DEFAULT_SEED, environment, profiles, aim, assumptions, cases };
        Self { target, source, ops: Vec::new(), known: KnownArgs::default(), home: None }
    }

    /// The default is 128, or the first 32 if those show something new. With 0, only the baseline's
    /// repros are run.
    pub fn cases(mut self, cases: u64) -> Self {
        self.source.cases = Some(cases);
        self
    }

    /// Decides every case. The default is 1.
    pub fn seed(mut self, seed: u64) -> Self {
        self.source.seed = seed;
        self
    }

    /// Leaves out the bugs that this file lists as `LABEL/ID,Fail`, and first replays their repros.
    pub fn baseline(mut self, path: impl AsRef<Path>) -> Self {
        self.known.baseline = Some(path.as_ref().to_owned());
        self
    }

    /// Rewrites the baseline and its repros, or starts one: what is new is added, and returned this
    /// once, and what is fixed is dropped.
    pub fn update_baseline(mut self, updates: bool) -> Self {
        self.known.update_baseline = updates;
        self
    }

    /// Draws only this kind of module, where the default is every kind that the target takes.
    pub fn environment(mut self, environment: Environment) -> Self {
        self.source.environment = Some(environment);
        self
    }

    /// Draws only these families of checks.
    pub fn profiles(mut self, profiles: &[Profile]) -> Self {
        self.source.profiles = profiles.to_vec();
        self
    }

    /// Aims the cases at an operation, which is named as in SPIR-V. It may be repeated.
    pub fn op(mut self, name: &str) -> Self {
        self.ops.push(name.to_owned());
        self
    }

    /// Keeps the run, with its `index.html`, in a new folder inside this one. By default it is in the
    /// temporary folder, and is kept only if something is found.
    pub fn keep_in(mut self, folder: impl AsRef<Path>) -> Self {
        self.home = Some(folder.as_ref().to_owned());
        self
    }

    /// The new findings, one for each cause. `Err` is a bad setting, a failure of the machine, or a
    /// run that found nothing and cannot be trusted, as when nothing could be checked.
    pub fn run(self) -> anyhow::Result<Vec<Finding>> {
        let ops = self.ops.iter().map(|name| name.parse()).collect::<anyhow::Result<Vec<_>>>();
        let aim = Aim::new(&ops?, &[])?;
        ensure!(
            self.source.cases != Some(0) || self.known.baseline.is_some(),
            "with 0 cases only a baseline's repros are run: give the hunt a baseline"
        );
        let of = |cases| Generated { aim: aim.clone(), cases: Some(cases), ..self.source.clone() };
        let (first, all) = (of(FIRST_CASES), of(self.source.cases.unwrap_or(DEFAULT_CASES)));
        let may_end_early = self.source.cases.is_none() && !self.known.update_baseline;
        let first = may_end_early.then_some(&first as &dyn CaseSource);
        self.over(first, &all, |digest| eprint!("{}", report::account(digest)))
    }

    /// Like [`Self::run`], on this one case. One that passes has no findings, and one that the target
    /// does not support or that cannot be checked is an error.
    pub fn reduce(self, case: &Case) -> anyhow::Result<Vec<Finding>> {
        let judgement = judge(case, &mut Guarded(self.target), &JudgeOptions::default())?;
        match judgement.verdict {
            Verdict::Pass => Ok(Vec::new()),
            verdict if verdict.is_finding() => {
                self.over(None, &Failing::one(case.clone(), judgement), |_| {})
            }
            verdict => {
                bail!("{} is {verdict}: {}", case.name, judgement.reason.unwrap_or_default())
            }
        }
    }

    /// `first` is the start of `all`, whose rest is run unless that shows something new.
    fn over(
        self,
        first: Option<&dyn CaseSource>,
        all: &dyn CaseSource,
        tell: fn(&Digest),
    ) -> anyhow::Result<Vec<Finding>> {
        match (&self.known.baseline, self.known.update_baseline) {
            (Some(baseline), false) => expect_baseline(baseline)?,
            (None, true) => bail!("there is no baseline to update: give the hunt one"),
            _ => {}
        }
        let mut folder = run_folder(self.home.as_deref())?;
        folder.disable_cleanup(self.home.is_some());
        let args = CampaignArgs { known: self.known, resume: true, ..CampaignArgs::default() };
        let mut run = |source| loan::campaign(self.target, source, folder.path(), args.clone());
        let digest = match first.map(&mut run).transpose()? {
            Some(digest) if digest.count(Standing::New) > 0 => digest,
            _ => run(all)?,
        };
        tell(&digest);
        let (findings, problems) = (Finding::all_new(&digest)?, digest.problems());
        if findings.is_empty() {
            ensure!(problems.is_empty(), "{}", problems.join("\n"));
        } else {
            problems.iter().for_each(|problem| eprintln!("error: {problem}"));
            folder.disable_cleanup(true);
        }
        Ok(findings)
    }
}

/// The findings that a case shows on a target, each reduced. It is short for [`Hunt::reduce`].
///
/// ```
/// use spirv_assay::{export, features::Environment, generate, target};
///
/// let mut pass = target::function("empty", |_| Ok::<_, String>(Vec::new()));
/// let features = pass.info().features(Environment::Vulkan).unwrap();
/// let case = generate::nth(1, 0, &[generate::Profile::Integer], features);
/// let findings = spirv_assay::reduce(&case, &mut *pass)?;
/// let repro = findings[0].case();
/// assert!(repro.modules[0].words.len() < case.modules[0].words.len());
/// assert!(export::test(repro, pass.info())?.contains("#[test]"));
/// # Ok::<(), spirv_assay::Error>(())
/// ```
pub fn reduce(case: &Case, target: &mut dyn Target) -> anyhow::Result<Vec<Finding>> {
    Hunt::new(target).reduce(case)
}

/// A missing file must not pass for an empty one, since its fixed repros would go unrun.
pub(super) fn expect_baseline(path: &Path) -> anyhow::Result<()> {
    ensure!(
        path.exists(),
        "there is no baseline at {}: create an empty file, or let `Hunt::update_baseline` start one",
        std::path::absolute(path)?.display()
    );
    Ok(())
}

/// A new folder inside `home`, or else inside the temporary folder.
pub(super) fn run_folder(home: Option<&Path>) -> anyhow::Result<TempDir> {
    let home = home.map_or_else(env::temp_dir, Path::to_owned);
    files::create_folder(&home)?;
    TempDir::with_prefix_in("spirv-assay-", &home)
        .with_context(|| format!("cannot make a folder in {}", home.display()))
}
