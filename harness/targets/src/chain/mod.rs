//! A chain of programs that takes a module through other languages and back to SPIR-V.

mod build;
mod interface;
mod memory;
mod open;
mod ordering;
mod promises;
mod run;
mod survey;
mod trace;

pub(crate) use open::{built_in_names, describe, resolve};
pub(crate) use run::{StepJob, dumps, perform, submit};
pub(crate) use survey::survey;
pub use trace::{Trace, TraceFile};

use assay_ir::Environment;
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

/// A step's program of this name is the running one, whatever the `PATH` holds.
const OWN_PROGRAM: &str = "spirv-assay";
const MODULE_EXTENSION: &str = "spv";

/// As a config writes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Chain {
    /// The only kind of module that it is for.
    takes: Option<Environment>,
    /// The only entry point of its output stands for the one that was asked for.
    #[serde(default)]
    renames_entry_point: bool,
    /// It is given the values of specialization constants as their defaults.
    #[serde(default)]
    folds_constants: bool,
    /// It renumbers bindings, and the names of its resources hold the old numbers in this way.
    binding_names: Option<String>,
    /// What its languages cannot express, though no probe shows that. The names are those of `disable`.
    #[serde(default)]
    lacks: Vec<String>,
    steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Step {
    run: String,
    /// The tool, which is the program's file name unless it is given.
    #[serde(default)]
    name: String,
    /// The extension of its output.
    #[serde(default = "module_extension")]
    writes: String,
    /// A command that turns its output into text.
    show: Option<String>,
    /// The argument that makes the program print its version.
    version: Option<String>,
    /// Matches a refusal in which the tool says that it does not claim to handle the input.
    unsupported: Option<String>,
    /// It is the authority on whether what it reads is valid.
    #[serde(default)]
    trusted: bool,
    /// The chain works without it.
    #[serde(default)]
    optimiser: bool,
    /// What to do if the program is missing.
    install: Option<String>,
}

fn module_extension() -> String {
    MODULE_EXTENSION.into()
}

/// What a step's command is told of the entry point.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Subject {
    entry: String,
    /// As glslang spells it.
    stage: String,
}

impl Chain {
    /// Every word of every command.
    pub(crate) fn words(&self) -> Vec<String> {
        self.steps.iter().flat_map(Step::commands).flat_map(|command| words(command)).collect()
    }

    /// The same chain, with each word of its commands changed.
    pub(crate) fn respelled(&self, spell: impl Fn(&str) -> String) -> Self {
        let mut chain = self.clone();
        for command in chain.steps.iter_mut().flat_map(Step::commands_mut) {
            *command = join(words(command).iter().map(|word| spell(word)));
        }
        chain
    }

    /// `None` if it has no such step.
    pub(crate) fn without_optimiser(&self) -> Option<Self> {
        let mut chain = self.clone();
        chain.steps.retain(|step| !step.optimiser);
        (chain != *self).then_some(chain)
    }
}

impl Step {
    fn commands(&self) -> impl Iterator<Item = &String> {
        [&self.run].into_iter().chain(&self.show)
    }

    fn commands_mut(&mut self) -> impl Iterator<Item = &mut String> {
        [&mut self.run].into_iter().chain(&mut self.show)
    }
}

/// Opening a chain refuses a command that cannot be split.
fn words(command: &str) -> Vec<String> {
    shlex::split(command).unwrap_or_default()
}

fn join(words: impl Iterator<Item = String>) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    Vec::from_iter(words.map(|word| quoter.quote(&word).unwrap_or_default().into_owned())).join(" ")
}

/// The words of a command, with its placeholders filled in.
fn fill(command: &str, [input, output]: [&str; 2], subject: &Subject) -> Vec<String> {
    static PLACEHOLDER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\{(in|out|entry|stage)\}").expect("the pattern is valid"));
    let value = |found: &Captures| match &found[1] {
        "in" => input,
        "out" => output,
        "entry" => &subject.entry,
        _ => &subject.stage,
    };
    words(command).iter().map(|word| PLACEHOLDER.replace_all(word, value).into_owned()).collect()
}
