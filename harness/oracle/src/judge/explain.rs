//! Runs the oracle again with a trace, to say which instruction a wrong value came from.

use super::{
    JudgeOptions, Oracle,
    oracle::{Allowed, read_stages},
    reference, rules_of, shown_type,
};
use crate::{
    case::{Case, Step},
    show::show,
    verdict::{Judgement, WrongValue},
};
use anyhow::{Context, bail};
use assay_ir::{
    Checked, Decorations, Def, Family, Features, Inst, Module, Op, PipelineStage, ScalarType,
    TexelFormat, ValueId,
    spirv::{Decoration, StorageClass},
};
use assay_reference::{
    Choices, Combiner, Completion, Instance, Memory, Operation, Rules, Scalar, Site, Traced,
};
use serde::{Deserialize, Serialize};
use std::fmt;

/// One stage of a run as the oracle ran it.
pub struct Replay {
    pub module: Checked,
    pub completion: Completion,
    /// The features whose rules it followed.
    pub rules: Features,
}

/// Runs the oracle on the run at `step`, traces these invocations, and gives each stage. If `judgement` failed
/// there, the run has the target's lanes and atomic results; otherwise the interpreter's own.
pub fn replay(
    case: &Case,
    features: &Features,
    judgement: Option<&Judgement>,
    step: usize,
    trace: Traced,
    options: &JudgeOptions,
) -> anyhow::Result<Vec<Replay>> {
    case.check_indices()?;
    let Some(Step::Run(run)) = case.steps.get(step) else {
        bail!("step {} is no dispatch", step + 1)
    };
    let modules = read_stages(case, run)?;
    let stages = Vec::from_iter(&modules);
    let failed = judgement
        .and_then(|judgement| judgement.failed_dispatch.as_ref())
        .filter(|failed| failed.step == step);
    let rules = failed.map_or_else(|| rules_of(case, features), |failed| failed.rules.clone());
    let mut oracle = Oracle::of_stages(&stages, run, &rules, options.fuel);
    oracle.settings.trace = trace;
    let Allowed { mut completion, .. } = match failed {
        // An illegal record stops the replay, so the values then come from a legal run.
        Some(failed) => oracle
            .replay(&failed.before, &failed.after, &failed.mapping)
            .or_else(|_| oracle.foresee(Memory::new(&failed.before)))?,
        None => {
            let earlier = Case { steps: case.steps[..step].to_vec(), ..case.clone() };
            oracle.foresee(Memory::new(&reference(&earlier, features, options)?.resources))?
        }
    };
    let completions = std::mem::take(&mut completion.earlier).into_iter().chain([completion]);
    let stage = |(module, completion)| Replay { module, completion, rules: rules.clone() };
    Ok(modules.into_iter().zip(completions).map(stage).collect())
}

/// A wrong value, traced to the last instruction that computed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Explanation {
    pub instruction: String,
    pub invocation: Option<[u32; 3]>,
    /// Each as bits and as a number.
    pub operands: Vec<String>,
    /// The buffer and the byte.
    pub place: String,
    pub allowed: String,
    pub actual: String,
    pub rule: String,
    /// Whether what is allowed rests on what we always assume of reassociation.
    #[serde(default)]
    pub assumes_regrouping: bool,
    /// Likewise for the precision of interpolation.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub assumes_interpolation: bool,
}

/// Explains one wrong value of the dispatch at which `judgement` failed.
pub fn explain(
    case: &Case,
    judgement: &Judgement,
    wrong: &WrongValue,
    options: &JudgeOptions,
) -> anyhow::Result<Explanation> {
    explain_within(case, judgement, wrong, options, None)
}

/// Like [`explain`], for a failure that is known to need more than its last instruction. A load or a
/// store then only carries the wrong value, and `context` is the rule that was broken.
pub fn explain_within(
    case: &Case,
    judgement: &Judgement,
    wrong: &WrongValue,
    options: &JudgeOptions,
    context: Option<&str>,
) -> anyhow::Result<Explanation> {
    const FOREIGN: &str = "the wrong value is of another case";
    case.buffers.get(wrong.buffer).context(FOREIGN)?;
    let mut explanation = Explanation {
        instruction: "no instruction".into(),
        invocation: None,
        operands: Vec::new(),
        place: wrong.place(case),
        allowed: wrong.allowed.describe(wrong.ty),
        actual: wrong.actual.map_or("poison".into(), |bits| show(bits, wrong.ty)),
        rule: match case.runs().find_map(|run| run.attachment(wrong.buffer)) {
            Some(_) => RULE_OF_COVERAGE.into(),
            None => "memory that no invocation writes keeps its value".into(),
        },
        assumes_regrouping: false,
        assumes_interpolation: false,
    };
    let (Some((store, invocation)), Some(failed)) = (wrong.writer, &judgement.failed_dispatch)
    else {
        return Ok(explanation);
    };
    let replay = replay(
        case,
        &failed.rules,
        Some(judgement),
        failed.step,
        Traced::Invocation(invocation),
        options,
    )?;
    let replay = replay.into_iter().nth(wrong.stage).context(FOREIGN)?;
    let instances = &replay.completion.trace.instances;
    let source = source_of(&replay.module, instances, store, wrong);
    let specialization = source.and_then(|source| specialization_behind(&replay, source));
    let source = specialization.as_ref().or(source);
    let instruction = source.map_or(store, |instance| instance.instruction);
    explanation.instruction = Site::new(&replay.module, instruction, None).to_string();
    explanation.invocation = Some(invocation);
    explanation.assumes_regrouping =
        instances.iter().flat_map(|instance| &instance.result).any(Scalar::was_regrouped);
    explanation.operands =
        source.map(|instance| operands(&replay.module, instance)).unwrap_or_default();
    if let Some(Step::Run(run)) = case.steps.get(failed.step) {
        let entry = &run.pipeline.stage(wrong.stage).entry;
        let own = replay.rule(entry, instruction);
        explanation.assumes_interpolation = interpolates(&replay.module, entry);
        let context = context.or(run.attachment(wrong.buffer).map(|_| RULE_OF_ATTACHMENTS));
        let only_carries =
            matches!(replay.module[instruction].op(), None | Some(Op::Load | Op::Store));
        explanation.rule = match context {
            Some(context) if only_carries => context.into(),
            Some(context) if context != own => format!("{context}; {own}"),
            _ => own,
        };
    }
    Ok(explanation)
}

fn interpolates(module: &Module, entry: &str) -> bool {
    let is_interpolated = |&variable: &ValueId| {
        let own = &module[variable];
        module.types.storage_class(own.ty) == Some(StorageClass::Input)
            && own.decorations.built_in().is_none()
            && !own.decorations.has(Decoration::Flat)
    };
    let fragment = module.entry_point(entry).filter(|it| it.stage == PipelineStage::Fragment);
    fragment.is_some_and(|entry| module.interface(entry).iter().any(is_interpolated))
}

impl Replay {
    /// The rule that an instruction follows, with where the specification states it.
    pub fn rule(&self, entry: &str, instruction: ValueId) -> String {
        let module = &self.module;
        let rules = module
            .entry_point(entry)
            .map(|entry| Rules::new(module, entry, &self.rules, Choices::default()));
        match (module[instruction].op(), &rules) {
            (Some(op), Some(rules)) if Operation::handles(op) => {
                Operation::prepare(module, instruction, rules).rule()
            }
            (Some(op), Some(rules)) if Combiner::handles(op) => {
                Combiner::prepare(module, instruction, rules).rule()
            }
            (op, _) => rule_of_move(op).into(),
        }
    }
}

pub const RULE_OF_FLOW: &str = "an invocation runs just the blocks that its branches select, in that order, and \
    phis, calls and returns pass on the values of that path (SPIR-V 3.3.9 and 3.3.17)";
pub const RULE_OF_ATOMICS: &str = "the atomics on a location have one order, in which each returns the whole of \
    the write before it and leaves what its opcode says (SPIR-V 3.3.18)";
pub const RULE_OF_STORES: &str =
    "each invocation that reaches a store writes its value where the pointer points (SPIR-V 3.3.8)";

const RULE_OF_ATTACHMENTS: &str = "a stage gets the outputs of the one before it, and a pixel holds the output \
    of the last fragment that covers it and passes the tests, converted to its format (Vulkan, \"Shader Interfaces\" and \"The Framebuffer\")";

const RULE_OF_COVERAGE: &str = "a pixel keeps its value unless a fragment covers it, passes the tests and is \
    not discarded (Vulkan, \"Rasterization\" and \"Fragment Operations\")";

fn rule_of_move(op: Option<Op>) -> &'static str {
    match op.map(|op| op.row().family) {
        _ if op == Some(Op::Store) => RULE_OF_STORES,
        _ if op == Some(Op::ClPrintf) => {
            "printf returns 0 if it was executed successfully and -1 otherwise (OpenCL.std, \"printf\")"
        }
        _ if matches!(op, Some(Op::PtrDiff | Op::PtrEqual | Op::PtrNotEqual)) => {
            "pointers compare by address, and differ by the Element operand of the OpPtrAccessChain between them (SPIR-V 3.3.8)"
        }
        _ if matches!(op, Some(Op::ArrayLength | Op::UntypedArrayLengthKHR)) => {
            "a run-time array is as long as fits the range that is bound (SPIR-V 3.3.8)"
        }
        Some(Family::Subgroup) => {
            "the result follows from the active lanes and their operands (SPIR-V 3.3.21 and 3.3.24)"
        }
        _ if matches!(op, Some(Op::ImageSampleExplicitLod | Op::ImageGather)) => {
            "a sample is made of the texels that its coordinates select; fixed-point texels are assumed to read within a quarter of a step, and a filter to be within a step of the format for each axis and one more (Vulkan, \"Sampling\")"
        }
        Some(Family::Image) => {
            "an image instruction reaches the texel that its coordinates name, converted as the format says, and sizes are exact; fixed-point texels are assumed to read within a quarter of a step (Vulkan, \"Images\")"
        }
        Some(Family::Stage) => {
            "an instruction of a graphics stage acts as its stage says (Vulkan, \"Shaders\")"
        }
        Some(Family::Atomic) => RULE_OF_ATOMICS,
        Some(Family::Memory) => {
            "a load gives what was last stored there, and a built-in what the launch defines (SPIR-V 3.3.8)"
        }
        Some(Family::Matrix) => {
            "matrix elements are computed one by one as the opcode says, and are loaded and stored by layout and stride (SPV_KHR_cooperative_matrix)"
        }
        Some(Family::Composite) => {
            "composite instructions move their parts unchanged (SPIR-V 3.3.12)"
        }
        _ => RULE_OF_FLOW,
    }
}

/// Walks back from a store, past instructions that only repackage a value.
fn source_of<'a>(
    module: &Module,
    instances: &'a [Instance],
    store: ValueId,
    wrong: &WrongValue,
) -> Option<&'a Instance> {
    let distance = |instance: &Instance| match instance.address {
        Some((buffer, offset)) if buffer == wrong.buffer => wrong.offset.wrapping_sub(offset),
        _ => usize::MAX,
    };
    // In an attachment, `store` is the output variable.
    let is_store = |value| value == store || stored_variable(module, value) == Some(store);
    let stores = instances.iter().enumerate().rev().filter(|(_, it)| is_store(it.instruction));
    let (mut at, _) = stores.min_by_key(|(_, instance)| distance(instance))?;
    loop {
        let earlier = passed_on(module, instances[at].instruction).and_then(|value| {
            instances[..at].iter().rposition(|instance| instance.instruction == value)
        });
        match earlier {
            Some(earlier) => at = earlier,
            None => return Some(&instances[at]),
        }
    }
}

fn stored_variable(module: &Module, store: ValueId) -> Option<ValueId> {
    let pointer = module[store].inst().filter(|inst| inst.op == Op::Store)?.args[0];
    std::iter::successors(Some(pointer), |&it| module[it].inst()?.args.first().copied()).last()
}

/// The operand that an instruction only repackages.
fn passed_on(module: &Module, instruction: ValueId) -> Option<ValueId> {
    let inst = module[instruction].inst()?;
    let operand = match inst.op {
        Op::Store => inst.args.get(1),
        // A narrower format converts what is written.
        Op::ImageWrite if has_wide_channels(module, inst.args[0]) => inst.args.get(2),
        Op::CopyObject | Op::CompositeExtract | Op::Bitcast => inst.args.first(),
        Op::Select if is_boolean_as_integer(module, inst) => inst.args.first(),
        _ => None,
    };
    operand.copied()
}

fn has_wide_channels(module: &Module, image: ValueId) -> bool {
    let declared = module.types.image(module[image].ty);
    let format = declared.and_then(|image| TexelFormat::declared_as(image.format));
    format.is_some_and(|format| format.channels()[0].bits >= 32)
}

/// Whether a selection is between the integers 1 and 0, which is how a Boolean goes into a buffer.
pub fn is_boolean_as_integer(module: &Module, select: &Inst) -> bool {
    let is_all = |arm: ValueId, bits| match &module[arm].def {
        Def::Composite(parts) => parts.iter().all(|&part| module.constant_bits(part) == Some(bits)),
        Def::Null => bits == 0,
        _ => module.constant_bits(arm) == Some(bits),
    };
    let [_, accept, reject] = select.args[..] else { return false };
    matches!(module.shape(accept), Some((ScalarType::Int { .. }, _)))
        && is_all(accept, 1)
        && is_all(reject, 0)
}

/// The `OpSpecConstantOp` whose value an instance passes on. It ran before any invocation did.
fn specialization_behind(replay: &Replay, instance: &Instance) -> Option<Instance> {
    let instruction = passed_on(&replay.module, instance.instruction)?;
    let Def::SpecOp(inst) = &replay.module[instruction].def else { return None };
    let value =
        |constant| replay.completion.trace.constants.get(constant).cloned().unwrap_or_default();
    Some(Instance {
        instruction,
        invocation: instance.invocation,
        operands: inst.args.iter().map(value).collect(),
        result: value(&instruction),
        address: None,
    })
}

fn operands(module: &Module, instance: &Instance) -> Vec<String> {
    let def = &module[instance.instruction].def;
    let values = if matches!(def, Def::Phi(_)) { Default::default() } else { def.operands() };
    let shown = values.iter().zip(&instance.operands).enumerate().filter_map(
        |(position, (&operand, scalars))| {
            let is_signed =
                module[instance.instruction].op().and_then(|op| op.operand_is_signed(position));
            let ty = shown_type(module, operand)?.read_as(is_signed);
            let parts: Vec<_> = scalars.iter().map(|scalar| show(scalar.bits(), ty)).collect();
            match &parts[..] {
                [] => None,
                [one] => Some(one.clone()),
                _ => Some(format!("<{}>", parts.join(", "))),
            }
        },
    );
    shown.collect()
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "instruction: {}", self.instruction)?;
        if let Some([x, y, z]) = self.invocation {
            write!(f, "\ninvocation:  ({x}, {y}, {z})")?;
        }
        if !self.operands.is_empty() {
            write!(f, "\noperands:    {}", self.operands.join(", "))?;
        }
        write!(f, "\nallowed:     {}", self.allowed)?;
        write!(f, "\ngot:         {}, at {}", self.actual, self.place)?;
        write!(f, "\nrule:        {}", self.rule)?;
        if self.assumes_regrouping {
            write!(
                f,
                "\nassumes:     a compiler that regroups sums and products adds no roundings"
            )?;
        }
        if self.assumes_interpolation {
            write!(
                f,
                "\nassumes:     interpolation errs by at most 2^-10 of the largest value at a vertex, or 2^-7 for f16"
            )?;
        }
        Ok(())
    }
}
