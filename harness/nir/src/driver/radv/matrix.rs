//! AMD's product of matrices of 16 by 16.
//!
//! Lanes come in groups of 16. Within its group, a lane's number is the row of A and the column of
//! B and C that it holds a part of. Before GFX12 each group has all of A and B.

use crate::{
    Result,
    code::{Word, Words},
    lift::{Call, Lifter, Place, float, matrix},
    unknown,
};
use assay_ir::{FloatFormat, ScalarType};

const SIDE: u64 = 16;
const SECOND_OPERAND: u64 = Place::EXCHANGE_BYTES as u64 / 2;

pub fn multiply_add<'c>(
    lifter: &Lifter<'c>,
    call: &Call<'_, 'c>,
    generation: u32,
) -> Result<Words<'c>> {
    let (intrinsic, lane) = (call.intrinsic, lifter.lane());
    let types = [
        matrix::element(intrinsic, "src_base_type")?,
        matrix::element(intrinsic, "src_base_type2")?,
    ];
    let [negates_low, negates_high] =
        [intrinsic.number("neg_lo_amd")?, intrinsic.number("neg_hi_amd")?];
    let saturates = intrinsic.number("saturate")? != 0;
    let (addends, groups) = (call.vector(2)?, u64::from(lifter.subgroup_size) / SIDE);
    let sum = match (types[0], addends[0].bits()) {
        (ScalarType::Int { .. }, bits) => ScalarType::signed(bits),
        (_, 32) => ScalarType::Float(FloatFormat::F32),
        (factor, _) => factor,
    };
    // Before GFX12, a sum of 16 bits has a whole register, whose other half is left as it is.
    let spacing = if generation < 12 && sum.bits() == 16 { 2 } else { 1 };
    let sharing = if generation < 12 { 1 } else { groups };
    let (share, bits) = (SIDE / sharing.max(1), types[0].bits());
    let has_shape = |source| {
        call.vector(source)
            .is_ok_and(|words| words.len() as u64 == share && words[0].bits() == bits)
    };
    if !has_shape(0)
        || !has_shape(1)
        || addends.len() as u64 * groups != SIDE * spacing as u64
        || bits > 16
    {
        return call.misshapen();
    }

    let negated = |word: Word<'c>, mask: u64, source: usize| match mask >> source & 1 {
        1 => word ^ float::sign_bit(word),
        _ => word,
    };
    let bytes = u64::from(bits / 8);
    lifter.wait_for_subgroup();
    for (source, start) in [(0, 0), (1, SECOND_OPERAND)] {
        let place = Place::Exchange(lane * (share * bytes) + start);
        for (index, &word) in (0..).zip(call.vector(source)?) {
            let mask = if index % 2 == 0 { negates_low } else { negates_high };
            lifter.store(place.moved(index * bytes), negated(word, mask, source));
        }
    }
    lifter.wait_for_subgroup();

    let line = |start: u64, number: Word<'c>| -> Words<'c> {
        let part = |group| Place::Exchange((number + group * SIDE) * (share * bytes) + start);
        (0..sharing).flat_map(|group| lifter.load(part(group), bits, share as usize)).collect()
    };
    let (column, group) = (line(SECOND_OPERAND, lane & (SIDE - 1)), lane >> 4);
    let element = |(index, &addend): (usize, &Word<'c>)| {
        let at = (index / spacing) as u64;
        let row = match generation {
            _ if index % spacing != 0 => return Some(addend),
            ..12 => group + at * groups,
            // With four groups, the second and the third change places.
            _ => (group & 1) * 8 + (group >> 1) * 4 + at,
        };
        // For the addend, the high bit asks for its magnitude.
        let addend =
            if negates_high >> 2 & 1 == 1 { addend & !float::sign_bit(addend) } else { addend };
        let factors = [(&line(0, row)[..], types[0]), (&column[..], types[1])];
        matrix::multiply_add(factors, (negated(addend, negates_low, 2), sum), saturates)
    };
    let words = addends.iter().enumerate().map(element).collect::<Option<_>>();
    words.map_or_else(|| unknown("@cmat_muladd_amd on these types"), Ok)
}
