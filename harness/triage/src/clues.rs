//! What the compiler itself says of a repro's cause: where it crashed, which passes go wrong, and
//! which edits of the repro cure it. Each is found by asking the compiler.

use crate::{
    Dossier, FailingCase,
    name::is_unsigned,
    recognise::{CrashSite, Signs, TracedCase, signs::Sign},
    reduce::{Draft, Observed, Quality, remedies, state_size},
};
use assay_ir::{
    Effect, Family, Op, ScalarType,
    spirv::{Capability, GroupOperation},
};
use assay_oracle::{
    case::{Case, Step},
    goal::{Goal, names_a_symbol},
    judge::judge,
    passes,
    target::Target,
    verdict::{Judgement, Symptom, Verdict},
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
        let mut ops = signs.iter().filter_map(kin);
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
            _ => Self::Program { has_barrier: ops.any(|op| op.row().family == Family::Barrier) },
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
}

impl Operations {
    fn of(signs: &Signs) -> Self {
        let (ops, inputs) = Default::default();
        let mut all = Self { ops, inputs, are_unsigned: false, is_scan: false };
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

    /// `None` where the repro is too large or too slow for them to say anything, or time runs out:
    /// a cure that went untried would look like one that failed.
    pub fn gather(dossier: &Dossier, target: &mut dyn Target) -> Option<Self> {
        let (repro, goal) = (dossier.repro, dossier.repro.goal());
        if !dossier.reduction?.finished || goal == Goal::Timeout {
            return None;
        }
        let signs = TracedCase::of(repro, dossier.features, dossier.options).culprit(repro).signs;
        let form = Form::of(repro, dossier.observed, &signs);
        let (passes, cures) = Default::default();
        let mut clues = Self { goal, frames: repro.frames(), passes, cures, form };
        // Each crash costs a worker, and the stack or the message says more than a cure would.
        if repro.failure().symptom.verdict() != Verdict::Mismatch {
            return Some(clues);
        }
        let mut trials = Trials { dossier, target, are_whole: true };
        clues.passes = trials.passes();
        if signs.contains(&Sign::SizeAtLaunch) && trials.is_cured_by_stated_size() {
            clues.cures.insert(Cure::SizeAtLaunch);
        }
        if !dossier.name.is_structural {
            trials.edit_operations(&signs, &mut clues);
        }
        trials.are_whole.then_some(clues)
    }
}

struct Trials<'a> {
    dossier: &'a Dossier<'a>,
    target: &'a mut dyn Target,
    /// None was left out for want of time.
    are_whole: bool,
}

impl Trials<'_> {
    fn judge(&mut self, case: &Case) -> Option<Judgement> {
        self.are_whole &= !self.dossier.stop.is_due();
        self.are_whole.then(|| judge(case, self.target, self.dossier.options).ok())?
    }

    fn fails_alike(&mut self, case: &Case) -> bool {
        let goal = self.dossier.repro.goal();
        self.judge(case).and_then(|judgement| FailingCase::find(&goal, case, judgement)).is_some()
    }

    /// Whether the first of these that can be judged passes. One that checks nothing cannot.
    fn is_cured_by(&mut self, cases: &[Case]) -> bool {
        let told = cases.iter().find_map(|case| {
            let judgement = self.judge(case)?;
            let checked = judgement.outputs.exact + judgement.outputs.bounded;
            let passes = judgement.verdict == Verdict::Pass && checked > 0;
            (passes || judgement.verdict.is_finding()).then_some(passes)
        });
        told == Some(true)
    }

    fn passes(&mut self) -> BTreeSet<String> {
        let (case, info) = (&self.dossier.repro.case, self.target.info().clone());
        let Some(blamed) = &self.dossier.blame else { return BTreeSet::new() };
        let Some(lists) = info.behaviour.pass_lists else {
            let Some(Step::Run(run)) = case.steps.get(self.dossier.repro.failure().step) else {
                return BTreeSet::new();
            };
            let dumps = self.target.dump_passes(case, run).filter(|dumps| dumps.rest != *blamed);
            return dumps.map(|_| blamed.clone()).into_iter().collect();
        };
        // Passes share code, such as a folder of constants, and chance chose the one that is blamed.
        let usual = BTreeSet::from_iter(lists.expand(&info, &[]).unwrap_or_default());
        let alone = usual.iter().filter(|&pass| {
            let mut alone = case.clone();
            alone.passes = vec![pass.clone()];
            pass != blamed && self.fails_alike(&alone)
        });
        alone.chain([blamed]).map(|pass| passes::name_of(pass).to_owned()).collect()
    }

    fn is_cured_by_stated_size(&mut self) -> bool {
        let Some(observed) = self.dossier.observed else { return false };
        let mut draft = Draft::new(&self.dossier.repro.case, observed);
        state_size(&mut draft, observed.replay.completion.workgroup_size);
        self.is_cured_by(&[draft.to_case()])
    }

    fn edit_operations(&mut self, signs: &Signs, clues: &mut Clues) {
        let Dossier { repro, observed, features, .. } = self.dossier;
        let Some(remedies) = observed.and_then(|observed| remedies(repro, observed, features))
        else {
            return;
        };
        if signs.contains(&Sign::NeedsOtherCode) {
            clues.cures.extend(self.is_cured_by(&[remedies.unedited]).then_some(Cure::OtherCode));
        } else if self.fails_alike(&remedies.unedited) {
            clues.form = Form::Operations(Operations::of(signs));
            let edited = remedies.edited.into_iter();
            clues.cures.extend(edited.filter(|(_, it)| self.is_cured_by(it)).map(|(cure, _)| cure));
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
