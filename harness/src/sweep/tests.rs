use super::{Sweep, checker::Checker, inputs, program, variant::Variant, wrong::InputClass};
use crate::campaign::CaseSource;
use assay_ir::{Environment, Feature, Features, Op, ScalarType, spirv::Capability};
use assay_oracle::{
    target::{Job, Reply, Response, Target, TargetInfo},
    verdict::{Outputs, Verdict},
};
use assay_targets::builtin;
use std::collections::BTreeSet;

/// A device with everything, and one with no float controls and no subnormals.
fn devices(environment: Environment) -> [Features; 2] {
    let mut loose = Features::everything(environment);
    loose.capabilities.remove(&Capability::FloatControls2);
    loose.features.retain(|feature| {
        !matches!(
            feature,
            Feature::SignedZeroInfNanPreserve(_)
                | Feature::DenormPreserve(_)
                | Feature::KeepsSubnormals(_)
        )
    });
    [Features::everything(environment), loose]
}

fn checker(variant: &Variant, features: &Features) -> Checker {
    let module = assay_ir::read(&program::build(variant, features))
        .unwrap_or_else(|error| panic!("{variant}: {error}"));
    Checker::new(variant, &module, features).unwrap()
}

fn variant(name: &str) -> Variant {
    Variant::everywhere().into_iter().find(|variant| variant.to_string() == name).unwrap()
}

/// Feeds both paths the nearest results, with some of them moved by one.
fn assert_paths_agree(variant: &Variant, checker: &Checker, inputs: &[u64]) {
    let ty = variant.stored()[1];
    let (mut results, mut counts, mut expected) = (Vec::new(), Outputs::default(), Vec::new());
    for (index, &input) in inputs.iter().enumerate() {
        let allowed = checker.allowed(input).unwrap();
        let nudge = [0, 1, 0, 0, u64::MAX, 0, 0][index / 3 % 7] * u64::from(index / 500 % 2 == 0);
        let result = allowed.bits().wrapping_add(nudge) & ty.mask();
        results.extend(&result.to_le_bytes()[..ty.bytes()]);
        counts += Outputs::one(allowed.tightness(ty));
        expected.extend((!allowed.admits(ty, result)).then_some((index, result)));
    }
    let mut found = Vec::new();
    assert_eq!(
        checker.check(inputs, &results, |index, actual| found.push((index, actual))),
        counts,
        "{variant}"
    );
    assert!(found == expected, "{variant}");
}

#[test]
fn the_fast_path_equals_the_scalar_one_on_a_sample_of_every_conversion() {
    for features in [Environment::Vulkan, Environment::OpenCl].into_iter().flat_map(devices) {
        for variant in Variant::all(features.environment) {
            let checker = checker(&variant, &features);
            assert_paths_agree(&variant, &checker, &inputs::sample(&variant, &checker, 256));
        }
    }
}

#[test]
fn the_fast_path_equals_the_scalar_one_on_runs_of_consecutive_inputs() {
    let edges = [
        0,
        0x0080_0000,
        0x3300_0000,
        0x3880_0000,
        0x3f80_0000,
        0x477f_f000,
        0x7f80_0000,
        0x8000_0000u64,
    ];
    let inputs: Vec<_> =
        edges.into_iter().flat_map(|edge| edge.saturating_sub(9000)..edge + 9000).collect();
    for name in [
        "vulkan-f32-f16-default",
        "vulkan-f32-f16-rtz",
        "opencl-f32-f16-rtp",
        "opencl-f32-i16-sat-rte",
        "opencl-i32-f32-rtn",
    ] {
        let variant = variant(name);
        for features in devices(variant.environment) {
            assert_paths_agree(&variant, &checker(&variant, &features), &inputs);
        }
    }
}

#[test]
fn names_are_unique() {
    let all = Variant::everywhere();
    assert_eq!(all.iter().map(Variant::to_string).collect::<BTreeSet<_>>().len(), all.len());
    assert_eq!(variant("opencl-i32-u32-sat").op, Op::SatConvertSToU);
    assert_eq!(variant("vulkan-f32-f16-pack").stored(), [ScalarType::F32, ScalarType::U32]);
}

#[test]
fn a_shader_converts_into_a_signed_type_and_into_an_unsigned_one() {
    let [int, uint] = [ScalarType::signed(32), ScalarType::U32];
    assert_eq!(variant("vulkan-f32-i32-default").stored(), [ScalarType::F32, int]);
    assert_eq!(variant("vulkan-f32-i32-signless").stored(), [ScalarType::F32, uint]);
    assert_eq!(variant("vulkan-i32-f32-default").stored(), [int, ScalarType::F32]);
    assert_eq!(variant("opencl-f32-i32-default").stored(), [ScalarType::F32, uint]);
}

#[test]
fn inputs_that_are_undefined_behaviour_are_never_sent() {
    let features = Features::everything(Environment::OpenCl);
    let defined = |name| inputs::defined(&variant(name), &checker(&variant(name), &features));
    // 2^31 is out of range and -2^31 is not; to unsigned, everything above -1 truncates to 0.
    assert_eq!(defined("opencl-f32-i32-default"), [0..0x4f00_0000, 0x8000_0000..0xcf00_0001]);
    assert_eq!(defined("opencl-f32-u8-default"), [0..0x4380_0000, 0x8000_0000..0xbf80_0000]);
    assert_eq!(defined("opencl-f32-u8-sat"), [0..0x8000_0000, 0x8000_0000..1 << 32]);
}

#[test]
fn wrong_inputs_are_sorted_into_kinds() {
    let kinds = [f32::NAN, f32::INFINITY, -0.0, 1e-40, 65505.0, 1e-6, 0.1, 0.5].map(|input| {
        InputClass::of(&variant("vulkan-f32-f16-default"), input.to_bits().into()).name()
    });
    assert_eq!(
        kinds,
        ["nan", "infinity", "zero", "subnormal", "out-of-range", "underflow", "inexact", "exact"]
    );
}

/// The built-in compiler, but for its first answer.
struct Once(Box<dyn Target>, Option<fn(&mut Response)>);

impl Target for Once {
    fn info(&self) -> &TargetInfo {
        self.0.info()
    }

    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply> {
        let mut reply = self.0.submit(job)?;
        self.1.take().inspect(|spoil| spoil(&mut reply.response));
        Ok(reply)
    }
}

#[test]
fn a_failure_that_does_not_come_back_is_still_a_failure() {
    let flip: fn(&mut Response) = |response| match response {
        Response::Ran(after) => after.buffers[1][3] ^= 0x40,
        other => panic!("{other:?}"),
    };
    let crash: fn(&mut Response) = |response| *response = Response::Crashed("SIGSEGV".into());
    let factory = builtin::factory("builtin", "").unwrap();
    let sweep = Sweep::new([factory.info()], ["u8:f32".parse().unwrap()].into(), true).unwrap();
    for (spoil, verdict) in
        [(None, Verdict::Pass), (Some(flip), Verdict::Mismatch), (Some(crash), Verdict::Crash)]
    {
        let mut target = Once(factory.connect().unwrap(), spoil);
        let attempt = sweep.attempt(0, &mut target, &Default::default()).unwrap();
        assert_eq!(attempt.judgement.verdict, verdict);
    }
}
