//! Turns the functions that an entry point reaches into steps.

mod compute;
mod control;
mod images;
mod interface;
mod memory;
mod print;
mod stage;
mod together;

use super::{
    Action, Code, Label, Layouts, Objects, Ports, Reconvergence, Slot, Span, Step, Target,
    TracePoint, Values,
    layout::Context,
    survey::{LiveRange, Survey},
};
use crate::{Memory, Move, Rules, Scalar, Stop, limits};
use assay_ir::{
    Bindings, Def, Environment, Family, ImageDescriptor, Module, Op, ScalarType, Type, TypeId,
    ValueId,
};
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

#[derive(Clone, Copy)]
pub struct Lowering<'a> {
    pub module: &'a Module,
    pub bindings: &'a Bindings,
    pub memory: &'a Memory,
    pub rules: &'a Rules,
    pub survey: &'a Survey,
    pub reconvergence: Reconvergence,
    pub is_traced: bool,
}

struct Builder<'a, 'm> {
    input: Lowering<'a>,
    module: &'a Module,
    layouts: &'a mut Layouts<'m>,
    values: &'a mut Values,
    objects: Objects,
    code: Code,
    /// The instruction being lowered, its label and the loop around it.
    current: ValueId,
    label: Label,
    nest: Option<u32>,
    /// Registers of this function that no value needs any more, by their length.
    vacant: HashMap<u32, Vec<Slot>>,
    /// Registers that the current instruction needs only while it runs.
    scratch: Vec<Span>,
    /// The values whose registers are vacated when they die.
    temporary: Vec<bool>,
    /// For each pointer that an access chain made, what it knows of its pointee's layout.
    contexts: Vec<Option<Context>>,
    /// For each array of descriptors, how many there are.
    descriptor_counts: HashMap<ValueId, u64>,
    image_arrays: BTreeMap<(u32, u32), Vec<&'a ImageDescriptor>>,
    callees: Vec<Option<control::Callee>>,
    /// Of a graphics stage, with the registers from which each of its inputs starts.
    ports: Option<Ports>,
    fed: HashMap<ValueId, Span>,
}

impl Lowering<'_> {
    pub fn lower(
        self,
        layouts: &mut Layouts,
        values: &mut Values,
    ) -> Result<(Code, Objects), Stop> {
        let module = self.module;
        let mut builder = Builder {
            input: self,
            module,
            layouts,
            values,
            objects: Objects::new(self.memory)?,
            code: Code::default(),
            current: ValueId::from_index(module.values.len()),
            label: Label(0),
            nest: None,
            vacant: HashMap::new(),
            scratch: Vec::new(),
            temporary: vec![false; module.values.len()],
            contexts: vec![None; module.values.len()],
            descriptor_counts: HashMap::new(),
            image_arrays: self.bindings.image_arrays(),
            callees: vec![None; module.functions.len()],
            ports: None,
            fed: HashMap::new(),
        };
        builder.program()?;
        builder.code.ports = builder.ports.map(Arc::new);
        Ok((builder.code, builder.objects))
    }
}

impl Builder<'_, '_> {
    fn is_kernel(&self) -> bool {
        self.module.environment() == Environment::OpenCl
    }

    fn emit(&mut self, action: Action) {
        self.charge(action.cost());
        self.code.steps.push(Step { action, value: self.current, nest: self.nest });
    }

    fn charge(&mut self, fuel: u64) {
        let cost = &mut self.code.targets[self.label.0 as usize].cost;
        *cost = cost.saturating_add(fuel);
    }

    fn new_label(&mut self) -> Label {
        self.code.targets.push(Target::default());
        Label(self.code.targets.len() as u32 - 1)
    }

    fn begin(&mut self, label: Label) {
        self.label = label;
        self.code.targets[label.0 as usize].step = self.code.steps.len() as u32;
        self.charge(1);
    }

    /// Registers that nothing else will ever use.
    fn fresh(&mut self, len: u32) -> Result<Span, Stop> {
        let span = Span { start: Slot::local(self.code.registers), len };
        self.code.registers += len;
        if self.code.registers as usize > limits::LIVE_SCALARS {
            return Err(Stop::limit("live scalars", limits::LIVE_SCALARS));
        }
        Ok(span)
    }

    fn borrow(&mut self, len: u32) -> Result<Span, Stop> {
        match self.vacant.get_mut(&len).and_then(Vec::pop) {
            Some(start) => Ok(Span { start, len }),
            None => self.fresh(len),
        }
    }

    fn scratch(&mut self, len: u32) -> Result<Span, Stop> {
        let span = self.borrow(len)?;
        self.scratch.push(span);
        Ok(span)
    }

    /// Registers for the result of the current instruction.
    fn result(&mut self) -> Result<Span, Stop> {
        let id = self.current;
        let len = self.layouts.scalars(self.module[id].ty)?;
        let is_temporary = self.input.survey.life(id) != LiveRange::Function;
        let span = if is_temporary { self.borrow(len)? } else { self.fresh(len)? };
        self.temporary[id.index()] = is_temporary && len > 0;
        self.values.place(id, span);
        Ok(span)
    }

    fn vacate(&mut self, value: ValueId) {
        if std::mem::take(&mut self.temporary[value.index()])
            && let Ok(span) = self.values.span(value)
        {
            self.vacant.entry(span.len).or_default().push(span.start);
        }
    }

    fn vacate_scratch(&mut self) {
        for span in self.scratch.drain(..) {
            self.vacant.entry(span.len).or_default().push(span.start);
        }
    }

    fn span(&self, value: ValueId) -> Result<Span, Stop> {
        self.values.span(value)
    }

    fn slot(&self, value: ValueId) -> Result<Slot, Stop> {
        Ok(self.span(value)?.start)
    }

    fn spans(&self, values: &[ValueId]) -> Result<Box<[Span]>, Stop> {
        values.iter().map(|&value| self.span(value)).collect()
    }

    fn exact(&mut self, bits: u64) -> Result<Slot, Stop> {
        self.values.add_one(Scalar::exact(bits))
    }

    fn component(&self, value: ValueId) -> Result<ScalarType, Stop> {
        let component = self.module.types.component(self.module[value].ty);
        component.ok_or_else(|| self.unsupported("on this type"))
    }

    fn is_pointer(&self, value: ValueId) -> bool {
        matches!(self.module.types[self.module[value].ty], Type::Pointer { .. })
    }

    fn is_cooperative(&self, ty: TypeId) -> bool {
        matches!(self.module.types[ty], Type::CooperativeMatrix { .. })
    }

    /// An operand that must be a constant.
    fn integer(&self, value: ValueId) -> Result<u64, Stop> {
        self.layouts
            .integer(value)
            .ok_or_else(|| self.unsupported("with a scope, order or layout that is no constant"))
    }

    fn unsupported(&self, how: &str) -> Stop {
        Stop::Unsupported(format!("{} {how}", crate::Site::new(self.module, self.current, None)))
    }

    fn copy(&mut self, from: Span, to: Span) {
        match from.len {
            0 => {}
            _ if from == to => {}
            1 => self.emit(Action::Copy { from: from.start, to: to.start }),
            _ => self.emit(Action::Gather { parts: Box::new([from]), to: to.start }),
        }
    }

    /// A copy that the module asks for, in which floats need not keep their special values.
    fn transfer(&mut self, from: Span, to: Span, ty: TypeId) -> Result<(), Stop> {
        if let Type::Scalar(ty) = self.module.types[ty] {
            match self.move_rule(ty) {
                Some(rule) => self.emit(Action::Move { from: from.start, to: to.start, rule }),
                None => self.copy(from, to),
            }
            return Ok(());
        }
        self.copy(from, to);
        let rules = self.move_rules(ty)?;
        if !rules.is_empty() {
            let plan = self.layouts.plan(ty, Context::default())?;
            self.emit(Action::Moved { value: to, plan, rules });
        }
        Ok(())
    }

    fn move_rule(&self, ty: ScalarType) -> Option<Move> {
        Move::prepare(self.module, self.current, ty, self.input.rules)
    }

    /// The rules for the floats in a type, as the current instruction moves them.
    fn move_rules(&mut self, ty: TypeId) -> Result<Box<[(ScalarType, Move)]>, Stop> {
        let types = match self.module.types[ty] {
            Type::Array { .. } | Type::Struct { .. } => {
                self.layouts.plan(ty, Context::default())?.types.clone()
            }
            _ => self.module.types.component(ty).into_iter().collect(),
        };
        Ok(types.into_iter().filter_map(|ty| Some((ty, self.move_rule(ty)?))).collect())
    }

    fn moved(&mut self, value: Span, ty: TypeId) -> Result<(), Stop> {
        self.transfer(value, value, ty)
    }

    /// `record` is the pointer through which the result of an atomic is stored.
    fn instruction(&mut self, id: ValueId, record: Option<ValueId>) -> Result<(), Stop> {
        self.current = id;
        self.charge(1);
        let value = &self.module[id];
        match &value.def {
            Def::Call(callee, args) => self.call(*callee, args)?,
            Def::Inst(inst) => match inst.op.row().family {
                Family::Memory => self.memory(inst)?,
                Family::Composite => self.composite(inst)?,
                Family::Atomic => self.atomic(inst, record)?,
                Family::Barrier => self.barrier(inst)?,
                Family::Subgroup => self.subgroup(inst)?,
                Family::Derivative => self.derivative(inst)?,
                Family::Matrix => self.matrix(inst)?,
                Family::Image => self.image(inst)?,
                Family::Stage => self.stage_operation(inst)?,
                Family::Integer | Family::Logic | Family::Floating | Family::Conversion => {
                    self.compute(inst)?;
                }
            },
            _ => {}
        }
        self.uniformity(id)?;
        self.trace(id);
        self.vacate_scratch();
        for operand in value.def.operands() {
            if self.input.survey.life(operand) == LiveRange::Until(id) {
                self.vacate(operand);
            }
        }
        if self.input.survey.life(id) == LiveRange::Unused {
            self.vacate(id);
        }
        Ok(())
    }

    fn trace(&mut self, id: ValueId) {
        if !self.input.is_traced {
            return;
        }
        let shown = |value: ValueId| {
            let span = self.span(value).ok().filter(|span| span.len <= limits::TRACED_SCALARS);
            let is_handle = self.module.types[self.module[value].ty].is_handle();
            span.filter(|_| !self.is_pointer(value) && !is_handle).unwrap_or_default()
        };
        let def = &self.module[id].def;
        let operands = if matches!(def, Def::Phi(_)) { Default::default() } else { def.operands() };
        let touches_memory = self.module[id].op().is_some_and(|op| {
            op.row().effect != assay_ir::Effect::Pure
                && op != Op::LifetimeStart
                && op != Op::LifetimeStop
        });
        let pointer = operands.iter().find(|&&operand| touches_memory && self.is_pointer(operand));
        let pointer = pointer.filter(|&&pointer| !self.input.survey.in_registers(pointer));
        let point = TracePoint {
            operands: operands.iter().map(|&operand| shown(operand)).collect(),
            result: shown(id),
            pointer: pointer.and_then(|&pointer| self.slot(pointer).ok()),
        };
        self.current = id;
        self.emit(Action::Trace(Box::new(point)));
    }
}
