//! The bounds of f64 functions. Each real result is given as the bits of the f64 just under it,
//! from mpmath at 200 bits.

use super::*;
use Op::*;

fn double(value: f64) -> Scalar {
    Scalar::exact(value.to_bits())
}

/// The oracle's own f64 functions are a few ULP off, so it accepts that much past the bound.
#[track_caller]
fn assert_bound(op: Op, result: Scalar, under: u64, ulps: u64) {
    let margin = if matches!(op, ClErfc | ClTgamma) { 32 } else { 4 } + 2;
    let (lowest, highest) = (under + 1 - ulps, under + ulps);
    assert_eq!(
        [lowest - margin, lowest, highest, highest + margin].map(|bits| result.admits(F64, bits)),
        [false, true, true, false],
        "{op}: {}",
        result.describe(F64)
    );
}

#[test]
fn opencl_functions_have_their_bounds_in_f64() {
    let (x, y) = (0.6875, 1.375);
    let rows: &[(Op, &[f64], u64, u64)] = &[
        (ClRsqrt, &[x], 0x3ff3_4bf6_3d15_6825, 2),
        (ClCbrt, &[x], 0x3fec_3e27_449d_b536, 2),
        (ClLog1p, &[x], 0x3fe0_be72_e425_2a82, 2),
        (ClDegrees, &[x], 0x4043_b207_5224_955a, 2),
        (ClRadians, &[x], 0x3f88_9301_1f31_982e, 2),
        (ClExp, &[x], 0x3fff_d1de_6182_f8c8, 3),
        (ClExp2, &[x], 0x3ff9_c491_82a3_f090, 3),
        (ClExp10, &[x], 0x4013_7a8c_2630_0ebc, 3),
        (ClExpm1, &[x], 0x3fef_a3bc_c305_f191, 3),
        (ClLog, &[y], 0x3fd4_618b_c21c_5ec2, 3),
        (ClLog2, &[y], 0x3fdd_6753_e032_ea0e, 3),
        (ClLog10, &[y], 0x3fc1_b3e7_1ec9_4f7a, 3),
        (ClSin, &[x], 0x3fe4_4eb3_81cf_386a, 4),
        (ClCos, &[x], 0x3fe8_bb10_5a5d_c900, 4),
        (ClSinh, &[x], 0x3fe7_c645_4196_78b8, 4),
        (ClCosh, &[x], 0x3ff3_eebb_c0b7_bc6c, 4),
        (ClAsin, &[x], 0x3fe8_41de_b511_4bb3, 4),
        (ClAcos, &[x], 0x3fea_0217_f377_0e7c, 4),
        (ClAsinh, &[x], 0x3fe4_8e82_454a_7952, 4),
        (ClAcosh, &[y], 0x3fea_e9a1_5a6a_fbec, 4),
        (ClSinpi, &[x], 0x3fea_9b66_290e_a1a3, 4),
        (ClCospi, &[0.3125], 0x3fe1_c73b_39ae_68c8, 4),
        (ClHypot, &[x, y], 0x3ff8_98c4_75f0_f066, 4),
        (ClTan, &[x], 0x3fea_46cb_2be6_a0b1, 5),
        (ClTanh, &[x], 0x3fe3_157d_fe9f_715b, 5),
        (ClAtan, &[x], 0x3fe3_45f0_1cce_37bb, 5),
        (ClAtanh, &[x], 0x3fea_fb7d_7819_7bec, 5),
        (ClAsinpi, &[x], 0x3fce_e2a6_e8b7_7d32, 5),
        (ClAcospi, &[x], 0x3fd0_8eac_8ba4_4166, 5),
        (ClAtanpi, &[x], 0x3fc8_8a15_bbbc_a863, 5),
        (ClAtan2, &[x, y], 0x3fdd_ac67_0561_bb4f, 6),
        (ClAtan2pi, &[x, y], 0x3fc2_e405_1d9d_f308, 6),
        (ClTanpi, &[y], 0x4003_504f_333f_9de6, 6),
        (ClPow, &[x, y], 0x3fe3_1dba_9b2c_eb6e, 16),
        (ClPowr, &[x, y], 0x3fe3_1dba_9b2c_eb6e, 16),
        (ClErf, &[x], 0x3fe5_6924_3d2b_3a9b, 16),
        (ClErfc, &[x], 0x3fd5_2db7_85a9_8ac9, 16),
        (ClTgamma, &[x], 0x3ff5_17bf_09b3_99f1, 16),
    ];
    for &(op, operands, under, ulps) in rows {
        let operands: Vec<_> = operands.iter().copied().map(double).collect();
        assert_bound(op, Bench::opencl().scalar(op, F64, F64, &operands), under, ulps);
    }
    for (op, n, under) in [(ClPown, -7, 0x402b_8cca_9e02_5a5a), (ClRootn, 7, 0x3fee_5507_e75e_d5ee)]
    {
        assert_bound(op, Bench::opencl().with_integer(op, F64, double(x), n), under, 16);
    }
}

#[test]
fn vulkan_functions_of_f64_get_the_bounds_and_the_ulp_of_f32() {
    let rows: [(Op, &[f64], f64, f64); 2] =
        [(FDiv, &[3.0, 2.0], 1.5, 2.5), (GlslInverseSqrt, &[0.390625], 1.6, 2.0)];
    for (op, operands, real, ulps) in rows {
        let operands: Vec<_> = operands.iter().copied().map(double).collect();
        let result = Bench::strict().scalar(op, F64, F64, &operands);
        let admits =
            |ulps: f64| result.admits(F64, (real + ulps * f64::from(f32::EPSILON)).to_bits());
        let (inside, outside) = (ulps - 0.001, ulps + 1.0);
        assert_eq!(
            [-outside, -inside, inside, outside].map(admits),
            [false, true, true, false],
            "{op}"
        );
    }
}
