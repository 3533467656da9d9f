//! Which clues show that two findings have one cause.
//!
//! No clue but a stack is enough alone: one pass holds many bugs, and one edit cures many.

use crate::{
    clues::{Clues, Cure, Form, Operations},
    recognise::CrashSite,
    reduce::Quality,
};
use assay_ir::{Family, Op, spirv::Capability};
use assay_oracle::goal::Goal;
use std::collections::BTreeSet;

/// Findings that have an equal one are variants of each other.
#[derive(PartialEq, Eq)]
pub(super) enum Bond<'a> {
    Site(CrashSite),
    /// An abort may come from anywhere through one handler, so its whole stack counts.
    Stack(&'a [String]),
    /// The compiler's library lacks functions of one feature.
    MissingFeature(Capability),
    MissingFamily(Option<Family>),
    /// They fail in the same way, in the same passes, and the same edits cure them.
    Response {
        goal: Goal,
        passes: &'a BTreeSet<String>,
        cures: BTreeSet<Cure>,
        also: Likeness<'a>,
    },
}

/// What more it takes.
#[derive(PartialEq, Eq)]
pub(super) enum Likeness<'a> {
    /// The same operations or their kin, on like input.
    Operations {
        ops: &'a BTreeSet<Op>,
        is_scan: bool,
        inputs: BTreeSet<Quality>,
    },
    /// Other operations, where both a pass and a telling cure are known.
    Inputs {
        inputs: BTreeSet<Quality>,
        is_high_bit: bool,
        cross_lanes: bool,
        is_scan: bool,
    },
    /// The compiler goes by a type's signedness, whatever the operation.
    Signedness {
        is_chain: bool,
    },
    /// Specialization has an evaluator of its own, which goes wrong at many widths and on any input.
    /// `None` stands for the conversions, or for whatever is refused.
    Specialized(Option<&'a BTreeSet<Op>>),
    Interference,
    Launch {
        has_barrier: bool,
    },
    /// Atomics break the same rule, and only across a barrier.
    Barrier,
}

pub(super) fn bonds(clues: &Clues) -> Vec<Bond<'_>> {
    if let Some(site) = clues.site() {
        let is_innermost = site.is_top_of(&clues.frames);
        return vec![if is_innermost { Bond::Site(site) } else { Bond::Stack(&clues.frames) }];
    }
    let has = |cure| clues.cures.contains(&cure);
    let bond = |goal: &Goal, also| {
        let mut cures = clues.cures.clone();
        cures.retain(|cure| match (cure, &also) {
            (Cure::Width(_) | Cure::Signedness, Likeness::Specialized(_)) => false,
            // A kernel's types have no signedness, so its repro cannot have that cure.
            (Cure::Signedness, Likeness::Operations { .. }) => false,
            // Another width only moves the limits, so that the value needs no saturation.
            (Cure::Width(_), Likeness::Operations { .. }) => !has(Cure::Saturation),
            _ => true,
        });
        Bond::Response { goal: goal.clone(), passes: &clues.passes, cures, also }
    };
    match &clues.form {
        Form::Operations(operations) => {
            // One malformed result is refused in other words by each instruction that uses it.
            let goal = match &clues.goal {
                Goal::InvalidOutput(_) if has(Cure::Signedness) || has(Cure::Wrapping) => {
                    &Goal::InvalidOutput(String::new())
                }
                goal => goal,
            };
            likenesses(clues, operations).into_iter().map(|also| bond(goal, also)).collect()
        }
        // An invocation that does not know its place can fail in any way.
        &Form::Program { has_barrier } if has(Cure::SizeAtLaunch) => {
            vec![bond(&Goal::WrongValue, Likeness::Launch { has_barrier })]
        }
        Form::Program { .. } if has(Cure::OtherCode) && !clues.passes.is_empty() => {
            vec![bond(&clues.goal, Likeness::Interference)]
        }
        Form::Program { has_barrier: true } if matches!(clues.goal, Goal::IllegalRecord(_)) => {
            vec![bond(&clues.goal, Likeness::Barrier)]
        }
        Form::Program { .. } => Vec::new(),
        Form::MissingFunction { capabilities, ops } if capabilities.is_empty() => {
            let mut families = ops.iter().map(|op| op.row().family);
            vec![Bond::MissingFamily(families.find(|&family| family != Family::Composite))]
        }
        Form::MissingFunction { capabilities, .. } => {
            capabilities.iter().copied().map(Bond::MissingFeature).collect()
        }
        Form::Specialized => vec![bond(&clues.goal, Likeness::Specialized(None))],
    }
}

fn likenesses<'a>(clues: &Clues, operations: &'a Operations) -> Vec<Likeness<'a>> {
    let Operations { ops, are_unsigned, is_scan, .. } = operations;
    let (is_scan, has) = (*is_scan, |cure| clues.cures.contains(&cure));
    let inputs: BTreeSet<_> = operations.inputs.iter().map(coarse).collect();
    let mut all = vec![Likeness::Operations { ops, is_scan, inputs: inputs.clone() }];
    // Specialization evaluates each kind of operation in code of its own.
    let is_specialized = has(Cure::Specialization);
    if !clues.passes.is_empty() && clues.cures.iter().any(is_telling) && !is_specialized {
        let is_high_bit = *are_unsigned && inputs.contains(&Quality::Negative);
        let cross_lanes = operations.cross_lanes();
        all.push(Likeness::Inputs { inputs, is_high_bit, cross_lanes, is_scan });
    }
    if has(Cure::Signedness) {
        all.push(Likeness::Signedness { is_chain: ops.len() > 1 });
    }
    if is_specialized {
        all.push(Likeness::Specialized((!operations.are_conversions()).then_some(ops)));
    }
    all
}

/// A compiler may flush a subnormal to zero, and what is infinite is large.
fn coarse(quality: &Quality) -> Quality {
    match quality {
        Quality::Subnormal => Quality::Zero,
        Quality::Infinite => Quality::Large,
        other => *other,
    }
}

/// The others cure every bug of a whole part of the compiler.
fn is_telling(cure: &Cure) -> bool {
    !matches!(cure, Cure::Constants | Cure::Optimiser)
}
