//! The public API: every name that users may rely on, whichever crate defines it.

/// The errors of every function here, and of a [`target::Target`].
pub use anyhow::{Error, Result};

pub use crate::library::{Finding, Fuzzer, Hunt, reduce};

/// A case: modules, named buffers, and the steps that run over them.
pub mod case {
    pub use assay_ir::Assumption;
    pub use assay_oracle::case::{
        Buffer, Case, CaseModule, Check, Claim, Comparison, Expectation, Expected,
        MAX_BUFFER_BYTES, MAX_FILE_BYTES, Probe, Region, Step, bits_at,
    };
}

/// A case as a test, a program, a script or assembly.
pub mod export {
    pub use assay_formats::export::{Format, export, test};
}

/// What a target offers, which the generator stays inside.
pub mod features {
    pub use assay_ir::{
        AtomicKind, AtomicMemory, Environment, Feature, Features, ImageSupport, ImageUse, Limits,
        MatrixShape, Subgroups, Version, spirv::Capability,
    };
}

/// Draws cases: programs that are valid and free of undefined behaviour by construction, and that
/// stay inside what a target advertises.
pub mod generate {
    pub use arbitrary::Unstructured;
    pub use assay_generate::{
        Profile, Untestable, case, for_fuzzer, name, nth, offers, untestable,
    };
    pub use assay_oracle::requirement::Requirement;
}

/// The operations, types and values of a module, as far as cases and verdicts name them.
pub mod ir {
    pub use assay_ir::{FloatFormat, Op, ScalarType, SourceLine, ValueId};
}

/// Runs a case's steps on a target, and holds what comes back to what the specifications allow.
pub mod judge {
    pub use assay_oracle::judge::{Explanation, JudgeOptions, explain, judge, reference};
}

/// The readers of users' files.
pub mod read {
    pub use crate::library::read::{baseline, case, conversions};
}

/// What a compiler is asked to do: a pipeline, its bindings and its work, over resources.
pub mod run {
    pub use assay_ir::{
        AddressMode, Argument, Attribute, Bindings, Border, ColourAttachment, Compare,
        DepthAttachment, Descriptor, DescriptorKind, DeviceAddress, Dispatch, Draw, Filter, Image,
        ImageBinding, ImageDescriptor, ImageDim, Indices, Pipeline, Primitives, Provoking,
        Resources, Run, Sampler, Stage, SubgroupRequest, SubgroupSize, TexelFormat, Topology,
        Vertices, Viewport, Work,
    };
}

/// Cases for proptest, which shrink by our reducer. It needs the cargo feature `proptest`.
#[cfg(feature = "proptest")]
pub mod strategy {
    pub use crate::library::{Cases, Drawn, Shrinking, cases};
}

/// The compilers under test, each behind one small trait.
pub mod target {
    pub use assay_oracle::target::{
        Behaviour, Job, PassDumps, PassLists, Reply, ReproCommand, Response, Role, Target,
        TargetInfo, TargetKind,
    };
    #[cfg(feature = "naga")]
    pub use assay_targets::naga_in_process as naga;
    pub use assay_targets::{Unsupported, builtin::builtin, function, function_without};
}

/// What judging one case on one target found.
pub mod verdict {
    pub use assay_oracle::{
        stack::Stack,
        verdict::{Failure, Judgement, Outputs, Symptom, Verdict, WrongValue, WrongValues},
    };
    pub use assay_reference::{RecordFault, Scalar, Site, UndefinedBehaviour};
}
