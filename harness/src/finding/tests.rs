use super::*;
use assay_compiler::Fault;
use assay_generate::Profile;
use assay_ir::{Environment, Merge, Module, Op, spirv::LoopControl};
use assay_oracle::{
    case::{Case, Step},
    judge::{JudgeOptions, judge},
    target::{Job, PassDumps, PassLists, Reply, Response, Role, Target, TargetInfo},
    verdict::Verdict,
};
use assay_targets::{TargetFactory, builtin};
use assay_triage::{
    Examination, FailingCase, Options, Registry,
    clues::Culprit,
    group::{Candidate, Causes, group},
    recognise::Prior,
    reduce::{self, Predicate, Reduced, Slow, Stop},
};
use std::{
    collections::BTreeSet,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};
use tempfile::TempDir;

/// A faulty compiler that counts its jobs, and hands some of them to a sound one.
struct Watched {
    faulty: Box<dyn Target>,
    sound: Box<dyn Target>,
    jobs: u32,
    /// Given the number of a job, says whether the fault shows in it.
    shows: Box<dyn FnMut(u32) -> bool + Send>,
}

impl Target for Watched {
    fn info(&self) -> &TargetInfo {
        self.faulty.info()
    }

    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply> {
        self.jobs += 1;
        if (self.shows)(self.jobs) { self.faulty.submit(job) } else { self.sound.submit(job) }
    }

    fn dump_passes(&mut self, case: &Case, run: &assay_oracle::case::Run) -> Option<PassDumps> {
        self.faulty.dump_passes(case, run)
    }
}

/// A sound compiler that needs some time for each module, and overruns any limit that is shorter.
struct Stalling {
    compiler: Box<dyn Target>,
    limit: Option<Duration>,
    needs: fn(&Module) -> Duration,
}

impl Target for Stalling {
    fn info(&self) -> &TargetInfo {
        self.compiler.info()
    }

    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply> {
        let needed = (self.needs)(&*assay_ir::read(job.words())?);
        if needed > self.limit.unwrap_or(Duration::from_secs(20)) {
            return Ok(Response::TimedOut.into());
        }
        self.compiler.submit(job)
    }

    fn set_time_limit(&mut self, limit: Option<Duration>) {
        self.limit = limit;
    }
}

/// Examines the first generated case that overruns the time limit.
fn examine_timeout(profile: Profile, needs: fn(&Module) -> Duration) -> Examination<Finding> {
    let bench = Bench::new("");
    let mut target = Stalling { compiler: sound(), limit: None, needs };
    let mut cases = bench.cases(1, profile).take(500);
    let case = cases.find(|case| verdict(case, &mut target) == Verdict::Timeout).unwrap();
    let judgement = judge(&case, &mut target, &JudgeOptions::default()).unwrap();
    let stop = Stop { deadline: None, interrupt: bench.interrupt, keep_unfinished: true };
    let examination =
        bench.registry.examine(&case, &judgement, &mut target, &stop, Prior::default()).unwrap();
    assert_eq!(target.limit, None);
    assert_eq!(
        bench.registry.explains(&case, &judgement, target.info()),
        examination.slow.is_none()
    );
    examination
}

struct Bench {
    folder: TempDir,
    factory: TargetFactory,
    registry: Registry<FindingFolders>,
    target: Watched,
    interrupt: &'static AtomicBool,
}

const OPTIONS: Options = Options { reduce: true, fuel: 10_000_000, max_findings: None };

fn sound() -> Box<dyn Target> {
    builtin::factory("sound", "").unwrap().connect().unwrap()
}

fn verdict(case: &Case, target: &mut dyn Target) -> Verdict {
    judge(case, target, &JudgeOptions::default()).unwrap().verdict
}

fn smallest_program(fault: &str) -> Case {
    Case::load(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../corpus/faults/{fault}.case")),
    )
    .unwrap()
}

impl Bench {
    fn new(faults: &str) -> Self {
        let (folder, factory) =
            (TempDir::new().unwrap(), builtin::factory("builtin", faults).unwrap());
        let registry = open(folder.path(), std::slice::from_ref(&factory), OPTIONS).unwrap();
        let target = Watched {
            faulty: factory.connect().unwrap(),
            sound: sound(),
            jobs: 0,
            shows: Box::new(|_| true),
        };
        Self { folder, factory, registry, target, interrupt: Box::leak(Box::default()) }
    }

    fn examine(&mut self, case: &Case) -> Examination<Finding> {
        let judgement = judge(case, &mut *self.target.faulty, &JudgeOptions::default()).unwrap();
        let stop = Stop { deadline: None, interrupt: self.interrupt, keep_unfinished: true };
        self.registry.examine(case, &judgement, &mut self.target, &stop, Prior::default()).unwrap()
    }

    fn cases(&self, seed: u64, profile: Profile) -> impl Iterator<Item = Case> + use<> {
        let features = self.factory.info().features(Environment::OpenCl).unwrap().clone();
        (0..).map(move |index| assay_generate::nth(seed, index, &[profile], &features))
    }

    fn first_failing(&mut self, profile: Profile) -> Case {
        let mut cases = self.cases(1, profile).take(500);
        cases
            .find(|case| verdict(case, &mut *self.target.faulty).is_finding())
            .expect("the fault shows")
    }

    fn repro(&self, finding: &Finding) -> Case {
        Case::load(&self.folder.path().join(&finding.folder).join("reduced.case")).unwrap()
    }
}

#[test]
fn the_repro_of_every_fault_fails_with_it_and_passes_without_it() {
    for fault in Fault::ALL {
        let mut bench = Bench::new(fault.id());
        let findings = bench.examine(&smallest_program(fault.id())).new;
        assert!(!findings.is_empty(), "{}", fault.id());
        for finding in findings {
            let repro = bench.repro(&finding);
            assert_eq!(verdict(&repro, &mut bench.target), finding.verdict, "{}", fault.id());
            assert_eq!(verdict(&repro, &mut *sound()), Verdict::Pass, "{}", fault.id());
        }
    }
}

#[test]
fn a_fault_is_blamed_on_its_pass_or_on_the_back_end() {
    let blame = |fault: &str| {
        Bench::new(fault).examine(&smallest_program(fault)).new.remove(0).blame.unwrap()
    };
    for fault in
        ["remainder-pow2-negative-multiple", "spec-convert-wrong-width", "convert-saturate-dropped"]
    {
        assert_eq!(blame(fault), fault.parse::<Fault>().unwrap().pass());
    }
    assert_eq!(blame("scratch-location-lost"), assay_compiler::BACK_END);
}

#[test]
fn two_bugs_in_one_opcode_get_the_same_two_ids_from_any_seed() {
    for seed in [1, 2] {
        let mut bench = Bench::new("convert-sat-nan-not-zero,convert-sat-clamps-in-float");
        let mut ids = BTreeSet::new();
        for case in bench.cases(seed, Profile::Convert).take(40) {
            ids.extend(bench.examine(&case).new.into_iter().map(|finding| finding.id));
        }
        assert_eq!(
            Vec::from_iter(&ids),
            ["convertftos-f32-i32-sat-large", "convertftos-f32-i32-sat-nan"]
        );
    }
}

#[test]
fn a_known_finding_costs_no_compile_even_after_a_restart() {
    let mut bench = Bench::new("convert-saturate-dropped");
    let case = bench.first_failing(Profile::Convert);
    let first = bench.examine(&case);
    let reduction = first.new[0].reduction.unwrap();
    assert!(
        reduction.instructions_after <= 16 && reduction.instructions_before > 16,
        "{reduction:?}"
    );
    bench.registry = open(bench.folder.path(), &[], OPTIONS).unwrap();
    let jobs = bench.target.jobs;
    let again = bench.examine(&case);
    assert_eq!((again.new.len(), bench.target.jobs), (0, jobs));
    assert!(!again.sightings.is_empty());
}

#[test]
fn a_known_crash_does_not_hide_a_wrong_value_in_the_same_program() {
    let mut bench = Bench::new("convert-printed-wrongly,remainder-pow2-negative-multiple");
    let case = Case::parse(include_str!("crash-and-wrong-value.case")).unwrap();
    let verdicts: Vec<_> = bench.examine(&case).new.iter().map(|found| found.verdict).collect();
    assert_eq!(verdicts, [Verdict::Crash, Verdict::Mismatch]);
}

#[test]
fn a_failure_that_comes_and_goes_is_reduced_and_counted() {
    let mut bench = Bench::new("convert-saturate-dropped");
    let case = bench.first_failing(Profile::Convert);
    bench.target.shows = Box::new(|job| job % 3 == 0);
    let finding = bench.examine(&case).new.remove(0);
    assert!(finding.reduction.unwrap().instructions_after <= 16, "{}", finding.listing);
    assert!(
        finding.repeats.tried == 20 && (6..=7).contains(&finding.repeats.failed),
        "{}",
        finding.repeats
    );
}

#[test]
fn an_interrupted_reduction_keeps_the_best_case_so_far() {
    let mut bench = Bench::new("convert-saturate-dropped");
    let (case, interrupt) = (bench.first_failing(Profile::Convert), bench.interrupt);
    bench.target.shows = Box::new(move |job| {
        interrupt.store(job >= 2, Ordering::Relaxed);
        true
    });
    let finding = bench.examine(&case).new.remove(0);
    let reduction = finding.reduction.unwrap();
    assert!(
        !reduction.finished && reduction.instructions_after < reduction.instructions_before,
        "{reduction:?}"
    );
    assert_eq!(verdict(&bench.repro(&finding), &mut bench.target), Verdict::Mismatch);
}

#[test]
fn a_hang_is_reduced_to_the_operation_that_sets_it_off() {
    let examination = examine_timeout(Profile::Integer, |module| {
        let multiplies = module.values.iter().any(|(_, value)| value.op() == Some(Op::ClSMulHi));
        if multiplies { Duration::MAX } else { Duration::ZERO }
    });
    let [finding] = &examination.new[..] else { panic!("{examination:?}") };
    assert_eq!(finding.id, "hang-smulhi");
    assert!(finding.reduction.unwrap().instructions_after <= 16, "{}", finding.listing);
}

#[test]
fn a_compiler_that_is_only_slow_on_long_modules_has_no_finding() {
    let examination = examine_timeout(Profile::Integer, |module| {
        Duration::from_millis(100 * module.reachable_values().len().min(300) as u64)
    });
    assert!(
        examination.slow.is_some() && examination.new.is_empty() && examination.untold.is_none()
    );
}

/// Reduces a timeout with no time left for candidates, and at the end of the run.
fn reduce_late(needs: fn(&Module) -> Duration, is_interrupted: bool) -> Reduced {
    let (case, options) = (smallest_program("convert-sign-from-type"), JudgeOptions::default());
    let mut target = Stalling { compiler: sound(), limit: None, needs };
    let judgement = judge(&case, &mut target, &options).unwrap();
    let start = FailingCase { case, judgement, failure: 0, example: 0 };
    let (interrupt, predicate) = (&AtomicBool::new(is_interrupted), &mut reduce::fails_alike);
    let stop = Stop { deadline: Some(Instant::now()), interrupt, keep_unfinished: true };
    reduce::reduce_within(Some(Duration::ZERO), &start, &mut target, predicate, &options, &stop)
        .unwrap()
}

#[test]
fn a_slow_case_is_told_from_a_hang_even_if_its_reduction_runs_out_of_time() {
    let slow = |_: &Module| Duration::from_secs(55);
    assert!(matches!(reduce_late(slow, false), Reduced::Slow(Slow::Ends(_))));
    assert!(matches!(reduce_late(|_| Duration::MAX, false), Reduced::To(..)));
    assert!(matches!(reduce_late(slow, true), Reduced::Slow(Slow::Untested)));
}

fn asks_to_unroll(module: &Module) -> bool {
    let mut blocks = module.functions.iter().flat_map(|(_, function)| function.blocks.iter());
    blocks.any(|(_, block)| {
        matches!(block.merge, Some(Merge::Loop { control, .. }) if control.contains(LoopControl::UNROLL))
    })
}

#[test]
fn minutes_of_unrolling_are_no_finding_but_an_unroller_that_hangs_is() {
    let slow = examine_timeout(Profile::Flow, |module| match module.reachable_values().len() {
        _ if !asks_to_unroll(module) => Duration::ZERO,
        ..200 => Duration::from_secs(3),
        _ => Duration::from_secs(1000),
    });
    assert!(slow.new.is_empty(), "{slow:?}");
    let Some(Slow::Ends(ended)) = slow.slow else { panic!("{slow:?}") };
    assert!(ended.reason.unwrap().contains("unrolled"));

    let hung = examine_timeout(Profile::Flow, |module| match asks_to_unroll(module) {
        true => Duration::MAX,
        false => Duration::ZERO,
    });
    assert_eq!(hung.new.len(), 1, "{hung:?}");
}

#[test]
fn a_script_is_cut_down_to_the_dispatch_that_fails() {
    let mut bench = Bench::new("remainder-pow2-negative-multiple");
    let mut case = Case::parse(include_str!("three-dispatches.case")).unwrap();
    let finding = bench.examine(&case).new.remove(0);
    let repro = bench.repro(&finding);
    assert!(matches!(repro.steps[..], [Step::Run(_)]) && repro.modules.len() == 1);
    assert_eq!(verdict(&repro, &mut bench.target), Verdict::Mismatch);
    assert_eq!(verdict(&repro, &mut *sound()), Verdict::Pass);
    // The bad input exists only once the first dispatch has run.
    case.steps.remove(0);
    assert_eq!(verdict(&case, &mut bench.target), Verdict::Pass);
}

#[test]
fn a_wrong_value_that_only_chose_a_branch_has_the_id_of_that_value() {
    let id =
        |case: &Case| Bench::new("remainder-pow2-negative-multiple").examine(case).new.remove(0).id;
    let branching = Case::parse(include_str!("branch-on-remainder.case")).unwrap();
    assert_eq!(id(&branching), id(&smallest_program("remainder-pow2-negative-multiple")));
}

#[test]
fn a_refusal_whose_reason_was_lost_is_named_by_the_reason_that_comes_back() {
    struct Refusing(Box<dyn Target>, &'static str);

    impl Target for Refusing {
        fn info(&self) -> &TargetInfo {
            self.0.info()
        }

        fn submit(&mut self, _: &Job) -> anyhow::Result<Reply> {
            Ok(Response::Refused(self.1.to_owned()).into())
        }
    }

    let (bench, case) = (Bench::new(""), smallest_program("convert-saturate-dropped"));
    let lost = judge(&case, &mut Refusing(sound(), "failed"), &JudgeOptions::default()).unwrap();
    let stop = Stop { deadline: None, interrupt: bench.interrupt, keep_unfinished: true };
    let mut target = Refusing(sound(), "cannot link anything");
    let found =
        bench.registry.examine(&case, &lost, &mut target, &stop, Prior::default()).unwrap().new;
    assert_eq!(Vec::from_iter(found.iter().map(|each| &each.id)), ["refused-cannot-link-anything"]);
}

#[test]
fn crashes_with_one_stack_are_one_finding_and_those_with_two_are_two() {
    /// Crashes on a conversion and on a remainder, each at its own offset.
    struct Crashing(Box<dyn Target>, [u32; 2]);

    impl Target for Crashing {
        fn info(&self) -> &TargetInfo {
            self.0.info()
        }

        fn submit(&mut self, job: &Job) -> anyhow::Result<Reply> {
            let module = assay_ir::read(job.words())?;
            let has = |op| module.values.iter().any(|(_, value)| value.op() == Some(op));
            let Some(which) = [Op::ConvertFToS, Op::SRem].into_iter().position(has) else {
                return self.0.submit(job);
            };
            let stderr = format!("a(+0x1)[0x1]\nb(+0x2)[0x2]\nc(+{:#x})[0x3]\n", self.1[which]);
            Ok(Reply::new(
                Response::Crashed("killed by SIGSEGV".into()),
                stderr,
                Default::default(),
            ))
        }
    }

    let findings = |offsets| {
        let (bench, mut target) = (Bench::new(""), Crashing(sound(), offsets));
        let stop = Stop { deadline: None, interrupt: bench.interrupt, keep_unfinished: true };
        let case = Case::parse(include_str!("crash-and-wrong-value.case")).unwrap();
        let judgement = judge(&case, &mut target, &JudgeOptions::default()).unwrap();
        bench
            .registry
            .examine(&case, &judgement, &mut target, &stop, Prior::default())
            .unwrap()
            .new
            .len()
    };
    assert_eq!((findings([7, 7]), findings([7, 8])), (1, 2));
}

#[test]
fn a_reduction_goes_only_as_far_as_its_predicate_allows() {
    let mut bench = Bench::new("convert-saturate-dropped");
    let (case, options) = (bench.first_failing(Profile::Convert), JudgeOptions::default());
    let judgement = judge(&case, &mut bench.target, &options).unwrap();
    let start = FailingCase { case, judgement, failure: 0, example: 0 };
    let stop = Stop { deadline: None, interrupt: bench.interrupt, keep_unfinished: true };
    let mut reduced = |predicate: &mut Predicate| match reduce::reduce(
        &start,
        &mut bench.target,
        predicate,
        &options,
        &stop,
    )
    .ok()?
    {
        Reduced::To(_, reduction) => Some(reduction),
        Reduced::Slow(_) => panic!("nothing hangs"),
    };
    let free = reduced(&mut reduce::fails_alike).unwrap();
    let held = reduced(&mut |goal, case, judgement| {
        let is_larger = reduce::instructions(case) > free.instructions_after;
        Ok(FailingCase::find(goal, case, judgement).filter(|_| is_larger))
    });
    let held = held.unwrap();
    assert!(held.finished && held.instructions_after > free.instructions_after, "{held:?}");
    assert!(held.instructions_after < held.instructions_before, "{held:?}");
    let mut is_first = true;
    let broken = reduced(&mut |goal, case, judgement| {
        anyhow::ensure!(std::mem::take(&mut is_first), "the other build is gone");
        reduce::fails_alike(goal, case, judgement)
    });
    assert!(!broken.unwrap().finished);
    assert_eq!(reduced(&mut |_, _, _| Ok(None)), None);
}

/// Examines a case on a target of the test's own, beside the run's `others`.
fn findings_of(case: &Case, target: &mut dyn Target, others: &[TargetFactory]) -> Vec<Finding> {
    let (folder, interrupt) = (TempDir::new().unwrap(), AtomicBool::new(false));
    let stop = Stop { deadline: None, interrupt: &interrupt, keep_unfinished: true };
    let judgement = judge(case, target, &JudgeOptions::default()).unwrap();
    let registry = open(folder.path(), others, OPTIONS).unwrap();
    registry.examine(case, &judgement, target, &stop, Prior::default()).unwrap().new
}

#[test]
fn a_rounding_mode_stays_where_another_fails_with_another_symptom() {
    /// Gives NaN for the largest half, and for an infinite one.
    struct Overflowing(Box<dyn Target>);

    impl Target for Overflowing {
        fn info(&self) -> &TargetInfo {
            self.0.info()
        }

        fn submit(&mut self, job: &Job) -> anyhow::Result<Reply> {
            let mut reply = self.0.submit(job)?;
            if let Response::Ran(resources) = &mut reply.response {
                let before = &job.resources.buffers;
                for (buffer, _) in resources.buffers.iter_mut().zip(before).filter(|(a, b)| a != b)
                {
                    for half in buffer.chunks_exact_mut(2) {
                        if matches!(half, [0xff, 0x7b] | [0x00, 0x7c]) {
                            half.copy_from_slice(&[0x00, 0x7e]);
                        }
                    }
                }
            }
            Ok(reply)
        }
    }

    let case = Case::parse(include_str!("large-toward-zero.case")).unwrap();
    let found = findings_of(&case, &mut Overflowing(sound()), &[]);
    assert!(found[0].id.ends_with("-f16-rtz-large"), "{}", found[0].id);
}

/// Changes nothing, and crashes in `--use` if the same process has run `--spoil`.
struct StaleOptimiser(TargetInfo);

#[derive(Debug)]
struct Preset;

impl PassLists for Preset {
    fn draw(&self, _: u64) -> Vec<String> {
        Vec::new()
    }

    fn expand(&self, _: &TargetInfo, passes: &[String]) -> anyhow::Result<Vec<String>> {
        let preset = ["--a", "--spoil", "--a", "--spoil", "--use", "--use", "--b"];
        Ok(if passes.is_empty() { preset.map(String::from).into() } else { passes.to_vec() })
    }
}

impl StaleOptimiser {
    fn new() -> Self {
        let mut info = TargetInfo::new("optimiser", Role::Tool, sound().info().features.clone());
        info.version = "1".into();
        info.behaviour.pass_lists = Some(&Preset);
        Self(info)
    }
}

impl Target for StaleOptimiser {
    fn info(&self) -> &TargetInfo {
        &self.0
    }

    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply> {
        let passes = Preset.expand(&self.0, &job.case.passes)?;
        let response = match passes.iter().skip_while(|&it| it != "--spoil").any(|it| it == "--use")
        {
            true => Response::Crashed("killed by SIGSEGV".into()),
            false => Response::Translated(assay_ir::binary::bytes_from_words(job.words())),
        };
        Ok(response.into())
    }
}

#[test]
fn a_list_of_passes_is_minimal_and_the_pass_that_left_stale_state_is_blamed() {
    let (bench, mut target) = (Bench::new(""), StaleOptimiser::new());
    let case = Case::parse(include_str!("large-toward-zero.case")).unwrap();
    let judgement = judge(&case, &mut target, &JudgeOptions::default()).unwrap();
    let stop = Stop { deadline: None, interrupt: bench.interrupt, keep_unfinished: true };
    let found = bench
        .registry
        .examine(&case, &judgement, &mut target, &stop, Prior::default())
        .unwrap()
        .new;
    assert_eq!(bench.repro(&found[0]).passes, ["--spoil", "--use"]);
    assert_eq!(found[0].blame.as_deref(), Some("--spoil"));
}

#[test]
fn a_driver_that_fails_as_the_optimiser_does_names_it() {
    struct Driver(TargetInfo, &'static str);

    impl Target for Driver {
        fn info(&self) -> &TargetInfo {
            &self.0
        }

        fn submit(&mut self, _: &Job) -> anyhow::Result<Reply> {
            Ok(Response::Crashed(self.1.into()).into())
        }
    }

    let optimiser =
        [TargetFactory::new(StaleOptimiser::new().0, || Ok(Box::new(StaleOptimiser::new())))];
    let case = Case::parse(include_str!("large-toward-zero.case")).unwrap();
    let shared = |ending| {
        let mut info = sound().info().clone();
        info.behaviour.is_device = true;
        findings_of(&case, &mut Driver(info, ending), &optimiser).remove(0).shared_with
    };
    assert_eq!(shared("killed by SIGSEGV").as_deref(), Some("optimiser 1 --spoil"));
    assert_eq!(shared("killed by SIGILL"), None);
}

#[test]
fn a_wrong_id_is_the_culprit_of_every_failure_that_it_causes() {
    let mut bench = Bench::new("local-id-64-not-extended");
    let mut found = Vec::new();
    for case in bench.cases(1, Profile::Atomic).take(200) {
        if found.len() < 2 && verdict(&case, &mut *bench.target.faulty).is_finding() {
            found.extend(bench.examine(&case).new);
        }
    }
    assert!(found.len() >= 2);
    for finding in found {
        let culprits = finding.clues.unwrap().culprits;
        assert!(matches!(culprits.first(), Some(Culprit::BuiltIn(_))), "{}", finding.id);
    }
}

#[test]
fn the_smallest_programs_of_two_faults_are_two_causes_but_for_two_pairs() {
    let mut candidates = Vec::new();
    for fault in Fault::ALL {
        let found = Bench::new(fault.id()).examine(&smallest_program(fault.id())).new;
        candidates.push(Candidate {
            id: fault.id().into(),
            verdict: found[0].verdict,
            patterns: Default::default(),
            clues: found.into_iter().filter_map(|finding| finding.clues).collect(),
            is_excused: false,
            is_of_same_build: false,
            is_listed: false,
            would_hide: false,
        });
    }
    let mut joined = group(&candidates, &Causes::new());
    joined.retain(|id, cause| id != cause);
    let pairs = [
        // Both lie in one pass, fail on ordinary input, and are cured by any other type.
        ("bf16-result-left-wide", "bf16-handled-as-f16"),
        // Both lie in one pass, and need a second instruction that is like the first.
        ("subgroup-cse-across-blocks", "convert-cse-ignores-mode"),
    ];
    assert_eq!(joined, pairs.map(|(variant, cause)| (variant.into(), cause.into())).into());
}
