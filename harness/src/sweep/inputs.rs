//! The inputs of a sweep: every pattern, or edges and drawn values.

use super::{checker::Checker, variant::Variant};
use assay_ir::{FloatFormat, ScalarType};
use assay_reference::{Conversion, Converted, Rounding, encode_float};
use rand_xoshiro::{
    Xoshiro256PlusPlus,
    rand_core::{Rng, SeedableRng},
};
use std::ops::Range;

/// The patterns of a source of up to 32 bits for which the conversion is defined. Only a float
/// converted to an integer has others: of each sign, those from some magnitude up.
pub fn defined(variant: &Variant, checker: &Checker) -> [Range<u64>; 2] {
    let half = 1u64 << (variant.from.bits() - 1);
    [0, half].map(|first| {
        let (mut end, mut undefined) = (first, first + half);
        while end < undefined {
            let middle = end.midpoint(undefined);
            if checker.allowed(middle).is_some() {
                end = middle + 1;
            } else {
                undefined = middle;
            }
        }
        first..end
    })
}

/// The edges of both types and about `drawn` other values, sorted, and all defined.
pub fn sample(variant: &Variant, checker: &Checker, drawn: usize) -> Vec<u64> {
    let Conversion { from, to, .. } = variant.ieee(Rounding::default());
    let mut dice = Xoshiro256PlusPlus::seed_from_u64(drawn as u64);
    let near = |bits: u64| [u64::MAX, 0, 1].map(|step| bits.wrapping_add(step) & from.mask());
    let mut inputs: Vec<_> = edges(from, to).into_iter().flat_map(near).collect();
    for _ in 0..drawn / 4 {
        inputs.push(dice.next_u64() & from.mask());
        inputs.extend(near(near_a_tie(from, to, &mut dice)));
    }
    inputs.sort_unstable();
    inputs.dedup();
    inputs.retain(|&input| checker.allowed(input).is_some());
    inputs
}

fn edges(from: ScalarType, to: ScalarType) -> Vec<u64> {
    let mut numbers = vec![0.0, 0.5, 1.0, 1.5, 2.5, f64::INFINITY];
    for width in [7, 8, 15, 16, 31, 32, 63, 64] {
        numbers.extend([-1.5, -1.0, -0.5, 0.0, 0.5, 1.0].map(|offset| 2f64.powi(width) + offset));
    }
    for ty in [from, to] {
        if let ScalarType::Float(format) = ty {
            numbers.extend(limits_of(format));
        }
    }
    let both_signs = numbers.into_iter().flat_map(|number| [number, -number]);
    let mut edges: Vec<_> = both_signs.map(|number| nearest(number, from)).collect();
    edges.extend([from.mask(), from.mask() >> 1]);
    if let ScalarType::Float(format) = from {
        edges.push(encode_float(format, f64::NAN));
    }
    edges
}

/// The ends of the subnormal and the normal range, and the ties beside them.
fn limits_of(format: FloatFormat) -> [f64; 7] {
    let value = |bits| assay_reference::decode_float(format, bits);
    let last = encode_float(format, f64::INFINITY) - 1;
    let (tiny, normal, largest) = (value(1), value(1 << format.fraction_bits()), value(last));
    let gap = largest - value(last - 1);
    [tiny / 2.0, tiny, normal - tiny / 2.0, normal, largest, largest + gap / 2.0, largest + gap]
}

fn nearest(number: f64, to: ScalarType) -> u64 {
    let (from, saturates) =
        (ScalarType::Float(FloatFormat::F64), !matches!(to, ScalarType::Float(_)));
    match (Conversion { from, to, rounding: Rounding::NearestEven, saturates })
        .apply(number.to_bits())
    {
        Converted::Bits(bits) => bits,
        _ => to.mask(),
    }
}

/// A value of about the destination's range, with its low bits cut to a one and zeros. Cut at the
/// right place, that is a tie or a value of the destination.
fn near_a_tie(from: ScalarType, to: ScalarType, dice: &mut Xoshiro256PlusPlus) -> u64 {
    let mut below = |bound: u32| dice.next_u32() % bound;
    let (cut, shift, negative) = (below(from.bits()), below(64), below(2) == 1);
    let (noise, wanted) = (dice.next_u64(), dice.next_u64());
    let bits = match (from, to) {
        (ScalarType::Float(own), ScalarType::Float(format)) => {
            let size = assay_reference::decode_float(format, wanted & to.mask());
            nearest(size, from) ^ noise & ((1 << own.fraction_bits()) - 1)
        }
        (ScalarType::Float(_), _) => {
            let size = noise as f64 / 2f64.powi(65 - (shift % (to.bits() + 3)) as i32);
            nearest(if negative { -size } else { size }, from)
        }
        _ => {
            let size = (noise & from.mask()) >> (shift % from.bits());
            if negative { !size } else { size }
        }
    };
    (bits >> cut | 1) << cut & from.mask()
}
