//! Holds a target's buffers to the allowed results of one run, and counts how much that checks.

use super::{
    Allowed, Oracle, blind_spot::BlindSpots, coverage::Flow, picture, signedness::stored_type,
};
use crate::{
    case::{Case, Region, bits_at},
    requirement::Requirement,
    target::Interpreted,
    usage::Usage,
    verdict::{Outputs, WrongText, WrongValue, WrongValues},
};
use assay_ir::{ScalarType, ValueId};
use assay_reference::{Memory, Output, Scalar, Tightness};
use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

const MOST_EXAMPLES: usize = 4096;
pub const LEFT_OPEN: &str = "the compiled program stores a value that only the device could tell";

pub struct Actual<'a> {
    pub before: &'a [Vec<u8>],
    pub after: &'a [Vec<u8>],
    /// Where `after` is poison, if the interpreter computed it from a tool's output.
    pub shadow: Option<&'a Memory>,
    /// Where `after` is unknown, if the interpreter stood in for a device.
    pub stand_in: Option<&'a Interpreted>,
}

impl Actual<'_> {
    pub fn hides(&self, buffer: usize, offset: usize, length: usize) -> bool {
        self.stand_in.is_some_and(|it| it.hides(Region { buffer, offset, length }))
    }
}

#[derive(Default)]
pub struct Comparison {
    pub outputs: Outputs,
    pub float_outputs: Outputs,
    pub coverage: BTreeMap<Usage, Outputs>,
    pub checked: BTreeSet<Requirement>,
    /// With the index of the check that covers them.
    pub wrong: Vec<(Option<usize>, WrongValues)>,
    pub wrong_text: Option<WrongText>,
    pub blind_spots: BlindSpots,
    /// A tool made a checked output poison, but only under one reading of the specifications.
    pub arguable_poison: Option<String>,
}

impl Comparison {
    pub fn is_right(&self) -> bool {
        self.wrong.is_empty() && self.wrong_text.is_none()
    }

    /// Counts the outputs, with nothing to compare them with.
    pub fn tally(oracle: &Oracle, allowed: &Allowed) -> Self {
        Self::tally_but(oracle, allowed, |_| false)
    }

    fn tally_but(oracle: &Oracle, allowed: &Allowed, is_hidden: impl Fn(&Output) -> bool) -> Self {
        let records = Regions::new(oracle.run.records().map(|record| (record, ())));
        let mut comparison = Self::default();
        let stages = oracle.stages().zip(allowed.stages());
        let flows =
            Vec::from_iter(stages.map(|(module, completion)| Flow::new(module, completion)));
        let mut stores = vec![BTreeMap::<ValueId, Outputs>::new(); flows.len()];
        let mut is_copy = BTreeMap::new();
        let (mut copies, mut float_copies) = (Outputs::default(), Outputs::default());
        for output in allowed.memory.outputs().filter(|output| !is_padding(output)) {
            let tightness = if allowed.completion.doubt.is_some() || is_hidden(&output) {
                Tightness::Unchecked
            } else {
                output.value.tightness(output.ty)
            };
            let count = Outputs::one(tightness);
            *stores[output.stage].entry(output.writer).or_default() += count;
            if records.find(output.buffer, output.offset).is_some() {
                continue;
            }
            if tightness == Tightness::Unchecked && allowed.completion.doubt.is_none() {
                comparison.blind_spots.note(oracle, &output, is_hidden(&output));
            }
            let Output { stage, writer, .. } = output;
            let (all, floats) = match is_copy
                .entry((stage, writer))
                .or_insert_with(|| flows[stage].copies_an_input(writer))
            {
                true => (&mut copies, &mut float_copies),
                false => (&mut comparison.outputs, &mut comparison.float_outputs),
            };
            *all += count;
            if matches!(output.ty, ScalarType::Float(_)) {
                *floats += count;
            }
        }
        // Copies would flatter the share of results that is checked, unless they are all there is to check.
        if comparison.outputs.checked() == 0 {
            comparison.outputs += copies;
            comparison.float_outputs += float_copies;
        }
        for (flow, stores) in flows.iter().zip(stores) {
            flow.credit(
                stores.into_iter().collect(),
                &mut comparison.coverage,
                &mut comparison.checked,
            );
        }
        comparison
    }

    pub fn against(case: &Case, oracle: &Oracle, allowed: &Allowed, actual: &Actual) -> Self {
        let mut comparison = Self::tally_but(oracle, allowed, |it| {
            actual.hides(it.buffer, it.offset, it.ty.bytes())
        });
        if allowed.completion.doubt.is_some() {
            return comparison;
        }
        let covered = case.checks.iter().enumerate();
        let checks =
            Regions::new(covered.flat_map(|(index, check)| {
                check.outputs.iter().map(move |&region| (region, index))
            }));
        let addresses = oracle.run.bindings.addresses.iter();
        let mut inspector = Inspector {
            oracle,
            actual,
            checks,
            addresses: Regions::new(addresses.map(|address| (address.place(), ()))),
            groups: BTreeMap::new(),
            arguable_poison: None,
        };
        let mut ends = vec![0; actual.before.len()];
        for output in allowed.memory.outputs() {
            inspector.untouched(output.buffer, ends[output.buffer]..output.offset);
            ends[output.buffer] = output.offset + output.ty.bytes();
            inspector.written(&output);
        }
        for (buffer, end) in ends.into_iter().enumerate() {
            inspector.untouched(buffer, end..actual.before[buffer].len());
        }
        comparison.arguable_poison = inspector.arguable_poison;
        let failed = inspector.groups.into_iter().filter(|(_, values)| values.wrong > 0);
        comparison.wrong = failed.map(|(group, values)| (group.check(), values)).collect();
        comparison
    }
}

/// A byte that a store of an aggregate may clobber. No other integer is made poison by being stored.
pub fn is_padding(output: &Output) -> bool {
    output.ty == ScalarType::unsigned(8)
        && output.value.is_poison()
        && output.value.cause() == Some(output.writer)
}

/// The outputs that are judged together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Check(usize),
    RestOfBuffer(usize),
}

impl Group {
    fn check(self) -> Option<usize> {
        match self {
            Self::Check(index) => Some(index),
            Self::RestOfBuffer(_) => None,
        }
    }
}

struct Inspector<'a> {
    oracle: &'a Oracle<'a>,
    actual: &'a Actual<'a>,
    checks: Regions<usize>,
    /// Where the target has put its device addresses.
    addresses: Regions<()>,
    groups: BTreeMap<Group, WrongValues>,
    arguable_poison: Option<String>,
}

impl Inspector<'_> {
    fn written(&mut self, output: &Output) {
        let Output { buffer, offset, ty, value, .. } = *output;
        if value.tightness(ty) == Tightness::Unchecked {
            return;
        }
        let actual = match self.actual.shadow.map(|shadow| shadow.load(buffer, offset, ty)) {
            Some(found) if found.is_surely_poison() => None,
            Some(found) if found.is_poison() => {
                self.arguable_poison.get_or_insert_with(|| {
                    format!("the tool's output may store poison at byte {offset} of buffer {buffer}, under one reading of the specifications")
                });
                return;
            }
            _ => bits_at(&self.actual.after[buffer], offset, ty),
        };
        self.compare(buffer, offset, ty, value, actual, Some(output));
    }

    /// Bytes that the program does not write must keep their value.
    fn untouched(&mut self, buffer: usize, range: Range<usize>) {
        let (before, after) = (&self.actual.before[buffer], &self.actual.after[buffer]);
        if before.get(range.clone()) == after.get(range.clone()) {
            return;
        }
        let attachment = self.oracle.run.attachment(buffer);
        for offset in range.filter(|&offset| before[offset] != after[offset]) {
            if self.addresses.find(buffer, offset).is_some()
                || attachment.is_some_and(|image| picture::may_be_respelled(image, before, offset))
            {
                continue;
            }
            let kept = Scalar::exact(before[offset].into());
            self.compare(
                buffer,
                offset,
                ScalarType::unsigned(8),
                kept,
                Some(after[offset].into()),
                None,
            );
        }
    }

    fn compare(
        &mut self,
        buffer: usize,
        offset: usize,
        ty: ScalarType,
        allowed: Scalar,
        actual: Option<u64>,
        stored: Option<&Output>,
    ) {
        if self.actual.hides(buffer, offset, ty.bytes()) {
            return;
        }
        let group =
            self.checks.find(buffer, offset).map_or(Group::RestOfBuffer(buffer), Group::Check);
        let values = self.groups.entry(group).or_default();
        values.compared += 1;
        if actual.is_some_and(|bits| allowed.admits(ty, bits)) {
            return;
        }
        values.wrong += 1;
        if values.examples.len() < MOST_EXAMPLES {
            let ty = stored.map_or(ty, |it| shown_type(self.oracle, it));
            let writer = stored.map(|it| (it.writer, it.invocation));
            let stage = stored.map_or(self.oracle.earlier.len(), |it| it.stage);
            let nearest = allowed.bits();
            values.examples.push(WrongValue {
                buffer,
                offset,
                ty,
                writer,
                stage,
                nearest,
                allowed,
                actual,
            });
        }
    }
}

/// An attachment holds what its format makes of a value.
fn shown_type(oracle: &Oracle, output: &Output) -> ScalarType {
    match oracle.run.attachment(output.buffer) {
        Some(_) => output.ty,
        None => stored_type(oracle.stage(output.stage), output.writer, output.ty),
    }
}

/// Regions with a label each, sorted for look-up.
struct Regions<T>(Vec<(Region, T)>);

impl<T: Copy> Regions<T> {
    fn new(regions: impl Iterator<Item = (Region, T)>) -> Self {
        let mut regions: Vec<_> = regions.filter(|(region, _)| region.length > 0).collect();
        regions.sort_by_key(|(region, _)| (region.buffer, region.offset));
        Self(regions)
    }

    fn find(&self, buffer: usize, offset: usize) -> Option<T> {
        let after = self
            .0
            .partition_point(|(region, _)| (region.buffer, region.offset) <= (buffer, offset));
        let (region, label) = self.0.get(after.checked_sub(1)?)?;
        region.contains(buffer, offset).then_some(*label)
    }
}
