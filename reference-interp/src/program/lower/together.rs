//! Instructions that concern other invocations: atomics, barriers, groups and cooperative matrices.

use super::Builder;
use crate::{
    Combiner, Scalar, Stop,
    ordering::{Class, Reach, Semantics},
    program::{
        Action, Atomic, Collective, Detail, MatrixTransfer, Plan, Span,
        survey::{LiveRange, uniform_scope},
    },
};
use assay_ir::{
    Inst, Op, ScalarType, Signature, Type, TypeId, ValueId,
    spirv::{
        CooperativeMatrixLayout, GroupOperation, MemoryModel, MemorySemantics, Scope, StorageClass,
    },
};
use std::sync::Arc;

impl Builder<'_, '_> {
    pub(super) fn atomic(&mut self, inst: &Inst, record: Option<ValueId>) -> Result<(), Stop> {
        use Op::*;
        let (id, args) = (self.current, &inst.args[..]);
        let compares = matches!(inst.op, AtomicCompareExchange | AtomicCompareExchangeWeak);
        let values = &args[if compares { 4 } else { 3 }..];
        let (ty, operand) = match (inst.op, values.first()) {
            (AtomicFlagTestAndSet | AtomicFlagClear, _) => {
                (ScalarType::U32, self.exact((inst.op != AtomicFlagClear).into())?)
            }
            (_, Some(&value)) => (self.component(value)?, self.slot(value)?),
            (_, None) => (self.component(id)?, self.exact(1)?),
        };
        let only_moves = compares
            || matches!(
                inst.op,
                AtomicLoad | AtomicStore | AtomicExchange | AtomicFlagTestAndSet | AtomicFlagClear
            );
        let to = self.result()?;
        let atomic = Atomic {
            instruction: id,
            op: inst.op,
            ty,
            pointer: self.slot(args[0])?,
            operand,
            comparator: values.get(1).map_or(Ok(operand), |&value| self.slot(value))?,
            to: (to.len == 1).then_some(to.start),
            is_used: self.input.survey.life(id) != LiveRange::Unused,
            semantics: self.atomic_semantics(args, args[2])?,
            unequal: self.atomic_semantics(args, args[if compares { 3 } else { 2 }])?,
            combiner: (!only_moves).then(|| self.combiner()),
            rule: self.move_rule(ty).map(|rule| if only_moves { rule } else { rule.flushing() }),
            record: record
                .filter(|&pointer| !self.input.survey.in_registers(pointer))
                .and_then(|pointer| self.slot(pointer).ok()),
        };
        self.code.has_atomics = true;
        self.code.reads_atomics |= atomic.is_used;
        self.code.synchronizes |= atomic.semantics.orders();
        self.emit(Action::Atomic(Arc::new(atomic)));
        Ok(())
    }

    /// In a kernel, an atomic also orders the kind of memory that it works on.
    fn atomic_semantics(&mut self, args: &[ValueId], mask: ValueId) -> Result<Semantics, Stop> {
        let mut semantics = self.semantics(args[1], mask)?;
        if self.is_kernel() {
            let class = self.class(args[0]);
            semantics.classes[Class::Buffer as usize] |= class != StorageClass::Workgroup;
            semantics.classes[Class::Workgroup as usize] |= class != StorageClass::CrossWorkgroup;
        }
        Ok(semantics)
    }

    fn semantics(&mut self, scope: ValueId, mask: ValueId) -> Result<Semantics, Stop> {
        let mask = MemorySemantics::from_bits_truncate(self.integer(mask)? as u32);
        self.code.makes_available |= mask.contains(MemorySemantics::MAKE_AVAILABLE);
        self.code.makes_visible |= mask.contains(MemorySemantics::MAKE_VISIBLE);
        let reach = self.reach(scope)?;
        self.code.uses_lanes |= reach == Reach::Subgroup;
        Ok(Semantics::new(reach, mask))
    }

    fn reach(&self, scope: ValueId) -> Result<Reach, Stop> {
        Ok(match Scope::from_u32(self.integer(scope)? as u32) {
            Some(Scope::Invocation) => Reach::Invocation,
            Some(Scope::Subgroup) => Reach::Subgroup,
            Some(Scope::Workgroup) => Reach::Workgroup,
            _ => Reach::Device,
        })
    }

    pub(super) fn barrier(&mut self, inst: &Inst) -> Result<(), Stop> {
        let [.., scope, mask] = inst.args[..] else {
            return Err(self.unsupported("with no semantics"));
        };
        let mut semantics = self.semantics(scope, mask)?;
        // Older front ends name the memory but no order.
        if !semantics.orders() && self.module.memory_model != MemoryModel::Vulkan {
            (semantics.acquires, semantics.releases) = (true, true);
        }
        if inst.op == Op::MemoryBarrier {
            self.code.synchronizes |= semantics.orders();
            self.emit(Action::Fence(semantics));
            return Ok(());
        }
        // This also orders the outputs of a patch (SPIR-V 3.3.20), and those of a mesh are alike.
        if self.input.survey.shares_outputs() {
            (semantics.acquires, semantics.releases) = (true, true);
            semantics.reach = semantics.reach.max(Reach::Workgroup);
            semantics.classes[Class::Workgroup as usize] = true;
        }
        let scope = self.reach(inst.args[0])?;
        self.meet(inst.op, scope, &[], Span::default(), Detail::Barrier(semantics))
    }

    pub(super) fn subgroup(&mut self, inst: &Inst) -> Result<(), Stop> {
        use Op::*;
        let (scope, args) = match inst.op {
            GroupNonUniformQuadAllKHR | GroupNonUniformQuadAnyKHR => {
                (Reach::Subgroup, &inst.args[..])
            }
            _ => (self.reach(inst.args[0])?, &inst.args[1..]),
        };
        let operation = || {
            use GroupOperation::*;
            match inst.literals.first().and_then(|&literal| GroupOperation::from_u32(literal)) {
                Some(operation @ (Reduce | InclusiveScan | ExclusiveScan)) => Ok(operation),
                Some(ClusteredReduce) if args.len() == 2 => Ok(ClusteredReduce),
                _ => Err(self.unsupported("with this group operation")),
            }
        };
        let detail = match (inst.op, inst.op.row().signature) {
            (_, Signature::Scan(_)) => Detail::Scan(self.combiner(), operation()?),
            (GroupNonUniformAllEqual, _) => Detail::AllEqual(self.combiner()),
            (GroupNonUniformBallotBitCount, _) => Detail::BitCount(operation()?),
            _ => Detail::None,
        };
        let (to, only_moves) = (self.result()?, matches!(detail, Detail::None));
        self.meet(inst.op, scope, args, to, detail)?;
        if only_moves { self.moved(to, self.module[self.current].ty) } else { Ok(()) }
    }

    pub(super) fn uniformity(&mut self, id: ValueId) -> Result<(), Stop> {
        let Some(scope) = uniform_scope(&self.module[id]).filter(|_| !self.is_pointer(id)) else {
            return Ok(());
        };
        let scope = scope.map_or(Ok(Reach::Subgroup), |scope| self.reach(scope))?;
        self.code.uses_lanes |= scope == Reach::Subgroup;
        if scope != Reach::Invocation
            && let Ok(value) = self.span(id)
        {
            self.emit(Action::Uniform { value, scope });
        }
        Ok(())
    }

    pub(super) fn derivative(&mut self, inst: &Inst) -> Result<(), Stop> {
        let to = self.result()?;
        self.meet(inst.op, Reach::Workgroup, &inst.args, to, Detail::Derivative(self.combiner()))
    }

    pub(super) fn matrix(&mut self, inst: &Inst) -> Result<(), Stop> {
        let (id, args) = (self.current, &inst.args[..]);
        let (ty, to) = (self.module[id].ty, self.result()?);
        match inst.op {
            Op::CooperativeMatrixLengthKHR => {
                let matrix = inst.type_operand.ok_or_else(|| self.unsupported("with no type"))?;
                let length = Scalar::any(self.layouts.scalars(matrix)?.into()).caused_by(id);
                let from = self.values.add_one(length)?;
                self.copy(from.span(), to);
                Ok(())
            }
            Op::CooperativeMatrixMulAddKHR => {
                let ([m, k], [inner, n]) = (
                    self.dimensions(self.module[args[0]].ty)?,
                    self.dimensions(self.module[args[1]].ty)?,
                );
                if inner != k
                    || self.dimensions(ty)? != [m, n]
                    || self.dimensions(self.module[args[2]].ty)? != [m, n]
                {
                    return Err(Stop::BadRun(
                        "after specialization, the matrices of a product do not fit".into(),
                    ));
                }
                let sizes = [m, n, k].map(|size| size as usize);
                self.meet(
                    inst.op,
                    Reach::Subgroup,
                    args,
                    to,
                    Detail::MultiplyAdd(self.combiner(), sizes),
                )
            }
            Op::CooperativeMatrixLoadKHR => {
                let transfer = self.matrix_transfer(inst, ty, to, &args[1..])?;
                self.meet(inst.op, Reach::Subgroup, &[], to, Detail::Transfer(transfer))?;
                self.moved(to, ty)
            }
            _ => {
                let (ty, from) = (self.module[args[1]].ty, self.span(args[1])?);
                let share = self.scratch(from.len)?;
                self.transfer(from, share, ty)?;
                let transfer = self.matrix_transfer(inst, ty, share, &args[2..])?;
                self.meet(inst.op, Reach::Subgroup, &[], to, Detail::Transfer(transfer))
            }
        }
    }

    fn dimensions(&self, ty: TypeId) -> Result<[u64; 2], Stop> {
        match self.module.types[ty] {
            Type::CooperativeMatrix { scope: Scope::Subgroup, .. } => self.layouts.dimensions(ty),
            _ => Err(self.unsupported("on a matrix whose scope is not the subgroup")),
        }
    }

    /// `rest` starts with the layout and the stride.
    fn matrix_transfer(
        &mut self,
        inst: &Inst,
        ty: TypeId,
        share: Span,
        rest: &[ValueId],
    ) -> Result<MatrixTransfer, Stop> {
        let (pointer, [rows, columns]) = (inst.args[0], self.dimensions(ty)?);
        let component =
            self.module.types.component(ty).ok_or_else(|| self.unsupported("on this type"))?;
        let row_major = match CooperativeMatrixLayout::from_u32(self.integer(rest[0])? as u32) {
            Some(CooperativeMatrixLayout::RowMajorKHR) => true,
            Some(CooperativeMatrixLayout::ColumnMajorKHR) => false,
            _ => return Err(self.unsupported("with this layout")),
        };
        let pointee =
            self.pointee(pointer).ok().and_then(|pointee| self.module.types.shape(pointee));
        let (unit, count) = pointee.unwrap_or((component, 1));
        Ok(MatrixTransfer {
            rows,
            columns,
            row_major,
            unit: unit.bytes() as u64 * u64::from(count),
            plan: Plan::run(component, 1),
            memory_operands: self.memory_operands(&inst.literals).0,
            pointer: self.slot(pointer)?,
            stride: self.slot(*rest.get(1).ok_or_else(|| self.unsupported("with no stride"))?)?,
            share,
        })
    }

    fn combiner(&self) -> Combiner {
        Combiner::prepare(self.module, self.current, self.input.rules)
    }

    pub(super) fn meet(
        &mut self,
        op: Op,
        scope: Reach,
        args: &[ValueId],
        to: Span,
        detail: Detail,
    ) -> Result<(), Stop> {
        use Op::*;
        if !matches!(scope, Reach::Subgroup | Reach::Workgroup) {
            return Err(self.unsupported("with this execution scope"));
        }
        self.code.uses_lanes |= scope == Reach::Subgroup || matches!(detail, Detail::Derivative(_));
        let ty = self.component(self.current).unwrap_or(ScalarType::Bool);
        let collective =
            Box::new(Collective { op, scope, args: self.spans(args)?, to, ty, detail });
        match op {
            GroupNonUniformBallotBitExtract
            | GroupNonUniformBallotBitCount
            | GroupNonUniformBallotFindLSB
            | GroupNonUniformBallotFindMSB => {
                self.emit(Action::ReadBallot(collective));
                self.blur_in_draw(to);
            }
            _ => {
                self.note_meeting(&collective);
                self.emit(Action::Meet(collective));
            }
        }
        Ok(())
    }
}
