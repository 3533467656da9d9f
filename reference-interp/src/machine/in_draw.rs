//! What a graphics stage does otherwise than a dispatch: it has helper invocations, may run an
//! invocation more than once, and has no say in who shares a subgroup (Vulkan, "Helper
//! Invocations", "Shader Execution" and "Derivative Operations").

use super::{Invocation, Machine, access::Place, collective::Members, subgroups::Team};
use crate::{
    Cause, DoubtKind, Reason, Scalar, Stop,
    ordering::AccessKind,
    program::{Atomic, Collective, Detail, MemoryOperands, ObjectStorage, Ports},
};
use assay_ir::{Op, PipelineStage, ScalarType};

/// What a store leaves in shared memory. `None` if it is surely a helper's.
fn effect_of(is_helper: Scalar, [old, new]: [Scalar; 2], ty: ScalarType) -> Option<Scalar> {
    match (is_helper.is_exact(), is_helper.bits()) {
        (true, 0) => Some(new),
        (true, _) => None,
        (false, 0) => Some(new.join(old, ty)),
        (false, _) => Some(old.join(new, ty)),
    }
}

impl Machine<'_> {
    /// Tells the race detector of a store, and gives what it leaves. The invocations of a patch or
    /// a mesh may all store the same value to one output. In a buffer that is a race, which
    /// scripts commonly have, so it is only a doubt and their own expectations are still tested.
    pub(super) fn store_in_draw(
        &mut self,
        (ports, invocation): (&Ports, &Invocation),
        (space, place): (usize, Place),
        (ty, value): (ScalarType, Scalar),
        memory_operands: MemoryOperands,
    ) -> Result<Option<Scalar>, Stop> {
        let old = self.spaces[space].contents.read(place.offset, ty.bytes());
        let left = effect_of(invocation.registers[ports.is_helper], [old, value], ty);
        if left.is_some() {
            let is_repeated = !old.is_unbounded() && old.allows_the_same(&value);
            let is_output = space == self.program.objects.workgroup_space();
            match self.note(invocation, place, ty.bytes(), AccessKind::Write, memory_operands, None)
            {
                Err(Stop::Undefined(_)) if is_repeated && is_output => {}
                Err(Stop::Undefined(race)) if !is_output && old.admits(ty, value.bits()) => {
                    let rule = format!("{}, though it stores what may be there already", race.rule);
                    self.doubt(DoubtKind::PossiblyUndefined(rule), None)
                }
                noted => noted?,
            }
        }
        Ok(left)
    }

    /// What an atomic returns is unchecked, and so is what it leaves, unless no repeat and no other
    /// order would change that.
    pub(super) fn atomic_in_draw(
        &mut self,
        ports: &Ports,
        invocation: &mut Invocation,
        atomic: &Atomic,
    ) -> Result<(), Stop> {
        let cause = Cause { instruction: atomic.instruction, reason: Reason::Repeated };
        let (is_helper, size) = (invocation.registers[ports.is_helper], atomic.ty.bytes());
        let kind = if atomic.writes() { AccessKind::Write } else { AccessKind::Read };
        // What a helper gets is undefined, yet conformance tests branch on it, so it is no poison.
        let mut returned = Scalar::any(0);
        if is_helper != Scalar::exact(1)
            && let Some(place @ Place { home: ObjectStorage::Shared(space), offset, .. }) =
                self.locate(invocation.registers[atomic.pointer], size as u64, size as u32, kind)?
        {
            self.note_atomic(invocation, atomic, place, atomic.semantics)?;
            let old = self.spaces[space].contents.read(offset, size);
            returned = old.unbounded_like(old.bits());
            if atomic.writes() {
                let new = self.repeatable_update(invocation, atomic, (space, offset), old);
                let new = effect_of(is_helper, [old, new], atomic.ty).unwrap_or(old);
                let writer = self.writer(invocation.id);
                self.spaces[space].contents.write(offset, atomic.ty, new.because(cause), writer);
            }
        }
        if let Some(to) = atomic.to {
            invocation.registers[to] = returned.because(cause);
        }
        Ok(())
    }

    fn repeatable_update(
        &mut self,
        invocation: &Invocation,
        atomic: &Atomic,
        (space, offset): (usize, usize),
        old: Scalar,
    ) -> Scalar {
        use Op::*;
        let registers = &invocation.registers;
        let new = atomic.update(old, registers[atomic.operand], registers[atomic.comparator]);
        let earlier = self.spaces[space].sole_atomics.get(&offset).copied();
        let sole = Some(atomic.op).filter(|_| earlier.is_none_or(|op| op == Some(atomic.op)));
        self.spaces[space].sole_atomics.insert(offset, sole);
        match sole {
            Some(AtomicOr | AtomicAnd | AtomicUMin | AtomicUMax | AtomicSMin | AtomicSMax) => new,
            Some(AtomicStore | AtomicExchange) if earlier.is_none() => new,
            Some(AtomicStore | AtomicExchange) => new.join(old, atomic.ty),
            _ => new.unbounded_like(new.bits()),
        }
    }

    /// For an operation of a subgroup or of a quad of fragments.
    pub(super) fn meet_in_draw(
        &mut self,
        ports: &Ports,
        collective: &Collective,
        members: &mut Members,
    ) -> Result<(), Stop> {
        let is_quad = ports.stage == PipelineStage::Fragment
            && members.len() == 4
            && self.share_a_path(members);
        let (operand, to) = (collective.args.first().copied().unwrap_or_default(), collective.to);
        match &collective.detail {
            Detail::Barrier(_) => {}
            Detail::Transfer(_) | Detail::MultiplyAdd(..) => {
                return Err(Stop::Unsupported("cooperative matrices in a draw".into()));
            }
            Detail::Derivative(_) if !is_quad => {
                return Err(self.undefined("a derivative is taken in non-uniform control flow"));
            }
            Detail::Derivative(combiner) => {
                for component in 0..to.len {
                    let quad = [0, 1, 2, 3].map(|at| members[at].registers[operand.at(component)]);
                    for (position, member) in members.iter_mut().enumerate() {
                        member.registers[to.at(component)] = combiner.derivative(&quad, position);
                    }
                }
            }
            Detail::Corners => {
                let corners = Vec::from_iter([0, 1, 2].into_iter().flat_map(|corner| {
                    members[if is_quad { corner } else { 0 }].registers[operand].to_vec()
                }));
                members.iter_mut().for_each(|it| it.registers[to].copy_from_slice(&corners));
            }
            _ => self.operate_in_draw(collective, members, is_quad && collective.reads_quad())?,
        }
        Ok(())
    }

    fn operate_in_draw(
        &mut self,
        collective: &Collective,
        mut members: &mut Members,
        is_sure: bool,
    ) -> Result<(), Stop> {
        let lanes = Vec::from_iter(members.iter().map(|member| self.lane(member.id)));
        for lanes in lanes.chunk_by(|a, b| a.subgroup == b.subgroup) {
            let Some(members) = members.split_off_mut(..lanes.len()) else { break };
            let size = lanes[0].size;
            let team = Team { lanes: lanes.iter().map(|it| it.lane).collect(), size, doubt: None };
            self.operate(collective, &team, members)?;
            for member in members.iter_mut().filter(|_| !is_sure) {
                self.blur(&mut member.registers[collective.to], Reason::LanesOfADraw);
            }
        }
        Ok(())
    }

    /// Makes each any value, and keeps the concrete one.
    pub(super) fn blur(&self, values: &mut [Scalar], reason: Reason) {
        for value in values {
            *value = value
                .unbounded_like(value.bits())
                .because(Cause { instruction: self.here.0, reason });
        }
    }
}
