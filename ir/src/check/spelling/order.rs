//! Which instructions may follow which (SPIR-V 2.4), for those that the IR leaves out or moves.

use super::Spelling;
use crate::{
    Error,
    binary::Instruction,
    error::require,
    grammar::{self, Set},
    read::is_terminator,
};
use spirv::Op;

/// Where an instruction stands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Position {
    Globals,
    BetweenFunctions,
    Parameters,
    Variables,
    Phis,
    Body,
    AfterMerge,
    BetweenBlocks,
}

impl Position {
    pub fn is_in_block(self) -> bool {
        matches!(self, Self::Variables | Self::Phis | Self::Body)
    }

    pub fn after(self, instruction: &Instruction) -> Self {
        match instruction.opcode {
            Op::Function => Self::Parameters,
            Op::FunctionEnd => Self::BetweenFunctions,
            Op::Label if self == Self::Parameters => Self::Variables,
            Op::Label => Self::Phis,
            Op::SelectionMerge | Op::LoopMerge => Self::AfterMerge,
            Op::Variable | Op::UntypedVariableKHR | Op::Phi | Op::Line | Op::NoLine => self,
            _ if matches!(instruction.set, Some(Set::OpenClDebugInfo | Set::DebugInfo)) => self,
            opcode if is_terminator(opcode) => Self::BetweenBlocks,
            _ if self.is_in_block() => Self::Body,
            _ => self,
        }
    }
}

impl Spelling<'_, '_> {
    pub(super) fn order(&self) -> Result<(), Error> {
        let (mut position, mut previous, mut has_bodies) = (Position::Globals, Op::Nop, false);
        self.each(|instruction| {
            if is_debug(instruction) {
                return Ok(());
            }
            match instruction.opcode {
                Op::SourceContinued => require!(
                    matches!(previous, Op::Source | Op::SourceContinued),
                    "it continues no source"
                ),
                Op::FunctionEnd => require!(
                    position != Position::Parameters || !has_bodies,
                    "a function with no body must come before those with one"
                ),
                Op::Label => has_bodies = true,
                _ => position.admits(instruction)?,
            }
            (position, previous) = (position.after(instruction), instruction.opcode);
            Ok(())
        })
    }
}

impl Position {
    pub fn admits(self, instruction: &Instruction) -> Result<(), Error> {
        match instruction.opcode {
            Op::Variable | Op::UntypedVariableKHR => require!(
                matches!(self, Self::Globals | Self::Variables),
                "variables must come first in a function's first block"
            ),
            Op::Phi => require!(self == Self::Phis, "it must come first in its block"),
            Op::Undef => {
                require!(self == Self::Globals || self.is_in_block(), "it is not inside a block")
            }
            opcode => require!(
                self != Self::AfterMerge || is_terminator(opcode),
                "only a terminator may follow a merge instruction"
            ),
        }
        Ok(())
    }
}

pub(super) fn is_debug(instruction: &Instruction) -> bool {
    matches!(instruction.opcode, Op::Line | Op::NoLine)
        || instruction.set.is_some_and(grammar::Set::is_inert)
}
