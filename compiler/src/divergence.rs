//! Divergence analysis: which values are the same in all the active lanes of a subgroup.

use crate::{Fault, Faults, flow::Flow};
use assay_ir::{
    Decorations, Def, Effect, Function, Inst, Module, Op, Signature, ValueId,
    spirv::{BuiltIn, GroupOperation, StorageClass},
};

/// After this many sweeps every loop is taken to diverge, which bounds the cost on chains of phis.
const OPTIMISTIC_SWEEPS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Uniformity {
    Uniform,
    Varying,
    /// Used after a loop that lanes leave at different times, so each must keep its own copy.
    Escaping,
}

pub struct Divergence(Vec<Uniformity>);

impl Divergence {
    /// `launched` says that the function is the entry point, whose arguments are uniform.
    pub fn new(
        module: &Module,
        function: &Function,
        flow: &Flow,
        launched: bool,
        faults: Faults,
    ) -> Self {
        let mut analysis = Analysis {
            module,
            function,
            flow,
            faults,
            spread: vec![Uniformity::Uniform; module.values.len()],
            last_use: last_uses(module, function, flow),
            rejoin: rejoin_points(flow),
            lanes_leave_apart: vec![false; flow.order.len()],
        };
        for (value, _) in
            module.values.iter().filter(|(_, v)| matches!(v.def, Def::Variable { .. }))
        {
            if analysis.is_per_lane(value) {
                analysis.spread[value.index()] = Uniformity::Varying;
            }
        }
        for &parameter in &function.parameters {
            let private =
                module.types.storage_class(module[parameter].ty) == Some(StorageClass::Function);
            if private || !launched {
                analysis.spread[parameter.index()] = Uniformity::Varying;
            }
        }
        let mut sweeps = 0;
        while analysis.sweep(sweeps >= OPTIMISTIC_SWEEPS) {
            sweeps += 1;
        }
        Self(analysis.spread)
    }

    /// Values made since the analysis are not known to be uniform.
    pub fn is_uniform(&self, value: ValueId) -> bool {
        self.0.get(value.index()) == Some(&Uniformity::Uniform)
    }

    pub fn escapes(&self, value: ValueId) -> bool {
        self.0.get(value.index()) == Some(&Uniformity::Escaping)
    }
}

struct Analysis<'a> {
    module: &'a Module,
    function: &'a Function,
    flow: &'a Flow,
    faults: Faults,
    spread: Vec<Uniformity>,
    last_use: Vec<usize>,
    rejoin: Vec<usize>,
    /// By loop header.
    lanes_leave_apart: Vec<bool>,
}

impl Analysis<'_> {
    /// Goes through the blocks once, and says whether it learnt anything.
    fn sweep(&mut self, pessimistic: bool) -> bool {
        let flow = self.flow;
        let mut changed = false;
        // Up to this block, lanes may arrive along different paths.
        let mut apart_until = 0;
        // For each block, the end of the innermost loop round it that lanes leave at different times.
        let mut escape_after = vec![usize::MAX; flow.order.len()];
        for (at, &block) in flow.order.iter().enumerate() {
            escape_after[at] = match flow.loop_end[at] {
                Some(end) if pessimistic || self.lanes_leave_apart[at] => end,
                _ => flow.enclosing[at].map_or(usize::MAX, |header| escape_after[header]),
            };
            let entries = flow.predecessors[at].iter().filter(|&&from| from < at).count();
            let joins = (at <= apart_until && entries > 1)
                || (flow.loop_end[at].is_some() && (pessimistic || !flow.has_single_latch(at)));
            let block = &self.function.blocks[block];
            for &value in &block.body {
                let spread = match self.varies(value, joins) {
                    _ if self.last_use[value.index()] > escape_after[at] => Uniformity::Escaping,
                    true => Uniformity::Varying,
                    false => Uniformity::Uniform,
                };
                changed |= spread > self.spread[value.index()];
                self.spread[value.index()] = spread.max(self.spread[value.index()]);
            }
            if flow.successors[at].len() > 1
                && block.terminator.operand().is_some_and(|v| self.is_varying(v))
            {
                apart_until = apart_until.max(self.split_at(at, &mut changed));
            }
        }
        changed
    }

    /// Notes the loops that a divergent branch leaves, and gives the block where its lanes have met again.
    fn split_at(&mut self, block: usize, changed: &mut bool) -> usize {
        let mut rejoin = self.rejoin[block];
        let mut header = self.flow.innermost(block);
        while let Some(left) =
            header.filter(|&h| self.flow.loop_end[h].is_some_and(|end| rejoin > end))
        {
            *changed |= !std::mem::replace(&mut self.lanes_leave_apart[left], true);
            rejoin = rejoin.max(self.rejoin[left]);
            header = self.flow.enclosing[left];
        }
        rejoin
    }

    fn is_varying(&self, value: ValueId) -> bool {
        self.spread[value.index()] != Uniformity::Uniform
    }

    fn varies(&self, value: ValueId, joins: bool) -> bool {
        match &self.module[value].def {
            Def::Phi(incoming) => {
                joins || incoming.iter().any(|&(_, value)| self.is_varying(value))
            }
            Def::Inst(inst) => self.instruction_varies(inst),
            _ => true,
        }
    }

    fn instruction_varies(&self, inst: &Inst) -> bool {
        let operands_vary = inst.args.iter().any(|&arg| self.is_varying(arg));
        match inst.op {
            // Another subgroup may write between the loads of two lanes. For a plain load that
            // would be a data race.
            Op::AtomicLoad => operands_vary || !self.faults.has(Fault::UniformLoadTears),
            Op::CooperativeMatrixLoadKHR | Op::IsHelperInvocationEXT => true,
            Op::GroupNonUniformAll
            | Op::GroupNonUniformAny
            | Op::GroupNonUniformAllEqual
            | Op::GroupNonUniformBallot
            | Op::GroupNonUniformBroadcastFirst => false,
            op if matches!(op.row().signature, Signature::Scan(_)) => {
                inst.literals.first() != Some(&(GroupOperation::Reduce as u32))
            }
            op => match op.row().effect {
                Effect::Pure | Effect::Reads => operands_vary,
                Effect::Convergent | Effect::Writes => true,
            },
        }
    }

    /// Whether each lane has a variable of its own, or reads a built-in of its own.
    fn is_per_lane(&self, variable: ValueId) -> bool {
        use BuiltIn::*;
        let variable = &self.module[variable];
        match variable.decorations.built_in() {
            Some(
                NumWorkgroups
                | WorkgroupSize
                | WorkgroupId
                | GlobalSize
                | GlobalOffset
                | WorkDim
                | EnqueuedWorkgroupSize
                | SubgroupSize
                | SubgroupMaxSize
                | NumSubgroups
                | NumEnqueuedSubgroups
                | SubgroupId,
            ) => false,
            Some(
                SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask,
            ) => !self.faults.has(Fault::SubgroupMaskCalledUniform),
            Some(_) => true,
            None => matches!(
                self.module.types.storage_class(variable.ty),
                Some(
                    StorageClass::Function
                        | StorageClass::Private
                        | StorageClass::Input
                        | StorageClass::Output
                )
            ),
        }
    }
}

/// For each value, the last block that uses it.
fn last_uses(module: &Module, function: &Function, flow: &Flow) -> Vec<usize> {
    let mut last = vec![0; module.values.len()];
    for (at, &block) in flow.order.iter().enumerate() {
        let block = &function.blocks[block];
        let mut note =
            |value: ValueId, at: usize| last[value.index()] = at.max(last[value.index()]);
        for &value in &block.body {
            match &module[value].def {
                Def::Phi(incoming) => incoming.iter().for_each(|&(from, value)| {
                    note(value, flow.position(from).map_or(at, |from| from.max(at)));
                }),
                def => def.operands().into_iter().for_each(|operand| note(operand, at)),
            }
        }
        block.terminator.operand().into_iter().for_each(|operand| note(operand, at));
    }
    last
}

/// For each block, the first later one that no edge from the blocks between them jumps over. Lanes
/// that part at the one are together again at the other, or have ended.
fn rejoin_points(flow: &Flow) -> Vec<usize> {
    let mut rejoin = vec![0; flow.order.len()];
    let past_loop = |header: usize| flow.loop_end[header].map_or(header, |end| end + 1);
    for block in (0..flow.order.len()).rev() {
        let reach =
            flow.successors[block].iter().map(|&to| if to > block { to } else { past_loop(to) });
        let mut point = reach.fold(past_loop(block).max(block + 1), usize::max);
        let mut between = block + 1;
        while between < point {
            between = rejoin[between];
            point = point.max(between);
        }
        rejoin[block] = point;
    }
    rejoin
}
