//! SPIR-V as bytes, words and instructions.

mod id_map;
mod literals;
mod parse;

pub(crate) use id_map::IdMap;
pub(crate) use literals::{Literals, Number, decode_string, encode_string};
pub(crate) use parse::{Instruction, Operand, Parser};

use crate::{Error, Place, Version, error::require};

pub(crate) const HEADER_WORDS: usize = 5;

/// The universal limit on the id bound (SPIR-V 2.17).
pub(crate) const MAX_ID_BOUND: u32 = 4_194_303;

/// Whether the bytes start with SPIR-V's magic number, in either byte order.
pub fn is_spirv(bytes: &[u8]) -> bool {
    let magic = spirv::MAGIC_NUMBER;
    bytes.starts_with(&magic.to_le_bytes()) || bytes.starts_with(&magic.to_be_bytes())
}

/// The words of a binary of either byte order.
pub fn words_from_bytes(bytes: &[u8]) -> Result<Vec<u32>, Error> {
    require!(is_spirv(bytes), "not a SPIR-V binary: it does not start with the magic number");
    let (words, rest) = bytes.as_chunks::<4>();
    if !rest.is_empty() {
        let error = Error::invalid("the binary is cut short: it ends inside a word");
        return Err(error.at(Place::Word(words.len() as u32)));
    }
    let little_endian = u32::from_le_bytes(words[0]) == spirv::MAGIC_NUMBER;
    let decode = if little_endian { u32::from_le_bytes } else { u32::from_be_bytes };
    Ok(words.iter().copied().map(decode).collect())
}

/// A little-endian binary.
pub fn bytes_from_words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// The same binary, said to be of another version.
pub fn with_version(mut words: Vec<u32>, version: Version) -> Vec<u32> {
    if let Some(word) = words.get_mut(1) {
        *word = header(version, 0)[1];
    }
    words
}

pub(crate) fn header(version: Version, bound: u32) -> [u32; HEADER_WORDS] {
    let version = u32::from_be_bytes([0, version.major, version.minor, 0]);
    [spirv::MAGIC_NUMBER, version, 0, bound, 0]
}

/// The first word of an instruction of `length` words in all.
pub(crate) fn first_word(opcode: spirv::Op, length: usize) -> u32 {
    (length as u32) << 16 | opcode as u32
}
