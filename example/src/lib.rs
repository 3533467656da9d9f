//! A small pass, which turns a signed division by a power of two into shifts.

use std::collections::{HashMap, HashSet};

const HEADER_WORDS: usize = 5;
const BOUND: usize = 3;

const TYPE_INT: u32 = 21;
const CONSTANT: u32 = 43;
const FUNCTION: u32 = 54;
const IADD: u32 = 128;
const SDIV: u32 = 135;
const SHIFT_RIGHT_ARITHMETIC: u32 = 195;
const BITWISE_AND: u32 = 199;

pub fn optimise(words: &[u32]) -> Result<Vec<u32>, String> {
    replace_divisions(words, true)
}

/// The same with a bug, to watch it being found: a shift alone rounds down, and not toward zero.
pub fn optimise_hastily(words: &[u32]) -> Result<Vec<u32>, String> {
    replace_divisions(words, false)
}

fn replace_divisions(words: &[u32], rounds_toward_zero: bool) -> Result<Vec<u32>, String> {
    let (header, mut rest) = words.split_at_checked(HEADER_WORDS).ok_or("there is no header")?;
    let mut out = Writer { globals: header.to_vec(), code: Vec::new() };
    let (mut word_types, mut exponents) = (HashSet::new(), HashMap::new());
    while let Some(first) = rest.first() {
        let length = (first >> 16).max(1) as usize;
        let (instruction, after) =
            rest.split_at_checked(length).ok_or("the module is cut short")?;
        rest = after;
        match (first & 0xffff, &instruction[1..]) {
            (TYPE_INT, &[id, 32, _]) => _ = word_types.insert(id),
            (CONSTANT, &[ty, id, value @ ..0x8000_0000]) if word_types.contains(&ty) => {
                exponents.extend(value.is_power_of_two().then(|| (id, value.ilog2())));
            }
            (SDIV, &[ty, result, mut dividend, divisor]) if exponents.contains_key(&divisor) => {
                let exponent = exponents[&divisor];
                if rounds_toward_zero {
                    let sign = out.with_constant(SHIFT_RIGHT_ARITHMETIC, ty, dividend, 31);
                    let bias = out.with_constant(BITWISE_AND, ty, sign, (1 << exponent) - 1);
                    let sum = out.new_id();
                    out.binary(IADD, ty, sum, dividend, bias);
                    dividend = sum;
                }
                let count = out.constant(ty, exponent);
                out.binary(SHIFT_RIGHT_ARITHMETIC, ty, result, dividend, count);
                continue;
            }
            _ => {}
        }
        let is_code = first & 0xffff == FUNCTION || !out.code.is_empty();
        if is_code { &mut out.code } else { &mut out.globals }.extend(instruction);
    }
    Ok([out.globals, out.code].concat())
}

struct Writer {
    /// The header, and all that comes before the first function.
    globals: Vec<u32>,
    code: Vec<u32>,
}

impl Writer {
    fn new_id(&mut self) -> u32 {
        self.globals[BOUND] += 1;
        self.globals[BOUND] - 1
    }

    fn constant(&mut self, ty: u32, value: u32) -> u32 {
        let id = self.new_id();
        self.globals.extend([4 << 16 | CONSTANT, ty, id, value]);
        id
    }

    fn binary(&mut self, opcode: u32, ty: u32, result: u32, left: u32, right: u32) {
        self.code.extend([5 << 16 | opcode, ty, result, left, right]);
    }

    fn with_constant(&mut self, opcode: u32, ty: u32, left: u32, value: u32) -> u32 {
        let (right, result) = (self.constant(ty, value), self.new_id());
        self.binary(opcode, ty, result, left, right);
        result
    }
}
