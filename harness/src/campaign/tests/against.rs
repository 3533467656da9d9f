//! Against a last good build, every failure ends as a regression, pre-existing or flaky.

use super::*;
use crate::run_folder::{FINDINGS, Remark};
use assay_ir::Op;
use assay_oracle::{case::Case, judge::judge, verdict::Verdict};
use assay_triage::recognise::Fingerprint;
use proptest::{
    prelude::*,
    test_runner::{Config as Runs, RngSeed},
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Crash,
    Refuse,
    Hang,
    WriteNothing,
    Unsupported,
}

/// A fault in modules that have this operation, which shows in one of so many runs.
#[derive(Clone, Copy, Debug)]
struct Flaw(Fault, Op, u32);

struct Flawed {
    compiler: Box<dyn Target>,
    flaws: Vec<Flaw>,
    dice: Arc<AtomicU32>,
}

impl Target for Flawed {
    fn info(&self) -> &TargetInfo {
        self.compiler.info()
    }

    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply> {
        let module = assay_ir::read(job.words())?;
        let roll = String::from(Fingerprint::of(&self.dice.fetch_add(1, SeqCst)));
        let roll = u64::from_str_radix(&roll, 16)?;
        let shows = |Flaw(_, op, runs): &&Flaw| {
            roll % u64::from(*runs) == 0 && module.values.iter().any(|(_, it)| it.op() == Some(*op))
        };
        Ok(Reply::from(match self.flaws.iter().find(shows).map(|flaw| flaw.0) {
            None => return self.compiler.submit(job),
            Some(Fault::Crash) => Response::Crashed("killed by SIGSEGV".into()),
            Some(Fault::Refuse) => Response::Refused("no".into()),
            Some(Fault::Hang) => Response::TimedOut,
            Some(Fault::WriteNothing) => Response::Ran(job.resources.clone()),
            Some(Fault::Unsupported) => Response::Unsupported("not yet".into()),
        }))
    }
}

fn build(faults: &str, flaws: &[Flaw], seed: u32) -> TargetFactory {
    let (flaws, dice) = (flaws.to_vec(), Arc::new(AtomicU32::new(seed)));
    builtin::factory("ours", faults).unwrap().wrapped(move |compiler| {
        Box::new(Flawed { compiler, flaws: flaws.clone(), dice: dice.clone() })
    })
}

/// Checks too that each failure has its evidence, and that each new repro passes on the old build.
fn night(new: TargetFactory, old: TargetFactory) -> Digest {
    let out = tempfile::tempdir().unwrap();
    let args = CampaignArgs {
        jobs: NonZeroUsize::new(1),
        out: Some(out.path().to_owned()),
        ..CampaignArgs::default()
    };
    let environment = Some(Environment::Vulkan);
    let source = Generated {
        aim: Default::default(),
        seed: 1,
        environment,
        profiles: vec![Profile::Convert],
        assumptions: Vec::new(),
        cases: Some(6),
    };
    let campaign = Campaign::with_targets(&args, Config::default(), vec![new.against(old.clone())]);
    let digest = campaign.quiet().run(&source).unwrap();
    let repro = |id: &str| out.path().join(FINDINGS).join(id).join("reduced.case");
    let check = |row: crate::run_folder::Row| {
        let is_told = !row.sightings.is_empty() && row.remark != Some(Remark::Unfinished);
        assert!(!row.verdict.is_finding() || is_told || row.saved.is_some(), "{row:?}");
        assert!(row.ids().iter().all(|id| repro(id).exists()), "{row:?}");
        Ok(())
    };
    digest.run.rows(check).unwrap();
    for item in digest.ledger.headlines_with(Standing::New) {
        let case = Case::load(&repro(&item.id)).unwrap();
        let judgement = judge(&case, &mut *old.connect().unwrap(), &Default::default()).unwrap();
        assert_eq!(judgement.verdict, Verdict::Pass, "{}", item.id);
    }
    digest
}

#[test]
fn a_compiler_against_itself_is_never_red_and_against_a_sound_one_always() {
    use Fault::*;
    let faults = prop::sample::select(&[Crash, Refuse, Hang, WriteNothing][..]);
    let runs =
        Runs { cases: 5, rng_seed: RngSeed::Fixed(1), max_shrink_iters: 0, ..Runs::default() };
    proptest!(runs, |(fault in faults, runs in 1..4_u32)| {
        let flaws = [Flaw(fault, Op::FConvert, runs)];
        let own = night(build("", &flaws, 0), build("", &flaws, 1 << 20));
        prop_assert_eq!(conclude(&own), Outcome::Clean);
        // A timeout that a second try does not repeat is a flake.
        if fault != Hang || runs == 1 {
            prop_assert!(runs > 1 || own.count(Standing::Preexisting) > 0);
            let other = night(build("", &flaws, 0), build("", &[], 0));
            prop_assert!(other.count(Standing::New) > 0 || other.tally.verdicts.to_string() == "6 pass");
            prop_assert_eq!(other.count(Standing::Preexisting), 0);
        }
    });
}

#[test]
fn an_old_bug_that_the_old_build_hid_in_a_case_is_no_regression() {
    const FAULT: &str = "convert-sign-from-type";
    for fault in [Fault::Crash, Fault::Unsupported] {
        let digest = night(build(FAULT, &[], 0), build(FAULT, &[Flaw(fault, Op::FConvert, 1)], 0));
        assert_eq!(conclude(&digest), Outcome::Clean);
        assert!(digest.count(Standing::Preexisting) > 0);
    }
}

#[test]
fn a_regression_is_found_behind_an_old_crash_and_beside_one_that_looks_the_same() {
    let [old, twin] = [Op::FConvert, Op::ConvertUToF].map(|op| Flaw(Fault::Crash, op, 1));
    for new in [build("convert-sign-from-type", &[old], 0), build("", &[old, twin], 0)] {
        let digest = night(new, build("", &[old], 0));
        assert!(digest.count(Standing::New) > 0 && digest.count(Standing::Preexisting) > 0);
    }
}
