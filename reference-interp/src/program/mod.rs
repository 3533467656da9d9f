//! A module decoded for one run: flat steps over registers, with types and layouts settled.

mod constants;
mod flow;
mod layout;
mod lower;
mod objects;
mod ports;
mod registers;
mod step;
mod survey;

pub use constants::Values;
pub use layout::{Leaf, Plan};
pub use objects::{Object, ObjectStorage, Objects};
pub use ports::{Key, Manner, Pin, Ports, SharedVariable};
pub use registers::{Banks, Registers, Slot, Span};
pub use step::*;

use crate::{
    Doubt, Memory, Rules, Scalar, Settings, Stop,
    grid::Grid,
    lanes::{LaneMap, LaneRules, Quads},
};
use assay_ir::{BlockId, EntryPoint, FunctionId, Module, Run, Stage, spirv::ExecutionMode};
use layout::Layouts;
use std::{collections::BTreeSet, sync::Arc};
use survey::Survey;

pub struct Program {
    pub code: Code,
    pub values: Values,
    pub objects: Objects,
    pub grid: Grid,
    /// `None` if the program cannot tell one mapping from another.
    pub lanes: Option<LaneMap>,
    pub quads: Option<Quads>,
    pub reconvergence: Reconvergence,
}

#[derive(Default)]
pub struct Code {
    pub steps: Vec<Step>,
    /// Every invocation starts at the first.
    pub targets: Vec<Target>,
    pub loops: Vec<Loop>,
    /// The calls and meetings from which a loop around them is never repeated.
    pub leaving_loops: BTreeSet<u32>,
    pub registers: u32,
    /// Holds the fingerprint of the branches since the invocation was last sure to have rejoined.
    pub path: Slot,
    /// A register that no step uses.
    pub spare: Slot,
    pub uses_lanes: bool,
    pub has_atomics: bool,
    pub prints: bool,
    /// The result of some atomic is used.
    pub reads_atomics: bool,
    /// Some atomic or fence releases or acquires, so that atomics may order other accesses.
    pub synchronizes: bool,
    /// Under the Vulkan memory model: some semantics make writes available, or visible.
    pub makes_available: bool,
    pub makes_visible: bool,
    /// Of a graphics stage.
    pub ports: Option<Arc<Ports>>,
    /// From specialization.
    pub doubt: Option<Doubt>,
}

/// What a label stands for.
#[derive(Default)]
pub struct Target {
    pub step: u32,
    /// The fuel for the steps from here to the next jump.
    pub cost: u64,
    /// A block that only one jump leads to runs on from the block before.
    pub blocks: smallvec::SmallVec<[(FunctionId, BlockId); 2]>,
}

pub struct Loop {
    pub header: Label,
    pub counter: Slot,
    pub outer: Option<u32>,
}

/// When invocations that parted are sure to run together again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reconvergence {
    /// At a merge block, if the whole workgroup entered the construct together.
    Workgroup,
    /// Likewise for each subgroup.
    Subgroup,
    Maximal,
}

impl Reconvergence {
    fn of(entry: &EntryPoint) -> Self {
        if entry.has_mode(ExecutionMode::MaximallyReconvergesKHR, &[]) {
            Self::Maximal
        } else if entry.has_mode(ExecutionMode::SubgroupUniformControlFlowKHR, &[]) {
            Self::Subgroup
        } else {
            Self::Workgroup
        }
    }
}

pub fn entry_point<'m>(module: &'m Module, stage: &Stage) -> Result<&'m EntryPoint, Stop> {
    module
        .entry_point(&stage.entry)
        .ok_or_else(|| Stop::BadRun(format!("the module has no entry point `{}`", stage.entry)))
}

impl Program {
    /// `local` is the workgroup size of an entry point that declares none.
    pub fn decode(
        module: &Module,
        (run, stage): (&Run, &Stage),
        (groups, local): ([u32; 3], Option<[u32; 3]>),
        memory: &Memory,
        settings: &Settings,
    ) -> Result<Self, Stop> {
        let entry = entry_point(module, stage)?;
        let rules = match settings.as_device {
            true => Rules::of_device(entry),
            false => Rules::new(module, entry, settings.features, settings.choices),
        };
        let lane_rules = LaneRules::new(module, entry, stage.subgroups, settings);
        let mut layouts = Layouts::new(module, lane_rules.size());
        let mut values = Values::new(module);
        let doubt = values.specialize(module, stage, &rules, &mut layouts)?;
        let grid = Grid::new(groups, values.workgroup_size(entry, local)?)?;
        let survey = Survey::new(module, entry, &layouts, settings.as_device)?;
        let reconvergence = Reconvergence::of(entry);
        let lowering = lower::Lowering {
            module,
            bindings: &run.bindings,
            memory,
            rules: &rules,
            survey: &survey,
            reconvergence,
            is_traced: settings.trace != crate::Traced::Off,
        };
        let (mut code, objects) = lowering.lower(&mut layouts, &mut values)?;
        code.doubt = doubt;
        let is_recorded = matches!(settings.lanes, crate::Lanes::Recorded(_));
        let has_lanes = entry.stage.has_workgroups() && (code.uses_lanes || is_recorded);
        let lanes = has_lanes.then(|| lane_rules.map(&grid)).transpose()?;
        Ok(Self { code, values, objects, grid, lanes, quads: lane_rules.quads, reconvergence })
    }

    pub fn constants(&self) -> &[Scalar] {
        &self.values.constants
    }
}
