//! Asks for the memory that large work needs before it starts, since a failed allocation ends the process.

use anyhow::ensure;
use std::{
    hint::black_box,
    sync::{Mutex, PoisonError},
};

/// Work that needs less is not worth asking for.
pub const LARGE: usize = 64 << 20;
/// Left over for whatever else the process allocates meanwhile.
const SPARE: usize = 64 << 20;

/// Whether the process could allocate so much now. No page of it is touched.
pub fn has(bytes: usize) -> bool {
    let mut trial = Vec::<u8>::new();
    let is_granted = trial.try_reserve_exact(bytes.saturating_add(SPARE)).is_ok();
    black_box(trial);
    is_granted
}

/// Does work that allocates up to `bytes`, if there is room. Large works take turns, so that two
/// cannot count on the same room. They must not nest.
pub fn with<T>(bytes: usize, work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    static TURN: Mutex<()> = Mutex::new(());
    if bytes < LARGE {
        return work();
    }
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    ensure!(
        has(bytes),
        "its buffers need {} MiB more memory, which the system does not grant",
        bytes.div_ceil(1 << 20)
    );
    work()
}
