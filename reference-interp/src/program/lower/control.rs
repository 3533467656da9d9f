//! Functions, blocks and edges, and the bookkeeping that tells which invocations run together.
//!
//! A counter for each loop tells the dynamic instances of an instruction apart. The path register
//! takes in every decision, and is reset wherever invocations are sure to rejoin: so those with
//! equal paths at one instance are sure to be there together.

use super::Builder;
use crate::{
    Stop,
    program::{
        Action, Label, Loop, Reconvergence, Slot, Span, Step, flow::Flow, survey::LiveRange,
    },
};
use assay_ir::{
    BlockId, Def, Effect, Family, Function, FunctionId, Merge, Op, Terminator, ValueId,
};
use std::collections::HashMap;

#[derive(Clone, Copy)]
pub struct Callee {
    entry: Label,
    result: Span,
}

/// What is known of the function being lowered.
struct Frame<'a> {
    function: &'a Function,
    flow: &'a Flow,
    result: Span,
    blocks: Vec<BlockPlan>,
    /// For each edge, the phis at its end with the values that it gives them.
    moves: HashMap<(BlockId, BlockId), Vec<(ValueId, ValueId)>>,
}

#[derive(Clone, Copy)]
struct BlockPlan {
    label: Label,
    /// The loop that it heads.
    nest: Option<u32>,
    /// For a header, the path with which the construct was entered.
    entered: Option<Slot>,
}

impl Builder<'_, '_> {
    pub(super) fn program(&mut self) -> Result<(), Stop> {
        let survey = self.input.survey;
        let start = self.new_label();
        self.begin(start);
        self.code.path = self.fresh(1)?.start;
        self.code.spare = self.fresh(1)?.start;
        self.copy(self.values.zero.span(), self.code.path.span());
        for (id, _) in &survey.functions {
            self.declare(*id)?;
        }
        if survey.stage.is_graphics() {
            self.open_ports()?;
        }
        self.globals()?;
        self.arguments(survey.functions[0].0)?;
        let entry = self.callee(survey.functions[0].0)?.entry;
        match survey.stage.is_graphics() {
            true => self.call_stage(entry)?,
            false => self.emit(Action::Jump(entry)),
        }
        survey.functions.iter().try_for_each(|(id, flow)| self.function(*id, flow))
    }

    pub(super) fn call(&mut self, callee: FunctionId, args: &[ValueId]) -> Result<(), Stop> {
        let Callee { entry, result } = self.callee(callee)?;
        for (&parameter, &arg) in self.module.functions[callee].parameters.iter().zip(args) {
            self.transfer(self.span(arg)?, self.span(parameter)?, self.module[arg].ty)?;
        }
        let path = self.code.path.span();
        let rejoins = self.input.survey.converges && self.is_maximal();
        let saved = rejoins.then(|| self.scratch(1)).transpose()?;
        saved.into_iter().for_each(|saved| self.copy(path, saved));
        self.emit(Action::Call(entry));
        saved.into_iter().for_each(|saved| self.copy(saved, path));
        let to = self.result()?;
        self.transfer(result, to, self.module[self.current].ty)
    }

    fn is_maximal(&self) -> bool {
        self.input.reconvergence == Reconvergence::Maximal
    }

    fn callee(&self, id: FunctionId) -> Result<Callee, Stop> {
        self.callees[id.index()].ok_or_else(|| Stop::Internal("a callee was not surveyed".into()))
    }

    /// No function runs twice at once, so its parameters and result have registers of their own.
    fn declare(&mut self, id: FunctionId) -> Result<(), Stop> {
        let function = &self.module.functions[id];
        for &parameter in &function.parameters {
            self.place_for_good(parameter)?;
        }
        let result = self.fresh(self.layouts.scalars(function.result)?)?;
        self.callees[id.index()] = Some(Callee { entry: self.new_label(), result });
        Ok(())
    }

    fn place_for_good(&mut self, value: ValueId) -> Result<(), Stop> {
        let span = self.fresh(self.layouts.scalars(self.module[value].ty)?)?;
        self.values.place(value, span);
        Ok(())
    }

    fn function(&mut self, id: FunctionId, flow: &Flow) -> Result<(), Stop> {
        let Callee { entry, result } = self.callee(id)?;
        let function = &self.module.functions[id];
        self.vacant.clear();
        self.nest = None;
        self.begin(entry);
        let frame = self.frame(function, flow, result)?;
        for &parameter in &function.parameters {
            self.parameter(parameter)?;
        }
        for &variable in &function.variables {
            if self.input.survey.life(variable) != LiveRange::Unused {
                self.own_variable(variable)?;
            }
        }
        self.emit(Action::Jump(frame.blocks[flow.order[0].index()].label));
        // A loop construct holds the blocks that break out of it, and a cycle does not.
        let has_loops = frame.blocks.iter().any(|plan| plan.nest.is_some());
        let cycles = has_loops.then(|| Flow::new(function, false));
        for &block in &flow.order {
            let (plan, first) = (frame.blocks[block.index()], self.code.steps.len());
            self.nest = flow.innermost(block).and_then(|header| frame.blocks[header.index()].nest);
            if flow[block].runs_on {
                self.charge(1)
            } else {
                self.begin(plan.label)
            }
            self.code.targets[self.label.0 as usize].blocks.push((id, block));
            if let Some(nest) = plan.nest {
                self.emit(Action::Count(self.code.loops[nest as usize].counter));
            }
            self.body(&function.blocks[block].body)?;
            let meets = |step: &Step| matches!(step.action, Action::Meet(_) | Action::Call(_));
            let steps = (first as u32..).zip(&self.code.steps[first..]);
            let is_leaving =
                || cycles.as_ref().is_some_and(|it| it.depth(block) < flow.depth(block));
            let leaving = steps.filter(|(_, step)| meets(step) && is_leaving());
            self.code.leaving_loops.extend(leaving.map(|(index, _)| index));
            self.terminator(&frame, block)?;
            function.blocks[block].body.iter().for_each(|&value| self.vacate(value));
        }
        Ok(())
    }

    fn frame<'f>(
        &mut self,
        function: &'f Function,
        flow: &'f Flow,
        result: Span,
    ) -> Result<Frame<'f>, Stop> {
        let unreached = BlockPlan { label: Label(0), nest: None, entered: None };
        let blocks = vec![unreached; function.blocks.len()];
        let mut frame = Frame { function, flow, result, blocks, moves: HashMap::new() };
        let converges = self.input.survey.converges;
        for &block in &flow.order {
            let mut plan = BlockPlan { label: self.new_label(), ..unreached };
            if converges && flow[block].is_header {
                let outer = flow[block].outer.and_then(|outer| frame.blocks[outer.index()].nest);
                let counter = self.fresh(1)?.start;
                plan.nest = Some(self.code.loops.len() as u32);
                self.code.loops.push(Loop { header: plan.label, counter, outer });
            }
            if converges && function.blocks[block].merge.is_some() {
                plan.entered = Some(self.fresh(1)?.start);
            }
            frame.blocks[block.index()] = plan;
            for &id in &function.blocks[block].body {
                let Def::Phi(incoming) = &self.module[id].def else { break };
                self.place_for_good(id)?;
                for &(from, value) in incoming {
                    frame.moves.entry((from, block)).or_default().push((id, value));
                }
            }
        }
        Ok(frame)
    }

    /// An atomic is put off past pure instructions, so that the place of its record is known by then.
    fn body(&mut self, body: &[ValueId]) -> Result<(), Stop> {
        let mut put_off: Vec<ValueId> = Vec::new();
        for &id in body {
            let inst = self.module[id].inst();
            let recasts = inst.is_some_and(|inst| {
                matches!(inst.op, Op::Bitcast | Op::CopyObject) && inst.args[..] == put_off[..]
            });
            if !recasts && !self.may_overtake(id, &put_off) {
                self.catch_up(&mut put_off)?;
            }
            if recasts || inst.is_some_and(|inst| inst.op.row().family == Family::Atomic) {
                put_off.push(id);
            } else {
                self.instruction(id, None)?;
            }
        }
        self.catch_up(&mut put_off)
    }

    fn catch_up(&mut self, put_off: &mut Vec<ValueId>) -> Result<(), Stop> {
        put_off.drain(..).try_for_each(|id| self.instruction(id, self.input.survey.record_of(id)))
    }

    fn may_overtake(&self, id: ValueId, put_off: &[ValueId]) -> bool {
        self.module[id].inst().is_some_and(|inst| {
            let reads_registers =
                inst.op == Op::Load && self.input.survey.in_registers(inst.args[0]);
            (inst.op.row().effect == Effect::Pure || reads_registers)
                && !inst.args.iter().any(|arg| put_off.contains(arg))
        })
    }

    fn terminator(&mut self, frame: &Frame, block: BlockId) -> Result<(), Stop> {
        let found = &frame.function.blocks[block];
        self.current =
            found.terminator.operand().or(found.body.last().copied()).unwrap_or(self.current);
        if let (Some(Merge::Selection { .. }), Some(entered)) =
            (&found.merge, frame.blocks[block.index()].entered)
        {
            self.copy(self.code.path.span(), entered.span());
        }
        let mut detours = HashMap::new();
        let mut label =
            |builder: &mut Self, to: BlockId| match builder.edge_has_steps(frame, block, to) {
                true => *detours.entry(to).or_insert_with(|| builder.new_label()),
                false => frame.blocks[to.index()].label,
            };
        let action = match &found.terminator {
            Terminator::Branch(to) => return self.edge(frame, block, *to),
            &Terminator::Conditional { condition, accept, reject } => {
                let condition = self.slot(condition)?;
                if !self.is_maximal() {
                    self.decide(condition);
                }
                Action::Branch {
                    condition,
                    accept: label(self, accept),
                    reject: label(self, reject),
                }
            }
            Terminator::Switch { selector, default, cases } => {
                let selector = self.slot(*selector)?;
                self.decide(selector);
                let mut cases: Box<[_]> =
                    cases.iter().map(|&(case, to)| (case, label(self, to))).collect();
                cases.sort_by_key(|case| case.0);
                Action::Switch { selector, default: label(self, *default), cases }
            }
            Terminator::Return(value) => {
                if let Some(value) = value {
                    self.copy(self.span(*value)?, frame.result);
                }
                Action::Return
            }
            Terminator::Unreachable => Action::Unreachable,
        };
        self.emit(action);
        let mut detours: Vec<_> = detours.into_iter().collect();
        detours.sort_unstable_by_key(|detour| detour.0);
        for (to, label) in detours {
            self.begin(label);
            self.edge(frame, block, to)?;
        }
        Ok(())
    }

    fn decide(&mut self, selector: Slot) {
        if self.input.survey.converges {
            self.emit(Action::Decide { selector, path: self.code.path });
        }
    }

    fn edge_has_steps(&self, frame: &Frame, from: BlockId, to: BlockId) -> bool {
        let facts = &frame.flow[to];
        let is_marked = facts.is_header || facts.merges.is_some() || facts.continues.is_some();
        (self.input.survey.converges && is_marked) || frame.moves.contains_key(&(from, to))
    }

    fn edge(&mut self, frame: &Frame, from: BlockId, to: BlockId) -> Result<(), Stop> {
        self.phis(frame.moves.get(&(from, to)).map_or(&[], Vec::as_slice))?;
        let (facts, plan, path) =
            (&frame.flow[to], frame.blocks[to.index()], self.code.path.span());
        let is_entry = !frame.flow.is_back_edge(from, to);
        let rejoined = facts
            .merges
            .filter(|_| is_entry)
            .or(facts.continues.filter(|&header| self.is_maximal() && (header != to || !is_entry)));
        if let Some(entered) = rejoined.and_then(|header| frame.blocks[header.index()].entered) {
            self.copy(entered.span(), path);
        }
        if is_entry && let Some(nest) = plan.nest {
            self.copy(self.values.zero.span(), self.code.loops[nest as usize].counter.span());
        }
        if let (true, Some(Merge::Loop { .. }), Some(entered)) =
            (is_entry, &frame.function.blocks[to].merge, plan.entered)
        {
            self.copy(path, entered.span());
        }
        if !facts.runs_on {
            self.emit(Action::Jump(plan.label));
        }
        Ok(())
    }

    /// The phis of a block take their values at once, so one that another reads is saved first.
    fn phis(&mut self, moves: &[(ValueId, ValueId)]) -> Result<(), Stop> {
        let mut sources = Vec::with_capacity(moves.len());
        for &(_, value) in moves {
            let mut source = self.span(value)?;
            if matches!(self.module[value].def, Def::Phi(_)) {
                let saved = self.scratch(source.len)?;
                self.copy(source, saved);
                source = saved;
            }
            sources.push(source);
        }
        for (&(phi, _), source) in moves.iter().zip(sources) {
            self.current = phi;
            self.transfer(source, self.span(phi)?, self.module[phi].ty)?;
        }
        self.vacate_scratch();
        Ok(())
    }
}
