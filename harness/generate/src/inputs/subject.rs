//! What a search is about, and how it has the interpreter try a dispatch.

use super::{Inputs, interface::Input};
use assay_ir::{Checked, EntryPoint, Features, Resources, Run, ValueId};
use assay_oracle::{case::Buffer, judge::Oracle};
use assay_reference::{Completion, Memory, Stop};
use std::collections::BTreeSet;

/// An entry point, with what the user gave it.
pub(super) struct Subject<'a> {
    pub module: &'a Checked,
    pub entry: &'a EntryPoint,
    /// The global variables that it uses.
    pub variables: BTreeSet<ValueId>,
    pub inputs: &'a Inputs,
    pub rules: &'a Features,
    /// As far as it is given, over `given`.
    pub run: Run,
    pub given: &'a [Buffer],
    /// The inputs that `run` leaves unbound.
    pub missing: Vec<Input>,
    /// Those that it binds, each with the index of its buffer.
    pub bound: Vec<(usize, Input)>,
    /// How many workgroups the ids range over.
    pub groups: u64,
    /// For the whole case.
    pub fuel: u64,
}

/// A dispatch, with buffers of its own.
pub(super) struct Draw {
    pub run: Run,
    pub buffers: Vec<Buffer>,
}

/// The memory says what the run did, however it ended.
pub(super) fn rehearse(
    module: &Checked,
    run: &Run,
    buffers: Vec<Vec<u8>>,
    rules: &Features,
    fuel: u64,
) -> (Result<Completion, Stop>, Memory) {
    let mut memory = Memory::owning(Resources::new(buffers));
    let settings = Oracle::new(module, run, rules, fuel).settings;
    (assay_reference::run(module, run, &mut memory, &settings), memory)
}

pub(super) fn bytes_of(buffers: &[Buffer]) -> Vec<Vec<u8>> {
    buffers.iter().map(|buffer| buffer.bytes.clone()).collect()
}
