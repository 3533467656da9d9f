//! Passes over how a program is spread over modules.

use super::{Edit, Subject, edit, steps::without_unused_modules};
use crate::reduce::{Draft, search::Search};
use assay_oracle::linking::{Layout, Symbol};

impl Search<'_> {
    /// Tries the program as one module, and else without each library in turn. Whether any was kept.
    pub(in crate::reduce) fn merge_libraries(&mut self) -> bool {
        let is_linked = self.best.case.runs().any(|run| !run.stage().libraries.is_empty());
        let Some(observed) = is_linked.then(|| self.observe()).flatten() else { return false };
        let mut draft = Draft::new(&self.best.case, &observed);
        let Some(count) = draft.layout.as_ref().map(|layout| layout.modules) else { return false };
        let mut whole = draft.clone();
        (whole.layout, whole.stage_mut().libraries) = (None, Vec::new());
        // Names that were apart would now clash.
        Symbol::all_in(&whole.module).into_iter().for_each(|it| it.rename(&mut whole.module, None));
        if self.offer(&without_unused_modules(whole.to_case())) {
            return true;
        }
        let mut changed = false;
        for library in (1..count).rev() {
            let mut merged = draft.clone();
            merged.stage_mut().libraries.remove(library - 1);
            merged.layout.iter_mut().for_each(|layout| merge_into_the_one_before(layout, library));
            if !merged.stage().libraries.is_empty()
                && self.offer(&without_unused_modules(merged.to_case()))
            {
                (draft, changed) = (merged, true);
            }
        }
        changed
    }
}

fn merge_into_the_one_before(layout: &mut Layout, library: usize) {
    layout.modules -= 1;
    let homes = layout.symbols.values_mut().filter_map(|linked| linked.home.as_mut());
    homes.filter(|home| **home >= library).for_each(|home| *home -= 1);
}

fn for_symbols<'a>(subject: &Subject<'a>, change: fn(&mut Layout, Symbol)) -> Vec<Edit<'a>> {
    let symbols = subject.draft.layout.iter().flat_map(|layout| layout.symbols.keys());
    let each =
        |&symbol| edit(move |draft| draft.layout.iter_mut().for_each(|it| change(it, symbol)));
    symbols.map(each).collect()
}

/// Gives each module that needs a symbol its own.
pub fn make_private<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    for_symbols(subject, |layout, symbol| _ = layout.symbols.remove(&symbol))
}

/// Declares each import as it is defined, and drops the names that could clash.
pub fn plain_symbols<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let mut edits = for_symbols(subject, |layout, symbol| {
        layout.symbols.entry(symbol).and_modify(|linked| linked.has_bare_imports = false);
    });
    edits.extend(subject.draft.layout.as_ref().map(|_| {
        edit(|draft| {
            Symbol::all_in(&draft.module)
                .into_iter()
                .for_each(|it| it.rename(&mut draft.module, None))
        })
    }));
    edits
}
