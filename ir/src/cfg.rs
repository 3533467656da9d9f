//! A function's control-flow graph: predecessors, reverse post-order and dominators.

use crate::{BlockId, Function};
use smallvec::SmallVec;

pub(crate) type Edges = SmallVec<[BlockId; 2]>;

/// Built in near-linear time and with no recursion. Queries take constant time.
pub struct Cfg {
    predecessors: Vec<Edges>,
    reverse_post_order: Vec<BlockId>,
    /// `None` for a block that the entry does not reach.
    nodes: Vec<Option<Node>>,
}

/// A block's place in the dominator tree, whose pre-order numbers `first..end` are those that it dominates.
#[derive(Clone, Copy)]
struct Node {
    parent: Option<BlockId>,
    first: usize,
    end: usize,
}

impl Cfg {
    /// The graph of the branches among the blocks in `function.order`.
    pub fn new(function: &Function) -> Self {
        Self::with_edges(function, |block| function.blocks[block].terminator.successors())
    }

    /// The graph with an edge from each header to its merge block and continue target as well.
    /// The rules of structured control flow speak of this one (SPIR-V 2.11).
    pub fn structural(function: &Function) -> Self {
        Self::with_edges(function, |block| function.blocks[block].structural_successors())
    }

    fn with_edges(function: &Function, successors_of: impl Fn(BlockId) -> Edges) -> Self {
        let mut successors = vec![Edges::new(); function.blocks.len()];
        function.order.iter().for_each(|&block| successors[block.index()] = successors_of(block));
        Self::of_graph(&successors, function.order.first().copied())
    }

    pub(crate) fn of_graph(successors: &[Edges], entry: Option<BlockId>) -> Self {
        let mut predecessors = vec![Edges::new(); successors.len()];
        for (index, targets) in successors.iter().enumerate() {
            let block = BlockId::from_index(index);
            for target in targets {
                let sources = &mut predecessors[target.index()];
                if sources.last() != Some(&block) {
                    sources.push(block);
                }
            }
        }
        let mut search = Search::new(successors, entry);
        let nodes = search.dominator_tree(&search.immediate_dominators(&predecessors));
        search.post_order.reverse();
        Self { predecessors, reverse_post_order: search.post_order, nodes }
    }

    /// Each once, unreachable ones included.
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.predecessors[block.index()]
    }

    /// The reachable blocks, each before its successors but for back edges.
    pub fn reverse_post_order(&self) -> &[BlockId] {
        &self.reverse_post_order
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.nodes[block.index()].is_some()
    }

    /// `None` for the entry and for unreachable blocks.
    pub fn immediate_dominator(&self, block: BlockId) -> Option<BlockId> {
        self.nodes[block.index()]?.parent
    }

    /// A block dominates itself. An unreachable one neither dominates nor is dominated.
    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        let nodes = self.nodes[above.index()].zip(self.nodes[below.index()]);
        nodes.is_some_and(|(above, below)| (above.first..above.end).contains(&below.first))
    }
}

/// A depth-first search. Blocks are numbered in the order in which it finds them.
struct Search {
    blocks: Vec<BlockId>,
    numbers: Vec<Option<usize>>,
    parents: Vec<usize>,
    post_order: Vec<BlockId>,
}

impl Search {
    fn new(successors: &[Edges], entry: Option<BlockId>) -> Self {
        let mut search = Self {
            blocks: Vec::new(),
            numbers: vec![None; successors.len()],
            parents: Vec::new(),
            post_order: Vec::new(),
        };
        let visit = |search: &mut Self, block: BlockId, parent| {
            let number = search.blocks.len();
            search.numbers[block.index()] = Some(number);
            search.blocks.push(block);
            search.parents.push(parent);
            // The last successor first, which puts the first one first in reverse post-order.
            (number, successors[block.index()].iter().rev())
        };
        let mut stack = Vec::from_iter(entry.map(|entry| visit(&mut search, entry, 0)));
        while let Some((number, targets)) = stack.last_mut() {
            let number = *number;
            match targets.find(|target| search.numbers[target.index()].is_none()) {
                Some(&target) => stack.push(visit(&mut search, target, number)),
                None => {
                    search.post_order.push(search.blocks[number]);
                    stack.pop();
                }
            }
        }
        search
    }

    /// By number. This is the simple form of Lengauer and Tarjan's algorithm.
    fn immediate_dominators(&self, predecessors: &[Edges]) -> Vec<usize> {
        let count = self.blocks.len();
        let mut forest = Forest::new(count);
        let mut dominators = vec![0; count];
        let mut buckets = vec![SmallVec::<[usize; 2]>::new(); count];
        for node in (1..count).rev() {
            let sources = predecessors[self.blocks[node].index()].iter();
            for source in sources.filter_map(|source| self.numbers[source.index()]) {
                let least = forest.least_on_path(source);
                forest.semi[node] = forest.semi[node].min(forest.semi[least]);
            }
            let parent = self.parents[node];
            buckets[forest.semi[node]].push(node);
            forest.ancestors[node] = Some(parent);
            for waiting in std::mem::take(&mut buckets[parent]) {
                let least = forest.least_on_path(waiting);
                dominators[waiting] =
                    if forest.semi[least] < forest.semi[waiting] { least } else { parent };
            }
        }
        for node in 1..count {
            if dominators[node] != forest.semi[node] {
                dominators[node] = dominators[dominators[node]];
            }
        }
        dominators
    }

    fn dominator_tree(&self, dominators: &[usize]) -> Vec<Option<Node>> {
        let mut sizes = vec![1; self.blocks.len()];
        (1..sizes.len()).rev().for_each(|node| sizes[dominators[node]] += sizes[node]);
        let mut next_child = vec![0; sizes.len()];
        let mut nodes = vec![None; self.numbers.len()];
        for (node, block) in self.blocks.iter().enumerate() {
            let first = next_child[dominators[node]];
            next_child[dominators[node]] += sizes[node];
            next_child[node] = first + 1;
            let parent = (node > 0).then(|| self.blocks[dominators[node]]);
            nodes[block.index()] = Some(Node { parent, first, end: first + sizes[node] });
        }
        nodes
    }
}

/// The part of the search tree that has been handled, with compressed paths.
struct Forest {
    semi: Vec<usize>,
    ancestors: Vec<Option<usize>>,
    labels: Vec<usize>,
}

impl Forest {
    fn new(count: usize) -> Self {
        Self {
            semi: (0..count).collect(),
            ancestors: vec![None; count],
            labels: (0..count).collect(),
        }
    }

    /// The node with the least semidominator between `node` and its root, the root left out.
    fn least_on_path(&mut self, node: usize) -> usize {
        let mut path = SmallVec::<[(usize, usize); 8]>::new();
        let mut below = node;
        while let Some(above) =
            self.ancestors[below].filter(|&above| self.ancestors[above].is_some())
        {
            path.push((below, above));
            below = above;
        }
        for (below, above) in path.into_iter().rev() {
            if self.semi[self.labels[above]] < self.semi[self.labels[below]] {
                self.labels[below] = self.labels[above];
            }
            self.ancestors[below] = self.ancestors[above];
        }
        self.labels[node]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    /// The definition: no path from the entry gets to `below` without passing `above`.
    fn reaches_without(successors: &[Edges], above: Option<usize>, below: usize) -> bool {
        let mut seen = vec![false; successors.len()];
        let mut stack = vec![0];
        while let Some(block) = stack.pop() {
            if Some(block) != above && !std::mem::replace(&mut seen[block], true) {
                stack.extend(successors[block].iter().map(|target| target.index()));
            }
        }
        seen[below]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn dominance_is_as_defined(targets in vec(vec(0..12usize, 1..3), 12)) {
            let edges = |targets: &Vec<usize>| targets.iter().copied().map(BlockId::from_index).collect();
            let successors: Vec<Edges> = targets.iter().map(edges).collect();
            let cfg = Cfg::of_graph(&successors, Some(BlockId::from_index(0)));
            for above in 0..12 {
                for below in 0..12 {
                    let expected = reaches_without(&successors, None, below)
                        && !reaches_without(&successors, Some(above), below);
                    prop_assert_eq!(cfg.dominates(BlockId::from_index(above), BlockId::from_index(below)), expected);
                }
            }
        }
    }
}
