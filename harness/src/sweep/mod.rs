//! Sweeps: every input of every conversion that a target offers.

mod ask;
mod checker;
mod filter;
mod inputs;
mod program;
mod ranges;
mod stream;
#[cfg(test)]
mod tests;
mod variant;
mod wrong;

pub use ask::{Answer, ask};
pub use filter::Filter;

use crate::{
    campaign::{Attempt, CaseSource},
    run_folder::{Command, Origin, StoredRun},
};
use anyhow::Context;
use assay_ir::{Environment, Features};
use assay_oracle::{
    judge::JudgeOptions,
    needs::admit::{self, Lack},
    target::{Role, Target, TargetInfo},
};
use assay_targets::console::say;
use checker::Checker;
use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};
use stream::{BATCH, Stream};
use variant::Variant;

/// The inputs in one row of the results, which is also what a shard or a thread takes at a time.
const PART: u64 = 1 << 26;

/// How many values are drawn where not every input is tried.
const DRAWN_FOR_64_BITS: usize = 1 << 22;
const DRAWN_WHEN_QUICK: usize = 1 << 15;
const DRAWN_FOR_TOOLS: usize = 1 << 10;

pub struct Sweep {
    only: BTreeSet<Filter>,
    quick: bool,
    /// By the target's label.
    plans: BTreeMap<String, Plan>,
}

#[derive(Default)]
struct Plan {
    programs: Vec<Program>,
    parts: Vec<Part>,
    /// For each thing that the target lacks, the conversions that need it.
    lacking: BTreeMap<String, Vec<Variant>>,
}

struct Program {
    variant: Variant,
    words: Vec<u32>,
    checker: Checker,
}

struct Part {
    program: usize,
    inputs: Inputs,
}

enum Inputs {
    Every(Vec<Range<u64>>),
    Drawn(usize),
}

impl Program {
    fn new(variant: Variant, features: &Features) -> anyhow::Result<Result<Self, Lack>> {
        let words = program::build(&variant, features);
        let module = assay_ir::read(&words)
            .with_context(|| format!("the module for {variant} is invalid"))?;
        if let Err(lack) = admit::module(features, &module, &BTreeSet::new()) {
            return Ok(Err(lack));
        }
        Ok(Ok(Self { checker: Checker::new(&variant, &module, features)?, variant, words }))
    }
}

impl Sweep {
    /// With no filter, every conversion. `quick` samples the sources of 32 bits too.
    pub fn new<'a>(
        targets: impl IntoIterator<Item = &'a TargetInfo>,
        only: BTreeSet<Filter>,
        quick: bool,
    ) -> anyhow::Result<Self> {
        let mut sweep = Self { only, quick, plans: BTreeMap::new() };
        for target in targets {
            let mut plan = Plan::default();
            for features in &target.features {
                sweep.add_programs(&mut plan, features)?;
            }
            // Round by round, so that a run that is cut short has seen some of every conversion.
            let rounds = plan.programs.iter().enumerate().flat_map(|(index, program)| {
                let parts = sweep.cut(program, is_tool(target)).into_iter();
                parts.map(move |inputs| Part { program: index, inputs }).enumerate()
            });
            let mut rounds: Vec<_> = rounds.collect();
            rounds.sort_by_key(|&(round, _)| round);
            plan.parts = rounds.into_iter().map(|(_, part)| part).collect();
            sweep.plans.insert(target.label.clone(), plan);
        }
        Ok(sweep)
    }

    fn wanted(&self, environment: Environment) -> impl Iterator<Item = Variant> {
        let is_wanted = |variant: &Variant| {
            self.only.is_empty() || self.only.iter().any(|filter| filter.matches(variant))
        };
        Variant::all(environment).into_iter().filter(is_wanted)
    }

    fn add_programs(&self, plan: &mut Plan, features: &Features) -> anyhow::Result<()> {
        for variant in self.wanted(features.environment) {
            match Program::new(variant, features)? {
                Ok(program) => plan.programs.push(program),
                Err(what) => plan.lacking.entry(what).or_default().push(variant),
            }
        }
        Ok(())
    }

    fn cut(&self, Program { variant, checker, .. }: &Program, for_tool: bool) -> Vec<Inputs> {
        let defined = || inputs::defined(variant, checker);
        match variant.from.bits() {
            9.. if for_tool => vec![Inputs::Drawn(DRAWN_FOR_TOOLS)],
            ..=16 => vec![Inputs::Every(defined().into())],
            _ if self.quick => vec![Inputs::Drawn(DRAWN_WHEN_QUICK)],
            17..=32 => {
                let parts = |range: Range<u64>| {
                    range
                        .clone()
                        .step_by(PART as usize)
                        .map(move |first| first..range.end.min(first + PART))
                };
                defined()
                    .into_iter()
                    .flat_map(parts)
                    .map(|range| Inputs::Every(vec![range]))
                    .collect()
            }
            _ => vec![Inputs::Drawn(DRAWN_FOR_64_BITS)],
        }
    }

    fn part(&self, target: &TargetInfo, index: u64) -> (&Program, &Inputs) {
        let plan = &self.plans[&target.label];
        let part = &plan.parts[index as usize];
        (&plan.programs[part.program], &part.inputs)
    }
}

fn is_tool(target: &TargetInfo) -> bool {
    target.behaviour.role != Role::Driver || target.behaviour.is_interpreted
}

impl CaseSource for Sweep {
    fn origin(&self) -> Origin {
        let only: Vec<_> = self.only.iter().map(Filter::to_string).collect();
        // The parts of a run that lacks this form have other numbers, so it cannot be resumed or merged.
        let mut programs = self.plans.values().flat_map(|plan| &plan.programs);
        let has_both = programs.any(|program| program.variant.is_signless);
        let settings = [
            has_both.then(|| ("declared types".into(), "signed and unsigned".into())),
            (!only.is_empty()).then(|| ("only".into(), only.join(", "))),
            self.quick.then(|| ("quick".into(), "yes".into())),
        ];
        Origin { command: Command::Sweep, settings: settings.into_iter().flatten().collect() }
    }

    fn count(&self, target: &TargetInfo) -> Option<u64> {
        Some(self.plans[&target.label].parts.len() as u64)
    }

    fn name(&self, target: &TargetInfo, index: u64) -> String {
        match self.part(target, index) {
            (program, Inputs::Every(ranges)) if ranges.len() == 1 => {
                format!("{}-{:08x}", program.variant, ranges[0].start)
            }
            (program, _) => program.variant.to_string(),
        }
    }

    fn attempt(
        &self,
        index: u64,
        target: &mut dyn Target,
        options: &JudgeOptions,
    ) -> anyhow::Result<Attempt> {
        let (Program { variant, words, checker }, inputs) = self.part(target.info(), index);
        let mut stream = Stream::new(variant, words, checker);
        match inputs {
            Inputs::Every(ranges) if is_tool(target.info()) => {
                return stream.translate(
                    &ranges.iter().cloned().flatten().collect::<Vec<_>>(),
                    target,
                    options,
                );
            }
            &Inputs::Drawn(count) if is_tool(target.info()) => {
                return stream.translate(&inputs::sample(variant, checker, count), target, options);
            }
            Inputs::Every(ranges) => {
                let mut batch = Vec::new();
                for range in ranges {
                    for first in range.clone().step_by(BATCH) {
                        batch.clear();
                        batch.extend(first..range.end.min(first + BATCH as u64));
                        stream.send(&batch, target)?;
                    }
                }
            }
            &Inputs::Drawn(count) => {
                inputs::sample(variant, checker, count)
                    .chunks(BATCH)
                    .try_for_each(|batch| stream.send(batch, target))?;
            }
        }
        stream.conclude(target, options)
    }

    fn untestable(&self, target: &TargetInfo) -> Vec<String> {
        let plan = &self.plans[&target.label];
        let lacking = plan.lacking.iter().map(|(what, variants)| match variants.len() {
            1 => format!("{} (it lacks {what})", variants[0]),
            count => format!("{} and {} more (it lacks {what})", variants[0], count - 1),
        });
        let mut gaps: Vec<_> = lacking.collect();
        if target.features(Environment::OpenCl).is_none()
            && self.wanted(Environment::OpenCl).next().is_some()
        {
            gaps.push(
                "saturation to integers, and rounding up or down (only OpenCL has them)".into(),
            );
        }
        if is_tool(target) {
            gaps.push("every input of a source above 8 bits (a tool's output is interpreted, so it gets a sample)".into());
        }
        gaps
    }
}

/// Writes the ranges of wrong inputs into the folder of a run, if it is a sweep.
pub fn write_ranges(run: &StoredRun) -> anyhow::Result<()> {
    if run.manifest.origin.command != Command::Sweep {
        return Ok(());
    }
    let count = ranges::write(run)?;
    if count > 0 {
        say(format!(
            "Ranges of wrong inputs: {count}, in {}",
            run.path.join(ranges::FILE).display()
        ));
    }
    Ok(())
}
