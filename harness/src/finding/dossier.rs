//! Tries a repro again and elsewhere, and writes the folder of its finding.

use super::{
    Finding, Repeats, Triage,
    account::{Account, Witness},
    chain::Texts,
    elsewhere::Elsewhere,
    evidence::Evidence,
    inside,
    listing::listing,
    pictures,
    report::{self, Report, TEST},
    shared::shared_component,
    signs::needs_mixed_signs,
};
use assay_formats::export::{self, Format, export_failure};
use assay_ir::{Feature, binary, text};
use assay_oracle::{
    case::Step,
    goal::Goal,
    host::{files, stored::Stored},
    judge::judge,
    linking::program_words,
    target::Target,
    verdict::Verdict,
};
use assay_targets::{CONFIG_FILE, Commands, TargetFactory, config::Execute};
use assay_triage::{
    Dossier, FailingCase,
    clues::{Clues, Cure},
};
use std::path::Path;

/// How often a repro is run again, and how often if it did not fail every time.
const REPEATS: u32 = 3;
const REPEATS_WHEN_FLAKY: u32 = 20;

/// For the page and `finding.json`, which are read without the report.
const INTERPRETED: &str = "ran on:      no hardware: the driver's final NIR was interpreted";

pub fn write(
    dossier: &Dossier,
    folder: &Path,
    folder_name: String,
    target: &mut dyn Target,
    elsewhere: &Elsewhere,
) -> anyhow::Result<Finding> {
    let targets = &elsewhere.targets;
    let (info, failure) = (target.info().clone(), dossier.repro.failure());
    let run = dossier.repro.case.steps.get(failure.step).and_then(Step::as_run);
    let stage = dossier.observed.map_or(0, |observed| observed.stage);
    let module =
        dossier.repro.case.modules.get(run.map_or(0, |run| run.pipeline.stage(stage).module));
    let words = module.map_or(&[][..], |module| &module.words);
    let with_libraries = run.map(|run| run.stage()).filter(|stage| !stage.libraries.is_empty());
    let linked = with_libraries.and_then(|it| program_words(&dossier.repro.case.modules, it).ok());
    let (repro, observed, name, options) =
        (dossier.repro, dossier.observed, dossier.name, dossier.options);
    let is_reduced = dossier.reduction.is_some_and(|reduction| reduction.finished);
    let Account { title, summary, mut explanation } =
        Witness { repro, observed, name, is_reduced, options }.account();
    let own = targets.iter().find(|factory| factory.info().label == info.label);
    let setup = own.map(TargetFactory::setup).unwrap_or_default();
    if setup.execute == Execute::Nir && failure.symptom.verdict() == Verdict::Mismatch {
        explanation = format!("{}\n{INTERPRETED}\n", explanation.trim_end());
    }
    let (repeats, triage) = (repeat(dossier, target), elsewhere.triage(dossier, &info.label));
    let clues = clues(dossier, repeats, &triage, target);
    // Any change seems to cure a failure that comes and goes.
    let is_steady = is_reduced && repeats.failed == repeats.tried;
    let pass_blame = own.filter(|_| is_steady).and_then(|own| inside::blame(dossier, own));
    let mut finding = Finding {
        format: Finding::FORMAT,
        id: dossier.name.id.clone(),
        folder: folder_name,
        environment: dossier.repro.case.environment,
        verdict: failure.symptom.verdict(),
        family: dossier.name.family.clone(),
        summary,
        explanation,
        listing: listing(linked.as_deref().unwrap_or(words), dossier.observed, dossier.repro),
        case: dossier.original.name.clone(),
        count: 1,
        repeats,
        triage,
        blame: dossier.blame.clone().or(pass_blame.as_ref().map(|it| it.pass.clone())),
        reduction: dossier.reduction,
        is_preexisting: false,
        shared_with: info.behaviour.is_device.then(|| shared_component(dossier, targets)).flatten(),
        needs_mixed_signs: clues.as_ref().is_some_and(|it| needs_mixed_signs(dossier, it, target)),
        clues,
        variants: Vec::new(),
        target: info,
    };
    let mut repro = dossier.repro.case.clone();
    (repro.name, repro.about) = (finding.id.clone(), Some(finding.summary.clone()));
    dossier.original.save(&folder.join("original.case"))?;
    repro.save(&folder.join("reduced.case"))?;
    files::write(&folder.join("reduced.spv"), binary::bytes_from_words(words))?;
    let assembly = text::disassemble(words).unwrap_or_default();
    files::write(&folder.join("reduced.spvasm"), &assembly)?;
    let mut evidence = Evidence::keep(folder, &dossier.repro.judgement, &assembly)?;
    if let Some(run) = run.filter(|run| run.draw().is_some()) {
        evidence.add_stages(folder, &repro, run)?;
    }
    if let Some(stage) = with_libraries {
        evidence.add_libraries(folder, &repro, stage)?;
    }
    let is_opengl = dossier.features.has(Feature::Opengl);
    if let Some(run) = run.filter(|_| is_opengl) {
        evidence.add_dialect(folder, &repro, run)?;
    }
    evidence.pictures = pictures::write(dossier, folder, target)?;
    if let Some(inspection) = own.and_then(|own| inside::inspect(dossier.repro, own)) {
        evidence.add(folder, inspection)?;
    }
    if let Some(blame) = pass_blame {
        evidence.add_blame(folder, blame)?;
    }
    evidence.texts = own.and_then(|own| Texts::trace(dossier.repro, own));
    if let Some(texts) = &evidence.texts {
        texts.keep(folder, dossier.repro, &mut finding)?;
    }
    let commands = Commands { target: &finding.target, setup: &setup };
    if let Some(config) = commands.config() {
        files::write(&folder.join(CONFIG_FILE), config)?;
    }
    let mut exports = Vec::new();
    if finding.target.behaviour.is_device {
        let script = (!is_opengl).then_some(("repro.amber", Format::Amber));
        for (file, format) in [("repro.c", Format::C)].into_iter().chain(script) {
            let refusal =
                match export_failure(&repro, format, dossier.features, &dossier.repro.judgement) {
                    Ok(source) => files::write(&folder.join(file), source).map(|()| None)?,
                    Err(reason) => Some(format!("{reason:#}")),
                };
            exports.push((file, refusal));
        }
    }
    let test =
        (!commands.has_selector()).then(|| export::test(&repro, &finding.target)).transpose()?;
    test.iter().try_for_each(|test| files::write(&folder.join(TEST), test))?;
    let optimiser_switch = own.and_then(TargetFactory::optimiser_switch);
    let report = Report {
        title,
        optimiser_switch,
        finding: &finding,
        repro: dossier.repro,
        words,
        stage,
        invocation: observed.map_or(dossier.repro.invocation(), |it| it.focus(dossier.repro)),
        exports,
        test,
        evidence,
        commands,
    };
    files::write(&folder.join(report::FILE), report.markdown())?;
    finding.save(folder)?;
    Ok(finding)
}

fn clues(
    dossier: &Dossier,
    repeats: Repeats,
    triage: &[Triage],
    target: &mut dyn Target,
) -> Option<Clues> {
    // Any edit seems to cure a failure that comes and goes.
    let mut clues = (repeats.failed == repeats.tried).then(|| Clues::gather(dossier, target))??;
    let is_cured = triage.iter().any(|it| it.optimiser_off && it.verdict == Verdict::Pass);
    clues.cures.extend(is_cured.then_some(Cure::Optimiser));
    Some(clues)
}

fn repeat(dossier: &Dossier, target: &mut dyn Target) -> Repeats {
    let goal = dossier.repro.goal();
    let mut repeats = Repeats::default();
    // Each run of a hang takes the whole time limit, and reduction ended with one.
    if goal == Goal::Timeout && dossier.reduction.is_some_and(|reduction| reduction.finished) {
        return Repeats { tried: 1, failed: 1 };
    }
    let wanted = |repeats: Repeats| match (&goal, dossier.reduction) {
        (Goal::Timeout, _) | (_, None) => 1,
        _ if repeats.failed < repeats.tried => REPEATS_WHEN_FLAKY,
        _ => REPEATS,
    };
    while repeats.tried < wanted(repeats) && !dossier.stop.is_due() {
        let Ok(judgement) = judge(&dossier.repro.case, target, dossier.options) else { break };
        repeats.tried += 1;
        repeats.failed +=
            u32::from(FailingCase::find(&goal, &dossier.repro.case, judgement).is_some());
    }
    repeats
}
