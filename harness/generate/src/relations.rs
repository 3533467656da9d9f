//! Constants that follow from another, as those of one rewrite rule do.

use super::{dice::Dice, values::Domain};
use assay_ir::{FloatFormat, ScalarType};
use assay_reference::encode_float;

/// The same number in another type, or its low bits. Booleans have no kin.
pub fn carry(from: ScalarType, bits: u64, to: ScalarType) -> Option<u64> {
    use ScalarType::*;
    let signed = |width: u32| ((bits << (64 - width)) as i64) >> (64 - width);
    Some(match (from, to) {
        (Bool, _) | (_, Bool) => return None,
        _ if from == to => bits,
        (Int { bits: width, .. }, Int { .. }) => signed(width) as u64 & to.mask(),
        (Int { bits: width, .. }, Float(format)) => encode_float(format, signed(width) as f64),
        (Float(format), Int { .. }) => normal(format, bits)? as i64 as u64 & to.mask(),
        (Float(format), Float(other)) => encode_float(other, normal(format, bits)?),
    })
}

/// The value of a normal number.
fn normal(format: FloatFormat, bits: u64) -> Option<f64> {
    let (fraction, top) = (format.fraction_bits(), (1 << format.exponent_bits()) - 1);
    let exponent = (bits >> fraction & top) as i32;
    let significand = 1.0 + (bits & ((1 << fraction) - 1)) as f64 / (1u64 << fraction) as f64;
    let sign = if bits >> (format.bits() - 1) & 1 == 1 { -1.0 } else { 1.0 };
    (1..top as i32).contains(&exponent).then(|| {
        sign * significand * f64::from_bits(((exponent - top as i32 / 2 + 1023) as u64) << 52)
    })
}

/// A constant that is equal, adjacent, opposite or complementary to `model`. The domains are those of
/// the model and of the result, and tell a count of bits from a number.
pub fn draw(dice: &mut impl Dice, scalar: ScalarType, model: u64, domains: [Domain; 2]) -> u64 {
    let (next, previous) = (model.wrapping_add(1), model.wrapping_sub(1));
    let related = match (scalar, domains) {
        (ScalarType::Float(format), _) => {
            let scaled = |by: fn(f64) -> f64| {
                normal(format, model).map_or(model, |it| encode_float(format, by(it)))
            };
            let opposite = model ^ 1 << (format.bits() - 1);
            let others = [scaled(f64::recip), scaled(|it| it * 2.0), scaled(|it| 1.0 - it), next];
            let other = dice.pick(&others);
            dice.pick(&[model, model, opposite, other])
        }
        (_, [Domain::Below(_), Domain::Below(bound)]) => {
            let rest = (bound & !1).wrapping_sub(model);
            dice.pick(&[model, model, rest, rest, rest.wrapping_sub(1), next, previous])
        }
        (_, [Domain::Below(_), _]) => {
            let (ones, count) = (scalar.mask(), (model % u64::from(scalar.bits())) as u32);
            let mask = dice.pick(&[ones << count, ones >> count, 1 << count]);
            dice.pick(&[mask, !mask, mask.wrapping_sub(1), mask >> 1])
        }
        (_, [_, Domain::Below(bound)]) => {
            let length = u64::BITS - model.leading_zeros();
            let count = dice.pick(&[model.trailing_zeros(), length, scalar.bits() - length]);
            u64::from(count) % bound
        }
        _ => {
            let other = dice.pick(&[model << 1, model >> 1, model ^ (scalar.mask() / 2 + 1)]);
            dice.pick(&[model, model, next, previous, model.wrapping_neg(), !model, other])
        }
    };
    related & scalar.mask()
}

#[cfg(test)]
mod tests {
    use super::*;
    use arbitrary::Unstructured;
    use std::collections::BTreeSet;

    fn all(model: u64, domains: [Domain; 2]) -> BTreeSet<u64> {
        let mut dice = Unstructured::new(&[]).fork();
        (0..300).map(|_| draw(&mut dice, ScalarType::U32, model, domains)).collect()
    }

    #[test]
    fn a_shift_count_gives_its_complement_and_its_masks() {
        let count = Domain::Below(32);
        assert!(all(8, [count, count]).is_superset(&[8, 24].into()));
        assert!(
            all(8, [count, Domain::Any]).is_superset(&[0xff, 0x100, 0xff_ffff, 0xffff_ff00].into())
        );
        assert!(all(0xff00, [Domain::Any, count]).is_superset(&[8, 16].into()));
    }

    #[test]
    fn a_number_is_carried_between_types() {
        let (byte, half) = (ScalarType::unsigned(8), ScalarType::Float(FloatFormat::F16));
        assert_eq!(carry(byte, 0xfe, ScalarType::U32), Some(0xffff_fffe));
        assert_eq!(carry(byte, 0xfe, half), Some(0xc000));
        assert_eq!(carry(half, 0x5bf8, byte), Some(255));
        assert_eq!(carry(half, 0x7c00, byte), None);
    }
}
