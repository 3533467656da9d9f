//! The order in which a subgroup runs the blocks of a function.
//!
//! Every edge but a loop's back edge goes forward, and each loop is one unbroken run of blocks. If
//! the earliest block that any lane waits at always runs first, lanes meet again at every merge block
//! and continue target, and not before: that is maximal reconvergence.

use crate::Error;
use assay_ir::{BlockId, Environment, Function, Merge};
use smallvec::SmallVec;

/// Blocks are named by their position in `order`.
pub struct Flow {
    /// The blocks that can be reached.
    pub order: Vec<BlockId>,
    positions: Vec<Option<usize>>,
    pub successors: Vec<SmallVec<[usize; 2]>>,
    pub predecessors: Vec<SmallVec<[usize; 2]>>,
    /// For the header of a loop, its last block.
    pub loop_end: Vec<Option<usize>>,
    /// The header of the innermost loop round each block. A header's is that of the loop outside.
    pub enclosing: Vec<Option<usize>>,
}

impl Flow {
    pub fn new(function: &Function, environment: Environment) -> Result<Self, Error> {
        let plain = Self::with_order(function, reverse_post_order(function, false));
        let order = match environment {
            Environment::Vulkan => {
                let mut order = reverse_post_order(function, true);
                order.retain(|&block| plain.position(block).is_some());
                order
            }
            Environment::OpenCl => plain.with_loops_gathered()?,
        };
        let mut flow = Self::with_order(function, order);
        flow.find_loops()?;
        Ok(flow)
    }

    pub fn position(&self, block: BlockId) -> Option<usize> {
        self.positions[block.index()]
    }

    /// The header of the innermost loop that holds a block, which may be the block itself.
    pub fn innermost(&self, block: usize) -> Option<usize> {
        self.loop_end[block].map_or(self.enclosing[block], |_| Some(block))
    }

    /// Whether the loop's one back edge leaves its last block, so that all lanes take it together.
    pub fn has_single_latch(&self, header: usize) -> bool {
        let mut latches = self.predecessors[header].iter().filter(|&&from| from >= header);
        latches.all(|&from| {
            Some(from) == self.loop_end[header] && self.innermost(from) == Some(header)
        })
    }

    fn with_order(function: &Function, order: Vec<BlockId>) -> Self {
        let mut positions = vec![None; function.blocks.len()];
        order.iter().enumerate().for_each(|(at, block)| positions[block.index()] = Some(at));
        let mut successors = vec![SmallVec::new(); order.len()];
        let mut predecessors = successors.clone();
        for (from, &block) in order.iter().enumerate() {
            let targets = function.blocks[block].terminator.successors();
            for to in targets.iter().filter_map(|target| positions[target.index()]) {
                if predecessors[to].last() != Some(&from) {
                    successors[from].push(to);
                    predecessors[to].push(from);
                }
            }
        }
        let none = vec![None; order.len()];
        Self { order, positions, successors, predecessors, loop_end: none.clone(), enclosing: none }
    }

    /// Kernels need no merge annotations, so their loops are found from the back edges.
    fn with_loops_gathered(&self) -> Result<Vec<BlockId>, Error> {
        let count = self.order.len();
        let mut parent = vec![None; count];
        let mut outermost: Vec<_> = (0..count).collect();
        for header in (0..count).rev() {
            let mut work: Vec<_> =
                self.predecessors[header].iter().copied().filter(|&from| from >= header).collect();
            while let Some(mut block) = work.pop() {
                while outermost[block] != block {
                    outermost[block] = outermost[outermost[block]];
                    block = outermost[block];
                }
                if block < header {
                    return Err(irreducible());
                } else if block > header {
                    (parent[block], outermost[block]) = (Some(header), header);
                    work.extend(self.predecessors[block].iter().filter(|&&from| from < block));
                }
            }
        }
        let mut members = vec![Vec::new(); count];
        let mut stack = Vec::new();
        for block in (0..count).rev() {
            parent[block].map_or(&mut stack, |header| &mut members[header]).push(block);
        }
        let mut order = Vec::with_capacity(count);
        while let Some(block) = stack.pop() {
            order.push(self.order[block]);
            stack.append(&mut members[block]);
        }
        Ok(order)
    }

    fn find_loops(&mut self) -> Result<(), Error> {
        for header in (0..self.order.len()).rev() {
            let latch = self.predecessors[header].last().copied().filter(|&from| from >= header);
            let Some(mut end) = latch else { continue };
            let mut block = header + 1;
            while block <= end {
                if self.predecessors[block].iter().any(|&from| from < header) {
                    return Err(irreducible());
                }
                self.enclosing[block] = Some(header);
                block = self.loop_end[block].unwrap_or(block) + 1;
            }
            end = end.max(block - 1);
            self.loop_end[header] = Some(end);
        }
        Ok(())
    }
}

fn irreducible() -> Error {
    Error::Unsupported("a loop with more than one entry".into())
}

/// With `structured`, a construct's merge block and continue target come after its other blocks.
fn reverse_post_order(function: &Function, structured: bool) -> Vec<BlockId> {
    let to_visit = |block: BlockId| {
        let block = &function.blocks[block];
        let mut targets = block.terminator.successors();
        match block.merge.as_ref().filter(|_| structured) {
            Some(&Merge::Loop { merge, continuing, .. }) => targets.extend([continuing, merge]),
            Some(&Merge::Selection { merge, .. }) => targets.push(merge),
            None => {}
        }
        targets
    };
    let mut seen = vec![false; function.blocks.len()];
    let mut stack = Vec::new();
    let mut order = Vec::new();
    let mut found = function.order.first().copied();
    loop {
        if let Some(block) = found.filter(|block| !seen[block.index()]) {
            seen[block.index()] = true;
            stack.push((block, to_visit(block)));
        }
        let Some((block, targets)) = stack.last_mut() else { break };
        found = targets.pop();
        if found.is_none() {
            order.push(*block);
            stack.pop();
        }
    }
    order.reverse();
    order
}
