//! What each dispatch of a case may leave in its buffers, as tables that any format can draw on.

use super::{
    atomics::{self, Location},
    lanes::{Filling, Mapping},
};
use anyhow::{Context, anyhow, bail, ensure};
use assay_ir::{
    Checked, Environment, Feature, Features, FloatFormat, ScalarType, Subgroups, spirv::Capability,
};
use assay_oracle::{
    case::{Case, Dispatch, Step, bits_at},
    judge::{self, Oracle},
    needs::admit::{self, Plan},
    verdict::FailedDispatch,
};
use assay_reference::{Atomics, Field, Lanes, Memory, Settings, Stop, Traced};

/// A case, with all that is allowed at each step.
pub(super) struct Course<'a> {
    pub case: &'a Case,
    pub modules: Vec<Checked>,
    pub stages: Vec<Stage<'a>>,
    /// The float rules of OpenCL that some result rests on: those that the device has, and then
    /// whether its f16 rounds to nearest.
    pub assumed: Vec<Feature>,
    pub assumes_nearest_halves: bool,
}

pub(super) enum Stage<'a> {
    Run(Box<Run<'a>>),
    Copy { from: usize, to: usize },
}

pub(super) struct Run<'a> {
    /// Its index among the case's steps.
    pub step: usize,
    pub dispatch: &'a Dispatch,
    pub plan: Plan,
    pub local: [u32; 3],
    /// One, unless the results depend on which invocation is which lane.
    pub variants: Vec<Variant>,
    /// A shader that finds the lanes, if they matter and the program does not record them.
    pub probe: Option<judge::LaneProbe>,
    /// All that a device changed, in a run that the judge found no legal order of atomics for.
    pub refuted: Option<Vec<Cell>>,
}

#[derive(Clone)]
pub(super) struct Variant {
    /// Those that lead to these results. Empty if all do.
    pub mappings: Vec<Mapping>,
    /// In the order of their addresses. Every other byte keeps its value.
    pub cells: Vec<Cell>,
    pub locations: Vec<Location>,
    pub memory: Memory,
}

/// A scalar that a dispatch stores.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Cell {
    pub buffer: usize,
    pub offset: usize,
    pub ty: ScalarType,
    /// Empty if any value will do.
    pub fields: Vec<Field>,
}

pub(super) fn all_ones(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

impl Run<'_> {
    pub fn has_matrices(&self, modules: &[Checked]) -> bool {
        modules[self.dispatch.module].capabilities.contains(&Capability::CooperativeMatrixKHR)
    }
}

impl Variant {
    pub fn admits(&self, buffers: &[Vec<u8>]) -> bool {
        self.cells.iter().all(|cell| {
            let bits = bits_at(&buffers[cell.buffer], cell.offset, cell.ty).unwrap_or_default();
            cell.fields.iter().all(|field| {
                field
                    .ranges
                    .iter()
                    .any(|range| range.contains(&(bits >> field.offset & all_ones(field.width))))
            })
        })
    }
}

impl<'a> Course<'a> {
    pub fn chart(case: &'a Case, device: &Features) -> anyhow::Result<Self> {
        let modules = (case.modules.iter())
            .map(|module| {
                assay_ir::read(&module.words)
                    .with_context(|| format!("in the module `{}`", module.name))
            })
            .collect::<Result<Vec<_>, _>>()?;
        let rules = judge::rules_of(case, device);
        let stages = stages(case, &modules, &rules)?;
        let mut course =
            Self { case, modules, stages, assumed: Vec::new(), assumes_nearest_halves: false };
        ensure!(course.runs().next().is_some(), "it has no dispatch");
        if case.environment == Environment::OpenCl {
            let (had, lacked): (_, Vec<_>) = course
                .float_rules_that_matter(&rules)
                .into_iter()
                .partition(|&feature| rules.has(feature));
            (course.assumed, course.assumes_nearest_halves) = (had, !lacked.is_empty());
        }
        Ok(course)
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run<'a>> {
        runs(&self.stages)
    }

    /// A device multiplies matrices only in some shapes and subgroups, so a script that uses them is for
    /// such devices alone. This keeps the results of one size of subgroup, the given one if it can.
    pub fn settle_matrices(&mut self, usual_size: Option<u32>) {
        for stage in &mut self.stages {
            let Stage::Run(run) = stage else { continue };
            if !run.has_matrices(&self.modules) {
                continue;
            }
            let has = |variant: &Variant, size| variant.mappings.iter().any(|it| it.size == size);
            let decides = |size| run.variants.iter().filter(|it| has(it, size)).count() == 1;
            let sizes = run.variants.iter().flat_map(|it| &it.mappings).map(|it| it.size);
            let sizes: Vec<_> = sizes.filter(|&size| decides(size)).collect();
            let usual = usual_size.filter(|size| sizes.contains(size));
            if let Some(size) = usual.or(sizes.iter().copied().max()) {
                run.variants.retain(|variant| has(variant, size));
                run.variants[0].mappings.retain(|mapping| sizes.contains(&mapping.size));
            }
        }
    }

    /// Keeps the very results that were judged wrong, if they are wrong wherever they come back.
    pub fn refute(&mut self, failed: &FailedDispatch) -> Option<()> {
        let Some(Stage::Run(run)) = self.stages.first_mut() else { return None };
        (run.step == failed.step && run.probe.is_none()).then_some(())?;
        let mut cells = Vec::new();
        for (buffer, (before, after)) in failed.before.iter().zip(&failed.after).enumerate() {
            let ty = ScalarType::unsigned(if after.len().is_multiple_of(4) { 32 } else { 8 });
            for offset in (0..after.len()).step_by(ty.bytes()) {
                let bits = bits_at(after, offset, ty)?;
                if bits_at(before, offset, ty) != Some(bits) {
                    let ranges = std::iter::once(bits..=bits).collect();
                    let fields = vec![Field { offset: 0, width: ty.bits(), ranges }];
                    cells.push(Cell { buffer, offset, ty, fields });
                }
            }
        }
        run.refuted = Some(cells);
        Some(())
    }

    fn float_rules_that_matter(&self, rules: &Features) -> Vec<Feature> {
        let subnormals = [FloatFormat::F16, FloatFormat::F32].map(Feature::KeepsSubnormals);
        let matters = |&feature: &Feature| {
            let mut other = rules.clone();
            if !other.features.remove(&feature) {
                other.features.insert(feature);
            }
            !stages(self.case, &self.modules, &other)
                .is_ok_and(|other| tables(&other).eq(tables(&self.stages)))
        };
        (subnormals.into_iter().filter(|&feature| rules.has(feature)))
            .chain([Feature::HalfRoundsTowardZero])
            .filter(matters)
            .collect()
    }
}

fn runs<'s, 'a>(stages: &'s [Stage<'a>]) -> impl Iterator<Item = &'s Run<'a>> {
    stages.iter().filter_map(|stage| match stage {
        Stage::Run(run) => Some(&**run),
        Stage::Copy { .. } => None,
    })
}

fn tables<'s>(stages: &'s [Stage]) -> impl Iterator<Item = &'s Vec<Cell>> {
    runs(stages).flat_map(|run| &run.variants).map(|variant| &variant.cells)
}

/// The case's own expectations are left out: one that the oracle does not imply could fail a correct driver.
fn stages<'a>(
    case: &'a Case,
    modules: &[Checked],
    rules: &Features,
) -> anyhow::Result<Vec<Stage<'a>>> {
    let initial: Vec<_> = case.buffers.iter().map(|buffer| buffer.bytes.clone()).collect();
    let lengths: Vec<_> = initial.iter().map(Vec::len).collect();
    let mut memory = Some(Memory::new(&initial));
    let mut stages = Vec::new();
    for (step, action) in case.steps.iter().enumerate() {
        let known = memory
            .as_mut()
            .context("a step follows results that depend on the device's subgroups or atomics");
        match *action {
            Step::Expect(_) => {}
            Step::Copy { from, to } => {
                ensure!(
                    lengths[from] == lengths[to],
                    "it copies between buffers of different sizes"
                );
                known?.copy(from, to);
                stages.push(Stage::Copy { from, to });
            }
            Step::Dispatch(ref dispatch) => {
                let module = &modules[dispatch.module];
                let plan = admit::launch(&roomy(rules), module, &dispatch.launch, &lengths)
                    .map_err(|lack| anyhow!("no driver can be given {lack}"))?;
                let oracle = Oracle::new(module, dispatch, rules, Settings::DEFAULT_FUEL);
                let (run, is_settled) = foresee(step, dispatch, plan, &oracle, known?)?;
                memory = is_settled.then(|| run.variants[0].memory.clone());
                stages.push(Stage::Run(Box::new(run)));
            }
        }
    }
    Ok(stages)
}

/// A device with no limits: an export checks those where it runs.
fn roomy(rules: &Features) -> Features {
    let mut features = Features::everything(rules.environment);
    features.subgroups =
        Subgroups { usual: Some(1), min: 1, max: 1, requirable: (1..=128).collect() };
    features.limits.workgroup_size = [u32::MAX; 3];
    features.limits.workgroup_invocations = u32::MAX;
    features.limits.workgroup_memory_bytes = u32::MAX;
    features.limits.push_constant_bytes = u32::MAX;
    features
}

/// Also says whether later steps can start from one known state.
fn foresee<'a>(
    step: usize,
    dispatch: &'a Dispatch,
    plan: Plan,
    oracle: &Oracle,
    before: &Memory,
) -> anyhow::Result<(Run<'a>, bool)> {
    let usual = oracle.foresee(before.clone())?;
    if let Some(doubt) = &usual.run.doubt {
        bail!("its results are open: {doubt}");
    }
    let local = usual.run.workgroup_size;
    let mut run =
        Run { step, dispatch, plan, local, variants: Vec::new(), probe: None, refuted: None };
    let mut is_settled = true;
    let mut variant_of = |settings: &Settings| -> Result<Option<Variant>, Stop> {
        let trace = if dispatch.atomic_records.is_empty() { Traced::Off } else { Traced::Atomics };
        let open =
            oracle.run(before.clone(), &Settings { atomics: Atomics::Open, trace, ..*settings })?;
        let histories = if open.run.doubt.is_none() { &open.run.trace.histories[..] } else { &[] };
        let locations = atomics::locations(oracle.module, dispatch, histories);
        let (memory, cells) = match open.run.doubt {
            None => (open.memory, None),
            // The program branches on what its atomics return, so only that it ends can be checked.
            Some(_) if !dispatch.atomic_records.is_empty() => {
                is_settled = false;
                (open.memory, Some(anything(before, dispatch)))
            }
            Some(_) => return Ok(None),
        };
        let cells = cells.unwrap_or_else(|| stored(&memory, dispatch));
        Ok(Some(Variant { mappings: Vec::new(), cells, locations, memory }))
    };
    if !usual.run.used_lanes {
        run.variants.extend(variant_of(&oracle.settings)?);
    }
    let mut holds_for_all = true;
    let environment = oracle.module.environment();
    for mapping in Mapping::all(environment, local).into_iter().filter(|_| usual.run.used_lanes) {
        let (size, lanes) = (mapping.size, mapping.lanes(local));
        let subgroups =
            Subgroups { usual: Some(size), min: size, max: size, requirable: vec![size] };
        let features = Features { subgroups, ..oracle.settings.features.clone() };
        match variant_of(&Settings {
            features: &features,
            lanes: Lanes::Recorded(&lanes),
            ..oracle.settings
        }) {
            Ok(Some(new)) => match run
                .variants
                .iter_mut()
                .find(|old| (&old.cells, &old.locations) == (&new.cells, &new.locations))
            {
                Some(old) => old.mappings.push(mapping),
                None => run.variants.push(Variant { mappings: vec![mapping], ..new }),
            },
            Err(Stop::IllegalRecord(_)) => {}
            Ok(None) | Err(Stop::Undefined(_) | Stop::Unsupported(_)) => holds_for_all = false,
            Err(stop) => return Err(stop.into()),
        }
    }
    match &mut run.variants[..] {
        [only] if holds_for_all => only.mappings.clear(),
        _ => {
            is_settled = false;
            run.variants
                .iter_mut()
                .for_each(|each| each.mappings.retain(|it| it.filling != Filling::Backwards));
            run.variants.retain(|variant| !variant.mappings.is_empty());
            run.probe =
                dispatch.lane_record.is_none().then(|| judge::LaneProbe::new(oracle, local));
        }
    }
    ensure!(!run.variants.is_empty(), "its results are open with every usual layout of subgroups");
    Ok((run, is_settled))
}

fn stored(memory: &Memory, dispatch: &Dispatch) -> Vec<Cell> {
    let cell = |output: assay_reference::Output| {
        let (buffer, offset, ty) = (output.buffer, output.offset, output.ty);
        let is_free = output.value.tightness(ty) == assay_reference::Tightness::Unchecked
            || dispatch.lane_record.is_some_and(|record| record.contains(buffer, offset));
        let mut fields = if is_free { Vec::new() } else { output.value.allowed(ty) };
        fields.retain(|field| field.ranges != [0..=all_ones(field.width)]);
        Cell { buffer, offset, ty, fields }
    };
    memory.outputs().map(cell).collect()
}

/// Every byte that the dispatch can reach, with any value.
fn anything(memory: &Memory, dispatch: &Dispatch) -> Vec<Cell> {
    let bytes = |buffer| {
        let ty = ScalarType::unsigned(8);
        (0..memory.bytes(buffer).len()).map(move |offset| Cell {
            buffer,
            offset,
            ty,
            fields: Vec::new(),
        })
    };
    admit::writable(&dispatch.launch).into_iter().flat_map(bytes).collect()
}
