//! Stands between the campaign and each compiler: counts its CPU time, and deals with lost devices.
//!
//! A device that is lost takes every job in flight with it, and some drivers then end their process.
//! So the drivers are paused, the device is checked, and each of those jobs runs again alone. Only
//! one that fails again is to blame.

use super::{
    resets::{Purpose, Resets, ResetsSpent},
    target_state::locked,
    traffic::{Signs, Traffic},
};
use anyhow::bail;
use assay_oracle::{
    case::{Case, Run},
    target::{Job, PassDumps, Reply, Response, Target, TargetInfo},
};
use assay_targets::{NoWorker, TargetFactory};
use std::{
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

/// How long to wait before each look at a lost device. Resetting a GPU can take seconds.
const WAITS: [Duration; 5] = [
    Duration::ZERO,
    Duration::from_millis(250),
    Duration::from_secs(1),
    Duration::from_secs(2),
    Duration::from_secs(5),
];

#[derive(Debug, thiserror::Error)]
#[error("the device was lost and did not recover: reset it, and go on with --resume")]
pub struct DeviceGone;

/// The target gets no more work, through no fault of the job that hears this.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unusable(String);

const TOO_MANY_RESETS: &str = "its cases have reset the device as often as a run may: \
    `disable` what its findings name, or go on with --resume";

pub type Pause = Arc<Traffic>;

/// What all the connections to one target have in common.
pub struct Watch {
    traffic: Pause,
    is_gone: AtomicBool,
    cannot_open: OnceLock<Unusable>,
    resets: Mutex<Resets>,
    /// Jobs that met a lost device, and then ran well alone.
    bystanders: AtomicU64,
    cpu_micros: AtomicU64,
}

impl Watch {
    pub fn new(traffic: Pause) -> Self {
        let (is_gone, cannot_open, resets, bystanders, cpu_micros) = Default::default();
        Self { traffic, is_gone, cannot_open, resets, bystanders, cpu_micros }
    }

    /// The same target, with every connection watched.
    pub fn over(self: &Arc<Self>, factory: &TargetFactory) -> TargetFactory {
        let watch = self.clone();
        factory.wrapped(move |inner| Box::new(watch.watched(inner)))
    }

    pub fn watched(self: &Arc<Self>, inner: Box<dyn Target>) -> Watched {
        let purpose = Purpose::Examining { resets_device: false };
        Watched { inner, watch: self.clone(), purpose, seen: self.traffic.signs() }
    }

    pub fn cpu(&self) -> Duration {
        Duration::from_micros(self.cpu_micros.load(Relaxed))
    }

    pub fn bystanders(&self) -> u64 {
        self.bystanders.load(Relaxed)
    }
}

pub struct Watched {
    inner: Box<dyn Target>,
    watch: Arc<Watch>,
    pub purpose: Purpose,
    /// The signs of resets when its worker was last known to have the device. One that no driver
    /// tells of takes idle workers too, which abort at their next job.
    seen: Signs,
}

fn signs_in(reply: &Reply) -> Signs {
    let (resets, aborts) =
        (assay_targets::tells_of_reset(reply), assay_targets::is_bare_abort(reply));
    Signs { resets: resets.into(), aborts: aborts.into() }
}

impl Watched {
    fn pass_on(&mut self, job: &Job) -> anyhow::Result<Reply> {
        self.check_in()?;
        let reply = self.inner.submit(job)?;
        self.watch.cpu_micros.fetch_add(reply.cpu.as_micros() as u64, Relaxed);
        Ok(reply)
    }

    fn check_in(&self) -> anyhow::Result<()> {
        if self.watch.is_gone.load(Relaxed) {
            bail!(DeviceGone);
        }
        self.watch.cannot_open.get().map_or(Ok(()), |why| Err(why.clone().into()))
    }

    fn check_budget(&self) -> anyhow::Result<()> {
        match (locked(&self.watch.resets).allow(self.purpose), self.purpose) {
            (true, _) => Ok(()),
            (false, Purpose::Judging) => bail!(Unusable(TOO_MANY_RESETS.into())),
            (false, Purpose::Examining { .. }) => bail!(ResetsSpent),
        }
    }

    fn becomes_healthy(&mut self) -> bool {
        WAITS.iter().any(|&wait| {
            thread::sleep(wait);
            // An interrupt fails every check, and says nothing of the device.
            assay_targets::is_healthy(self.inner.as_mut())
                || assay_oracle::interruption::is_interrupted()
        })
    }

    fn recover(&mut self) {
        if self.check_in().is_ok() && !self.becomes_healthy() {
            self.watch.is_gone.store(true, Relaxed);
        }
    }

    fn among_others(&mut self, job: &Job) -> anyhow::Result<Reply> {
        let traffic = self.watch.traffic.clone();
        let flight = traffic.join();
        let at_start = traffic.signs();
        let reply = match self.pass_on(job) {
            Err(error) if error.is::<NoWorker>() => {
                drop(flight);
                return self.once_it_opens(job, &error);
            }
            outcome => outcome?,
        };
        let own = signs_in(&reply);
        let is_first_to_tell = traffic.add(own).resets == at_start.resets;
        locked(&self.watch.resets).count_job(self.purpose, own.resets > 0 && is_first_to_tell);
        drop(flight);
        if own.resets > 0 || self.may_be_victim(&reply, at_start) {
            let _paused = traffic.pause();
            self.recover();
            let again = self.alone(job)?;
            if !matches!(again.response, Response::DeviceLost | Response::Crashed(_)) {
                self.watch.bystanders.fetch_add(1, Relaxed);
            }
            return Ok(again);
        }
        if self.purpose == Purpose::Judging && assay_targets::tells_of_shortage(&reply) {
            let _paused = traffic.pause();
            return self.alone(job);
        }
        self.seen = Signs { aborts: at_start.aborts + own.aborts, ..at_start };
        Ok(reply)
    }

    /// Whether a crash came when another job met a reset, or gave up just as this one did.
    fn may_be_victim(&self, reply: &Reply, at_start: Signs) -> bool {
        if !matches!(reply.response, Response::Crashed(_)) {
            return false;
        }
        // A reduction has many crashes, and one that misleads it blames nobody.
        let is_judging = self.purpose == Purpose::Judging;
        if is_judging {
            self.watch.traffic.await_news();
        }
        let now = self.watch.traffic.signs();
        now.resets > at_start.resets
            || is_judging
                && assay_targets::is_bare_abort(reply)
                && now.aborts > self.seen.aborts + 1
    }

    /// The drivers are paused.
    fn alone(&mut self, job: &Job) -> anyhow::Result<Reply> {
        let reply = self.pass_on(job)?;
        let own = signs_in(&reply);
        self.watch.traffic.add(own);
        self.seen = self.watch.traffic.signs();
        locked(&self.watch.resets).count_job(self.purpose, own.resets > 0);
        if own.resets > 0 {
            if let Purpose::Examining { resets_device } = &mut self.purpose {
                *resets_device = true;
            }
            // The blame stands either way. If the device stays away, the next job says so.
            self.recover();
        }
        Ok(reply)
    }

    /// A device cannot be opened while it is being reset, or while another program has all its room.
    fn once_it_opens(&mut self, job: &Job, error: &anyhow::Error) -> anyhow::Result<Reply> {
        let traffic = self.watch.traffic.clone();
        let _paused = traffic.pause();
        if self.check_in().is_ok() && !self.becomes_healthy() {
            self.watch.cannot_open.get_or_init(|| Unusable(format!("{error:#}")));
        }
        self.alone(job)
    }
}

impl Target for Watched {
    fn info(&self) -> &TargetInfo {
        self.inner.info()
    }

    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply> {
        if !self.info().behaviour.is_device {
            return self.pass_on(job);
        }
        self.check_budget()?;
        if self.purpose != (Purpose::Examining { resets_device: true }) {
            return self.among_others(job);
        }
        // Alone from the start, a job that resets the device does so once, and harms no other.
        let traffic = self.watch.traffic.clone();
        let _paused = traffic.pause();
        self.check_budget()?;
        if traffic.signs().resets > self.seen.resets {
            self.recover();
        }
        self.alone(job)
    }

    fn set_time_limit(&mut self, limit: Option<Duration>) {
        self.inner.set_time_limit(limit);
    }

    fn dump_passes(&mut self, case: &Case, run: &Run) -> Option<PassDumps> {
        self.inner.dump_passes(case, run)
    }
}
