//! The body of a `cargo fuzz` target.
//!
//! Most inputs pass, or fail as a known bug does, and cost one judgement. Any other failure is one
//! more case of a run, which is resumed to reduce it, group it and hold it to the baseline.

use super::{
    Finding,
    hunt::{expect_baseline, run_folder},
    loan::{self, Guarded},
};
use crate::{
    campaign::{CampaignArgs, Failing, KnownArgs},
    finding::{self, FindingFolders},
    report,
    run_folder::FINDINGS,
};
use anyhow::{Context, bail, ensure};
use assay_oracle::{
    case::Case,
    host::files,
    judge::{JudgeOptions, judge_sampling},
    target::{Role, Target},
    verdict::{Judgement, Verdict},
};
use assay_targets::{Inventory, console};
use assay_triage::{Registry, refusal};
use std::{
    collections::BTreeSet,
    env, fs,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

/// A folder. If it is set, new findings are copied into it, and do not end the fuzzing.
const COLLECTION: &str = "SPIRV_ASSAY_FINDINGS";
/// If none of the first so many inputs is checked, the fuzzing would be green for no reason.
const MOST_BARREN_INPUTS: u32 = 64;

/// The body of a `cargo fuzz` target, with the reduction and the baseline of a [`Hunt`](super::Hunt).
///
/// ```
/// use spirv_assay::{Fuzzer, target};
/// # fn optimise(words: &[u32]) -> Result<Vec<u32>, String> { Ok(words.to_vec()) }
///
/// static FUZZER: Fuzzer = Fuzzer::new(|| target::function("mine", optimise));
/// // libfuzzer_sys::fuzz_target!(|bytes: &[u8]| FUZZER.run(bytes));
/// FUZZER.run(b"any bytes give a valid program");
/// ```
pub struct Fuzzer {
    connect: fn() -> Box<dyn Target>,
    baseline: Option<&'static str>,
    session: Mutex<Option<Session>>,
}

impl Fuzzer {
    /// `target` is called once, at the first input.
    pub const fn new(target: fn() -> Box<dyn Target>) -> Self {
        Self { connect: target, baseline: None, session: Mutex::new(None) }
    }

    /// Goes on past the bugs of this baseline. A relative path starts where `cargo fuzz` was run.
    #[must_use]
    pub const fn baseline(mut self, path: &'static str) -> Self {
        self.baseline = Some(path);
        self
    }

    /// Judges the program that these bytes stand for.
    ///
    /// # Panics
    ///
    /// With the report of each new finding, or with an error, as when nothing can be checked. The case
    /// is saved beside libFuzzer's artifact, whose bytes change meaning whenever the generator does.
    pub fn run(&self, bytes: &[u8]) {
        let mut session = self.session.lock().unwrap_or_else(PoisonError::into_inner);
        let session = session.get_or_insert_with(|| Session::new((self.connect)(), self.baseline));
        let features = &session.target.info().features;
        assert!(!features.is_empty(), "the target takes no kind of module");
        let case = assay_generate::for_fuzzer(bytes, features);
        let Err(error) = session.take(&case) else { return };
        let Some(prefix) = artifact_prefix() else { panic!("{error:#}") };
        let path = format!("{prefix}{}.case", case.name);
        match case.save(path.as_ref()) {
            Ok(()) => panic!("{error:#}\nThe whole case is saved as {path}"),
            Err(unsaved) => panic!("{error:#}\nThe whole case could not be saved: {unsaved:#}"),
        }
    }
}

fn artifact_prefix() -> Option<String> {
    let mut words = env::args_os().rev();
    words.find_map(|word| Some(word.to_str()?.strip_prefix("-artifact_prefix=")?.to_owned()))
}

struct Session {
    target: Box<dyn Target>,
    baseline: Option<PathBuf>,
    failing: Failing,
    /// The run's folder, once there is one.
    out: Option<PathBuf>,
    /// The run's findings, to recognise others by.
    known: Option<Registry<FindingFolders>>,
    /// The ids of the new findings that have been reported.
    told: BTreeSet<String>,
    /// How many inputs have gone by unchecked. `None` once one has been checked.
    barren_inputs: Option<u32>,
}

impl Session {
    fn new(target: Box<dyn Target>, baseline: Option<&str>) -> Self {
        let info = target.info();
        let switched_off = Inventory::of(&info.features).switched_off(info.behaviour.probed);
        report::untested(&switched_off).iter().for_each(console::complain);
        let failing = Failing { title: "cargo fuzz".to_owned(), cases: Vec::new() };
        let (baseline, told) = (baseline.map(PathBuf::from), BTreeSet::new());
        Self { target, baseline, failing, out: None, known: None, told, barren_inputs: Some(0) }
    }

    fn take(&mut self, case: &Case) -> anyhow::Result<()> {
        if let Some(baseline) = self.baseline.as_ref().filter(|_| self.known.is_none()) {
            expect_baseline(baseline)?;
            self.resume()?;
        }
        let judgement = self.hold(case)?;
        let (verdict, reason) =
            (judgement.verdict, judgement.reason.as_deref().unwrap_or_default());
        ensure!(
            verdict != Verdict::Undefined,
            "spirv-assay has drawn an undefined program; please report it: {reason}"
        );
        if matches!(verdict, Verdict::Rejected | Verdict::Unsupported)
            && self.target.info().behaviour.role == Role::Tool
        {
            let tool = &mut Guarded(&mut *self.target);
            let part = refusal::part_taken(tool, case, &judgement, &JudgeOptions::default())?;
            part.map(|part| self.hold(&part)).transpose()?;
        }
        self.barren_inputs = self.barren_inputs.map(|count| count + 1);
        ensure!(
            self.barren_inputs < Some(MOST_BARREN_INPUTS),
            "nothing could be checked on {} in {MOST_BARREN_INPUTS} inputs ({reason})",
            self.target.info().label
        );
        Ok(())
    }

    fn hold(&mut self, case: &Case) -> anyhow::Result<Judgement> {
        let target = &mut Guarded(&mut *self.target);
        let judgement = judge_sampling(case, target, &JudgeOptions::default())?;
        if matches!(judgement.verdict, Verdict::Pass | Verdict::Mismatch) {
            self.barren_inputs = None;
        }
        let explains = |known: &Registry<_>| known.explains(case, &judgement, target.info());
        if judgement.verdict.is_finding() && !self.known.as_ref().is_some_and(explains) {
            let name = format!("{}-{}", case.name, self.failing.cases.len() + 1);
            let mut case = case.clone();
            case.name = name;
            self.failing.cases.push((case, judgement.clone()));
            self.resume()?;
        }
        Ok(judgement)
    }

    /// Runs what the run has not yet: the baseline's repros, and the last failing case.
    fn resume(&mut self) -> anyhow::Result<()> {
        let out = match &self.out {
            Some(out) => out,
            None => {
                let prefix = artifact_prefix().filter(|prefix| prefix.ends_with('/'));
                self.out.insert(run_folder(prefix.as_ref().map(Path::new))?.keep())
            }
        };
        let known = KnownArgs { baseline: self.baseline.clone(), ..KnownArgs::default() };
        let args = CampaignArgs { known, resume: true, ..CampaignArgs::default() };
        let digest = loan::campaign(&mut *self.target, &self.failing, out, args)?;
        let fuel = JudgeOptions::default().fuel;
        let options = assay_triage::Options { reduce: true, fuel, max_findings: None };
        self.known = Some(finding::open_with_variants(&out.join(FINDINGS), options)?);
        let mut new = Finding::all_new(&digest)?;
        new.retain(|finding| self.told.insert(finding.id().to_owned()));
        if let Some(collection) = env::var_os(COLLECTION) {
            new.iter().try_for_each(|finding| collect(finding, collection.as_ref()))?;
        } else if !new.is_empty() {
            bail!(Vec::from_iter(new.iter().map(Finding::to_string)).join("\n\n"));
        }
        // Before the first failing case, a baseline with no repros leaves nothing to check.
        let problems = digest.problems();
        ensure!(problems.is_empty() || self.failing.cases.is_empty(), "{}", problems.join("\n"));
        Ok(())
    }
}

fn collect(finding: &Finding, collection: &Path) -> anyhow::Result<()> {
    let title = finding.to_string();
    let title = title.lines().next().unwrap_or_default().trim_start_matches("# ");
    console::complain(format!("finding {}: {title}", finding.id()));
    let Some(folder) = &finding.folder else { return Ok(()) };
    let copy = collection.join(folder.file_name().unwrap_or_default());
    for entry in walkdir::WalkDir::new(folder) {
        let entry = entry?;
        let place = copy.join(entry.path().strip_prefix(folder)?);
        if entry.file_type().is_dir() {
            files::create_folder(&place)?;
        } else {
            fs::copy(entry.path(), &place)
                .with_context(|| format!("cannot write {}", place.display()))?;
        }
    }
    Ok(())
}
