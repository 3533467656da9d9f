//! A case as a script for Amber or VkRunner. A script cannot branch or ask the device, so it must
//! hold on every device that has the features which it names, unless it is written for one device.

mod amber;
mod amber_draws;
mod amber_images;
mod assumptions;
mod comparisons;
mod vkrunner;

pub use amber::COMMAND as AMBER_COMMAND;
pub(super) use amber::write as amber;
pub(super) use vkrunner::write as vkrunner;

use super::{
    forecast::{Forecast, RunForecast},
    heading,
    needs::Needs,
};
use anyhow::{bail, ensure};
use assay_ir::{DescriptorKind, Environment, Features, Image, ImageDim, spirv::Op, text};
use assay_oracle::{
    case::Case,
    needs::{admit, vulkan::Structure},
};

/// The largest alignment of buffer offsets that a device may ask for, and its least limits.
const OFFSET_ALIGNMENT: u64 = 256;
const LEAST_SETS: u32 = 4;
const LEAST_UNIFORM_RANGE: u64 = 16_384;
const LEAST_GROUPS: u32 = 65_535;
const LEAST_IMAGES: usize = 4;

fn least_side(image: &Image) -> u32 {
    match image.dim {
        ImageDim::Buffer => 65_536,
        ImageDim::D3 => 256,
        _ => 4096,
    }
}

pub(super) fn check_environment(case: &Case) -> anyhow::Result<()> {
    ensure!(case.environment == Environment::Vulkan, "it is an OpenCL kernel; export it as C");
    Ok(())
}

fn check_portable(forecast: &Forecast) -> anyhow::Result<()> {
    check_environment(forecast.case)?;
    forecast.runs().try_for_each(|foreseen| check_run(forecast, foreseen))
}

fn check_run(forecast: &Forecast, foreseen: &RunForecast) -> anyhow::Result<()> {
    let run = foreseen.run;
    ensure!(
        run.bindings.addresses.is_empty(),
        "a script cannot put the address of a buffer into another; export it as C"
    );
    let is_for_some = forecast.is_for_some_devices(foreseen);
    ensure!(
        matches!(&foreseen.variants[..], [only] if only.mappings.is_empty() || is_for_some),
        "its results depend on which invocation is which lane; export it as C"
    );
    let is_plain = |name: &str| {
        name.starts_with(|first: char| !first.is_ascii_digit())
            && name.chars().all(|each| each.is_ascii_alphanumeric() || each == '_')
            && !name.eq_ignore_ascii_case("nan")
    };
    ensure!(
        run.pipeline.stages().all(|stage| is_plain(&stage.entry)),
        "the name of its entry point is not a plain word"
    );
    ensure!(
        forecast.device.is_some() || fits_every_device(forecast, foreseen),
        "its launch is beyond the limits that every device has, and a script cannot require more"
    );
    Ok(())
}

fn fits_every_device(forecast: &Forecast, foreseen: &RunForecast) -> bool {
    let run = foreseen.run;
    let limits = Features::minimal(Environment::Vulkan).limits;
    let length = |buffer: usize| forecast.case.buffers[buffer].bytes.len();
    let storage =
        run.bindings.descriptors.iter().filter(|each| each.kind == DescriptorKind::Storage).count();
    foreseen.local.iter().zip(limits.workgroup_size).all(|(&side, most)| side <= most)
        && admit::invocations(foreseen.local) <= limits.workgroup_invocations.into()
        && foreseen.plan().workgroup_bytes <= limits.workgroup_memory_bytes.into()
        && run.groups().iter().all(|&count| count <= LEAST_GROUPS)
        && run.bindings.push_constants.map_or(0, length) <= limits.push_constant_bytes as usize
        && amber_draws::fits_every_device(foreseen)
        && storage <= limits.storage_buffers as usize
        && run.bindings.images.len() <= LEAST_IMAGES
        && run.bindings.images.iter().all(|each| each.set < LEAST_SETS)
        && run
            .bindings
            .bound_images()
            .all(|image| image.size.iter().all(|&side| side <= least_side(image)))
        && run.bindings.descriptors.iter().all(|each| {
            let range = admit::range(each, length(each.buffer)).unwrap_or(0);
            each.set < LEAST_SETS
                && (each.offset | u64::from(each.dynamic_offset.unwrap_or(0)))
                    .is_multiple_of(OFFSET_ALIGNMENT)
                && (each.kind == DescriptorKind::Storage || range <= LEAST_UNIFORM_RANGE)
        })
}

/// The lines that require what the case needs, given the format's names for a feature or an extension.
/// `unnamed` is told of each feature that the format has no name for.
fn requirements(
    needs: &Needs,
    mut unnamed: impl FnMut(String) -> anyhow::Result<()>,
    feature: impl Fn(&str) -> Option<Vec<String>>,
    extension: impl Fn(&str) -> String,
) -> anyhow::Result<Vec<String>> {
    let mut lines = Vec::new();
    for (group, member) in needs.vulkan()? {
        let new = match (member, group.extension) {
            (Some(member), _) if let Some(named) = feature(member.name) => named,
            (Some(member), through) => {
                unnamed(member.name.to_owned())?;
                Vec::from_iter(through.map(&extension))
            }
            (None, Some(name)) => {
                if group.structure != Structure::None {
                    unnamed(format!("the features of {name}"))?;
                }
                vec![extension(name)]
            }
            (None, None) => Vec::new(),
        };
        for line in new {
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
    }
    Ok(lines)
}

/// Amber reads a number with no point as an integer, and refuses that where it wants a float.
fn decimal(number: f32) -> String {
    if number.fract() == 0.0 { format!("{number}.0") } else { number.to_string() }
}

fn refuse(feature: String) -> anyhow::Result<()> {
    bail!("the format cannot require {feature}")
}

/// The module as text, without its names if one of them would end the shader early.
fn assembly(words: &[u32], ends_early: impl Fn(&str) -> bool) -> anyhow::Result<String> {
    let whole = text::disassemble(words)?;
    if !ends_early(&whole) {
        return Ok(whole);
    }
    let lines = text::listing(words)?;
    let mut bare = words.to_vec();
    let is_name = |opcode| {
        use Op::*;
        matches!(
            opcode,
            Name | MemberName | Source | SourceContinued | SourceExtension | ModuleProcessed
        )
    };
    for line in lines.iter().rev().filter(|line| is_name(line.opcode)) {
        let start = line.word_offset as usize;
        bare.drain(start..start + (words[start] >> 16) as usize);
    }
    let bare = text::disassemble(&bare)?;
    ensure!(!ends_early(&bare), "a string in its module would end the shader's text");
    Ok(bare)
}

fn comments(forecast: &Forecast) -> String {
    heading(forecast.case).iter().map(|line| format!("# {line}\n")).collect()
}
