//! Instructions on their way to a binary, with ids that are renumbered at the end.

use crate::{Version, binary};
use smallvec::SmallVec;
use spirv::Op;

/// An id that is good while a module is written.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Id(pub u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Word {
    Id(Id),
    Literal(u32),
}

pub(super) type Words = SmallVec<[Word; 8]>;

/// The longest string that leaves room in an instruction for its other operands.
const LONGEST_STRING_BYTES: usize = 200_000;

pub(super) fn string(text: &str) -> impl Iterator<Item = Word> + use<> {
    binary::encode_string(&text[..text.floor_char_boundary(LONGEST_STRING_BYTES)])
        .into_iter()
        .map(Word::Literal)
}

#[derive(Default)]
pub(super) struct Section(Vec<Word>);

impl Section {
    pub fn push(&mut self, opcode: Op, operands: impl IntoIterator<Item = Word>) {
        let start = self.0.len();
        self.0.push(Word::Literal(0));
        self.0.extend(operands);
        self.0[start] = Word::Literal(binary::first_word(opcode, self.0.len() - start));
    }
}

/// Numbers the ids as they first appear. An assembler does the same, so text gives these very words back.
pub(super) fn link(version: Version, id_count: u32, sections: &[Section]) -> Vec<u32> {
    let mut numbers = vec![None; id_count as usize];
    let mut bound = 1;
    let mut words = vec![0; binary::HEADER_WORDS];
    words.extend(sections.iter().flat_map(|section| &section.0).map(|word| match *word {
        Word::Literal(literal) => literal,
        Word::Id(id) => *numbers[id.0 as usize].get_or_insert_with(|| {
            bound += 1;
            bound - 1
        }),
    }));
    words[..binary::HEADER_WORDS].copy_from_slice(&binary::header(version, bound));
    words
}
