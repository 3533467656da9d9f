//! The loads and stores of a stage's inputs and outputs.

use super::Side;
use crate::passes::builder::Builder;
use assay_ir::{
    BlockId, Def, FunctionId, Module, Op, Op::*, Operands, ValueId, spirv::StorageClass,
};
use std::collections::{HashMap, HashSet};

/// A store to a split output.
pub struct Store {
    pub instruction: ValueId,
    pub function: FunctionId,
    pub block: BlockId,
    /// Equal for the stores of one block that have no vertex emitted between them.
    pub stretch: usize,
    pub vertex: Option<ValueId>,
    pub value: ValueId,
}

#[derive(Default)]
pub struct Accesses {
    stores: HashMap<ValueId, Vec<Store>>,
    loaded: HashSet<ValueId>,
}

impl Accesses {
    pub fn of(Side { module, context, .. }: &Side) -> Self {
        let (mut found, mut stretch) = (Self::default(), 0);
        for &function in &context.functions {
            for &block in &module.functions[function].order {
                stretch += 1;
                for &instruction in &module.functions[function].blocks[block].body {
                    let def = &module[instruction].def;
                    let (op, args) = (module[instruction].op(), def.operands());
                    stretch += usize::from(op == Some(EmitVertex) || matches!(def, Def::Call(..)));
                    let pointer = args.first().filter(|_| matches!(op, Some(Load | Op::Store)));
                    let Some((variable, indices)) = pointer.and_then(|&it| path(module, it)) else {
                        continue;
                    };
                    if op == Some(Load) {
                        found.loaded.insert(variable);
                        continue;
                    }
                    let (vertex, value) = (indices.first().copied(), args[1]);
                    let store = Store { instruction, function, block, stretch, vertex, value };
                    found.stores.entry(variable).or_default().push(store);
                }
            }
        }
        found
    }

    /// In the order of the program's text.
    pub fn stores(&self, output: ValueId) -> &[Store] {
        self.stores.get(&output).map_or(&[], Vec::as_slice)
    }

    pub fn is_loaded(&self, variable: ValueId) -> bool {
        self.loaded.contains(&variable)
    }

    /// What an output holds whenever it has been written.
    pub fn only_value(&self, module: &Module, output: ValueId) -> Option<ValueId> {
        let (first, others) = self.stores(output).split_first()?;
        others.iter().all(|it| are_same(module, it.value, first.value)).then_some(first.value)
    }
}

pub fn are_same(module: &Module, a: ValueId, b: ValueId) -> bool {
    a == b || module.constant_bits(a).is_some_and(|bits| module.constant_bits(b) == Some(bits))
}

/// The input or output that a pointer leads into, and the indices on the way.
pub fn path(module: &Module, mut pointer: ValueId) -> Option<(ValueId, Operands)> {
    let class = module.types.storage_class(module[pointer].ty)?;
    if !matches!(class, StorageClass::Input | StorageClass::Output) {
        return None;
    }
    let mut indices = Operands::new();
    while let Some(chain) = module[pointer].inst().filter(|inst| is_chain(inst.op)) {
        indices.insert_from_slice(0, &chain.args[1..]);
        pointer = chain.args[0];
    }
    module.is_global_variable(pointer).then_some((pointer, indices))
}

pub fn is_chain(op: Op) -> bool {
    matches!(op, AccessChain | InBoundsAccessChain)
}

/// The split varyings of a stage, as a rule sees them. `vertex` is for those that have an outer array.
impl Builder<'_> {
    fn scalar_pointer(&mut self, variable: ValueId, vertex: Option<ValueId>) -> Option<ValueId> {
        let (ty, types) = (self.ty(variable), &mut self.module.types);
        let (class, data) = (types.storage_class(ty)?, types.pointee(ty)?);
        let Some(element) = types.part(data, 0) else { return Some(variable) };
        let pointer = types.pointer(class, element);
        Some(self.emit(pointer, AccessChain, &[variable, vertex?]))
    }

    pub(super) fn load_varying(
        &mut self,
        variable: ValueId,
        vertex: Option<ValueId>,
    ) -> Option<ValueId> {
        let pointer = self.scalar_pointer(variable, vertex)?;
        Some(self.emit(self.module.types.pointee(self.ty(pointer))?, Load, &[pointer]))
    }

    pub(super) fn store_varying(
        &mut self,
        variable: ValueId,
        vertex: Option<ValueId>,
        value: ValueId,
    ) -> Option<ValueId> {
        let (pointer, void) = (self.scalar_pointer(variable, vertex)?, self.module.types.void());
        Some(self.emit(void, Op::Store, &[pointer, value]))
    }
}
