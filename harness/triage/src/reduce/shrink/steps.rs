//! Cuts a script down to the run that fails.

use crate::reduce::search::Search;
use assay_oracle::case::Case;
use std::collections::BTreeMap;

impl Search<'_> {
    pub(in crate::reduce) fn shrink_steps(&mut self) {
        if self.best.case.steps.len() == 1 && self.best.case.modules.len() == 1 {
            return;
        }
        if self.failing_step_alone().is_some_and(|case| self.offer(&case)) {
            return;
        }
        for step in (0..self.best.case.steps.len()).rev() {
            let mut case = self.best.case.clone();
            case.steps.remove(step);
            self.offer(&without_unused_modules(case));
        }
    }

    /// The failing step, on the buffers as they were before it.
    fn failing_step_alone(&self) -> Option<Case> {
        let (mut case, step) = (self.best.case.clone(), self.best.failure().step);
        let failing = case.steps.split_off(step).into_iter().next()?;
        let before = match &self.best.judgement.failed_dispatch {
            Some(failed) => failed.before.clone(),
            None => self.interpret(&case)?.resources,
        };
        case.buffers
            .iter_mut()
            .zip(before.buffers)
            .for_each(|(buffer, bytes)| buffer.bytes = bytes);
        case.steps = vec![failing];
        Some(without_unused_modules(case))
    }
}

pub(super) fn without_unused_modules(mut case: Case) -> Case {
    let (old, mut moved) = (std::mem::take(&mut case.modules), BTreeMap::new());
    let mut kept = Vec::new();
    for module in case.runs_mut().flat_map(|run| run.pipeline.modules_mut()) {
        *module = *moved.entry(*module).or_insert_with(|| {
            kept.push(old[*module].clone());
            kept.len() - 1
        });
    }
    case.modules = kept;
    case
}
