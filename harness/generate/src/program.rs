//! The state of one case while it is drawn, and its assembly into a `Case`.

use super::{
    Profile,
    checks::CheckKind,
    config::{self, program as odds},
    dice::Dice,
    expression::{Earlier, Planner, Pool, Solver},
    grid::Grid,
    interface::Interface,
    reshape::Reshaper,
    shape::Shape,
    support::Support,
    swarm::{Quirk, Swarm},
};
use arbitrary::Unstructured;
use assay_ir::{
    Build, Construct, Cursor, Decoration, Def, EntryPoint, ExecutionMode, Feature, FunctionId,
    LocalSize, Module, Op, PipelineStage, SubgroupSize, Terminator, ValueId,
    spirv::{self, BuiltIn, Capability, MemoryModel},
};
use assay_oracle::case::{Case, CaseModule, Check, Run, Step};
use std::collections::{BTreeMap, BTreeSet};

pub const ENTRY: &str = "assay";

pub struct Generator<'a> {
    pub dice: Unstructured<'a>,
    pub support: Support<'a>,
    pub swarm: Swarm,
    pub grid: Grid,
    pub module: Module,
    pub main: FunctionId,
    pub cursor: Cursor,
    /// The instructions so far.
    pub size: usize,
    pub interface: Interface,
    pub run: Run,
    pub solver: Solver,
    pub pool: Pool,
    pub ids: Ids,
    pub requires: BTreeSet<Feature>,
    /// Some invocations have returned early, so the rest may no longer run together.
    pub scattered: bool,
    pub spec_ids: u32,
    pub checks: Vec<Check>,
}

/// What is worked out once, at the top of the entry point.
#[derive(Clone, Default)]
pub struct Ids {
    pub variables: BTreeMap<BuiltIn, ValueId>,
    pub flat: Option<ValueId>,
    pub local: Option<ValueId>,
    pub group: Option<ValueId>,
    /// How many instructions of the entry block do that.
    pub prologue: usize,
}

impl<'a> Generator<'a> {
    pub fn new(mut dice: Unstructured<'a>, support: Support<'a>, swarm: Swarm) -> Self {
        let grid = Grid::draw(&mut dice, support, &swarm.profiles);
        let mut generator = Self::with_grid(dice, support, swarm, grid);
        generator.module.entry_points[0].local_size = generator.local_size();
        generator
    }

    pub fn with_grid(
        mut dice: Unstructured<'a>,
        support: Support<'a>,
        swarm: Swarm,
        grid: Grid,
    ) -> Self {
        let (module, cursor) = new_module(support, &swarm, &grid);
        Self {
            solver: Solver::new(&module, support.features, &swarm.floats),
            pool: Pool::default(),
            interface: Interface::new(&mut dice, support, &swarm),
            run: run(support, &grid),
            size: 0,
            ids: Ids::default(),
            requires: BTreeSet::new(),
            scattered: false,
            spec_ids: 0,
            checks: Vec::new(),
            dice,
            support,
            swarm,
            grid,
            module,
            main: cursor.function,
            cursor,
        }
    }

    pub fn planner(&mut self) -> Planner<'_, 'a> {
        let (support, earlier) = (self.support, self.pool.usable());
        Planner {
            dice: &mut self.dice,
            support,
            swarm: &self.swarm,
            earlier,
            sharing: self.swarm.sharing,
        }
    }

    /// Lets later checks use an exact integer or Boolean of the entry point.
    pub fn offer_exact(&mut self, value: ValueId) -> Earlier {
        let earlier = Earlier { value, shape: self.shape_of(value), lanes: None };
        self.pool.offer(self.cursor, earlier.clone());
        earlier
    }

    /// Draws how the module states its workgroup size.
    fn local_size(&mut self) -> LocalSize {
        let local = self.grid.local;
        if !self.support.is_vulkan() {
            if !self.dice.chance(odds::SIZE_AT_LAUNCH) {
                return LocalSize::Fixed(local);
            }
            self.run.set_local(Some(local));
            return LocalSize::AtLaunch;
        }
        let varied = self.swarm.has(Profile::Ids) || self.swarm.has(Profile::Spec);
        // Derivative groups and matrices hold even the defaults of a size to their rules.
        let free = self.grid.derivatives.is_none() && !self.swarm.has(Profile::Matrix);
        let taken = self.support.takes_built_in(BuiltIn::WorkgroupSize);
        if !(varied && free && taken && self.dice.chance(odds::SPECIALIZED_SIZE)) {
            return LocalSize::Fixed(local);
        }
        let sides = local.map(|side| self.spec_constant(Shape::U32.scalar, side.into(), 1));
        if self.support.since(2) && self.support.has(Feature::Maintenance4) && self.dice.coin() {
            return LocalSize::Ids(sides);
        }
        let ty = self.ty(Shape::vector(Shape::U32.scalar, 3));
        let size = self.module.add(ty, Def::Composite(sides[..].into()));
        self.module[size].decorations.push(Decoration::BuiltIn(BuiltIn::WorkgroupSize));
        LocalSize::BuiltIn(size)
    }

    /// Notes what a target must offer for this instruction that no module can declare.
    pub fn note_requirements(&mut self, op: Op) {
        let signed_remainder = matches!(op, Op::SRem | Op::SMod) && self.support.is_vulkan();
        if signed_remainder && self.support.has(Feature::Maintenance8) {
            self.requires.insert(Feature::Maintenance8);
        }
    }

    /// Fills the program with checks.
    pub fn run(mut self) -> Case {
        let sizes = self.dice.weighted(config::program::SIZES);
        let growth = if self.swarm.is(Quirk::Unoptimised) { odds::UNOPTIMISED_GROWTH } else { 1 };
        let growth = growth * if self.swarm.has(Profile::Link) { config::link::BREVITY } else { 1 };
        let budget = self.dice.within(sizes.0..=sizes.1) as usize / growth;
        let kinds = self.check_kinds();
        for round in 0..odds::MOST_CHECKS {
            // Each profile gets a turn, however long the others' checks are.
            let turn = self.swarm.profiles.get(round).copied();
            if turn.is_none() && self.size >= budget || self.dice.is_empty() {
                break;
            }
            let due = |kind: &CheckKind| turn.is_none_or(|profile| kind.profile == profile);
            let Some(kind) = self.dice.weighted_where(&kinds, due) else { continue };
            let late = self.size * 100 >= budget * odds::LATE_PERCENT;
            self.add_check(kind, late);
        }
        let (guest, end) = (self.guest_kind(), self.size + odds::GUEST_SIZE / growth);
        for kind in std::iter::repeat_n(guest, odds::MOST_CHECKS).flatten() {
            if self.size >= end || self.dice.is_empty() {
                break;
            }
            self.add_check(kind, false);
        }
        if (self.swarm.has(Profile::Integer) || self.swarm.guests.contains(&Profile::Integer))
            && !self.dice.is_empty()
            && self.dice.chance(config::strength::CHECK)
            && let Some(name) = self.strength_check()
        {
            self.close_check(name);
        }
        if self.checks.is_empty() {
            let name = self.plain_check();
            self.close_check(name);
        }
        self.finish()
    }

    pub fn add_check(&mut self, kind: &CheckKind, late: bool) {
        match self.check(kind, late) {
            Some(name) => self.close_check(name),
            None => self.interface.written.clear(),
        }
    }

    pub fn close_check(&mut self, kind: String) {
        self.pool.settle(&self.module.functions[self.main], self.cursor.block);
        let outputs = std::mem::take(&mut self.interface.written);
        if !outputs.is_empty() {
            self.checks.push(Check::new(format!("{} {kind}", self.checks.len()), outputs));
        }
    }

    pub fn finish(mut self) -> Case {
        self.end(Terminator::Return(None));
        let words = self.finish_module();
        let modules = match self.swarm.has(Profile::Link) {
            true => self.spread(),
            false => vec![CaseModule::new("program", words)],
        };
        self.into_case(modules)
    }

    /// Gives the binary of the module, whose entry point has been ended.
    pub fn finish_module(&mut self) -> Vec<u32> {
        let never = (self.swarm.is(Quirk::Seams))
            .then(|| self.in_prologue(|g| g.uniform_input(Shape::BOOL, &[0])));
        self.seal_interface();
        if !self.support.features.takes(Construct::TypedPacking) {
            assay_oracle::packing::untype(&mut self.module);
        }
        if !self.support.mixes_signs() {
            assay_oracle::signs::unmix(&mut self.module);
        }
        let (support, swarm, dice) = (self.support, &self.swarm, self.dice.fork());
        Reshaper { module: &mut self.module, cursor: self.cursor, dice, support, swarm }.run(never);
        self.module.declare_requirements();
        // It allows workgroup blocks that are not aliased, even if no pointer is untyped.
        if self.swarm.untyped_pointers {
            self.module.capabilities.insert(Capability::UntypedPointersKHR);
            self.module.extensions.insert("SPV_KHR_untyped_pointers".to_owned());
        }
        assay_ir::write(&self.module)
    }

    pub fn into_case(mut self, modules: Vec<CaseModule>) -> Case {
        let mut case = Case::new("generated", self.support.features.environment);
        (case.modules, case.buffers) = (modules, self.interface.buffers);
        case.steps.push(Step::Run(self.run));
        case.checks = self.checks;
        case.requires = self.requires;
        case.schedule = self.dice.bits() as u32;
        case
    }
}

/// A module whose entry point is as yet empty, and the place to write it.
pub fn new_module(support: Support, swarm: &Swarm, grid: &Grid) -> (Module, Cursor) {
    let mut module = Module::new(support.features.environment, support.version);
    if swarm.vulkan_memory_model {
        module.memory_model = MemoryModel::Vulkan;
    }
    module.has_debug_info = swarm.is(Quirk::DebugInfo);
    let cursor = Cursor::in_new_function(&mut module);
    module.entry_points.push(EntryPoint {
        name: ENTRY.to_owned(),
        stage: PipelineStage::dispatched_in(module.environment()),
        function: cursor.function,
        local_size: LocalSize::Fixed(grid.local),
        modes: modes(support, swarm, grid),
    });
    (module, cursor)
}

fn modes(support: Support, swarm: &Swarm, grid: &Grid) -> Vec<ExecutionMode> {
    let mut modes = swarm.floats.modes.clone();
    let reconverges =
        swarm.maximal_reconvergence.then_some(spirv::ExecutionMode::MaximallyReconvergesKHR);
    let per_subgroup =
        swarm.subgroup_uniform_flow.then_some(spirv::ExecutionMode::SubgroupUniformControlFlowKHR);
    let flags = reconverges.into_iter().chain(per_subgroup).chain(grid.derivatives);
    modes.extend(flags.map(|mode| ExecutionMode::Plain(mode, Vec::new())));
    if let Some(size) = grid.required_subgroup.filter(|_| !support.is_vulkan()) {
        modes.push(ExecutionMode::Plain(spirv::ExecutionMode::SubgroupSize, vec![size]));
    }
    modes
}

fn run(support: Support, grid: &Grid) -> Run {
    let mut run = Run::compute(0, ENTRY, grid.groups);
    if support.is_vulkan() {
        run.stage_mut().subgroups.size = grid.required_subgroup.map(SubgroupSize::Exactly);
        run.stage_mut().subgroups.full = grid.full;
        run.stage_mut().subgroups.varying = grid.varying;
    }
    run
}
