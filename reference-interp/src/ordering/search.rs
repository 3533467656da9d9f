//! The search for an order of one location's atomics that explains what a target recorded.
//!
//! Counting comes first: it refutes most faulty records at once, and names the fault. Then a
//! depth-first search takes one event at a time, in each invocation's own order.

use super::{Event, History};
use crate::{IllegalRecord, RecordFault, Scalar, mix::mix};
use std::collections::{BTreeMap, HashMap, HashSet};

pub enum Refusal {
    Illegal(IllegalRecord),
    OutOfBudget,
}

/// Finds an order in which each recorded atomic reads what it returned, and which leaves `end`.
pub fn explain(history: &History, end: Option<u64>, budget: &mut u64) -> Result<(), Refusal> {
    let events: Vec<&Event> =
        history.events.iter().filter(|event| event.recorded.is_some() || event.writes()).collect();
    let Some(first) = events.first() else { return Ok(()) };
    let start = events.iter().fold(history.start, |start, event| {
        if start.is_exact() { event.atomic.moved(start) } else { start }
    });
    let ledger = Ledger::new(start, &events);
    if let Some(ledger) = &ledger {
        ledger.balance(&events, end).map_err(Refusal::Illegal)?;
    }
    if Search::new(&events, ledger.clone(), end).run(start, budget)? {
        return Ok(());
    }
    let count = events.len();
    Err(Refusal::Illegal(match end {
        Some(end) if Search::new(&events, ledger, None).run(start, budget).unwrap_or(false) => {
            lost_update(first, end)
        }
        _ => illegal(
            first,
            RecordFault::NoOrder,
            format!("no order of its {count} atomics explains what they returned"),
        ),
    }))
}

fn illegal(event: &Event, kind: RecordFault, explanation: String) -> IllegalRecord {
    IllegalRecord { about: Some(event.atomic.instruction), kind, explanation }
}

fn lost_update(event: &Event, end: u64) -> IllegalRecord {
    let explanation =
        format!("it ends as {end:#x}, which no order that explains the returned values leaves");
    illegal(event, RecordFault::LostUpdate, explanation)
}

/// For each value, the events that are yet to write and to read it. Kept if all values are known.
#[derive(Clone)]
struct Ledger {
    start: u64,
    accounts: HashMap<u64, Account>,
}

#[derive(Clone, Copy, Default)]
struct Account {
    writers: i64,
    readers: i64,
}

impl Ledger {
    fn new(start: Scalar, events: &[&Event]) -> Option<Self> {
        let is_known = |event: &&Event| event.written().is_some_and(|value| value.is_exact());
        let mut ledger = Self { start: start.bits(), accounts: HashMap::new() };
        (start.is_exact() && events.iter().all(is_known)).then(|| {
            events.iter().for_each(|event| ledger.post(event, 1));
            ledger
        })
    }

    fn post(&mut self, event: &Event, amount: i64) {
        if let Some(read) = event.recorded {
            self.accounts.entry(read).or_default().readers += amount;
        }
        if let Some(written) = event.written().filter(|_| event.writes()) {
            self.accounts.entry(written.bits()).or_default().writers += amount;
        }
    }

    fn account(&self, value: u64) -> Account {
        self.accounts.get(&value).copied().unwrap_or_default()
    }

    /// Every value that is read was written, and no write is replaced twice.
    fn balance(&self, events: &[&Event], end: Option<u64>) -> Result<(), IllegalRecord> {
        let supply = |value| self.account(value).writers + i64::from(value == self.start);
        let reads = || events.iter().filter_map(|event| Some((*event, event.recorded?)));
        let mut replaced: HashMap<u64, i64> = HashMap::new();
        for (event, value) in reads().filter(|(event, _)| event.writes()) {
            let count = replaced.entry(value).or_default();
            *count += 1;
            if supply(value) > 0 && *count > supply(value) {
                let explanation = format!(
                    "{count} atomics replaced the value {value:#x}, which it held at most {} times",
                    supply(value)
                );
                return Err(illegal(event, RecordFault::RepeatedTicket, explanation));
            }
        }
        if let Some((event, value)) = reads().find(|&(_, value)| supply(value) == 0) {
            return Err(illegal(
                event,
                RecordFault::TornValue,
                format!("an atomic returned {value:#x}, which nothing wrote"),
            ));
        }
        match end {
            Some(end)
                if supply(end) == 0
                    && events.iter().all(|event| !event.writes() || event.atomic.overwrites()) =>
            {
                Err(illegal(
                    events[0],
                    RecordFault::TornValue,
                    format!("it ends as {end:#x}, which nothing wrote"),
                ))
            }
            Some(end) if supply(end) <= replaced.get(&end).copied().unwrap_or(0) => {
                Err(lost_update(events[0], end))
            }
            _ => Ok(()),
        }
    }
}

struct Search<'e> {
    events: &'e [&'e Event],
    /// For each invocation, its events that are not yet taken, the next one last.
    chains: Vec<Vec<usize>>,
    chain_of: Vec<usize>,
    /// The events that need the location to hold one value, and the others.
    readers: HashMap<u64, Vec<usize>>,
    free: Vec<usize>,
    ledger: Option<Ledger>,
    end: Option<u64>,
    taken: Vec<usize>,
    fingerprint: u64,
    visited: HashSet<u64>,
}

/// A point at which several events could come next.
struct Fork {
    value: Scalar,
    depth: usize,
    untried: Vec<usize>,
}

impl<'e> Search<'e> {
    fn new(events: &'e [&'e Event], ledger: Option<Ledger>, end: Option<u64>) -> Self {
        let mut search = Self {
            events,
            chains: Vec::new(),
            chain_of: vec![0; events.len()],
            readers: HashMap::new(),
            free: Vec::new(),
            ledger,
            end,
            taken: Vec::new(),
            fingerprint: 0,
            visited: HashSet::new(),
        };
        let mut by_invocation: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
        for (index, event) in events.iter().enumerate().rev() {
            by_invocation.entry(event.invocation).or_default().push(index);
            match required(event) {
                Some(value) => search.readers.entry(value).or_default().push(index),
                None => search.free.push(index),
            }
        }
        search.chains = by_invocation.into_values().collect();
        for (number, chain) in search.chains.iter().enumerate() {
            chain.iter().for_each(|&index| search.chain_of[index] = number);
        }
        search
    }

    fn run(mut self, start: Scalar, budget: &mut u64) -> Result<bool, Refusal> {
        let (mut forks, mut value): (Vec<Fork>, _) = (Vec::new(), start);
        loop {
            let untried = self.candidates(value, budget)?;
            let ty = self.events[0].atomic.ty;
            if self.taken.len() == self.events.len()
                && self.end.is_none_or(|end| value.admits(ty, end))
            {
                return Ok(true);
            }
            if !value.is_exact() || self.visited.insert(mix(self.fingerprint, value.bits())) {
                forks.push(Fork { value, depth: self.taken.len(), untried });
            }
            let (before, next) = loop {
                let Some(fork) = forks.last_mut() else { return Ok(false) };
                match fork.untried.pop() {
                    Some(next) => {
                        self.undo_to(fork.depth);
                        break (fork.value, next);
                    }
                    None => drop(forks.pop()),
                }
            };
            self.take(next);
            value = self.after(next, before);
        }
    }

    /// Takes the events that read `value` and leave it, since no order is worse for having them
    /// early. Returns the other events that could come next.
    fn candidates(&mut self, value: Scalar, budget: &mut u64) -> Result<Vec<usize>, Refusal> {
        let matching = match value.is_exact() {
            true => self.readers.get(&value.bits()).cloned().unwrap_or_default(),
            false => {
                let heads = self.chains.iter().rev().filter_map(|chain| chain.last().copied());
                let reads = |event: &Event| {
                    required(event).is_some_and(|bits| value.admits(event.atomic.ty, bits))
                };
                heads.filter(|&index| reads(self.events[index])).collect()
            }
        };
        spend(budget, 1 + matching.len() + if value.is_exact() { 0 } else { self.chains.len() })?;
        // An event comes after all that happen before it, so one pass in that order is enough.
        for &index in matching.iter().rev().filter(|_| value.is_exact()) {
            if self.is_next(index)
                && self.after(index, value) == value
                && self.is_ready(index, budget)?
            {
                self.take(index);
            }
        }
        let is_awaited = self
            .ledger
            .as_ref()
            .map(|ledger| ledger.account(value.bits()))
            .filter(|account| account.writers == 0);
        let mut candidates = Vec::new();
        spend(budget, self.free.len())?;
        for &index in self.free.iter().chain(&matching) {
            // Replacing a value for good would strand those who have yet to read it.
            let strands = is_awaited.is_some_and(|account| {
                account.readers > i64::from(self.events[index].recorded.is_some())
                    || self.end == Some(value.bits())
            });
            if self.is_next(index) && !strands && self.is_ready(index, budget)? {
                candidates.push(index);
            }
        }
        // Invocations with the most left to do go first, as others may wait on what they write.
        candidates.sort_by_key(|&index| {
            (self.events[index].recorded.is_some(), self.chains[self.chain_of[index]].len())
        });
        Ok(candidates)
    }

    fn after(&self, index: usize, before: Scalar) -> Scalar {
        let event = self.events[index];
        event.written().unwrap_or_else(|| event.applied_to(before))
    }

    fn is_next(&self, index: usize) -> bool {
        self.chains[self.chain_of[index]].last() == Some(&index)
    }

    /// Whether all that happens before the event has been taken.
    fn is_ready(&self, index: usize, budget: &mut u64) -> Result<bool, Refusal> {
        let event = self.events[index];
        if event.known.is_empty() {
            return Ok(true);
        }
        let mut heads = self.chains.iter().filter_map(|chain| chain.last());
        let waits = heads.position(|&head| head < index && self.events[head].happens_before(event));
        spend(budget, waits.unwrap_or(self.chains.len()) / 16)?;
        Ok(waits.is_none())
    }

    fn take(&mut self, index: usize) {
        self.chains[self.chain_of[index]].pop();
        self.taken.push(index);
        self.post(index, -1);
    }

    fn undo_to(&mut self, depth: usize) {
        for index in self.taken.split_off(depth).into_iter().rev() {
            self.chains[self.chain_of[index]].push(index);
            self.post(index, 1);
        }
    }

    fn post(&mut self, index: usize, amount: i64) {
        self.fingerprint ^= mix(0, index as u64);
        if let Some(ledger) = &mut self.ledger {
            ledger.post(self.events[index], amount);
        }
    }
}

/// What the location must have held. A float that the instruction need not preserve tells nothing.
fn required(event: &Event) -> Option<u64> {
    event.recorded.filter(|&bits| event.atomic.moved(Scalar::exact(bits)).is_exact())
}

fn spend(budget: &mut u64, steps: usize) -> Result<(), Refusal> {
    *budget = budget.checked_sub(steps as u64).ok_or(Refusal::OutOfBudget)?;
    Ok(())
}
