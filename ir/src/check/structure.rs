//! Structured control flow (SPIR-V 2.11), which shaders must have.
//!
//! Each block's innermost construct follows from that of its immediate structural dominator, so
//! one walk places every block, and a second holds each branch to the exits of its construct.

use super::unreachable;
use crate::{
    BlockId, Error, Function, Merge, Terminator,
    cfg::Cfg,
    error::{invalid, require},
};
use std::collections::{HashMap, HashSet};

/// SPIR-V's universal limit (2.17).
const DEEPEST_NESTING: u32 = 1023;

#[derive(Clone, Copy, Default, PartialEq)]
struct Construct {
    /// `None` for the body of the function.
    header: Option<BlockId>,
    /// Whether this is the continue construct of the loop at `header`.
    is_continue: bool,
    inside_continue: bool,
    innermost_loop: Option<BlockId>,
    /// The merge block of the innermost switch inside that loop.
    switch_merge: Option<BlockId>,
    depth: u32,
}

struct Structure<'a> {
    function: &'a Function,
    cfg: Cfg,
    constructs: Vec<Construct>,
}

pub(super) fn check(function: &Function) -> Result<(), Error> {
    let mut structure = Structure {
        function,
        cfg: Cfg::structural(function),
        constructs: vec![Construct::default(); function.blocks.len()],
    };
    let order = structure.cfg.reverse_post_order().to_vec();
    for &block in &order {
        structure.constructs[block.index()] = structure.place(block)?;
    }
    let mut back_edges = HashMap::new();
    let mut exits = HashSet::new();
    for &block in &order {
        structure.branches(block, &mut back_edges)?;
        structure.selection(block, &mut exits)?;
    }
    let mut loops = order.iter().filter(|&&block| structure.loop_of(block).is_some());
    require!(loops.all(|header| back_edges.contains_key(header)), "a loop has no back edge");
    structure.cases(&order)?;
    // The header's edge to its merge block would lead past any other back-edge block.
    require!(
        back_edges.iter().all(|(&header, &from)| {
            from == header || structure.loop_of(header).is_none_or(|(_, target)| target != header)
        }),
        "a loop that is its own continue target must be a single block"
    );
    for &block in order.iter().filter(|&&block| structure.is_switch(block)) {
        let targets = function.blocks[block].terminator.successors();
        require!(
            targets.iter().all(|&target| structure.cfg.dominates(block, target)),
            "a switch's header does not dominate its cases"
        );
    }
    unreachable::check(function, &structure.cfg)
}

impl Structure<'_> {
    /// The merge block and continue target of a loop header.
    fn loop_of(&self, header: BlockId) -> Option<(BlockId, BlockId)> {
        match self.function.blocks[header].merge {
            Some(Merge::Loop { merge, continuing, .. }) => Some((merge, continuing)),
            _ => None,
        }
    }

    fn merge_of(&self, header: BlockId) -> Option<BlockId> {
        self.function.blocks[header].merge.as_ref().map(Merge::merge_block)
    }

    fn is_switch(&self, header: BlockId) -> bool {
        matches!(self.function.blocks[header].terminator, Terminator::Switch { .. })
    }

    /// The construct that a block's branches start in: its own, if it is a header.
    fn within(&self, block: BlockId) -> Construct {
        let outer = self.constructs[block.index()];
        let Some(merge) = self.merge_of(block) else { return outer };
        let inner =
            Construct { header: Some(block), is_continue: false, depth: outer.depth + 1, ..outer };
        match self.loop_of(block) {
            Some(_) => Construct { innermost_loop: Some(block), switch_merge: None, ..inner },
            None if self.is_switch(block) => Construct { switch_merge: Some(merge), ..inner },
            None => inner,
        }
    }

    fn place(&self, block: BlockId) -> Result<Construct, Error> {
        let is_below = |target| self.cfg.immediate_dominator(target) == Some(block);
        require!(
            self.merge_of(block).is_none_or(is_below),
            "a header does not dominate its merge block"
        );
        if let Some((merge, continuing)) = self.loop_of(block) {
            require!(merge != continuing, "a loop's merge block is its continue target");
            require!(
                continuing == block || is_below(continuing),
                "a loop's header does not dominate its continue target"
            );
        }
        let Some(above) = self.cfg.immediate_dominator(block) else {
            return Ok(Construct::default());
        };
        let construct = match self.loop_of(above) {
            _ if self.merge_of(above) == Some(block) => self.constructs[above.index()],
            Some((_, continuing)) if continuing == block => {
                Construct { is_continue: true, inside_continue: true, ..self.within(above) }
            }
            _ => self.within(above),
        };
        require!(
            construct.depth <= DEEPEST_NESTING,
            "control flow is nested past SPIR-V's limit of {DEEPEST_NESTING}"
        );
        Ok(construct)
    }

    fn branches(
        &self,
        block: BlockId,
        back_edges: &mut HashMap<BlockId, BlockId>,
    ) -> Result<(), Error> {
        let from = self.within(block);
        let targets = self.function.blocks[block].terminator.successors();
        require!(
            !targets.is_empty() || !from.inside_continue,
            "a continue construct does not lead to its back edge"
        );
        let exits = from.innermost_loop.and_then(|header| self.loop_of(header));
        let continues = exits.is_some_and(|(_, continuing)| self.cfg.dominates(continuing, block));
        let goes_back = from.innermost_loop.is_some_and(|header| targets.contains(&header));
        for &target in &targets {
            if self.cfg.dominates(target, block) {
                let (_, continuing) = self.loop_of(target).ok_or_else(|| {
                    invalid!("a back edge leads to a block that is no loop header")
                })?;
                require!(
                    from.header == Some(target) && (from.is_continue || continuing == target),
                    "a back edge does not come from the end of its loop's continue construct"
                );
                require!(
                    *back_edges.entry(target).or_insert(block) == block,
                    "a loop has two back edges"
                );
            } else if exits.is_some_and(|(merge, _)| merge == target) {
                require!(
                    goes_back || !continues,
                    "a continue construct is left before its back edge"
                );
            } else {
                let is_exit = [
                    from.header.and_then(|header| self.merge_of(header)),
                    from.switch_merge,
                    exits.map(|exits| exits.1),
                ]
                .contains(&Some(target));
                require!(
                    is_exit || self.constructs[target.index()] == from,
                    "a branch enters or leaves a construct in a way that is not structured"
                );
            }
        }
        Ok(())
    }

    /// A branch with a choice needs a merge instruction, unless a target is an exit that is known.
    fn selection(&self, handle: BlockId, exits: &mut HashSet<BlockId>) -> Result<(), Error> {
        let block = &self.function.blocks[handle];
        exits.extend(
            self.merge_of(handle)
                .into_iter()
                .chain(self.loop_of(handle).map(|(_, continuing)| continuing)),
        );
        exits.extend(self.loop_of(handle).map(|_| handle));
        let is_selection = matches!(block.merge, Some(Merge::Selection { .. }));
        match block.terminator {
            Terminator::Conditional { accept, reject, .. } => {
                let are_both_new = exits.insert(accept) & exits.insert(reject);
                require!(
                    is_selection || !are_both_new,
                    "a conditional branch needs an OpSelectionMerge"
                );
            }
            Terminator::Switch { .. } => {
                require!(is_selection, "a switch needs an OpSelectionMerge");
                exits.extend(block.terminator.successors());
            }
            _ => {}
        }
        Ok(())
    }

    /// Cases meet only where one falls through to the start of the next.
    fn cases(&self, order: &[BlockId]) -> Result<(), Error> {
        let mut case_of = HashMap::new();
        for &block in order {
            let Some(above) = self.cfg.immediate_dominator(block) else { continue };
            let case = match self.merge_of(above) {
                Some(merge) if merge != block && self.is_switch(above) => {
                    require!(
                        self.cfg.predecessors(block).binary_search(&above).is_ok(),
                        "a case of a switch branches into another"
                    );
                    Some(block)
                }
                _ => case_of.get(&above).copied(),
            };
            case_of.extend(case.map(|case| (block, case)));
        }
        let (mut leaving, mut entering) = (HashMap::new(), HashMap::new());
        for &block in order {
            let Some(&case) = case_of.get(&block) else { continue };
            for target in self.function.blocks[block].terminator.successors() {
                let is_sibling = case_of.get(&target) == Some(&target)
                    && self.cfg.immediate_dominator(target) == self.cfg.immediate_dominator(case);
                if is_sibling && target != case {
                    let is_only = *leaving.entry(case).or_insert(target) == target
                        && *entering.entry(target).or_insert(case) == case;
                    require!(
                        is_only,
                        "cases of a switch fall through to or from more than one other"
                    );
                }
            }
        }
        order
            .iter()
            .try_for_each(|&block| fall_in_order(&self.function.blocks[block].terminator, &leaving))
    }
}

/// A case must be listed just before the one that it falls through to. A default that is
/// not listed passes it on.
fn fall_in_order(
    terminator: &Terminator,
    falls_to: &HashMap<BlockId, BlockId>,
) -> Result<(), Error> {
    let Terminator::Switch { default, cases, .. } = terminator else { return Ok(()) };
    let mut listed: Vec<_> = cases.iter().map(|case| case.1).collect();
    listed.dedup();
    let is_default_listed = listed.contains(default);
    for (index, case) in listed.iter().enumerate() {
        let target = match falls_to.get(case) {
            Some(target) if target == default && !is_default_listed => falls_to.get(default),
            target => target,
        };
        require!(
            target.is_none() || target == listed.get(index + 1),
            "a case falls through to one that is not the next in its switch"
        );
    }
    Ok(())
}
