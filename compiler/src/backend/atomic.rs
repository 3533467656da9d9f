//! Atomics, and barriers as a fence and a wait.

use super::{Backend, Unit};
use crate::{
    Error, Fault,
    alu::{Alu, FloatOp, Integer},
    machine::{Action, Operand, Span, Update},
    select::{Ints, Parts, Site, reads_signed},
};
use assay_ir::{
    Op::*,
    PipelineStage, ScalarType,
    spirv::{Scope, StorageClass},
};
use smallvec::smallvec;

impl Backend<'_> {
    pub(super) fn atomic(&self, site: Site) -> Result<Parts, Error> {
        let Site { emitter, args, .. } = site;
        let scalar = match site.op() {
            AtomicStore => site.scalar(3),
            AtomicFlagTestAndSet | AtomicFlagClear => ScalarType::U32,
            _ => site.result_scalar(),
        };
        let ints = emitter.ints(Integer::new(scalar, reads_signed(site.op())));
        let operand = |index: usize| args.get(index).map_or(Operand::ZERO, |parts| parts[0]);
        let float = |op| match scalar {
            ScalarType::Float(format) => Ok(Update::Combine(site.floats(format).alu(op))),
            _ => Err(site.unsupported()),
        };
        let add = Update::Combine(Alu::Add(ints.ty.width));
        let (update, value) = match site.op() {
            AtomicLoad => (Update::Keep, Operand::ZERO),
            AtomicStore | AtomicExchange | AtomicFlagClear => (Update::Replace, operand(3)),
            AtomicFlagTestAndSet => (Update::Replace, Operand::ONE),
            AtomicCompareExchange | AtomicCompareExchangeWeak => {
                (Update::ReplaceIfEqual, operand(4))
            }
            AtomicIIncrement => (add, Operand::ONE),
            AtomicIDecrement => (add, ints.ty.width.mask().into()),
            AtomicIAdd => (add, operand(3)),
            AtomicISub => (add, ints.sub(Operand::ZERO, operand(3))),
            AtomicSMin | AtomicUMin => (Update::Combine(Alu::Min(ints.ty)), operand(3)),
            AtomicSMax | AtomicUMax => (Update::Combine(Alu::Max(ints.ty)), operand(3)),
            AtomicAnd => (Update::Combine(Alu::And), operand(3)),
            AtomicOr => (Update::Combine(Alu::Or), operand(3)),
            AtomicXor => (Update::Combine(Alu::Xor), operand(3)),
            AtomicFAddEXT => (float(FloatOp::Add)?, operand(3)),
            AtomicFMinEXT => (float(FloatOp::MinNumber)?, operand(3)),
            AtomicFMaxEXT => (float(FloatOp::MaxNumber)?, operand(3)),
            _ => return Err(site.unsupported()),
        };
        let is_relaxed = operand(2) == Operand::ZERO;
        if !is_relaxed {
            emitter.effect(Action::Fence, &[]);
        }
        let (address, bytes) = (operand(0), scalar.bytes() as u8);
        // Outside its image, every lane's atomic gives zero.
        let class = site.module.types.storage_class(site.module[site.inst.args[0]].ty);
        let is_shared_place = !address.is_vector() && class != Some(StorageClass::Image);
        // A helper adds nothing.
        let all_add = !self.is_in(PipelineStage::Fragment);
        let old = match update {
            Update::Combine(Alu::Add(_)) if is_shared_place && all_add => {
                self.add_once_per_subgroup(ints, address, value, bytes)
            }
            _ => {
                let action = Action::Atomic { update, bytes, first_lane_only: false };
                emitter.emit(action, true, &[address, value, operand(5)])
            }
        };
        Ok(match site.op() {
            AtomicStore | AtomicFlagClear => Parts::new(),
            AtomicFlagTestAndSet => smallvec![emitter.is_set(old)],
            _ => smallvec![old],
        })
    }

    /// One lane adds the total, and each lane works out what it would have got in lane order.
    fn add_once_per_subgroup(
        &self,
        ints: Ints,
        address: Operand,
        value: Operand,
        bytes: u8,
    ) -> Operand {
        let Unit { emitter, faults, .. } = self.unit;
        let add = Alu::Add(ints.ty.width);
        let total = self.scan(add, Span::ALL, value, 0);
        let action = Action::Atomic { update: Update::Combine(add), bytes, first_lane_only: true };
        let old = emitter.emit(action, false, &[address, total]);
        let span = if faults.has(Fault::UniformAtomicInclusiveOffset) {
            Span::Inclusive
        } else {
            Span::Exclusive
        };
        ints.add(old, self.scan(add, span, value, 0))
    }

    /// The lanes of one subgroup run together and see each other's stores, so they need no wait.
    pub(super) fn barrier(&self, site: Site) -> Parts {
        let Unit { emitter, geometry, faults, .. } = self.unit;
        let waits =
            site.op() == ControlBarrier && site.args[0][0] != (Scope::Subgroup as u64).into();
        let invocations = match faults.has(Fault::BarrierDroppedUnknownSize) {
            true => geometry.declared_local.iter().product(),
            false => geometry.invocations(),
        };
        if !(waits && faults.has(Fault::BarrierWithoutFence)) {
            emitter.effect(Action::Fence, &[]);
        }
        if waits && invocations > geometry.width {
            emitter.effect(Action::Wait, &[]);
        }
        Parts::new()
    }
}
