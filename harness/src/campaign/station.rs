//! One target during a run: its idle connections, and what it has been given so far.

use super::{
    pace::Pace,
    watch::{Pause, Watch},
};
use crate::{
    report::column_of,
    run_folder::TargetTotals,
    target::{Target, TargetFactory},
    verdict::{Judgement, Outputs},
};
use assay_ir::{Op, ScalarType};
use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError, atomic::AtomicU32},
};

pub struct Station {
    pub factory: TargetFactory,
    pub watch: Arc<Watch>,
    pub errors_in_a_row: AtomicU32,
    pub pace: Mutex<Pace>,
    /// Shared by the threads, so that a target has no more workers than it has ever had tasks at once.
    idle: Mutex<Vec<Box<dyn Target>>>,
    coverage: Mutex<BTreeMap<(Op, ScalarType), Outputs>>,
}

impl Station {
    pub fn new(factory: &TargetFactory, pause: &Pause) -> Self {
        let watch = Arc::new(Watch::new(pause.clone()));
        let (errors_in_a_row, pace, idle, coverage) = Default::default();
        Self { factory: watch.over(factory), watch, errors_in_a_row, pace, idle, coverage }
    }

    /// A connection whose work ends in an error is not used again.
    pub fn with_connection<T>(
        &self,
        work: impl FnOnce(&mut dyn Target) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let idle = locked(&self.idle).pop();
        let mut target = idle.map_or_else(|| self.factory.connect(), Ok)?;
        let result = work(target.as_mut())?;
        locked(&self.idle).push(target);
        Ok(result)
    }

    pub fn count_coverage(&self, judgement: &Judgement) {
        let mut coverage = locked(&self.coverage);
        for (&(op, ty), &outputs) in &judgement.coverage {
            *coverage.entry((op, column_of(ty))).or_default() += outputs;
        }
    }

    pub fn add_to(&self, totals: &mut TargetTotals) {
        totals.cpu += self.watch.cpu().as_secs_f64();
        totals.bystanders += self.watch.bystanders();
        for ((op, ty), outputs) in locked(&self.coverage).iter() {
            totals.coverage.add(op.to_string(), ty.to_string(), *outputs);
        }
    }
}

/// Counts and lists stay usable after a panic, which costs only the case that it came from.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
