//! Control flow: the regions that can be skipped, and the repair of a graph whose branches were changed.

use super::draft::{replace_uses, zero};
use assay_ir::{Block, BlockId, Def, Function, FunctionId, Merge, Module, Terminator, cfg::Cfg};
use std::collections::{BTreeMap, BTreeSet};

/// The blocks whose running a branch decides.
pub struct Region {
    pub header: BlockId,
    /// Where its paths meet again.
    pub exit: BlockId,
    /// The header is among them only if it is a loop's.
    pub blocks: BTreeSet<BlockId>,
    /// Some path leaves the function instead.
    pub escapes: bool,
}

pub fn is_branching(block: &Block) -> bool {
    matches!(block.terminator, Terminator::Conditional { .. } | Terminator::Switch { .. })
}

/// One for each construct, or in a function with no merge annotations for each branch.
pub fn regions(function: &Function) -> Vec<Region> {
    let blocks = || function.order.iter().map(|&block| (block, &function.blocks[block]));
    let mut exits: Vec<_> = blocks()
        .filter_map(|(id, block)| Some((id, block.merge.as_ref()?.merge_block())))
        .collect();
    if exits.is_empty() && blocks().any(|(_, block)| is_branching(block)) {
        let reversed = reversed(function);
        let after = Cfg::new(&reversed);
        let exit = |id| after.immediate_dominator(id).filter(|&exit| exit != reversed.order[0]);
        exits = blocks()
            .filter(|(_, block)| is_branching(block))
            .filter_map(|(id, _)| Some((id, exit(id)?)))
            .collect();
    }
    exits.into_iter().map(|(header, exit)| region(function, header, exit)).collect()
}

fn region(function: &Function, header: BlockId, exit: BlockId) -> Region {
    let mut region = Region { header, exit, blocks: BTreeSet::new(), escapes: false };
    let mut stack = function.blocks[header].terminator.successors().to_vec();
    while let Some(block) = stack.pop() {
        if block != exit && region.blocks.insert(block) {
            let terminator = &function.blocks[block].terminator;
            region.escapes |= matches!(terminator, Terminator::Return(_));
            stack.extend(terminator.successors());
        }
    }
    region
}

/// The graph with every edge turned round, from a new entry. Its dominators are post-dominators.
fn reversed(function: &Function) -> Function {
    let mut reversed = Function::new(function.result);
    for _ in function.blocks.handles() {
        reversed.blocks.push(Block::default());
    }
    let entry = reversed.blocks.push(Block::default());
    reversed.order = [entry].into_iter().chain(function.order.iter().copied()).collect();
    let mut edges: BTreeMap<BlockId, Vec<(u64, BlockId)>> = BTreeMap::new();
    for &block in &function.order {
        let successors = function.blocks[block].terminator.successors();
        let sources = if successors.is_empty() { &[entry] } else { &successors[..] };
        sources.iter().for_each(|&source| edges.entry(source).or_default().push((0, block)));
    }
    for (source, cases) in edges {
        // Only the edges are ever read.
        let selector = assay_ir::ValueId::from_index(0);
        reversed.blocks[source].terminator =
            Terminator::Switch { selector, default: cases[0].1, cases };
    }
    reversed
}

/// Makes a block go straight to another. A loop keeps its annotation unless it is skipped.
pub fn jump(function: &mut Function, from: BlockId, to: BlockId) {
    let block = &mut function.blocks[from];
    block.terminator = Terminator::Branch(to);
    block
        .merge
        .take_if(|merge| matches!(merge, Merge::Selection { .. }) || merge.merge_block() == to);
}

/// Turns a loop into its first iteration.
pub fn run_once(module: &mut Module, function: FunctionId, region: &Region) {
    let body = &mut module.functions[function];
    body.blocks[region.header].merge = None;
    for &block in &region.blocks {
        let block = &mut body.blocks[block];
        let successors = block.terminator.successors();
        if successors.contains(&region.header) {
            block.terminator = Terminator::Branch(region.exit);
        } else if let ([first, second], None) = (&successors[..], &block.merge)
            && successors.contains(&region.exit)
        {
            block.terminator =
                Terminator::Branch(if *first == region.exit { *second } else { *first });
        }
    }
}

/// Drops the blocks that no longer run, fits the phis to the edges, and joins blocks that follow each other.
pub fn mend(module: &mut Module, function: FunctionId) {
    if module.functions[function].order.len() > 1 {
        drop_unreachable(&mut module.functions[function]);
        fit_phis(module, function);
        join_blocks(module, function);
    }
}

fn drop_unreachable(function: &mut Function) {
    let cfg = Cfg::new(function);
    let mut kept: BTreeSet<_> = cfg.reverse_post_order().iter().copied().collect();
    // An annotation must name a block even if nothing branches there (SPIR-V 2.11).
    for &header in cfg.reverse_post_order() {
        let Some(merge) = function.blocks[header].merge.clone() else { continue };
        let mut stubs = vec![(merge.merge_block(), Terminator::Unreachable)];
        if let Merge::Loop { continuing, .. } = merge {
            stubs.push((continuing, Terminator::Branch(header)));
        }
        for (stub, terminator) in stubs.into_iter().filter(|(stub, _)| kept.insert(*stub)) {
            function.blocks[stub] = Block { terminator, ..Block::default() };
        }
    }
    function.order.retain(|block| kept.contains(block));
}

fn fit_phis(module: &mut Module, function: FunctionId) {
    let cfg = Cfg::new(&module.functions[function]);
    for block in module.functions[function].order.clone() {
        for phi in module.functions[function].blocks[block].body.clone() {
            let Def::Phi(old) = module[phi].def.clone() else { break };
            let mut incoming = Vec::new();
            for &from in cfg.predecessors(block) {
                let known =
                    old.iter().find(|&&(source, _)| source == from && cfg.is_reachable(from));
                // A new edge takes the value of an old one that leads to it.
                let known = known.or_else(|| {
                    old.iter().find(|&&(source, _)| {
                        module.functions[function].order.contains(&source)
                            && cfg.dominates(source, from)
                    })
                });
                let ty = module[phi].ty;
                incoming.push((from, known.map_or_else(|| zero(module, ty), |&(_, value)| value)));
            }
            if let [(_, only)] = incoming[..] {
                replace_uses(module, phi, only);
                module.functions[function].blocks[block].body.retain(|&value| value != phi);
            }
            module[phi].def = Def::Phi(incoming);
        }
    }
}

fn join_blocks(module: &mut Module, function: FunctionId) {
    let body = &mut module.functions[function];
    let cfg = Cfg::new(body);
    let mut named = BTreeSet::new();
    for merge in body.order.iter().filter_map(|&block| body.blocks[block].merge.as_ref()) {
        named.insert(merge.merge_block());
        if let Merge::Loop { continuing, .. } = *merge {
            named.insert(continuing);
        }
    }
    let mut absorbed = BTreeMap::new();
    for first in body.order.clone() {
        while let Block { terminator: Terminator::Branch(next), merge: None, .. } =
            body.blocks[first]
            && next != first
            && cfg.predecessors(next).len() == 1
            && !named.contains(&next)
        {
            let second = std::mem::take(&mut body.blocks[next]);
            let joined = &mut body.blocks[first];
            joined.body.extend(second.body);
            (joined.merge, joined.terminator) = (second.merge, second.terminator);
            absorbed.insert(next, first);
        }
    }
    body.order.retain(|block| !absorbed.contains_key(block));
    for value in body.instructions().collect::<Vec<_>>() {
        if let Def::Phi(incoming) = &mut module[value].def {
            incoming
                .iter_mut()
                .for_each(|(from, _)| *from = absorbed.get(from).copied().unwrap_or(*from));
        }
    }
}
