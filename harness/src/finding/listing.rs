//! A module's assembly, with what the interpreter computed beside each instruction.

use assay_ir::{Def, ValueId, text};
use assay_oracle::{judge::shown_type, show::show};
use assay_triage::{FailingCase, reduce::Observed};
use std::collections::BTreeMap;

/// Of a longer listing only the end is kept, where the functions are.
const MOST_LINES: usize = 300;
const MOST_SCALARS: usize = 8;
/// Notes start in this column at the latest.
const WIDEST_CODE: usize = 64;

pub fn listing(words: &[u32], observed: Option<&Observed>, repro: &FailingCase) -> String {
    let notes = observed.map(|observed| notes(observed, repro)).unwrap_or_default();
    let lines = text::listing(words).unwrap_or_default();
    let (left_out, lines) = lines.split_at(lines.len().saturating_sub(MOST_LINES));
    let noted = lines.iter().filter(|line| notes.contains_key(&line.word_offset));
    let width = noted.map(|line| line.text.len()).max().unwrap_or(0).min(WIDEST_CODE);
    let preface = (!left_out.is_empty())
        .then(|| format!("; {} lines are left out: see reduced.spvasm\n", left_out.len()));
    let shown = lines.iter().map(|line| match notes.get(&line.word_offset) {
        Some(note) => format!("{:width$}  ; {note}\n", line.text),
        None => format!("{}\n", line.text),
    });
    preface.into_iter().chain(shown).collect()
}

/// By the word at which each instruction starts.
fn notes(observed: &Observed, repro: &FailingCase) -> BTreeMap<u32, String> {
    let module = observed.module();
    let mut notes: BTreeMap<ValueId, String> = module
        .values
        .handles()
        .filter_map(|value| Some((value, note(observed, value, observed.focus(repro))?)))
        .collect();
    if let Some(wrong) = repro.wrong_value()
        && let Some((store, _)) = observed.writer_of(wrong)
    {
        let actual = wrong.actual.map_or("poison".into(), |bits| show(bits, wrong.ty));
        notes.insert(store, format!("WRONG: stored {actual}"));
    }
    notes
        .into_iter()
        .filter_map(|(value, note)| Some((module[value].origin?.word_offset, note)))
        .collect()
}

fn note(observed: &Observed, value: ValueId, invocation: [u32; 3]) -> Option<String> {
    let own = &observed.module()[value];
    let instances: Vec<_> =
        observed.instances_of(value).filter(|instance| instance.invocation == invocation).collect();
    let scalars = match own.def {
        Def::SpecConstant(_) | Def::SpecOp(_) => {
            observed.replay.completion.trace.constants.get(&value)?
        }
        _ => &instances.last()?.result,
    };
    let ty = shown_type(observed.module(), value)?;
    let shown = scalars.iter().take(MOST_SCALARS).map(|scalar| {
        if scalar.is_exact() { show(scalar.bits(), ty) } else { scalar.describe(ty) }
    });
    let mut note = shown
        .chain((scalars.len() > MOST_SCALARS).then(|| "...".into()))
        .collect::<Vec<_>>()
        .join(", ");
    if instances.len() > 1 {
        note += &format!(" (the last of {})", instances.len());
    }
    (!scalars.is_empty()).then_some(note)
}
