//! What each step of a chain made of a repro, and which of them is at fault.

use super::{Chain, MODULE_EXTENSION, Step, fill, run};
use crate::{remote::Remote, secrets::shell_word};
use assay_ir::binary::bytes_from_words;
use assay_oracle::{
    target::{Job, Response},
    verdict::Symptom,
};

/// The module's own file in a finding's folder.
const REPRO: &str = "reduced.spv";

pub struct Trace {
    /// In the order in which they were written.
    pub files: Vec<TraceFile>,
    /// Writes them again, in a shell.
    pub command: String,
    steps: Vec<Step>,
    /// How many steps did their job.
    done: usize,
}

pub struct TraceFile {
    pub name: String,
    pub bytes: Vec<u8>,
    /// The tool that wrote it. `None` for the chain's input.
    pub tool: Option<String>,
}

impl Trace {
    /// `recorded` is the chain as a report may show it. Each file's name starts with `prefix`.
    pub(crate) fn of(
        [chain, recorded]: [&Chain; 2],
        job: &Job,
        prefix: &str,
        remote: &mut Remote,
    ) -> anyhow::Result<Self> {
        let (input, subject) = run::start(chain, job)?;
        let outputs = run::pass(chain, &input, &subject, remote)?.outputs;
        let (mut files, mut commands, mut reads) = (Vec::new(), Vec::new(), REPRO.to_owned());
        if input != job.words() || !prefix.is_empty() {
            reads = format!("{prefix}input.{MODULE_EXTENSION}");
            files.push(TraceFile {
                name: reads.clone(),
                bytes: bytes_from_words(&input),
                tool: None,
            });
        }
        let steps = chain.steps.iter().zip(&recorded.steps).take(outputs.len() + 1);
        for (index, (step, recorded)) in steps.enumerate() {
            let name = format!("{prefix}step-{}.{}", index + 1, step.writes);
            let words = fill(&recorded.run, [&reads, &name], &subject);
            let word = |word: &String| match word.contains(&subject.entry)
                && subject.entry.contains('$')
            {
                // The name is the module's, and must not pass for one of our variables.
                true => shlex::try_quote(word).unwrap_or_default().into_owned(),
                false => shell_word(word),
            };
            commands.push(Vec::from_iter(words.iter().map(word)).join(" "));
            let Some(output) = outputs.get(index) else { break };
            let mut keep = |name, bytes| {
                files.push(TraceFile { name, bytes, tool: Some(step.name.clone()) });
            };
            keep(name.clone(), output.clone());
            if let Some(show) = &step.show
                && let Response::Translated(text) =
                    run::command(show, (output, [&step.writes, "txt"]), &subject, remote)?.response
            {
                keep(format!("{name}.txt"), text);
            }
            reads = name;
        }
        let (command, done) = (commands.join(" && "), outputs.len());
        Ok(Self { files, command, steps: chain.steps.clone(), done })
    }

    /// Whether every step did its job.
    pub fn is_whole(&self) -> bool {
        self.done == self.steps.len()
    }

    /// Which tool is at fault, and how that is known. `first_wrong` names the tools before the first
    /// module that is wrong, and `needs_optimiser` is known if the repro was tried without that.
    pub fn fault(
        &self,
        symptom: &Symptom,
        first_wrong: Option<&str>,
        needs_optimiser: Option<bool>,
    ) -> String {
        let step = |index: usize| format!("{} (step {})", self.steps[index].name, index + 1);
        let (failed, last) = (self.done, self.steps.len() - 1);
        match symptom {
            Symptom::Crash { .. } if !self.is_whole() => format!("{}, which crashed", step(failed)),
            Symptom::Timeout if !self.is_whole() => format!("{}, which did not end", step(failed)),
            Symptom::Refusal(_) if !self.is_whole() => self.fault_of_refusal(step),
            Symptom::Crash { .. } | Symptom::Timeout => "not known: it did not fail again".into(),
            _ if let Some(tools) = first_wrong => {
                format!("{tools}, after which the module is first wrong")
            }
            Symptom::InvalidOutput(_) | Symptom::Refusal(_) => {
                format!("{}, which took its input and wrote this module", step(last))
            }
            _ => self.fault_of_results(needs_optimiser),
        }
    }

    fn fault_of_refusal(&self, step: impl Fn(usize) -> String) -> String {
        let refuser = step(self.done);
        let Some(before) = self.done.checked_sub(1) else {
            return format!("{refuser}, which refused a valid module");
        };
        let writer = step(before);
        if self.steps[before].trusted {
            format!("{refuser}, which refused the valid output of {writer}")
        } else if self.steps[self.done].trusted {
            format!("{writer}, whose output is invalid according to {refuser}")
        } else if self.steps[before].name == self.steps[self.done].name {
            format!("{refuser}, which refused its own output")
        } else {
            format!(
                "cannot be told: {writer} wrote what is invalid, or {refuser} refused what is valid"
            )
        }
    }

    /// No step gives a sign of a wrong translation, and only SPIR-V can be interpreted.
    fn fault_of_results(&self, needs_optimiser: Option<bool>) -> String {
        let suspects =
            self.steps.iter().filter(|it| !it.optimiser || needs_optimiser != Some(false));
        let mut names = Vec::from_iter(suspects.map(|step| step.name.as_str()));
        names.dedup();
        let clue = match needs_optimiser {
            Some(true) => {
                ". It passes without the optimiser, which may only bring out another's fault"
            }
            Some(false) => ". It fails without the optimiser too",
            None => "",
        };
        match names[..] {
            [only] => format!("{only}, the only tool{clue}"),
            _ => format!("cannot be told from the results: {}{clue}", names.join(" or ")),
        }
    }
}
