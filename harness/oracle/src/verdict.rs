//! What judging one case on one target found.

use crate::{
    case::Case, executed::Executed, requirement::Requirement, show::show, stack::Stack,
    usage::Usage,
};
use assay_ir::{Assumption, Features, Image, Op, Resources, ScalarType, ValueId};
use assay_reference::{Lane, Printout, RecordFault, Scalar, Tightness, UndefinedBehaviour};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    ops::AddAssign,
    time::Duration,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    Pass,
    /// A result that the specifications forbid, or a tool's output that is no valid module.
    Mismatch,
    Crash,
    Timeout,
    /// A valid module that the target advertised support for, and then refused.
    Rejected,
    /// The target, or we, do not claim to handle it.
    Unsupported,
    /// The module has undefined behaviour on its inputs.
    Undefined,
    /// Nothing could be checked.
    Inconclusive,
    /// An expectation of the case's own fails, yet no result is forbidden. It is no finding.
    Unmet,
}

/// Counts of the scalars that a program stored, by how tightly the oracle held them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outputs {
    pub exact: u64,
    pub bounded: u64,
    pub unchecked: u64,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Judgement {
    pub verdict: Verdict,
    /// Why, for every verdict but a pass.
    pub reason: Option<String>,
    /// One for each check that failed, or one for the whole case.
    pub failures: Vec<Failure>,
    /// What a reader should know though it fails nothing.
    pub notes: Vec<String>,
    /// The assumptions that would check outputs which went unchecked.
    pub would_check: BTreeSet<Assumption>,
    pub outputs: Outputs,
    /// The part of `outputs` that is of a float type.
    pub float_outputs: Outputs,
    /// How much of the code ran in the interpreter.
    #[doc(hidden)]
    pub executed: Executed,
    /// For each operation and type, the outputs that it fed.
    pub coverage: BTreeMap<(Op, ScalarType), Outputs>,
    /// The same, with scans told from reductions and conversions by both types.
    #[doc(hidden)]
    pub usages: BTreeMap<Usage, Outputs>,
    /// The features that fed an output which was checked.
    #[doc(hidden)]
    pub checked: BTreeSet<Requirement>,
    /// As the target left them.
    pub resources: Resources,
    pub stderr: String,
    /// What a tool wrote for the last run that it was given: for `faulty_stage`, or else the last stage.
    #[doc(hidden)]
    pub translation: Vec<u8>,
    /// The index in its pipeline of the stage that a tool is known to have failed on.
    #[doc(hidden)]
    pub faulty_stage: Option<usize>,
    pub target_cpu: Duration,
    /// The device was lost, which may be the doing of another case that ran on it.
    pub device_lost: bool,
    /// Kept when the oracle fails a dispatch, so that it can be run again.
    #[doc(hidden)]
    pub failed_dispatch: Option<FailedDispatch>,
    /// The first expectation of the case's own that did not hold, whatever the verdict.
    #[doc(hidden)]
    pub breach: Option<String>,
    /// Whether `spirv-val` took the modules of a case that failed.
    #[doc(hidden)]
    pub is_validated: bool,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The index of the step that failed.
    pub step: usize,
    /// The index of the check, if one covers the failure.
    pub check: Option<usize>,
    pub symptom: Symptom,
}

/// How a step failed. [`Self::describe`] puts it into words.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Symptom {
    WrongValues(WrongValues),
    /// No legal run explains the lanes or the atomic results that the program recorded.
    #[non_exhaustive]
    IllegalRecord {
        about: Option<ValueId>,
        kind: RecordFault,
        explanation: String,
    },
    /// An expectation of the case's own does not hold.
    Expectation(String),
    /// A tool wrote nothing, or no valid module.
    InvalidOutput(String),
    /// A tool's output has undefined behaviour where its input was fine: the instruction, its
    /// operands and the rule.
    NewUndefinedBehaviour(Box<UndefinedBehaviour>),
    /// A tool's output has not ended after far more instructions than its input needed.
    #[non_exhaustive]
    EndlessOutput {
        instructions: u64,
    },
    #[non_exhaustive]
    Crash {
        /// How the compiler ended, and its assertion if there was one.
        message: String,
        stack: Option<Stack>,
    },
    Timeout,
    Refusal(String),
    WrongText(WrongText),
}

/// A kernel printed what it may not. It displays as both texts, escaped.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WrongText {
    #[doc(hidden)]
    pub allowed: Printout,
    pub actual: Vec<u8>,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WrongValues {
    /// The first few thousand, in the order of their addresses.
    pub examples: Vec<WrongValue>,
    pub wrong: u64,
    /// How many outputs of the check could be compared.
    pub compared: u64,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WrongValue {
    pub buffer: usize,
    pub offset: usize,
    pub ty: ScalarType,
    /// The store, in the module as read back, and the global id of the invocation that ran it.
    /// `None` where nothing should have been written.
    pub writer: Option<(ValueId, [u32; 3])>,
    /// The index in its pipeline of the stage whose module has the store. 0 for a dispatch.
    pub stage: usize,
    /// The IEEE result, rounded to nearest even.
    pub nearest: u64,
    /// The allowed results. `allowed.describe(ty)` puts them into words.
    pub allowed: Scalar,
    /// `None` is poison, from a tool's output.
    pub actual: Option<u64>,
}

/// Which invocation was which lane, for a program that does not record it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Mapping {
    /// The target's usual size, filled in the order of the local index.
    Usual,
    /// This size, filled likewise.
    Size(u32),
    Probed(Vec<Lane>),
}

/// What it takes to run the oracle again as it ran for a failing dispatch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FailedDispatch {
    pub step: usize,
    pub rules: Features,
    pub before: Resources,
    pub after: Resources,
    pub mapping: Mapping,
}

impl Verdict {
    /// Whether the compiler is at fault.
    pub fn is_finding(self) -> bool {
        matches!(self, Self::Mismatch | Self::Crash | Self::Timeout | Self::Rejected)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl Judgement {
    /// Counts outputs that an operation fed.
    #[doc(hidden)]
    pub fn credit(&mut self, usage: Usage, outputs: Outputs) {
        *self.usages.entry(usage).or_default() += outputs;
        for ty in usage.types() {
            *self.coverage.entry((usage.op, ty)).or_default() += outputs;
        }
    }

    /// One with nothing counted and nothing failed.
    pub fn new(verdict: Verdict, reason: Option<String>) -> Self {
        Self {
            verdict,
            reason,
            failures: Vec::new(),
            notes: Vec::new(),
            would_check: BTreeSet::new(),
            outputs: Outputs::default(),
            float_outputs: Outputs::default(),
            executed: Executed::default(),
            coverage: BTreeMap::new(),
            usages: BTreeMap::new(),
            checked: BTreeSet::new(),
            resources: Resources::default(),
            stderr: String::new(),
            translation: Vec::new(),
            faulty_stage: None,
            target_cpu: Duration::ZERO,
            device_lost: false,
            failed_dispatch: None,
            breach: None,
            is_validated: false,
        }
    }

    /// Takes back all blame, since nothing is asked of a compiler that is given an invalid module.
    #[doc(hidden)]
    pub fn acquit(&mut self, flaw: &str) {
        if self.verdict.is_finding() || self.verdict == Verdict::Unmet {
            let symptom = self.failures.first().map(|failure| &failure.symptom);
            let (verdict, what) = match (self.breach.clone(), symptom) {
                (Some(breach), _) => (Verdict::Unmet, breach),
                // Its usual words call the module valid.
                (None, Some(Symptom::Refusal(message))) => {
                    (Verdict::Inconclusive, format!("it was refused: {message}"))
                }
                (None, _) => (Verdict::Inconclusive, self.reason.take().unwrap_or_default()),
            };
            self.verdict = verdict;
            self.reason = Some(format!("{what}. We cannot tell who is wrong, since {flaw}"));
            self.failures.clear();
        } else {
            self.notes.push(format!("it can give no finding, since {flaw}"));
        }
    }
}

impl WrongValue {
    /// Its byte and its buffer in words, and its pixel if that buffer is an attachment.
    pub(crate) fn place(&self, case: &Case) -> String {
        let name = case.buffers.get(self.buffer).map_or("", |buffer| &buffer.name);
        let image = case.runs().find_map(|run| run.attachment(self.buffer));
        let pixel =
            image.and_then(|image| self.pixel(image)).map(|[x, y]| format!(" at pixel ({x}, {y})"));
        format!("byte {} of `{name}`{}", self.offset, pixel.unwrap_or_default())
    }

    /// Its column and row, if it lies in this picture.
    #[doc(hidden)]
    pub fn pixel(&self, image: &Image) -> Option<[u32; 2]> {
        let (index, width) = (self.offset / image.format.bytes(), image.size[0].max(1) as usize);
        (self.buffer == image.buffer && self.offset < image.bytes())
            .then(|| [index % width, index / width].map(|it| it as u32))
    }
}

impl Symptom {
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Crash { .. } => Verdict::Crash,
            Self::Timeout => Verdict::Timeout,
            Self::Refusal(_) => Verdict::Rejected,
            _ => Verdict::Mismatch,
        }
    }

    pub fn describe(&self, case: &Case) -> String {
        match self {
            Self::WrongValues(WrongValues { examples, wrong, compared }) => {
                let first = examples.first().map(|first| {
                    let actual = first.actual.map_or("poison".into(), |bits| show(bits, first.ty));
                    format!(
                        ": {} holds {actual}, not {}",
                        first.place(case),
                        first.allowed.describe(first.ty)
                    )
                });
                format!("{wrong} of {compared} values are wrong{}", first.unwrap_or_default())
            }
            Self::IllegalRecord { explanation, .. } => explanation.clone(),
            Self::Expectation(breach) => breach.clone(),
            Self::InvalidOutput(why) => format!("the tool's output is invalid: {why}"),
            Self::NewUndefinedBehaviour(what) => format!("the tool's output is undefined: {what}"),
            Self::EndlessOutput { instructions } => format!(
                "the tool's output is undefined: it has not ended after {instructions} instructions"
            ),
            Self::Crash { message, .. } => format!("the compiler crashed: {message}"),
            Self::WrongText(wrong) => {
                let [allowed, actual] = wrong.excerpts(60);
                format!("it prints {actual}, not {allowed}")
            }
            Self::Timeout => "the compiler or the program ran past the time limit".into(),
            Self::Refusal(message) => format!("a valid module was refused: {message}"),
        }
    }
}

impl WrongText {
    /// The allowed text and the actual one, quoted, with so many bytes from just before they part.
    fn excerpts(&self, most: usize) -> [String; 2] {
        let parts = self.allowed.parts();
        let same = parts[0].iter().zip(&self.actual).take_while(|(a, b)| a == b).count();
        let is_long = self.allowed.text.len().max(self.actual.len()) > most;
        let start =
            if is_long && !self.allowed.is_mixed { same.saturating_sub(most / 2) } else { 0 };
        let quote = |text: &[u8]| {
            let dots = |is_cut| if is_cut { "..." } else { "" };
            let shown = text[start..text.len().min(start + most)].escape_ascii();
            format!("{}\"{shown}\"{}", dots(start > 0), dots(text.len() > start + most))
        };
        let order = if self.allowed.is_mixed { " in any order" } else { "" };
        [quote(&parts.join(&b"<any>"[..])) + order, quote(&self.actual)]
    }
}

impl fmt::Display for WrongText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const RULE: &str = "printf writes its format, with each conversion replaced by its argument; only \
            invocations may mix their text (OpenCL C, \"printf\")";
        let [allowed, actual] = self.excerpts(2000);
        write!(f, "allowed:     {allowed}\ngot:         {actual}\nrule:        {RULE}")
    }
}

impl Outputs {
    #[doc(hidden)]
    pub fn one(tightness: Tightness) -> Self {
        Self::many(tightness, 1)
    }

    #[doc(hidden)]
    pub fn many(tightness: Tightness, count: u64) -> Self {
        match tightness {
            Tightness::Exact => Self { exact: count, ..Self::default() },
            Tightness::Bounded => Self { bounded: count, ..Self::default() },
            Tightness::Unchecked => Self { unchecked: count, ..Self::default() },
        }
    }

    pub fn checked(self) -> u64 {
        self.exact + self.bounded
    }

    pub fn total(self) -> u64 {
        self.checked() + self.unchecked
    }
}

impl AddAssign for Outputs {
    fn add_assign(&mut self, other: Self) {
        self.exact += other.exact;
        self.bounded += other.bounded;
        self.unchecked += other.unchecked;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_refusal_of_a_flawed_module_does_not_call_it_valid() {
        let mut judgement = Judgement::new(Verdict::Rejected, None);
        let symptom = Symptom::Refusal("no entry point".into());
        judgement.failures.push(Failure { step: 0, check: None, symptom });
        judgement.acquit("it is flawed");
        assert_eq!((judgement.verdict, judgement.failures.len()), (Verdict::Inconclusive, 0));
        assert_eq!(
            judgement.reason.unwrap(),
            "it was refused: no entry point. We cannot tell who is wrong, since it is flawed"
        );
    }
}
