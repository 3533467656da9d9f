//! Splits words into instructions and operands, as the grammar says.

use super::{HEADER_WORDS, Literals, MAX_ID_BOUND, Number, decode_string};
use crate::{
    Error, Place, Version,
    error::{invalid, require},
    grammar::{self, Expected, OperandKind, Set, enumerants},
};
use smallvec::SmallVec;
use spirv::Op;

/// An instruction with every operand that its opcode requires, each id below the bound and each
/// enumerant known.
#[derive(Clone)]
pub(crate) struct Instruction<'a> {
    pub offset: u32,
    pub opcode: Op,
    pub result_type: Option<u32>,
    pub result: Option<u32>,
    /// The words after the result.
    pub words: &'a [u32],
    /// The same words, grouped.
    pub operands: SmallVec<[Operand<'a>; 6]>,
    /// The type of the literals of a constant or a switch.
    pub number: Option<Number>,
    /// The set of an extended instruction.
    pub set: Option<Set>,
}

#[derive(Clone, Copy)]
pub(crate) struct Operand<'a> {
    pub kind: OperandKind,
    pub words: &'a [u32],
}

impl Operand<'_> {
    pub fn word(self) -> u32 {
        self.words[0]
    }

    pub fn string(self) -> String {
        decode_string(self.words)
    }
}

pub(crate) struct Parser<'a> {
    pub version: Version,
    words: &'a [u32],
    bound: u32,
    offset: usize,
    literals: Literals,
}

impl<'a> Parser<'a> {
    pub fn new(words: &'a [u32]) -> Result<Self, Error> {
        let at = |offset, error: Error| Err(error.at(Place::Word(offset)));
        let Some(&[magic, version, _generator, bound, _schema]) = words.first_chunk() else {
            return at(words.len() as u32, invalid!("the binary ends inside its header"));
        };
        if magic != spirv::MAGIC_NUMBER {
            return at(0, invalid!("not a SPIR-V binary: it does not start with the magic number"));
        }
        let version = match version.to_be_bytes() {
            [0, 1, minor, 0] if minor <= Version::LATEST.minor => Version::v1(minor),
            _ => {
                return at(
                    1,
                    invalid!(
                        "{version:#010x} is not a SPIR-V version from 1.0 to {}",
                        Version::LATEST
                    ),
                );
            }
        };
        if bound > MAX_ID_BOUND {
            return at(
                3,
                invalid!("the id bound {bound} is past SPIR-V's limit of {MAX_ID_BOUND}"),
            );
        }
        Ok(Self {
            version,
            words,
            bound,
            offset: HEADER_WORDS,
            literals: Literals::new(words.len()),
        })
    }

    /// The opcode and words of each instruction that is left, up to the first broken length.
    pub fn ahead(&self) -> impl Iterator<Item = (u32, &'a [u32])> + use<'a> {
        let mut rest = &self.words[self.offset..];
        std::iter::from_fn(move || {
            let first = *rest.first()?;
            let (_, operands) = rest.split_off(..first as usize >> 16)?.split_first()?;
            Some((first & 0xffff, operands))
        })
    }

    pub fn next_instruction(&mut self) -> Result<Option<Instruction<'a>>, Error> {
        let Some(&first) = self.words.get(self.offset) else { return Ok(None) };
        let place = Place::Word(self.offset as u32);
        self.instruction(first).map(Some).map_err(|error| error.at(place))
    }

    fn instruction(&mut self, first: u32) -> Result<Instruction<'a>, Error> {
        let (length, opcode) = (first as usize >> 16, first & 0xffff);
        require!(length > 0, "an instruction has a word count of 0");
        let row =
            grammar::by_opcode(opcode).ok_or_else(|| invalid!("{opcode} is not an opcode"))?;
        let words = self.words.get(self.offset + 1..self.offset + length);
        let words =
            words.ok_or_else(|| invalid!("the binary is cut short inside Op{}", row.opname))?;
        let instruction = self
            .operands(row, words)
            .map_err(|error| error.about(format_args!("Op{}", row.opname)))?;
        if let Some(result) = instruction.result {
            self.literals.note(row.opcode, instruction.result_type, result, instruction.words);
        }
        self.offset += length;
        Ok(instruction)
    }

    fn operands(&self, row: grammar::Core, words: &'a [u32]) -> Result<Instruction<'a>, Error> {
        let mut instruction = Instruction {
            offset: self.offset as u32,
            opcode: row.opcode,
            result_type: None,
            result: None,
            words,
            operands: SmallVec::new(),
            number: None,
            set: None,
        };
        let mut expected = Expected::new(row.operands);
        let mut rest = words;
        let missing = |kind| invalid!("an operand of kind {kind:?} is missing");
        while let Some(kind) = expected.next(|_| !rest.is_empty()).map_err(missing)? {
            let length = match kind {
                OperandKind::LiteralString => {
                    let last = rest.iter().position(|word| word.to_le_bytes().contains(&0));
                    last.ok_or_else(|| invalid!("a string has no end"))? + 1
                }
                OperandKind::LiteralContextDependentNumber => instruction
                    .number
                    .insert(self.literals.number(row.opcode, words[0])?)
                    .word_count(),
                _ => 1,
            };
            let operand =
                Operand { kind, words: rest.split_off(..length).ok_or_else(|| missing(kind))? };
            self.follow(operand, &mut instruction, &mut expected)?;
            match kind {
                OperandKind::IdResultType => {
                    (instruction.result_type, instruction.words) = (Some(operand.word()), rest)
                }
                OperandKind::IdResult => {
                    (instruction.result, instruction.words) = (Some(operand.word()), rest)
                }
                _ => instruction.operands.push(operand),
            }
        }
        require!(rest.is_empty(), "it has {} more words than its operands take", rest.len());
        Ok(instruction)
    }

    /// Checks an operand, and expects those that it brings.
    fn follow(
        &self,
        operand: Operand,
        instruction: &mut Instruction,
        expected: &mut Expected,
    ) -> Result<(), Error> {
        let (kind, word) = (operand.kind, operand.word());
        match kind {
            _ if grammar::is_id(kind) => {
                require!(
                    word != 0 && word < self.bound,
                    "the id {word} is not between 0 and the bound {}",
                    self.bound
                );
            }
            OperandKind::LiteralExtInstInteger => {
                let set = *instruction.set.insert(self.literals.set(instruction.words[0])?);
                expected.follow_extended(set, word);
            }
            OperandKind::LiteralSpecConstantOpInteger => {
                let row = grammar::by_opcode(word).filter(|row| row.opcode != Op::SpecConstantOp);
                expected.follow_core(row.ok_or_else(|| invalid!("{word} is not an operation"))?);
            }
            // Whatever else is newer than our grammar comes after a capability that is.
            OperandKind::Capability if enumerants::operand(kind, word).is_none() => {
                return Err(Error::unsupported(format_args!("capability number {word}")));
            }
            _ if enumerants::is_named(kind) => {
                require!(enumerants::operand(kind, word).is_some(), "{word} is not a {kind:?}");
                expected.follow(kind, word);
            }
            _ => {}
        }
        Ok(())
    }
}
