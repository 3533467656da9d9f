//! A module as its instructions, for edits that must leave all else as it was written.

use crate::specialize::HEADER_WORDS;

/// An opcode with its operands.
pub type Instruction = (u32, Vec<u32>);

/// Those after the header. `None` if the words are no whole instructions.
pub fn split(words: &[u32]) -> Option<Vec<Instruction>> {
    let (mut rest, mut all) = (words.get(HEADER_WORDS..)?, Vec::new());
    while let Some(&first) = rest.first() {
        let operands = rest.split_off(..first as usize >> 16)?.get(1..)?;
        all.push((first & 0xffff, operands.to_vec()));
    }
    Some(all)
}

/// Under the header that `original` starts with.
pub fn joined(original: &[u32], all: &[Instruction]) -> Vec<u32> {
    let mut words = original[..HEADER_WORDS].to_vec();
    for (opcode, operands) in all {
        words.push((operands.len() as u32 + 1) << 16 | opcode);
        words.extend(operands);
    }
    words
}
