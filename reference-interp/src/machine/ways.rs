//! Follows every way that a branch or an index on a set may go, and joins them where they meet.
//!
//! Each way has its own registers and variables. The one that is furthest behind runs next, so two
//! that reach one block are there at once. Just one way is real: it has the concrete values. What
//! other invocations could tell apart, such as a barrier on one way only, is a doubt about the run.

use super::{Invocation, Machine, tentative::Tentative};
use crate::{
    Atomics, Cause, DoubtKind, Reason, Scalar, Stop, limits,
    memory::Contents,
    program::{Action, Atomic, Label, Registers, Slot, Step},
};
use assay_ir::ScalarType;
use std::{mem::swap, sync::Arc};

#[derive(Clone)]
struct Way<'a> {
    step: u32,
    calls: Vec<u32>,
    registers: Registers<'a>,
    variables: Contents,
    stores: Tentative,
    /// It parted from others at an index, and its pointer is of use only until they are joined.
    is_within_block: bool,
}

/// A step that a set decides.
struct Choice {
    slot: Slot,
    kind: DoubtKind,
    bits: u32,
}

impl<'a> Way<'a> {
    fn swap_with(&mut self, invocation: &mut Invocation<'a>) {
        swap(&mut self.step, &mut invocation.step);
        swap(&mut self.calls, &mut invocation.calls);
        swap(&mut self.registers, &mut invocation.registers);
        swap(&mut self.variables, &mut invocation.variables);
    }

    fn has_ended(&self, steps: &[Step]) -> bool {
        self.calls.is_empty() && matches!(steps[self.step as usize].action, Action::Return)
    }

    /// Sorts by time. All that have ended are at one place.
    fn position(&self, steps: &[Step]) -> impl Iterator<Item = u32> {
        let step = if self.has_ended(steps) { u32::MAX } else { self.step };
        self.calls.iter().copied().chain([step])
    }

    fn bytes(&self) -> usize {
        self.registers.footprint() + self.variables.footprint() + self.stores.footprint()
    }

    fn join(&mut self, mut other: Self, cause: Cause) {
        if other.stores.is_real {
            swap(self, &mut other);
        }
        self.registers.join(&other.registers, |a, b| a.either(b, None, cause));
        self.variables.join(&other.variables, |a, b, ty| a.either(b, Some(ty), cause));
        self.stores.join(&other.stores);
    }
}

impl Choice {
    fn at(step: &Step, registers: &Registers) -> Option<Self> {
        let (slot, kind, bits) = match &step.action {
            &Action::Branch { condition, .. } => (condition, DoubtKind::Branch, 1),
            &Action::Switch { selector, .. } => (selector, DoubtKind::Branch, 64),
            Action::Chain(chain) => {
                let index = chain.open_index(registers)?;
                (index.slot, DoubtKind::Index, index.bits)
            }
            _ => return None,
        };
        (!registers[slot].is_exact()).then_some(Self { slot, kind, bits })
    }
}

impl Machine<'_> {
    /// For an invocation that stands at a step which a set decides. If true, it is now at another
    /// step, or the run is in doubt.
    #[cold]
    pub(super) fn explore(&mut self, invocation: &mut Invocation) -> Result<bool, Stop> {
        let step = &self.program.code.steps[invocation.step as usize];
        let choice = Choice::at(step, &invocation.registers);
        let Some(Choice { slot, kind, .. }) =
            choice.filter(|choice| self.may_follow(choice, &invocation.registers))
        else {
            return Ok(false);
        };
        let deciding = invocation.registers[slot];
        self.here.0 = step.value;
        if self.first_choice.is_none() {
            self.first_choice = Some(self.doubt_here(kind.clone(), Some(&deciding)));
        }
        let mut real = Way {
            step: 0,
            calls: Vec::new(),
            registers: Registers::new(&[], 0),
            variables: Contents::default(),
            stores: Tentative::new(
                deciding
                    .origin()
                    .unwrap_or(Cause { instruction: step.value, reason: Reason::Borderline }),
            ),
            is_within_block: false,
        };
        real.swap_with(invocation);
        let mut ways = vec![real];
        let joined = self.follow(invocation, &mut ways);
        let real = ways.iter_mut().find(|way| way.stores.is_real);
        let real = real.ok_or_else(|| Stop::Internal("no way is the real one".into()))?;
        real.swap_with(invocation);
        match joined {
            Ok(true) => real.stores.commit(&mut self.spaces),
            // If it was the real way that stopped, it stops again there.
            Ok(false) | Err(Stop::Undefined(_) | Stop::Unsupported(_)) => {
                self.here.0 = step.value;
                self.doubt(kind, Some(&deciding));
            }
            Err(stop) => return Err(stop),
        }
        Ok(true)
    }

    fn may_follow(&self, choice: &Choice, registers: &Registers) -> bool {
        let deciding = registers[choice.slot];
        let is_borderline = deciding.origin().is_some_and(|it| it.reason == Reason::Borderline);
        let is_few = || {
            let ty = ScalarType::unsigned(choice.bits);
            !choice.slot.is_constant() && deciding.members(ty, limits::INDEX_WAYS).is_some()
        };
        self.doubt.is_none()
            && !self.settings.as_device
            && !deciding.is_poison()
            // What atomics return is tied together by their order, which separate ways would lose.
            && (is_borderline || !self.program.code.reads_atomics)
            && (choice.kind == DoubtKind::Branch || is_few())
    }

    /// Runs the ways until they are one. False if they cannot be joined.
    fn follow<'r>(
        &mut self,
        invocation: &mut Invocation<'r>,
        ways: &mut Vec<Way<'r>>,
    ) -> Result<bool, Stop> {
        let steps = &self.program.code.steps[..];
        let mut unreal_fuel = 0;
        loop {
            let earliest = ways.iter().enumerate().min_by(|(_, a), (_, b)| {
                let by_time = || a.position(steps).cmp(b.position(steps));
                b.is_within_block.cmp(&a.is_within_block).then_with(by_time)
            });
            let Some((index, way)) = earliest else { return Ok(false) };
            let (step, fuel, is_real) = (&steps[way.step as usize], self.fuel, way.stores.is_real);
            match Choice::at(step, &way.registers) {
                Some(choice) if self.may_follow(&choice, &way.registers) => {
                    if !self.part(ways, index, step, &choice)? {
                        return Ok(false);
                    }
                }
                None if self.may_try(&step.action) => self.advance(invocation, &mut ways[index])?,
                _ => return Ok(false),
            }
            self.join_those_that_meet(ways)?;
            unreal_fuel += if is_real { 0 } else { fuel - self.fuel };
            if self.doubt.is_some() || unreal_fuel > limits::UNREAL_FUEL {
                return Ok(false);
            } else if ways.len() == 1 {
                return Ok(true);
            }
        }
    }

    /// Adds a way for each outcome but the concrete one. False if there would be too many.
    fn part(
        &mut self,
        ways: &mut Vec<Way>,
        index: usize,
        step: &Step,
        choice: &Choice,
    ) -> Result<bool, Stop> {
        let deciding = ways[index].registers[choice.slot];
        let labels = step.action.labels_for(&deciding);
        let mut outcomes: Vec<u64> = match choice.kind {
            DoubtKind::Branch => labels.iter().map(|label| label.0.into()).collect(),
            _ => {
                let members =
                    deciding.members(ScalarType::unsigned(choice.bits), limits::INDEX_WAYS);
                [deciding.bits()].into_iter().chain(members.unwrap_or_default()).collect()
            }
        };
        let concrete = outcomes[0];
        outcomes.sort_unstable();
        outcomes.dedup();
        outcomes.retain(|&outcome| outcome != concrete);
        let (count, bytes) = (ways.len() + outcomes.len(), ways[index].bytes());
        if count > limits::WAYS || count * bytes > limits::WAYS_BYTES {
            return Ok(false);
        }
        let first_new = ways.len();
        for _ in &outcomes {
            self.spend(copying_fuel(bytes))?;
            let mut way = ways[index].clone();
            way.stores.is_real = false;
            ways.push(way);
        }
        for (index, outcome) in (first_new..).zip(outcomes).chain([(index, concrete)]) {
            let way = &mut ways[index];
            way.is_within_block = choice.kind == DoubtKind::Index;
            if way.is_within_block {
                way.registers[choice.slot] = Scalar::exact(outcome);
            } else {
                // Which lanes it runs with is open, until a merge block restores its path.
                let path = &mut way.registers[self.program.code.path];
                *path = Scalar::any(path.bits());
                way.step = self.enter(Label(outcome as u32))? as u32;
            }
        }
        Ok(true)
    }

    fn join_those_that_meet(&mut self, ways: &mut Vec<Way>) -> Result<(), Stop> {
        let steps = &self.program.code.steps[..];
        for later in (1..ways.len()).rev() {
            let meets = |way: &Way| {
                !way.is_within_block
                    && !ways[later].is_within_block
                    && way.position(steps).eq(ways[later].position(steps))
            };
            if let Some(earlier) = ways[..later].iter().position(meets) {
                let other = ways.swap_remove(later);
                let (fuel, cause) = (copying_fuel(other.bytes()), other.stores.cause);
                ways[earlier].join(other, cause);
                self.spend(fuel)?;
            }
        }
        Ok(())
    }

    /// Whether a step can run on a way that may not be taken.
    fn may_try(&self, action: &Action) -> bool {
        use Action::*;
        match action {
            Copy { .. } | Move { .. } | Moved { .. } | Gather { .. } | Fill { .. } => true,
            Simple { .. } | Float { .. } | Compute { .. } | Choose { .. } | BuiltIn { .. } => true,
            Extract { .. } | Insert { .. } | Shuffle { .. } | Chain(_) | Pointer { .. } => true,
            Load { .. } | Store { .. } | CopyBytes { .. } | Forget { .. } | ReadBallot(_) => true,
            Integer { .. } | Regrouping { .. } | Count(_) | Decide { .. } | Trace(_) | Blur(..) => {
                true
            }
            Jump(_) | Branch { .. } | Switch { .. } | Call(_) | Return | Exit(_) => true,
            // One that may or may not run is one whose operand may be the identity.
            Atomic(atomic) => {
                matches!(self.settings.atomics, Atomics::Open)
                    && !self.program.code.synchronizes
                    && !atomic.is_used
                    && atomic.combiner.as_ref().is_some_and(|it| it.identity().is_some())
            }
            _ => false,
        }
    }

    /// Runs a way to the start of another block, or to a step that it cannot simply run.
    fn advance<'r>(
        &mut self,
        invocation: &mut Invocation<'r>,
        way: &mut Way<'r>,
    ) -> Result<(), Stop> {
        let is_traced = invocation.is_traced;
        invocation.is_traced &= way.stores.is_real;
        way.swap_with(invocation);
        let (is_real, cause) = (way.stores.is_real, way.stores.cause);
        let mut stand_in = Tentative::new(cause);
        stand_in.is_real = is_real;
        self.tentative = Some(std::mem::replace(&mut way.stores, stand_in));
        let stands_at_index = self.run_block(invocation);
        self.tentative.take().into_iter().for_each(|stores| way.stores = stores);
        way.swap_with(invocation);
        invocation.is_traced = is_traced;
        way.is_within_block = stands_at_index?;
        Ok(())
    }

    /// True if it ends at an index that a set decides.
    fn run_block(&mut self, invocation: &mut Invocation) -> Result<bool, Stop> {
        loop {
            let step = &self.program.code.steps[invocation.step as usize];
            let registers = &mut invocation.registers;
            if let Some(choice) = Choice::at(step, registers) {
                return Ok(choice.kind == DoubtKind::Index);
            } else if !self.may_try(&step.action) {
                return Ok(false);
            }
            let mut label = None;
            match &step.action {
                &Action::Copy { from, to } => registers[to] = registers[from],
                Action::Move { from, to, rule } => registers[*to] = rule.apply(registers[*from]),
                Action::Simple { operation, a, b, to }
                | Action::Integer { operation, a, b, to, .. }
                | Action::Float { operation, a, b, to, .. }
                | Action::Regrouping { operation, a, b, to } => {
                    self.simple(registers, step.value, operation, [*a, *b, *to])?
                }
                Action::Atomic(atomic) => {
                    self.here.0 = step.value;
                    self.try_atomic(invocation, atomic)?
                }
                &Action::Jump(to) => label = Some(to),
                Action::Branch { condition: slot, .. } | Action::Switch { selector: slot, .. } => {
                    label = step.action.labels_for(&registers[*slot]).first().copied()
                }
                &Action::Call(to) => {
                    invocation.calls.push(invocation.step);
                    label = Some(to);
                }
                &Action::Exit(to) => {
                    invocation.calls.clear();
                    label = Some(to);
                }
                Action::Return => {
                    invocation.step = invocation.calls.pop().map_or(invocation.step, |at| at + 1);
                    return Ok(false);
                }
                _ => self.rare_step(invocation, step)?,
            }
            if let Some(label) = label {
                invocation.step = self.enter(label)? as u32;
                return Ok(false);
            }
            invocation.step += 1;
        }
    }

    fn try_atomic(&mut self, invocation: &mut Invocation, atomic: &Atomic) -> Result<(), Stop> {
        let identity = atomic.combiner.as_ref().and_then(|it| it.identity());
        let (Some(identity), Some(stores)) = (identity, &mut self.tentative) else {
            return Err(Stop::Internal("an atomic with no identity was tried".into()));
        };
        let operand = self.program.code.spare;
        invocation.registers[operand] =
            stores.perhaps(invocation.registers[atomic.operand], identity, atomic.ty);
        stores.forget();
        self.atomic(invocation, &Arc::new(Atomic { operand, ..atomic.clone() })).map(drop)
    }
}

fn copying_fuel(bytes: usize) -> u64 {
    1 + bytes as u64 / 256
}
