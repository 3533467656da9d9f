//! Literals whose meaning depends on earlier instructions, and strings.

use super::IdMap;
use crate::{Error, FloatFormat, ScalarType, error::invalid, grammar::Set};
use spirv::{FPEncoding, Op};

/// The type of a numeric literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Number(pub ScalarType);

impl Number {
    /// The type that the operands of `OpTypeInt` or `OpTypeFloat` declare, the result left out.
    pub fn declared(opcode: Op, operands: &[u32]) -> Option<Self> {
        let encoding = |word: &u32| FPEncoding::from_u32(*word);
        Some(Self(match (opcode, operands) {
            (Op::TypeInt, &[bits @ 1..=64, sign @ 0..=1]) => {
                ScalarType::Int { bits, signed: sign == 1 }
            }
            (Op::TypeFloat, [bits, rest @ ..]) => {
                ScalarType::Float(match (bits, rest.first().and_then(encoding)) {
                    (16, None) => FloatFormat::F16,
                    (32, None) => FloatFormat::F32,
                    (64, None) => FloatFormat::F64,
                    (16, Some(FPEncoding::BFloat16KHR)) => FloatFormat::Bf16,
                    (8, Some(FPEncoding::Float8E4M3EXT)) => FloatFormat::E4M3,
                    (8, Some(FPEncoding::Float8E5M2EXT)) => FloatFormat::E5M2,
                    _ => return None,
                })
            }
            _ => return None,
        }))
    }

    pub fn word_count(self) -> usize {
        self.0.bits().div_ceil(32) as usize
    }

    /// The words of a literal. Only a signed integer is sign-extended (SPIR-V 2.2.1).
    pub fn encode(self, bits: u64) -> impl Iterator<Item = u32> {
        let extended = self.extend(bits);
        [extended as u32, (extended >> 32) as u32].into_iter().take(self.word_count())
    }

    /// The bits of a literal, zero-extended.
    pub fn decode(self, words: &[u32]) -> u64 {
        words.iter().rev().fold(0, |bits, &word| bits << 32 | u64::from(word)) & self.0.mask()
    }

    pub fn extend(self, bits: u64) -> u64 {
        let unused = 64 - self.0.bits();
        match self.0 {
            ScalarType::Int { signed: true, .. } => ((bits << unused) as i64 >> unused) as u64,
            _ => bits & self.0.mask(),
        }
    }
}

#[derive(Clone, Copy)]
enum Known {
    Type(Number),
    Value(Number),
    Set(Set),
}

/// What the instructions so far say about the literals to come.
pub(crate) struct Literals(IdMap<Known>);

impl Literals {
    pub fn new(size: usize) -> Self {
        Self(IdMap::new(size))
    }

    /// `operands` are the words after the result.
    pub fn note(&mut self, opcode: Op, result_type: Option<u32>, result: u32, operands: &[u32]) {
        let known = match (opcode, result_type.and_then(|ty| self.0.get(ty))) {
            (Op::ExtInstImport, _) => Some(Known::Set(Set::named(&decode_string(operands)))),
            (_, Some(&Known::Type(number))) => Some(Known::Value(number)),
            _ => Number::declared(opcode, operands).map(Known::Type),
        };
        if let Some(known) = known {
            self.0.insert(result, known);
        }
    }

    /// The type of the literals of a constant or a switch, whose first operand is `id`.
    pub fn number(&self, opcode: Op, id: u32) -> Result<Number, Error> {
        match (opcode, self.0.get(id)) {
            (Op::Switch, Some(&Known::Value(number @ Number(ScalarType::Int { .. })))) => {
                Ok(number)
            }
            (Op::Switch, _) => {
                Err(invalid!("the selector is not an integer that was defined earlier"))
            }
            (_, Some(&Known::Type(number))) => Ok(number),
            _ => {
                Err(invalid!("the type is not an integer or float type that was declared earlier"))
            }
        }
    }

    pub fn set(&self, id: u32) -> Result<Set, Error> {
        match self.0.get(id) {
            Some(&Known::Set(set)) => Ok(set),
            _ => Err(invalid!("the instruction set does not come from an OpExtInstImport")),
        }
    }
}

pub(crate) fn decode_string(words: &[u32]) -> String {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
    String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned()
}

/// The words of a string, which ends at its first NUL.
pub(crate) fn encode_string(text: &str) -> Vec<u32> {
    let mut bytes: Vec<u8> = text.bytes().take_while(|&byte| byte != 0).collect();
    bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
    bytes.as_chunks::<4>().0.iter().copied().map(u32::from_le_bytes).collect()
}
