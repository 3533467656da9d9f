//! The jobs that the drivers have in flight, and the resets that they have met.

use super::target_state::locked;
use std::{
    collections::BTreeSet,
    sync::{Condvar, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard},
    time::Duration,
};

/// The job that brought on a reset hears of it within this long of the others.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// All drivers share one, since two may drive one GPU.
#[derive(Default)]
pub struct Traffic {
    pause: RwLock<()>,
    state: Mutex<State>,
    landed: Condvar,
}

#[derive(Default)]
struct State {
    started: u64,
    in_flight: BTreeSet<u64>,
    signs: Signs,
}

/// How many jobs have ended as a reset would end them.
#[derive(Clone, Copy, Default)]
pub struct Signs {
    /// The driver said so.
    pub resets: u64,
    /// The driver gave up without a reason.
    pub aborts: u64,
}

/// A job among others, for as long as this lives.
pub struct Flight<'a> {
    traffic: &'a Traffic,
    number: u64,
    _unpaused: RwLockReadGuard<'a, ()>,
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        locked(&self.traffic.state).in_flight.remove(&self.number);
        self.traffic.landed.notify_all();
    }
}

impl Traffic {
    pub fn join(&self) -> Flight<'_> {
        let _unpaused = self.pause.read().unwrap_or_else(PoisonError::into_inner);
        let mut state = locked(&self.state);
        let number = state.started;
        state.started += 1;
        state.in_flight.insert(number);
        Flight { traffic: self, number, _unpaused }
    }

    /// Waits for the jobs in flight, and keeps others from starting.
    pub fn pause(&self) -> RwLockWriteGuard<'_, ()> {
        self.pause.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn signs(&self) -> Signs {
        locked(&self.state).signs
    }

    /// Gives the signs as they were before.
    pub fn add(&self, more: Signs) -> Signs {
        let signs = &mut locked(&self.state).signs;
        let (resets, aborts) = (signs.resets + more.resets, signs.aborts + more.aborts);
        std::mem::replace(signs, Signs { resets, aborts })
    }

    /// Gives the jobs now in flight a moment to end, and holds up no other.
    pub fn await_news(&self) {
        let state = locked(&self.state);
        let started = state.started;
        let is_pending =
            |state: &mut State| state.in_flight.first().is_some_and(|&it| it < started);
        drop(self.landed.wait_timeout_while(state, LONGEST_WAIT, is_pending));
    }
}
