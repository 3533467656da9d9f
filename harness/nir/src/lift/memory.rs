//! Loads, stores, atomics and barriers.

use super::{Call, Lifter, float};
use crate::{
    Result,
    code::{Word, Words, type_of_bits},
    text::SCALAR_BYTES,
    unknown,
};
use assay_ir::{
    Build, Length, Op, ScalarType, Type, TypeId, ValueId,
    spirv::{MemoryAccess, Scope, StorageClass},
};
use smallvec::smallvec;
use std::cell::OnceCell;

/// No access is taken to be aligned.
const UNALIGNED: [u32; 2] = [MemoryAccess::ALIGNED.bits(), 1];
/// Hardware hands memory out in larger pieces than this, and drivers clear whole ones.
const GRANULE: u32 = 1024;

/// Where an access starts. All but the first have an offset of 32 bits.
#[derive(Clone, Copy)]
pub enum Place<'c> {
    Global(Word<'c>),
    Shared(Word<'c>),
    Scratch(Word<'c>),
    /// Scratch memory that holds the variables of all the lanes of a subgroup.
    SubgroupScratch(Word<'c>),
    /// Memory of our own for each subgroup, through which its lanes show each other their registers.
    Exchange(Word<'c>),
}

/// For each kind of place, a pointer to its first byte.
#[derive(Default)]
pub struct Variables {
    shared: OnceCell<ValueId>,
    scratch: OnceCell<ValueId>,
    subgroup_scratch: OnceCell<ValueId>,
    exchange: OnceCell<ValueId>,
}

impl Place<'_> {
    pub const EXCHANGE_BYTES: u32 = 8192;

    pub fn moved(self, bytes: u64) -> Self {
        match self {
            Self::Global(address) => Self::Global(address + bytes),
            Self::Shared(offset) => Self::Shared(offset + bytes),
            Self::Scratch(offset) => Self::Scratch(offset + bytes),
            Self::SubgroupScratch(offset) => Self::SubgroupScratch(offset + bytes),
            Self::Exchange(offset) => Self::Exchange(offset + bytes),
        }
    }
}

impl<'c> Call<'_, 'c> {
    /// Which source is the first of the address: a store has its value before that.
    pub fn address_source(&self) -> usize {
        self.name.starts_with("store_").into()
    }

    /// The components of a source that a store writes, each with its index.
    fn written(&self, source: usize) -> Result<impl Iterator<Item = (usize, Word<'c>)>> {
        let (words, mask) = (self.vector(source)?, self.intrinsic.write_mask()?);
        Ok(words
            .iter()
            .copied()
            .enumerate()
            .take(16)
            .filter(move |(index, _)| mask >> index & 1 == 1))
    }

    /// Whether other invocations may use the same memory with no barrier between. Lanes run in
    /// step, so the compiler may then rely on all of them being done with what came before.
    fn is_seen_by_others(&self) -> bool {
        let access = self.intrinsic.optional("access").unwrap_or_default();
        access.split('|').any(|flag| matches!(flag, "atomic" | "coherent" | "volatile"))
    }

    /// A source of the address, counted from the first.
    pub fn address(&self, index: usize) -> Result<Word<'c>> {
        self.scalar(self.address_source() + index)
    }
}

impl<'c> Lifter<'c> {
    pub(super) fn memory(&self, call: &Call<'_, 'c>) -> Result<Option<Words<'c>>> {
        let (place, sources) = match call.name {
            "load_ubo" | "load_ssbo" | "store_ssbo" | "ssbo_atomic" | "ssbo_atomic_swap" => {
                (self.in_buffer(call)?, 2)
            }
            "load_global"
            | "load_global_constant"
            | "store_global"
            | "global_atomic"
            | "global_atomic_swap" => (Place::Global(call.address(0)?), 1),
            "load_shared" | "store_shared" | "shared_atomic" | "shared_atomic_swap" => {
                (Place::Shared(call.address(0)? + call.base()?), 1)
            }
            "load_scratch" | "store_scratch" => {
                (Place::Scratch(call.address(0)? + call.base()?), 1)
            }
            "load_deref" | "store_deref" => return self.variable_access(call).map(Some),
            "barrier" => return self.barrier(call).map(Some),
            _ => return Ok(None),
        };
        self.access(call, place, sources).map(Some)
    }

    /// For an access whose address is a buffer and an offset. No bound is checked, since the
    /// hardware's check can matter only where the SPIR-V leaves the result open.
    pub fn in_buffer(&self, call: &Call<'_, 'c>) -> Result<Place<'c>> {
        let start = self.model.buffer(self, call.vector(call.address_source())?)?;
        let offset =
            (call.address(1)? + call.base()?) << call.intrinsic.number_or_zero("offset_shift")?;
        Ok(Place::Global(start + offset.resized(64)))
    }

    /// A load, a store or an atomic, as its name says, whose address has this many sources.
    pub fn access(
        &self,
        call: &Call<'_, 'c>,
        place: Place<'c>,
        sources: usize,
    ) -> Result<Words<'c>> {
        if call.is_seen_by_others() {
            self.wait_for_subgroup();
        }
        if call.name.starts_with("load_") || call.name.starts_with("ldc") {
            call.require_sources(sources)?;
            self.load_result(call, place)
        } else if call.name.starts_with("store_") {
            call.require_sources(sources + 1)?;
            for (index, word) in call.written(0)? {
                self.store(place.moved(index as u64 * u64::from(word.bits() / 8)), word);
            }
            Ok(Words::new())
        } else {
            call.require_sources(sources + 1 + usize::from(call.name.contains("_swap")))?;
            self.atomic(call, place, sources)
        }
    }

    fn variable_access(&self, call: &Call<'_, 'c>) -> Result<Words<'c>> {
        let start = Place::Scratch(call.scalar(0)?);
        let place = |index: usize| start.moved(index as u64 * u64::from(SCALAR_BYTES));
        if call.name == "load_deref" {
            let result = call.result()?;
            let component =
                |index| self.load_word(place(index), result.bits.max(8)).resized(result.bits);
            return Ok((0..result.components).map(component).collect());
        }
        for (index, word) in call.written(1)? {
            self.store(place(index), word.resized(word.bits().max(8)));
        }
        Ok(Words::new())
    }

    fn load_result(&self, call: &Call<'_, 'c>, place: Place<'c>) -> Result<Words<'c>> {
        let result = call.result()?;
        let words = self.load(place, result.bits, result.components);
        // The compiler relies on lanes that load together getting one value.
        if call.is_seen_by_others() && result.is_uniform {
            self.wait_for_subgroup();
        }
        Ok(words)
    }

    pub fn load(&self, place: Place<'c>, bits: u32, count: usize) -> Words<'c> {
        if let Place::Global(address) = place
            && let Some(values) =
                address.known().and_then(|at| self.driver_memory.read(at, bits, count))
        {
            return values.map(|value| self.code.constant(bits, value)).collect();
        }
        let scalar = type_of_bits(bits);
        let element = self.code.scalar_type(scalar);
        let ty = if count == 1 { element } else { self.array_type(element, count as u32) };
        let pointer = self.pointer(place, ty);
        let loaded = self.code.writer().inst(ty, Op::Load, &[pointer], &UNALIGNED);
        if count == 1 {
            smallvec![self.code.word(loaded, scalar)]
        } else {
            self.code.parts(loaded, bits, count)
        }
    }

    pub fn load_word(&self, place: Place<'c>, bits: u32) -> Word<'c> {
        self.load(place, bits, 1)[0]
    }

    /// The address of an offset of 32 bits in the driver's memory.
    pub fn driver_address(&self, offset: Word<'c>) -> Word<'c> {
        offset.resized(64) + self.driver_memory.address_of(0)
    }

    pub fn in_driver_memory(&self, offset: Word<'c>) -> Place<'c> {
        Place::Global(self.driver_address(offset))
    }

    pub fn store(&self, place: Place<'c>, word: Word<'c>) {
        let pointer = self.pointer(place, self.code.scalar_type(word.ty()));
        self.code.writer().effect(Op::Store, &[pointer, word.id], &UNALIGNED);
    }

    /// `data` is the index of the operand, or of the value to compare with, which comes before it.
    pub fn atomic(&self, call: &Call<'_, 'c>, place: Place<'c>, data: usize) -> Result<Words<'c>> {
        let name = call.intrinsic.text("atomic_op")?;
        let operand = call.scalar(data)?;
        let op = match name {
            "iadd" => Op::AtomicIAdd,
            "isub" => Op::AtomicISub,
            "imin" => Op::AtomicSMin,
            "imax" => Op::AtomicSMax,
            "umin" => Op::AtomicUMin,
            "umax" => Op::AtomicUMax,
            "iand" => Op::AtomicAnd,
            "ior" => Op::AtomicOr,
            "ixor" => Op::AtomicXor,
            "xchg" => Op::AtomicExchange,
            "fadd" => Op::AtomicFAddEXT,
            "fmin" => Op::AtomicFMinEXT,
            "fmax" => Op::AtomicFMaxEXT,
            "cmpxchg" => {
                return Ok(smallvec![self.update(
                    Op::AtomicCompareExchange,
                    place,
                    &[call.scalar(data + 1)?, operand]
                )]);
            }
            _ => return unknown(format_args!("the atomic operation `{name}`")),
        };
        // The IR exchanges 16 bits only as a float.
        let is_float = name.starts_with('f') || name == "xchg" && operand.bits() == 16;
        let operand = if is_float { float::float(operand) } else { Some(operand) };
        operand.map_or_else(
            || call.misshapen(),
            |operand| Ok(smallvec![self.update(op, place, &[operand])]),
        )
    }

    /// Gives the old value. An exchange that compares has two operands, and two sets of semantics.
    pub fn update(&self, op: Op, place: Place<'c>, operands: &[Word<'c>]) -> Word<'c> {
        self.wait_for_subgroup();
        let scalar = operands[0].ty();
        let ty = self.code.scalar_type(scalar);
        let mut args = vec![self.pointer(place, ty), self.code.u32(Scope::Device as u32).id];
        args.extend(operands.iter().map(|_| self.code.u32(0u32).id));
        args.extend(operands.iter().map(|operand| operand.id));
        let old = self.code.writer().inst(ty, op, &args, &[]);
        self.code.word(old, scalar).as_bits()
    }

    /// The interpreter's memory is always coherent, so only the waiting is left of a barrier.
    fn barrier(&self, call: &Call<'_, 'c>) -> Result<Words<'c>> {
        call.intrinsic.disregard(&["memory_scope", "mem_semantics", "mem_modes"]);
        match call.intrinsic.text("execution_scope")? {
            // Lanes run in step, so NAK keeps only the fence if the workgroup is one subgroup.
            "NONE" | "INVOCATION" | "SUBGROUP" => self.wait_for_subgroup(),
            "WORKGROUP" => {
                let [scope, none] =
                    [Scope::Workgroup as u32, 0].map(|value| self.code.u32(value).id);
                self.code.writer().effect(Op::ControlBarrier, &[scope, scope, none], &[]);
            }
            scope => return unknown(format_args!("a barrier of the scope {scope}")),
        }
        Ok(Words::new())
    }

    fn array_type(&self, element: TypeId, length: u32) -> TypeId {
        let array = Type::Array { element, length: Length::Fixed(length.into()), stride: None };
        self.code.writer().module.types.intern(array)
    }

    fn pointer(&self, place: Place<'c>, pointee: TypeId) -> ValueId {
        use StorageClass::*;
        let (variables, header) = (&self.variables, self.header);
        let for_subgroups = |variable, bytes: u32, offset: Word<'c>| {
            let bytes = bytes.next_multiple_of(GRANULE);
            let all = bytes.saturating_mul(self.subgroup_count());
            (variable, Workgroup, all, offset + self.subgroup_id() * u64::from(bytes))
        };
        let (variable, class, bytes, offset) = match place {
            Place::Global(address) => {
                let writer = &mut *self.code.writer();
                let ty = writer.module.types.pointer(CrossWorkgroup, pointee);
                return writer.inst(ty, Op::ConvertUToPtr, &[address.id], &[]);
            }
            Place::Shared(offset) => (&variables.shared, Workgroup, header.shared_bytes, offset),
            Place::Scratch(offset) => (&variables.scratch, Function, header.scratch_bytes, offset),
            Place::SubgroupScratch(offset) => {
                let bytes = header.scratch_bytes.next_multiple_of(4) * self.subgroup_size;
                for_subgroups(&variables.subgroup_scratch, bytes, offset)
            }
            Place::Exchange(offset) => {
                for_subgroups(&variables.exchange, Place::EXCHANGE_BYTES, offset)
            }
        };
        let byte = self.code.scalar_type(ScalarType::unsigned(8));
        let to_byte = self.code.writer().module.types.pointer(class, byte);
        let first = *variable.get_or_init(|| {
            let array =
                self.array_type(byte, bytes.div_ceil(GRANULE).max(1).saturating_mul(GRANULE));
            let variable = self.code.writer().variable(class, array, None);
            self.in_prologue(|| self.code.writer().inst(to_byte, Op::Bitcast, &[variable], &[]))
        });
        let writer = &mut *self.code.writer();
        let ty = writer.module.types.pointer(class, pointee);
        let moved = writer.inst(to_byte, Op::PtrAccessChain, &[first, offset.id], &[]);
        if ty == to_byte { moved } else { writer.inst(ty, Op::Bitcast, &[moved], &[]) }
    }
}
