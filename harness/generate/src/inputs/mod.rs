//! A module with no script: its inputs come from the command line, or are drawn.

mod addresses;
mod chosen;
mod constants;
mod draw;
mod fill;
mod given;
mod images;
mod influence;
mod interface;
mod knobs;
mod leads;
mod moves;
mod search;
mod slots;
mod stages;
mod stock;
mod subject;
mod terrain;
mod trial;

use anyhow::{Context, bail, ensure};
use assay_ir::{
    Decorations, EntryPoint, Feature, Features, LocalSize, Module, Run, ScalarType,
    spirv::Decoration,
};
use assay_oracle::{
    case::{Case, CaseModule, MAX_BUFFER_BYTES, Step, numbers},
    judge,
    show::quote,
};
use draw::{Plan, Planner};
use search::Effort;
use std::path::{Path, PathBuf};
use subject::Draw;

/// Each draw with other constants is another compile.
const MOST_DRAWS: usize = 10;
/// Entry points share one budget, down to this fraction of it for each.
const MOST_THRIFT: usize = 16;

/// What a bare module runs on. Whatever is not given is drawn.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Inputs {
    /// Bound in order to set 0, or passed as the kernel's arguments.
    pub buffers: Vec<PathBuf>,
    /// Each with its set and binding.
    pub bindings: Vec<(u32, u32, PathBuf)>,
    pub push: Option<PathBuf>,
    pub entry: Option<String>,
    pub groups: Option<[u32; 3]>,
    /// For a kernel that declares no workgroup size.
    pub local: Option<[u32; 3]>,
    /// Each `SpecId`, with its value as the user wrote it.
    pub specializations: Vec<(u32, String)>,
    /// What the application enables. It holds for scripts too.
    pub features: Vec<Feature>,
    /// What the oracle takes for granted. It holds for scripts and cases too.
    pub assumptions: Vec<assay_ir::Assumption>,
}

impl Inputs {
    /// In the order of the case's buffers.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.buffers.iter().chain(self.bindings.iter().map(|(.., path)| path)).chain(&self.push)
    }

    pub fn has_data(&self) -> bool {
        self.files().next().is_some()
    }

    /// For a file that says for itself what it runs on.
    pub fn refuse_for(&self, path: &Path, kind: &str) -> anyhow::Result<()> {
        let has_launch = self.entry.is_some()
            || self.groups.is_some()
            || self.local.is_some()
            || !self.specializations.is_empty();
        ensure!(
            !self.has_data() && !has_launch,
            "{} is {kind}, which has its own inputs: --buffer, --bind, --push, --entry, --groups, --local and --spec are for bare modules",
            path.display()
        );
        Ok(())
    }

    fn entries<'m>(&self, module: &'m Module) -> anyhow::Result<Vec<&'m EntryPoint>> {
        let names = || {
            module
                .entry_points
                .iter()
                .map(|entry| quote(&entry.name))
                .collect::<Vec<_>>()
                .join(", ")
        };
        Ok(match (&self.entry, &module.entry_points[..]) {
            (Some(name), _) => vec![module.entry_point(name).with_context(|| {
                format!("there is no entry point {}: the module has {}", quote(name), names())
            })?],
            (None, [_, _, ..]) if self.has_data() => bail!(
                "say with --entry which entry point the buffers are for: the module has {}",
                names()
            ),
            (None, all) => all.iter().collect(),
        })
    }

    /// The run as far as the flags give it, with nothing bound.
    fn run(&self, module: &Module, entry: &EntryPoint) -> anyhow::Result<Run> {
        let mut run = Run::compute(0, &entry.name, self.groups.unwrap_or([1; 3]));
        if entry.local_size == LocalSize::AtLaunch {
            run.set_local(Some(self.local.unwrap_or([1; 3])));
        } else {
            ensure!(
                self.local.is_none() || self.local == module.default_local_size(entry),
                "--local does not apply: {} declares its workgroup size",
                quote(&entry.name)
            );
        }
        let split = constants::by_id(module).into_iter().filter(|(_, constant)| constant.is_split);
        run.stage_mut().specializations.extend(split.map(|(id, constant)| (id, constant.default)));
        for (id, text) in &self.specializations {
            let constant = module
                .values
                .handles()
                .find(|&value| module[value].decorations.number(Decoration::SpecId) == Some(*id));
            let (ty, _) = constant
                .and_then(|value| module.shape(value))
                .with_context(|| format!("--spec {id}: the module has no such constant"))?;
            let bits = match (ty, text.as_str()) {
                (ScalarType::Bool, "true" | "1") => 1,
                (ScalarType::Bool, "false" | "0") => 0,
                (ScalarType::Bool, _) => {
                    bail!("--spec {id}: the constant is a Boolean, so give true or false")
                }
                _ => numbers::parse_bits(text, ty).with_context(|| format!("--spec {id}"))?,
            };
            run.stage_mut().specializations.insert(*id, bits);
        }
        Ok(run)
    }
}

/// What the interpreter takes the target for while it tries draws.
struct Device<'a> {
    rules: &'a Features,
    fuel: u64,
}

/// Gives buffers and steps to a case that has only its one module. Draws suit the subgroups and the
/// limits of `target`, and the case stays within `fuel`.
pub fn supply(
    case: &mut Case,
    inputs: &Inputs,
    target: Option<&Features>,
    fuel: u64,
) -> anyhow::Result<Supplied> {
    let module = assay_ir::read(&case.modules[0].words)?;
    if let Some(refusal) = inputs.entry.as_ref().and_then(|entry| module.refusal_of(entry)) {
        return Err(assay_oracle::unsupported::Unsupported(refusal.to_string()).into());
    }
    let mut features = Features::everything(module.environment());
    if let Some(target) = target {
        (features.subgroups, features.limits) = (target.subgroups.clone(), target.limits.clone());
    }
    let rules = &judge::rules_of(case, &features);
    if module.is_graphics() {
        return stages::supply(case, inputs, &Device { rules, fuel });
    }
    let entries = inputs.entries(&module)?;
    let device = &Device { rules, fuel: fuel / entries.len().max(1) as u64 };
    let gives_buffers = !inputs.buffers.is_empty() || !inputs.bindings.is_empty();
    let effort = Effort {
        thrift: entries.len().clamp(1, MOST_THRIFT) as u64,
        most_draws: if gives_buffers { 1 } else { (MOST_DRAWS / entries.len().max(1)).max(2) },
    };
    let (mut plans, mut supplied) = (Vec::new(), Supplied::default());
    for &entry in &entries {
        let given = given::read(&module, entry, inputs)?;
        supplied.is_drawn |= !inputs.has_data() || !given.is_whole(&module);
        if inputs.has_data() && !given.missing.is_empty() {
            let names: Vec<_> = given.missing.iter().map(|name| format!("`{name}`")).collect();
            supplied.notes.push(format!("drawn, since no file was given: {}", names.join(", ")));
        }
        plans.push(Planner { module: &module, entry, inputs, device, effort }.plan(given)?);
    }
    // A case ends at the first dispatch that is undefined, so those go last.
    plans.sort_by(|a, b| b.quality.total_cmp(&a.quality));
    plans.into_iter().for_each(|plan| supplied.notes.extend(add(case, plan, entries.len() > 1)));
    ensure!(
        case.buffer_bytes() <= MAX_BUFFER_BYTES,
        "the entry points need over 1 GiB of buffers: pick one with --entry"
    );
    if supplied.is_drawn {
        let about =
            "Inputs and launches were drawn, to keep the module defined. Edit them to suit it.";
        case.about = Some(about.into());
    }
    Ok(supplied)
}

/// What to tell the user of a case's inputs.
#[derive(Default)]
pub struct Supplied {
    pub is_drawn: bool,
    pub notes: Vec<String>,
}

/// Adds the dispatches of one entry point, with a note if they leave workgroups out.
fn add(case: &mut Case, plan: Plan, names_entries: bool) -> Option<String> {
    let module = if plan.narrowed.is_some() { case.modules.len() } else { 0 };
    for (turn, mut draw) in (1..).zip(plan.draws) {
        draw.run.stage_mut().module = module;
        let prefix =
            if names_entries { format!("{} ", draw.run.stage().entry) } else { String::new() };
        add_run(case, draw, &prefix, turn);
    }
    let (words, chosen) = plan.narrowed?;
    case.modules.push(CaseModule::new(format!("chosen-workgroups-{module}"), words));
    let [first, last] =
        [chosen.first()?, chosen.last()?].map(|[x, y, z]| format!("({x}, {y}, {z})"));
    Some(format!(
        "the dispatch is too large for --fuel or for drawn buffers, so only {} of its workgroups ran, from {first} to {last}",
        chosen.len()
    ))
}

/// Adds a run and its buffers, whose names say which turn it is.
fn add_run(case: &mut Case, Draw { mut run, mut buffers }: Draw, prefix: &str, turn: u32) {
    let first = case.buffers.len();
    run.buffers_mut().for_each(|buffer| *buffer += first);
    for buffer in &mut buffers {
        buffer.name.insert_str(0, prefix);
        if turn > 1 {
            buffer.name += &format!(" of draw {turn}");
        }
    }
    case.buffers.extend(buffers);
    case.steps.push(Step::Run(run));
}
