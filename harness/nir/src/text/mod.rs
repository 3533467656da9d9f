//! The text of `nir_print_shader`, as a tree of blocks, selections and loops.

mod header;
mod instruction;
mod variables;

pub use header::Header;
pub use instruction::{Definition, Instruction, Intrinsic, Operation, Source};
pub use variables::{Index, SCALAR_BYTES};

use crate::{Result, changed, unknown};
use std::{iter::Enumerate, str::Lines};
use variables::Variables;

/// Bounds the recursion of the parser and of the lifter.
const DEEPEST_NESTING: usize = 200;

pub struct Shader<'a> {
    pub header: Header,
    pub body: Vec<Node<'a>>,
}

pub enum Node<'a> {
    Block(Block<'a>),
    If { line: usize, condition: Source, accept: Vec<Node<'a>>, reject: Vec<Node<'a>> },
    Loop(Vec<Node<'a>>),
}

pub struct Block<'a> {
    pub number: u32,
    pub instructions: Vec<Instruction<'a>>,
    pub jump: Option<Jump>,
}

pub enum Jump {
    Break,
    Continue,
    Return,
    Goto(u32),
    GotoIf { line: usize, condition: Source, accept: u32, reject: u32 },
}

pub fn parse(text: &str) -> Result<Shader<'_>> {
    let mut lines = text.lines().enumerate();
    let mut header = Header::parse(lines.by_ref().map(|(_, line)| line))?;
    let mut parser = Parser { lines, variables: Variables::after(header.scratch_bytes) };
    let body = parser.nodes("}", 0)?;
    if parser.lines.any(|(_, line)| !line.trim().is_empty()) {
        return unknown("several functions");
    }
    header.scratch_bytes = parser.variables.end;
    Ok(Shader { header, body })
}

struct Parser<'a> {
    lines: Enumerate<Lines<'a>>,
    variables: Variables<'a>,
}

impl<'a> Parser<'a> {
    /// Reads up to the line `end`, and that too.
    fn nodes(&mut self, end: &str, depth: usize) -> Result<Vec<Node<'a>>> {
        if depth > DEEPEST_NESTING {
            return unknown(format_args!("more than {DEEPEST_NESTING} nested constructs"));
        }
        let mut nodes = Vec::new();
        while let Some((line, whole)) = self.lines.next() {
            let uncommented = whole.split_once("//").map_or(whole, |(code, _)| code).trim();
            let (is_uniform, code) = without_divergence(uncommented);
            if code == end {
                return Ok(nodes);
            } else if code.is_empty() || code.starts_with("decl_var ") && !code.contains(" = ") {
                continue;
            } else if let Some(label) = code.strip_prefix("block ") {
                let number = block_number(label.trim_end_matches(':'))?;
                nodes.push(Node::Block(Block { number, instructions: Vec::new(), jump: None }));
            } else if let Some(condition) = code.strip_prefix("if ") {
                let condition = Source::parse(condition.trim_end_matches([' ', '{']))?;
                let accept = self.nodes("} else {", depth + 1)?;
                let reject = self.nodes("}", depth + 1)?;
                nodes.push(Node::If { line, condition, accept, reject });
            } else if code.trim_end_matches([' ', '{']) == "loop" {
                nodes.push(Node::Loop(self.nodes("}", depth + 1)?));
            } else {
                let Some(Node::Block(block @ Block { jump: None, .. })) = nodes.last_mut() else {
                    return changed("an instruction stands outside a block");
                };
                match Jump::parse(line, code)? {
                    Some(jump) => block.jump = Some(jump),
                    None => block.instructions.push(Instruction::parse(
                        line,
                        code,
                        is_uniform,
                        &mut self.variables,
                    )?),
                }
            }
        }
        changed("it ends inside the function")
    }
}

/// Whether the divergence analysis found that all lanes agree, and the rest of the line.
fn without_divergence(code: &str) -> (bool, &str) {
    match code.strip_prefix("con ") {
        Some(rest) => (true, rest),
        None => (false, code.strip_prefix("div ").unwrap_or(code)),
    }
}

impl Jump {
    fn parse(line: usize, code: &str) -> Result<Option<Self>> {
        Ok(match (code, code.strip_prefix("goto ")) {
            ("break", _) => Some(Self::Break),
            ("continue", _) => Some(Self::Continue),
            ("return" | "halt", _) => Some(Self::Return),
            (_, None) => None,
            (_, Some(rest)) => Some(match rest.split_once(" if ") {
                None => Self::Goto(block_number(rest)?),
                Some((accept, rest)) => {
                    let (condition, reject) = rest.split_once(" else ").unwrap_or((rest, ""));
                    let (accept, reject) = (block_number(accept)?, block_number(reject)?);
                    Self::GotoIf { line, condition: Source::parse(condition)?, accept, reject }
                }
            }),
        })
    }
}

fn block_number(label: &str) -> Result<u32> {
    let number = label.strip_prefix('b').and_then(|digits| digits.parse().ok());
    number.map_or_else(|| changed("a block has no number"), Ok)
}

/// A decimal or hexadecimal number, perhaps negative.
fn number(text: &str) -> Option<i128> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(i128::from),
        None => text.parse::<i64>().ok().map(i128::from),
    }
}
