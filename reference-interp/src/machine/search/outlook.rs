//! What lies ahead of an instruction: whom the invocation may still affect, and which of its
//! registers it may still read.

use crate::program::{Span, Values};
use assay_ir::{
    BlockId, Def, Effect, Family, Function, FunctionId, Module, Op, ValueId, spirv::StorageClass,
};
use std::{
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Audience {
    /// Without a barrier or an atomic write, nobody can see its stores but in a race.
    Itself,
    Workgroup,
    Everyone,
}

/// Up to the return from the instruction's function.
pub struct Outlook {
    pub audience: Audience,
    pub live: Vec<Span>,
}

#[derive(Default)]
pub struct Outlooks {
    by_instruction: HashMap<ValueId, Rc<Outlook>>,
    audiences: HashMap<FunctionId, Audience>,
    /// By block: the values and variables that are live at its end.
    live: HashMap<FunctionId, Vec<BTreeSet<ValueId>>>,
}

impl Outlooks {
    /// Of an atomic or a call.
    pub fn of(&mut self, module: &Module, values: &Values, instruction: ValueId) -> Rc<Outlook> {
        if !self.by_instruction.contains_key(&instruction) {
            let outlook = self.work_out(module, values, instruction);
            self.by_instruction.insert(instruction, Rc::new(outlook));
        }
        self.by_instruction[&instruction].clone()
    }

    fn work_out(&mut self, module: &Module, values: &Values, instruction: ValueId) -> Outlook {
        let place = module.functions.iter().find_map(|(handle, function)| {
            function.order.iter().find_map(|&block| {
                let body = &function.blocks[block].body;
                Some((handle, block, body.iter().position(|&each| each == instruction)?))
            })
        });
        let (handle, block, index) = place.expect("a step's instruction is in a block");
        let function = &module.functions[handle];
        let rest = &function.blocks[block].body[index + 1..];

        let ahead = blocks_after(function, block).into_iter();
        let later = rest.iter().chain(ahead.flat_map(|block| &function.blocks[block].body));
        let audience = later.map(|&each| self.audience(module, each)).max();

        let at_ends = self.live.entry(handle).or_insert_with(|| live_at_ends(module, function));
        let mut live = at_ends[block.index()].clone();
        go_back(module, &function.blocks[block].body[index..], &mut live);
        let is_private = |&value: &ValueId| {
            module.types.storage_class(module[value].ty) == Some(StorageClass::Private)
        };
        live.extend(module.values.handles().filter(is_private));
        Outlook {
            audience: audience.unwrap_or(Audience::Itself),
            live: live.into_iter().filter_map(|value| values.span(value).ok()).collect(),
        }
    }

    fn audience(&mut self, module: &Module, instruction: ValueId) -> Audience {
        let inst = match &module[instruction].def {
            Def::Inst(inst) => inst,
            &Def::Call(callee, _) => {
                if !self.audiences.contains_key(&callee) {
                    let body = module.functions[callee].instructions();
                    let widest = body.map(|each| self.audience(module, each)).max();
                    self.audiences.insert(callee, widest.unwrap_or(Audience::Itself));
                }
                return self.audiences[&callee];
            }
            _ => return Audience::Itself,
        };
        let row = inst.op.row();
        if row.family == Family::Atomic && inst.op != Op::AtomicLoad {
            return match module.types.storage_class(module[inst.args[0]].ty) {
                Some(StorageClass::Workgroup) => Audience::Workgroup,
                _ => Audience::Everyone,
            };
        }
        let meets = row.effect == Effect::Convergent
            || row.family == Family::Matrix
            || inst.op == Op::ControlBarrier;
        if meets { Audience::Workgroup } else { Audience::Itself }
    }
}

fn blocks_after(function: &Function, block: BlockId) -> BTreeSet<BlockId> {
    let (mut reached, mut pending) = (BTreeSet::new(), vec![block]);
    while let Some(block) = pending.pop() {
        let successors = function.blocks[block].terminator.successors();
        pending.extend(successors.into_iter().filter(|&next| reached.insert(next)));
    }
    reached
}

fn live_at_ends(module: &Module, function: &Function) -> Vec<BTreeSet<ValueId>> {
    let mut at_ends = vec![BTreeSet::new(); function.blocks.len()];
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for &handle in function.order.iter().rev() {
            let terminator = &function.blocks[handle].terminator;
            let mut live = BTreeSet::from_iter(terminator.operand());
            for next in terminator.successors() {
                let mut at_start = at_ends[next.index()].clone();
                go_back(module, &function.blocks[next].body, &mut at_start);
                live.extend(at_start);
                for &phi in &function.blocks[next].body {
                    let Def::Phi(incoming) = &module[phi].def else { continue };
                    live.extend(incoming.iter().filter(|it| it.0 == handle).map(|it| it.1));
                }
            }
            has_grown |= live.len() > at_ends[handle.index()].len();
            at_ends[handle.index()] = live;
        }
    }
    at_ends
}

/// Turns what is live after the instructions into what is live before them.
fn go_back(module: &Module, instructions: &[ValueId], live: &mut BTreeSet<ValueId>) {
    for &instruction in instructions.iter().rev() {
        live.remove(&instruction);
        match &module[instruction].def {
            Def::Phi(_) => {}
            Def::Inst(store)
                if store.op == Op::Store
                    && matches!(module[store.args[0]].def, Def::Variable { .. }) =>
            {
                live.remove(&store.args[0]);
                live.insert(store.args[1]);
            }
            def => {
                live.extend(def.operands());
            }
        }
    }
}
