//! Whether some order of one location's atomics explains what a target recorded.
//!
//! Counting comes first: it refutes most faulty records at once, and names the fault.

use super::{
    Event, History,
    search::{Leaves, OrderProblem, OutOfBudget, Step, Value, Values, unread},
};
use crate::{IllegalRecord, RecordFault, Scalar, Tightness, arith::Move, program::Atomic};
use assay_ir::ScalarType;
use std::collections::{BTreeMap, HashMap};

pub enum Refusal {
    Illegal(IllegalRecord),
    OutOfBudget,
}

/// Numbers the values of one location for the search.
struct Table<'e> {
    events: Vec<&'e Event>,
    ty: ScalarType,
    /// The instructions that need not keep a float as it is. The loosest stands for all.
    movers: Vec<&'e Atomic>,
    /// One that may return zero for a subnormal that is there. All of those are then one value.
    flusher: Option<&'e Move>,
    /// The keys, then the value that nothing reads, then the rest.
    values: Vec<Scalar>,
    keys: usize,
    by_bits: HashMap<u64, Value>,
    /// The keys that stand for both zeros, and for all NaNs.
    classes: Vec<Value>,
    /// Whether a value that nothing reads still matters, as an unrecorded atomic works on it.
    keeps_unread: bool,
}

/// Finds an order in which each recorded atomic reads what it returned, and which leaves `end`.
pub fn explain(history: &History, end: Option<u64>, budget: &mut u64) -> Result<(), Refusal> {
    let Some((start, events)) = history.recorded_part() else { return Ok(()) };
    let is_whole = events.len() == history.events.len();
    let events: Vec<_> =
        events.iter().filter(|event| event.recorded.is_some() || event.writes()).collect();
    let mut table = Table::new(events, start, end);
    let mut puzzle = table.puzzle(start, end, budget)?;
    match table.balance(&puzzle) {
        // The value may be one from an earlier phase, which is stale but not torn.
        Err(record) if record.kind == RecordFault::TornValue && !is_whole => {
            let explanation = format!("{} at a time when it could be seen", record.explanation);
            let record = IllegalRecord { kind: RecordFault::NoOrder, explanation, ..record };
            return Err(Refusal::Illegal(record));
        }
        balanced => balanced.map_err(Refusal::Illegal)?,
    }
    if puzzle.solve(&mut table, budget)? {
        return Ok(());
    }
    let count = puzzle.steps.len();
    Err(Refusal::Illegal(match puzzle.end.take() {
        Some(end) if puzzle.solve(&mut table, budget).unwrap_or(false) => table.lost_update(end),
        _ => table.illegal(
            0,
            RecordFault::NoOrder,
            format!("no order of its {count} atomics explains what they returned"),
        ),
    }))
}

impl From<OutOfBudget> for Refusal {
    fn from(_: OutOfBudget) -> Self {
        Self::OutOfBudget
    }
}

impl<'e> Table<'e> {
    fn new(events: Vec<&'e Event>, start: Scalar, end: Option<u64>) -> Self {
        let atomics =
            events.iter().map(|event| &*event.atomic).filter(|atomic| atomic.rule.is_some());
        let movers: BTreeMap<_, _> = atomics.map(|atomic| (atomic.instruction, atomic)).collect();
        let read: Vec<u64> = events.iter().filter_map(|event| event.recorded).chain(end).collect();
        let sources: Vec<_> = events.iter().map(|event| event.operand).chain([start]).collect();
        let seen = || sources.iter().copied().chain(read.iter().map(|&bits| Scalar::exact(bits)));
        let mut rules = movers.values().filter_map(|atomic| atomic.rule.as_ref());
        let mut table = Self {
            flusher: rules.find(|rule| seen().any(|value| rule.may_flush(value))),
            ty: movers.values().next().map_or(events[0].atomic.ty, |atomic| atomic.ty),
            movers: movers.into_values().collect(),
            values: Vec::new(),
            keys: 0,
            by_bits: HashMap::new(),
            classes: Vec::new(),
            keeps_unread: events.iter().any(|event| event.written().is_none()),
            events,
        };
        for bits in read {
            if table.by_bits.contains_key(&bits) {
                continue;
            }
            let value = table.loosened(Scalar::exact(bits));
            let key = table.class_of(value).unwrap_or(table.values.len());
            if key == table.values.len() {
                table.values.push(value);
                table.classes.extend((!value.is_exact() && !value.is_unbounded()).then_some(key));
            }
            table.by_bits.insert(bits, key);
        }
        // A NaN that was returned quiet may have been a signalling one in memory.
        for source in sources {
            let source = table.loosened(source);
            if let Some(key) = table.class_of(source) {
                table.values[key] = table.values[key].join(source, table.ty);
            }
        }
        table.keys = table.values.len();
        table.values.push(Scalar::POISON);
        table
    }

    fn loosened(&self, value: Scalar) -> Scalar {
        let value = self.movers.iter().fold(value, |value, atomic| atomic.moved(value));
        self.flusher.map_or(value, |rule| rule.blur_tiny(value))
    }

    fn class_of(&self, value: Scalar) -> Option<Value> {
        let is_nan =
            |value: Scalar| !value.is_exact() && value.tightness(self.ty) == Tightness::Exact;
        self.classes.iter().copied().find(|&key| {
            self.values[key].allows_the_same(&value) || (is_nan(self.values[key]) && is_nan(value))
        })
    }

    fn number(&mut self, value: Scalar) -> Value {
        let value = self.loosened(value);
        let known = match value.is_exact() {
            true => self
                .by_bits
                .get(&value.bits())
                .copied()
                .or((!self.keeps_unread).then_some(unread(self.keys))),
            false => self.class_of(value),
        };
        known.unwrap_or_else(|| {
            if value.is_exact() {
                self.by_bits.insert(value.bits(), self.values.len());
            }
            self.values.push(value);
            self.values.len() - 1
        })
    }

    fn written(&self, event: &Event, reads: Option<Value>) -> Option<Scalar> {
        match reads.filter(|key| self.classes.contains(key)) {
            Some(key) => Some(event.applied_to(self.values[key])),
            None => event.written(),
        }
    }

    fn keys_in(&self, value: Value) -> Vec<Value> {
        match value {
            _ if value < self.keys => vec![value],
            _ if value == unread(self.keys) || self.values[value].is_exact() => Vec::new(),
            _ => (0..self.keys).filter(|&key| self.admits(value, key)).collect(),
        }
    }

    fn puzzle(
        &mut self,
        start: Scalar,
        end: Option<u64>,
        budget: &mut u64,
    ) -> Result<OrderProblem, OutOfBudget> {
        let mut spend = |work: usize| {
            budget.checked_sub(work as u64).map(|left| *budget = left).ok_or(OutOfBudget)
        };
        // For each invocation: its number, and its steps so far.
        let mut chains: HashMap<u32, (usize, Vec<usize>)> = HashMap::new();
        let (mut steps, mut gates): (Vec<Step>, _) = (Vec::new(), HashMap::new());
        for index in 0..self.events.len() {
            let event = self.events[index];
            let reads = event.recorded.map(|bits| self.by_bits[&bits]);
            let leaves = match self
                .written(event, reads)
                .filter(|_| event.writes())
                .map(|value| self.number(value))
            {
                Some(value) if Some(value) != reads => Leaves::Value(value),
                _ if reads.is_some() => Leaves::Same,
                _ => Leaves::Unknown,
            };
            let supplies =
                if let Leaves::Value(value) = leaves { self.keys_in(value) } else { Vec::new() };
            spend(if matches!(leaves, Leaves::Value(value) if value > self.keys) {
                self.keys
            } else {
                0
            })?;
            let count = gates.len();
            let gate = event.known.identity().map(|clock| *gates.entry(clock).or_insert(count));
            if gate == Some(count) {
                spend(event.known.entries().len())?;
                for (invocation, epoch) in event.known.entries() {
                    let earlier = chains.get(invocation).map_or(&[][..], |chain| &chain.1);
                    let covered =
                        earlier.partition_point(|&step| self.events[step].epoch <= *epoch);
                    earlier[..covered]
                        .last()
                        .into_iter()
                        .for_each(|&last| steps[last].opens.push(count));
                }
            }
            let count = chains.len();
            let (chain, earlier) = chains.entry(event.invocation).or_insert((count, Vec::new()));
            earlier.push(index);
            steps.push(Step { chain: *chain, reads, leaves, supplies, gate, opens: Vec::new() });
        }
        let (start, end) = (self.number(start), end.map(|bits| self.by_bits[&bits]));
        Ok(OrderProblem { steps, keys: self.keys, gates: gates.len(), start, end })
    }

    /// Every value that is read was written, and no write is replaced twice.
    fn balance(&self, puzzle: &OrderProblem) -> Result<(), IllegalRecord> {
        if self.keeps_unread {
            return Ok(());
        }
        let (mut supply, mut replaced) = (vec![0; self.keys], vec![0; self.keys]);
        let start = self.keys_in(puzzle.start);
        puzzle
            .steps
            .iter()
            .flat_map(|step| &step.supplies)
            .chain(&start)
            .for_each(|&key| supply[key] += 1);
        let reads = || {
            puzzle.steps.iter().enumerate().filter_map(|(index, step)| Some((index, step.reads?)))
        };
        for (index, key) in reads().filter(|&(index, _)| puzzle.steps[index].leaves != Leaves::Same)
        {
            replaced[key] += 1;
            if supply[key] > 0 && replaced[key] > supply[key] {
                let explanation = format!(
                    "more atomics replaced the value {:#x} than could have found it there",
                    self.values[key].bits()
                );
                return Err(self.illegal(index, RecordFault::RepeatedTicket, explanation));
            }
        }
        if let Some((index, key)) = reads().find(|&(_, key)| supply[key] == 0) {
            let explanation =
                format!("an atomic returned {:#x}, which nothing wrote", self.values[key].bits());
            return Err(self.illegal(index, RecordFault::TornValue, explanation));
        }
        let only_overwrites =
            self.events.iter().all(|event| !event.writes() || event.atomic.overwrites());
        match puzzle.end {
            Some(end) if supply[end] == 0 && only_overwrites => Err(self.illegal(
                0,
                RecordFault::TornValue,
                format!("it ends as {:#x}, which nothing wrote", self.values[end].bits()),
            )),
            Some(end) if supply[end] <= replaced[end] => Err(self.lost_update(end)),
            _ => Ok(()),
        }
    }

    fn lost_update(&self, end: Value) -> IllegalRecord {
        let explanation = format!(
            "it ends as {:#x}, which no order that explains the returned values leaves",
            self.values[end].bits()
        );
        let writer = self.events.iter().position(|event| event.writes());
        self.illegal(writer.unwrap_or(0), RecordFault::LostUpdate, explanation)
    }

    fn illegal(&self, event: usize, kind: RecordFault, explanation: String) -> IllegalRecord {
        IllegalRecord { about: Some(self.events[event].atomic.instruction), kind, explanation }
    }
}

impl Values for Table<'_> {
    fn admits(&self, value: Value, key: Value) -> bool {
        self.values[value].admits(self.ty, self.values[key].bits())
    }

    fn apply(&mut self, step: usize, value: Value) -> Value {
        self.number(self.events[step].applied_to(self.values[value]))
    }
}
