//! Loads, stores and pointer arithmetic.

use super::Builder;
use crate::{
    Stop,
    program::{
        Action, Chain, ChainIndex, Confinement, MemoryOperands, Plan, PointerOp, Slot, Span,
        Stride,
        layout::{Context, Part, Shape},
        survey::fixed_position,
    },
};
use assay_ir::{
    Decorations, FloatFormat, Inst, Op, ScalarType, TypeId, ValueId,
    spirv::{BuiltIn, MemoryAccess, MemoryModel, StorageClass},
};
use std::sync::Arc;

const HALF: ScalarType = ScalarType::Float(FloatFormat::F16);

impl Builder<'_, '_> {
    pub(super) fn memory(&mut self, inst: &Inst) -> Result<(), Stop> {
        use Op::*;
        let (id, args) = (self.current, &inst.args[..]);
        let ty = self.module[id].ty;
        match inst.op {
            Load if self.module.types.handle(ty).is_some() => self.load_handle(args[0]),
            Load if self.module[args[0]].decorations.built_in()
                == Some(BuiltIn::HelperInvocation) =>
            {
                self.ask_if_helper()
            }
            Load if self.input.survey.may_read_in_place(id, args[0]) && !self.input.is_traced => {
                self.values.place(id, self.span(args[0])?);
                Ok(())
            }
            Load => {
                let to = self.result()?;
                self.load(args[0], to, ty, self.memory_operands(&inst.literals).0)
            }
            Store => self.store(
                args[0],
                self.span(args[1])?,
                self.module[args[1]].ty,
                self.memory_operands(&inst.literals).0,
            ),
            CopyMemory | CopyMemorySized => self.copy_memory(inst),
            ClPrintf => self.print(args),
            LifetimeStart | LifetimeStop => {
                let bytes = match inst.literals.first() {
                    Some(&size) if size != 0 => size.into(),
                    _ => self.layouts.size(self.pointee(args[0])?),
                };
                self.emit(Action::Forget { pointer: self.slot(args[0])?, bytes });
                Ok(())
            }
            ArrayLength | UntypedArrayLengthKHR => self.array_length(inst),
            PtrEqual | PtrNotEqual => {
                self.pointer_operation(PointerOp::Compare { equal: inst.op == PtrEqual }, args)
            }
            PtrDiff => {
                let stride = self.pointer_stride(args[0], self.pointee(args[0]).ok());
                self.pointer_operation(
                    PointerOp::Difference { stride, ty: self.component(id)? },
                    args,
                )
            }
            GenericCastToPtr | GenericCastToPtrExplicit => {
                let checked = inst.op == GenericCastToPtrExplicit;
                self.pointer_operation(PointerOp::Narrow { class: self.class(id), checked }, args)
            }
            Bitcast | PtrCastToGeneric | ConvertPtrToU | ConvertUToPtr => self.cast(args[0]),
            ClVloadn => {
                let to = self.result()?;
                self.vector_load(args[0], args[1], self.component(id)?, to, to.len)
            }
            ClVstoren => {
                let from = self.span(args[0])?;
                self.vector_store(args[1], args[2], self.component(args[0])?, from, from.len)
            }
            AccessChain | InBoundsAccessChain if self.input.survey.in_registers(id) => {
                let position = fixed_position(self.module, self.layouts, inst);
                let position = position
                    .ok_or_else(|| Stop::Internal("a register has no fixed place".into()))?;
                let len = self.layouts.scalars(self.pointee(id)?)?;
                self.values.place(id, self.span(args[0])?.part(position as u32, len));
                Ok(())
            }
            AccessChain
            | InBoundsAccessChain
            | PtrAccessChain
            | InBoundsPtrAccessChain
            | UntypedAccessChainKHR
            | UntypedInBoundsAccessChainKHR
            | UntypedPtrAccessChainKHR => self.chain(inst),
            _ => Err(self.unsupported("at all")),
        }
    }

    pub(super) fn pointer_operation(
        &mut self,
        op: PointerOp,
        args: &[ValueId],
    ) -> Result<(), Stop> {
        let (args, to) = (self.spans(args)?, self.result()?);
        self.emit(Action::Pointer { op, args, to });
        Ok(())
    }

    pub(super) fn pointee(&self, pointer: ValueId) -> Result<TypeId, Stop> {
        self.module
            .types
            .pointee(self.module[pointer].ty)
            .ok_or_else(|| self.unsupported("on an untyped pointer"))
    }

    pub(super) fn class(&self, pointer: ValueId) -> StorageClass {
        self.module.types.storage_class(self.module[pointer].ty).unwrap_or(StorageClass::Generic)
    }

    /// Reads one set of memory operands, and returns the literals that follow it.
    pub(super) fn memory_operands<'l>(&self, literals: &'l [u32]) -> (MemoryOperands, &'l [u32]) {
        let (mask, mut rest) =
            literals.split_first().map_or((0, literals), |(&mask, rest)| (mask, rest));
        let mask = MemoryAccess::from_bits_truncate(mask);
        let alignment =
            mask.contains(MemoryAccess::ALIGNED).then(|| rest.split_off_first()).flatten();
        let is_strict = self.module.memory_model == MemoryModel::Vulkan;
        let memory_operands = MemoryOperands {
            alignment: alignment.copied().unwrap_or(0),
            private: is_strict && !mask.contains(MemoryAccess::NON_PRIVATE_POINTER),
            coherent: !is_strict
                || mask.intersects(
                    MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE,
                ),
        };
        (memory_operands, rest)
    }

    pub(super) fn store(
        &mut self,
        pointer: ValueId,
        mut from: Span,
        ty: TypeId,
        memory_operands: MemoryOperands,
    ) -> Result<(), Stop> {
        if self.input.survey.in_registers(pointer) {
            return self.transfer(from, self.span(pointer)?, ty);
        }
        if !self.move_rules(ty)?.is_empty() {
            let moved = self.scratch(from.len)?;
            self.transfer(from, moved, ty)?;
            from = moved;
        }
        let (plan, memory_operands) = self.plan_access(pointer, ty, memory_operands)?;
        self.emit(Action::Store { pointer: self.slot(pointer)?, plan, memory_operands, from });
        Ok(())
    }

    pub(super) fn load(
        &mut self,
        pointer: ValueId,
        to: Span,
        ty: TypeId,
        memory_operands: MemoryOperands,
    ) -> Result<(), Stop> {
        if self.input.survey.in_registers(pointer) {
            return self.transfer(self.span(pointer)?, to, ty);
        }
        let (plan, memory_operands) = self.plan_access(pointer, ty, memory_operands)?;
        self.emit(Action::Load { pointer: self.slot(pointer)?, plan, memory_operands, to });
        self.moved(to, ty)
    }

    /// An access that states no alignment needs that of its type: on Vulkan, of its scalars.
    fn plan_access(
        &mut self,
        pointer: ValueId,
        ty: TypeId,
        mut memory_operands: MemoryOperands,
    ) -> Result<(Arc<Plan>, MemoryOperands), Stop> {
        let context = self.context(pointer);
        let plan = self.layouts.plan(ty, context)?;
        if memory_operands.alignment == 0 && !context.packed {
            memory_operands.alignment = match self.is_kernel() {
                true => self.layouts.alignment(ty) as u32,
                false => plan.leaves.first().map_or(1, |leaf| leaf.ty.bytes() as u32),
            };
        }
        Ok((plan, memory_operands))
    }

    fn context(&self, pointer: ValueId) -> Context {
        self.contexts[pointer.index()].unwrap_or_else(|| Context::of(self.class(pointer)))
    }

    fn copy_memory(&mut self, inst: &Inst) -> Result<(), Stop> {
        let (target, source) = (inst.args[0], inst.args[1]);
        let (writing, rest) = self.memory_operands(&inst.literals);
        let reading = if rest.is_empty() { writing } else { self.memory_operands(rest).0 };
        if inst.op == Op::CopyMemorySized {
            let [target, source, size] =
                [self.slot(target)?, self.slot(source)?, self.slot(inst.args[2])?];
            self.emit(Action::CopyBytes { target, source, size, manners: [writing, reading] });
            return Ok(());
        }
        let ty = self.pointee(target).or_else(|_| self.pointee(source))?;
        let held = self.scratch(self.layouts.scalars(ty)?)?;
        self.load(source, held, ty, reading)?;
        self.store(target, held, ty, writing)
    }

    fn cast(&mut self, from: ValueId) -> Result<(), Stop> {
        let id = self.current;
        match (self.is_pointer(from), self.is_pointer(id)) {
            (true, true) => {
                self.contexts[id.index()] =
                    self.contexts[from.index()].filter(|context| context.packed);
                let (from, to) = (self.span(from)?, self.result()?);
                self.copy(from, to);
                Ok(())
            }
            (true, false) => {
                self.pointer_operation(PointerOp::ToInteger(self.component(id)?), &[from])
            }
            (false, _) => {
                self.pointer_operation(PointerOp::FromInteger(self.component(from)?), &[from])
            }
        }
    }

    fn array_length(&mut self, inst: &Inst) -> Result<(), Stop> {
        let block = inst.type_operand.map_or_else(|| self.pointee(inst.args[0]), Ok)?;
        let member = self
            .layouts
            .member(Part::new(block, self.context(inst.args[0])), inst.literals[0].into());
        let found =
            member.and_then(|(array, offset)| Some((offset, self.layouts.elements(array)?.stride)));
        let (offset, stride) = found.ok_or_else(|| self.unsupported("on this type"))?;
        self.pointer_operation(PointerOp::ArrayLength { offset, stride }, &inst.args[..1])
    }

    /// The bytes between the elements that a pointer steps over.
    fn pointer_stride(&self, pointer: ValueId, element: Option<TypeId>) -> u64 {
        match self.module.types.pointer_stride(self.module[pointer].ty) {
            Some(stride) => stride.into(),
            None => element.map_or(1, |element| self.layouts.size(element)),
        }
    }

    fn chain(&mut self, inst: &Inst) -> Result<(), Stop> {
        use Op::*;
        let (base, mut indices) = (inst.args[0], &inst.args[1..]);
        let start = inst.type_operand.map_or_else(|| self.pointee(base), Ok)?;
        let is_logical =
            !self.is_kernel() && self.class(base) != StorageClass::PhysicalStorageBuffer;
        let is_in_bounds = matches!(inst.op, InBoundsAccessChain | InBoundsPtrAccessChain);
        let mut chain = Chain {
            base: self.slot(base)?,
            offset: 0,
            indices: Vec::new(),
            confinement: if is_in_bounds && !is_logical {
                Confinement::InBounds
            } else {
                Confinement::Free
            },
            to: self.result()?.start,
        };
        if matches!(inst.op, PtrAccessChain | InBoundsPtrAccessChain | UntypedPtrAccessChainKHR)
            && let Some(&element) = indices.split_off_first()
        {
            let steps_over_descriptors = is_logical
                && self.is_block(start)
                && self.class(base) == StorageClass::StorageBuffer;
            let stride = match steps_over_descriptors {
                true => Stride::Descriptor,
                false => Stride::Bytes(self.pointer_stride(base, Some(start))),
            };
            self.add_index(&mut chain, element, stride, None)?;
        }
        let mut part = Part::new(start, self.context(base));
        for &index in indices {
            let member =
                self.layouts.integer(index).and_then(|index| self.layouts.member(part, index));
            if let Some((member, offset)) = member {
                chain.offset = chain.offset.saturating_add_unsigned(offset);
                part = member;
                continue;
            }
            let elements =
                self.layouts.elements(part).ok_or_else(|| self.unsupported("into this type"))?;
            let (mut stride, mut bound) = (Stride::Bytes(elements.stride), elements.count);
            if matches!(part.shape, Shape::Declared(ty) if self.is_cooperative(ty)) {
                self.emit(Action::TouchMatrixElement);
            }
            if matches!(elements.part.shape, Shape::Declared(ty) if self.module.types[ty].is_handle())
            {
                let bound_count = self.descriptor_counts.get(&base).copied();
                let count =
                    bound.or(bound_count).ok_or_else(|| self.unsupported("into this array"))?;
                (stride, bound) = (Stride::Descriptor, Some(count));
            } else if let (Shape::Declared(element), Some(&count)) =
                (elements.part.shape, self.descriptor_counts.get(&base))
                && self.is_block(element)
            {
                (stride, bound) = (Stride::Descriptor, Some(bound.unwrap_or(count).min(count)));
            } else if is_logical && bound.is_none() {
                chain.confinement = Confinement::Inside;
                bound = Some(u64::MAX);
            }
            self.add_index(&mut chain, index, stride, bound.filter(|_| is_logical))?;
            part = elements.part;
        }
        self.contexts[self.current.index()] = Some(part.context);
        self.emit(Action::Chain(Box::new(chain)));
        self.check_chosen_handle()
    }

    fn add_index(
        &self,
        chain: &mut Chain,
        index: ValueId,
        stride: Stride,
        bound: Option<u64>,
    ) -> Result<(), Stop> {
        let index_of = ChainIndex {
            slot: self.slot(index)?,
            bits: self.component(index)?.bits(),
            stride,
            bound,
        };
        let folded = match (self.layouts.integer(index), stride) {
            (Some(bits), Stride::Bytes(bytes)) => index_of.checked(bits).and_then(|count| {
                chain.offset.checked_add(count.checked_mul(i64::try_from(bytes).ok()?)?)
            }),
            _ => None,
        };
        match folded {
            Some(offset) => chain.offset = offset,
            None => chain.indices.push(index_of),
        }
        Ok(())
    }

    /// `vload_half`, `vstore_half` and their kin: a conversion, and an access to halves.
    pub(super) fn half_access(&mut self, inst: &Inst) -> Result<(), Stop> {
        use Op::*;
        let is_aligned = matches!(inst.op, ClVloadaHalfn | ClVstoreaHalfn | ClVstoreaHalfnR);
        let room = |count: u32| if is_aligned { count.next_power_of_two() } else { count };
        let args = &inst.args;
        if matches!(inst.op, ClVloadHalf | ClVloadHalfn | ClVloadaHalfn) {
            let to = self.result()?;
            let halves = self.scratch(to.len)?;
            self.vector_load(args[0], args[1], HALF, halves, room(to.len))?;
            self.operation(Box::new([halves]), to);
            return Ok(());
        }
        let data = self.span(args[0])?;
        let halves = self.scratch(data.len)?;
        self.operation(Box::new([data]), halves);
        self.vector_store(args[1], args[2], HALF, halves, room(data.len))
    }

    fn vector_load(
        &mut self,
        index: ValueId,
        base: ValueId,
        ty: ScalarType,
        to: Span,
        room: u32,
    ) -> Result<(), Stop> {
        let (pointer, memory_operands) = self.vector_address(index, base, ty, room)?;
        self.emit(Action::Load {
            pointer,
            plan: Arc::new(Plan::run(ty, to.len)),
            memory_operands,
            to,
        });
        Ok(())
    }

    fn vector_store(
        &mut self,
        index: ValueId,
        base: ValueId,
        ty: ScalarType,
        from: Span,
        room: u32,
    ) -> Result<(), Stop> {
        let (pointer, memory_operands) = self.vector_address(index, base, ty, room)?;
        let mut plan = Plan::run(ty, from.len);
        // Three aligned halves take the room of four, like any vector of three.
        let extent = ty.bytes() as u64 * u64::from(room);
        plan.padding.extend((plan.extent < extent).then_some(plan.extent..extent));
        plan.extent = extent;
        self.emit(Action::Store { pointer, plan: Arc::new(plan), memory_operands, from });
        Ok(())
    }

    fn vector_address(
        &mut self,
        index: ValueId,
        base: ValueId,
        ty: ScalarType,
        room: u32,
    ) -> Result<(Slot, MemoryOperands), Stop> {
        let (base, to) = (self.slot(base)?, self.scratch(1)?.start);
        let mut chain =
            Chain { base, offset: 0, indices: Vec::new(), confinement: Confinement::Free, to };
        self.add_index(
            &mut chain,
            index,
            Stride::Bytes(ty.bytes() as u64 * u64::from(room)),
            None,
        )?;
        self.emit(Action::Chain(Box::new(chain)));
        Ok((to, MemoryOperands { alignment: ty.bytes() as u32, ..MemoryOperands::PLAIN }))
    }
}
