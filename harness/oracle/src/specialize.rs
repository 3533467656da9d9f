//! Writes a launch's specialization into a module as its defaults, for what cannot be told apart.

use assay_ir::spirv::{Decoration, Op};
use std::collections::{BTreeMap, HashMap};

pub const HEADER_WORDS: usize = 5;

/// The new value of one word of a module.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Patch {
    pub index: usize,
    pub word: u32,
}

pub fn with_defaults(words: &[u32], values: &BTreeMap<u32, u64>) -> Vec<u32> {
    let mut patched = words.to_vec();
    for Patch { index, word } in patches(words, values) {
        patched[index] = word;
    }
    patched
}

pub fn patches(words: &[u32], values: &BTreeMap<u32, u64>) -> Vec<Patch> {
    let mut given = HashMap::new();
    // For each scalar type: the bits of a word above its width, and whether they copy its sign.
    let mut spare_bits = HashMap::new();
    let mut patches = Vec::new();
    let mut index = HEADER_WORDS;
    while let Some(&first) = words.get(index) {
        let length = (first >> 16).max(1) as usize;
        let operands = words.get(index + 1..index + length).unwrap_or_default();
        match (Op::from_u32(first & 0xffff), operands) {
            (Some(Op::Decorate), &[target, kind, id]) if kind == Decoration::SpecId as u32 => {
                given.extend(values.get(&id).map(|&bits| (target, bits)));
            }
            (Some(op @ (Op::TypeInt | Op::TypeFloat)), &[ty, width @ 1..32, ref rest @ ..]) => {
                spare_bits.insert(ty, (32 - width, op == Op::TypeInt && rest == [1]));
            }
            (Some(Op::SpecConstantTrue | Op::SpecConstantFalse), [_, id]) => {
                patches.extend(given.get(id).map(|&bits| {
                    let op = if bits == 0 { Op::SpecConstantFalse } else { Op::SpecConstantTrue };
                    Patch { index, word: first & !0xffff | op as u32 }
                }));
            }
            (Some(Op::SpecConstant), [ty, id, literal @ ..]) if given.contains_key(id) => {
                let bits = given[id];
                let low = match spare_bits.get(ty) {
                    Some(&(spare, true)) => ((bits as i32) << spare >> spare) as u32,
                    Some(&(spare, false)) => (bits as u32) << spare >> spare,
                    None => bits as u32,
                };
                let halves = [low, (bits >> 32) as u32].into_iter().take(literal.len());
                patches.extend(halves.zip(index + 3..).map(|(word, index)| Patch { index, word }));
            }
            _ => {}
        }
        index += length;
    }
    patches
}

#[cfg(test)]
mod tests {
    use super::*;
    use assay_ir::{Version, text::assemble};

    #[test]
    fn each_width_is_written_as_its_literal_would_be() {
        let module = |[flag, byte, half, long]: [&str; 4]| {
            let text = format!(
                "OpDecorate %a SpecId 0\nOpDecorate %b SpecId 1\nOpDecorate %c SpecId 2\n\
                 OpDecorate %d SpecId 3\nOpDecorate %e SpecId 4\n%bool = OpTypeBool\n\
                 %i8 = OpTypeInt 8 1\n%f16 = OpTypeFloat 16\n%u64 = OpTypeInt 64 0\n\
                 %a = OpSpecConstant{flag} %bool\n%b = OpSpecConstant %i8 {byte}\n\
                 %c = OpSpecConstant %f16 {half}\n%d = OpSpecConstant %u64 {long}\n\
                 %e = OpSpecConstant %u64 7\n"
            );
            assemble(&text, Version::v1(3)).unwrap()
        };
        let values = [(0, 0), (1, 0xfe), (2, 0xbc00), (3, 1 << 32 | 5), (9, 1)].into();
        assert_eq!(
            with_defaults(&module(["True", "1", "2", "3"]), &values),
            module(["False", "-2", "-1", "4294967301"])
        );
    }
}
