use super::*;
use crate::{
    case::tests::example,
    target::{Interpreted, Reply, TargetInfo},
    verdict::Outputs,
};
use assay_ir::{Environment, Op, Region, Resources, ScalarType, binary};

/// A compiler that gives one answer to everything.
struct Fixed {
    info: TargetInfo,
    response: Response,
    jobs: usize,
}

impl Target for Fixed {
    fn info(&self) -> &TargetInfo {
        &self.info
    }

    fn submit(&mut self, _: &Job) -> anyhow::Result<Reply> {
        self.jobs += 1;
        Ok(Reply {
            response: self.response.clone(),
            stderr: format!("job {}\n", self.jobs),
            cpu: Default::default(),
        })
    }
}

fn fixed(role: Role, response: Response) -> Fixed {
    let info = TargetInfo::new("fixed", role, vec![Features::everything(Environment::Vulkan)]);
    Fixed { info, response, jobs: 0 }
}

fn driver(words: &[u32]) -> Fixed {
    fixed(Role::Driver, Response::Ran(Resources::new(vec![binary::bytes_from_words(words)])))
}

fn tool(output: &Case) -> Fixed {
    fixed(Role::Tool, Response::Translated(binary::bytes_from_words(&output.modules[0].words)))
}

fn edited(edits: &[(&str, &str)]) -> Case {
    let edit = |text: String, (from, to): &(&str, &str)| {
        assert!(text.contains(from), "{from}");
        text.replace(from, to)
    };
    Case::parse(&edits.iter().fold(example().to_owned(), edit)).unwrap()
}

fn on(target: &mut Fixed, case: &Case) -> Judgement {
    judge(case, target, &JudgeOptions::default()).unwrap()
}

fn on_reference(case: &Case) -> Judgement {
    reference(case, &Features::everything(case.environment), &JudgeOptions::default()).unwrap()
}

#[test]
fn right_results_pass_and_are_counted() {
    let judgement = on(&mut driver(&[6, 2, 14, 14]), &edited(&[]));
    assert_eq!(judgement.verdict, Verdict::Pass);
    assert_eq!(judgement.outputs, Outputs { exact: 4, bounded: 0, unchecked: 0 });
    assert_eq!(judgement.coverage[&(Op::IAdd, ScalarType::U32)].exact, 4);
}

#[test]
fn a_wrong_value_is_traced_to_its_instruction_and_operands() {
    let case = edited(&[]);
    let judgement = on(&mut driver(&[6, 3, 14, 14]), &case);
    assert_eq!(judgement.verdict, Verdict::Mismatch);
    let Symptom::WrongValues(values) = &judgement.failures[0].symptom else {
        panic!("{judgement:?}")
    };
    assert_eq!((values.wrong, values.compared), (1, 4));
    let explanation =
        explain(&case, &judgement, &values.examples[0], &JudgeOptions::default()).unwrap();
    assert!(explanation.instruction.contains("OpIAdd"), "{explanation}");
    assert_eq!(explanation.invocation, Some([1, 0, 0]));
    assert_eq!(explanation.operands, ["0x80000001 (2147483649)"; 2]);
    assert_eq!(explanation.actual, "0x00000003 (3)");
}

#[test]
fn a_wrong_specialization_is_traced_to_its_operation() {
    let constants = "%s = OpSpecConstant %u32 5\n%t = OpSpecConstantOp %u32 IMul %s %s\n%words =";
    let case = edited(&[("%words =", constants), ("OpStore %p %y", "OpStore %p %t")]);
    let judgement = on(&mut driver(&[25, 25, 24, 25]), &case);
    let Symptom::WrongValues(values) = &judgement.failures[0].symptom else {
        panic!("{judgement:?}")
    };
    let explanation =
        explain(&case, &judgement, &values.examples[0], &JudgeOptions::default()).unwrap();
    assert!(explanation.instruction.contains("OpSpecConstantOp IMul"), "{explanation}");
    assert_eq!(explanation.operands, ["0x00000005 (5)"; 2]);
}

#[test]
fn a_store_to_bytes_that_nothing_writes_is_a_mismatch() {
    let case = edited(&[("7*2", "7*3")]);
    assert_eq!(on(&mut driver(&[6, 2, 14, 14, 7]), &case).verdict, Verdict::Pass);
    assert_eq!(on(&mut driver(&[6, 2, 14, 14, 14]), &case).verdict, Verdict::Mismatch);
}

#[test]
fn an_undefined_case_never_reaches_the_target() {
    let mut target = driver(&[0; 4]);
    let judgement = on(&mut target, &edited(&[("OpIAdd %u32 %x %x", "OpUDiv %u32 %x %zero")]));
    assert_eq!((judgement.verdict, target.jobs), (Verdict::Undefined, 0));
}

#[track_caller]
fn assert_unmet(judgement: Judgement, words: &[&str]) {
    assert_eq!((judgement.verdict, judgement.failures.len()), (Verdict::Unmet, 0), "{judgement:?}");
    let reason = judgement.reason.unwrap();
    words.iter().for_each(|words| assert!(reason.contains(words), "{reason}"));
}

#[test]
fn a_wrong_expectation_fails_the_reference_and_is_unmet_on_a_right_compiler() {
    let case = edited(&[("6 2 14 14", "6 2 14 15")]);
    assert_eq!(on_reference(&case).verdict, Verdict::Mismatch);
    for mut right in [driver(&[6, 2, 14, 14]), tool(&case)] {
        let words =
            ["holds 14 at byte 12, which is not 15", "the source or its front end is wrong"];
        assert_unmet(on(&mut right, &case), &words);
    }
    assert_eq!(on(&mut driver(&[6, 2, 14, 15]), &case).verdict, Verdict::Mismatch);
}

const REMAINDER: [(&str, &str); 2] =
    [("OpIAdd %u32 %x %x", "OpSRem %u32 %x %x"), ("6 2 14 14", "0 0 0 0")];

#[test]
fn of_an_unmet_expectation_on_an_unchecked_value_we_cannot_tell() {
    let mut target = driver(&[0, 9, 0, 0]);
    assert_unmet(on(&mut target, &edited(&REMAINDER)), &["holds 9", "cannot tell", "OpSRem"]);
    let beside_it = edited(&[REMAINDER[0], ("6 2 14 14", "1 9 0 0")]);
    assert_unmet(on(&mut target, &beside_it), &["at byte 0", "its front end is wrong"]);
}

#[test]
fn a_later_dispatch_neither_hides_an_unmet_expectation_nor_vouches_for_its_value() {
    // The second dispatch divides by the zeros of the first.
    let mut case = edited(&REMAINDER);
    case.steps.push(case.steps[0].clone());
    assert_unmet(on(&mut driver(&[0, 9, 0, 0]), &case), &["holds 9"]);
    let idle = edited(&[("OpStore %p %y", "")]);
    case.modules.push(idle.modules[0].clone());
    case.steps.swap(1, 2);
    let Step::Run(second) = &mut case.steps[1] else { panic!() };
    second.stage_mut().module = 1;
    assert_unmet(on(&mut driver(&[0, 9, 0, 0]), &case), &["holds 9", "cannot tell"]);
}

#[test]
fn an_expectation_that_holds_before_anything_ran_checks_no_compiler() {
    let mut case = edited(&[("6 2 14 14", "3 0x80000001 7 7")]);
    case.steps.remove(0);
    assert_eq!(on(&mut driver(&[]), &case).verdict, Verdict::Inconclusive);
}

#[test]
fn a_negative_remainder_is_checked_only_with_maintenance8() {
    let mut case = edited(&REMAINDER);
    case.steps.truncate(1);
    let judgement = on(&mut driver(&[0, 9, 0, 0]), &case);
    assert_eq!((judgement.verdict, judgement.outputs.unchecked), (Verdict::Pass, 1));
    assert!(judgement.notes.iter().any(|note| note.contains("OpSRem")), "{:?}", judgement.notes);
    case.requires.insert(Feature::Maintenance8);
    assert_eq!(on(&mut driver(&[0, 9, 0, 0]), &case).verdict, Verdict::Mismatch);
}

#[test]
fn copies_are_the_outputs_of_a_program_that_only_copies() {
    let mut case = edited(&[
        (
            "OpDecorate %data Binding 0",
            "OpDecorate %data Binding 0\nOpDecorate %copy DescriptorSet 0\nOpDecorate %copy Binding 1",
        ),
        ("%index = OpVariable", "%copy = OpVariable %ptr_block StorageBuffer\n%index = OpVariable"),
        ("OpStore %p %y", "%q = OpAccessChain %ptr_word %copy %zero %i\nOpStore %q %x"),
        ("[[buffer]]", "[[buffer]]\nname = 'copy'\ntype = 'u32'\nvalues = '0*4'\n[[buffer]]"),
        ("[\"data\"]", "['data', 'copy']"),
    ]);
    case.steps.truncate(1);
    let judgement = on_reference(&case);
    assert_eq!((judgement.verdict, judgement.outputs.exact), (Verdict::Pass, 4));
    let dropped = Response::Ran(case.resources());
    assert_eq!(on(&mut fixed(Role::Driver, dropped), &case).verdict, Verdict::Mismatch);
}

#[test]
fn a_case_that_checks_nothing_is_inconclusive() {
    let mut case = edited(&[("OpIAdd %u32 %x %x", "OpUndef %u32")]);
    case.steps.truncate(1);
    assert_eq!(on_reference(&case).verdict, Verdict::Inconclusive);
}

#[test]
fn a_target_that_only_compiles_gets_every_dispatch_and_meets_no_expectation() {
    let mut case = edited(&[("6 2 14 14", "1 2 3 4")]);
    case.steps.push(case.steps[0].clone());
    let mut target = fixed(Role::Driver, Response::Compiled);
    let judgement = on(&mut target, &case);
    assert_eq!((judgement.verdict, judgement.outputs.total(), target.jobs), (Verdict::Pass, 0, 2));
}

/// The example's results are 6, 2, 14 and 14.
fn stand_in(words: &[u32], unknown_bytes: &[usize], doubt: Option<&str>) -> Judgement {
    let resources = Resources::new(vec![binary::bytes_from_words(words)]);
    let unknown = unknown_bytes.iter().map(|&offset| Region { buffer: 0, offset, length: 1 });
    let run = Interpreted::new(resources, unknown.collect(), doubt.map(String::from));
    on(&mut fixed(Role::Driver, Response::Interpreted(run)), &edited(&[]))
}

#[test]
fn what_a_stand_in_does_not_know_is_unchecked_and_hides_no_neighbour() {
    let judgement = stand_in(&[6, 99, 14, 14], &[7], None);
    assert_eq!(judgement.verdict, Verdict::Pass);
    assert_eq!(judgement.outputs, Outputs { exact: 3, bounded: 0, unchecked: 1 });
    assert_eq!(stand_in(&[6, 99, 14, 14], &[8, 3], None).verdict, Verdict::Mismatch);
    assert_eq!(stand_in(&[6, 2, 14, 14], &[0, 4, 8, 12], None).outputs.checked(), 0);
}

#[test]
fn a_stand_in_that_is_in_doubt_gives_no_finding() {
    let judgement = stand_in(&[6, 99, 14, 14], &[], Some("a branch"));
    assert_eq!(
        (judgement.verdict, judgement.reason.unwrap()),
        (Verdict::Inconclusive, "a branch".into())
    );
}

#[test]
fn a_tool_may_rewrite_but_not_change_the_meaning() {
    let case = edited(&[]);
    let with = |instructions: &str| {
        on(&mut tool(&edited(&[("%y = OpIAdd %u32 %x %x", instructions)])), &case)
    };
    assert_eq!(with("%n = OpSNegate %u32 %x\n%y = OpISub %u32 %x %n").verdict, Verdict::Pass);
    assert_eq!(with("%y = OpIMul %u32 %x %x").verdict, Verdict::Mismatch);
    let undefined = with("%y = OpUDiv %u32 %x %zero");
    assert!(matches!(undefined.failures[0].symptom, Symptom::NewUndefinedBehaviour(_)));
    let invalid = with("%y = OpFAdd %u32 %x %x");
    assert!(matches!(invalid.failures[0].symptom, Symptom::InvalidOutput(_)));
}

#[test]
fn new_poison_in_a_tools_output_is_a_mismatch_even_with_the_right_bits() {
    let poisoned = "%u = OpUndef %u32\n%z = OpBitwiseAnd %u32 %u %zero\n%s = OpIAdd %u32 %x %x\n%y = OpIAdd %u32 %s %z";
    let judgement = on(&mut tool(&edited(&[("%y = OpIAdd %u32 %x %x", poisoned)])), &edited(&[]));
    let Symptom::WrongValues(values) = &judgement.failures[0].symptom else {
        panic!("{judgement:?}")
    };
    assert_eq!(values.examples[0].actual, None);
}

#[test]
fn each_way_of_not_finishing_has_its_verdict() {
    for (response, verdict) in [
        (Response::Crashed("SIGSEGV".into()), Verdict::Crash),
        (Response::TimedOut, Verdict::Timeout),
        (Response::Refused("no".into()), Verdict::Rejected),
        (Response::Unsupported("Int8".into()), Verdict::Unsupported),
        (Response::Translated(Vec::new()), Verdict::Mismatch),
        (Response::Translated(b"garbage!".to_vec()), Verdict::Mismatch),
    ] {
        assert_eq!(on(&mut fixed(Role::Tool, response), &edited(&[])).verdict, verdict);
    }
}

#[test]
fn opencl_may_refuse_an_extension_that_it_does_not_list_though_its_spirv_has_taken_it_in() {
    const EXTENSION: &str = "SPV_KHR_no_integer_wrap_decoration";
    let case = Case::parse(&format!(
        r#"format = 1
        environment = "opencl"
        step = [{{ dispatch = {{ module = "m", entry = "k", groups = [1, 1, 1], local = [1, 1, 1] }} }}]
        [[module]]
        name = "m"
        assembly = """
        OpCapability Addresses OpCapability Kernel OpExtension "{EXTENSION}"
        OpMemoryModel Physical64 OpenCL OpEntryPoint Kernel %k "k"
        %void = OpTypeVoid %fn = OpTypeFunction %void
        %k = OpFunction %void None %fn %entry = OpLabel OpReturn OpFunctionEnd
        """"#
    ))
    .unwrap();
    let mut runtime = fixed(Role::Driver, Response::Refused("no".into()));
    runtime.info.features = vec![Features::everything(Environment::OpenCl)];
    assert_eq!(on(&mut runtime, &case).verdict, Verdict::Rejected);
    runtime.info.features[0].extensions.remove(EXTENSION);
    assert_eq!((on(&mut runtime, &case).verdict, runtime.jobs), (Verdict::Unsupported, 2));
}

#[test]
fn illegal_lanes_from_the_probe_are_not_blamed_on_the_module() {
    let mut case = edited(&[
        ("OpCapability Shader", "OpCapability Shader\nOpCapability GroupNonUniformArithmetic"),
        ("%words =", "%subgroup = OpConstant %u32 3\n%words ="),
        ("OpIAdd %u32 %x %x", "OpGroupNonUniformUMin %u32 %subgroup Reduce %x"),
        ("7*2", "7*10"),
    ]);
    case.steps.truncate(1);
    // The probe gets the same answer: four invocations that all call themselves lane 0.
    let judgement = on(&mut driver(&[[0, 0, 4]; 4].concat()), &case);
    assert_eq!(judgement.verdict, Verdict::Inconclusive);
    assert!(judgement.reason.unwrap().contains("the lanes are unknown"));
    assert_eq!(judgement.stderr, "job 1\n");
}
