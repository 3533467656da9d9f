//! The library as a user has it: every path here starts with `spirv_assay`.

use spirv_assay::{
    case::{
        Buffer, Case, CaseModule, Check, Claim, Comparison, Expectation, Expected, Region, Step,
    },
    features::{Environment, Features},
    generate::{self, Profile, Unstructured},
    ir::{Op, ScalarType},
    judge::{self, JudgeOptions},
    run::{Argument, Descriptor, Dispatch, Pipeline, Run, Stage, Work},
    target::{self, Job, Reply, Response, Role, Target, TargetInfo},
    verdict::{Judgement, Symptom, Verdict},
};

const FACTOR_ID: u32 = 7;

/// Each workgroup multiplies its own word by a specialization constant.
const SCALE: &str = "; Version: 1.3
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main \"scale\" %id
OpExecutionMode %main LocalSize 1 1 1
OpDecorate %id BuiltIn GlobalInvocationId
OpDecorate %factor SpecId 7
OpDecorate %words ArrayStride 4
OpDecorate %block Block
OpMemberDecorate %block 0 Offset 0
OpDecorate %data DescriptorSet 0
OpDecorate %data Binding 0
%void = OpTypeVoid
%signature = OpTypeFunction %void
%u32 = OpTypeInt 32 0
%v3 = OpTypeVector %u32 3
%words = OpTypeRuntimeArray %u32
%block = OpTypeStruct %words
%to_v3 = OpTypePointer Input %v3
%to_block = OpTypePointer StorageBuffer %block
%to_word = OpTypePointer StorageBuffer %u32
%zero = OpConstant %u32 0
%factor = OpSpecConstant %u32 1
%id = OpVariable %to_v3 Input
%data = OpVariable %to_block StorageBuffer
%main = OpFunction %void None %signature
%entry = OpLabel
%ids = OpLoad %v3 %id
%x = OpCompositeExtract %u32 %ids 0
%place = OpAccessChain %to_word %data %zero %x
%old = OpLoad %u32 %place
%new = OpIMul %u32 %old %factor
OpStore %place %new
OpReturn
OpFunctionEnd";

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Scales the first words of buffer 1.
fn scale(count: u32, factor: u64) -> Run {
    let mut stage = Stage::new(0, "scale");
    stage.specializations.insert(FACTOR_ID, factor);
    let mut run = Run::new(Pipeline::new(stage), Work::Dispatch(Dispatch::new([count, 1, 1])));
    run.bindings.descriptors.push(Descriptor::storage(0, 1));
    run
}

fn two_runs() -> Case {
    let mut case = Case::new("two runs", Environment::Vulkan);
    case.modules.push(CaseModule::assemble("scale", SCALE).unwrap());
    case.buffers.push(Buffer::new("source", ScalarType::U32, bytes(&[1, 2, 0x8000_0001, 4])));
    case.buffers.push(Buffer::new("data", ScalarType::U32, vec![0; 16]));
    let values = vec![(4, Expected::Bits(30))];
    let claim = Claim::Values { element: ScalarType::U32, comparison: Comparison::Equal, values };
    case.steps = vec![
        Step::Copy { from: 0, to: 1 },
        Step::Run(scale(3, 3)),
        Step::Run(scale(2, 5)),
        Step::Expect(Expectation::new(1, claim)),
    ];
    case.checks.push(Check::new("third", vec![Region { buffer: 1, offset: 8, length: 4 }]));
    case
}

/// A back end that knows one shader, and takes all else from the job.
struct Scaler {
    info: TargetInfo,
    multiply: fn(u32, u32) -> u32,
    jobs: usize,
}

impl Scaler {
    fn new(multiply: fn(u32, u32) -> u32) -> Self {
        let features = vec![Features::everything(Environment::Vulkan)];
        Self { info: TargetInfo::new("scaler", Role::Driver, features), multiply, jobs: 0 }
    }
}

impl Target for Scaler {
    fn info(&self) -> &TargetInfo {
        &self.info
    }

    fn submit(&mut self, job: &Job) -> spirv_assay::Result<Reply> {
        self.jobs += 1;
        let (Work::Dispatch(dispatch), Some(stage)) =
            (&job.run.work, job.run.pipeline.stages().next())
        else {
            return Ok(Response::Unsupported("work that is no dispatch".into()).into());
        };
        if job.modules[stage.module].words != CaseModule::assemble("known", SCALE)?.words {
            return Ok(Response::Unsupported("another shader".into()).into());
        }
        let factor = stage.specializations.get(&FACTOR_ID).map_or(1, |&bits| bits as u32);
        let mut resources = job.resources.clone();
        let data = &mut resources.buffers[job.run.bindings.descriptors[0].buffer];
        for word in data.as_chunks_mut().0.iter_mut().take(dispatch.groups[0] as usize) {
            *word = (self.multiply)(u32::from_le_bytes(*word), factor).to_le_bytes();
        }
        Ok(Response::Ran(resources).into())
    }
}

fn on(target: &mut dyn Target, case: &Case) -> spirv_assay::Result<Judgement> {
    judge::judge(case, target, &JudgeOptions::default())
}

fn on_reference(case: &Case) -> spirv_assay::Result<Judgement> {
    judge::reference(case, &Features::everything(case.environment), &JudgeOptions::default())
}

#[test]
fn a_case_built_in_code_passes_on_a_back_end_of_the_users_own() {
    let (case, mut scaler) = (two_runs(), Scaler::new(u32::wrapping_mul));
    for judgement in [on(&mut scaler, &case).unwrap(), on_reference(&case).unwrap()] {
        assert_eq!(judgement.verdict, Verdict::Pass, "{:?}", judgement.reason);
        assert_eq!(judgement.resources.buffers[1], bytes(&[15, 30, 0x8000_0003, 4]));
        assert!(judgement.coverage[&(Op::IMul, ScalarType::U32)].exact > 0);
    }
    assert_eq!(scaler.jobs, 2);
}

#[test]
fn a_back_end_that_saturates_is_caught_and_explained() {
    let case = two_runs();
    let judgement = on(&mut Scaler::new(u32::saturating_mul), &case).unwrap();
    assert_eq!(judgement.verdict, Verdict::Mismatch);
    let [failure] = &judgement.failures[..] else { panic!("{:?}", judgement.failures) };
    assert_eq!((failure.step, failure.check), (1, Some(0)));
    let Symptom::WrongValues(values) = &failure.symptom else { panic!("{failure:?}") };
    let wrong = &values.examples[0];
    assert_eq!((wrong.offset, wrong.nearest, wrong.actual), (8, 0x8000_0003, Some(0xffff_ffff)));
    let explanation = judge::explain(&case, &judgement, wrong, &JudgeOptions::default()).unwrap();
    assert!(explanation.instruction.contains("IMul"), "{explanation}");
    let other = Case::new("another", Environment::Vulkan);
    assert!(judge::explain(&other, &judgement, wrong, &JudgeOptions::default()).is_err());
}

#[test]
fn a_case_built_in_code_survives_its_file() {
    let case = two_runs();
    let read = Case::parse(&case.to_toml().unwrap()).unwrap();
    assert_eq!((read.steps, read.buffers, read.checks), (case.steps, case.buffers, case.checks));
}

#[test]
fn drawn_cases_pass_on_a_translator_that_changes_nothing() {
    let features = Features::minimal(Environment::Vulkan);
    assert!(generate::offers(&features, Op::IAdd, ScalarType::U32));
    let entropy: Vec<u8> = (0..4096_u32).map(|index| (index * index / 7) as u8).collect();
    let mut copy = target::function("copy", |words| Ok::<_, String>(words.to_vec()));
    for case in [
        generate::case(&mut Unstructured::new(&entropy), &[Profile::Integer], &features),
        generate::nth(1, 0, Profile::ALL, &features),
    ] {
        let judgement = on(&mut *copy, &case).unwrap();
        assert_eq!(judgement.verdict, Verdict::Pass, "{:?}", judgement.reason);
    }
}

fn with_run(edit: impl FnOnce(&mut Run)) -> Case {
    let mut case = two_runs();
    edit(case.runs_mut().last().unwrap());
    case
}

fn with_step(step: Step) -> Case {
    let mut case = two_runs();
    case.steps.push(step);
    case
}

fn with_libraries(libraries: &[usize]) -> Case {
    with_run(|run| run.pipeline.stages_mut().for_each(|stage| stage.libraries = libraries.into()))
}

#[test]
fn what_cannot_be_run_is_unsupported_and_reaches_no_target() {
    for (case, what) in [
        (with_run(|run| run.pipeline.push(Stage::new(0, "scale"))), "several stages"),
        (with_libraries(&[0]), "several modules"),
    ] {
        let mut scaler = Scaler::new(u32::wrapping_mul);
        for judgement in [on(&mut scaler, &case).unwrap(), on_reference(&case).unwrap()] {
            assert_eq!(judgement.verdict, Verdict::Unsupported);
            assert!(judgement.reason.unwrap().contains(what));
        }
        assert_eq!(scaler.jobs, 0);
        assert!(case.to_toml().unwrap_err().to_string().contains(what));
    }
}

#[test]
fn an_index_out_of_range_is_an_error_that_names_its_place() {
    let beyond = Region { buffer: 2, offset: 0, length: 4 };
    let endless = Region { buffer: 1, offset: 4, length: usize::MAX };
    let mut stray_check = two_runs();
    stray_check.checks[0].outputs.push(beyond);
    let (no_buffer, in_last) =
        ("step 3 of two runs: there is no buffer 2", "step 5 of two runs: there is no buffer 2");
    for (case, message) in [
        (with_step(Step::Run(Run::compute(1, "scale", [1; 3]))), "there is no module 1"),
        (with_libraries(&[3]), "there is no module 3"),
        (with_run(|run| run.bindings.descriptors[0].buffer = 2), no_buffer),
        (with_run(|run| run.bindings.push_constants = Some(2)), no_buffer),
        (with_run(|run| run.bindings.arguments.push(Argument::Value(2))), no_buffer),
        (with_run(|run| run.lane_record = Some(beyond)), no_buffer),
        (with_run(|run| run.atomic_records.push(endless)), "no buffer has"),
        (with_step(Step::Copy { from: 0, to: 2 }), in_last),
        (with_step(Step::Expect(Expectation::new(0, Claim::SameBytes { other: 2 }))), in_last),
        (stray_check, "the check `third` of two runs: there is no buffer 2"),
    ] {
        let mut scaler = Scaler::new(u32::wrapping_mul);
        for error in [on(&mut scaler, &case).err(), on_reference(&case).err(), case.to_toml().err()]
        {
            let error = format!("{:#}", error.expect(message));
            assert!(error.contains(message), "{error}");
        }
        assert_eq!(scaler.jobs, 0);
    }
}

/// The indices are good here, so these reach the interpreter and the printer.
#[test]
fn a_run_that_does_not_fit_its_module_or_its_buffers_never_passes() {
    for case in [
        with_run(|run| run.pipeline = Pipeline::new(Stage::new(0, "absent"))),
        with_run(|run| run.bindings.descriptors.clear()),
        with_run(|run| run.bindings.descriptors[0].offset = u64::MAX),
        with_run(|run| run.bindings.descriptors[0].range = Some(u64::MAX)),
        with_run(|run| run.work = Work::Dispatch(Dispatch::new([u32::MAX; 3]))),
    ] {
        let verdict = on(&mut Scaler::new(u32::wrapping_mul), &case).map(|it| it.verdict);
        assert!(
            matches!(verdict, Err(_) | Ok(Verdict::Unsupported | Verdict::Undefined)),
            "{verdict:?}"
        );
        assert!(case.to_toml().is_ok());
    }
}
