//! The library linker. It copies into the program just what that needs of the libraries, as it meets it.
//!
//! To the linker a `printf` names its format by an index into its module's table. The tables are
//! joined, and a library's indices must follow theirs.

use crate::{Error, Fault, Faults};
use assay_ir::{
    Checked, Decoration, Decorations, Def, Function, FunctionId, Length, Module, Op, Type, TypeId,
    Value, ValueId, spirv::LinkageType,
};
use std::collections::HashMap;

/// The name of the pass.
pub const LINKING: &str = "linking";

/// A thing of one of the modules.
type Own<T> = (usize, T);

struct Linker<'a> {
    units: &'a [&'a Module],
    functions_by_name: HashMap<&'a str, Own<FunctionId>>,
    variables_by_name: HashMap<&'a str, Own<ValueId>>,
    out: Module,
    types: HashMap<Own<TypeId>, TypeId>,
    values: HashMap<Own<ValueId>, ValueId>,
    functions: HashMap<Own<FunctionId>, FunctionId>,
    /// Those that have their handle, and are not yet filled in.
    due_values: Vec<Own<ValueId>>,
    due_functions: Vec<Own<FunctionId>>,
}

/// The first module has the entry points. The result has no linkage but for built-ins.
pub fn link(units: &[&Module], faults: Faults) -> Result<Checked, Error> {
    let mut linker = Linker::new(units)?;
    for entry in &units[0].entry_points {
        let mut entry = entry.clone();
        entry.function = linker.function((0, entry.function))?;
        linker.out.entry_points.push(entry);
    }
    linker.fill()?;
    linker.join_formats(faults)?;
    // Later passes count on operands coming before their users, which they do once it is read again.
    let read = assay_ir::read(&assay_ir::write(&linker.out));
    read.map_err(|error| Error::Rejected(format!("cannot link: {}", error.message())))
}

fn defined_name(decorations: &[Decoration]) -> Option<&str> {
    decorations.linkage().filter(|(_, kind)| *kind != LinkageType::Import).map(|(name, _)| name)
}

/// What a thing stands for: itself, or the first definition of its name.
fn resolve<T: Copy>(
    own: T,
    decorations: &[Decoration],
    names: &HashMap<&str, T>,
) -> Result<T, Error> {
    let Some((name, _)) = decorations.linkage() else { return Ok(own) };
    names.get(name).copied().ok_or_else(|| Error::Rejected(format!("{name:?} is not defined")))
}

fn without_linkage(decorations: &mut Vec<Decoration>) {
    if decorations.linkage().is_some() {
        decorations.retain(|it| !matches!(it, Decoration::Linkage(..)));
    }
}

impl<'a> Linker<'a> {
    fn new(units: &'a [&'a Module]) -> Result<Self, Error> {
        let mut out = Module::new(units[0].environment(), units[0].version);
        let (mut functions_by_name, mut variables_by_name) = (HashMap::new(), HashMap::new());
        for (index, unit) in units.iter().enumerate().rev() {
            if unit.types.iter().any(|(ty, _)| unit.types.points_forward(ty)) {
                return Err(Error::Unsupported("linking forward pointers".into()));
            }
            out.version = out.version.max(unit.version);
            out.capabilities = &out.capabilities | &unit.capabilities;
            out.extensions = &out.extensions | &unit.extensions;
            let functions = unit.functions.iter();
            functions_by_name.extend(
                functions
                    .filter_map(|(id, it)| Some((defined_name(&it.decorations)?, (index, id)))),
            );
            let values = unit.values.iter();
            variables_by_name.extend(
                values.filter_map(|(id, it)| Some((defined_name(&it.decorations)?, (index, id)))),
            );
        }
        let (types, values, functions, due_values, due_functions) = Default::default();
        let mut linker = Self {
            units,
            functions_by_name,
            variables_by_name,
            out,
            types,
            values,
            functions,
            due_values,
            due_functions,
        };
        for (index, unit) in units.iter().enumerate() {
            unit.types
                .iter()
                .try_for_each(|(id, ty)| linker.import_type((index, id), ty.clone()))?;
        }
        Ok(linker)
    }

    /// Its parts have been imported.
    fn import_type(&mut self, (unit, id): Own<TypeId>, ty: Type) -> Result<(), Error> {
        let ty = match ty {
            Type::Array { element, length: Length::Specialized(count), stride } => {
                let length = Length::Specialized(self.value((unit, count))?);
                Type::Array { element: self.types[&(unit, element)], length, stride }
            }
            Type::Array { element, length, stride } => {
                Type::Array { element: self.types[&(unit, element)], length, stride }
            }
            Type::Pointer { class, pointee, stride } => {
                Type::Pointer { class, pointee: pointee.map(|it| self.types[&(unit, it)]), stride }
            }
            Type::Struct { mut members, decorations } => {
                members.iter_mut().for_each(|member| member.ty = self.types[&(unit, member.ty)]);
                Type::Struct { members, decorations }
            }
            plain => plain,
        };
        self.types.insert((unit, id), self.out.types.intern(ty));
        Ok(())
    }

    fn value(&mut self, own: Own<ValueId>) -> Result<ValueId, Error> {
        let own = resolve(own, &self.units[own.0][own.1].decorations, &self.variables_by_name)?;
        Ok(*self.values.entry(own).or_insert_with(|| {
            self.due_values.push(own);
            let void = self.out.types.void();
            self.out.add(void, Def::Undef)
        }))
    }

    fn function(&mut self, own: Own<FunctionId>) -> Result<FunctionId, Error> {
        let own =
            resolve(own, &self.units[own.0].functions[own.1].decorations, &self.functions_by_name)?;
        Ok(*self.functions.entry(own).or_insert_with(|| {
            self.due_functions.push(own);
            self.out.functions.push(Function::new(self.out.types.void()))
        }))
    }

    fn import_all<'v>(
        &mut self,
        unit: usize,
        values: impl IntoIterator<Item = &'v mut ValueId>,
    ) -> Result<(), Error> {
        values.into_iter().try_for_each(|value| self.value((unit, *value)).map(|new| *value = new))
    }

    fn fill(&mut self) -> Result<(), Error> {
        loop {
            if let Some(own) = self.due_functions.pop() {
                self.out.functions[self.functions[&own]] = self.copy_function(own)?;
            } else if let Some(own) = self.due_values.pop() {
                self.out[self.values[&own]] = self.copy_value(own)?;
            } else {
                return Ok(());
            }
        }
    }

    fn copy_function(&mut self, (unit, id): Own<FunctionId>) -> Result<Function, Error> {
        let mut copy = self.units[unit].functions[id].clone();
        without_linkage(&mut copy.decorations);
        copy.result = self.types[&(unit, copy.result)];
        self.import_all(unit, copy.parameters.iter_mut().chain(&mut copy.variables))?;
        for &block in &copy.order {
            self.import_all(unit, &mut copy.blocks[block].body)?;
            self.import_all(unit, copy.blocks[block].terminator.operand_mut())?;
        }
        Ok(copy)
    }

    fn copy_value(&mut self, (unit, id): Own<ValueId>) -> Result<Value, Error> {
        let mut copy = self.units[unit][id].clone();
        without_linkage(&mut copy.decorations);
        let mut operands = copy.def.operands();
        let scopes = copy.decorations.iter_mut().filter_map(|decoration| match decoration {
            Decoration::Id(_, scope) => Some(scope),
            _ => None,
        });
        self.import_all(unit, operands.iter_mut().chain(scopes))?;
        let mut operands = operands.into_iter();
        copy.def.for_each_operand_mut(|operand| *operand = operands.next().unwrap_or(*operand));
        let mentioned = match &mut copy.def {
            Def::Call(callee, _) => {
                self.function((unit, *callee)).map(|new| *callee = new).map(|()| None)?
            }
            Def::Variable { data, .. } => data.as_mut(),
            Def::Inst(inst) => inst.type_operand.as_mut(),
            _ => None,
        };
        mentioned.into_iter().chain([&mut copy.ty]).for_each(|ty| *ty = self.types[&(unit, *ty)]);
        Ok(copy)
    }

    /// Gives each call the format that its index has in the joined table.
    fn join_formats(&mut self, faults: Faults) -> Result<(), Error> {
        let (mut table, mut calls) = (Vec::new(), Vec::new());
        for (index, unit) in self.units.iter().enumerate() {
            let base = if faults.has(Fault::LinkPrintfIndexNotRebased) { 0 } else { table.len() };
            let formats = unit.values.iter().filter_map(|(call, value)| {
                let inst = value.inst().filter(|inst| inst.op == Op::ClPrintf)?;
                Some((call, unit.variable_at(inst.args[0])?))
            });
            for (own, (call, format)) in formats.enumerate() {
                calls.extend(self.values.get(&(index, call)).map(|&call| (call, base + own)));
                table.push((index, format));
            }
        }
        for (call, index) in calls {
            let format = self.value(table[index])?;
            if let Def::Inst(inst) = &mut self.out[call].def {
                inst.args[0] = format;
            }
        }
        self.fill()
    }
}
