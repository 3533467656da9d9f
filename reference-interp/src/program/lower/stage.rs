//! Graphics stages. The entry point is called, so that its outputs are gathered however it ends.

use super::{Builder, interface::depends_on_lanes};
use crate::{
    Reason, Stop,
    program::{
        Action, Collective, Detail, Label, MemoryOperands, Ports, Span,
        layout::Context,
        ports::{SharedVariable, add_pins},
    },
};
use assay_ir::{
    Decorations, Def, Inst, Op, PipelineStage, ValueId,
    spirv::StorageClass::{self, Input, Output},
};

impl Builder<'_, '_> {
    fn stage(&self) -> PipelineStage {
        self.input.survey.stage
    }

    pub(super) fn ports(&mut self) -> Result<&mut Ports, Stop> {
        self.ports.as_mut().ok_or_else(|| Stop::Internal("a dispatch has no ports".into()))
    }

    fn variables_in(&self, class: StorageClass) -> Vec<ValueId> {
        let globals = self.input.survey.globals.iter().copied();
        globals.filter(|&variable| self.class(variable) == class).collect()
    }

    /// Comes before the variables are given their places.
    pub(super) fn open_ports(&mut self) -> Result<(), Stop> {
        let (module, stage) = (self.module, self.stage());
        let (mut inputs, mut outputs, mut starts) = (Vec::new(), Vec::new(), Vec::new());
        for variable in self.variables_in(Input) {
            if !module[variable].decorations.built_in().is_some_and(depends_on_lanes) {
                let (start, data) = (inputs.len() as u32, self.pointee(variable)?);
                add_pins((module, self.layouts), stage, (variable, data), &mut inputs)?;
                starts.push((variable, start, inputs.len() as u32 - start));
            }
        }
        for variable in self.variables_in(Output) {
            let data = self.pointee(variable)?;
            add_pins((module, self.layouts), stage, (variable, data), &mut outputs)?;
        }
        let input = self.fresh(inputs.len() as u32)?;
        self.fed.extend(starts.into_iter().map(|(id, start, len)| (id, input.part(start, len))));
        let own_outputs = if self.input.survey.shares_outputs() { 0 } else { outputs.len() };
        let (output, flags) = (self.fresh(own_outputs as u32)?, self.fresh(3)?);
        self.emit(Action::Fill { from: self.values.zero, to: flags.part(1, 2) });
        self.ports = Some(Ports {
            stage,
            inputs,
            input,
            outputs,
            output,
            shared: Vec::new(),
            payload: None,
            is_helper: flags.at(0),
            is_discarded: flags.at(1),
            trail: flags.at(2),
            exit: self.new_label(),
            subgroup_size: self.layouts.lanes().max(4),
            uses_quads: false,
            tells_quads_apart: false,
        });
        Ok(())
    }

    /// An output that invocations have in common, or the payload of a task.
    pub(super) fn shared_port(&mut self, variable: ValueId) -> Result<(), Stop> {
        let (data, class) = (self.pointee(variable)?, self.class(variable));
        let size = self.layouts.extent(data, Context::of(class))?;
        let object = self.objects.reserve(StorageClass::Workgroup, size)?;
        self.bind(variable, object)?;
        let initializer = match self.module[variable].def {
            Def::Variable { initializer: Some(value), .. } => Some(self.span(value)?),
            _ => None,
        };
        let plan = self.layouts.plan(data, Context::of(class))?;
        let shared = SharedVariable { variable, base: object.base, plan, initializer };
        match class {
            Output => self.ports()?.shared.push(shared),
            _ => self.ports()?.payload = Some(shared),
        }
        Ok(())
    }

    pub(super) fn call_stage(&mut self, entry: Label) -> Result<(), Stop> {
        self.emit(Action::Call(entry));
        let exit = self.ports()?.exit;
        self.begin(exit);
        self.gather_outputs()?;
        self.emit(Action::Return);
        Ok(())
    }

    fn gather_outputs(&mut self) -> Result<Span, Stop> {
        let (output, current, mut start) = (self.ports()?.output, self.current, 0);
        if self.input.survey.shares_outputs() {
            return Ok(output);
        }
        for variable in self.variables_in(Output) {
            self.current = variable;
            let data = self.pointee(variable)?;
            let to = output.part(start, self.layouts.scalars(data)?);
            self.load(variable, to, data, MemoryOperands::PLAIN)?;
            start += to.len;
        }
        self.current = current;
        Ok(output)
    }

    pub(super) fn stage_operation(&mut self, inst: &Inst) -> Result<(), Stop> {
        use Op::*;
        let (op, one) = (inst.op, self.exact(1)?);
        let Ports { is_helper, is_discarded, exit, .. } = *self.ports()?;
        match op {
            Kill | TerminateInvocation => self.copy(one.span(), is_discarded.span()),
            DemoteToHelperInvocation => {
                self.copy(one.span(), is_discarded.span());
                self.copy(one.span(), is_helper.span());
            }
            IsHelperInvocationEXT => self.ask_if_helper()?,
            EmitVertex => self.emit_vertex()?,
            EndPrimitive => self.emit(Action::Signal { op, values: Span::default() }),
            SetMeshOutputsEXT | EmitMeshTasksEXT => {
                let parts = self.spans(&inst.args[..inst.args.len().min(3)])?;
                let values = self.scratch(parts.len() as u32)?;
                self.emit(Action::Gather { parts, to: values.start });
                self.emit(Action::Signal { op, values });
            }
            // Vulkan says where an input is interpolated anew, but not how closely.
            _ => {
                let to = self.result()?;
                self.load(inst.args[0], to, self.module[self.current].ty, MemoryOperands::PLAIN)?;
                self.emit(Action::Blur(to, Reason::Opcode));
            }
        }
        if op.ends_invocation() {
            self.emit(Action::Exit(exit));
        }
        Ok(())
    }

    /// The built-in, too, follows a demotion.
    pub(super) fn ask_if_helper(&mut self) -> Result<(), Stop> {
        let (is_helper, to) = (self.ports()?.is_helper, self.result()?);
        self.copy(is_helper.span(), to);
        Ok(())
    }

    /// Afterwards every output is undefined (SPIR-V 3.3.19).
    fn emit_vertex(&mut self) -> Result<(), Stop> {
        let values = self.gather_outputs()?;
        self.emit(Action::Signal { op: Op::EmitVertex, values });
        for variable in self.variables_in(Output) {
            self.undefine(variable)?;
        }
        Ok(())
    }

    /// For what depends on which lane an invocation is.
    pub(super) fn blur_in_draw(&mut self, value: Span) {
        if self.ports.is_some() {
            self.emit(Action::Blur(value, Reason::LanesOfADraw));
        }
    }

    /// For a step at which invocations meet.
    pub(super) fn note_meeting(&mut self, collective: &Collective) {
        let Some(ports @ Ports { stage: PipelineStage::Fragment, .. }) = &mut self.ports else {
            return;
        };
        let is_checked =
            collective.reads_quad() || matches!(collective.detail, Detail::Derivative(_));
        ports.uses_quads = true;
        ports.tells_quads_apart |= is_checked;
        if is_checked {
            self.leave_trail();
        }
    }

    /// For a step of a fragment shader that all of a primitive must run, or none of it.
    pub(super) fn leave_trail(&mut self) {
        if let Some(Ports { stage: PipelineStage::Fragment, trail, .. }) = self.ports {
            self.emit(Action::Decide { selector: self.values.zero, path: trail });
        }
    }
}
