//! When a reduction must end.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Instant,
};

#[derive(Clone, Copy, Debug)]
pub struct Stop<'a> {
    pub deadline: Option<Instant>,
    pub interrupt: &'a AtomicBool,
    /// Whether a reduction that is cut short may still give a finding, with the best case so far.
    pub keep_unfinished: bool,
}

impl Stop<'_> {
    pub fn is_interrupted(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed)
    }

    pub fn is_due(&self) -> bool {
        self.is_interrupted() || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}
