//! The expected texts are those of glibc's `snprintf`.

use super::*;
use assay_ir::{FloatFormat, ScalarType};

fn number(spec: &str, ty: ScalarType, bits: u64) -> Option<String> {
    let (text, is_exact) = Conversion::parse(spec.as_bytes()).unwrap().number(ty, bits);
    is_exact.then(|| String::from_utf8(text).unwrap())
}

fn double(spec: &str, value: f64) -> Option<String> {
    number(spec, ScalarType::Float(FloatFormat::F64), value.to_bits())
}

#[test]
fn numbers_print_as_in_c() {
    #[rustfmt::skip]
    let integers: &[(&str, i64, &str)] = &[
        ("d", -5, "-5"), ("+d", 7, "+7"), ("+ d", 7, "+7"),
        (" d", 7, " 7"), ("+u", 7, "7"), ("05d", -42, "-0042"),
        ("-05d", 42, "42   "), ("08.3d", 42, "     042"), (".0d", 0, ""),
        ("+.0d", 0, "+"), ("#o", 8, "010"), ("#.0o", 0, "0"),
        ("#o", 0, "0"), ("#.4o", 8, "0010"), ("#x", 0, "0"),
        ("#06X", 255, "0X00FF"), ("hhd", 384, "-128"), ("hu", 74565, "9029"),
        ("ld", i64::MIN, "-9223372036854775808"), ("lx", -1, "ffffffffffffffff"), ("3c", 321, "  A"),
    ];
    for &(spec, value, text) in integers {
        assert_eq!(number(spec, ScalarType::U32, value as u64).unwrap(), text, "%{spec}");
    }
    #[rustfmt::skip]
    let floats = [
        ("f", 1.5, "1.500000"), (".0f", 3.0, "3"),
        ("#.0f", 3.0, "3."), ("+08.2f", -0.25, "-0000.25"),
        ("f", -0.0, "-0.000000"), ("e", 0.0, "0.000000e+00"),
        ("E", 1024.0, "1.024000E+03"), (".1e", 0.5, "5.0e-01"),
        ("#.0e", 2.0, "2.e+00"), ("g", 100000.0, "100000"),
        ("g", 1000000.0, "1e+06"), ("g", 0.0, "0"),
        ("#g", 0.5, "0.500000"), (".10g", 6.103515625e-05, "6.103515625e-05"),
        ("-7g", 2.5, "2.5    "), (".1f", 1e22, "10000000000000000000000.0"),
        (".7G", 0.0009765625, "0.0009765625"),
    ];
    for (spec, value, text) in floats {
        assert_eq!(double(spec, value).unwrap(), text, "%{spec}");
    }
}

#[test]
fn what_is_rounded_or_spelled_by_the_device_is_open() {
    let open = [
        ("f", 0.1),
        (".1f", 0.25),
        (".2e", 1024.0),
        (".2g", 100.5),
        ("a", 1.0),
        ("f", f64::INFINITY),
        ("g", f64::NAN),
    ];
    for (spec, value) in open {
        assert_eq!(double(spec, value), None, "%{spec}");
    }
}

#[test]
fn conversions_that_opencl_lacks_are_undefined() {
    for spec in
        "*d n lld Lf zu lf lc ls hld v4d v5hld v4hhf v2hlc #d 05s .2c 5% k".split(' ').chain([""])
    {
        assert!(Conversion::parse(spec.as_bytes()).is_err(), "%{spec}");
    }
}

#[test]
fn a_narrow_scalar_is_promoted_and_a_vector_is_not() {
    let suits =
        |spec: &str, ty, count| Conversion::parse(spec.as_bytes()).unwrap().suits(ty, count);
    let (byte, half) = (ScalarType::unsigned(8), ScalarType::Float(FloatFormat::F16));
    assert!(suits("hhd", ScalarType::U32, 1) && !suits("hhd", byte, 1));
    assert!(
        suits("v4hhd", byte, 4) && !suits("v4hhd", ScalarType::U32, 4) && !suits("v4hhd", byte, 3)
    );
    assert!(suits("f", ScalarType::F32, 1) && !suits("f", half, 1) && suits("v2hf", half, 2));
    assert!(!suits("d", ScalarType::F32, 1) && !suits("ld", ScalarType::U32, 1));
}

#[test]
fn a_format_is_cut_at_its_conversions() {
    let cut = Vec::from_iter(directives(b"a%%%-3.1v2hlfb c%"));
    assert_eq!(cut, [&b"a"[..], b"%%", b"%-3.1v2hlf", b"b c", b"%"]);
}

#[test]
fn one_invocation_prints_in_order_and_several_in_any() {
    let mut printout = Printout::default();
    printout.push(b"aab", true);
    let admitted = |it: &Printout| {
        ["aab", "aba", "abb", "aabxc", "aac", "caba"].map(|text| it.admits(text.as_bytes()))
    };
    assert_eq!(admitted(&printout), [true, false, false, false, false, false]);
    printout.is_mixed = true;
    assert_eq!(admitted(&printout), [true, true, false, false, false, false]);
    printout.push(b"?", false);
    printout.push(b"c", true);
    assert_eq!(admitted(&printout), [false, false, false, true, false, true]);
    printout.is_mixed = false;
    assert_eq!(admitted(&printout), [false, false, false, true, false, false]);
}
