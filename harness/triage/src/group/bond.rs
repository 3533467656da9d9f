//! Which clues show that two findings have one cause.
//!
//! No clue but a stack or a culprit is enough alone: one pass holds many bugs, and one edit cures many.

use crate::{
    clues::{Clues, Culprit, Cure, Form, Lapse, Operations, Slip},
    recognise::CrashSite,
    reduce::{Quality, kin},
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
    /// The same part of each fails in a plainer program, and the same passes are to blame.
    Culprit {
        part: Culprit,
        passes: &'a BTreeSet<String>,
        needs_size_at_launch: bool,
    },
    /// Whichever rule of atomics a wrong result breaks is chance.
    Update(Op, &'a BTreeSet<String>),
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
    /// One rewrite of an operation overlooks a float control, whatever feeds it and on any input.
    Lapse(Lapse),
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
    let mut all = responses(clues);
    let needs_size_at_launch = clues.cures.contains(&Cure::SizeAtLaunch);
    all.extend(clues.culprits.iter().map(|&culprit| {
        let part = match culprit {
            Culprit::Producer(op) => Culprit::Producer(kin(op)),
            Culprit::Consumer(op) => Culprit::Consumer(kin(op)),
            Culprit::BuiltIn(_) => culprit,
        };
        Bond::Culprit { part, passes: &clues.passes, needs_size_at_launch }
    }));
    // An invocation that does not know its place spoils the record of any atomic.
    if let Form::Program { updates, .. } = &clues.form
        && clues.culprits.is_empty()
        && !needs_size_at_launch
        && matches!(clues.goal, Goal::IllegalRecord(_) | Goal::WrongValue)
    {
        all.extend(updates.iter().map(|&op| Bond::Update(op, &clues.passes)));
    }
    all
}

fn responses(clues: &Clues) -> Vec<Bond<'_>> {
    let has = |cure| clues.cures.contains(&cure);
    let bond = |goal: &Goal, also| {
        let mut cures = clues.cures.clone();
        cures.retain(|cure| match (cure, &also) {
            (Cure::Width(_) | Cure::Signedness, Likeness::Specialized(_)) => false,
            // A kernel's types have no signedness, so its repro cannot have that cure.
            (Cure::Signedness, Likeness::Operations { .. }) => false,
            // Another width only moves the limits, so that the value needs no saturation.
            // One function folds a conversion's limits at every width.
            (Cure::Width(_), Likeness::Operations { inputs, .. }) => {
                !(has(Cure::Saturation) || has(Cure::Constants) && inputs.contains(&Quality::Large))
            }
            // These tell only of what feeds the operation.
            (Cure::Constants | Cure::Uniformity, Likeness::Lapse(_)) => false,
            // Flushing is asked for width by width, so another width always cures.
            (Cure::Width(_), Likeness::Lapse(lapse)) => lapse.slip != Slip::NotFlushed,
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
        &Form::Program { has_barrier, .. } if has(Cure::SizeAtLaunch) => {
            vec![bond(&Goal::WrongValue, Likeness::Launch { has_barrier })]
        }
        Form::Program { .. } if has(Cure::OtherCode) && !clues.passes.is_empty() => {
            vec![bond(&clues.goal, Likeness::Interference)]
        }
        Form::Program { has_barrier: true, .. } if matches!(clues.goal, Goal::IllegalRecord(_)) => {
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
        all.push(Likeness::Signedness { is_chain: ops.len() > 1 && clues.passes.is_empty() });
    }
    let lapse = operations.lapse.map(|it| Lapse { op: rewritten_as(it, clues), ..it });
    all.extend(lapse.map(Likeness::Lapse));
    if is_specialized {
        all.push(Likeness::Specialized((!operations.are_conversions()).then_some(ops)));
    }
    all
}

/// The operation that stands for those which a compiler would rewrite by the same rules.
fn rewritten_as(lapse: Lapse, clues: &Clues) -> Op {
    use Op::*;
    match lapse.op {
        // A clamp is a minimum of a maximum, but has rules of its own for zeros.
        GlslFClamp | GlslNClamp if lapse.slip == Slip::NotFlushed => GlslFMin,
        GlslNClamp => GlslFClamp,
        // A sum and a minimum across lanes share no arithmetic.
        GroupNonUniformFMin | GroupNonUniformFMax => GroupNonUniformFMin,
        // A pass that asks for the controls once gets all the identities of arithmetic wrong.
        FSub | FMul | FDiv | FNegate if !clues.passes.is_empty() && !lapse.is_folded => FAdd,
        Dot | VectorTimesScalar => FMul,
        op => kin(op),
    }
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
