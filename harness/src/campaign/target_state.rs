//! One target during a run: its idle connections, and what it has been given so far.

use super::{
    last_good::LastGood,
    pace::Pace,
    resets::Purpose,
    watch::{Pause, Watch, Watched},
};
use crate::run_folder::TargetTotals;
use assay_oracle::{
    target::Target,
    usage::Usage,
    verdict::{Judgement, Outputs},
};
use assay_targets::TargetFactory;
use assay_triage::{recognise::KnownBugs, refusal::Opcodes};
use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
};

pub struct TargetState {
    /// Its connections are for examining failures.
    pub factory: TargetFactory,
    unwatched: TargetFactory,
    pub watch: Arc<Watch>,
    pub errors_in_a_row: AtomicU32,
    pub pace: Mutex<Pace>,
    pub known: KnownBugs,
    pub last_good: Option<Box<LastGood>>,
    /// Something new has been found in it, so the run is red whatever else it does.
    pub is_red: AtomicBool,
    /// It has given a verdict on some case.
    pub has_answered: AtomicBool,
    /// How many of its cases are running, or are being told from a hang or from an old bug.
    pub deciding: AtomicU32,
    /// Shared by the threads, so that a target has no more workers than it has ever had tasks at once.
    idle: Mutex<Vec<Watched>>,
    coverage: Mutex<BTreeMap<Usage, Outputs>>,
    /// The instructions of the generated cases that it has translated.
    pub taken: Mutex<Opcodes>,
}

/// Work on which a target's verdict may rest, and that may so go on after the time is up.
pub struct Deciding<'a>(&'a AtomicU32);

impl Drop for Deciding<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl TargetState {
    pub fn new(factory: &TargetFactory, known: KnownBugs, pause: &Pause) -> Self {
        let watch = Arc::new(Watch::new(pause.clone()));
        let (errors_in_a_row, pace, idle, coverage) = Default::default();
        let (is_red, has_answered, deciding, taken) = Default::default();
        let last_good = factory.last_good().map(|old| Box::new(LastGood::new(old, &known, pause)));
        let (mut factory, unwatched) = (watch.over(factory), factory.clone());
        if let Some(old) = &last_good {
            factory = factory.against(old.state.factory.clone());
        }
        Self {
            factory,
            unwatched,
            watch,
            errors_in_a_row,
            pace,
            known,
            last_good,
            is_red,
            has_answered,
            deciding,
            idle,
            coverage,
            taken,
        }
    }

    pub fn begin_deciding(&self) -> Deciding<'_> {
        self.deciding.fetch_add(1, Relaxed);
        Deciding(&self.deciding)
    }

    pub fn with_connection<T>(
        &self,
        work: impl FnOnce(&mut dyn Target) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        self.with_connection_for(Purpose::Judging, work)
    }

    /// For reducing and confirming a failure, which may reset the device only within a budget.
    pub fn with_connection_to_examine<T>(
        &self,
        failure: &Judgement,
        work: impl FnOnce(&mut dyn Target) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        self.with_connection_for(Purpose::Examining { resets_device: failure.device_lost }, work)
    }

    /// A connection whose work ends in an error is not used again.
    fn with_connection_for<T>(
        &self,
        purpose: Purpose,
        work: impl FnOnce(&mut dyn Target) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let idle = locked(&self.idle).pop();
        let connect = || self.unwatched.connect().map(|inner| self.watch.watched(inner));
        let mut target = idle.map_or_else(connect, Ok)?;
        target.purpose = purpose;
        let result = work(&mut target)?;
        locked(&self.idle).push(target);
        Ok(result)
    }

    pub fn count_coverage(&self, judgement: &Judgement) {
        let mut coverage = locked(&self.coverage);
        for (usage, &outputs) in &judgement.usages {
            *coverage.entry(usage.signless()).or_default() += outputs;
        }
    }

    pub fn add_to(&self, totals: &mut TargetTotals) {
        totals.cpu += self.watch.cpu().as_secs_f64();
        self.last_good.iter().for_each(|old| old.state.add_to(totals));
        totals.bystanders += self.watch.bystanders();
        totals.taken.extend(locked(&self.taken).iter());
        for (&usage, &outputs) in locked(&self.coverage).iter() {
            totals.coverage.credit(usage, outputs);
        }
    }
}

/// Counts and lists stay usable after a panic, which costs only the case that it came from.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
