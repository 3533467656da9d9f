//! Which operations fed the outputs of a run.

use crate::{requirement::Requirement, usage::Usage, verdict::Outputs};
use assay_ir::{Def, Effect, Family, Module, Op, Terminator, Type, ValueId, spirv::StorageClass};
use assay_reference::Completion;
use std::collections::{BTreeMap, BTreeSet};

/// The flow of data through the blocks that a run reached, by operands, calls, branches and memory.
pub struct Flow<'a> {
    module: &'a Module,
    /// What a phi, call or parameter takes its value from, besides its operands.
    sources: Vec<Vec<ValueId>>,
    /// For a variable or pointer parameter: what writes to it, and the parameters that it is passed as.
    writers: Vec<Vec<ValueId>>,
    /// The variable or parameter that each pointer points into.
    roots: Vec<ValueId>,
    barriers: Vec<ValueId>,
}

enum Node {
    Value(ValueId),
    Contents(ValueId),
}

impl<'a> Flow<'a> {
    pub fn new(module: &'a Module, run: &Completion) -> Self {
        let count = module.values.len();
        let mut flow = Self {
            module,
            sources: vec![Vec::new(); count],
            writers: vec![Vec::new(); count],
            roots: module.values.handles().collect(),
            barriers: Vec::new(),
        };
        let mut returned = vec![Vec::new(); module.functions.len()];
        for &(function, block) in &run.reached {
            if let Terminator::Return(Some(value)) =
                module.functions[function].blocks[block].terminator
            {
                returned[function.index()].push(value);
            }
        }
        for (id, function) in module.functions.iter() {
            let mut deciders = vec![Vec::new(); function.blocks.len()];
            for &block in function.order.iter().filter(|&&block| run.reached.contains(&(id, block)))
            {
                let found = &function.blocks[block];
                let next = found
                    .terminator
                    .successors()
                    .into_iter()
                    .chain(found.merge.iter().map(|merge| merge.merge_block()));
                next.for_each(|next| deciders[next.index()].extend(found.terminator.operand()));
                for &value in &found.body {
                    flow.note(value, &deciders[block.index()], &returned);
                }
            }
        }
        flow
    }

    /// `deciders` are the conditions of the branches that lead straight to the value's block.
    fn note(&mut self, value: ValueId, deciders: &[ValueId], returned: &[Vec<ValueId>]) {
        let module = self.module;
        match &module[value].def {
            Def::Phi(_) => self.sources[value.index()].extend(deciders),
            Def::Call(function, arguments) => {
                self.sources[value.index()].extend(&returned[function.index()]);
                for (&parameter, &argument) in
                    module.functions[*function].parameters.iter().zip(arguments)
                {
                    self.sources[parameter.index()].push(argument);
                    if is_pointer(module, argument) {
                        self.writers[self.roots[argument.index()].index()].push(parameter);
                    }
                }
            }
            Def::Inst(inst) if inst.op.row().family == Family::Barrier => self.barriers.push(value),
            Def::Inst(inst) => {
                let Some(root) = self.memory_of(value) else { return };
                if is_pointer(module, value) {
                    self.roots[value.index()] = root;
                } else if inst.op.row().effect == Effect::Writes {
                    self.writers[root.index()].push(value);
                    self.sources[value.index()].extend(deciders);
                }
            }
            _ => {}
        }
    }

    /// What the first pointer or image among an instruction's operands points into.
    fn memory_of(&self, value: ValueId) -> Option<ValueId> {
        let pointer =
            self.module[value].inst()?.args.iter().find(|&&arg| is_pointer(self.module, arg))?;
        Some(self.roots[pointer.index()])
    }

    /// Whether a store only passes on what it loaded from a buffer that nothing writes.
    pub fn copies_an_input(&self, store: ValueId) -> bool {
        let Some(inst) = self.module[store].inst() else { return false };
        let source = match (inst.op, inst.args.get(1)) {
            (Op::Store, Some(&value)) if self.module[value].op() == Some(Op::Load) => {
                self.memory_of(value)
            }
            (Op::CopyMemory | Op::CopyMemorySized, Some(from)) => Some(self.roots[from.index()]),
            _ => None,
        };
        source.is_some_and(|root| {
            let class = self.module.types.storage_class(self.module[root].ty);
            let is_buffer = matches!(
                class,
                Some(
                    StorageClass::StorageBuffer
                        | StorageClass::Uniform
                        | StorageClass::CrossWorkgroup
                )
            );
            is_buffer && self.writers[root.index()].is_empty()
        })
    }

    /// Credits each instruction with the outputs of one store that it feeds, the best checked one.
    /// Crediting it with all would cost the square of the module's length.
    pub fn credit(
        &self,
        mut stores: Vec<(ValueId, Outputs)>,
        coverage: &mut BTreeMap<Usage, Outputs>,
        checked: &mut BTreeSet<Requirement>,
    ) {
        stores.sort_by_key(|(_, outputs)| std::cmp::Reverse((outputs.exact, outputs.bounded)));
        let mut seen_values = vec![false; self.module.values.len()];
        let mut seen_contents = seen_values.clone();
        let mut barriers = &self.barriers[..];
        for (store, outputs) in stores {
            let mut pending = vec![Node::Value(store)];
            while let Some(node) = pending.pop() {
                match node {
                    Node::Value(value)
                        if !std::mem::replace(&mut seen_values[value.index()], true) =>
                    {
                        if let Some(usage) = Usage::of(self.module, value) {
                            *coverage.entry(usage).or_default() += outputs;
                        }
                        if outputs.checked() > 0 {
                            Requirement::note_met_by(self.module, value, checked);
                            let came_by_a_branch_or_call = !self.sources[value.index()].is_empty();
                            checked.extend(came_by_a_branch_or_call.then_some(Requirement::Flow));
                        }
                        self.push_inputs(value, &mut pending);
                    }
                    Node::Contents(root)
                        if !std::mem::replace(&mut seen_contents[root.index()], true) =>
                    {
                        pending.extend(self.writers[root.index()].iter().map(|&writer| {
                            match self.module[writer].def {
                                Def::Parameter => Node::Contents(writer),
                                _ => Node::Value(writer),
                            }
                        }));
                        if self.module.types.storage_class(self.module[root].ty)
                            == Some(StorageClass::Workgroup)
                        {
                            pending.extend(
                                std::mem::take(&mut barriers).iter().copied().map(Node::Value),
                            );
                        }
                    }
                    _ => {}
                }
            }
        }
    }

    fn push_inputs(&self, value: ValueId, pending: &mut Vec<Node>) {
        let operands = self.module[value].def.operands();
        pending
            .extend(operands.iter().chain(&self.sources[value.index()]).copied().map(Node::Value));
        // What an attachment holds is put down to the output variable, and not to one store.
        if self.module.is_output_variable(value) {
            pending.push(Node::Contents(value));
        }
        let Some(op) = self.module[value].op() else { return };
        if op.row().effect == Effect::Reads || op.row().family == Family::Atomic {
            pending.extend(self.memory_of(value).map(Node::Contents));
        }
    }
}

/// A handle leads to its image as a pointer does to its variable.
fn is_pointer(module: &Module, value: ValueId) -> bool {
    let ty = &module.types[module[value].ty];
    matches!(ty, Type::Pointer { .. }) || ty.is_handle()
}
