//! The questions about a repro that cost a compile each.

use super::{Clues, Culprit, Cure, Form, Lapse, Operations};
use crate::{
    Dossier, FailingCase,
    recognise::{Signs, signs::Sign},
    reduce::{Draft, echoes, remedies, state_size},
};
use assay_oracle::{
    case::{Case, Step},
    judge::judge,
    passes,
    target::Target,
    verdict::{Judgement, Verdict},
};
use std::collections::BTreeSet;

/// Adds the compiler's answers to the clues. `None` if a question was left out for want of time.
pub(super) fn ask(
    dossier: &Dossier,
    target: &mut dyn Target,
    signs: &Signs,
    mut clues: Clues,
) -> Option<Clues> {
    let mut trials = Trials { dossier, target, are_whole: true };
    clues.passes = trials.passes();
    if signs.contains(&Sign::SizeAtLaunch) && trials.is_cured_by_stated_size() {
        clues.cures.insert(Cure::SizeAtLaunch);
    }
    if !dossier.name.is_structural {
        trials.edit_operations(signs, &mut clues);
    }
    clues.culprits.extend(trials.wrong_built_ins());
    trials.are_whole.then_some(clues)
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

    fn is_wrong(&mut self, case: &Case) -> bool {
        self.judge(case).is_some_and(|judgement| judgement.verdict == Verdict::Mismatch)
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

    fn wrong_built_ins(&mut self) -> Vec<Culprit> {
        let Dossier { repro, observed, features, .. } = self.dossier;
        let all = observed.iter().flat_map(|observed| echoes(repro, observed, features));
        all.filter(|(_, case)| self.is_wrong(case)).map(|(it, _)| Culprit::BuiltIn(it)).collect()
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
            let lapse = Lapse::of(repro, signs, remedies.pivot);
            clues.form = Form::Operations(Operations { lapse, ..Operations::of(signs) });
            let culprit = remedies.halves.into_iter().find(|(_, case)| self.is_wrong(case));
            clues.culprits.extend(culprit.map(|(culprit, _)| culprit));
            let edited = remedies.edited.into_iter();
            clues.cures.extend(edited.filter(|(_, it)| self.is_cured_by(it)).map(|(cure, _)| cure));
        }
    }
}
