//! Lends a borrowed target to a campaign, whose threads want connections of their own.
//!
//! The target stays on the caller's thread, which answers the calls that the campaign sends it.

use crate::{
    campaign::{Campaign, CampaignArgs, CaseSource},
    config::Config,
    report::Digest,
};
use anyhow::Context;
use assay_oracle::{
    case::{Case, Run},
    target::{Job, PassDumps, Reply, Target, TargetInfo},
};
use assay_targets::{TargetFactory, console, panics};
use std::{
    num::NonZeroUsize,
    panic,
    path::{Path, PathBuf},
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread,
    time::Duration,
};

/// As much as a program's main thread has.
const STACK_BYTES: usize = 8 << 20;
/// After this long, a call is said to hang.
const PATIENCE: Duration = Duration::from_secs(20);
const HANGING_CASE: &str = "hanging.case";

type Call = Box<dyn FnOnce(&mut dyn Target) + Send>;

/// Runs the source's cases into the folder `out`.
pub fn campaign(
    target: &mut dyn Target,
    source: &dyn CaseSource,
    out: &Path,
    args: CampaignArgs,
) -> anyhow::Result<Digest> {
    let args = CampaignArgs { jobs: Some(NonZeroUsize::MIN), out: Some(out.to_owned()), ..args };
    let mut info = target.info().clone();
    // The caller's code changes from one run to the next, and no version says so.
    info.behaviour.has_hidden_inputs = true;
    let (calls, received) = mpsc::channel();
    let lent = Lent { info: info.clone(), calls, out: out.to_owned() };
    let factory = TargetFactory::new(info, move || Ok(Box::new(lent.clone())));
    let run = move || {
        Campaign::with_targets(&args, Config::default(), vec![factory]).embedded().run(source)
    };
    thread::scope(|scope| {
        let running = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run);
        let running = running.context("cannot start a thread")?;
        // The channel closes when the campaign has dropped its last connection.
        received.into_iter().for_each(|call: Call| call(&mut Guarded(target)));
        running.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}

/// A target whose panics are crashes.
pub struct Guarded<'a>(pub &'a mut dyn Target);

impl Target for Guarded<'_> {
    fn info(&self) -> &TargetInfo {
        self.0.info()
    }

    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply> {
        panics::catch(|| self.0.submit(job)).unwrap_or_else(|panic| Ok(panic.into()))
    }

    fn set_time_limit(&mut self, limit: Option<Duration>) {
        self.0.set_time_limit(limit);
    }

    fn dump_passes(&mut self, case: &Case, run: &Run) -> Option<PassDumps> {
        panics::catch(|| self.0.dump_passes(case, run)).ok()?
    }
}

#[derive(Clone)]
struct Lent {
    info: TargetInfo,
    calls: Sender<Call>,
    out: PathBuf,
}

impl Lent {
    fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut dyn Target) -> T + Send + 'static,
    ) -> Receiver<T> {
        let (answer, answered) = mpsc::channel();
        // If the caller's thread is gone, the receiver hears of it.
        drop(self.calls.send(Box::new(move |target| drop(answer.send(call(target))))));
        answered
    }

    /// Nothing can stop a thread, so all that can be done about a hang is to show its case.
    fn tell_of_hang(&self, case: &Case) -> anyhow::Result<()> {
        let (label, path) = (&self.info.label, self.out.join(HANGING_CASE));
        case.save(&path)?;
        let (seconds, path) = (PATIENCE.as_secs(), path.display());
        console::complain(format!("{label} has not answered for {seconds} s. Its case is {path}"));
        Ok(())
    }
}

impl Target for Lent {
    fn info(&self) -> &TargetInfo {
        &self.info
    }

    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply> {
        let (case, run) = (job.case.clone(), job.run.clone());
        let (modules, resources) = (job.modules.to_vec(), job.resources.clone());
        let answered = self.call(move |target| {
            let mut job = Job::new(&case, &run, &resources);
            job.modules = &modules;
            target.submit(&job)
        });
        match answered.recv_timeout(PATIENCE) {
            Err(RecvTimeoutError::Timeout) => {
                self.tell_of_hang(job.case)?;
                answered.recv()?
            }
            answer => answer?,
        }
    }

    fn set_time_limit(&mut self, limit: Option<Duration>) {
        self.call(move |target| target.set_time_limit(limit));
    }

    fn dump_passes(&mut self, case: &Case, run: &Run) -> Option<PassDumps> {
        let (case, run) = (case.clone(), run.clone());
        self.call(move |target| target.dump_passes(&case, &run)).recv().ok()?
    }
}
