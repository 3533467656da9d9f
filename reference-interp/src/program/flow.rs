//! The order of a function's blocks and the loops around them.
//!
//! In this order a construct comes before its merge block and a loop's body before its continue
//! target. So of the invocations that wait, those that are earliest cannot be joined by any other.

use assay_ir::{BlockId, Function, Merge, Terminator};

pub struct Flow {
    /// The reachable blocks.
    pub order: Vec<BlockId>,
    blocks: Vec<BlockFacts>,
}

#[derive(Clone, Default)]
pub struct BlockFacts {
    rank: Option<usize>,
    /// Its one predecessor comes just before it, and has no other successor. A loop's header needs a
    /// label of its own, which places the loop, even if nothing reaches its back edge.
    pub runs_on: bool,
    pub is_header: bool,
    /// The header of the innermost loop around it, not counting a loop that it heads.
    pub outer: Option<BlockId>,
    /// The header that names it as its merge block, and as its continue target.
    pub merges: Option<BlockId>,
    pub continues: Option<BlockId>,
}

impl Flow {
    /// Only a shader's loops are sure to be `structured`.
    pub fn new(function: &Function, structured: bool) -> Self {
        let mut flow = Self {
            order: post_order(function, false),
            blocks: vec![BlockFacts::default(); function.blocks.len()],
        };
        flow.rank_blocks();
        if structured {
            let mut order = post_order(function, true);
            order.retain(|&block| flow[block].rank.is_some());
            flow.order = order;
        }
        flow.order.reverse();
        flow.rank_blocks();
        flow.note_merges(function);
        flow.note_runs(function);
        if structured {
            flow.nest_constructs(function)
        } else {
            flow.nest_cycles(function)
        }
        flow
    }

    pub fn is_back_edge(&self, from: BlockId, to: BlockId) -> bool {
        self[to].rank <= self[from].rank
    }

    /// The header of the innermost loop that a block is part of.
    pub fn innermost(&self, block: BlockId) -> Option<BlockId> {
        if self[block].is_header { Some(block) } else { self[block].outer }
    }

    /// How many loops a block is part of.
    pub fn depth(&self, block: BlockId) -> usize {
        std::iter::successors(self.innermost(block), |&header| self[header].outer).count()
    }

    fn rank_blocks(&mut self) {
        for (rank, block) in self.order.iter().enumerate() {
            self.blocks[block.index()].rank = Some(rank);
        }
    }

    fn note_merges(&mut self, function: &Function) {
        for &block in &self.order {
            let Some(merge) = &function.blocks[block].merge else { continue };
            self.blocks[merge.merge_block().index()].merges = Some(block);
            if let Merge::Loop { continuing, .. } = merge {
                self.blocks[continuing.index()].continues = Some(block);
            }
        }
    }

    fn note_runs(&mut self, function: &Function) {
        let mut entries = vec![0; self.blocks.len()];
        for &block in &self.order {
            function.blocks[block]
                .terminator
                .successors()
                .iter()
                .for_each(|to| entries[to.index()] += 1);
        }
        for &[before, block] in self.order.array_windows() {
            self.blocks[block.index()].runs_on = entries[block.index()] == 1
                && function.blocks[before].terminator == Terminator::Branch(block)
                && !matches!(function.blocks[block].merge, Some(Merge::Loop { .. }));
        }
    }

    /// A loop construct also holds the blocks that break out of it.
    fn nest_constructs(&mut self, function: &Function) {
        for rank in 0..self.order.len() {
            let block = self.order[rank];
            let is_loop = matches!(function.blocks[block].merge, Some(Merge::Loop { .. }));
            self.blocks[block.index()].is_header = is_loop;
            if let Some(header) =
                self[block].merges.filter(|&header| !self.is_back_edge(header, block))
            {
                self.blocks[block.index()].outer = self[header].outer;
            }
            for successor in function.blocks[block].terminator.successors() {
                if !self.is_back_edge(block, successor) {
                    self.blocks[successor.index()].outer = self.innermost(block);
                }
            }
        }
    }

    /// Finds natural loops, inner ones first, by walking back from each back edge.
    fn nest_cycles(&mut self, function: &Function) {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        for &block in &self.order {
            for successor in function.blocks[block].terminator.successors() {
                predecessors[successor.index()].push(block);
            }
        }
        // Short cuts to the outermost loop found so far.
        let mut leaders: Vec<BlockId> = function.blocks.handles().collect();
        for rank in (0..self.order.len()).rev() {
            let header = self.order[rank];
            let mut work = predecessors[header.index()].clone();
            work.retain(|&block| self.is_back_edge(block, header));
            self.blocks[header.index()].is_header = !work.is_empty();
            while let Some(block) = work.pop() {
                let block = leader(&mut leaders, block);
                if !self.is_back_edge(header, block) {
                    leaders[block.index()] = header;
                    self.blocks[block.index()].outer = Some(header);
                    work.extend(&predecessors[block.index()]);
                }
            }
        }
    }
}

impl std::ops::Index<BlockId> for Flow {
    type Output = BlockFacts;

    fn index(&self, block: BlockId) -> &BlockFacts {
        &self.blocks[block.index()]
    }
}

fn leader(leaders: &mut [BlockId], mut block: BlockId) -> BlockId {
    while leaders[block.index()] != block {
        leaders[block.index()] = leaders[leaders[block.index()].index()];
        block = leaders[block.index()];
    }
    block
}

/// With `merges`, each header first visits its merge block and its continue target.
fn post_order(function: &Function, merges: bool) -> Vec<BlockId> {
    let last_first = |block: BlockId| {
        let block = &function.blocks[block];
        let mut next = block.terminator.successors();
        match block.merge.as_ref().filter(|_| merges) {
            Some(&Merge::Loop { merge, continuing, .. }) => next.extend([continuing, merge]),
            Some(&Merge::Selection { merge, .. }) => next.push(merge),
            None => {}
        }
        next
    };
    let mut seen = vec![false; function.blocks.len()];
    let (mut order, mut stack) = (Vec::new(), Vec::new());
    if let Some(&entry) = function.order.first() {
        seen[entry.index()] = true;
        stack.push((entry, last_first(entry)));
    }
    while let Some((block, next)) = stack.last_mut() {
        match next.pop() {
            Some(successor) if !std::mem::replace(&mut seen[successor.index()], true) => {
                stack.push((successor, last_first(successor)));
            }
            Some(_) => {}
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order
}
