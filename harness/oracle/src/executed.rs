//! How much of a case's code ran.

use crate::{case::Run, linking::Programs};
use assay_ir::{Block, BlockId, Def, FunctionId, Module};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Counts of the instructions in the functions that a case's entry points can call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Executed {
    /// Those that some invocation of some dispatch ran.
    pub run: u64,
    pub total: u64,
}

/// The blocks that were entered, by the indices of their stage's modules.
pub(crate) type Entered = BTreeMap<Vec<usize>, BTreeSet<(FunctionId, BlockId)>>;

impl Executed {
    pub(crate) fn count<'a>(
        modules: &Programs,
        runs: impl Iterator<Item = &'a Run>,
        entered: &Entered,
    ) -> Self {
        let mut entries = BTreeMap::new();
        for stage in runs.flat_map(|run| run.pipeline.stages()) {
            let program = entries.entry(Vec::from_iter(stage.modules()));
            program.or_insert_with(|| (modules.of(stage), BTreeSet::new())).1.insert(&stage.entry);
        }
        let mut executed = Self::default();
        for (index, (module, names)) in entries {
            let roots = names.iter().filter_map(|name| Some(module.entry_point(name)?.function));
            for id in callable(module, roots) {
                let function = &module.functions[id];
                for &block in &function.order {
                    let length = length(&function.blocks[block]);
                    let has_run = entered.get(&index).is_some_and(|it| it.contains(&(id, block)));
                    executed.total += length;
                    executed.run += if has_run { length } else { 0 };
                }
            }
        }
        executed
    }

    /// Rounded down, so that only all of them is 100.
    pub fn percent(self) -> u64 {
        (self.run * 100).checked_div(self.total).unwrap_or(0)
    }
}

/// The instructions of a block, with the one that ends it.
pub fn length(block: &Block) -> u64 {
    block.body.len() as u64 + 1
}

/// These functions and all that they can call.
pub fn callable(module: &Module, roots: impl Iterator<Item = FunctionId>) -> BTreeSet<FunctionId> {
    let mut pending: Vec<_> = roots.collect();
    let mut found = BTreeSet::new();
    while let Some(function) = pending.pop() {
        if found.insert(function) {
            let callee = |value| match module[value].def {
                Def::Call(callee, _) => Some(callee),
                _ => None,
            };
            pending.extend(module.functions[function].instructions().filter_map(callee));
        }
    }
    found
}
