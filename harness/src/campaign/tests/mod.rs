//! Campaigns on a fake driver, which fails in ways that no real one does on demand.

mod accounting;
mod against;

use super::{Campaign, CampaignArgs, Generated, conclude};
use crate::{
    config::Config,
    outcome::Outcome,
    report::{Digest, Standing},
};
use assay_generate::Profile;
use assay_ir::Environment;
use assay_oracle::target::{Job, Reply, Response, Target, TargetInfo};
use assay_targets::{TargetFactory, builtin};
use std::{
    fs,
    num::NonZeroUsize,
    sync::{
        Arc, Barrier,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
};

/// Answers a job in the driver's place, or leaves it to the built-in compiler.
type Mischief = dyn Fn(&str) -> Option<anyhow::Result<Response>> + Send + Sync;

struct Fake {
    info: TargetInfo,
    compiler: Box<dyn Target>,
    mischief: Arc<Mischief>,
}

impl Target for Fake {
    fn info(&self) -> &TargetInfo {
        &self.info
    }

    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply> {
        match (self.mischief)(&job.case.name) {
            Some(response) => Ok(response?.into()),
            None => self.compiler.submit(job),
        }
    }
}

/// Runs four cases on two threads, and gives the status of each.
fn run(
    mischief: impl Fn(&str) -> Option<anyhow::Result<Response>> + Send + Sync + 'static,
) -> (Digest, Vec<String>) {
    let compiler = builtin::factory("gpu", "").unwrap();
    let mut info = compiler.info().clone();
    info.behaviour.is_device = true;
    let mischief: Arc<Mischief> = Arc::new(mischief);
    let driver = TargetFactory::new(info.clone(), move || {
        Ok(Box::new(Fake {
            info: info.clone(),
            compiler: compiler.connect()?,
            mischief: mischief.clone(),
        }))
    });
    let folder = tempfile::tempdir().unwrap();
    let args = CampaignArgs {
        jobs: NonZeroUsize::new(2),
        no_reduce: true,
        out: Some(folder.path().to_owned()),
        ..CampaignArgs::default()
    };
    let environment = Some(Environment::Vulkan);
    let source = Generated {
        aim: Default::default(),
        seed: 1,
        environment,
        profiles: vec![Profile::Integer],
        assumptions: Vec::new(),
        cases: Some(4),
    };
    let digest = Campaign::with_targets(&args, Config::default(), vec![driver])
        .quiet()
        .run(&source)
        .unwrap();
    let results = fs::read_to_string(folder.path().join("results.csv")).unwrap();
    (digest, results.lines().map(|line| line.split(',').nth(1).unwrap().to_owned()).collect())
}

fn is_case(name: &str, index: u64) -> bool {
    name == assay_generate::name(Environment::Vulkan, 1, index)
}

#[test]
fn a_lost_device_blames_only_the_case_that_loses_it_alone() {
    let (both_in_flight, arrivals) = (Barrier::new(2), AtomicU32::new(0));
    let (digest, statuses) = run(move |name| {
        let is_among_the_first_two = arrivals.fetch_add(1, SeqCst) < 2;
        if is_among_the_first_two {
            both_in_flight.wait();
        }
        (is_among_the_first_two || is_case(name, 1)).then_some(Ok(Response::DeviceLost))
    });
    assert_eq!(statuses, ["Pass", "Crash", "Pass", "Pass"]);
    assert_eq!(digest.targets[0].totals.bystanders, 1);
    assert_eq!(conclude(&digest), Outcome::Findings);
}

#[test]
fn a_device_that_stays_lost_blames_nothing_and_ends_in_a_report() {
    let arrivals = AtomicU32::new(0);
    let (digest, statuses) =
        run(move |_| (arrivals.fetch_add(1, SeqCst) >= 2).then_some(Ok(Response::DeviceLost)));
    assert_eq!(statuses, ["Pass", "Pass"]);
    assert!(digest.problems()[0].contains("did not recover"), "{:?}", digest.problems());
    assert_eq!(digest.count(Standing::New), 0);
    assert_eq!(conclude(&digest), Outcome::Trouble);
}

#[test]
fn a_timeout_or_an_error_that_does_not_repeat_is_a_flake() {
    let tries = [AtomicU32::new(0), AtomicU32::new(0)];
    let (digest, statuses) = run(move |name| {
        let is_first_try =
            |index| is_case(name, index) && tries[index as usize].fetch_add(1, SeqCst) == 0;
        let timeout = is_first_try(0).then_some(Ok(Response::TimedOut));
        timeout.or(is_first_try(1).then(|| Err(anyhow::anyhow!("cannot fork"))))
    });
    assert_eq!(statuses, ["Flake", "Flake", "Pass", "Pass"]);
    assert_eq!(conclude(&digest), Outcome::Clean);
}

#[test]
fn a_crash_seen_once_is_a_finding() {
    let tries = AtomicU32::new(0);
    let (digest, statuses) = run(move |name| {
        (is_case(name, 2) && tries.fetch_add(1, SeqCst) == 0)
            .then(|| Ok(Response::Crashed("SIGSEGV".into())))
    });
    assert_eq!(statuses, ["Pass", "Pass", "Crash", "Pass"]);
    assert_eq!(conclude(&digest), Outcome::Findings);
}

#[test]
fn a_panic_of_ours_costs_one_case_and_is_no_pass() {
    let (digest, statuses) = run(|name| is_case(name, 3).then(|| panic!("on purpose")));
    assert_eq!(statuses, ["Pass", "Pass", "Pass", "Warn"]);
    assert!(digest.problems()[0].contains("on purpose"));
    assert_eq!(conclude(&digest), Outcome::Trouble);
}
