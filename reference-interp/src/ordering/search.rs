//! The search for an order of steps in which each reads the value that the one before left.
//!
//! The problem is NP-complete, so this is a depth-first search with counting to prune it, a memory
//! of dead ends, and restarts in shuffled order, since one early mistake may take long to undo.

use crate::mix::mix;
use std::collections::HashSet;

/// What reaching a new point in the search costs, in steps looked at.
const NODE_COST: usize = 32;

/// Stands for what a location holds. The keys come first: the values that some step must read.
pub type Value = usize;

/// One atomic. A step comes after every step that must precede it.
pub struct Step {
    /// The invocation, numbered from 0.
    pub chain: usize,
    pub reads: Option<Value>,
    pub leaves: Leaves,
    /// The keys that it may leave, unless it leaves what it found.
    pub supplies: Vec<Value>,
    /// The gate that it waits at, and the gates that wait for it.
    pub gate: Option<usize>,
    pub opens: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leaves {
    Same,
    Value(Value),
    /// It depends on what the step finds.
    Unknown,
}

pub trait Values {
    fn admits(&self, value: Value, key: Value) -> bool;
    fn apply(&mut self, step: usize, value: Value) -> Value;
}

pub struct OrderProblem {
    pub steps: Vec<Step>,
    pub keys: usize,
    pub gates: usize,
    pub start: Value,
    pub end: Option<Value>,
}

/// No step reads this value, which is exact.
pub const fn unread(keys: usize) -> Value {
    keys
}

pub struct OutOfBudget;

/// For one key, among the steps not yet taken.
#[derive(Clone, Copy, Default)]
struct KeyBalance {
    suppliers: i32,
    loads: i32,
    /// Those that read it and leave another value.
    consumers: i32,
}

struct Search<'p, V> {
    puzzle: &'p OrderProblem,
    values: &'p mut V,
    budget: &'p mut u64,
    /// For each chain, its steps that are not yet taken, the next one last.
    chains: Vec<Vec<usize>>,
    readers: Vec<Vec<usize>>,
    blind: Vec<usize>,
    accounts: Vec<KeyBalance>,
    unknown: i32,
    closed: Vec<i32>,
    taken: Vec<usize>,
    fingerprint: u64,
    dead_ends: HashSet<u64>,
}

/// A point at which several steps could come next.
struct Fork {
    value: Value,
    depth: usize,
    state: u64,
    untried: Vec<usize>,
}

impl OrderProblem {
    /// Whether some order takes every step, and leaves `end`.
    pub fn solve(&self, values: &mut impl Values, budget: &mut u64) -> Result<bool, OutOfBudget> {
        let mut search = Search {
            puzzle: self,
            values,
            budget,
            chains: vec![
                Vec::new();
                self.steps.iter().map(|step| step.chain + 1).max().unwrap_or(0)
            ],
            readers: vec![Vec::new(); self.keys],
            blind: Vec::new(),
            accounts: vec![KeyBalance::default(); self.keys],
            unknown: 0,
            closed: vec![0; self.gates],
            taken: (0..self.steps.len()).collect(),
            fingerprint: 0,
            dead_ends: HashSet::new(),
        };
        for (index, step) in self.steps.iter().enumerate() {
            step.reads.map_or(&mut search.blind, |key| &mut search.readers[key]).push(index);
        }
        let mut attempt: u64 = 0;
        loop {
            attempt += 1;
            search.undo_to(0);
            // Most attempts are short, and every so often one is twice as long.
            let patience = (self.steps.len() as u64 / 2 + 16) << attempt.trailing_zeros();
            if let Some(found) = search.attempt(attempt, patience)? {
                return Ok(found);
            }
        }
    }
}

impl<V: Values> Search<'_, V> {
    /// `None` if it gives up after `patience` dead ends.
    fn attempt(&mut self, attempt: u64, mut patience: u64) -> Result<Option<bool>, OutOfBudget> {
        let (mut forks, mut value): (Vec<Fork>, _) = (Vec::new(), self.puzzle.start);
        loop {
            self.take_loads(value)?;
            if self.taken.len() == self.puzzle.steps.len()
                && self.puzzle.end.is_none_or(|end| self.admits(value, end))
            {
                return Ok(Some(true));
            }
            let state = mix(self.fingerprint, value as u64);
            if !self.dead_ends.contains(&state) {
                let untried = self.candidates(value, attempt)?;
                forks.push(Fork { value, depth: self.taken.len(), state, untried });
            }
            let (before, next) = loop {
                let Some(fork) = forks.last_mut() else { return Ok(Some(false)) };
                if let Some(next) = fork.untried.pop() {
                    self.undo_to(fork.depth);
                    break (fork.value, next);
                }
                self.dead_ends.insert(fork.state);
                forks.pop();
                let Some(left) = patience.checked_sub(1) else { return Ok(None) };
                patience = left;
            };
            let step = &self.puzzle.steps[next];
            if step.reads.is_none() && matches!(step.leaves, Leaves::Value(_)) {
                self.take_unread_stores()?;
            }
            if self.is_ready(next) {
                self.take(next);
            }
            value = match step.leaves {
                Leaves::Same => before,
                Leaves::Value(value) => value,
                Leaves::Unknown => self.values.apply(next, before),
            };
        }
    }

    /// No order is worse for having a load as early as it can be.
    fn take_loads(&mut self, value: Value) -> Result<(), OutOfBudget> {
        let count = self.readers.get(value).map_or(0, Vec::len);
        self.spend(NODE_COST + count)?;
        for reader in 0..count {
            let index = self.readers[value][reader];
            if self.puzzle.steps[index].leaves == Leaves::Same && self.is_ready(index) {
                self.take(index);
            }
        }
        Ok(())
    }

    /// Just before a store, those that nothing reads can go unseen, unless one must come last.
    fn take_unread_stores(&mut self) -> Result<(), OutOfBudget> {
        self.spend(self.blind.len())?;
        for blind in 0..self.blind.len() {
            let index = self.blind[blind];
            let is_unread =
                self.puzzle.steps[index].leaves == Leaves::Value(unread(self.puzzle.keys));
            if is_unread && self.unknown == 0 && self.is_ready(index) {
                self.take(index);
            }
        }
        Ok(())
    }

    /// The steps that could come next, the most promising last.
    fn candidates(&mut self, value: Value, attempt: u64) -> Result<Vec<usize>, OutOfBudget> {
        let steps = &self.puzzle.steps;
        let mut candidates: Vec<usize> = if value <= unread(self.puzzle.keys) {
            self.spend(self.blind.len())?;
            self.readers
                .get(value)
                .into_iter()
                .flatten()
                .chain(&self.blind)
                .copied()
                .filter(|&index| self.is_ready(index))
                .collect()
        } else {
            self.spend(4 * self.chains.len())?;
            let heads = self.chains.iter().filter_map(|chain| chain.last().copied());
            heads
                .filter(|&index| {
                    self.is_ready(index)
                        && steps[index].reads.is_none_or(|key| self.admits(value, key))
                })
                .collect()
        };
        candidates.retain(|&index| !self.strands(value, &steps[index]));
        self.spend(4 * candidates.len())?;
        if let Some(&load) = candidates.iter().find(|&&index| steps[index].leaves == Leaves::Same) {
            return Ok(vec![load]);
        }
        // Invocations with the most left to do go first, as others may wait on what they write.
        candidates.sort_by_cached_key(|&index| {
            let noise = mix(mix(attempt, self.fingerprint), index as u64);
            (steps[index].reads.is_some(), self.chains[steps[index].chain].len(), noise)
        });
        Ok(candidates)
    }

    /// Whether replacing `value` now leaves too few writes of it for those who have yet to read it.
    fn strands(&self, value: Value, step: &Step) -> bool {
        let Some(account) = self.accounts.get(value).filter(|_| self.unknown == 0) else {
            return false;
        };
        let needed = account.consumers - i32::from(step.reads.is_some())
            + i32::from(self.puzzle.end == Some(value));
        account.suppliers < needed.max(account.loads.min(1))
    }

    fn admits(&self, value: Value, key: Value) -> bool {
        value == key || (value > unread(self.puzzle.keys) && self.values.admits(value, key))
    }

    fn is_ready(&self, index: usize) -> bool {
        let step = &self.puzzle.steps[index];
        self.chains[step.chain].last() == Some(&index)
            && step.gate.is_none_or(|gate| self.closed[gate] == 0)
    }

    fn take(&mut self, index: usize) {
        self.chains[self.puzzle.steps[index].chain].pop();
        self.taken.push(index);
        self.post(index, -1);
    }

    fn undo_to(&mut self, depth: usize) {
        while self.taken.len() > depth
            && let Some(index) = self.taken.pop()
        {
            self.chains[self.puzzle.steps[index].chain].push(index);
            self.post(index, 1);
        }
    }

    fn post(&mut self, index: usize, amount: i32) {
        let step = &self.puzzle.steps[index];
        self.fingerprint ^= mix(0, index as u64);
        *self.budget =
            self.budget.saturating_sub((1 + step.supplies.len() + step.opens.len()) as u64);
        match (step.reads, step.leaves) {
            (Some(key), Leaves::Same) => self.accounts[key].loads += amount,
            (Some(key), _) => self.accounts[key].consumers += amount,
            (None, _) => {}
        }
        self.unknown += amount * i32::from(step.leaves == Leaves::Unknown);
        step.supplies.iter().for_each(|&key| self.accounts[key].suppliers += amount);
        step.opens.iter().for_each(|&gate| self.closed[gate] += amount);
    }

    fn spend(&mut self, work: usize) -> Result<(), OutOfBudget> {
        *self.budget = self.budget.checked_sub(work as u64).ok_or(OutOfBudget)?;
        Ok(())
    }
}
