//! The loop that runs one invocation's steps.

use super::{Invocation, Machine};
use crate::{
    DoubtKind, Operation, Scalar, Stop,
    mix::mix,
    program::{Action, Banks, Label, Plan, Registers, Slot, Span, Step},
};
use assay_ir::ValueId;
use smallvec::SmallVec;

/// Why an invocation stopped running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    Ended,
    /// It stands at an instruction that invocations run together.
    Meeting,
    /// It lets others run after an atomic.
    Yielded,
    /// It stands at an atomic that is recorded to read a write that has not run yet.
    Stalled,
}

impl Machine<'_> {
    pub(super) fn execute(&mut self, invocation: &mut Invocation) -> Result<Pause, Stop> {
        let before = invocation.variables.footprint();
        let pause = self.steps(invocation).map_err(|stop| self.with_operands(stop, invocation));
        self.held_bytes += invocation.variables.footprint().saturating_sub(before);
        pause
    }

    #[inline]
    pub(super) fn enter(&mut self, label: Label) -> Result<usize, Stop> {
        let target = &self.program.code.targets[label.0 as usize];
        self.entries[label.0 as usize] += 1;
        self.spend(target.cost)?;
        Ok(target.step as usize)
    }

    /// Runs the commonest steps, on ordinary values. Gives the first that is none of those.
    #[inline(always)]
    fn easy_steps(&mut self, mut next: usize, mut registers: Banks) -> Result<usize, Stop> {
        let steps = &self.program.code.steps[..];
        loop {
            match &steps[next].action {
                &Action::Copy { from, to } => registers[to] = registers[from],
                Action::Move { from, to, rule } => {
                    if from != to || !rule.surely_keeps(&registers[*to]) {
                        registers[*to] = rule.apply(registers[*from]);
                    }
                }
                Action::Integer { quick, a, b, to, .. } => {
                    let (a, b) = (&registers[*a], &registers[*b]);
                    if !(a.is_exact() && b.is_exact()) {
                        break;
                    }
                    let Some(bits) = quick.apply(a.bits(), b.bits()) else { break };
                    registers[*to] = Scalar::exact(bits);
                }
                Action::Float { quick, a, b, to, .. } => {
                    let Some(result) = quick.apply(&registers[*a], &registers[*b]) else { break };
                    result.write_to(&mut registers[*to]);
                }
                Action::Regrouping { operation, a, b, to } => {
                    if !regroup_quickly(&mut registers, operation, [*a, *b, *to]) {
                        break;
                    }
                }
                Action::Chain(chain) => {
                    let Some(bits) = chain.easy_result(&registers) else { break };
                    registers[chain.to] = Scalar::exact(bits);
                }
                &Action::Jump(label) => {
                    next = self.enter(label)?;
                    continue;
                }
                &Action::Branch { condition, accept, reject }
                    if registers[condition].is_exact() =>
                {
                    let is_true = registers[condition].bits() != 0;
                    next = self.enter(if is_true { accept } else { reject })?;
                    continue;
                }
                _ => break,
            }
            next += 1;
        }
        Ok(next)
    }

    #[inline(never)]
    fn steps(&mut self, invocation: &mut Invocation) -> Result<Pause, Stop> {
        let mut next = invocation.step as usize;
        self.here.1 = invocation.id;
        loop {
            next = self.easy_steps(next, invocation.registers.banks())?;
            let step = &self.program.code.steps[next];
            invocation.step = next as u32;
            next += 1;
            let registers = &mut invocation.registers;
            match &step.action {
                Action::Simple { operation, a, b, to }
                | Action::Integer { operation, a, b, to, .. }
                | Action::Float { operation, a, b, to, .. }
                | Action::Regrouping { operation, a, b, to } => {
                    self.simple(registers, step.value, operation, [*a, *b, *to])?
                }
                &Action::Pick { condition, accept, reject, to } => {
                    let taken = if registers[condition].bits() != 0 { accept } else { reject };
                    registers[to] = depending_on(registers[taken], registers[condition]);
                }
                Action::Switch { selector, default, cases } if registers[*selector].is_exact() => {
                    let case =
                        cases.binary_search_by_key(&registers[*selector].bits(), |case| case.0);
                    next = self.enter(case.map_or(*default, |case| cases[case].1))?;
                }
                &Action::Branch { condition: slot, .. }
                | &Action::Switch { selector: slot, .. } => {
                    next = self.open_branch(invocation, step, slot)?;
                }
                Action::Chain(chain) => {
                    if chain.open_index(registers).is_some() && self.explore(invocation)? {
                        next = invocation.step as usize;
                    } else {
                        self.rare_step(invocation, step)?;
                    }
                }
                Action::Load { pointer, plan, memory_operands, to } => {
                    self.here.0 = step.value;
                    if !self.load_easily(invocation, *pointer, plan, *memory_operands, to.start)? {
                        self.rare_step(invocation, step)?;
                    }
                }
                &Action::Count(counter) if registers[counter].is_exact() => {
                    registers[counter] = Scalar::exact(registers[counter].bits() + 1)
                }
                &Action::Call(label) => {
                    invocation.calls.push(invocation.step);
                    next = self.enter(label)?;
                }
                Action::Return => match invocation.calls.pop() {
                    Some(call) => next = call as usize + 1,
                    None => return Ok(Pause::Ended),
                },
                &Action::Exit(label) => {
                    invocation.calls.clear();
                    next = self.enter(label)?;
                }
                Action::Meet(_) => return Ok(Pause::Meeting),
                Action::Atomic(atomic) => {
                    self.here.0 = step.value;
                    if let Some(pause) = self.atomic(invocation, atomic)? {
                        invocation.step += u32::from(pause == Pause::Yielded);
                        return Ok(pause);
                    }
                }
                _ => self.rare_step(invocation, step)?,
            }
        }
    }

    /// The step to go on with, after a branch on a value that is not exact.
    #[cold]
    fn open_branch(
        &mut self,
        invocation: &mut Invocation,
        step: &Step,
        slot: Slot,
    ) -> Result<usize, Stop> {
        if self.explore(invocation)? {
            return Ok(invocation.step as usize);
        }
        self.here.0 = step.value;
        let bits = self.decided(&invocation.registers[slot], DoubtKind::Branch)?;
        self.enter(step.action.labels_for(&Scalar::exact(bits))[0])
    }

    /// Kept out of line, so that the loop stays small.
    #[inline(never)]
    pub(super) fn rare_step(
        &mut self,
        invocation: &mut Invocation,
        step: &Step,
    ) -> Result<(), Stop> {
        self.here.0 = step.value;
        let registers = &mut invocation.registers;
        match &step.action {
            Action::Moved { value, plan, rules } => {
                for (scalar, leaf) in registers[*value].iter_mut().zip(&plan.leaves) {
                    if let Some((_, rule)) = rules.iter().find(|rule| rule.0 == leaf.ty) {
                        *scalar = rule.apply(*scalar);
                    }
                }
            }
            Action::Gather { parts, to } => registers.gather(parts, *to),
            &Action::Fill { from, to } => {
                let value = registers[from];
                registers[to].fill(value);
            }
            Action::Compute { operation, args, to } => {
                self.compute(registers, operation, args, *to)?
            }
            Action::Choose { condition, arms, plan, to } => {
                self.choose(registers, *condition, **arms, plan, *to)
            }
            &Action::Extract { vector, index, to } => {
                registers[to] = registers[self.component(vector, registers[index])?]
            }
            &Action::Insert { vector, component, index } => {
                let to = self.component(vector, registers[index])?;
                registers[to] = registers[component];
            }
            &Action::Shuffle { source, indices, to } => {
                for place in 0..to.len {
                    let index = registers[indices.at(place)];
                    let picked = registers[source.at(index.bits() as u32 % source.len)];
                    registers[to.at(place)] = depending_on(picked, index);
                }
            }
            &Action::BuiltIn { which, ty, to } => {
                self.built_in(invocation.id, which, ty, &mut registers[to])?
            }
            Action::Chain(chain) => registers[chain.to] = self.chain(registers, chain)?,
            Action::Pointer { op, args, to } => self.pointer_operation(registers, op, args, *to)?,
            Action::Load { pointer, plan, memory_operands, to } => {
                let pointer = registers[*pointer];
                self.load(invocation, pointer, plan, *memory_operands, *to)?;
            }
            Action::Store { pointer, plan, memory_operands, from } => {
                let pointer = registers[*pointer];
                self.store(invocation, pointer, plan, *memory_operands, *from)?;
            }
            &Action::CopyBytes { target, source, size, manners } => {
                let [target, source, size] = [target, source, size].map(|slot| registers[slot]);
                self.copy_bytes(invocation, [target, source], size, manners)?;
            }
            &Action::Forget { pointer, bytes } => {
                let pointer = registers[pointer];
                self.forget(invocation, pointer, bytes);
            }
            Action::Image(step) => self.image(invocation, step)?,
            Action::Print(pieces) => self.print(invocation, pieces.as_deref())?,
            &Action::Fence(semantics) => self.fence(invocation, semantics)?,
            Action::ReadBallot(reading) => self.read_ballot(invocation, reading),
            &Action::Uniform { value, scope } => self.check_uniform(invocation, value, scope)?,
            Action::TouchMatrixElement => self.doubt(DoubtKind::MatrixElement, None),
            &Action::Count(counter) => {
                let count = registers[counter];
                registers[counter] = depending_on(Scalar::exact(count.bits() + 1), count)
            }
            &Action::Decide { selector, path } => {
                let decision = mix(invocation.step.into(), registers[selector].bits());
                let taken = Scalar::exact(mix(registers[path].bits(), decision));
                registers[path] = depending_on(taken, registers[path]);
            }
            &Action::Signal { op, values } => self.signal(invocation, op, values)?,
            &Action::Blur(values, reason) => self.blur(&mut registers[values], reason),
            Action::Trace(point) => self.trace(invocation, point),
            Action::Unreachable => return Err(self.undefined("OpUnreachable is reached after it")),
            _ => return Err(Stop::Internal("a step was taken for a rare one".into())),
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn simple(
        &mut self,
        registers: &mut Registers,
        instruction: ValueId,
        operation: &Operation,
        [a, b, to]: [Slot; 3],
    ) -> Result<(), Stop> {
        let mut result = Scalar::POISON;
        if let Err(trap) = operation.apply(&registers[a], &registers[b], &mut result) {
            self.here.0 = instruction;
            match self.settings.as_device {
                true => result = Scalar::any(result.bits()).caused_by(instruction),
                false => self.trap(trap, &[registers[a], registers[b]])?,
            }
        }
        registers[to] = result;
        Ok(())
    }

    fn compute(
        &mut self,
        registers: &mut Registers,
        operation: &Operation,
        args: &[Span],
        to: Span,
    ) -> Result<(), Stop> {
        self.scratch.resize(to.len as usize, Scalar::POISON);
        let args: SmallVec<[&[Scalar]; 4]> = args.iter().map(|&arg| &registers[arg]).collect();
        if let Err(trap) = operation.evaluate(&args, &mut self.scratch) {
            self.trap(trap, &args.concat())?;
        }
        drop(args);
        registers[to].copy_from_slice(&self.scratch);
        Ok(())
    }

    fn choose(
        &mut self,
        registers: &mut Registers,
        condition: Slot,
        mut arms: [Span; 2],
        plan: &Plan,
        to: Span,
    ) {
        let condition = registers[condition];
        if condition.bits() == 0 {
            arms.reverse();
        }
        for (place, leaf) in (0..).zip(&plan.leaves) {
            let [taken, other] = arms.map(|arm| registers[arm.at(place)]);
            registers[to.at(place)] = match condition.is_exact() || condition.is_poison() {
                true => depending_on(taken, condition),
                false => taken.join(other, leaf.ty),
            };
        }
    }

    fn component(&mut self, vector: Span, index: Scalar) -> Result<Slot, Stop> {
        match self.decided(&index, DoubtKind::Index)? {
            index if index < vector.len.into() => Ok(vector.at(index as u32)),
            _ => Err(self.undefined(format!("the index is outside a vector of {}", vector.len))),
        }
    }
}

/// Out of line, as it is long. False if it has done nothing.
#[inline(never)]
fn regroup_quickly(registers: &mut Banks, operation: &Operation, [a, b, to]: [Slot; 3]) -> bool {
    let Some(result) = operation.quick_regrouping(&registers[a], &registers[b]) else {
        return false;
    };
    result.write_to(&mut registers[to]);
    true
}

/// A result that was worked out from the concrete bits of `input`, and is as loose as that was.
pub fn depending_on(result: Scalar, input: Scalar) -> Scalar {
    if input.is_exact()
        || result.is_surely_poison()
        || (result.is_poison() && !input.is_surely_poison())
    {
        return result;
    }
    input.unbounded_like(result.bits())
}
