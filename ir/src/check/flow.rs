//! A function's blocks: terminators, phis and dominance.

use super::{at_value, structure};
use crate::{
    Block, BlockId, Def, Environment, Error, Function, Merge, Module, ScalarType, Terminator, Type,
    ValueId, Version, cfg::Cfg, error::require,
};
use spirv::LoopControl;
use std::collections::{BTreeSet, HashMap};

/// SPIR-V's universal limit (2.17).
const MOST_CASES: usize = 16_383;

/// `undefined` has each `OpUndef` of the function, which no block lists.
pub(crate) fn control_flow(
    module: &Module,
    function: &Function,
    undefined: &[(ValueId, BlockId)],
) -> Result<(), Error> {
    let Some(&entry) = function.order.first() else { return Ok(()) };
    let cfg = Cfg::new(function);
    require!(
        cfg.predecessors(entry).is_empty(),
        "the function's first block is the target of a branch"
    );
    let homes = function
        .order
        .iter()
        .flat_map(|&block| function.blocks[block].body.iter().map(move |&value| (value, block)));
    let homes = homes.chain(undefined.iter().copied()).collect();
    let flow = Flow { module, function, cfg, homes };
    let mut placed = vec![false; function.blocks.len()];
    for &block in &function.order {
        let is_in_order =
            flow.cfg.immediate_dominator(block).is_none_or(|above| placed[above.index()]);
        require!(is_in_order, "a block of the function comes before one that dominates it");
        placed[block.index()] = true;
        flow.block(block)?;
    }
    let mut merges = BTreeSet::new();
    for merge in function.order.iter().filter_map(|&block| function.blocks[block].merge.as_ref()) {
        require!(merges.insert(merge.merge_block()), "two headers have the same merge block");
    }
    if module.environment() == Environment::Vulkan {
        structure::check(function)?;
    }
    function.order.iter().try_for_each(|&block| loop_operands(block, &function.blocks[block]))
}

struct Flow<'a> {
    module: &'a Module,
    function: &'a Function,
    cfg: Cfg,
    homes: HashMap<ValueId, BlockId>,
}

impl Flow<'_> {
    fn block(&self, handle: BlockId) -> Result<(), Error> {
        let block = &self.function.blocks[handle];
        let mut takes_phis = true;
        for &value in &block.body {
            let checked = match &self.module[value].def {
                Def::Phi(incoming) => self.phi(handle, incoming, takes_phis),
                other => {
                    takes_phis = false;
                    other
                        .operands()
                        .into_iter()
                        .try_for_each(|operand| self.available(operand, handle))
                }
            };
            checked.map_err(|error| at_value(self.module, value, error))?;
        }
        block.terminator.operand().map_or(Ok(()), |operand| self.available(operand, handle))?;
        self.terminator(block)
    }

    /// The reader has seen to the order within a block.
    fn available(&self, value: ValueId, user: BlockId) -> Result<(), Error> {
        let dominates = self.homes.get(&value).is_none_or(|&home| self.cfg.dominates(home, user));
        require!(
            dominates || !self.cfg.is_reachable(user),
            "{} is used in a block that its definition does not dominate",
            self.module.describe(value)
        );
        Ok(())
    }

    fn phi(
        &self,
        block: BlockId,
        incoming: &[(BlockId, ValueId)],
        is_in_place: bool,
    ) -> Result<(), Error> {
        require!(
            is_in_place && block != self.function.order[0],
            "it must come first in a block other than the first"
        );
        let mut parents: Vec<_> = incoming.iter().map(|&(parent, _)| parent).collect();
        parents.sort_unstable();
        require!(
            parents == self.cfg.predecessors(block),
            "it must name each predecessor of its block once"
        );
        incoming.iter().try_for_each(|&(parent, value)| self.available(value, parent))
    }

    fn terminator(&self, block: &Block) -> Result<(), Error> {
        let module = self.module;
        let returns_nothing = module.types[self.function.result] == Type::Void;
        match block.terminator {
            Terminator::Conditional { condition, accept, reject } => {
                require!(
                    module.shape(condition) == Some((ScalarType::Bool, 1)),
                    "a branch's condition is not a Boolean"
                );
                require!(
                    accept != reject || module.version < Version::v1(6),
                    "a conditional branch has the same target twice"
                );
            }
            Terminator::Switch { selector, ref cases, .. } => {
                require!(
                    matches!(module.shape(selector), Some((ScalarType::Int { .. }, 1))),
                    "a switch's selector is not an integer"
                );
                require!(
                    cases.len() <= MOST_CASES,
                    "a switch is past SPIR-V's limit of {MOST_CASES} cases"
                );
                require!(
                    BTreeSet::from_iter(cases.iter().map(|case| case.0)).len() == cases.len(),
                    "a switch has the same case twice"
                );
            }
            Terminator::Return(Some(value)) => {
                require!(
                    !returns_nothing && module[value].ty == self.function.result,
                    "the function returns a value of the wrong type"
                );
            }
            Terminator::Return(None) => {
                require!(returns_nothing, "the function must return a value")
            }
            Terminator::Branch(_) | Terminator::Unreachable => {}
        }
        let suits_merge = match (&block.merge, &block.terminator) {
            (None, _) | (Some(_), Terminator::Conditional { .. }) => true,
            (Some(Merge::Selection { .. }), terminator) => {
                matches!(terminator, Terminator::Switch { .. })
            }
            (Some(Merge::Loop { .. }), terminator) => matches!(terminator, Terminator::Branch(_)),
        };
        require!(suits_merge, "a merge instruction is followed by the wrong kind of branch");
        Ok(())
    }
}

/// The operands of `OpLoopMerge`, if the block has one.
fn loop_operands(handle: BlockId, block: &Block) -> Result<(), Error> {
    let Some(Merge::Loop { merge, continuing, control, ref parameters }) = block.merge else {
        return Ok(());
    };
    require!(
        merge != handle && merge != continuing,
        "a loop's merge block is its header or its continue target"
    );
    let unrolling = LoopControl::UNROLL | LoopControl::PEEL_COUNT | LoopControl::PARTIAL_COUNT;
    require!(
        !control.contains(LoopControl::DONT_UNROLL) || !control.intersects(unrolling),
        "a loop asks both to be unrolled and not to be"
    );
    let earlier =
        LoopControl::DEPENDENCY_LENGTH | LoopControl::MIN_ITERATIONS | LoopControl::MAX_ITERATIONS;
    let multiple = parameters.get((control & earlier).bits().count_ones() as usize);
    require!(
        !control.contains(LoopControl::ITERATION_MULTIPLE) || multiple != Some(&0),
        "a loop's IterationMultiple is 0"
    );
    Ok(())
}
