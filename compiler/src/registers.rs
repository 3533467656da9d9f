//! Register allocation: vector values that never leave their block share registers.

use crate::machine::{Block, Operand, Register};

#[derive(Clone, Copy, PartialEq)]
enum LiveRange {
    Unseen,
    /// Only this block has it, and `last` is its last mention there.
    Local {
        block: usize,
        last: usize,
    },
    Long,
}

/// Renumbers the `count` vector registers, and says how many are left.
pub fn allocate(blocks: &mut [Block], count: u32) -> u32 {
    let lives = lives(blocks, count);
    let mut assigned = vec![None; count as usize];
    let mut free = Vec::new();
    let mut used = 0;
    for (index, block) in blocks.iter_mut().enumerate() {
        for_each_vector(block, &mut |at, register| {
            let original = *register as usize;
            *register = *assigned[original].get_or_insert_with(|| {
                let reused = if lives[original] == LiveRange::Long { None } else { free.pop() };
                reused.unwrap_or_else(|| {
                    used += 1;
                    used - 1
                })
            });
            if at.is_some_and(|last| lives[original] == LiveRange::Local { block: index, last }) {
                free.push(*register);
            }
        });
    }
    used
}

fn lives(blocks: &mut [Block], count: u32) -> Vec<LiveRange> {
    let mut lives = vec![LiveRange::Unseen; count as usize];
    for (index, block) in blocks.iter_mut().enumerate() {
        for_each_vector(block, &mut |at, register| {
            let life = &mut lives[*register as usize];
            *life = match (*life, at) {
                (LiveRange::Unseen, Some(last)) => LiveRange::Local { block: index, last },
                (LiveRange::Local { block, .. }, Some(last)) if block == index => {
                    LiveRange::Local { block, last }
                }
                _ => LiveRange::Long,
            };
        });
    }
    lives
}

/// Visits each mention of a vector register, with its place among the block's mentions. Those in the
/// exit have none.
fn for_each_vector(block: &mut Block, visit: &mut dyn FnMut(Option<usize>, &mut u32)) {
    fn register(operand: &mut Operand) -> Option<&mut Register> {
        match operand {
            Operand::Register(register) => Some(register),
            Operand::Constant(_) => None,
        }
    }
    let mut visit = |at, register: &mut Register| {
        if let Register::Vector(index) = register {
            visit(at, index);
        }
    };
    let mentions = block.code.iter_mut().flat_map(|instruction| {
        instruction.operands.iter_mut().filter_map(register).chain(&mut instruction.result)
    });
    mentions.enumerate().for_each(|(at, register)| visit(Some(at), register));
    register(&mut block.exit.selector).into_iter().for_each(|selector| visit(None, selector));
    for (target, source) in block.exit.edges_mut().flat_map(|edge| &mut edge.copies) {
        register(source).into_iter().chain([target]).for_each(|register| visit(None, register));
    }
}
