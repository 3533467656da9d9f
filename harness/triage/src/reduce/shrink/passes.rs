//! Cuts an optimiser's list of passes down until none can go.

use crate::reduce::search::Search;

impl Search<'_> {
    /// A preset is spelled out first, and a pass that is there twice is tried without each.
    pub(in crate::reduce) fn shrink_passes(&mut self) {
        let Some(mut passes) = self.expanded_passes() else { return };
        let mut length = passes.len().div_ceil(2);
        // With no passes at all a case would get the target's default ones.
        while passes.len() > 1 && !self.is_due() {
            let shorter = (0..passes.len()).step_by(length).rev().find_map(|first| {
                let mut case = self.best.case.clone();
                case.passes.clone_from(&passes);
                case.passes.drain(first..passes.len().min(first + length));
                (!case.passes.is_empty() && self.offer(&case)).then_some(case.passes)
            });
            match shorter {
                Some(shorter) => passes = shorter,
                None if length == 1 => break,
                None => length = length.div_ceil(2),
            }
        }
    }
}
