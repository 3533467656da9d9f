//! Intel's matrix instructions, which see a value as the registers that hold it: the first dword of
//! every lane, then the second, and so on.

use crate::{
    Result,
    code::{Word, Words, packed},
    lift::{Call, Lifter, Place, float, matrix},
    unknown,
};
use assay_ir::ScalarType;

const ROWS: u64 = 8;
/// The dwords in a row of A, and in a column of B.
const DEPTH: u64 = 8;
const SECOND_OPERAND: u64 = Place::EXCHANGE_BYTES as u64 / 2;

/// Lets every lane read the registers of these sources, each at its offset.
fn publish<'c>(lifter: &Lifter<'c>, call: &Call<'_, 'c>, sources: &[(usize, u64)]) -> Result<()> {
    lifter.wait_for_subgroup();
    for &(source, start) in sources {
        let (words, register) = (call.vector(source)?, 4 * u64::from(lifter.subgroup_size));
        if words[0].bits() != 32 || words.len() as u64 * register > SECOND_OPERAND {
            return call.misshapen();
        }
        let place = Place::Exchange(lifter.lane() * 4 + start);
        (0..)
            .zip(words)
            .for_each(|(index, &word)| lifter.store(place.moved(index * register), word));
    }
    lifter.wait_for_subgroup();
    Ok(())
}

/// Fills the result with elements of this width. `element` gets the number of each among all the
/// lanes' elements, and which part of which component it is.
fn gather<'c>(
    lifter: &Lifter<'c>,
    call: &Call<'_, 'c>,
    bits: u32,
    element: impl Fn(Word<'c>, usize, u32) -> Option<Word<'c>>,
) -> Result<Words<'c>> {
    let packing = 32 / bits;
    let component = |index: usize| {
        let first =
            (lifter.lane() + index as u64 * u64::from(lifter.subgroup_size)) * u64::from(packing);
        let parts = (0..packing).map(|part| element(first + u64::from(part), index, part));
        packed(&parts.collect::<Option<Words>>()?, 32)
    };
    let words = (0..call.result()?.components).map(component).collect::<Option<_>>();
    words.map_or_else(|| unknown(format_args!("@{} on these types", call.name)), Ok)
}

pub fn multiply_add<'c>(lifter: &Lifter<'c>, call: &Call<'_, 'c>) -> Result<Words<'c>> {
    let (intrinsic, addends) = (call.intrinsic, call.vector(0)?);
    let (factor, sum) = (
        matrix::element(intrinsic, "src_base_type")?,
        matrix::element(intrinsic, "dest_base_type")?,
    );
    let saturates = intrinsic.number("saturate")? != 0;
    let elements = addends.len() as u64 * u64::from(lifter.subgroup_size * 32 / sum.bits());
    let columns = elements / ROWS;
    let shape = [intrinsic.number("repeat_count")?, intrinsic.number("systolic_depth")?];
    if shape != [ROWS, DEPTH] || !matches!(columns, 8 | 16) || factor.bits() > 32 {
        return unknown("@dpas_intel of another shape");
    }
    publish(lifter, call, &[(1, 0), (2, SECOND_OPERAND)])?;
    let packing = (32 / factor.bits()) as usize;
    gather(lifter, call, sum.bits(), |number, component, part| {
        let row = Place::Exchange((number >> u64::from(columns.ilog2())) * (4 * DEPTH));
        let row = lifter.load(row, factor.bits(), DEPTH as usize * packing);
        let top = Place::Exchange((number & (columns - 1)) * 4 + SECOND_OPERAND);
        let dword = |index| lifter.load(top.moved(index * 4 * columns), factor.bits(), packing);
        let column: Words = (0..DEPTH).flat_map(dword).collect();
        let addend = addends.get(component)?.field(part, sum.bits());
        matrix::multiply_add([(&row, factor), (&column, factor)], (addend, sum), saturates)
    })
}

/// A move between the two types. The signs are those that the types declare.
pub fn convert<'c>(lifter: &Lifter<'c>, call: &Call<'_, 'c>) -> Result<Words<'c>> {
    let [to, from] = call.intrinsic.matrix_elements()?.map(matrix::element_named);
    let (to, from) = (to?, from?);
    publish(lifter, call, &[(0, 0)])?;
    gather(lifter, call, to.bits(), |number, _, _| {
        let word = lifter.load_word(Place::Exchange(number * from.bytes() as u64), from.bits());
        Some(match (from, to) {
            (ScalarType::Int { signed: true, .. }, ScalarType::Int { bits, .. }) => {
                word.sign_extended(bits)
            }
            (ScalarType::Int { .. }, ScalarType::Int { bits, .. }) => word.resized(bits),
            _ => float::converted(word, from, to)?,
        })
    })
}
