//! What else to suspect when an access goes wrong, beside its own operands.
//!
//! An index may be out of bounds because a constant made the array short. Memory may hold no value
//! because a branch passed over the store.

use assay_ir::{BlockId, Def, FunctionId, Length, Module, Op, Type, ValueId, cfg::Cfg};
use std::collections::{BTreeSet, HashMap};

/// The branches above a store, and above each call on the way to it, that count as its guards.
const NEAREST_GUARDS: usize = 3;
const DEEPEST_CALL: usize = 2;

pub(super) struct Leads<'a> {
    module: &'a Module,
    /// For each variable, the pointers of its stores and the conditions that they are under.
    writers: HashMap<ValueId, BTreeSet<ValueId>>,
}

impl<'a> Leads<'a> {
    pub fn new(module: &'a Module, functions: &BTreeSet<FunctionId>) -> Self {
        let mut leads = Self { module, writers: HashMap::new() };
        // For each function, the guards of its calls and the functions that hold those.
        let mut calls: HashMap<_, (BTreeSet<_>, BTreeSet<_>)> = HashMap::new();
        let mut written = BTreeSet::new();
        for &id in functions {
            let function = &module.functions[id];
            let cfg = Cfg::new(function);
            let above = |block: &BlockId| cfg.immediate_dominator(*block).filter(|it| it != block);
            let mut guards: HashMap<BlockId, Vec<ValueId>> = HashMap::new();
            for &block in cfg.reverse_post_order() {
                let nearest = above(&block).map_or(Vec::new(), |dominator| {
                    let own = function.blocks[dominator].terminator.operand();
                    let inherited = guards[&dominator].iter().copied();
                    own.into_iter().chain(inherited).take(NEAREST_GUARDS).collect()
                });
                for &value in &function.blocks[block].body {
                    if let Def::Call(callee, _) = module[value].def {
                        let (conditions, callers) = calls.entry(callee).or_default();
                        conditions.extend(&nearest);
                        callers.insert(id);
                    } else if let Some(store) = module[value].inst().filter(|it| it.op == Op::Store)
                    {
                        let variable = leads.variable(store.args[0]);
                        let known = leads.writers.entry(variable).or_default();
                        known.extend(nearest.iter().chain(&store.args[..1]));
                        written.insert((variable, id));
                    }
                }
                guards.insert(block, nearest);
            }
        }
        for _ in 0..DEEPEST_CALL {
            for (variable, function) in std::mem::take(&mut written) {
                let Some((conditions, callers)) = calls.get(&function) else { continue };
                leads.writers.entry(variable).or_default().extend(conditions);
                written.extend(callers.iter().map(|&caller| (variable, caller)));
            }
        }
        leads
    }

    /// The constants that size what an undefined instruction points into.
    pub fn lengths(&self, culprit: ValueId) -> Vec<ValueId> {
        let Some(pointer) = self.pointer(culprit) else { return Vec::new() };
        let (types, mut lengths) = (&self.module.types, Vec::new());
        let mut ty = types.pointee(self.module[self.variable(pointer)].ty);
        while let Some(&Type::Array { element, length, .. }) = ty.map(|ty| &types[ty]) {
            if let Length::Specialized(length) = length {
                lengths.push(length);
            }
            ty = Some(element);
        }
        lengths
    }

    /// What decides whether anything was stored where a load found no value.
    pub fn writers(&self, culprit: ValueId) -> impl Iterator<Item = ValueId> {
        let writers = self.pointer(culprit).and_then(|it| self.writers.get(&self.variable(it)));
        writers.into_iter().flatten().copied()
    }

    /// The pointer that an instruction takes first.
    fn pointer(&self, value: ValueId) -> Option<ValueId> {
        let first = *self.module[value].inst()?.args.first()?;
        matches!(self.module.types[self.module[first].ty], Type::Pointer { .. }).then_some(first)
    }

    /// The variable or parameter that a pointer was made from.
    fn variable(&self, mut pointer: ValueId) -> ValueId {
        while let Some(base) = self.pointer(pointer) {
            pointer = base;
        }
        pointer
    }
}
