//! A forecast for one device, which may rest on what a script cannot ask for.

use super::{
    forecast::{Forecast, ForecastStep, RunForecast},
    lanes::{Filling, Mapping},
};
use anyhow::{Context, anyhow, bail, ensure};
use assay_ir::{Checked, Features, Region, ScalarType};
use assay_oracle::{
    case::{Buffer, Case, Step, bits_at},
    judge::{self, JudgeOptions, LaneProbe, Oracle},
    needs::admit,
    target::Target,
    verdict::{Judgement, Symptom, Verdict},
};
use assay_reference::{Lane, Settings};

/// The device that a script is written for.
pub(super) struct Device {
    pub name: String,
    /// The buffers as the case left them on it.
    pub results: Vec<Vec<u8>>,
}

/// Runs the case on the target, and keeps the results of the subgroups that it makes.
pub(super) fn forecast<'a>(
    case: &'a Case,
    target: &mut dyn Target,
) -> anyhow::Result<Forecast<'a>> {
    let info = target.info().clone();
    let features = info
        .features(case.environment)
        .with_context(|| format!("the target takes no {} modules", case.environment))?;
    let mut forecast = Forecast::of(case, features)?;
    let judgement = judge::judge(case, target, &JudgeOptions::default())?;
    if judgement.verdict == Verdict::Unsupported {
        bail!("the target cannot run it: {}", judgement.reason.unwrap_or_default());
    }
    let lengths = case.resources().buffer_lengths();
    for step in &mut forecast.steps {
        let ForecastStep::Run(foreseen) = step else { continue };
        let stages = judge::stage_modules(&forecast.modules, foreseen.run);
        foreseen.plans = admit::stages(features, &stages, foreseen.run, &lengths)
            .map_err(|lack| anyhow!("the target cannot be given {lack}"))?;
        if !foreseen.variants[0].mappings.is_empty() {
            let mapping = probe(foreseen, stages[0], features, target)?;
            foreseen.variants.retain(|variant| variant.mappings.contains(&mapping));
            let variant = foreseen.variants.first_mut();
            let variant = variant.context("its results are open with the target's subgroups")?;
            variant.mappings = vec![mapping];
        }
    }
    check_agreement(&forecast, &judgement)?;
    let name = format!("{}, version {}", info.name, info.version);
    forecast.device = Some(Device { name, results: judgement.resources.buffers });
    Ok(forecast)
}

/// Where the target's own layout is illegal, the script holds it to the plainest legal one.
fn probe(
    foreseen: &RunForecast,
    module: &Checked,
    features: &Features,
    target: &mut dyn Target,
) -> anyhow::Result<Mapping> {
    let oracle = Oracle::new(module, foreseen.run, features, Settings::DEFAULT_FUEL);
    let LaneProbe { module, mut run, mut resources } = LaneProbe::new(&oracle, foreseen.local);
    let record = resources.buffers.swap_remove(0);
    run.lane_record = Some(Region { buffer: 0, offset: 0, length: record.len() });
    let mut case = Case::new("lane probe", features.environment);
    case.modules.push(module);
    case.buffers.push(Buffer::new("lanes", ScalarType::U32, record));
    case.steps.push(Step::Run(run));
    let judgement = judge::judge(&case, target, &JudgeOptions::default())?;
    let lane = |words: &[u8]| {
        let word = |index: usize| Some(bits_at(words, index * 4, ScalarType::U32)? as u32);
        Some(Lane { subgroup: word(0)?, lane: word(1)?, size: word(2)? })
    };
    let record = judgement.resources.buffers.first().into_iter();
    let lanes: Vec<_> = record.flat_map(|record| record.chunks(12)).filter_map(lane).collect();
    let is_illegal =
        judgement.failures.iter().any(|it| matches!(it.symptom, Symptom::IllegalRecord { .. }));
    let is_the_targets = |mapping: &Mapping| match is_illegal {
        true => {
            mapping.filling == Filling::Linear
                && lanes.first().is_some_and(|first| first.size == mapping.size)
        }
        false => mapping.lanes(foreseen.local) == lanes,
    };
    let mut known = Mapping::all(features.environment, foreseen.local).into_iter();
    known.find(is_the_targets).context("the target fills its subgroups in no way that we know")
}

/// The script must fail where the judge found wrong results, and pass where it found none.
fn check_agreement(forecast: &Forecast, judgement: &Judgement) -> anyhow::Result<()> {
    let admits = |foreseen: &RunForecast| foreseen.variants[0].admits(&judgement.resources.buffers);
    let is_whole = judgement.resources.buffers.len() == forecast.case.buffers.len();
    let Some(ForecastStep::Run(last)) = forecast.steps.last().filter(|_| is_whole) else {
        return Ok(());
    };
    match judgement.verdict {
        Verdict::Pass => ensure!(
            admits(last),
            "the target runs it in other subgroups than it shows to a probe; export it as C"
        ),
        Verdict::Mismatch if judgement.failures.iter().all(|it| it.step == last.step) => ensure!(
            !admits(last),
            "its fault shows only in the order of atomics or the layout of subgroups, which a script cannot check"
        ),
        _ => {}
    }
    Ok(())
}
