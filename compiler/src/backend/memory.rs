//! Pointers, loads and stores.

use super::{Backend, Lowered, Unit, placement::is_block};
use crate::{
    Error, Fault,
    alu::{Integer, Width},
    machine::{Action, Field, OFFSET_BITS, Operand, Segment, TextureDescriptor},
    select::{Parts, Site},
    shapes::Stored,
};
use assay_ir::{
    FloatFormat::F16,
    Op,
    Op::*,
    ScalarType, Type, TypeId, ValueId,
    spirv::{FPRoundingMode as Rounding, StorageClass},
};
use smallvec::smallvec;

#[rustfmt::skip]
pub fn moves_halves(op: Op) -> bool {
    matches!(op,
        ClVloadHalf | ClVloadHalfn | ClVloadaHalfn | ClVstoreHalf | ClVstoreHalfR | ClVstoreHalfn
        | ClVstoreHalfnR | ClVstoreaHalfn | ClVstoreaHalfnR
    )
}

impl Backend<'_> {
    pub(super) fn load(&self, address: Operand, stored: Stored) -> Result<Parts, Error> {
        let fields = self.unit.shapes.fields(self.unit.module, stored)?;
        Ok(fields.into_iter().map(|field| self.load_field(address, field)).collect())
    }

    pub(super) fn load_field(&self, address: Operand, field: Field) -> Operand {
        self.unit.emitter.derive(Action::Load(field), &[address])
    }

    pub(super) fn store(
        &self,
        address: Operand,
        stored: Stored,
        parts: &[Operand],
    ) -> Result<(), Error> {
        for (field, &part) in
            self.unit.shapes.fields(self.unit.module, stored)?.into_iter().zip(parts)
        {
            self.unit.emitter.effect(Action::Store(field), &[address, part]);
        }
        Ok(())
    }

    /// A type as it lies behind a pointer.
    fn behind(&self, pointer: ValueId, ty: TypeId) -> Result<Stored, Error> {
        Ok(Stored { ty, matrix: self.lowered(pointer)?.matrix })
    }

    fn pointee(&self, pointer: ValueId) -> Option<TypeId> {
        self.unit.module.types.pointee(self.unit.module[pointer].ty)
    }

    pub(super) fn memory(&self, site: Site) -> Result<Lowered, Error> {
        let Site { emitter, module, inst, args, .. } = site;
        let first = args[0].first().copied().unwrap_or(Operand::ZERO);
        let result = emitter.ints(Integer::new(site.result_scalar(), true));
        let parts = match inst.op {
            Load if module.types[site.value.ty].is_handle() => smallvec![first],
            Load => self.load(first, self.behind(inst.args[0], site.value.ty)?)?,
            Store => {
                self.store(first, self.behind(inst.args[0], module[inst.args[1]].ty)?, &args[1])?;
                Parts::new()
            }
            CopyMemory => {
                let ty = self.pointee(inst.args[0]).or(self.pointee(inst.args[1]));
                let ty = ty.ok_or_else(|| site.unsupported())?;
                let parts = self.load(args[1][0], self.behind(inst.args[1], ty)?)?;
                self.store(first, self.behind(inst.args[0], ty)?, &parts)?;
                Parts::new()
            }
            CopyMemorySized => {
                emitter.effect(Action::CopyBytes, &[first, args[1][0], args[2][0]]);
                Parts::new()
            }
            LifetimeStart | LifetimeStop => Parts::new(),
            ClVloadn | ClVstoren => self.vector_access(site)?,
            PtrEqual => smallvec![emitter.equal(first, args[1][0])],
            PtrNotEqual => smallvec![emitter.not(emitter.equal(first, args[1][0]))],
            PtrDiff => {
                let signed = emitter.ints(Integer { width: Width::W64, signed: true });
                let stride = self.pointer_stride(inst.args[0], self.pointee(inst.args[0]));
                smallvec![result.truncate(signed.div(signed.sub(first, args[1][0]), stride))]
            }
            ConvertPtrToU => smallvec![result.truncate(first)],
            ConvertUToPtr | PtrCastToGeneric | GenericCastToPtr => smallvec![first],
            GenericCastToPtrExplicit => smallvec![self.checked_cast(first, site.value.ty)],
            ArrayLength | UntypedArrayLengthKHR => {
                smallvec![
                    result.truncate(self.array_length(site).ok_or_else(|| site.unsupported())?)
                ]
            }
            _ => return self.access_chain(site)?.ok_or_else(|| site.unsupported()),
        };
        Ok(parts.into())
    }

    /// The address if it lies in the storage class of the pointer type, or else null.
    fn checked_cast(&self, address: Operand, ty: TypeId) -> Operand {
        let emitter = &self.unit.emitter;
        let region = emitter.shift_right(address, u64::from(OFFSET_BITS));
        let fits = match self.unit.module.types.storage_class(ty) {
            Some(StorageClass::Workgroup) => emitter.equal(region, Segment::Shared as u64),
            Some(StorageClass::Function) => emitter.equal(region, Segment::Scratch as u64),
            _ => emitter.not(emitter.wide().less(region, Segment::Globals as u64)),
        };
        emitter.select(fits, address, Operand::ZERO)
    }

    fn array_length(&self, site: Site) -> Option<Operand> {
        let Site { emitter, module, shapes, inst, .. } = site;
        let block = inst.type_operand.or(self.pointee(inst.args[0]))?;
        let (offset, array) = shapes.member(module, block, *inst.literals.first()? as usize)?;
        let Type::Array { element, .. } = module.types[array.ty] else { return None };
        let left =
            emitter.derive(Action::BytesLeft, &[emitter.wide().add(site.args[0][0], offset)]);
        Some(emitter.wide().div(left, shapes.stride(array.ty, element)))
    }

    /// The bytes that arithmetic on a pointer steps by.
    fn pointer_stride(&self, pointer: ValueId, element: Option<TypeId>) -> u64 {
        let Unit { module, shapes, faults, .. } = self.unit;
        match (&module.types[module[pointer].ty], element) {
            (Type::Pointer { class: StorageClass::Workgroup, .. }, Some(element))
                if faults.has(Fault::SharedStrideIgnoresAlignment) =>
            {
                shapes.unpadded_size(module, element)
            }
            _ => match module.types.pointer_stride(module[pointer].ty) {
                Some(stride) => stride.into(),
                None => element.map_or(1, |element| shapes.aligned_size(element)),
            },
        }
    }

    fn access_chain(&self, site: Site) -> Result<Option<Lowered>, Error> {
        let Site { emitter, module, shapes, inst, .. } = site;
        let base = inst.args[0];
        let Some(ty) = inst.type_operand.or(self.pointee(base)) else { return Ok(None) };
        let mut at = self.behind(base, ty)?;
        let (mut address, mut offset) = (site.args[0][0], 0u64);
        let mut step = |index: usize, stride: u64| {
            let count =
                emitter.ints(Integer::new(site.scalar(index), true)).extend(site.args[index][0]);
            address = emitter.wide().mul_add(count, stride, address);
        };
        let mut indices = 1..inst.args.len();
        if matches!(inst.op, PtrAccessChain | InBoundsPtrAccessChain | UntypedPtrAccessChainKHR) {
            indices
                .next()
                .into_iter()
                .for_each(|index| step(index, self.pointer_stride(base, Some(ty))));
        }
        let is_resource = matches!(
            module.types.storage_class(module[base].ty),
            Some(StorageClass::StorageBuffer | StorageClass::Uniform)
        );
        while let Some(index) = indices.next() {
            match module.types[at.ty] {
                Type::Struct { .. } => {
                    let member = site.args[index][0].constant();
                    let member =
                        member.and_then(|member| shapes.member(module, at.ty, member as usize));
                    let Some((start, member)) = member else { return Ok(None) };
                    (offset, at) = (offset.wrapping_add(start), member);
                }
                Type::Array { element, .. } if module.types[element].is_handle() => {
                    step(index, TextureDescriptor::HANDLE_STEP);
                }
                Type::Array { element, .. } => {
                    let of_descriptors = is_resource && is_block(module, element);
                    step(
                        index,
                        if of_descriptors {
                            1 << OFFSET_BITS
                        } else {
                            shapes.stride(at.ty, element)
                        },
                    );
                    at.ty = element;
                }
                Type::Matrix { .. } => {
                    let [across, down] = shapes.strides(module, at);
                    step(index, across);
                    indices.next().into_iter().for_each(|row| step(row, down));
                }
                _ => step(index, shapes.strides(module, at)[1]),
            }
        }
        Ok(Some(Lowered {
            parts: smallvec![emitter.wide().add(address, offset)],
            matrix: at.matrix,
        }))
    }

    /// OpenCL's `vloadn` and `vstoren`, and their forms that convert from and to f16.
    pub(super) fn vector_access(&self, site: Site) -> Result<Parts, Error> {
        let Site { emitter, inst, args, .. } = site;
        let (data, offset, pointer) = match args {
            [data, offset, pointer] => (Some(data), offset[0], pointer[0]),
            [offset, pointer] => (None, offset[0], pointer[0]),
            _ => return Err(site.unsupported()),
        };
        let (scalar, count) = match data {
            Some(data) => (site.scalar(0), data.len() as u64),
            None => (site.result_scalar(), site.shapes.leaves(site.value.ty)? as u64),
        };
        let converted = match scalar {
            ScalarType::Float(format) if moves_halves(inst.op) => Some(format),
            _ => None,
        };
        let bytes = converted.map_or(scalar.bytes(), |_| 2) as u8;
        let is_aligned = matches!(inst.op, ClVloadaHalfn | ClVstoreaHalfn | ClVstoreaHalfnR);
        let stride = u64::from(bytes) * if is_aligned { count.next_power_of_two() } else { count };
        let address = emitter.wide().mul_add(offset, stride, pointer);
        let fields = (0..count).map(|index| Field { offset: index * u64::from(bytes), bytes });
        let Some(data) = data else {
            let widen =
                |part| converted.map_or(part, |format| site.floats(format).round(F16, part));
            return Ok(fields.map(|field| widen(self.load_field(address, field))).collect());
        };
        let rounding = inst.literals.first().and_then(|&mode| Rounding::from_u32(mode));
        let halves = emitter.floats(F16, rounding.unwrap_or(Rounding::RTE));
        for (field, &part) in fields.zip(data) {
            let part = converted.map_or(part, |format| halves.round(format, part));
            emitter.effect(Action::Store(field), &[address, part]);
        }
        Ok(Parts::new())
    }

    /// A float function that stores its second result through its last operand.
    pub(super) fn with_second_result(&self, site: Site) -> Result<Parts, Error> {
        let pointer = site.inst.args.last().copied();
        let (Some(pointer), Some(ty)) = (pointer, pointer.and_then(|p| self.pointee(p))) else {
            return Err(site.unsupported());
        };
        let mut parts = site.select()?;
        let second: Parts = parts.drain(parts.len() / 2..).collect();
        self.store(self.lowered(pointer)?.parts[0], self.behind(pointer, ty)?, &second)?;
        Ok(parts)
    }
}
