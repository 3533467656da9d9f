//! Keeps the texts that a chain of translators made of a repro, and says which tool is at fault.

use super::{
    Finding,
    report::{block, code, excerpt, text},
};
use assay_ir::Pipeline;
use assay_oracle::{case::Step, host::files, target::Job, verdict::Verdict};
use assay_targets::{TargetFactory, Trace};
use assay_triage::FailingCase;
use std::path::Path;

const MOST_LINES: usize = 100;

/// A trace for each stage that may have gone wrong.
pub struct Texts(Vec<Trace>);

impl Texts {
    /// `None` unless the target is a chain.
    pub fn trace(repro: &FailingCase, target: &TargetFactory) -> Option<Self> {
        let run = repro.case.steps.get(repro.failure().step).and_then(Step::as_run)?;
        let (resources, mut traces) = (repro.case.resources(), Vec::new());
        for (index, stage) in run.pipeline.stages().enumerate() {
            if repro.judgement.faulty_stage.is_none_or(|faulty| faulty == index) {
                let mut alone = run.clone();
                alone.pipeline = Pipeline::new(stage.clone());
                let prefix = run.draw().map_or(String::new(), |_| format!("stage-{}-", index + 1));
                traces.push(target.trace(&Job::new(&repro.case, &alone, &resources), &prefix)?);
            }
        }
        Some(Self(traces))
    }

    /// Writes the files, and adds the tool at fault to the finding's explanation.
    pub fn keep(
        &self,
        folder: &Path,
        repro: &FailingCase,
        finding: &mut Finding,
    ) -> anyhow::Result<()> {
        for file in self.0.iter().flat_map(|trace| &trace.files) {
            files::write(&folder.join(&file.name), &file.bytes)?;
        }
        let unoptimised = finding.triage.iter().find(|it| it.optimiser_off);
        let needs_optimiser = unoptimised.and_then(|it| match it.verdict {
            Verdict::Pass => Some(true),
            _ if it.reason == repro.judgement.reason => Some(false),
            _ => None,
        });
        if let Some(trace) = self.0.iter().find(|it| !it.is_whole()).or(self.0.first()) {
            let symptom = &repro.failure().symptom;
            let fault = trace.fault(symptom, finding.blame.as_deref(), needs_optimiser);
            finding.explanation =
                format!("{}\nat fault:    {fault}\n", finding.explanation.trim_end());
        }
        Ok(())
    }

    /// The paragraphs of a report. `variables` goes before each command.
    pub fn section(&self, variables: &str) -> Vec<String> {
        let mut parts = vec!["## What each step wrote".to_owned()];
        for trace in &self.0 {
            let line = |file: &assay_targets::TraceFile| match &file.tool {
                Some(tool) => format!("- {}: {}", code(&file.name), text(tool)),
                None => format!("- {}: the module as the chain is given it", code(&file.name)),
            };
            let list = Vec::from_iter(trace.files.iter().map(line)).join("\n");
            parts.push(if list.is_empty() { "The first step wrote nothing.".into() } else { list });
            parts.push("This runs the steps again, in the folder of this report:".into());
            parts.push(block(
                "sh",
                &match variables {
                    "" => trace.command.clone(),
                    _ => format!("(export {variables}&& {})", trace.command),
                },
            ));
            let mut texts = trace.files.iter().filter(|file| !file.bytes.contains(&0));
            if let Some(file) = texts.next_back() {
                let whole = String::from_utf8_lossy(&file.bytes);
                let lines = Vec::from_iter(whole.lines());
                let verb = if lines.len() > MOST_LINES { "starts with" } else { "holds" };
                parts.push(format!("{} {verb}:", code(&file.name)));
                parts.push(excerpt("text", &lines[..lines.len().min(MOST_LINES)]));
            }
        }
        parts
    }
}
