//! What there is for a draw to achieve in a module: blocks to enter, and loops to go round.

use assay_ir::{BlockId, Def, FunctionId, Module, ValueId, cfg::Cfg};
use assay_oracle::executed;
use std::collections::{BTreeSet, HashMap};

/// Going round a loop is worth this share of its instructions.
const WORTH_OF_REPEATING: f64 = 0.25;

pub(super) struct Terrain {
    /// The blocks, each after its dominators, and then the loops.
    pub goals: Vec<Goal>,
    pub forks: Vec<Fork>,
    blocks: HashMap<(FunctionId, BlockId), usize>,
    /// For each loop: its header, and the block that branches back.
    loops: Vec<[usize; 2]>,
}

pub(super) struct Goal {
    /// In instructions.
    pub worth: f64,
    dominator: Option<usize>,
    /// The first blocks of the functions that it calls.
    callees: Vec<usize>,
}

/// A decision that leads from one goal to another.
pub(super) struct Fork {
    pub from: usize,
    pub to: usize,
    pub conditions: Vec<ValueId>,
}

impl Terrain {
    pub fn new(module: &Module, functions: &BTreeSet<FunctionId>) -> Self {
        let graphs: Vec<_> =
            functions.iter().map(|&id| (id, Cfg::new(&module.functions[id]))).collect();
        let places = || {
            graphs.iter().flat_map(|(id, cfg)| {
                cfg.reverse_post_order().iter().map(move |&block| (*id, cfg, block))
            })
        };
        let blocks: HashMap<_, _> = places().map(|(id, _, block)| (id, block)).zip(0..).collect();
        let (mut goals, mut forks, mut loops) = (Vec::new(), Vec::new(), Vec::new());
        let mut exits = Vec::new();
        for (id, cfg, block) in places() {
            let (function, from) = (&module.functions[id], goals.len());
            let found = &function.blocks[block];
            let entered = |&value: &ValueId| match module[value].def {
                Def::Call(callee, _) => {
                    blocks.get(&(callee, *module.functions[callee].order.first()?))
                }
                _ => None,
            };
            let dominator = cfg.immediate_dominator(block).filter(|&above| above != block);
            goals.push(Goal {
                worth: executed::length(found) as f64,
                dominator: dominator.map(|above| blocks[&(id, above)]),
                callees: found.body.iter().filter_map(entered).copied().collect(),
            });
            for next in found.terminator.successors() {
                let to = blocks[&(id, next)];
                if cfg.dominates(next, block) {
                    // A loop is tested at its end, in its header, or in the block after that.
                    let tests = [block, next].into_iter();
                    let tests = tests.chain(function.blocks[next].terminator.successors());
                    let conditions =
                        tests.filter_map(|it| function.blocks[it].terminator.operand());
                    loops.push([to, from]);
                    exits.push(conditions.collect());
                } else if let Some(condition) = found.terminator.operand() {
                    forks.push(Fork { from, to, conditions: vec![condition] });
                }
            }
        }
        let mut before = vec![0.0];
        goals.iter().for_each(|goal| before.push(before[before.len() - 1] + goal.worth));
        for (&[header, last], conditions) in loops.iter().zip(exits) {
            forks.push(Fork { from: header, to: goals.len(), conditions });
            let worth = (before[last + 1] - before[header]) * WORTH_OF_REPEATING;
            goals.push(Goal { worth, dominator: None, callees: Vec::new() });
        }
        Self { goals, forks, blocks, loops }
    }

    /// The goals that a run met. A loop must be gone round more often than it is begun.
    pub fn met(&self, entries: &[((FunctionId, BlockId), u64)]) -> Vec<bool> {
        let mut counts = vec![0; self.blocks.len()];
        for (block, count) in entries {
            self.blocks.get(block).into_iter().for_each(|&block| counts[block] += count);
        }
        let repeats = |&[header, last]: &[usize; 2]| 2 * counts[last] > counts[header];
        counts.iter().map(|&count| count > 0).chain(self.loops.iter().map(repeats)).collect()
    }

    pub fn worth(&self, met: &[bool]) -> f64 {
        self.goals.iter().zip(met).filter(|it| *it.1).map(|(goal, _)| goal.worth).sum()
    }

    pub fn total(&self) -> f64 {
        self.goals.iter().map(|goal| goal.worth).sum()
    }

    /// For each goal, the worth of what is not met of it and behind it. Calls are followed two deep.
    pub fn unmet_behind(&self, is_met: impl Fn(usize) -> bool) -> Vec<f64> {
        let mut behind = vec![0.0; self.goals.len()];
        for _ in 0..3 {
            let earlier = std::mem::replace(&mut behind, vec![0.0; self.goals.len()]);
            for (index, goal) in self.goals.iter().enumerate().rev() {
                if !is_met(index) {
                    let called: f64 = goal.callees.iter().map(|&callee| earlier[callee]).sum();
                    behind[index] += goal.worth + called;
                }
                if let Some(above) = goal.dominator {
                    behind[above] += behind[index];
                }
            }
        }
        behind
    }
}
