//! The locations on which invocations race with atomics, for a program that checks their order itself.

use assay_ir::{FloatFormat, Module, Op, ScalarType};
use assay_oracle::case::Run;
use assay_reference::{AtomicAccess, AtomicHistory, Scalar, decode_float};
use std::collections::{BTreeMap, BTreeSet};

/// The program's checks take the square of this.
const MOST_ATOMICS_ON_A_LOCATION: usize = 4096;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Location {
    /// `None` in workgroup memory.
    pub buffer: Option<usize>,
    pub offset: usize,
    pub ty: ScalarType,
    pub start: Value,
    pub end: Value,
    /// By phase, and for each invocation in its own order.
    pub atomics: Vec<Atomic>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Atomic {
    pub op: Op,
    pub phase: usize,
    /// The index of the one before it in its invocation.
    pub follows: Option<usize>,
    pub result: Value,
    pub operand: Value,
    pub comparator: Value,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Value {
    Any,
    Is(u64),
    /// What the device leaves in this buffer at this offset.
    At(usize, usize),
}

/// The histories must be those of a run with open atomics and no doubt: then every legal run has these
/// very atomics, and what is exact in them does not depend on their order.
pub(super) fn locations(module: &Module, run: &Run, histories: &[AtomicHistory]) -> Vec<Location> {
    let mut census = Census { module, records: BTreeMap::new(), instances: BTreeMap::new() };
    for access in histories.iter().flat_map(|history| &history.accesses) {
        *census.instances.entry((access.instruction, access.invocation)).or_default() += 1;
        let is_record = |&(buffer, offset): &(usize, usize)| {
            run.atomic_records.iter().any(|record| record.contains(buffer, offset))
        };
        if let Some(place) = access.stored_at.filter(is_record) {
            *census.records.entry(place).or_default() += 1;
        }
    }
    histories.iter().filter_map(|history| census.location(history)).collect()
}

struct Census<'a> {
    module: &'a Module,
    /// How many atomics record their result in each place.
    records: BTreeMap<(usize, usize), usize>,
    /// How often each invocation runs each atomic.
    instances: BTreeMap<(assay_ir::ValueId, u32), usize>,
}

impl Census<'_> {
    /// `None` where the plain table of results says all that can be checked.
    fn location(&self, history: &AtomicHistory) -> Option<Location> {
        let invocations: BTreeSet<_> = history.accesses.iter().map(|it| it.invocation).collect();
        let is_worth_it = invocations.len() > 1
            && history.accesses.len() <= MOST_ATOMICS_ON_A_LOCATION
            && history.accesses.iter().any(|access| self.result(access) != Value::Any)
            && !matches!(history.ty, ScalarType::Float(format)
                if ![FloatFormat::F16, FloatFormat::F32, FloatFormat::F64].contains(&format));
        is_worth_it.then_some(())?;
        let (mut atomics, mut latest) = (Vec::new(), BTreeMap::new());
        for access in &history.accesses {
            let (inst, result) = (self.module[access.instruction].inst()?, self.result(access));
            let positions = match inst.op {
                // How a flag is held is the device's choice.
                Op::AtomicFlagTestAndSet | Op::AtomicFlagClear => return None,
                Op::AtomicLoad if result == Value::Any => continue,
                Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => [4, 5],
                _ => [3, 4],
            };
            let input = |index: usize, scalar| match inst.args.get(positions[index]) {
                Some(&operand) => self.input(history, access, operand, scalar),
                None => Value::Any,
            };
            atomics.push(Atomic {
                op: inst.op,
                phase: access.phase,
                follows: latest.insert(access.invocation, atomics.len()),
                result,
                operand: input(0, access.operand),
                comparator: input(1, access.comparator),
            });
        }
        let AtomicHistory { buffer, offset, ty, start, is_last, .. } = *history;
        let end = buffer.filter(|_| is_last).map_or(Value::Any, |buffer| Value::At(buffer, offset));
        Some(Location { buffer, offset, ty, start: constant(start, ty), end, atomics })
    }

    fn result(&self, access: &AtomicAccess) -> Value {
        match access.stored_at {
            Some(place) if self.records.get(&place) == Some(&1) => Value::At(place.0, place.1),
            _ => Value::Any,
        }
    }

    /// An operand is often what an earlier atomic returned, as in a compare-exchange.
    fn input(
        &self,
        history: &AtomicHistory,
        access: &AtomicAccess,
        operand: assay_ir::ValueId,
        scalar: Scalar,
    ) -> Value {
        let source = (operand, access.invocation);
        let is_echo = !scalar.is_exact()
            && !scalar.is_poison()
            && matches!(history.ty, ScalarType::Int { .. })
            && self.instances.get(&source) == Some(&1);
        let mut earlier = history.accesses.iter().filter(|_| is_echo);
        match earlier.find(|other| (other.instruction, other.invocation) == source) {
            Some(earlier) => self.result(earlier),
            None => constant(scalar, history.ty),
        }
    }
}

/// A device may change a subnormal or a NaN as it moves it, and need not know infinities.
fn constant(scalar: Scalar, ty: ScalarType) -> Value {
    let is_stable = match ty {
        ScalarType::Float(format) => {
            let number = decode_float(format, scalar.bits());
            let least_normal = decode_float(format, 1 << format.fraction_bits());
            number == 0.0 || (number.is_finite() && number.abs() >= least_normal)
        }
        _ => true,
    };
    if scalar.is_exact() && is_stable { Value::Is(scalar.bits()) } else { Value::Any }
}
