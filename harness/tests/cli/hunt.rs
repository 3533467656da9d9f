//! Campaigns on functions, through the library. `example/` has those on a pass that miscompiles.

use assay_ir::spirv::Op;
use assay_triage::refusal;
use spirv_assay::{
    Finding, Fuzzer, Hunt,
    features::{Capability, Environment, Features},
    generate::{self, Profile},
    judge,
    target::{self, Job, Reply, Role, Target, TargetInfo, Unsupported},
    verdict::Verdict,
};
use std::{fs, path::Path, sync::mpsc};
use tempfile::tempdir;

/// Probes have an entry point of another name, so this is true of none of them.
fn case_holds(words: &[u32], opcode: Op) -> bool {
    let lines = assay_ir::text::listing(words).unwrap();
    let is_probe = lines.iter().any(|line| line.text.contains("\"main\""));
    !is_probe && lines.iter().any(|line| line.opcode == opcode)
}

fn failing_at(opcode: Op, fail: fn() -> String) -> Box<dyn Target> {
    let translate = move |words: &[u32]| {
        if case_holds(words, opcode) { Err(fail()) } else { Ok(words.to_vec()) }
    };
    target::function("tool", translate)
}

/// The findings, and what `summary.json` says of the target.
fn hunt(tool: &mut dyn Target, cases: u64) -> (Vec<Finding>, serde_json::Value) {
    let home = tempdir().unwrap();
    let findings = Hunt::new(tool).cases(cases).keep_in(home.path()).run().unwrap();
    let run = fs::read_dir(home.path()).unwrap().next().unwrap().unwrap().path();
    let summary: serde_json::Value =
        serde_json::from_slice(&fs::read(run.join("summary.json")).unwrap()).unwrap();
    (findings, summary)
}

#[test]
fn a_refusal_that_no_probe_meets_is_one_finding_and_costs_few_cases() {
    // In some outputs' code, in the addresses of all, in no code at all, and in every kernel.
    let (telling, silent): (fn() -> _, fn() -> _) =
        (|| "this parser knows no such opcode".into(), String::new);
    for (opcode, words) in [
        (Op::LoopMerge, telling),
        (Op::IMul, telling),
        (Op::ExecutionModeId, silent),
        (Op::FunctionParameter, telling),
    ] {
        let mut tool = failing_at(opcode, words);
        let (findings, summary) = hunt(&mut *tool, 12);
        let [finding] = &findings[..] else { panic!("{findings:?}") };
        assert_eq!(finding.verdict(), Verdict::Rejected);
        assert!(case_holds(&finding.case().modules[0].words, opcode));
        assert!(summary["verdicts"]["pass"].as_u64().unwrap() >= 11, "{opcode:?}: {summary:#}");
    }
}

#[test]
fn only_valid_parts_of_a_refused_kernel_are_sent() {
    let (shown, seen) = mpsc::channel();
    let mut tool = target::function("tool", move |words| {
        shown.send(words.to_vec()).unwrap();
        if case_holds(words, Op::LoopMerge) { Err("no loops") } else { Ok(words.to_vec()) }
    });
    let (mut parts, options) = (0, Default::default());
    for index in 93..98 {
        let case = generate::nth(1, index, &[], &Features::everything(Environment::OpenCl));
        let judgement = judge::judge(&case, &mut *tool, &options).unwrap();
        seen.try_iter().for_each(drop);
        refusal::part_taken(&mut *tool, &case, &judgement, &options).unwrap();
        for words in seen.try_iter() {
            assay_ir::read(&words).unwrap();
            parts += 1;
        }
    }
    assert!(parts > 0);
}

#[test]
fn a_wrong_output_behind_a_refusal_is_found() {
    let tool = |words: &[u32]| match words {
        _ if case_holds(words, Op::LoopMerge) => Err("this parser knows no such opcode"),
        _ if case_holds(words, Op::Store) => Ok(Vec::new()),
        _ => Ok(words.to_vec()),
    };
    let mut tool = target::function("tool", tool);
    let first = |seed| generate::nth(seed, 0, &[], &tool.info().features[0]);
    let seed =
        (1..).find(|&seed| case_holds(&first(seed).modules[0].words, Op::LoopMerge)).unwrap();
    let home = tempdir().unwrap();
    let findings = Hunt::new(&mut *tool).seed(seed).cases(1).keep_in(home.path()).run().unwrap();
    let verdicts = Vec::from_iter(findings.iter().map(Finding::verdict));
    assert_eq!(verdicts, [Verdict::Mismatch, Verdict::Rejected]);
}

#[test]
fn a_function_is_probed_past_its_panics_and_keeps_to_what_it_says() {
    let translate = |words: &[u32]| match assay_ir::text::disassemble(words).unwrap() {
        text if text.contains("OpCapability Int8") => panic!("bytes"),
        text if text.contains("OpCapability Float64") => Err("no doubles"),
        _ => Ok(words.to_vec()),
    };
    let tool = target::function_without("tool", &["opencl", "Int16"], translate).unwrap();
    let [features] = &tool.info().features[..] else { panic!("it takes no kernels") };
    let asked = [Capability::Int8, Capability::Float64, Capability::Int16, Capability::Int64];
    assert_eq!(asked.map(|each| features.has_capability(each)), [true, false, false, true]);
    for names in [&["Flaot64"][..], &["vulkan", "opencl"]] {
        assert!(target::function_without("tool", names, translate).is_err());
    }
}

#[test]
fn a_panic_is_a_crash_and_an_admission_is_no_finding() {
    let case = generate::nth(1, 0, &[Profile::Integer], &Features::minimal(Environment::Vulkan));
    let on = |fail| judge::judge(&case, &mut *failing_at(Op::Store, fail), &Default::default());
    let crash = on(|| panic!("out of {}", "registers")).unwrap();
    assert_eq!(crash.verdict, Verdict::Crash);
    assert!(crash.reason.unwrap().contains("out of registers") && crash.stderr.contains(file!()));
    let admission = on(|| format!("pass 3: {}", Unsupported::new("stores"))).unwrap();
    assert_eq!(admission.verdict, Verdict::Unsupported);
}

#[test]
fn a_back_end_that_borrows_is_called_on_the_callers_thread() {
    struct Panicking<'a>(TargetInfo, &'a mut Vec<std::thread::ThreadId>);
    impl Target for Panicking<'_> {
        fn info(&self) -> &TargetInfo {
            &self.0
        }
        fn submit(&mut self, _: &Job) -> spirv_assay::Result<Reply> {
            self.1.push(std::thread::current().id());
            panic!("the register allocator ran dry")
        }
    }
    let info = TargetInfo::new("mine", Role::Driver, vec![Features::minimal(Environment::Vulkan)]);
    let mut threads = Vec::new();
    let (findings, _) = hunt(&mut Panicking(info, &mut threads), 2);
    let [finding] = &findings[..] else { panic!("{findings:?}") };
    assert_eq!(finding.verdict(), Verdict::Crash);
    assert!(finding.to_string().contains("my_target()"));
    assert!(!finding.to_string().contains("spirv-assay run"));
    threads.dedup();
    assert_eq!(threads, [std::thread::current().id()]);
}

#[test]
fn a_hunt_that_cannot_be_trusted_is_an_error() {
    let mut tool = failing_at(Op::Return, || Unsupported::new("anything").to_string());
    let error = |hunt: Hunt| format!("{:#}", hunt.run().unwrap_err());
    assert!(error(Hunt::new(&mut *tool).cases(2)).contains("nothing could be checked"));
    assert!(error(Hunt::new(&mut *tool).cases(0)).contains("baseline"));
    assert!(error(Hunt::new(&mut *tool).baseline("absent.csv")).contains("absent.csv"));
    assert!(error(Hunt::new(&mut *tool).op("SDivide")).contains("SDivide"));
}

#[test]
#[should_panic(expected = "nothing could be checked on tool")]
fn a_fuzzer_that_checks_nothing_does_not_stay_green() {
    let fuzzer = Fuzzer::new(|| failing_at(Op::Return, || Unsupported::new("it").to_string()));
    (0..=u8::MAX).for_each(|byte| fuzzer.run(&[byte]));
}

#[test]
fn the_manual_shows_the_code_of_the_example() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let manual = fs::read_to_string(root.join("docs/library.md")).unwrap();
    for file in ["example/tests/hunt.rs", "example/fuzz/fuzz_targets/shifts.rs"] {
        assert!(manual.contains(&fs::read_to_string(root.join(file)).unwrap()), "{file}");
    }
}
