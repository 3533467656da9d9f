//! Keeps the values of the traced invocations.

use super::{Invocation, Machine};
use crate::{
    AtomicAccess, AtomicHistory, Instance, Scalar, Trace, Traced, limits,
    memory::Address,
    ordering::History,
    program::{Atomic, ObjectStorage, TracePoint},
};
use assay_ir::ValueId;
use std::collections::HashMap;

/// A space and an offset in it.
type Spot = (usize, usize);

#[derive(Default)]
pub struct Tracer {
    instances: Vec<Instance>,
    /// Once the trace is full: the last instance of each instruction, with its turn.
    latest: HashMap<ValueId, (u64, Instance)>,
    turn: u64,
    /// For each history that is still open: where each result is stored.
    stores: HashMap<Spot, Vec<Option<Spot>>>,
    histories: Vec<AtomicHistory>,
    /// Where the running instruction has put a texel, to which no pointer leads.
    pub written_texel: Option<Spot>,
}

impl Machine<'_> {
    pub(super) fn trace(&mut self, invocation: &Invocation, point: &TracePoint) {
        let written_texel = self.tracer.written_texel.take();
        if !invocation.is_traced {
            return;
        }
        let registers = &invocation.registers;
        let address = point.pointer.and_then(|pointer| {
            let address = Address::from_bits(registers[pointer].bits());
            let object = self.object(address);
            let ObjectStorage::Shared(space) = object.home else { return None };
            (space < self.program.objects.buffer_count())
                .then_some((space, object.base.checked_add_signed(address.offset as isize)?))
        });
        let instance = Instance {
            instruction: self.here.0,
            invocation: self.program.grid.global_id(invocation.id),
            operands: point.operands.iter().map(|&operand| registers[operand].to_vec()).collect(),
            result: registers[point.result].to_vec(),
            address: address.or(written_texel),
        };
        let tracer = &mut self.tracer;
        tracer.turn += 1;
        if tracer.instances.len() < limits::TRACED_INSTANCES {
            let scalars: usize = instance.operands.iter().map(|operand| operand.len() + 1).sum();
            self.held_bytes += (scalars + instance.result.len()) * size_of::<Scalar>();
            tracer.instances.push(instance);
        } else {
            tracer.latest.insert(instance.instruction, (tracer.turn, instance));
        }
    }

    pub(super) fn trace_atomic(
        &mut self,
        invocation: &Invocation,
        atomic: &Atomic,
        space: usize,
        offset: usize,
    ) {
        if self.settings.trace == Traced::Atomics {
            let place = self.stored_at(invocation, atomic);
            let place = place.filter(|place| place.0 < self.program.objects.buffer_count());
            self.tracer.stores.entry((space, offset)).or_default().push(place);
            self.held_bytes += size_of::<AtomicAccess>();
        }
    }

    pub(super) fn trace_history(
        &mut self,
        space: usize,
        offset: usize,
        history: &History,
        is_last: bool,
    ) {
        if self.settings.trace != Traced::Atomics {
            return;
        }
        let stores = self.tracer.stores.remove(&(space, offset)).unwrap_or_default();
        let events = history.events.iter().zip(stores).enumerate();
        let accesses = events.map(|(index, (event, stored_at))| AtomicAccess {
            instruction: event.atomic.instruction,
            invocation: event.invocation,
            phase: history.phase_of(index),
            operand: event.operand,
            comparator: event.comparator,
            stored_at,
        });
        self.tracer.histories.push(AtomicHistory {
            buffer: (space < self.program.objects.buffer_count()).then_some(space),
            offset,
            ty: history.events[0].atomic.ty,
            start: history.start,
            is_last,
            accesses: accesses.collect(),
        });
    }

    pub(super) fn finish_trace(&mut self) -> Trace {
        if self.settings.trace == Traced::Off {
            return Trace::default();
        }
        let Tracer { mut instances, latest, histories, .. } = std::mem::take(&mut self.tracer);
        let abridged = !latest.is_empty();
        let mut latest: Vec<_> = latest.into_values().collect();
        latest.sort_unstable_by_key(|entry| entry.0);
        instances.extend(latest.into_iter().map(|entry| entry.1));
        let constants = self.module.values.iter().filter(|(_, value)| value.def.is_constant());
        let constants = constants
            .filter_map(|(id, _)| Some((id, self.program.values.constant(id).ok()?.to_vec())));
        Trace { instances, abridged, constants: constants.collect(), histories }
    }
}
