//! The instructions of a binary that some of its entry points use, told from their ids alone, so
//! that the rest may be anything that the grammar knows.

use super::{DEBUG_LINE, DEBUG_NO_LINE, DEBUG_SOURCE, entry::stage_of, section::Section};
use crate::{
    Error,
    binary::{self, HEADER_WORDS, Instruction, Parser},
    grammar::{self, Set},
};
use spirv::{BuiltIn, Decoration, Op, StorageClass};
use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

/// What a run has no use for, and the reader has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extras {
    Dropped,
    /// Source lines, and specialization constants, which a user may set whether they are used or not.
    Kept,
}

pub(super) struct Parsed<'a> {
    words: &'a [u32],
    pub instructions: Vec<Instruction<'a>>,
    /// By id: a global's instruction, or all those of a function.
    definitions: HashMap<u32, Range<usize>>,
    /// By id: the instructions that say something of it, and go if it goes.
    annotations: HashMap<u32, Vec<usize>>,
    /// The instructions that nothing refers to and that always stay, such as the memory model.
    roots: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Used {
    ids: HashSet<u32>,
    offsets: HashSet<u32>,
}

impl<'a> Parsed<'a> {
    pub fn new(words: &'a [u32]) -> Result<Self, Error> {
        let mut parser = Parser::new(words)?;
        let mut parsed = Self {
            words,
            instructions: Vec::new(),
            definitions: HashMap::new(),
            annotations: HashMap::new(),
            roots: Vec::new(),
        };
        let mut function = None;
        while let Some(instruction) = parser.next_instruction()? {
            let index = parsed.instructions.len();
            if instruction.opcode == Op::Function {
                function = instruction.result;
            }
            if let Some(id) = function.or(instruction.result) {
                parsed.definitions.entry(id).or_insert(index..index).end = index + 1;
            } else if let Some(subject) = subject(&instruction) {
                parsed.annotations.entry(subject).or_default().push(index);
            } else if instruction.opcode != Op::EntryPoint {
                parsed.roots.push(index);
            }
            if instruction.opcode == Op::FunctionEnd {
                function = None;
            }
            parsed.instructions.push(instruction);
        }
        Ok(parsed)
    }

    pub fn entry_points(&self) -> impl Iterator<Item = &Instruction<'a>> {
        self.instructions.iter().filter(|each| each.opcode == Op::EntryPoint)
    }

    /// With no entry points, what the module exports counts as used.
    pub fn used_by(&self, entry_points: &[&Instruction], extras: Extras) -> Used {
        let mut ids = Vec::from_iter(entry_points.iter().map(|entry| entry.words[1]));
        // Another stage may have to match an input or output that this one does not use.
        let is_graphics =
            |entry: &&&Instruction| stage_of(entry.words[0]).is_some_and(|it| it.is_graphics());
        let listed = entry_points.iter().filter(is_graphics).flat_map(|entry| &entry.operands[3..]);
        ids.extend(listed.map(|operand| operand.word()).filter(|&id| self.is_varying(id)));
        let decorations = self.instructions.iter().filter(|each| each.opcode == Op::Decorate);
        ids.extend(decorations.filter_map(|decoration| {
            let is_used = match Decoration::from_u32(decoration.words[1])? {
                Decoration::BuiltIn => {
                    decoration.words[2] == BuiltIn::WorkgroupSize as u32
                        && !self.is_variable(decoration.words[0])
                }
                Decoration::SpecId => extras == Extras::Kept,
                Decoration::LinkageAttributes => entry_points.is_empty(),
                _ => false,
            };
            is_used.then_some(decoration.words[0])
        }));
        let mut used = self.reached_from(ids, extras);
        used.offsets.extend(entry_points.iter().map(|entry| entry.offset));
        used
    }

    pub fn reached_from(&self, mut ids: Vec<u32>, extras: Extras) -> Used {
        let (mut used, mut pending) = (Used::default(), self.roots.clone());
        loop {
            for id in ids.drain(..).filter(|&id| used.ids.insert(id)) {
                pending.extend(self.definitions.get(&id).cloned().unwrap_or_default());
                pending.extend(self.annotations.get(&id).into_iter().flatten());
            }
            let Some(instruction) = pending.pop().map(|index| &self.instructions[index]) else {
                return used;
            };
            if !is_idle(instruction, extras) && used.offsets.insert(instruction.offset) {
                let operands = instruction.operands.iter().filter(|it| grammar::is_id(it.kind));
                ids.extend(operands.map(|operand| operand.word()));
                ids.extend(instruction.result_type.into_iter().chain(instruction.result));
            }
        }
    }

    fn is_varying(&self, id: u32) -> bool {
        let class = || self.instructions[self.definitions[&id].start].words[0];
        self.is_variable(id)
            && [StorageClass::Input as u32, StorageClass::Output as u32].contains(&class())
    }

    fn is_variable(&self, id: u32) -> bool {
        let definition = self.definitions.get(&id);
        definition.is_some_and(|range| self.instructions[range.start].opcode == Op::Variable)
    }

    pub fn part<'s>(&'s self, used: &'s Used) -> impl Iterator<Item = Instruction<'a>> + 's {
        self.instructions.iter().filter_map(|each| used.part_of(each.clone()))
    }

    /// A binary with this one's header.
    pub fn write<'w>(&self, instructions: impl Iterator<Item = Instruction<'w>>) -> Vec<u32> {
        let mut words = self.words[..HEADER_WORDS].to_vec();
        for instruction in instructions {
            let start = words.len();
            words.push(0);
            words.extend(instruction.result_type.into_iter().chain(instruction.result));
            words.extend(instruction.operands.iter().flat_map(|operand| operand.words));
            words[start] = binary::first_word(instruction.opcode, words.len() - start);
        }
        words
    }
}

impl Used {
    pub fn has(&self, id: u32) -> bool {
        self.ids.contains(&id)
    }

    /// The instruction if it is used. An entry point loses the unused variables among its operands.
    pub fn part_of<'a>(&self, mut instruction: Instruction<'a>) -> Option<Instruction<'a>> {
        if instruction.opcode == Op::EntryPoint {
            instruction.operands.retain(|it| !grammar::is_id(it.kind) || self.has(it.word()));
        }
        self.offsets.contains(&instruction.offset).then_some(instruction)
    }
}

/// The id that an instruction outside the functions is about.
fn subject(instruction: &Instruction) -> Option<u32> {
    let is_about_one = match instruction.opcode {
        Op::GroupDecorate | Op::GroupMemberDecorate => false,
        Op::TypeForwardPointer => true,
        _ => matches!(
            Section::of(instruction, Section::Globals),
            Section::Modes | Section::Names | Section::Decorations
        ),
    };
    instruction.words.first().copied().filter(|_| is_about_one)
}

fn is_idle(instruction: &Instruction, extras: Extras) -> bool {
    let is_line = match instruction.set {
        Some(Set::ShaderDebugInfo) => {
            matches!(instruction.words[1], DEBUG_SOURCE | DEBUG_LINE | DEBUG_NO_LINE)
        }
        _ => matches!(instruction.opcode, Op::Line | Op::NoLine),
    };
    if is_line { extras == Extras::Dropped } else { instruction.set.is_some_and(Set::is_inert) }
}
