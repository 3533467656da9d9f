//! What each run of a case may leave in its buffers, as tables that any format can draw on.

use super::{
    atomics::{self, Location},
    device::Device,
    lanes::{Filling, Mapping},
};
use anyhow::{Context, anyhow, bail, ensure};
use assay_ir::{
    Checked, Environment, Feature, Features, FloatFormat, ScalarType, Subgroups, spirv::Capability,
};
use assay_oracle::{
    case::{Case, Run, Step, bits_at},
    judge::{self, Oracle},
    linking::Programs,
    needs::admit::{self, Plan},
    verdict::FailedDispatch,
};
use assay_reference::{Atomics, Field, Lanes, Memory, Printout, Settings, Stop, Traced};

/// A case, with all that is allowed at each step.
pub(super) struct Forecast<'a> {
    pub case: &'a Case,
    pub modules: Programs,
    pub steps: Vec<ForecastStep<'a>>,
    /// The float rules of OpenCL that some result rests on: those that the device has, and then
    /// whether its f16 rounds to nearest.
    pub assumed: Vec<Feature>,
    pub assumes_nearest_halves: bool,
    /// It has the float rules of OpenGL, and holds only there.
    pub is_opengl: bool,
    /// `None` if it holds on every device.
    pub device: Option<Device>,
}

pub(super) enum ForecastStep<'a> {
    Run(Box<RunForecast<'a>>),
    Copy { from: usize, to: usize },
}

/// A run, with all that it may leave.
pub(super) struct RunForecast<'a> {
    /// Its index among the case's steps.
    pub step: usize,
    pub run: &'a Run,
    /// One for each stage.
    pub plans: Vec<Plan>,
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
    pub printout: Option<Printout>,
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

impl RunForecast<'_> {
    /// That of the first stage, which for a dispatch is the only one.
    pub fn plan(&self) -> &Plan {
        &self.plans[0]
    }

    pub fn has_matrices(&self, modules: &[Checked]) -> bool {
        modules[self.run.stage().module].capabilities.contains(&Capability::CooperativeMatrixKHR)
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

impl<'a> Forecast<'a> {
    pub fn of(case: &'a Case, device: &Features) -> anyhow::Result<Self> {
        let modules = (case.modules.iter())
            .map(|module| {
                assay_ir::read(&module.words)
                    .with_context(|| format!("in the module `{}`", module.name))
            })
            .collect::<Result<Vec<_>, _>>()?;
        let stages = case.runs().flat_map(|run| run.pipeline.stages());
        let modules = Programs::link(&case.modules, modules, stages)?;
        let rules = judge::rules_of(case, device);
        let steps = steps(case, &modules, &rules)?;
        let mut forecast = Self {
            case,
            modules,
            steps,
            assumed: Vec::new(),
            assumes_nearest_halves: false,
            is_opengl: device.has(Feature::Opengl),
            device: None,
        };
        ensure!(forecast.runs().next().is_some(), "it has no dispatch");
        if case.environment == Environment::OpenCl {
            let (had, lacked): (_, Vec<_>) = forecast
                .float_rules_that_matter(&rules)
                .into_iter()
                .partition(|&feature| rules.has(feature));
            (forecast.assumed, forecast.assumes_nearest_halves) = (had, !lacked.is_empty());
        }
        Ok(forecast)
    }

    pub fn runs(&self) -> impl Iterator<Item = &RunForecast<'a>> {
        runs(&self.steps)
    }

    /// Whether a script may assume things of the subgroups of a run.
    pub fn is_for_some_devices(&self, foreseen: &RunForecast) -> bool {
        self.device.is_some() || foreseen.has_matrices(&self.modules)
    }

    /// A device multiplies matrices only in some shapes and subgroups, so a script that uses them is for
    /// such devices alone. This keeps the results of one size of subgroup, the given one if it can.
    pub fn settle_matrices(&mut self, usual_size: Option<u32>) {
        for step in &mut self.steps {
            let ForecastStep::Run(foreseen) = step else { continue };
            if !foreseen.has_matrices(&self.modules) {
                continue;
            }
            let has = |variant: &Variant, size| variant.mappings.iter().any(|it| it.size == size);
            let decides = |size| foreseen.variants.iter().filter(|it| has(it, size)).count() == 1;
            let sizes = foreseen.variants.iter().flat_map(|it| &it.mappings).map(|it| it.size);
            let sizes: Vec<_> = sizes.filter(|&size| decides(size)).collect();
            let usual = usual_size.filter(|size| sizes.contains(size));
            if let Some(size) = usual.or(sizes.iter().copied().max()) {
                foreseen.variants.retain(|variant| has(variant, size));
                foreseen.variants[0].mappings.retain(|mapping| sizes.contains(&mapping.size));
            }
        }
    }

    /// Keeps the very results that were judged wrong, if they are wrong wherever they come back.
    pub fn refute(&mut self, failed: &FailedDispatch) -> Option<()> {
        let Some(ForecastStep::Run(foreseen)) = self.steps.first_mut() else { return None };
        (foreseen.step == failed.step && foreseen.probe.is_none()).then_some(())?;
        let mut cells = Vec::new();
        for (buffer, (before, after)) in
            failed.before.buffers.iter().zip(&failed.after.buffers).enumerate()
        {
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
        let places = || foreseen.run.bindings.addresses.iter().map(|address| address.place());
        cells.retain(|cell| !places().any(|place| place.contains(cell.buffer, cell.offset)));
        foreseen.refuted = Some(with_addresses(cells, foreseen.run));
        Some(())
    }

    fn float_rules_that_matter(&self, rules: &Features) -> Vec<Feature> {
        let subnormals = [FloatFormat::F16, FloatFormat::F32].map(Feature::KeepsSubnormals);
        let matters = |&feature: &Feature| {
            let mut other = rules.clone();
            if !other.features.remove(&feature) {
                other.features.insert(feature);
            }
            !steps(self.case, &self.modules, &other)
                .is_ok_and(|other| tables(&other).eq(tables(&self.steps)))
        };
        (subnormals.into_iter().filter(|&feature| rules.has(feature)))
            .chain([Feature::HalfRoundsTowardZero])
            .filter(matters)
            .collect()
    }
}

fn runs<'s, 'a>(steps: &'s [ForecastStep<'a>]) -> impl Iterator<Item = &'s RunForecast<'a>> {
    steps.iter().filter_map(|step| match step {
        ForecastStep::Run(foreseen) => Some(&**foreseen),
        ForecastStep::Copy { .. } => None,
    })
}

fn tables<'s>(steps: &'s [ForecastStep]) -> impl Iterator<Item = &'s Vec<Cell>> {
    runs(steps).flat_map(|foreseen| &foreseen.variants).map(|variant| &variant.cells)
}

/// The case's own expectations are left out: one that the oracle does not imply could fail a correct driver.
fn steps<'a>(
    case: &'a Case,
    modules: &Programs,
    rules: &Features,
) -> anyhow::Result<Vec<ForecastStep<'a>>> {
    let initial = case.resources();
    let lengths = initial.buffer_lengths();
    let mut memory = Some(Memory::new(&initial));
    let mut steps = Vec::new();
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
                steps.push(ForecastStep::Copy { from, to });
            }
            Step::Run(ref run) => {
                let stages = judge::stage_modules(modules, run);
                let plans = admit::stages(&roomy(rules), &stages, run, &lengths)
                    .map_err(|lack| anyhow!("no driver can be given {lack}"))?;
                let oracle = Oracle::of_stages(&stages, run, rules, Settings::DEFAULT_FUEL);
                let (foreseen, is_settled) = foresee(step, run, plans, &oracle, known?)?;
                memory = is_settled.then(|| foreseen.variants[0].memory.clone());
                steps.push(ForecastStep::Run(Box::new(foreseen)));
            }
            _ => bail!("step {} is of a kind that no export has", step + 1),
        }
    }
    Ok(steps)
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
    run: &'a Run,
    plans: Vec<Plan>,
    oracle: &Oracle,
    before: &Memory,
) -> anyhow::Result<(RunForecast<'a>, bool)> {
    let usual = oracle.foresee(before.clone())?;
    if let Some(doubt) = &usual.completion.doubt {
        bail!("its results are open: {doubt}");
    }
    let local = if run.draw().is_some() { [1; 3] } else { usual.completion.workgroup_size };
    let mut foreseen =
        RunForecast { step, run, plans, local, variants: Vec::new(), probe: None, refuted: None };
    let mut is_settled = true;
    let mut variant_of = |settings: &Settings| -> Result<Option<Variant>, Stop> {
        let trace = if run.atomic_records.is_empty() { Traced::Off } else { Traced::Atomics };
        let open =
            oracle.run(before.clone(), &Settings { atomics: Atomics::Open, trace, ..*settings })?;
        let histories = if open.completion.doubt.is_none() {
            &open.completion.trace.histories[..]
        } else {
            &[]
        };
        let locations = atomics::locations(oracle.module, run, histories);
        let (memory, cells) = match open.completion.doubt {
            None => (open.memory, None),
            // The program branches on what its atomics return, so only that it ends can be checked.
            Some(_) if !run.atomic_records.is_empty() => {
                is_settled = false;
                (open.memory, Some(anything(before, run)))
            }
            Some(_) => return Ok(None),
        };
        let cells = with_addresses(cells.unwrap_or_else(|| stored(&memory, run)), run);
        Ok(Some(Variant {
            mappings: Vec::new(),
            cells,
            locations,
            memory,
            printout: open.completion.printout,
        }))
    };
    if !usual.completion.used_lanes {
        foreseen.variants.extend(variant_of(&oracle.settings)?);
    }
    let mut holds_for_all = true;
    let environment = oracle.module.environment();
    for mapping in
        Mapping::all(environment, local).into_iter().filter(|_| usual.completion.used_lanes)
    {
        let (size, lanes) = (mapping.size, mapping.lanes(local));
        let subgroups =
            Subgroups { usual: Some(size), min: size, max: size, requirable: vec![size] };
        let mut features = oracle.settings.features.clone();
        features.subgroups = subgroups;
        match variant_of(&Settings {
            features: &features,
            lanes: Lanes::Recorded(&lanes),
            ..oracle.settings
        }) {
            Ok(Some(new)) => match foreseen.variants.iter_mut().find(|old| {
                (&old.cells, &old.locations, &old.printout)
                    == (&new.cells, &new.locations, &new.printout)
            }) {
                Some(old) => old.mappings.push(mapping),
                None => foreseen.variants.push(Variant { mappings: vec![mapping], ..new }),
            },
            Err(Stop::IllegalRecord(_)) => {}
            Ok(None) | Err(Stop::Undefined(_) | Stop::Unsupported(_)) => holds_for_all = false,
            Err(stop) => return Err(stop.into()),
        }
    }
    match &mut foreseen.variants[..] {
        [only] if holds_for_all => only.mappings.clear(),
        _ => {
            is_settled = false;
            foreseen
                .variants
                .iter_mut()
                .for_each(|each| each.mappings.retain(|it| it.filling != Filling::Backwards));
            foreseen.variants.retain(|variant| !variant.mappings.is_empty());
            foreseen.probe =
                run.lane_record.is_none().then(|| judge::LaneProbe::new(oracle, local));
        }
    }
    ensure!(
        !foreseen.variants.is_empty(),
        "its results are open with every usual layout of subgroups"
    );
    Ok((foreseen, is_settled))
}

fn stored(memory: &Memory, run: &Run) -> Vec<Cell> {
    let cell = |output: assay_reference::Output| {
        let (buffer, offset, ty) = (output.buffer, output.offset, output.ty);
        let is_free = output.value.tightness(ty) == assay_reference::Tightness::Unchecked
            || run.lane_record.is_some_and(|record| record.contains(buffer, offset));
        let mut fields = if is_free { Vec::new() } else { output.value.allowed(ty) };
        fields.retain(|field| field.ranges != [0..=all_ones(field.width)]);
        Cell { buffer, offset, ty, fields }
    };
    memory.outputs().map(cell).collect()
}

/// Adds the bytes of the run's device addresses that no cell covers, with any value.
fn with_addresses(mut cells: Vec<Cell>, run: &Run) -> Vec<Cell> {
    let count = cells.len();
    for place in run.bindings.addresses.iter().map(|address| address.place()) {
        for (buffer, offset) in (place.offset..).take(place.length).map(|at| (place.buffer, at)) {
            let next =
                cells[..count].partition_point(|it| (it.buffer, it.offset) <= (buffer, offset));
            let covers = |it: &Cell| it.buffer == buffer && offset < it.offset + it.ty.bytes();
            if !cells[..next].last().is_some_and(covers) {
                cells.push(Cell {
                    buffer,
                    offset,
                    ty: ScalarType::unsigned(8),
                    fields: Vec::new(),
                });
            }
        }
    }
    cells.sort_by_key(|cell| (cell.buffer, cell.offset));
    cells
}

/// Every byte that the dispatch can reach, with any value.
fn anything(memory: &Memory, run: &Run) -> Vec<Cell> {
    let bytes = |buffer| {
        let ty = ScalarType::unsigned(8);
        (0..memory.bytes(buffer).len()).map(move |offset| Cell {
            buffer,
            offset,
            ty,
            fields: Vec::new(),
        })
    };
    run.writable_buffers().into_iter().flat_map(bytes).collect()
}
