//! What the interpreter is told besides its module, its `Run` and its memory.

use crate::Choices;
use assay_ir::{Feature, Features, Region};
use std::sync::atomic::AtomicBool;

/// Everything that the specifications leave to a target is an explicit input here.
#[derive(Clone, Copy, Debug)]
pub struct Settings<'a> {
    pub features: &'a Features,
    /// Bounds the instructions of the whole dispatch. One that moves much data counts as several.
    pub fuel: u64,
    /// Bounds what is kept about the bytes that the dispatch touches: their sets, writers and readers.
    pub shadow_bytes: usize,
    /// How many may share the workgroups of a long dispatch. It changes no result.
    pub threads: usize,
    pub choices: Choices,
    /// Seeds the order of workgroups, invocations and atomics. 0 runs them in the order of their ids.
    pub schedule: u32,
    pub lanes: Lanes<'a>,
    pub atomics: Atomics<'a>,
    pub robust_buffers: Robustness,
    pub robust_images: Robustness,
    pub trace: Traced,
    /// Once this is set, a run that is past [`Self::SHORT_RUN`] ends with `Stop::Interrupted`.
    pub interrupt: Option<&'a AtomicBool>,
    /// See [`Self::device`].
    pub as_device: bool,
}

/// Which feature the device was created with, for one kind of resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Robustness {
    Off,
    /// `robustBufferAccess` or `robustImageAccess`.
    First,
    /// `robustBufferAccess2` or `robustImageAccess2`.
    Second,
}

/// The invocations whose values to keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Traced {
    #[default]
    Off,
    /// The one with this global id.
    Invocation([u32; 3]),
    /// Those of the workgroup with this id.
    Workgroup([u32; 3]),
    All,
    /// None of them, but the history of each location that open or observed atomics work on.
    Atomics,
}

/// Which invocation is which lane.
#[derive(Clone, Copy, Debug)]
pub enum Lanes<'a> {
    /// Subgroups of this size, filled in the order of the local index. A size that the launch or
    /// the kernel requires wins over it.
    Assumed(u32),
    /// One entry for each invocation, workgroup after workgroup, or the entries of one workgroup,
    /// which then stand for all. The run checks that they are legal.
    Recorded(&'a [Lane]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lane {
    pub subgroup: u32,
    pub lane: u32,
    /// `SubgroupSize` on Vulkan, `SubgroupMaxSize` on OpenCL.
    pub size: u32,
}

/// Where the results of atomics come from.
#[derive(Clone, Copy, Debug)]
pub enum Atomics<'a> {
    /// What depends on their order is unchecked, and its concrete value follows the schedule.
    Open,
    /// The schedule decides the order and every result is exact: one legal run, as a target's is.
    Scheduled,
    /// `buffers` are as a target left them after this dispatch. An atomic whose result is stored
    /// in one of `records` returns what the target stored there, and each location must have an
    /// order that explains those results and its final value. Other atomics are open.
    Observed { buffers: &'a [Vec<u8>], records: &'a [Region] },
    /// One legal run, which the schedule seeds. Under any seed but 0, reads may be stale.
    Sampled,
    /// A run that leaves `buffers` as the target did. The first that is tried is the schedule's
    /// sample. That there is none is an illegal record, and that we cannot tell is a doubt.
    Sought { buffers: &'a [Vec<u8>] },
}

impl<'a> Settings<'a> {
    pub const DEFAULT_SHADOW_BYTES: usize = 1 << 31;
    pub const DEFAULT_FUEL: u64 = 100_000_000;
    /// What a draw gets on top of its fuel, for each pixel of its frame.
    pub const FUEL_FOR_A_PIXEL: u64 = 256;
    /// This much fuel takes a moment, and is spent even after an interrupt, so that a failure that
    /// has been found can still be explained.
    pub const SHORT_RUN: u64 = 1 << 22;
    /// The seeds below this are those with which atomics are sampled.
    pub const SAMPLES: u32 = 6;

    pub fn new(features: &'a Features) -> Self {
        Self {
            features,
            fuel: Self::DEFAULT_FUEL,
            shadow_bytes: Self::DEFAULT_SHADOW_BYTES,
            threads: 1,
            choices: Choices::default(),
            schedule: 0,
            lanes: Lanes::Assumed(features.subgroups.usual.unwrap_or(features.subgroups.max)),
            atomics: Atomics::Open,
            robust_buffers: Robustness::Off,
            robust_images: Robustness::Off,
            trace: Traced::Off,
            interrupt: None,
            as_device: false,
        }
    }

    /// With the robustness features that `features` has switched on.
    pub fn robust(features: &'a Features) -> Self {
        let level = |first, second| match (features.has(first), features.has(second)) {
            (_, true) => Robustness::Second,
            (true, false) => Robustness::First,
            (false, false) => Robustness::Off,
        };
        Self {
            robust_buffers: level(Feature::RobustBufferAccess, Feature::RobustBufferAccess2),
            robust_images: level(Feature::RobustImageAccess, Feature::RobustImageAccess2),
            ..Self::new(features)
        }
    }

    /// Runs a kernel as one GPU would, for code that a compiler has already lowered.
    ///
    /// Each result is the one IEEE value of the entry point's rounding and denormal modes. Lanes
    /// reconverge at every merge block, nothing is a race, and an access needs no argument to reach
    /// a buffer. What an instruction leaves undefined, or reads out of bounds, is any value and does
    /// not stop the run. So an output that is not exact rests on such a value.
    pub fn device(features: &'a Features) -> Self {
        Self { as_device: true, atomics: Atomics::Scheduled, ..Self::new(features) }
    }
}

impl Lane {
    /// Reads a lane record: three little-endian 32-bit words for each invocation.
    pub fn read_record(bytes: &[u8]) -> Vec<Self> {
        let (words, _) = bytes.as_chunks::<4>();
        let (entries, _) = words.as_chunks::<3>();
        entries
            .iter()
            .map(|entry| {
                let [subgroup, lane, size] = entry.map(u32::from_le_bytes);
                Self { subgroup, lane, size }
            })
            .collect()
    }
}
