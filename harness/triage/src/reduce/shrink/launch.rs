//! Passes over the number and the size of the workgroups.

use super::{Edit, Subject, edit};
use crate::reduce::{Draft, draft::instructions};
use assay_ir::{Decoration, Family, LocalSize, spirv};

/// Three words for each invocation.
const LANE_RECORD_ENTRY: usize = 12;

fn resize(draft: &mut Draft, groups: [u32; 3], size: [u32; 3]) {
    draft.run.set_groups(groups);
    match &mut draft.entry().local_size {
        LocalSize::Fixed(fixed) => *fixed = size,
        LocalSize::AtLaunch => draft.run.set_local(Some(size)),
        LocalSize::Ids(_) | LocalSize::BuiltIn(_) => {}
    }
    if let Some(record) = &mut draft.run.lane_record {
        record.length = groups.iter().chain(&size).map(|&side| side as usize).product::<usize>()
            * LANE_RECORD_ENTRY;
    }
}

fn current_size(draft: &mut Draft, observed: [u32; 3]) -> [u32; 3] {
    match draft.entry().local_size {
        LocalSize::Fixed(size) => size,
        LocalSize::AtLaunch => draft.run.local().unwrap_or(observed),
        _ => observed,
    }
}

pub fn one_workgroup<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let size = subject.observed.replay.completion.workgroup_size;
    vec![edit(move |draft| resize(draft, [1; 3], size))]
}

/// States the size as three numbers.
pub fn plain_size<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let size = subject.observed.replay.completion.workgroup_size;
    vec![edit(move |draft| state_size(draft, size))]
}

pub fn state_size(draft: &mut Draft, size: [u32; 3]) {
    if let LocalSize::BuiltIn(vector) = draft.entry().local_size {
        draft.module[vector]
            .decorations
            .retain(|decoration| !matches!(decoration, Decoration::BuiltIn(_)));
    }
    draft.entry().local_size = LocalSize::Fixed(size);
    draft.run.set_local(None);
}

/// Halves each side as often as it can be, and then lays the workgroup out in a row.
pub fn smaller<'a>(subject: &Subject<'a>) -> Vec<Edit<'a>> {
    let (module, observed) =
        (subject.observed.module(), subject.observed.replay.completion.workgroup_size);
    let run = &subject.draft.run;
    // Matrices, derivatives and full subgroups each hold the size to rules of their own.
    let has_quads = [
        spirv::ExecutionMode::DerivativeGroupQuadsKHR,
        spirv::ExecutionMode::DerivativeGroupLinearKHR,
    ]
    .into_iter()
    .any(|mode| {
        module.entry_point(&run.stage().entry).is_some_and(|entry| entry.has_mode(mode, &[]))
    });
    let has_matrices = instructions(module)
        .into_iter()
        .any(|value| module[value].op().is_some_and(|op| op.row().family == Family::Matrix));
    let is_free = !(has_quads || has_matrices || run.stage().subgroups.full);
    let halvings = |side: u32| 0..side.next_power_of_two().trailing_zeros();
    let mut edits = Vec::new();
    for axis in (0..3).rev() {
        let halve = move |sides: &mut [u32; 3]| sides[axis] = sides[axis].div_ceil(2);
        edits.extend(
            halvings(run.groups()[axis])
                .map(|_| resizing(observed, move |groups, _| halve(groups))),
        );
        if is_free {
            edits.extend(
                halvings(observed[axis]).map(|_| resizing(observed, move |_, size| halve(size))),
            );
        }
    }
    edits.extend(
        is_free.then(|| resizing(observed, |_, size| *size = [size.iter().product(), 1, 1])),
    );
    edits
}

/// An edit that changes the number of workgroups, or their size.
fn resizing<'a>(
    observed: [u32; 3],
    change: impl Fn(&mut [u32; 3], &mut [u32; 3]) + 'a,
) -> Edit<'a> {
    edit(move |draft| {
        let (mut groups, mut size) = (draft.run.groups(), current_size(draft, observed));
        change(&mut groups, &mut size);
        resize(draft, groups, size);
    })
}
