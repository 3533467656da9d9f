//! Which of a case's assumptions a failure rests on.

use super::{JudgeOptions, Oracle, oracle::read_stages};
use crate::{
    case::{Case, Step},
    verdict::{Failure, Judgement, Symptom, WrongValue},
};
use assay_ir::Assumption;

/// Those without which the oracle might have let the failure pass. `wrong` is the value that shows it.
pub fn assumptions_behind(
    case: &Case,
    judgement: &Judgement,
    failure: &Failure,
    wrong: Option<&WrongValue>,
    options: &JudgeOptions,
) -> Vec<Assumption> {
    use Symptom::{Expectation, InvalidOutput, Refusal};
    if matches!(failure.symptom, Expectation(_) | InvalidOutput(_) | Refusal(_)) {
        return Vec::new();
    }
    let is_wrong_without = |dropped: &[Assumption]| {
        let (wrong, failed) = (wrong?, judgement.failed_dispatch.as_ref()?);
        let Step::Run(run) = case.steps.get(failed.step)? else { return None };
        let modules = read_stages(case, run).ok()?;
        let modules = Vec::from_iter(&modules);
        let mut rules = failed.rules.clone();
        rules.assumed.retain(|it| !dropped.contains(it));
        let oracle = Oracle::of_stages(&modules, run, &rules, options.fuel);
        let allowed = oracle.replay(&failed.before, &failed.after, &failed.mapping).ok()?;
        let value = allowed.memory.load(wrong.buffer, wrong.offset, wrong.ty);
        let is_allowed =
            wrong.actual.map_or(value.is_unbounded(), |bits| value.admits(wrong.ty, bits));
        Some(allowed.completion.doubt.is_none() && !is_allowed)
    };
    let (mut needless, mut needed) = (Vec::new(), Vec::new());
    for &assumption in &case.assumes {
        needless.push(assumption);
        if is_wrong_without(&needless) != Some(true) {
            needed.extend(needless.pop());
        }
    }
    needed
}
