//! What the interpreter computed in the run that failed.

use super::{Port, Slicer};
use crate::{
    FailingCase,
    recognise::{handover, signs::is_telling},
};
use anyhow::bail;
use assay_ir::{Def, EntryPoint, Features, Module, Op, Stage, ValueId, spirv::StorageClass};
use assay_oracle::{
    case::{Case, Region, Run, Step},
    judge::{self, JudgeOptions, Replay},
    verdict::{Judgement, Symptom, WrongValue},
};
use assay_reference::{Instance, Scalar, Traced};
use std::collections::{BTreeMap, BTreeSet};

/// In a dispatch of more workgroups than this, only one invocation is traced.
const MOST_TRACED_GROUPS: u64 = 32;
/// Likewise for the pixels of a draw.
const MOST_TRACED_PIXELS: u64 = 1024;

/// One stage of the run.
pub struct Observed {
    pub replay: Replay,
    pub step: usize,
    pub run: Run,
    /// Its index in the pipeline.
    pub stage: usize,
    /// Indices into the trace.
    by_instruction: BTreeMap<ValueId, Vec<usize>>,
}

impl Observed {
    /// The stage that says most of the failure.
    pub fn new(
        case: &Case,
        judgement: &Judgement,
        step: usize,
        focus: [u32; 3],
        features: &Features,
        options: &JudgeOptions,
    ) -> anyhow::Result<Self> {
        let mut stages = Self::stages(case, judgement, step, focus, features, options)?;
        Ok(stages.swap_remove(Self::most_telling(&stages, judgement)))
    }

    /// The stage that a tool got wrong, or else the last that does more than move values, up to the one
    /// that stored a wrong value.
    pub(crate) fn most_telling(stages: &[Self], judgement: &Judgement) -> usize {
        let computes = |it: &Self| {
            let (module, slicer) = (it.module(), Slicer::new(it.module()));
            let is_work = |&value: &ValueId| {
                is_telling(module, value)
                    && !counts_rounds(module, value)
                    && module[value]
                        .op()
                        .is_some_and(|op| handover::is_work(op) && !only_hands_on(op))
            };
            slicer.without_addresses(slicer.writes()).values.iter().any(is_work)
        };
        let wrong = match judgement.failures.first().map(|failure| &failure.symptom) {
            Some(Symptom::WrongValues(values)) => values.examples.first(),
            _ => None,
        };
        let last = stages.len() - 1;
        let index = match (judgement.faulty_stage, wrong.map_or(last, |it| it.stage.min(last))) {
            (Some(stage), _) => stage,
            // What a tool wrote is then kept of the last stage.
            (None, _) if last == 0 || !judgement.translation.is_empty() => last,
            (None, writer) => stages[..=writer].iter().rposition(computes).unwrap_or(writer),
        };
        index.min(last)
    }

    /// Every stage. The trace holds `focus`, and every other invocation of a run that is not large.
    pub fn stages(
        case: &Case,
        judgement: &Judgement,
        step: usize,
        focus: [u32; 3],
        features: &Features,
        options: &JudgeOptions,
    ) -> anyhow::Result<Vec<Self>> {
        let Some(Step::Run(run)) = case.steps.get(step) else {
            bail!("step {} is no dispatch", step + 1)
        };
        let product = |sides: &[u32]| {
            sides.iter().fold(1_u64, |count, &side| count.saturating_mul(side.into()))
        };
        let is_small = product(&run.groups()) <= MOST_TRACED_GROUPS
            && run.draw().is_none_or(|draw| product(&draw.frame) <= MOST_TRACED_PIXELS);
        let traced = if is_small { Traced::All } else { Traced::Invocation(focus) };
        let replays = judge::replay(case, features, Some(judgement), step, traced, options)?;
        let observe = |(stage, mut replay): (_, Replay)| {
            if run.draw().is_some() {
                replay.completion.workgroup_size = [1; 3];
            }
            let mut by_instruction: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for (index, instance) in replay.completion.trace.instances.iter().enumerate() {
                by_instruction.entry(instance.instruction).or_default().push(index);
            }
            Self { replay, step, run: run.clone(), stage, by_instruction }
        };
        Ok(replays.into_iter().enumerate().map(observe).collect())
    }

    pub fn stage(&self) -> &Stage {
        self.run.pipeline.stage(self.stage)
    }

    pub fn entry(&self) -> Option<&EntryPoint> {
        self.module().entry_point(&self.stage().entry)
    }

    /// What it is handed, or what it hands on.
    pub(crate) fn ports(&self, class: StorageClass) -> Vec<Port> {
        self.entry().map(|entry| Port::all(self.module(), entry, class)).unwrap_or_default()
    }

    /// The store of a wrong value and the invocation that ran it, if they are of this stage.
    pub fn writer_of(&self, wrong: &WrongValue) -> Option<(ValueId, [u32; 3])> {
        wrong.writer.filter(|_| wrong.stage == self.stage)
    }

    /// The invocation to show: the one that stored the wrong value, or else the first.
    pub fn focus(&self, failing: &FailingCase) -> [u32; 3] {
        let is_own = failing.wrong_value().is_some_and(|it| it.stage == self.stage);
        let first = self.instances().first().filter(|_| !is_own && self.run.draw().is_some());
        first.map_or(failing.invocation(), |instance| instance.invocation)
    }

    pub fn module(&self) -> &Module {
        &self.replay.module
    }

    pub fn instances(&self) -> &[Instance] {
        &self.replay.completion.trace.instances
    }

    /// Each time that any traced invocation ran an instruction.
    pub fn instances_of(&self, instruction: ValueId) -> impl DoubleEndedIterator<Item = &Instance> {
        self.by_instruction
            .get(&instruction)
            .into_iter()
            .flatten()
            .map(|&index| &self.instances()[index])
    }

    /// The scalars of a constant, after specialization.
    pub fn constant(&self, value: ValueId) -> Option<Vec<u64>> {
        self.replay.completion.trace.constants.get(&value).map(|scalars| bits(scalars))
    }

    /// The instructions that touched a region.
    pub fn accessors(&self, region: Region) -> BTreeSet<ValueId> {
        let touches = |instance: &&Instance| {
            instance.address.is_some_and(|(buffer, offset)| region.contains(buffer, offset))
        };
        self.instances().iter().filter(touches).map(|instance| instance.instruction).collect()
    }

    /// The stores that record which invocation is which lane.
    pub fn lane_recorders(&self) -> BTreeSet<ValueId> {
        self.run.lane_record.map(|record| self.accessors(record)).unwrap_or_default()
    }
}

/// Whether it steps the counter of a loop.
fn counts_rounds(module: &Module, value: ValueId) -> bool {
    let is_fed_back = |arg: &ValueId| matches!(&module[*arg].def, Def::Phi(from) if from.iter().any(|it| it.1 == value));
    module[value]
        .inst()
        .is_some_and(|inst| inst.op == Op::IAdd && inst.args.iter().any(is_fed_back))
}

/// Whether every stage of its kind has it.
fn only_hands_on(op: Op) -> bool {
    matches!(op, Op::EmitVertex | Op::EndPrimitive | Op::SetMeshOutputsEXT | Op::EmitMeshTasksEXT)
}

pub fn bits(scalars: &[Scalar]) -> Vec<u64> {
    scalars.iter().map(|scalar| scalar.bits()).collect()
}
