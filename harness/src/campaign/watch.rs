//! Stands between the campaign and each compiler: counts its CPU time, and deals with lost devices.
//!
//! A device that is lost takes every job in flight with it. So the drivers are paused, the device
//! is checked, and each of those jobs runs again alone. Only one that loses it again is to blame.

use crate::target::{self, Job, Reply, Response, Target, TargetFactory, TargetInfo, TargetKind};
use anyhow::bail;
use std::{
    sync::{
        Arc, PoisonError, RwLock,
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

/// Each job of a driver holds it for reading. All drivers share one, since two may drive one GPU.
pub type Pause = Arc<RwLock<()>>;

/// What all the connections to one target have in common.
pub struct Watch {
    pause: Pause,
    is_gone: AtomicBool,
    /// Jobs that met a lost device, and then ran well alone.
    bystanders: AtomicU64,
    cpu_micros: AtomicU64,
}

impl Watch {
    pub fn new(pause: Pause) -> Self {
        let (is_gone, bystanders, cpu_micros) = Default::default();
        Self { pause, is_gone, bystanders, cpu_micros }
    }

    /// The same target, with every connection watched.
    pub fn over(self: &Arc<Self>, factory: &TargetFactory) -> TargetFactory {
        let watch = self.clone();
        factory.wrapped(move |inner| Box::new(Watched { inner, watch: watch.clone() }))
    }

    pub fn cpu(&self) -> Duration {
        Duration::from_micros(self.cpu_micros.load(Relaxed))
    }

    pub fn bystanders(&self) -> u64 {
        self.bystanders.load(Relaxed)
    }
}

struct Watched {
    inner: Box<dyn Target>,
    watch: Arc<Watch>,
}

impl Watched {
    fn pass_on(&mut self, job: &Job) -> anyhow::Result<Reply> {
        if self.watch.is_gone.load(Relaxed) {
            bail!(DeviceGone);
        }
        let reply = self.inner.submit(job)?;
        self.watch.cpu_micros.fetch_add(reply.cpu.as_micros() as u64, Relaxed);
        Ok(reply)
    }

    fn recovers(&mut self) -> bool {
        let is_back = !self.watch.is_gone.load(Relaxed)
            && WAITS.iter().any(|&wait| {
                thread::sleep(wait);
                // An interrupt fails every check, and says nothing of the device.
                target::is_healthy(self.inner.as_mut()) || target::is_interrupted()
            });
        self.watch.is_gone.store(!is_back, Relaxed);
        is_back
    }
}

impl Target for Watched {
    fn info(&self) -> &TargetInfo {
        self.inner.info()
    }

    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply> {
        if !matches!(self.info().kind, TargetKind::Vulkan | TargetKind::OpenCl) {
            return self.pass_on(job);
        }
        let pause = self.watch.pause.clone();
        let among_others = pause.read().unwrap_or_else(PoisonError::into_inner);
        let reply = self.pass_on(job)?;
        drop(among_others);
        if reply.response != Response::DeviceLost {
            return Ok(reply);
        }
        let _alone = pause.write().unwrap_or_else(PoisonError::into_inner);
        if !self.recovers() {
            bail!(DeviceGone);
        }
        let reply = self.pass_on(job)?;
        if reply.response == Response::DeviceLost {
            // The blame stands either way. If the device stays away, the next job says so.
            self.recovers();
        } else {
            self.watch.bystanders.fetch_add(1, Relaxed);
        }
        Ok(reply)
    }

    fn set_time_limit(&mut self, limit: Option<Duration>) {
        self.inner.set_time_limit(limit);
    }
}
