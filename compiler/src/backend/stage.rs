//! What a stage of a draw adds: its inputs and outputs, and the instructions that only it has.
//!
//! A variable that lies in its record as it would in memory is used there. Any other is copied, so
//! that a computed index finds its element wherever the slots are.

use super::{Backend, Unit, built_ins::Ids};
use crate::{
    Error,
    alu::Integer,
    interface::{Interface, Layout, Port, Side, Variable, row},
    machine::{Action, Field, Operand, Segment, SystemValue},
    select::{Parts, Site},
    shapes::{Stored, length},
};
use assay_ir::{
    FloatFormat::{F16, F32},
    Op::*,
    PipelineStage, ScalarType, ValueId,
    spirv::BuiltIn,
};
use smallvec::smallvec;

/// The addresses of the two records of the item that an invocation works on.
#[derive(Clone, Copy)]
pub struct Records<'a> {
    pub interface: &'a Interface,
    input: Operand,
    output: Operand,
}

fn word(at: usize) -> Field {
    Field { offset: (at * row::WORD_BYTES) as u64, bytes: row::WORD_BYTES as u8 }
}

impl<'a> Records<'a> {
    pub fn new(unit: &Unit, ids: Ids, interface: &'a Interface) -> Self {
        let wide = unit.emitter.wide();
        let group =
            unit.emitter.emit(Action::System(SystemValue::Workgroup { axis: 0 }), false, &[]);
        let item = match interface.has_shared_outputs() {
            true => group,
            false => wide.mul_add(group, u64::from(unit.geometry.invocations()), ids.slot),
        };
        let record = |segment: Segment, side: &Side| {
            wide.mul_add(item, side.layout.record_bytes() as u64, segment.address(0).into())
        };
        let input = record(Segment::Inputs, &interface.inputs);
        Self { interface, input, output: record(Segment::Outputs, &interface.outputs) }
    }
}

impl Backend<'_> {
    pub(super) fn is_in(&self, stage: PipelineStage) -> bool {
        self.records.is_some_and(|records| records.interface.stage == stage)
    }

    pub(super) fn has_shared_outputs(&self) -> bool {
        self.records.is_some_and(|records| records.interface.has_shared_outputs())
    }

    /// A word of the item's own row of inputs, in a draw.
    pub(super) fn input_word(&self, at: usize) -> Option<Operand> {
        Some(self.load_field(self.records?.input, word(at)))
    }

    pub(super) fn is_helper(&self) -> Operand {
        self.unit.emitter.emit(Action::System(SystemValue::Helper), true, &[])
    }

    /// Gives addresses to the variables that need no copy, and to the payloads.
    pub(super) fn place_in_records(&mut self, payloads: &[ValueId]) {
        let Some(Records { interface, input, output }) = self.records else { return };
        let (wide, Interface { stage, inputs, outputs }) = (self.unit.emitter.wide(), interface);
        let mut sides = vec![(inputs, input)];
        // A geometry shader's outputs go to a new row each time.
        sides.extend((*stage != PipelineStage::Geometry).then_some((outputs, output)));
        for (side, record) in sides {
            for variable in &side.variables {
                if let Some(start) = self.start_in_row(variable, &side.layout) {
                    self.define(variable.id, wide.add(record, start));
                }
            }
        }
        let (side, record) =
            if *stage == PipelineStage::Task { (outputs, output) } else { (inputs, input) };
        for &payload in payloads {
            self.define(payload, wide.add(record, side.layout.payload_start() as u64));
        }
    }

    fn fields(&self, variable: &Variable) -> Result<Vec<Field>, Error> {
        self.unit.shapes.fields(self.unit.module, Stored { ty: variable.element, matrix: None })
    }

    /// Where a variable starts in the item's own row, if all of it is there as it would be in memory.
    fn start_in_row(&self, variable: &Variable, layout: &Layout) -> Option<u64> {
        let is_colour =
            self.is_in(PipelineStage::Fragment) && self.unit.module.is_output_variable(variable.id);
        let start = |(port, field): (&Port, Field)| {
            let offset = layout.offset(port).filter(|_| !is_colour || port.scalar.bits() == 32)?;
            (offset as u64).checked_sub(field.offset)
        };
        let mut starts = variable.ports.iter().zip(self.fields(variable).ok()?).map(start);
        let first = starts.next().filter(|_| variable.rows.is_none())??;
        starts.all(|other| other == Some(first)).then_some(first)
    }

    /// The bytes from one element of a variable's outer array to the next.
    fn row_stride(&self, variable: &Variable) -> u64 {
        let Unit { module, shapes, .. } = self.unit;
        let array =
            module.types.pointee(module[variable.id].ty).filter(|_| variable.rows.is_some());
        array.map_or(0, |array| shapes.stride(array, variable.element))
    }

    /// Copies in the inputs that are not used where they lie.
    pub(super) fn import(&self, is_wanted: impl Fn(&Variable) -> bool) -> Result<(), Error> {
        let Some(Records { interface, input, .. }) = self.records else { return Ok(()) };
        let (emitter, Side { variables, layout }) = (&self.unit.emitter, &interface.inputs);
        for variable in variables.iter().filter(|it| is_wanted(it)) {
            if self.start_in_row(variable, layout).is_some() {
                continue;
            }
            let (first, count) = match variable.rows {
                Some(rows) => (1, length(self.unit.module, rows).min(layout.vertices as u64)),
                None => (0, 1),
            };
            let (base, fields) = (self.lowered(variable.id)?.parts[0], self.fields(variable)?);
            for index in 0..count {
                let row = emitter.wide().add(input, (first + index) * layout.row_bytes() as u64);
                let target = emitter.wide().add(base, index * self.row_stride(variable));
                for (port, &field) in variable.ports.iter().zip(&fields) {
                    let value = match (layout.offset(port), port.built_in) {
                        (Some(at), _) => self.load_field(row, Field { offset: at as u64, ..field }),
                        (None, Some((which, at))) => self.built_in(which, port.scalar)?[at],
                        (None, None) => continue,
                    };
                    emitter.effect(Action::Store(field), &[target, value]);
                }
            }
        }
        Ok(())
    }

    /// Makes what the invocations of an item have stored visible to them all.
    pub(super) fn meet(&self) {
        if self.has_shared_outputs() {
            self.unit.emitter.effect(Action::Fence, &[]);
            self.unit.emitter.effect(Action::Wait, &[]);
        }
    }

    /// What follows the entry point: copies out the outputs that are not used where they lie.
    pub(super) fn export(&self) -> Result<(), Error> {
        let Some(Records { interface, output, .. }) = self.records else { return Ok(()) };
        let (emitter, Side { variables, layout }) = (&self.unit.emitter, &interface.outputs);
        match interface.stage {
            PipelineStage::Geometry | PipelineStage::Task => return Ok(()),
            PipelineStage::Fragment => {
                let is_kept = emitter.not(self.is_helper());
                emitter.effect(Action::Store(word(row::IS_KEPT)), &[output, is_kept]);
            }
            _ => self.meet(),
        }
        for variable in variables.iter().filter(|it| self.start_in_row(it, layout).is_none()) {
            let base = self.lowered(variable.id)?.parts[0];
            let Some(rows) = variable.rows else {
                self.copy_out(variable, layout, [base, output])?;
                continue;
            };
            let (first, room) = match variable.ports.iter().any(|it| it.spot.is_per_primitive) {
                true => (1 + layout.vertices, layout.primitives),
                false => (1, layout.vertices),
            };
            let count = length(self.unit.module, rows).min(room as u64);
            // The invocations take one row each, as often as it takes.
            for start in (0..count).step_by(self.unit.geometry.invocations() as usize) {
                let index = emitter.wide().add(self.ids.slot, start);
                let source = emitter.wide().mul_add(index, self.row_stride(variable), base);
                let target = self.output_row(first as u64, index, count);
                self.copy_out(variable, layout, [source, target])?;
            }
        }
        Ok(())
    }

    /// The address of one of `count` rows of outputs, or null past their end.
    fn output_row(&self, first: u64, index: Operand, count: u64) -> Operand {
        let Some(Records { interface, output, .. }) = self.records else { return Operand::ZERO };
        let (emitter, wide) = (&self.unit.emitter, self.unit.emitter.wide());
        let row_bytes = interface.outputs.layout.row_bytes() as u64;
        let address = wide.mul_add(wide.add(index, first), row_bytes, output);
        emitter.select(wide.less(index, count), address, Operand::ZERO)
    }

    fn copy_out(
        &self,
        variable: &Variable,
        layout: &Layout,
        [source, row]: [Operand; 2],
    ) -> Result<(), Error> {
        let emitter = &self.unit.emitter;
        for (port, field) in variable.ports.iter().zip(self.fields(variable)?) {
            let Some(offset) = layout.offset(port) else { continue };
            let (mut value, mut bytes) = (self.load_field(source, field), field.bytes);
            // Attachments take 32 bits.
            if self.is_in(PipelineStage::Fragment) && port.scalar.bits() == 16 {
                bytes = row::WORD_BYTES as u8;
                value = match port.scalar {
                    ScalarType::Int { signed, .. } => {
                        emitter.ints(Integer::new(port.scalar, signed)).extend(value)
                    }
                    _ => emitter.floats(F32, self.unit.modes.rounding(F32)).round(F16, value),
                };
            }
            emitter.effect(Action::Store(Field { offset: offset as u64, bytes }), &[row, value]);
        }
        Ok(())
    }

    pub(super) fn stage_operation(&self, site: Site) -> Result<Parts, Error> {
        let Records { interface, output, .. } = self.records.ok_or_else(|| site.unsupported())?;
        let (emitter, Side { variables, layout }) = (site.emitter, &interface.outputs);
        let store = |at, address, value| emitter.effect(Action::Store(word(at)), &[address, value]);
        match site.op() {
            // The block ends here, so the lanes never get to say that their fragments are kept.
            Kill | TerminateInvocation => {}
            DemoteToHelperInvocation => {
                emitter.effect(Action::Demote, &[]);
                let tells =
                    |port: &Port| matches!(port.built_in, Some((BuiltIn::HelperInvocation, _)));
                self.import(|variable| variable.ports.iter().any(tells))?;
            }
            IsHelperInvocationEXT => return Ok(smallvec![self.is_helper()]),
            EmitVertex | EndPrimitive => {
                let count = self.load_field(output, word(row::COUNTS));
                let next = self.output_row(1, count, layout.vertices as u64);
                if site.op() == EndPrimitive {
                    store(row::STARTS_STRIP, next, Operand::ONE);
                    return Ok(Parts::new());
                }
                for variable in variables {
                    self.copy_out(variable, layout, [self.lowered(variable.id)?.parts[0], next])?;
                }
                store(row::COUNTS, output, emitter.wide().add(count, 1));
            }
            SetMeshOutputsEXT | EmitMeshTasksEXT => {
                for (index, count) in site.args.iter().take(3).enumerate() {
                    store(row::COUNTS + index, output, count[0]);
                }
            }
            _ => return Err(site.unsupported()),
        }
        Ok(Parts::new())
    }
}
