//! A failure in words: its title, its sentence, and the rule that it breaks.

use assay_ir::{Op, ValueId};
use assay_oracle::{
    case::bits_at,
    goal::Goal,
    judge::{self, JudgeOptions, RULE_OF_ATOMICS, RULE_OF_FLOW, RULE_OF_STORES},
    show::show,
    verdict::{Symptom, WrongValue},
};
use assay_reference::Instance;
use assay_triage::{
    FailingCase,
    name::{ATOMIC, CONTROL_FLOW, Name},
    reduce::Observed,
};
use std::collections::BTreeSet;

pub struct Account {
    pub title: String,
    pub summary: String,
    pub explanation: String,
}

pub struct Witness<'a> {
    pub repro: &'a FailingCase,
    pub observed: Option<&'a Observed>,
    pub name: &'a Name,
    /// Until it is, the code around an instruction may have no part in its failure.
    pub is_reduced: bool,
    pub options: &'a JudgeOptions,
}

impl Witness<'_> {
    pub fn account(&self) -> Account {
        let (repro, subject) = (self.repro, &self.name.subject);
        let described = repro.failure().symptom.describe(&repro.case);
        let (title, mut summary, mut explanation) = match (self.lost_record(), repro.wrong_value())
        {
            (Some((what, place)), _) => (
                format!("the store of {what} is lost"),
                format!("the store of {what} is lost: {place}"),
                format!("{place}\nrule: {RULE_OF_STORES}"),
            ),
            (None, Some(wrong)) => (
                format!("{subject} {}", misdeed(&repro.goal())),
                self.wrong_value(wrong),
                self.trace(wrong).unwrap_or(described),
            ),
            (None, None) => (
                format!("{subject} {}", misdeed(&repro.goal())),
                format!("{subject}: {described}"),
                match repro.failure().symptom {
                    Symptom::IllegalRecord { about: Some(_), .. } => {
                        format!("{described}\nrule: {RULE_OF_ATOMICS}")
                    }
                    Symptom::WrongText(ref wrong) => wrong.to_string(),
                    _ => described,
                },
            ),
        };
        let FailingCase { case, judgement, .. } = repro;
        let (failure, wrong) = (repro.failure(), repro.wrong_value());
        let assumed = judge::assumptions_behind(case, judgement, failure, wrong, self.options);
        for (index, name) in assumed.into_iter().enumerate() {
            summary += &format!("{} {name}", if index == 0 { ", if we assume" } else { " and" });
            explanation +=
                &format!("\nassumes:     {name}, which Vulkan does not promise: {}", name.claim());
        }
        Account { title: headline(&title), summary: headline(&summary) + ".", explanation }
    }

    fn wrong_value(&self, wrong: &WrongValue) -> String {
        let subject = &self.name.subject;
        if wrong.writer.is_none() {
            return format!("{subject} changes memory that the program does not write");
        }
        let actual = wrong.actual.map_or("poison".into(), |bits| show(bits, wrong.ty));
        let failed = self.repro.judgement.failed_dispatch.as_ref();
        let before =
            failed.and_then(|it| bits_at(&it.before.buffers[wrong.buffer], wrong.offset, wrong.ty));
        // A zero that was there before is too likely to have been computed.
        let verb = match wrong.actual {
            Some(1..) if wrong.actual == before => "leaves its output as it was, at",
            _ => "gives",
        };
        let allowed = wrong.allowed.describe(wrong.ty);
        format!("{subject} {verb} {actual}, where the specification allows {allowed}")
    }

    fn trace(&self, wrong: &WrongValue) -> Option<String> {
        let context = match self.name.family.as_str() {
            CONTROL_FLOW if self.is_reduced => Some(RULE_OF_FLOW),
            ATOMIC => Some(RULE_OF_ATOMICS),
            _ => None,
        };
        let FailingCase { case, judgement, .. } = self.repro;
        let explanation = judge::explain_within(case, judgement, wrong, self.options, context);
        Some(explanation.ok()?.to_string())
    }

    /// A record that was never written looks like an illegal one. Gives what it should hold, and the evidence.
    fn lost_record(&self) -> Option<(String, String)> {
        let Symptom::IllegalRecord { about, .. } = self.repro.failure().symptom else {
            return None;
        };
        let observed = self.observed?;
        let module = observed.module();
        let (what, stores) = match about {
            Some(atomic) => {
                let records = observed.run.atomic_records.iter();
                let stores = records.flat_map(|&record| observed.accessors(record));
                let is_of_atomic = |&store: &ValueId| {
                    let mut stored = module[store].inst().and_then(|it| it.args.get(1).copied());
                    if let Some(cast) = stored.and_then(|value| module[value].inst())
                        && cast.op == Op::Bitcast
                    {
                        stored = cast.args.first().copied();
                    }
                    stored == Some(atomic)
                };
                let what = format!("the result of {}", module[atomic].op()?);
                (what, stores.filter(is_of_atomic).collect())
            }
            None => ("an invocation's lane".to_owned(), observed.lane_recorders()),
        };
        Some((what, stores.into_iter().find_map(|store| self.unwritten(observed, store))?))
    }

    /// A place of this store that holds what it did before, which is nothing that the store writes anywhere.
    fn unwritten(&self, observed: &Observed, store: ValueId) -> Option<String> {
        let (module, failed) = (observed.module(), self.repro.judgement.failed_dispatch.as_ref()?);
        let value = *module[store].inst().filter(|inst| inst.op == Op::Store)?.args.get(1)?;
        let ty = judge::shown_type(module, value)?;
        let stored = observed.instances_of(store).filter_map(|instance| instance.operands.get(1));
        let legal: BTreeSet<_> = stored.flatten().map(|scalar| scalar.bits()).collect();
        // Whether an invocation gets there a second time may depend on the order of the atomics.
        let mut seen = BTreeSet::new();
        let is_first = |instance: &&Instance| seen.insert(instance.invocation);
        observed.instances_of(store).filter(is_first).find_map(|instance| {
            let (buffer, offset) = instance.address?;
            let before = bits_at(&failed.before.buffers[buffer], offset, ty)?;
            let is_kept = bits_at(&failed.after.buffers[buffer], offset, ty) == Some(before);
            let name = &self.repro.case.buffers[buffer].name;
            (is_kept && before != 0 && !legal.contains(&before))
                .then(|| format!("byte {offset} of `{name}` still holds {}", show(before, ty)))
        })
    }
}

fn misdeed(goal: &Goal) -> &'static str {
    match goal {
        Goal::WrongValue => "gives a wrong value",
        Goal::WrongText => "prints a wrong text",
        Goal::Poison => "gives poison",
        Goal::StrayWrite => "leads to a stray write",
        Goal::IllegalRecord(_) if goal.is_about_lanes() => "is illegal",
        Goal::IllegalRecord(_) => "breaks the order of atomics on its location",
        Goal::Expectation => "breaks an expectation of the case",
        Goal::InvalidOutput(_) => "leads to invalid output",
        Goal::UndefinedOutput(_) => "leads to undefined behaviour",
        Goal::Crash(_) => "leads to a crash",
        Goal::Timeout => "leads to a hang",
        Goal::Refusal(_) => "is refused",
    }
}

/// One line that starts with a capital and has no full stop.
fn headline(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut letters = line.trim_end_matches('.').chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
