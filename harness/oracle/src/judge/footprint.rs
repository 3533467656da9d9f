//! The memory that judging a case takes, beside the case itself.

use crate::{
    case::{Case, Step},
    host::room,
    target::Role,
};
use assay_reference::Settings;

pub(super) struct Footprint {
    /// Of the copies of the buffers that are held at once.
    pub bytes: usize,
    /// How many runs of the interpreter are held at once.
    runs: usize,
}

impl Footprint {
    pub fn of(case: &Case, role: Role) -> Self {
        let (copies, runs) = match role {
            Role::Interpreter => (1, 1),
            // Before, allowed, after, and a second try at what is allowed or the evidence of a failure.
            Role::Driver => (4, 2),
            // Before, allowed, the output's run, and the results of this run and of the first.
            Role::Tool => (5, 2),
        };
        let in_transit = |step: &Step| match *step {
            Step::Copy { from, .. } => case.buffers[from].bytes.len(),
            _ => 0,
        };
        Self {
            bytes: copies * case.buffer_bytes()
                + case.steps.iter().map(in_transit).max().unwrap_or(0),
            runs,
        }
    }

    /// What each run may spend on notes about the bytes that it touches. Beside large buffers it is what
    /// there is room for, given that a table of notes can double before it is measured.
    pub fn shadow_bytes(&self) -> usize {
        const LEAST: usize = 32 << 20;
        let mut shadow = Settings::DEFAULT_SHADOW_BYTES;
        while self.bytes >= room::LARGE
            && shadow > LEAST
            && !room::has(self.bytes + 2 * self.runs * shadow)
        {
            shadow /= 2;
        }
        shadow
    }
}
