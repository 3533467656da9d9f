//! Tries a repro with the optimiser off, on the last good build, and on the run's other targets.

use super::Triage;
use assay_oracle::{
    judge::judge,
    target::Target,
    verdict::{Judgement, Verdict},
};
use assay_targets::TargetFactory;
use assay_triage::Dossier;
use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

#[derive(Default)]
pub struct Elsewhere {
    pub targets: Vec<TargetFactory>,
    /// By label: a connection with the optimiser off, which waits for the next finding. A new worker
    /// can take as long over its first module as a whole reduction does.
    unoptimised: Mutex<BTreeMap<String, Box<dyn Target>>>,
}

impl Elsewhere {
    pub fn new(targets: &[TargetFactory]) -> Self {
        Self { targets: targets.to_vec(), ..Self::default() }
    }

    /// `label` is that of the repro's own target. A whole case says little elsewhere, and is not tried.
    pub fn triage(&self, dossier: &Dossier, label: &str) -> Vec<Triage> {
        let (own, others): (Vec<_>, Vec<_>) =
            self.targets.iter().partition(|factory| factory.info().label == label);
        let last_good = own.first().and_then(|own| own.last_good());
        let unoptimised =
            own.into_iter().filter_map(TargetFactory::without_optimiser).map(|it| (it, true));
        let others = (last_good.into_iter().chain(others))
            .filter(|factory| factory.info().features(dossier.repro.case.environment).is_some());
        let all = unoptimised.chain(others.map(|factory| (factory.clone(), false)));
        all.take_while(|_| dossier.reduction.is_some() && !dossier.stop.is_due())
            .map(|(factory, optimiser_off)| {
                let (verdict, reason) = match self.judge(dossier, &factory, optimiser_off) {
                    Ok(judgement) => (judgement.verdict, judgement.reason),
                    Err(error) => (Verdict::Inconclusive, Some(format!("{error:#}"))),
                };
                Triage { label: factory.info().label.clone(), optimiser_off, verdict, reason }
            })
            .collect()
    }

    fn judge(
        &self,
        dossier: &Dossier,
        factory: &TargetFactory,
        optimiser_off: bool,
    ) -> anyhow::Result<Judgement> {
        let label = &factory.info().label;
        let waiting = optimiser_off.then(|| self.unoptimised().remove(label)).flatten();
        let mut target = waiting.map_or_else(|| factory.connect(), Ok)?;
        let judgement = judge(&dossier.repro.case, &mut *target, dossier.options)?;
        if optimiser_off {
            self.unoptimised().insert(label.clone(), target);
        }
        Ok(judgement)
    }

    fn unoptimised(&self) -> MutexGuard<'_, BTreeMap<String, Box<dyn Target>>> {
        self.unoptimised.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
