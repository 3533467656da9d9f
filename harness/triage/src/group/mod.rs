//! From the findings of one target to their causes.
//!
//! A narrow form of a bug gets an id of its own only if it happens to be found before the broad form.
//! Grouping them afterwards keeps the order of the cases, and so the threads and shards, out of the ids.
//! What is left is joined by what the compiler says of it, which is its [`Clues`].

mod bond;

use crate::{
    clues::{Clues, Cure},
    recognise::BugPatterns,
};
use assay_oracle::verdict::Verdict;
use bond::bonds;
use std::collections::{BTreeMap, BTreeSet};

/// What grouping needs to know of a finding.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub id: String,
    pub verdict: Verdict,
    pub patterns: BugPatterns,
    /// Its own, and those of the variants that it has already.
    pub clues: Vec<Clues>,
    /// Something keeps it from being new.
    pub is_excused: bool,
    /// It is a known bug of this very build, which therefore has no regression for it to hide.
    pub is_of_same_build: bool,
    /// A baseline has an entry for it, which it keeps.
    pub is_listed: bool,
    /// It would turn a run green, and so may stand for no other finding.
    pub would_hide: bool,
}

/// For each id, that of the finding which stands for it. A cause stands for itself.
pub type Causes = BTreeMap<String, String>;

/// Gives a cause to every finding, and to every id that an `earlier` grouping folded into another.
/// The order of the findings does not matter.
pub fn group(findings: &[Candidate], earlier: &Causes) -> Causes {
    let mut causes: Causes = findings.iter().map(|it| (it.id.clone(), it.id.clone())).collect();
    for (id, cause) in earlier {
        causes.entry(id.clone()).or_insert_with(|| id.clone());
        fold(&mut causes, id, cause);
    }
    // Of two that explain each other, the one with the plainer id stays.
    let mut plainest_first: Vec<_> = findings.iter().collect();
    plainest_first.sort_by_key(|finding| (finding.id.len(), &finding.id));
    for narrow in plainest_first.iter().rev().filter(|finding| !finding.is_listed) {
        let is_cause = |broad: &Candidate| causes[&broad.id] == broad.id;
        if let Some(broad) = plainest_first.iter().find(|it| is_cause(it) && it.explains(narrow)) {
            fold(&mut causes, &narrow.id, &broad.id);
        }
    }
    for (variant, cause) in by_clues(&plainest_first, &causes) {
        fold(&mut causes, &variant.id, &cause.id);
    }
    causes
}

/// Gives the cause of `other` to all that `id` stands for, which is nothing if it is a variant already.
fn fold(causes: &mut Causes, id: &str, other: &str) {
    let new = causes.get(other).map_or(other, String::as_str).to_owned();
    causes.values_mut().filter(|cause| *cause == id).for_each(|cause| cause.clone_from(&new));
}

/// Each cause that a chain of bonds joins to a plainer or a listed one, with that one.
fn by_clues<'a>(
    plainest_first: &[&'a Candidate],
    causes: &Causes,
) -> Vec<(&'a Candidate, &'a Candidate)> {
    let with_bonds = |&cause: &&'a Candidate| {
        let members = plainest_first.iter().filter(|it| causes[&it.id] == cause.id);
        let all = Vec::from_iter(members.flat_map(|it| &it.clues));
        // A narrower form may be of another bug, which it would tie to this one.
        let broadest = all.iter().filter(|it| !all.iter().any(|other| it.is_narrower_than(other)));
        (cause, Vec::from_iter(broadest.copied().flat_map(bonds)))
    };
    let all = plainest_first.iter().filter(|it| causes[&it.id] == it.id).map(with_bonds);
    let (listed, mut free): (Vec<_>, Vec<_>) = all.partition(|(finding, _)| finding.is_listed);
    let (mut listed, mut pairs) = (listed.into_iter(), Vec::new());
    while let Some((cause, mut held)) =
        listed.next().or_else(|| (!free.is_empty()).then(|| free.remove(0)))
    {
        while let Some(joined) = free.iter().position(|(other, own)| {
            cause.may_stand_for(other) && own.iter().any(|bond| held.contains(bond))
        }) {
            let (variant, own) = free.remove(joined);
            held.extend(own);
            pairs.push((variant, cause));
        }
    }
    pairs
}

impl Candidate {
    /// Clues are no proof, so they excuse nothing that could be a regression.
    fn may_stand_for(&self, other: &Self) -> bool {
        self.verdict == other.verdict
            && (self.is_excused == other.is_excused || self.is_of_same_build)
    }

    fn explains(&self, other: &Self) -> bool {
        self.id != other.id
            && self.verdict == other.verdict
            && !self.would_hide
            && self.patterns.cover(&other.patterns)
            && !self.crashes_apart_from(other)
            && !self.needs_more_than(other)
            && !self.slips_unlike(other)
    }

    /// A narrower form of a bug needs all that the bug does, whatever the patterns say.
    fn needs_more_than(&self, other: &Self) -> bool {
        let kinds: [fn(&Cure) -> bool; 2] =
            [|cure| matches!(cure, Cure::Width(_)), |cure| *cure == Cure::Constants];
        kinds.into_iter().any(|is_of_kind| {
            let [own, theirs] = [self, other].map(|it| it.answers(|it| it.is_cured(is_of_kind)));
            own == [true].into() && theirs == [false].into()
        })
    }

    /// A lost sign, a wrong comparison and a value that is plainly wrong are three bugs, even of one
    /// operation on like input.
    fn slips_unlike(&self, other: &Self) -> bool {
        let slip = |clues: &Clues| Some(clues.operations()?.lapse.map(|lapse| lapse.slip));
        let [own, theirs] = [self, other].map(|it| it.answers(slip));
        // What is wrong on ordinary input may be wrong in any way on the rest.
        let is_broad =
            self.clues.iter().filter_map(Clues::operations).any(|it| it.inputs.is_empty());
        !is_broad && !own.is_empty() && !theirs.is_empty() && own.is_disjoint(&theirs)
    }

    fn answers<T: Ord>(&self, question: impl Fn(&Clues) -> Option<T>) -> BTreeSet<T> {
        self.clues.iter().filter_map(question).collect()
    }

    fn crashes_apart_from(&self, other: &Self) -> bool {
        let [own, theirs] = [self, other].map(|it| it.answers(Clues::site));
        self.patterns.are_of_one_site() && !own.is_empty() && !theirs.is_subset(&own)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        clues::{Culprit, Form, Lapse, Operations, Slip},
        name::name,
        recognise::{Suspect, signs::Sign},
        reduce::Quality,
    };
    use assay_ir::{Op, ScalarType};
    use assay_oracle::goal::Goal;

    fn finding(id: &str, signs: &[Sign]) -> Candidate {
        let (goal, signs) = (Goal::WrongValue, signs.iter().copied().collect());
        let (name, passes) = (name(&goal, None, &signs), [].into());
        let repro = Suspect { failure: 0, example: 0, goal, signs, passes, stack: None, name };
        let mut patterns = BugPatterns::default();
        patterns.learn(&repro, &repro);
        let (id, verdict) = (id.to_owned(), Verdict::Mismatch);
        let (clues, is_excused, is_of_same_build, is_listed, would_hide) = Default::default();
        Candidate {
            id,
            verdict,
            patterns,
            clues,
            is_excused,
            is_of_same_build,
            is_listed,
            would_hide,
        }
    }

    /// A wrong value of one operation, which no other finding's patterns cover.
    fn cured(id: &str, op: Op, inputs: &[Quality], pass: &str, cures: &[Cure]) -> Candidate {
        let (ops, inputs) = ([op].into(), inputs.iter().copied().collect());
        let clues = Clues {
            goal: Goal::WrongValue,
            frames: Vec::new(),
            passes: pass.split_whitespace().map(String::from).collect(),
            cures: cures.iter().copied().collect(),
            form: Form::Operations(Operations {
                ops,
                inputs,
                are_unsigned: false,
                is_scan: false,
                lapse: None,
            }),
            culprits: BTreeSet::new(),
        };
        Candidate { clues: vec![clues], patterns: BugPatterns::default(), ..finding(id, &[]) }
    }

    const NARROW: &[Cure] = &[Cure::Width(ScalarType::unsigned(8))];

    fn are_one(first: &Candidate, second: Candidate) -> bool {
        let causes = group(&[first.clone(), second.clone()], &Causes::new());
        assert_eq!(causes, group(&[second.clone(), first.clone()], &Causes::new()));
        causes[&first.id] == causes[&second.id]
    }

    #[test]
    fn other_operations_are_variants_only_with_the_same_pass_cure_and_input() {
        use {Op::*, Quality::*};
        let divide = cured("a", SDiv, &[Negative], "widen", NARROW);
        assert!(are_one(&divide, cured("b", GlslSMin, &[Negative], "widen", NARROW)));
        assert!(!are_one(&divide, cured("b", GlslSMin, &[Negative], "fold", NARROW)));
        assert!(!are_one(&divide, cured("b", GlslSMin, &[], "widen", NARROW)));
        assert!(!are_one(&divide, cured("b", GlslSMin, &[Negative], "widen", &[Cure::Rounding])));
        let specialized = &[NARROW[0], Cure::Specialization];
        for (pass, cures) in [("", NARROW), ("fold", &[Cure::Constants]), ("spec", specialized)] {
            let divide = cured("a", SDiv, &[], pass, cures);
            assert!(!are_one(&divide, cured("b", GlslSMin, &[], pass, cures)));
        }
    }

    #[test]
    fn a_bug_that_needs_a_width_or_a_constant_does_not_cover_one_that_needs_neither() {
        let with_patterns = |id, cures| Candidate {
            patterns: finding(id, &[Sign::Kin(Op::SDiv)]).patterns,
            ..cured(id, Op::SDiv, &[], "", cures)
        };
        for cures in [NARROW, &[Cure::Constants]] {
            let findings = [with_patterns("a", cures), with_patterns("always", &[])];
            assert_eq!(group(&findings, &Causes::new())["always"], "always");
        }
    }

    #[test]
    fn a_narrower_form_ties_its_bug_to_no_other() {
        let convert = |id, inputs| cured(id, Op::FConvert, inputs, "", &[Cure::Rounding]);
        let mut broad = convert("a", &[]);
        broad.clues.extend(convert("narrower", &[Quality::Subnormal]).clues);
        assert!(!are_one(&broad, convert("b", &[Quality::Subnormal])));
    }

    #[test]
    fn a_subnormal_is_a_variant_of_zero_and_nan_is_not() {
        let on = |id, quality| cured(id, Op::GlslAtan2, &[quality], "", &[]);
        assert!(are_one(&on("a", Quality::Zero), on("b", Quality::Subnormal)));
        assert!(!are_one(&on("a", Quality::Zero), on("b", Quality::Nan)));
    }

    #[test]
    fn chains_go_by_the_part_that_fails_with_a_plain_partner() {
        use {Culprit::*, Op::*};
        let chain = |id, op, culprit| {
            let mut finding = cured(id, op, &[], "", &[]);
            finding.clues[0].culprits.insert(culprit);
            finding
        };
        let maximum = chain("a", UMod, Consumer(GlslSMax));
        assert!(are_one(&maximum, chain("b", BitwiseAnd, Consumer(GlslSMin))));
        assert!(!are_one(&maximum, chain("b", BitwiseAnd, Producer(GlslSMax))));
        assert!(!are_one(&maximum, chain("b", BitwiseAnd, Consumer(SDiv))));
    }

    #[test]
    fn a_lost_float_control_goes_by_its_operation_on_any_input() {
        use {Op::*, Quality::*, Slip::*};
        let lapse = |id, op, input, slip, is_folded| {
            let mut finding = cured(id, op, &[input], "", &[]);
            if let Form::Operations(operations) = &mut finding.clues[0].form {
                operations.lapse = Some(Lapse { slip, op, is_folded });
            }
            finding
        };
        let sum = lapse("a", GroupNonUniformFAdd, Infinite, SpecialValue, false);
        assert!(are_one(&sum, lapse("b", GroupNonUniformFAdd, Negative, SpecialValue, false)));
        assert!(!are_one(&sum, lapse("b", GroupNonUniformFAdd, Negative, SpecialValue, true)));
        assert!(!are_one(&sum, lapse("b", GroupNonUniformFAdd, Subnormal, NotFlushed, false)));
        assert!(!are_one(&sum, lapse("b", GroupNonUniformFMin, Nan, SpecialValue, false)));
    }

    #[test]
    fn a_bug_on_zeros_covers_only_those_that_slip_as_it_does() {
        let clamp = |id, inputs, slip: Option<Slip>| {
            let op = Op::GlslFClamp;
            let mut clamp = cured(id, op, inputs, "", &[]);
            if let Form::Operations(operations) = &mut clamp.clues[0].form {
                operations.lapse = slip.map(|slip| Lapse { slip, op, is_folded: false });
            }
            Candidate { patterns: finding(id, &[Sign::Kin(op)]).patterns, ..clamp }
        };
        let slips = [None, Some(Slip::SpecialValue), Some(Slip::NanCompared)];
        for (own, theirs) in slips.into_iter().flat_map(|own| slips.map(|theirs| (own, theirs))) {
            let narrow = clamp("narrow", &[Quality::Zero, Quality::Nan], theirs);
            assert_eq!(are_one(&clamp("a", &[Quality::Zero], own), narrow), own == theirs);
        }
    }

    #[test]
    fn crashes_go_by_their_frames() {
        let crash = |id, op, frames: &str| {
            let mut finding = cured(id, op, &[], "", &[]);
            finding.clues[0].frames = frames.split(' ').map(String::from).collect();
            finding
        };
        assert!(are_one(&crash("a", Op::IAdd, "f"), crash("b", Op::FMul, "f")));
        assert!(!are_one(&crash("a", Op::IAdd, "f"), crash("b", Op::IAdd, "g")));
        assert!(are_one(&crash("a", Op::IAdd, "f g one"), crash("b", Op::FMul, "f g other")));
        let aborted = |id, caller| crash(id, Op::IAdd, &format!("libc.so.6 fatal report {caller}"));
        assert!(!are_one(&aborted("a", "one"), aborted("b", "other")));
    }

    #[test]
    fn missing_functions_go_by_their_feature_or_else_their_family() {
        use {Op::*, assay_ir::spirv::Capability};
        let missing = |id, op, capability: Option<Capability>| {
            let (mut finding, capabilities) =
                (cured(id, op, &[], "", &[]), capability.into_iter().collect());
            finding.clues[0].form = Form::MissingFunction { capabilities, ops: [op].into() };
            finding
        };
        let (carry, ballot) =
            (missing("a", IAddCarry, None), Some(Capability::GroupNonUniformBallot));
        assert!(are_one(&carry, missing("b", UMulExtended, None)));
        assert!(!are_one(&carry, missing("b", Dot, None)));
        assert!(!are_one(&carry, missing("b", SDot, Some(Capability::DotProduct))));
        let broadcast = missing("a", GroupNonUniformBroadcastFirst, ballot);
        assert!(are_one(&broadcast, missing("b", GroupNonUniformInverseBallot, ballot)));
    }

    #[test]
    fn clues_excuse_nothing_on_another_build() {
        let new = |id| cured(id, Op::SDiv, &[], "widen", NARROW);
        let excused = Candidate { is_excused: true, ..new("long") };
        let known = Candidate { is_listed: true, ..excused.clone() };
        assert!(!are_one(&excused, new("a")) && !are_one(&excused, new("longer")));
        assert!(!are_one(&known, new("a")));
        let of_same_build = Candidate { is_of_same_build: true, ..known };
        assert_eq!(group(&[of_same_build, new("a")], &Causes::new())["a"], "long");
    }

    fn causes(pairs: &[(&str, &str)]) -> Causes {
        pairs.iter().map(|&(id, cause)| (id.to_owned(), cause.to_owned())).collect()
    }

    #[test]
    fn every_finding_has_the_same_cause_in_any_order() {
        let mut findings = [
            finding("a", &[Sign::Loop, Sign::Call]),
            finding("loop", &[Sign::Loop]),
            finding("loop-twin", &[Sign::Loop]),
            finding("switch", &[Sign::Switch]),
        ];
        let expected =
            causes(&[("a", "loop"), ("loop", "loop"), ("loop-twin", "loop"), ("switch", "switch")]);
        for _ in 0..findings.len() {
            findings.rotate_left(1);
            assert_eq!(group(&findings, &Causes::new()), expected);
        }
    }

    #[test]
    fn what_was_folded_earlier_follows_its_cause() {
        let findings = [finding("call", &[Sign::Loop, Sign::Call]), finding("loop", &[Sign::Loop])];
        assert_eq!(
            group(&findings, &causes(&[("gone", "call")])),
            causes(&[("gone", "loop"), ("call", "loop"), ("loop", "loop")])
        );
    }

    #[test]
    fn a_known_bug_keeps_its_id_and_hides_no_new_one() {
        let (narrow, broad) =
            (finding("call", &[Sign::Loop, Sign::Call]), finding("loop", &[Sign::Loop]));
        for findings in [
            [Candidate { is_listed: true, ..narrow.clone() }, broad.clone()],
            [Candidate { verdict: Verdict::Crash, ..narrow.clone() }, broad.clone()],
            [narrow, Candidate { would_hide: true, ..broad }],
        ] {
            let apart = causes(&[("call", "call"), ("loop", "loop")]);
            assert_eq!(group(&findings, &Causes::new()), apart);
        }
    }
}
