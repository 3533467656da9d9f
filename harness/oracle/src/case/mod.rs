//! A case: modules, named buffers, and the steps that run over them.

mod addresses;
mod draws;
mod images;
mod indices;
pub mod numbers;
mod parse;
mod print;
mod probe;
mod schema;
#[cfg(test)]
pub mod tests;

pub use assay_ir::{Region, Run};
pub use probe::{Probe, stored as stored_number};

use crate::host::files;
use anyhow::{Context, ensure};
use assay_ir::{Assumption, Environment, Feature, Resources, ScalarType, Version, text};
use std::{collections::BTreeSet, fs, path::Path};

/// The longest file that we read.
pub const MAX_FILE_BYTES: u64 = 64 << 20;
/// The most that the buffers of one case may hold together.
pub const MAX_BUFFER_BYTES: usize = 1 << 30;

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Case {
    pub name: String,
    /// Free text for people: what the case shows, or where it came from.
    pub about: Option<String>,
    pub environment: Environment,
    /// What a target must offer beyond what the modules declare, such as `Maintenance8`.
    pub requires: BTreeSet<Feature>,
    /// What the oracle takes for granted, though the specifications do not promise it.
    pub assumes: BTreeSet<Assumption>,
    pub modules: Vec<CaseModule>,
    pub buffers: Vec<Buffer>,
    pub steps: Vec<Step>,
    /// Each is judged alone. Whatever no check covers is judged too, one buffer at a time.
    pub checks: Vec<Check>,
    /// The flags that `spirv-opt` gets. With none it gets `-O`.
    pub passes: Vec<String>,
    /// Seeds the interleaving of subgroups on `builtin`.
    pub schedule: u32,
}

/// The very binary that a target gets. A case file holds it as assembly.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CaseModule {
    pub name: String,
    pub words: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Buffer {
    pub name: String,
    /// How a case file spells the bytes. It means nothing to a run.
    pub element: ScalarType,
    pub bytes: Vec<u8>,
}

/// Modules and buffers are named by their index in the case.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Step {
    Run(Run),
    Copy { from: usize, to: usize },
    Expect(Expectation),
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Check {
    pub name: String,
    pub outputs: Vec<Region>,
}

/// What the case's author says that a buffer holds at this step.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Expectation {
    pub buffer: usize,
    pub claim: Claim,
    /// The line of the script that it came from.
    pub line: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Claim {
    /// Each pair is a byte offset and the bits that the value there is compared with. Floats compare as
    /// numbers, and NaN equals any NaN.
    Values { element: ScalarType, comparison: Comparison, values: Vec<(usize, Expected)> },
    /// Every byte equals that of another buffer.
    SameBytes { other: usize },
    /// The root of the mean squared difference from another buffer is at most `tolerance`.
    CloseTo { other: usize, element: ScalarType, tolerance: f64 },
    /// Each pixel of a rectangle is near one colour.
    Pixels(Probe),
}

/// A float is kept as a number, since a script may compare an f16 with one that it cannot hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expected {
    Bits(u64),
    Number(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Within(f64),
    WithinPercent(f64),
}

impl Case {
    /// A case with nothing in it yet.
    pub fn new(name: impl Into<String>, environment: Environment) -> Self {
        Self {
            name: name.into(),
            about: None,
            environment,
            requires: BTreeSet::new(),
            assumes: BTreeSet::new(),
            modules: Vec::new(),
            buffers: Vec::new(),
            steps: Vec::new(),
            checks: Vec::new(),
            passes: Vec::new(),
            schedule: 0,
        }
    }

    /// Reads a case file. A case with no `name` takes the file's.
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let shown = path.display();
        let size = fs::metadata(path).with_context(|| format!("cannot read {shown}"))?.len();
        ensure!(size <= MAX_FILE_BYTES, "{shown} has {size} bytes, and the limit is 64 MiB");
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        parse::parse(&files::read_text(path)?, &stem)
            .with_context(|| format!("{shown} is not a good case file"))
    }

    /// Reads the text of a case file.
    pub fn parse(source: &str) -> anyhow::Result<Self> {
        parse::parse(source, "case")
    }

    pub fn to_toml(&self) -> anyhow::Result<String> {
        self.check_supported()?;
        print::print(self)
    }

    pub fn save(&self, path: &Path) -> anyhow::Result<()> {
        files::write(path, self.to_toml()?)
    }

    #[doc(hidden)]
    pub fn buffer_bytes(&self) -> usize {
        self.buffers.iter().map(|buffer| buffer.bytes.len()).sum()
    }

    /// The resources as they are before the first step.
    pub fn resources(&self) -> Resources {
        Resources::new(self.buffers.iter().map(|buffer| buffer.bytes.clone()).collect())
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.steps.iter().filter_map(Step::as_run)
    }

    pub fn runs_mut(&mut self) -> impl Iterator<Item = &mut Run> {
        self.steps.iter_mut().filter_map(|step| match step {
            Step::Run(run) => Some(run),
            Step::Copy { .. } | Step::Expect(_) => None,
        })
    }
}

impl CaseModule {
    pub fn new(name: impl Into<String>, words: Vec<u32>) -> Self {
        Self { name: name.into(), words }
    }

    /// From SPIR-V assembly. The module is of version 1.0 unless it opens with a comment like `; Version: 1.3`.
    pub fn assemble(name: impl Into<String>, assembly: &str) -> anyhow::Result<Self> {
        let version = text::declared_version(assembly).unwrap_or(Version::v1(0));
        Ok(Self::new(name, text::assemble(assembly, version)?))
    }
}

impl Buffer {
    pub fn new(name: impl Into<String>, element: ScalarType, bytes: Vec<u8>) -> Self {
        Self { name: name.into(), element, bytes }
    }
}

impl Check {
    pub fn new(name: impl Into<String>, outputs: Vec<Region>) -> Self {
        Self { name: name.into(), outputs }
    }
}

impl Expectation {
    /// One that came from no script.
    pub fn new(buffer: usize, claim: Claim) -> Self {
        Self { buffer, claim, line: None }
    }
}

impl Step {
    pub fn as_run(&self) -> Option<&Run> {
        match self {
            Self::Run(run) => Some(run),
            Self::Copy { .. } | Self::Expect(_) => None,
        }
    }
}

/// The little-endian scalar at a byte offset, if the bytes reach that far.
pub fn bits_at(bytes: &[u8], offset: usize, ty: ScalarType) -> Option<u64> {
    let found = bytes.get(offset..)?.get(..ty.bytes())?;
    Some(found.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
}

pub fn put_bits(bytes: &mut [u8], offset: usize, ty: ScalarType, bits: u64) {
    bytes[offset..][..ty.bytes()].copy_from_slice(&bits.to_le_bytes()[..ty.bytes()]);
}
