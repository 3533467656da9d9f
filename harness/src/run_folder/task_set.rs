//! Sets of cases that take a bit for each, so that memory stays flat over a long run.

use super::{Task, Work};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Default)]
pub struct IndexSet {
    words: BTreeMap<u64, u64>,
}

impl IndexSet {
    /// Returns whether the index is new.
    pub fn insert(&mut self, index: u64) -> bool {
        let is_new = !self.contains(index);
        *self.words.entry(index / 64).or_default() |= 1 << (index % 64);
        is_new
    }

    pub fn contains(&self, index: u64) -> bool {
        self.words.get(&(index / 64)).is_some_and(|word| word >> (index % 64) & 1 == 1)
    }

    pub fn count(&self) -> u64 {
        self.words.values().map(|word| u64::from(word.count_ones())).sum()
    }
}

#[derive(Debug, Default)]
pub struct TaskSet {
    cases: BTreeMap<usize, IndexSet>,
    replays: BTreeSet<Task>,
}

impl TaskSet {
    /// Returns whether the task is new.
    pub fn insert(&mut self, task: &Task) -> bool {
        match task.work {
            Work::Case(index) => self.cases.entry(task.target).or_default().insert(index),
            Work::Replay(_) => self.replays.insert(task.clone()),
        }
    }

    /// Each counts once for each target.
    pub fn cases(&self) -> u64 {
        self.cases.values().map(IndexSet::count).sum()
    }

    pub fn contains(&self, task: &Task) -> bool {
        match task.work {
            Work::Case(index) => {
                self.cases.get(&task.target).is_some_and(|set| set.contains(index))
            }
            Work::Replay(_) => self.replays.contains(task),
        }
    }
}
