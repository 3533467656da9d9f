//! The workers of one target. Each connection has its own, unless the machine has no room for so many.

use super::{Recipe, Worker};
use crate::console;
use assay_oracle::interruption::Interrupted;
use std::{
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

/// A fresh worker now and then bounds whatever a driver leaks.
const JOBS_PER_WORKER: u64 = 5_000;
/// How long after a failed start another worker is tried, in case room has been made.
const FULL_FOR: Duration = Duration::from_secs(60);

/// When a driver last told of a reset. Two targets may drive one GPU, so it holds for all.
static LAST_RESET: Mutex<Option<Instant>> = Mutex::new(None);

/// A reset takes the device from idle workers too, so none that was started before now gets a job.
pub(crate) fn note_reset() {
    *LAST_RESET.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
}

fn is_fit(worker: &Worker) -> bool {
    let last_reset = *LAST_RESET.lock().unwrap_or_else(PoisonError::into_inner);
    worker.is_alive()
        && worker.jobs() < JOBS_PER_WORKER
        && last_reset.is_none_or(|reset| reset < worker.started())
}

/// The target has no worker, and none can be started.
#[derive(Debug, thiserror::Error)]
#[error("no worker could be started")]
pub struct NoWorker;

/// Names a connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Owner(u64);

#[derive(Default)]
pub(crate) struct Pool {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    idle: Vec<Idle>,
    /// The workers that are starting or have a job.
    busy: usize,
    /// How many workers there were when one more failed to start, and when that was.
    room: Option<(usize, Instant)>,
    owners: u64,
}

struct Idle {
    worker: Worker,
    recipe: Recipe,
    /// It holds this connection's last pipeline, and ends with the connection.
    owner: Option<Owner>,
}

/// Counts as one busy worker.
struct Place<'a>(&'a Pool);

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.0.state().busy -= 1;
        self.0.changed.notify_all();
    }
}

impl Pool {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn new_owner(&self) -> Owner {
        let mut state = self.state();
        state.owners += 1;
        Owner(state.owners)
    }

    /// Takes in a worker, for the first connection that needs one.
    pub fn adopt(&self, worker: Worker, recipe: &Recipe) {
        self.state().idle.push(Idle { worker, recipe: recipe.clone(), owner: None });
    }

    /// Leaves a connection's worker to the next one that needs it.
    pub fn disown(&self, owner: Owner) {
        let mut state = self.state();
        for idle in state.idle.iter_mut().filter(|idle| idle.owner == Some(owner)) {
            idle.owner = None;
        }
    }

    /// Ends a connection's worker.
    pub fn dismiss(&self, owner: Owner) {
        let mut state = self.state();
        let Some(index) = state.idle.iter().position(|idle| idle.owner == Some(owner)) else {
            return;
        };
        let idle = state.idle.swap_remove(index);
        // It holds its device until it has ended.
        state.busy += 1;
        let _place = Place(self);
        drop(state);
        drop(idle);
    }

    /// Lends a worker for one job. It is used again only if the job gives no error.
    pub fn lend<T>(
        &self,
        label: &str,
        owner: Owner,
        recipe: &Recipe,
        job: impl FnOnce(&mut Worker) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let (_place, mut worker) = loop {
            let (place, idle) = self.take_place(owner, recipe);
            let usable = idle.filter(|idle| idle.recipe == *recipe && is_fit(&idle.worker));
            match usable.map_or_else(|| Worker::start(recipe).map(|new| new.0), |it| Ok(it.worker))
            {
                Ok(worker) => break (place, worker),
                Err(error) if error.is::<Interrupted>() => return Err(error),
                Err(error) => self.shrink(label, place, error)?,
            }
        };
        let result = job(&mut worker)?;
        if worker.is_alive() {
            self.state().idle.push(Idle { worker, recipe: recipe.clone(), owner: Some(owner) });
        }
        Ok(result)
    }

    /// Gives the connection's own worker, or a spare, or else room for a new one, or else another's.
    fn take_place(&self, owner: Owner, recipe: &Recipe) -> (Place<'_>, Option<Idle>) {
        let mut state = self.state();
        loop {
            let count = state.busy + state.idle.len();
            let is_full =
                state.room.is_some_and(|(room, since)| count >= room && since.elapsed() < FULL_FOR);
            let find = |fits: &dyn Fn(&Idle) -> bool| state.idle.iter().position(fits);
            let found = find(&|idle| idle.owner == Some(owner))
                .or_else(|| {
                    find(&|idle| idle.recipe == *recipe && (is_full || idle.owner.is_none()))
                })
                .or_else(|| find(&|_| is_full));
            if found.is_some() || !is_full {
                state.busy += 1;
                return (Place(self), found.map(|index| state.idle.swap_remove(index)));
            }
            state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }

    /// Makes do with the other workers, if there are any.
    fn shrink(&self, label: &str, place: Place, error: anyhow::Error) -> anyhow::Result<()> {
        let mut state = self.state();
        let others = state.busy - 1 + state.idle.len();
        let is_first = others > 0 && state.room.replace((others, Instant::now())).is_none();
        drop(state);
        drop(place);
        if others == 0 {
            return Err(error.context(NoWorker));
        }
        if is_first {
            console::complain(format!(
                "{label}: going on with fewer workers, since one more could not start: {error:#}"
            ));
        }
        Ok(())
    }
}
