//! The cases that ask a compiler about a repro: edits that may cure it, and its parts alone.

use super::{Arrival, Definition, Expression, Reach, emit::Frame, lift};
use crate::{
    FailingCase,
    clues::{Culprit, Cure, Pivot},
    reduce::Observed,
};
use assay_ir::{
    Decoration, Decorations, Features,
    FloatFormat::{F16, F32, F64},
    ScalarType,
    spirv::{
        BuiltIn,
        Decoration::{NoSignedWrap, NoUnsignedWrap, SaturatedConversion},
    },
};
use assay_oracle::case::Case;
use std::collections::BTreeSet;

pub struct Remedies {
    /// The operations with no program around them. Unless this fails, an edit of it shows nothing.
    pub unedited: Case,
    /// For each edit, the ways to make it. Not all are valid, or offered by the target.
    pub edited: Vec<(Cure, Vec<Case>)>,
    /// Plainer programs, each with what is to blame if it fails.
    pub halves: Vec<(Culprit, Case)>,
    pub pivot: Option<Pivot>,
}

pub fn remedies(repro: &FailingCase, observed: &Observed, features: &Features) -> Option<Remedies> {
    let graph = lift::graph(observed, repro, Reach::Data);
    let expression = graph.rooted_at(graph.operations().next_back()?);
    let frame = Frame::new(&repro.case, observed, features);
    let emit = |form: &Expression| frame.emit(std::slice::from_ref(form));
    let edited = expression.remedies().into_iter().map(|(cure, forms)| {
        (cure, forms.iter().filter(|&form| *form != expression).filter_map(emit).collect())
    });
    let halves = expression.halves().into_iter();
    Some(Remedies {
        unedited: emit(&expression)?,
        edited: edited.collect(),
        halves: halves.filter_map(|(culprit, half)| Some((culprit, emit(&half)?))).collect(),
        pivot: expression.pivot(),
    })
}

/// For each built-in that a repro reads, a case that only stores it, launched as the repro is.
pub fn echoes(
    repro: &FailingCase,
    observed: &Observed,
    features: &Features,
) -> Vec<(BuiltIn, Case)> {
    let (module, frame) = (observed.module(), Frame::new(&repro.case, observed, features));
    let echo = |variable| {
        let built_in = module[variable].decorations.built_in()?;
        let shape = module.types.shape(module.types.pointee(module[variable].ty)?)?;
        Some((built_in, frame.echo(observed, built_in, shape)?))
    };
    module.reachable_values().into_iter().filter_map(echo).collect()
}

impl Expression {
    fn remedies(&self) -> Vec<(Cure, Vec<Self>)> {
        let rounding = self.without(|it| matches!(it, Decoration::Rounding(_)));
        let saturation = self.without(|it| *it == Decoration::Flag(SaturatedConversion));
        let wrapping =
            self.without(|it| matches!(it, Decoration::Flag(NoSignedWrap | NoUnsignedWrap)));
        let late = self.after_specialization();
        let loaded = late.arriving(&[Arrival::Constant, Arrival::Specialized], Arrival::Uniform);
        let mut all = vec![
            (Cure::Rounding, vec![rounding]),
            (Cure::Saturation, vec![saturation]),
            (Cure::Wrapping, vec![wrapping]),
            (Cure::Specialization, vec![late]),
            (Cure::Constants, vec![loaded]),
        ];
        if self.nodes.iter().any(|node| node.is_convergent()) {
            let per_lane = self.arriving(&[Arrival::Uniform], Arrival::PerLane);
            all.push((Cure::Uniformity, vec![per_lane]));
        }
        let shapes = self.leaves().chain(self.operations()).filter_map(|at| self.nodes[at].shape());
        for ty in shapes.map(|(scalar, _)| scalar).collect::<BTreeSet<_>>() {
            let (named, others) = match ty {
                ScalarType::Bool => continue,
                ScalarType::Float(_) => (ty, [F32, F16, F64].map(ScalarType::Float)),
                ScalarType::Int { bits, signed } => {
                    let flipped = self.retyped(ty, ScalarType::Int { bits, signed: !signed });
                    all.push((Cure::Signedness, vec![flipped]));
                    let others = [32, 16, 64].map(|bits| ScalarType::Int { bits, signed });
                    (ScalarType::unsigned(bits), others)
                }
            };
            if ty.bits() != 32 {
                all.push((Cure::Width(named), others.map(|other| self.retyped(ty, other)).into()));
            }
        }
        all
    }

    fn without(&self, is_dropped: impl Fn(&Decoration) -> bool) -> Self {
        self.operations().fold(self.clone(), |edited, index| {
            edited.with_application(index, |it| it.decorations.retain(|own| !is_dropped(own)))
        })
    }

    pub(super) fn after_specialization(&self) -> Self {
        self.operations().fold(self.clone(), |edited, index| {
            edited.with_application(index, |application| application.at_specialization = false)
        })
    }

    fn arriving(&self, old: &[Arrival], new: Arrival) -> Self {
        self.with(|edited| {
            for node in &mut edited.nodes {
                if node.arrival().is_some_and(|arrival| old.contains(&arrival)) {
                    node.source = Definition::Leaf(new);
                }
            }
        })
    }
}
