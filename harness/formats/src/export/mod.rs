//! A case as a file that runs without us.
//!
//! An export accepts every result that the oracle allows. Where its format cannot say what is
//! allowed or required, it is refused with the reason.

mod atomics;
mod c;
mod device;
mod forecast;
mod lanes;
mod needs;
mod rust;
mod script;

use anyhow::{Context, bail};
use assay_ir::{Features, text};
use assay_oracle::{
    case::Case,
    target::Target,
    verdict::{Judgement, Symptom},
};
use forecast::Forecast;
pub use needs::requirements;
pub use rust::test;
pub use script::AMBER_COMMAND;
use std::fmt;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::EnumMessage, strum::IntoStaticStr, strum::VariantArray,
)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// A program for Vulkan, OpenCL or OpenGL, in one file
    C,
    /// A script for Amber
    Amber,
    /// A .shader_test for VkRunner
    Vkrunner,
    /// The module as SPIR-V assembly
    Spvasm,
    /// A #[test] over this library
    Rust,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::C => "C",
            Self::Amber => "an Amber script",
            Self::Vkrunner => "a VkRunner script",
            Self::Spvasm => "assembly",
            Self::Rust => "a Rust test",
        })
    }
}

/// `features` give the float rules of the device that the file is meant for. On one that promises
/// less than the results rest on, the file skips.
pub fn export(case: &Case, format: Format, features: &Features) -> anyhow::Result<String> {
    write(case, format, features, None)
}

/// Like [`export`], and refuses a file that would pass the very results that were judged wrong.
pub fn export_failure(
    case: &Case,
    format: Format,
    features: &Features,
    judgement: &Judgement,
) -> anyhow::Result<String> {
    write(case, format, features, Some(judgement))
}

/// An Amber script that need hold only on this target. It runs the case there, and the script's head
/// says what it assumes.
pub fn amber_for_device(case: &Case, target: &mut dyn Target) -> anyhow::Result<String> {
    case.check_supported()?;
    script::check_environment(case)
        .and_then(|()| device::forecast(case, target))
        .and_then(|forecast| script::amber(&forecast))
        .with_context(|| format!("the case cannot be written as {}", Format::Amber))
}

fn write(
    case: &Case,
    format: Format,
    features: &Features,
    judgement: Option<&Judgement>,
) -> anyhow::Result<String> {
    case.check_supported()?;
    let forecast = || {
        let mut forecast = Forecast::of(case, features)?;
        if let Some(judgement) = judgement.filter(|judgement| misses(&forecast, judgement)) {
            let failed = judgement.failed_dispatch.as_ref().filter(|_| format == Format::C);
            failed.and_then(|failed| forecast.refute(failed)).context(
                "only a search for an order of its atomics shows the fault, which this file cannot make",
            )?;
        }
        anyhow::Ok(forecast)
    };
    match format {
        Format::C => forecast().and_then(|forecast| c::program(&forecast)),
        Format::Amber => forecast().and_then(|mut forecast| {
            forecast.settle_matrices(features.subgroups.usual);
            script::amber(&forecast)
        }),
        Format::Vkrunner => forecast().and_then(|forecast| script::vkrunner(&forecast)),
        Format::Spvasm => assembly(case),
        Format::Rust => rust::file(case),
    }
    .with_context(|| format!("the case cannot be written as {format}"))
}

/// The tables of results leave unchecked what depends on the order of atomics, where the judge replays it.
fn misses(forecast: &Forecast, judgement: &Judgement) -> bool {
    let is_missed = |failure: &assay_oracle::verdict::Failure| {
        let rests_on_values = match &failure.symptom {
            Symptom::WrongValues(_) => true,
            Symptom::IllegalRecord { about, .. } => about.is_some(),
            _ => false,
        };
        rests_on_values
            && forecast.runs().any(|foreseen| {
                foreseen.step == failure.step
                    && (!foreseen.run.atomic_records.is_empty()
                        || matches!(failure.symptom, Symptom::IllegalRecord { .. }))
                    && foreseen
                        .variants
                        .iter()
                        .any(|variant| variant.admits(&judgement.resources.buffers))
            })
    };
    !judgement.failures.is_empty() && judgement.failures.iter().all(is_missed)
}

fn assembly(case: &Case) -> anyhow::Result<String> {
    match &case.modules[..] {
        [module] => Ok(text::disassemble(&module.words)?),
        all => {
            let names: Vec<_> = all.iter().map(|module| format!("{:?}", module.name)).collect();
            bail!("it has {} modules: pick one of {} with --module", all.len(), names.join(", "))
        }
    }
}

/// Someone else's text as one line of printable ASCII that cannot continue on the next.
fn plain(text: &str) -> String {
    let spell = |character: char| match character {
        ' '..='~' => character.to_string(),
        _ => character.escape_default().to_string(),
    };
    text.chars().map(spell).collect::<String>().trim_end_matches(['\\', ' ']).to_owned()
}

/// The lines that head every export.
fn heading(case: &Case) -> Vec<String> {
    let about = case.about.iter().flat_map(|about| about.lines());
    [format!("{}, exported by spirv-assay.", plain(&case.name))]
        .into_iter()
        .chain(about.map(plain))
        .chain(case.assumes.iter().map(|it| format!("It assumes that {}.", it.claim())))
        .collect()
}
