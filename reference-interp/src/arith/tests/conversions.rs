use super::*;
use Op::*;
use spirv::FPRoundingMode::{self, RTE, RTN, RTP, RTZ};

const E4M3: ScalarType = ScalarType::Float(FloatFormat::E4M3);
const E5M2: ScalarType = ScalarType::Float(FloatFormat::E5M2);

fn rounding(bench: Bench, mode: FPRoundingMode) -> Bench {
    bench.decorated(Decoration::Rounding(mode))
}

fn convert(bench: &Bench, op: Op, to: ScalarType, value: f32) -> Scalar {
    bench.scalar(op, to, F32, &[float(value)])
}

#[test]
fn narrowing_on_vulkan_gives_either_neighbour_unless_both_widths_have_a_mode() {
    let half = |bench: Bench| convert(&bench, FConvert, F16, 1.0007);
    assert_members(half(Bench::vulkan()), F16, &[0x3c00, 0x3c01]);
    assert_members(
        half(Bench::vulkan().mode(Mode::RoundingModeRTZ, &[16])),
        F16,
        &[0x3c00, 0x3c01],
    );
    assert_members(half(Bench::vulkan().mode(Mode::RoundingModeRTZ, &[16, 32])), F16, &[0x3c00]);
    assert_members(
        half(rounding(Bench::vulkan().mode(Mode::RoundingModeRTZ, &[16, 32]), RTE)),
        F16,
        &[0x3c01],
    );
    assert!(convert(&Bench::vulkan(), FConvert, F16, 1e5).is_poison());
    assert_members(convert(&rounding(Bench::strict(), RTZ), FConvert, F16, 1e5), F16, &[0x7bff]);
    let odd = [Scalar::exact((1 << 24) + 1)];
    assert_only(Bench::vulkan().scalar(ConvertUToF, F32, U32, &odd), &[16_777_216.0, 16_777_218.0]);
    assert_only(Bench::opencl().scalar(ConvertUToF, F32, U32, &odd), &[16_777_216.0]);
}

#[test]
fn the_range_of_an_integer_is_judged_after_rounding() {
    let to_integer = |bench: Bench, op, value| bench.try_scalar(op, U32, F32, &[float(value)]);
    assert_eq!(to_integer(Bench::vulkan(), ConvertFToU, -0.5), Ok(Scalar::exact(0)));
    assert!(to_integer(rounding(Bench::opencl(), RTN), ConvertFToU, -0.5).unwrap_err().ambiguous);
    assert_eq!(
        to_integer(Bench::vulkan(), ConvertFToS, -2f32.powi(31)),
        Ok(Scalar::exact(1 << 31))
    );
    let trap = to_integer(Bench::vulkan(), ConvertFToS, 2f32.powi(31)).unwrap_err();
    assert!(trap.certain && !trap.ambiguous);
    assert!(to_integer(Bench::strict(), ConvertFToS, NAN).unwrap_err().ambiguous);
    let flushing = Bench::opencl().without(Feature::KeepsSubnormals(FloatFormat::F32));
    assert_members(convert(&rounding(flushing, RTP), ConvertFToS, U32, SUBNORMAL), U32, &[0, 1]);
}

#[test]
fn saturation_rounds_then_clamps_and_nan_gives_zero() {
    let bench = Bench::opencl().flagged(spirv::Decoration::SaturatedConversion);
    for (value, expected) in
        [(NAN, 0), (-INF, 1 << 63), (2f32.powi(63), u64::MAX >> 1), (-1.9, u64::MAX)]
    {
        assert_members(convert(&bench, ConvertFToS, U64, value), U64, &[expected]);
    }
    for (op, expected) in
        [(SConvert, 0x80), (UConvert, 0xff), (SatConvertSToU, 0), (SatConvertUToS, 0x7f)]
    {
        assert_members(bench.scalar(op, U8, U16, &[Scalar::exact(0x8000)]), U8, &[expected]);
    }
}

#[test]
fn quantizing_ignores_the_rounding_mode_and_never_gives_a_subnormal_half() {
    let quantize =
        |value| Bench::strict().mode(Mode::RoundingModeRTZ, &[16, 32]).f32(QuantizeToF16, &[value]);
    let normal = 2f32.powi(-14);
    assert_splits(quantize(1.0007), &[1.0, 1.0 + 2f32.powi(-10)], &[step(1.0, -1), 1.001]);
    assert_only(quantize(1e-5), &[0.0, -0.0]);
    assert_only(quantize(step(normal, -1)), &[normal, 0.0, -0.0]);
    assert_splits(quantize(65520.0), &[65504.0, INF], &[65472.0]);
    assert_only(quantize(-65536.0), &[-INF]);
}

#[test]
fn each_packed_component_has_its_own_set_with_component_0_lowest() {
    let bench = Bench::strict();
    let pack =
        |op, values: &[f32]| bench.evaluate(op, (U32, 1), &[(F32, &floats(values))]).unwrap()[0];
    let halves = pack(GlslPackHalf2x16, &[1.0007, 2f32.powi(-24)]);
    assert_members(
        halves,
        U32,
        &[0x0001_3c00, 0x0001_3c01, 0x3c00, 0x3c01, 0x8000_3c00, 0x8000_3c01],
    );
    assert_eq!(
        halves.allowed(U32)[0],
        Field { offset: 0, width: 16, ranges: vec![0x3c00..=0x3c01] }
    );
    assert_members(
        pack(GlslPackUnorm4x8, &[0.5, 2.0, -1.0, 0.2]),
        U32,
        &[0x3300_ff7f, 0x3300_ff80],
    );
    assert_members(pack(GlslPackSnorm2x16, &[-2.0, 1.0]), U32, &[0x7fff_8001]);
    assert!(pack(GlslPackSnorm2x16, &[NAN, 1.0]).is_poison());
    let unpack = |op, word| bench.evaluate(op, (F32, 2), &[(U32, &[word])]).unwrap();
    assert_splits(unpack(GlslUnpackHalf2x16, halves)[0], &[1.0, 1.0 + 2f32.powi(-10)], &[1.001]);
    assert_only(unpack(GlslUnpackSnorm2x16, Scalar::exact(0x8000))[0], &[-1.0]);
    assert_steps(unpack(GlslUnpackUnorm2x16, Scalar::exact(0x3333))[0], 0.2, 2, 2);
    let double = |high| {
        bench
            .evaluate(
                GlslPackDouble2x32,
                (F64, 1),
                &[(U32, &[Scalar::exact(1), Scalar::exact(high)])],
            )
            .unwrap()[0]
    };
    assert_members(double(0x3ff0_0000), F64, &[0x3ff0_0000_0000_0001]);
    assert!(double(0x7ff0_0000).is_poison());
}

#[test]
fn a_bitcast_keeps_a_set_and_lets_the_free_sign_of_zero_leak() {
    let bench = Bench::vulkan();
    let bits = bench.scalar(Bitcast, U32, F32, &[bench.f32(FMul, &[0.0, 1.0])]);
    assert_members(
        bench.scalar(ShiftRightLogical, U32, U32, &[bits, Scalar::exact(31)]),
        U32,
        &[0, 1],
    );
    let parts =
        bench.evaluate(Bitcast, (U16, 2), &[(F32, &[bench.f32(FAdd, &[1.0, 1e-7])])]).unwrap();
    assert_members(parts[0], U16, &[0, 1]);
    assert_members(parts[1], U16, &[0x3f80]);
}

#[test]
fn bf16_and_fp8_give_either_neighbour_whatever_the_modes_of_their_width() {
    let bench = Bench::strict()
        .mode(Mode::RoundingModeRTZ, &[16, 32])
        .mode(Mode::DenormPreserve, &[16, 32]);
    assert_members(convert(&bench, FConvert, BF16, 1.001), BF16, &[0x3f80, 0x3f81]);
    assert_members(
        convert(&bench, FConvert, BF16, f32::from_bits(0x1_0000)),
        BF16,
        &[1, 0, 0x8000],
    );
    assert_members(convert(&bench, FConvert, E4M3, INF), E4M3, &[0x7f, 0xff]);
    assert_members(convert(&bench, FConvert, E4M3, 1000.0), E4M3, &[0x7e, 0x7f, 0xff]);
    assert_members(convert(&bench, FConvert, E5M2, -1e6), E5M2, &[0xfb, 0xfc]);
    assert_members(Bench::strict().scalar(FConvert, F16, E5M2, &[Scalar::exact(1)]), F16, &[0x100]);
    let saturating = bench.flagged(spirv::Decoration::SaturatedToLargestFloat8NormalConversionEXT);
    assert_members(convert(&saturating, FConvert, E5M2, -INF), E5M2, &[0xfb]);
    assert_members(convert(&saturating, FConvert, E4M3, NAN), E4M3, &[0x7f, 0xff]);
}

#[test]
fn opencl_rounds_halves_and_bf16_once() {
    assert_members(convert(&Bench::opencl(), ConvertFToBF16INTEL, U16, 1.005), U16, &[0x3f81]);
    assert_only(
        Bench::opencl().scalar(ConvertBF16ToFINTEL, F32, U16, &[Scalar::exact(1)]),
        &[f32::from_bits(0x1_0000)],
    );
    let off_a_tie = [Scalar::exact((1.0 + 2f64.powi(-11) + 2f64.powi(-40)).to_bits())];
    assert_members(Bench::opencl().scalar(ClVstoreHalf, F16, F64, &off_a_tie), F16, &[0x3c01]);
    let down = Bench { literals: vec![RTN as u32], ..Bench::opencl() };
    assert_members(down.scalar(ClVstoreHalfR, F16, F64, &off_a_tie), F16, &[0x3c00]);
}

#[test]
fn a_rounding_mode_governs_conversions_from_integers_but_not_to_them_nor_packs() {
    let bench = Bench::strict().mode(Mode::RoundingModeRTE, &[16, 32]);
    let tie = [Scalar::exact((1 << 24) + 3)];
    assert_only(bench.scalar(ConvertSToF, F32, U32, &tie), &[16_777_220.0]);
    assert_members(convert(&bench, ConvertFToS, U32, 1.9), U32, &[1]);
    assert!(bench.try_scalar(ConvertFToS, U32, F32, &[float(INF)]).unwrap_err().certain);
    let pack = bench.evaluate(GlslPackHalf2x16, (U32, 1), &[(F32, &floats(&[1.0007, 1.0]))]);
    assert_members(pack.unwrap()[0], U32, &[0x3c00_3c00, 0x3c00_3c01]);
    assert_nan(bench.f32(QuantizeToF16, &[NAN]));
}

#[test]
fn widening_is_exact_but_a_subnormal_may_flush_unless_both_widths_keep_it() {
    let widen = |widths: &[u32], bits| {
        let bench = Bench::strict().mode(Mode::DenormPreserve, widths);
        bench.scalar(FConvert, F32, F16, &[Scalar::exact(bits)])
    };
    let least = 2f32.powi(-24);
    assert_only(widen(&[32], 0x3c01), &[1.0 + 2f32.powi(-10)]);
    assert_only(widen(&[32], 1), &[least, 0.0, -0.0]);
    assert_only(widen(&[16, 32], 1), &[least]);
}

#[test]
fn bf16_gives_either_neighbour_from_any_source_and_under_a_decoration() {
    let bench = Bench::strict();
    assert_members(
        convert(&rounding(Bench::strict(), RTZ), FConvert, BF16, 1.001),
        BF16,
        &[0x3f80, 0x3f81],
    );
    let from = |op, ty, bits| bench.scalar(op, BF16, ty, &[Scalar::exact(bits)]);
    assert_members(from(FConvert, F64, 1.001f64.to_bits()), BF16, &[0x3f80, 0x3f81]);
    assert_members(from(ConvertUToF, U32, 257), BF16, &[0x4380, 0x4381]);
    assert_members(convert(&bench, FConvert, E4M3, 448.0), E4M3, &[0x7e]);
    assert_members(convert(&bench, FConvert, E5M2, 57344.0), E5M2, &[0x7b]);
    let subnormal = convert(&Bench::opencl(), ConvertFToBF16INTEL, U16, f32::from_bits(0x2_0000));
    assert_eq!([0, 2, 3].map(|bits| subnormal.admits(U16, bits)), [true, true, false]);
}

#[test]
fn unsaturated_opencl_truncates_in_range_and_is_undefined_only_by_the_lenient_reading_outside() {
    let to_long = |value| Bench::opencl().try_scalar(ConvertFToS, U64, F32, &[float(value)]);
    let limit = 2f32.powi(63);
    assert_eq!(to_long(-1.9), Ok(Scalar::exact(u64::MAX)));
    assert_eq!(to_long(-limit), Ok(Scalar::exact(1 << 63)));
    assert_eq!(to_long(step(limit, -1)), Ok(Scalar::exact((1 << 63) - (1 << 39))));
    for outside in [limit, step(-limit, 1), INF, NAN] {
        assert!(to_long(outside).unwrap_err().ambiguous, "{outside}");
    }
}

#[test]
fn each_normalized_format_has_its_own_scale() {
    let bench = Bench::strict();
    let pack =
        |op, values: &[f32]| bench.evaluate(op, (U32, 1), &[(F32, &floats(values))]).unwrap()[0];
    assert_members(pack(GlslPackSnorm4x8, &[0.5, 1.0, -1.0, 0.0]), U32, &[0x81_7f3f, 0x81_7f40]);
    assert_members(pack(GlslPackUnorm2x16, &[0.5, 1.0]), U32, &[0xffff_7fff, 0xffff_8000]);
    let unpack = |op, count, word| {
        bench.evaluate(op, (F32, count), &[(U32, &[Scalar::exact(word)])]).unwrap()[1]
    };
    for (op, count, word, real) in [
        (GlslUnpackUnorm4x8, 4, 100 << 8, 100.0 / 255.0),
        (GlslUnpackSnorm4x8, 4, 100 << 8, 100.0 / 127.0),
        (GlslUnpackSnorm2x16, 2, 100 << 16, 100.0 / 32767.0),
    ] {
        let both_sides = |ulps: i32| [step(real, -ulps), step(real, ulps)];
        assert_splits(unpack(op, count, word), &both_sides(2), &both_sides(4));
    }
    assert_only(unpack(GlslUnpackHalf2x16, 2, 1 << 16), &[2f32.powi(-24), 0.0, -0.0]);
}

#[test]
fn e4m3_has_no_infinity_and_e5m2_has_the_specials_of_f16() {
    let widen = |ty, bits| Bench::strict().scalar(FConvert, F32, ty, &[Scalar::exact(bits)]);
    assert_only(widen(E4M3, 0x78), &[256.0]);
    assert_only(widen(E4M3, 0xfe), &[-448.0]);
    assert_nan(widen(E4M3, 0x7f));
    assert_only(widen(E5M2, 0x7c), &[INF]);
    assert_nan(widen(E5M2, 0x7d));
}
