//! Moves each pure instruction with one use down to that use, which keeps fewer registers alive.

use super::{Context, Uses};
use assay_ir::{Def, Effect, Module, ValueId};

#[derive(Clone, Copy, PartialEq)]
enum State {
    Elsewhere,
    /// It could move, if its use is in this block.
    Movable,
    /// It waits for its use.
    Waiting,
}

pub fn run(module: &mut Module, context: &Context) -> bool {
    let uses = Uses::count(module, context);
    let mut states = vec![State::Elsewhere; module.values.len()];
    let mut changed = false;
    for &function in &context.functions {
        for block in module.functions[function].order.clone() {
            let body =
                sunk(module, &module.functions[function].blocks[block].body, &uses, &mut states);
            let old = &mut module.functions[function].blocks[block].body;
            changed |= *old != body;
            *old = body;
        }
    }
    changed
}

fn sunk(module: &Module, body: &[ValueId], uses: &Uses, states: &mut [State]) -> Vec<ValueId> {
    let operands = |value: ValueId| match &module[value].def {
        Def::Phi(_) => Default::default(),
        def => def.operands(),
    };
    for &value in body {
        for operand in operands(value) {
            if states[operand.index()] == State::Movable {
                states[operand.index()] = State::Waiting;
            }
        }
        if uses.is_single(value)
            && module[value].op().is_some_and(|op| op.row().effect == Effect::Pure)
        {
            states[value.index()] = State::Movable;
        }
    }
    let mut stack: Vec<_> =
        body.iter().copied().filter(|v| states[v.index()] != State::Waiting).collect();
    let mut order = Vec::with_capacity(body.len());
    while let Some(value) = stack.pop() {
        order.push(value);
        states[value.index()] = State::Elsewhere;
        stack.extend(
            operands(value).into_iter().filter(|operand| states[operand.index()] == State::Waiting),
        );
    }
    order.reverse();
    order
}
