//! What the compiler itself says of a repro's cause: where it crashed, which passes go wrong, which
//! edits of the repro cure it, and which part of it fails in a plainer program.

mod lapse;
mod trials;

pub use lapse::{Lapse, Pivot, Slip};

use crate::{
    Dossier, FailingCase,
    name::is_unsigned,
    recognise::{CrashSite, Signs, TracedCase, signs::Sign},
    reduce::{Observed, Quality},
};
use assay_ir::{
    Effect, Family, Op, ScalarType,
    spirv::{BuiltIn, Capability, GroupOperation},
};
use assay_oracle::{
    goal::{Goal, names_a_symbol},
    target::Target,
    verdict::{Symptom, Verdict},
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, fmt};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clues {
    pub goal: Goal,
    /// Where it crashed. They hold for one build only.
    pub frames: Vec<String>,
    /// The pass to blame, and any other that shows the bug by itself. "The rest of the compiler" is none.
    pub passes: BTreeSet<String>,
    pub cures: BTreeSet<Cure>,
    pub form: Form,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub culprits: BTreeSet<Culprit>,
}

/// A part of a repro that goes wrong in a program of our own as well.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Culprit {
    /// It is wrong when it is only stored.
    BuiltIn(BuiltIn),
    /// Its result is right when it is stored, and wrong when it is compared with a constant.
    Producer(Op),
    /// It is wrong on any operand whose range the compiler knows.
    Consumer(Op),
}

/// An edit after which the compiler gets the repro right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cure {
    /// Another width in place of this type's. Integers count as unsigned.
    Width(ScalarType),
    Signedness,
    Rounding,
    Saturation,
    Wrapping,
    Specialization,
    Constants,
    Uniformity,
    OtherCode,
    SizeAtLaunch,
    Optimiser,
}

/// What is left of the program in a repro.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Form {
    /// They fail with no program around them.
    Operations(Operations),
    Program {
        has_barrier: bool,
        /// The atomics that both read and write. Each stands for its kin.
        #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
        updates: BTreeSet<Op>,
    },
    /// A call to a function that the compiler's library lacks.
    MissingFunction {
        /// Without those that any kernel may have, such as for a type.
        capabilities: BTreeSet<Capability>,
        ops: BTreeSet<Op>,
    },
    /// Operations at specialization, which are refused.
    Specialized,
}

impl Form {
    /// That of a repro whose operations have not been tried alone.
    fn of(repro: &FailingCase, observed: Option<&Observed>, signs: &Signs) -> Self {
        use Capability::*;
        let kin = |sign: &Sign| if let Sign::Kin(op) = *sign { Some(op) } else { None };
        let ops = signs.iter().filter_map(kin);
        match (&repro.failure().symptom, observed) {
            (Symptom::Refusal(message), Some(observed)) if names_a_symbol(message) => {
                let usual = [
                    Addresses,
                    Kernel,
                    Linkage,
                    SubgroupDispatch,
                    Int8,
                    Int16,
                    Int64,
                    Float16,
                    Float16Buffer,
                    Float64,
                    Vector16,
                ];
                let capabilities = &observed.module().capabilities - &usual.into();
                Self::MissingFunction { capabilities, ops: ops.collect() }
            }
            (Symptom::Refusal(_), _)
                if signs.iter().any(|it| matches!(it, Sign::Specialized(_))) =>
            {
                Self::Specialized
            }
            _ => {
                let of = |family| ops.clone().filter(move |op| op.row().family == family);
                let is_update = |op: &Op| !matches!(op, Op::AtomicLoad | Op::AtomicStore);
                Self::Program {
                    has_barrier: of(Family::Barrier).next().is_some(),
                    updates: of(Family::Atomic).filter(is_update).collect(),
                }
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Operations {
    /// Each stands for its kin.
    pub ops: BTreeSet<Op>,
    pub inputs: BTreeSet<Quality>,
    /// A set top bit is no sign to them.
    pub are_unsigned: bool,
    pub is_scan: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lapse: Option<Lapse>,
}

impl Operations {
    fn of(signs: &Signs) -> Self {
        let (ops, inputs) = Default::default();
        let mut all = Self { ops, inputs, are_unsigned: false, is_scan: false, lapse: None };
        for &sign in signs {
            match sign {
                Sign::Kin(op) => all.ops.extend([op]),
                Sign::Operand(_, _, quality) => all.inputs.extend([quality]),
                Sign::Exactly(op) => all.are_unsigned |= is_unsigned(op),
                Sign::GroupOperation(_, kind) => {
                    all.is_scan |= kind != GroupOperation::Reduce as u32;
                }
                _ => {}
            }
        }
        all
    }

    pub(crate) fn cross_lanes(&self) -> bool {
        self.ops.iter().any(|op| op.row().effect == Effect::Convergent)
    }

    pub(crate) fn are_conversions(&self) -> bool {
        self.ops.iter().all(|op| op.row().family == Family::Conversion)
    }
}

impl Clues {
    pub fn site(&self) -> Option<CrashSite> {
        CrashSite::of(&self.frames)
    }

    pub(crate) fn operations(&self) -> Option<&Operations> {
        if let Form::Operations(operations) = &self.form { Some(operations) } else { None }
    }

    /// Whether an edit of this kind cures it. `None` if none was tried.
    pub(crate) fn is_cured(&self, is_of_kind: fn(&Cure) -> bool) -> Option<bool> {
        self.operations().map(|_| self.cures.iter().any(is_of_kind))
    }

    /// Whether it needs every class of input that the other does, and more.
    pub(crate) fn is_narrower_than(&self, other: &Self) -> bool {
        self.operations().zip(other.operations()).is_some_and(|(own, theirs)| {
            own.inputs != theirs.inputs && own.inputs.is_superset(&theirs.inputs)
        })
    }

    /// `None` where the repro is too large or too slow for them to say anything, or time runs out:
    /// a cure that went untried would look like one that failed.
    pub fn gather(dossier: &Dossier, target: &mut dyn Target) -> Option<Self> {
        let (repro, goal) = (dossier.repro, dossier.repro.goal());
        if !dossier.reduction?.finished || goal == Goal::Timeout {
            return None;
        }
        let signs = TracedCase::of(repro, dossier.features, dossier.options).culprit(repro).signs;
        let form = Form::of(repro, dossier.observed, &signs);
        let (passes, cures, culprits) = Default::default();
        let clues = Self { goal, frames: repro.frames(), passes, cures, form, culprits };
        // Each crash costs a worker, and the stack or the message says more than a cure would.
        match repro.failure().symptom.verdict() {
            Verdict::Mismatch => trials::ask(dossier, target, &signs, clues),
            _ => Some(clues),
        }
    }
}

impl fmt::Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn(built_in) => write!(f, "storing the built-in {built_in:?}"),
            Self::Producer(op) => write!(f, "comparing the result of {op} with a constant"),
            Self::Consumer(op) => write!(f, "{op} of a masked input"),
        }
    }
}

impl fmt::Display for Cure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Width(ScalarType::Int { bits, .. }) => {
                return write!(f, "another width than {bits} bits");
            }
            Self::Width(ty) => return write!(f, "another type than {ty}"),
            Self::Signedness => "a type of the other signedness",
            Self::Rounding => "no rounding mode",
            Self::Saturation => "no saturation",
            Self::Wrapping => "no wrap decorations",
            Self::Specialization => "computing it after specialization",
            Self::Constants => "inputs in place of constants",
            Self::Uniformity => "an operand for each lane",
            Self::OtherCode => "removing the code beside it",
            Self::SizeAtLaunch => "a workgroup size stated in the module",
            Self::Optimiser => "switching the optimiser off",
        })
    }
}
