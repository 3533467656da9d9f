//! Asks a target for single conversions, in each form that means them, and has its answers judged.

use super::{Program, variant::Variant};
use assay_oracle::{
    case::bits_at,
    judge::{JudgeOptions, judge},
    show::show,
    target::Target,
    verdict::{Judgement, Symptom, Verdict, WrongValue},
};
use assay_reference::{Conversion, Converted, Rounding, Tightness};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

/// The inputs of one case: so few that the judge lists every wrong one.
const BATCH: usize = 1024;

#[derive(Clone)]
pub struct Answer {
    pub verdict: Verdict,
    /// The form that was asked, named as in a sweep. Empty if there is none.
    pub form: String,
    pub actual: Option<u64>,
    pub allowed: String,
    /// Empty for a pass.
    pub reason: String,
}

impl Answer {
    fn new(verdict: Verdict, form: String, reason: String) -> Self {
        Self { verdict, form, actual: None, allowed: String::new(), reason }
    }

    /// Of a conversion's forms, the one whose answer weighs most is told.
    fn weight(&self) -> (bool, bool, bool) {
        let verdict = self.verdict;
        (verdict.is_finding(), verdict == Verdict::Pass, verdict != Verdict::Unsupported)
    }
}

/// One answer for each conversion and input.
pub fn ask(
    target: &mut dyn Target,
    questions: &[(Conversion, u64)],
) -> anyhow::Result<Vec<Answer>> {
    let info = target.info().clone();
    let mut by_pair = BTreeMap::<_, Vec<usize>>::new();
    for (index, (conversion, _)) in questions.iter().enumerate() {
        by_pair.entry((conversion.from, conversion.to)).or_default().push(index);
    }
    let forms = |features| {
        let features: &assay_ir::Features = features;
        Variant::all(features.environment).into_iter().map(move |variant| (variant, features))
    };
    let mut forms = Vec::from_iter(info.features.iter().flat_map(forms));
    // A form that states its rounding says more than one that leaves it open.
    forms.sort_by_key(|(variant, _)| (variant.rounding.is_none(), variant.by_mode));
    let mut answers = vec![Vec::new(); questions.len()];
    for (variant, features) in forms {
        let of_pair = by_pair.get(&(variant.from, variant.to)).into_iter().flatten().copied();
        let meant = Vec::from_iter(of_pair.filter(|&index| means(&variant, questions[index])));
        if meant.is_empty() {
            continue;
        }
        let inputs = meant.iter().map(|&index| questions[index].1).collect();
        let by_input = match Program::new(variant, features)? {
            Ok(program) => program.answer(&inputs, target)?,
            Err(lack) => {
                let reason = format!("it lacks {lack}");
                let answer = Answer::new(Verdict::Unsupported, variant.to_string(), reason);
                inputs.into_iter().map(|input| (input, answer.clone())).collect()
            }
        };
        for index in meant {
            answers[index].push(by_input[&questions[index].1].clone());
        }
    }
    let weightiest = |all: Vec<Answer>| {
        all.into_iter().min_by_key(|answer| Reverse(answer.weight())).unwrap_or_else(|| {
            let reason = "no instruction that it takes converts in this way".into();
            Answer::new(Verdict::Unsupported, String::new(), reason)
        })
    };
    Ok(answers.into_iter().map(weightiest).collect())
}

/// A plain instruction rounds toward zero to an integer, and is how a program asks for the nearest
/// float, though Vulkan allows either neighbour. It also serves where the direction makes no difference.
fn means(variant: &Variant, (conversion, input): (Conversion, u64)) -> bool {
    let usual = match conversion.to {
        assay_ir::ScalarType::Float(_) => Rounding::NearestEven,
        _ => Rounding::TowardZero,
    };
    let result = |rounding| -> Converted { Conversion { rounding, ..conversion }.apply(input) };
    let rounds_so = match variant.rounding {
        Some(stated) => stated == conversion.rounding,
        None => usual == conversion.rounding || result(Rounding::Down) == result(Rounding::Up),
    };
    variant.is_ordinary() && variant.saturates == conversion.saturates && rounds_so
}

impl Program {
    fn answer(
        &self,
        inputs: &BTreeSet<u64>,
        target: &mut dyn Target,
    ) -> anyhow::Result<BTreeMap<u64, Answer>> {
        let (defined, undefined): (Vec<u64>, Vec<u64>) =
            inputs.iter().partition(|&&input| self.checker.allowed(input).is_some());
        let reason = "this input is undefined behaviour, so it was not sent";
        let unsent = Answer::new(Verdict::Undefined, self.variant.to_string(), reason.into());
        let mut answers = BTreeMap::from_iter(undefined.iter().map(|&it| (it, unsent.clone())));
        for batch in defined.chunks(BATCH) {
            let case = super::program::case(&self.variant, &self.words, batch);
            let mut judgement = judge(&case, target, &JudgeOptions::default())?;
            // One timeout may be the doing of a busy machine.
            if judgement.verdict == Verdict::Timeout {
                judgement = judge(&case, target, &JudgeOptions::default())?;
            }
            answers.extend(batch.iter().copied().zip(self.read(batch, &judgement)));
        }
        Ok(answers)
    }

    /// What the judgement of a batch says of each input.
    fn read(&self, batch: &[u64], judgement: &Judgement) -> Vec<Answer> {
        let (form, to) = (self.variant.to_string(), self.variant.to);
        let examples = judgement.failures.iter().flat_map(|failure| match &failure.symptom {
            Symptom::WrongValues(values) => &values.examples[..],
            _ => &[],
        });
        let is_result = |it: &&WrongValue| it.buffer == 1 && it.offset < batch.len() * to.bytes();
        let wrong = BTreeMap::from_iter(examples.filter(is_result).map(|it| (it.offset, it)));
        let has_run = matches!(judgement.verdict, Verdict::Pass | Verdict::Inconclusive);
        let results = judgement.resources.buffers.get(1).filter(|_| judgement.outputs.total() > 0);
        let Some(results) = results.filter(|_| has_run || !wrong.is_empty()) else {
            let verdict = if has_run { Verdict::Inconclusive } else { judgement.verdict };
            let reason = judgement.reason.clone().unwrap_or_default();
            return vec![Answer::new(verdict, form, reason); batch.len()];
        };
        let answer = |(index, &input): (usize, &u64)| {
            let offset = index * to.bytes();
            let (actual, allowed) = match wrong.get(&offset) {
                Some(wrong) => (wrong.actual, Some(wrong.allowed)),
                None => (bits_at(results, offset, to), self.checker.allowed(input)),
            };
            let is_checked = allowed.zip(actual).is_some_and(|(allowed, actual)| {
                allowed.tightness(to) != Tightness::Unchecked && allowed.admits(to, actual)
            });
            let allowed = allowed.map(|allowed| allowed.describe(to)).unwrap_or_default();
            let (verdict, reason) = match judgement.verdict {
                _ if wrong.contains_key(&offset) => {
                    let shown = actual.map_or("poison".into(), |bits| show(bits, to));
                    (Verdict::Mismatch, format!("it gives {shown}, not {allowed}"))
                }
                _ if !is_checked => (Verdict::Inconclusive, "the result is left open".into()),
                Verdict::Inconclusive => {
                    (Verdict::Inconclusive, judgement.reason.clone().unwrap_or_default())
                }
                _ => (Verdict::Pass, String::new()),
            };
            Answer { verdict, form: form.clone(), actual, allowed, reason }
        };
        batch.iter().enumerate().map(answer).collect()
    }
}
