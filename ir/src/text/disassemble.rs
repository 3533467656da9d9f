//! Words to text.

use super::{names::Names, number};
use crate::{
    Error, ScalarType,
    binary::{Instruction, Number, Operand, Parser},
    grammar::{self, OperandKind, Set, enumerants},
};

/// Results are aligned to the right of a column this wide.
const RESULT_COLUMN: usize = 14;

/// One instruction as text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// The same as in the `Origin` of the value that the instruction is read as.
    pub word_offset: u32,
    pub opcode: spirv::Op,
    /// Not indented.
    pub text: String,
}

/// Assembly that starts with a `; Version:` comment. The module need not be valid.
pub fn disassemble(words: &[u32]) -> Result<String, Error> {
    let mut text = format!("; SPIR-V\n; Version: {}\n", Parser::new(words)?.version);
    for line in listing(words)? {
        let before_opcode = line.text.split_once(" = ").filter(|_| line.text.starts_with('%'));
        let width = before_opcode.map_or(0, |(result, _)| result.len() + " = ".len());
        text.extend(std::iter::repeat_n(' ', RESULT_COLUMN.saturating_sub(width)));
        text.push_str(&line.text);
        text.push('\n');
    }
    Ok(text)
}

pub fn listing(words: &[u32]) -> Result<Vec<Line>, Error> {
    let names = Names::of(words)?;
    let mut parser = Parser::new(words)?;
    let mut lines = Vec::new();
    while let Some(instruction) = parser.next_instruction()? {
        let result = instruction.result.map(|id| format!("%{} =", names.get(id)));
        let opcode = format!("Op{}", grammar::of(instruction.opcode).opname);
        let result_type = instruction.result_type.map(|id| format!("%{}", names.get(id)));
        let operands =
            instruction.operands.iter().map(|&operand| operand_text(operand, &instruction, &names));
        let parts: Vec<String> =
            result.into_iter().chain([opcode]).chain(result_type).chain(operands).collect();
        lines.push(Line {
            word_offset: instruction.offset,
            opcode: instruction.opcode,
            text: parts.join(" "),
        });
    }
    Ok(lines)
}

fn operand_text(operand: Operand, instruction: &Instruction, names: &Names) -> String {
    let word = operand.word();
    let text = match operand.kind {
        kind if grammar::is_id(kind) => Some(format!("%{}", names.get(word))),
        OperandKind::LiteralString => {
            Some(format!("\"{}\"", operand.string().replace('\\', "\\\\").replace('"', "\\\"")))
        }
        OperandKind::LiteralInteger => Some(word.to_string()),
        OperandKind::LiteralFloat => Some(number::format(word.into(), Number(ScalarType::F32))),
        OperandKind::LiteralContextDependentNumber => {
            instruction.number.map(|ty| number::format(ty.decode(operand.words), ty))
        }
        OperandKind::LiteralExtInstInteger => match instruction
            .set
            .and_then(|set| set.by_number(word))
        {
            Some(row) => Some(row.opname.to_owned()),
            None => instruction.set.filter(|&set| set != Set::Unknown).map(|_| word.to_string()),
        },
        OperandKind::LiteralSpecConstantOpInteger => {
            grammar::by_opcode(word).map(|row| row.opname.to_owned())
        }
        kind => enumerants::name(kind, word),
    };
    text.unwrap_or_else(|| format!("!{word}"))
}
