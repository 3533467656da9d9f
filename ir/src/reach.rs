//! What the entry points and exports of a module reach: all that is written, and all that counts.

use crate::{
    Decoration, Def, EntryPoint, Function, FunctionId, Length, LocalSize, Module, Type, TypeId,
    ValueId,
};
use spirv::{LinkageType, StorageClass};
use std::collections::{BTreeSet, HashSet};

/// Each list is in the order of the handles.
pub(crate) struct Reach {
    pub functions: Vec<FunctionId>,
    pub values: Vec<ValueId>,
    pub types: Vec<TypeId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Item {
    Function(FunctionId),
    Value(ValueId),
    Type(TypeId),
}

impl Item {
    /// Adds the items that this one refers to.
    pub fn push_parts(self, module: &Module, parts: &mut Vec<Item>) {
        match self {
            Self::Function(function) => {
                let function = &module.functions[function];
                parts.push(Self::Type(function.result));
                parts.extend(function.mentions().map(Self::Value));
            }
            Self::Value(value) => push_value_parts(module, value, parts),
            Self::Type(ty) => push_type_parts(&module.types[ty], parts),
        }
    }
}

fn push_value_parts(module: &Module, value: ValueId, parts: &mut Vec<Item>) {
    let value = &module[value];
    parts.push(Item::Type(value.ty));
    parts.extend(value.def.operands().into_iter().map(Item::Value));
    parts.extend(value.decorations.iter().filter_map(|decoration| match *decoration {
        Decoration::Id(_, operand) => Some(Item::Value(operand)),
        _ => None,
    }));
    parts.extend(match &value.def {
        Def::Call(function, _) => Some(Item::Function(*function)),
        Def::Variable { data, .. } => data.map(Item::Type),
        Def::Inst(inst) | Def::SpecOp(inst) => inst.type_operand.map(Item::Type),
        _ => None,
    });
}

fn push_type_parts(ty: &Type, parts: &mut Vec<Item>) {
    let constant = |length| match length {
        Length::Specialized(constant) => Some(Item::Value(constant)),
        _ => None,
    };
    match *ty {
        Type::Array { element, length, .. } => {
            parts.extend(constant(length).into_iter().chain([Item::Type(element)]))
        }
        Type::CooperativeMatrix { rows, columns, .. } => {
            parts.extend([rows, columns].into_iter().filter_map(constant))
        }
        Type::Struct { ref members, .. } => {
            parts.extend(members.iter().map(|member| Item::Type(member.ty)))
        }
        Type::Pointer { pointee, .. } => parts.extend(pointee.map(Item::Type)),
        _ => {}
    }
}

fn is_exported(decorations: &[Decoration]) -> bool {
    decorations
        .iter()
        .any(|found| matches!(found, Decoration::Linkage(_, kind) if *kind != LinkageType::Import))
}

impl Reach {
    pub fn written(module: &Module) -> Self {
        let mut stack = Vec::new();
        for entry in &module.entry_points {
            stack.push(Item::Function(entry.function));
            stack.extend(
                module
                    .varyings
                    .get(&entry.function)
                    .into_iter()
                    .flatten()
                    .copied()
                    .map(Item::Value),
            );
            stack.extend(entry.local_size.constants().iter().copied().map(Item::Value));
        }
        let functions =
            module.functions.iter().filter(|(_, it)| it.is_kept || is_exported(&it.decorations));
        stack.extend(functions.map(|(function, _)| Item::Function(function)));
        let values = module.values.iter().filter(|(_, value)| is_exported(&value.decorations));
        stack.extend(values.map(|(value, _)| Item::Value(value)));

        let mut functions = vec![false; module.functions.len()];
        let mut values = vec![false; module.values.len()];
        let mut types = vec![false; module.types.len()];
        while let Some(item) = stack.pop() {
            let seen = match item {
                Item::Function(function) => &mut functions[function.index()],
                Item::Value(value) => &mut values[value.index()],
                Item::Type(ty) => &mut types[ty.index()],
            };
            if !std::mem::replace(seen, true) {
                item.push_parts(module, &mut stack);
            }
        }
        Self {
            functions: module
                .functions
                .handles()
                .filter(|function| functions[function.index()])
                .collect(),
            values: module.values.handles().filter(|value| values[value.index()]).collect(),
            types: module.types.iter().map(|(ty, _)| ty).filter(|ty| types[ty.index()]).collect(),
        }
    }

    /// For a module that was read, all of which a driver would see.
    pub fn everything(module: &Module) -> Self {
        Self {
            functions: module.functions.handles().collect(),
            values: module.values.handles().collect(),
            types: module.types.iter().map(|(ty, _)| ty).collect(),
        }
    }
}

impl LocalSize {
    pub(crate) fn constants(&self) -> &[ValueId] {
        match self {
            Self::Ids(sizes) => sizes,
            Self::BuiltIn(vector) => std::slice::from_ref(vector),
            Self::Fixed(_) | Self::AtLaunch => &[],
        }
    }
}

impl Function {
    /// The values that the function defines, and those that its terminators use.
    fn mentions(&self) -> impl Iterator<Item = ValueId> {
        let operands =
            self.order.iter().filter_map(|&block| self.blocks[block].terminator.operand());
        self.parameters
            .iter()
            .chain(&self.variables)
            .copied()
            .chain(self.instructions())
            .chain(operands)
    }
}

impl Module {
    /// The values that would be written, in the order of their handles.
    pub fn reachable_values(&self) -> Vec<ValueId> {
        Reach::written(self).values
    }

    /// The functions that would be written, in the order of their handles.
    pub fn reachable_functions(&self) -> Vec<FunctionId> {
        Reach::written(self).functions
    }

    pub fn is_global_variable(&self, value: ValueId) -> bool {
        matches!(self[value].def, Def::Variable { .. })
            && self.types.storage_class(self[value].ty) != Some(StorageClass::Function)
    }

    /// The global variables that an entry point or the functions that it calls mention, and
    /// its varyings.
    pub fn interface(&self, entry: &EntryPoint) -> BTreeSet<ValueId> {
        Interfaces::new(self).of(entry)
    }
}

/// The interfaces of many entry points, for one walk over the module's instructions.
pub(crate) struct Interfaces(Vec<Uses>);

#[derive(Default)]
struct Uses {
    callees: BTreeSet<FunctionId>,
    variables: BTreeSet<ValueId>,
}

impl Interfaces {
    pub fn new(module: &Module) -> Self {
        let uses = |(id, function): (FunctionId, &Function)| {
            let mut uses = Uses::default();
            uses.variables.extend(module.varyings.get(&id).into_iter().flatten());
            for value in function.mentions() {
                let def = &module[value].def;
                if let Def::Call(callee, _) = def {
                    uses.callees.insert(*callee);
                }
                let mentioned = def.operands().into_iter().chain([value]);
                uses.variables
                    .extend(mentioned.filter(|&operand| module.is_global_variable(operand)));
            }
            uses
        };
        Self(module.functions.iter().map(uses).collect())
    }

    pub fn of(&self, entry: &EntryPoint) -> BTreeSet<ValueId> {
        let mut variables = BTreeSet::new();
        let mut seen = HashSet::from([entry.function]);
        let mut stack = vec![entry.function];
        while let Some(function) = stack.pop() {
            let uses = &self.0[function.index()];
            variables.extend(&uses.variables);
            stack.extend(uses.callees.iter().filter(|&&callee| seen.insert(callee)));
        }
        variables
    }
}
