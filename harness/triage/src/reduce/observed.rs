//! What the interpreter computed in the dispatch that failed.

use anyhow::bail;
use assay_ir::{Features, Module, ValueId};
use assay_oracle::{
    case::{Case, Region, Run, Step},
    judge::{self, JudgeOptions, Replay},
    verdict::Judgement,
};
use assay_reference::{Instance, Scalar, Traced};
use std::collections::{BTreeMap, BTreeSet};

/// In a dispatch of more workgroups than this, only one invocation is traced.
const MOST_TRACED_GROUPS: u64 = 32;

pub struct Observed {
    pub replay: Replay,
    pub step: usize,
    pub run: Run,
    /// Indices into the trace.
    by_instruction: BTreeMap<ValueId, Vec<usize>>,
}

impl Observed {
    /// The trace holds `focus`, and every other invocation of a dispatch that is not large.
    pub fn new(
        case: &Case,
        judgement: &Judgement,
        step: usize,
        focus: [u32; 3],
        features: &Features,
        options: &JudgeOptions,
    ) -> anyhow::Result<Self> {
        let Some(Step::Run(run)) = case.steps.get(step) else {
            bail!("step {} is no dispatch", step + 1)
        };
        let groups =
            run.groups().iter().fold(1_u64, |count, &side| count.saturating_mul(side.into()));
        let traced =
            if groups <= MOST_TRACED_GROUPS { Traced::All } else { Traced::Invocation(focus) };
        let replay = judge::replay(case, features, Some(judgement), step, traced, options)?;
        let mut by_instruction: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, instance) in replay.completion.trace.instances.iter().enumerate() {
            by_instruction.entry(instance.instruction).or_default().push(index);
        }
        Ok(Self { replay, step, run: run.clone(), by_instruction })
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

pub fn bits(scalars: &[Scalar]) -> Vec<u64> {
    scalars.iter().map(|scalar| scalar.bits()).collect()
}
