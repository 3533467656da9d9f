//! Source lines that point into the user's own file.

use crate::{
    Error,
    binary::{self, HEADER_WORDS, Parser},
};
use spirv::Op;
use std::collections::HashMap;

/// Drops the source text that a compiler copied into a module, and moves its `OpLine`s.
/// `moved` gives a file's new name, and the number to add to its lines.
pub fn move_source_lines(
    words: &[u32],
    moved: impl Fn(&str) -> Option<(String, u32)>,
) -> Result<Vec<u32>, Error> {
    let mut parser = Parser::new(words)?;
    let mut shifts = HashMap::new();
    let mut output = words[..HEADER_WORDS].to_vec();
    while let Some(instruction) = parser.next_instruction()? {
        let start = instruction.offset as usize;
        let mut operands = words[start + 1..start + (words[start] as usize >> 16)].to_vec();
        match instruction.opcode {
            Op::SourceContinued | Op::ModuleProcessed => continue,
            Op::Source => operands.truncate(2),
            Op::Line => {
                operands[1] =
                    operands[1].saturating_add(shifts.get(&operands[0]).copied().unwrap_or(0))
            }
            Op::String => {
                if let Some((name, shift)) = moved(&instruction.operands[0].string()) {
                    shifts.insert(operands[0], shift);
                    operands.splice(1.., binary::encode_string(&name));
                }
            }
            _ => {}
        }
        output.push(binary::first_word(instruction.opcode, operands.len() + 1));
        output.extend(operands);
    }
    Ok(output)
}
