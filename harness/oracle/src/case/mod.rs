//! A case: modules, named buffers, and the steps that run over them.

pub mod numbers;
mod parse;
mod print;
mod schema;
#[cfg(test)]
pub mod tests;

pub use assay_reference::Region;

use crate::host::files;
use anyhow::{Context, ensure};
use assay_ir::{Environment, Feature, Launch, ScalarType};
use std::{collections::BTreeSet, fs, path::Path};

/// The longest file that we read.
pub const MAX_FILE_BYTES: u64 = 64 << 20;
/// The most that the buffers of one case may hold together.
pub const MAX_BUFFER_BYTES: usize = 1 << 30;

#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub name: String,
    /// Free text for people: what the case shows, or where it came from.
    pub about: Option<String>,
    pub environment: Environment,
    /// What a target must offer beyond what the modules declare, such as `Maintenance8`.
    pub requires: BTreeSet<Feature>,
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
pub struct CaseModule {
    pub name: String,
    pub words: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Buffer {
    pub name: String,
    /// How a case file spells the bytes. It means nothing to a run.
    pub element: ScalarType,
    pub bytes: Vec<u8>,
}

/// Modules and buffers are named by their index in the case.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Dispatch(Dispatch),
    Copy { from: usize, to: usize },
    Expect(Expectation),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Dispatch {
    pub module: usize,
    pub launch: Launch,
    /// Where each invocation stores three 32-bit words: its subgroup's id, its lane and the subgroup
    /// size. Invocation `i` of workgroup `g` has entry `g * workgroup size + i`, both counted with x fastest.
    pub lane_record: Option<Region>,
    /// Where the results of atomics are stored, each in a place of its own.
    pub atomic_records: Vec<Region>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub name: String,
    pub outputs: Vec<Region>,
}

/// What the case's author says that a buffer holds at this step.
#[derive(Clone, Debug, PartialEq)]
pub struct Expectation {
    pub buffer: usize,
    pub claim: Claim,
    /// The line of the script that it came from.
    pub line: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Claim {
    /// Each pair is a byte offset and the bits that the value there is compared with. Floats compare as
    /// numbers, and NaN equals any NaN.
    Values { element: ScalarType, comparison: Comparison, values: Vec<(usize, Expected)> },
    /// Every byte equals that of another buffer.
    SameBytes { other: usize },
    /// The root of the mean squared difference from another buffer is at most `tolerance`.
    CloseTo { other: usize, element: ScalarType, tolerance: f64 },
}

/// A float is kept as a number, since a script may compare an f16 with one that it cannot hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expected {
    Bits(u64),
    Number(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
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
        print::print(self)
    }

    pub fn save(&self, path: &Path) -> anyhow::Result<()> {
        files::write(path, self.to_toml()?)
    }

    pub fn buffer_bytes(&self) -> usize {
        self.buffers.iter().map(|buffer| buffer.bytes.len()).sum()
    }

    pub fn dispatches(&self) -> impl Iterator<Item = &Dispatch> {
        self.steps.iter().filter_map(|step| match step {
            Step::Dispatch(dispatch) => Some(dispatch),
            _ => None,
        })
    }
}

impl Dispatch {
    /// A dispatch that records nothing.
    pub fn new(module: usize, launch: Launch) -> Self {
        Self { module, launch, lane_record: None, atomic_records: Vec::new() }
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
