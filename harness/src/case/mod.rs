//! A case: modules, named buffers, and the steps that run over them.

use assay_ir::{Environment, Feature, Launch, ScalarType};
use std::collections::BTreeSet;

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

/// Some bytes of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub buffer: usize,
    pub offset: usize,
    pub length: usize,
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

impl Region {
    pub fn contains(&self, buffer: usize, offset: usize) -> bool {
        self.buffer == buffer && offset >= self.offset && offset - self.offset < self.length
    }
}
