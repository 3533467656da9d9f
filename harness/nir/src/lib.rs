//! Lifts the NIR that a Mesa driver prints into a kernel, which the interpreter runs as a device.
//!
//! The facts about NIR and the drivers are those of Mesa 26.1. Text that is not understood in full
//! is [`Unliftable`], and is never guessed at.

mod code;
mod driver;
mod lift;
mod text;

pub use driver::Driver;

use assay_ir::{Checked, Resources, Run, ValueId};
use std::collections::BTreeMap;

/// What a driver says of one compute pipeline.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Compiled<'a> {
    pub driver: Driver,
    pub device_name: &'a str,
    /// The name and the text of each internal representation.
    pub representations: &'a [(String, String)],
    /// From `VK_KHR_pipeline_binary`, or empty. No text says what the driver passes to the shader.
    pub binary: &'a [u8],
    /// That of the pipeline's executable.
    pub subgroup_size: u32,
}

impl<'a> Compiled<'a> {
    pub fn new(
        driver: Driver,
        device_name: &'a str,
        representations: &'a [(String, String)],
        binary: &'a [u8],
        subgroup_size: u32,
    ) -> Self {
        Self { driver, device_name, representations, binary, subgroup_size }
    }

    fn nir(&self) -> Result<&'a str> {
        let wanted = self.driver.representation();
        let found = self.representations.iter().find(|(name, _)| name == wanted);
        found.map(|(_, text)| &**text).ok_or(Unliftable::NoText(wanted))
    }
}

/// A kernel that does what the NIR says, and how to run it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lifted {
    pub module: Checked,
    pub run: Run,
    /// The buffers that were given, and after them the driver's descriptors and push data.
    pub resources: Resources,
    pub subgroup_size: u32,
    results: BTreeMap<usize, Vec<ValueId>>,
}

impl Lifted {
    /// The line of the NIR, counted from 0, that an instruction was lifted from.
    pub fn line_of(&self, value: ValueId) -> Option<usize> {
        Some(self.module.values.get(value)?.line.as_ref()?.line as usize - 1)
    }

    /// For each component that a line defines, an unsigned or Boolean scalar with its bits. It may
    /// be a constant, or an instruction of an earlier line.
    pub fn results(&self, line: usize) -> &[ValueId] {
        self.results.get(&line).map_or(&[], Vec::as_slice)
    }
}

/// Why nothing can be said of a shader. No reason holds a line number, so equal causes read alike.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unliftable {
    #[error("the driver gave no `{0}`")]
    NoText(&'static str),
    #[error("the NIR has {0}, which the lifter does not know")]
    Unknown(String),
    #[error("the NIR is not in the form of Mesa 26.1: {0}")]
    Changed(String),
    #[error("the pipeline's binary is missing, or not in the form of Mesa 26.1: {0}")]
    Binary(&'static str),
}

type Result<T> = std::result::Result<T, Unliftable>;

fn unknown<T>(what: impl std::fmt::Display) -> Result<T> {
    Err(Unliftable::Unknown(what.to_string()))
}

fn changed<T>(how: impl std::fmt::Display) -> Result<T> {
    Err(Unliftable::Changed(how.to_string()))
}

/// Lifts the shader that a driver made for `run`, whose buffers are `resources`.
pub fn lift(compiled: &Compiled, run: &Run, resources: &Resources) -> Result<Lifted> {
    let shader = text::parse(compiled.nir()?)?;
    let subgroup_size = compiled.subgroup_size;
    if !subgroup_size.is_power_of_two() || !(4..=128).contains(&subgroup_size) {
        return unknown(format_args!("subgroups of {subgroup_size}"));
    }
    let mut launch = driver::Launch::new(run, resources)?;
    let model = driver::model(compiled, &shader.header, &mut launch)?;
    let (module, results) = lift::kernel(&shader, &*model, &launch.memory, subgroup_size)?;
    let module = Checked::to_interpret(module).or_else(changed)?;
    let mut resources = resources.clone();
    resources.buffers.push(launch.memory.into_bytes());
    let run = Run::compute(0, lift::ENTRY, run.groups());
    Ok(Lifted { module, run, resources, subgroup_size, results })
}
