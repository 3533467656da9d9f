//! Kernels of several modules, and what they print.

use crate::{
    export::Repro,
    inputs::Bench,
    support::{Driver, command, finish, swapping_loader, tool},
};
use assay_ir::{Environment, Features, spirv::Op};
use spirv_assay::{case::Case, finding::Finding, generate};
use std::fs;

const FAULTY: &str = "builtin:link-printf-index-not-rebased";

/// The kernel prints `a7` and its library `b7`, each from a private variable named `format`.
const PRINTERS: &str = include_str!("../../../corpus/faults/link-printf-index-not-rebased.case");

/// With the last match replaced, which is the library's if both modules have one.
fn edited(from: &str, to: &str) -> String {
    let (before, after) = PRINTERS.rsplit_once(from).unwrap();
    [before, to, after].concat()
}

fn bench(case: &str) -> Bench {
    Bench::new().with("a.case", case)
}

#[test]
fn libraries_are_saved_with_their_case() {
    let saved = Case::parse(PRINTERS).unwrap().to_toml().unwrap();
    assert_eq!(Case::parse(&saved).unwrap().runs().next().unwrap().stage().libraries, [1]);
}

#[test]
fn an_import_needs_one_export_of_its_type() {
    for (from, to, message) in [
        (
            r#""show" Export"#,
            r#""other" Export"#,
            r#"`main` imports "show", which no module exports"#,
        ),
        (r#"["library"]"#, r#"["library", "library"]"#, "is linked twice"),
        (r#"["library"]"#, r#"["missing"]"#, "missing"),
        (
            "%void %u32\n%show = OpFunction %void None %takes_u32\n%x = OpFunctionParameter %u32",
            "%void %u8\n%show = OpFunction %void None %takes_u32\n%x = OpFunctionParameter %u8",
            "one type in `library` and another in `main`",
        ),
    ] {
        bench(&edited(from, to)).run(&["a.case"]).exits(2).says(message);
    }
    let library = PRINTERS.rfind("[[module]]").unwrap()..PRINTERS.find("[[buffer]]").unwrap();
    let twice = edited(r#"["library"]"#, r#"["library", "copy"]"#)
        + &PRINTERS[library].replace("library", "copy");
    bench(&twice).run(&["a.case"]).exits(2).says(r#"both `library` and `copy` define "show""#);
}

#[test]
fn a_format_that_does_not_fit_its_arguments_is_undefined() {
    let conversion = |letter: u8| format!("%u = OpConstant %u8 {letter}");
    for case in [
        edited("printf %start %x", "printf %start"),
        edited(&conversion(b'u'), &conversion(b'f')),
        edited(&conversion(b'u'), &conversion(b's')),
    ] {
        let bench = bench(&case);
        bench.run(&["a.case"]).says("printf");
        assert_eq!(bench.count("verdicts", "undefined"), 1);
    }
}

#[test]
fn a_wrong_text_is_shown_and_keeps_its_library() {
    let bench = bench(PRINTERS);
    bench.assay(&["run", "a.case", "--target", FAULTY, "--out", "out"]).exits(1);
    let folder = &Finding::folders(&bench.path("out/findings")).unwrap()[0];
    let report = fs::read_to_string(folder.join("report.md")).unwrap();
    assert!(report.contains("allowed:     \"") && report.contains("got:         \""), "{report}");
    assert!(folder.join("reduced-library-1.spv").exists());
    assert_eq!(Case::load(&folder.join("reduced.case")).unwrap().modules.len(), 2);
}

#[test]
fn a_failure_that_needs_no_link_is_reduced_to_one_module() {
    let bench = bench(&edited(
        "%status = OpExtInst %u32 %cl printf %start %x",
        "%large = OpIMul %u32 %x %x\n%huge = OpIMul %u32 %large %large\n\
         %byte = OpSatConvertUToS %u8 %huge\n%wide = OpUConvert %u32 %byte\n\
         %status = OpExtInst %u32 %cl printf %start %wide",
    ));
    let target = "builtin:convert-saturate-dropped";
    bench.assay(&["run", "a.case", "--target", target, "--out", "out"]).exits(1);
    let folder = &Finding::folders(&bench.path("out/findings")).unwrap()[0];
    assert_eq!(Case::load(&folder.join("reduced.case")).unwrap().modules.len(), 1);
}

#[test]
fn only_a_tool_that_links_gets_libraries() {
    let bench = bench(PRINTERS);
    bench.run_on("cmd:cp {in} {out}", &["a.case"]);
    assert_eq!(bench.count("verdicts", "unsupported"), 1);
    let Some(linker) = tool("spirv-link") else { return };
    bench.run_on(&format!("spirv-link:{}", linker.display()), &["a.case"]).exits(0);
    assert_eq!(bench.count("outputs", "exact"), 2);
}

#[test]
fn a_runtime_is_held_to_its_text_unless_it_chatters() {
    let squares = edited(
        "%status = OpExtInst %u32 %cl printf %start %x",
        "%square = OpIMul %u32 %x %x\n%status = OpExtInst %u32 %cl printf %start %square",
    );
    let bench = bench(&squares);
    let (Some(target), Some(faulty)) =
        (Driver::Pocl.target(), swapping_loader(&bench.path(""), Op::IMul, Op::IAdd))
    else {
        return;
    };
    let run = |out| {
        let arguments = ["run", "a.case", "--no-reduce", "--target", &target, "--out", out];
        let mut run = command(&bench.path(""), arguments);
        run.env("OPENCL_DYLIB_PATH", &faulty);
        run
    };
    finish(&mut run("wrong")).exits(1).says("a7b14").says("a7b49");
    finish(run("out").env("CHATTER", "hello")).exits(2).says("by itself");
    assert_eq!(bench.count("outputs", "unchecked"), 2);
    let Some(repro) = Repro::of(&Case::parse(&squares).unwrap()) else { return };
    repro.on(&Driver::Pocl.manifest().unwrap(), &[]).exits(0);
}

#[test]
fn the_profile_finds_the_fault_and_nothing_without_it() {
    for (target, status) in [("builtin", 0), (FAULTY, 1)] {
        let line = format!("fuzz --target {target} --profile link --seed 1 --cases 30 --no-reduce");
        Bench::new().assay(&Vec::from_iter(line.split(' '))).exits(status);
    }
}

#[test]
fn a_linker_changes_only_the_cases_that_link() {
    let plain = Features::everything(Environment::OpenCl);
    let linking = plain.clone().with_linker();
    let is_linked = |&index: &u64| {
        let [with, without] = [&linking, &plain].map(|it| generate::nth(1, index, &[], it));
        let is_linked = with.modules.len() > 1;
        assert!(is_linked || with.modules[0].words == without.modules[0].words);
        is_linked
    };
    assert!((2..=10).contains(&(0..40).filter(is_linked).count()));
}
