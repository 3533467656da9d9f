use super::*;
use Op::*;

#[test]
fn basic_arithmetic_is_exact_with_its_special_values() {
    let bench = Bench::opencl();
    assert_only(bench.f32(FAdd, &[1.0, 1e-7]), &[step(1.0, 1)]);
    assert_only(bench.f32(FMul, &[f32::MAX, 2.0]), &[INF]);
    assert_only(bench.f32(FMul, &[SUBNORMAL, -1.0]), &[-SUBNORMAL]);
    assert_nan(bench.f32(FSub, &[INF, INF]));
    assert!(bench.flags(Flags::NOT_INF).f32(FAdd, &[INF, 1.0]).is_poison());
}

#[test]
fn a_product_may_fuse_with_a_sum_unless_contraction_is_off() {
    let x = step(1.0, 1);
    let fused = x.mul_add(x, -step(1.0, 2));
    let chain = |bench: Bench| bench.chain(FSub, &[bench.f32(FMul, &[x, x]), float(step(1.0, 2))]);
    assert_splits(chain(Bench::opencl()), &[0.0, fused], &[-fused, 1e-6]);
    assert_only(chain(Bench::opencl().mode(Mode::ContractionOff, &[])), &[0.0]);
    assert_ne!(chain(Bench { choices: Choices::ALL[3], ..Bench::opencl() }).bits(), 0);
    assert_only(
        Bench::opencl().chain(FSub, &[Bench::opencl().f32(FAdd, &[1.0, 1e-10]), float(1.0)]),
        &[0.0],
    );
    assert_splits(
        Bench::opencl().f32(ClMad, &[x, x, -step(1.0, 2)]),
        &[0.0, fused],
        &[-fused, 1e-6],
    );
}

#[test]
fn a_device_decides_flushing_and_the_rounding_of_halves() {
    let flushing = Bench::opencl().without(Feature::KeepsSubnormals(FloatFormat::F32));
    assert_only(flushing.f32(FMul, &[SUBNORMAL, 1024.0]), &[SUBNORMAL * 1024.0, 0.0, -0.0]);
    let mut truncating = Bench::opencl();
    truncating.features.features.insert(Feature::HalfRoundsTowardZero);
    let sum = |bench: &Bench| bench.scalar(FAdd, F16, F16, &[0x3c00, 0x1200].map(Scalar::exact));
    assert_members(sum(&Bench::opencl()), F16, &[0x3c01]);
    assert_members(sum(&truncating), F16, &[0x3c00]);
    assert_members(truncating.scalar(FConvert, F16, F32, &[float(1.0007)]), F16, &[0x3c00, 0x3c01]);
}

#[test]
fn functions_have_the_bounds_of_the_table() {
    let bench = Bench::opencl();
    let rows: [(Op, &[f32], f32, i32); 7] = [
        (FDiv, &[3.0, 2.0], 1.5, 2),
        (ClSqrt, &[9.0], 3.0, 3),
        (ClCbrt, &[27.0], 3.0, 2),
        (ClLog2, &[8.0], 3.0, 3),
        (ClHypot, &[3.0, 4.0], 5.0, 4),
        (ClPow, &[3.0, 2.0], 9.0, 16),
        (ClHalfSqrt, &[9.0], 3.0, 8193),
    ];
    for (op, operands, value, ulps) in rows {
        assert_steps(bench.f32(op, operands), value, ulps, ulps);
    }
    let doubles = [1.0, 3.0].map(|x: f64| Scalar::exact(x.to_bits()));
    assert_members(bench.scalar(FDiv, F64, F64, &doubles), F64, &[(1.0f64 / 3.0).to_bits()]);
    for op in [ClNativeDivide, FRem, FMod] {
        assert!(is_any(bench.f32(op, &[7.0, 2.0])), "{op}");
    }
}

#[test]
fn a_set_that_crosses_the_edge_of_a_domain_reaches_the_value_at_the_edge() {
    let about_one = Bench::opencl().f32(ClTanh, &[10.0]);
    assert_splits(Bench::opencl().chain(ClAcos, &[about_one]), &[0.0, 3.5e-4, NAN], &[0.01]);
    assert_splits(Bench::opencl().chain(ClAtanh, &[about_one]), &[8.0, INF, NAN], &[1.0]);
}

#[test]
fn edge_cases_and_exact_functions_have_one_result() {
    let rows: [(Op, &[f32], f32); 22] = [
        (ClSin, &[-0.0], -0.0),
        (ClExp, &[0.0], 1.0),
        (ClExp, &[1000.0], INF),
        (ClLog, &[0.0], -INF),
        (ClLog, &[1.0], 0.0),
        (ClPow, &[NAN, 0.0], 1.0),
        (ClHypot, &[INF, NAN], INF),
        (ClTanpi, &[1.0], -0.0),
        (ClFmod, &[-7.0, 3.0], -1.0),
        (ClRemainder, &[5.0, 2.0], 1.0),
        (ClRound, &[2.5], 3.0),
        (ClRint, &[-0.5], -0.0),
        (ClFract, &[-1e-10], step(1.0, -1)),
        (ClCopysign, &[2.0, -0.0], -2.0),
        (ClNextafter, &[0.0, -1.0], -1e-45),
        (ClNextafter, &[-1e-45, 1.0], -0.0),
        (ClNextafter, &[INF, 0.0], f32::MAX),
        (ClFdim, &[1.0, 2.0], 0.0),
        (ClLogb, &[0.75], -1.0),
        (ClMaxmag, &[-3.0, 2.0], -3.0),
        (ClFmin, &[NAN, 1.0], 1.0),
        (ClStep, &[1.0, 1.0], 1.0),
    ];
    for (op, operands, expected) in rows {
        let result = Bench::opencl().f32(op, operands);
        assert!(
            result.is_exact() && result.bits() == float(expected).bits(),
            "{op}: {}",
            result.describe(F32)
        );
    }
    assert_nan(Bench::opencl().f32(ClPowr, &[0.0, 0.0]));
    assert_nan(Bench::opencl().f32(ClSqrt, &[-1.0]));
    assert_only(Bench::opencl().f32(ClFmin, &[0.0, -0.0]), &[0.0, -0.0]);
    assert_only(Bench::opencl().f32(ClCopysign, &[0.0, NAN]), &[0.0, -0.0]);
    assert!(Bench::opencl().f32(ClFminCommon, &[INF, 1.0]).is_poison());
}

#[test]
fn fma_and_ldexp_round_once_to_nearest_even() {
    let (bench, x) = (Bench::opencl(), step(1.0, 1));
    assert_only(bench.f32(ClFma, &[x, x, -step(1.0, 2)]), &[f32::EPSILON * f32::EPSILON]);
    assert_members(bench.with_integer(ClLdexp, F32, float(1.5), -149), F32, &[2]);
    assert_only(bench.with_integer(ClLdexp, F32, float(1.0), 128), &[INF]);
}
