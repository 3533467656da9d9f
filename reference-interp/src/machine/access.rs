//! Loads and stores: bounds, alignment, races, and the bytes themselves.

use super::{Invocation, Machine, execute::depending_on};
use crate::{
    DoubtKind, Scalar, Stop,
    memory::{Address, Contents, Writer},
    ordering::{Access, AccessKind, AtomicShape, Class},
    program::{Leaf, MemoryOperands, Object, ObjectStorage, Plan, Slot, Span},
};
use assay_ir::{PipelineStage, ScalarType};

const BYTE: ScalarType = ScalarType::unsigned(8);

/// Where an access that is within bounds starts.
#[derive(Clone, Copy)]
pub struct Place {
    pub home: ObjectStorage,
    pub offset: usize,
    pub object: u32,
    aliased: bool,
}

impl Machine<'_> {
    pub(super) fn initialize_globals(&mut self) {
        let space = self.program.objects.global_space();
        for initial in &self.program.objects.initial {
            let writer = Writer::new(initial.variable, 0);
            for (leaf, &value) in
                initial.plan.leaves.iter().zip(&self.program.constants()[initial.value.range()])
            {
                self.here.0 = initial.variable;
                let value = if leaf.is_pointer { self.address_of(value) } else { value };
                let contents = &mut self.spaces[space].contents;
                contents.write(initial.base + leaf.offset as usize, leaf.ty, value, writer);
            }
        }
    }

    pub(super) fn zero_workgroup_memory(&mut self) -> Result<(), Stop> {
        let objects = &self.program.objects;
        let size = objects.zeroed.iter().map(|range| range.end).max().unwrap_or(0);
        self.spend(size as u64 / 16)?;
        let contents = &mut self.spaces[objects.workgroup_space()].contents;
        let writer = Writer::new(self.here.0, 0);
        for offset in objects.zeroed.iter().flat_map(|range| range.clone().step_by(4)) {
            contents.write(offset, ScalarType::U32, Scalar::exact(0), writer);
        }
        Ok(())
    }

    pub(super) fn object(&self, address: Address) -> &Object {
        self.program.objects.list.get(address.object).unwrap_or(&Object::NOWHERE)
    }

    /// Notes that the program needs `size` bytes at this address.
    #[inline(always)]
    pub(super) fn extend(&mut self, address: Address, size: u64) {
        if let &Object { home: ObjectStorage::Shared(space), base, .. } = self.object(address)
            && let Ok(offset) = u64::try_from(address.offset)
        {
            let extent = &mut self.spaces[space].extent;
            *extent = (base as u64 + offset).saturating_add(size).max(*extent);
        }
    }

    /// `None` if the access is out of bounds, and the device makes that harmless.
    pub(super) fn locate(
        &mut self,
        pointer: Scalar,
        size: u64,
        alignment: u32,
        kind: AccessKind,
    ) -> Result<Option<Place>, Stop> {
        let address = Address::from_bits(self.decided(&pointer, DoubtKind::Index)?);
        let (object, offset) = (*self.object(address), address.offset);
        if object.home == ObjectStorage::Nowhere {
            return Err(self.undefined("the pointer is null, or points to nothing that is bound"));
        }
        self.extend(address, size);
        if !u64::try_from(offset)
            .is_ok_and(|offset| offset.saturating_add(size) <= object.size as u64)
        {
            return self.stray(address, size, kind).map(|()| None);
        }
        if kind == AccessKind::Read && self.is_frayed(address, size) {
            return Ok(None);
        }
        if alignment > 1 && offset % i64::from(alignment) != 0 {
            return Err(self.undefined(format!(
                "an access at byte {offset} is not aligned to {alignment} bytes"
            )));
        }
        if kind == AccessKind::Write && !object.writable {
            return Err(self.undefined("it writes to memory that is read-only"));
        }
        let Object { home, base, aliased, .. } = object;
        Ok(Some(Place {
            home,
            offset: base + offset as usize,
            object: address.object as u32,
            aliased,
        }))
    }

    /// The commonest load: one number, in bounds, from memory that invocations share. It does what
    /// [`Self::load`] would with less copying, or gives false and has done nothing that that does not.
    #[inline(never)]
    pub(super) fn load_easily(
        &mut self,
        invocation: &mut Invocation,
        pointer: Slot,
        plan: &Plan,
        memory_operands: MemoryOperands,
        to: Slot,
    ) -> Result<bool, Stop> {
        let pointer = &invocation.registers[pointer];
        let address = Address::from_bits(pointer.bits());
        let &Object { home, base, size, aliased, .. } = self.object(address);
        let ([Leaf { is_pointer: false, offset: 0, ty }], ObjectStorage::Shared(space), Ok(start)) =
            (&plan.leaves[..], home, usize::try_from(address.offset))
        else {
            return Ok(false);
        };
        let is_easy = pointer.is_exact()
            && start + plan.extent as usize <= size
            && (start as u32).is_multiple_of(memory_operands.alignment.max(1))
            && !(self.settings.as_device || self.is_guided() || self.tentative.is_some())
            && self.earlier_passes.frayed.is_empty()
            && self.spaces[space].histories.is_empty();
        if !is_easy {
            return Ok(false);
        }
        self.extend(address, plan.extent);
        let place = Place { home, offset: base + start, object: address.object as u32, aliased };
        let contents = &self.spaces[space].contents;
        match contents.stored(place.offset, ty.bytes()) {
            Some(value) if value.is_unbounded() || value.is_long_sum() => return Ok(false),
            Some(value) => invocation.registers[to] = *value,
            None => match contents.untouched(place.offset, ty.bytes()) {
                Some(bits) => invocation.registers[to] = Scalar::exact(bits),
                None => return Ok(false),
            },
        }
        if self.program.objects.written[space] {
            self.note(invocation, place, ty.bytes(), AccessKind::Read, memory_operands, None)?;
        }
        Ok(true)
    }

    pub(super) fn load(
        &mut self,
        invocation: &mut Invocation,
        pointer: Scalar,
        plan: &Plan,
        memory_operands: MemoryOperands,
        to: Span,
    ) -> Result<(), Stop> {
        if self.settings.as_device {
            self.load_as_device(invocation, pointer, plan, to);
            return Ok(());
        }
        let Some(place) =
            self.locate(pointer, plan.extent, memory_operands.alignment, AccessKind::Read)?
        else {
            return self.stray_load(invocation, pointer, plan, memory_operands, to);
        };
        for (index, leaf) in (0..).zip(&plan.leaves) {
            let value =
                self.read(invocation, place.at(leaf.offset), leaf.ty.bytes(), memory_operands)?;
            invocation.registers[to.at(index)] = match leaf {
                Leaf { is_pointer: true, .. } => self.pointer_from(value),
                _ => value.caused_by(self.here.0),
            };
        }
        Ok(())
    }

    /// Compilers widen loads and hoist them, so a scalar may be partly or wholly out of bounds.
    fn load_as_device(
        &mut self,
        invocation: &mut Invocation,
        pointer: Scalar,
        plan: &Plan,
        to: Span,
    ) {
        let (address, instruction) = (Address::from_bits(pointer.bits()), self.here.0);
        let Object { home, base, size, .. } = *self.object(address);
        for (index, leaf) in (0..).zip(&plan.leaves) {
            let start = usize::try_from(address.offset + leaf.offset as i64).unwrap_or(size);
            let (contents, bytes) = (self.contents(invocation, home), leaf.ty.bytes());
            let value = if start + bytes <= size {
                let value = contents.read(base + start, bytes);
                // Memory that nothing has written may hold anything, and so may hold zeros.
                let is_settled = |byte| {
                    let byte = contents.read(base + start + byte, 1);
                    byte.is_exact() || byte == Scalar::POISON
                };
                if value.is_exact() || (0..bytes).all(is_settled) {
                    Scalar::exact(value.bits())
                } else {
                    value
                }
            } else {
                let inside = (start..size).rev().map(|byte| contents.read(base + byte, 1).bits());
                Scalar::any(inside.fold(0, |bits, byte| bits << 8 | byte))
            };
            invocation.registers[to.at(index)] =
                depending_on(value, pointer).caused_by(instruction);
        }
    }

    pub(super) fn store(
        &mut self,
        invocation: &mut Invocation,
        pointer: Scalar,
        plan: &Plan,
        memory_operands: MemoryOperands,
        from: Span,
    ) -> Result<(), Stop> {
        let Some(place) =
            self.locate(pointer, plan.extent, memory_operands.alignment, AccessKind::Write)?
        else {
            return Ok(());
        };
        for (index, leaf) in (0..).zip(&plan.leaves) {
            let mut value = invocation.registers[from.at(index)];
            if leaf.is_pointer {
                value = self.address_of(value);
            }
            self.write(invocation, place.at(leaf.offset), leaf.ty, value, memory_operands)?;
        }
        for offset in plan.padding.iter().flat_map(|gap| gap.clone()) {
            let place = place.at(offset);
            let kept = self.contents(invocation, place.home).read(place.offset, 1).bits();
            self.write(
                invocation,
                place,
                BYTE,
                Scalar::poison(kept).caused_by(self.here.0),
                memory_operands,
            )?;
        }
        Ok(())
    }

    /// `pointers` and `manners` are the target's, then the source's.
    pub(super) fn copy_bytes(
        &mut self,
        invocation: &mut Invocation,
        pointers: [Scalar; 2],
        size: Scalar,
        manners: [MemoryOperands; 2],
    ) -> Result<(), Stop> {
        let size = self.decided(&size, DoubtKind::Index)?;
        let target = self.locate(pointers[0], size, manners[0].alignment, AccessKind::Write)?;
        let source = self.locate(pointers[1], size, manners[1].alignment, AccessKind::Read)?;
        let (Some(target), Some(source)) = (target, source) else {
            self.doubt(DoubtKind::RobustStore, None);
            return Ok(());
        };
        if target.home == source.home
            && (1..size).contains(&(target.offset.abs_diff(source.offset) as u64))
        {
            return Err(self.undefined("the source and the target overlap"));
        }
        let mut done = 0;
        while done < size {
            self.spend(1)?;
            let from = source.at(done);
            let ty =
                self.contents(invocation, from.home).grain(from.offset, (size - done) as usize);
            let value = self.read(invocation, from, ty.bytes(), manners[1])?;
            self.write(invocation, target.at(done), ty, value, manners[0])?;
            done += ty.bytes() as u64;
        }
        Ok(())
    }

    pub(super) fn forget(&mut self, invocation: &mut Invocation, pointer: Scalar, bytes: u64) {
        let address = Address::from_bits(pointer.bits());
        let object = self.object(address);
        if let (ObjectStorage::Private, Ok(start)) = (object.home, usize::try_from(address.offset))
        {
            let end = start.saturating_add(bytes as usize).min(object.size);
            invocation.variables.forget(object.base + start, object.base + end);
        }
    }

    pub(super) fn contents<'s>(
        &'s mut self,
        invocation: &'s mut Invocation,
        home: ObjectStorage,
    ) -> &'s mut Contents {
        match home {
            ObjectStorage::Shared(space) => &mut self.spaces[space].contents,
            ObjectStorage::Private | ObjectStorage::Nowhere => &mut invocation.variables,
        }
    }

    /// For the running instruction.
    #[inline]
    pub(super) fn writer(&self, invocation: u32) -> Writer {
        let stage =
            self.program.code.ports.as_ref().map_or(PipelineStage::Compute, |ports| ports.stage);
        Writer { instruction: self.here.0, invocation, stage }
    }

    pub(super) fn class_of(&self, space: usize) -> Class {
        if space == self.program.objects.workgroup_space() {
            Class::Workgroup
        } else if self.program.objects.holds_texels.get(space) == Some(&true) {
            Class::Image
        } else {
            Class::Buffer
        }
    }

    #[inline]
    pub(super) fn read(
        &mut self,
        invocation: &mut Invocation,
        place: Place,
        size: usize,
        memory_operands: MemoryOperands,
    ) -> Result<Scalar, Stop> {
        if let ObjectStorage::Shared(space) = place.home
            && self.program.objects.written[space]
        {
            match self.is_probing() {
                true => self.probed_read(space, place.offset, size)?,
                false => {
                    self.note(invocation, place, size, AccessKind::Read, memory_operands, None)?
                }
            }
            if !self.spaces[space].histories.is_empty() {
                self.publish_outcomes(space, place.offset, size)?;
            }
            if let Some(own) =
                self.tentative.as_ref().and_then(|it| it.read(space, place.offset, size))
            {
                return Ok(own);
            }
            return Ok(self.spaces[space].contents.read_as(invocation.id, place.offset, size));
        }
        Ok(self.contents(invocation, place.home).read(place.offset, size))
    }

    #[inline]
    pub(super) fn write(
        &mut self,
        invocation: &mut Invocation,
        place: Place,
        ty: ScalarType,
        mut value: Scalar,
        memory_operands: MemoryOperands,
    ) -> Result<(), Stop> {
        let writer = self.writer(invocation.id);
        if let ObjectStorage::Shared(space) = place.home {
            if self.is_guided()
                && !self.guided_write(invocation, (space, place.offset), ty, value)?
            {
                return Ok(());
            }
            if let Some(ports) = self.program.code.ports.as_deref() {
                let left = self.store_in_draw(
                    (ports, invocation),
                    (space, place),
                    (ty, value),
                    memory_operands,
                )?;
                let Some(left) = left else { return Ok(()) };
                value = left;
            } else {
                self.note(invocation, place, ty.bytes(), AccessKind::Write, memory_operands, None)?;
            }
            if !self.spaces[space].histories.is_empty() {
                self.close_histories(space, place.offset, ty.bytes(), None)?;
            }
            if let Some(tentative) = &mut self.tentative {
                let contents = &mut self.spaces[space].contents;
                tentative.write((space, contents), place.offset, ty, value, writer);
                return Ok(());
            }
        } else if self.held_bytes + invocation.variables.footprint() > self.settings.shadow_bytes {
            return Err(Stop::limit("bytes of notes about variables", self.settings.shadow_bytes));
        }
        self.contents(invocation, place.home).write(place.offset, ty, value, writer);
        Ok(())
    }

    /// Tells the race detector of an access.
    #[inline(always)]
    pub(super) fn note(
        &mut self,
        invocation: &Invocation,
        place: Place,
        size: usize,
        kind: AccessKind,
        memory_operands: MemoryOperands,
        shape: Option<AtomicShape>,
    ) -> Result<(), Stop> {
        let ObjectStorage::Shared(space) = place.home else { return Ok(()) };
        if self.settings.as_device {
            return Ok(());
        }
        let code = &self.program.code;
        let is_flushed =
            if kind == AccessKind::Write { code.makes_available } else { code.makes_visible };
        let access = Access {
            instruction: self.here.0,
            invocation: invocation.id,
            epoch: invocation.epoch,
            object: place.object,
            kind,
            bytes: 0,
            aliased: place.aliased,
            private: memory_operands.private,
            cached: !memory_operands.coherent && !is_flushed,
        };
        let known = &invocation.views[self.class_of(space) as usize].known;
        let shadow = &mut self.spaces[space].shadow;
        if kind == AccessKind::Read
            && shape.is_none()
            && shadow.note_easy_read(place.offset, size, access, known)
        {
            return Ok(());
        }
        let conflict = shadow.note(place.offset, size, access, shape, known);
        let work = std::mem::take(&mut shadow.work);
        self.spend(work / 16)?;
        conflict.map_or(Ok(()), |conflict| self.race(conflict))
    }
}

impl Place {
    pub(super) fn at(self, offset: u64) -> Self {
        Self { offset: self.offset + offset as usize, ..self }
    }
}
