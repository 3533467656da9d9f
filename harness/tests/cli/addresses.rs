//! Buffer device addresses, in cases, scripts and campaigns.

use crate::{
    inputs::Bench,
    support::{Driver, script_target, swapping_script, tool},
};
use assay_ir::spirv::Op;
use spirv_assay::{case::Case, finding::Finding};

pub const CASE: &str = include_str!("address.case");

fn subtracting_tool(bench: &Bench) -> String {
    script_target(&bench.path(""), "tool", &swapping_script(Op::IAdd, Op::ISub, 5))
}

#[test]
fn a_case_reaches_its_buffers_by_their_addresses_on_each_target() {
    let bench = Bench::new().with("a.case", Case::parse(CASE).unwrap().to_toml().unwrap());
    let drivers = Driver::VULKAN.into_iter().filter_map(Driver::target);
    for target in ["reference", "builtin"].map(String::from).into_iter().chain(drivers) {
        bench.run_on(&target, &["a.case"]).exits(0);
        assert_eq!(bench.count("verdicts", "pass"), 1, "{target}");
    }
    bench.run_on(&subtracting_tool(&bench), &["a.case"]).exits(1).says("target");
}

#[test]
fn a_number_that_has_been_a_pointer_is_checked() {
    let Some(_) = tool("glslangValidator") else { return };
    let bench =
        Bench::new().with("a.amber", include_str!("inputs/buffer-address-arithmetic.amber"));
    for target in std::iter::once("reference".into()).chain(Driver::Lavapipe26.target()) {
        bench.run_on(&target, &["a.amber"]).exits(0);
        assert_eq!(bench.count("verdicts", "pass"), 1, "{target}");
    }
    bench.run_on(&subtracting_tool(&bench), &["a.amber"]).exits(1);
    assert_eq!(bench.count("verdicts", "mismatch"), 1);
}

#[test]
fn a_failure_that_needs_addresses_is_reduced_with_them() {
    let bench = Bench::new().with("a.case", CASE);
    let swap = swapping_script(Op::IAdd, Op::ISub, 5);
    let script = format!(
        "LC_ALL=C grep -qaP '\\x43\\x00\\x05\\x00' \"$1\" || exec cp \"$1\" \"$2\"\n{swap}"
    );
    let tool = script_target(&bench.path(""), "tool", &script);
    bench.assay(&["run", "a.case", "--target", &tool, "--out", "out"]).exits(1);
    let folder = &Finding::folders(&bench.path("out/findings")).unwrap()[0];
    let reduced = Case::load(&folder.join("reduced.case")).unwrap();
    assert!(!reduced.runs().next().unwrap().bindings.addresses.is_empty());
    assert!(reduced.buffers.iter().all(|buffer| buffer.bytes.len() <= 32), "{reduced:?}");
}

#[test]
fn an_address_that_fits_nowhere_is_refused_with_the_cause() {
    for (from, to, cause) in [
        ("at = 8", "at = 9", "`pushed` has no 8 bytes at 9"),
        ("offset = 4", "offset = 257", "past the 256 bytes of `target`"),
        ("in = \"source\"", "in = \"pushed\", at = 1", "overlap at byte 8 of `pushed`"),
        ("of = \"source\"", "of = \"sauce\"", "no [[buffer]] is named `sauce`"),
    ] {
        let error = format!("{:#}", Case::parse(&CASE.replace(from, to)).unwrap_err());
        assert!(error.contains(cause), "{error}");
    }
}
