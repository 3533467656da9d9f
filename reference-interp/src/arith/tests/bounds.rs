//! The tables of precision, entry by entry. Real results come from the host's f64 library.

use super::*;
use Op::*;
use std::f64::consts::PI;

/// Where a positive normal number lies among the bit patterns of f16 or f32.
fn position(ty: ScalarType, real: f64) -> f64 {
    let (fraction_bits, bias) = if ty == F16 { (10.0, 15.0) } else { (23.0, 127.0) };
    let exponent = real.log2().floor();
    (exponent + bias - 1.0 + real / exponent.exp2()) * f64::exp2(fraction_bits)
}

#[track_caller]
fn assert_bound(bench: &Bench, op: Op, ty: ScalarType, operands: &[f64], real: f64, ulps: f64) {
    let operands: Vec<_> =
        operands.iter().map(|&x| Scalar::exact(position(ty, x) as u64)).collect();
    assert_within(op, bench.scalar(op, ty, ty, &operands), ty, real, ulps);
}

#[track_caller]
fn assert_within(op: Op, result: Scalar, ty: ScalarType, real: f64, ulps: f64) {
    let centre = position(ty, real);
    let (lowest, highest) = ((centre - ulps).ceil() as u64, (centre + ulps).floor() as u64);
    assert_eq!(
        [lowest - 1, lowest, highest, highest + 1].map(|bits| result.admits(ty, bits)),
        [false, true, true, false],
        "{op}: {}",
        result.describe(ty)
    );
}

#[test]
fn opencl_functions_have_their_bounds_in_f32_and_f16() {
    let (x, y) = (0.6875f64, 1.375f64);
    let rows: &[(Op, &[f64], f64, f64, f64)] = &[
        (FDiv, &[1.0, y], 1.0 / y, 2.5, 1.0),
        (ClSqrt, &[x], x.sqrt(), 3.0, 1.5),
        (ClRsqrt, &[x], 1.0 / x.sqrt(), 2.0, 1.0),
        (ClCbrt, &[x], x.cbrt(), 2.0, 2.0),
        (ClLog1p, &[x], x.ln_1p(), 2.0, 2.0),
        (ClDegrees, &[x], x.to_degrees(), 2.0, 2.0),
        (ClRadians, &[x], x.to_radians(), 2.0, 2.0),
        (ClExp, &[x], x.exp(), 3.0, 2.0),
        (ClExp2, &[x], x.exp2(), 3.0, 2.0),
        (ClExp10, &[x], 10f64.powf(x), 3.0, 2.0),
        (ClExpm1, &[x], x.exp_m1(), 3.0, 2.0),
        (ClLog, &[y], y.ln(), 3.0, 2.0),
        (ClLog2, &[y], y.log2(), 3.0, 2.0),
        (ClLog10, &[y], y.log10(), 3.0, 2.0),
        (ClSin, &[x], x.sin(), 4.0, 2.0),
        (ClCos, &[x], x.cos(), 4.0, 2.0),
        (ClSinh, &[x], x.sinh(), 4.0, 2.0),
        (ClCosh, &[x], x.cosh(), 4.0, 2.0),
        (ClAsin, &[x], x.asin(), 4.0, 2.0),
        (ClAcos, &[x], x.acos(), 4.0, 2.0),
        (ClAsinh, &[x], x.asinh(), 4.0, 2.0),
        (ClAcosh, &[y], y.acosh(), 4.0, 2.0),
        (ClSinpi, &[x], (PI * x).sin(), 4.0, 2.0),
        (ClCospi, &[0.3125], (PI * 0.3125).cos(), 4.0, 2.0),
        (ClHypot, &[x, y], x.hypot(y), 4.0, 2.0),
        (ClTan, &[x], x.tan(), 5.0, 2.5),
        (ClTanh, &[x], x.tanh(), 5.0, 2.0),
        (ClAtan, &[x], x.atan(), 5.0, 2.0),
        (ClAtanh, &[x], x.atanh(), 5.0, 2.0),
        (ClAsinpi, &[x], x.asin() / PI, 5.0, 2.0),
        (ClAcospi, &[x], x.acos() / PI, 5.0, 2.0),
        (ClAtanpi, &[x], x.atan() / PI, 5.0, 2.0),
        (ClAtan2, &[x, y], x.atan2(y), 6.0, 2.0),
        (ClAtan2pi, &[x, y], x.atan2(y) / PI, 6.0, 2.0),
        (ClTanpi, &[y], (PI * y).tan(), 6.0, 2.0),
        (ClPow, &[x, y], x.powf(y), 16.0, 4.0),
        (ClPowr, &[x, y], x.powf(y), 16.0, 4.0),
        (ClErf, &[1.0], 0.842_700_792_949_714_9, 16.0, 4.0),
        (ClErfc, &[1.0], 0.157_299_207_050_285_1, 16.0, 4.0),
        (ClTgamma, &[0.5], PI.sqrt(), 16.0, 4.0),
    ];
    for &(op, operands, real, single, half) in rows {
        assert_bound(&Bench::opencl(), op, F32, operands, real, single);
        assert_bound(&Bench::opencl(), op, F16, operands, real, half);
    }
    assert!(is_any(Bench::opencl().f32(ClLgamma, &[2.5])));
}

#[test]
fn opencl_powers_and_roots_by_an_integer_have_their_bounds_in_f32_and_f16() {
    let x = 0.6875f64;
    let rows =
        [(ClPown, -7, x.powi(-7)), (ClRootn, 7, x.powf(1.0 / 7.0)), (ClRootn, -3, 1.0 / x.cbrt())];
    for (op, n, real) in rows {
        for (ty, ulps) in [(F32, 16.0), (F16, 4.0)] {
            let result =
                Bench::opencl().with_integer(op, ty, Scalar::exact(position(ty, x) as u64), n);
            assert_within(op, result, ty, real, ulps);
        }
    }
    let of_negative = |op, n| Bench::opencl().with_integer(op, F32, float(-27.0), n);
    assert_steps(of_negative(ClRootn, 3), -3.0, 16, 16);
    assert_nan(of_negative(ClRootn, 2));
    assert_only(of_negative(ClPown, 0), &[1.0]);
}

#[test]
fn vulkan_functions_have_their_bounds_in_f32_and_f16() {
    let x = 2.75f64;
    let rows: [(Op, &[f64], f64, f64, f64); 8] = [
        (FDiv, &[1.0, x], 1.0 / x, 2.5, 2.5),
        (GlslInverseSqrt, &[x], 1.0 / x.sqrt(), 2.0, 2.0),
        (GlslExp, &[x], x.exp(), 8.5, 6.5),
        (GlslExp2, &[x], x.exp2(), 8.5, 6.5),
        (GlslLog, &[x], x.ln(), 3.0, 3.0),
        (GlslLog2, &[x], x.log2(), 3.0, 3.0),
        (GlslAtan, &[x], x.atan(), 4096.0, 5.0),
        (GlslAtan2, &[1.0, x], 1f64.atan2(x), 4096.0, 5.0),
    ];
    let bench = Bench::strict();
    for (op, operands, real, single, half) in rows {
        assert_bound(&bench, op, F32, operands, real, single);
        assert_bound(&bench, op, F16, operands, real, half);
    }
    // These errors are absolute, and between 0.5 and 1 an ULP is 2^-24 or 2^-11.
    for (op, real) in [(GlslSin, 0.75f64.sin()), (GlslCos, 0.75f64.cos())] {
        assert_bound(&bench, op, F32, &[0.75], real, 8192.0);
        assert_bound(&bench, op, F16, &[0.75], real, 16.0);
    }
    assert_bound(&bench, GlslLog2, F16, &[1.5], 1.5f64.log2(), 16.0);
    let by = |divisor| bench.scalar(FDiv, F16, F16, &[0x7000, divisor].map(Scalar::exact));
    assert!(!is_any(by(0x7400)) && is_any(by(0x7401)), "f16 has no bound past 2^14");
}

fn geometric(op: Op, ty: ScalarType, count: usize, operands: &[&[f64]]) -> Scalar {
    let number = |&x: &f64| if ty == F64 { Scalar::exact(x.to_bits()) } else { float(x as f32) };
    let vectors: Vec<Vec<_>> =
        operands.iter().map(|vector| vector.iter().map(number).collect()).collect();
    let operands: Vec<_> = vectors.iter().map(|vector| (ty, &vector[..])).collect();
    Bench::opencl().evaluate(op, (ty, count), &operands).unwrap()[0]
}

#[test]
fn opencl_dot_and_cross_get_the_epsilon_of_f32_even_in_f64() {
    let operands: [&[f64]; 2] = [&[1.0, 2.0, 4.0], &[4.0, 1.0, 3.0]];
    for (op, count, real, steps) in [(Dot, 1, 18.0, 5.0), (ClCross, 3, 2.0, 3.0)] {
        let error = 16.0 * steps * f32::EPSILON;
        let (inside, outside) =
            ([real - error, real + error], [real - 2.0 * error, real + 2.0 * error]);
        assert_splits(geometric(op, F32, count, &operands), &inside, &outside);
        let admits =
            |x: f32| geometric(op, F64, count, &operands).admits(F64, f64::from(x).to_bits());
        assert_eq!([inside.map(admits), outside.map(admits)], [[true; 2], [false; 2]], "{op}");
    }
}

#[test]
fn opencl_lengths_and_directions_have_no_less_than_their_bounds() {
    let (vector, origin): (&[f64], &[f64]) = (&[3.0, 4.0], &[0.0, 0.0]);
    type Row<'a> = (Op, usize, &'a [&'a [f64]], f32, i32);
    let rows: [Row; 6] = [
        (ClLength, 1, &[vector], 5.0, 3),
        (ClDistance, 1, &[vector, origin], 5.0, 6),
        (ClNormalize, 2, &[vector], 0.6, 4),
        (ClFastLength, 1, &[vector], 5.0, 8193),
        (ClFastDistance, 1, &[vector, origin], 5.0, 8195),
        (ClFastNormalize, 2, &[vector], 0.6, 8194),
    ];
    for (op, count, operands, real, ulps) in rows {
        let both_sides = |ulps: i32| [step(real, -ulps), step(real, ulps)];
        assert_splits(
            geometric(op, F32, count, operands),
            &both_sides(ulps),
            &both_sides(ulps + 9),
        );
    }
}

#[test]
fn opencl_blends_have_an_absolute_bound_only_in_f32() {
    let bench = Bench::opencl();
    assert_splits(bench.f32(ClMix, &[1.0, 3.0, 0.25]), &[1.499, 1.501], &[1.4989, 1.5011]);
    assert_splits(bench.f32(ClSmoothstep, &[0.0, 2.0, 1.0]), &[0.49999, 0.50001], &[0.50002]);
    // The defining formula gives 1e8 + (1 - 1e8), which is 0.
    assert_splits(bench.f32(ClMix, &[1e8, 1.0, 1.0]), &[0.0, 1.0], &[1e3]);
    assert!(bench.f32(ClMix, &[1.0, 3.0, 1.5]).is_poison());
    for op in [ClMix, ClSmoothstep] {
        assert!(is_any(geometric(op, F64, 1, &[&[0.0], &[2.0], &[0.5]])), "{op}");
    }
}

#[test]
fn opencl_f64_keeps_subnormals_and_rounds_a_root_correctly() {
    let double = |op, operands: &[f64]| {
        let operands: Vec<_> = operands.iter().map(|x| Scalar::exact(x.to_bits())).collect();
        let flushing = Bench::opencl().without(Feature::KeepsSubnormals(FloatFormat::F32));
        flushing.scalar(op, F64, F64, &operands)
    };
    assert_members(double(ClSqrt, &[2.0]), F64, &[std::f64::consts::SQRT_2.to_bits()]);
    assert_members(double(FMul, &[f64::from_bits(3), 2.0]), F64, &[6]);
}
