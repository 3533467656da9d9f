//! Pointers, loads and stores, atomics and barriers.

use super::{
    composite::MOST_INDICES,
    site::{Site, fits},
};
use crate::{
    Class::*,
    Error, Length,
    Op::*,
    Type, TypeId,
    error::{invalid, require},
};
use spirv::{MemoryAccess, MemorySemantics, StorageClass};

/// Whether other invocations can reach the memory.
fn is_shared(class: StorageClass) -> bool {
    use StorageClass::*;
    matches!(
        class,
        Uniform
            | StorageBuffer
            | PhysicalStorageBuffer
            | Workgroup
            | CrossWorkgroup
            | Generic
            | TaskPayloadWorkgroupEXT
    )
}

impl Site<'_> {
    pub fn memory(&self) -> Result<(), Error> {
        let (op, result) = (self.inst.op, self.result);
        let first = self.arg(0)?;
        match op {
            ClVloadn | ClVstoren => self.vector_access(),
            ClPrintf => {
                require!(
                    self.pointer(first)?.0 == StorageClass::UniformConstant
                        || self.module.has_extension("SPV_EXT_relaxed_printf_string_address_space"),
                    "its format must be in constant memory"
                );
                self.sized(result, Int, 32, 1)
            }
            Load => self.accessed(self.pointer(first)?.1, result).and(self.access_operands(1, 1)),
            Store => self.accessed(self.written(0)?, self.arg(1)?).and(self.access_operands(1, 2)),
            CopyMemory => {
                let (target, source) = (self.written(0)?, self.pointer(self.arg(1)?)?.1);
                let copied = target
                    .or(source)
                    .ok_or_else(|| invalid!("one of the pointers must be typed"))?;
                self.accessed(source, copied).and(self.access_operands(2, 2))
            }
            CopyMemorySized => self
                .written(0)
                .and(self.pointer(self.arg(1)?))
                .and(self.integer(2))
                .and(self.access_operands(2, 3))
                .and(self.copied_size()),
            LifetimeStart | LifetimeStop => fits(self.pointer(first)?.0 == StorageClass::Function),
            ArrayLength | UntypedArrayLengthKHR => self.array_length(first),
            PtrEqual | PtrNotEqual | PtrDiff => {
                let ((left, to), (right, other)) =
                    (self.pointer(first)?, self.pointer(self.arg(1)?)?);
                self.scalar(result, if op == PtrDiff { Int } else { Bool })?;
                let is_comparable = !self.is_vulkan()
                    || matches!(left, StorageClass::StorageBuffer | StorageClass::Workgroup);
                fits(
                    is_comparable
                        && left == right
                        && (to == other || to.is_none() || other.is_none()),
                )
            }
            ConvertPtrToU => self.address(first, result),
            ConvertUToPtr => self.address(result, first),
            PtrCastToGeneric => self.generic(result, first),
            GenericCastToPtr | GenericCastToPtrExplicit => {
                let class = self.pointer(result)?.0 as u32;
                self.generic(first, result)
                    .and(fits(self.inst.literals.iter().all(|&named| named == class)))
            }
            _ => self.access_chain(first),
        }
    }

    fn copied_size(&self) -> Result<(), Error> {
        let shape = self.integer(2)?;
        let most = shape.scalar.mask() >> u32::from(shape.is_signed());
        let size = self.module.constant_bits(self.value(2)?);
        require!(size.is_none_or(|size| (1..=most).contains(&size)), "its size must be positive");
        Ok(())
    }

    fn accessed(&self, pointee: Option<TypeId>, data: TypeId) -> Result<(), Error> {
        require!(
            pointee.is_none_or(|pointee| pointee == data),
            "the data does not have the type that the pointer points to"
        );
        require!(!self.facts[data].is_unsized, "the data has no size");
        Ok(())
    }

    /// The masks and what they bring. The first `pointers` operands are pointers, and scopes start at `scopes`.
    pub fn access_operands(&self, pointers: usize, scopes: usize) -> Result<(), Error> {
        (scopes..self.inst.args.len()).try_for_each(|index| self.scope(index).map(drop))?;
        let mut literals = self.inst.literals.iter().copied();
        let mut masks = Vec::new();
        while let Some(mask) = literals.next().map(MemoryAccess::from_bits_retain) {
            let alignment =
                mask.contains(MemoryAccess::ALIGNED).then(|| literals.next().unwrap_or(0));
            require!(
                alignment.is_none_or(u32::is_power_of_two),
                "its alignment is not a power of two"
            );
            masks.push((mask, alignment));
        }
        if masks.is_empty() {
            masks.push((MemoryAccess::NONE, None));
        }
        for (index, &(mask, alignment)) in masks.iter().enumerate() {
            // Of two masks, the first is for the target and the second for the source.
            let covered = if masks.len() == 1 { 0..pointers } else { index..index + 1 };
            let is_load = matches!(self.inst.op, Load | CooperativeMatrixLoadKHR);
            let (writes, reads) = (!is_load && covered.start == 0, is_load || covered.end == 2);
            for pointer in covered {
                self.access_through(self.arg(pointer)?, mask, alignment)?;
            }
            require!(
                (writes || !mask.contains(MemoryAccess::MAKE_POINTER_AVAILABLE))
                    && (reads || !mask.contains(MemoryAccess::MAKE_POINTER_VISIBLE)),
                "only a write can be made available, and only a read visible"
            );
        }
        Ok(())
    }

    fn access_through(
        &self,
        pointer: TypeId,
        mask: MemoryAccess,
        alignment: Option<u32>,
    ) -> Result<(), Error> {
        let (class, pointee) = self.pointer(pointer)?;
        require!(class != StorageClass::Image, "only atomics can use a pointer to a texel");
        if class == StorageClass::PhysicalStorageBuffer {
            let alignment = alignment.ok_or_else(|| {
                invalid!("an access through a buffer address must state its alignment")
            })?;
            require!(
                u64::from(alignment) >= self.facts[pointee.unwrap_or(self.result)].alignment,
                "its alignment is less than the size of a scalar that it reaches"
            );
        }
        let is_private = !mask.contains(MemoryAccess::NON_PRIVATE_POINTER);
        let availability =
            MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE;
        require!(!is_private || !mask.intersects(availability), "it needs NonPrivatePointer");
        require!(is_private || is_shared(class), "{class:?} storage is private");
        Ok(())
    }

    fn array_length(&self, pointer: TypeId) -> Result<(), Error> {
        let types = &self.module.types;
        let pointee = self.pointer(pointer)?.1;
        let Some(Type::Struct { members, .. }) =
            self.inst.type_operand.or(pointee).map(|ty| &types[ty])
        else {
            return Err(invalid!("it needs a pointer to a struct"));
        };
        let member = members.get(self.literal(0)? as usize).map(|member| &types[member.ty]);
        require!(
            matches!(member, Some(Type::Array { length: Length::Runtime, .. })),
            "the member is not a runtime array"
        );
        fits(pointee.is_none() == self.inst.type_operand.is_some())?;
        fits(
            self.scalar(self.result, Int)
                .is_ok_and(|length| length.bits() >= 32 && !length.is_signed()),
        )
    }

    fn address(&self, pointer: TypeId, integer: TypeId) -> Result<(), Error> {
        self.pointer(pointer)?;
        let integer = self.scalar(integer, Int)?;
        fits(
            !self.facts[pointer].has_logical_pointer && (!self.is_vulkan() || integer.bits() == 64),
        )
    }

    fn generic(&self, generic: TypeId, specific: TypeId) -> Result<(), Error> {
        use StorageClass::*;
        let (class, pointee) = self.pointer(specific)?;
        fits(
            self.pointer(generic)? == (Generic, pointee)
                && matches!(class, Workgroup | CrossWorkgroup | Function),
        )
    }

    fn access_chain(&self, base: TypeId) -> Result<(), Error> {
        let types = &self.module.types;
        let ((class, pointee), (result_class, result)) =
            (self.pointer(base)?, self.pointer(self.result)?);
        fits(class == result_class && result.is_none() == self.inst.type_operand.is_some())?;
        let mut ty = self
            .inst
            .type_operand
            .or(pointee)
            .ok_or_else(|| invalid!("its base must be a typed pointer"))?;
        let has_element = matches!(
            self.inst.op,
            PtrAccessChain | InBoundsPtrAccessChain | UntypedPtrAccessChainKHR
        );
        if has_element {
            self.integer(1)?;
            let has_stride = matches!(types[base], Type::Pointer { stride: Some(_), .. });
            match class {
                _ if !self.is_vulkan() => {}
                StorageClass::StorageBuffer | StorageClass::PhysicalStorageBuffer => {
                    require!(has_stride, "its base needs an ArrayStride")
                }
                _ => require!(
                    class == StorageClass::Workgroup || pointee.is_none(),
                    "it cannot step through {class:?} storage"
                ),
            }
            let is_laid_out = matches!(class, StorageClass::Uniform | StorageClass::PushConstant)
                || class == StorageClass::Workgroup
                    && self
                        .module
                        .capabilities
                        .contains(&spirv::Capability::WorkgroupMemoryExplicitLayoutKHR);
            require!(has_stride || !is_laid_out, "its base needs an ArrayStride");
            require!(
                !types[ty].is_block()
                    || self.module.constant_bits(self.value(1)?).unwrap_or(0) == 0,
                "it cannot step from one block to another"
            );
        }
        let indices = 1 + usize::from(has_element)..self.inst.args.len();
        require!(
            indices.len() <= MOST_INDICES,
            "it is past SPIR-V's limit of {MOST_INDICES} indices"
        );
        for index in indices {
            self.integer(index)?;
            let position = match types[ty] {
                Type::Struct { .. } => self.module.constant_bits(self.value(index)?),
                _ => Some(0),
            };
            let position =
                position.ok_or_else(|| invalid!("an index into a struct must be a constant"))?;
            ty = types
                .part(ty, position)
                .ok_or_else(|| invalid!("an index leads to no part of the type"))?;
        }
        require!(
            result.is_none_or(|result| result == ty),
            "its result does not point to the type that the indices lead to"
        );
        Ok(())
    }

    fn semantics(&self, index: usize) -> Result<MemorySemantics, Error> {
        let semantics = MemorySemantics::from_bits_retain(self.control_word(index)?.unwrap_or(0));
        let orders = MemorySemantics::ACQUIRE
            | MemorySemantics::RELEASE
            | MemorySemantics::ACQUIRE_RELEASE
            | MemorySemantics::SEQUENTIALLY_CONSISTENT;
        require!(
            (semantics & orders).bits().count_ones() <= 1,
            "its memory semantics name more than one order"
        );
        Ok(semantics)
    }

    pub fn synchronization(&self) -> Result<(), Error> {
        match self.inst.op {
            ControlBarrier => {
                self.execution_scope(0).and(self.scope(1)).and(self.semantics(2)).map(drop)
            }
            MemoryBarrier => self.scope(0).and(self.semantics(1)).map(drop),
            _ => self.atomic(),
        }
    }

    fn atomic(&self) -> Result<(), Error> {
        let op = self.inst.op;
        let (class, pointee) = self.pointer(self.arg(0)?)?;
        require!(
            is_shared(class)
                || class == StorageClass::Image
                || class == StorageClass::Function && !self.is_vulkan(),
            "atomics cannot reach {class:?} storage"
        );
        self.scope(1)?;
        let semantics = self.semantics(2)?;
        let forbidden = match op {
            AtomicLoad => MemorySemantics::RELEASE | MemorySemantics::ACQUIRE_RELEASE,
            AtomicStore | AtomicFlagClear => {
                MemorySemantics::ACQUIRE | MemorySemantics::ACQUIRE_RELEASE
            }
            _ => MemorySemantics::empty(),
        };
        require!(!semantics.intersects(forbidden), "it cannot have this memory order");
        if op != AtomicLoad {
            self.written(0)?;
        }
        let (data, first_value) = match op {
            AtomicFlagTestAndSet | AtomicFlagClear => {
                fits(op == AtomicFlagClear || self.scalar(self.result, Bool).is_ok())?;
                return self.sized(
                    pointee.ok_or_else(|| invalid!("it needs a typed pointer"))?,
                    Int,
                    32,
                    1,
                );
            }
            AtomicCompareExchange | AtomicCompareExchangeWeak => {
                self.semantics(3).map(|_| (self.result, 4))?
            }
            AtomicStore => (self.arg(3)?, 3),
            _ => (self.result, 3),
        };
        fits(
            pointee.is_none_or(|pointee| pointee == data)
                && self.types().skip(first_value).all(|ty| ty == data),
        )?;
        let shape = self.any_shape(data)?;
        if shape.count > 1
            && self.module.capabilities.contains(&spirv::Capability::AtomicFloat16VectorNV)
        {
            return Err(Error::unsupported("atomics on vectors"));
        }
        fits(
            shape.count == 1
                && match (op, shape.scalar.class()) {
                    (
                        AtomicLoad | AtomicStore | AtomicExchange | AtomicFAddEXT | AtomicFMinEXT
                        | AtomicFMaxEXT,
                        Float,
                    ) => true,
                    (AtomicFAddEXT | AtomicFMinEXT | AtomicFMaxEXT, _) => false,
                    (_, class) => class == Int && shape.bits() >= 32,
                },
        )
    }
}
