//! Whether a finding comes of mixed signedness.

use assay_oracle::{goal::Goal, judge::judge, signs, target::Target};
use assay_triage::{
    Dossier, FailingCase,
    clues::{Clues, Cure},
};

/// Casts also hide a pattern from an optimiser, so they are evidence only for a refusal.
pub fn needs_mixed_signs(dossier: &Dossier, clues: &Clues, target: &mut dyn Target) -> bool {
    let mut case = dossier.repro.case.clone();
    let [own] = &mut case.modules[..] else { return false };
    let Some(module) = assay_ir::read(&own.words).ok().filter(|it| signs::are_mixed_in(it)) else {
        return false;
    };
    let is_cured = clues.cures.contains(&Cure::Signedness);
    if is_cured || !matches!(clues.goal, Goal::Refusal(_)) {
        return is_cured;
    }
    let mut module = assay_ir::Module::clone(&module);
    signs::unmix(&mut module);
    own.words = assay_ir::write(&module);
    judge(&case, target, dossier.options)
        .is_ok_and(|judgement| FailingCase::find(&clues.goal, &case, judgement).is_none())
}
