//! Each way of testing finds the bug of the hasty pass.

use proptest::{
    prop_assert,
    test_runner::{Config, RngSeed, TestError, TestRunner},
};
use spirv_assay::{
    Fuzzer, Hunt,
    case::Case,
    export::{self, Format},
    features::Features,
    judge, strategy,
    target::{self, Target},
    verdict::Verdict,
};
use std::{fs, panic};

fn hasty() -> Box<dyn Target> {
    target::function("shifts", example_pass::optimise_hastily)
}

fn assert_is_one_division(case: &Case) {
    let features = Features::everything(case.environment);
    let assembly = export::export(case, Format::Spvasm, &features).unwrap();
    let code = assembly.lines().skip_while(|line| !line.contains("OpLabel"));
    let code: Vec<_> = code.take_while(|line| !line.contains("OpFunctionEnd")).collect();
    assert!(code.len() <= 12 && code.iter().any(|line| line.contains("OpSDiv")), "{assembly}");
}

#[test]
fn a_hunt_reports_the_division_until_a_baseline_has_it_and_then_guards_the_fix() {
    let folder = tempfile::tempdir().unwrap();
    let known = folder.path().join("known.csv");
    let hunt = |pass: &mut dyn Target, cases, updates| {
        let hunt = Hunt::new(pass).op("SDiv").cases(cases).keep_in(folder.path());
        hunt.baseline(&known).update_baseline(updates).run().unwrap()
    };
    let findings = hunt(&mut *hasty(), 12, true);
    let [finding] = &findings[..] else { panic!("{findings:?}") };
    assert_is_one_division(finding.case());
    let (report, test) = (finding.to_string(), finding.test().unwrap());
    assert!(report.contains("= OpSDiv") && report.contains(&test), "{report}");
    assert!(test.contains("function(\"shifts\", example_pass::optimise_hastily)"), "{test}");
    assert_eq!(fs::read_to_string(&known).unwrap(), format!("shifts/{},Fail\n", finding.id()));
    assert!(hunt(&mut *hasty(), 12, false).is_empty());

    let mut mended = target::function("shifts", example_pass::optimise);
    let judgement = judge::judge(finding.case(), &mut *mended, &Default::default()).unwrap();
    assert_eq!(judgement.verdict, Verdict::Pass);
    assert!(hunt(&mut *mended, 12, true).is_empty());
    assert_eq!(fs::read_to_string(&known).unwrap(), "");
    assert_eq!(hunt(&mut *hasty(), 0, false).len(), 1);
}

#[test]
fn a_hunt_with_no_settings_finds_the_division() {
    let folder = tempfile::tempdir().unwrap();
    let findings = Hunt::new(&mut *hasty()).keep_in(folder.path()).run().unwrap();
    let [finding] = &findings[..] else { panic!("{findings:?}") };
    assert_is_one_division(finding.case());
}

#[test]
fn proptest_shrinks_to_the_division() {
    let config = Config { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Config::default() };
    let mut runner = TestRunner::new(Config { failure_persistence: None, ..config });
    let outcome = runner.run(&strategy::cases(hasty()), |case| {
        prop_assert!(!case.judge().unwrap().verdict.is_finding());
        Ok(())
    });
    let Err(TestError::Fail(_, case)) = outcome else { panic!("{outcome:?}") };
    assert_is_one_division(&case);
    assert!(format!("{case:?}").contains("#[test]"));
}

#[test]
fn a_fuzzer_stops_at_the_division_unless_its_baseline_has_it() {
    let fuzzer = Fuzzer::new(hasty);
    let fail =
        |input: u32| Some((input, panic::catch_unwind(|| fuzzer.run(&input.to_le_bytes())).err()?));
    let (input, report) = (0..2000).find_map(fail).expect("some input shows the bug");
    let report = report.downcast::<String>().unwrap();
    assert!(report.contains("= OpSDiv") && report.contains("#[test]"), "{report}");

    let folder = tempfile::tempdir().unwrap();
    let known = folder.path().join("known.csv").display().to_string();
    fs::write(&known, report.rsplit('`').nth(1).unwrap()).unwrap();
    Fuzzer::new(hasty).baseline(known.leak()).run(&input.to_le_bytes());
}
