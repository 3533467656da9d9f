//! Turns variables that are only ever loaded and stored whole into SSA values.

use super::{Context, builder::Replacements};
use assay_ir::{BlockId, Def, FunctionId, Module, Op, Type, TypeId, ValueId, cfg::Cfg};
use std::collections::{BTreeMap, HashMap, HashSet};

/// Variables times blocks, which bounds the phis. A function past this keeps its variables in memory.
const MOST_PHIS: usize = 1 << 20;

pub fn run(module: &mut Module, context: &Context) -> bool {
    context.functions.iter().fold(false, |changed, &function| promote(module, function) | changed)
}

struct Variable {
    ty: TypeId,
    /// What it holds on the path through the dominator tree, the newest last.
    held: Vec<ValueId>,
    stored_in: Vec<BlockId>,
}

/// By the variable's pointer.
type Variables = BTreeMap<ValueId, Variable>;

/// For each block, its new phis with their variables.
type Phis = HashMap<BlockId, Vec<(ValueId, ValueId)>>;

fn promote(module: &mut Module, id: FunctionId) -> bool {
    let mut variables = promotable(module, id);
    let function = &module.functions[id];
    if variables.is_empty() || variables.len() * function.order.len() > MOST_PHIS {
        return false;
    }
    let (cfg, order) = (Cfg::new(function), function.order.clone());
    let phis = place_phis(module, &cfg, &order, &variables);
    let mut children = HashMap::<_, Vec<_>>::new();
    let mut stack = Vec::new();
    for &block in order.iter().rev() {
        match cfg.immediate_dominator(block) {
            Some(parent) => children.entry(parent).or_default().push(block),
            // The entry, and each block that cannot be reached.
            None => stack.push(Step::Enter(block)),
        }
    }
    let mut loads = Replacements::default();
    while let Some(step) = stack.pop() {
        match step {
            Step::Enter(block) => {
                stack.push(Step::Leave(rename(
                    module,
                    id,
                    block,
                    &phis,
                    &mut variables,
                    &mut loads,
                )));
                stack.extend(children.remove(&block).into_iter().flatten().map(Step::Enter));
            }
            Step::Leave(assigned) => assigned.iter().for_each(|pointer| {
                variables.entry(*pointer).and_modify(|variable| _ = variable.held.pop());
            }),
        }
    }
    module.functions[id].variables.retain(|pointer| !variables.contains_key(pointer));
    loads.apply(module, id);
    true
}

enum Step {
    Enter(BlockId),
    /// Forgets what a block assigned to these variables.
    Leave(Vec<ValueId>),
}

fn promotable(module: &mut Module, id: FunctionId) -> Variables {
    let mut variables = Variables::new();
    for pointer in module.functions[id].variables.clone() {
        let Some(ty) = module.types.pointee(module[pointer].ty) else { continue };
        let Def::Variable { initializer, .. } = module[pointer].def else { continue };
        if !matches!(
            module.types[ty],
            Type::Pointer { .. } | Type::Array { .. } | Type::Struct { .. }
        ) {
            let first = initializer.unwrap_or_else(|| module.add(ty, Def::Undef));
            variables.insert(pointer, Variable { ty, held: vec![first], stored_in: Vec::new() });
        }
    }
    let function = &module.functions[id];
    for &block in &function.order {
        for &value in &function.blocks[block].body {
            let (op, operands) = (module[value].op(), module[value].def.operands());
            let accessed = usize::from(matches!(op, Some(Op::Load | Op::Store)));
            operands[accessed..].iter().for_each(|escaping| drop(variables.remove(escaping)));
            if op == Some(Op::Store) {
                variables.entry(operands[0]).and_modify(|variable| variable.stored_in.push(block));
            }
        }
        function.blocks[block]
            .terminator
            .operand()
            .and_then(|returned| variables.remove(&returned));
    }
    variables
}

/// A variable needs a phi in the iterated dominance frontier of its stores.
fn place_phis(module: &mut Module, cfg: &Cfg, order: &[BlockId], variables: &Variables) -> Phis {
    let mut frontiers = HashMap::<_, Vec<_>>::new();
    for &block in order {
        for &from in cfg.predecessors(block).iter().filter(|&&from| cfg.is_reachable(from)) {
            let path = std::iter::successors(Some(from), |&above| cfg.immediate_dominator(above));
            for runner in path.take_while(|&runner| Some(runner) != cfg.immediate_dominator(block))
            {
                let frontier = frontiers.entry(runner).or_default();
                if frontier.last() == Some(&block) {
                    break;
                }
                frontier.push(block);
            }
        }
    }
    let mut phis = Phis::new();
    for (&pointer, variable) in variables {
        let (mut work, mut placed) = (variable.stored_in.clone(), HashSet::new());
        while let Some(block) = work.pop() {
            for &join in
                frontiers.get(&block).into_iter().flatten().filter(|&&join| placed.insert(join))
            {
                phis.entry(join)
                    .or_default()
                    .push((pointer, module.add(variable.ty, Def::Phi(Vec::new()))));
                work.push(join);
            }
        }
    }
    phis
}

/// Takes the loads and stores out of a block, and gives the variable of each assignment.
fn rename(
    module: &mut Module,
    id: FunctionId,
    block: BlockId,
    phis: &Phis,
    variables: &mut Variables,
    loads: &mut Replacements,
) -> Vec<ValueId> {
    let Module { functions, values, .. } = module;
    let own = &mut functions[id].blocks[block];
    let phis_of = |block| phis.get(&block).into_iter().flatten().copied();
    let mut assigned = Vec::new();
    let mut assign = |variables: &mut Variables, pointer, value| {
        variables.entry(pointer).and_modify(|variable| variable.held.push(value));
        assigned.push(pointer);
    };
    let current = |variables: &Variables, pointer| variables.get(&pointer)?.held.last().copied();
    phis_of(block).for_each(|(pointer, phi)| assign(variables, pointer, phi));
    own.body.retain(|&value| {
        let Some(inst) =
            values[value].inst().filter(|inst| matches!(inst.op, Op::Load | Op::Store))
        else {
            return true;
        };
        let Some(held) = current(variables, inst.args[0]) else { return true };
        match inst.op {
            Op::Load => loads.insert(value, held),
            _ => assign(variables, inst.args[0], inst.args[1]),
        }
        false
    });
    own.body.splice(..0, phis_of(block).map(|(_, phi)| phi));
    let mut successors = own.terminator.successors();
    successors.sort_unstable();
    successors.dedup();
    for (pointer, phi) in successors.into_iter().flat_map(phis_of) {
        if let Def::Phi(incoming) = &mut values[phi].def {
            incoming.extend(current(variables, pointer).map(|held| (block, held)));
        }
    }
    assigned
}
