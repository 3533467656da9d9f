//! Vulkan's operations that inherit their precision from a formula.
//!
//! Each row has the real result and the worst error of the formula as written, with every step at
//! its bound. Both come from interval arithmetic in mpmath at 200 bits.

use super::*;
use Op::*;

/// Other groupings may be worse, and the oracle bounds them only roughly: by epsilons of the terms,
/// however they cancel. So the error that must be refused is a multiple of the formula's own.
const ROOM: f64 = 8.0;
const ROOM_FOR_POLYNOMIALS: f64 = 32.0;

#[track_caller]
fn assert_inherits(op: Op, result: Scalar, real: f64, error: f64) {
    let within = |error: f64| {
        let (low, high) = ((real - error) as f32, (real + error) as f32);
        [
            if f64::from(low) < real - error { low.next_up() } else { low },
            if f64::from(high) > real + error { high.next_down() } else { high },
        ]
    };
    let admits = |error| within(error).map(|x| result.admits(F32, x.to_bits().into()));
    let is_polynomial = matches!(op, GlslFMix | GlslSmoothStep | GlslReflect | GlslRefract);
    let room = if is_polynomial { ROOM_FOR_POLYNOMIALS } else { ROOM };
    assert_eq!(
        [admits(error), admits(room * error)],
        [[true; 2], [false; 2]],
        "{op}: {}",
        result.describe(F32)
    );
}

#[test]
fn a_function_may_be_off_by_the_worst_error_of_its_formula_on_either_side() {
    let (x, y, z) = (0.7, 2.3, 0.3);
    let rows: &[(Op, &[f32], f64, f64)] = &[
        (GlslSqrt, &[y], 1.51657507309, 5.015e-07),
        (GlslTan, &[x], 0.842288360085, 1.176e-03),
        (GlslAsin, &[x], 0.775397479918, 2.441e-04),
        (GlslAcos, &[x], 0.795398846877, 2.441e-04),
        (GlslSinh, &[x], 0.758583686877, 5.737e-07),
        (GlslCosh, &[x], 1.25516899659, 6.331e-07),
        (GlslTanh, &[x], 0.60436776955, 8.705e-07),
        (GlslAsinh, &[y], 1.57027852447, 4.774e-07),
        (GlslAcosh, &[y], 1.47504475822, 5.074e-07),
        (GlslAtanh, &[x], 0.86730050432, 2.918e-07),
        (GlslPow, &[y, x], 1.7914697308, 7.964e-07),
        (GlslRadians, &[x], 0.0122173045559, 1.975e-09),
        (GlslDegrees, &[x], 40.1070449761, 4.568e-06),
        (GlslFma, &[x, y, z], 1.90999995112, 1.346e-07),
        (GlslFMix, &[x, y, z], 1.17999999642, 7.029e-08),
        (GlslSmoothStep, &[z, y, x], 0.103999994278, 5.254e-08),
        (FRem, &[y, x], 0.199999988079, 1.787e-07),
    ];
    for &(op, operands, real, error) in rows {
        assert_inherits(op, Bench::strict().f32(op, operands), real, error);
    }
}

fn first_component(op: Op, count: usize, operands: &[&[f32]]) -> Scalar {
    let vectors: Vec<_> = operands.iter().map(|vector| floats(vector)).collect();
    let operands: Vec<_> = vectors.iter().map(|vector| (F32, &vector[..])).collect();
    Bench::strict().evaluate(op, (F32, count), &operands).unwrap()[0]
}

#[test]
fn geometry_may_be_off_by_the_worst_error_of_its_formula_on_either_side() {
    let (a, b): (&[f32], &[f32]) = (&[0.7, 2.3, 0.3], &[0.1, -0.6, 0.8]);
    type Row<'a> = (Op, usize, &'a [&'a [f32]], f64, f64);
    let rows: &[Row] = &[
        (Dot, 1, &[a, b], -1.07000001326, 1.991e-07),
        (GlslLength, 1, &[a], 2.42280824068, 1.023e-06),
        (GlslDistance, 1, &[a, b], 3.00333145784, 1.156e-06),
        (GlslCross, 3, &[a, b], 2.02000000358, 2.609e-07),
        (GlslNormalize, 3, &[a], 0.288920920907, 7.762e-08),
        (GlslReflect, 3, &[a, b], 0.91399999392, 7.875e-08),
        (GlslRefract, 3, &[a, b, &[0.9]], 0.620594294001, 1.500e-07),
    ];
    for &(op, count, operands, real, error) in rows {
        assert_inherits(op, first_component(op, count, operands), real, error);
    }
    let total_reflection = first_component(GlslRefract, 2, &[&[1.0, 0.0], &[0.0, 1.0], &[2.0]]);
    assert_splits(total_reflection, &[0.0], &[f32::MIN_POSITIVE]);
}

#[test]
fn a_formula_has_no_bound_where_one_of_its_steps_has_none() {
    let bench = Bench::strict();
    let pi = std::f32::consts::PI;
    for op in [GlslSin, GlslCos, GlslTan] {
        assert!(!bench.f32(op, &[-pi.next_down()]).is_unbounded(), "{op}");
        assert!(is_any(bench.f32(op, &[-pi])), "{op}");
    }
    assert!(!bench.f32(FDiv, &[1.0, f32::MIN_POSITIVE]).is_unbounded());
    assert!(bench.f32(FDiv, &[1.0, f32::MIN_POSITIVE.next_down()]).is_unbounded());
}

#[test]
fn a_bf16_dot_product_may_round_each_step_or_only_the_last() {
    // With x = 1 + 2^-7, x * x - (1 + 2^-6) is 2^-14. Rounding the square leaves 0 or 2^-7.
    let dot = |a: [u64; 2], b: [u64; 2]| {
        let [a, b] = [a, b].map(|vector| vector.map(Scalar::exact));
        Bench::strict().evaluate(Dot, (BF16, 1), &[(BF16, &a), (BF16, &b)]).unwrap()[0]
    };
    let result = dot([0x3f81, 0xbf82], [0x3f81, 0x3f80]);
    let (fused, rounded_up, eighth) = (0x3880, 0x3c00, 0x3e00);
    assert_eq!(
        [0, fused, rounded_up, eighth, 0x8000 | eighth].map(|bits| result.admits(BF16, bits)),
        [true, true, true, false, false]
    );
    // 1 * 3 + 2 * 4 is 11, however it is rounded.
    assert_members(dot([0x3f80, 0x4000], [0x4040, 0x4080]), BF16, &[0x4130]);
}
