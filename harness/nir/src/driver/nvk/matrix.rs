//! NVIDIA's matrix instructions, which work on tiles of 8 rows.
//!
//! One register of all the lanes holds a tile: four lanes share a row, and each has one dword of it.
//! For B the rows of a tile are columns.

use crate::{
    Result,
    code::{Word, Words},
    lift::{Call, Lifter, Place, matrix},
    unknown,
};
use assay_ir::{FloatFormat, ScalarType};

const ROW_BYTES: u64 = 16;
const TILE_BYTES: u64 = 8 * ROW_BYTES;
const SECOND_OPERAND: u64 = Place::EXCHANGE_BYTES as u64 / 2;

/// The row of a tile that this lane has a part of, and which part.
fn position<'c>(lifter: &Lifter<'c>) -> (Word<'c>, Word<'c>) {
    (lifter.lane() >> 2, lifter.lane() & 3)
}

pub fn multiply_add<'c>(lifter: &Lifter<'c>, call: &Call<'_, 'c>) -> Result<Words<'c>> {
    // Three bits for the shape, which the operands show too, five for each type, and one to saturate.
    let flags = call.intrinsic.number("flags")?;
    let types =
        [matrix::element_numbered(flags >> 3 & 31)?, matrix::element_numbered(flags >> 8 & 31)?];
    let (a, b, addends, bits) =
        (call.vector(0)?, call.vector(1)?, call.vector(2)?, types[0].bits());
    let sum = match (types[0], addends[0].bits()) {
        (ScalarType::Int { .. }, bits) => ScalarType::signed(bits),
        (_, 16) => ScalarType::Float(FloatFormat::F16),
        _ => ScalarType::F32,
    };
    let in_dword = (32 / bits).max(1) as usize;
    let (tiles_down, tiles_along) = (addends.len() / 2, b.len() / in_dword);
    if flags >> 14 != 0
        || a.len() != tiles_down * b.len()
        || a.iter().chain(b).any(|word| word.bits() != bits)
        || bits > 16
    {
        return call.misshapen();
    }
    lifter.wait_for_subgroup();
    for (words, start) in [(a, 0), (b, SECOND_OPERAND)] {
        let place = Place::Exchange(lifter.lane() * 4 + start);
        for (index, &word) in words.iter().enumerate() {
            let (tile, part) = ((index / in_dword) as u64, (index % in_dword) as u64);
            lifter.store(place.moved(tile * TILE_BYTES + part * u64::from(bits / 8)), word);
        }
    }
    lifter.wait_for_subgroup();
    // One row of each of the tiles `first`, `first + step` and so on.
    let line = |start: u64, row: Word<'c>, first: usize, step: usize| -> Words<'c> {
        let place = Place::Exchange(row * ROW_BYTES + start);
        let part = |along| {
            lifter.load(place.moved((first + along * step) as u64 * TILE_BYTES), bits, 4 * in_dword)
        };
        (0..tiles_along).flat_map(part).collect()
    };
    let (row, part) = position(lifter);
    let element = |(index, &addend): (usize, &Word<'c>)| {
        let column = line(SECOND_OPERAND, part * 2 + index as u64 % 2, 0, 1);
        let factors =
            [(&line(0, row, index / 2, tiles_down)[..], types[0]), (&column[..], types[1])];
        matrix::multiply_add(factors, (addend, sum), flags >> 13 == 1)
    };
    let words = addends.iter().enumerate().map(element).collect::<Option<_>>();
    words.map_or_else(|| unknown("@cmat_muladd_nv on these types"), Ok)
}

/// A tile of 16-bit elements.
pub fn transpose<'c>(lifter: &Lifter<'c>, call: &Call<'_, 'c>) -> Result<Words<'c>> {
    let (pair @ [_, _], (row, part)) = (call.vector(0)?, position(lifter)) else {
        return call.misshapen();
    };
    let element = |half: u64| {
        let theirs = lifter.read_lane(pair, (part * 2 + half) * 4 + (row >> 1));
        (row & 1).equals(0).select(theirs[0], theirs[1])
    };
    Ok([0, 1].map(element).into_iter().collect())
}

/// Tiles from shared memory. Each of the first lanes gives the address of one row.
pub fn load_shared<'c>(lifter: &Lifter<'c>, call: &Call<'_, 'c>) -> Result<Words<'c>> {
    let (address, bits, (row, part)) =
        (call.scalar(0)? + call.base()?, call.result()?.bits, position(lifter));
    let is_transposed = match (call.intrinsic.text("matrix_layout")?, bits) {
        ("row_major", ..=32) => false,
        ("col_major", 16) => true,
        _ => return call.misshapen(),
    };
    let tile = |tile: u64| -> Words<'c> {
        let start = |row: Word<'c>| lifter.read_lane(&[address], row + 8 * tile)[0];
        let element =
            |half: u64| lifter.load_word(Place::Shared(start(part * 2 + half) + row * 2), 16);
        match is_transposed {
            true => [0, 1].map(element).into_iter().collect(),
            false => lifter.load(Place::Shared(start(row) + part * 4), bits, 32 / bits as usize),
        }
    };
    Ok((0..call.intrinsic.number("num_matrices")?.min(4)).flat_map(tile).collect())
}
