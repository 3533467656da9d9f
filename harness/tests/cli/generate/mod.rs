//! What generated cases promise. `SPIRV_ASSAY_TEST_CASES=N` holds them to it over N cases, not a few.

mod aim;
mod coverage;
mod draws;
mod kernels;
mod shapes;
mod swaps;

use crate::support::{assay, finish, tool};
use arbitrary::Unstructured;
use assay_ir::{Construct, Environment, Feature, Features, Op, ScalarType, Version, binary};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use rand_xoshiro::{
    Xoshiro256PlusPlus,
    rand_core::{Rng, SeedableRng},
};
use spirv_assay::{
    case::Case,
    generate::{self, Profile, Requirement},
    judge::{self, JudgeOptions},
    verdict::Verdict,
};
use std::{collections::BTreeSet, fs, path::Path, process::Command};

const ENVIRONMENTS: [Environment; 2] = [Environment::Vulkan, Environment::OpenCl];

fn asked_cases() -> Option<u64> {
    std::env::var("SPIRV_ASSAY_TEST_CASES").ok().map(|count| count.parse().unwrap())
}

/// The first cases of a campaign: `usual` of them, unless the environment asks for more. With no
/// profiles, they are all dispatches.
fn cases(usual: u64, profiles: &[Profile], features: &Features) -> impl Iterator<Item = Case> {
    let mut features = features.clone();
    features.features.retain(|&it| it != Feature::Draws || !profiles.is_empty());
    (0..asked_cases().unwrap_or(usual))
        .map(move |index| generate::nth(7, index, profiles, &features))
}

fn validator_flags(environment: Environment, version: Version) -> Vec<String> {
    let name = match (environment, version.minor) {
        // The OpenCL environments of spirv-val know no capability that an extension brings.
        (Environment::OpenCl, _) => format!("spv{version}"),
        (_, 0) => "vulkan1.0".into(),
        (_, 1..=3) => "vulkan1.1".into(),
        (_, 4) => "vulkan1.1spv1.4".into(),
        (_, 5) => "vulkan1.2".into(),
        _ => "vulkan1.3".into(),
    };
    // What maintenance4 and maintenance9 allow.
    vec![
        "--target-env".into(),
        name,
        "--allow-localsizeid".into(),
        "--allow-vulkan-32-bit-bitwise".into(),
    ]
}

fn assert_valid(validator: &Path, case: &Case) {
    for module in &case.modules {
        let (file, words) = (tempfile::NamedTempFile::new().unwrap(), &module.words);
        fs::write(&file, binary::bytes_from_words(words)).unwrap();
        let flags = validator_flags(case.environment, assay_ir::read(words).unwrap().version);
        let validated = finish(Command::new(validator).args(flags).arg(file.path()));
        assert_eq!(validated.status, Some(0), "{}: {}", case.name, validated.stderr);
    }
}

#[test]
fn modules_pass_spirv_val_and_no_two_are_the_same() {
    let Some(validator) = tool("spirv-val") else { return };
    for environment in ENVIRONMENTS {
        let mut seen = BTreeSet::new();
        for case in cases(60, &[], &Features::everything(environment)) {
            let words = &case.modules[0].words;
            assert_valid(&validator, &case);
            assert!(seen.insert(words.clone()), "{} repeats an earlier module", case.name);
        }
    }
}

#[test]
fn a_target_that_takes_no_mixed_signedness_is_given_none_and_loses_no_case() {
    let mut features = Features::everything(Environment::Vulkan);
    let is_mixed = |case: &Case| {
        assay_oracle::signs::are_mixed_in(&assay_ir::read(&case.modules[0].words).unwrap())
    };
    assert!(cases(10, &[], &features).into_iter().any(|case| is_mixed(&case)));
    features.refused.insert(Construct::MixedSignedness);
    for case in cases(150, &[], &features) {
        assert!(!is_mixed(&case), "{}", case.name);
        let judgement = judge::reference(&case, &features, &JudgeOptions::default()).unwrap();
        assert_ne!(judgement.verdict, Verdict::Undefined, "{}", case.name);
    }
}

#[test]
fn a_module_whose_typed_packing_is_spelled_out_is_valid_and_computes_the_same() {
    let all = Features::everything(Environment::Vulkan);
    let mut without = all.clone();
    without.refused.insert(Construct::TypedPacking);
    let judged = |case: &Case| judge::reference(case, &all, &JudgeOptions::default()).unwrap();
    let is_typed = |case: &Case| {
        let module = assay_ir::read(&case.modules[0].words).unwrap();
        module.values.iter().any(|(_, value)| assay_oracle::packing::is_typed(&module, value))
    };
    let profiles = [Profile::Convert];
    let pairs = cases(40, &profiles, &all).zip(cases(40, &profiles, &without));
    let changed = Vec::from_iter(pairs.filter(|(typed, _)| is_typed(typed)));
    assert!(changed.len() >= 5, "{}", changed.len());
    for (typed, plain) in changed {
        assert!(!is_typed(&plain), "{}", plain.name);
        assert_eq!(
            judged(&typed).resources.buffers,
            judged(&plain).resources.buffers,
            "{}",
            plain.name
        );
    }
}

/// A target between the least and the most that we know: each bit of `kept` decides some features.
fn some_target(environment: Environment, minor: u8, kept: u128) -> Features {
    let (least, mut features) = (Features::minimal(environment), Features::everything(environment));
    let mut bits = (0..128).cycle().map(|bit| kept >> bit & 3 != 0);
    let mut keeps = || bits.next().unwrap();
    features.version = Version::v1(minor);
    features.limits = least.limits;
    features.capabilities.retain(|capability| least.capabilities.contains(capability) || keeps());
    features.features.retain(|_| keeps());
    let optional = [Op::BitCount, Op::FConvert, Op::GlslFma, Op::AtomicIAdd, Op::CopyMemory];
    features.refused = optional.iter().filter(|_| !keeps()).map(|&op| Construct::Op(op)).collect();
    features
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(1), max_shrink_iters: 0, failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_a_target_lacks_is_never_generated(kernel: bool, minor in 0..=6u8, kept: u128, index in 0..1000u64) {
        let features = some_target(ENVIRONMENTS[usize::from(kernel)], minor, kept);
        let case = generate::nth(1, index, &[], &features);
        prop_assert!(case.requires.is_subset(&features.features));
        for source in &case.modules {
            let module = assay_ir::read(&source.words).unwrap();
            prop_assert_eq!(features.lacks(&module), None);
            let mut ops = module.values.iter().filter_map(|(_, value)| value.op());
            prop_assert_eq!(ops.find(|&op| !features.takes(Construct::Op(op))), None);
        }
    }

    #[test]
    fn any_bytes_give_a_defined_case(kernel: bool, seed: u64, length in 0..3000usize) {
        let mut bytes = vec![0; length];
        Xoshiro256PlusPlus::seed_from_u64(seed).fill_bytes(&mut bytes);
        let features = Features::everything(ENVIRONMENTS[usize::from(kernel)]);
        let case = generate::case(&mut Unstructured::new(&bytes), &[], &features);
        let judgement = judge::reference(&case, &features, &JudgeOptions::default()).unwrap();
        prop_assert!(matches!(judgement.verdict, Verdict::Pass | Verdict::Inconclusive), "{:?}", judgement.reason);
    }
}

#[test]
fn the_command_writes_the_cases_of_a_campaign() {
    let folder = tempfile::tempdir().unwrap();
    let arguments = [
        "generate",
        "--env",
        "opencl",
        "--profile",
        "convert",
        "--seed",
        "5",
        "--cases",
        "3",
        "--out",
        "cases",
    ];
    assay(folder.path(), arguments).exits(0).says("Wrote 3 cases");
    let expected =
        generate::nth(5, 2, &[Profile::Convert], &Features::everything(Environment::OpenCl));
    let path = folder.path().join("cases/opencl-5-2");
    assert_eq!(
        fs::read(path.with_extension("spv")).unwrap(),
        binary::bytes_from_words(&expected.modules[0].words)
    );
    let saved = Case::load(&path.with_extension("case")).unwrap();
    assert_eq!(
        (saved.buffers, saved.steps, saved.checks),
        (expected.buffers, expected.steps, expected.checks)
    );
    assay(folder.path(), arguments).exits(2).says("cases is not empty");
}

#[test]
fn a_profile_that_cannot_be_tested_is_refused_with_the_reason() {
    let folder = tempfile::tempdir().unwrap();
    let arguments =
        ["generate", "--env", "opencl", "--profile", "matrix", "--cases", "1", "--out", "cases"];
    assay(folder.path(), arguments)
        .exits(2)
        .says("cooperative matrices (opencl does not allow it)");
    assert!(!folder.path().join("cases").exists());
}

#[test]
fn saturation_is_checked_on_opencl_and_named_as_untestable_on_vulkan() {
    for (environment, testable) in ENVIRONMENTS.into_iter().zip([false, true]) {
        let (profiles, features) = ([Profile::Convert], Features::everything(environment));
        let checked = |requirement: Requirement| {
            cases(5, &profiles, &features).any(|case| requirement.is_checked_by(&case))
        };
        assert_eq!(checked(Requirement::Saturation), testable);
        assert!(checked(Requirement::Convert) && !checked(Requirement::Atomic));
        let gaps = generate::untestable(&profiles, &features);
        assert_eq!(gaps.iter().any(|gap| gap.what == "saturation"), !testable);
    }
}

#[test]
fn no_alignment_is_promised_for_a_boolean() {
    let mut loads = 0;
    for case in cases(200, &[], &Features::everything(Environment::OpenCl)) {
        let module = assay_ir::read(&case.modules[0].words).unwrap();
        for (_, value) in module.values.iter() {
            let is_boolean = module.types.component(value.ty) == Some(ScalarType::Bool);
            if let Some(load) = value.inst().filter(|inst| inst.op == Op::Load && is_boolean) {
                // An alignment is a literal after the mask.
                assert!(load.literals.len() <= 1, "{}", case.name);
                loads += 1;
            }
        }
    }
    assert!(loads >= 10, "{loads}");
}
