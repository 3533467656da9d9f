//! The request that all work in flight should end: on a compiler, and in the oracle.

use std::sync::atomic::{AtomicBool, Ordering};

pub static INTERRUPT: AtomicBool = AtomicBool::new(false);

/// Makes every job, and every long run of the oracle, end with [`Interrupted`] from now on.
pub fn interrupt() {
    INTERRUPT.store(true, Ordering::Relaxed);
}

/// Lets the next campaign of this process work, after one that ran out of time.
pub fn end_interrupt() {
    INTERRUPT.store(false, Ordering::Relaxed);
}

pub fn is_interrupted() -> bool {
    INTERRUPT.load(Ordering::Relaxed)
}

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;
