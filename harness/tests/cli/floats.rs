//! Floats as real programs use them: each shader is checked, and a tool that gets its point wrong is caught.

use crate::{
    inputs::{Bench, words},
    support::{Driver, finish, repository, script_target, swapping_script, tool},
};
use assay_ir::spirv::Op;
use std::{fs, process::Command};

fn source(name: &str) -> String {
    fs::read_to_string(repository().join("harness/tests/cli/floats").join(name)).unwrap()
}

fn with_file(name: &str) -> Option<Bench> {
    tool("glslangValidator")?;
    Some(Bench::new().with(name, source(name)))
}

fn right_targets() -> impl Iterator<Item = String> {
    ["reference".to_owned()].into_iter().chain(Driver::Lavapipe26.target())
}

/// A tool that compiles the file's shader as if it said `wrong` in place of `right`.
fn misreading(bench: &Bench, name: &str, right: &str, wrong: &str) -> String {
    let file = source(name);
    let shader = &file[file.find("#version").unwrap()..file.find("\nEND").unwrap_or(file.len())];
    assert!(shader.contains(right), "{name} lacks {right}");
    fs::write(bench.path("wrong.comp"), shader.replace(right, wrong)).unwrap();
    let version = if file.contains("spv1.6") { "spirv1.6" } else { "spirv1.3" };
    let mut compiler = Command::new(tool("glslangValidator").unwrap());
    compiler.current_dir(bench.path("")).args(["-V", "--target-env", version, "wrong.comp"]);
    finish(compiler.args(["-o", "wrong.spv"])).exits(0);
    let body = format!("cp '{}' \"$2\"", bench.path("wrong.spv").display());
    script_target(&bench.path(""), "misread.sh", &body)
}

#[track_caller]
fn assert_checked_and_caught(bench: &Bench, arguments: &[&str], right: &str, wrong: &str) {
    for target in right_targets() {
        bench.run_on(&target, arguments).exits(0);
        let counts = [bench.count("verdicts", "pass"), bench.count("outputs", "unchecked")];
        assert_eq!(counts, [1, 0], "{arguments:?} on {target}");
    }
    let tool = misreading(bench, arguments[0], right, wrong);
    bench.run_on(&tool, arguments).exits(1).says("values are wrong");
}

/// Between -1 and 1, and no two alike.
fn uneven_floats(count: u32) -> Vec<u8> {
    let float =
        |index: u32| (index.wrapping_mul(2_654_435_761) as i32 as f32 / 2f32.powi(31)).to_bits();
    words(&(1..=count).map(float).collect::<Vec<_>>())
}

#[test]
fn a_borderline_branch_leaves_the_other_outputs_exact() {
    let name = "branch-near-threshold.amber";
    let Some(bench) = with_file(name) else { return };
    bench.run(&[name]).exits(0);
    assert_eq!([bench.count("outputs", "exact"), bench.count("outputs", "bounded")], [3, 1]);
    assert_checked_and_caught(&bench, &[name], "> 1.0", "< 1.0");
}

#[test]
fn relaxed_arithmetic_is_checked() {
    let name = "mediump-float-sum.amber";
    let Some(bench) = with_file(name) else { return };
    assert_checked_and_caught(&bench, &[name], "x * x + x", "x * x - x");
}

#[test]
fn a_run_names_the_assumption_that_would_check_it_and_then_does() {
    for (name, assumption, right, wrong) in [
        (
            "coopmat-float-product.amber",
            "precise-matrices",
            "b, src, 0, 8, gl_CooperativeMatrixLayoutRow",
            "b, src, 0, 8, gl_CooperativeMatrixLayoutColumn",
        ),
        (
            "softmax-from-minus-inf.amber",
            "infinities-survive",
            "i < 4; i++) sum",
            "i < 3; i++) sum",
        ),
        (
            "subgroup-sum-after-bounds-check.amber",
            "lanes-stay-together",
            "subgroupAdd",
            "subgroupMax",
        ),
    ] {
        let Some(bench) = with_file(name) else { return };
        let ran =
            bench.run(&[name]).exits(0).says(&format!("--assume {assumption} would check it"));
        ran.says(&format!("--assume {assumption} would check more of 1 file"));
        assert_checked_and_caught(&bench, &[name, "--assume", assumption], right, wrong);
    }
}

#[test]
fn a_finding_states_just_the_assumption_that_it_rests_on_and_its_repro_keeps_it() {
    let name = "softmax-from-minus-inf.amber";
    let Some(bench) = with_file(name) else { return };
    let tool = script_target(&bench.path(""), "swap.sh", &swapping_script(Op::FDiv, Op::FMul, 5));
    let ran = bench.run_on(&tool, &[name, "--assume", "all"]).exits(1);
    assert!(!ran.says("assumes:     infinities-survive").stdout.contains("precise-matrices"));
    let finding = fs::read_dir(bench.path("out/findings")).unwrap().next().unwrap().unwrap();
    fs::copy(finding.path().join("reduced.case"), bench.path("repro.case")).unwrap();
    bench.run_on(&tool, &["repro.case"]).exits(1).says("if we assume infinities-survive");
    // The division is wrong on finite numbers too, so a reduction needs no assumption.
    bench.assay(&["reduce", "repro.case", "--target", &tool, "--out", "small"]).exits(1);
    let finding = fs::read_dir(bench.path("small/findings")).unwrap().next().unwrap().unwrap();
    assert!(!fs::read_to_string(finding.path().join("reduced.case")).unwrap().contains("assume"));
}

#[test]
fn a_dot_product_has_a_bound_at_each_length() {
    let Some(bench) = with_file("dot.comp") else { return };
    let bench = bench.with("b.bin", uneven_floats(256)).with("d.bin", [0; 4]);
    let arguments = |spec| ["dot.comp", "--spec", spec, "--buffer", "b.bin", "d.bin"];
    for spec in ["0=9", "0=128", "0=250"] {
        bench.run(&arguments(spec)).exits(0);
        assert_eq!(bench.count("outputs", "bounded"), 1, "{spec}");
    }
    assert_checked_and_caught(&bench, &arguments("0=256"), "i < N", "i < N - 1");
}

#[test]
fn a_quantized_product_is_checked_at_4096_columns() {
    let Some(bench) = with_file("matvec_q4.comp") else { return };
    // Each block has an f16 scale of about 0.1, and sixteen bytes of weights.
    let weights = uneven_floats(2 * 128 * 4);
    let blocks = weights.chunks(16).map(|block| [&[0x66, 0x2e], block].concat());
    let bench = (bench.with("a.bin", blocks.collect::<Vec<_>>().concat()))
        .with("b.bin", uneven_floats(4096))
        .with("d.bin", [0; 8])
        .with("push.bin", words(&[4096, 0, 0, 2]));
    let arguments = ["matvec_q4.comp", "--assume", "all", "--spec", "0=32", "--groups", "1"];
    let inputs = ["--push", "push.bin", "--buffer", "a.bin", "b.bin", "d.bin"];
    let arguments = [&arguments[..], &inputs].concat();
    assert_checked_and_caught(&bench, &arguments, "i < p.ncols / 2", "i < p.ncols / 2 - 16");
}

#[test]
fn a_negative_remainder_is_told_with_its_rule_and_remedy() {
    let name = "negative-remainder.amber";
    let Some(bench) = with_file(name) else { return };
    for target in right_targets() {
        let ran =
            bench.run_on(&target, &[name]).exits(0).says("OpSMod (negative-remainder.amber:9)");
        ran.says("with a negative operand has no value").says("--feature maintenance8");
    }
    bench
        .run_on(&misreading(&bench, name, "% 3", "/ 3"), &[name])
        .exits(1)
        .says("values are wrong");
}

#[test]
fn an_expectation_that_no_result_meets_blames_the_source_or_its_front_end() {
    let name = "half-literal-rounding.amber";
    let Some(bench) = with_file(name) else { return };
    // The literal is spelled as glslang folds it, so that a mended glslang fails the script too.
    let folded = source(name).replace("(float(2048.5hf) - 2048.0)", "0.5");
    let bench = bench.with("folded.amber", folded);
    for target in right_targets() {
        let ran = bench.run_on(&target, &["folded.amber"]).exits(1);
        assert!(!ran.says("the source or its front end is wrong").stdout.contains("asks too much"));
    }
    let tool = misreading(&bench, name, "- 2048.0", "- 2047.0");
    bench.run_on(&tool, &[name]).exits(1).says("values are wrong");
}

#[test]
fn half_a_run_is_held_to_no_expectation() {
    let name = "undefined-after-doubt.amber";
    let Some(bench) = with_file(name) else { return };
    bench.run(&[name]).exits(2).says("met undefined behaviour after a doubt");
    assert_eq!(bench.count("verdicts", "inconclusive"), 1);
}
