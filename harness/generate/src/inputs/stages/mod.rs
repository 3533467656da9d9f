//! Draws for a bare vertex or fragment shader, or for a pair of them.

mod partner;
mod scene;
mod varyings;

use super::{
    Device, Inputs, Supplied, add_run,
    fill::{Range, Ranges},
};
use anyhow::{Context, ensure};
use assay_ir::{Checked, EntryPoint, PipelineStage};
use assay_oracle::{
    case::{Case, CaseModule},
    judge::{self, JudgeOptions},
    show::quote,
    unsupported::unsupported,
    verdict::Verdict,
};
use scene::{Scene, VERTICES};

/// What is tried, in this order: the ranges of integers and of floats, and how many vertices.
/// A shader that makes its own positions often has a table of three.
const SETTINGS: [(Range, Range, u32); 6] = [
    (Range::Small, Range::Moderate, VERTICES),
    (Range::Small, Range::Small, VERTICES),
    (Range::Small, Range::Moderate, 3),
    (Range::Zero, Range::Small, VERTICES),
    (Range::One, Range::One, VERTICES),
    (Range::Zero, Range::Small, 3),
];
/// A setting under which this many outputs are checked, and few are not, ends the search.
const ENOUGH_OUTPUTS: u64 = 256;

#[derive(Clone, Copy)]
struct Shader<'a> {
    /// Among the case's modules.
    index: usize,
    module: &'a Checked,
    entry: &'a EntryPoint,
}

/// The case's first module is the user's file. A second is the vertex shader that lies beside it.
pub(super) fn supply(
    case: &mut Case,
    inputs: &Inputs,
    device: &Device,
) -> anyhow::Result<Supplied> {
    ensure!(
        inputs.groups.is_none() && inputs.local.is_none(),
        "--groups and --local are for compute shaders and kernels"
    );
    let mut modules = read(&case.modules)?;
    let own = match inputs.entry {
        Some(_) => inputs.entries(&modules[0])?,
        None => modules[0].entry_points.iter().collect(),
    };
    let first_of = |stage| own.iter().copied().find(|entry| entry.stage == stage);
    let (vertex, fragment) = (first_of(PipelineStage::Vertex), first_of(PipelineStage::Fragment));
    let mut supplied = Supplied { is_drawn: true, notes: Vec::new() };
    for entry in own.iter().filter(|&&entry| ![vertex, fragment].contains(&Some(entry))) {
        supplied.notes.push(format!("{} did not run", quote(&entry.name)));
    }
    let partners = match (vertex, fragment) {
        (Some(vertex), Some(fragment)) if vertex.name == fragment.name => {
            return Err(unsupported("entry points of one name in one module"));
        }
        (Some(vertex), None) => partner::showing(&modules[0], vertex)?,
        (None, Some(fragment)) if modules.len() == 1 => {
            vec![partner::feeding(&modules[0], fragment)?]
        }
        (_, Some(_)) => Vec::new(),
        (None, None) => {
            return Err(unsupported(
                "this stage with no script: only vertex and fragment shaders run bare",
            ));
        }
    };
    let [vertex, fragment] = [vertex, fragment].map(|entry| entry.map(|it| it.name.clone()));
    let first_partner = case.modules.len();
    case.modules.extend(
        partners
            .into_iter()
            .zip(1..)
            .map(|(words, number)| CaseModule::new(format!("partner-{number}"), words)),
    );
    modules
        .extend(read(&case.modules[first_partner..]).context("in the stage that was made for it")?);
    let shader = |index: usize, stage, name: &Option<String>| {
        let module: &Checked = &modules[index];
        let is_it = |it: &&EntryPoint| {
            it.stage == stage && name.as_ref().is_none_or(|name| *name == it.name)
        };
        let entry = module
            .entry_points
            .iter()
            .find(is_it)
            .context("the file beside it is no vertex shader")?;
        anyhow::Ok(Shader { index, module, entry })
    };
    let fragments = if fragment.is_some() { 0..1 } else { first_partner..modules.len() };
    for (turn, index) in (1..).zip(fragments) {
        let scene = Scene {
            vertex: shader(usize::from(vertex.is_none()), PipelineStage::Vertex, &vertex)?,
            fragment: shader(index, PipelineStage::Fragment, &fragment)?,
            is_about_fragments: fragment.is_some(),
            inputs,
            rules: device.rules,
        };
        add_best(case, &scene, turn, device)?;
    }
    case.about = Some("Inputs and vertices were drawn. Edit them to suit the shaders.".into());
    Ok(supplied)
}

fn read(modules: &[CaseModule]) -> anyhow::Result<Vec<Checked>> {
    modules.iter().map(|module| Ok(assay_ir::read(&module.words)?)).collect()
}

/// Adds the setting under which the most outputs are checked, or else the first.
fn add_best(case: &mut Case, scene: &Scene, turn: u32, device: &Device) -> anyhow::Result<()> {
    let (options, mut best) = (JudgeOptions::with_fuel(device.fuel), None);
    for (integers, floats, vertices) in SETTINGS {
        let ranges = Ranges { integers, floats };
        let mut trial = case.clone();
        (trial.buffers, trial.steps) = (Vec::new(), Vec::new());
        add_run(&mut trial, scene.draw(ranges, vertices)?, "", 1);
        let judgement = judge::reference(&trial, device.rules, &options)?;
        let (checked, total) = (judgement.outputs.checked(), judgement.outputs.total());
        let score = (judgement.verdict != Verdict::Undefined, checked);
        if best.is_none_or(|(highest, _)| score > highest) {
            best = Some((score, (ranges, vertices)));
        }
        let is_enough = checked >= ENOUGH_OUTPUTS && checked >= total - total / 10;
        if is_enough || judgement.verdict == Verdict::Unsupported {
            break;
        }
    }
    let (_, (ranges, vertices)) = best.context("nothing was tried")?;
    add_run(case, scene.draw(ranges, vertices)?, "", turn);
    Ok(())
}
