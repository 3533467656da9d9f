//! Readable names for ids: `%u32`, `%v4f32`, `%u32_5`, and those that the module gives.

use super::number;
use crate::{
    Error,
    binary::{Instruction, Number, Parser},
    grammar::{OperandKind, enumerants},
};
use spirv::Op;
use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

/// Names are built from names, so without a limit they would grow with the nesting of types.
const LONGEST_NAME: usize = 48;

#[derive(Default)]
pub(super) struct Names {
    by_id: HashMap<u32, String>,
    taken: HashSet<String>,
    /// For each name that was asked for twice, the last suffix that was tried.
    suffixes: HashMap<String, u32>,
    /// The literals of constants, to name arrays by their length.
    literals: HashMap<u32, String>,
}

impl Names {
    pub fn of(words: &[u32]) -> Result<Self, Error> {
        let mut names = Self::default();
        let mut parser = Parser::new(words)?;
        while let Some(instruction) = parser.next_instruction()? {
            if instruction.opcode == Op::Function {
                break;
            }
            if let Some((id, name)) = names.suggestion(&instruction) {
                names.give(id, &name);
            }
        }
        Ok(names)
    }

    /// Without the `%`.
    pub fn get(&self, id: u32) -> Cow<'_, str> {
        self.by_id.get(&id).map_or_else(|| id.to_string().into(), |name| name.into())
    }

    fn give(&mut self, id: u32, wanted: &str) {
        if wanted.is_empty() || self.by_id.contains_key(&id) {
            return;
        }
        let legal = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
        let mut base: String = wanted.chars().take(LONGEST_NAME).map(legal).collect();
        if base.starts_with(|c: char| c.is_ascii_digit()) {
            base.insert(0, '_');
        }
        let mut name = base.clone();
        while !self.taken.insert(name.clone()) {
            let suffix = self.suffixes.entry(base.clone()).or_insert(1);
            *suffix += 1;
            name = format!("{base}__{suffix}");
        }
        self.by_id.insert(id, name);
    }

    fn suggestion(&mut self, instruction: &Instruction) -> Option<(u32, String)> {
        const BUILT_IN: u32 = spirv::Decoration::BuiltIn as u32;
        let string = |index: usize| instruction.operands[index].string();
        match (instruction.opcode, instruction.words) {
            (Op::EntryPoint, &[_, function, ..]) => Some((function, string(2))),
            (Op::Name, &[target, ..]) => Some((target, string(1))),
            (Op::Decorate, &[target, BUILT_IN, built_in]) => {
                Some((target, enumerants::name(OperandKind::BuiltIn, built_in)?))
            }
            (Op::ExtInstImport, _) => {
                Some((instruction.result?, string(0).split('.').next()?.to_lowercase()))
            }
            _ => {
                let name = self.type_name(instruction).or_else(|| self.constant_name(instruction));
                instruction.result.zip(name)
            }
        }
    }

    fn type_name(&self, instruction: &Instruction) -> Option<String> {
        let class = |word| enumerants::name(OperandKind::StorageClass, word);
        Some(match (instruction.opcode, instruction.words) {
            (Op::TypeVoid, _) => "void".to_owned(),
            (Op::TypeBool, _) => "bool".to_owned(),
            (Op::TypeInt | Op::TypeFloat, words) => {
                Number::declared(instruction.opcode, words)?.0.to_string()
            }
            (Op::TypeVector, &[component, count]) => format!("v{count}{}", self.get(component)),
            (Op::TypeMatrix, &[column, count]) => format!("m{count}{}", self.get(column)),
            (Op::TypeArray, &[element, length]) => {
                let length = self.literals.get(&length).map_or("n", String::as_str);
                format!("arr{length}_{}", self.get(element))
            }
            (Op::TypeRuntimeArray, &[element]) => format!("arr_{}", self.get(element)),
            (Op::TypeStruct, &[member]) => format!("struct_{}", self.get(member)),
            (Op::TypeStruct, _) => "struct".to_owned(),
            (Op::TypePointer, &[word, pointee]) => {
                format!("ptr_{}_{}", class(word)?, self.get(pointee))
            }
            (Op::TypeUntypedPointerKHR, &[word]) => format!("ptr_{}", class(word)?),
            (Op::TypeFunction, &[result, ..]) => format!("fn_{}", self.get(result)),
            (Op::TypeCooperativeMatrixKHR, &[component, ..]) => {
                format!("coop_{}", self.get(component))
            }
            _ => return None,
        })
    }

    fn constant_name(&mut self, instruction: &Instruction) -> Option<String> {
        let value = match instruction.opcode {
            Op::ConstantTrue => return Some("true".to_owned()),
            Op::ConstantFalse => return Some("false".to_owned()),
            Op::ConstantNull => "null".to_owned(),
            Op::Undef => "undef".to_owned(),
            Op::Constant => {
                let ty = instruction.number?;
                let literal = number::format(ty.decode(instruction.words), ty)
                    .replace('-', "n")
                    .replace('+', "");
                self.literals.insert(instruction.result?, literal.clone());
                literal
            }
            _ => return None,
        };
        Some(format!("{}_{value}", self.get(instruction.result_type?)))
    }
}
