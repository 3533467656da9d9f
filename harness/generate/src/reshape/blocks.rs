//! Control flow that changes nothing, and the order in which blocks are written.

use super::{Reshaper, may_move};
use crate::{config::reshape as config, dice::Dice};
use assay_ir::{
    BlockId, Build, Def, Merge, Op, ScalarType, Terminator, ValueId, cfg::Cfg,
    spirv::SelectionControl,
};

/// How the two halves of a block are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seam {
    Branch,
    /// A value crosses it by a phi with one input.
    Phi,
    EqualTargets,
    /// A switch that goes to its merge block, whatever the selector.
    Switch,
    /// A branch whose arm is never taken.
    DeadArm,
    /// A block that nothing leads to lies between them.
    Orphan,
}

impl Reshaper<'_> {
    pub(super) fn cut_blocks(&mut self, never: Option<ValueId>) {
        let function = self.function();
        let cfg = Cfg::structural(function);
        let continue_targets = Vec::from_iter(function.order.iter().filter_map(|&block| {
            match function.blocks[block].merge {
                Some(Merge::Loop { continuing, .. }) if continuing != block => Some(continuing),
                _ => None,
            }
        }));
        for block in function.order.clone() {
            self.cursor.block = block;
            self.maybe_invert();
            if self.is_pinned(block) || matches!(self.current().merge, Some(Merge::Loop { .. })) {
                continue;
            }
            // Every path through a continue construct must reach its back edge.
            let may_end = !continue_targets.iter().any(|&target| cfg.dominates(target, block));
            while self.dice.chance(config::CUT) {
                let rest = self.cut(never);
                self.join(rest, never, may_end);
                self.cursor.block = rest;
            }
        }
    }

    fn maybe_invert(&mut self) {
        if let Terminator::Conditional { condition, accept, reject } = self.current().terminator
            && self.support.offers(Op::LogicalNot)
            && self.dice.chance(config::INVERTED)
        {
            let condition = self.inst(self.module[condition].ty, Op::LogicalNot, &[condition], &[]);
            self.end(Terminator::Conditional { condition, accept: reject, reject: accept });
        }
    }

    /// Moves the end of the current block, from some point after `never`, into a new one.
    fn cut(&mut self, never: Option<ValueId>) -> BlockId {
        let (head, mut whole) = (self.cursor.block, std::mem::take(self.current()));
        // A sampled image must be used in the block that makes it.
        let is_joined = |&it: &ValueId| self.module[it].op() == Some(Op::SampledImage);
        let stays = |&value: &ValueId| {
            self.is_phi(value)
                || Some(value) == never
                || self.module[value].def.operands().iter().any(is_joined)
        };
        let first = whole.body.iter().rposition(stays).map_or(0, |last| last + 1);
        let point = first + self.dice.below(whole.body.len() - first + 1);
        self.current().body = whole.body.drain(..point).collect();
        let successors = whole.terminator.successors();
        let rest = self.add_block_after(head);
        self.function().blocks[rest] = whole;
        for successor in successors {
            for value in self.function().blocks[successor].body.clone() {
                if let Def::Phi(incoming) = &mut self.module[value].def {
                    incoming
                        .iter_mut()
                        .filter(|edge| edge.0 == head)
                        .for_each(|edge| edge.0 = rest);
                }
            }
        }
        rest
    }

    fn add_block_after(&mut self, earlier: BlockId) -> BlockId {
        let block = self.new_block();
        let order = &mut self.function().order;
        order.insert(order.iter().position(|&it| it == earlier).map_or(0, |at| at + 1), block);
        block
    }

    fn join(&mut self, rest: BlockId, never: Option<ValueId>, may_end: bool) {
        // Under maximal reconvergence only the blocks of a construct may have two ways in.
        let may_meet = !self.swarm.maximal_reconvergence;
        let seam = self.dice.weighted_where(config::SEAMS, |seam| match seam {
            Seam::EqualTargets => may_meet && !self.support.since(6),
            _ => true,
        });
        let constant = self.module.constant(ScalarType::Bool, 0);
        let condition = never.filter(|_| self.dice.coin()).unwrap_or(constant);
        let selection = (self.swarm.structured)
            .then_some(Merge::Selection { merge: rest, control: SelectionControl::NONE });
        let (merge, terminator) = match seam.unwrap_or(Seam::Branch) {
            Seam::Branch => (None, Terminator::Branch(rest)),
            Seam::Phi => {
                self.pass_by_phi(rest);
                (None, Terminator::Branch(rest))
            }
            Seam::EqualTargets => (
                selection.filter(|_| self.dice.coin()),
                Terminator::Conditional { condition, accept: rest, reject: rest },
            ),
            Seam::Switch => {
                let selector = self.module.constant(ScalarType::U32, 1);
                let cases = (0..self.dice.within(0..=2)).map(|case| (case.into(), rest)).collect();
                (selection, Terminator::Switch { selector, default: rest, cases })
            }
            Seam::DeadArm => {
                let accept = self.dead_block(rest, may_end, true);
                (selection, Terminator::Conditional { condition, accept, reject: rest })
            }
            Seam::Orphan => {
                self.dead_block(rest, true, may_meet);
                (None, Terminator::Branch(rest))
            }
        };
        self.current().merge = merge;
        self.end(terminator);
    }

    /// An empty block that ends with `OpUnreachable`, or goes on to `next`.
    fn dead_block(&mut self, next: BlockId, may_end: bool, may_go_on: bool) -> BlockId {
        let block = self.add_block_after(self.cursor.block);
        if !may_end || may_go_on && self.dice.coin() {
            self.function().blocks[block].terminator = Terminator::Branch(next);
        }
        block
    }

    fn pass_by_phi(&mut self, rest: BlockId) {
        let (head, earlier) = (self.cursor.block, self.current().body.clone());
        let users = self.function().blocks[rest].body.clone();
        let used = Vec::from_iter(users.iter().flat_map(|&user| self.module[user].def.operands()));
        let Some(value) = self.dice.pick_where(&used, |value| {
            earlier.contains(&value)
                && self.module.shape(value).is_some()
                && may_move(&self.module[value])
        }) else {
            return;
        };
        let phi = self.module.add(self.module[value].ty, Def::Phi(vec![(head, value)]));
        for user in users {
            self.module[user]
                .def
                .for_each_operand_mut(|it| *it = if *it == value { phi } else { *it });
        }
        self.function().blocks[rest].body.insert(0, phi);
    }

    /// A block need only come after its dominators (SPIR-V 2.4). Those that never run come last, where
    /// whatever they use has been defined.
    pub(super) fn reorder_blocks(&mut self) {
        let function = &mut self.module.functions[self.cursor.function];
        let (cfg, old) = (Cfg::new(function), std::mem::take(&mut function.order));
        let mut ready = vec![old[0]];
        while !ready.is_empty() {
            let block = ready.swap_remove(self.dice.below(ready.len()));
            function.order.push(block);
            ready.extend(old.iter().filter(|&&it| cfg.immediate_dominator(it) == Some(block)));
        }
        function.order.extend(old.iter().filter(|&&block| !cfg.is_reachable(block)));
    }
}
