//! Every failure that a run meets ends as new, known or flaky, with its evidence.

use super::*;
use crate::{
    campaign::KnownArgs,
    run_folder::{FINDINGS, Remark, Work},
};
use assay_ir::Op;
use proptest::{
    prelude::*,
    test_runner::{Config as Runs, RngSeed},
};
use std::{collections::BTreeSet, path::Path, sync::Mutex, time::Duration};

/// The fault that each baseline holds.
const KNOWN_FAULT: &str = "convert-sign-from-type";
const CASES: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Crash,
    Refuse,
    Hang,
    WriteNothing,
}

/// A compiler with the known fault, and with another in modules that have this operation.
struct Broken {
    compiler: Box<dyn Target>,
    info: TargetInfo,
    fault: Option<(Fault, Op)>,
    /// The names of the cases in which that one showed.
    met: Arc<Mutex<BTreeSet<String>>>,
}

impl Target for Broken {
    fn info(&self) -> &TargetInfo {
        &self.info
    }

    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply> {
        let module = assay_ir::read(job.words())?;
        let has = |op| module.values.iter().any(|(_, value)| value.op() == Some(op));
        let Some((fault, _)) = self.fault.filter(|&(_, op)| has(op)) else {
            return self.compiler.submit(job);
        };
        self.met.lock().unwrap().insert(job.case.name.clone());
        Ok(Reply::from(match fault {
            Fault::Crash => Response::Crashed("killed by SIGSEGV".into()),
            Fault::Refuse => Response::Refused("no".into()),
            Fault::Hang => Response::TimedOut,
            Fault::WriteNothing => Response::Ran(job.resources.clone()),
        }))
    }
}

/// Gives the names of the cases in which the second fault showed, too.
fn night(
    out: &Path,
    fault: Option<(Fault, Op)>,
    args: CampaignArgs,
    cases: Option<u64>,
) -> (Digest, BTreeSet<String>) {
    let compiler = builtin::factory("ours", KNOWN_FAULT).unwrap();
    let mut info = compiler.info().clone();
    info.version = format!("{fault:?}");
    let met = Arc::<Mutex<BTreeSet<String>>>::default();
    let noted = met.clone();
    let broken = TargetFactory::new(info.clone(), move || {
        let (info, met) = (info.clone(), noted.clone());
        Ok(Box::new(Broken { compiler: compiler.connect()?, info, fault, met }))
    });
    let args = CampaignArgs { out: Some(out.to_owned()), ..args };
    let environment = Some(Environment::Vulkan);
    let source = Generated {
        aim: Default::default(),
        seed: 1,
        environment,
        profiles: vec![Profile::Convert],
        assumptions: Vec::new(),
        cases,
    };
    let campaign = Campaign::with_targets(&args, Config::default(), vec![broken]).quiet();
    let digest = campaign.run(&source).unwrap();
    let mut met = met.lock().unwrap().clone();
    met.retain(|name| (0..1000).any(|index| is_case(name, index)));
    (digest, met)
}

fn against(baseline: &Path) -> CampaignArgs {
    let known = KnownArgs { baseline: Some(baseline.to_owned()), ..KnownArgs::default() };
    CampaignArgs { known, jobs: NonZeroUsize::new(2), ..CampaignArgs::default() }
}

fn start_baseline(folder: &Path) -> std::path::PathBuf {
    let baseline = folder.join("known.csv");
    let mut args = against(&baseline);
    args.known.update_baseline = true;
    assert!(night(&folder.join("first"), None, args, Some(CASES)).0.count(Standing::New) > 0);
    baseline
}

#[test]
fn no_failure_is_dropped_whatever_the_fault_and_however_the_run_ends() {
    let folder = tempfile::tempdir().unwrap();
    let baseline = start_baseline(folder.path());
    let (sound, _) = night(&folder.path().join("sound"), None, against(&baseline), Some(CASES));
    assert_eq!(conclude(&sound), Outcome::Clean);

    let faults =
        prop::sample::select(&[Fault::Crash, Fault::Refuse, Fault::Hang, Fault::WriteNothing][..]);
    let ops =
        prop::sample::select(&[Op::Store, Op::FConvert, Op::ConvertFToS, Op::ConvertUToF][..]);
    let (time, most) = (prop::option::of(0..200_u64), prop::option::of(1..3_usize));
    let runs =
        Runs { cases: 16, rng_seed: RngSeed::Fixed(1), max_shrink_iters: 0, ..Runs::default() };
    let times_met = AtomicU32::new(0);
    proptest!(runs, |(fault in faults, op in ops, time in time, most in most)| {
        let out = tempfile::tempdir().unwrap();
        let args = CampaignArgs {
            time: time.map(Duration::from_millis),
            max_findings: most.and_then(NonZeroUsize::new),
            ..against(&baseline)
        };
        let (digest, met) = night(out.path(), Some((fault, op)), args, time.is_none().then_some(CASES));
        digest.run.rows(|row| {
            let has_finding = |id: &&str| out.path().join(FINDINGS).join(id).join("reduced.case").exists();
            let has_case = row.saved.as_ref().is_some_and(|saved| out.path().join(saved).exists());
            if row.is_failure() && matches!(row.task.work, Work::Case(_)) {
                let is_told = !row.sightings.is_empty() && row.remark != Some(Remark::Unfinished);
                assert!(row.ids().iter().all(has_finding) && (is_told || has_case), "{row:?}");
            }
            Ok(())
        }).unwrap();
        if !met.is_empty() {
            times_met.fetch_add(1, SeqCst);
            prop_assert_ne!(conclude(&digest), Outcome::Clean, "{:?}", met);
        }
    });
    assert!(times_met.into_inner() >= 8);
}

#[test]
fn a_new_hang_gets_its_full_time_beside_a_known_bug() {
    let folder = tempfile::tempdir().unwrap();
    let args = against(&start_baseline(folder.path()));
    let args = CampaignArgs {
        time: Some(Duration::from_secs(600)),
        max_findings: NonZeroUsize::new(1),
        ..args
    };
    let (digest, _) =
        night(&folder.path().join("second"), Some((Fault::Hang, Op::FConvert)), args, None);
    let new: Vec<_> = digest.ledger.headlines_with(Standing::New).map(|item| &item.id).collect();
    assert!(new.iter().any(|id| id.starts_with("hang-fconvert")), "{new:?}");
}
