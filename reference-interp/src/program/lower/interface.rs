//! Variables, descriptors and arguments: what the launch gives each, and what each starts as.

use super::Builder;
use crate::{
    Scalar, Stop,
    memory::Address,
    program::{
        Action, MemoryOperands, Object,
        layout::Context,
        objects::{Initial, bound_range, whole_buffer},
    },
};
use assay_ir::{
    Argument, Decoration, Decorations, Def, FunctionId, ImageDescriptor, Type, TypeId, ValueId,
    spirv::{self, AddressingModel, BuiltIn, FunctionParameterAttribute, StorageClass},
};
use std::collections::HashMap;

/// A variable's declaration, taken apart.
#[derive(Clone, Copy)]
struct Variable {
    id: ValueId,
    class: StorageClass,
    data: Option<TypeId>,
    initializer: Option<ValueId>,
}

impl Builder<'_, '_> {
    pub(super) fn globals(&mut self) -> Result<(), Stop> {
        use StorageClass::*;
        match self.module.addressing {
            AddressingModel::Physical32 => {
                return Err(Stop::Unsupported("32-bit addresses".into()));
            }
            AddressingModel::PhysicalStorageBuffer64 => self.objects.written.fill(true),
            _ => {}
        }
        let mut bindings: HashMap<_, Vec<_>> = HashMap::new();
        for descriptor in &self.input.bindings.descriptors {
            bindings.entry((descriptor.set, descriptor.binding)).or_default().push(descriptor);
        }
        let mut overlaid = Vec::new();
        for &id in &self.input.survey.globals {
            let variable = self.variable(id)?;
            match variable.class {
                Output if self.input.survey.shares_outputs() => self.shared_port(id)?,
                TaskPayloadWorkgroupEXT => self.shared_port(id)?,
                Private | Input | Output => self.own_variable(id)?,
                StorageBuffer | Uniform => self.descriptors(variable, &bindings)?,
                UniformConstant if !self.is_kernel() => self.handles(variable)?,
                PushConstant => self.push_constants(id)?,
                Workgroup if self.is_overlaid(variable) => overlaid.push(variable),
                _ => {
                    let size = self.extent(variable)?;
                    let object = self.objects.reserve(variable.class, size)?;
                    self.shared_variable(variable, object)?;
                }
            }
        }
        let sizes = overlaid
            .iter()
            .map(|&variable| self.extent(variable))
            .collect::<Result<Vec<_>, _>>()?;
        let region = self.objects.reserve(Workgroup, sizes.iter().copied().max().unwrap_or(0))?;
        for (variable, size) in overlaid.into_iter().zip(sizes) {
            self.shared_variable(variable, Object { size: size as usize, ..region })?;
        }
        Ok(())
    }

    /// A variable that each invocation has for itself.
    pub(super) fn own_variable(&mut self, id: ValueId) -> Result<(), Stop> {
        let variable = self.variable(id)?;
        let data = variable.data.ok_or_else(|| self.unsupported("with no type"))?;
        let mut start = variable.initializer.map(|value| self.span(value)).transpose()?;
        if let Some(&fed) = self.fed.get(&id) {
            start = Some(fed);
        } else if variable.class == StorageClass::Input {
            let which = self.module[id]
                .decorations
                .built_in()
                .ok_or_else(|| self.unsupported("as an input that is no built-in"))?;
            let ty = self
                .module
                .types
                .component(data)
                .ok_or_else(|| self.unsupported("of this type"))?;
            let to = self.scratch(self.layouts.scalars(data)?)?;
            self.code.uses_lanes |= depends_on_lanes(which);
            self.emit(Action::BuiltIn { which, ty, to });
            self.blur_in_draw(to);
            start = Some(to);
        }
        if self.input.survey.in_registers(id) {
            let to = self.fresh(self.layouts.scalars(data)?)?;
            self.values.place(id, to);
            match start {
                Some(from) => self.transfer(from, to, data)?,
                None => self.undefine(id)?,
            }
        } else {
            let bytes = self.extent(variable)?;
            let object = self.objects.reserve(variable.class, bytes)?;
            self.bind(id, Object { writable: true, ..object })?;
            self.emit(Action::Forget { pointer: self.slot(id)?, bytes });
            if let Some(from) = start {
                self.store(id, from, data, MemoryOperands::PLAIN)?;
            }
        }
        self.vacate_scratch();
        Ok(())
    }

    /// Makes poison of all that an invocation's own variable holds.
    pub(super) fn undefine(&mut self, id: ValueId) -> Result<(), Stop> {
        let to = self.span(id)?;
        let action = match self.input.survey.in_registers(id) {
            true => Action::Fill { from: self.values.add_one(Scalar::POISON.caused_by(id))?, to },
            false => {
                let bytes = self.layouts.extent(self.pointee(id)?, Context::of(self.class(id)))?;
                Action::Forget { pointer: to.start, bytes }
            }
        };
        self.emit(action);
        Ok(())
    }

    /// Gives the entry point's parameters what the launch passes.
    pub(super) fn arguments(&mut self, entry: FunctionId) -> Result<(), Stop> {
        let (parameters, arguments) =
            (&self.module.functions[entry].parameters, &self.input.bindings.arguments);
        if parameters.len() != arguments.len() {
            let (due, given) = (parameters.len(), arguments.len());
            return Err(Stop::BadRun(format!(
                "the kernel takes {due} arguments, but is given {given}"
            )));
        }
        for (index, (&parameter, &argument)) in parameters.iter().zip(arguments).enumerate() {
            self.current = parameter;
            let scalars = self.argument(parameter, argument).map_err(|stop| match stop {
                Stop::BadRun(why) => Stop::BadRun(format!("argument {index}: {why}")),
                stop => stop,
            })?;
            let from = self.values.add(&scalars)?;
            self.copy(from, self.span(parameter)?);
        }
        Ok(())
    }

    /// A struct that is passed by value arrives as a pointer, and the callee has a copy of its own.
    pub(super) fn parameter(&mut self, id: ValueId) -> Result<(), Stop> {
        self.current = id;
        if let Some(data) = self.passed_by_value(id) {
            let bytes = self.layouts.size(data);
            let object = self.objects.reserve(StorageClass::Function, bytes)?;
            let address = self.objects.add(object)?;
            let (target, size, source) =
                (self.exact(address.bits())?, self.exact(bytes)?, self.slot(id)?);
            self.emit(Action::CopyBytes {
                target,
                source,
                size,
                manners: [MemoryOperands::PLAIN; 2],
            });
            self.copy(target.span(), source.span());
        }
        self.trace(id);
        Ok(())
    }

    fn argument(&mut self, parameter: ValueId, argument: Argument) -> Result<Vec<Scalar>, Stop> {
        use StorageClass::*;
        let (memory, ty) = (self.input.memory, self.module[parameter].ty);
        let object = match (argument, self.module.types.storage_class(ty)) {
            (Argument::Buffer(buffer), Some(class @ (CrossWorkgroup | UniformConstant))) => {
                whole_buffer(memory, buffer, class)?
            }
            (Argument::Local(bytes), Some(Workgroup)) => self.objects.reserve(Workgroup, bytes)?,
            (Argument::Value(buffer), Some(Function)) => Object {
                writable: false,
                ..self.value_argument(buffer, self.module.types.pointee(ty).unwrap_or(ty))?
            },
            (Argument::Value(buffer), None) => {
                self.value_argument(buffer, ty)?;
                let plan = self.layouts.plan(ty, Context::default())?;
                return Ok(plan
                    .leaves
                    .iter()
                    .map(|leaf| memory.load(buffer, leaf.offset as usize, leaf.ty))
                    .collect());
            }
            (_, class) => {
                let due = match class {
                    Some(CrossWorkgroup | UniformConstant) => "a buffer",
                    Some(Workgroup) => "local memory",
                    _ => "a value",
                };
                return Err(Stop::BadRun(format!("the kernel takes {due} there")));
            }
        };
        let is_restricted = self.module[parameter].decorations.has(spirv::Decoration::Restrict)
            || self.has_attribute(parameter, FunctionParameterAttribute::NoAlias);
        let address = self.add_object(parameter, Object { aliased: !is_restricted, ..object })?;
        Ok(vec![Scalar::exact(address.bits())])
    }

    fn value_argument(&self, buffer: usize, ty: TypeId) -> Result<Object, Stop> {
        let object = whole_buffer(self.input.memory, buffer, StorageClass::Function)?;
        match self.layouts.size(ty) {
            due if due == object.size as u64 => Ok(object),
            due => Err(Stop::BadRun(format!(
                "the kernel takes {due} bytes, but is given {}",
                object.size
            ))),
        }
    }

    fn passed_by_value(&self, parameter: ValueId) -> Option<TypeId> {
        let pointee = self.module.types.pointee(self.module[parameter].ty);
        pointee.filter(|_| self.has_attribute(parameter, FunctionParameterAttribute::ByVal))
    }

    fn has_attribute(&self, parameter: ValueId, attribute: FunctionParameterAttribute) -> bool {
        let decoration = Decoration::Number(spirv::Decoration::FuncParamAttr, attribute as u32);
        self.module[parameter].decorations.contains(&decoration)
    }

    fn variable(&mut self, id: ValueId) -> Result<Variable, Stop> {
        self.current = id;
        let ty = self.module[id].ty;
        match (&self.module[id].def, self.module.types.storage_class(ty)) {
            (&Def::Variable { data, initializer }, Some(class)) => Ok(Variable {
                id,
                class,
                data: data.or(self.module.types.pointee(ty)),
                initializer,
            }),
            _ => Err(Stop::Internal("a variable was expected".into())),
        }
    }

    fn extent(&mut self, variable: Variable) -> Result<u64, Stop> {
        let data = variable.data.ok_or_else(|| self.unsupported("with no type"))?;
        self.layouts.extent(data, Context::of(variable.class))
    }

    fn is_overlaid(&self, variable: Variable) -> bool {
        variable.data.is_some_and(|data| self.is_block(data))
            && self.module[variable.id].decorations.has(spirv::Decoration::Aliased)
    }

    pub(super) fn is_block(&self, ty: TypeId) -> bool {
        matches!(&self.module.types[ty], Type::Struct { decorations, .. }
            if decorations.has(spirv::Decoration::Block) || decorations.has(spirv::Decoration::BufferBlock))
    }

    fn add_object(&mut self, root: ValueId, object: Object) -> Result<Address, Stop> {
        if self.input.survey.may_write_through(root) {
            self.objects.note_written(&object);
        }
        self.objects.add(object)
    }

    pub(super) fn bind(&mut self, id: ValueId, object: Object) -> Result<(), Stop> {
        let address = self.add_object(id, object)?;
        let slot = self.exact(address.bits())?;
        self.values.place(id, slot.span());
        Ok(())
    }

    fn shared_variable(&mut self, variable: Variable, object: Object) -> Result<(), Stop> {
        self.bind(variable.id, object)?;
        let (Some(initializer), Some(data)) = (variable.initializer, variable.data) else {
            return Ok(());
        };
        if variable.class != StorageClass::Workgroup {
            let (plan, value) =
                (self.layouts.plan(data, Context::of(variable.class))?, self.span(initializer)?);
            self.objects.initial.push(Initial {
                variable: variable.id,
                base: object.base,
                plan,
                value,
            });
        } else if self.module[initializer].def != Def::Undef {
            self.objects.zeroed.push(object.base..object.base + object.size);
        }
        Ok(())
    }

    fn push_constants(&mut self, id: ValueId) -> Result<(), Stop> {
        let buffer = self.input.bindings.push_constants.ok_or_else(|| {
            Stop::BadRun("the module reads push constants, but none are given".into())
        })?;
        self.bind(id, whole_buffer(self.input.memory, buffer, StorageClass::PushConstant)?)
    }

    /// Images and samplers are objects too, and likewise in a row.
    fn handles(&mut self, variable: Variable) -> Result<(), Stop> {
        let (types, decorations) = (&self.module.types, &self.module[variable.id].decorations);
        let [set, binding] = [spirv::Decoration::DescriptorSet, spirv::Decoration::Binding]
            .map(|kind| decorations.number(kind).unwrap_or(0));
        let data = variable.data.ok_or_else(|| self.unsupported("with no type"))?;
        let handle = types.handle(data).ok_or_else(|| self.unsupported("of this type"))?;
        let declared = match types[data] {
            Type::Array { length, .. } => self.layouts.length(length)?.unwrap_or(1),
            _ => 1,
        };
        let given = self.image_arrays.get(&(set, binding)).cloned().unwrap_or_default();
        let fits = |(each, element): (&&ImageDescriptor, u32)| {
            each.element == element && each.bound.suits(handle)
        };
        if (given.len() as u64) < declared || !given.iter().zip(0..).all(fits) {
            let (wanted, count) = (handle.handle_name(), given.len());
            return Err(Stop::BadRun(match declared {
                1 => format!(
                    "the module uses {wanted} at set {set}, binding {binding}, but none is bound there"
                ),
                _ => format!(
                    "the module uses {wanted} at each of {declared} elements of set {set}, binding {binding}, and the {count} that are bound there are not that"
                ),
            }));
        }
        let aliased = decorations.has(spirv::Decoration::Aliased);
        let first = Address::start_of(self.objects.list.len());
        for descriptor in &given {
            self.objects.add_handle(self.input.memory, descriptor.bound, aliased)?;
        }
        let slot = self.exact(first.bits())?;
        self.values.place(variable.id, slot.span());
        self.descriptor_counts.insert(variable.id, given.len() as u64);
        Ok(())
    }

    /// The elements of an array of descriptors are objects in a row.
    fn descriptors(
        &mut self,
        variable: Variable,
        bindings: &HashMap<(u32, u32), Vec<&assay_ir::Descriptor>>,
    ) -> Result<(), Stop> {
        let decorations = &self.module[variable.id].decorations;
        let [set, binding] = [spirv::Decoration::DescriptorSet, spirv::Decoration::Binding]
            .map(|kind| decorations.number(kind).unwrap_or(0));
        let given = bindings.get(&(set, binding)).ok_or_else(|| {
            Stop::BadRun(format!(
                "the module uses set {set}, binding {binding}, but nothing is bound there"
            ))
        })?;
        let aliased = decorations.has(spirv::Decoration::Aliased);
        let count =
            given.iter().map(|descriptor| u64::from(descriptor.element) + 1).max().unwrap_or(1);
        let first = self.objects.list.len();
        self.bind(variable.id, Object::NOWHERE)?;
        for _ in 1..count {
            self.objects.add(Object::NOWHERE)?;
        }
        for descriptor in given {
            let object =
                Object { aliased, ..bound_range(self.input.memory, descriptor, variable.class)? };
            self.objects.list[first + descriptor.element as usize] = object;
            if self.input.survey.may_write_through(variable.id) {
                self.objects.note_written(&object);
            }
        }
        self.descriptor_counts.insert(variable.id, count);
        Ok(())
    }
}

pub(super) fn depends_on_lanes(which: BuiltIn) -> bool {
    use BuiltIn::*;
    matches!(
        which,
        SubgroupSize
            | SubgroupMaxSize
            | NumSubgroups
            | NumEnqueuedSubgroups
            | SubgroupId
            | SubgroupLocalInvocationId
            | SubgroupEqMask
            | SubgroupGeMask
            | SubgroupGtMask
            | SubgroupLeMask
            | SubgroupLtMask
    )
}
