//! The search for an order, against the axioms of the memory model applied to every execution of
//! small programs (Vulkan, "Memory Model").

use crate::support::*;
use assay_reference::{Atomics, Stop};
use proptest::{
    prelude::*,
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};
use std::{cell::Cell, collections::BTreeMap};

const EVENTS: usize = 6;
const INVOCATIONS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Load,
    Store,
    Add,
}

/// Event `n` writes or adds `1 << n`, and stores what it reads in word `n` of `%b`.
#[derive(Clone, Copy, Debug)]
struct Event {
    invocation: usize,
    location: usize,
    kind: Kind,
    /// It acquires if it reads, and releases if it writes.
    is_ordered: bool,
}

/// What the locations end as, and what each event read.
type Results = ([u32; 2], [u32; EVENTS]);

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Standing {
    Forbidden,
    /// Only if some read depends on itself, through program order and reads.
    Buffered,
    Allowed,
}

fn program(events: &[Event]) -> Test {
    let code = |invocation| {
        let own = events.iter().enumerate().filter(|(_, it)| it.invocation == invocation);
        let (mut atomics, mut stores) = ("OpNop".to_owned(), String::new());
        for (n, &Event { location, kind, is_ordered, .. }) in own {
            let order = |mask| if is_ordered { mask } else { 0 };
            let (pointer, value) = (format!("%p{location} %c1"), 1 << n);
            atomics += &match kind {
                Kind::Load => format!("| %r{n} = OpAtomicLoad %uint {pointer} %c{}", order(66)),
                Kind::Store => format!("| OpAtomicStore {pointer} %c{} %c{value}", order(68)),
                Kind::Add => {
                    format!("| %r{n} = OpAtomicIAdd %uint {pointer} %c{} %c{value}", order(72))
                }
            };
            stores.extend((kind != Kind::Store).then(|| format!("| PUT %b %c{n} %r{n}")));
        }
        let is_it = format!("OpIEqual %bool %g %c{invocation}");
        when(&format!("t{invocation}"), &is_it, &(atomics + &stores))
    };
    let body = Vec::from_iter((0..INVOCATIONS).map(code)).join("|");
    shader(1, &format!("%p0 = AT %a %c0 | %p1 = AT %a %c1 | {body}")).groups(INVOCATIONS as u32)
}

fn permutations(items: &[usize]) -> Vec<Vec<usize>> {
    let with_first = |&first: &usize| {
        let rest = Vec::from_iter(items.iter().copied().filter(|&it| it != first));
        permutations(&rest).into_iter().map(move |rest| [vec![first], rest].concat())
    };
    if items.is_empty() { vec![Vec::new()] } else { items.iter().flat_map(with_first).collect() }
}

fn closure(edge: impl Fn(usize, usize) -> bool) -> [[bool; EVENTS]; EVENTS] {
    let mut paths: [[bool; EVENTS]; EVENTS] =
        std::array::from_fn(|a| std::array::from_fn(|b| edge(a, b)));
    for (via, a, b) in
        (0..EVENTS.pow(3)).map(|n| (n / EVENTS / EVENTS, n / EVENTS % EVENTS, n % EVENTS))
    {
        paths[a][b] |= paths[a][via] && paths[via][b];
    }
    paths
}

/// `orders` lists each location's writes, and event `n` reads the value after `seen[n]` of them.
fn execution(events: &[Event], orders: [&[usize]; 2], seen: &[usize]) -> (Results, Standing) {
    let value = |location: usize, count: usize| {
        let step =
            |old, &n: &usize| if events[n].kind == Kind::Add { old + (1 << n) } else { 1 << n };
        orders[location][..count].iter().fold(0, step)
    };
    let reads = |n: usize| events[n].kind != Kind::Store;
    let before = |n: usize| &orders[events[n].location][..if reads(n) { seen[n] } else { 0 }];
    let in_program = |a: usize, b: usize| a < b && events[a].invocation == events[b].invocation;
    let synchronizes = |a: usize, b: usize| {
        let start = before(b).iter().rposition(|&n| events[n].kind == Kind::Store).unwrap_or(0);
        events[a].is_ordered && events[b].is_ordered && before(b)[start..].contains(&a)
    };
    let happens_before = closure(|a, b| in_program(a, b) || synchronizes(a, b));
    // A write lies between the reads of the value before it and those of its own.
    let time = |n: usize| 2 * seen[n] + usize::from(events[n].kind != Kind::Load);
    let is_coherent = |a: usize, b: usize| {
        !happens_before[a][b]
            || a != b && (events[a].location != events[b].location || time(a) <= time(b))
    };
    let depends = closure(|a, b| in_program(a, b) || before(b).last() == Some(&a));
    let standing = match (0..EVENTS).all(|a| (0..EVENTS).all(|b| is_coherent(a, b))) {
        false => Standing::Forbidden,
        true if (0..EVENTS).any(|n| depends[n][n]) => Standing::Buffered,
        true => Standing::Allowed,
    };
    let read = std::array::from_fn(|n| value(events[n].location, before(n).len()));
    (([0, 1].map(|location| value(location, orders[location].len())), read), standing)
}

fn all_results(events: &[Event]) -> BTreeMap<Results, Standing> {
    let [firsts, seconds] = [0, 1].map(|location| {
        let writes = |&n: &usize| events[n].location == location && events[n].kind != Kind::Load;
        permutations(&Vec::from_iter((0..EVENTS).filter(writes)))
    });
    let mut all = BTreeMap::new();
    for orders in firsts.iter().flat_map(|a| seconds.iter().map(move |b| [&a[..], &b[..]])) {
        let mut choices = vec![Vec::new()];
        for (n, event) in events.iter().enumerate() {
            let order = orders[event.location];
            let places = order.iter().position(|&it| it == n).map_or(0..=order.len(), |at| at..=at);
            let longer = |seen: &Vec<usize>| {
                places.clone().map(|at| [&seen[..], &[at]].concat()).collect::<Vec<_>>()
            };
            choices = choices.iter().flat_map(longer).collect();
        }
        for (results, standing) in choices.iter().map(|seen| execution(events, orders, seen)) {
            let best = all.entry(results).or_insert(standing);
            *best = if standing > *best { standing } else { *best };
        }
    }
    all
}

#[test]
fn the_search_explains_what_the_axioms_allow_and_refutes_only_what_they_forbid() {
    let kind =
        prop::sample::select(&[Kind::Load, Kind::Load, Kind::Store, Kind::Store, Kind::Add][..]);
    let event = (0..INVOCATIONS, 0..2usize, kind, prop::bool::weighted(0.6)).prop_map(
        |(invocation, location, kind, is_ordered)| Event { invocation, location, kind, is_ordered },
    );
    let config = Config { cases: 300, failure_persistence: None, ..Config::default() };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let (forbidden, refuted) = (Cell::new(0), Cell::new(0));
    let check = |events: Vec<Event>| {
        let test = program(&events);
        let module = assay_ir::read(&test.words()).unwrap();
        // The final value of a location that nothing reads, or of three rival stores, is a wider set.
        let is_tight = (0..2).all(|location| {
            let kinds =
                || events.iter().filter(move |it| it.location == location).map(|it| it.kind);
            let stores = kinds().filter(|&kind| kind == Kind::Store).count();
            stores < 2 || stores == 2 && kinds().count() > 2
        });
        for ((ends, read), standing) in all_results(&events) {
            let buffers = [bytes(&ends), bytes(&read)];
            match test.try_module(&module, Atomics::Sought { buffers: &buffers }) {
                Ok(found) if found.completion.doubt.is_none() => {
                    prop_assert!(standing == Standing::Allowed || !is_tight, "{ends:?} {read:?}")
                }
                Ok(_) => prop_assert!(standing != Standing::Allowed, "{ends:?} {read:?}"),
                Err(Stop::IllegalRecord(_)) => {
                    prop_assert_eq!(standing, Standing::Forbidden, "{:?} {:?}", ends, read);
                    refuted.set(refuted.get() + 1);
                }
                Err(stop) => panic!("{stop}"),
            }
            forbidden.set(forbidden.get() + usize::from(standing == Standing::Forbidden));
        }
        Ok(())
    };
    runner.run(&prop::collection::vec(event, EVENTS), check).unwrap();
    println!("{} of {} forbidden results were refuted", refuted.get(), forbidden.get());
    assert!(2 * refuted.get() > forbidden.get());
}
