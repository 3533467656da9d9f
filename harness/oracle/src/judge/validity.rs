//! Nobody is blamed for an invalid module, and a tool is blamed for making one.

use super::{
    Halt, Trial,
    validator::{Opinion, Standard},
};
use crate::{
    case::{Case, CaseModule},
    linking::Programs,
    needs::opengl::Launch,
    verdict::{Judgement, Symptom, Verdict},
};
use anyhow::anyhow;
use assay_ir::{Checked, Feature, Features, Stage};
use assay_reference::LinkError;
use std::{
    fmt::Display,
    hash::{DefaultHasher, Hash, Hasher},
};

/// Under [`Scrutiny::Share`], the output of one module in so many is shown to `spirv-val`.
const SHARE: u64 = 4;

/// Which of a tool's outputs `spirv-val` is shown.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scrutiny {
    Every,
    /// Chosen by the input, so that a verdict repeats.
    Share,
}

impl Scrutiny {
    fn covers(self, input: &[u32]) -> bool {
        let mut hasher = DefaultHasher::new();
        input.hash(&mut hasher);
        self == Self::Every || hasher.finish().is_multiple_of(SHARE)
    }
}

/// Reads back the very binaries that the target gets, so that a fault in our writer cannot pass for its own.
pub(super) fn read_modules(case: &Case, offered: Option<&Features>) -> Result<Programs, Halt> {
    let lacks =
        |what: String| Halt::Verdict(Verdict::Unsupported, format!("the target lacks {what}"));
    case.check_indices().map_err(Halt::Error)?;
    if let Some(reason) = case.unsupported() {
        return Err(Halt::Verdict(Verdict::Unsupported, reason));
    }
    let mut modules = Vec::new();
    for source in &case.modules {
        let module =
            assay_ir::read(&source.words).map_err(|error| match error.is_unsupported() {
                true => Halt::Verdict(Verdict::Unsupported, error.to_string()),
                false => Halt::Error(invalid(case, source, error)),
            })?;
        if module.environment() != case.environment {
            let (name, found, stated) = (&source.name, module.environment(), case.environment);
            return Err(Halt::Error(anyhow!(
                "the module `{name}` of {} is for {found}, not {stated}",
                case.name
            )));
        }
        if let Some(what) = offered.and_then(|features| features.lacks(&module)) {
            return Err(lacks(what));
        }
        modules.push(module);
    }
    let refusal = |stage: &Stage| modules[stage.module].refusal_of(&stage.entry);
    if let Some(refusal) = case.runs().flat_map(|run| run.pipeline.stages()).find_map(refusal) {
        return Err(Halt::Verdict(Verdict::Unsupported, refusal.to_string()));
    }
    if offered.is_some_and(|it| !it.has(Feature::Draws))
        && case.runs().any(|run| run.draw().is_some())
    {
        return Err(lacks(Feature::Draws.to_string()));
    }
    let stages = case.runs().flat_map(|run| run.pipeline.stages());
    let modules = Programs::link(&case.modules, modules, stages).map_err(|error| match error {
        LinkError::Unsupported(_) => Halt::Verdict(Verdict::Unsupported, error.to_string()),
        LinkError::Invalid(why) => {
            Halt::Error(anyhow!("the modules of {} cannot be linked: {why}", case.name))
        }
    })?;
    if offered.is_some_and(|it| !it.has(Feature::Libraries)) && case.has_libraries() {
        return Err(lacks(Feature::Libraries.to_string()));
    }
    match offered.and_then(|features| case.requires.difference(&features.features).next()) {
        Some(feature) => Err(lacks(feature.to_string())),
        None => Ok(modules),
    }
}

fn invalid(case: &Case, module: &CaseModule, why: impl Display) -> anyhow::Error {
    anyhow!("the module `{}` of {} is invalid: {why}", module.name, case.name)
}

/// Lets a judgement's blame stand only if the case's modules are valid.
pub(super) fn confirm(
    case: &Case,
    modules: &[Checked],
    judgement: &mut Judgement,
) -> anyhow::Result<()> {
    let modules = || case.modules.iter().zip(modules);
    if let Some((source, flaw)) =
        modules().find_map(|(source, module)| Some((source, module.flaw()?)))
    {
        judgement.acquit(&invalid(case, source, flaw).to_string());
    } else if judgement.verdict.is_finding() || judgement.verdict == Verdict::Unmet {
        judgement.is_validated = true;
        for (source, module) in modules() {
            match Standard::of(module).ask(&source.words)? {
                Opinion::Valid => {}
                Opinion::Invalid(why) => return Err(invalid(case, source, why)),
                Opinion::None => judgement.is_validated = false,
            }
        }
    }
    Ok(())
}

/// Likewise for the modules that an OpenGL driver got in their place.
pub(super) fn confirm_for_opengl(case: &Case) -> anyhow::Result<()> {
    let launches = case.runs().filter_map(|run| Launch::of_case(case, run).ok());
    let mut shaders = Vec::from_iter(launches.flat_map(|launch| launch.shaders));
    shaders.dedup();
    for shader in shaders {
        if let Opinion::Invalid(why) = Standard::OPENGL.ask(&shader.words)? {
            anyhow::bail!(
                "the {:?} stage of {} is invalid for OpenGL: {why}",
                shader.stage,
                case.name
            );
        }
    }
    Ok(())
}

impl Trial<'_> {
    /// Fails a tool that made an invalid module of a valid one, in a way that our reader lets pass.
    /// Each module comes with its words, and the output is `None` if it is beyond our reader.
    pub(super) fn hold_output_to_input(
        &mut self,
        (input, input_words): (&Checked, &[u32]),
        (output, output_words): (Option<&Checked>, &[u32]),
    ) -> Result<(), Halt> {
        let blame = |why| Err(Halt::Failure(Symptom::InvalidOutput(why)));
        if input.flaw().is_some() || input_words == output_words {
            return Ok(());
        }
        if let Some(flaw) = output.and_then(Checked::flaw) {
            return blame(flaw.to_string());
        }
        if !self.scrutiny.covers(input_words) {
            return Ok(());
        }
        let standard = Standard::of_output(input, output);
        let Opinion::Invalid(why) = standard.ask(output_words).map_err(Halt::Error)? else {
            return Ok(());
        };
        match Standard::of(input).ask(input_words).map_err(Halt::Error)? {
            Opinion::Valid => return blame(why),
            Opinion::Invalid(why) => self.note(format!("the module is invalid: {why}")),
            Opinion::None => {}
        }
        Ok(())
    }
}
