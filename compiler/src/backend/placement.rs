//! Gives every variable and every argument of a kernel its address.

use super::{
    Backend, Lowered, Unit,
    scratch::{ALIGNMENT, Frame, grow},
};
use crate::{
    Error, Fault,
    machine::{Action, Binding, OFFSET_BITS, Operand, Segment, TextureDescriptor},
    shapes::{Stored, scalar_of},
};
use assay_ir::{
    Argument, Decorations, Def, Function, Module, Region, Type, TypeId, ValueId,
    spirv::{Decoration, FunctionParameterAttribute, StorageClass},
};
use std::collections::BTreeMap;

const MOST_GLOBAL_BYTES: u64 = 64 << 20;

/// What a variable holds.
fn data(module: &Module, variable: ValueId) -> Option<TypeId> {
    match module[variable].def {
        Def::Variable { data: Some(data), .. } => Some(data),
        _ => module.types.pointee(module[variable].ty),
    }
}

fn initializer(module: &Module, variable: ValueId) -> Option<ValueId> {
    match module[variable].def {
        Def::Variable { initializer, .. } => initializer,
        _ => None,
    }
}

/// Whether a parameter points to a copy that the callee owns.
pub fn is_by_value(module: &Module, parameter: ValueId) -> bool {
    let by_value = FunctionParameterAttribute::ByVal as u32;
    module[parameter]
        .decorations
        .contains(&assay_ir::Decoration::Number(Decoration::FuncParamAttr, by_value))
}

pub fn is_block(module: &Module, ty: TypeId) -> bool {
    matches!(&module.types[ty], Type::Struct { decorations, .. }
        if decorations.has(Decoration::Block) || decorations.has(Decoration::BufferBlock))
}

impl Backend<'_> {
    /// Gives the arguments of the entry point.
    pub(super) fn place_variables(&mut self) -> Result<Vec<Lowered>, Error> {
        use StorageClass::*;
        let module = self.unit.module;
        let mut variables = module.reachable_values();
        variables
            .retain(|&v| matches!(module[v].def, Def::Variable { .. }) || is_by_value(module, v));
        let class = |variable: ValueId| module.types.storage_class(module[variable].ty);
        let of = |classes: &[StorageClass]| -> Vec<_> {
            let is_wanted = |&variable: &_| class(variable).is_some_and(|c| classes.contains(&c));
            variables.iter().copied().filter(is_wanted).collect()
        };
        self.place_in_records(&of(&[TaskPayloadWorkgroupEXT]));
        let (shared, own): (&[_], &[_]) = match self.has_shared_outputs() {
            true => (&[Workgroup, Output], &[Input, Private]),
            false => (&[Workgroup], &[Input, Output, Private]),
        };
        let [mut shared, mut own] = [shared, own].map(of);
        for variables in [&mut shared, &mut own] {
            variables.retain(|variable| self.values[variable.index()].is_none());
        }
        self.place_shared(&shared);
        self.place_scratch(&own, &of(&[Function]));
        for variable in of(&[StorageBuffer, Uniform, PushConstant]) {
            let address = self.bind_resource(variable)?;
            self.define(variable, address);
        }
        let is_handle =
            |&it: &ValueId| data(module, it).and_then(|ty| module.types.handle(ty)).is_some();
        let (handles, globals): (Vec<_>, Vec<_>) =
            of(&[UniformConstant, CrossWorkgroup]).into_iter().partition(is_handle);
        for variable in handles {
            let handle = self.bind_textures(variable)?;
            self.define(variable, handle);
        }
        self.place_globals(&globals)?;
        if let Some(&other) =
            variables.iter().find(|variable| self.values[variable.index()].is_none())
        {
            return Err(Error::Unsupported(format!(
                "the storage class {:?}",
                class(other).unwrap_or(Generic)
            )));
        }
        for variable in of(&[Input, Output, Private]) {
            self.initialise(variable)?;
        }
        self.import(|_| true)?;
        if of(&[Output]).into_iter().any(|output| initializer(module, output).is_some()) {
            self.meet();
        }
        let parameters = &module.functions[module.entry_points[0].function].parameters;
        if parameters.len() != self.unit.run.bindings.arguments.len() {
            return Err(Error::Unsupported("a launch with the wrong number of arguments".into()));
        }
        parameters
            .iter()
            .zip(&self.unit.run.bindings.arguments)
            .map(|(&p, &a)| self.argument(p, a))
            .collect()
    }

    pub(super) fn define(&mut self, variable: ValueId, address: impl Into<Operand>) {
        self.values[variable.index()] = Some(address.into().into());
    }

    fn size_of(&self, variable: ValueId) -> u64 {
        data(self.unit.module, variable).map_or(0, |ty| self.unit.shapes.size(ty))
    }

    /// `Aliased` blocks overlay one region at the start, and every other variable has its own.
    fn place_shared(&mut self, variables: &[ValueId]) {
        let Unit { module, faults, .. } = self.unit;
        let is_explicit = |variable| data(module, variable).is_some_and(|ty| is_block(module, ty));
        let (overlaid, separate): (Vec<_>, Vec<_>) = variables.iter().partition(|&&variable| {
            is_explicit(variable)
                && module[variable].decorations.has(Decoration::Aliased)
                && !faults.has(Fault::SharedAliasedBlocksSplit)
        });
        let region = overlaid.iter().map(|&variable| self.size_of(variable)).max().unwrap_or(0);
        let mut end = region;
        let mut plain_blocks_end = 0;
        overlaid.into_iter().for_each(|variable| self.define(variable, Segment::Shared.address(0)));
        for variable in separate {
            let from_zero = is_explicit(variable) && faults.has(Fault::SharedPlainBlockOverlaps);
            let offset = grow(
                if from_zero { &mut plain_blocks_end } else { &mut end },
                self.size_of(variable),
            );
            self.define(variable, Segment::Shared.address(offset));
        }
        self.footprint.shared = end.max(plain_blocks_end);
    }

    fn place_scratch(&mut self, lasting: &[ValueId], temporaries: &[ValueId]) {
        let mut frame = Frame::default();
        lasting.iter().for_each(|&variable| frame.add(self.size_of(variable), false));
        temporaries.iter().for_each(|&variable| frame.add(self.size_of(variable), true));
        let frame = Frame::reload(&frame.save(self.unit.faults));
        let size = frame.size.checked_next_multiple_of(ALIGNMENT).unwrap_or(u64::MAX);
        self.footprint.scratch = size.saturating_mul(self.unit.geometry.invocations().into());
        let wide = self.unit.emitter.wide();
        let base = wide.mul_add(self.ids.slot, size, Segment::Scratch.address(0).into());
        for (&variable, slot) in lasting.iter().chain(temporaries).zip(frame.slots) {
            self.define(variable, wide.add(base, slot.offset));
        }
    }

    fn place_globals(&mut self, variables: &[ValueId]) -> Result<(), Error> {
        let Unit { module, shapes, .. } = self.unit;
        let mut end = 0;
        let offsets: Vec<_> = variables.iter().map(|&v| grow(&mut end, self.size_of(v))).collect();
        if end > MOST_GLOBAL_BYTES {
            return Err(Error::too_large("the program-scope variables"));
        }
        self.globals = vec![0; end as usize];
        for (&variable, &offset) in variables.iter().zip(&offsets) {
            self.define(variable, Segment::Globals.address(offset));
        }
        for (&variable, offset) in variables.iter().zip(offsets) {
            let Some(value) = initializer(module, variable).filter(|&v| module[v].def != Def::Null)
            else {
                continue;
            };
            let fields = shapes.fields(module, Stored { ty: module[value].ty, matrix: None })?;
            for (field, part) in fields.into_iter().zip(self.lowered(value)?.parts) {
                let bytes =
                    part.constant().unwrap_or(0).to_le_bytes().into_iter().take(field.bytes.into());
                let place =
                    self.globals.iter_mut().skip(offset.saturating_add(field.offset) as usize);
                place.zip(bytes).for_each(|(old, new)| *old = new);
            }
        }
        Ok(())
    }

    fn bind(&mut self, binding: Binding) -> u64 {
        self.bindings.push(binding);
        (Binding::FIRST_REGION + self.bindings.len() as u64 - 1) << OFFSET_BITS
    }

    /// Gives the run's device addresses, with their places. A buffer has one, however often it is named.
    pub(super) fn place_addressed_buffers(&mut self) -> Vec<(Region, u64)> {
        let mut starts = BTreeMap::new();
        let addresses = self.unit.run.bindings.addresses.iter().map(|address| {
            let start = starts.entry(address.buffer);
            let start = *start.or_insert_with(|| self.bind(Binding::whole(address.buffer)));
            (address.place(), start.wrapping_add(address.offset))
        });
        addresses.collect()
    }

    /// The elements of a descriptor array become consecutive regions.
    fn bind_resource(&mut self, variable: ValueId) -> Result<u64, Error> {
        let Unit { module, run, .. } = self.unit;
        let unbound = || Error::Unsupported("a launch that leaves a resource unbound".into());
        let variable = &module[variable];
        if module.types.storage_class(variable.ty) == Some(StorageClass::PushConstant) {
            return Ok(self.bind(Binding::whole(run.bindings.push_constants.ok_or_else(unbound)?)));
        }
        let [set, binding] = [Decoration::DescriptorSet, Decoration::Binding]
            .map(|kind| variable.decorations.number(kind).unwrap_or(0));
        let mut array: Vec<_> = run
            .bindings
            .descriptors
            .iter()
            .filter(|d| (d.set, d.binding) == (set, binding))
            .collect();
        array.sort_by_key(|descriptor| descriptor.element);
        let addresses = array.into_iter().map(|descriptor| {
            self.bind(Binding {
                buffer: descriptor.buffer,
                offset: descriptor
                    .offset
                    .saturating_add(descriptor.dynamic_offset.unwrap_or(0).into()),
                length: descriptor.range.unwrap_or(u64::MAX),
            })
        });
        addresses.min().ok_or_else(unbound)
    }

    /// Gives the handle of the variable's first image or sampler.
    fn bind_textures(&mut self, variable: ValueId) -> Result<u64, Error> {
        let Unit { module, run, .. } = self.unit;
        let [set, binding] = [Decoration::DescriptorSet, Decoration::Binding]
            .map(|kind| module[variable].decorations.number(kind).unwrap_or(0));
        let first = self.textures.len() as u64;
        for descriptor in run.bindings.image_arrays().remove(&(set, binding)).unwrap_or_default() {
            let bound = descriptor.bound;
            if let Some(lack) = crate::device::texture_lack(&bound) {
                return Err(Error::Unsupported(lack.into()));
            }
            let start = bound.image().map_or(0, |image| self.bind(Binding::whole(image.buffer)));
            self.textures.push(TextureDescriptor { bound, start });
        }
        Ok(first * TextureDescriptor::HANDLE_STEP)
    }

    fn argument(&mut self, parameter: ValueId, argument: Argument) -> Result<Lowered, Error> {
        let module = self.unit.module;
        let address = match argument {
            Argument::Buffer(buffer) | Argument::Value(buffer) => self.bind(Binding::whole(buffer)),
            Argument::Local(bytes) => {
                Segment::Shared.address(grow(&mut self.footprint.shared, bytes.max(ALIGNMENT)))
            }
            other => return Err(Error::Unsupported(format!("the argument {other:?}"))),
        };
        let ty = module[parameter].ty;
        match module.types[ty] {
            Type::Pointer { .. } => Ok(Operand::Constant(address).into()),
            _ => Ok(self.load(address.into(), Stored { ty, matrix: None })?.into()),
        }
    }

    /// Binds the parameters of a function, and initialises its variables.
    pub(super) fn enter(
        &mut self,
        function: &Function,
        arguments: Vec<Lowered>,
    ) -> Result<(), Error> {
        for (&parameter, argument) in function.parameters.iter().zip(arguments) {
            if is_by_value(self.unit.module, parameter) {
                let operands = [
                    self.lowered(parameter)?.parts[0],
                    argument.parts[0],
                    self.size_of(parameter).into(),
                ];
                self.unit.emitter.effect(Action::CopyBytes, &operands);
            } else {
                self.values[parameter.index()] = Some(argument);
            }
        }
        function.variables.iter().try_for_each(|&variable| self.initialise(variable))
    }

    fn initialise(&self, variable: ValueId) -> Result<(), Error> {
        let module = self.unit.module;
        let Some(ty) = data(module, variable) else { return Ok(()) };
        // A draw imports its built-ins.
        let built_in = module[variable].decorations.built_in().filter(|_| self.records.is_none());
        let parts = match (built_in, initializer(module, variable)) {
            (Some(built_in), _) => self.built_in(built_in, scalar_of(module, ty))?,
            (None, Some(value)) => self.lowered(value)?.parts,
            (None, None) => return Ok(()),
        };
        self.store(self.lowered(variable)?.parts[0], Stored { ty, matrix: None }, &parts)
    }
}
