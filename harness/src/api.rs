//! The public API: every name that users may rely on, whichever crate defines it.

/// A case: modules, named buffers, and the steps that run over them.
pub mod case {
    pub use assay_oracle::case::{
        Buffer, Case, CaseModule, Check, Claim, Comparison, Dispatch, Expectation, Expected,
        MAX_BUFFER_BYTES, MAX_FILE_BYTES, Region, Step, bits_at,
    };
}

/// Draws cases: programs that are valid and free of undefined behaviour by construction, and that
/// stay inside what a target advertises.
pub mod generate {
    pub use assay_generate::{Profile, Untestable, case, name, nth, offers, untestable};
    pub use assay_oracle::requirement::Requirement;
}

/// Runs a case's steps on a target, and holds what comes back to what the specifications allow.
pub mod judge {
    pub use assay_oracle::judge::{Explanation, JudgeOptions, explain, judge, reference};
}

/// The compilers under test, each behind one small trait.
pub mod target {
    pub use assay_oracle::{
        function::function,
        target::{
            Behaviour, Job, PassLists, Reply, ReproCommand, Response, Role, Stages, Target,
            TargetInfo, TargetKind,
        },
    };
}

/// What judging one case on one target found.
pub mod verdict {
    pub use assay_oracle::verdict::{
        Failure, Judgement, Outputs, Symptom, Verdict, WrongValue, WrongValues,
    };
}
