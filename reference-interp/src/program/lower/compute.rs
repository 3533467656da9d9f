//! Arithmetic, and instructions that rearrange composites.

use super::Builder;
use crate::{
    Operation, Stop,
    program::{Action, MemoryOperands, PointerOp, Span},
};
use assay_ir::{Inst, Op, Type};

impl Builder<'_, '_> {
    pub(super) fn compute(&mut self, inst: &Inst) -> Result<(), Stop> {
        let ty = self.module[self.current].ty;
        let pointer = inst.args.iter().copied().find(|&arg| self.is_pointer(arg));
        let is_scalar = |value| matches!(self.module.shape(value), Some((_, 1)));
        let only_moves_bits = self.input.rules.as_device && is_scalar(self.current);
        match (inst.op, pointer) {
            (Op::Bitcast, None) if only_moves_bits && is_scalar(inst.args[0]) => {
                let (from, to) = (self.span(inst.args[0])?, self.result()?);
                self.copy(from, to);
                Ok(())
            }
            (Op::Select, None) if only_moves_bits => {
                let [condition, accept, reject] = [0, 1, 2].map(|at| self.slot(inst.args[at]));
                let (condition, accept, reject) = (condition?, accept?, reject?);
                let to = self.result()?.start;
                self.emit(Action::Pick { condition, accept, reject, to });
                Ok(())
            }
            (Op::Select, Some(_)) => self.pointer_operation(PointerOp::Select, &inst.args),
            (Op::Select, None) if self.module.types.shape(ty).is_none() => {
                let plan = self.layouts.plan(ty, Default::default())?;
                let arms = [self.span(inst.args[1])?, self.span(inst.args[2])?];
                let (condition, to) = (self.slot(inst.args[0])?, self.result()?);
                self.emit(Action::Choose { condition, arms: Box::new(arms), plan, to });
                self.moved(to, ty)
            }
            (Op::Bitcast, _) if pointer.is_some() || self.is_pointer(self.current) => {
                self.memory(inst)
            }
            (_, Some(_)) if inst.op.row().family == assay_ir::Family::Conversion => {
                self.half_access(inst)
            }
            (_, Some(pointer)) => {
                // The second result goes through the pointer.
                let second = self.pointee(pointer)?;
                let to = self.result()?;
                let both = self.scratch(to.len + self.layouts.scalars(second)?)?;
                let mut args = self.spans(&inst.args)?;
                args[inst.args.len() - 1] = Span::default();
                self.operation(args, both);
                self.copy(both.part(0, to.len), to);
                self.store(
                    pointer,
                    both.part(to.len, both.len - to.len),
                    second,
                    MemoryOperands::PLAIN,
                )
            }
            (_, None) => {
                let (args, to) = (self.spans(&inst.args)?, self.result_in_place()?);
                self.operation(args, to);
                Ok(())
            }
        }
    }

    /// A result that is only stored to a variable in registers, and at once, is computed there.
    fn result_in_place(&mut self) -> Result<Span, Stop> {
        let variable =
            self.input.survey.stored_at_once(self.current).filter(|_| !self.input.is_traced);
        let Some(pointer) = variable else { return self.result() };
        let span = self.span(pointer)?;
        self.values.place(self.current, span);
        Ok(span)
    }

    pub(super) fn operation(&mut self, args: Box<[Span]>, to: Span) {
        let operation = Box::new(Operation::prepare(self.module, self.current, self.input.rules));
        self.emit(match args[..] {
            [a] | [a, _] if operation.is_simple() && to.len == 1 => {
                let (a, b, to) = (a.start, args[args.len() - 1].start, to.start);
                match (operation.quick_integer(), operation.quick_float()) {
                    (Some(quick), _) => Action::Integer { quick, operation, a, b, to },
                    (_, Some(quick)) => Action::Float { quick, operation, a, b, to },
                    _ if operation.may_be_regrouped_quickly() => {
                        Action::Regrouping { operation, a, b, to }
                    }
                    _ => Action::Simple { operation, a, b, to },
                }
            }
            _ => Action::Compute { operation, args, to },
        });
    }

    pub(super) fn composite(&mut self, inst: &Inst) -> Result<(), Stop> {
        let (id, ty) = (self.current, self.module[self.current].ty);
        let args = self.spans(&inst.args)?;
        let to = self.result()?;
        match inst.op {
            Op::CompositeConstruct if self.is_cooperative(ty) => {
                self.emit(Action::Fill { from: args[0].start, to });
            }
            Op::VectorExtractDynamic => {
                self.emit(Action::Extract { vector: args[0], index: args[1].start, to: to.start });
            }
            Op::VectorInsertDynamic => {
                self.copy(args[0], to);
                self.emit(Action::Insert {
                    vector: to,
                    component: args[1].start,
                    index: args[2].start,
                });
            }
            Op::ClShuffle | Op::ClShuffle2 => {
                let (indices, parts) = (args[args.len() - 1], &args[..args.len() - 1]);
                let source = self.scratch(parts.iter().map(|part| part.len).sum())?;
                self.emit(Action::Gather { parts: parts.into(), to: source.start });
                self.emit(Action::Shuffle { source, indices, to });
            }
            _ => {
                if self.picks_matrix_element(inst) {
                    self.emit(Action::TouchMatrixElement);
                }
                if inst.op == Op::CopyObject {
                    self.contexts[id.index()] = self.contexts[inst.args[0].index()];
                }
                let parts = self.values.rearranged(self.module, self.layouts, id, inst)?;
                match &parts.ok_or_else(|| self.unsupported("on this type"))?[..] {
                    &[from] => return self.transfer(from, to, ty),
                    parts => self.emit(Action::Gather { parts: parts.into(), to: to.start }),
                }
            }
        }
        self.moved(to, ty)
    }

    fn picks_matrix_element(&self, inst: &Inst) -> bool {
        let mut ty = match inst.op {
            Op::CompositeExtract => self.module[inst.args[0]].ty,
            Op::CompositeInsert => self.module[inst.args[1]].ty,
            _ => return false,
        };
        for &index in &inst.literals {
            ty = match &self.module.types[ty] {
                Type::CooperativeMatrix { .. } => return true,
                Type::Array { element, .. } => *element,
                Type::Struct { members, .. } => members[index as usize].ty,
                _ => break,
            };
        }
        false
    }
}
