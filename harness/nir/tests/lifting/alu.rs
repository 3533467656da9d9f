use crate::{run, shader};

const FLUSH_F16: u32 = 0x8;
const KEEP_F32_SUBNORMALS: u32 = 0x2;
const F32_TOWARD_ZERO: u32 = 0x400;
const ONE: u64 = 0x3f80_0000;
const NAN: u64 = 0x7fc0_0000;
const INFINITY: u64 = 0x7f80_0000;
const MINUS_ZERO: u64 = 0x8000_0000;

/// An operation, its operands and its result. `ishl 16 32 16` gives the width of each, and a bare
/// name means 32 bits throughout.
type Row<'a> = (&'a str, &'a [u64], u64);

/// Tries both loaded operands and constants, which the lifter folds.
fn evaluate(controls: u32, operation: &str, operands: &[u64]) -> Option<u64> {
    let (name, widths) = operation.split_once(' ').unwrap_or((operation, ""));
    let width = |index| widths.split_whitespace().nth(index).unwrap_or("32");
    let mut dwords = vec![0, 0];
    dwords.extend(operands.iter().flat_map(|&bits| [bits as u32, (bits >> 32) as u32]));
    let [loaded, folded] = [true, false].map(|loads| {
        let mut body = String::new();
        for (index, bits) in operands.iter().enumerate() {
            body += &format!("32 %2{index} = load_const ({:#x})\n", 8 + 8 * index);
            body += &match loads {
                true => format!("{} %1{index} = @load_ssbo (%1, %2{index})\n", width(index)),
                false => format!("{} %1{index} = load_const ({bits:#x})\n", width(index)),
            };
        }
        let sources: Vec<_> = (0..operands.len()).map(|index| format!("%1{index}")).collect();
        body += &format!(
            "{} %3 = {name} {}
            64 %4 = u2u64 %3
            32 %5 = load_const (0x0)
            @store_ssbo (%4, %1, %5)",
            width(operands.len()),
            sources.join(", "),
        );
        let header = format!("float_controls_execution_mode: {controls:#010x}");
        let after = run(&shader(&header, &body), &dwords);
        Some(u64::from(after[0]?) | u64::from(after[1]?) << 32)
    });
    assert_eq!(loaded, folded, "{operation} {operands:x?}");
    loaded
}

fn check(controls: u32, rows: &[Row]) {
    for &(operation, operands, result) in rows {
        assert_eq!(
            evaluate(controls, operation, operands),
            Some(result),
            "{operation} {operands:x?}"
        );
    }
}

#[test]
fn shift_counts_are_masked() {
    check(
        0,
        &[
            ("ishl", &[1, 33], 2),
            ("ishl 16 32 16", &[1, 17], 2),
            ("ishl 64 32 64", &[1, 33], 1 << 33),
            ("ushr 8 32 8", &[0x80, 15], 1),
            ("ishr", &[0x8000_0000, 63], 0xffff_ffff),
            ("urol", &[0x8000_0001, 33], 3),
            ("uror", &[3, 33], 0x8000_0001),
            ("shfr", &[0x12, 0x3456_789a, 40], 0x1234_5678),
            ("lea_nv", &[1, 3, 36], 49),
            ("bitnz 32 32 1", &[2, 33], 1),
        ],
    );
}

#[test]
fn bit_fields_follow_nir() {
    check(
        0,
        &[
            ("ubfe", &[0xabcd_ef12, 8, 12], 0xdef),
            ("ubfe", &[0xabcd_ef12, 24, 16], 0xab),
            ("ubfe", &[0xabcd_ef12, 0, 32], 0),
            ("ibfe", &[0xabcd_ef12, 8, 12], 0xffff_fdef),
            ("ibfe", &[0xabcd_ef12, 24, 16], 0xffff_ffab),
            ("ibfe", &[0xabcd_ef12, 4, 0], 0),
            ("ubitfield_extract", &[0xabcd_ef12, 0, 32], 0xabcd_ef12),
            ("bitfield_insert", &[0xffff_ffff, 0x12, 4, 8], 0xffff_f12f),
            ("bfm", &[36, 40], 0xf00),
            ("bfi", &[0xff0, 0x112, 0xaaaa_aaaa], 0xaaaa_a12a),
            ("bfi", &[0, 0x112, 7], 7),
        ],
    );
}

#[test]
fn searches_for_a_bit_give_minus_one_if_there_is_none() {
    check(
        0,
        &[
            ("ufind_msb", &[0], 0xffff_ffff),
            ("ufind_msb 64 32", &[1 << 40], 40),
            ("ifind_msb", &[0xffff_ffff], 0xffff_ffff),
            ("ifind_msb", &[0xffff_ff00], 7),
            ("ufind_msb_rev", &[0x100], 23),
            ("ifind_msb_rev", &[0xffff_ff00], 24),
            ("find_lsb", &[0], 0xffff_ffff),
            ("uclz", &[0], 32),
        ],
    );
}

#[test]
fn narrow_products_drop_the_upper_bits_of_their_operands() {
    check(
        0,
        &[
            ("umul24", &[0x0100_0002, 3], 6),
            ("imul24", &[0x00ff_ffff, 3], 0xffff_fffd),
            ("imul_32x16", &[3, 0x1_ffff], 0xffff_fffd),
            ("umul_32x16", &[3, 0x1_ffff], 0x2_fffd),
            ("imul_2x32_64 32 32 64", &[0xffff_ffff, 2], u64::MAX - 1),
            ("sudot_4x8_iadd", &[0xff_02, 0xff_03, 300], 51),
            ("sdot_4x8_iadd_sat", &[0x7f, 0x7f, 0x7fff_fff0], 0x7fff_ffff),
            ("udot_2x16_uadd_sat", &[0xffff_ffff, 0xffff_ffff, 0], 0xffff_ffff),
        ],
    );
}

#[test]
fn bytes_are_permuted_as_each_vendor_does() {
    check(
        0,
        &[
            ("byte_perm_amd", &[0x7766_5544, 0x3322_9100, 0x0d0c_0805], 0xff00_ff55),
            ("prmt_nv", &[0x8974, 0x3322_9100, 0x7766_5544], 0x00ff_7744),
        ],
    );
}

#[test]
fn floats_keep_nans_and_signs_as_nir_defines() {
    check(
        0,
        &[
            ("fmin", &[NAN, ONE], ONE),
            ("fmax", &[ONE, NAN], ONE),
            ("fmin", &[0, MINUS_ZERO], MINUS_ZERO),
            ("fmin", &[MINUS_ZERO, 0], MINUS_ZERO),
            ("fmax", &[0, MINUS_ZERO], 0),
            ("fmax", &[MINUS_ZERO, 0], 0),
            ("fsat", &[NAN], 0),
            ("fsat", &[MINUS_ZERO], 0),
            ("fsign", &[NAN], 0),
            ("fsign", &[MINUS_ZERO], MINUS_ZERO),
            ("fmulz", &[0, INFINITY], 0),
            ("fneu 32 32 1", &[NAN, NAN], 1),
            ("fge 32 32 1", &[NAN, ONE], 0),
            ("frexp_exp", &[0x4100_0000], 4),
            ("frexp_sig", &[0x4100_0000], 0x3f00_0000),
        ],
    );
}

#[test]
fn conversions_round_and_saturate_as_their_names_say() {
    let (above_half_way, thousand) = (0x3f80_1800, 0x447a_0000);
    check(
        0,
        &[
            ("f2f16 32 16", &[above_half_way], 0x3c01),
            ("f2f16_rtz 32 16", &[above_half_way], 0x3c00),
            ("f2bf 32 16", &[0x3f81_8000], 0x3f82),
            ("f2e4m3fn_sat 32 8", &[thousand], 0x7e),
            ("f2e4m3fn_satfn 32 8", &[INFINITY], 0x7f),
            ("f2e5m2 32 8", &[thousand], 0x64),
            ("e4m3fn2f 8 32", &[0x7e], 0x43e0_0000),
            ("f2u8_sat 32 8", &[thousand], 0xff),
            ("f2i32_sat", &[NAN], 0),
            ("fquantize2f16", &[0xb800_0000], MINUS_ZERO),
        ],
    );
}

#[test]
fn float_controls_bind_every_operation_of_their_width() {
    let three_quarters_of_an_ulp = 0x33c0_0000;
    check(
        0,
        &[
            ("fadd", &[1, 1], 0),
            ("fadd 16 16 16", &[1, 1], 2),
            ("fadd", &[ONE, three_quarters_of_an_ulp], ONE + 1),
        ],
    );
    check(KEEP_F32_SUBNORMALS, &[("fadd", &[1, 1], 2)]);
    check(FLUSH_F16, &[("fadd 16 16 16", &[1, 1], 0), ("fneg 16 16", &[1], 0x8000)]);
    check(
        F32_TOWARD_ZERO,
        &[
            ("fadd", &[ONE, three_quarters_of_an_ulp], ONE),
            ("u2f32", &[0xffff_ffff], 0x4f7f_ffff),
            // A third, to nearest: an approximation is not directed.
            ("frcp", &[0x4040_0000], 0x3eaa_aaab),
            // The root of 5 is 0x400f1bbc.dc.
            ("fsqrt", &[0x40a0_0000], 0x400f_1bbd),
            // 2 to the 0.75 is 0x3fd744fc.cb.
            ("fexp2", &[0x3f40_0000], 0x3fd7_44fd),
        ],
    );
}

#[test]
fn what_differs_between_devices_is_open() {
    let tiny_and_negative = 0x8674_bc86;
    for (operation, operands) in [
        ("udiv", &[1, 0][..]),
        ("idiv", &[0x8000_0000, 0xffff_ffff]),
        ("ubitfield_extract", &[1, 30, 8]),
        ("ffract", &[tiny_and_negative]),
    ] {
        assert_eq!(evaluate(0, operation, operands), None, "{operation}");
    }
    check(0, &[("ffract", &[0xbe80_0000], 0x3f40_0000)]);
}
