//! Text to words.

use super::{
    lexer::{Lexer, Token},
    number,
};
use crate::{
    Error, Place, ScalarType, Version,
    binary::{self, HEADER_WORDS, Literals, Number},
    error::{invalid, require},
    grammar::{self, Expected, OperandKind, Set, debug_names, enumerants},
};
use std::collections::HashMap;

/// The most characters of the input that a message repeats.
const QUOTED_CHARACTERS: usize = 60;

/// A binary that knows which line each instruction came from.
pub struct Assembly {
    pub words: Vec<u32>,
    /// Sorted.
    starts: Vec<Start>,
}

struct Start {
    word_offset: u32,
    line: u32,
}

impl Assembly {
    pub fn set_version(&mut self, version: Version) {
        let header = binary::header(version, self.words[3]);
        self.words[..HEADER_WORDS].copy_from_slice(&header);
    }

    /// Moves an error about the words to the line that they came from.
    pub fn locate(&self, error: Error) -> Error {
        let Some(Place::Word(offset)) = error.place() else { return error };
        let before =
            &self.starts[..self.starts.partition_point(|start| start.word_offset <= offset)];
        error.at(Place::Line(before.last().map_or(1, |start| start.line)))
    }

    /// The same module with an `OpLine` before each instruction of a block, to have diagnostics
    /// name lines of the text. `None` if the text has lines of its own.
    pub fn with_source_lines(&self, file: &str, first_line: u32) -> Option<Vec<u32>> {
        use spirv::Op;
        let file_id = self.words[3];
        let mut words = self.words[..HEADER_WORDS].to_vec();
        words[3] += 1;
        let mut name = Some(binary::encode_string(file));
        let (mut in_functions, mut previous) = (false, Op::Nop);
        for start in &self.starts {
            let rest = &self.words[start.word_offset as usize..];
            let opcode = grammar::by_opcode(rest[0] & 0xffff)?.opcode;
            let is_header = matches!(
                opcode,
                Op::Capability
                    | Op::Extension
                    | Op::ExtInstImport
                    | Op::MemoryModel
                    | Op::EntryPoint
                    | Op::ExecutionMode
                    | Op::ExecutionModeId
            );
            if let Some(name) = name.take_if(|_| !is_header) {
                words.extend(
                    [binary::first_word(Op::String, name.len() + 2), file_id]
                        .into_iter()
                        .chain(name),
                );
            }
            in_functions |= opcode == Op::Function;
            if opcode == Op::Line {
                return None;
            }
            if in_functions && !matches!(previous, Op::SelectionMerge | Op::LoopMerge) {
                words.extend([
                    binary::first_word(Op::Line, 4),
                    file_id,
                    first_line - 1 + start.line,
                    0,
                ]);
            }
            words.extend(&rest[..rest[0] as usize >> 16]);
            previous = opcode;
        }
        Some(words)
    }
}

/// Ids are numbered as they first appear, whatever their names, as `spirv-as` does.
pub fn assemble(text: &str, version: Version) -> Result<Vec<u32>, Error> {
    assemble_with_lines(text, version).map(|assembly| assembly.words)
}

pub fn assemble_with_lines(text: &str, version: Version) -> Result<Assembly, Error> {
    let mut assembler = Assembler {
        lexer: Lexer::new(text),
        ids: HashMap::new(),
        literals: Literals::new(text.len()),
        words: vec![0; HEADER_WORDS],
    };
    let mut starts = Vec::new();
    while let Some(first) = assembler.lexer.next() {
        starts.push(Start { word_offset: assembler.words.len() as u32, line: first.line });
        assembler.instruction(first).map_err(|error| error.at(Place::Line(first.line)))?;
    }
    let Assembler { mut words, ids, .. } = assembler;
    words[..HEADER_WORDS].copy_from_slice(&binary::header(version, ids.len() as u32 + 1));
    Ok(Assembly { words, starts })
}

struct Assembler<'a> {
    lexer: Lexer<'a>,
    ids: HashMap<&'a str, u32>,
    literals: Literals,
    words: Vec<u32>,
}

fn quote(token: Token) -> String {
    format!("{:?}", token.text.chars().take(QUOTED_CHARACTERS).collect::<String>())
}

impl<'a> Assembler<'a> {
    fn instruction(&mut self, first: Token<'a>) -> Result<(), Error> {
        let (result, name) = if first.text.starts_with('%') {
            let equals = self.lexer.next().filter(|token| token.text == "=");
            let name = equals.and_then(|_| self.lexer.next());
            (
                Some(first),
                name.ok_or_else(|| invalid!("expected ` = Op...` after {}", quote(first)))?,
            )
        } else {
            (None, first)
        };
        let row = name.text.strip_prefix("Op").and_then(grammar::by_name);
        let row = row.ok_or_else(|| invalid!("{} is not an instruction", quote(name)))?;
        self.operands(row, result).map_err(|error| error.about(name.text))
    }

    fn operands(&mut self, row: grammar::Core, result: Option<Token<'a>>) -> Result<(), Error> {
        match (grammar::has_result(row), result) {
            (true, None) => {
                return Err(invalid!("it has a result, so it needs `%name =` in front"));
            }
            (false, Some(_)) => return Err(invalid!("it has no result to name")),
            _ => {}
        }
        let start = self.words.len();
        self.words.push(0);
        let mut expected = Expected::new(row.operands);
        let mut after_result = None;
        while let Some(kind) = self.next_kind(&mut expected)? {
            let token = if kind == OperandKind::IdResult { result } else { self.lexer.next() };
            let token = token.ok_or_else(|| invalid!("the text ends"))?;
            self.operand(row.opcode, start + 1, kind, token, &mut expected)?;
            if kind == OperandKind::IdResult {
                after_result = Some(self.words.len() - start);
            }
        }
        if let Some(extra) = self.lexer.clone().next().filter(|_| !self.lexer.is_at_boundary()) {
            return Err(invalid!("expected another instruction, but found {}", quote(extra)));
        }
        let words = &mut self.words[start..];
        require!(
            words.len() <= usize::from(u16::MAX),
            "it is longer than SPIR-V's limit of 65535 words"
        );
        words[0] = binary::first_word(row.opcode, words.len());
        if let Some(([_, result_type @ .., result], operands)) =
            after_result.map(|at| words.split_at(at))
        {
            self.literals.note(row.opcode, result_type.first().copied(), *result, operands);
        }
        Ok(())
    }

    fn next_kind(&self, expected: &mut Expected) -> Result<Option<OperandKind>, Error> {
        let kind =
            expected.next(|kind| kind == OperandKind::IdResult || !self.lexer.is_at_boundary());
        kind.map_err(|kind| invalid!("an operand of kind {kind:?} is missing"))
    }

    /// `first` is where the words of the instruction's operands start.
    fn operand(
        &mut self,
        opcode: spirv::Op,
        first: usize,
        kind: OperandKind,
        token: Token<'a>,
        expected: &mut Expected,
    ) -> Result<(), Error> {
        let wrong = |what: &str| invalid!("expected {what}, but found {}", quote(token));
        let integer = |text| number::parse(text, Number(ScalarType::U32)).map(|bits| bits as u32);
        let word = match kind {
            _ if token.text.starts_with('!') => {
                integer(&token.text[1..]).ok_or_else(|| wrong("a word"))?
            }
            _ if grammar::is_id(kind) => {
                self.id(token.text).ok_or_else(|| wrong("an id such as %name"))?
            }
            OperandKind::LiteralString => {
                let string = token.string().ok_or_else(|| wrong("a string in quotes"))?;
                self.words.extend(binary::encode_string(&string));
                return Ok(());
            }
            OperandKind::LiteralContextDependentNumber => {
                let ty = self.literals.number(opcode, self.words[first])?;
                let bits = number::parse(token.text, ty)
                    .ok_or_else(|| wrong(&format!("a value of type {}", ty.0)))?;
                self.words.extend(ty.encode(bits));
                return Ok(());
            }
            OperandKind::LiteralInteger => {
                integer(token.text).ok_or_else(|| wrong("an unsigned 32-bit integer"))?
            }
            OperandKind::LiteralFloat => number::parse(token.text, Number(ScalarType::F32))
                .ok_or_else(|| wrong("a float"))? as u32,
            OperandKind::LiteralExtInstInteger => {
                let set = self.literals.set(self.words[self.words.len() - 1])?;
                let number = set.number_of(token.text).or_else(|| integer(token.text));
                if number.is_none()
                    && set == Set::ShaderDebugInfo
                    && token.text.starts_with("Debug")
                {
                    // One of a version that we do not know. No run depends on it.
                    self.words.extend(set.number_of("DebugInfoNone"));
                    while !self.lexer.is_at_boundary() {
                        self.lexer.next();
                    }
                    return Ok(());
                }
                let number = number.ok_or_else(|| match set {
                    Set::Unknown | Set::OtherNonSemantic => Error::unsupported(format_args!(
                        "the extended instruction {}",
                        quote(token)
                    )),
                    _ => wrong("an instruction of the set"),
                })?;
                expected.follow_extended(set, number);
                number
            }
            OperandKind::LiteralSpecConstantOpInteger => {
                let row =
                    grammar::by_name(token.text).ok_or_else(|| wrong("an opcode without `Op`"))?;
                expected.follow_core(row);
                row.opcode as u32
            }
            _ if enumerants::is_named(kind) => {
                enumerants::number(kind, token.text).ok_or_else(|| wrong(&format!("a {kind:?}")))?
            }
            OperandKind::OpenclDebuginfo100(_) => {
                let number = debug_names::operand(token.text).or_else(|| integer(token.text));
                number.ok_or_else(|| wrong("a flag or an enumerant of the set"))?
            }
            _ => integer(token.text).ok_or_else(|| {
                Error::unsupported("named operands of debug information in assembly")
            })?,
        };
        expected.follow(kind, word);
        self.words.push(word);
        Ok(())
    }

    fn id(&mut self, text: &'a str) -> Option<u32> {
        let name = text.strip_prefix('%').filter(|name| !name.is_empty())?;
        let next = self.ids.len() as u32 + 1;
        Some(*self.ids.entry(name).or_insert(next))
    }
}
