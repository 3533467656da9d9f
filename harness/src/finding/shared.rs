//! Tries a driver's repro on `spirv-opt`, which drivers such as SwiftShader embed.

use assay_ir::Environment;
use assay_oracle::{judge::judge, target::Target};
use assay_targets::{Options, TargetFactory, resolve};
use assay_triage::{Dossier, FailingCase, blame::blame};

/// The optimiser and its pass, if it fails on a Vulkan driver's repro just as the driver does.
/// It is one of the run's `targets`, or else the one on the `PATH`, if there is any.
pub fn shared_component(dossier: &Dossier, targets: &[TargetFactory]) -> Option<String> {
    let is_reduced = dossier.reduction.is_some_and(|reduction| reduction.finished);
    if !is_reduced || dossier.repro.case.environment != Environment::Vulkan {
        return None;
    }
    let is_optimiser = |it: &&TargetFactory| it.info().behaviour.pass_lists.is_some();
    let mut optimisers: Vec<_> = targets.iter().filter(is_optimiser).cloned().collect();
    if optimisers.is_empty() {
        optimisers =
            resolve(&["spirv-opt".into()], &Default::default(), &Options::default()).ok()?;
    }
    let mut timely = optimisers.iter().take_while(|_| !dossier.stop.is_due());
    timely.find_map(|factory| failing_pass(dossier, &mut *factory.connect().ok()?))
}

fn failing_pass(dossier: &Dossier, optimiser: &mut dyn Target) -> Option<String> {
    let (repro, options) = (dossier.repro, dossier.options);
    let judgement = judge(&repro.case, optimiser, options).ok()?;
    let failing = FailingCase::find(&repro.goal(), &repro.case, judgement)?;
    let actual = |failing: &FailingCase| failing.wrong_value().map(|wrong| wrong.actual);
    (actual(&failing) == actual(repro)).then(|| {
        let pass = blame(&failing, optimiser, options).unwrap_or_default();
        let info = optimiser.info();
        format!("{} {} {pass}", info.name, info.version).trim_end().to_owned()
    })
}
