//! Moves an instruction into the one arm of a branch that uses it.

use super::{Context, homes::Homes};
use crate::Fault;
use assay_ir::{BlockId, Def, Effect, Family, Function, Module, ValueId};
use std::{collections::HashMap, mem};

#[derive(Clone, Copy)]
enum User {
    Instruction(ValueId),
    /// The block's terminator, or a phi on an edge from it.
    EndOf(BlockId),
}

pub fn run(module: &mut Module, context: &Context) -> bool {
    let mut changed = false;
    for &id in &context.functions {
        let function = &module.functions[id];
        let (users, mut homes) = (users(module, function), Homes::new(function));
        for block in function.order.clone() {
            let mut arms = module.functions[id].blocks[block].terminator.successors();
            if arms.len() < 2 {
                continue;
            }
            arms.retain(|arm| homes.only_predecessor(*arm) == Some(block));
            let mut body = mem::take(&mut module.functions[id].blocks[block].body);
            // Backwards, so that an operand can follow its user.
            for at in (0..body.len()).rev() {
                let value = body[at];
                let Some(users) = users.get(&value).filter(|_| is_movable(module, context, value))
                else {
                    continue;
                };
                let holds = |arm, user| match user {
                    User::Instruction(user) => {
                        homes.of(user).is_some_and(|home| homes.cfg.dominates(arm, home))
                    }
                    User::EndOf(home) => homes.cfg.dominates(arm, home),
                };
                if let Some(&arm) =
                    arms.iter().find(|&&arm| users.iter().all(|&user| holds(arm, user)))
                {
                    let Module { functions, values, .. } = module;
                    let target = &mut functions[id].blocks[arm].body;
                    let phis = target.partition_point(|&v| matches!(values[v].def, Def::Phi(_)));
                    target.insert(phis, body.remove(at));
                    homes.relocate(value, arm);
                    changed = true;
                }
            }
            module.functions[id].blocks[block].body = body;
        }
    }
    changed
}

/// With more than one operand in a register, the move would keep more of them alive than it frees.
fn is_movable(module: &Module, context: &Context, value: ValueId) -> bool {
    let Some(inst) = module[value].inst() else { return false };
    // A derivative looks like arithmetic, but reads lanes that may not take the arm.
    let needs_one_lane = inst.op.row().effect == Effect::Pure
        || (inst.op.row().family == Family::Derivative
            && context.faults.has(Fault::DerivativeSunkIntoBranch));
    needs_one_lane
        && inst.args.iter().chain([&value]).all(|&part| module.shape(part).is_some())
        && inst.args.iter().filter(|&&arg| !module[arg].def.is_constant()).count() <= 1
}

fn users(module: &Module, function: &Function) -> HashMap<ValueId, Vec<User>> {
    let mut users = HashMap::<_, Vec<_>>::new();
    let mut note = |operand, user| users.entry(operand).or_default().push(user);
    for &block in &function.order {
        for &value in &function.blocks[block].body {
            match &module[value].def {
                Def::Phi(incoming) => {
                    incoming.iter().for_each(|&(from, operand)| note(operand, User::EndOf(from)))
                }
                def => def
                    .operands()
                    .into_iter()
                    .for_each(|operand| note(operand, User::Instruction(value))),
            }
        }
        if let Some(operand) = function.blocks[block].terminator.operand() {
            note(operand, User::EndOf(block));
        }
    }
    users
}
