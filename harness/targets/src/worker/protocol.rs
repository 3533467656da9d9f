//! The messages between the harness and a worker: a length, then postcard.

use crate::{
    api::Api,
    chain::{Chain, StepJob},
    selector::DeviceChoice,
};
use assay_ir::{Features, Run};
use assay_oracle::{
    needs::admit::{Constant, Plan},
    target::Response,
};
use serde::{Deserialize, Serialize};
use std::{path::PathBuf, time::Duration};

pub(super) const LENGTH_BYTES: usize = size_of::<u32>();

const SMALL_MODULE_WORDS: usize = 1 << 18;
const SMALL_BUFFER_BYTES: usize = 16 << 20;

/// The first message. The answer is a [`Description`], or for a list the names of the devices.
#[derive(Serialize, Deserialize)]
pub(super) struct Start {
    pub backend: Backend,
    pub scratch: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Backend {
    Driver(DriverOptions),
    Naga,
    Command(Vec<String>),
    Chain(Chain),
    ListDevices(Api),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DriverOptions {
    pub api: Api,
    /// The file that names the one driver to load.
    pub manifest: Option<PathBuf>,
    pub device: DeviceChoice,
    pub optimise: bool,
    pub compile_only: bool,
    /// Whether a job may ask for a [`Capture`]. Such a worker only compiles.
    pub captures: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Description {
    pub name: String,
    pub version: String,
    pub library: Option<String>,
    pub is_cpu: bool,
    /// The `VkDriverId`, if the driver can give a [`Capture`].
    pub capturing_driver: Option<i32>,
    pub features: Vec<Features>,
}

/// Every later message. The answer is an [`Answer`].
#[derive(Serialize, Deserialize)]
pub(crate) enum Task {
    Translate {
        words: Vec<u32>,
        libraries: Vec<Vec<u32>>,
        arguments: Vec<String>,
        prints_stack: bool,
    },
    Step {
        job: StepJob,
        prints_stack: bool,
    },
    Run(Box<DriverJob>),
}

/// A run that has been admitted, as a driver gets it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct DriverJob {
    /// One for each stage of the run.
    pub shaders: Vec<Shader>,
    pub run: Run,
    /// Of the buffers, whose bytes are in the exchange.
    pub lengths: Vec<usize>,
    /// Those of `Feature::ROBUSTNESS` that the case requires.
    pub robustness: Vec<assay_ir::Feature>,
    pub capture: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shader {
    pub words: Vec<u32>,
    pub plan: Plan,
    /// The modules that are linked with it, each with the constants that it has.
    pub libraries: Vec<(Vec<u32>, Vec<Constant>)>,
}

/// What a driver shows of a pipeline that it has compiled.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Capture {
    /// Each with the driver's name for it, such as `Final NIR`.
    pub texts: Vec<(String, String)>,
    /// The shader as the driver serialises it. Empty if it does not.
    pub binary: Vec<u8>,
    pub subgroup_size: u32,
}

impl Task {
    /// The length of all its modules.
    pub fn word_count(&self) -> usize {
        match self {
            Self::Translate { words, libraries, .. } => {
                words.len() + libraries.iter().map(Vec::len).sum::<usize>()
            }
            Self::Step { job, .. } => job.input.len() / size_of::<u32>(),
            Self::Run(job) => job.word_count(),
        }
    }

    /// Whether any machine that works has the memory for it.
    pub fn is_small(&self) -> bool {
        match self {
            Self::Translate { .. } | Self::Step { .. } => self.word_count() <= SMALL_MODULE_WORDS,
            Self::Run(job) => job.is_small(),
        }
    }
}

impl DriverJob {
    fn word_count(&self) -> usize {
        let libraries = self.shaders.iter().flat_map(|shader| &shader.libraries).map(|it| &it.0);
        self.shaders.iter().map(|shader| &shader.words).chain(libraries).map(Vec::len).sum()
    }

    pub fn is_small(&self) -> bool {
        self.word_count() <= SMALL_MODULE_WORDS
            && self.lengths.iter().sum::<usize>() <= SMALL_BUFFER_BYTES
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Answer {
    /// `Ran` has no buffers: they are in the exchange.
    pub response: Response,
    pub capture: Option<Capture>,
    /// All that the worker and its children have spent so far.
    pub cpu: Duration,
}

/// Any answer may be an error instead: a failure of the machine or of ours.
pub(super) type Fallible<T> = Result<T, String>;

pub(super) fn frame(message: &impl Serialize) -> anyhow::Result<Vec<u8>> {
    let mut bytes = postcard::to_extend(message, vec![0; LENGTH_BYTES])?;
    let length = u32::try_from(bytes.len() - LENGTH_BYTES)?;
    bytes[..LENGTH_BYTES].copy_from_slice(&length.to_le_bytes());
    Ok(bytes)
}

/// The message in these bytes, once all of it has come.
pub(super) fn unframe(bytes: &[u8]) -> Option<&[u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.get(..u32::from_le_bytes(*length) as usize)
}
