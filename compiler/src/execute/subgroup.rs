//! One subgroup: it runs a block at a time, for the lanes that wait there.

use super::{
    memory::{Memory, Place, StoreQueue, is_unshared},
    registers::{MAX_LANES, Mask, Registers},
    texture::TextureUnit,
};
use crate::{
    alu::{Alu, soft},
    machine::{
        Action, Edge, Exit, Field, Instruction, Operand, Program, Span, SystemValue,
        TextureDescriptor, Update,
    },
    printing::PrintBuffer,
    random::Random,
};

/// What the subgroups of a run share.
pub struct Device<'a> {
    pub memory: Memory<'a>,
    pub textures: &'a [TextureDescriptor],
    pub random: Random,
    pub prints: PrintBuffer,
    /// The work done so far, in instructions or their like.
    pub steps: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Ready,
    AtBarrier,
    Done,
}

#[derive(Clone, Copy)]
pub struct Workgroup {
    pub id: [u32; 3],
    /// Its place among the workgroups that run at the same time.
    pub resident: usize,
    /// Set if it is one subgroup of a draw's items.
    pub lanes: Option<Lanes>,
}

/// How a subgroup starts.
#[derive(Clone, Copy)]
pub struct Lanes {
    running: Mask,
    helpers: Mask,
}

impl Lanes {
    /// The first `count`. Those that `is_helper` leaves out are no helpers.
    pub fn new(count: usize, is_helper: &[bool]) -> Self {
        let running = Mask::first(count as u32);
        Self { running, helpers: running.filter(|lane| is_helper.get(lane) == Some(&true)) }
    }
}

pub struct Subgroup {
    pub workgroup: Workgroup,
    index: u32,
    registers: Registers,
    block: usize,
    next: usize,
    /// The inactive lanes by the block that they wait at, the earliest block last.
    waiting: Vec<(usize, Mask)>,
    /// The lanes that have already done the atomic at `next`.
    served: Mask,
    helpers: Mask,
    queue: StoreQueue,
    /// Of the next print, each with its lane.
    arguments: Vec<(usize, u64)>,
}

impl Subgroup {
    pub fn new(program: &Program, workgroup: Workgroup, index: u32) -> Self {
        let width = program.geometry.width;
        let count = width.min(program.geometry.invocations() - index * width);
        let Lanes { running, helpers } =
            workgroup.lanes.unwrap_or_else(|| Lanes::new(count as usize, &[]));
        Self {
            workgroup,
            index,
            registers: Registers::new(program.registers, width, running),
            block: 0,
            next: 0,
            waiting: Vec::new(),
            served: Mask(0),
            helpers,
            queue: StoreQueue::default(),
            arguments: Vec::new(),
        }
    }

    /// Runs until the device has done `deadline` steps, or the subgroup has to stop.
    pub fn run(&mut self, program: &Program, device: &mut Device, deadline: u64) -> State {
        loop {
            let block = &program.blocks[self.block];
            while let Some(instruction) = block.code.get(self.next) {
                self.next += 1;
                device.steps += 1;
                if let (Action::Alu(op), Some(result)) = (&instruction.action, instruction.result) {
                    self.registers.compute(op, result, &instruction.operands);
                } else if let Some(state) = self.step(instruction, device) {
                    return state;
                } else if device.steps >= deadline {
                    return State::Ready;
                }
            }
            if !self.leave(&block.exit, device) {
                self.queue.drain(&mut device.memory);
                return State::Done;
            }
            if device.steps >= deadline {
                return State::Ready;
            }
        }
    }

    /// Runs anything but arithmetic, and says if the subgroup has to stop.
    fn step(&mut self, instruction: &Instruction, device: &mut Device) -> Option<State> {
        let operands = instruction.operands;
        match instruction.action {
            Action::Wait => return Some(State::AtBarrier),
            Action::Demote => self.helpers.0 |= self.registers.active().0,
            Action::System(SystemValue::Helper) => {
                let helpers = self.helpers;
                self.registers.fill(instruction.result?, &mut |_, lane| helpers.has(lane).into());
            }
            Action::Fence => self.queue.drain(&mut device.memory),
            Action::Atomic { update, bytes, first_lane_only } => {
                let active = self.registers.active();
                let lanes = if first_lane_only { active.lowest() } else { active };
                return self.atomic(instruction, update, bytes, lanes, device);
            }
            Action::Store(field) => {
                for lane in self.registers.active() {
                    let [address, bits, _] = operands.map(|it| self.registers.read(it, lane));
                    self.store(lane, (address, field), bits, device);
                }
            }
            Action::StoreTexel { component } => {
                for lane in self.registers.active() {
                    let [handle, address, value] = operands.map(|it| self.registers.read(it, lane));
                    let unit = TextureUnit::new(device.textures, handle);
                    if let Some((field, bits)) = unit.and_then(|it| it.encode(component, value)) {
                        self.store(lane, (address, field), bits, device);
                    }
                }
            }
            Action::CopyBytes => self.copy_bytes(operands, device),
            Action::PrintArgument(float) => {
                for lane in self.registers.active() {
                    let bits = self.registers.read(operands[0], lane);
                    let wide = float.map_or(bits, |format| soft::widen(format, bits).to_bits());
                    self.arguments.push((lane, wide));
                }
            }
            Action::Print => {
                let arguments = std::mem::take(&mut self.arguments);
                for lane in self.registers.active() {
                    let own = arguments.iter().filter(|it| it.0 == lane).map(|it| it.1);
                    device.prints.store(self.registers.read(operands[0], lane), own.collect());
                }
            }
            Action::Scan(op, span) => {
                let values = self.scan(op, span, operands);
                self.registers.fill(instruction.result?, &mut |_, lane| values[lane]);
            }
            _ => {
                let (workgroup, index, queue) = (self.workgroup, self.index, &mut self.queue);
                self.registers.fill(instruction.result?, &mut |registers, lane| {
                    Lane { registers, lane, workgroup, subgroup: index, queue, device }
                        .compute(instruction)
                });
            }
        }
        None
    }

    #[inline]
    fn store(
        &mut self,
        lane: usize,
        (address, field): (u64, Field),
        bits: u64,
        device: &mut Device,
    ) {
        if self.helpers.has(lane) && !is_unshared(address) {
            return;
        }
        let (address, resident) = (address.wrapping_add(field.offset), self.workgroup.resident);
        if let Some(place) = device.memory.locate(resident, address, field.bytes.into()) {
            self.queue.store(&mut device.memory, address, place, bits);
        }
    }

    /// Serves some of the lanes. Other subgroups may run before the rest, so that even one load of
    /// one address can differ between lanes.
    fn atomic(
        &mut self,
        instruction: &Instruction,
        update: Update,
        bytes: u8,
        lanes: Mask,
        device: &mut Device,
    ) -> Option<State> {
        let left = lanes.without(self.served);
        let drawn = Mask(left.0 & device.random.bits() as u32);
        let batch = if drawn.is_empty() { left } else { drawn };
        for lane in batch {
            let [address, value, comparator] =
                instruction.operands.map(|operand| self.registers.read(operand, lane));
            let place = device.memory.locate(self.workgroup.resident, address, bytes.into());
            let old = place.map_or(0, |place| {
                self.queue.settle(&mut device.memory, &place);
                let old = device.memory.read(&place);
                let new = match update {
                    _ if self.helpers.has(lane) => old,
                    Update::Replace => value,
                    Update::ReplaceIfEqual if old == comparator => value,
                    Update::Keep | Update::ReplaceIfEqual => old,
                    Update::Combine(op) => op.evaluate([old, value, 0]),
                };
                device.memory.write(&place, new);
                old
            });
            self.registers.write(instruction.result?, lane, old);
        }
        if batch == left {
            self.served = Mask(0);
        } else {
            self.served.0 |= batch.0;
            self.next -= 1;
        }
        Some(State::Ready)
    }

    fn copy_bytes(&mut self, operands: [Operand; 3], device: &mut Device) {
        self.queue.drain(&mut device.memory);
        for lane in self.registers.active() {
            let [target, source, bytes] =
                operands.map(|operand| self.registers.read(operand, lane));
            let locate = |address| device.memory.locate(self.workgroup.resident, address, bytes);
            if let (Some(target), Some(source)) = (locate(target), locate(source)) {
                device.memory.copy(&target, &source);
                device.steps += bytes / 16;
            }
        }
    }

    fn scan(&self, op: Alu, span: Span, [value, identity, _]: [Operand; 3]) -> [u64; MAX_LANES] {
        let size = if let Span::Cluster(size) = span { size as usize } else { MAX_LANES };
        let identity = self.registers.read_first(identity);
        let mut totals = [None; MAX_LANES];
        let mut values = [0; MAX_LANES];
        for lane in self.registers.active() {
            let (before, own) = (totals[lane / size], self.registers.read(value, lane));
            let after = before.map_or(own, |before| op.evaluate([before, own, 0]));
            values[lane] = if span == Span::Exclusive { before.unwrap_or(identity) } else { after };
            totals[lane / size] = Some(after);
        }
        match span {
            Span::Cluster(_) => std::array::from_fn(|lane| totals[lane / size].unwrap_or(identity)),
            Span::Inclusive | Span::Exclusive => values,
        }
    }

    /// Sends the active lanes along their edges and picks the next block, if any lane is left.
    fn leave(&mut self, exit: &Exit, device: &mut Device) -> bool {
        device.steps += 1 + exit.cases.len() as u64;
        if exit.selector.is_vector() {
            self.split(exit, device);
        } else if let Some(edge) = exit.edge_for(self.registers.read_first(exit.selector)) {
            self.copy(edge, device);
            if self.waiting.last().is_none_or(|&(block, _)| edge.target < block) {
                (self.block, self.next) = (edge.target, 0);
                return true;
            }
            self.wait_at(edge.target);
        }
        let Some((block, lanes)) = self.waiting.pop() else { return false };
        (self.block, self.next) = (block, 0);
        self.registers.activate(lanes);
        true
    }

    /// The copies of one edge may overwrite the selector, but only in lanes that have left.
    fn split(&mut self, exit: &Exit, device: &mut Device) {
        let mut left = self.registers.active();
        let cases = exit.cases.iter().map(|(case, edge)| (Some(*case), edge));
        for (case, edge) in cases.chain(exit.otherwise.iter().map(|edge| (None, edge))) {
            let takes =
                |lane| case.is_none_or(|case| self.registers.read(exit.selector, lane) == case);
            let lanes = left.filter(takes);
            if !lanes.is_empty() {
                left = left.without(lanes);
                self.registers.activate(lanes);
                self.copy(edge, device);
                self.wait_at(edge.target);
            }
        }
    }

    #[inline]
    fn copy(&mut self, edge: &Edge, device: &mut Device) {
        device.steps += edge.copies.len() as u64;
        for &(target, source) in &edge.copies {
            self.registers.compute(&Alu::Copy, target, &[source, Operand::ZERO, Operand::ZERO]);
        }
    }

    /// Has the active lanes join those that wait at a block.
    fn wait_at(&mut self, target: usize) {
        let lanes = self.registers.active();
        match self.waiting.binary_search_by(|(block, _)| target.cmp(block)) {
            Ok(index) => self.waiting[index].1.0 |= lanes.0,
            Err(index) => self.waiting.insert(index, (target, lanes)),
        }
    }
}

/// What one lane sees while it computes a result.
struct Lane<'a, 'm> {
    registers: &'a Registers,
    lane: usize,
    workgroup: Workgroup,
    subgroup: u32,
    queue: &'a mut StoreQueue,
    device: &'a mut Device<'m>,
}

impl Lane<'_, '_> {
    fn compute(mut self, instruction: &Instruction) -> u64 {
        let [first, ..] = instruction.operands;
        let [a, b, c] = instruction.operands.map(|operand| self.registers.read(operand, self.lane));
        match instruction.action {
            Action::System(SystemValue::Lane) => self.lane as u64,
            Action::System(SystemValue::Subgroup) => self.subgroup.into(),
            Action::System(SystemValue::Workgroup { axis }) => self.workgroup.id[axis].into(),
            Action::Load(field) => self.load(a.wrapping_add(field.offset), field.bytes.into()),
            Action::Texture(request) => TextureUnit::new(self.device.textures, a)
                .map_or(0, |unit| {
                    unit.answer(request, [b, c], |address, bytes| self.load(address, bytes))
                }),
            Action::BytesLeft => {
                self.device.memory.rest(self.workgroup.resident, a).as_ref().map_or(0, Place::len)
                    as u64
            }
            Action::Gather(op) => {
                self.device.steps += b / 4;
                let slots = (0..b).map(|slot| self.load(a + 8 * slot, 8));
                slots.reduce(|total, slot| op.evaluate([total, slot, 0])).unwrap_or(c)
            }
            Action::Ballot => self
                .registers
                .active()
                .filter(|lane| self.registers.read(first, lane) != 0)
                .0
                .into(),
            Action::Shuffle => self.registers.read_across(first, b) & c,
            // `Subgroup::step` runs the rest, which work on all lanes at once.
            _ => 0,
        }
    }

    fn load(&mut self, address: u64, bytes: u64) -> u64 {
        let memory = &mut self.device.memory;
        memory.locate(self.workgroup.resident, address, bytes).map_or(0, |place| {
            self.queue.settle(memory, &place);
            memory.read(&place)
        })
    }
}
