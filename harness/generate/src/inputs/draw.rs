//! Inputs and a launch for a module that came with none.
//!
//! Draws go from the most searching to the most cautious, and the interpreter tries each. The first
//! that is defined, with nearly all of its outputs checked, is kept; failing that, the best.

use super::{
    Inputs,
    fill::{Range, fill, runtime_stride},
    interface::{self, Input, Role, first_scalar},
};
use anyhow::ensure;
use assay_ir::{
    Argument, Bindings, Decorations, Def, Descriptor, DescriptorKind, EntryPoint, Features, Length,
    Module, Run, Type, ValueId, layout::Layouts, spirv::Decoration,
};
use assay_oracle::{
    case::{Buffer, Case, MAX_BUFFER_BYTES, Step},
    judge::{self, JudgeOptions},
    unsupported::unsupported,
    verdict::{Judgement, Verdict},
};
use std::collections::BTreeMap;

/// Of buffers, and of what is passed by value: those are often counts and indices.
const RANGES: [(Range, Range); 6] = [
    (Range::Wide, Range::Wide),
    (Range::Wide, Range::Small),
    (Range::Moderate, Range::Moderate),
    (Range::Small, Range::Small),
    (Range::One, Range::One),
    (Range::Zero, Range::Zero),
];
const ELEMENTS_PER_INVOCATION: [u64; 3] = [1, 8, 256];
const FEWEST_ELEMENTS: u64 = 4;
const GROUPS: u32 = 4;
const KERNEL_WORKGROUP: u32 = 16;
const RUNTIME_DESCRIPTORS: u64 = 4;
const MOST_DESCRIPTORS: u64 = 1024;
const MOST_LOCAL_BYTES: u64 = 8 << 10;
/// A draw may hold this much, which leaves its case file small enough to read back.
const MOST_BYTES: u64 = 8 << 20;
/// For one try. The case that is kept gets the run's own fuel.
const FUEL: u64 = 2_000_000;
/// The share of the outputs that is enough to look no further.
const WELL_CHECKED: f64 = 0.9;
/// Most wrong programs are right on zeros, so almost anything that another draw checks is worth more.
const WORTH_OF_ZEROS: f64 = 0.01;

#[derive(Clone, Copy)]
struct Recipe {
    /// One workgroup, of one invocation if the size is ours to choose.
    is_alone: bool,
    elements_per_invocation: u64,
    buffers: Range,
    values: Range,
}

struct Drawn {
    run: Run,
    buffers: Vec<Buffer>,
}

/// Adds a dispatch for each entry point, on buffers of its own.
pub(super) fn dispatches(
    case: &mut Case,
    module: &Module,
    entries: &[&EntryPoint],
    inputs: &Inputs,
) -> anyhow::Result<()> {
    let mut drawn = entries
        .iter()
        .map(|entry| best(case, module, entry, inputs))
        .collect::<anyhow::Result<Vec<_>>>()?;
    // A case ends at the first dispatch that is undefined, so those go last.
    drawn.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    for (_, Drawn { mut run, mut buffers }) in drawn {
        let first = case.buffers.len();
        run.bindings.buffers_mut().for_each(|buffer| *buffer += first);
        if entries.len() > 1 {
            buffers
                .iter_mut()
                .for_each(|buffer| buffer.name = format!("{} {}", run.stage().entry, buffer.name));
        }
        case.buffers.extend(buffers);
        case.steps.push(Step::Run(run));
    }
    ensure!(
        case.buffer_bytes() <= MAX_BUFFER_BYTES,
        "the entry points need over 1 GiB of buffers: pick one with --entry"
    );
    case.about = Some(
        "The inputs and the launch were drawn, to keep the module defined. Edit them to suit it."
            .into(),
    );
    Ok(())
}

/// The best draw, with its score.
fn best(
    blank: &Case,
    module: &Module,
    entry: &EntryPoint,
    inputs: &Inputs,
) -> anyhow::Result<(f64, Drawn)> {
    let features = Features::everything(module.environment());
    let wanted = interface::inputs(module, entry);
    let mut best: Option<(f64, Drawn)> = None;
    for recipe in recipes() {
        let Some(draw) = draw(module, entry, &wanted, inputs, recipe)? else { continue };
        let mut trial = blank.clone();
        (trial.buffers, trial.steps) = (draw.buffers.clone(), vec![Step::Run(draw.run.clone())]);
        let judgement = judge::reference(&trial, &features, &JudgeOptions::with_fuel(FUEL))?;
        let worth = if matches!(recipe.buffers, Range::Zero) { WORTH_OF_ZEROS } else { 1.0 };
        let score = score(&judgement) * worth;
        // Of draws that check nothing, the most cautious is the likeliest to end with more fuel.
        if best
            .as_ref()
            .is_none_or(|&(earlier, _)| score > earlier || score == earlier && score == 0.0)
        {
            best = Some((score, draw));
        }
        if score >= WELL_CHECKED || judgement.verdict == Verdict::Unsupported {
            break;
        }
    }
    best.ok_or_else(|| unsupported("drawing buffers of over 8 MiB: give them with --buffer"))
}

fn recipes() -> impl Iterator<Item = Recipe> {
    [false, true].into_iter().flat_map(|is_alone| {
        RANGES.into_iter().flat_map(move |(buffers, values)| {
            ELEMENTS_PER_INVOCATION.map(|elements_per_invocation| Recipe {
                is_alone,
                elements_per_invocation,
                buffers,
                values,
            })
        })
    })
}

/// The share of the outputs that were checked, or less than nothing if the run was not defined.
fn score(judgement: &Judgement) -> f64 {
    match judgement.verdict {
        Verdict::Pass => {
            judgement.outputs.checked() as f64 / judgement.outputs.total().max(1) as f64
        }
        Verdict::Inconclusive => 0.0,
        _ => f64::NEG_INFINITY,
    }
}

/// `None` if the buffers would be too large.
fn draw(
    module: &Module,
    entry: &EntryPoint,
    wanted: &[Input],
    inputs: &Inputs,
    recipe: Recipe,
) -> anyhow::Result<Option<Drawn>> {
    let mut run = inputs.run(module, entry)?;
    if !recipe.is_alone {
        run.dispatch_mut().groups = inputs.groups.unwrap_or([GROUPS, 1, 1]);
        run.dispatch_mut().local =
            run.dispatch().local.map(|_| inputs.local.unwrap_or([KERNEL_WORKGROUP, 1, 1]));
    }
    let product = |sizes: [u32; 3]| sizes.into_iter().map(u64::from).fold(1, u64::saturating_mul);
    let workgroup = product(run.dispatch().local.or(module.default_local_size(entry)).unwrap_or([
        KERNEL_WORKGROUP,
        1,
        1,
    ]));
    let elements = product(run.dispatch().groups)
        .saturating_mul(workgroup)
        .saturating_mul(recipe.elements_per_invocation)
        .max(FEWEST_ELEMENTS);
    let specializations = run.stage().specializations.clone();
    let specialized =
        |length| specialized_length(module, length, &specializations).unwrap_or(elements);
    let layouts = Layouts::new(module, specialized);
    let size_of = |input: &Input| {
        let one = if matches!(module.types[input.data], Type::Opaque(_) | Type::Void) {
            16
        } else {
            layouts.size(input.data).max(1)
        };
        match (input.role, runtime_stride(module, &layouts, input.data)) {
            (Role::Pointer | Role::Local, _) => one.saturating_mul(elements),
            (_, Some(stride)) => {
                layouts.size(input.data).saturating_add(stride.saturating_mul(elements))
            }
            (Role::Push, _) => one.saturating_add(3) & !3,
            _ => one,
        }
    };
    let (mut buffers, mut total) = (Vec::new(), 0u64);
    // Variables that share a binding share a buffer, which must hold the largest.
    for aliases in
        wanted.chunk_by(|a, b| a.role.binding().is_some() && a.role.binding() == b.role.binding())
    {
        let input = aliases.iter().max_by_key(|input| size_of(input)).unwrap_or(&aliases[0]);
        let count = match input.role {
            Role::Local => {
                run.bindings.arguments.push(Argument::Local(size_of(input).min(MOST_LOCAL_BYTES)));
                continue;
            }
            Role::Descriptor { count: Length::Fixed(count), .. } => count,
            Role::Descriptor { count: Length::Specialized(length), .. } => specialized(length),
            Role::Descriptor { count: Length::Runtime, .. } => RUNTIME_DESCRIPTORS,
            _ => 1,
        };
        total = total.saturating_add(size_of(input).saturating_mul(count));
        if total > MOST_BYTES || count > MOST_DESCRIPTORS {
            return Ok(None);
        }
        for element in 0..count as u32 {
            let (index, size) = (buffers.len(), size_of(input) as usize);
            let range = attach(&mut run.bindings, input.role, element, index, recipe);
            let name =
                if count > 1 { format!("{}[{element}]", input.name) } else { input.name.clone() };
            let bytes = fill(module, &layouts, input.data, size, range, index as u64)?;
            buffers.push(Buffer::new(name, first_scalar(module, input.data, size), bytes));
        }
    }
    Ok(Some(Drawn { run, buffers }))
}

/// Binds a buffer, and says what to fill it from.
fn attach(
    bindings: &mut Bindings,
    role: Role,
    element: u32,
    buffer: usize,
    recipe: Recipe,
) -> Range {
    match role {
        Role::Descriptor { set, binding, kind, .. } => bindings.descriptors.push(Descriptor {
            set,
            element,
            kind,
            ..Descriptor::storage(binding, buffer)
        }),
        Role::Push => bindings.push_constants = Some(buffer),
        Role::Value => bindings.arguments.push(Argument::Value(buffer)),
        Role::Pointer | Role::Local => bindings.arguments.push(Argument::Buffer(buffer)),
    }
    let is_data =
        matches!(role, Role::Pointer | Role::Descriptor { kind: DescriptorKind::Storage, .. });
    if is_data { recipe.buffers } else { recipe.values }
}

/// `None` if an operation gives it.
fn specialized_length(module: &Module, length: ValueId, given: &BTreeMap<u32, u64>) -> Option<u64> {
    let Def::SpecConstant(default) = module[length].def else { return None };
    let id = module[length].decorations.number(Decoration::SpecId);
    Some(id.and_then(|id| given.get(&id).copied()).unwrap_or(default))
}
