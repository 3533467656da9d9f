use super::*;
use assay_ir::{Descriptor, DescriptorKind, FloatFormat, SubgroupSize};

/// The example of the manual, which must therefore stay a good case.
pub fn example() -> &'static str {
    let manual = include_str!("../../../../docs/cases.md");
    manual
        .split("```")
        .nth(1)
        .and_then(|block| block.strip_prefix("toml\n"))
        .expect("a TOML example")
}

fn error_after(from: &str, to: &str) -> String {
    assert!(example().contains(from));
    format!("{:#}", Case::parse(&example().replacen(from, to, 1)).expect_err("a broken case"))
}

#[test]
fn values_are_packed_little_endian() {
    let case = Case::parse(example()).unwrap();
    assert_eq!(case.buffers[0].bytes, [3, 0, 0, 0, 1, 0, 0, 0x80, 7, 0, 0, 0, 7, 0, 0, 0]);
}

#[test]
fn hexadecimal_is_bits_and_decimal_is_a_value() {
    let f16 = ScalarType::Float(FloatFormat::F16);
    assert_eq!(numbers::parse_bytes("0x0001 1 -inf", f16).unwrap(), [1, 0, 0, 0x3c, 0, 0xfc]);
    assert_eq!(numbers::parse_bytes("-128 255", ScalarType::unsigned(8)).unwrap(), [0x80, 0xff]);
    for misfit in ["256", "-129", "0x100", "1.5", "1*"] {
        assert!(numbers::parse_bytes(misfit, ScalarType::unsigned(8)).is_err(), "{misfit}");
    }
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("case.case");
    fs::write(&path, format!("\u{feff}{}", example().trim_end().replace('\n', " \t\r\n"))).unwrap();
    assert_eq!(Case::load(&path).unwrap(), Case::parse(example()).unwrap());
}

#[test]
fn every_field_survives_saving() {
    let mut case = Case::parse(example()).unwrap();
    case.about = Some("quotes \"\"\" and ''' and \\ stay\ntext".into());
    case.requires.insert(Feature::Maintenance8);
    case.passes = vec!["--ccp".into()];
    case.schedule = u32::MAX;
    let wide = ScalarType::unsigned(64);
    case.buffers.push(Buffer { name: "odd [name]".into(), element: wide, bytes: vec![0xff; 512] });
    let region = Region { buffer: 1, offset: 8, length: 48 };
    case.checks.push(Check { name: "first".into(), outputs: vec![region] });
    let Step::Run(run) = &mut case.steps[0] else { panic!("a dispatch") };
    run.lane_record = Some(region);
    run.atomic_records.push(region);
    run.stage_mut().specializations.insert(7, u64::MAX);
    run.stage_mut().subgroups.size = Some(SubgroupSize::Exactly(8));
    run.bindings.push_constants = Some(0);
    let (kind, range, dynamic_offset) = (DescriptorKind::Uniform, Some(16), Some(256));
    run.bindings.descriptors.push(Descriptor {
        set: 2,
        kind,
        range,
        dynamic_offset,
        ..Descriptor::storage(1, 1)
    });
    let values = vec![
        (4, Expected::Number(0.1)),
        (8, Expected::Bits(1)),
        (64, Expected::Number(f64::INFINITY)),
    ];
    let claims = [
        Claim::Values {
            element: ScalarType::F32,
            comparison: Comparison::WithinPercent(2.5),
            values,
        },
        Claim::SameBytes { other: 1 },
        Claim::CloseTo { other: 1, element: wide, tolerance: 0.5 },
    ];
    case.steps
        .extend(claims.map(|claim| Step::Expect(Expectation { buffer: 1, claim, line: Some(3) })));
    case.steps.push(Step::Copy { from: 1, to: 1 });

    let text = case.to_toml().unwrap();
    let read_back = Case::parse(&text).unwrap();
    // Assembling may number the ids anew, so the modules are compared as text.
    assert_eq!(Case::parse(&read_back.to_toml().unwrap()).unwrap(), read_back);
    assert_eq!(Case { modules: case.modules.clone(), ..read_back }, case);
}

#[test]
fn a_broken_file_names_the_cause() {
    assert!(error_after("format = 1", "format = 2").contains("reads format 1"));
    assert!(error_after("groups =", "group =").contains("unknown field `group`"));
    assert!(
        error_after("[\"data\"]", "[\"date\"]")
            .contains("in step 1: no [[buffer]] is named `date`")
    );
    assert!(error_after("OpIAdd", "OpIAd").contains("OpIAd"));
    assert!(error_after("6 2 14 14", "6 2 14 14 0").contains("past the buffer's 16 bytes"));
    assert!(error_after("7*2", "7*99999999999").contains("the limit is 1 GiB"));
}
