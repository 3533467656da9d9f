//! Our soft floats against `rustc_apfloat`.

use super::*;
use crate::arith::{format::Grid, real::Real};
use proptest::prelude::*;
use rustc_apfloat::{
    Float, FloatConvert, Round, Status,
    ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half, Quad, Single},
};

fn direction(rounding: Rounding) -> Round {
    match rounding {
        Rounding::NearestEven => Round::NearestTiesToEven,
        Rounding::TowardZero => Round::TowardZero,
        Rounding::Up => Round::TowardPositive,
        Rounding::Down => Round::TowardNegative,
    }
}

macro_rules! with_format {
    ($format:expr, $function:ident($($argument:expr),*)) => {
        match $format {
            FloatFormat::E4M3 => $function::<Float8E4M3FN>($($argument),*),
            FloatFormat::E5M2 => $function::<Float8E5M2>($($argument),*),
            FloatFormat::Bf16 => $function::<BFloat>($($argument),*),
            FloatFormat::F16 => $function::<Half>($($argument),*),
            FloatFormat::F32 => $function::<Single>($($argument),*),
            FloatFormat::F64 => $function::<Double>($($argument),*),
        }
    };
}

fn result(value: impl Float) -> Converted {
    if value.is_nan() { Converted::Nan } else { Converted::Bits(value.to_bits() as u64) }
}

/// A quad holds every value of every type exactly.
fn to_quad(ty: ScalarType, bits: u64) -> Quad {
    fn widen<F: FloatConvert<Quad>>(bits: u64) -> Quad {
        F::from_bits(bits.into()).convert(&mut false).value
    }
    match ty {
        ScalarType::Float(format) => with_format!(format, widen(bits)),
        ScalarType::Int { bits: width, signed: true } => {
            Quad::from_i128(i128::from(bits) << (128 - width) >> (128 - width)).value
        }
        _ => Quad::from_u128(bits.into()).value,
    }
}

fn expected(Conversion { from, to, rounding, saturates }: Conversion, bits: u64) -> Converted {
    fn narrow<F: Float>(value: Quad, round: Round) -> Converted
    where
        Quad: FloatConvert<F>,
    {
        // apfloat rounds a negative overflow of e4m3 in the wrong direction, so it gets magnitudes.
        let size: F = value
            .abs()
            .convert_r(if value.is_negative() { -round } else { round }, &mut false)
            .value;
        result(if value.is_negative() { -size } else { size })
    }
    let (value, round, width) = (to_quad(from, bits), direction(rounding), to.bits() as usize);
    let whole = match to {
        ScalarType::Float(format) => return with_format!(format, narrow(value, round)),
        ScalarType::Int { signed: true, .. } => {
            value.to_i128_r(width, round, &mut false).map(|whole| whole as u64)
        }
        _ => value.to_u128_r(width, round, &mut false).map(|whole| whole as u64),
    };
    let undefined = whole.status.contains(Status::INVALID_OP) && !saturates;
    if undefined { Converted::Undefined } else { Converted::Bits(whole.value & to.mask()) }
}

/// To every type, in every direction. Integers always saturate from integers, as a quad does.
fn assert_converts(from: ScalarType, bits: u64) {
    let is_float = |ty| matches!(ty, ScalarType::Float(_));
    for (to, rounding) in
        ScalarType::numeric().flat_map(|to| Rounding::ALL.map(|rounding| (to, rounding)))
    {
        let saturates = !is_float(to) && (!is_float(from) || bits.count_ones().is_multiple_of(2));
        let conversion = Conversion { from, to, rounding, saturates };
        let expected = expected(conversion, bits);
        assert_eq!(conversion.apply(bits), expected, "{conversion:?} of {bits:#x}");
        assert!(conversion.beyond_doubt(bits).is_none_or(|sure| Converted::Bits(sure) == expected));
    }
}

#[test]
fn every_value_of_up_to_16_bits_converts_as_apfloat_does() {
    for from in ScalarType::numeric().filter(|ty| ty.bits() <= 16) {
        (0..=from.mask()).for_each(|bits| assert_converts(from, bits));
    }
}

/// Bits with runs of zeros or ones, which are what make ties, limits and cancellation.
pub fn awkward_bits() -> impl Strategy<Value = u64> {
    (any::<u64>(), 0..64u32, 0..64u32, 0..4u8).prop_map(|(bits, a, b, kind)| {
        let run = (u64::MAX << a.min(b)) & (u64::MAX >> (63 - a.max(b)));
        let tail = !(u64::MAX << a);
        [bits & !run, bits | run, bits & !tail, bits | tail][usize::from(kind)]
    })
}

fn arithmetic<F: Float>(op: Op, operands: [u64; 3], round: Round) -> Converted {
    let [a, b, c] = operands.map(|bits| F::from_bits(bits.into()));
    result(
        match op {
            Op::FAdd => a.add_r(b, round),
            Op::FMul => a.mul_r(b, round),
            Op::FDiv => a.div_r(b, round),
            _ => a.mul_add_r(b, c, round),
        }
        .value,
    )
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn wide_values_convert_as_apfloat_does(bits in awkward_bits(), exponent in -160..140i64) {
        for from in ScalarType::numeric().filter(|ty| ty.bits() > 16) {
            assert_converts(from, bits & from.mask());
        }
        assert_converts(F64, bits & !(0x7ff << 52) | ((1023 + exponent) as u64) << 52);
    }

    #[test]
    fn real_results_round_as_apfloat_does(bits in [awkward_bits(), awkward_bits(), awkward_bits()]) {
        for format in FloatFormat::IEEE {
            let bits = bits.map(|bits| bits >> (64 - format.bits()));
            let [a, b, c] = bits.map(|bits| decode_float(format, bits));
            let reals = [(Op::FAdd, Real::sum(a, b)), (Op::FMul, Real::product(a, b)), (Op::FDiv, Real::quotient(a, b)), (Op::FmaKHR, Real::fused(a, b, c))];
            for ((op, real), rounding) in reals.into_iter().flat_map(|real| Rounding::ALL.map(|rounding| (real, rounding))) {
                // No environment rounds a cancelled sum to -0.
                if real.is_zero() && rounding == Rounding::Down {
                    continue;
                }
                let value = Grid::of(format).round(real, rounding);
                let ours = if value.is_nan() { Converted::Nan } else { Converted::Bits(encode_float(format, value)) };
                prop_assert_eq!(ours, with_format!(format, arithmetic(op, bits, direction(rounding))), "{} {:?} {:?}", op, format, rounding);
            }
        }
    }

    #[test]
    fn a_fused_f64_rounds_as_apfloat_does_near_its_product(bits in [awkward_bits(), awkward_bits()], steps in -2..=2i64, distance in -260..260) {
        let [a, b] = bits.map(f64::from_bits);
        let cancelling = f64::from_bits((-a * b).to_bits().wrapping_add_signed(steps));
        for c in [cancelling, libm::scalbn(cancelling, distance), f64::MIN_POSITIVE] {
            let real = Real::fused(a, b, c);
            for rounding in Rounding::ALL.into_iter().filter(|_| !real.is_zero() && !real.value.is_nan()) {
                let ours = Converted::Bits(Grid::of(FloatFormat::F64).round(real, rounding).to_bits());
                let bits = [a, b, c].map(f64::to_bits);
                prop_assert_eq!(ours, with_format!(FloatFormat::F64, arithmetic(Op::FmaKHR, bits, direction(rounding))), "{:?} {:?}", [a, b, c], rounding);
            }
        }
    }

    #[test]
    fn opencl_allows_only_what_apfloat_gives(bits in [awkward_bits(), awkward_bits(), awkward_bits()]) {
        let bench = Bench::opencl();
        for format in FloatFormat::IEEE {
            let (ty, bits) = (ScalarType::Float(format), bits.map(|bits| bits >> (64 - format.bits())));
            for (op, count) in [(Op::FAdd, 2), (Op::FMul, 2), (Op::ClFma, 3)] {
                let ours = bench.scalar(op, ty, ty, &bits.map(Scalar::exact)[..count]);
                prop_assert_eq!(ours.tightness(ty), Tightness::Exact);
                let ours = if ours.is_exact() { Converted::Bits(ours.bits()) } else { Converted::Nan };
                prop_assert_eq!(ours, with_format!(format, arithmetic(op, bits, Round::NearestTiesToEven)));
            }
        }
    }
}
