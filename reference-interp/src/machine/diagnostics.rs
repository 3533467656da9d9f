//! Turns what went wrong at the running instruction into undefined behaviour or a doubt.

use super::{Invocation, Machine};
use crate::{
    Atomics, Doubt, DoubtKind, Scalar, Site, Stop, Trap, Unchecked, UndefinedBehaviour,
    ordering::Conflict, outcome::in_words,
};
use assay_ir::{Def, ValueId};

impl Machine<'_> {
    pub(super) fn site(&self, instruction: ValueId, invocation: u32) -> Site {
        Site::new(self.module, instruction, Some(self.program.grid.global_id(invocation)))
    }

    pub(super) fn behaviour(&self, rule: impl Into<String>) -> UndefinedBehaviour {
        UndefinedBehaviour {
            site: self.site(self.here.0, self.here.1),
            rule: rule.into(),
            ..Default::default()
        }
    }

    #[cold]
    pub(super) fn undefined(&self, rule: impl Into<String>) -> Stop {
        self.behaviour(rule).into()
    }

    #[cold]
    pub(super) fn doubt(&mut self, kind: DoubtKind, deciding: Option<&Scalar>) {
        if self.doubt.is_none() {
            self.doubt = Some(self.doubt_here(kind, deciding));
        }
    }

    pub(super) fn doubt_here(&self, kind: DoubtKind, deciding: Option<&Scalar>) -> Doubt {
        let cause = deciding.and_then(|value| Unchecked::of(self.module, value, None));
        Doubt { site: self.site(self.here.0, self.here.1), kind, cause }
    }

    #[cold]
    pub(super) fn trap(&mut self, trap: Trap, operands: &[Scalar]) -> Result<(), Stop> {
        if !trap.certain {
            let cause = operands.iter().find(|operand| operand.cause().is_some());
            self.doubt(DoubtKind::PossiblyUndefined(trap.rule.into()), cause);
            return Ok(());
        }
        let poison = operands
            .iter()
            .filter(|operand| operand.is_poison())
            .find_map(|operand| operand.cause());
        let other = poison.map(|cause| Site::new(self.module, cause, None));
        Err(UndefinedBehaviour { ambiguous: trap.ambiguous, other, ..self.behaviour(trap.rule) }
            .into())
    }

    /// The bits of a value that decides a branch or an address.
    #[inline]
    pub(super) fn decided(&mut self, value: &Scalar, kind: DoubtKind) -> Result<u64, Stop> {
        if !value.is_exact() {
            self.undecided(*value, kind)?;
        }
        Ok(value.bits())
    }

    #[cold]
    fn undecided(&mut self, value: Scalar, kind: DoubtKind) -> Result<(), Stop> {
        if !value.is_poison() || self.settings.as_device {
            self.doubt(kind, Some(&value));
            return Ok(());
        }
        let rule = match kind {
            DoubtKind::Branch => "poison decides a branch",
            _ => "poison is used as an index or an address",
        };
        self.trap(Trap { rule, certain: value.is_surely_poison(), ambiguous: false }, &[value])
    }

    #[cold]
    pub(super) fn race(&mut self, conflict: Conflict) -> Result<(), Stop> {
        self.doubt = self.doubt.take().or(self.first_choice.take());
        if self.doubt.is_some() || self.suspended_race.is_some() {
            return Ok(());
        }
        let Conflict { earlier, rule, ambiguous } = conflict;
        let other = self.site(earlier.instruction, earlier.invocation);
        let code = &self.program.code;
        if code.has_atomics
            && code.synchronizes
            && matches!(self.settings.atomics, Atomics::Open | Atomics::Observed { .. })
        {
            let rule = format!("unless atomics order it after {other}, it is {rule}");
            self.doubt(DoubtKind::PossiblyUndefined(rule), None);
            return Ok(());
        }
        let race = UndefinedBehaviour {
            other: Some(other),
            is_race: true,
            ambiguous,
            ..self.behaviour(rule)
        }
        .into();
        if let Atomics::Observed { .. } = self.settings.atomics {
            self.suspended_race = Some(race);
            return Ok(());
        }
        Err(race)
    }

    /// Adds the operands of the instruction that was undefined, which are still in their registers.
    #[cold]
    pub(super) fn with_operands(&self, mut stop: Stop, invocation: &Invocation) -> Stop {
        let step = &self.program.code.steps[invocation.step as usize];
        if let Stop::Undefined(behaviour) = &mut stop
            && !step.action.ends_block()
            && let Some(Def::Inst(inst)) =
                self.module.values.get(step.value).map(|value| &value.def)
        {
            let shown = inst.args.iter().enumerate().filter_map(|(position, &arg)| {
                Some(in_words(
                    self.module,
                    step.value,
                    position,
                    &invocation.registers[self.program.values.span(arg).ok()?],
                ))
            });
            behaviour.operands = shown.collect();
        }
        stop
    }
}
