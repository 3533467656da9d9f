//! Inlines into the entry point the functions that return in one place. The back end expands the rest.

use super::{Context, builder::Replacements};
use crate::{Fault, backend::is_by_value};
use assay_ir::{
    Block, BlockId, Def, Environment, Function, FunctionId, Inst, Merge, Module, Op, Terminator,
    Type, ValueId, spirv::FunctionControl,
};
use std::{collections::HashMap, mem};

/// The instructions and blocks that inlining may add.
const BUDGET: usize = 20_000;

pub fn run(module: &mut Module, context: &Context) -> bool {
    let caller = module.entry_points[0].function;
    let inlinable: HashMap<_, _> = (context.functions.iter())
        .filter(|&&callee| callee != caller && can_inline(module, &module.functions[callee]))
        .map(|&callee| (callee, module.functions[callee].clone()))
        .collect();
    let mut inliner = Inliner { module, context, caller, results: Replacements::default() };
    let (mut spent, mut at) = (0, 0);
    while let Some(&block) = inliner.function().order.get(at).filter(|_| spent < BUDGET) {
        let block = &inliner.module.functions[caller].blocks[block];
        // The merge instruction of a loop has to stay in the block that the back edge goes to.
        let may_split = !matches!(block.merge, Some(Merge::Loop { .. }));
        let call = block.body.iter().enumerate().find_map(|(index, &value)| {
            match inliner.module[value].def {
                Def::Call(callee, _) if may_split => Some((index, inlinable.get(&callee)?)),
                _ => None,
            }
        });
        if let Some((index, callee)) = call {
            spent += callee.order.len() + callee.instructions().count();
            inliner.inline(at, index, callee);
        }
        at += 1;
    }
    inliner.results.apply(module, caller);
    spent > 0
}

/// A return inside a construct would have to become a branch that leaves it, which shaders forbid.
fn can_inline(module: &Module, callee: &Function) -> bool {
    let blocks = || callee.order.iter().map(|&block| &callee.blocks[block]);
    let ends =
        |block: &Block| matches!(block.terminator, Terminator::Return(_) | Terminator::Unreachable);
    let next = |block: &&Block| match (&block.merge, &block.terminator) {
        (Some(merge), _) => Some(&callee.blocks[merge.merge_block()]),
        (None, &Terminator::Branch(target)) => Some(&callee.blocks[target]),
        _ => None,
    };
    let outermost = std::iter::successors(blocks().next(), next).take(callee.order.len());
    let returns = |block: &Block| matches!(block.terminator, Terminator::Return(_));
    let returns_outside = match module.environment() {
        Environment::Vulkan => outermost.last().is_some_and(returns),
        Environment::OpenCl => blocks().next_back().is_some_and(returns),
    };
    returns_outside
        && blocks().filter(|block| ends(block)).count() == 1
        && assay_ir::cfg::Cfg::new(callee).reverse_post_order().len() == callee.order.len()
        && !callee.control.contains(FunctionControl::DONT_INLINE)
        && !callee.parameters.iter().any(|&parameter| is_by_value(module, parameter))
}

struct Inliner<'a> {
    module: &'a mut Module,
    context: &'a Context,
    caller: FunctionId,
    results: Replacements,
}

impl Inliner<'_> {
    fn function(&mut self) -> &mut Function {
        &mut self.module.functions[self.caller]
    }

    /// Splits the block at place `at` round the call at `index`, and puts the callee's blocks between.
    fn inline(&mut self, at: usize, index: usize, callee: &Function) {
        let head = self.function().order[at];
        let mut rest = mem::take(&mut self.function().blocks[head]);
        let mut before: Vec<_> = rest.body.drain(..=index).collect();
        let Some(call) = before.pop() else { return };
        let successors = rest.terminator.successors();
        let tail = self.function().blocks.push(rest);
        for successor in successors {
            let body = if successor == head {
                before.clone()
            } else {
                self.function().blocks[successor].body.clone()
            };
            for value in body {
                let Def::Phi(incoming) = &mut self.module[value].def else { break };
                incoming
                    .iter_mut()
                    .filter(|(from, _)| *from == head)
                    .for_each(|(from, _)| *from = tail);
            }
        }
        let arguments = self.module[call].def.operands();
        let mut values: HashMap<_, _> = callee.parameters.iter().copied().zip(arguments).collect();
        let shared = self.shared_matrices(&values);
        for value in callee.variables.iter().copied().chain(callee.instructions()) {
            values.insert(value, self.module.values.push(self.module[value].clone()));
        }
        before.extend(callee.variables.iter().filter_map(|variable| self.hoist(values[variable])));
        let blocks: HashMap<_, _> = callee
            .order
            .iter()
            .map(|&block| (block, self.function().blocks.push(Block::default())))
            .collect();
        let copy = Renaming { values, blocks, shared };
        for &old in &callee.order {
            let mut block = copy.block(self.module, &callee.blocks[old]);
            if let Terminator::Return(result) = block.terminator {
                result.into_iter().for_each(|result| self.results.insert(call, result));
                block.terminator = Terminator::Branch(tail);
            }
            self.function().blocks[copy.blocks[&old]] = block;
        }
        let terminator = Terminator::Branch(copy.blocks[&callee.order[0]]);
        self.function().blocks[head] = Block { body: before, merge: None, terminator };
        let added = callee.order.iter().map(|old| copy.blocks[old]).chain([tail]);
        self.function().order.splice(at + 1..at + 1, added);
    }

    /// Moves a variable to the caller, and gives the store that takes the place of its initializer.
    fn hoist(&mut self, variable: ValueId) -> Option<ValueId> {
        self.function().variables.push(variable);
        let Def::Variable { initializer, .. } = &mut self.module[variable].def else { return None };
        let store = Inst::new(Op::Store, &[variable, initializer.take()?]);
        let void = self.module.types.void();
        Some(self.module.add(void, Def::Inst(store)))
    }

    /// The parameters that are read from the caller's storage at each use. A value must not be.
    fn shared_matrices(&self, arguments: &HashMap<ValueId, ValueId>) -> Vec<ValueId> {
        let is_shared = |argument: ValueId| {
            self.context.faults.has(Fault::CmatArgumentNotCopied)
                && matches!(
                    self.module.types[self.module[argument].ty],
                    Type::CooperativeMatrix { .. }
                )
                && self.module[argument].op() == Some(Op::Load)
        };
        arguments.iter().filter(|pair| is_shared(*pair.1)).map(|pair| *pair.0).collect()
    }
}

/// From the callee's values and blocks to their copies.
struct Renaming {
    values: HashMap<ValueId, ValueId>,
    blocks: HashMap<BlockId, BlockId>,
    shared: Vec<ValueId>,
}

impl Renaming {
    fn rename(&self, value: &mut ValueId) {
        *value = self.values.get(value).copied().unwrap_or(*value);
    }

    /// Renames an operand of what comes next in a block.
    fn use_in(&self, body: &mut Vec<ValueId>, module: &mut Module, operand: &mut ValueId) {
        let reloads = self.shared.contains(operand);
        self.rename(operand);
        if reloads {
            *operand = module.values.push(module[*operand].clone());
            body.push(*operand);
        }
    }

    fn block(&self, module: &mut Module, old: &Block) -> Block {
        let mut block = Block { body: Vec::new(), ..old.clone() };
        for value in old.body.iter().map(|value| self.values[value]) {
            let mut def = mem::replace(&mut module[value].def, Def::Undef);
            let is_phi = matches!(def, Def::Phi(_));
            def.for_each_operand_mut(|operand| match is_phi {
                true => self.rename(operand),
                false => self.use_in(&mut block.body, module, operand),
            });
            if let Def::Phi(incoming) = &mut def {
                incoming.iter_mut().for_each(|(from, _)| *from = self.blocks[from]);
            }
            module[value].def = def;
            block.body.push(value);
        }
        if let Some(operand) = block.terminator.operand_mut() {
            self.use_in(&mut block.body, module, operand);
        }
        block.terminator.for_each_successor_mut(|target| *target = self.blocks[target]);
        match &mut block.merge {
            Some(Merge::Selection { merge, .. }) => *merge = self.blocks[merge],
            Some(Merge::Loop { merge, continuing, .. }) => {
                (*merge, *continuing) = (self.blocks[merge], self.blocks[continuing]);
            }
            None => {}
        }
        block
    }
}
