//! The rules of structured control flow that reach even the blocks that nothing leads to.

use crate::{BlockId, Error, Function, Merge, cfg::Cfg, error::require};

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    NotYet,
    Open,
    Done,
}

/// `cfg` is the structural one.
pub(super) fn check(function: &Function, cfg: &Cfg) -> Result<(), Error> {
    let blocks = &function.blocks;
    let continue_target = |block: BlockId| match blocks[block].merge {
        Some(Merge::Loop { continuing, .. }) => Some(continuing),
        _ => None,
    };
    let mut roots = function.order.clone();
    roots.retain(|&block| !cfg.is_reachable(block));
    require!(
        !roots.iter().filter_map(|&block| continue_target(block)).any(|to| cfg.is_reachable(to)),
        "a continue target is reached, though its loop is not"
    );
    roots.sort_by_key(|&block| !cfg.predecessors(block).is_empty());
    let mut visits = vec![Visit::NotYet; blocks.len()];
    let mut stack = Vec::new();
    for root in roots {
        let mut next = Some(root);
        loop {
            if let Some(block) = next.filter(|block| visits[block.index()] == Visit::NotYet) {
                visits[block.index()] = Visit::Open;
                require!(
                    (blocks[block].terminator.successors().into_iter())
                        .all(
                            |to| visits[to.index()] != Visit::Open || continue_target(to).is_some()
                        ),
                    "a back edge leads to a block that is no loop header"
                );
                stack.push((block, blocks[block].structural_successors().into_iter()));
            }
            let Some((block, targets)) = stack.last_mut() else { break };
            next = targets.find(|&target| !cfg.is_reachable(target));
            if next.is_none() {
                visits[block.index()] = Visit::Done;
                stack.pop();
            }
        }
    }
    Ok(())
}
