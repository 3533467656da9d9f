//! Edits of a case as it stands, for failures that need its memory, its control flow or its launch.

mod addresses;
mod atomics;
mod buffers;
mod code;
mod draws;
mod frame;
mod images;
mod launch;
mod libraries;
mod passes;
mod prints;
mod steps;
mod trimmings;

pub use launch::state_size;
pub use prints::format_marks;

use super::{Draft, Observed, Slicer, search::Search};
use assay_ir::ValueId;
use std::collections::BTreeSet;

/// Edits make way for each other, so the passes go round until none helps, or this many times.
const MOST_ROUNDS: usize = 8;

/// One step toward a smaller case. It must do no harm where an earlier edit has removed its subject.
type Edit<'a> = Box<dyn Fn(&mut Draft) + 'a>;

/// Lists the edits of one kind. As many as can be are made at once.
type Pass = for<'a> fn(&Subject<'a>) -> Vec<Edit<'a>>;

/// The best case, as a pass finds it.
struct Subject<'a> {
    observed: &'a Observed,
    draft: &'a Draft,
    /// Whether the target heeds the case's passes.
    takes_passes: bool,
    /// What the failure is known to come from: the store of the wrong value, or an atomic.
    culprit: Option<ValueId>,
    /// In a draw, the invocation of this stage that stored the wrong value.
    focus: Option<[u32; 3]>,
    /// What makes the record of the lanes. An edit there could make it lie on some devices only.
    protected: BTreeSet<ValueId>,
}

fn edit<'a>(edit: impl Fn(&mut Draft) + 'a) -> Edit<'a> {
    Box::new(edit)
}

const WRITES: [Pass; 3] = [code::slice_to_culprit, code::drop_lane_record, code::drop_writes];

const FLOW: &[Pass] =
    &[code::skip_regions, code::fold_branches, code::unroll_once, code::drop_writes];

const VALUES: &[Pass] = &[
    code::inline_calls,
    code::reuse_equal_values,
    code::bypass_operations,
    code::use_traced_constants,
    code::drop_unused,
];

const CODE: &[&[Pass]] = &[
    &[code::slice_to_outputs, launch::one_workgroup],
    FLOW,
    &[code::drop_lane_record, atomics::make_plain],
    &[libraries::make_private, libraries::plain_symbols],
    &[prints::drop_directives, prints::plain_conversions],
    VALUES,
    &[launch::plain_size, launch::smaller],
];

const DECLARATIONS: [Pass; 10] = [
    trimmings::options,
    trimmings::decorations,
    addresses::drop_unread,
    buffers::unbind,
    buffers::repack,
    addresses::shorten,
    addresses::logical,
    images::plain_samplers,
    images::crop,
    trimmings::requirements,
];

/// For one stage of a draw, which has no launch and no records.
const STAGE: &[&[Pass]] = &[
    &[code::slice_to_culprit, draws::drop_unread_outputs],
    FLOW,
    &[atomics::make_plain],
    VALUES,
    &[draws::drop_varyings, draws::plain_state],
];

impl Search<'_> {
    /// A stage can lose an output only once the next has lost that input, so the last goes first.
    pub(super) fn shrink_draw(&mut self) {
        for _ in 0..MOST_ROUNDS {
            let mut changed = self.drop_stages();
            for stage in self.stages_from_the_last() {
                self.stage = Some(stage);
                changed |= self.run_passes(&STAGE.concat()) | self.run_passes(&DECLARATIONS);
            }
            if !(changed | self.shrink_frame()) {
                break;
            }
        }
        self.stage = None;
    }

    /// Cuts the program down to the writes that the failure needs.
    pub(super) fn shrink_writes(&mut self) {
        self.run_passes(&WRITES);
    }

    pub(super) fn shrink(&mut self) {
        for _ in 0..MOST_ROUNDS {
            if !(self.run_passes(&CODE.concat())
                | self.merge_libraries()
                | self.run_passes(&DECLARATIONS))
            {
                break;
            }
        }
    }

    /// Leaves the code as it is.
    pub(super) fn trim(&mut self) {
        self.run_passes(&DECLARATIONS);
    }

    /// Whether any of them changed the best case.
    fn run_passes(&mut self, passes: &[Pass]) -> bool {
        let (mut changed, mut current) = (false, None);
        for pass in passes {
            let Some(observed) = current.take().or_else(|| self.observe()) else { break };
            let mut draft = Draft::new(&self.best.case, &observed);
            let (start, slicer) = (draft.clone(), Slicer::new(observed.module()));
            let protected = slicer.slice(observed.lane_recorders()).values;
            let subject = Subject {
                observed: &observed,
                draft: &start,
                takes_passes: self.takes_passes(),
                culprit: self.culprit(&observed),
                focus: (self.best.wrong_value().filter(|_| observed.run.draw().is_some()))
                    .and_then(|wrong| Some(observed.writer_of(wrong)?.1)),
                protected,
            };
            let (needs_dead_code, swept) = self.sweep_first(&mut draft);
            let edits = pass(&subject);
            let helped = self.make_most(&mut draft, &edits, needs_dead_code) | swept;
            drop(edits);
            changed |= helped;
            current = (!helped).then_some(observed);
        }
        changed
    }

    fn culprit(&self, observed: &Observed) -> Option<ValueId> {
        match &self.best.failure().symptom {
            assay_oracle::verdict::Symptom::IllegalRecord { about, .. } => *about,
            _ => Some(observed.writer_of(self.best.wrong_value()?)?.0),
        }
    }

    /// Tries the draft without its dead code. Gives whether the failure needs that code, in which case
    /// edits must leave it alone, and whether it was dropped.
    fn sweep_first(&mut self, draft: &mut Draft) -> (bool, bool) {
        let mut swept = draft.clone();
        code::sweep(&mut swept);
        let case = swept.to_case();
        if super::instructions(&case) >= super::instructions(&self.best.case) {
            return (false, false);
        }
        let is_dropped = self.offer(&case);
        if is_dropped {
            *draft = swept;
        }
        (!is_dropped, is_dropped)
    }

    /// Tries all the edits together, and then each half of them. Whether any was kept.
    fn make_most(&mut self, draft: &mut Draft, edits: &[Edit], needs_dead_code: bool) -> bool {
        if edits.is_empty() || self.is_due() {
            return false;
        }
        let mut candidate = draft.clone();
        edits.iter().for_each(|edit| edit(&mut candidate));
        if !needs_dead_code {
            code::sweep(&mut candidate);
        }
        let case = candidate.to_case();
        if self.offer(&case) {
            *draft = candidate;
            return true;
        }
        let (front, back) = edits.split_at(edits.len() / 2);
        !front.is_empty()
            && (self.make_most(draft, front, needs_dead_code)
                | self.make_most(draft, back, needs_dead_code))
    }
}
