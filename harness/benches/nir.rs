//! Measures the lifter of NIR. `cargo bench --bench nir` runs both parts, and `-- PART [CASES]` one.
//!
//! `cost` compares the CPU time of lifting and running with that of the compile. `lavapipe` holds
//! the lifter to something that is not ours: lavapipe prints its NIR and also runs it.

use anyhow::{Context, bail};
use assay_ir::{Environment, Features, Region};
use assay_nir::{Compiled, Driver};
use assay_oracle::{
    case::Case,
    judge::{JudgeOptions, explain, judge},
    target::{Interpreted, Job, Reply, Response, Target, TargetInfo},
    verdict::{Failure, Judgement, Symptom, Verdict},
};
use assay_reference::{Lanes, Memory, Settings};
use assay_targets::{Options, config::NamedTargets, own_cpu_time};
use serde::Deserialize;
use std::{collections::BTreeMap, env, path::Path, time::Duration};

const SEED: u64 = 1;
const USUAL_CASES: u64 = 2000;
const GPU_TARGETS: [&str; 6] =
    ["anv-26", "anv-26-tgl", "radv-26", "radv-26-navi21", "nvk-26", "turnip-26"];
const PRINTING_LAVAPIPE: &str = r#"
[targets.lavapipe]
target = "vulkan:${SPIRV_ASSAY_PREFIX}/debian13/usr/share/vulkan/icd.d/lvp_icd.json"
launcher = "${SPIRV_ASSAY_PREFIX}/debian13/ld.so --library-path ${SPIRV_ASSAY_PREFIX}/debian13/lib"
env.LP_DEBUG = "cs"
"#;

fn main() -> anyhow::Result<()> {
    let words: Vec<_> = env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let cases = words.get(1).map_or(Ok(USUAL_CASES), |count| count.parse())?;
    match words.first().map(String::as_str) {
        Some("worker") => match assay_targets::serve()? {},
        Some("cost") => cost(cases),
        Some("lavapipe") => agreement(cases),
        None => cost(cases).and_then(|()| agreement(cases)),
        Some(other) => bail!("there is no part `{other}`; the parts are cost and lavapipe"),
    }
}

fn connect(config: &str, label: &str) -> anyhow::Result<(Box<dyn Target>, Features)> {
    #[derive(Deserialize)]
    struct Config {
        targets: NamedTargets,
    }
    let mut targets = toml::from_str::<Config>(config)?.targets;
    targets.anchor(Path::new("."))?;
    let target =
        assay_targets::resolve(&[label.into()], &targets, &Options::default())?[0].connect()?;
    let features = target.info().features(Environment::Vulkan).context("it takes no shaders")?;
    let features = features.clone();
    Ok((target, features))
}

fn drawn(count: u64, features: &Features) -> impl Iterator<Item = Case> {
    (0..count).map(|index| assay_generate::nth(SEED, index, &[], features))
}

/// The compiler runs in a worker, so what this process spends on a job is the lifting and running.
fn cost(cases: u64) -> anyhow::Result<()> {
    for label in GPU_TARGETS {
        let (mut target, features) = connect(include_str!("../../reports/nightly.toml"), label)?;
        let (mut ours, mut theirs, mut count) = (Duration::ZERO, Duration::ZERO, 0);
        for case in drawn(cases, &features) {
            let (resources, run) = (case.resources(), case.runs().next().context("it has no run")?);
            let start = own_cpu_time();
            let reply = target.submit(&Job::new(&case, run, &resources))?;
            if matches!(reply.response, Response::Interpreted(_)) {
                (ours, theirs, count) =
                    (ours + own_cpu_time() - start, theirs + reply.cpu, count + 1);
            }
        }
        let [each, compile] = [ours, theirs].map(|total| total / count.max(1));
        println!(
            "{label}: {:.2}x ({each:.1?} to {compile:.1?} a case)",
            ours.div_duration_f64(theirs)
        );
    }
    Ok(())
}

/// lavapipe, which keeps what it printed. While `lifts` is set, that is run in its place.
struct Witness {
    lavapipe: Box<dyn Target>,
    features: Features,
    printed: BTreeMap<Vec<u32>, String>,
    lifts: bool,
}

impl Target for Witness {
    fn info(&self) -> &TargetInfo {
        self.lavapipe.info()
    }

    fn submit(&mut self, job: &Job) -> anyhow::Result<Reply> {
        if self.lifts {
            let lifted =
                self.run_lifted(job).unwrap_or_else(|why| Response::Inconclusive(why.to_string()));
            return Ok(lifted.into());
        }
        let reply = self.lavapipe.submit(job)?;
        if let Some(start) = reply.stderr.rfind("shader: MESA_SHADER_COMPUTE") {
            self.printed.insert(job.words().to_vec(), reply.stderr[start..].to_owned());
        }
        Ok(reply)
    }
}

impl Witness {
    fn run_lifted(&self, job: &Job) -> anyhow::Result<Response> {
        let text = self.printed.get(job.words()).context("lavapipe printed no whole NIR")?;
        let texts = [(Driver::Lavapipe.representation().to_owned(), text.clone())];
        let compiled =
            Compiled::new(Driver::Lavapipe, "", &texts, &[], self.features.subgroups.max);
        let lifted = assay_nir::lift(&compiled, job.run, job.resources)?;
        let (mut memory, count) = (Memory::new(&lifted.resources), job.resources.buffers.len());
        let lanes = Lanes::Assumed(lifted.subgroup_size);
        let settings = Settings { lanes, ..Settings::device(&self.features) };
        let completion = assay_reference::run(&lifted.module, &lifted.run, &mut memory, &settings)?;
        let open = memory.outputs().filter(|output| !output.value.is_exact());
        let open =
            open.map(|it| Region { buffer: it.buffer, offset: it.offset, length: it.ty.bytes() });
        let (open, mut resources) = (open.collect(), memory.into_concrete());
        resources.buffers.truncate(count);
        let doubt = completion.doubt.map(|_| "a branch rests on an open value".into());
        Ok(Response::Interpreted(Interpreted::new(resources, open, doubt)))
    }
}

/// Bits may differ where the specification allows several results, so both are held to the oracle.
fn agreement(cases: u64) -> anyhow::Result<()> {
    let (lavapipe, features) = connect(PRINTING_LAVAPIPE, "lavapipe")?;
    let printed = BTreeMap::new();
    let mut witness = Witness { lavapipe, features: features.clone(), printed, lifts: false };
    let mut kinds = BTreeMap::<String, Vec<String>>::new();
    for case in drawn(cases, &features) {
        witness.printed.clear();
        let [real, lifted] = [false, true].map(|lifts| {
            witness.lifts = lifts;
            judge(&case, &mut witness, &JudgeOptions::default())
        });
        kinds.entry(compared(&case, &real?, &lifted?)).or_default().push(case.name);
    }
    for (kind, names) in kinds {
        let is_agreement = kind.starts_with("both");
        println!(
            "{:5} {kind}: {}",
            names.len(),
            names[..if is_agreement { 1 } else { names.len() }].join(" ")
        );
    }
    Ok(())
}

fn compared(case: &Case, real: &Judgement, lifted: &Judgement) -> String {
    use Verdict::{Mismatch, Pass};
    match (real.verdict, lifted.verdict) {
        (Pass | Mismatch, Pass | Mismatch) if real.resources == lifted.resources => {
            format!("both {}, with the same bytes", real.verdict)
        }
        (Pass, Pass) => "both pass, with other bytes".into(),
        (Pass | Mismatch, Pass | Mismatch) => {
            match (fails_alone(case, lifted, real), fails_alone(case, real, lifted)) {
                (Some(op), _) => format!("only the NIR fails a check, at {op}"),
                (_, Some(op)) => format!("only lavapipe fails a check, at {op}"),
                _ => "both mismatch in the same checks".into(),
            }
        }
        (Pass | Mismatch, _) => lifted.reason.clone().unwrap_or_default(),
        (verdict, _) => format!("lavapipe's own verdict is {verdict}"),
    }
}

/// The operation of the first check that `other` does not fail.
fn fails_alone(case: &Case, judgement: &Judgement, other: &Judgement) -> Option<String> {
    let is_alone = |failure: &&Failure| other.failures.iter().all(|it| it.check != failure.check);
    let Symptom::WrongValues(wrong) = &judgement.failures.iter().find(is_alone)?.symptom else {
        return Some("a record".into());
    };
    let explained = explain(case, judgement, &wrong.examples[0], &JudgeOptions::default());
    let instruction = explained.map_or("a store".into(), |it| it.instruction);
    let is_name = |word: &&str| word.starts_with(char::is_uppercase) && !word.contains('.');
    Some(instruction.split(' ').find(is_name).unwrap_or(&instruction).into())
}
