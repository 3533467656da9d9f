//! Looks inside a driver, at what it makes of a repro and at the pass that spoils it.

use assay_ir::Region;
use assay_oracle::{
    case::Step,
    judge::judge,
    target::{Job, Target},
    verdict::Verdict,
};
use assay_targets::{Answer, Inspection, PassBlame, Spot, TargetFactory};
use assay_triage::{Dossier, FailingCase};

/// The dispatch that gave wrong results. Any other failure leaves no pipeline to look at.
fn failed_job(repro: &FailingCase) -> Option<Job<'_>> {
    let failed = repro.judgement.failed_dispatch.as_ref()?;
    let Step::Run(run) = repro.case.steps.get(failed.step)? else { return None };
    Some(Job::new(&repro.case, run, &failed.before))
}

pub fn inspect(repro: &FailingCase, target: &TargetFactory) -> Option<Inspection> {
    let value = (repro.wrong_value()).map(|it| Region {
        buffer: it.buffer,
        offset: it.offset,
        length: it.ty.bytes(),
    });
    target.inspect(&failed_job(repro)?, Spot { value, invocation: repro.invocation() })
}

pub fn blame(dossier: &Dossier, target: &TargetFactory) -> Option<PassBlame> {
    let repro = dossier.repro;
    let answer = |variant: &mut dyn Target| match judge(&repro.case, variant, dossier.options) {
        // A result that has only become unknown is not cured.
        Ok(it) if it.verdict == Verdict::Pass => {
            match it.outputs.checked() >= repro.judgement.outputs.checked() {
                true => Answer::Right,
                false => Answer::Neither,
            }
        }
        Ok(it) => FailingCase::find(&repro.goal(), &repro.case, it)
            .map_or(Answer::Neither, |_| Answer::FailsAlike),
        Err(_) => Answer::Neither,
    };
    let job = failed_job(repro).filter(|_| !dossier.stop.is_due())?;
    target.blame_pass(&job, &mut |variant| (!dossier.stop.is_due()).then(|| answer(variant)))
}
