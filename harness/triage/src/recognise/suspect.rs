//! From a judgement to the failures in it that may each have another cause.

use super::{
    CrashSite,
    handover::{self, Gist},
    signs::{Sign, Signs, Trail, is_telling},
};
use crate::{
    FailingCase,
    name::{self, Code, Name, is_told_by_message},
    reduce::{Draft, Observed, Slicer},
};
use assay_ir::{Features, ValueId};
use assay_oracle::{
    case::{Case, bits_at},
    goal::Goal,
    judge::JudgeOptions,
    passes,
    stack::Stack,
    verdict::{Judgement, Symptom},
};
use std::collections::{BTreeMap, BTreeSet};

/// Of the wrong values of one store, those of this many invocations are looked at.
const MOST_INVOCATIONS: usize = 8;

/// One failure, or one wrong value of it.
#[derive(Clone)]
pub struct Suspect {
    pub failure: usize,
    pub example: usize,
    pub goal: Goal,
    pub signs: Signs,
    /// The optimiser's passes that ran. Of a repro, only the one that its bug is known by, if any.
    pub passes: BTreeSet<String>,
    /// Of a crash whose message does not tell it from others.
    pub stack: Option<Stack>,
    /// What it would be called if it were reduced already.
    pub name: Name,
}

impl Suspect {
    pub fn site(&self) -> Option<CrashSite> {
        CrashSite::of(&self.stack.as_ref()?.top())
    }

    /// A bug of an optimiser's pass over memory or control flow shows in many shapes of program, so
    /// the pass names it better than the repro does.
    pub fn put_down_to(&mut self, pass: Option<&str>) {
        let telling = pass.filter(|_| self.name.is_structural && !is_told_by_message(&self.goal));
        let Some(pass) = telling.map(passes::name_of) else { return self.passes.clear() };
        self.name.replace_with_pass(&self.goal, pass);
        // A preset hides its passes, and is kept as it is.
        if self.passes.contains(pass) {
            self.passes.retain(|other| other == pass);
        }
    }
}

/// A failing case with the interpreter's trace of it.
pub struct TracedCase<'a> {
    pub case: &'a Case,
    pub judgement: &'a Judgement,
    /// `None` where the failure is that of an expectation, which no dispatch is to blame for.
    pub observed: Option<Observed>,
    /// The other stages of a draw.
    others: Vec<Observed>,
}

impl<'a> TracedCase<'a> {
    pub fn new(
        case: &'a Case,
        judgement: &'a Judgement,
        focus: [u32; 3],
        features: &Features,
        options: &JudgeOptions,
    ) -> Self {
        let step = judgement.failures.first().map_or(0, |failure| failure.step);
        let mut others =
            Observed::stages(case, judgement, step, focus, features, options).unwrap_or_default();
        let observed =
            (!others.is_empty()).then(|| others.remove(Observed::most_telling(&others, judgement)));
        Self { case, judgement, observed, others }
    }

    /// In the order in which they execute.
    fn stages(&self) -> Vec<&Observed> {
        let mut all = Vec::from_iter(self.observed.iter().chain(&self.others));
        all.sort_by_key(|it| it.stage);
        all
    }

    pub fn of(failing: &'a FailingCase, features: &Features, options: &JudgeOptions) -> Self {
        Self::new(&failing.case, &failing.judgement, failing.invocation(), features, options)
    }

    pub fn failing(&self, suspect: &Suspect) -> FailingCase {
        FailingCase {
            case: self.case.clone(),
            judgement: self.judgement.clone(),
            failure: suspect.failure,
            example: suspect.example,
        }
    }

    /// Within one check, those with the fewest signs come first: they are the easiest to reduce.
    pub fn suspects(&self) -> Vec<Suspect> {
        let stages =
            Vec::from_iter(self.stages().into_iter().map(|it| (it, Slicer::new(it.module()))));
        let mut all = Vec::new();
        for (index, failure) in self.judgement.failures.iter().enumerate() {
            let mut found = Vec::new();
            for (store, examples) in samples(&failure.symptom) {
                let trail = self.trail(&stages, &failure.symptom, store);
                found.extend(
                    examples
                        .into_iter()
                        .map(|example| self.suspect(trail.as_ref(), index, example, false)),
                );
            }
            found.sort_by_key(|suspect| suspect.signs.len());
            all.extend(found);
        }
        all
    }

    /// The one failure of a repro. All that is left in a repro belongs to it, but for its record of the lanes.
    pub fn culprit(&self, failing: &FailingCase) -> Suspect {
        let trail = self.observed.as_ref().map(|observed| {
            let (module, recorders) = (observed.module(), observed.lane_recorders());
            let slicer = Slicer::new(module);
            let roots: Vec<_> =
                slicer.writes().filter(|write| !recorders.contains(write)).collect();
            let mut trail = match failing.goal().is_in_values() {
                true => Trail::new(observed, &slicer, &roots),
                false => Trail::with_dead_code(observed, &slicer, &roots),
            };
            if let Some((store, _)) =
                failing.wrong_value().and_then(|wrong| observed.writer_of(wrong))
            {
                let needed = slicer.slice(recorders.into_iter().chain([store])).values;
                let is_other_code = |value| !needed.contains(&value) && is_telling(module, value);
                trail.signs.extend(
                    module
                        .reachable_values()
                        .into_iter()
                        .any(is_other_code)
                        .then_some(Sign::NeedsOtherCode),
                );
            }
            let stages = self.stages();
            if let [_, .., last] = stages[..] {
                let behind =
                    handover::signs_behind(&stages, &last.module().values.handles().collect());
                trail.signs.extend(behind.into_iter().filter(is_of_interface));
            }
            trail
        });
        self.suspect(trail.as_ref(), failing.failure, failing.example, true)
    }

    /// The code behind one write of some stage, or behind all that may show the symptom.
    fn trail<'s>(
        &self,
        stages: &[(&'s Observed, Slicer)],
        symptom: &Symptom,
        write: Option<(usize, ValueId)>,
    ) -> Option<Trail<'s>> {
        let whole = |(observed, slicer): &(&'s Observed, Slicer)| {
            Trail::with_dead_code(observed, slicer, &Vec::from_iter(slicer.writes()))
        };
        let (mut trail, behind) = match write {
            Some((stage, write)) => {
                let (observed, slicer) = stages.get(stage)?;
                let trail = Trail::new(observed, slicer, &[write]);
                let behind = handover::signs_behind(&self.stages()[..=stage], &trail.values);
                (trail, behind)
            }
            None if matches!(symptom, Symptom::WrongText(_)) => {
                let (observed, slicer) = stages.first()?;
                (Trail::new(observed, slicer, &observed.module().prints()), Signs::new())
            }
            None => {
                let own = self.observed.as_ref()?.stage;
                let others = stages.iter().filter(|it| it.0.stage != own);
                let mut behind = Signs::from_iter(others.flat_map(|it| whole(it).signs));
                let read = stages.last()?.0.module().values.handles().collect();
                behind.extend(handover::signs_behind(&self.stages(), &read));
                (whole(stages.get(own)?), behind)
            }
        };
        let (of_interface, elsewhere): (Signs, Signs) =
            behind.into_iter().partition(is_of_interface);
        trail.signs.extend(of_interface);
        trail.elsewhere = elsewhere;
        Some(trail)
    }

    fn suspect(
        &self,
        trail: Option<&Trail>,
        failure: usize,
        example: usize,
        is_reduced: bool,
    ) -> Suspect {
        let symptom = &self.judgement.failures[failure].symptom;
        let mut signs = trail.map(|trail| trail.signs.clone()).unwrap_or_default();
        if let (Symptom::WrongValues(values), Some(trail)) = (symptom, trail)
            && let Some(wrong) = values.examples.get(example)
        {
            let writer = trail.observed.writer_of(wrong).into_iter();
            signs.extend(writer.flat_map(|(_, invocation)| trail.operand_signs(invocation)));
            let before = self.judgement.failed_dispatch.as_ref().and_then(|failed| {
                bits_at(&failed.before.buffers[wrong.buffer], wrong.offset, wrong.ty)
            });
            signs.extend((before == wrong.actual).then_some(Sign::Unwritten));
        }
        let goal = Goal::of(symptom, example);
        let code = trail.map(|trail| Code {
            module: trail.observed.module(),
            operations: &trail.operations,
            is_reduced,
        });
        let default = self.case.passes.is_empty().then_some(passes::DEFAULT);
        let flags = self.case.passes.iter().map(String::as_str).chain(default);
        let passes = flags.map(|flag| passes::name_of(flag).to_owned()).collect();
        let stack = match symptom {
            Symptom::Crash { stack, .. } if !is_told_by_message(&goal) => stack.clone(),
            _ => None,
        };
        let name = name::name(&goal, code, &signs);
        if let Some(gist) =
            code.filter(|_| is_reduced).and_then(|code| Gist::of(code.ops(), &signs))
        {
            signs.retain(|&sign| gist.needs(sign));
        }
        signs.extend(trail.iter().flat_map(|trail| &trail.elsewhere));
        Suspect { name, failure, example, goal, signs, passes, stack }
    }

    /// The case without the outputs whose code has all these signs, if it has both kinds.
    pub fn without(&self, signs: &Signs) -> Option<Case> {
        let observed = self.observed.as_ref().filter(|it| it.run.draw().is_none())?;
        let (slicer, recorders) = (Slicer::new(observed.module()), observed.lane_recorders());
        let is_affected =
            |&write: &ValueId| signs.is_subset(&Trail::new(observed, &slicer, &[write]).signs);
        let (affected, rest): (Vec<_>, Vec<_>) =
            slicer.outputs().filter(|write| !recorders.contains(write)).partition(is_affected);
        if affected.is_empty() || rest.is_empty() {
            return None;
        }
        let mut draft = Draft::new(self.case, observed);
        draft.module = slicer.cut_to(&slicer.slice(rest.into_iter().chain(recorders)));
        draft.module.declare_requirements();
        Some(draft.to_case())
    }
}

fn is_of_interface(sign: &Sign) -> bool {
    matches!(sign, Sign::Handed(_) | Sign::Varying(_))
}

/// For each write that a symptom points to, with its stage: the indices of some of its wrong values,
/// from different invocations.
fn samples(symptom: &Symptom) -> BTreeMap<Option<(usize, ValueId)>, Vec<usize>> {
    let values = match symptom {
        Symptom::WrongValues(values) => values,
        Symptom::IllegalRecord { about, .. } => {
            return [(about.map(|write| (0, write)), vec![0])].into();
        }
        _ => return [(None, vec![0])].into(),
    };
    let (mut by_store, mut seen) = (BTreeMap::<_, Vec<usize>>::new(), BTreeSet::new());
    for (index, wrong) in values
        .examples
        .iter()
        .enumerate()
        .filter(|(_, wrong)| seen.insert((wrong.stage, wrong.writer)))
    {
        by_store
            .entry(wrong.writer.map(|(store, _)| (wrong.stage, store)))
            .or_default()
            .push(index);
    }
    for examples in by_store.values_mut() {
        *examples =
            examples.iter().copied().step_by(examples.len().div_ceil(MOST_INVOCATIONS)).collect();
    }
    by_store
}
