//! What a kernel may print (OpenCL C, "printf"; CLenv, "Printf Operands").
//!
//! One invocation's text is in order. Invocations may mix theirs in any way, so of several only the
//! count of each byte is known. A field whose text the specification leaves to the device is open.

mod conversion;
mod digits;
#[cfg(test)]
mod tests;

pub(crate) use conversion::{Conversion, Takes};

use crate::limits;
use assay_ir::ValueId;
use std::{collections::BTreeMap, ops::Range};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Printout {
    /// That of one legal run.
    pub text: Vec<u8>,
    /// The parts in whose place a device may print anything, in order.
    pub(crate) open: Vec<Range<usize>>,
    /// Whether several invocations print.
    pub is_mixed: bool,
    /// For each instruction, how many of its calls have an exact text, and how many have not.
    pub calls: BTreeMap<ValueId, [u64; 2]>,
    printer: Option<u32>,
    /// What a device's buffer may have to hold.
    cost: usize,
}

/// Cuts a format, which has no null, into runs of text and conversions. Those start with `%`.
pub fn directives(mut format: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (&first, rest) = format.split_first()?;
        let length = match first {
            b'%' => rest
                .iter()
                .position(|byte| !b"-+ #.*0123456789vhlLjzt".contains(byte))
                .map(|at| at + 2),
            _ => format.iter().position(|&byte| byte == b'%'),
        };
        format.split_off(..length.unwrap_or(format.len()))
    })
}

impl Printout {
    /// The exact parts. Any text may come between two of them.
    pub fn parts(&self) -> Vec<&[u8]> {
        let starts = [0].into_iter().chain(self.open.iter().map(|open| open.end));
        let ends = self.open.iter().map(|open| open.start).chain([self.text.len()]);
        starts.zip(ends).map(|(start, end)| &self.text[start..end]).collect()
    }

    pub fn admits(&self, actual: &[u8]) -> bool {
        let parts = self.parts();
        if self.is_mixed {
            let mut spare = [0_i64; 256];
            actual.iter().for_each(|&byte| spare[usize::from(byte)] += 1);
            parts.concat().into_iter().for_each(|byte| spare[usize::from(byte)] -= 1);
            return spare.iter().all(|&count| count == 0 || count > 0 && parts.len() > 1);
        }
        let [first, middle @ .., last] = &parts[..] else { return actual == self.text };
        let rest = actual.strip_prefix(*first).and_then(|rest| rest.strip_suffix(*last));
        let after = |rest: &'_ [u8], part: &[u8]| {
            (0..=rest.len()).find(|&at| rest[at..].starts_with(part)).map(|at| at + part.len())
        };
        let found = |rest| {
            middle.iter().try_fold(rest, |rest, part| <[u8]>::get(rest, after(rest, part)?..))
        };
        rest.and_then(found).is_some()
    }

    pub(crate) fn push(&mut self, text: &[u8], is_exact: bool) {
        if self.may_overflow() || self.text.len() > limits::PRINTED_BYTES {
            return;
        }
        let start = self.text.len();
        self.text.extend(text);
        self.open.extend((!is_exact).then_some(start..self.text.len()));
    }

    pub(crate) fn end_call(&mut self, call: ValueId, invocation: u32, is_exact: bool, cost: usize) {
        self.is_mixed |= *self.printer.get_or_insert(invocation) != invocation;
        self.calls.entry(call).or_default()[usize::from(!is_exact)] += 1;
        self.cost = self.cost.saturating_add(cost);
    }

    pub(crate) fn may_overflow(&self) -> bool {
        self.cost > limits::PRINTED_BYTES
    }

    pub(crate) fn open_all(&mut self) {
        self.open = Vec::from_iter(Some(0..self.text.len()));
        self.calls.values_mut().for_each(|counts| *counts = [0, counts[0] + counts[1]]);
    }
}
