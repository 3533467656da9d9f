//! Tries a repro again and elsewhere, and writes the folder of its finding.

use super::{
    Finding, Repeats, Triage,
    account::{Account, Witness},
    evidence::Evidence,
    listing::listing,
    report::Report,
};
use assay_formats::export::{Format, export_failure};
use assay_ir::{Features, binary, text};
use assay_oracle::{
    case::{Case, Step},
    goal::Goal,
    host::{files, stored::Stored},
    judge::{JudgeOptions, judge},
    target::Target,
    verdict::Verdict,
};
use assay_targets::{CONFIG_FILE, Commands, TargetFactory};
use assay_triage::{
    FailingCase,
    name::Name,
    reduce::{Observed, Reduction, Stop},
};
use std::path::Path;

/// How often a repro is run again, and how often if it did not fail every time.
const REPEATS: u32 = 3;
const REPEATS_WHEN_FLAKY: u32 = 20;

pub struct Dossier<'a> {
    pub original: &'a Case,
    pub repro: &'a FailingCase,
    pub observed: Option<&'a Observed>,
    pub name: &'a Name,
    pub reduction: Option<Reduction>,
    pub blame: Option<String>,
    pub features: &'a Features,
    pub options: &'a JudgeOptions,
    pub stop: &'a Stop<'a>,
}

impl Dossier<'_> {
    pub fn write(
        &self,
        folder: &Path,
        folder_name: String,
        target: &mut dyn Target,
        targets: &[TargetFactory],
    ) -> anyhow::Result<Finding> {
        let (info, failure) = (target.info().clone(), self.repro.failure());
        let module = match self.repro.case.steps.get(failure.step) {
            Some(Step::Dispatch(dispatch)) => self.repro.case.modules.get(dispatch.module),
            _ => self.repro.case.modules.first(),
        };
        let words = module.map_or(&[][..], |module| &module.words);
        let (repro, observed, name, options) = (self.repro, self.observed, self.name, self.options);
        let is_reduced = self.reduction.is_some_and(|reduction| reduction.finished);
        let Account { title, summary, explanation } =
            Witness { repro, observed, name, is_reduced, options }.account();
        let own = targets.iter().find(|factory| factory.info().label == info.label);
        let setup = own.map(TargetFactory::setup).unwrap_or_default();
        let finding = Finding {
            format: Finding::FORMAT,
            id: self.name.id.clone(),
            folder: folder_name,
            environment: self.repro.case.environment,
            verdict: failure.symptom.verdict(),
            family: self.name.family.clone(),
            summary,
            explanation,
            listing: listing(words, self.observed, self.repro),
            case: self.original.name.clone(),
            count: 1,
            repeats: self.repeat(target),
            triage: self.triage(&info.label, targets),
            blame: self.blame.clone(),
            reduction: self.reduction,
            target: info,
        };
        let repro = Case {
            name: finding.id.clone(),
            about: Some(finding.summary.clone()),
            ..self.repro.case.clone()
        };
        self.original.save(&folder.join("original.case"))?;
        repro.save(&folder.join("reduced.case"))?;
        files::write(&folder.join("reduced.spv"), binary::bytes_from_words(words))?;
        let assembly = text::disassemble(words).unwrap_or_default();
        files::write(&folder.join("reduced.spvasm"), &assembly)?;
        let evidence = Evidence::keep(folder, &self.repro.judgement, &assembly)?;
        let commands = Commands { target: &finding.target, setup: &setup, case: &repro };
        if let Some(config) = commands.config() {
            files::write(&folder.join(CONFIG_FILE), config)?;
        }
        let mut exports = Vec::new();
        if finding.target.behaviour.is_device {
            for (file, format) in [("repro.c", Format::C), ("repro.amber", Format::Amber)] {
                let refusal =
                    match export_failure(&repro, format, self.features, &self.repro.judgement) {
                        Ok(source) => files::write(&folder.join(file), source).map(|()| None)?,
                        Err(reason) => Some(format!("{reason:#}")),
                    };
                exports.push((file, refusal));
            }
        }
        let report =
            Report { title, finding: &finding, repro: self.repro, exports, evidence, commands };
        files::write(&folder.join("report.md"), report.markdown())?;
        finding.save(folder)?;
        Ok(finding)
    }

    fn repeat(&self, target: &mut dyn Target) -> Repeats {
        let goal = self.repro.goal();
        let mut repeats = Repeats::default();
        // Each run of a hang takes the whole time limit, and reduction ended with one.
        if goal == Goal::Timeout && self.reduction.is_some_and(|reduction| reduction.finished) {
            return Repeats { tried: 1, failed: 1 };
        }
        let wanted = |repeats: Repeats| match (&goal, self.reduction) {
            (Goal::Timeout, _) | (_, None) => 1,
            _ if repeats.failed < repeats.tried => REPEATS_WHEN_FLAKY,
            _ => REPEATS,
        };
        while repeats.tried < wanted(repeats) && !self.stop.is_due() {
            let Ok(judgement) = judge(&self.repro.case, target, self.options) else { break };
            repeats.tried += 1;
            repeats.failed +=
                u32::from(FailingCase::find(&goal, &self.repro.case, judgement).is_some());
        }
        repeats
    }

    /// On its own target with the optimiser off, and then on the others. A whole case says little there.
    fn triage(&self, label: &str, targets: &[TargetFactory]) -> Vec<Triage> {
        let (own, others): (Vec<_>, Vec<_>) =
            targets.iter().partition(|factory| factory.info().label == label);
        let unoptimised = own
            .into_iter()
            .filter_map(TargetFactory::without_optimiser)
            .map(|factory| (factory, true));
        let others = others
            .into_iter()
            .filter(|factory| factory.info().features(self.repro.case.environment).is_some());
        let all = unoptimised.chain(others.map(|factory| (factory.clone(), false)));
        all.take_while(|_| self.reduction.is_some() && !self.stop.is_due())
            .map(|(factory, optimiser_off)| {
                let judged = factory
                    .connect()
                    .and_then(|mut target| judge(&self.repro.case, &mut *target, self.options));
                let (verdict, reason) = match judged {
                    Ok(judgement) => (judgement.verdict, judgement.reason),
                    Err(error) => (Verdict::Inconclusive, Some(format!("{error:#}"))),
                };
                Triage { label: factory.info().label.clone(), optimiser_off, verdict, reason }
            })
            .collect()
    }
}
